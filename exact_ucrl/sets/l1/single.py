"""The step for one L1 ball as a plain function, as an oracle in someone's test loop asks for it."""

from typing import Any

from exact_ucrl.compiled.arrays import FloatArray, Table
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.l1.greedy import step_alone
from exact_ucrl.sets.step import optimistic_step, sign_of


def l1_step(
    estimate: Table, radius: Any, values: Any, sense: str = "max"
) -> tuple[Any, FloatArray]:
    """The value and the distribution of `optimistic_step(L1Set(estimate, radius), values)`.

    For one row in arrays of floats it builds no set, and takes a few microseconds.

    Parameters
    ----------
    estimate, radius
        As for `L1Set`.
    values, sense
        As for `optimistic_step`.

    Examples
    --------
    >>> import numpy as np
    >>> value, p = l1_step(np.array([0.5, 0.25, 0.25]), 0.5, np.array([1.0, 2.0, 3.0]))
    >>> value, p.tolist()
    (2.25, [0.25, 0.25, 0.5])
    """
    if found := step_alone(estimate, radius, values, 1 if sense == "max" else sign_of(sense)):
        return found
    step = optimistic_step(L1Set(estimate, radius), values, sense=sense)
    return step.value, step.distribution
