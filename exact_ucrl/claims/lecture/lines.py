"""Claims that are lines of the arguments in `regret`."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from exact_ucrl.arguments.lines import Noise
from exact_ucrl.arguments.solving import DOES_NOT_FOLLOW
from exact_ucrl.arguments.terms import Term
from exact_ucrl.claims.claim import Check, Claim, check
from exact_ucrl.claims.lecture.replay import true_in_runs
from exact_ucrl.claims.regret.theorem import build, checked
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import PROOF, PROVER_EXAMPLE, Finding

_PRINTED_BY = {
    "ucrl": "regret-bound",
    "lecture": "regret-bound-a",
    "ucbvi": "regret-bound-c",
    "relaxation": "ucbvi-dominates",
}


@check()
def follows(setting: Setting, argument: str, line: str) -> Finding:
    """The note is the formula that was proved."""
    proof = checked(argument)
    scope = f"all sizes, by the line {line} of `claims {_PRINTED_BY[argument]}`"
    if failure := proof.failure(proof[line]):
        return Finding("undecided", "none", scope, "none", note="{} fails: {}".format(*failure))
    return Finding("holds", PROOF, scope, "exact algebra", note=proof[line].statement)


@check()
def follows_if_changed(setting: Setting, argument: str, line: str, factor: float) -> Finding:
    """The same step, with its right side times `factor`.

    A martingale difference is changed instead so that its payoff depends on the outcome.
    """
    proof = checked(argument)
    if isinstance(step := proof[line], Noise):
        proof = build(argument)
        draw, payoff = proof[line].draw, proof[line].payoff  # type: ignore[attr-defined]
        reason = proof.noise("mutant", draw, payoff * draw.outcome).check()
        return Finding("refuted" if reason else "holds", "none", line, "none", note=reason)
    reason = proof.objection(_scaled(step.formula, factor), *step.cites, *step.definitions)
    if reason.startswith(DOES_NOT_FOLLOW):
        return Finding("refuted", PROVER_EXAMPLE, line, "exact algebra", note=DOES_NOT_FOLLOW)
    return Finding("undecided" if reason else "holds", "none", line, "none", note=reason)


def _scaled(formula: Term, factor: float) -> Term:
    left, right = formula.parts
    return formula.with_parts(
        [left, _scaled(right, factor) if right.is_statement else factor * right]
    )


def by_line(argument: str, line: str) -> Check:
    return follows.but(argument=argument, line=line)


def scaled(argument: str, line: str, factor: float) -> Check:
    return follows_if_changed.but(argument=argument, line=line, factor=factor)


def step(
    name: str,
    formula: str,
    place: str,
    explanation: str,
    argument: str = "ucrl",
    *,
    line: str = "",
    mutants: Mapping[str, Check] | None = None,
    in_runs: bool = False,
    tests: tuple[Check, ...] = (),
) -> Claim:
    """The claim that a line proves; by default the line of its own name.

    In a user's setting it is also put to `tests`, and with `in_runs` evaluated on runs of the
    library's agents.
    """
    line = line or name
    if in_runs:
        tests += (true_in_runs.but(proof=functools.partial(checked, argument), line=line),)
    return Claim(
        name,
        formula,
        place,
        explanation,
        (by_line(argument, line), *(test.extra for test in tests)),
        mutants or {"half the right side": scaled(argument, line, 0.5)},
        argument=argument if name.startswith(_PRINTED_BY[argument]) else "",
    )
