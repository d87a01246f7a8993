"""Huge penalties, such as −1e9 on a forbidden action, and the one way in which they are handled.

Rounding grows with the span of the values, so one state worth −1e9 blurs all the others, also
those that never lead there. The remedy is to raise the penalties to a *floor*, and to plan again.
A number that no floor changes pays no penalty, and the plan with the mild floor has its digits.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.core import validation

DEPTH = 1000  # a deep floor costs this many episodes' worth of the rewards above it


def drops(rewards: FloatArray, steps: float) -> list[tuple[float, float]]:
    """Where penalties begin: the least reward above each drop, and the span of those above it.

    Go down the distinct rewards from the largest. A *drop* is a step down by more than `steps`
    times both the span and the size of the rewards above it. The highest drop comes first.
    """
    levels = np.unique(rewards)[::-1]
    spans = levels[0] - levels[:-1]
    sizes = np.maximum(spans, abs(levels[0]))
    sizes[sizes == 0] = 1
    places = np.flatnonzero(-np.diff(levels) > steps * sizes)
    return [(float(levels[at]), float(spans[at] or sizes[at])) for at in places]


def floors(rewards: FloatArray, steps: float, least_value: float) -> list[float]:
    """The floors that would narrow the span of the values, the deepest first.

    Below each drop there are two deep floors, one that outweighs an episode's rewards if it is
    paid once, and one that does so if it is paid at every step.
    """
    depths = 2 * DEPTH * steps, DEPTH * steps, 4 * steps, 4
    found = {least - depth * span for least, span in drops(rewards, steps) for depth in depths}
    return sorted(floor for floor in found if steps * floor > least_value)


def restore_digits(
    numbers: NDArray[Any],
    error: Any,
    with_floor: Callable[[float], tuple[NDArray[Any], Any]],
    floors: Iterable[float],
) -> NDArray[Any]:
    """`numbers`, each replaced by its value at the mildest floor that does not change it.

    `with_floor` gives the same numbers with the penalties raised, and their error. An entry is
    replaced only once two floors agree with it and with each other, to within their errors.
    """
    best = previous = numbers
    unchanged = np.ones(numbers.shape, dtype=bool)
    for count, floor in enumerate(floors, 1):
        milder, its_error = with_floor(floor)
        with np.errstate(invalid="ignore"):  # a missing action has −inf in both
            unchanged &= abs(milder - previous) <= error + its_error
        if count > 1:
            best = np.where(unchanged, milder, best)
        previous, error = milder, its_error
    return best


def ucbvi_range(
    rewards: NDArray[Any], available: BoolArray, horizon: int, given: ArrayLike | None = None
) -> tuple[Any, Any]:
    """The interval that UCBVI maps onto [0, 1]. It must hold the best reward of each state.

    By default it holds [0, 1] and every reward, but for the penalties that every state can avoid.
    """
    best, paid = np.where(available, rewards, -np.inf).max(axis=-1), rewards[..., available]
    if given is not None:
        return validation.range_of_rewards(best, given)
    floats, lowest = paid.astype(np.float64), float(best.min())
    least = next((least for least, _ in drops(floats, horizon) if least <= lowest), -np.inf)
    return validation.range_of_rewards(paid[floats >= least])
