"""Unknown rewards. R_max is 1 throughout, since every side scales with it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from math import inf

import numpy as np

from exact_ucrl.claims.claim import Claim, check
from exact_ucrl.claims.judging import COUNTEREXAMPLE, PROBABILITY, judge
from exact_ucrl.claims.lecture import binomial
from exact_ucrl.claims.lecture.lines import by_line, scaled
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import Case, Finding
from exact_ucrl.inequalities.functions import log, sqrt
from exact_ucrl.inequalities.inequality import check_inequality
from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.learn import learn
from exact_ucrl.running.results import Run

_PLACE = "Unknown reward functions"


def _one_episode(rewards: list[int], horizon: int, rewards_are: str) -> Run:
    mdp = MDP(np.ones((1, len(rewards), 1)), [rewards], horizon)
    return learn(mdp, "ucrl-extended", 1, rewards=rewards_are, trace=True, ties="first")


@check()
def estimate_above(setting: Setting, unseen: float = 1) -> Finding:
    ranges = {"r": (0, 1), "visits": (0, inf)}
    finding = check_inequality(lambda r: r, lambda r, visits: r if visits > 0 else unseen, ranges)
    return replace(finding, note=f"r ≤ if(0 < visits, r, {unseen})")


@check()
def wrong_twice(setting: Setting) -> Finding:
    """With one state, the error of a step's plan is that of its reward."""
    trace = _one_episode([0], 2, "deterministic").trace
    assert trace is not None
    case = ({"S": 1, "A": 1, "H": 2, "K": 1}, np.count_nonzero(trace.model_error), 1)
    return judge([case], COUNTEREXAMPLE, "one episode of ucrl-extended with r = 0")


@check()
def loses_three(setting: Setting) -> Finding:
    unknown, known = (_one_episode([0, 1], 3, x).regret[-1] for x in ("deterministic", "known"))
    case = ({"S": 1, "A": 2, "H": 3, "K": 1}, Fraction(unknown - known), 2)
    return judge([case], COUNTEREXAMPLE, "ucrl-extended with r = (0, 1), unknown against known")


@check("delta")
def reward_mean(setting: Setting, factor: float = 1) -> Finding:
    delta = setting.point()["delta"]
    longest = min(199 * setting.effort, binomial.LONGEST_EXACT)

    def cases() -> Iterator[Case]:
        for u, p in itertools.product(range(1, longest + 1), (Fraction(1, 2), Fraction(1, 10))):
            radius = factor * sqrt(log(1 / delta) / (2 * u))
            failure = binomial.above(u, p, u * (p + radius))
            yield {"u": u, "p": float(p), "delta": float(delta)}, failure, delta

    return judge(cases(), PROBABILITY, f"rewards with means 1/2 and 1/10, u = 1..{longest}")


CLAIMS = (
    Claim(
        "reward-estimate-optimistic",
        "r̂ ≥ r, where r̂ is R_max until the pair has been seen",
        _PLACE,
        "The estimate is the reward itself or the bound on it.",
        (estimate_above,),
        {"R_max/2 until seen": estimate_above.but(unseen=0.5)},
    ),
    Claim(
        "reward-mismatch-count",
        "r̂ ≠ r at no more than SA steps",
        _PLACE,
        "The estimate changes only between episodes, and one episode can meet a new pair H times.",
        (wrong_twice,),
        {"half of HSA": scaled("lecture", "unseen-steps", 0.5)},
        documented="refuted",
        root="a reward is learned after its episode, not at its first visit",
        repair="at no more than HSA steps",
        repair_checks=(by_line("lecture", "unseen-steps"),),
    ),
    Claim(
        "reward-extra-regret",
        "unknown rewards add at most R_max·SA to the regret of a run",
        _PLACE,
        'The lecture says this of the regret "in the previous analysis". Read as a bound, that is '
        "true, since the printed bound has more room than HSA. But its reason is this statement, "
        "and each of the steps with a wrong estimate can cost R_max.",
        (loses_three,),
        documented="refuted",
        root="a reward is learned after its episode, not at its first visit",
        repair="the estimate is wrong, by R_max at most, at no more than HSA steps",
        repair_checks=(by_line("lecture", "unseen-steps"),),
        printed=False,
    ),
    Claim(
        "reward-concentration",
        "P(the mean of u rewards − r > √(log(1/δ)/(2u))) ≤ δ",
        _PLACE,
        "Random rewards are said to concentrate at the rate of the transitions. This is that "
        "rate, 1/√u, checked on rewards of 0 or 1.",
        (reward_mean,),
        {"half the radius": reward_mean.but(factor=0.5)},
        written_proof="Unknown rewards",
    ),
)
