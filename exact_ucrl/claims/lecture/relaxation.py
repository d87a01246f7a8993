"""UCBVI: from C to C^H, and from the optimistic step to a bonus."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.claims.claim import Claim, check, proof
from exact_ucrl.claims.lecture import steps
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
from exact_ucrl.claims.lecture.steps import (
    NONNEGATIVE,
    REAL,
    SIZE,
    UNIT,
    dot,
    minus,
    norm,
)
from exact_ucrl.claims.setting import Setting
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.inequalities.findings import (
    COUNTEREXAMPLE,
    RANDOM_SEARCH,
    Case,
    Finding,
    judge,
    judge_floats,
)
from exact_ucrl.inequalities.ranges import Simplex, Vector
from exact_ucrl.inequalities.statement import Statement
from exact_ucrl.planning.known import backward_induction
from exact_ucrl.planning.ucbvi import ucbvi
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.step import optimistic_step

_RELAXED = "UCBVI, the set C^H"
_BONUS = "UCBVI, the bonus"
_LP_TOLERANCE = 1e-6


def _scaled(x: Situation, scale: float) -> L1Set:
    return L1Set(x.confidence.estimate, scale * x.confidence.radius, x.mdp.available, x.mdp.known)


@proof("all sizes, from the definition of the value over C^H as a maximum")
def larger_set(sign: int = 1) -> Iterator[Statement]:
    """`constant` is the best value among sequences that repeat one model, which is that over C."""
    yield Statement(
        lambda constant: sign * constant,
        lambda constant, varying: sign * max(constant, varying),
        {"constant": REAL, "varying": REAL},
    )


@proof(steps.ALL_SIZES)
def split_maximum(factor: float = 1) -> Iterator[Statement]:
    """`mean` is P·v at the maximiser, and `others` is the largest (P − P̂)·v of any other P."""
    yield Statement(
        lambda mean: mean,
        lambda mean, estimated, others: estimated + factor * max(mean - estimated, others),
        dict.fromkeys(("mean", "estimated", "others"), REAL),
    )


@proof(steps.BY_STATES)
def holder(factor: float = 1) -> Iterator[Statement]:
    yield Statement(
        lambda p, q, v: dot(minus(p, q), v),
        lambda p, q, v: factor * norm(minus(p, q)) * max(v),
        {"p": Simplex(2), "q": Simplex(2), "v": Vector(2, *NONNEGATIVE)},
    )
    yield steps.holder_step(factor)


@proof("all sizes, given value-le-h")
def product_of_bounds(with_horizon: bool = True) -> Iterator[Statement]:
    yield Statement(
        lambda apart, size: apart * size,
        lambda H, beta: (H if with_horizon else 1) * beta,
        {"H": SIZE, "beta": NONNEGATIVE, "apart": NONNEGATIVE, "size": NONNEGATIVE},
        lambda apart, size, H, beta: apart <= beta and size <= H,
    )


@proof(steps.BY_STEPS)
def ucbvi_step(bonus: Callable[[Any], Any] = lambda H: H) -> Iterator[Statement]:
    """UCBVI's next values w are at least v, and P is a row of the set: the true or the best one.

    `mean` is P·v, `estimated` P̂·v and `raised` P̂·w. The second statement's premises are the first
    statement, bonus-holder with bonus-radius, and value-le-h.
    """
    yield steps.monotone_backup()
    yield Statement(
        lambda r, mean: r + mean,
        lambda r, H, beta, raised: min(r + bonus(H) * beta + raised, H),
        {"H": SIZE, "r": UNIT}
        | dict.fromkeys(("beta", "mean", "estimated", "raised"), NONNEGATIVE),
        lambda r, H, beta, mean, estimated, raised: (
            estimated <= raised and mean - estimated <= H * beta and r + mean <= H
        ),
    )


@check(ANY_MODEL)
def contains(setting: Setting, sign: int = 1) -> Finding:
    cases = (
        (x.label, sign * x.optimistic[0, x.start], sign * x.extended.values[0, x.start])
        for x in situations(setting)
    )
    return judge_floats(cases, RANDOM_SEARCH, SITUATIONS)


@check(ANY_MODEL)
def whole_horizon_lp(setting: Setting, scale: float = 1) -> Finding:
    """The maximum over policies and C^H as one linear program, which has no recursion in it."""
    from exact_ucrl.planning.occupancy import occupancy_problem

    def maximum(x: Situation) -> float:
        problem = occupancy_problem(_scaled(x, scale), x.mdp.rewards, x.mdp.horizon, x.start)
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
    return judge([case] * (chosen[0] == relaxed[0]), COUNTEREXAMPLE, scope, equal=True)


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


class _Backup(NamedTuple):
    """The terms of one backup, with an entry for each pair. p is the pair's maximiser."""

    optimistic: FloatArray  # max P·v
    estimated: FloatArray  # P̂·v
    gain: FloatArray  # (p − P̂)·v
    norms: FloatArray  # ‖p − P̂‖₁·‖v‖∞
    radius: FloatArray
    horizon: int


