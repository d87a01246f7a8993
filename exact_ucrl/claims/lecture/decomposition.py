"""Step 2: the optimistic choice, the split of an episode's regret, and terms (I) and (III)."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from exact_ucrl.claims.claim import Claim, Untested, check
from exact_ucrl.claims.judging import COUNTEREXAMPLE, PROBABILITY, judge, judge_floats
from exact_ucrl.claims.lecture import binomial
from exact_ucrl.claims.lecture.instances import (
    TIES,
    exact_optimum,
    moves,
)
from exact_ucrl.claims.lecture.lines import by_line, scaled, step
from exact_ucrl.claims.setting import Setting, shown
from exact_ucrl.inequalities.findings import FINITE_RANGE, RANDOM_SEARCH, Case, Finding
from exact_ucrl.inequalities.functions import log, sqrt
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.known import backward_induction, evaluate_policy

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
def separate_argmaxes(setting: Setting, split: bool = False) -> Finding:
    """The policy is action 0, and in the model only action 1 leaves state 0. Truly both do."""
    rewards = np.array([[0, 0], [1, 1]])
    stay, leave = moves(0, 1), moves(1, 1)
    model = np.concatenate([stay, leave], axis=1)
    top = exact_optimum(model, rewards, 2, radius=2)[0, 0]
    optimum = exact_optimum(model, rewards, 2)[0, 0]
    planned, true = (exact_optimum(rows, rewards[:, :1], 2)[0, 0] for rows in (stay, leave))
    # The true model is certain, and every policy is optimal in it: the regret and (III) are 0.
    left, right = (0, (true - optimum) + (planned - true)) if split else (optimum, planned)
    where = {"S": 2, "A": 2, "H": 2, "policy": "action 0", "model": "only action 1 leaves state 0"}
    # Both must be maximisers, or this is no counterexample.
    cases = [(where, left, right)] if top == optimum == true else []
    return judge(cases, COUNTEREXAMPLE, "no data", equal=True)


@check()
def mean_return(setting: Setting, centre: str = "policy") -> Finding:
    """The library's value of a random policy, against the returns of all its paths."""

    def cases() -> Iterator[Case]:
        rng = np.random.default_rng(setting.seed)
        for S, A, H in [(2, 2, 6), (3, 2, 4), (4, 3, 3)] * setting.effort:
            mdp = MDP(rng.dirichlet(np.ones(S), (S, A)), rng.random((S, A)), H)
            policy, means = rng.integers(A, size=(H, S)), np.zeros(S)
            for path in itertools.product(range(S), repeat=H + 1):
                pairs = path[:-1], policy[range(H), path[:-1]]
                means[path[0]] += (
                    mdp.transitions[*pairs, path[1:]].prod() * mdp.rewards[pairs].sum()
                )
            optimal = backward_induction(mdp).values
            values = evaluate_policy(mdp, policy) if centre == "policy" else optimal
            yield {"S": S, "A": A, "H": H}, values[0], means

    return judge_floats(cases(), RANDOM_SEARCH, "all paths of random models", equal=True)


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
        repair_checks=(best_at_two_starts.but(start=1),),
    ),
    Claim(
        "optimistic-pair",
        "the argmax policy πₖ is optimal for the separately chosen argmax model P̃ₖ",
        _SPLIT,
        "Under ties, the policy can be a maximiser through one model while another model is "
        "chosen, in which it earns less. That takes a badly broken tie.",
        (separate_argmaxes,),
        documented="refuted",
        repair="take (πₖ, P̃ₖ) as one joint maximiser",
        repair_checks=(by_line("ucrl", "optimism"),),
        root=TIES,
    ),
    Claim(
        "three-term-split",
        "v*₀(S₀) − Vₖ = (I) + (II) + (III)",
        _SPLIT,
        "(I) has the optimal value of P̃ₖ, and (II) the value of πₖ in it. They cancel only if "
        "optimistic-pair is true.",
        (separate_argmaxes.but(split=True),),
        {"half the sum": scaled("lecture", "three-term-split", 0.5)},
        documented="refuted",
        repair="take (πₖ, P̃ₖ) as one joint maximiser, whose value ṽ₀ stands in both (I) and (II)",
        repair_checks=(by_line("lecture", "three-term-split"),),
        root=TIES,
    ),
    step(
        "optimism",
        "(I) = v*₀(S₀) − ṽ₀(S₀) ≤ 0 in every episode, on E",
        "Step 2, term (I)",
        "The true model and its optimal policy are candidates in the maximum that defines ṽ.",
        in_runs=True,
    ),
    Claim(
        "xi-mean-zero",
        "E[ξₖ | the past, S₀] = 0, where ξₖ = v^π₀(S₀) − Vₖ",
        _NOISE,
        "The past fixes the policy, so this is bellman-evaluation, and has the same test. "
        "regret-bound-a needs neither: it writes ξₖ as a sum of one martingale difference a step.",
        (mean_return,),
        {"centred at v*": mean_return.but(centre="optimal")},
    ),
    step(
        "xi-abs-bound",
        "|ξₖ| ≤ H",
        _NOISE,
        "Both the value and the return lie in [0, H].",
        "lecture",
        in_runs=True,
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
        "chances has the most variance that the range allows. The theorem weakens √K to √(HK), and "
        "that form is the line xi of regret-bound-a.",
        (xi_coin,),
        {"half the bound": xi_coin.but(factor=0.5)},
        written_proof="Proof of A",
    ),
)
