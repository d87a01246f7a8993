"""What is asked of a log: a horizon, a start and a range of rewards, checked once."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.log import Log
from exact_ucrl.formats.tables.text import hashable
from exact_ucrl.offline import backup
from exact_ucrl.offline.rewards import possible_ends, range_of

Start: TypeAlias = Hashable | Iterable[Hashable] | Mapping[Any, float] | None

_START_SHARE = 0.1  # of δ, for a ball that holds the true start distribution


def index_of(
    labels: Sequence[int | str], wanted: Iterable[object], what: str, kind: str
) -> list[int]:
    """The position of each wanted label, which is matched by its text."""
    position = {str(label): i for i, label in enumerate(labels)}
    found = []
    for label in (str(hashable(label)) for label in wanted):
        if label not in position:
            some = ", ".join(list(position)[:5]) + (", …" if len(position) > 5 else "")
            raise InputError(f"{what} is {label!r}, not one of the log's {kind} ({some})")
        found.append(position[label])
    return found


def _start_of(log: Log, start: Any) -> FloatArray:
    """A label, several that are equally likely, or a mapping from labels to probabilities."""
    states = len(log.state_labels)
    if isinstance(start, Mapping):
        chances = validation.start_distribution(list(start.values()), len(start))
        positions = index_of(log.state_labels, start, "start", "states")
        return np.bincount(positions, chances, states).astype(np.float64)
    is_label = isinstance(start, tuple) and hashable(start) in log.state_labels
    labels = [start] if is_label or isinstance(start, str) or not np.iterable(start) else [*start]
    if not labels:
        raise InputError("start names no state")
    positions = index_of(log.state_labels, labels, "start", "states")
    return np.bincount(positions, minlength=states) / len(labels)


@dataclass(frozen=True, eq=False)
class Task:
    """`start` is the user's distribution, or else the log's, which is then a sample."""

    log: Log
    horizon: int
    delta: float
    reward_range: tuple[float, float]
    range_given: bool
    start: FloatArray
    start_given: bool

    @classmethod
    def checked(
        cls,
        log: Log,
        horizon: int,
        delta: float,
        reward_range: tuple[float, float] | None,
        start: Start,
    ) -> Self:
        if not isinstance(log, Log):
            raise InputError(f"expected what load_counts returns, not {type(log).__name__}")
        delta, horizon = validation.failure_probability(delta), validation.whole(horizon, "horizon")
        states, actions = log.available.shape
        what = f"the plans for horizon {horizon:,} and {states:,} states"
        validation.require_memory(3 * 8 * (horizon + 1) * states * (actions + 2), what)
        weights = log.initial if start is None else _start_of(log, start)
        ends = range_of(log, reward_range)
        return cls(log, horizon, delta, ends, reward_range is not None, weights, start is not None)

    @property
    def sampled_start(self) -> bool:
        return not self.start_given and self.log.episodes is not None

    @property
    def model_delta(self) -> float:
        """What is left for a set that holds the true model, once the start is paid for."""
        return self.delta * (1 - _START_SHARE) if self.sampled_start else self.delta

    @cached_property
    def trivial(self) -> tuple[float, float]:
        """The interval that needs no data."""
        low, high = self.reward_range
        if possible_ends(self.log).any():
            return self.horizon * min(low, 0), self.horizon * max(high, 0)
        if self.log.has_end:  # an episode may last a single step
            return min(low, self.horizon * low), max(high, self.horizon * high)
        return self.horizon * low, self.horizon * high

    @property
    def doubts(self) -> dict[str, str]:
        """By name, a request for each thing that a guarantee needs and that is missing."""
        doubts = dict(self.log.doubts)
        if not self.range_given:
            doubts["reward_range"] = "give the range of the rewards (--reward-range)"
        if not self.start_given and not self.sampled_start:
            doubts["start"] = "give the start (--start): the log does not show where episodes begin"
        return doubts

    @cached_property
    def start_radius(self) -> float:
        """The radius of a KL ball that holds the true start distribution."""
        if self.start_given or self.log.starts is None:
            return 0.0
        row, delta = backup.one_row(self.log.starts), self.delta * _START_SHARE
        return float(backup.row_radius(row, len(self.start), 1, delta)[0])

    def at_start(self, values: FloatArray, sign: int, radius: float) -> float:
        """The mean of `values` at the start, or at a sampled start its end on the side `sign`."""
        if self.start_given or self.log.starts is None:
            return float(self.start @ values)
        top = (sign * values[: self.log.own_states]).max()
        return sign * backup.greatest_mean(self.log.starts, sign * values, top, radius) + 0.0

    def share(self, interval: tuple[float, float]) -> float:
        """The width of an interval over that of the trivial one."""
        return (interval[1] - interval[0]) / (self.trivial[1] - self.trivial[0])

    def rounded_out(self, end: float, sign: int) -> float:
        """Move an end outwards by more than the rounding of its recursion."""
        low, high = self.trivial
        slack = 2.0**-49 * self.horizon * max(abs(low), abs(high))
        return float(min(max(end + sign * slack, low), high)) + 0.0
