"""The open nodes of a search, in a fixed amount of memory.

Nodes come out by falling bound. When the pool is nearly full the newest comes out first instead,
which finishes a subtree and frees its slots.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.jit import subroutine
from exact_ucrl.planning.stationary.row import Array, copy

_MOST_BYTES = 2**28
_MOST_NODES = 2**15
_ABOVE_ANY_BOUND = 1e12


class Pool(NamedTuple):
    box: Array  # [2·S·A·S]: the low and high sides of the node in hand
    mask: Array  # [H·S·A]: its allowed actions
    boxes: Array  # [slots, ·]
    masks: Array  # [slots, ·]
    bound: Array  # [slots]
    priority: Array  # [slots]
    heap: Array  # [slots]: a binary heap of the slots in use, followed by the free ones


def new_pool(states: int, actions: int, horizon: int, node_limit: int | None) -> Pool:
    box = np.zeros(2 * states * actions * states)
    mask = np.zeros(horizon * states * actions, np.bool_)
    slots = min(_MOST_NODES, _MOST_BYTES // (box.nbytes + mask.nbytes))
    if node_limit is not None:
        slots = min(slots, 2 * node_limit + 2)
    boxes, masks = np.empty((slots, box.size)), np.empty((slots, mask.size), np.bool_)
    return Pool(box, mask, boxes, masks, np.empty(slots), np.empty(slots), np.arange(slots))


@subroutine
def push(pool: Pool, size: int, bound: float, age: int) -> None:
    """Store the node in hand, in a pool that holds `size` nodes."""
    heap, priority = pool.heap, pool.priority
    slot = heap[size]
    copy(pool.box, pool.boxes[slot])
    copy(pool.mask, pool.masks[slot])
    pool.bound[slot] = bound
    priority[slot] = bound if 4 * size < 3 * len(heap) else _ABOVE_ANY_BOUND + age
    while size > 0 and priority[heap[(size - 1) // 2]] < priority[slot]:
        heap[size] = heap[(size - 1) // 2]
        size = (size - 1) // 2
    heap[size] = slot


@subroutine
def pop(pool: Pool, size: int) -> float:
    """Take the first of `size` nodes in hand, and return its bound."""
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
    copy(pool.boxes[slot], pool.box)
    copy(pool.masks[slot], pool.mask)
    return pool.bound[slot]
