"""Drive one agent through one trial: beside a Python agent, or across the pipe to a program."""

import base64
import inspect
import json
import math
import pickle
import random
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle
from types import SimpleNamespace
from typing import Any

import numpy as np

from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.process.answers import Malformed, describe

Fields = dict[str, Any]  # of a problem, as JSON can hold them
OWNS_ITS_LOOP = "if it is a train(env) that runs its own loop, give --loop (agents.from_loop)"
_LOOP_ERRORS = {"LoopError": "input", "LoopEnded": "ended"}  # by name: their package loads numba


class Refused(Exception):
    """A program answered with an error."""


class Stop(Exception):
    """The run ends here: (the check that failed or else None, what happened)."""


@dataclass(frozen=True, eq=False)
class Trial:
    """The agent is told of `episodes`, and plays `length` of them, or all.

    `rewards` is "known", or else the table is hidden and they are "deterministic" or "random".
    The model's coin gives the `draws` first. The run stops at the first q below q* by more than
    `margin`, and in the state `goal`, if these are given. With `columns`, all of q[:, state] is
    kept at each step.
    """

    model: Model
    episodes: int
    delta: float
    rewards: str
    draws: Sequence[bool] | np.ndarray = ()
    length: int | None = None
    margin: float | None = None
    goal: int | None = None
    columns: bool = False
    seed: int | None = None  # the agent's; a new one if None
    noise: int | None = None  # the model's; likewise

    @property
    def problem(self) -> Fields:
        model = self.model
        return {
            "states": model.states,
            "actions": model.actions,
            "horizon": None if model.endless else model.horizon,
            "episodes": None if model.endless else self.episodes,
            "delta": self.delta,
            "seed": self.seed,
            "rewards": model.rewards.tolist() if self.rewards == "known" else None,
            "staged": model.staged,
            "ends": [state == model.end for state in range(model.states)],
        }


@dataclass
class Played:
    """A stretch of a run, with the tables of its `Trace` as flat lists. It ended in `state`, and if
    the agent was at fault, `trouble` names the check."""

    steps: list[float] = field(default_factory=list)
    q: list[float] = field(default_factory=list)
    gains: list[float | None] = field(default_factory=list)
    table: list[float] = field(default_factory=list)
    state: int = 0
    trouble: str | None = None
    detail: str = ""
    made: bool = False  # whether `make` has returned
    shows: str | None = None  # "q" or "values"
    own_actions_only: bool = False


def read_problem(fields: Fields) -> SimpleNamespace:
    """What `make` receives: all that the guide promises of a problem, with no heavy import."""
    problem = SimpleNamespace(**fields, reward_range=(0.0, 1.0))
    problem.rewards = None if problem.rewards is None else np.array(problem.rewards)
    problem.available = np.ones((problem.states, problem.actions), bool)
    problem.ends = np.array(problem.ends)
    problem.generator = lambda: np.random.default_rng([problem.seed, 1])
    return problem


