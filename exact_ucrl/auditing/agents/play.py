"""Drive one agent through one trial: beside a Python agent, or across the pipe to a program."""

import inspect
import json
import random
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle
from types import SimpleNamespace
from typing import Any

import numpy as np

from exact_ucrl.auditing.process.answers import Malformed, describe

Request = dict[str, Any]
OWNS_ITS_LOOP = "if it is a train(env) that runs its own loop, give --loop (agents.from_loop)"
_LOOP_ERRORS = {"LoopError": "input", "LoopEnded": "ended"}  # by name: their package loads numba


class Refused(Exception):
    """A program answered with an error."""


class Stop(Exception):
    """The run ends here: (the check that failed or else None, what happened)."""


def read_problem(fields: Request) -> SimpleNamespace:
    """What `make` receives: all that the guide promises of a problem, with no heavy import."""
    problem = SimpleNamespace(**fields, reward_range=(0.0, 1.0))
    problem.rewards = None if problem.rewards is None else np.array(problem.rewards)
    problem.available = np.ones((problem.states, problem.actions), bool)
    problem.ends = np.array(problem.ends)
    problem.generator = lambda: np.random.default_rng([problem.seed, 1])
    return problem


class Game:
    """One agent on one trial (see `Trial.request`), which `play` continues as often as is asked.

    Exceptions of the class `errors` are the agent's.
    """

    def __init__(
        self,
        make: Callable[[Request], Any],
        trial: Request,
        still_working: Callable[[], None],
        errors: type[BaseException],
    ) -> None:
        self._make, self._trial, self._problem = make, trial, trial["problem"]
        self._still_working, self._errors = still_working, errors
        self._agent: Any = None
        self._shows: str | None = None
        self._episodes, self._state = 0, trial["starts"][0]
        self._edges = np.cumsum(trial["transitions"], axis=-1)[..., :-1].tolist()
        self._draws = iter(trial["coin"]["draws"])
        self._uniform = random.Random(trial["noise"]).random
        # Each step has its own turn in each cycle, so that counts by step are exact too.
        steps = range(self._problem["horizon"] or 1)
        self._fed = [list(map(cycle, trial["fed"])) for _ in steps]
        self._successors: list[list[list[Iterator[int]]]] = [
            [list(map(cycle, by_action)) for by_action in trial["successors"]] for _ in steps
        ]

    def play(self, episodes: int) -> dict[str, Any]:
        """Go on until that many episodes are played, and return what is new.

        `steps` has four numbers for each step, and `rows` has q[h, state] as it stood after `act`.
        A trial with `successors` has no rows, but the whole `table` at the last episode's start.
        """
        result: dict[str, Any] = {"steps": [], "rows": [], "gains": []}
        try:
            if self._agent is None:
                self._agent = _checked_agent(self._make(self._problem), self._problem)
            while self._episodes < episodes:
                self._episodes += 1
                self._play_episode(result, last=self._episodes == episodes)
        except Stop as stop:
            result["trouble"], result["detail"] = stop.args
        except Malformed as error:
            result |= {"trouble": "shape", "detail": str(error)}
        except self._errors as error:
            detail = str(error) if isinstance(error, Refused) else describe(error)
            kind = _LOOP_ERRORS.get(type(error).__name__, "exception")
            result |= {
                "trouble": kind,
                "detail": (detail if kind == "exception" else str(error))[:500],
            }
        own = bool(getattr(self._agent, "own_actions_only", False))
        made = self._agent is not None
        return result | {"state": self._state, "shows": self._shows, "own": own, "made": made}

    def close(self) -> None:
        """An agent that owns its loop is still waiting in it."""
        if getattr(self._agent, "own_actions_only", False):
            with suppress(Exception):
                self._agent.close()

    def _play_episode(self, result: dict[str, Any], last: bool) -> None:
        """An episode that terminates is filled up with steps that the agent never sees."""
        agent, trial, steps = self._agent, self._trial, result["steps"]
        problem, floor, starts = self._problem, trial["floor"], trial["starts"]
        horizon, actions, ends = problem["horizon"], problem["actions"], problem["ends"]
        if horizon:
            self._state = starts[(self._episodes - 1) % len(starts)]
        for step in range(horizon or 1):
            state = self._state
            if ends[state]:
                steps += (state, 0, 0.0, state)
                result["rows"].append(None)
                continue
            self._still_working()
            action, row = _action(agent.act(state), actions), None
            if not trial["successors"]:
                row = self._row(step, state)
                result["rows"].append(self._column(state) if trial["columns"] and row else row)
            elif last and step == 0:
                result["table"] = [self._column(s) for s in range(problem["states"])]
            if not horizon:
                result["gains"].append(_gain(getattr(agent, "gain", None)))
            if trial["fed"]:
                action = next(self._fed[step][state])
            reward, next_state = self._outcome(step, state, action)
            steps += (state, action, reward, next_state)
            too_low = floor and row and any(map(float.__lt__, row, floor[step][state]))
            if too_low or state == trial["goal"]:
                raise Stop(None, "")
            self._still_working()
            agent.observe(state, action, reward, next_state, ends[next_state])
            self._state = next_state
        if horizon:
            agent.end_episode()

    def _outcome(self, step: int, state: int, action: int) -> tuple[float, int]:
        trial, stage = self._trial, step % len(self._edges)
        reward, coin = trial["means"][stage][state][action], trial["coin"]
        if trial["successors"]:
            return reward, next(self._successors[step][state][action])
        if [state, action] in coin["pairs"] and (draw := next(self._draws, None)) is not None:
            return coin["outcomes"][draw]
        if trial["random_rewards"]:
            reward = float(self._uniform() < reward)
        return reward, bisect(self._edges[stage][state][action], self._uniform())

    def _column(self, state: int) -> list[list[float] | None]:
        return [self._row(step, state) for step in range(self._problem["horizon"])]

    def _row(self, step: int, state: int) -> list[float] | None:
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
        return None


