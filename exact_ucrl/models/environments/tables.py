"""What the built-in models share: their tables, and the checks of their options."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

DEFAULT_HORIZON = 20
DENSE_STATES = 1000


def dense_zeros(states: int, actions: int) -> FloatArray:
    validation.require_memory(16 * states**2 * actions, f"a dense model with {states:,} states")
    return np.zeros((states, actions, states))


def transition_table(successors: ArrayLike, probabilities: ArrayLike) -> Any:
    """Transitions from the outcomes [s, a, i] of each pair. Repeated successors add.

    The two arrays are broadcast together. The table is dense for a small model, else sparse.
    """
    targets, weights = np.broadcast_arrays(successors, np.asarray(probabilities, np.float64))
    states, actions, outcomes = targets.shape
    pairs = states * actions
    places = np.repeat(np.arange(pairs), outcomes), targets.ravel()
    if states > DENSE_STATES:
        from scipy import sparse

        return sparse.csr_array((weights.ravel(), places), shape=(pairs, states))
    table = dense_zeros(states, actions)
    np.add.at(table.reshape(pairs, states), places, weights.ravel())
    return table


def number_within(number: float, name: str, low: float, high: float) -> float:
    if not low <= validation.shaped(validation.finite(number, name), (), name) <= high:
        raise InputError(f"{name} is {number}, not a number from {low:g} to {high:g}")
    return float(number)


def seeded(seed: int) -> np.random.Generator:
    return np.random.default_rng(validation.whole(seed, "seed", 0))
