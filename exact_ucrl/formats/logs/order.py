"""The sequence in which each environment logged its rows, as far as the keys and options tell."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.validation import MAX_COUNT
from exact_ucrl.formats.logs.declaration import Declaration, flags_all_ends, flags_time_limits
from exact_ucrl.formats.tables.labels import holds_ids
from exact_ucrl.formats.tables.table import Codes, Table


@dataclass(frozen=True)
class Order:
    """The table's rows, one environment after another. Each mask is over that sequence.

    Attributes
    ----------
    rows
        The position of each row in the table.
    time
        Of two rows, the one with the lower number was logged first.
    linked
        The row after this one is the next that its environment logged.
    assumed
        That link joins two episodes, and others between them may have been dropped.
    closes
        The row is the last of its episode.
    outlived
        The row is flagged as a last one, and yet the next has the same episode's id.
    from_the_start
        The row is its environment's first, and nothing shows that its episode began earlier.
    last_of_env
        The row is its environment's last.
    gaps
        The column of steps shows that rows of its episode are missing after it.
    episodic
        Whether a column of episodes or of steps tells the episodes apart.
    shows_limits, counts_limits
        Whether `closes` has the ends by a time limit from a column, or from counting steps.
    proved
        Whether the user or a column of steps vouches for the links.
    repeated
        The position of a row whose key another row has too.
    """

    rows: Codes
    time: Codes
    linked: BoolArray
    assumed: BoolArray
    closes: BoolArray
    outlived: BoolArray
    from_the_start: BoolArray
    last_of_env: BoolArray
    gaps: BoolArray
    episodic: bool
    shows_limits: bool
    counts_limits: bool = False
    proved: bool = False
    repeated: int | None = None

    @property
    def marks_limits(self) -> bool:
        """Whether the episodes that a time limit ended are among those that `closes` marks."""
        return self.shows_limits or self.counts_limits


def unordered(table: Table, flagged: BoolArray, repeated: int | None = None) -> Order:
    """Rows of which no two are known to follow each other."""
    rows, nowhere = np.arange(len(table), dtype=np.int32), np.zeros(len(table), bool)
    return Order(
        rows=rows,
        time=rows,
        linked=nowhere,
        assumed=nowhere,
        closes=flagged,
        outlived=nowhere,
        from_the_start=nowhere,
        last_of_env=nowhere,
        gaps=nowhere,
        episodic="episode" in table,
        shows_limits=flags_time_limits(table),
        repeated=repeated,
    )


def _next_is(values: IntArray, more: int = 0) -> BoolArray:
    """Whether the next entry is so much more than this one. The last has no next."""
    found = np.zeros(len(values), bool)
    found[:-1] = values[1:] == (values[:-1] + more if more else values[:-1])
    return found


def in_sequence(rows: IntArray, *columns: Any) -> list[Any]:
    """The columns in the order of these rows. None stays None."""
    if (rows[1:] > rows[:-1]).all():
        return list(columns)
    return [None if column is None else column[rows] for column in columns]


def _sorted_by(*keys: IntArray) -> IntArray:
    """A stable order by several keys, the most important first."""
    rises = np.zeros(len(keys[0]) - 1, bool)
    for key in keys:
        if ((key[1:] < key[:-1]) & ~rises).any():
            return np.lexsort(keys[::-1])
        rises |= key[1:] > key[:-1]
    return np.arange(len(keys[0]), dtype=np.int32)


def _environments(table: Table, envs: int | None) -> IntArray:
    if "env" not in table:
        return np.arange(len(table)) % envs if envs else np.zeros(len(table), np.int32)
    codes, _ = table.distinct("env")
    if envs:
        table.require(codes < envs, "env", f"one of the first {envs:,}, as --envs says")
    return codes


def _episodes_by_id(table: Table, env: IntArray, sort_ids: bool) -> IntArray:
    """Numbers that order the episodes: their ids, or else as they first appear."""
    column = table.frame["episode"]
    if holds_ids(column) and (sort_ids or column.is_monotonic_increasing):
        return column.to_numpy()
    codes, names = table.distinct("episode")
    return pd.factorize(env * (len(names) + 1) + codes)[0] if env.any() else codes


def _episodes_by_step(env: IntArray, step: IntArray, may_end: BoolArray) -> IntArray | None:
    """Numbers for the episodes, if the steps count up and start afresh only where one may end."""
    rows = _sorted_by(env)
    lasts = np.flatnonzero(_next_is(env[rows]) & ~_next_is(step[rows], 1))
    if not (
        len(lasts) and may_end[rows[lasts]].all() and (step[rows[lasts + 1]] == step.min()).all()
    ):
        return None
    episode = np.empty(len(step), np.int64)
    episode[rows] = np.bincount(lasts + 1, minlength=len(step)).cumsum()
    return episode


class _Keys(NamedTuple):
    """The keys and flags of the rows, in the order `rows`."""

    rows: IntArray
    env: IntArray
    episode: IntArray | None
    step: IntArray | None
    flagged: BoolArray
    same_episode: BoolArray  # the next row is of this one's episode
    next_episode: BoolArray  # the next row is of this one's environment, and of another episode


def _keys(table: Table, flagged: BoolArray, declared: Declaration) -> _Keys:
    env = _environments(table, declared.envs)
    step = episode = None
    if "step" in table:
        step = table.whole_numbers("step", MAX_COUNT, least=-1, optional=True)
    if "episode" in table:
        episode = _episodes_by_id(table, env, sort_ids=step is not None and not declared.in_order)
    elif step is not None:
        # A reset on a row of its own may be counted to the episode before it.
        all_flagged = flags_all_ends(table, declared) and declared.resets != "next-step"
        episode = _episodes_by_step(env, step, flagged | (not all_flagged))
    rows = _sorted_by(*(key for key in (env, episode, step) if key is not None))
    env, episode, step, flagged = in_sequence(rows, env, episode, step, flagged)
    same_env = _next_is(env)
    same_episode = same_env if episode is None else same_env & _next_is(episode)
    return _Keys(rows, env, episode, step, flagged, same_episode, same_env & ~same_episode)


def _repeated(keys: _Keys) -> IntArray:
    """The positions of the rows that repeat a step of their episode, or that end it again."""
    again = np.zeros(len(keys.rows), bool)
    if keys.step is not None:
        again = np.roll(keys.same_episode & _next_is(keys.step), 1)
    if keys.episode is not None:
        ends = np.flatnonzero(keys.flagged)
        again[ends] |= np.roll(_next_is(keys.episode[ends]) & _next_is(keys.env[ends]), 1)
    return keys.rows[again]


def _by_steps(order: Order, keys: _Keys, step: IntArray, in_order: bool, has_ids: bool) -> Order:
    """Keep the links that the numbers of the steps bear out."""
    goes_on, begins = _next_is(step, 1), (step == step.min()) & (step.min() <= 1)
    gaps, linked = keys.same_episode & ~goes_on, goes_on
    if pd.DataFrame({"env": keys.env, "step": step}).duplicated().any():  # each episode counts anew
        linked = np.where(keys.next_episode, np.roll(begins, -1), goes_on)
    order = replace(
        order,
        linked=order.linked & linked,
        from_the_start=order.from_the_start & begins,
        # With no ids, the steps of episodes that have two read the same backwards.
        proved=in_order or has_ids or bool(np.ptp(step) > 1),
        gaps=gaps,
    )
    if in_order:
        return order
    if keys.episode is None:
        return replace(order, time=step)
    adjacent = _next_is(keys.episode, 1) & keys.flagged  # else its last rows may be missing
    time = np.argsort(_sorted_by(keys.episode, step))
    return replace(order, time=time, assumed=keys.next_episode & ~adjacent)


def _at_the_limit(order: Order, declared: Declaration) -> BoolArray:
    """The rows that reach the step limit, by counting from each episode's first."""
    limit, index = declared.step_limit or 0, np.arange(len(order.rows))
    first = np.maximum.accumulate(index * np.roll(order.closes | ~order.linked, 1))
    # A reset has a row of its own, and so has the start if rows hold what led into their state.
    own_row = declared.resets == "next-step"
    if declared.led_into:
        own_row = declared.resets != "same-step"
    step = index - first + 1 - np.where(order.from_the_start[first], declared.led_into, own_row)
    return (step > 0) & ((step - limit) % (limit + own_row) == 0)


