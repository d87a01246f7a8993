"""The steps and episodes of a log, read as declared. Whatever is not declared is read as written.

Nothing is decided by what is likely. A row that contradicts the declaration is refused, and a row
whose outcome is not known keeps all that it may be.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.log import Episodes
from exact_ucrl.core.validation import MAX_COUNT
from exact_ucrl.formats.logs.declaration import Declaration, flags_all_ends, flags_terminations
from exact_ucrl.formats.logs.log_table import LOST, LogTable
from exact_ucrl.formats.logs.order import Order, in_sequence, unordered
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import quoted


@dataclass(frozen=True)
class Runs:
    """Stretches of linked steps within one episode, each from `first` to `last`.

    A run `is_start` if it follows another episode's end. A log may have been cut, so the others
    are no sample of the start.
    """

    first: IntArray
    last: IntArray
    is_start: BoolArray

    @property
    def lengths(self) -> IntArray:
        return self.last - self.first + 1


@dataclass(frozen=True)
class Steps:
    """A log's rows in their `order`.

    Attributes
    ----------
    flagged
        The rows that a flag marks as an episode's last.
    terminated, ambiguous
        The rows that terminate, and those that may.
    certain
        The rows that are steps, and cannot be resets.
    kept
        The steps that are taken as samples.
    follow_on
        Whether each row of an episode sets out from the next state of the row before it. If not,
        the rows are taken to be in no order.
    """

    table: Table
    declared: Declaration
    order: Order
    state: IntArray
    pair: IntArray
    target: IntArray
    reward: FloatArray | None
    weight: IntArray | None
    flagged: BoolArray
    terminated: BoolArray
    ambiguous: BoolArray
    certain: BoolArray
    kept: BoolArray
    follow_on: bool

    @property
    def has_end(self) -> bool:
        """Whether an episode may terminate."""
        marked = flags_terminations(self.table) or self.order.episodic
        return marked and not self.declared.nothing_terminates

    @property
    def within(self) -> BoolArray:
        """The rows that the next step of their episode follows."""
        return self.order.linked & ~self.order.closes

    @property
    def final(self) -> BoolArray:
        """The rows after which the log shows no more of their episode."""
        return self.order.closes | self.order.last_of_env

    @property
    def lost(self) -> BoolArray:
        return (self.target == LOST) & ~self.terminated

    @property
    def like_a_reset(self) -> BoolArray:
        """A reset on a row of its own pays 0, and has no flag."""
        return ~self.flagged if self.reward is None else ~self.flagged & (self.reward == 0)

    @cached_property
    def shows_order(self) -> bool:
        """Rows that never change their state would follow on in any order, and so show none."""
        if not self.follow_on or self.order.proved:
            return self.follow_on
        moves = (self.state != self.target)[self.within]
        return "next_state" in self.table and (bool(moves.any()) or not len(moves))

    @cached_property
    def runs(self) -> Runs:
        last = np.flatnonzero(~self.within)
        first = np.r_[0, last[:-1] + 1]
        is_start = self.order.linked[first - 1]
        if self.declared.resets == "next-step":
            first = first + is_start
        return Runs(*(part[first <= last] for part in (first, last, is_start)))

    def refuse(self, wrong: BoolArray | IntArray, problem: str) -> None:
        """Name the first of these rows in the table, if there is any."""
        if len(rows := self.order.rows[wrong]):
            self.table.fail(int(rows.min()), problem)

    def require(self, good: BoolArray, role: str, expected: str) -> None:
        """Refuse the first step that is not `good`, by its cell in a column."""
        in_table = np.empty(len(good), bool)
        in_table[self.order.rows] = good | ~self.certain
        self.table.require(in_table, role if role in self.table else "state", expected)


def _as_written(log: LogTable, order: Order, *numbered: IntArray) -> Steps:
    table = log.table
    reward = table.numbers("reward") if "reward" in table else None
    weight = table.whole_numbers("count", MAX_COUNT) if "count" in table else None
    columns = in_sequence(order.rows, *numbered, reward, weight, *log.flags)
    state, pair, target, reward, weight, terminated, ambiguous, flagged = columns
    if "next_state" not in table:
        target = np.where(order.linked & ~order.closes, np.roll(state, -1), LOST)
    everywhere = np.ones(len(table), bool)
    return Steps(
        table=table,
        declared=log.declared,
        order=order,
        state=state,
        pair=pair,
        target=target,
        reward=reward,
        weight=weight,
        flagged=flagged,
        terminated=terminated,
        ambiguous=ambiguous,
        certain=everywhere,
        kept=everywhere,
        follow_on=order.repeated is None and "count" not in table,
    )


def _jumps(steps: Steps) -> BoolArray:
    """The rows whose next state is not the state of the row after them."""
    return np.append(steps.target[:-1] != steps.state[1:], False) & (steps.target != LOST)


def _follow_on(steps: Steps) -> bool:
    """Whether the rows of each episode follow on. They must, if a declaration says so."""
    declared, order = steps.declared, steps.order
    jumps, lost = _jumps(steps) & steps.within & ~order.assumed, steps.target == LOST
    if order.proved and order.marks_limits and not (jumps.any() or lost[steps.final].any()):
        name = quoted(steps.table.names.get("next_state"))
        steps.refuse(lost & steps.within, f"column {name} is empty, and no episode ends here")
    jumps |= lost & steps.within
    if not (jumps.any() or order.outlived.any()):
        return steps.follow_on
    in_turns = (declared.envs or 1) > 1 and "env" not in steps.table
    marks_all_ends = order.marks_limits and (steps.has_end or declared.nothing_terminates)
    if declared.automatic:
        option = f"--resets {declared.resets}"
    elif marks_all_ends and (declared.in_order or in_turns):
        option = "--in-order" if declared.in_order else f"--envs {declared.envs}"
    else:
        return False
    steps.refuse(
        np.roll(jumps, 1),
        f"this row's state is not the next state of its episode's row before it. {option} needs "
        "each environment's rows in their order, and --envs N if several took turns",
    )
    steps.refuse(
        np.roll(order.outlived, 1),
        f"this row follows the flagged end of its episode, and {option} needs the rows in their "
        "order; if it is a reset, give --resets next-step",
    )
    return False


def _with_automatic_resets(steps: Steps) -> Steps:
    """Check the rows after each end, and set apart what the resets wrote."""
    order, resets = steps.order, steps.declared.resets
    steps.refuse(
        np.roll(_jumps(steps) & order.linked & ~order.assumed, 1),
        f"with {resets} resets this row would set out from the next state of the episode before "
        "it, and it does not",
    )
    if resets == "same-step":
        may_be_last = order.closes if flags_all_ends(steps.table, steps.declared) else steps.final
        return replace(steps, target=np.where(may_be_last, LOST, steps.target))

    follows = np.roll(order.linked, 1)
    reset = follows & np.roll(order.closes, 1)
    steps.refuse(
        reset & ~steps.like_a_reset,
        "with next-step resets this row would be a reset, and a reset pays 0 and has no flag",
    )
    # A row with none before it may be a reset too. It goes for its state, never for its outcome.
    stops = np.r_[steps.state[reset], steps.target[order.closes]]
    may_be_reset = ~follows & (np.isin(steps.state, stops) | (not reset.any()))
    certain = ~(reset | may_be_reset)
    return replace(steps, certain=certain, kept=certain)


def _with_unflagged_ends(steps: Steps) -> Steps:
    """Where no flag shows terminations, an episode's last row may be one."""
    order, terminated = steps.order, np.zeros(len(steps.state), bool)
    # Where some rows are missing, an episode's last may be among them.
    whole = steps.declared.in_order or (order.linked | order.last_of_env).all()
    if steps.declared.ends == "terminated" and whole:
        terminated = order.closes & ~steps.flagged
    return replace(steps, terminated=terminated, ambiguous=steps.final & ~terminated)


