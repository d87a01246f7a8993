"""An interval on the value of the user's own policy, from a log."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.log import Log
from exact_ucrl.offline.display import (
    Bounds,
    by_step_and_state,
    down,
    draw_intervals,
    not_given_in,
    several,
    up,
)
from exact_ucrl.offline.task import Start, Task, index_of
from exact_ucrl.offline.values import value_bounds
from exact_ucrl.output.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class PolicyBounds(Bounds):
    """lower ≤ the policy's value ≤ upper, with probability 1 − δ if it is `guaranteed`.

    Attributes
    ----------
    lower, upper
        The interval at the start.
    lower_values, upper_values
        The intervals [h, s] at every step and state, which hold together with it.
    independent
        Whether the policy was declared not to depend on the log.
    open_states
        The number of states in which the policy is not given at some step, and may do anything.
    guaranteed, doubts
        Whether the interval is a guarantee, and what must still be given for one.
    """

    lower: float
    upper: float
    lower_values: FloatArray
    upper_values: FloatArray
    independent: bool
    open_states: int

    def to_frame(self) -> pd.DataFrame:
        """A row for each step and state, with its interval."""
        return by_step_and_state(self.task, lower=self.lower_values, upper=self.upper_values)

    def plot(self, path: str | os.PathLike[str] | None = None, kind: str = "intervals") -> "Figure":
        """Draw the intervals of the main states at the first step, and save that to `path`."""
        intervals = {"the policy": (self.lower_values, self.upper_values)}
        return draw_intervals(self.task, intervals, path, kind)

    def __repr__(self) -> str:
        return (
            f"PolicyBounds(lower={self.lower:.6g}, upper={self.upper:.6g}, "
            f"guaranteed={self.guaranteed})"
        )

    def __str__(self) -> str:
        lines = [
            f"Over {several(self.task.horizon, 'step')}, the policy's expected total reward is "
            f"between {down(self.lower)} and {up(self.upper)}.",
            *self._standing(),
        ]
        if self.independent:
            lines.append("This takes the policy to have been fixed before the log was seen.")
        if self.open_states:
            lines.append(f"The policy {not_given_in(self.open_states)}.")
        return "\n".join(map(printable, lines))


def _padded(task: Task, table: FloatArray, name: str, shape: tuple[int, ...]) -> FloatArray:
    """[h, s, a] from [s, a] or [h, s, a], which may stop before the unseen state and the end."""
    log = task.log
    states, actions = log.available.shape
    own = log.own_states
    sizes = {states, own, log.states_seen if "states" in log.doubts else own}
    steps = table.shape[:-2]
    if steps not in ((), (task.horizon,)) or table.ndim < 2 or table.shape[-2] not in sizes:
        raise InputError(
            f"{name} has shape {shape}, and the log has {own:,} states, in the order of its "
            f"state_labels, over {task.horizon:,} steps. load_counts(states=) adds those not seen"
        )
    if table.shape[-1] != actions:
        raise InputError(
            f"{name} has {table.shape[-1]:,} actions, and the log {actions:,}. "
            "load_counts(actions=) adds those not seen"
        )
    padded = np.full((*steps, states, actions), np.nan)
    padded[..., : table.shape[-2], :] = table
    if log.has_end:
        padded[..., -1, :] = np.nan
    lacking = (padded > 0) & ~log.available
    if lacking.any():
        *_, state, action = np.argwhere(lacking)[0]
        raise InputError(
            f"{name} takes action {log.action_labels[action]!r} in state "
            f"{log.state_labels[state]!r}, which does not have it"
        )
    return padded


def _from_actions(task: Task, policy: ArrayLike | Mapping[Any, Any]) -> FloatArray:
    log, actions = task.log, task.log.available.shape[1]
    if isinstance(policy, Mapping):
        states = index_of(log.state_labels, policy, "a state of the policy", "states")
        chosen = index_of(log.action_labels, policy.values(), "an action of the policy", "actions")
        table = np.full(log.available.shape, np.nan)
        table[states] = np.equal.outer(chosen, np.arange(actions))
        return _padded(task, table, "policy", table.shape)
    given = validation.finite(policy, "policy")
    wrong = (given < 0) | (given >= actions) | (given != np.floor(given))
    validation.refuse(wrong, np.asarray(policy), "policy", f"an action from 0 to {actions - 1}")
    return _padded(task, np.equal.outer(given, np.arange(actions)), "policy", given.shape)


def _from_probabilities(task: Task, probabilities: ArrayLike) -> FloatArray:
    given = validation.numeric(probabilities, "probabilities").astype(np.float64)
    table = _padded(task, given, "probabilities", given.shape)
    not_given = np.isnan(given).all(axis=-1, keepdims=True)
    validation.refuse(~(given >= 0) & ~not_given, given, "probabilities", "a probability")
    sums = table.sum(axis=-1)
    for index in np.argwhere(np.abs(sums - 1) > 1e-5)[:1]:
        place = validation.entry("probabilities", index)
        raise InputError(f"{place} sums to {sums[tuple(index)]:.10g}, not 1")
    return table / sums[..., None]


def policy_bounds(
    log: Log,
    horizon: int,
    policy: ArrayLike | Mapping[Any, Any] | None = None,
    *,
    probabilities: ArrayLike | None = None,
    delta: float = 0.05,
    reward_range: tuple[float, float] | None = None,
    start: Start = None,
    independent: bool = False,
) -> PolicyBounds:
    """Bound the value of a given policy from a log.

    By default the bounds hold for all policies at once, so the policy may have been learned or
    picked with the help of this log, and any number of policies may be compared.

    Parameters
    ----------
    log
        What `load_counts` returns.
    horizon
        The number of steps.
    policy
        Actions pi[s] or pi[h, s], indexed as ``log.state_labels`` and ``log.action_labels`` are, or
        a mapping from the labels of states to those of actions.
    probabilities
        In place of `policy`, pi[s, a] or pi[h, s, a]. In a state that is left out of a mapping, or
        whose row is NaN, the policy may take any action.
    delta, reward_range, start
        As for `plan_from_log`.
    independent
        Whether the policy was fixed before the log was seen. That gives a narrower interval, which
        holds for this one policy.

    Examples
    --------
    >>> from exact_ucrl import load_counts
    >>> rows = {"s": [0, 0], "a": [0, 1], "next_s": [0, 0], "r": [0, 1], "count": [5000, 5000]}
    >>> log = load_counts(rows, states=1, actions=2)
    >>> bounds = policy_bounds(log, 4, probabilities=[[0.5, 0.5]], reward_range=(0, 1), start=0)
    >>> 1.9 < bounds.lower < 2 < bounds.upper < 2.1
    True
    """
    task = Task.checked(log, horizon, delta, reward_range, start)
    if policy is None and probabilities is not None:
        table = _from_probabilities(task, probabilities)
    elif policy is not None and probabilities is None:
        table = _from_actions(task, policy)
    else:
        raise InputError("give either policy or probabilities")
    not_given = (np.isnan(table[..., 0]) & log.learned.any(axis=1)).reshape(-1, len(task.start))
    by_step = np.broadcast_to(table, (task.horizon, *log.available.shape))
    lower, upper = value_bounds(task, by_step, bool(independent))
    open_states = int(not_given.any(axis=0).sum())
    ends = lower.at_start, upper.at_start, lower.values, upper.values
    return PolicyBounds(task, *ends, bool(independent), open_states)
