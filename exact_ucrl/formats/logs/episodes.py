"""What the rows of a log mean: a move or a reset, an end or a time limit.

Nothing is decided by what is likely: a row whose outcome is open keeps all that it may be.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.log import Episodes
from exact_ucrl.formats.logs.resets import (
    ends_before_resets,
    order_is_unseen,
    resets_anywhere,
    stray_resets,
)
from exact_ucrl.formats.logs.streams import (
    LOST,
    MAY_BE_RESET,
    Rows,
    count_envs,
    in_streams,
    in_turns,
    unflagged_limit,
)
from exact_ucrl.formats.tables.blocks import blocks
from exact_ucrl.formats.tables.table import Table

RESETS = ("plain", "next-step", "same-step")
ENDS = ("terminated", "truncated")


@dataclass(frozen=True)
class Logging:
    """What the user says of how the log was made. None is not said."""

    resets: str | None = None
    ends: str | None = None
    envs: int | None = None
    step_limit: int | None = None

    def __post_init__(self) -> None:
        for name, allowed in (("resets", RESETS), ("ends", ENDS)):
            if getattr(self, name) is not None:
                validation.choice(getattr(self, name), allowed, name)
        for name in ("envs", "step_limit"):
            if getattr(self, name) is not None:
                object.__setattr__(
                    self, name, validation.whole(getattr(self, name), name, 1, 2**62)
                )

    def can_end(self, table: Table) -> bool:
        """May an episode of this log terminate?"""
        if "terminated" in table:
            return True
        return self.ends != "truncated" and ("done" in table or "episode" in table)


class Steps(NamedTuple):
    """One reading: the rows that are steps, those of them that are `kept` as samples, and the
    table's positions of the resets.

    If the rows show episodes, `firsts` has the first state of each, and `starts` has those that
    follow an end. A log may have been cut, so its first row is no sample of the start.
    """

    resets: str
    rows: Rows
    kept: BoolArray
    reset_positions: IntArray
    firsts: IntArray | None = None
    starts: IntArray | None = None
    episodes: Episodes | None = None

    @property
    def strays(self) -> BoolArray:
        """The rows that may be resets, though they follow no end."""
        return self.rows.target == MAY_BE_RESET


def read_flags(table: Table, ends: str | None) -> tuple[BoolArray, BoolArray, BoolArray]:
    """The rows that terminate, those that may, and all that a flag marks as an episode's last."""
    nowhere = np.zeros(len(table), bool)
    terminated, truncated, done = (
        table.flags(role) if role in table else nowhere
        for role in ("terminated", "truncated", "done")
    )
    flagged = done
    for role, flags in ("terminated", terminated), ("truncated", truncated):
        if role in table:
            flagged = flags if flagged is nowhere else flagged | flags
    if "terminated" in table or ends == "terminated":
        return terminated if "terminated" in table else done, nowhere, flagged
    # Beside `truncated`, a `done` may hide a termination on the very step of the time limit.
    if "truncated" in table:
        return done & ~truncated, nowhere if ends else done & truncated, flagged
    return nowhere, nowhere if ends else done, flagged


def arrange(table: Table, rows: Rows, logging: Logging) -> tuple[Rows, int]:
    """The rows in streams, and the number of environments."""
    if "env" in table:
        codes, names = table.distinct("env")
        return in_streams(rows, codes), len(names)
    envs = logging.envs or (1 if "count" in table else count_envs(rows))
    if envs == 1 and rows.episode is not None and (rows.episode[1:] < rows.episode[:-1]).any():
        codes, names = table.distinct("episode")
        # Episodes are interleaved if an id comes back, unless ids are merely used again.
        back = np.flatnonzero(codes[1:] < codes[:-1])
        if len(back) and not ((rows.flagged[back].all() and logging.envs is None) or logging.envs):
            rows = rows.take(np.argsort(codes, kind="stable"))
    return in_turns(rows, envs), envs


