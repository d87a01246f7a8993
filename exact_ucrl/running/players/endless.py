"""A built-in learner with no horizon: follow its policy until its episode is over, then plan."""

from typing import Any

from numpy.typing import NDArray

from exact_ucrl.agents.base import Algorithm, with_room
from exact_ucrl.agents.parts.history import EndlessLearner, History, is_over, remember
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import jit
from exact_ucrl.core.errors import SolverError
from exact_ucrl.running.players.learners import start
from exact_ucrl.running.simulator import Simulator, draw_step, row_of


class EndlessPlayer:
    """Takes a learner through steps: in batches on a simulator, or one at a time for `Agent`.

    For that it has the calls of an `EpisodicDriver`, whose steps and episodes mean nothing here.
    """

    bracket = 0.0

    def __init__(self, algorithm: Algorithm, problem: Problem, name: str) -> None:
        self.learner: EndlessLearner
        self.learner, self._low, self._span = start(algorithm, problem)
        self._actions, self._name = problem.actions, name
        self._t, self._planned_at, self._last_row = 1.0, 0.0, 0  # t is the step that comes next

    def act(self, step: int, state: int) -> int:
        """The action at the next step, by a new plan if one is due."""
        history = self.learner.history
        if self._planned_at < self._t:
            row = state * self._actions + history.policy.item(state)
            if not self._planned_at or is_over(history, self._last_row, row, self._t):
                self._replan()
        return int(history.policy.item(state))

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        self.act(0, state)  # an episode can end while the actions are someone else's
        with_room(self.learner, 1)
        self._last_row, self._t = state * self._actions + action, self._t + 1
        reward = (reward - self._low) / self._span
        remember(self.learner.history, state, self._last_row, reward, next_state)

    def play(
        self, simulator: Simulator, state: int, entries: IntArray, uniforms: FloatArray
    ) -> None:
        """From `state`, play one step for each row of `uniforms`, and write it into `entries`."""
        with_room(self.learner, min(simulator.entries, len(uniforms)))
        done = 0
        while done < len(uniforms):
            self.act(0, state)
            played, state, self._last_row = _follow(
                self.learner.history,
                simulator,
                state,
                self._t,
                entries[done:],
                uniforms[done:],
                self._low,
                self._span,
            )
            done, self._t = done + played, self._t + played

    def end_episode(self, length: int, terminated: bool) -> None:
        """The environment is reset, which the learner need not know."""

    @property
    def model(self) -> History:
        return self.learner.history

    @property
    def gain(self) -> float | None:
        gain = self._planned().gain
        return None if gain is None else float(self._span * gain + self._low)

    def table(self, name: str, step: int) -> NDArray[Any]:
        """The current "policy", "values" or "q"."""
        learner = self._planned()
        if name == "policy":
            return learner.history.policy.copy()
        return (
            self._span * learner.values if name == "values" else self._span * learner.q + self._low
        )

    def _planned(self) -> EndlessLearner:
        if not self._planned_at:
            self._replan()
        return self.learner

    def _replan(self) -> None:
        try:
            self.learner.replan(self._t)
        except SolverError as error:
            raise SolverError(f"{self._name}: {error}") from None
        self._planned_at = self._t


@jit
def _follow(
    history: History,
    simulator: Simulator,
    state: int,
    t: float,
    entries: IntArray,
    uniforms: FloatArray,
    low: float,
    span: float,
) -> tuple[int, int, int]:
    """Follow the policy from step t, for at least one step, until a plan is due.

    Return the number of steps played, the state reached and the last row.
    """
    played, row = 0, row_of(simulator, 0, state, history.policy[state])
    while True:
        entry, reward, next_state = draw_step(
            simulator, row, uniforms[played, 0], uniforms[played, -1]
        )
        remember(history, state, row, (reward - low) / span, next_state)
        entries[played] = entry
        state, played = next_state, played + 1
        next_row = row_of(simulator, 0, state, history.policy[state])
        if played == len(uniforms) or is_over(history, row, next_row, t + played):
            return played, state, row
        row = next_row
