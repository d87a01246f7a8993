"""Families of many rows at once, aimed at what one row leaves behind for the next."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exact_ucrl.auditing.common import Call, Rng
from exact_ucrl.auditing.functions.cases.draws import around, counts, pick, rows
from exact_ucrl.auditing.functions.cases.steps import step_call
from exact_ucrl.auditing.functions.task import Cases, Family, Task


def _batch(
    task: Task,
    rng: Rng,
    shape: tuple[int, int] | None = None,
    *,
    zeros: float = 0.1,
    radii: Sequence[float] | None = None,
    values: np.ndarray | None = None,
) -> Call:
    """Rows that differ in estimate and radius. `radii` are mixed in among ordinary ones."""
    size, states = shape or (int(rng.integers(2, 8)), int(rng.integers(2, 7)))
    radius = np.round(rng.uniform(0.02, 1.2, size), 2)
    if radii is not None:
        radius = np.where(rng.random(size) < 0.5, rng.choice(radii, size), radius)
    drawn = rng.permutation(1024)[:states] / 1024 if values is None else values[:states]
    return step_call(task, rng, rows(rng, (size, states), zeros), drawn, radius)


def _many(number: int, **options: Any) -> Family:
    def family(task: Task, rng: Rng) -> Cases:
        for _ in range(number):
            yield [_batch(task, rng, **options)]

    return family


def _ties(task: Task, rng: Rng) -> Cases:
    for gap in (0.0,) * 14 + (1e-5, 1e-9, 1e-12) * 2:
        levels = pick(rng, ([0.0, 1.0], [0.0, 0.5, 1.0], [0.6]))
        values = rng.choice(levels, 7) + gap * rng.permutation(7)
        yield [_batch(task, rng, values=values)]


def _scaled(task: Task, rng: Rng) -> Cases:
    for scale, shift in ((1, -1), (2, -1), (100, -1000), (1e-9, 0), (1e9, 0), (1, 1e6)) * 2:
        call = _batch(task, rng)
        yield [call | {"values": scale * call["values"] + shift}]


def _breakpoints(task: Task, rng: Rng) -> Cases:
    """Every row's radius just fills the best state."""
    for states in (2, 3, 4, 5, 8) * 4:
        total = pick(rng, (10, 20, 100))
        estimate, values = counts(rng, (16, states), total) / total, rng.permutation(states) / 8
        radius = [pick(rng, around(2 * (1 - mass))) for mass in estimate[:, values.argmax()]]
        yield [step_call(task, rng, estimate, values, np.abs(radius))]


def _shapes(*shapes: tuple[int, int]) -> Family:
    def family(task: Task, rng: Rng) -> Cases:
        for shape in shapes:
            yield [_batch(task, rng, shape, radii=(0.0, 2.0))]

    return family


def _repeated(task: Task, rng: Rng) -> Cases:
    for _ in range(8):
        first, other = (_batch(task, rng, (5, 4)) for _ in range(2))
        turned = first | {"values": first["values"][::-1].copy()}
        yield [
            first,
            first,
            turned,
            other | {"values": turned["values"]},
            _batch(task, rng, (3, 4)),
        ]


FAMILIES: dict[str, Family] = {
    "plain": _many(30),
    "ties": _ties,
    "zeros": _many(20, zeros=0.7),
    "radius-zero": _many(10, radii=(0.0,)),
    "small-radius": _many(10, radii=(1e-4, 1e-9, 1e-12)),
    "large-radius": _many(15, radii=(1.99, 2.0, 2.5, 1e9)),
    "infinite-radius": _many(8, radii=(np.inf,)),
    "scaled": _scaled,
    "one-state": _shapes((1, 1), (3, 1), (1, 2), (1, 5)),
    # A wrong axis raises no error when there are as many rows as states.
    "square": _shapes((2, 2), (3, 3), (4, 4), (8, 8)),
    "repeated": _repeated,
    "breakpoint": _breakpoints,
    # Around the widths of vector registers, and of blocks of rows.
    "many-rows": _shapes(*((size, 3) for size in (8, 9, 15, 16, 17, 33, 65, 129, 257, 1031))),
    "many-states": _shapes((5, 17), (9, 65), (3, 300)),
}