def mark_limits(rows: Rows, limit: int, resets: str | None) -> Rows:
    """Flag the steps at a time limit, in a log that has no column for them."""
    steps = rows.steps_since(rows.begins)
    if own_row := resets == "next-step":  # which begins each episode but the first
        steps -= np.repeat(~rows.first[rows.begins], np.diff(rows.begins, append=len(rows)))
    reached = (steps - 1) % (limit + own_row) == limit - 1
    return replace(rows, flagged=rows.flagged | reached, closes=rows.closes | reached)


def with_restarts(rows: Rows) -> Rows:
    """Flag a time limit that the log does not, if it always leads back to the first state."""
    if limit := unflagged_limit(rows):
        marked = mark_limits(rows, limit, None)
        if (rows.state[marked.begins] == rows.state[0]).all():
            return marked
    return rows


def unmarked_ends(rows: Rows) -> IntArray:
    """In a log that marks no termination, the rows at which one may have gone unmarked.

    A state that is never left may be an end in any case. A time limit explains jumps that come at
    a fixed interval, from pairs that also go on at other steps. Marked limits that are not evenly
    spaced show that something else has ended episodes, perhaps without a jump.
    """
    if rows.closes.any() and not len(rows.jumps):
        lengths = np.diff(rows.begins, append=len(rows))
        lasts = rows.begins + lengths - 1
        return lasts[lengths > lengths[rows.closes[lasts]].min()]
    jumps = rows.jumps[np.isin(rows.target[rows.jumps], rows.state, kind="table")]
    if not len(jumps) or rows.closes.any():
        return jumps
    steps = rows.steps_since(rows.begins)
    going_on = rows.pair[steps % np.gcd.reduce(steps[jumps]) != 0]
    return jumps[~np.isin(rows.pair[jumps], going_on, kind="table")]


def goes_on_after_ends(rows: Rows) -> bool:
    """Do most episodes go on in a terminal state, as when they are padded to one length?"""
    if (rows.state[rows.begins] == rows.state[0]).all():  # padding would hide no other start
        return False
    ends = rows.ends[rows.ends + 2 < len(rows)]
    after = ends[~rows.closes[ends - 1]] + 1
    idle = rows.flagged[after] & (rows.state[after] != rows.state[after - 1])
    for same in rows.target[after - 1], rows.target[after], rows.state[after + 1]:
        idle &= (same == rows.state[after]) | (same < 0)
    return bool(2 * np.count_nonzero(idle) > len(after))


def _at_the_limit(
    rows: Rows, firsts: IntArray, lengths: IntArray, open_end: BoolArray, limit: int | None
) -> IntArray:
    """The rows to leave out, so that the outcomes which a time limit hides need not be bounded.

    Leaving out only the rows with a hidden outcome would favour the others. So a row goes for what
    was known before its step: an earlier episode hid its outcome at that step and none at a later
    one, and the row's pair already has a sample from another step.
    """
    if limit is None:
        closed = rows.position[firsts + lengths - 1][open_end]
        order = np.argsort(closed)
        longest = np.r_[0, np.maximum.accumulate(lengths[open_end][order])]
        limits = longest[np.searchsorted(closed[order], rows.position[firsts])]
    else:
        limits = np.full(len(firsts), limit)
    candidates = (firsts + limits - 1)[(limits > 0) & (lengths >= limits)]
    at_limit, never = np.zeros(len(rows), bool), np.iinfo(rows.position.dtype).max
    at_limit[candidates] = True
    sampled_from = np.full(rows.pair.max() + 1, never, rows.position.dtype)
    for part in blocks(len(rows)):
        position = rows.position[part].copy()
        position[at_limit[part]] = never
        np.minimum.at(sampled_from, rows.pair[part], position)
    return candidates[sampled_from[rows.pair[candidates]] < rows.position[candidates]]


