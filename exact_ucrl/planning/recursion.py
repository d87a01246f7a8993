"""The one backward recursion, whatever the backup:

    v_H = the terminal values,
    Q_h(s, a) = min(r_h(s, a) + backup_h(v_{h+1})(s, a), cap_h),
    v_h(s) = max_a Q_h(s, a).

`_steps` is that loop. It runs compiled for small models, and from Python for large ones, whose
backups use all cores, and for the LP and Fractions.
"""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.compiled.jit import generic, jit
from exact_ucrl.compiled.kernels import (
    THREADED_FROM,
    Kernel,
    back_up_rows,
    callable_from_python,
    is_compiled,
    padded,
)
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import require_steps, reward_table, stored_steps
from exact_ucrl.planning.penalties import DEPTH, floors, restore_digits
from exact_ucrl.planning.summary import state_table
from exact_ucrl.sets.base import ConfidenceSet, require_set

if TYPE_CHECKING:
    import pandas as pd

_ENTRIES_A_CALL = 2**27  # compiled code cannot be interrupted, so it returns this often
_NO_PROBABILITIES, _NO_CAP = np.zeros((0, 1, 1)), np.full(1, np.inf)

Terminal = NDArray[Any] | None  # v_H[s], where None is 0


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """values[h, s] for h = 0..H, q[h, s, a] (−inf for a missing action), and policy[h, s]."""

    values: NDArray[Any]
    q: NDArray[Any]
    policy: IntArray
    # [h, s]: the floor on the penalties from whose plan a value has its digits, or −inf
    _floors: FloatArray | None = field(default=None, kw_only=True)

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


@generic
def _reaches(values: NDArray[Any], depth: float) -> bool:
    """Whether some value is at least `depth` below 0."""
    found = False
    for state in range(len(values)):
        found |= values[state] <= -depth
    return found


class _Recursion(NamedTuple):
    """What the loop reads and fills. A table with one step serves every step."""

    rewards: NDArray[Any]  # [h, s, a], and −inf for a missing action
    caps: NDArray[Any]  # [h]
    sign: int  # −1 if the model is chosen against the policy
    staged: bool  # whether the kernel has rows for each step
    fixed: bool  # whether `policy` is given
    probabilities: NDArray[Any]  # [h, s, a] of a given stochastic policy, or empty
    values: NDArray[Any]
    q: NDArray[Any]
    policy: IntArray
    scratch: NDArray[Any]  # the centred values, and then a backup for each row; zeros at first
    idle: int  # the last step if it would back up only zeros, or else −1


def _steps(kernel: Kernel, recursion: _Recursion, first_step: int, end_step: int) -> bool:
    """Plan the steps from `end_step` − 1 back to `first_step`. Was a value deep enough to blur?"""
    rewards, caps, sign, staged, fixed, probabilities, values, q, policy, scratch, idle = recursion
    _, states, actions = q.shape
    centred, backups, deep = scratch[:states], scratch[states:], False
    for h in range(end_step - 1, first_step - 1, -1):
        first = staged * h * states * actions
        last, low = first + states * actions, 0
        if h != idle:
            low = back_up_rows(kernel, values[h + 1], sign, centred, backups, first, last)
            deep |= low <= -DEPTH if sign > 0 else _reaches(values[h + 1], DEPTH)
        reward, cap = rewards[min(h, len(rewards) - 1)], caps[min(h, len(caps) - 1)]
        choose(backups[first:], low, sign, reward, cap, fixed, q[h], policy[h], values[h])
        if len(probabilities):
            _average(q[h], probabilities[min(h, len(probabilities) - 1)], values[h])
    return deep


_compiled_steps = jit(_steps)


def require_room(horizon: int, states: int, actions: int) -> int:
    """The horizon, if a plan of that length fits in memory."""
    horizon = validation.whole(horizon, "horizon")
    size = 8 * (horizon + 1) * (states * (actions + 2) + 1)
    validation.require_memory(size, f"a plan with horizon {horizon:,} and {states:,} states")
    return horizon


