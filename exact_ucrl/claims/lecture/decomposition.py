"""Step 2: the optimistic choice, the split of an episode's regret, and terms (I) and (III)."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from exact_ucrl.claims.claim import Claim, Untested, check, proof
from exact_ucrl.claims.lecture import binomial, steps
from exact_ucrl.claims.lecture.instances import (
    ANY_MODEL,
    SITUATIONS,
    TIES,
    exact_optimum,
    moves,
    situations,
    with_transitions,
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
)
from exact_ucrl.claims.setting import Setting, shown
from exact_ucrl.inequalities.findings import (
    COUNTEREXAMPLE,
    FINITE_RANGE,
    PROBABILITY,
    RANDOM_SEARCH,
    Finding,
    judge,
    judge_floats,
    judge_runs,
)
from exact_ucrl.inequalities.functions import log, sqrt
from exact_ucrl.inequalities.statement import Statement
from exact_ucrl.planning.known import backward_induction

_SPLIT = "Step 2, the decomposition"
_NOISE = "Step 2, term (III)"


@check()
def best_at_two_starts(setting: Setting, start: int = 0) -> Finding:
    """Only the row of state 0 is free. From state 1 it is used once, so its vertices decide."""
    rewards = [[0], [0], [1], [Fraction(3, 4)]]
    vertices = [exact_optimum(moves(target, 0, 1, 3), rewards, 3)[0] for target in range(4)]
    best_from_one = max(values[1] for values in vertices)
    kept = max(values[start] for values in vertices if values[1] == best_from_one)
    case = ({"S": 4, "A": 1, "H": 3, "start": start}, max(v[start] for v in vertices), kept)
    scope = "the best value found from this start, against that of the only best model from state 1"
    return judge([case], COUNTEREXAMPLE if start == 0 else FINITE_RANGE, scope)


@check()
def separate_argmaxes(setting: Setting) -> Finding:
    rewards = np.array([[0, 0], [1, 1]])
    stay, leave = moves(0, 1), moves(1, 1)
    model = np.concatenate([stay, leave], axis=1)
    top = exact_optimum(model, rewards, 2, radius=2)[0, 0]
    optimum = exact_optimum(model, rewards, 2)[0, 0]
    # Both must be maximisers, or this is no counterexample.
    maximisers = top == optimum == exact_optimum(leave, rewards[:, :1], 2)[0, 0]
    earned = exact_optimum(stay, rewards[:, :1], 2)[0, 0]
    where = {"S": 2, "A": 2, "H": 2, "policy": "action 0", "model": "only action 1 leaves state 0"}
    return judge([(where, optimum, earned)] * maximisers, COUNTEREXAMPLE, "no data", equal=True)


@check(ANY_MODEL)
def joint_maximiser(setting: Setting, in_true_model: bool = False) -> Finding:
    """The best policy in UCRL's model gains no more than the bracket that the search left open."""
    cases = (
        (
            x.label,
            backward_induction(with_transitions(x.mdp, x.ucrl.model)).values[0, x.start],
            (x.earned if in_true_model else x.optimistic)[0, x.start] + x.ucrl.upper - x.ucrl.lower,
        )
        for x in situations(setting)
    )
    return judge_floats(cases, RANDOM_SEARCH, SITUATIONS)


@proof(steps.ALL_SIZES)
def split_identity(sign: int = 1) -> Iterator[Statement]:
    """The optimistic policy is optimal in the optimistic model, so one number is both values."""
    yield Statement(
        lambda optimal, earned: optimal - earned,
        lambda optimal, optimistic, true, earned: (
            (optimal - optimistic) + sign * (optimistic - true) + (true - earned)
        ),
        dict.fromkeys(("optimal", "optimistic", "true", "earned"), REAL),
        equal=True,
    )


@proof("all sizes, from the definition of ṽ as a maximum")
def optimism(sign: int = 1) -> Iterator[Statement]:
    """`others` is the best value at S₀ among the models of the set other than the true one."""
    yield Statement(
        lambda optimal, others: sign * (optimal - max(optimal, others)),
        0,
        {"optimal": REAL, "others": REAL},
    )


@proof(steps.BY_STEPS)
def xi_centred(gap: int = 0) -> Iterator[Statement]:
    """If the returns from the next states have the means v, ξ has mean 0 one step earlier.

    An optimal value is the policy's plus a gap.
    """
    yield Statement(
        lambda r, p, v: dot(p, [(r + dot(p, v) + gap) - (r + mean) for mean in v]),
        0,
        {"r": UNIT, "p": ROW, "v": VALUES},
        equal=True,
    )


@proof(steps.BY_STEPS)
def xi_bounded(with_horizon: bool = True) -> Iterator[Statement]:
    """A return is the value of a model whose rows are certain, so both lie in [0, H]."""
    yield from steps.values_in_range()
    yield Statement(
        lambda value, earned: abs(value - earned),
        lambda H: H if with_horizon else 1,
        {"H": SIZE, "value": NONNEGATIVE, "earned": NONNEGATIVE},
        lambda value, earned, H: max(value, earned) <= H,
    )


@check(ANY_RUN)
def split(setting: Setting, sign: int = 1) -> Finding:
    def sides(run: Traced) -> tuple:
        trace, optimal = run.trace, backward_induction(run.mdp).values[0]
        regret = optimal[trace.states[:, 0]] - run.mdp.rewards[run.pairs].sum(axis=1)
        return regret, trace.term_i + sign * trace.term_ii + trace.term_iii

    return on_traces(setting, sides, equal=True)


