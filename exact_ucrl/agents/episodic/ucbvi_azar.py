"""UCBVI of Azar, Osband and Munos (2017), in which Q never rises from one episode to the next.

    Q = min(the last episode's Q, H, r + P̂·V + b),   and H at a pair without visits.

With L = log(5·S·A·H·K/δ), b is `hoeffding_bonus` or `bernstein_bonus`. The learner works in the
user's units, so it multiplies b by the length of the reward range.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.estimates import (
    Estimates,
    count,
    new_estimates,
    optimistic_reward,
    refresh,
)
from exact_ucrl.agents.parts.tables import (
    Tables,
    back_up,
    choose_all,
    mean_of,
    new_tables,
)
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.planning.ucbvi import clips


@dataclass(frozen=True, repr=False)
class UCBVIHoeffding(Algorithm):
    """UCBVI-CH of Azar, Osband and Munos, with the paper's constants.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.
    """

    needs_episodes = True
    normalised = False
    proved = True
    note = "Azar et al.'s bonus"
    bernstein: ClassVar[bool] = False

    def start(self, problem: Problem) -> Any:
        assert problem.episodes is not None
        tables = new_tables(problem, clips(problem.horizon, *problem.reward_range))
        estimates = new_estimates(problem, self.dense(problem))
        events = 5 * problem.rows * problem.horizon * problem.episodes
        log = math.log(events) - math.log(problem.shared_delta)
        unvisited = np.where(estimates.learned, np.inf, 0.0)
        shared = tables, estimates, estimates.means.copy(), unvisited, log
        if not self.bernstein:
            return HoeffdingLearner(*shared)
        by_state = np.zeros((problem.horizon, problem.states)), np.zeros(problem.states)
        return BernsteinLearner(*shared, *by_state, tables.backups.copy(), tables.backups.copy())


@dataclass(frozen=True, repr=False)
class UCBVIBernstein(UCBVIHoeffding):
    """UCBVI-BF of Azar, Osband and Munos, with the paper's constants.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.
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


@inline
def _lower_q(learner: Any, step: int, least: float) -> None:
    """Q = min(Q, r + P̂·V + b) at one step, just after its backup."""
    tables, first = learner.tables, step * learner.estimates.stride
    q = tables.q[np.uintp(step)].flat
    for pair in range(tables.q.shape[1] * tables.q.shape[2]):
        row = np.uintp(first + pair)
        worth = learner.rewards[row] + (tables.backups[row] + least) + learner.bonuses[row]
        q[pair] = min(worth, q[pair])
    choose_all(tables, step)


class HoeffdingLearner(NamedTuple):
    tables: Tables
    estimates: Estimates
    rewards: FloatArray  # by row
    bonuses: FloatArray  # by row; infinite before a visit
    log: float

    def plan(self, start: int, whole: bool) -> Any:
        estimates, horizon = self.estimates, len(self.tables.q)
        factor = estimates.scale * (estimates.high - estimates.low)
        for row in estimates.changed[: refresh(estimates)]:
            self.rewards[row] = optimistic_reward(estimates, row)
            if estimates.visits[row] > 0:
                self.bonuses[row] = factor * hoeffding_bonus(
                    estimates.visits[row], horizon, self.log
                )
        kernel = estimates.counts.expectation()
        for step in range(horizon - 1, -1, -1):
            _lower_q(self, step, back_up(self.tables, kernel, step, step * estimates.stride))
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        count(self.estimates, step, state, action, reward, following)


class BernsteinLearner(NamedTuple):
    tables: Tables
    estimates: Estimates
    rewards: FloatArray
    bonuses: FloatArray
    log: float
    arrivals: FloatArray  # [h, s]: how often step h led to s
    function: FloatArray  # scratch space, by state
    squares: FloatArray  # by row: the mean under P̂ of the next value squared
    corrections: FloatArray  # by row: the mean of `variance_correction`

    def plan(self, start: int, whole: bool) -> Any:
        tables, estimates, function = self.tables, self.estimates, self.function
        horizon, states, actions = tables.q.shape
        kernel, span = estimates.counts.expectation(), estimates.high - estimates.low
        for row in estimates.changed[: refresh(estimates)]:
            self.rewards[row] = optimistic_reward(estimates, row)
        for step in range(horizon - 1, -1, -1):
            first = step * estimates.stride
            least, last = back_up(tables, kernel, step, first), first + states * actions
            for state in range(states):
                function[state] = (tables.centred[state] / span) ** 2
            mean_of(kernel, function, self.squares, first, last)
            for state in range(states):
                seen = self.arrivals[np.uintp(step), state]
                function[state] = variance_correction(seen, states, actions, horizon, self.log)
            mean_of(kernel, function, self.corrections, first, last)
            for row in range(np.uintp(first), np.uintp(last)):
                visits, correction = estimates.visits[row], self.corrections[row]
                variance = max(self.squares[row] - (tables.backups[row] / span) ** 2, 0.0)
                bonus = bernstein_bonus(max(visits, 1.0), horizon, self.log, variance, correction)
                bonus *= estimates.scale * span
                self.bonuses[row] = bonus if visits > 0 else self.bonuses[row]
            _lower_q(self, step, least)
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        count(self.estimates, step, state, action, reward, following)
        self.arrivals[step, np.uintp(following)] += 1