def _with_step_limit(steps: Steps, limit: int) -> Steps:
    """Check the episodes' lengths. A bare `done` before the limit is a termination."""
    runs = steps.runs
    may_begin_on_a_reset = ~runs.is_start & (steps.declared.resets == "next-step")
    past = runs.first + limit + may_begin_on_a_reset
    problem = f"this is step {limit + 1:,} of an episode, past the step limit of {limit:,}"
    steps.refuse(past[past <= runs.last], problem)
    if "truncated" in steps.table:
        return steps
    counted = runs.is_start | steps.order.from_the_start[runs.first]
    early = np.zeros(len(steps.state), bool)
    early[runs.last[counted & (runs.lengths < limit)]] = True
    early &= steps.ambiguous & steps.flagged
    return replace(steps, terminated=steps.terminated | early, ambiguous=steps.ambiguous & ~early)


def _without_the_time_limit(steps: Steps) -> Steps:
    """Leave out rows, so that the outcomes which a time limit hides need not be bounded.

    Leaving out only the rows with a hidden outcome would favour the others. So a row goes for what
    was known before its step: an earlier episode hid its outcome at that step and none at a later
    one, and the row's pair already has a sample from another step.
    """
    runs, time = steps.runs, steps.order.time
    hidden = ((steps.ambiguous | steps.lost) & steps.order.closes)[runs.last]
    if not hidden.any():
        return steps
    uncut = ~steps.order.last_of_env[runs.first - 1]  # all but each environment's first
    if steps.declared.step_limit:
        limits = np.full(len(hidden), steps.declared.step_limit)
    elif not steps.order.proved and len(np.unique(runs.lengths[hidden & uncut])) > 1:
        return steps  # sorted by their lengths, earlier episodes would give away later outcomes
    else:
        closed = time[runs.last[hidden]]
        by_time = np.argsort(closed)
        longest = np.r_[0, np.maximum.accumulate(runs.lengths[hidden][by_time])]
        limits = longest[np.searchsorted(closed[by_time], time[runs.first])]
    at_limit = (runs.first + limits - 1)[(limits > 0) & (runs.lengths >= limits)]
    kept = steps.kept.copy()
    kept[at_limit] = False
    sampled_from = np.full(steps.pair.max() + 1, never := np.iinfo(time.dtype).max, time.dtype)
    np.minimum.at(sampled_from, steps.pair, np.where(kept, time, never))
    first_samples = at_limit[sampled_from[steps.pair[at_limit]] > time[at_limit]]
    kept[first_samples] = steps.kept[first_samples]
    return replace(steps, kept=kept)


