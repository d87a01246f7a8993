"""A log of a model that is known: its counts, numbered as that model numbers its states."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.logs.episodes import Logging, Steps
from exact_ucrl.formats.logs.log_table import all_targets, named_next_states, read_log
from exact_ucrl.formats.logs.meaning import read_meaning
from exact_ucrl.formats.logs.streams import MAY_BE_RESET
from exact_ucrl.formats.tables.labels import positions_among
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import END
from exact_ucrl.models.mdp import MDP


def _positions(table: Table, role: str, labels: Sequence[Any], kind: str) -> IntArray:
    """A model that has only names, as PRISM's do, may be logged by their indices."""
    position: dict[str, int] = {}
    if all(isinstance(label, str) for label in labels):
        position = {str(i): i for i in range(len(labels))}
    position |= {str(label): i for i, label in enumerate(labels)}
    positions = positions_among(table, role, position)
    table.require(positions >= 0, role, f"one of the model's {kind}")
    return positions


def _counts(table: Table, steps: Steps, model: sp.csr_array, has_end: bool) -> sp.csr_array:
    rows, end = steps.rows.take(steps.kept), model.shape[1] - 1
    target = rows.target.copy()
    if has_end:
        target[rows.terminated] = end
        if len(either := np.flatnonzero(rows.ambiguous & (target >= 0))):
            target[either[model[rows.pair[either], target[either]] == 0]] = end
    elif (missing := rows.terminated & (target < 0)).any():
        problem = "the next state is missing, and the model has no end state"
        table.fail(int(rows.position[missing].min()), problem)
    counted = (target >= 0) & ~np.isin(rows.pair, rows.pair[target == MAY_BE_RESET])
    if has_end:  # if a pair's ends are all seen and some of its moves are lost, it is no sample
        lost = np.unique(rows.pair[~counted])
        counted &= ~np.isin(rows.pair, lost[model[:, [end]].toarray()[lost, 0] > 0])
    weight = np.ones(len(rows), np.int64) if rows.weight is None else rows.weight
    return sp.csr_array((weight[counted], (rows.pair[counted], target[counted])), shape=model.shape)


def model_counts(
    mdp: MDP,
    source: Any,
    columns: Mapping[str, str] | None = None,
    *,
    resets: str | None = None,
    ends: str | None = None,
    step_limit: int | None = None,
    envs: int | None = None,
) -> Any:
    """The log's counts, in the shape of the model's transitions.

    The model settles what the log leaves open. Of its readings, the one with the fewest moves that
    the model lacks is taken. If the model has an end state, `terminated` rows go there, and so do
    the `done` rows whose move it allows no other way.
    """
    if getattr(mdp, "staged", False):
        raise InputError("a log is counted over all steps, so it cannot check a staged model")
    logging = Logging(resets, ends, envs, step_limit)
    table = read_log(source, columns)
    state = _positions(table, "state", mdp.state_labels, "states")
    action = _positions(table, "action", mdp.action_labels, "actions")
    part, named = named_next_states(table)
    codes: Any = [] if part is None else _positions(part, "next_state", mdp.state_labels, "states")
    pair, has_end = state * mdp.actions + action, mdp.state_labels[-1] == END
    target = all_targets(codes, named)
    meaning = read_meaning(table, state, pair, target, mdp.states - has_end, logging, columns)

    model = sp.csr_array(mdp.rows.probabilities())
    counted = [(steps, _counts(table, steps, model, has_end)) for steps in meaning.readings]
    steps, rows = min(counted, key=lambda both: both[1].sum() - both[1].multiply(model > 0).sum())
    exists = mdp.available[state, action]
    exists[steps.reset_positions] = True
    table.require(exists, "action", "an action that its state has")
    rows.eliminate_zeros()
    return rows if sp.issparse(mdp.transitions) else rows.toarray().reshape(mdp.transitions.shape)
