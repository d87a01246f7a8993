"""A policy in a file: a table of state and action, perhaps by step and with probabilities."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.log import Log
from exact_ucrl.formats.models.lines import ROW_TOLERANCE
from exact_ucrl.formats.tables.header import MissingColumnError
from exact_ucrl.formats.tables.labels import number, positions_among
from exact_ucrl.formats.tables.table import Table, read_table
from exact_ucrl.formats.tables.text import Label, read_arrays


def _array_table(path: Path, horizon: int) -> Table:
    """Integers are actions [s] or [h, s], and floats are probabilities [s, a] or [h, s, a]."""
    (array,) = read_arrays(path).values()
    roles = ["state"] if array.dtype.kind in "iu" or array.ndim == 1 else ["state", "action"]
    if array.ndim == len(roles) + 1 and len(array) == horizon:
        roles.insert(0, "step")
    if array.ndim != len(roles) or not array.size:
        raise InputError(
            f"{path} has shape {array.shape}, not that of integer actions [s] or [h, s], or of "
            f"probabilities [s, a] or [h, s, a], over {horizon:,} steps"
        )
    columns = dict(zip(roles, np.indices(array.shape).reshape(array.ndim, -1), strict=True))
    columns["probability" if "action" in roles else "action"] = array.ravel()
    table = read_table(columns, ("state", "action"), ("step", "probability"))
    return Table(str(path), table.frame, table.names, lambda row: f"entry {row}")


def _table(path: Path, column: str | None) -> Table:
    roles = ("state", "action"), ("step", "probability")
    try:
        return read_table(path, *roles, None if column is None else {"action": column})
    except MissingColumnError as error:
        try:  # as `plan --csv` writes it
            return read_table(path, *roles, {"action": "pessimistic_action"})
        except InputError:
            fix = "A policy has the columns state and action; FILE:COLUMN names that of its actions"
            raise InputError(f"{str(error).partition('; name it')[0]}. {fix}") from None


def _positions(table: Table, role: str, labels: Sequence[Label]) -> tuple[IntArray, list[Label]]:
    """Each row's position among the labels or −1, and the labels that are not among them.

    Those must be few enough to be the ones that the log does not show.
    """
    position = {str(label): i for i, label in enumerate(labels)}
    positions = positions_among(table, role, position)
    unknown = [label for label in number((table, role))[1] if str(label) not in position]
    unseen = sum(str(label).startswith("(unseen") for label in labels)
    if (len(unknown) > unseen and "(unseen)" not in position) or (positions < 0).all():
        table.require(positions >= 0, role, f"one of the log's {role}s")
    return positions, unknown


def read_policy(
    path: Path, column: str | None, log: Log, horizon: int
) -> tuple[FloatArray, list[Label]]:
    """probabilities[s, a] or [h, s, a], and the file's labels that the log does not show.

    The probabilities are NaN where the file does not say what is done.
    """
    table = _array_table(path, horizon) if path.suffix.lower() == ".npy" else _table(path, column)
    chance = np.ones(len(table))
    if "probability" in table:
        chance = table.probabilities()
        table.require(np.array([chance.any()]), "probability", "a probability above 0")
        table, chance = table.select(chance > 0), chance[chance > 0]
    state, unknown_states = _positions(table, "state", log.state_labels)
    action, unknown_actions = _positions(table, "action", log.action_labels)
    step, steps = np.zeros(len(table), np.int64), 1
    if "step" in table:
        step, steps = table.whole_numbers("step", 2**53), horizon
        if (step.min(), step.max()) != (0, horizon - 1):
            raise InputError(
                f"{path} has the steps {step.min()} to {step.max()}, and a horizon of {horizon} "
                f"needs 0 to {horizon - 1}"
            )
    shown = state >= 0
    table, chance = table.select(shown), chance[shown]
    step, state, action = step[shown], state[shown], action[shown]
    table.require(log.available[state, action] | (action < 0), "action", "one that its state has")
    policy = np.zeros((steps, *log.available.shape))
    np.add.at(policy, (step, state, action), chance)
    sums = policy.sum(axis=2)
    for row in np.flatnonzero(np.abs(sums[step, state] - 1) > ROW_TOLERANCE)[:1]:
        problem = f"the probabilities of this state sum to {sums[step, state][row]:.10g}, not 1"
        table.fail(row, problem if "probability" in table else "this state is listed again")
    policy[sums == 0] = policy[step[action < 0], state[action < 0]] = np.nan
    return policy if "step" in table else policy[0], unknown_states + unknown_actions
