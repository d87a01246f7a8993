"""Drive one agent through one trial: beside a Python agent, or across the pipe to a program."""

import json
import random
from bisect import bisect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from exact_ucrl.auditing.process.answers import Malformed, describe

Request = dict[str, Any]


class Refused(Exception):
    """A program answered with an error."""


class NoAction(Exception):
    """`act` returned something that is not an action."""


def read_problem(fields: Request) -> SimpleNamespace:
    """What `make` receives: all that the guide promises of a problem, with no heavy import."""
    problem = SimpleNamespace(**fields, reward_range=(0.0, 1.0))
    problem.rewards = None if problem.rewards is None else np.array(problem.rewards)
    problem.available = np.ones((problem.states, problem.actions), bool)
    problem.ends = np.array(problem.ends)
    problem.generator = lambda: np.random.default_rng([problem.seed, 1])
    return problem


def play(
    make: Callable[[Request], Any],
    request: Request,
    still_working: Callable[[], None],
    errors: type[BaseException],
) -> dict[str, Any]:
    """The steps of a run, each with q[h, state] as it stood after `act`, and how the run ended.

    The pairs in `coin` take their outcomes from its `draws` while these last. The run ends early
    at a q below `floor`, or in the state `goal`. An episode that terminates is filled up with steps
    that the agent never sees. Exceptions of the class `errors` are the agent's.
    """
    fields = request["problem"]
    horizon, actions, ends = fields["horizon"], fields["actions"], fields["ends"]
    means, starts, floor, coin = (request[x] for x in ("means", "starts", "floor", "coin"))
    edges = np.cumsum(request["transitions"], axis=-1)[..., :-1].tolist()
    draws = iter(coin["draws"])
    uniform = random.Random(request["noise"]).random
    steps: list[tuple[int, int, float, int]] = []
    rows: list[Any] = []
    gains: list[float | None] = []
    result: dict[str, Any] = {"steps": steps, "q": rows, "gains": gains}
    state = starts[0]
    try:
        agent = make(fields)
        if horizon and hasattr(agent, "observe") and not hasattr(agent, "end_episode"):
            raise Malformed("it has no end_episode; if it has no horizon, give --no-horizon")
        for episode in range(request["length"]):
            state = starts[episode % len(starts)] if horizon else state
            for step in range(horizon or 1):
                if ends[state]:
                    steps.append((state, 0, 0.0, state))
                    rows.append(None)
                    continue
                still_working()
                action = _action(agent.act(state), actions)
                q = getattr(agent, "q", None)
                row = None if q is None else _row(q, fields, step, state, check=not any(rows[-1:]))
                if request["columns"] and row:
                    rows.append(np.asarray(q)[:horizon, state].tolist())
                else:
                    rows.append(row)
                if not horizon:
                    gains.append(_gain(getattr(agent, "gain", None)))
                stage = step % len(means)
                reward = means[stage][state][action]
                following = bisect(edges[stage][state][action], uniform())
                if request["random_rewards"]:
                    reward = float(uniform() < reward)
                if [state, action] in coin["pairs"] and (draw := next(draws, None)) is not None:
                    reward, following = coin["outcomes"][draw]
                steps.append((state, action, reward, following))
                if state == request["goal"] or (
                    floor and row and any(map(float.__lt__, row, floor[step][state]))
                ):
                    return result
                still_working()
                agent.observe(state, action, reward, following, ends[following])
                state = following
            if horizon:
                agent.end_episode()
    except Malformed as error:
        result |= {"trouble": "shape", "detail": str(error)}
    except NoAction as error:
        result |= {"trouble": "acting", "detail": str(error)}
    except errors as error:
        detail = str(error) if isinstance(error, Refused) else describe(error)
        result |= {"trouble": "exception", "detail": detail[:500]}
    return result | {"state": state}


def _gain(gain: Any) -> float | None:
    try:
        return None if gain is None else float(gain)
    except (TypeError, ValueError):
        raise Malformed(f"gain is {gain!r:.60}, not a number") from None


def _action(answer: Any, actions: int) -> int:
    if type(answer) is not int and hasattr(answer, "__array__"):
        array = np.asarray(answer)
        answer = array.item() if array.size == 1 else answer
    if not (isinstance(answer, int | float) and answer in range(actions)):
        raise NoAction(f"act returned {answer!r:.60}, which is no action from 0 to {actions - 1}")
    return int(answer)


def _row(q: Any, fields: Request, step: int, state: int, check: bool) -> list[float]:
    horizon, states, actions = fields["horizon"], fields["states"], fields["actions"]
    try:
        if horizon is None:
            if check and np.shape(q) != (states, actions):
                raise Malformed(f"q has shape {np.shape(q)}, not (S, A) = {states, actions}")
            return np.asarray(q[state], float).tolist()
        # An agent may keep a row for step H, and states of its own after the model's.
        if check:
            shape = np.shape(q)
            fits = len(shape) == 3 and shape[0] in (horizon, horizon + 1) and shape[1] >= states
            if not fits or shape[2] != actions:
                raise Malformed(f"q has shape {shape}, not (H, S, A) = {horizon, states, actions}")
            if shape[0] > horizon and not np.any(q[0]) and np.any(q[horizon]):
                raise Malformed("q[0] is all 0 and q[H] is not: index q by the step, from h = 0")
        row = np.asarray(q[step][state], float)
        return row.reshape(actions).tolist()
    except (TypeError, ValueError, LookupError) as error:
        raise Malformed(f"q is no table of numbers: {error}"[:200]) from None


class AgentServer:
    """Plays each trial in the process of a Python agent, where a step costs no round trip."""

    def __init__(self, make: Callable[[Any], Any], still_working: Callable[[], None]) -> None:
        self._make = lambda fields: make(read_problem(fields))
        self._still_working = still_working

    def answer(self, line: bytes) -> str:
        request = json.loads(line)
        # So that an agent that draws from the global generators can be replayed too.
        random.seed(request["problem"]["seed"])
        np.random.seed(request["problem"]["seed"])
        return json.dumps(play(self._make, request, self._still_working, BaseException))
