"""Logged transitions: a table with a row for each step that was taken."""

import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.log import Log, Reading
from exact_ucrl.formats.logs.episodes import Logging, Steps
from exact_ucrl.formats.logs.log_table import all_targets, named_next_states, read_log, table_source
from exact_ucrl.formats.logs.meaning import read_meaning
from exact_ucrl.formats.logs.tally import as_written, pair_sums, tally
from exact_ucrl.formats.models.lines import dense_if_small, require_pairs
from exact_ucrl.formats.tables.labels import blank_twins, case_twins, number
from exact_ucrl.formats.tables.table import Table, read_table
from exact_ucrl.formats.tables.text import (
    END,
    Label,
    is_array_file,
    parse_label,
    quoted,
    read_rewards,
)

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Table


def _reward_table(rewards: Any) -> Table:
    """Known rewards as a table of state, action and reward. An array is indexed by the ids."""
    if isinstance(rewards, str | os.PathLike):
        rewards = read_rewards(path) if is_array_file(path := Path(rewards)) else path
    if not isinstance(rewards, Path | pd.DataFrame | Mapping):
        array = validation.finite(rewards, "rewards")
        if array.ndim != 2:
            raise InputError(f"rewards has shape {array.shape}, not (S, A)")
        state, action = np.indices(array.shape).reshape(2, -1)
        rewards = pd.DataFrame({"state": state, "action": action, "reward": array.ravel()})
    return read_table(rewards, ("state", "action", "reward"))


def _given_rewards(table: Table, pair: IntArray, pairs: int) -> FloatArray:
    listed = table.numbers("reward")
    rewards = np.full(pairs, np.nan)
    rewards[pair] = listed
    table.require(rewards[pair] == listed, "reward", "the reward that a later line gives this pair")
    return rewards


def _support_table(support: Any) -> Table:
    """The possible transitions. Of a model's transition list, those with a probability above 0."""
    source = table_source(support, "support")
    table = read_table(source, ("state", "action", "next_state"), ("probability",))
    return table.select(table.numbers("probability") > 0) if "probability" in table else table


def _available_table(available: Any) -> Table:
    """The pairs that exist. A mask is indexed by the ids."""
    if isinstance(available, np.ndarray):
        if available.ndim != 2:
            raise InputError(f"available has shape {available.shape}, not (S, A)")
        state, action = np.nonzero(validation.mask(available, available.shape, "available"))
        available = {"state": state, "action": action}
    return read_table(table_source(available, "available"), ("state", "action"))


def _case_twins(labels: Sequence[Label]) -> list[str]:
    return [
        f"{quoted(name)} and {quoted(earlier)} look alike, and are taken as two labels"
        for name, earlier in itertools.islice(case_twins(labels), 1)
    ]


def _look_alikes(table: Table, states: Sequence[Label], actions: Sequence[Label]) -> list[str]:
    """An example of each way in which the labels may not be what the user meant."""
    roles = [role for role in ("state", "action", "next_state") if role in table]
    merged = (
        f"{quoted(cell)} and {quoted(earlier)} are taken as one label"
        for role in roles
        for cell, earlier in blank_twins(table, role)
        if cell.strip() and isinstance(parse_label(cell), str)
    )
    return [*_case_twins(states), *_case_twins(actions), *itertools.islice(merged, 1)]


class _Numbering(NamedTuple):
    codes: dict[tuple[str, str], IntArray]  # by the table's name and the column's role
    labels: list[Label]
    seen: int


def _numbered(columns: Mapping[tuple[str, str], Table], total: int | None, kind: str) -> _Numbering:
    """Number the states or the actions of all tables, and add those that none of them shows."""
    codes, labels = number(*((table, role) for (_, role), table in columns.items()), dtype=np.int32)
    seen, first, last = len(labels), labels[0], labels[-1]
    if total is None:
        labels += ["(unseen)"] * (kind == "state")
    elif (total := validation.whole(total, f"{kind}s")) < seen:
        hint = f" ({'…, ' * (seen > 6)}{', '.join(map(quoted, labels[-6:]))})"
        hint += "".join(f"; {twins}" for twins in _case_twins(labels))
        raise InputError(f"{total} {kind}s were given, and the data has {seen}{hint}")
    elif total > seen:
        validation.require_memory(500 * total, f"{total:,} {kind}s")
        # The missing ids are the gaps, if all ids fit in 0..total − 1 or 1..total.
        base = int(last == total)
        if isinstance(first, int) and isinstance(last, int) and base <= first and last <= total:
            place: Any = np.array(labels, np.int32) - base
            if place[-1] >= seen:
                codes = [place[column] for column in codes]
            labels = list(range(base, base + total))
        else:
            labels += [f"(unseen {i + 1})" for i in range(total - seen)]
    return _Numbering(dict(zip(columns, codes, strict=True)), labels, seen)


