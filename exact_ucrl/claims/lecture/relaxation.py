"""UCBVI: from C to C^H, and from the optimistic step to a bonus."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exact_ucrl.claims.claim import Claim, check
from exact_ucrl.claims.judging import COUNTEREXAMPLE, judge, judge_floats
from exact_ucrl.claims.lecture.instances import (
    ANY_MODEL,
    SITUATIONS,
    TIES,
    Situation,
    exact_optimum,
    moves,
    situations,
    small_situations,
)
from exact_ucrl.claims.lecture.lines import step
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import RANDOM_SEARCH, Case, Finding
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.step import optimistic_step

_RELAXED = "UCBVI, the set C^H"
_BONUS = "UCBVI, the bonus"
_LP_TOLERANCE = 1e-6


def _scaled(x: Situation, scale: float) -> L1Set:
    return L1Set(x.confidence.estimate, scale * x.confidence.radius, x.mdp.available, x.mdp.known)


@check(ANY_MODEL)
def whole_horizon_lp(setting: Setting) -> Finding:
    """The maximum over policies and C^H as one linear program, which has no recursion in it."""
    from exact_ucrl.planning.occupancy import occupancy_problem

    def maximum(x: Situation) -> float:
        problem = occupancy_problem(x.confidence, x.mdp.rewards, x.mdp.horizon, x.start)
        return float(problem.solve(solver="HIGHS"))

    cases = (
        (x.label, x.extended.values[0, x.start], maximum(x)) for x in small_situations(setting)
    )
    scope = f"against one LP over occupancies; {SITUATIONS}"
    return judge_floats(cases, RANDOM_SEARCH, scope, True, _LP_TOLERANCE * (setting.H or 1))


@check()
def unreached_state(setting: Setting) -> Finding:
    rewards = [[0], [1]]
    relaxed = exact_optimum(moves(1, 0), rewards, 2, radius=2)[0]
    chosen = exact_optimum(moves(1, 0), rewards, 2)[0]
    case = ({"S": 2, "A": 1, "H": 2, "start": 0, "state": 1}, chosen[1], relaxed[1])
    scope = "no data; r = (0, 1); the model 0→1, 1→0 is a maximiser at the start"
    return judge([case] if chosen[0] == relaxed[0] else [], COUNTEREXAMPLE, scope, equal=True)


@check(ANY_MODEL)
def built_model(setting: Setting, first_only: bool = False) -> Finding:
    """The optimal values of the models that backward induction builds, by a plain recursion."""

    def cases() -> Iterator[Case]:
        for x in situations(setting):
            values = np.zeros(x.mdp.states)
            for h in reversed(range(x.mdp.horizon)):
                q = x.mdp.rewards + x.extended.models[0 if first_only else h] @ values
                values = q.max(axis=1, where=x.mdp.available, initial=-np.inf)
                yield {**x.label, "h": h}, values, x.extended.values[h]

    return judge_floats(cases(), RANDOM_SEARCH, SITUATIONS, equal=True)


@check(ANY_MODEL)
def inner_lp(setting: Setting, scale: float = 1) -> Finding:
    def cases() -> Iterator[Case]:
        for x in small_situations(setting):
            values, available = x.extended.values[0], x.mdp.available
            by_lp = optimistic_step(_scaled(x, scale), values, method="lp").value
            exact = optimistic_step(x.confidence, values, method="exact").value
            yield x.label, by_lp[available], exact[available].astype(float)

    scope = f"the LP against the rational optimum; {SITUATIONS}"
    return judge_floats(cases(), RANDOM_SEARCH, scope, True, _LP_TOLERANCE * (setting.H or 1))


CLAIMS = (
    step(
        "ch-contains-c",
        "no policy in one model of C is worth more than the value over C^H",
        _RELAXED,
        "A model repeated H times is in C^H.",
        "relaxation",
        in_runs=True,
    ),
    step(
        "ch-backward-induction",
        "no policy in any models of C^H is worth more than vₕ, where Qₕ = r + max over C of P·vₕ₊₁",
        _RELAXED,
        "Each row of each step can be chosen on its own, so the maximum moves inside the backup. "
        "The rows that backward induction picks attain vₕ.",
        "relaxation",
        tests=(whole_horizon_lp,),
    ),
    Claim(
        "ch-vector-equality",
        "any maximiser in C^H at s₀ has the values of backward induction at every state",
        _RELAXED,
        "A maximiser at s₀ is free wherever s₀ does not lead.",
        (unreached_state,),
        {"the first step's model throughout": built_model.but(first_only=True)},
        documented="refuted",
        repair="take the models that backward induction builds",
        repair_checks=(built_model,),
        root=TIES,
    ),
    Claim(
        "inner-lp",
        "max of P·v over C is a linear program",
        _RELAXED,
        "The explicit LP gives the optimum that rational arithmetic proves by duality.",
        (inner_lp,),
        {"half the radius in the LP": inner_lp.but(scale=0.5)},
    ),
    step(
        "bonus-split",
        "P·v = P̂·v + (P − P̂)·v, for the row P that maximises P·v",
        _BONUS,
        "P̂·v does not depend on P.",
        "relaxation",
        in_runs=True,
    ),
    step(
        "bonus-holder",
        "(P − P̂)·v ≤ ‖P − P̂‖₁·H",
        _BONUS,
        "Hölder's inequality, with ‖v‖∞ ≤ H.",
        "relaxation",
        in_runs=True,
    ),
    step(
        "bonus-radius", "‖P − P̂‖₁·H ≤ H·β", _BONUS, "P is in the set.", "relaxation", in_runs=True
    ),
    step(
        "ucbvi-dominates",
        "vₕ over C^H ≤ vₕ of UCBVI, at every step and state",
        _BONUS,
        "By induction from the three bonus steps, which give the same of Qₕ. The clip does no "
        "harm, since Qₕ over C^H ≤ H.",
        "relaxation",
        in_runs=True,
    ),
    step(
        "ucbvi-optimistic",
        "v*ₕ ≤ vₕ of UCBVI, at every step and state, on E",
        'UCBVI, "the previous analysis still applies"',
        "The form that optimism takes for UCBVI, and the first step of its regret bound.",
        "ucbvi",
        in_runs=True,
    ),
)
