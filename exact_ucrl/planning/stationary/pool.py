"""The open nodes of a search, in a fixed amount of memory.

Nodes come out by falling bound. When the pool is nearly full the newest comes out first instead,
which finishes a subtree and frees its slots.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.jit import subroutine
from exact_ucrl.planning.stationary.row import Array

_MOST_BYTES = 2**28
_MOST_NODES = 2**15
_ABOVE_ANY_BOUND = 1e12


class Pool(NamedTuple):
    boxes: Array  # [slots, 2, S·A, S]: the low and the high sides of each node
    masks: Array  # [slots, H, S·A]: its allowed actions
    bound: Array  # [slots]
    priority: Array  # [slots]
    heap: Array  # [slots]: a binary heap of the slots in use, followed by the free ones


def new_pool(states: int, actions: int, horizon: int, node_limit: int | None) -> Pool:
    rows = states * actions
    slots = min(_MOST_NODES, _MOST_BYTES // (rows * (16 * states + horizon)))
    if node_limit is not None:
        slots = min(slots, 2 * node_limit + 2)
    boxes, masks = np.empty((slots, 2, rows, states)), np.empty((slots, horizon, rows), np.bool_)
    return Pool(boxes, masks, np.empty(slots), np.empty(slots), np.arange(slots))


@subroutine
def push(pool: Pool, size: int, bound: float, age: int) -> None:
    """Add the node in the first free slot to the `size` that are open."""
    heap, priority = pool.heap, pool.priority
    slot = heap[size]
    pool.bound[slot] = bound
    priority[slot] = bound if 4 * size < 3 * len(heap) else _ABOVE_ANY_BOUND + age
    while size > 0 and priority[heap[(size - 1) // 2]] < priority[slot]:
        heap[size] = heap[(size - 1) // 2]
        size = (size - 1) // 2
    heap[size] = slot


@subroutine
def pop(pool: Pool, size: int) -> int:
    """Take out the first of `size` open nodes. Return its slot, which is now the first free one."""
    heap, priority = pool.heap, pool.priority
    slot, last = heap[0], heap[size - 1]
    place, child = 0, 1
    while child < size - 1:
        if child + 2 < size and priority[heap[child + 1]] > priority[heap[child]]:
            child += 1
        if priority[heap[child]] <= priority[last]:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = last
    heap[size - 1] = slot
    return slot
