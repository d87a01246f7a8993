"""The one backward recursion, whatever the backup:

    v_H = 0,   Q_h(s, a) = min(r_h(s, a) + backup_h(v_{h+1})(s, a), cap_h),   v_h = max_a Q_h.

The same source runs compiled for small models, and from Python for large models, the LP
and Fractions.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.compiled.jit import generic, inline, jit, needs_compiling
from exact_ucrl.compiled.kernels import (
    THREADED_FROM,
    back_up_rows,
    callable_from_python,
    centre,
    is_compiled,
    padded,
)
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import require_steps, reward_table, stored_steps
from exact_ucrl.planning.rational import solve_in_integers
from exact_ucrl.planning.summary import state_table
from exact_ucrl.sets.base import ConfidenceSet, require_set

if TYPE_CHECKING:
    import pandas as pd

_ENTRIES_A_CALL = 2**27  # compiled code cannot be interrupted, so it returns this often
_FAR = 1e3  # a value this many times larger than all those above it would cost them digits
_NO_PROBABILITIES = np.zeros((0, 1, 1))


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """values[h, s] for h = 0..H, q[h, s, a] (−inf for a missing action), and policy[h, s]."""

    values: NDArray[Any]
    q: NDArray[Any]
    policy: IntArray

    def __repr__(self) -> str:
        horizon, states, actions = self.q.shape
        first = np.array2string(self.values[0].astype(float), 1000, 4, threshold=6, separator=", ")
        sizes = f"horizon={horizon}, states={states}, actions={actions}"
        return f"{type(self).__name__}({sizes}, values[0]={first})"

    def __str__(self) -> str:
        table = state_table("value", self.values[0], self.policy[0])
        return f"A plan for {len(self.policy):,} steps. At the first:\n{table}"

    def to_frame(self) -> "pd.DataFrame":
        """One row for each step and state, with its `value` and `action`."""
        import pandas as pd

        index = pd.MultiIndex.from_product(
            [*map(range, self.policy.shape)], names=["step", "state"]
        )
        columns = {"value": self.values[:-1].ravel(), "action": self.policy.ravel()}
        return pd.DataFrame(columns, index)


@generic
def choose(
    out: Any,
    low: Any,
    sign: int,
    rewards: Any,
    cap: float,
    fixed: bool,
    q: Any,
    policy: Any,
    values: Any,
) -> None:
    """Turn one backup into q, policy and values. A `fixed` policy is read instead of written."""
    states, actions = rewards.shape
    for state in range(states):
        best, best_action = -np.inf, 0
        for action in range(actions):
            worth = min(
                rewards[state, action] + sign * (out[np.uintp(state * actions + action)] + low), cap
            )
            q[state, action] = worth
            best_action = action if worth > best else best_action
            best = worth if worth > best else best
        if fixed:
            best = q[state, policy[state]]
        else:
            policy[state] = best_action
        values[state] = best


@generic
def _average(q: Any, probabilities: Any, values: Any) -> None:
    """Set values[s] to the mean of q[s] under a stochastic policy."""
    for state in range(len(values)):
        values[state] = 0
        for action in range(q.shape[1]):
            if probabilities[state, action] > 0:  # q is −inf for a missing action
                values[state] += probabilities[state, action] * q[state, action]


@inline
def _is_far(values: FloatArray) -> bool:
    far = False
    for state in range(len(values)):
        far |= values[state] <= -_FAR
    return far


@jit
def _compiled_steps(
    kernel: Any,
    staged: bool,
    first_step: int,
    end_step: int,
    rewards: FloatArray,
    probabilities: FloatArray,
    caps: FloatArray,
    sign: int,
    fixed: bool,
    values: FloatArray,
    q: FloatArray,
    policy: IntArray,
    scratch: FloatArray,
) -> bool:
    """Plan a range of steps, and say whether it met a value far below 0.

    A table with one step serves them all, and a missing action has reward −inf.
    """
    states, far = q.shape[1], False
    centred, out = scratch[:states], scratch[states:]
    for h in range(end_step - 1, first_step - 1, -1):
        first, reward = staged * h * states * q.shape[2], rewards[min(h, len(rewards) - 1)]
        low, last = 0.0, first + reward.size
        if h + 1 < len(q):
            low = back_up_rows(kernel, values[h + 1], sign, centred, out, first, last)
            far |= low <= -_FAR if sign > 0 else _is_far(values[h + 1])
        else:  # nothing follows the last step, so its model need not be read
            for row in range(np.uintp(first), np.uintp(last)):
                out[row] = 0
        step = values[h]
        choose(out[first:], low, sign, reward, caps[h], fixed, q[h], policy[h], step)
        if len(probabilities):
            _average(q[h], probabilities[min(h, len(probabilities) - 1)], step)
    return far


class _Postponed:
    """The steps that may still be run from Python, where their loop has yet to be compiled."""

    def __init__(self) -> None:
        self.steps, self._cold = 0, dict[type, bool]()

    def covers(self, kernel: Any, staged: bool, first_step: int, end_step: int, *rest: Any) -> bool:
        if end_step > self.steps:
            return False
        if type(kernel) not in self._cold:
            arguments = kernel, staged, first_step, end_step, *rest
            self._cold[type(kernel)] = needs_compiling(_compiled_steps, *arguments)
        self.steps -= end_step * self._cold[type(kernel)]
        return self._cold[type(kernel)]


_postponed = _Postponed()


def postpone_compiling(steps: int = 20_000) -> None:
    """For a command that makes a few small plans, which take less time than compiling their loop.

    The same kernels run either way, so no bit of a plan changes.
    """
    _postponed.steps = steps


def _gaps(values: FloatArray) -> FloatArray:
    """The size of the values above each wide gap, along the last axis and lowest first."""
    ordered = np.sort(values)
    sizes = np.maximum(np.maximum(np.abs(ordered[..., 1:]), np.abs(ordered[..., -1:])), 1)
    return sizes[ordered[..., :-1] < -_FAR * sizes]


class _Backups:
    """Backups of a range of rows, run from Python.

    A kernel's error grows with the span of the values, so one state that is worth −1e9 would blur
    every row, also those that never lead there. Such a backup is done again with that state's value
    raised. A row whose result this moves by no more than the first one's error keeps the second.
    """

    def __init__(self, kernel: Any, entries: int, sign: int, centred: Any, out: Any) -> None:
        self.compiled, self.kernel = is_compiled(kernel), callable_from_python(kernel, entries)
        self.sign, self.centred, self.out = sign, centred, out
        rounding = 2.3e-16 * (4 + 2 * math.sqrt(len(centred)))
        self.tolerance = 2 * getattr(kernel, "tolerance", rounding)

    def _once(self, values: Any, first: int, last: int) -> Any:
        if self.compiled:
            return back_up_rows(self.kernel, values, self.sign, self.centred, self.out, first, last)
        low = centre(values, self.sign, self.centred)
        self.kernel.prepare(self.centred)
        self.kernel.fill(self.centred, self.out, first, last)
        return low

    def __call__(self, values: Any, first: int, last: int) -> tuple[Any, Any]:
        """What `choose` takes as `out` and `low`."""
        low, found = self._once(values, first, last), self.out[first:last]
        if values.dtype == object or values.min() > -_FAR:
            return found, low
        best, same = found + low, True
        for size in _gaps(values):
            error = self.tolerance * np.ptp(values)
            values = np.maximum(values, -2 * size)
            low = self._once(values, first, last)
            same &= np.abs(found + low - best) <= error
            best = np.where(same, found + low, best)
        return best, 0.0


def require_room(horizon: Any, states: int, actions: int) -> int:
    """The horizon, if a plan of that length fits in memory."""
    horizon = validation.whole(horizon, "horizon")
    size = 8 * (horizon + 1) * (states * (actions + 2) + 1)
    validation.require_memory(size, f"a plan with horizon {horizon:,} and {states:,} states")
    return horizon


def solve(
    kernel: Any,
    entries: int,
    rewards: NDArray[Any],
    available: BoolArray,
    horizon: int,
    sign: int = 1,
    caps: NDArray[Any] | None = None,
    policy: IntArray | None = None,
    probabilities: NDArray[Any] | None = None,
    staged: bool = False,
) -> Plan:
    """Run the recursion in the dtype of `rewards`, which go by [s, a] or by [h, s, a].

    A `staged` kernel has rows for each step, and `entries` counts them all. With a policy[h, s], or
    with probabilities[s, a] or [h, s, a], the values are those of that policy.
    """
    whole = getattr(kernel, "whole", None)
    if whole is not None and policy is None and probabilities is None:
        exact = validation.rationals(np.where(available, stored_steps(rewards), 0))
        return Plan(*solve_in_integers(whole, exact, available, horizon, sign, caps, staged))
    states, actions = available.shape
    rewards = np.ascontiguousarray(np.where(available, stored_steps(rewards), -np.inf))
    dtype, pairs = rewards.dtype, states * actions
    values = np.empty((horizon + 1, states), dtype)
    values[horizon] = validation.rational(0) if dtype.kind == "O" else 0
    q = np.empty((horizon, states, actions), dtype)
    fixed = policy is not None
    policy = np.empty((horizon, states), np.int64) if policy is None else policy
    mixed = _NO_PROBABILITIES if probabilities is None else stored_steps(probabilities).copy()
    caps = np.full(horizon, np.inf) if caps is None else caps
    scratch = np.empty(states + padded(pairs * horizon if staged else pairs), dtype)
    entries = -(-entries // horizon) if staged else entries

    end = horizon  # of the steps that are left to do
    if entries < THREADED_FROM and is_compiled(kernel):
        arrays = rewards, mixed, caps, sign, fixed, values, q, policy, scratch
        in_python = _postponed.covers(kernel, staged, 0, end, *arrays)
        while end > 0 and not in_python:
            start = max(0, end - _ENTRIES_A_CALL // entries)
            far = _compiled_steps(kernel, staged, start, end, *arrays)
            if far and len(_gaps(values[start + 1 : end + 1])):
                break
            end = start
    if end > 0:
        back_up = _Backups(kernel, entries, sign, scratch[:states], scratch[states:])
        for h in range(end - 1, -1, -1):
            first, reward = staged * h * pairs, rewards[min(h, len(rewards) - 1)]
            out, low = back_up(values[h + 1], first, first + pairs)
            choose(out, low, sign, reward, caps[h], fixed, q[h], policy[h], values[h])
            if len(mixed):
                _average(q[h], mixed[min(h, len(mixed) - 1)], values[h])
    return Plan(values, q, policy)


def model_rewards(
    confidence: ConfidenceSet, rewards: Any, exact: bool = False, horizon: int | None = None
) -> NDArray[Any]:
    """rewards[s, a], checked against a set that has one row for each pair.

    A planner that gives its horizon also gets rewards[h, s, a] and staged sets through.
    """
    require_set(confidence)
    if len(confidence.pairs) != 2 or confidence.pairs[0] != confidence.states:
        shape = (*confidence.shape, confidence.states)
        raise InputError(
            f"the set has shape {shape}; a planner needs (S, A, S), (S·A, S) or (H, S, A, S)"
        )
    if confidence.staged:
        if horizon is None:
            raise InputError(
                "the set is staged, but this needs one set for all steps; "
                "its .stage(h) is the set of step h"
            )
        require_steps("the set", confidence.shape[0], horizon)
    table = reward_table(rewards, confidence.available, horizon)
    if exact:
        return validation.rationals(np.where(confidence.available, np.asarray(rewards, object), 0))
    return table
