"""An interval on the optimal value from a log, and a policy that is safe to follow.

The interval comes from `values`, whose balls need hold only the mean of v*. A policy that is chosen
from the log needs a set that holds the true model: extended value iteration with its worst model
and the lower rewards gives the pessimistic policy, and a value that this policy truly earns.
"""

import bisect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.log import Log
from exact_ucrl.models.mdp import MDP
from exact_ucrl.offline.confidence import chosen_preset, confidence_set
from exact_ucrl.offline.costs import uncertainty_costs
from exact_ucrl.offline.display import Bounds, by_step_and_state, down, draw_intervals, several, up
from exact_ucrl.offline.policy import PolicyBounds
from exact_ucrl.offline.returns import logged_return
from exact_ucrl.offline.rewards import RewardBounds, range_of, reward_bounds
from exact_ucrl.offline.task import Start, Task
from exact_ucrl.offline.values import Side, value_bounds
from exact_ucrl.output.text import printable
from exact_ucrl.planning.extended import extended_value_iteration
from exact_ucrl.planning.recursion import Plan
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.presets import Preset
from exact_ucrl.sets.widths import chernoff_divergence, l1_radius

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from exact_ucrl.planning.stationary import StationaryPlan

VACUOUS_SHARE = 0.9
_ASCENT_SECONDS = 0.1


def _first(enough: Callable[[int], object]) -> int:
    """The least number of visits that is enough."""
    return bisect.bisect_left(range(2**62), True, lo=1, key=lambda visits: bool(enough(visits)))


