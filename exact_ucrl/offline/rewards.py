"""What a log, or the user's table, says about each pair's mean reward."""

from dataclasses import dataclass

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.log import Log
from exact_ucrl.sets.widths import chernoff_bounds, chernoff_divergence


@dataclass(frozen=True, eq=False)
class RewardBounds:
    """lower[s, a] ≤ r(s, a) ≤ upper[s, a], except with probability `delta`.

    `source` is "table", "log" or "none". `span` is the range of the rewards, widened to hold the 0
    that is earned once an episode has ended.
    """

    lower: FloatArray
    upper: FloatArray
    source: str
    delta: float
    span: tuple[float, float]


def range_of(log: Log, reward_range: tuple[float, float] | None) -> tuple[float, float]:
    """The user's range, if it holds every reward, or else the least that holds them and [0, 1]."""
    seen = np.r_[log.given_rewards[~np.isnan(log.given_rewards)], log.rewards_seen or []]
    if not len(seen):
        seen = validation.finite([0] if reward_range is None else reward_range, "reward_range")
    low, high = validation.range_of_rewards(seen, reward_range)
    return float(low), float(high)


def possible_ends(log: Log) -> BoolArray:
    """Where no column marks terminations, a state that is never left may be an end."""
    never_left = log.learned.any(axis=1) & ~log.visits.any(axis=1)
    return np.logical_and(never_left, not log.marks_ends)


def reward_bounds(log: Log, reward_range: tuple[float, float], delta: float | None) -> RewardBounds:
    """Bounds on each reward, for half of `delta`. With no `delta`, nothing is estimated."""
    low, high = reward_range
    lower, upper = (np.full(log.available.shape, end) for end in reward_range)
    may_end = possible_ends(log)
    lower[may_end], upper[may_end] = min(low, 0.0), max(high, 0.0)
    span = float(lower.min()), float(upper.max())
    if log.has_end:
        span = min(low, 0.0), max(high, 0.0)

    source, spent, given = "none", 0.0, ~np.isnan(log.given_rewards)
    if given.any():
        source = "table"
        lower[given] = upper[given] = log.given_rewards[given]
    elif log.rewards_seen is not None and delta is not None:
        source, spent, visited = "log", delta / 2, log.visits > 0
        divergence = chernoff_divergence(log.visits[visited], visited.size, spent)
        shares = np.clip((log.mean_rewards[visited] - low) / (high - low), 0, 1)
        least, most = chernoff_bounds(shares, divergence)
        lower[visited], upper[visited] = low + (high - low) * least, low + (high - low) * most
    lower[log.known] = upper[log.known] = 0
    np.clip(lower, *span, out=lower)  # against rounding
    np.clip(upper, *span, out=upper)
    return RewardBounds(lower, upper, source, spent, span)
