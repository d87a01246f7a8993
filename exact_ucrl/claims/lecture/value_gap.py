"""Step 2, term (II): δₕ, the optimistic value less the true value of the same policy."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from exact_ucrl.claims.claim import Claim, Untested, check, proof
from exact_ucrl.claims.lecture import binomial, steps
from exact_ucrl.claims.lecture.instances import (
    ANY_MODEL,
    SITUATIONS,
    Situation,
    exact_optimum,
    moves,
    situations,
)
from exact_ucrl.claims.lecture.runs import ANY_RUN, Traced, on_traces, repeated_runs, repeated_sizes
from exact_ucrl.claims.lecture.steps import (
    NONNEGATIVE,
    REAL,
    ROW,
    SIZE,
    UNIT,
    VALUES,
    dot,
    minus,
    norm,
)
from exact_ucrl.claims.setting import Setting, shown
from exact_ucrl.inequalities.findings import (
    COUNTEREXAMPLE,
    PROBABILITY,
    RANDOM_SEARCH,
    Case,
    Finding,
    judge,
    judge_floats,
    judge_runs,
)
from exact_ucrl.inequalities.functions import log, sqrt
from exact_ucrl.inequalities.ranges import Simplex, Vector
from exact_ucrl.inequalities.real import Real
from exact_ucrl.inequalities.statement import Statement

_PLACE = "Step 2, term (II)"


@proof(steps.BY_STEPS)
def bellman(rewards: int = 1) -> Iterator[Statement]:
    """If v has the mean returns from the next states, the recursion gives the one from this."""
    yield Statement(
        lambda r, p, v: rewards * r + dot(p, v),
        lambda r, p, v: dot(p, [r + mean for mean in v]),
        {"r": UNIT, "p": ROW, "v": VALUES},
        equal=True,
    )


@proof("all sizes, term by term")
def gap_difference(carried: int = 1) -> Iterator[Statement]:
    """The reward cancels. p, v are one next state's entries of P̃ and ṽ; q, w the true ones."""
    yield Statement(
        lambda p, q, v, w: p * v - q * w,
        lambda p, q, v, w: (p - q) * v + carried * q * (v - w),
        dict.fromkeys("pqvw", REAL),
        equal=True,
    )


value_bounded = proof(steps.BY_STEPS)(steps.values_in_range)


@proof(steps.BY_STATES)
def gap_holder(with_horizon: bool = True) -> Iterator[Statement]:
    yield Statement(
        lambda p, q, v: dot(minus(p, q), v),
        lambda p, q, H: (H if with_horizon else 1) * norm(minus(p, q)),
        {"p": Simplex(2), "q": Simplex(2), "v": Vector(2, *NONNEGATIVE), "H": SIZE},
        lambda v, H: max(v) <= H,
    )
    yield steps.holder_step(1)


@proof(steps.BY_STATES)
def gap_triangle(factor: int = 2) -> Iterator[Statement]:
    """`apart` is ‖P̃ − P*‖₁, and `first` and `second` their distances from the estimate."""
    norms = dict.fromkeys(("apart", "first", "second"), NONNEGATIVE)
    yield Statement(
        lambda apart, p, q: apart + abs(p - q),
        lambda first, second, p, q, e: (first + abs(p - e)) + (second + abs(q - e)),
        {**norms, "p": REAL, "q": REAL, "e": REAL},
        lambda apart, first, second: apart <= first + second,
    )
    yield Statement(
        lambda apart: apart,
        lambda beta: factor * beta,
        {**norms, "beta": NONNEGATIVE},
        lambda apart, first, second, beta: apart <= first + second and max(first, second) <= beta,
    )


@proof("all sizes, from gap-identity, gap-holder and gap-triangle")
def gap_step(factor: int = 2) -> Iterator[Statement]:
    """`error` is (P̃ − P*)·ṽ, `mean` is P*·δₕ₊₁, and `reached` is δₕ₊₁ at the next state."""
    yield Statement(
        lambda error, mean: error + mean,
        lambda H, beta, mean, reached: factor * H * beta + reached + (mean - reached),
        {"H": SIZE, "beta": NONNEGATIVE, "apart": NONNEGATIVE}
        | dict.fromkeys(("error", "mean", "reached"), REAL),
        lambda error, H, apart, beta: error <= H * apart and apart <= 2 * beta,
    )


@proof("all sizes, from gap-step by induction on the steps")
def gap_telescope(factor: int = 2) -> Iterator[Statement]:
    """`noise` and `radii` are the sums of η and β so far; `gap` is δₕ, and `later` δₕ₊₁."""
    yield Statement(
        lambda first: first,
        lambda H, noise, eta, radii, beta, later: noise + eta + factor * H * (radii + beta) + later,
        {"H": SIZE, "radii": NONNEGATIVE, "beta": NONNEGATIVE}
        | dict.fromkeys(("first", "gap", "later", "noise", "eta"), REAL),
        lambda first, gap, later, noise, eta, H, radii, beta: (
            first <= noise + factor * H * radii + gap and gap <= 2 * H * beta + later + eta
        ),
    )