def solve(
    kernel: Kernel,
    entries: int,
    rewards: NDArray[Any],
    available: BoolArray,
    horizon: int,
    sign: int = 1,
    caps: NDArray[Any] | None = None,
    policy: IntArray | None = None,
    probabilities: NDArray[Any] | None = None,
    staged: bool = False,
    terminal: Terminal = None,
) -> Plan:
    """Run the recursion in the dtype of `rewards`, which go by [s, a] or by [h, s, a].

    A `staged` kernel has rows for each step, and `entries` counts them all. With a policy[h, s], or
    with probabilities[s, a] or [h, s, a], the values are those of that policy.
    """
    rewards = stored_steps(rewards)
    mixed = _NO_PROBABILITIES if probabilities is None else stored_steps(probabilities).copy()
    how = kernel, entries, available, horizon, sign, caps, policy, mixed, staged
    plan, is_blurred = _plan(rewards, terminal, *how)
    if not is_blurred or rewards.dtype.kind == "O":
        return plan

    def q_and_error(plan: Plan) -> tuple[FloatArray, float]:
        rounding = 2.3e-16 * (4 + 2 * math.sqrt(len(available)))
        spans = np.ptp(plan.values, axis=1).sum()
        return plan.q, 2 * getattr(kernel, "tolerance", rounding) * spans

    def with_floor(floor: float) -> tuple[FloatArray, float]:
        last = None if terminal is None else np.maximum(terminal, floor)
        return q_and_error(_plan(np.maximum(rewards, floor), last, *how)[0])

    paid = np.append(rewards[:, available], () if terminal is None else terminal)
    tried = floors(paid, horizon, plan.values.min())
    q, sources = restore_digits(*q_and_error(plan), with_floor, tried)
    if q is plan.q:
        return plan
    policy = q.argmax(axis=2) if policy is None else policy
    values, sources = (np.take_along_axis(x, policy[..., None], 2)[..., 0] for x in (q, sources))
    if probabilities is not None:
        values = (np.where(probabilities > 0, q, 0) * probabilities).sum(axis=2)
    return Plan(np.vstack([values, plan.values[horizon]]), q, policy, _floors=sources)


def _plan(
    rewards: NDArray[Any],
    terminal: Terminal,
    kernel: Kernel,
    entries: int,
    available: BoolArray,
    horizon: int,
    sign: int,
    caps: NDArray[Any] | None,
    policy: IntArray | None,
    probabilities: FloatArray,
    staged: bool,
) -> tuple[Plan, bool]:
    """The plan of `solve` with no regard for penalties, and whether they may have blurred it."""
    (states, actions), dtype = available.shape, rewards.dtype
    values = np.empty((horizon + 1, states), dtype)
    if terminal is None:
        values[horizon] = Fraction(0) if dtype.kind == "O" else 0.0
    else:
        values[horizon] = terminal
    q = np.empty((horizon, states, actions), dtype)
    chosen = np.empty((horizon, states), np.int64) if policy is None else policy
    stages = horizon if staged else 1
    recursion = _Recursion(
        np.ascontiguousarray(np.where(available, rewards, -np.inf)),
        _NO_CAP if caps is None else caps,
        sign,
        staged,
        policy is not None,
        probabilities,
        values,
        q,
        chosen,
        np.zeros(states + padded(stages * states * actions), dtype),
        horizon - 1 if terminal is None or not np.count_nonzero(terminal) else -1,
    )
    plan, entries = Plan(values, q, chosen), -(-entries // stages)  # of one backup
    if not is_compiled(kernel) or entries >= THREADED_FROM:
        return plan, _steps(callable_from_python(kernel, entries), recursion, 0, horizon)
    deep, end = False, horizon
    while end > 0:
        first = max(0, end - _ENTRIES_A_CALL // entries)
        deep, end = deep | _compiled_steps(kernel, recursion, first, end), first
    return plan, deep


def checked_terminal_values(given: ArrayLike | None, states: int, exact: bool = False) -> Terminal:
    """v_H[s], in Fractions if `exact`, or None if it is 0."""
    if given is None:
        return None
    floats = validation.terminal_values(given, states)
    if exact:
        return validation.rationals(np.asarray(given, dtype=object))
    return floats if np.count_nonzero(floats) else None


def model_rewards(
    confidence: ConfidenceSet, rewards: ArrayLike, exact: bool = False, horizon: int | None = None
) -> NDArray[Any]:
    """rewards[s, a], checked against a set that has one row for each pair.

    A planner that gives its horizon also gets rewards[h, s, a] and staged sets through.
    """
    require_set(confidence)
    pairs = confidence.available.shape
    if len(pairs) != 2 or pairs[0] != confidence.states:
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
