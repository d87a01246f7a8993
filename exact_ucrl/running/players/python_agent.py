"""A user's agent, played in Python on the draws that a built-in agent would meet."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Any, Self

import numpy as np

from exact_ucrl.agents.loop import LoopError
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.running.batches import Episodes
from exact_ucrl.running.job import Make
from exact_ucrl.running.simulator import (
    Simulator,
    draw_start,
    draw_step,
    for_python,
    row_of,
    terminal_states,
)


class _WrongAnswer(Exception):
    """The agent gave something that it should not."""


class PythonPlayer:
    """Plays batches of episodes, or of steps, with what `make(problem)` returns.

    It is a context manager, which closes the agent however the run ends.
    """

    own_sets = False

    def __init__(self, make: Make, problem: Problem, simulator: Simulator) -> None:
        self._problem, self._simulator = problem, for_python(simulator)
        self._available = problem.available.ravel().data
        ends = terminal_states(problem.given_rewards, problem.available, problem.known)
        self._terminal = ends.tolist()
        self._done, self._step, self._state = 0, 0, 0  # the episodes or steps done, and the place
        self.shows_values, self._follows_q = False, True
        self._q: FloatArray | None = None
        self._call = "make(problem)"  # the agent's code that is running, for messages
        with self._reporting("before the run"):
            self._agent = make(problem)

    def __enter__(self) -> Self:
        needed = ["act", "observe"]
        if self._problem.horizon is not None:
            needed.append("end_episode")
        for name in needed:
            if not callable(getattr(self._agent, name, None)):
                self.__exit__(InputError, None, None)
                raise InputError(
                    f"make(problem) returned a {type(self._agent).__name__}, which has no method "
                    f"{name}; an agent needs {', '.join(needed)}"
                )
        return self

    def __exit__(
        self,
        failure: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if callable(close := getattr(self._agent, "close", None)):
            self._call = "close"
            try:
                with self._reporting("after the run"):
                    close()
            except InputError:
                if failure is None:  # or else the first failure says more
                    raise

    @contextlib.contextmanager
    def _reporting(self, place: str | None = None) -> Iterator[None]:
        """Give a fault of the agent its place, which is by default the current step."""
        try:
            yield
        except _WrongAnswer as error:
            raise InputError(f"{place or self._place()}, {error}") from None
        except LoopError as error:
            raise type(error)(f"{place or self._place()}, {error}") from error.__cause__
        except (Exception, SystemExit) as error:
            fault = f"the agent's {self._call} raised {type(error).__name__}: {error}"
            raise InputError(f"{place or self._place()}, {fault}") from error

    def _place(self) -> str:
        if self._problem.horizon is None:
            return f"at step {self._done + 1:,}, state {self._state}"
        return f"in episode {self._done + 1:,}, step {self._step}, state {self._state}"

    def _act(self, state: int) -> int:
        self._call, self._state = "act", state
        answer, actions = self._agent.act(state), self._problem.actions
        try:
            action = operator.index(answer)
        except TypeError:
            raise _WrongAnswer(f"act returned {answer!r:.60}, not a whole number") from None
        if not 0 <= action < actions:
            raise _WrongAnswer(f"act returned {action}, not an action from 0 to {actions - 1}")
        if not self._available[state * actions + action]:
            raise _WrongAnswer(
                f"act returned {action}, which this state lacks (see problem.available)"
            )
        return action

    def play_steps(self, state: int, entries: IntArray, uniforms: FloatArray) -> None:
        """With no horizon: from `state`, play one step for each row of `uniforms`."""
        simulator = self._simulator
        with self._reporting():
            for at, draws in enumerate(uniforms.tolist()):
                action = self._act(state)
                row = row_of(simulator, 0, state, action)
                entries[at], reward, next_state = draw_step(simulator, row, draws[0], draws[-1])
                self._call = "observe"
                self._agent.observe(state, action, reward, next_state, False)
                state, self._done = next_state, self._done + 1

    def play(self, episodes: Episodes, uniforms: FloatArray, at_stop: bool) -> None:
        """Play one episode for each row of `uniforms`, and write it into `episodes`."""
        with self._reporting():
            for k, draws in enumerate(uniforms.tolist()):
                self._play_episode(episodes, k, draws)
                self._done += 1
        self._settle_policies(episodes, len(uniforms))

    def _play_episode(self, episodes: Episodes, k: int, draws: Sequence[float]) -> None:
        simulator, horizon = self._simulator, self._problem.horizon
        episodes.states[k, 0] = state = draw_start(simulator, draws[0])
        steps, terminated = [], False
        for step in range(horizon):
            if terminated:  # the rest of the episode passes without the agent
                action = int(self._problem.available[state].argmax())
            else:
                self._step = step
                action = self._act(state)
            if step == 0:
                self._read_q(episodes, k, state)
            row = row_of(simulator, step, state, action)
            entry, reward, next_state = draw_step(
                simulator, row, draws[1 + step], draws[step - horizon]
            )
            if not terminated:
                self._call, terminated = "observe", self._terminal[next_state]
                self._agent.observe(state, action, reward, next_state, terminated)
            steps.append((action, entry, reward, next_state))
            state = next_state
        self._call = "end_episode"
        self._agent.end_episode()
        actions, entries, rewards, next_states = zip(*steps, strict=True)
        episodes.actions[k], episodes.entries[k] = actions, entries
        episodes.rewards[k], episodes.states[k, 1:] = rewards, next_states

    def _read_q(self, episodes: Episodes, k: int, start: int) -> None:
        """Keep what the ledger needs of q, as it stands after the episode's first action."""
        self._call, problem = "q", self._problem
        # The AttributeError of a property must not pass for an absent q.
        is_declared = hasattr(type(self._agent), "q")
        q: Any = self._agent.q if is_declared else getattr(self._agent, "q", None)
        if self._done == 0:
            self.shows_values = q is not None
        if not self.shows_values:
            return
        q, shape = np.asarray(q), (problem.horizon, problem.states, problem.actions)
        if q.shape == (shape[0] + 1, *shape[1:]):  # with a last step of zeros, as is common
            q = q[:-1]
        if q.shape != shape or q.dtype.kind not in "fiu":
            raise _WrongAnswer(
                f"q has shape {q.shape} and type {q.dtype}; it must be numbers of {shape}"
            )
        self._q = q = np.where(problem.available, q, -np.inf)
        if np.isnan(q.max()):
            raise _WrongAnswer(f"q{np.argwhere(np.isnan(q))[0].tolist()} is nan")
        episodes.start_values[k] = max(q[0, start].tolist())
        if episodes.policies.shape[1]:
            episodes.policies[k] = q.argmax(axis=2)
        if episodes.values.shape[1]:
            episodes.values[k, :-1] = q.max(axis=2)

    def _settle_policies(self, episodes: Episodes, count: int) -> None:
        """The greedy policy of q stands for the agent until it first does something else."""
        if not (self.shows_values and episodes.policies.shape[1]):
            episodes.exact[:] = False
            return
        states, actions = episodes.states[:count, :-1], episodes.actions[:count]
        path = np.arange(count)[:, None], np.arange(self._problem.horizon), states
        greedy = (episodes.policies[path] == actions) | np.array(self._terminal)[states]
        episodes.exact[:count] &= np.logical_and.accumulate(greedy.all(axis=1)) & self._follows_q
        self._follows_q = bool(episodes.exact[count - 1])
        episodes.policies[path] = actions

    def policy(self) -> IntArray | None:
        """The greedy one of the q with which the last episode began."""
        return None if self._q is None else self._q.argmax(axis=2)

    def q(self) -> FloatArray | None:
        """The one with which the last episode began."""
        return self._q
