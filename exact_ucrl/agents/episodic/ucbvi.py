"""UCBVI: backward induction on the estimated model, with a bonus.

    Q_h(s, a) = min(r(s, a) + b + P̂(s, a)·V_{h+1}, clip),   V_h(s) = max_a Q_h(s, a).

The lecture has b = H·β(N(s, a)) and the clip H. That is not the bonus of Azar, Osband and Munos,
which is in `ucbvi_azar`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.episodic.ucbvi_neighbours import new_neighbour_learner, slots_for
from exact_ucrl.agents.parts.estimates import (
    Estimates,
    count,
    new_estimates,
    optimistic_reward,
    refresh,
)
from exact_ucrl.agents.parts.moments import average
from exact_ucrl.agents.parts.tables import (
    Tables,
    back_up,
    backward_step,
    choose_all,
    mean_of,
    new_tables,
)
from exact_ucrl.agents.parts.widths import (
    Width,
    fill_widths,
    new_width,
    parameters,
    simplified_bonus,
)
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.planning.ucbvi import bonus as lecture_bonus
from exact_ucrl.planning.ucbvi import clips
from exact_ucrl.sets.widths import visited_radius


@dataclass(frozen=True, repr=False)
class UCBVI(Algorithm):
    """UCBVI with the lecture's bonus, or with yours.

    Parameters
    ----------
    bonus
        A function whose parameters are chosen by name from `visits` (at least 1), `step`,
        `horizon`, `states`, `actions`, `episodes`, `delta`, and the `variance` (under the
        estimate) and `span` of the next step's values. Units are those of rewards in [0, 1]. It is
        added to the mean reward seen, so it must also cover the noise of unknown rewards.
    clip
        With your bonus, "q" clips Q at H − h, which is also the Q of an unvisited pair. "values" is
        the form of the UCBMQ experiment: Q is not clipped, V is clipped at H, and an unvisited pair
        has a uniform row, reward 0 and the bonus H − h.
    staged
        Keep counts for each step even on a model that is the same at every step.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> agent = eu.agents.UCBVI(bonus=lambda visits, span: span / visits**0.5)
    >>> eu.learn(eu.riverswim(), agent, episodes=2000).policy[0, 0].item()
    1
    """

    bonus: Callable[..., float] | None = None
    clip: str = "q"

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.choice(self.clip, ("q", "values"), "clip")
        if self.bonus is not None:
            parameters(self.bonus, "bonus")
        elif self.clip != "q":
            raise InputError("the lecture's bonus comes with its own clip: give bonus= as well")

    @property
    def note(self) -> str:
        if self.bonus is None:
            return "the lecture's bonus, not Azar's"
        return "the simplified bonus" if self.bonus is simplified_bonus else ""

    @property
    def normalised(self) -> bool:
        return self.bonus is not None

    @property
    def proved(self) -> bool:
        return self.bonus is None

    @property
    def theorems(self) -> tuple[str, ...]:
        return ("C",) if self.bonus is None else ()

    def start(self, problem: Problem) -> Any:
        bonus = None if self.bonus is None else new_width(self.bonus, "bonus", problem)
        if bonus and (slots := slots_for(problem, bonus)):
            return new_neighbour_learner(problem, bonus, slots, self.clip == "values")
        tables, estimates = new_tables(problem), new_estimates(problem, self.dense(problem))
        if bonus is None:
            caps = clips(problem.horizon, *problem.reward_range)
            return LectureLearner(tables, estimates, estimates.means.copy(), caps)
        bonuses = np.where(problem.available & ~problem.known, np.inf, 0.0).ravel()
        return BonusLearner(
            tables,
            estimates,
            bonus,
            np.tile(bonuses, problem.horizon),
            np.zeros(problem.states),
            np.zeros_like(tables.backups),
            self.clip == "values",
        )


class LectureLearner(NamedTuple):
    """In the user's units, as in the planner `ucbvi`."""

    tables: Tables
    estimates: Estimates
    rewards: FloatArray  # r + b, by row
    caps: FloatArray

    def plan(self, start: int, whole: bool) -> Any:
        tables, estimates = self.tables, self.estimates
        horizon, states, _ = tables.q.shape
        choices = len(estimates.visits) // states  # of a state, in the union bound
        for row in estimates.changed[: refresh(estimates)]:
            visits = estimates.visits[row]
            radius = visited_radius(visits, states, choices, estimates.delta, estimates.scale)
            bonus = lecture_bonus(min(radius, 2.0), horizon, estimates.low, estimates.high)
            self.rewards[row] = optimistic_reward(estimates, row) + bonus
        kernel = estimates.counts.expectation()
        for step in range(horizon - 1, -1, -1):
            backward_step(
                tables, kernel, self.rewards, step, step * estimates.stride, self.caps[step]
            )
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        count(self.estimates, step, state, action, reward, following)