def _reading(steps: Steps, shape: tuple[int, int]) -> Reading:
    outcomes = tally(steps, shape[0], shape[0] * shape[1])
    visits = pair_sums(outcomes, outcomes.counts).reshape(shape)
    means = np.full(shape, np.nan)
    if steps.rows.reward is not None:
        sums = pair_sums(outcomes, outcomes.counts * outcomes.means).reshape(shape)
        np.divide(sums, visits, out=means, where=visits > 0)
    starts = None if steps.starts is None else np.bincount(steps.starts, minlength=shape[0])
    strays = np.zeros(shape, np.int64)
    if (unknown := outcomes.targets > 2 * shape[0]).any():
        strays = pair_sums(outcomes, outcomes.counts * unknown).reshape(shape)
    return Reading(steps.resets, outcomes, visits, strays, means, starts, steps.episodes)


def _unsettled(readings: Sequence[Steps], pair: IntArray, pairs: int) -> tuple[IntArray, IntArray]:
    """For each pair, the kept rows of the first reading that some reading takes otherwise, and the
    rows that it leaves out while another may not."""
    first, other = readings[0], np.zeros(len(pair), bool)
    for steps in readings[1:]:
        other[steps.reset_positions] = True
        other[steps.rows.position[steps.rows.open | ~steps.kept]] = True
    doubted = first.rows.open
    if len(readings) > 1:
        doubted = doubted | other[first.rows.position[:]]

    def total(which: BoolArray) -> IntArray:
        weight = None if first.rows.weight is None else first.rows.weight[which]
        return np.bincount(first.rows.pair[which], weight, pairs).astype(np.int64)

    return total(doubted & first.kept), total(~first.kept & (len(readings) > 1))


def _rewards_seen(readings: Sequence[Steps]) -> tuple[float, float] | None:
    """The least and greatest reward. The 0 of a possible reset row need not be in their range."""
    steps = min(readings, key=lambda steps: len(steps.rows))
    if (rewards := steps.rows.reward) is None:
        return None
    if steps.resets == "next-step":
        rewards = rewards[~steps.strays]
    return float(rewards.min()), float(rewards.max())


def _require_steps(
    table: Table, readings: Sequence[Steps], allows: Any, role: str, what: str
) -> None:
    """Refuse the first row that is a step under every reading, and that `allows` does not."""
    good = np.zeros(len(table), bool)
    for steps in readings:
        good[steps.reset_positions] = True
        good[steps.rows.position[allows(steps.rows) | steps.strays]] = True
    table.require(good, role if role in table else "state", what)


