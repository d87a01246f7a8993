"""Huge penalties, such as −1e9 on a forbidden action, and the one way in which they are handled.

Rounding grows with the span of the values, so one state worth −1e9 blurs all the others, also
those that never lead there. The penalties are the rewards below a *drop*, and the remedy is to
raise them to a *floor*. If every state can avoid them, that changes no optimum. Otherwise plan
again: a number that no floor changes pays no penalty, and takes its digits from a mild floor.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.core import validation

DEPTH = 1000  # a deep floor costs this many episodes' worth of the rewards above it
Error = float | Fraction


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
    error: Error,
    with_floor: Callable[[float], tuple[NDArray[Any], Error]],
    floors: Iterable[float],
) -> tuple[NDArray[Any], FloatArray]:
    """`numbers`, each replaced by its value at the mildest floor that does not change it.

    `with_floor` gives the same numbers with the penalties raised, and their error. An entry is
    replaced only once two floors agree with it and with each other, to within their errors. The
    second array has the floor that each entry was taken from, or −inf.
    """
    best = previous = numbers
    unchanged, sources = np.ones(numbers.shape, dtype=bool), np.full(numbers.shape, -np.inf)
    for count, floor in enumerate(floors, 1):
        milder, its_error = with_floor(floor)
        with np.errstate(invalid="ignore"):  # a missing action has −inf in both
            unchanged &= abs(milder - previous) <= error + its_error
        if count > 1:
            best, sources[unchanged] = np.where(unchanged, milder, best), floor
        previous, error = milder, its_error
    return best, sources


def avoidable(
    rewards: FloatArray, available: BoolArray, horizon: int, terminal: FloatArray | None = None
) -> tuple[float, float]:
    """The first of the `drops` that every state can stay above, or (−inf, 0) if there is none.

    No optimal policy takes an action below it. Terminal values are the rewards of one more step.
    """
    paid, steps = rewards[..., available], horizon
    lowest = np.where(available, rewards, -np.inf).max(axis=-1).min()
    if terminal is not None:
        paid, steps, lowest = np.append(paid, terminal), steps + 1, min(lowest, terminal.min())
    return next((drop for drop in drops(paid, steps) if drop[0] <= lowest), (-np.inf, 0.0))


def ucbvi_range(
    rewards: NDArray[Any], available: BoolArray, horizon: int, given: ArrayLike | None = None
) -> tuple[Any, Any]:
    """The interval that UCBVI maps onto [0, 1]. It must hold the best reward of each state.

    By default it holds [0, 1] and every reward, but for the penalties that every state can avoid.
    """
    if given is not None:
        best = np.where(available, rewards, -np.inf).max(axis=-1)
        return validation.range_of_rewards(best, given)
    floats = rewards.astype(np.float64)
    least, _ = avoidable(floats, available, horizon)
    return validation.range_of_rewards(rewards[available & (floats >= least)])
