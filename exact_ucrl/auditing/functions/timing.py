"""Set an implementation's speed beside the LP's and the greedy solver's."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exact_ucrl.auditing.common import Call
from exact_ucrl.auditing.functions.judge import judge
from exact_ucrl.auditing.functions.targets import TARGETS, make_task
from exact_ucrl.auditing.functions.task import Task
from exact_ucrl.auditing.process.subject import Source, read_subject
from exact_ucrl.auditing.process.worker import Worker
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

SECONDS = 0.2  # spent on repeats of each measurement


@dataclass(frozen=True)
class Timing:
    """The least seconds a call took. None where there is no such method, or no right answer."""

    states: int
    audited: float | None
    greedy: float | None
    lp: float | None
    failure: str | None = None


def time_implementation(
    function: Source | None = None,
    target: str = "step",
    *,
    set: str | Callable[..., Any] = "l1",
    sense: str = "max",
    precision: str = "float64",
    tolerance: float | None = None,
    command: str | Sequence[str] | None = None,
    timeout: float = 10.0,
    seed: int = 0,
    accept: str = "equal",
) -> tuple[Timing, ...]:
    """Time one call at several sizes, from arrays to answer, and judge each timed answer.

    A batch has four rows for each state. Planners get two actions, and a horizon of 5 or a
    discount of 0.5.

    Parameters
    ----------
    function, target, set, sense, precision, tolerance, command, timeout, seed, accept
        As for `audit`. A radius and an agent are not timed.

    Returns
    -------
    tuple of Timing
        For each number of `states`, the seconds of the `audited` code, of the `greedy` solver and
        of the `lp`, and the `failure` of a wrong answer.
    """
    require_timeable(target)
    task = make_task(target, set, sense, precision, tolerance)
    validation.choice(accept, ("equal", "valid"), "accept")
    rng = np.random.default_rng(seed)
    timings = []
    with Worker(read_subject(function, command), timeout) as worker:
        for states in task.timed_sizes:
            # Two inputs in turn, so that a cache of the last answer gains nothing.
            calls = [_call(task, rng, states) for _ in range(2)]
            audited, failure = _audited_seconds(task, worker, calls, accept)
            greedy = None if task.confidence.method == "lp" else _own_seconds(task, calls, "greedy")
            lp = _own_seconds(task, calls, "lp") if "lp" in task.timed_methods else None
            timings.append(Timing(states, audited, greedy, lp, failure))
    return tuple(timings)


def require_timeable(target: str) -> None:
    timed = [name for name, task in TARGETS.items() if task.timed_sizes]
    if target not in timed:
        raise InputError(f"no solver to time the target {target} against: only {', '.join(timed)}")


def _call(task: Task, rng: np.random.Generator, states: int) -> Call:
    call = task.timed_call(rng, states)
    return {name: call[name] for name in task.arguments}


def _audited_seconds(
    task: Task, worker: Worker, calls: list[Call], accept: str
) -> tuple[float | None, str | None]:
    expected = [task.expect(call) for call in calls]
    seconds = []
    for turn in _turns():
        reply = worker.ask(calls[turn])
        for finding in judge(task, calls[turn], expected[turn], reply):
            if finding.verdict != accept:
                return None, finding.message
        seconds.append(reply.seconds)
    return min(seconds), None


def _own_seconds(task: Task, calls: list[Call], method: str) -> float:
    task.solve(calls[1], method)
    seconds = []
    for turn in _turns():
        started = time.perf_counter()
        task.solve(calls[turn], method)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def _turns() -> Iterator[int]:
    deadline = time.perf_counter() + SECONDS
    yield from (0, 1)
    while time.perf_counter() < deadline:
        yield from (0, 1)
