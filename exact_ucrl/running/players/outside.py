"""How `Agent` takes an episodic learner through steps that are played elsewhere."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.agents.base import Algorithm, fill_policy, learn_from_episode, with_room
from exact_ucrl.agents.parts.tables import greedy_actions
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.running.players.episodic import in_model_units
from exact_ucrl.running.players.learners import Call, start


def _plan(learner: Any, state: int, policy: IntArray) -> float:
    bracket = learner.plan(state)
    fill_policy(learner, policy)
    return bracket  # type: ignore[no-any-return]


class EpisodicDriver:
    """Keeps an episode's steps, and hands them to the learner when it ends."""

    gain = None

    def __init__(self, algorithm: Algorithm, problem: Problem) -> None:
        self._algorithm, self._problem = algorithm, problem
        self._learner, self._low, self._span = start(algorithm, problem)
        self._plan, self._learn_from = Call(_plan), Call(learn_from_episode)
        self._policy = np.zeros((problem.horizon, problem.states), np.int64)
        self._states = np.zeros(problem.horizon + 1, np.int64)
        self._actions = np.zeros(problem.horizon, np.int64)
        self._rewards = np.zeros(problem.horizon)
        self._planned_for: int | None = None  # the start of the current plan
        self._done, self.bracket = 0, 0.0

    @property
    def model(self) -> Any:
        """What holds the learner's `counts` and `visits`, or None if it is model-free."""
        return getattr(self._learner, "estimates", None)

    def act(self, step: int, state: int) -> int:
        if step == 0:
            self._states[0] = state
        if step == 0 or self._planned_for is None:
            self._plan_if_due()
        return int(self._policy.item(step, state))

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        self._states[step], self._states[step + 1] = state, next_state
        self._actions[step], self._rewards[step] = action, reward

    def end_episode(self, length: int, terminated: bool) -> None:
        problem = self._problem
        if terminated:  # the episode spends its other steps in the end state
            end = self._states[length]
            action = problem.available[end].argmax()
            paid = np.broadcast_to(problem.given_rewards[..., end, action], problem.horizon)
            self._states[length:], self._actions[length:] = end, action
            self._rewards[length:], length = paid[length:], problem.horizon
        if self._algorithm.stepwise:  # it learns from the q that it acts on
            self._plan_if_due()
        self._learner = self._after_steps(self._learner, length)
        self._planned_for, self._done = None, self._done + 1

    def table(self, name: str, step: int) -> NDArray[Any]:
        """The current "policy", "values" or "q", when `step` steps of an episode have been seen."""
        self._plan_if_due()
        tables, policy = self._learner.tables, self._policy
        if step and self._algorithm.stepwise:  # its tables change within the episode
            tables = self._after_steps(copy.deepcopy(self._learner), step).tables
            policy = greedy_actions(tables.q, tables.priorities)
        if name == "policy":
            return policy.copy()
        return in_model_units(getattr(tables, name), len(policy), self._low, self._span)

    def _plan_if_due(self) -> None:
        state = self._states.item(0)
        if self._planned_for is None or (self._algorithm.searches and self._planned_for != state):
            self.bracket = self._span * self._run(self._plan, self._learner, state, self._policy)
            self._planned_for = state

    def _after_steps(self, learner: Any, length: int) -> Any:
        learner = with_room(learner, length)
        rewards = (self._rewards[:length] - self._low) / self._span
        self._run(
            self._learn_from, learner, self._states[: length + 1], self._actions[:length], rewards
        )
        return learner

    def _run(self, call: Call, *arguments: object) -> Any:
        try:
            return call(*arguments)
        except InputError as error:  # of a user's bonus or radius, which names the step
            raise InputError(f"in episode {self._done + 1:,}, {error}") from error.__cause__
