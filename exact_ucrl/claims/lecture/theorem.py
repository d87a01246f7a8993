"""The regret bounds: the lecture's theorem, and A, B and C of the errata."""

from __future__ import annotations

import math
from bisect import bisect_left
from fractions import Fraction
from functools import lru_cache

import numpy as np

from exact_ucrl.claims.claim import Check, Untested, check
from exact_ucrl.claims.judging import ROUNDING, judge_runs
from exact_ucrl.claims.lecture.instances import (
    ANY_RUN,
    in_lecture_form,
    require_affordable,
    require_plannable,
    run_seeds,
)
from exact_ucrl.claims.lecture.lines import scaled, step
from exact_ucrl.claims.setting import Setting, shown
from exact_ucrl.inequalities.findings import (
    Finding,
)
from exact_ucrl.learning.bounds import THEOREMS
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.known import backward_induction
from exact_ucrl.running.learn import learn

_LAST_EPISODE = 2**62


def lure(S: int, A: int, H: int) -> MDP:
    """In state 0, action 0 pays a little and stays. The others mostly reach states that pay 1."""
    transitions = np.repeat(np.eye(S)[:, None], A, axis=1)
    transitions[0, 1:] = 0.02 * np.eye(S)[0] + 0.98 * np.eye(S)[-1]
    rewards = np.ones((S, A))
    rewards[0] = 0.01 * np.eye(A)[0]
    return MDP(transitions, rewards, H)


def worst_episode(mdp: MDP) -> float:
    """The mean regret of an episode with the least reward at every step, for rewards in [0, 1]."""
    low, high = mdp.reward_range
    best = mdp.start @ backward_induction(mdp).values[0]
    return float(best - mdp.horizon * mdp.rewards[mdp.available].min()) / (high - low)


def first_informative(theorem: str, S: int, A: int, H: int, delta: float, worst: float) -> int:
    """The first K at which the bound is below `worst`·K; 2**62 if there is none before that."""

    def informative(K: int) -> bool:
        return bool(THEOREMS[theorem].bound(S, A, H, float(K), delta) < worst * K)

    return 1 + bisect_left(range(1, _LAST_EPISODE), True, key=informative)


def _model(setting: Setting) -> MDP:
    if setting.model:
        return in_lecture_form(setting.model)
    S, A, H, _ = setting.point(S=2, A=2, H=2).values()
    require_plannable(S, A, H)
    return lure(S, A, H)


@lru_cache(maxsize=8)
def _regrets(setting: Setting, agent: str, K: int) -> list[float]:
    mdp, delta = _model(setting), setting.point()["delta"]
    # So many runs without a failure put the interval below 2δ, the smallest of the budgets.
    runs = math.ceil(Fraction(5, 2) / delta) * setting.effort
    require_affordable(mdp, agent, K, runs, setting)
    seeds = run_seeds(setting, runs)
    return [float(learn(mdp, agent, K, float(delta), seed, record=1).regret[-1]) for seed in seeds]


@check(ANY_RUN)
def regret(setting: Setting, theorem: str, agent: str) -> Finding:
    point = shown(setting.point(S=2, A=2, H=2, K=40_000))
    S, A, H, K, delta = point.values()
    bound = float(THEOREMS[theorem].bound(S, A, H, float(K), delta))
    if (budget := THEOREMS[theorem].deltas * delta) >= 1:
        raise Untested(f"the bound may fail with probability {budget:.3g}", vacuous=True)
    # A bound above HK is vacuous on any model of these sizes, so none has to be built.
    worst = (
        H
        if not setting.model and bound >= H * K
        else worst_episode(setting.model or _model(setting))
    )
    if bound >= worst * K:
        first = first_informative(theorem, S, A, H, delta, worst)
        later = f"first below that at K={first:,}" if first < _LAST_EPISODE else "never below that"
        raise Untested(
            f"at K={K:,} the bound is {bound:,.0f} and the worst agent's regret {worst * K:,.0f}; "
            f"the bound is {later}",
            vacuous=True,
        )
    # With H ≤ 2 only the first step's model matters, so UCRL over C is UCRL over C^H.
    regrets = _regrets(setting, "ucrl-extended" if agent == "ucrl" and H <= 2 else agent, K)
    where = {**point, "bound": round(bound, 1), "largest regret": round(max(regrets), 1)}
    scope = f"runs of {agent}, where the worst agent's regret is {worst * K:,.0f}"
    return judge_runs((total > bound + ROUNDING * K for total in regrets), budget, scope, where)


def _runs(theorem: str, *agents: str) -> tuple[Check, ...]:
    return tuple(regret.but(theorem=theorem, agent=agent) for agent in agents)


CLAIMS = (
    step(
        "regret-bound",
        "P(R_K > 4cH√(SAHK) + 2cH²SA + 3H√(HK·log(1/δ)/2)) ≤ 3δ",
        "Step 2, the theorem",
        "The printed proof does not establish it, but bound B is never larger, and fails with "
        "probability 2δ at most.",
        tests=_runs("printed", "ucrl"),
        mutants={"half the leading term": scaled("ucrl", "printed-leading", 0.5)},
    ),
    step(
        "regret-bound-a",
        "P(R_K > 2H·c′W + 3H√(HK·log(1/δ)/2)) ≤ 3δ for UCRL",
        "the errata: the printed bound, repaired",
        "What the lecture's argument proves once it is repaired: the printed bound with c′ for c.",
        "lecture",
        tests=_runs("A", "ucrl"),
        mutants={"half the squared lengths of ξ": scaled("lecture", "xi-squares", 0.5)},
    ),
    step(
        "regret-bound-b",
        "P(R_K > (H−1)·c′W + √(K·H(H−1)(2H−1)·log(1/δ)/12)) ≤ 2δ over C or C^H",
        "the errata: a smaller bound for UCRL",
        "The optimistic value is telescoped along the episode itself, with spans for norms.",
        tests=_runs("B", "ucrl", "ucrl-extended"),
        mutants={"half the model error": scaled("ucrl", "model-error", 0.5)},
    ),
    step(
        "regret-bound-c",
        "P(R_K > 1.5H·c′W + H√(HK·log(1/δ)/2)) ≤ 2δ for UCBVI",
        "the errata: a bound for UCBVI",
        "The argument of regret-bound-b, with the bonus Hβ and a model error of Hβ/2 at each step.",
        "ucbvi",
        tests=_runs("C", "ucbvi"),
        mutants={"half the cost of a step": scaled("ucbvi", "bonus-cost", 0.5)},
    ),
)
