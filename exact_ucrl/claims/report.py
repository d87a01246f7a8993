"""The verdicts on the lecture's statements, for a terminal and as JSON."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict
from typing import Any

from exact_ucrl.claims.claim import Claim
from exact_ucrl.claims.outcome import Outcome, brief, in_full
from exact_ucrl.claims.regret.theorem import checked
from exact_ucrl.output.text import say, table

FORMAT_VERSION = 1

_KINDS = {
    "proved": ("green", "proved by the program for all sizes, from definitions and the model"),
    "tested": ("blue", "passed the program's tests, which is no proof"),
    "error": ("red", "false as printed, with a counterexample"),
    "slip": ("magenta", "false as printed, though what is meant is clear and right"),
    "gap": ("magenta", "not printed, but the argument as printed would need it, and it is false"),
    "refuted": ("red", "has a counterexample that the errata do not have"),
    "asymptotic": ("cyan", "about a rate, so growth is only measured"),
    "undecided": ("yellow", "a check could not tell"),
}
_ERRATA = "docs/mathematics/errata.md"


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
        "proved_formula": deciding.note if outcome.proved else None,
        "premises": checked(claim.argument).premises if claim.argument else None,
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


def show(outcomes: Collection[Outcome], explained: bool, has_setting: bool) -> None:
    for outcome in outcomes:
        title, *lines = in_full(outcome, has_setting) if explained else brief(outcome)
        say(title, style=_KINDS[outcome.kind][0])
        say(*lines)
        if explained and outcome.claim.argument:
            say(*str(checked(outcome.claim.argument)).splitlines())
    say()
    counts = Counter(outcome.kind for outcome in outcomes)
    for kind, (style, meaning) in _KINDS.items():
        if counts[kind]:
            say(f"{counts[kind]:>3} {kind:<12}{meaning}", style=style)
    if not explained and (roots := root_errors(outcomes)):
        say("", f"The roots of the errors ({len(roots)}):")
        say(*(f"  {root} ({', '.join(names)})" for root, names in roots.items()))
    if odd := [outcome.claim.name for outcome in outcomes if not outcome.as_documented]:
        say("", f"NOT AS DOCUMENTED: {', '.join(odd)}.", style="bold red")
    else:
        say("", f"Every verdict agrees with {_ERRATA}, which also has the notation.")
    if not explained:
        say("`exact-ucrl claims NAME` explains one claim.")