@proof(steps.FEW_STATES)
def eta_centred(in_optimistic_model: bool = False) -> Iterator[Statement]:
    yield Statement(
        lambda true, optimistic, gaps: dot(
            true, [dot(optimistic if in_optimistic_model else true, gaps) - gap for gap in gaps]
        ),
        0,
        {"true": ROW, "optimistic": ROW, "gaps": VALUES},
        equal=True,
    )


def _model_error(x: Situation) -> np.ndarray:
    """(P̃ − P*)·ṽₕ₊₁ at the policy's action, as [h, s]."""
    return np.einsum("hst,ht->hs", x.played(x.ucrl.model - x.mdp.transitions), x.optimistic[1:])


def _distance(x: Situation) -> np.ndarray:
    """‖P̃ − P*‖₁ at the policy's action, as [h, s]."""
    return x.played(np.abs(x.ucrl.model - x.mdp.transitions).sum(axis=2))


@check(ANY_MODEL)
def gap_identity(setting: Setting, carried: int = 1) -> Finding:
    def cases() -> Iterator[Case]:
        for x in situations(setting):
            gaps = x.optimistic - x.earned
            expected = np.einsum("hst,ht->hs", x.played(x.mdp.transitions), gaps[1:])
            yield x.label, gaps[:-1], _model_error(x) + carried * expected

    return judge_floats(cases(), RANDOM_SEARCH, SITUATIONS, equal=True)


@check(ANY_MODEL)
def value_size(setting: Setting, less: int = 0) -> Finding:
    cases = ((x.label, np.abs(x.optimistic), x.mdp.horizon - less) for x in situations(setting))
    return judge_floats(cases, RANDOM_SEARCH, SITUATIONS)


@check(ANY_MODEL)
def holder(setting: Setting, with_horizon: bool = True) -> Finding:
    cases = (
        (x.label, _model_error(x), _distance(x) * x.mdp.horizon**with_horizon)
        for x in situations(setting)
    )
    return judge_floats(cases, RANDOM_SEARCH, SITUATIONS)


@check(ANY_MODEL)
def triangle(setting: Setting, factor: int = 2) -> Finding:
    cases = (
        (x.label, _distance(x), factor * x.played(x.confidence.radius)) for x in situations(setting)
    )
    return judge_floats(cases, RANDOM_SEARCH, SITUATIONS)


@check(ANY_RUN)
def one_step(setting: Setting, factor: int = 2) -> Finding:
    def sides(run: Traced) -> tuple:
        trace = run.trace
        next_gaps = np.pad(trace.gaps[:, 1:], ((0, 0), (0, 1)))
        return trace.gaps, factor * run.mdp.horizon * trace.radii + next_gaps + trace.eta

    return on_traces(setting, sides, covered=True)


@check(ANY_RUN)
def telescope(setting: Setting, factor: int = 2) -> Finding:
    def sides(run: Traced) -> tuple:
        noise = run.trace.eta[:, :-1].sum(axis=1)
        return run.trace.term_ii, noise + factor * run.mdp.horizon * run.trace.term_iv

    return on_traces(setting, sides, covered=True)


@check()
def large_eta(setting: Setting) -> Finding:
    H, rewards = 5, [[1], [1], [0], [0]]
    truth = moves(0, 1, 2, 3).astype(object)
    truth[0, 0] = 0, Fraction(1, 10), Fraction(9, 10), 0
    optimistic = exact_optimum(moves(0, 3, 0, 3), rewards, H)
    gaps = (optimistic - exact_optimum(truth, rewards, H))[1]
    maximiser = optimistic[0, 0] == exact_optimum(truth, rewards, H, radius=2)[0, 0]
    case = ({"S": 4, "A": 1, "H": H, "h": 1, "state": 1}, abs(truth[0, 0] @ gaps - gaps[1]), H)
    scope = "no data; r = (1, 1, 0, 0); truly 0→1 (0.1), 0→2 (0.9); optimistically 0→0, 1→3, 2→0"
    return judge([case] * maximiser, COUNTEREXAMPLE, scope)


@check(ANY_RUN)
def eta_size(setting: Setting, with_horizon: bool = True) -> Finding:
    def sides(run: Traced) -> tuple:
        return abs(run.trace.eta), run.mdp.horizon**with_horizon

    return on_traces(setting, sides, ("ucrl-extended",), covered=True)


@check(ANY_MODEL)
def eta_range(setting: Setting) -> Finding:
    cases = (
        (x.label, np.ptp(x.optimistic - x.earned, axis=1), 2 * x.mdp.horizon)
        for x in situations(setting)
    )
    return judge_floats(cases, RANDOM_SEARCH, f"the span of δₕ; {SITUATIONS}")


