"""Unknown rewards. R_max is 1 throughout, since every side scales with it."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from exact_ucrl.claims.claim import Claim, check, proof
from exact_ucrl.claims.lecture.concentration import hoeffding
from exact_ucrl.claims.lecture.runs import ANY_RUN, Traced, on_traces, traced
from exact_ucrl.claims.lecture.steps import (
    NONNEGATIVE,
)
from exact_ucrl.claims.setting import Setting
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.inequalities.findings import COUNTEREXAMPLE, Finding, judge
from exact_ucrl.inequalities.statement import Statement
from exact_ucrl.models.mdp import MDP

_PLACE = "Unknown reward functions"
_AGENT = "ucrl-extended"


def _excess(run: Traced, unseen: float = 1) -> FloatArray:
    """r̂ − r at each step, as [k, h], where r̂ is `unseen` until an earlier episode has seen r."""
    fresh = (run.counts_seen() == 0) & ~run.mdp.known[run.pairs]
    return fresh * (unseen - run.mdp.rewards[run.pairs])


def _one_episode(rewards: list[int], H: int, rewards_are: str) -> Traced:
    mdp = MDP(np.ones((1, len(rewards), 1)), [rewards], H)
    return traced({"S": 1, "A": len(rewards), "H": H, "K": 1}, mdp, _AGENT, 1, 0.05, 0, rewards_are)


@proof("all rewards and all R_max")
def estimate_above(unseen: float = 1) -> Iterator[Statement]:
    yield Statement(
        lambda r: r,
        lambda r, R, visits: r if visits > 0 else unseen * R,
        {"r": NONNEGATIVE, "R": NONNEGATIVE, "visits": NONNEGATIVE},
        lambda r, R: r <= R,
    )


@check(ANY_RUN)
def estimate_optimistic(setting: Setting, unseen: float = 1) -> Finding:
    return on_traces(setting, lambda run: (0, _excess(run, unseen)), (_AGENT,), "deterministic")


@check(ANY_RUN)
def agent_uses_estimate(setting: Setting, unseen: float = 1) -> Finding:
    """At the last step an agent's value is its estimate of the reward, so the trace shows it."""

    def sides(run: Traced) -> tuple:
        return run.trace.model_error[:, -1], _excess(run, unseen)[:, -1]

    return on_traces(setting, sides, (_AGENT,), "deterministic", equal=True)


@check()
def wrong_twice(setting: Setting) -> Finding:
    run = _one_episode([0], 2, "deterministic")
    case = (run.label, np.count_nonzero(_excess(run)), run.mdp.rewards.size)
    return judge([case], COUNTEREXAMPLE, f"one episode of {_AGENT} with r = 0")


@check()
def loses_three(setting: Setting) -> Finding:
    unknown, known = (
        _one_episode([0, 1], 3, rewards_are) for rewards_are in ("deterministic", "known")
    )
    extra = Fraction(unknown.run.regret[-1]) - Fraction(known.run.regret[-1])
    case = (known.label, extra, known.mdp.rewards.size)
    return judge([case], COUNTEREXAMPLE, f"{_AGENT} with r = (0, 1), unknown against known")


@check(ANY_RUN)
def total_excess(setting: Setting, count: bool, with_horizon: bool = True) -> Finding:
    def sides(run: Traced) -> tuple:
        excess, (S, A, H, _) = _excess(run), run.sizes
        return np.sum(excess != 0 if count else excess), H**with_horizon * S * A

    return on_traces(setting, sides, (_AGENT,), "deterministic")


_REWARD_MEAN = hoeffding.but(length=1, actual_length=1)

CLAIMS = (
    Claim(
        "reward-estimate-optimistic",
        "r̂ ≥ r, where r̂ is R_max until the pair has been seen",
        _PLACE,
        "The estimate is the reward itself or the bound on it.",
        (estimate_above, estimate_optimistic.extra, agent_uses_estimate.extra),
        {"R_max/2 until seen": estimate_above.but(unseen=0.5)},
    ),
    Claim(
        "reward-mismatch-count",
        "r̂ ≠ r at no more than SA steps",
        _PLACE,
        "The estimate changes only between episodes, and one episode can meet a new pair H times.",
        (wrong_twice,),
        {"SA for HSA": total_excess.but(count=True, with_horizon=False)},
        documented="refuted",
        root="a reward is learned after its episode, not at its first visit",
        repair="at no more than HSA steps",
        repair_checks=(total_excess.but(count=True),),
    ),
    Claim(
        "reward-extra-regret",
        "unknown rewards add at most R_max·SA to the regret",
        _PLACE,
        "Each of the steps with a wrong estimate can cost R_max. What the analysis adds is the "
        "sum of r̂ − r along the run, and the repair is checked on that.",
        (loses_three,),
        {"SA for HSA": total_excess.but(count=False, with_horizon=False)},
        documented="refuted",
        root="a reward is learned after its episode, not at its first visit",
        repair="at most R_max·HSA",
        repair_checks=(total_excess.but(count=False),),
    ),
    Claim(
        "reward-concentration",
        "P(the mean of u rewards − r > √(log(1/δ)/(2u))) ≤ δ",
        _PLACE,
        "Random rewards are said to concentrate at the rate of the transitions. This is that "
        "rate, 1/√u, checked on rewards of 0 or 1.",
        (_REWARD_MEAN,),
        {"half the radius": _REWARD_MEAN.but(length=0.5)},
        written_proof="Unknown rewards",
    ),
)
