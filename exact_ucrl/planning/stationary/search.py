"""Best-first branch and bound for one start state, compiled, on plain arrays.

To call it from compiled code, make one workspace in Python and reuse it:

    work = new_workspace(states, actions, horizon, node_limit)
    lower, upper, nodes = solve(work, estimate, radius, rewards, start, gap, node_limit)
    work.ascent.policy  # [H, S], int64: attains `lower` in the model
    work.ascent.model   # [S·A·S], row after row

`estimate` is [S·A, S], `radius` is [S·A], and `rewards` is [S, A], in [0, 1], with −inf for an
action that a state lacks. Nothing is checked or allocated, and no call depends on an earlier one.
The bracket is closed if upper − lower ≤ gap.

numba optimises a routine again within each routine above it, so calls are kept shallow.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from exact_ucrl.compiled.jit import jit, subroutine
from exact_ucrl.planning.stationary.ascent import (
    POLISHING_STEPS,
    PRECISION,
    Ascent,
    ascend,
    new_ascent,
)
from exact_ucrl.planning.stationary.branch import Path, choose_split, follow, new_path
from exact_ucrl.planning.stationary.cuts import ROUNDS, Bounds, Node, cut, new_bounds
from exact_ucrl.planning.stationary.pool import Pool, new_pool, pop, push
from exact_ucrl.planning.stationary.row import Array, copy

# Nodes are cut at this share of the gap above the best value; the rest is left for rounding.
_CUTOFF = 0.99
# numba would compile a function again for each Python constant that it is given, but not numpy's.
_UNGUIDED: Any = np.False_
_NO_STEPS: Any = np.int64(0)

_PROGRESS = np.dtype(
    [("lower", float), ("settled", float), ("nodes", np.int64), ("open", np.int64)], align=True
)


class Workspace(NamedTuple):
    """Everything that a search reads and writes."""

    ascent: Ascent
    bounds: Bounds
    path: Path
    pool: Pool
    best: Array  # [S·A·S]: the best model found
    progress: Array  # one record: its value, the bound on all closed nodes, and the node counts


def new_workspace(states: int, actions: int, horizon: int, node_limit: int | None) -> Workspace:
    """Room for searches of up to `node_limit` nodes. Longer ones are right, but may stay open."""
    rows = states * actions
    offsets, columns = np.arange(rows + 1) * states, np.arange(rows * states) % states
    return Workspace(
        new_ascent(offsets, columns, states, actions, horizon),
        new_bounds(states, actions, horizon),
        new_path(states, actions, horizon),
        new_pool(states, actions, horizon, node_limit),
        np.zeros(rows * states),
        np.zeros(1, _PROGRESS),
    )


@subroutine
def node_at(ascent: Ascent, pool: Pool, slot: int) -> Node:
    low, high = pool.boxes[slot, 0], pool.boxes[slot, 1]
    return Node(ascent.estimate.reshape(low.shape), ascent.radius, low, high, pool.masks[slot])


@subroutine
def _begin(ascent: Ascent, pool: Pool, start: int) -> None:
    """Empty the pool, and put the whole set in its first slot."""
    for slot in range(len(pool.heap)):
        pool.heap[slot] = slot
    _, _, low, high, allowed = node_at(ascent, pool, pool.heap[0])
    for k in range(low.size):
        low.flat[k], high.flat[k] = 0.0, 1.0
    for k in range(allowed.size):
        allowed.flat[k] = ascent.rewards.flat[k] > -np.inf
    for s in range(low.shape[1]):
        ascent.occupancy[0, s] = 1.0 if s == start else 0.0


@jit
def search(work: Workspace, start: int, gap: float, node_limit: int) -> float:
    """Go on until the bracket closes or `node_limit` nodes are done in all. Return its upper end.

    The problem is the one in `work.ascent`, where the best model and its policy are left. A search
    begins when the count of nodes is 0, from the model `work.best` and its value.
    """
    ascent, bounds, path, pool, best, _ = work
    progress = work.progress[0]
    if progress["nodes"] == 0:
        _begin(ascent, pool, start)
        progress["settled"], progress["open"] = -np.inf, 0
        push(pool, progress["open"], np.inf, progress["nodes"])
        progress["open"] = 1
    while progress["open"] > 0 and progress["nodes"] < node_limit:
        slot = pop(pool, progress["open"])
        progress["open"] -= 1
        node, bound = node_at(ascent, pool, slot), pool.bound[slot]
        cutoff = progress["lower"] + _CUTOFF * gap
        if bound > cutoff:
            progress["nodes"] += 1
            bound = min(bound, cut(node, ascent.rewards, start, cutoff, bounds, ROUNDS, None))
        row, state, point = -1, 0, 0.0
        if bound > cutoff:
            follow(node, start, bounds, path)
            row, state, point = choose_split(node, bounds, path)
            polish = progress["nodes"] & (progress["nodes"] - 1) == 0
            for attempt in range(3):
                if attempt < 2:
                    copy(path.models[attempt], ascent.model)
                elif not polish or bound <= progress["lower"] + _CUTOFF * gap:
                    break
                steps = POLISHING_STEPS if attempt == 2 else 0
                value = ascend(ascent, steps, gap * PRECISION, _UNGUIDED)
                if value > progress["lower"]:
                    polish |= value > progress["lower"] + gap / 100
                    progress["lower"] = value
                    copy(ascent.model, best)
        progress["settled"] = max(progress["settled"], cutoff)
        is_full = progress["open"] + 2 > len(pool.heap)
        if row < 0 or bound <= progress["lower"] + _CUTOFF * gap or is_full:
            progress["settled"] = max(progress["settled"], bound)
            continue
        halves = 1
        if progress["lower"] <= cutoff + gap:  # a node that raised the cutoff is first cut again
            other, halves = pool.heap[progress["open"] + 1], 2
            copy(pool.boxes[slot], pool.boxes[other])
            copy(pool.masks[slot], pool.masks[other])
            pool.boxes[slot, 0, row, state] = pool.boxes[other, 1, row, state] = point
        for _half in range(halves):
            push(pool, progress["open"], bound, progress["nodes"])
            progress["open"] += 1
    copy(best, ascent.model)
    ascend(ascent, _NO_STEPS, gap, _UNGUIDED)
    upper = progress["settled"]
    for k in range(progress["open"]):
        upper = max(upper, pool.bound[pool.heap[k]])
    return upper


@numba.njit(inline="always")  # as source, or the whole search would be optimised once more
def solve(
    work: Workspace,
    estimate: Array,
    radius: Array,
    rewards: Array,
    start: int,
    gap: float,
    node_limit: int,
) -> tuple[float, float, int]:
    """Solve a new problem in at most `node_limit` ≥ 1 nodes. Returns lower, upper and the nodes."""
    ascent, progress = work.ascent, work.progress[0]
    copy(estimate, ascent.estimate)
    for row in range(len(radius)):
        ascent.radius[row] = min(radius[row], 2.0)
    for h in range(len(ascent.rewards)):
        copy(rewards, ascent.rewards[h])
    progress["lower"], progress["nodes"] = -np.inf, 0
    upper = search(work, np.int64(start), gap, np.int64(node_limit))  # type: ignore[arg-type]
    return progress["lower"], max(progress["lower"], upper), progress["nodes"]