def load_counts(
    source: Source,
    *,
    states: int | None = None,
    actions: int | None = None,
    available: Any = None,
    rewards: Any = None,
    support: Source | None = None,
    columns: Mapping[str, Any] | None = None,
    resets: str | None = None,
    ends: str | None = None,
    step_limit: int | None = None,
    envs: int | None = None,
) -> Log:
    """Read a log of transitions.

    Where the rows can be read in two ways and no option says which is right, the log keeps both,
    and bounds that are computed from it hold for both.

    Parameters
    ----------
    source
        A DataFrame, a dict of arrays, or the path of a text table, parquet, feather, JSON Lines or
        ``.npz`` file, with a row for each step.
    states, actions
        The true numbers of each. Without `states`, one unseen state stands for all others.
    available
        The actions that each state has: a table of state and action, a mask [s, a] indexed by the
        ids, or ``"seen"`` for those that the log shows. A state that has none listed has all.
    rewards
        Known rewards: a table of state, action and reward, or an array [s, a] indexed by the ids.
    support
        A table of the possible transitions.
    columns
        The user's column name for each role, or a list of names for a label of several parts.
    resets
        How a new episode began: ``"plain"``, by a call of ``reset``; ``"next-step"``, on a row of
        its own, as in Gymnasium's vector environments; or ``"same-step"``, within the last row.
    ends
        What ``done`` means, or an episode's last row if there are no flags: ``"terminated"`` or
        ``"truncated"``.
    step_limit
        The step at which every episode is cut short. An earlier ``done`` is then a termination.
    envs
        The number of environments that wrote one row each in turn.

    Examples
    --------
    >>> log = load_counts({"state": [0, 1], "action": [0, 0], "next_state": [1, 1]}, states=2)
    >>> log.counts[:, 0].tolist()
    [[0, 1], [0, 1]]
    """
    logging = Logging(resets, ends, envs, step_limit)
    table = read_log(source, columns)
    as_seen = isinstance(available, str) and available == "seen"
    tables = {"log": table}
    if rewards is not None:
        tables["rewards"] = _reward_table(rewards)
    if support is not None:
        tables["support"] = _support_table(support)
    if available is not None and not as_seen:
        tables["available"] = _available_table(available)
    with_targets, named = named_next_states(table)
    state_columns = {(name, "state"): tables[name] for name in tables}
    for name, part in (("log", with_targets), ("support", tables.get("support"))):
        if part is not None:
            state_columns[name, "next_state"] = part
    by_state = _numbered(state_columns, states, "state")
    by_action = _numbered({(name, "action"): tables[name] for name in tables}, actions, "action")
    has_end = logging.can_end(table)
    state_labels = by_state.labels + [END] * has_end
    shape = size, width = len(state_labels), len(by_action.labels)
    require_pairs(size, width)
    if 2 * size * width >= 2**31 or len(table) >= 2**31:
        raise InputError(f"{table.source}: the most allowed are 2^30 pairs and 2^31 rows")

    def pairs_of(name: str) -> IntArray:
        # Fresh memory costs more than the arithmetic, so this is narrow and built in place.
        pair = np.multiply(by_state.codes[name, "state"], width, dtype=np.int32)
        pair += by_action.codes[name, "action"]
        return pair

    state, pair = by_state.codes["log", "state"], pairs_of("log")
    target = all_targets(by_state.codes.get(("log", "next_state"), []), named)
    meaning = read_meaning(table, state, pair, target, size - has_end, logging, columns)
    readings = [_reading(steps, shape) for steps in meaning.readings]
    visits = readings[0].visits

    given, possible, exists = np.full(size * width, np.nan), None, np.zeros(shape, bool)
    if rewards is not None:
        given = _given_rewards(tables["rewards"], pairs_of("rewards"), size * width)
    if support is not None:
        listed = pairs_of("support"), by_state.codes["support", "next_state"]
        possible = sp.csr_array((np.ones(len(listed[0])), listed), shape=(size * width, size))
        unlisted = np.diff(possible.indptr) == 0

        def supported(rows: Any) -> BoolArray:
            move = possible[rows.pair, np.maximum(rows.target, 0)] > 0
            return move | unlisted[rows.pair] | rows.terminated | rows.ambiguous | (rows.target < 0)

        what = "a next state that the support allows"
        _require_steps(table, meaning.readings, supported, "next_state", what)
    if as_seen:
        exists = visits > 0
    elif available is not None:
        exists.flat[pairs_of("available")] = True
    exists[~exists.any(axis=1)] = True
    if "available" in tables:
        what = "an action that its state has"
        _require_steps(table, meaning.readings, lambda r: exists.ravel()[r.pair], "action", what)
    known = np.zeros(shape, bool)
    known[-1] = has_end
    doubted, left_out = _unsettled(meaning.readings, pair, size * width)

    doubts, assumed = {}, {}
    assumed["states"] = f"{size - has_end:,}, as given"
    if states is None:
        doubts["states"] = "give the number of states (--states)"
        assumed["states"] = f"the {by_state.seen:,} seen, and one unseen that stands for all others"
    assumed["actions"] = f"{width:,} in every state, as given"
    if available is not None:
        assumed["actions"] = f"each state has those {'seen in it' if as_seen else 'listed for it'}"
    elif actions is None:
        doubts["actions"] = "give the number of actions (--actions), or each state's (--available)"
        assumed["actions"] = f"the {width:,} seen, in every state"
    if look_alikes := _look_alikes(table, by_state.labels, by_action.labels):
        assumed["labels"] = "; ".join(look_alikes)
    if support is not None:
        assumed["support"] = "a pair that it lists leads only to the next states listed"
    return Log(
        counts=dense_if_small(as_written(readings[0].outcomes, size)),
        readings=readings,
        settled=visits - doubted.reshape(shape),
        unsettled=(doubted + left_out).reshape(shape),
        available=exists,
        known=known,
        state_labels=state_labels,
        action_labels=by_action.labels,
        given_rewards=given.reshape(shape),
        support=possible,
        rewards_seen=_rewards_seen(meaning.readings),
        initial=np.bincount(meaning.first_states, minlength=size) / len(meaning.first_states),
        episodes=None if meaning.readings[0].firsts is None else len(meaning.first_states),
        rows=len(table),
        states_seen=by_state.seen,
        actions_seen=by_action.seen,
        weighted="count" in table,
        marks_ends=has_end and ("terminated" in table or "done" in table),
        notes=meaning.notes,
        doubts=doubts | meaning.doubts,
        assumptions=assumed | meaning.assumptions,
    )