def _on_backups(setting: Setting, sides: Callable[[_Backup], tuple[Any, Any]]) -> Finding:
    def cases() -> Iterator[Case]:
        for x in situations(setting):
            H, pairs = x.mdp.horizon, x.mdp.available
            estimate, radius = x.confidence.estimate[pairs], x.confidence.radius[pairs]
            for h, values in enumerate(x.extended.values[1:]):
                moved = x.extended.models[h][pairs] - estimate
                optimistic = (x.extended.q[h] - x.mdp.rewards)[pairs]
                norms = np.abs(moved).sum(axis=1) * np.abs(values).max()
                backup = _Backup(optimistic, estimate @ values, moved @ values, norms, radius, H)
                yield {**x.label, "h": h}, *sides(backup)

    return judge_floats(cases(), RANDOM_SEARCH, SITUATIONS)


@check(ANY_MODEL)
def bonus_split(setting: Setting, factor: float = 1) -> Finding:
    return _on_backups(setting, lambda b: (b.optimistic, b.estimated + factor * b.gain))


@check(ANY_MODEL)
def bonus_holder(setting: Setting, factor: float = 1) -> Finding:
    return _on_backups(setting, lambda b: (b.gain, factor * b.norms))


@check(ANY_MODEL)
def bonus_radius(setting: Setting, with_horizon: bool = True) -> Finding:
    return _on_backups(setting, lambda b: (b.norms, b.radius * b.horizon**with_horizon))


@check(ANY_MODEL)
def ucbvi_above(setting: Setting, truth: bool, bonus: Callable[[int], float] = float) -> Finding:
    """UCBVI's Q, with bonus(H)·β as its bonus, against Q* or against the Q over C^H."""

    def cases() -> Iterator[Case]:
        for x in situations(setting):
            H, pairs = x.mdp.horizon, x.mdp.available
            upper = ucbvi(_scaled(x, bonus(H) / H), x.mdp.rewards, H)
            lower = backward_induction(x.mdp) if truth else x.extended
            yield x.label, lower.q[:, pairs], upper.q[:, pairs]

    return judge_floats(cases(), RANDOM_SEARCH, SITUATIONS)


CLAIMS = (
    Claim(
        "ch-contains-c",
        "the best value over C ≤ the best value over C^H",
        _RELAXED,
        "A model repeated H times is in C^H.",
        (larger_set, contains.extra),
        {"≥ for ≤": larger_set.but(sign=-1)},
    ),
    Claim(
        "ch-backward-induction",
        "the best value over C^H is v₀, where Qₕ = r + max over C of P·vₕ₊₁",
        _RELAXED,
        "Each row of each step can be chosen on its own, so the maximum moves inside the backup.",
        (whole_horizon_lp,),
        {"half the radius on one side": whole_horizon_lp.but(scale=0.5)},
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
    Claim(
        "bonus-split",
        "max P·v ≤ P̂·v + max (P − P̂)·v",
        _BONUS,
        "It is an equality: P̂·v does not depend on P.",
        (split_maximum, bonus_split.extra),
        {"half the second term": split_maximum.but(factor=0.5)},
    ),
    Claim(
        "bonus-holder",
        "(P − P̂)·v ≤ ‖P − P̂‖₁·‖v‖∞",
        _BONUS,
        "Hölder's inequality. Since v ≥ 0, half of the bound would do.",
        (holder, bonus_holder.extra),
        {"a third of the bound": holder.but(factor=1 / 3)},
    ),
    Claim(
        "bonus-radius",
        "‖P − P̂‖₁·‖v‖∞ ≤ H·β",
        _BONUS,
        "P is in the set, and no value is above H.",
        (product_of_bounds, bonus_radius.extra),
        {"no H": product_of_bounds.but(with_horizon=False)},
    ),
    Claim(
        "ucbvi-dominates",
        "Qₕ over C^H ≤ Qₕ of UCBVI, at every step, state and action",
        _BONUS,
        "By induction from the three bonus steps. The clip does no harm, since Qₕ over C^H ≤ H.",
        (ucbvi_step, ucbvi_above.but(truth=False).extra),
        {"the bonus β for Hβ": ucbvi_step.but(bonus=lambda H: 1)},
    ),
    Claim(
        "ucbvi-optimistic",
        "Q*ₕ ≤ Qₕ of UCBVI when P* is in the set",
        'UCBVI, "the previous analysis still applies"',
        "The form that optimism takes for UCBVI, and the first step of its regret bound.",
        (ucbvi_step, ucbvi_above.but(truth=True).extra),
        {"no bonus": ucbvi_step.but(bonus=lambda H: 0)},
    ),
)
