"""Families of single steps. All are written for the maximum and mirrored for the minimum."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from exact_ucrl.auditing.common import Call, Rng
from exact_ucrl.auditing.functions.cases.draws import around, counts, pick, rows
from exact_ucrl.auditing.functions.task import Cases, Family, Task


def step_call(
    task: Task, rng: Rng, estimate: np.ndarray, values: np.ndarray, radius: float | np.ndarray
) -> Call:
    if task.sense == "min":
        levels, ranks = np.unique(values, return_inverse=True)
        values = levels[::-1][ranks]
    return task.confidence.draw(rng, estimate, radius) | {"values": values}


def _basics(
    rng: Rng, number: int, zeros: float = 0.0
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Small rows with distinct values in [0, 1], where the tolerance is tightest."""
    for index in range(number):
        states = 2 + index % 5 if index % 4 else int(rng.integers(2, 13))
        values = rng.permutation(101)[:states] / 100 if index % 2 else rng.random(states)
        radius = int(rng.integers(1, 20)) / 10 if index % 3 == 0 else float(rng.random())
        yield rows(rng, (states,), zeros), values, radius


def _plain(task: Task, rng: Rng) -> Cases:
    for index, (estimate, values, radius) in enumerate(_basics(rng, 100)):
        if index % 10 == 9:
            values = np.sort(values)[:: pick(rng, (1, -1))].copy()
        yield [step_call(task, rng, estimate, values, radius)]


def _ties(task: Task, rng: Rng) -> Cases:
    for estimate, values, radius in _basics(rng, 80, zeros=0.15):
        levels = pick(rng, ([0.0, 1.0], [0.0, 0.5, 1.0], [0.2, 0.3, 0.7], [0.0], [0.6]))
        yield [step_call(task, rng, estimate, rng.choice(levels, len(values)), radius)]


def _near_ties(task: Task, rng: Rng) -> Cases:
    for estimate, values, radius in _basics(rng, 48):
        gap = pick(rng, (1e-3, 1e-5, 1e-7, 1e-9, 1e-11, 1e-12))
        values = rng.choice([0.25, 0.75], len(values)) + gap * rng.permutation(len(values))
        yield [step_call(task, rng, estimate, values, radius)]


def _zeros(task: Task, rng: Rng) -> Cases:
    for basic in _basics(rng, 60, zeros=0.5):
        yield [step_call(task, rng, *basic)]


def _tiny_mass(task: Task, rng: Rng) -> Cases:
    for estimate, values, radius in _basics(rng, 48, zeros=0.3):
        tiny = pick(rng, (1e-4, 1e-7, 1e-9, 1e-12))
        estimate[pick(rng, (int(values.argmax()), int(values.argmin()), 0))] = 0
        estimate = np.maximum(estimate, tiny)
        yield [step_call(task, rng, estimate / estimate.sum(), values, radius)]


def _empty_best(task: Task, rng: Rng) -> Cases:
    for _, values, radius in _basics(rng, 50):
        estimate = np.insert(rows(rng, (len(values) - 1,), zeros=0.2), values.argmax(), 0.0)
        yield [step_call(task, rng, estimate, values, radius)]


def _full_best(task: Task, rng: Rng) -> Cases:
    for _, values, radius in _basics(rng, 40):
        rest = pick(rng, (0.0, 0.0, 0.01, 1e-6, 1e-10))
        estimate = np.insert(rest * rows(rng, (len(values) - 1,)), values.argmax(), 1 - rest)
        yield [step_call(task, rng, estimate, values, radius)]