def _checked_agent(agent: Any, problem: Request) -> Any:
    if not (hasattr(agent, "act") and hasattr(agent, "observe")):
        raise Malformed(f"it returns {agent!r:.40}, which has no act and observe; {OWNS_ITS_LOOP}")
    if problem["horizon"] and not hasattr(agent, "end_episode"):
        raise Malformed("it has no end_episode; if it has no horizon, give --no-horizon")
    return agent


def _has_steps(shape: tuple[int, ...], axes: int, problem: Request) -> bool:
    """An agent may keep a row for step H, and states of its own after the model's."""
    if len(shape) != axes or not problem["horizon"]:
        return False
    return shape[0] - problem["horizon"] in (0, 1) and shape[1] >= problem["states"]


def _check_q(q: Any, problem: Request) -> None:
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


def _action(answer: Any, actions: int) -> int:
    if isinstance(answer, np.integer):
        answer = int(answer)
    elif hasattr(answer, "__array__") and (array := np.asarray(answer)).size == 1:
        answer = array.item()
    if not (isinstance(answer, (int, float)) and answer in range(actions)):
        raise Stop("acting", f"act returned {answer!r:.60}, not an action from 0 to {actions - 1}")
    return int(answer)


class AgentServer:
    """Plays each trial in the process of a Python agent, where a step costs no round trip."""

    def __init__(self, make: Callable[[Any], Any], still_working: Callable[[], None]) -> None:
        self._make, self._still_working = make, still_working
        self._game: Game | None = None

    def answer(self, line: bytes) -> str:
        request = json.loads(line)
        if trial := request["trial"]:
            if self._game:
                self._game.close()
            # So that an agent that draws from the global generators can be replayed too.
            random.seed(trial["problem"]["seed"])
            np.random.seed(trial["problem"]["seed"])
            self._game = Game(self._new_agent, trial, self._still_working, BaseException)
        assert self._game
        return json.dumps(self._game.play(request["episodes"]))

    def _new_agent(self, fields: Request) -> Any:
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
