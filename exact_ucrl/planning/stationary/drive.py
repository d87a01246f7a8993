"""Run the ascent and the search in short calls, so that time limits and Ctrl-C are heeded.

Rewards here are in the units of `RewardScale.to_unit`. The length of a call depends on the
problem's size alone, so results depend on the clock only if the time limit is reached.
"""

import math
from dataclasses import dataclass

import numpy as np

from exact_ucrl.compiled.arrays import CSR, FloatArray, IntArray, Table
from exact_ucrl.compiled.deferred import Runner
from exact_ucrl.compiled.jit import jit
from exact_ucrl.core import validation
from exact_ucrl.planning.recursion import Plan
from exact_ucrl.planning.stationary.ascent import (
    POLISHING_STEPS,
    PRECISION,
    Ascent,
    ascend,
    new_ascent,
)
from exact_ucrl.planning.stationary.dominance import keep_core, new_core
from exact_ucrl.planning.stationary.search import Workspace, new_workspace, node_at, search
from exact_ucrl.sets.l1.ball import L1Set

SEARCH_LIMIT = 4_000_000  # of S²·A·max(H, 16); above it there is only the ascent
_ENTRIES_A_CALL = 2**20
_RECEIVERS = 16
_LARGEST_PLAIN = 10_000  # of S²·A·H; a node of that size takes Python a third of a second
# Most searches end before this many nodes, and never compile the ranking of states.
_FIRST_RANKING = 16


@dataclass
class Found:
    """One start state's bracket. Starts that share a model share these very objects."""

    lower: float
    upper: float
    model: Table  # (S·A, S), an array or CSR
    policy: IntArray
    nodes: int = 0


@jit
def _ascend(ascent: Ascent, trials: int, tolerance: float, guided: bool) -> float:
    """`jit(ascend)` would compile a second copy of what the search calls too."""
    return ascend(ascent, trials, tolerance, guided)


def is_searched(states: int, actions: int, horizon: int) -> bool:
    """Whether a problem is small enough for branch and bound."""
    return states * states * actions * max(horizon, 16) <= SEARCH_LIMIT


def search_starts(
    confidence: L1Set,
    rewards: FloatArray,
    extended: Plan,
    weights: FloatArray,
    gap: float,
    seconds: float,
    node_limit: int | None,
    once: bool,
) -> dict[int, Found]:
    """One ascent for all start states together, and then a search for each that it leaves open.

    A problem that is solved just `once` need not wait for the compiler, if it is small.
    """
    horizon, states, actions = extended.q.shape
    work, pattern = None, None
    if is_searched(states, actions, horizon):
        work = new_workspace(states, actions, horizon, node_limit)
        ascent = work.ascent
        ascent.estimate[:] = confidence.rows.dense().ravel()
    else:
        pattern = _pattern(confidence, extended.values)
        ascent = new_ascent(pattern.indptr, pattern.indices, states, actions, horizon)
        ascent.estimate[:] = pattern.data
    ascent.radius[:] = np.minimum(confidence.radius.ravel(), 2)
    ascent.rewards[:] = rewards
    ascent.model[:], ascent.occupancy[0] = ascent.estimate, weights
    ascent.values[:], ascent.policy[:] = extended.values, extended.policy

    run = Runner(once and len(ascent.model) * horizon <= _LARGEST_PLAIN)
    value = run(_ascend, ascent, 0, gap * PRECISION, True)  # this step is always taken
    _polish(ascent, value, weights @ extended.values[0], gap, run, seconds)
    model, policy = ascent.model.copy(), ascent.policy.copy()
    if pattern is None:
        model = model.reshape(-1, states)
    else:
        pattern.data = model
        pattern = pattern.copy()
        pattern.eliminate_zeros()
        model = pattern
    found = {
        start: Found(ascent.values[0, start], extended.values[0, start], model, policy)
        for start in np.flatnonzero(weights).tolist()
    }
    if work is not None and node_limit != 0:
        _share_time(work, found, gap, run, seconds, node_limit or validation.MAX_COUNT)
    return found


