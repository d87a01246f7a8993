"""Value iteration with no horizon, stopped by the span of its change. Any kernel will do.

One sweep finds, for a discount γ ≤ 1,

    Tv(s) = max_a r(s, a) + γ·backup(v)(s, a),   and the change   d = Tv − v.

Whatever v is, min d ≤ gain ≤ max d from every state when γ = 1, and the policy that attains Tv
gains at least min d. The values then move by `step`·d. A step of 1 is UCRL2's iteration, which
never settles on a periodic model. A step below 1 is the aperiodicity transformation, which does.

`iterate` is plain Python, for the LP and the rationals, and `compiled_iterate` takes a compiled
kernel. Both work in a `Workspace`, made once by `workspace`.
"""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import generic, jit
from exact_ucrl.compiled.kernels import Kernel, back_up, padded
from exact_ucrl.planning.recursion import choose

APERIODIC = 0.9  # a step that costs an aperiodic model a tenth more sweeps


class Workspace(NamedTuple):
    values: FloatArray  # v: where the iteration starts, and where it stopped
    improved: FloatArray  # Tv, for that v
    q: FloatArray
    policy: IntArray  # attains Tv
    centred: FloatArray
    out: FloatArray


def workspace(states: int, actions: int, dtype: Any = np.float64) -> Workspace:
    values, improved, centred = (np.zeros(states, dtype) for _ in range(3))
    q, out = np.zeros((states, actions), dtype), np.zeros(padded(states * actions), dtype)
    return Workspace(values, improved, q, np.zeros(states, np.int64), centred, out)


@generic
def _scale(values: Any, factor: Any, out: Any) -> None:
    for state in range(len(values)):
        out[state] = factor * values[state]


@generic
def _change(values: Any, improved: Any) -> tuple[Any, Any]:
    lower = upper = improved[0] - values[0]
    for state in range(len(values)):
        lower = min(lower, improved[state] - values[state])
        upper = max(upper, improved[state] - values[state])
    return lower, upper


@generic
def advance(values: FloatArray, improved: FloatArray, step: float) -> None:
    """Move towards Tv. The first state is held at 0, so the values do not grow with the sweeps."""
    shift = values[0] + step * (improved[0] - values[0])
    for state in range(len(values)):
        values[state] += step * (improved[state] - values[state]) - shift


def iterate(
    kernel: Kernel,
    rewards: Any,
    sign: int,
    discount: Any,
    step: float,
    tolerance: float,
    limit: int,
    space: Workspace,
) -> tuple[Any, Any, int]:
    """Sweep from `space.values` until max d − min d ≤ tolerance, or `limit` times.

    Return min d, max d and the number of sweeps. A missing action has reward −inf. Nothing is
    allocated, and the caller zeroes `space.values` if it does not want to start where it stopped.
    """
    values, improved, q, policy, centred, out = space
    sweeps = 0
    while True:
        _scale(values, discount, improved)  # γ·backup(v) = backup(γ·v)
        low = back_up(kernel, improved, sign, centred, out, rewards.size)
        choose(out, low, sign, rewards, np.inf, False, q, policy, improved)
        lower, upper = _change(values, improved)
        sweeps += 1
        if upper - lower <= tolerance or sweeps >= limit:
            return lower, upper, sweeps
        advance(values, improved, step)


compiled_iterate = jit(iterate)
