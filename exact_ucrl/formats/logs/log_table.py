"""The table of a log, before its states are numbered."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.validation import MAX_COUNT
from exact_ucrl.formats.logs.declaration import Declaration, Flags, read_flags
from exact_ucrl.formats.logs.order import Order, arrange, steps_led_into
from exact_ucrl.formats.tables.containers import Source
from exact_ucrl.formats.tables.header import FLAG_ROLES, ColumnNames, MissingColumnError
from exact_ucrl.formats.tables.labels import holds_ids
from exact_ucrl.formats.tables.table import Table, read_table
from exact_ucrl.formats.tables.text import parse_label, quoted

LOST = -1  # in the place of a next state that the log does not show

_OPTIONAL = ("reward", "count", "episode", "step", "env", *FLAG_ROLES, "probability")
_NO_STATE = ("", "None", "nan", "NaN", "NA", "<NA>", "null")
_RESET_PAIR = re.compile(r"\((.+?), \{.*\}\)", re.DOTALL)


class LogTable(NamedTuple):
    """A table with a row for each step or reset. `named` marks the rows that name a next state."""

    table: Table
    declared: Declaration
    flags: Flags
    order: Order
    named: BoolArray

    @property
    def with_next_states(self) -> Table | None:
        if not self.named.any():
            return None
        return self.table if self.named.all() else self.table.select(self.named)

    def next_states(self, codes: IntArray | None) -> IntArray:
        """The next state of every row, from the codes of the rows that name one."""
        if codes is not None and self.named.all():
            return codes
        targets = np.full(len(self.table), LOST)
        if codes is not None:
            targets[self.named] = codes
        return targets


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


def _check_counts(table: Table, declared: Declaration) -> None:
    total = table.whole_numbers("count", MAX_COUNT, optional=True).sum(dtype=float)
    if not 0 < total <= MAX_COUNT:
        raise InputError(f"{table.source}: the counts must add up to between 1 and 2^53")
    if declared.automatic or declared.step_limit or declared.led_into:
        raise InputError(
            f"{table.source} is a table of counts, which has no order: automatic resets, "
            "--step-limit and --led-into need a row for each step"
        )


def _refuse_a_start_without_action(table: Table) -> None:
    if pd.isna(action := table.frame["action"].iloc[0]) is True or not str(action).strip():
        table.fail(
            0,
            f"column {quoted(table.names['action'])} is empty; if a row holds the action and "
            "reward that led into its state, give --led-into",
        )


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
    return replace(
        table, frame=table.frame.assign(state=pd.Series(inner, dtype=object).values[codes])
    )


def _names_a_next_state(table: Table) -> BoolArray:
    if "next_state" not in table or holds_ids(table.frame["next_state"]):
        return np.full(len(table), "next_state" in table)
    codes, cells = table.distinct("next_state")
    words = {str(cell).strip() for cell in cells} & set(_NO_STATE)
    if words - {""}:  # a state may be called "None", and then it is also left
        words -= {cell.strip() for cell in table.distinct("state")[1] if isinstance(cell, str)}
    return np.array([str(cell).strip() not in words for cell in cells])[codes]


def _read(source: Source, columns: ColumnNames | None, declared: Declaration) -> Table:
    """The table may lack next states if it shows where episodes end, or if they never do."""
    try:
        table = read_table(source, ("state", "action", "next_state"), _OPTIONAL, columns)
    except MissingColumnError as error:
        try:
            table = read_table(source, ("state", "action"), ("next_state", *_OPTIONAL), columns)
        except MissingColumnError:
            raise error from None
        shows_ends = any(role in table for role in ("episode", "step", *FLAG_ROLES))
        if "count" in table or not (shows_ends or declared.ends or declared.led_into):
            raise
        return table
    if declared.led_into:
        raise InputError(
            f"{table.source} has a column of next states, so --led-into does not apply; "
            "--column ROLE=NAME names the state before a step and the one after it"
        )
    return table


def read_log(source: Source, columns: ColumnNames | None, declared: Declaration) -> LogTable:
    table = _without_reset_info(_read(source, columns, declared))
    if "count" in table:
        _check_counts(table, declared)
    elif "probability" in table:
        _refuse_a_model(table)
    if not (declared.led_into or "next_state" in table):
        _refuse_a_start_without_action(table)
    flags = read_flags(table, declared)
    order = arrange(table, flags.last, declared)
    if declared.led_into:
        table, order = steps_led_into(table, order, declared)
        flags = read_flags(table, declared)
        if declared.resets == "next-step":  # each reset was the row of a start, which has gone
            declared = replace(declared, resets="plain")
    return LogTable(table, declared, flags, order, _names_a_next_state(table))