def _pattern(confidence: L1Set, values: FloatArray) -> CSR:
    """The estimate as CSR, with stored zeros at the few states to which rows may move mass."""
    from scipy import sparse

    rows, states = confidence.count, confidence.states
    wins = np.bincount(values[1:-1].argmax(axis=1), minlength=states)
    count = min(states, max(_RECEIVERS // 4, min(_RECEIVERS, 2 * _ENTRIES_A_CALL // rows)))
    receivers = np.lexsort((-values[1:].sum(axis=0), -wins))[:count]
    validation.require_memory(80 * (confidence.entries + rows * count), "the ascent on this model")
    estimate = sparse.csr_array(confidence.rows.probabilities())
    heads = np.repeat(estimate.indptr[:-1], count)
    stored = (
        np.insert(estimate.data, heads, 0),
        np.insert(estimate.indices, heads, np.tile(receivers, rows)),
        estimate.indptr + count * np.arange(rows + 1),
    )
    pattern = sparse.csr_array(stored, shape=estimate.shape)
    pattern.sum_duplicates()
    return pattern


def _polish(
    ascent: Ascent, value: float, upper: float, gap: float, run: Runner, deadline: float
) -> None:
    steps = max(4, 16 * _ENTRIES_A_CALL // (len(ascent.model) * len(ascent.policy)))
    steps = min(steps, POLISHING_STEPS)
    for _ in range(POLISHING_STEPS // steps):
        if upper - value <= gap * PRECISION or run.now() >= deadline:
            break
        before, value = value, run(_ascend, ascent, steps, gap * PRECISION, False)
        if value - before <= gap * PRECISION:
            break


def _share_time(
    work: Workspace,
    found: dict[int, Found],
    gap: float,
    run: Runner,
    deadline: float,
    node_limit: int,
) -> None:
    """Give each open start an equal share of the time left, and what they spare to the rest."""
    waiting = [start for start in found if found[start].upper - found[start].lower > gap]
    spent = dict.fromkeys(waiting, 0.0)
    while waiting:
        unfinished = []
        for place, start in enumerate(waiting):
            began = run.now()
            share = (deadline - began) / (len(waiting) - place)
            # A search begins afresh, so another one needs clearly more time than the last.
            if share > 1.5 * spent[start]:
                spent[start] = share
                if not _search(work, start, found[start], gap, run, began + share, node_limit):
                    unfinished.append(start)
        waiting = unfinished


def _keep_cores(work: Workspace, run: Runner, deadline: float) -> None:
    """Shrink every open node to its core."""
    ascent, pool = work.ascent, work.pool
    core = new_core(node_at(ascent, pool, 0))
    for slot in pool.heap[: work.progress[0]["open"]]:
        run(keep_core, node_at(ascent, pool, slot), ascent.rewards, work.bounds, core)
        if run.now() >= deadline:
            break


def _search(
    work: Workspace,
    start: int,
    found: Found,
    gap: float,
    run: Runner,
    deadline: float,
    node_limit: int,
) -> bool:
    """Narrow one bracket. False if the time ran out."""
    ascent, progress = work.ascent, work.progress[0]
    work.best[:] = found.model.ravel()
    progress["lower"], progress["nodes"] = found.lower, 0
    stride = math.ceil(_ENTRIES_A_CALL / (len(ascent.model) * len(ascent.policy)))
    ranking = _FIRST_RANKING
    while True:
        nodes = 1 if run.is_plain(search, work, start, gap, node_limit) else stride
        pause = min(node_limit, ranking, int(progress["nodes"]) + nodes)
        upper = run(search, work, start, gap, pause)
        finished = bool(progress["open"] == 0 or progress["nodes"] >= node_limit)
        if finished or run.now() >= deadline:
            break
        if progress["nodes"] == ranking:
            _keep_cores(work, run, deadline)
            ranking *= 4
    if progress["lower"] > found.lower:
        found.lower = progress["lower"]
        found.model = work.best.reshape(found.model.shape).copy()
        found.policy = ascent.policy.copy()
    found.upper = min(found.upper, upper)
    found.nodes += int(progress["nodes"])
    return finished