def read_steps(log: LogTable, state: IntArray, pair: IntArray, target: IntArray) -> Steps:
    """Read a log whose states, pairs and next states have been numbered."""
    table, declared = log.table, log.declared
    if declared.ends == "terminated" and not (flags_terminations(table) or log.order.episodic):
        raise InputError(f"{table.source}: --ends terminated needs a column `done` or `episode`")
    steps = _as_written(log, log.order, state, pair, target)
    if not _follow_on(steps):
        no_order = unordered(table, log.flags.last, log.order.repeated)
        return replace(_as_written(log, no_order, state, pair, target), follow_on=False)
    if declared.automatic:
        steps = _with_automatic_resets(steps)
    if steps.has_end and not flags_terminations(table):
        steps = _with_unflagged_ends(steps)
    if declared.step_limit and (steps.shows_order or "truncated" not in table):
        steps = _with_step_limit(steps, declared.step_limit)
    return _without_the_time_limit(steps) if steps.shows_order else steps


def _is_padded(steps: Steps) -> bool:
    """Is some state left only by idle rows after a termination, as when episodes are padded?"""
    idle = np.roll(steps.terminated & ~_jumps(steps) & steps.order.linked, 1) & steps.flagged
    idle &= (steps.target == steps.state) | (steps.target == LOST)
    return bool(idle.any() and not np.isin(steps.state[idle], steps.state[~idle]).all())


def first_states(steps: Steps) -> tuple[IntArray, IntArray] | None:
    """The first state of each episode, and those that are a sample of the start, if any is."""
    runs, order = steps.runs, steps.order
    if not (steps.follow_on and (order.marks_limits or steps.has_end)) or _is_padded(steps):
        return None
    if not runs.is_start.any():
        return None
    begins = runs.is_start | order.last_of_env[runs.first - 1]
    return steps.state[runs.first[begins]], steps.state[runs.first[runs.is_start]]


def episodes(steps: Steps) -> Episodes | None:
    """The rewards of the episodes that are a sample of the start."""
    if steps.reward is None or not steps.shows_order:
        return None
    first, last = steps.runs.first[steps.runs.is_start], steps.runs.last[steps.runs.is_start]
    return Episodes(steps.reward, first, last - first + 1, steps.terminated[last])
