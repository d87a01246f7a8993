"""The rows of a log as arrays, and the order in which each environment took them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray

MOST_ENVS = 1024  # that are looked for; more can be declared
HEAD = 8 * MOST_ENVS  # the rows in which they are looked for
LOST, MAY_BE_RESET = -1, -2  # in place of a next state


@dataclass(frozen=True)
class Positions:
    """Indexed like `np.arange(count)`, which a log that stays in its order never needs whole."""

    count: int

    @property
    def dtype(self) -> type:
        return np.int32 if self.count < 2**31 - 1 else np.int64

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, slice):
            return np.arange(*which.indices(self.count), dtype=self.dtype)
        which = np.asarray(which)
        return (np.flatnonzero(which) if which.dtype == bool else which).astype(self.dtype)


@dataclass(frozen=True)
class Rows:
    """An entry for each row. A `target` below 0 is not known; `position` is the row's in the table.

    `closes` marks the last step of an episode, and `flagged` those of them that a flag marks. The
    episode has then `terminated`, or it is `ambiguous` whether it has, or else it was cut short.
    `first` marks each environment's first row.
    """

    position: Any
    state: IntArray
    pair: IntArray
    target: IntArray
    reward: FloatArray | None
    weight: IntArray | None
    episode: IntArray | None
    terminated: BoolArray
    ambiguous: BoolArray
    flagged: BoolArray
    closes: BoolArray
    first: BoolArray

    def __len__(self) -> int:
        return len(self.state)

    def take(self, which: Any) -> "Rows":
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: x[which] for name, x in arrays.items() if x is not None})

    @property
    def open(self) -> BoolArray:
        """The rows whose outcome is not known."""
        if self.target.min(initial=0) >= 0:
            return self.ambiguous
        return self.ambiguous | ((self.target < 0) & ~self.terminated)

    @cached_property
    def last(self) -> BoolArray:
        last = np.zeros(len(self), bool)
        last[np.flatnonzero(self.first) - 1] = True
        return last

    @cached_property
    def ends(self) -> IntArray:
        """The rows that close an episode, and that another row follows."""
        ends = np.flatnonzero(self.closes)
        return ends[~self.last[ends]]

    @cached_property
    def jumps(self) -> IntArray:
        """The rows within an episode after which the next one starts somewhere else."""
        jumps = np.flatnonzero(self.target[:-1] != self.state[1:])
        return jumps[~(self.closes[jumps] | self.last[jumps]) & (self.target[jumps] >= 0)]

    @cached_property
    def begins(self) -> IntArray:
        """Each environment's first row, and the rows after an episode's last."""
        return np.sort(np.r_[np.flatnonzero(self.first), self.ends + 1], kind="stable")

    def steps_since(self, begins: IntArray) -> IntArray:
        """Each row's number, from 1 at the last of the rows `begins`."""
        return np.arange(1, len(self) + 1) - np.repeat(begins, np.diff(begins, append=len(self)))


def in_streams(rows: Rows, stream: IntArray | None) -> Rows:
    """The rows of each environment together, in their order. None means one environment."""
    first = np.zeros(len(rows), bool)
    first[0] = True
    if stream is not None:
        if stream.max() < 2**16 and stream.min() >= 0:
            stream = stream.astype(np.uint16)  # which numpy sorts by radix
        order = np.argsort(stream, kind="stable")
        rows, stream = rows.take(order), stream[order]
        first[1:] = stream[1:] != stream[:-1]
    closes = rows.flagged
    if rows.episode is not None:
        changes = np.flatnonzero(rows.episode[1:] != rows.episode[:-1])
        closes = closes.copy()
        closes[changes[~first[changes + 1]]] = True
    return replace(rows, first=first, closes=closes)


def in_turns(rows: Rows, envs: int) -> Rows:
    """The streams of `envs` environments that wrote one row each in turn."""
    return in_streams(rows, None if envs == 1 else rows.position[:] % min(envs, len(rows)))


