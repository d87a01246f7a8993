"""A log of a model that is known: its counts, numbered as that model numbers its states."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.logs.declaration import Declaration
from exact_ucrl.formats.logs.doubts import doubts
from exact_ucrl.formats.logs.log_table import LOST, read_log
from exact_ucrl.formats.logs.steps import Steps, read_steps
from exact_ucrl.formats.tables.containers import Source
from exact_ucrl.formats.tables.header import ColumnNames
from exact_ucrl.formats.tables.labels import positions_among
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import END
from exact_ucrl.models.mdp import MDP


def _positions(table: Table, role: str, labels: Sequence[object], kind: str) -> IntArray:
    """A model that has only names, as PRISM's do, may be logged by their indices."""
    position: dict[str, int] = {}
    if all(isinstance(label, str) for label in labels):
        position = {str(i): i for i in range(len(labels))}
    position |= {str(label): i for i, label in enumerate(labels)}
    positions = positions_among(table, role, position)
    table.require(positions >= 0, role, f"one of the model's {kind}")
    return positions


def _counts(steps: Steps, model: sp.csr_array, has_end: bool) -> sp.csr_array:
    pair, target, end = steps.pair, steps.target.copy(), model.shape[1] - 1
    if has_end:
        target[steps.terminated] = end
        if len(either := np.flatnonzero(steps.ambiguous & (target != LOST))):
            target[either[model[pair[either], target[either]] == 0]] = end
    else:
        problem = "the next state is missing, and the model has no end state"
        steps.refuse(steps.terminated & (target == LOST), problem)
    counted = steps.kept & (target != LOST)
    if has_end:  # if a pair's ends are all seen and some of its moves are lost, it is no sample
        lost = np.unique(pair[steps.kept & ~counted])
        counted &= ~np.isin(pair, lost[model[:, [end]].toarray()[lost, 0] > 0])
    weight = np.ones(len(pair), np.int64) if steps.weight is None else steps.weight
    counts = sp.csr_array((weight[counted], (pair[counted], target[counted])), shape=model.shape)
    counts.eliminate_zeros()
    return counts


def model_counts(
    mdp: MDP, source: Source, columns: ColumnNames | None = None, **declaration: Any
) -> IntArray | sp.csr_array:
    """The log's counts, in the shape of the model's transitions. See `load_counts` for keywords.

    The model settles the ends. If it has an end state, `terminated` rows go there, and so do the
    `done` rows whose move it allows no other way. What else is open is read as written, and asked
    for if that gives a move which the model lacks.
    """
    if mdp.staged:
        raise InputError("a log is counted over all steps, so it cannot check a staged model")
    log = read_log(source, columns, Declaration(**declaration))
    state = _positions(log.table, "state", mdp.state_labels, "states")
    action = _positions(log.table, "action", mdp.action_labels, "actions")
    named = log.with_next_states
    codes = None if named is None else _positions(named, "next_state", mdp.state_labels, "states")
    steps = read_steps(log, state, state * mdp.actions + action, log.next_states(codes))
    steps.require(mdp.available.ravel()[steps.pair], "action", "an action that its state has")

    model = sp.csr_array(mdp.rows.probabilities())
    counts = _counts(steps, model, mdp.state_labels[-1] == END)
    asked = [request for name, request in doubts(steps).items() if name != "ends"]
    if asked and counts.multiply(model > 0).sum() < counts.sum():
        raise InputError(f"{log.table.source} has moves that the model lacks; {asked[0]}")
    return counts if mdp.rows.sparse else counts.toarray().reshape(mdp.transitions.shape)
