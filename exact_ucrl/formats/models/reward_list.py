"""The rewards of a transition list, when they are kept apart from it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.labels import number
from exact_ucrl.formats.tables.table import Table, read_table
from exact_ucrl.formats.tables.text import is_array_file, read_rewards

_KEYS = ("state", "action", "next_state")
_LAST_STATE = (
    "a last state needs a line of its own, flagged `terminated` if it pays once, "
    "or leading to itself if it pays at every step"
)


def _codes(transitions: Table, table: Table, role: str) -> tuple[IntArray, IntArray]:
    """One column of both tables, numbered alike."""
    roles = [role] if role == "action" else ["state", "next_state"]
    (*listed, paid), _ = number(*((transitions, each) for each in roles), (table, role))
    table.require(np.isin(paid, listed), role, f"one that {transitions.source} has")
    return listed[roles.index(role)], paid


def _from_table(transitions: Table, table: Table) -> FloatArray:
    if not (keys := [role for role in _KEYS if role in table]):
        raise InputError(f"{table.source} has no column of states, actions or next states")
    listed, paid = map(
        pd.MultiIndex.from_arrays,
        zip(*(_codes(transitions, table, role) for role in keys), strict=True),
    )
    values = table.numbers("reward")
    rewards = pd.Series(values, paid)[~paid.duplicated()]
    same = rewards.reindex(paid).to_numpy() == values
    table.require(
        same, "reward", f"the reward that an earlier line gives this {' and '.join(keys)}"
    )
    unearned = ~paid.isin(listed) & (values != 0)
    table.refuse(unearned, f"no line of {transitions.source} earns this reward; {_LAST_STATE}")
    return rewards.reindex(listed, fill_value=0.0).to_numpy()


def _from_array(transitions: Table, array: Any) -> FloatArray:
    rewards = validation.finite(array, "rewards")
    if not 1 <= rewards.ndim <= len(_KEYS):
        raise InputError(f"rewards has shape {rewards.shape}, not (S,), (S, A) or (S, A, S)")
    roles = zip(_KEYS, rewards.shape, strict=False)
    ids = tuple(transitions.whole_numbers(role, size - 1) for role, size in roles)
    reached = transitions.whole_numbers("next_state", validation.MAX_COUNT)
    for state in np.setdiff1d(reached[reached < len(rewards)], ids[0]):
        if rewards[state].any():
            problem = f"no line of {transitions.source} earns rewards[{state}]"
            raise InputError(f"{problem}; {_LAST_STATE}")
    return rewards[ids]


def line_rewards(transitions: Table, source: Any, columns: Mapping[str, str]) -> FloatArray:
    """The reward of each line of `transitions`, from a table or from an array indexed by its ids.

    A table gives rewards by any of state, action and next state. What it leaves out pays 0.
    """
    if isinstance(source, str | os.PathLike):
        source = read_rewards(path) if is_array_file(path := Path(source)) else path
    if not isinstance(source, Path | pd.DataFrame):
        return _from_array(transitions, source)
    names = {role: name for role, name in columns.items() if role in (*_KEYS, "reward") and name}
    return _from_table(transitions, read_table(source, ("reward",), _KEYS, names))