class BonusLearner(NamedTuple):
    tables: Tables
    estimates: Estimates
    bonus: Width
    bonuses: FloatArray  # [h·S·A + s·A + a]; infinite before a visit
    squares: FloatArray  # scratch space, by state
    variances: FloatArray  # by row
    clip_values: bool

    def plan(self, start: int, whole: bool) -> Any:
        tables, estimates = self.tables, self.estimates
        horizon, states, actions = tables.q.shape
        pairs, kernel = states * actions, estimates.counts.expectation()
        on_values = self.bonus.uses_variance or self.bonus.uses_span
        for row in estimates.changed[: refresh(estimates)]:
            if not on_values:
                _update_row(self, row)
        for step in range(horizon - 1, -1, -1):
            first, h = step * estimates.stride, np.uintp(step)
            least = back_up(tables, kernel, step, first)
            if on_values:
                _update_step(self, kernel, step)
            clip_q = unvisited = float(horizon - step)
            if self.clip_values:
                clip_q, unvisited = np.inf, unvisited + least + average(tables.centred)
            q = tables.q[h].flat
            for pair in range(pairs):
                row, bonus = np.uintp(first + pair), self.bonuses[np.uintp(step * pairs + pair)]
                worth = estimates.means[row] + bonus + (tables.backups[row] + least)
                q[pair] = min(worth, clip_q) if bonus < np.inf else unvisited
            choose_all(tables, step)
            if self.clip_values:
                for state in range(states):
                    tables.values[h, state] = min(tables.values[h, state], horizon)
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        count(self.estimates, step, state, action, reward, following)


@inline
def _update_row(learner: BonusLearner, row: int) -> None:
    """A row's bonus at its own step, or at every step if the counts are pooled."""
    horizon, states, actions = learner.tables.q.shape
    pairs, visits = states * actions, learner.estimates.visits[row : row + 1]
    steps, out = 1 if learner.estimates.stride else horizon, learner.bonuses[row:]
    fill_widths(learner.bonus, visits, visits, 0.0, row % pairs, row // pairs, steps, out, pairs)


@inline
def _update_step(learner: BonusLearner, kernel: Any, step: int) -> None:
    """The bonuses of one step, just after its backup."""
    tables, squares, variances = learner.tables, learner.squares, learner.variances
    pairs, first = tables.q.shape[1] * tables.q.shape[2], step * learner.estimates.stride
    span = 0.0
    for state in range(len(squares)):
        span, squares[state] = max(span, tables.centred[state]), tables.centred[state] ** 2
    if learner.bonus.uses_variance:
        mean_of(kernel, squares, variances, first, first + pairs)
        for row in range(np.uintp(first), np.uintp(first + pairs)):
            # A variance of 0 must stay 0: the root of its rounding error would be 1e-8.
            variance = variances[row] - tables.backups[row] ** 2
            variances[row] = variance if variance > 2e-15 * variances[row] else 0.0
    visits, out = learner.estimates.visits[first : first + pairs], learner.bonuses[step * pairs :]
    fill_widths(learner.bonus, visits, variances[first:], span, 0, step, 1, out, 0)