@check(ANY_RUN)
def optimism_in_runs(setting: Setting, sign: int = 1) -> Finding:
    return on_traces(
        setting, lambda run: (sign * run.trace.term_i, run.run.largest_bracket or 0), covered=True
    )


@check(ANY_MODEL)
def optimism_in_plans(setting: Setting, sign: int = 1) -> Finding:
    cases = (
        (
            x.label,
            sign * backward_induction(x.mdp).values[:-1],
            sign * x.extended.values[:-1],
        )
        for x in situations(setting)
    )
    return judge_floats(cases, RANDOM_SEARCH, f"v* against the value over C^H; {SITUATIONS}")


@check(ANY_RUN)
def xi_size(setting: Setting, with_horizon: bool = True) -> Finding:
    return on_traces(setting, lambda run: (abs(run.trace.xi), run.mdp.horizon**with_horizon))


@check("H K delta")
def xi_coin(setting: Setting, size: Fraction = Fraction(1, 2), factor: float = 1) -> Finding:
    """ξ is ±size·H with equal chances."""
    point = setting.point(H=20, K=100)
    _, K, delta = point.values()
    signs = factor * sqrt(K * log(1 / delta) / 2) / size
    if signs >= K:
        raise Untested("the bound is above the largest possible sum", vacuous=True)
    case = (shown(point), binomial.signs_above(K, signs), delta)
    return judge([case], PROBABILITY, f"independent ξ = ±{size}·H")


@check(ANY_RUN)
def xi_in_runs(setting: Setting, factor: float = 1) -> Finding:
    *_, H, K, delta = repeated_sizes(setting)
    bound = factor * H * sqrt(K * log(1 / delta) / 2).approximate()
    if bound >= H * K:
        raise Untested("the bound is above the largest possible sum", vacuous=True)
    runs = repeated_runs(setting, 1.0)
    failed = runs.totals["term_iii"] > bound
    return judge_runs(failed, float(delta), "runs of ucrl-extended", runs.label)


CLAIMS = (
    Claim(
        "argmax-every-state",
        "one policy and one P in C maximise the whole vector v_P^π",
        "UCRL, the algorithm's box",
        "The box maximises a vector and names no start state, which has a meaning only if this "
        "holds. But a row that is reached early from one start and late from another can be best "
        "in different ways. The proof does name the start state.",
        (best_at_two_starts,),
        documented="gap",
        repair="observe the start state first, and maximise the value there",
        repair_checks=(best_at_two_starts.but(start=1), optimism_in_runs.extra),
    ),
    Claim(
        "optimistic-pair",
        "the argmax policy πₖ is optimal for the separately chosen argmax model P̃ₖ",
        _SPLIT,
        "Under ties, the policy can be a maximiser through one model while another model is "
        "chosen, in which it earns less.",
        (separate_argmaxes,),
        {"the policy's value in P*": joint_maximiser.but(in_true_model=True)},
        documented="refuted",
        repair="take (πₖ, P̃ₖ) as one joint maximiser",
        repair_checks=(joint_maximiser,),
        root=TIES,
    ),
    Claim(
        "three-term-split",
        "v*₀(S₀) − Vₖ = (I) + (II) + (III)",
        _SPLIT,
        "The inner terms cancel. The mutant is the sign with which the lecture restates (II).",
        (split_identity, split.extra),
        {"(II) with the other sign": split_identity.but(sign=-1)},
    ),
    Claim(
        "optimism",
        "(I) = v*₀(S₀) − ṽ₀(S₀) ≤ 0 when P* is in the set",
        "Step 2, term (I)",
        "The true model is one of the candidates in the maximum that defines ṽ.",
        (optimism, optimism_in_runs.extra, optimism_in_plans.extra),
        {"≥ for ≤": optimism.but(sign=-1)},
    ),
    Claim(
        "xi-mean-zero",
        "E[ξₖ | the past, S₀] = 0, where ξₖ = v^π₀(S₀) − Vₖ",
        _NOISE,
        "The past fixes the policy, and the policy's value is its mean return.",
        (xi_centred,),
        {"centred at v*": xi_centred.but(gap=1)},
    ),
    Claim(
        "xi-abs-bound",
        "|ξₖ| ≤ H",
        _NOISE,
        "Both the value and the return lie in [0, H].",
        (xi_bounded, xi_size.extra),
        {"1 for H": xi_bounded.but(with_horizon=False)},
    ),
    Claim(
        "xi-azuma-premise",
        "mean zero and |ξₖ| ≤ H imply P(Σξₖ > H√(K·log(1/δ)/2)) ≤ δ",
        _NOISE,
        "These are the facts that the lecture gives for xi-azuma, and they only yield twice its "
        "bound. Fair signs times H satisfy them.",
        (xi_coin.but(size=Fraction(1)),),
        documented="gap",
        repair="use that ξₖ lies in an interval of length H, given the past",
        repair_checks=(xi_coin,),
        written_proof="Lemma 2",
    ),
    Claim(
        "xi-azuma",
        "P(Σξₖ > H√(K·log(1/δ)/2)) ≤ δ",
        _NOISE,
        "Azuma–Hoeffding for steps in intervals of length H. A return of 0 or H with equal "
        "chances has the most variance that the range allows.",
        (xi_coin, xi_in_runs),
        {"half the bound": xi_coin.but(factor=0.5), "a bound of 0": xi_in_runs.but(factor=0)},
        written_proof="Proof of A",
    ),
)