class Game:
    """One agent on one trial, which `play` continues as often as is asked.

    Exceptions of the class `errors` are the agent's. Tables are lists, which are quicker to index.
    """

    def __init__(
        self,
        make: Callable[[Fields], Any],
        trial: Trial,
        still_working: Callable[[], None],
        errors: type[BaseException],
    ) -> None:
        model, steps = trial.model, range(trial.model.horizon)
        self._make, self._trial, self._model, self._problem = make, trial, model, trial.problem
        self._still_working, self._errors = still_working, errors
        self._agent: Any = None
        self._shows: str | None = None
        self._episodes, self._state = 0, model.starts[0]
        self._no_row = [math.inf] * model.actions  # where it shows nothing, it claims nothing
        self._floor = None if trial.margin is None else (model.q - trial.margin).tolist()
        self._means = np.array(model.rewards, ndmin=3).tolist()
        self._edges = np.array(model.transitions, ndmin=4).cumsum(axis=-1)[..., :-1].tolist()
        self._draws = iter(np.array(trial.draws, bool).tolist())
        self._uniform = random.Random(trial.noise).random
        # Each step has its own turn in each cycle, so that counts by step are exact too.
        self._fed = [list(map(cycle, model.fed)) for _ in steps]
        self._successors = [[list(map(cycle, rows)) for rows in model.successors] for _ in steps]

    def play(self, episodes: int) -> Played:
        """Go on until that many episodes are played, and return what is new."""
        played = Played()
        try:
            if self._agent is None:
                self._agent = _checked_agent(self._make(self._problem), self._problem)
            while self._episodes < episodes:
                self._episodes += 1
                self._play_episode(played, last=self._episodes == episodes)
        except Stop as stop:
            played.trouble, played.detail = stop.args
        except Malformed as error:
            played.trouble, played.detail = "shape", str(error)
        except self._errors as error:
            played.trouble = _LOOP_ERRORS.get(type(error).__name__, "exception")
            is_crash = played.trouble == "exception" and not isinstance(error, Refused)
            played.detail = (describe(error) if is_crash else str(error))[:500]
        played.state, played.made, played.shows = self._state, self._agent is not None, self._shows
        played.own_actions_only = bool(getattr(self._agent, "own_actions_only", False))
        return played

    def close(self) -> None:
        """An agent that owns its loop is still waiting in it."""
        if getattr(self._agent, "own_actions_only", False):
            with suppress(Exception):
                self._agent.close()

    def _play_episode(self, played: Played, last: bool) -> None:
        """An episode that terminates is filled up with steps that the agent never sees."""
        agent, trial, model, floor = self._agent, self._trial, self._model, self._floor
        if not model.endless:
            self._state = model.starts[(self._episodes - 1) % len(model.starts)]
        for step in range(model.horizon):
            state, row = self._state, self._no_row
            if state == model.end:
                played.steps += (state, 0, 0.0, state)
                played.q += row * model.horizon if trial.columns else row
                continue
            self._still_working()
            action = _action(agent.act(state), len(row))
            if not model.successors:
                row = self._row(step, state)
                played.q += self._column(state) if trial.columns else row
            elif last and step == 0:
                played.table = [x for s in range(model.states) for x in self._column(s)]
            if model.endless:
                played.gains.append(_gain(getattr(agent, "gain", None)))
            if model.fed:
                action = next(self._fed[step][state])
            reward, next_state = self._outcome(step, state, action)
            played.steps += (state, action, reward, next_state)
            if state == trial.goal or (floor and any(map(float.__lt__, row, floor[step][state]))):
                raise Stop(None, "")
            self._still_working()
            agent.observe(state, action, reward, next_state, next_state == model.end)
            self._state = next_state
        if not model.endless:
            agent.end_episode()

    def _outcome(self, step: int, state: int, action: int) -> tuple[float, int]:
        model, stage = self._model, step % len(self._edges)
        reward = self._means[stage][state][action]
        if model.successors:
            return reward, next(self._successors[step][state][action])
        if (state, action) in model.coin and (draw := next(self._draws, None)) is not None:
            return model.outcomes[draw]
        if self._trial.rewards == "random":
            reward = float(self._uniform() < reward)
        return reward, bisect(self._edges[stage][state][action], self._uniform())

    def _column(self, state: int) -> list[float]:
        return [x for step in range(self._model.horizon) for x in self._row(step, state)]

    def _row(self, step: int, state: int) -> list[float]:
        """q[step, state]. If the agent shows only `values`, they stand for every action."""
        problem, q = self._problem, getattr(self._agent, "q", None)
        try:
            if q is not None:
                if self._shows != "q":
                    _check_q(q, problem)
                    self._shows = "q"
                row = q[step][state] if problem["horizon"] else q[state]
                return np.asarray(row, float).reshape(problem["actions"]).tolist()
            values = getattr(self._agent, "values", None)
            if values is not None and (self._shows or _has_steps(np.shape(values), 2, problem)):
                self._shows = "values"
                return [float(values[step][state])] * problem["actions"]
        except (TypeError, ValueError, LookupError) as error:
            raise Malformed(f"q is no table of numbers: {error}"[:200]) from None
        return self._no_row


