"""The table of a log, before its states are numbered."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exact_ucrl.compiled.arrays import BoolArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.validation import MAX_COUNT
from exact_ucrl.formats.tables.delimited import Parsed
from exact_ucrl.formats.tables.header import (
    FLAG_ROLES,
    LOG_ROLES,
    OPTIONAL_LOG_ROLES,
    MissingColumnError,
)
from exact_ucrl.formats.tables.labels import holds_ids
from exact_ucrl.formats.tables.table import Table, read_table
from exact_ucrl.formats.tables.text import parse_label, quoted

_NO_STATE = ("", "None", "nan", "NaN", "NA", "<NA>", "null")
_RESET_PAIR = re.compile(r"\((.+?), \{.*\}\)", re.DOTALL)


def table_source(source: Any, what: str) -> Path | pd.DataFrame | Mapping[str, Any]:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if isinstance(source, pd.DataFrame | Mapping):
        return source
    if isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source):
        return pd.DataFrame(source)
    kind = type(source).__name__
    raise InputError(f"{what} must be a path, a DataFrame or a dict of arrays, not {kind}")


def _refuse_a_model(table: Table) -> None:
    """A log may carry the probability of its actions. That of its next states makes it a model."""
    try:
        probability = pd.Series(table.numbers("probability"))
    except InputError:
        return
    sums = probability.groupby([table.distinct(role)[0] for role in ("state", "action")]).sum()
    if table.names["state"].lower() == "idstatefrom" or np.allclose(sums, 1, atol=1e-4):
        raise InputError(
            f"{table.source} lists probabilities, in column {quoted(table.names['probability'])}: "
            "it is a model, not a log. Use verify, or ignore the column with --column probability="
        )


def _refuse_unclear_counts(table: Table) -> None:
    """A column that counts up along the rows is a running number, whatever it is called.

    Under any name but `count`, it holds weights only in a table that lists each transition once.
    """
    name, counts = table.names["count"], pd.Series(table.numbers("count"))
    roles = ("state", "action", "next_state", "episode", "env", *FLAG_ROLES)
    codes = pd.DataFrame({role: table.distinct(role)[0] for role in roles if role in table})
    move = [role for role in codes if role not in ("episode", "env")]
    groups = [["state"], ["action"], ["next_state"], move[:2], move[:3], ["episode"], ["env"]]
    repeated = codes[move].duplicated().to_numpy()
    for group in [[], *(g for g in groups if g[0] in codes)]:
        rises = (counts.groupby([codes[role] for role in group]) if group else counts).diff()
        by_one, rising = rises == 1, (rises > 0) & repeated
        if by_one.sum() > max(3, 0.5 * rises.count()) or rising.sum() > max(20, 0.8 * len(counts)):
            row, problem = int((by_one | rising).argmax()), "counts up along the rows"
            break
    else:
        # One transition may be listed with a few rewards; a log of single steps has many repeats.
        if "reward" in table and repeated.mean() <= 0.5:
            repeated = codes[move].assign(reward=table.numbers("reward")).duplicated().to_numpy()
        if name.lower() in ("count", "counts") or not repeated.any():
            return
        row, problem = int(repeated.argmax()), "stands beside a transition that is listed again"
    table.fail(
        row,
        f"column {quoted(name)} {problem}, so it may not be a number of steps; "
        f"give --column count={name} to use it as one, or --column count= to ignore it",
    )


def _with_column(table: Table, role: str, codes: Any, cells: list[Any]) -> Table:
    kept, labels = pd.factorize(np.array([parse_label(cell) for cell in cells], object))
    column = pd.Categorical.from_codes(kept[codes], pd.Index(labels, object))
    return replace(table, frame=table.frame.assign(**{role: column}))


def _without_reset_info(table: Table) -> Table:
    """Gymnasium's `reset` returns (state, info), and a logger may have written both.

    That is what such a pair is, unless a step leads to one too.
    """
    if table.frame["state"].dtype.kind in "iufb":
        return table
    codes, cells = table.distinct("state")
    pairs = [_RESET_PAIR.fullmatch(str(parse_label(cell))) for cell in cells]
    if not any(pairs) or (all(pairs) and "next_state" not in table):
        return table
    if "next_state" in table:
        targets = (str(parse_label(cell)) for cell in table.distinct("next_state")[1])
        if all(map(_RESET_PAIR.fullmatch, targets)):
            return table
    inner = [pair[1].strip("'") if pair else cell for pair, cell in zip(pairs, cells, strict=True)]
    return _with_column(table, "state", codes, inner)


def read_log(source: Any, columns: Mapping[str, Any] | None) -> Table:
    """The log's table. It may lack next states if it shows where episodes end."""
    if isinstance(source, Table):  # this function has read it
        return source
    source = source if isinstance(source, Parsed) else table_source(source, "a log")
    try:
        table = read_table(source, LOG_ROLES, OPTIONAL_LOG_ROLES, columns)
    except MissingColumnError as error:
        try:
            table = read_table(
                source, ("state", "action"), ("next_state", *OPTIONAL_LOG_ROLES), columns
            )
        except InputError:
            raise error from None
        if "count" in table or not any(role in table for role in ("episode", *FLAG_ROLES)):
            raise
    if "count" in table:
        try:
            total = table.whole_numbers("count", MAX_COUNT).sum(dtype=float)
        except InputError as error:
            raise InputError(f"{error}; --column count= ignores it") from None
        if not 0 < total <= MAX_COUNT:
            raise InputError(f"{table.source}: the counts must add up to between 1 and 2^53")
        if "count" not in (columns or {}):
            _refuse_unclear_counts(table)
    elif "probability" in table:
        _refuse_a_model(table)
    return _without_reset_info(table)


def named_next_states(table: Table) -> tuple[Table | None, BoolArray | None]:
    """The rows that name a next state, as a table if there are any, and as a mask unless all do."""
    if "next_state" not in table:
        return None, np.zeros(len(table), bool)
    if holds_ids(table.frame["next_state"]):
        return table, None
    codes, cells = table.distinct("next_state")
    words = {str(cell).strip() for cell in cells} & set(_NO_STATE)
    if words - {""}:  # a state may be called "None", and then it is also left
        words -= {cell.strip() for cell in table.distinct("state")[1] if isinstance(cell, str)}
    if not words:
        return table, None
    named = np.array([str(cell).strip() not in words for cell in cells])[codes]
    return (table.select(named) if named.any() else None), named


def all_targets(codes: Any, named: BoolArray | None) -> Any:
    """The codes of the named next states, with −1 on the other rows."""
    if named is None:
        return codes
    target = np.full(len(named), -1, np.int32)
    target[named] = codes
    return target