@dataclass(frozen=True, eq=False, repr=False)
class LogPlan(Bounds):
    """What a log shows about the best policy.

    `optimal`, `logged_return` and the pair `lower`, `upper` each hold with probability 1 − δ, if
    the plan is `guaranteed`.

    Attributes
    ----------
    optimal
        The interval (low, high) on v* at the start.
    optimal_values
        Its two ends [h, s] at every step and state.
    pessimistic
        The best plan against the worst model of `confidence`, a set that holds the true model.
    lower
        What the pessimistic policy is sure to earn from the start.
    optimistic, upper
        The plan for the best model of that set, and its wider upper bound on v*.
    logged_return
        An interval on the mean return of the policy that wrote the log, or None.
    guaranteed, doubts
        Whether the bounds are a guarantee, and what must still be given for one.
    """

    ends: tuple[Side, Side]
    preset: Preset
    rewards: RewardBounds
    time_limit: float | None

    @property
    def log(self) -> Log:
        return self.task.log

    @property
    def horizon(self) -> int:
        return self.task.horizon

    @property
    def delta(self) -> float:
        return self.task.delta

    @property
    def start(self) -> FloatArray:
        return self.task.start

    @property
    def trivial(self) -> tuple[float, float]:
        """The interval that needs no data."""
        return self.task.trivial

    @property
    def optimal(self) -> tuple[float, float]:
        return self.ends[0].at_start, self.ends[1].at_start

    @property
    def optimal_values(self) -> tuple[FloatArray, FloatArray]:
        return self.ends[0].values, self.ends[1].values

    @property
    def share(self) -> float:
        """The width of `optimal` over that of the trivial interval."""
        return self.task.share(self.optimal)

    @property
    def vacuous(self) -> bool:
        return self.share >= VACUOUS_SHARE

    @cached_property
    def logged_return(self) -> tuple[float, float] | None:
        return logged_return(self.task)

    @cached_property
    def confidence(self) -> ConfidenceSet:
        return confidence_set(self.log, self.preset, self._set_delta)

    @cached_property
    def pessimistic(self) -> Plan:
        rewards = self.rewards.lower
        worst = extended_value_iteration(self.confidence, rewards, self.horizon, sense="min")
        return Plan(worst.values, worst.q, _prefer_visited(worst, self.log.visits > 0))

    @cached_property
    def lower(self) -> float:
        return self.task.at_start(self.pessimistic.values[0], -1, self.task.start_radius)

    @cached_property
    def optimistic(self) -> Plan:
        return extended_value_iteration(self.confidence, self.rewards.upper, self.horizon)

    @cached_property
    def upper(self) -> float:
        return self.task.at_start(self.optimistic.values[0], 1, self.task.start_radius)

    @property
    def _l1_set(self) -> L1Set | None:
        """The set, if it is the lecture's."""
        is_l1 = self.preset.family == "l1"
        return self.confidence if is_l1 and isinstance(self.confidence, L1Set) else None

    @cached_property
    def ucbvi(self) -> float | None:
        """UCBVI's value at `start`, for the L1 set."""
        from exact_ucrl.planning.ucbvi import ucbvi

        if (balls := self._l1_set) is None:
            return None
        plan = ucbvi(balls, self.rewards.upper, self.horizon, self.rewards.span)
        return float(self.start @ plan.values[0])

    @cached_property
    def ucrl(self) -> "StationaryPlan | None":
        """UCRL's bracket at `start`, for the L1 set. On a large model it needs a time limit."""
        from exact_ucrl.planning.stationary import stationary_ucrl

        if (balls := self._l1_set) is None or (balls.sparse and self.time_limit is None):
            return None
        problem = balls, self.rewards.upper, self.horizon, self.start
        if self.time_limit is None:
            return stationary_ucrl(*problem, time_limit=_ASCENT_SECONDS, node_limit=0)
        return stationary_ucrl(*problem, time_limit=self.time_limit)

    @cached_property
    def optimal_costs(self) -> FloatArray:
        """What the uncertainty of each pair [s, a] adds to the width of `optimal`."""
        return uncertainty_costs(self.log, self.optimal_values, self.ends[1].policy, self.start)

    @cached_property
    def costs(self) -> FloatArray:
        """What it adds to the width from `lower` to `upper`."""
        ends = self.pessimistic.values, self.optimistic.values
        return uncertainty_costs(self.log, ends, self.optimistic.policy, self.start)

    def costliest(self, count: int = 10, optimal: bool = False) -> list[tuple[int, int]]:
        """The indices (s, a) of the greatest `costs`, or `optimal_costs`, the worst first."""
        if not count:
            return []
        costs = self.optimal_costs if optimal else self.costs
        worst = pd.Series(costs.ravel()).nlargest(count)
        return [divmod(pair, costs.shape[1]) for pair in worst.index[worst > 0].tolist()]

    @property
    def pairs(self) -> int:
        """The number of pairs that have to be learned."""
        return int(np.count_nonzero(self.log.learned))

    @property
    def _set_delta(self) -> float:
        return self.task.model_delta - self.rewards.delta

    @cached_property
    def informative_visits(self) -> int:
        """The visits after which a pair's row of `confidence` is less than the whole simplex."""
        (states, actions), left = self.log.available.shape, self._set_delta
        return _first(lambda visits: self.preset.informs(visits, states, actions, left))

    @property
    def informative_pairs(self) -> int:
        return int(np.count_nonzero(self.log.visits >= self.informative_visits))

    @property
    def tenth_visits(self) -> int:
        """The visits to every pair that bring L1 balls to a tenth of the trivial width."""
        (states, actions), left = self.log.available.shape, self._set_delta

        def share(visits: int) -> float:
            # With k steps to go the values span at most k ranges, of which one step can add βk.
            width = l1_radius(visits, states, actions, left) * (self.horizon - 1) / 2
            if self.rewards.source == "log":
                pairs = states * actions
                width += np.sqrt(2 * chernoff_divergence(visits, pairs, self.rewards.delta))
            return width

        return _first(lambda visits: share(visits) <= 0.1)

    def to_frame(self) -> pd.DataFrame:
        """A row for each step and state, with its bounds and both policies' actions."""
        actions = np.array(self.log.action_labels, object)
        return by_step_and_state(
            self.task,
            lower=self.pessimistic.values,
            upper=self.optimistic.values,
            pessimistic_action=actions[self.pessimistic.policy],
            optimistic_action=actions[self.optimistic.policy],
            optimal_lower=self.optimal_values[0],
            optimal_upper=self.optimal_values[1],
        )

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        kind: str = "intervals",
        *,
        policies: Mapping[str, PolicyBounds] | None = None,
    ) -> "Figure":
        """Draw the main states' intervals on v*, beside those of named `policies`, to `path`."""
        intervals = {"the best policy, v*": self.optimal_values}
        for name, bounds in (policies or {}).items():
            intervals[name] = bounds.lower_values, bounds.upper_values
        return draw_intervals(self.task, intervals, path, kind)

    def _why_wide(self) -> list[str]:
        if self.rewards.source == "none":
            return ["Without rewards, no number of rows narrows it."]
        if self.share <= 0.1:
            return []
        low, high = (self.start @ end[0] for end in self.optimal_values)
        of_start = 1 - self.task.share((low, high)) / self.share
        if of_start > 0.3:
            return [
                f"{of_start:.0%} of its width is there because the start is known only from "
                f"{several(self.log.episodes or 0, 'episode')}; --start removes that."
            ]
        if (untried := self.pairs - self.log.pairs_seen) > 0:
            return [
                f"The log never tries {untried:,} of the {self.pairs:,} state-action pairs, "
                "and those may be as good or as bad as the range allows."
            ]
        return []

    def summary(self) -> list[str]:
        """Lines of text: what v* is, its interval, whether that is a guarantee, and its width."""
        subject = "The interval is vacuous: it" if self.vacuous else "The interval"
        steps, (low, high) = several(self.horizon, "step"), self.trivial
        return [
            f"v* is the expected total reward of the best policy over {steps}.",
            f"{down(self.optimal[0])} ≤ v* ≤ {up(self.optimal[1])}",
            *self._standing(),
            f"{subject} is {self.share:.1%} as wide as [{low:.6g}, {high:.6g}], "
            "which needs no data.",
            *self._why_wide(),
        ]

    def __repr__(self) -> str:
        low, high = self.optimal
        return (
            f"LogPlan(optimal=({low:.6g}, {high:.6g}), lower={self.lower:.6g}, "
            f"guaranteed={self.guaranteed})"
        )

    def __str__(self) -> str:
        lines = [*self.summary(), f"The pessimistic policy earns at least {down(self.lower)}."]
        return "\n".join(map(printable, lines))