def _checked_agent(agent: Any, problem: Fields) -> Any:
    if not (hasattr(agent, "act") and hasattr(agent, "observe")):
        raise Malformed(f"it returns {agent!r:.40}, which has no act and observe; {OWNS_ITS_LOOP}")
    if problem["horizon"] and not hasattr(agent, "end_episode"):
        raise Malformed("it has no end_episode; if it has no horizon, give --no-horizon")
    return agent


def _has_steps(shape: tuple[int, ...], axes: int, problem: Fields) -> bool:
    """An agent may keep a row for step H, and states of its own after the model's."""
    if len(shape) != axes or not problem["horizon"]:
        return False
    return shape[0] - problem["horizon"] in (0, 1) and shape[1] >= problem["states"]


def _check_q(q: Any, problem: Fields) -> None:
    shape, sizes = np.shape(q), (problem["states"], problem["actions"])
    if (horizon := problem["horizon"]) is None:
        if shape != sizes:
            raise Malformed(f"q has shape {shape}, not (S, A) = {sizes}")
        return
    if not _has_steps(shape, 3, problem) or shape[2] != sizes[1]:
        raise Malformed(f"q has shape {shape}, not (H, S, A) = {horizon, *sizes}")
    first, last = np.max(q[0]), np.max(q[-1])
    if first < horizon <= last < np.inf and not problem["staged"]:
        raise Malformed(
            f"q starts at {first:g} in q[0] and at {last:g} in q[{shape[0] - 1}], as if its first "
            "axis were the steps to go: index it by the step, from h = 0"
        )


def _gain(gain: Any) -> float | None:
    try:
        return None if gain is None else float(gain)
    except (TypeError, ValueError):
        raise Malformed(f"gain is {gain!r:.60}, not a number") from None


def _action(answer: object, actions: int) -> int:
    if isinstance(answer, (int, np.integer)):
        answer = int(answer)
    elif hasattr(answer, "__array__") and (array := np.asarray(answer)).size == 1:
        answer = array.item()
    if not (isinstance(answer, (int, float)) and answer in range(actions)):
        raise Stop("acting", f"act returned {answer!r:.60}, not an action from 0 to {actions - 1}")
    return int(answer)


def encoded(message: object) -> str:
    """A pickle, as a string of JSON: to print a run's floats would take longer than to play it."""
    return f'"{base64.b64encode(pickle.dumps(message)).decode()}"'


def decoded(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))


class AgentServer:
    """Plays each trial in the process of a Python agent, where a step costs no round trip."""

    def __init__(self, make: Callable[[Any], Any], still_working: Callable[[], None]) -> None:
        self._make, self._still_working = make, still_working
        self._game: Game | None = None

    def answer(self, line: bytes) -> str:
        trial, episodes = decoded(json.loads(line))
        if trial:
            if self._game:
                self._game.close()
            # So that an agent that draws from the global generators can be replayed too.
            random.seed(trial.seed)
            np.random.seed(trial.seed)
            self._game = Game(self._new_agent, trial, self._still_working, BaseException)
        assert self._game
        return encoded(self._game.play(episodes))

    def _new_agent(self, fields: Fields) -> Any:
        problem = read_problem(fields)
        try:
            return self._make(problem)
        except Exception as error:
            if isinstance(error, AttributeError) and error.obj is problem:
                text = f"it asks its argument for `{error.name}`, which a problem does not have"
            elif "env" in _parameters(self._make):
                text = "it takes an `env`, where the audit gives a problem"
            else:
                raise
            raise Malformed(f"{text}; {OWNS_ITS_LOOP}") from None


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []
