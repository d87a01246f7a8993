"""UCBVI: backward induction on the estimated model, with a bonus.

    Q_h(s, a) = min(r(s, a) + b + P̂(s, a)·V_{h+1}, clip),   V_h(s) = max_a Q_h(s, a).

The lecture has b = H·β(N(s, a)) and the clip H. That is not the bonus of Azar, Osband and Munos,
which is in `ucbvi_azar`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.backward import backward_pass
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import (
    Estimates,
    average,
    new_estimates,
    optimistic_reward,
    refresh,
    row_of,
    span_of,
)
from exact_ucrl.agents.parts.tables import Tables, new_tables, steps_left
from exact_ucrl.agents.problem import Problem
from exact_ucrl.agents.widths import Width, new_width, parameters, simplified_bonus, width_at
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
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

    References
    ----------
    The lecture, as written out in `reference.ucbvi`. It takes the name from Azar, Osband and Munos
    (2017), "Minimax regret bounds for reinforcement learning".

    "values" follows the code of Ménard, Domingues, Shang and Valko (2021), "UCB momentum
    Q-learning: correcting the bias without forgetting".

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

    def start(self, problem: Problem) -> "LectureLearner | BonusLearner":
        tables, estimates = new_tables(problem), new_estimates(problem, self.dense(problem))
        if self.bonus is None:
            caps = clips(problem.horizon, *problem.reward_range)
            return LectureLearner(
                tables, estimates, estimates.means.copy(), np.zeros(problem.rows), caps
            )
        width = new_width(self.bonus, "bonus", problem)
        bonuses = np.where(problem.available & ~problem.known, np.inf, 0.0).ravel()
        bonuses, unvisited = np.tile(bonuses, (problem.horizon, 1)), steps_left(problem)
        return BonusLearner(tables, estimates, width, bonuses, unvisited, self.clip == "values")


@with_defaults
class LectureLearner(NamedTuple):
    """In the user's units, as in the planner `ucbvi`."""

    tables: Tables
    estimates: Estimates
    rewards: FloatArray  # by row
    bonuses: FloatArray  # by row
    clips: FloatArray  # by step

    def plan(self, start: int) -> float:
        estimates = self.estimates
        horizon, states, _ = self.tables.q.shape
        choices = len(estimates.visits) // states  # of a state, in the union bound
        for row in estimates.changed[: refresh(estimates)]:
            visits = estimates.visits[row]
            beta = visited_radius(visits, states, choices, estimates.delta, estimates.scale)
            self.rewards[row] = optimistic_reward(estimates, row)
            self.bonuses[row] = (estimates.high - estimates.low) * horizon * min(beta, 2.0)
        backward_pass(self, estimates.counts.expectation(), self.rewards, np.inf)
        return 0.0

    def bonus(self, step: int, row: int) -> float:
        return self.bonuses[row]

    def clip(self, step: int, q: float, last_q: float) -> float:
        return min(q, self.clips[step])


@with_defaults
class BonusLearner(NamedTuple):
    tables: Tables
    estimates: Estimates
    width: Width
    bonuses: FloatArray  # [h, s·A + a]; infinite before a visit
    unvisited: FloatArray  # by step: the Q of a pair with an infinite bonus
    clips_values: bool

    def plan(self, start: int) -> float:
        estimates, width = self.estimates, self.width
        horizon, pairs = self.bonuses.shape
        reads_values = width.uses_variance or width.uses_span
        for row in estimates.changed[: refresh(estimates)]:
            visits = estimates.visits[row]
            if visits > 0 and not reads_values:
                own_step, pair = divmod(row, pairs)  # a pooled row serves every step
                for step in range(own_step, own_step + 1 if estimates.stride else horizon):
                    self.bonuses[step, pair] = width_at(width, row, step, visits, 0.0, 0.0)
        backward_pass(self, estimates.counts.expectation(), estimates.means, horizon)
        return 0.0

    def before_step(self, step: int) -> None:
        estimates, width, next_values = self.estimates, self.width, self.tables.values[step + 1]
        horizon, pairs = self.bonuses.shape
        if self.clips_values:  # reward 0, the bonus H − h, and a uniform row
            self.unvisited[step] = horizon - step + average(next_values)
        if width.uses_variance or width.uses_span:
            first, span = row_of(estimates, step, 0, 0), span_of(next_values)
            for pair in range(pairs):
                row, visits = first + pair, estimates.visits[first + pair]
                if visits > 0:
                    variance = estimates.counts.variance(row, next_values)
                    self.bonuses[step, pair] = width_at(width, row, step, visits, variance, span)

    def bonus(self, step: int, row: int) -> float:
        return self.bonuses[step][row - row_of(self.estimates, step, 0, 0)]

    def clip(self, step: int, q: float, last_q: float) -> float:
        unvisited = self.unvisited[step]
        return min(q, np.inf if self.clips_values & (q < np.inf) else unvisited)