def estimated_model(
    log: Log, horizon: int, delta: float, reward_range: tuple[float, float] | None
) -> tuple[MDP, float]:
    """The estimate with the upper rewards, and what is left of `delta` for the transitions."""
    delta = validation.failure_probability(delta)
    rewards = reward_bounds(log, range_of(log, reward_range), delta)
    model = MDP(
        L1Set.from_counts(log.counts, delta, available=log.available, known=log.known).estimate,
        rewards.upper,
        horizon,
        log.initial,
        available=log.available,
        known=log.known,
        reward_range=rewards.span,
        state_labels=log.state_labels,
        action_labels=log.action_labels,
    )
    return model, delta - rewards.delta


def _prefer_visited(plan: Plan, visited: BoolArray) -> IntArray:
    """Break ties for an action that the log shows: the others may not even exist."""
    policy = plan.policy.copy()
    steps, states = np.nonzero(~np.take_along_axis(visited.T, policy, axis=0) & visited.any(axis=1))
    tied = visited[states] & (plan.q[steps, states] >= plan.values[steps, states, None])
    policy[steps, states] = np.where(tied.any(axis=1), tied.argmax(axis=1), policy[steps, states])
    return policy


def plan_from_log(
    log: Log,
    horizon: int,
    delta: float = 0.05,
    *,
    reward_range: tuple[float, float] | None = None,
    start: Start = None,
    confidence: str | None = None,
    time_limit: float | None = None,
) -> LogPlan:
    """Bound the optimal value from a log, and find a policy with a sure value.

    Parameters
    ----------
    log
        What `load_counts` returns.
    horizon
        The number of steps.
    delta
        The probability that a bound may fail.
    reward_range
        The least and greatest single reward, seen or not.
    start
        A state's label, a list of labels that are equally likely, or a mapping from labels to
        probabilities. By default it is the distribution of which the log's episodes are a sample.
    confidence
        The set for the pessimistic and optimistic policies: ``"l1"``, ``"bernstein"``,
        ``"chernoff"``, ``"kl"``, or ``"support"`` for a log that was loaded with one. The interval
        `optimal` does not depend on it.
    time_limit
        The seconds for closing UCRL's bracket, `ucrl`. By default there is no search.

    Examples
    --------
    >>> from exact_ucrl import load_counts
    >>> rows = {"s": [0, 0], "a": [0, 1], "next_s": [0, 0], "r": [0, 1], "count": [5000, 5000]}
    >>> log = load_counts(rows, states=1, actions=2)
    >>> plan = plan_from_log(log, 4, reward_range=(0, 1), start=0)
    >>> plan.guaranteed, [round(end, 2) for end in plan.optimal]
    (True, [3.99, 4.0])
    """
    task = Task.checked(log, horizon, delta, reward_range, start)
    preset = chosen_preset(log, confidence)
    rewards = reward_bounds(log, task.reward_range, task.model_delta)
    plan = LogPlan(task, value_bounds(task), preset, rewards, time_limit)
    if time_limit is not None:
        _ = plan.ucrl  # a search that was asked for runs now, and refuses a bad limit now
    return plan
