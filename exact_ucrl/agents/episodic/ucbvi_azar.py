"""UCBVI of Azar, Osband and Munos (2017), in which Q never rises from one episode to the next.

    Q = min(the last episode's Q, H, r + P̂·V + b),   and H at a pair without visits.

With L = log(5·S·A·H·K/δ), b is `hoeffding_bonus` or `bernstein_bonus`. The learner works in the
user's units, so it multiplies b by the length of the reward range.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.backward import backward_pass
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import (
    Estimates,
    count,
    new_estimates,
    optimistic_reward,
    refresh,
    row_of,
)
from exact_ucrl.agents.parts.tables import Tables, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.planning.ucbvi import clips


@dataclass(frozen=True, repr=False)
class UCBVIHoeffding(Algorithm):
    """UCBVI-CH of Azar, Osband and Munos, with their constants.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    Azar, Osband and Munos (2017), "Minimax regret bounds for reinforcement learning", Algorithms 1
    to 3. They were read in a restatement, and not in the paper.
    """

    needs_episodes = True
    normalised = False
    proved = True
    note = "Azar et al.'s bonus"
    bernstein: ClassVar[bool] = False

    def start(self, problem: Problem) -> "Learner":
        assert problem.episodes is not None
        tables = new_tables(problem, clips(problem.horizon, *problem.reward_range))
        estimates = new_estimates(problem, self.dense(problem))
        events = 5 * problem.rows * problem.horizon * problem.episodes
        log = math.log(events) - math.log(problem.shared_delta)
        arrivals = np.zeros((problem.horizon, problem.states))
        corrections = np.full_like(arrivals, problem.horizon**2)
        rewards = estimates.means.copy()
        return Learner(tables, estimates, rewards, arrivals, corrections, log, self.bernstein)


@dataclass(frozen=True, repr=False)
class UCBVIBernstein(UCBVIHoeffding):
    """UCBVI-BF of Azar, Osband and Munos, with their constants.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    Azar, Osband and Munos (2017), "Minimax regret bounds for reinforcement learning", Algorithms 1,
    2 and 4. They were read in a restatement, and not in the paper.
    """

    bernstein = True


@inline
def hoeffding_bonus(visits: float, horizon: int, log: float) -> float:
    """7HL/sqrt(N)."""
    return 7 * horizon * log / math.sqrt(visits)


@inline
def bernstein_bonus(
    visits: float, horizon: int, log: float, variance: float, correction: float
) -> float:
    """sqrt(8L·Var/N) + 14HL/(3N) + sqrt(8·c/N), with c the mean of `variance_correction`."""
    roots = math.sqrt(8 * log * variance / visits) + math.sqrt(8 * correction / visits)
    return roots + 14 * horizon * log / (3 * visits)


@inline
def variance_correction(
    arrivals: float, states: int, actions: int, horizon: int, log: float
) -> float:
    """min(100²·H³·S²·A·L²/N′, H²), where N′ counts the visits to a state at one step."""
    needed = (100.0 * states * log) ** 2 * horizon * actions
    return float(horizon) ** 2 * needed / max(arrivals, needed)


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    rewards: FloatArray  # by row
    arrivals: FloatArray  # N′[h, s]: how often step h led to s
    corrections: FloatArray  # [h, s]: the `variance_correction` of that count
    log: float
    bernstein: bool

    def plan(self, start: int) -> float:
        estimates = self.estimates
        for row in estimates.changed[: refresh(estimates)]:
            self.rewards[row] = optimistic_reward(estimates, row)
        backward_pass(self, estimates.counts.expectation(), self.rewards, np.inf)
        return 0.0

    def bonus(self, step: int, row: int) -> float:
        estimates, horizon = self.estimates, len(self.arrivals)
        visits, unit = estimates.visits[row], estimates.high - estimates.low
        if visits == 0:
            return np.inf if estimates.learned[row] else 0.0
        if self.bernstein:
            variance = estimates.counts.variance(row, self.tables.values[step + 1]) / unit**2
            correction = estimates.counts.mean(row, self.corrections[step])
            bonus = bernstein_bonus(visits, horizon, self.log, variance, correction)
        else:
            bonus = hoeffding_bonus(visits, horizon, self.log)
        return estimates.scale * unit * bonus

    def clip(self, step: int, q: float, last_q: float) -> float:
        return min(q, last_q)  # which starts at H

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        estimates = self.estimates
        horizon, states, actions = self.tables.q.shape
        count(estimates, row_of(estimates, step, state, action), state, reward, next_state)
        self.arrivals[step, next_state] += 1
        self.corrections[step, next_state] = variance_correction(
            self.arrivals[step, next_state], states, actions, horizon, self.log
        )
