"""Logged transitions: a table with a row for each step that was taken."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.log import Log
from exact_ucrl.formats.logs.declaration import Declaration, flags_terminations
from exact_ucrl.formats.logs.doubts import assumptions, doubts, notes
from exact_ucrl.formats.logs.log_table import LOST, read_log
from exact_ucrl.formats.logs.steps import Steps, episodes, first_states, read_steps
from exact_ucrl.formats.logs.tally import as_written, pair_sums, tally
from exact_ucrl.formats.models.lines import dense_if_small, require_pairs
from exact_ucrl.formats.tables.containers import Source
from exact_ucrl.formats.tables.header import ColumnNames
from exact_ucrl.formats.tables.labels import look_alikes, number
from exact_ucrl.formats.tables.table import Table, read_table
from exact_ucrl.formats.tables.text import END, Label, is_array_file, quoted, read_rewards


def _reward_table(rewards: Source | ArrayLike) -> Table:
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


def _support_table(support: Source) -> Table:
    """The possible transitions. Of a model's transition list, those with a probability above 0."""
    table = read_table(support, ("state", "action", "next_state"), ("probability",))
    return table.select(table.numbers("probability") > 0) if "probability" in table else table


def _available_table(available: Source | BoolArray) -> Table:
    """The pairs that exist. A mask is indexed by the ids."""
    if isinstance(available, np.ndarray):
        if available.ndim != 2:
            raise InputError(f"available has shape {available.shape}, not (S, A)")
        state, action = np.nonzero(validation.mask(available, available.shape, "available"))
        available = {"state": state, "action": action}
    return read_table(available, ("state", "action"))


def _look_alikes(*kinds: Sequence[Label]) -> Iterator[str]:
    """Of each kind of label, an example of two that may have been meant as one."""
    for labels in kinds:
        for name, earlier in look_alikes(labels)[:1]:
            yield f"{quoted(name)} and {quoted(earlier)} look alike, and are taken as two labels"


class _Numbering(NamedTuple):
    codes: dict[tuple[str, str], IntArray]  # by the table's name and the column's role
    labels: list[Label]
    seen: int


def _numbered(columns: Mapping[tuple[str, str], Table], total: int | None, kind: str) -> _Numbering:
    """Number the states or the actions of all tables, and add those that none of them shows."""
    codes, labels = number(*((table, role) for (_, role), table in columns.items()))
    seen, first, last = len(labels), labels[0], labels[-1]
    if total is None:
        if kind == "state":
            labels.append("(unseen)")
    elif (total := validation.whole(total, f"{kind}s")) < seen:
        some = ("…, " if seen > 6 else "") + ", ".join(map(quoted, labels[-6:]))
        problem = f"{total} {kind}s were given, and the data has {seen} ({some})"
        raise InputError("; ".join([problem, *_look_alikes(labels)]))
    elif total > seen:
        validation.require_memory(500 * total, f"{total:,} {kind}s")
        # The missing ids are the gaps, if all ids fit in 0..total − 1 or 1..total.
        base = int(last == total)
        if isinstance(first, int) and isinstance(last, int) and base <= first and last <= total:
            place = np.array(labels) - base
            if place[-1] >= seen:
                codes = [place[column] for column in codes]
            labels = list(range(base, base + total))
        else:
            labels += [f"(unseen {i + 1})" for i in range(total - seen)]
    return _Numbering(dict(zip(columns, codes, strict=True)), labels, seen)


def _possible(
    steps: Steps, listed: tuple[IntArray, IntArray], shape: tuple[int, int]
) -> sp.csr_array:
    """The support as sparse rows. A move that it does not allow is refused."""
    possible = sp.csr_array((np.ones(len(listed[0])), listed), shape=shape)
    allowed = possible[steps.pair, np.maximum(steps.target, 0)] > 0
    allowed |= (np.diff(possible.indptr) == 0)[steps.pair]
    allowed |= steps.terminated | steps.ambiguous | (steps.target == LOST)
    steps.require(allowed, "next_state", "a next state that the support allows")
    return possible


def _rewards_seen(steps: Steps, may_be_resets: bool) -> tuple[float, float] | None:
    """The least and greatest reward. The 0 of what may be a reset need not be within the range."""
    if steps.reward is None or not steps.certain.any():
        return None
    paying = steps.certain
    if may_be_resets and (paying & ~steps.like_a_reset).any():
        paying = paying & ~steps.like_a_reset
    paid = steps.reward if paying.all() else steps.reward[paying]
    return float(paid.min()), float(paid.max())


