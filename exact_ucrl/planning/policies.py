"""A user's policy, checked against the actions that each state has."""

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError


def _checked_actions(policy: ArrayLike, available: BoolArray, horizon: int) -> IntArray:
    given, (states, actions) = validation.numeric(policy, "policy"), available.shape
    if given.shape not in ((horizon, states), (states,)):
        message = f"policy has shape {given.shape}, not {(horizon, states)} or {(states,)}"
        if given.shape[-2:] == available.shape:
            message += "; give a stochastic policy as probabilities="
        raise InputError(message)
    numbers = given if given.dtype.kind == "i" else validation.finite(given, "policy")
    chosen = np.minimum(np.maximum(numbers, 0), np.int64(actions - 1)).astype(np.int64)
    wrong = (chosen != numbers) | ~available[np.arange(states), chosen]
    validation.refuse(wrong, given, "policy", "an action that its state has")
    by_step = np.empty((horizon, states), dtype=np.int64)
    by_step[:] = chosen
    return by_step


def _checked_probabilities(
    probabilities: ArrayLike, available: BoolArray, horizon: int
) -> FloatArray:
    name, pairs = "probabilities", available.shape
    given = validation.numeric(probabilities, name)
    if given.shape not in ((horizon, *pairs), pairs):
        raise InputError(f"{name} has shape {given.shape}, not {(horizon, *pairs)} or {pairs}")
    table = validation.finite(given, name)
    validation.refuse(table < 0, table, name, "a probability")
    validation.refuse((table > 0) & ~available, table, name, "0, as its state lacks that action")
    totals = table.sum(axis=-1)
    wrong = np.abs(totals - 1) > validation.sum_tolerance(given.dtype, pairs[1])
    for index in np.argwhere(wrong)[:1]:
        place = validation.entry(name, index)
        raise InputError(f"{place} sums to {totals[tuple(index)]:.14g}, not 1")
    return table / totals[..., None]


def checked_policy(
    policy: ArrayLike | None, probabilities: ArrayLike | None, available: BoolArray, horizon: int
) -> tuple[IntArray | None, FloatArray | None]:
    """(policy[h, s], None) or (None, probabilities[s, a] or [h, s, a]), as `solve` takes them."""
    if policy is not None and probabilities is None:
        return _checked_actions(policy, available, horizon), None
    if probabilities is not None and policy is None:
        return None, _checked_probabilities(probabilities, available, horizon)
    raise InputError("give either policy (an action for each state) or probabilities")
