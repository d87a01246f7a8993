"""What a certificate proved, as text or JSON. Rationals are written as strings."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from exact_ucrl.certificates.checker import Proved, chain, rounded
from exact_ucrl.output.text import print_json, printable


def _as_text(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _as_text(value) for key, value in item.items()}
    if isinstance(item, tuple):
        return list(map(_as_text, item))
    return str(item) if isinstance(item, Fraction) else item


def entry(proved: Proved) -> dict[str, Any]:
    return _as_text(proved._asdict()) | {"chain": chain(proved)}


def show(proofs: Sequence[Proved], about: Sequence[str | None] | None, json: bool) -> None:
    """`about` names the problem that each proof was matched with, if any was named."""
    names = [None] * len(proofs) if about is None else about
    if json:
        entries = [
            entry(proved) | {"about": name} for proved, name in zip(proofs, names, strict=True)
        ]
        print_json({"holds": True, "reason": None, "proofs": entries})
        return
    texts = [str(proved) for proved in proofs]
    for at, name in enumerate(about or ()):
        subject = f"is about {printable(name)}" if name else "is about none of the problems named"
        texts[at] += f"\n  This proof {subject}."
    print(*texts, sep="\n\n")


def show_failure(reason: str, json: bool) -> None:
    if json:
        print_json({"holds": False, "reason": reason, "proofs": []})
    else:
        print(f"NOT proved: {printable(reason)}")


def summary(name: str, proved: Proved, searched: float) -> list[str]:
    """What `verify` says of a proof that it wrote. `searched` is the search's upper end."""
    lines = [f"  {name}: {chain(proved).replace('<=', '≤')}"]
    if proved.stationary is not None and proved.stationary_upper is not None:
        width = proved.stationary_upper - proved.stationary
        if width > 2 * (Fraction(searched) - proved.stationary) + abs(proved.upper) / 10**12:
            lines.append(
                f"    The search's tree is too large to replay, so the file proves UCRL ≤ "
                f"{rounded(proved.stationary_upper, 1, 9)}, and not ≤ {searched:.9g}."
            )
    return [*lines, f"    SHA-256 of the problem: {proved.digest}"]