def load_counts(
    source: Source,
    *,
    states: int | None = None,
    actions: int | None = None,
    available: Source | BoolArray | None = None,
    rewards: Source | ArrayLike | None = None,
    support: Source | None = None,
    columns: ColumnNames | None = None,
    resets: str | None = None,
    ends: str | None = None,
    step_limit: int | None = None,
    envs: int | None = None,
    in_order: bool = False,
    led_into: bool = False,
) -> Log:
    """Read a log of transitions.

    The last six keywords declare how the log was made, and a row that contradicts them is refused.
    If one is needed and the rows do not show it, `doubts` asks for it, and nothing that is
    computed from the log is guaranteed.

    Parameters
    ----------
    source
        A DataFrame, a dict of arrays, or the path of a text table or of a Parquet, Arrow, JSON
        Lines or ``.npz`` file, with a row for each step.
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
        ``"truncated"``. ``"none"`` says that nothing ever ends, as with independent draws.
    step_limit
        The step at which every episode is cut short. An earlier ``done`` is then a termination.
    envs
        The number of environments that wrote one row each in turn.
    in_order
        Whether no row was moved, dropped or repeated. A column ``step`` shows that instead.
    led_into
        Whether a row holds the action, reward and flags of the step that led into its state.

    Examples
    --------
    >>> log = load_counts({"state": [0, 1], "action": [0, 0], "next_state": [1, 1]}, states=2)
    >>> log.counts[:, 0].tolist()
    [[0, 1], [0, 1]]
    """
    log = read_log(source, columns, Declaration(resets, ends, envs, step_limit, in_order, led_into))
    as_seen = isinstance(available, str) and available == "seen"
    tables = {"log": log.table}
    if rewards is not None:
        tables["rewards"] = _reward_table(rewards)
    if support is not None:
        tables["support"] = _support_table(support)
    if available is not None and not as_seen:
        tables["available"] = _available_table(available)
    state_columns = {(name, "state"): tables[name] for name in tables}
    for name, part in (("log", log.with_next_states), ("support", tables.get("support"))):
        if part is not None:
            state_columns[name, "next_state"] = part
    by_state = _numbered(state_columns, states, "state")
    by_action = _numbered({(name, "action"): tables[name] for name in tables}, actions, "action")
    width = len(by_action.labels)
    require_pairs(len(by_state.labels), width)
    if 2 * (len(by_state.labels) + 1) * width >= 2**31 or len(log.table) >= 2**31:
        raise InputError(f"{log.table.source}: the most allowed are 2^30 pairs and 2^31 rows")

    def pairs_of(name: str) -> IntArray:
        return by_state.codes[name, "state"] * width + by_action.codes[name, "action"]

    targets = log.next_states(by_state.codes.get(("log", "next_state")))
    steps = read_steps(log, by_state.codes["log", "state"], pairs_of("log"), targets)
    state_labels = [*by_state.labels, END] if steps.has_end else by_state.labels
    size = len(state_labels)
    outcomes = tally(steps, size, size * width)

    def by_pair(entries: IntArray | FloatArray) -> np.ndarray:
        return pair_sums(outcomes, entries).reshape(size, width)

    visits = by_pair(outcomes.counts)
    mean_rewards, given = np.full((2, size, width), np.nan)
    if steps.reward is not None:
        np.divide(by_pair(outcomes.counts * outcomes.means), visits, mean_rewards, where=visits > 0)
    if rewards is not None:
        given.flat = _given_rewards(tables["rewards"], pairs_of("rewards"), given.size)
    possible = None
    if support is not None:
        listed = pairs_of("support"), by_state.codes["support", "next_state"]
        possible = _possible(steps, listed, (size * width, size))
    exists, known = np.zeros((2, size, width), bool)
    if as_seen:
        exists = visits > 0
    elif available is not None:
        exists.flat[pairs_of("available")] = True
    exists[~exists.any(axis=1)] = True
    if "available" in tables:
        steps.require(exists.ravel()[steps.pair], "action", "an action that its state has")
    known[-1] = steps.has_end

    asked, assumed, still_open = {}, {}, doubts(steps)
    assumed["states"] = f"{len(by_state.labels):,}, as given"
    if states is None:
        asked["states"] = "give the number of states (--states)"
        assumed["states"] = f"the {by_state.seen:,} seen, and one unseen that stands for all others"
    assumed["actions"] = f"{width:,} in every state, as given"
    if available is not None:
        assumed["actions"] = f"each state has those {'seen in it' if as_seen else 'listed for it'}"
    elif actions is None:
        asked["actions"] = "give the number of actions (--actions), or each state's (--available)"
        assumed["actions"] = f"the {width:,} seen, in every state"
    if alike := "; ".join(_look_alikes(by_state.labels, by_action.labels)):
        assumed["labels"] = alike
    if support is not None:
        assumed["support"] = "a pair that it lists leads only to the next states listed"
    firsts, starts = first_states(steps) or (steps.state[:1], None)
    return Log(
        counts=dense_if_small(as_written(outcomes, size)),
        outcomes=outcomes,
        visits=visits,
        unsettled=by_pair(outcomes.counts * (outcomes.targets >= size)),
        mean_rewards=mean_rewards,
        available=exists,
        known=known,
        state_labels=state_labels,
        action_labels=by_action.labels,
        given_rewards=given,
        support=possible,
        rewards_seen=_rewards_seen(steps, "resets" in still_open),
        initial=np.bincount(firsts, minlength=size) / len(firsts),
        episodes=None if starts is None else len(firsts),
        starts=None if starts is None else np.bincount(starts, minlength=size),
        returns=None if starts is None else episodes(steps),
        rows=len(log.table),
        states_seen=by_state.seen,
        actions_seen=by_action.seen,
        weighted=steps.weight is not None,
        marks_ends=steps.has_end and flags_terminations(log.table),
        notes=notes(steps),
        doubts=asked | still_open,
        assumptions=assumed | assumptions(steps),
    )