def unflagged_limit(rows: Rows) -> int | None:
    """The step at which a loop has broken off its episodes, if that explains all the jumps."""
    if not len(rows.jumps):
        return None
    steps = rows.jumps + 1 - rows.begins[np.searchsorted(rows.begins, rows.jumps, "right") - 1]
    limit = int(steps.min())
    lengths = np.diff(rows.begins, append=len(rows))
    if limit == 1 or (steps % limit).any() or 4 * len(steps) <= (lengths // limit).sum():
        return None
    # If the flags keep to the same interval, the rows are chunks of longer episodes.
    return None if len(rows.ends) and np.mean(lengths % limit == 0) > 0.9 else limit


def _land_on_starts(rows: Rows) -> bool:
    """Do all jumps land where episodes begin, as they would not by chance?"""
    shares = np.bincount(rows.state, minlength=rows.target.max() + 1) / len(rows)
    after, landings = rows.ends + 1, rows.state[rows.jumps + 1]
    after_resets = rows.target[after[~rows.flagged[after] & (rows.target[after] >= 0)]]
    for starts in rows.state[after], after_resets:
        is_start = np.bincount(starts, minlength=len(shares)) > 0
        if is_start[landings].all() and shares[is_start].sum() ** len(landings) < 1e-3:
            return True
    return False


def jumps_if_shuffled(rows: Rows) -> float:
    """How many jumps the rows would have in a random order."""
    within = ~(rows.closes | rows.last) & (rows.target >= 0)
    shares = np.bincount(rows.state, minlength=rows.target.max() + 1) / len(rows)
    return float(np.bincount(rows.target[within], minlength=len(shares)) @ (1 - shares))


def in_order(rows: Rows) -> bool:
    """Do the rows form episodes? Far fewer must jump than would if they were shuffled.

    A jump that is no new start is a seam, where rows were lost or moved. A seam after an episode's
    last row is not seen, and puts another row in the place of a start or a reset. So there must be
    too few seams for that to have happened more than a few times.
    """
    if rows.weight is not None or not len(rows.jumps) or unflagged_limit(rows):
        return rows.weight is None
    seams = len(rows.jumps) / jumps_if_shuffled(rows)
    return seams <= 0.4 and (seams * len(rows.ends) <= 4 or _land_on_starts(rows))


def _continuity(head: Rows, envs: int) -> float:
    """The share of unflagged rows that the row `envs` further down continues."""
    follows = (head.target[:-envs] == head.state[envs:]) | (head.target[:-envs] < 0)
    if head.episode is not None:
        follows &= head.episode[:-envs] == head.episode[envs:]
    unflagged = ~head.flagged[:-envs]
    return float(follows[unflagged].mean()) if unflagged.any() else 1.0


def count_envs(rows: Rows) -> int:
    """The least number of environments in turn that explains the first rows best."""
    head = rows.take(slice(HEAD))
    if len(head) < 16 or _continuity(head, 1) >= (1 if head.episode is None else 0.75):
        return 1
    if head.episode is None and len((alone := in_streams(head, None)).ends) and in_order(alone):
        return 1  # with a few restarts, which a larger number might explain by chance
    shares = np.array([_continuity(head, n) for n in range(1, min(MOST_ENVS, len(head) // 8) + 1)])
    best = shares.max()
    return 1 if best < 0.75 else int((shares >= (best if best == 1 else best - 0.02)).argmax()) + 1


def count_resetting_envs(rows: Rows) -> int | None:
    """A number of environments for which each flag is followed, in its turn, by a reset row.

    Where few states occur, one environment may explain the states of a log that several wrote.
    """
    head = rows.take(slice(HEAD))
    flags = np.flatnonzero(head.flagged)
    if head.reward is None or len(flags) < 8:
        return None
    unlike_a_reset = np.r_[(head.reward != 0) | head.flagged, np.zeros(MOST_ENVS, bool)]
    for envs in range(2, min(MOST_ENVS, len(head) // 8) + 1):
        if not unlike_a_reset[flags + envs].any():
            target, following = head.target[:-envs], head.state[envs:]
            if ((target == following) | (target < 0)).all():
                return envs
    return None
