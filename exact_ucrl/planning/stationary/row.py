"""One row p of the model, in the simplex, the ball ‖p − p̂‖₁ ≤ β and a box low ≤ p ≤ high.

Let `base` be p̂ clipped to the box. Every move away from it, in either direction, is also a move
away from p̂. So the row is base + y, where y adds at most `add` and removes at most `remove` in all,
and Σy = add − remove restores the sum.
"""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from exact_ucrl.compiled.jit import subroutine

Array = NDArray[Any]

# Every side of a box is moved this much less than computed, so that rounding cuts off no model.
MARGIN = 1e-13


class Row(NamedTuple):
    """The three constraints on a row."""

    estimate: Array
    radius: float
    low: Array
    high: Array


@subroutine
def copy(source: Array, target: Array) -> None:
    """target.flat[:] = source.flat, which numba takes seconds to compile."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@subroutine
def dot(p: Array, values: Array) -> float:
    total = 0.0
    for i in range(len(p)):
        total += p[i] * values[i]
    return total


@subroutine
def sort(values: Array, order: Array) -> bool:
    """Shell-sort `order` by rising value, and say whether it changed."""
    changed = False
    stride = len(order)
    while stride > 1:
        stride = 1 if stride < 24 else stride // 3
        for k in range(stride, len(order)):
            index = order[k]
            while k >= stride and values[order[k - stride]] > values[index]:
                order[k] = order[k - stride]
                k -= stride
                changed = True
            order[k] = index
    return changed


@subroutine
def clip(row: Row, base: Array) -> tuple[float, float]:
    """Fill `base`, and return the most mass that the ball lets one add to it and remove from it."""
    estimate, budget, low, high = row
    missing = 0.0
    for i in range(len(estimate)):
        base[i] = min(max(estimate[i], low[i]), high[i])
        missing += estimate[i] - base[i]
        budget -= abs(estimate[i] - base[i])
    return (budget + missing) / 2, (budget - missing) / 2


@subroutine
def maximise(row: Row, order: Array, p: Array) -> None:
    """Fill `p` with the row that maximises p·v, where `order` lists the states by rising v."""
    add, remove = clip(row, p)
    low, high = row.low, row.high
    worst, best = 0, len(order) - 1
    # Mass in hand is placed on the best states, and mass owed is taken from the worst.
    held = add - remove
    movable = min(add, remove)
    while worst <= best:
        giver, taker = order[worst], order[best]
        spare, room = p[giver] - low[giver], high[taker] - p[taker]
        if spare <= 0.0 and held <= 0.0:
            worst += 1
        elif room <= 0.0 and held >= 0.0:
            best -= 1
        elif held > 0.0:
            p[taker] = min(p[taker] + held, high[taker])
            held = max(held - room, 0.0)
        elif held < 0.0:
            p[giver] = max(p[giver] + held, low[giver])
            held = min(held + spare, 0.0)
        elif movable > 0.0 and worst < best:
            moved = min(movable, min(spare, room))
            p[giver] = low[giver] if moved == spare else p[giver] - moved
            p[taker] = high[taker] if moved == room else p[taker] + moved
            movable -= moved
        else:
            break


@subroutine
def tighten(row: Row, base: Array) -> bool:
    """Shrink the box to what the simplex and the ball allow. False if they allow nothing."""
    add, remove = clip(row, base)
    low, high = row.low, row.high
    room = remove - add + MARGIN
    spare = add - remove + MARGIN
    for i in range(len(low)):
        if low[i] > high[i]:
            return False
        room += high[i] - base[i]
        spare += base[i] - low[i]
    if min(min(add, remove) + MARGIN, min(room, spare)) < 0.0:
        return False
    for i in range(len(low)):
        least = max(base[i] - remove - MARGIN, high[i] - room)
        high[i] = min(high[i], min(base[i] + add + MARGIN, low[i] + spare))
        low[i] = min(max(low[i], least), high[i])
    return True


@subroutine
def shrink(row: Row, g: Array, floor: float, scratch: Array) -> None:
    """Shrink the box around the rows p with p·g ≥ floor.

    For any two prices u ≥ w, of mass added and of mass removed,
        y·g ≤ u·add − w·remove + Σ ψᵢ(yᵢ),   ψᵢ(y) = (gᵢ − u)·y if y > 0, else (gᵢ − w)·y.
    With each ψᵢ at its maximum this bounds p·g, so no single ψᵢ can fall short of its maximum by
    more than that bound's excess over the floor. Each price is tried with its best partner.
    """
    base, adding, removing = scratch[0], scratch[1], scratch[2]
    least, most = scratch[3], scratch[4]
    add, remove = clip(row, base)
    low, high = row.low, row.high
    states = len(g)
    best_u = best_w = 0
    for k in range(states):
        least[k], most[k] = low[k] - base[k], high[k] - base[k]
    for k in range(states):
        gain, cost = g[k] * max(add, 0.0), g[k] * max(remove, 0.0)
        for i in range(states):
            gain += most[i] * max(g[i] - g[k], 0.0)
            cost += least[i] * max(g[k] - g[i], 0.0)
        adding[k], removing[k] = gain, -cost
        best_u = k if gain < adding[best_u] else best_u
        best_w = k if -cost < removing[best_w] else best_w
    floor -= dot(base, g)
    for pair in range(2 * states):
        u = w = pair // 2
        if most[u] == least[u]:
            continue
        if pair % 2 and g[best_u] > g[w]:
            u = best_u
        elif pair % 2 == 0 and g[best_w] < g[u]:
            w = best_w
        excess = adding[u] + removing[w] - floor
        for i in range(states):
            above, below = g[i] - g[u], g[i] - g[w]
            needed = max(max(above, 0.0) * most[i], below * least[i]) - excess
            # ψᵢ is concave and 0 at 0: the side that a positive level cuts is on the other branch.
            if needed > 0.0:
                if above > 0.0:
                    low[i] = max(low[i], base[i] + needed / above - MARGIN)
                if below < 0.0:
                    high[i] = min(high[i], base[i] + needed / below + MARGIN)
            else:
                if below * least[i] < needed:
                    low[i] = max(low[i], base[i] + needed / below - MARGIN)
                if above * most[i] < needed:
                    high[i] = min(high[i], base[i] + needed / above + MARGIN)