def arrange(table: Table, flagged: BoolArray, declared: Declaration) -> Order:
    """Sort the rows by environment, episode and step, and link each to the one that came next."""
    if "count" in table:
        return unordered(table, flagged)
    keys = _keys(table, flagged, declared)
    if len(repeated := _repeated(keys)):
        return unordered(table, flagged, int(repeated.min()))

    episodic, all_flagged = keys.episode is not None, flags_all_ends(table, declared)
    linked, closes = keys.same_episode | keys.next_episode, keys.flagged | keys.next_episode
    last_of_env, outlived = ~linked, keys.flagged & keys.same_episode & episodic
    broken_off = keys.next_episode & ~keys.flagged & all_flagged
    if declared.resets == "next-step" and all_flagged and outlived.any():
        # Each reset carries the id of the episode before it, and so stands between two ids.
        reset, outlived = np.roll(outlived, 1), np.zeros_like(outlived)
        closes = keys.flagged | (keys.next_episode & ~reset)
        broken_off = keys.next_episode & ~reset
    if keys.step is None or declared.automatic:
        linked &= ~broken_off
    goes_back = np.append(keys.rows[1:] < keys.rows[:-1], False)
    overlaps = keys.next_episode & goes_back
    if declared.in_order and declared.envs and overlaps.any():
        table.fail(
            int(keys.rows[np.roll(overlaps, 1)].min()),
            "this episode begins before its environment's last one is over, against --in-order "
            f"and --envs {declared.envs}",
        )
    # Where episodes are interleaved or cut into pieces, the row after an end need not be a start.
    if keys.step is None and (overlaps.any() or (broken_off.any() and not declared.in_order)):
        linked &= ~keys.next_episode
    order = replace(
        unordered(table, closes),
        rows=keys.rows,
        time=keys.rows,
        linked=linked,
        outlived=outlived,
        from_the_start=np.roll(last_of_env, 1),
        last_of_env=last_of_env,
        episodic=episodic,
        shows_limits=episodic or flags_time_limits(table),
        proved=declared.in_order,
    )
    if keys.step is not None:
        order = _by_steps(order, keys, keys.step, declared.in_order, "episode" in table)
    if declared.in_order and (wrong := order.gaps | (keys.same_episode & goes_back)).any():
        table.fail(
            int(order.rows[np.roll(wrong, 1)].min()),
            "the step before this one is missing or comes later, against --in-order. Without "
            "that option the column of steps gives the order; --column step= ignores the column",
        )
    if declared.step_limit and not (order.shows_limits or order.gaps.any()):
        return replace(order, closes=closes | _at_the_limit(order, declared), counts_limits=True)
    return order


def steps_led_into(table: Table, order: Order, declared: Declaration) -> tuple[Table, Order]:
    """Ordinary rows, from those whose action, reward and flags are of the step into their state."""
    leaves = order.linked if declared.resets == "same-step" else order.linked & ~order.closes
    at = np.flatnonzero(leaves) + 1
    if not len(at):
        raise InputError(f"{table.source}: --led-into needs rows that follow each other")
    frame = table.frame.iloc[order.rows[at]]
    before = table.frame["state"].iloc[order.rows[at - 1]].array
    steps = replace(
        table,
        frame=frame.assign(next_state=frame["state"], state=before),
        names={**table.names, "next_state": table.names["state"]},
    )
    return steps, replace(
        order,
        rows=np.arange(len(at)),
        time=order.time[at],
        linked=order.linked[at] & (_next_is(at, 1) | _next_is(at, 2)),
        assumed=order.assumed[at],
        closes=order.closes[at],
        outlived=order.outlived[at],
        from_the_start=order.from_the_start[at - 1],
        last_of_env=~_next_is(np.roll(order.last_of_env, 1).cumsum()[at]),
    )