def _eta_bound(H: int, K: int, delta: Fraction, steps: int) -> Real:
    bound = 2 * H * sqrt(steps * log(1 / delta) / 2)
    if bound >= K * H * (H - 1):
        raise Untested("the bound is above the largest possible sum", vacuous=True)
    return bound


@check("H K delta")
def eta_coin(setting: Setting, count_steps: bool = True) -> Finding:
    point = setting.point(H=50, K=10)
    H, K, delta = point.values()
    signs = _eta_bound(H, K, delta, K * H**count_steps) / (H - 1)
    case = (shown(point), binomial.signs_above(K * (H - 1), signs), delta)
    return judge([case], PROBABILITY, "K(H−1) independent η = ±(H−1)")


@check(ANY_RUN)
def eta_in_runs(setting: Setting, factor: float = 1) -> Finding:
    *_, H, K, delta = repeated_sizes(setting)
    bound = factor * _eta_bound(H, K, delta, H * K).approximate()
    runs = repeated_runs(setting, 1.0)
    return judge_runs(runs.totals["eta"] > bound, float(delta), "runs of ucrl-extended", runs.label)


CLAIMS = (
    Claim(
        "bellman-evaluation",
        "vₕ = r + P·vₕ₊₁ under π, with v_H = 0, gives the policy's mean return",
        _PLACE,
        "The mean of the reward plus the rest of the return, over the next state.",
        (bellman,),
        {"no reward": bellman.but(rewards=0)},
    ),
    Claim(
        "gap-identity",
        "δₕ = (P̃ − P*)·ṽₕ₊₁ + P*·δₕ₊₁",
        _PLACE,
        "The difference of two Bellman equations, with P*·ṽ added and subtracted.",
        (gap_difference, gap_identity.extra),
        {"no P*·δₕ₊₁": gap_difference.but(carried=0)},
    ),
    Claim(
        "value-le-h",
        "‖ṽₕ‖∞ ≤ H",
        _PLACE,
        "A value is the mean of at most H rewards in [0, 1], added up.",
        (value_bounded, value_size.extra),
        {"H − 1 for H": value_bounded.but(less=1)},
    ),
    Claim(
        "gap-holder",
        "(P̃ − P*)·ṽₕ₊₁ ≤ H·‖P̃ − P*‖₁",
        _PLACE,
        "Hölder's inequality. Half the span of ṽ would do for H, as in regret-bound-b.",
        (gap_holder, holder.extra),
        {"no H": gap_holder.but(with_horizon=False)},
    ),
    Claim(
        "gap-triangle",
        "‖P̃ − P*‖₁ ≤ 2β when P* is in the set",
        _PLACE,
        "Both rows are within β of the estimate.",
        (gap_triangle, triangle.extra),
        {"no factor 2": gap_triangle.but(factor=1)},
    ),
    Claim(
        "gap-step",
        "δₕ ≤ 2H·β(Nₖ(Sₕ,Aₕ)) + δₕ₊₁ + ηₕ₊₁ when P* is in the set",
        _PLACE,
        "The three steps before it, put together along the path that was taken.",
        (gap_step, one_step.extra),
        {"no radius term": gap_step.but(factor=0)},
    ),
    Claim(
        "gap-telescope",
        "δ₀ ≤ η₁ + … + η_{H−1} + 2H·(IV) when P* is in the set",
        _PLACE,
        "The sum of gap-step over the episode, with δ_H = 0.",
        (gap_telescope, telescope.extra),
        {"no (IV)": gap_telescope.but(factor=0)},
    ),
    Claim(
        "eta-martingale",
        "E[ηₕ₊₁ | the past] = 0, where ηₕ₊₁ = P*·δₕ₊₁ − δₕ₊₁(Sₕ₊₁)",
        _PLACE,
        "The past fixes the policy, the optimistic model and so the function δₕ₊₁.",
        (eta_centred,),
        {"centred under P̃": eta_centred.but(in_optimistic_model=True)},
    ),
    Claim(
        "eta-abs-bound",
        "|ηₕ| ≤ H",
        _PLACE,
        "One stationary model is optimistic at the start state only. Elsewhere δₕ can be "
        "negative, and then it ranges over more than H.",
        (large_eta,),
        {"1 for H": eta_size.but(with_horizon=False)},
        documented="refuted",
        repair="it holds over C^H; over C, η lies in an interval of length 2H, which is enough",
        repair_checks=(eta_size, eta_range),
        root="δₕ is taken to be nonnegative at every state",
        written_proof="Proof of A",
    ),
    Claim(
        "eta-azuma",
        "P(Σₖ Σₕ η > 2H√(HK·log(1/δ)/2)) ≤ δ",
        _PLACE,
        "Azuma–Hoeffding for fewer than HK steps in intervals of length 2H. The exact check "
        "gives every step the most variance that any η can have.",
        (eta_coin, eta_in_runs),
        {
            "√K for √(HK)": eta_coin.but(count_steps=False),
            "a bound of 0": eta_in_runs.but(factor=0),
        },
        written_proof="Proof of A",
    ),
)