def _radius_among(*radii: float) -> Family:
    def family(task: Task, rng: Rng) -> Cases:
        for radius in radii:
            for estimate, values, _ in _basics(rng, max(6, 30 // len(radii)), zeros=0.2):
                yield [step_call(task, rng, estimate, values, radius)]

    return family


def _breakpoints(task: Task, rng: Rng) -> Cases:
    """Radii at which a state just empties, and above all at which the best one just fills."""
    for index in range(80):
        states, total = 2 + index % 5, pick(rng, (10, 10, 20, 100))
        estimate = counts(rng, (states,), total, zeros=0.05) / total
        call = step_call(task, rng, estimate, rng.permutation(states) / 8, 1.0)
        *earlier, last = task.confidence.breakpoints(estimate, call, task.sense)
        # Whether a sum lands on 1 depends on its order, so take the decimal and the float.
        radii = {*around(last), *around(round(last, 12))[:3]}
        if earlier and index % 3 == 0:
            radii.update(around(pick(rng, earlier))[:3])
        for radius in sorted(radii):
            yield [call | task.confidence.resize(rng, estimate, radius)]


def _drift(task: Task, rng: Rng) -> Cases:
    """The radius that just fills the best state, on the rows whose running totals drift most.

    Code that adds up masses and takes them off again does not get back to where it started. A
    loop that waits for that runs on, but only on about one row in a hundred: these are those rows.
    """
    for states, total, backwards in product((3, 4, 5, 8), (10, 20, 100), (False, True)):
        estimates = np.unique(counts(rng, (500, states), total), axis=0) / total
        donors = estimates[:, :-1]
        filled = estimates[:, -1:] + np.nextafter(1 - estimates[:, -1:], 0)
        terms = np.hstack([filled, donors[:, ::-1] if backwards else donors, -donors])
        drift = np.where(filled[:, 0] < 1, np.cumsum(terms, axis=1)[:, -1] - filled[:, 0], 0)
        for estimate in estimates[np.argsort(drift, kind="stable")[[-1, -2, -3, 0]]]:
            call = step_call(task, rng, estimate, np.arange(states) / 8, 1.0)
            for radius in around(2 * (1 - estimate[-1]))[:2]:
                yield [call | task.confidence.resize(rng, estimate, radius)]


def _mapped(*maps: tuple[float, float]) -> Family:
    def family(task: Task, rng: Rng) -> Cases:
        for scale, shift in ((1.0, 0.0), *maps):
            for estimate, values, radius in _basics(rng, 8, zeros=0.1):
                yield [step_call(task, rng, estimate, scale * values + shift, radius)]

    return family


def _one_state(task: Task, rng: Rng) -> Cases:
    for radius in (0.4, 0.0, 2.0, 3.0):
        for value in (0.5, 0.0, -2.0):
            yield [step_call(task, rng, np.ones(1), np.array([value]), radius)]


def _many_states(task: Task, rng: Rng) -> Cases:
    for states in (8, 16, 17, 33, 64, 65, 100, 129, 257, 300, 601):
        for radius, zeros in ((0.1, 0.0), (1.7, 0.0), (0.6, 0.9)):
            values = rng.permutation(states) / 1024
            # Code that looks at a prefix, or counts in a byte, misses a best state at the end.
            values[-1] = 1.0 if radius > 1 else values[-1]
            yield [step_call(task, rng, counts(rng, (states,), 8192, zeros) / 8192, values, radius)]


def _repeated(task: Task, rng: Rng) -> Cases:
    """The same call again, then with one argument changed at a time."""
    for estimate, values, radius in [
        (np.full(2, 0.5), np.array([1.0, 0.0]), 0.4),
        *_basics(rng, 20),
    ]:
        first = step_call(task, rng, estimate, values, radius)
        turned = first | {"values": first["values"][::-1].copy()}
        # Keeps the best state, the sum and the span, which a careless cache may go by.
        others = (
            np.argsort(first["values"])[:-1]
            if task.sense == "max"
            else np.argsort(first["values"])[1:]
        )
        mixed = first["values"].copy()
        mixed[others] = mixed[others[::-1]]
        yield [
            first,
            first,
            turned,
            first,
            first | {"values": mixed},
            first | {"values": first["values"] / 2},
            first,
            first | task.confidence.resize(rng, estimate, radius / 2),
            first | task.confidence.draw(rng, np.roll(estimate, 1), radius / 2),
        ]


FAMILIES: dict[str, Family] = {
    "plain": _plain,
    "ties": _ties,
    "near-ties": _near_ties,
    "zeros": _zeros,
    "tiny-mass": _tiny_mass,
    "empty-best": _empty_best,
    "full-best": _full_best,
    "radius-zero": _radius_among(0.0),
    "small-radius": _radius_among(1e-2, 1e-4, 1e-7, 1e-9, 1e-12),
    "large-radius": _radius_among(1.99, 2 - 1e-7, *around(2.0)[:3], 2.5, 10.0, 1e9),
    "infinite-radius": _radius_among(np.inf),
    "negative": _mapped((1, -1), (1, -2), (2, -1), (100, -1000)),
    "scaled": _mapped((1e-9, 0), (1e-18, 0), (100, 0), (1e9, 0), (1e12, -2e12), (1, 1e6)),
    "one-state": _one_state,
    "repeated": _repeated,
    "breakpoint": _breakpoints,
    "drift": _drift,
    "many-states": _many_states,
}
