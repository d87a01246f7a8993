"""From a call that failed to the smallest calls that fail in a new process."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from exact_ucrl.auditing.functions.judge import Finding, judge
from exact_ucrl.auditing.functions.shrink import Calls, alike, shrink, size
from exact_ucrl.auditing.functions.task import Task
from exact_ucrl.auditing.process.answers import Reply
from exact_ucrl.auditing.process.worker import Worker
from exact_ucrl.core.errors import InputError, SolverError

SHRINK_SECONDS = 4.0


@dataclass(frozen=True)
class Sighting:
    """A finding in the last of `calls`, a case so far. `history` is all the process saw."""

    finding: Finding
    family: str
    calls: Calls
    reply: Reply
    history: Calls = ()


def smallest_of(sightings: list[Sighting]) -> Sighting:
    return min(sightings, key=lambda sighting: size(sighting.calls[-1:]))


def reproduce(
    task: Task, worker: Worker, sightings: list[Sighting], usual_seconds: float | None
) -> tuple[Sighting, bool]:
    """The finding on small calls, and whether it was seen in a new process.

    `usual_seconds` is how long a slow call takes, if any was answered.
    """
    smallest = smallest_of(sightings)
    key = smallest.finding.key

    def attempt(calls: Calls, fresh: bool, timeout: float = worker.timeout) -> Sighting | None:
        try:
            expected = task.expect(calls[-1])
        except (InputError, SolverError):
            return None
        if fresh:
            worker.stop()
        replies = [worker.ask(call, timeout * task.work(call)) for call in calls]
        for finding in judge(task, calls[-1], expected, replies[-1]):
            if finding.key == key:
                return Sighting(finding, smallest.family, calls, replies[-1])
        return None

    def shrunk(calls: Calls, fresh: bool) -> Calls:
        if usual_seconds is None and smallest.finding.check == "hang":
            return calls
        # Only a guide for the search: what it finds is confirmed at the full timeout.
        timeout = min(worker.timeout, 0.2 + 3 * (usual_seconds or 0))
        deadline = time.monotonic() + SHRINK_SECONDS

        def fails(candidate: Calls) -> bool:
            # In a live process, only a call of the same shape overwrites what earlier tries left.
            if not fresh and len(calls) > 1 and not alike(candidate[-2:]):
                return False
            return attempt(candidate, fresh, timeout) is not None

        return shrink(task, calls, fails, lambda: time.monotonic() < deadline)

    # Most faults need no earlier call, and can be shrunk without a new process for each try.
    calls = shrunk(smallest.calls[-1:], fresh=False)
    if seen := attempt(calls, fresh=True):
        return seen, True
    for history in _histories(smallest, sightings):
        if seen := attempt(history, fresh=True):
            # A live process is quick to ask, but its own state can stand in for a dropped call.
            for fresh in (False, True):
                calls = shrunk(history, fresh)
                if again := attempt(calls, fresh=True):
                    return again, True
            return seen, True
    return smallest, False


def _histories(smallest: Sighting, sightings: list[Sighting]) -> Iterator[Calls]:
    """Ever longer runs of calls that may rebuild the state behind a failure."""
    repeated = [sighting.calls for sighting in sightings if len(sighting.calls) > 1]
    if repeated:
        yield min(repeated, key=lambda calls: size(calls[-1:]))
    yield smallest.calls[-1:]
    history = sightings[0].history
    for length in (2, 16):
        if length < len(history):
            yield history[-length:]
    yield history