def _without_resets(rows: Rows) -> tuple[Rows, IntArray, BoolArray]:
    """The steps of a log with next-step resets, the other rows, and where a start is not known.

    A log may begin on a reset, and so may the rows after a jump. Such a first row goes, whatever
    its outcome, if resets leave its state. After a supposed reset that does not follow on, the
    next row may be no start, and nor may that after any supposed reset that leaves a start.
    """
    strays, closes = stray_resets(rows), rows.closes.copy()
    closes[rows.ends], closes[ends_before_resets(rows)] = False, True
    rows = replace(rows, closes=closes)
    reset, unproved = np.zeros((2, len(rows)), bool)
    after, arrival = rows.ends + 1, rows.target[rows.ends]
    reset[after] = True
    unproved[after] = (arrival >= 0) & (arrival != rows.state[after])
    if len(strays) or unproved.any():
        unproved[after] |= np.isin(rows.state[after], rows.target[after])
    first = np.r_[np.flatnonzero(rows.first), rows.jumps + 1]
    first = first[~rows.last[first]]
    reset[first] = np.isin(rows.state[first], rows.state[after]) & ~reset[first + 1]
    rows = replace(rows, first=rows.first | np.roll(rows.first & reset, 1))
    steps = rows.take(~reset)
    resets, strays = np.flatnonzero(reset), strays[~reset[strays]]
    steps.target[strays - np.searchsorted(resets, strays)] = MAY_BE_RESET
    return steps, resets, np.roll(unproved & ~rows.last, 1)[~reset]


def read_steps(table: Table, rows: Rows, resets: str, logging: Logging, ordered: bool) -> Steps:
    """The log's steps and episodes, if its environment was reset in this way."""
    reset_positions, unproved = rows.position[:0], None
    anywhere = resets == "next-step" and (not ordered or order_is_unseen(rows))
    if anywhere:  # no row is left out for its place, which may depend on its outcome
        target = rows.target.copy()
        target[resets_anywhere(rows)] = MAY_BE_RESET
        rows = replace(rows, target=target)
    elif resets == "next-step":
        written, (rows, left_out, unproved) = rows, _without_resets(rows)
        reset_positions = written.position[left_out]
    elif resets == "same-step":
        rows = replace(rows, target=np.where(rows.closes & ~rows.terminated, LOST, rows.target))
    if "episode" in table and not ("terminated" in table or "done" in table):
        unexplained = (rows.closes | rows.last) & ~rows.flagged
        if logging.ends == "terminated" and ordered:
            rows = replace(rows, terminated=unexplained & rows.closes)
        if logging.ends != "truncated" and ordered:
            rows = replace(rows, ambiguous=unexplained & ~rows.terminated)
    steps = Steps(resets, rows, np.ones(len(rows), bool), reset_positions)
    if not ordered:
        return steps
    if anywhere:
        return steps._replace(firsts=rows.state[rows.begins], starts=rows.state[:0])

    firsts = rows.begins if unproved is None else rows.begins[~unproved[rows.begins]]
    breaks = np.r_[rows.begins, rows.jumps + 1, len(rows)]
    breaks.sort(kind="stable")
    lengths = breaks[np.searchsorted(breaks, firsts, "right")] - firsts
    lasts = firsts + lengths - 1
    if limit := logging.step_limit:
        for first in firsts[lengths > limit][:1]:
            problem = f"this is step {limit + 1:,} of an episode, past the step limit of {limit:,}"
            table.fail(int(rows.position[first + limit]), problem)
        early = np.zeros(len(rows), bool)
        early[lasts[lengths < limit]] = True
        if "truncated" not in table:  # a `done` before the limit is no time limit
            early &= rows.ambiguous & rows.flagged
            rows = replace(
                rows, terminated=rows.terminated | early, ambiguous=rows.ambiguous & ~early
            )
            steps = steps._replace(rows=rows)
    hidden = rows.take(lasts).open & rows.closes[lasts]
    if hidden.any() or (limit and resets == "same-step"):
        steps.kept[_at_the_limit(rows, firsts, lengths, hidden, limit)] = False
    episodes, after = None, ~rows.first[firsts]
    if rows.reward is not None and after.any() and not steps.strays.any():
        ended = rows.terminated[lasts[after]]
        episodes = Episodes(rows.reward, firsts[after], lengths[after], ended)
    states = rows.state[firsts]
    return steps._replace(firsts=states, starts=states[after], episodes=episodes)
