"""What a log, or the user's table, says about each pair's mean reward."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.log import Log, Reading
from exact_ucrl.sets.widths import chernoff_bounds, chernoff_divergence


@dataclass(frozen=True, eq=False)
class RewardBounds:
    """lower[s, a] ≤ r(s, a) ≤ upper[s, a], except with probability `delta`.

    `source` is "table", "log" or "none". `span` is `reward_range`, widened to hold the 0 that is
    earned once an episode has ended.
    """

    lower: FloatArray
    upper: FloatArray
    source: str
    delta: float
    reward_range: tuple[float, float]
    span: tuple[float, float]


def range_of(log: Log, reward_range: Any) -> tuple[float, float]:
    """The user's range, if it holds every reward, or else the least that holds them and [0, 1]."""
    seen = np.r_[log.given_rewards[~np.isnan(log.given_rewards)], log.rewards_seen or []]
    if not len(seen):
        seen = validation.finite([0] if reward_range is None else reward_range, "reward_range")
    low, high = validation.range_of_rewards(seen, reward_range)
    return float(low), float(high)


def _chernoff(
    reading: Reading, visited: BoolArray, reward_range: tuple[float, float], delta: float
) -> tuple[FloatArray, FloatArray]:
    """Bounds in units of the range. A row that may be a reset pays the least, or the most."""
    (low, high), visits = reward_range, reading.visits[visited]
    divergence = chernoff_divergence(visits, visited.size, delta)
    means, strays = reading.mean_rewards[visited], reading.strays[visited] / visits

    def bounds(paid: float) -> Any:
        shares = (means + strays * paid - low) / (high - low)
        return chernoff_bounds(np.clip(shares, 0, 1), divergence)

    return (bounds(low)[0], bounds(high)[1]) if strays.any() else bounds(0.0)


def reward_bounds(
    log: Log, reward_range: tuple[float, float], delta: float, readings: Sequence[Reading]
) -> RewardBounds:
    """Bounds on each reward that hold under all these readings, for half of `delta`.

    With no readings, nothing is estimated.
    """
    low, high = reward_range
    lower, upper = (np.full(log.available.shape, end) for end in reward_range)
    if not log.marks_ends:  # a state that is never left may be one where nothing more is earned
        never_left = ~log.visits.any(axis=1)
        lower[never_left], upper[never_left] = min(low, 0.0), max(high, 0.0)
    span = float(lower.min()), float(upper.max())
    if log.has_end:
        span = min(low, 0.0), max(high, 0.0)

    source, spent, given = "none", 0.0, ~np.isnan(log.given_rewards)
    if given.any():
        source = "table"
        lower[given] = upper[given] = log.given_rewards[given]
    elif log.rewards_seen is not None and readings:
        source, spent = "log", delta / 2
        visited = np.logical_and.reduce([reading.visits > 0 for reading in readings])
        ends = [_chernoff(reading, visited, reward_range, spent) for reading in readings]
        lowers, uppers = zip(*ends, strict=True)
        lower[visited] = low + (high - low) * np.min(lowers, axis=0)
        upper[visited] = low + (high - low) * np.max(uppers, axis=0)
    lower[log.known] = upper[log.known] = 0
    np.clip(lower, *span, out=lower)  # against rounding
    np.clip(upper, *span, out=upper)
    return RewardBounds(lower, upper, source, spent, reward_range, span)
