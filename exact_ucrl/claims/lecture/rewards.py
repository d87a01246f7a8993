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
from exact_ucrl.claims.lecture.runs import AGENT, ANY_RUN, Traced, on_traces, traced
from exact_ucrl.claims.setting import Setting
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.inequalities.findings import Case, Finding
from exact_ucrl.inequalities.functions import log, sqrt
from exact_ucrl.inequalities.inequality import check_inequality
from exact_ucrl.models.mdp import MDP

_PLACE = "Unknown reward functions"


def _excess(run: Traced, unseen: float = 1) -> FloatArray:
    """r̂ − r at each step, as [k, h], where r̂ is `unseen` until an earlier episode has seen r."""
    fresh = (run.counts_seen() == 0) & ~run.mdp.known[run.pairs]
    return fresh * (unseen - run.mdp.rewards[run.pairs])


def _one_episode(rewards: list[int], H: int, rewards_are: str) -> Traced:
    mdp = MDP(np.ones((1, len(rewards), 1)), [rewards], H)
    return traced({"S": 1, "A": len(rewards), "H": H, "K": 1}, mdp, 1, 0.05, 0, rewards_are)


@check()
def estimate_above(setting: Setting, unseen: float = 1) -> Finding:
    ranges = {"r": (0, 1), "visits": (0, inf)}
    finding = check_inequality(lambda r: r, lambda r, visits: r if visits > 0 else unseen, ranges)
    return replace(finding, note=f"r ≤ if(0 < visits, r, {unseen})")


@check(ANY_RUN)
def agent_uses_estimate(setting: Setting, unseen: float = 1) -> Finding:
    """At the last step an agent's value is its estimate of the reward, so the trace shows it."""

    def sides(run: Traced) -> tuple:
        return run.trace.model_error[:, -1], _excess(run, unseen)[:, -1]

    return on_traces(setting, sides, "deterministic", equal=True)


@check()
def wrong_twice(setting: Setting) -> Finding:
    run = _one_episode([0], 2, "deterministic")
    case = (run.label, np.count_nonzero(_excess(run)), run.mdp.rewards.size)
    return judge([case], COUNTEREXAMPLE, f"one episode of {AGENT} with r = 0")


@check()
def loses_three(setting: Setting) -> Finding:
    unknown, known = (
        _one_episode([0, 1], 3, rewards_are) for rewards_are in ("deterministic", "known")
    )
    extra = Fraction(unknown.run.regret[-1]) - Fraction(known.run.regret[-1])
    case = (known.label, extra, known.mdp.rewards.size)
    return judge([case], COUNTEREXAMPLE, f"{AGENT} with r = (0, 1), unknown against known")


@check(ANY_RUN)
def total_excess(setting: Setting, count: bool) -> Finding:
    def sides(run: Traced) -> tuple:
        excess, (S, A, H, _) = _excess(run), run.sizes
        return np.sum(excess != 0 if count else excess), H * S * A

    return on_traces(setting, sides, "deterministic")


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
        (estimate_above, agent_uses_estimate.extra),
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
        repair_checks=(by_line("lecture", "unseen-steps"), total_excess.but(count=True).extra),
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
        repair_checks=(by_line("lecture", "unseen-steps"), total_excess.but(count=False).extra),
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
