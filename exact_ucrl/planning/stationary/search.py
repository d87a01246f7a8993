"""Best-first branch and bound for one start state, compiled, on plain arrays.

To call it from compiled code, make one workspace in Python and reuse it:

    work = new_workspace(states, actions, horizon, node_limit)
    lower, upper, nodes = solve(work, estimate, radius, rewards, start, gap, node_limit)
    work.ascent.policy  # [H, S], int64: attains `lower` in the model
    work.ascent.model   # [S·A·S], row after row

`estimate` is [S·A, S], `radius` is [S·A], and `rewards` is [S, A], in [0, 1], with −inf for an
action that a state lacks. Nothing is checked or allocated, and no call depends on an earlier one.
The bracket is closed if upper − lower ≤ gap.
"""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled.jit import subroutine
from exact_ucrl.planning.stationary.ascent import (
    POLISHING_STEPS,
    PRECISION,
    Ascent,
    ascend,
    new_ascent,
)
from exact_ucrl.planning.stationary.branch import Path, choose_split, follow, new_path
from exact_ucrl.planning.stationary.cuts import Bounds, Node, cut, new_bounds
from exact_ucrl.planning.stationary.pool import Pool, new_pool, pop, push
from exact_ucrl.planning.stationary.row import Array, copy

# Nodes are cut at this share of the gap above the best value; the rest is left for rounding.
_CUTOFF = 0.99
# numba would compile a function again for each Python constant that it is given, but not numpy's.
_UNGUIDED: Any = np.False_

_PROGRESS = np.dtype(
    [("lower", float), ("settled", float), ("nodes", np.int64), ("open", np.int64)], align=True
)


class Workspace(NamedTuple):
    """Everything that a search reads and writes."""

    ascent: Ascent
    node: Node
    bounds: Bounds
    path: Path
    pool: Pool
    best: Array  # [S·A·S]: the best model found
    progress: Array  # one record: its value, the bound on all closed nodes, and the node counts


def new_workspace(states: int, actions: int, horizon: int, node_limit: int | None) -> Workspace:
    """Room for searches of up to `node_limit` nodes. Longer ones are right, but may stay open."""
    rows = states * actions
    offsets, columns = np.arange(rows + 1) * states, np.arange(rows * states) % states
    ascent = new_ascent(offsets, columns, states, actions, horizon)
    pool = new_pool(states, actions, horizon, node_limit)
    low, high = pool.box.reshape(2, rows, states)
    allowed = pool.mask.reshape(horizon, rows)
    return Workspace(
        ascent,
        Node(ascent.estimate.reshape(rows, states), ascent.radius, low, high, allowed),
        new_bounds(states, actions, horizon),
        new_path(states, actions, horizon),
        pool,
        np.zeros(rows * states),
        np.zeros(1, _PROGRESS),
    )


@subroutine
def search(work: Workspace, start: int, gap: float, node_limit: int) -> float:
    """Go on until the bracket closes or `node_limit` nodes are done in all. Return its upper end.

    The problem is the one in `work.ascent`. A search begins when the count of nodes is 0, from the
    model `work.best` and its value.
    """
    ascent, node, bounds, path, pool, best, _ = work
    progress = work.progress[0]
    _, states, actions = ascent.rewards.shape
    if progress["nodes"] == 0:
        for k in range(len(best)):
            pool.box[k], pool.box[len(best) + k] = 0.0, 1.0
        for h in range(len(ascent.rewards)):
            for s in range(states):
                for a in range(actions):
                    node.allowed[h, s * actions + a] = ascent.rewards[h, s, a] > -np.inf
        for s in range(states):
            ascent.occupancy[0, s] = 1.0 if s == start else 0.0
        for k in range(len(pool.heap)):
            pool.heap[k] = k
        progress["settled"], progress["open"] = -np.inf, 0
        push(pool, progress["open"], np.inf, progress["nodes"])
        progress["open"] = 1
    while progress["open"] > 0 and progress["nodes"] < node_limit:
        bound = pop(pool, progress["open"])
        progress["open"] -= 1
        cutoff = progress["lower"] + _CUTOFF * gap
        if bound > cutoff:
            progress["nodes"] += 1
            bound = min(bound, cut(node, ascent.rewards, start, cutoff, bounds))
        row, state, point = -1, 0, 0.0
        if bound > cutoff:
            follow(node, start, bounds, path)
            row, state, point = choose_split(node, bounds, path)
            polish = progress["nodes"] & (progress["nodes"] - 1) == 0
            for attempt in range(3):
                if attempt < 2:
                    for k in range(len(best)):
                        ascent.model[k] = path.models[attempt, k // states, k % states]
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
        # A node that raised the cutoff is cut again before it is split.
        whole = progress["lower"] > cutoff + gap
        for side in range(1 if whole else 2):
            edge = side * len(best) + row * states + state
            kept = pool.box[edge]
            pool.box[edge] = kept if whole else point
            push(pool, progress["open"], bound, progress["nodes"])
            progress["open"] += 1
            pool.box[edge] = kept
    upper = progress["settled"]
    for k in range(progress["open"]):
        upper = max(upper, pool.bound[pool.heap[k]])
    return upper


@subroutine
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
    ascent, progress = work.ascent, work.progress
    for row in range(len(radius)):
        copy(estimate[row], work.node.estimate[row])
        ascent.radius[row] = min(radius[row], 2.0)
    for h in range(len(ascent.rewards)):
        for s in range(len(rewards)):
            for a in range(rewards.shape[1]):
                ascent.rewards[h, s, a] = rewards[s, a]
    progress[0]["lower"], progress[0]["nodes"] = -np.inf, 0
    upper = search(work, np.int64(start), gap, np.int64(node_limit))  # type: ignore[arg-type]
    copy(work.best, ascent.model)
    lower = ascend(ascent, np.int64(0), gap, _UNGUIDED)  # type: ignore[arg-type]
    return lower, max(lower, upper), progress[0]["nodes"]
