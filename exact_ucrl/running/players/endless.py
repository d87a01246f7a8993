"""A built-in learner with no horizon: follow its policy until its episode is over, then plan."""

from exact_ucrl.agents.base import Algorithm, with_room
from exact_ucrl.agents.parts.history import History, is_over, remember
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import jit
from exact_ucrl.core.errors import SolverError
from exact_ucrl.running.players.learners import start
from exact_ucrl.running.simulator import Simulator, draw_step, row_of


class EndlessPlayer:
    """Takes a learner through steps: one at a time, or in batches on a simulator."""

    def __init__(self, algorithm: Algorithm, problem: Problem, name: str) -> None:
        self.learner, self.low, self.span = start(algorithm, problem)
        self._actions, self._name = problem.actions, name
        self._t, self._planned_at, self._last_row = 1.0, 0.0, 0  # t is the step that comes next

    def act(self, state: int) -> int:
        """The action at the next step, by a new plan if one is due."""
        history = self.learner.history
        if self._planned_at < self._t:
            row = state * self._actions + history.policy.item(state)
            if not self._planned_at or is_over(history, self._last_row, row, self._t):
                self._replan()
        return int(history.policy.item(state))

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        self.act(state)  # an episode can end while the actions are someone else's
        with_room(self.learner, 1)
        self._last_row, self._t = state * self._actions + action, self._t + 1
        reward = (reward - self.low) / self.span
        remember(self.learner.history, state, self._last_row, reward, next_state)

    def play(
        self, simulator: Simulator, state: int, entries: IntArray, uniforms: FloatArray
    ) -> None:
        """From `state`, play one step for each row of `uniforms`, and write it into `entries`."""
        with_room(self.learner, min(simulator.entries, len(uniforms)))
        done = 0
        while done < len(uniforms):
            self.act(state)
            played, state, self._last_row = _follow(
                self.learner.history,
                simulator,
                state,
                self._t,
                entries[done:],
                uniforms[done:],
                self.low,
                self.span,
            )
            done, self._t = done + played, self._t + played

    def plan_if_new(self) -> None:
        if not self._planned_at:
            self._replan()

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
