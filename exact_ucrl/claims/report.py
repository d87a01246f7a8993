"""The verdicts on the lecture's statements, for a terminal and as JSON."""

import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from typing import Any

from exact_ucrl.claims.claim import Claim, Outcome
from exact_ucrl.inequalities.findings import FINITE_RANGE, PROBABILITY, PROOF, Finding
from exact_ucrl.output.text import say, table

FORMAT_VERSION = 1

_KINDS = {
    "proved": ("green", "proved by the program for all real inputs, at the sizes stated"),
    "tested": ("blue", "passed the program's tests, which is no proof"),
    "error": ("red", "false as printed, with a counterexample"),
    "slip": ("magenta", "false as printed, though what is meant is clear and right"),
    "gap": ("magenta", "not printed, but the argument as printed would need it, and it is false"),
    "refuted": ("red", "has a counterexample that the errata do not have"),
    "asymptotic": ("cyan", "about a rate, so growth is only measured"),
    "undecided": ("yellow", "a check could not tell"),
}
_ERRATA = "docs/mathematics/errata.md"
_INDENT = " " * 12


def _statement(claim: Claim) -> dict[str, str]:
    return {"name": claim.name, "formula": claim.formula, "place": claim.place}


def listing(claims: Iterable[Claim]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "claims": [_statement(claim) for claim in claims]}


def show_listing(claims: Iterable[Claim]) -> None:
    table(["name", "statement"], [(claim.name, claim.formula) for claim in claims], left=2)


def root_errors(outcomes: Iterable[Outcome]) -> dict[str, list[str]]:
    """The names of the false statements that come from each error."""
    roots: dict[str, list[str]] = {}
    for outcome in outcomes:
        if outcome.kind == "error":
            roots.setdefault(outcome.claim.root, []).append(outcome.claim.name)
    return roots


def document(outcomes: Collection[Outcome], setting: dict[str, Any]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "as_documented": all(outcome.as_documented for outcome in outcomes),
        "setting": setting,
        "root_errors": root_errors(outcomes),
        "claims": [_entry(outcome) for outcome in outcomes],
    }


def _entry(outcome: Outcome) -> dict[str, Any]:
    claim, deciding = outcome.claim, outcome.deciding
    repair = {
        "statement": claim.repair,
        "verdict": outcome.repair_verdict,
        "proved": outcome.repair_proved,
        "findings": [asdict(finding) for finding in outcome.repair],
        "in_setting": [asdict(finding) for finding in outcome.repair_in_setting],
    }
    return {
        **_statement(claim),
        "verdict": outcome.verdict,
        "proved": outcome.proved,
        "scope": outcome.scope,
        "kind": outcome.kind,
        "written_proof": claim.written_proof or None,
        "documented": claim.documented,
        "as_documented": outcome.as_documented,
        "evidence": deciding.evidence,
        "slack": deciding.slack,
        "where": deciding.where,
        "explanation": claim.explanation,
        "findings": [asdict(finding) for finding in outcome.findings],
        "in_setting": [asdict(finding) for finding in outcome.in_setting],
        "repair": repair if claim.repair else None,
        "mutants": {name: asdict(finding) for name, finding in outcome.mutants.items()},
    }


def show(outcomes: Collection[Outcome], in_full: bool, has_setting: bool) -> None:
    for outcome in outcomes:
        title, *lines = _in_full(outcome, has_setting) if in_full else brief(outcome)
        say(title, style=_KINDS[outcome.kind][0])
        say(*lines)
    say()
    counts = Counter(outcome.kind for outcome in outcomes)
    for kind, (style, meaning) in _KINDS.items():
        if counts[kind]:
            say(f"{counts[kind]:>3} {kind:<12}{meaning}", style=style)
    if not in_full and (roots := root_errors(outcomes)):
        say("", f"The errors have {len(roots)} root{'s' * (len(roots) > 1)}:")
        say(*(f"  {root} ({', '.join(names)})" for root, names in roots.items()))
    if odd := [outcome.claim.name for outcome in outcomes if not outcome.as_documented]:
        say("", f"NOT AS DOCUMENTED: {', '.join(odd)}.", style="bold red")
    else:
        say("", f"Every verdict agrees with {_ERRATA}, which also has the notation.")
    if not in_full:
        say("`exact-ucrl claims NAME` explains one claim.")


def _wrapped(text: str, depth: int = 0) -> list[str]:
    indent = _INDENT + "  " * depth
    return textwrap.wrap(
        text, 100, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False
    )


def _heading(outcome: Outcome) -> list[str]:
    claim = outcome.claim
    return [f"{outcome.kind:<12}{claim.name}  ({claim.place})", *_wrapped(claim.formula)]


def _evidence(finding: Finding) -> str:
    return f"proved for {finding.scope}" if finding.evidence == PROOF else finding.summary


def _result(finding: Finding) -> str:
    """A test that passed is not said to hold, unless it was exact and left out no case."""
    if finding.evidence == PROOF and finding.holds:
        return _evidence(finding)
    complete = finding.evidence in (FINITE_RANGE, PROBABILITY)
    return f"{'passed' if finding.holds and not complete else finding.status}: {finding.summary}"


def _repair(outcome: Outcome) -> str:
    passed = "proved" if outcome.repair_proved else "tested"
    word = passed if outcome.repair_verdict == "holds" else outcome.repair_verdict
    return f"Repair ({word}): {outcome.claim.repair}"


def _written_proof(outcome: Outcome) -> list[str]:
    heading = outcome.claim.written_proof
    return _wrapped(f'Written proof: "{heading}" in the errata') if heading else []


def _mutant(name: str, finding: Finding) -> str:
    return f'Wrong variant "{name}": {"rejected" if finding.status == "refuted" else "SURVIVED"}'


def brief(outcome: Outcome) -> list[str]:
    lines = [_evidence(outcome.deciding)]
    lines += [f"In your setting, {_result(finding)}" for finding in outcome.in_setting]
    lines += [_repair(outcome)] * bool(outcome.claim.repair)
    lines += [f"The repair in your setting, {_result(f)}" for f in outcome.repair_in_setting]
    lines += [_mutant(name, finding) for name, finding in outcome.mutants.items()]
    wrapped = (part for line in lines for part in _wrapped(line))
    return [*_heading(outcome), *wrapped, *_written_proof(outcome)]


def _in_full(outcome: Outcome, has_setting: bool) -> Iterator[str]:
    yield from (*_heading(outcome), "", *_wrapped(outcome.claim.explanation))
    yield from _written_proof(outcome)
    yield from _section("The statement", outcome.findings)
    yield from _section("In your setting", outcome.in_setting)
    yield from _section(_repair(outcome), outcome.repair)
    yield from _section("The repair in your setting", outcome.repair_in_setting)
    if has_setting and not (outcome.in_setting or outcome.repair_in_setting):
        yield from ("", *_wrapped("No check of this claim depends on what you set."))
    for name, finding in outcome.mutants.items():
        yield from _section(_mutant(name, finding), [finding])
    yield ""


def _section(title: str, findings: Collection[Finding]) -> Iterator[str]:
    if findings:
        yield from ("", *_wrapped(title))
    for finding in findings:
        yield from _wrapped(_result(finding), depth=1)
        if finding.cases and finding.evidence != PROOF:
            cases = f"{finding.cases:,} case{'s' * (finding.cases != 1)}"
            yield from _wrapped(f"{cases} in {finding.arithmetic}: {finding.scope}", depth=2)
