"""Families of arguments to the radius."""

from itertools import product

from exact_ucrl.auditing.common import Rng
from exact_ucrl.auditing.functions.task import Cases, Family, Task

SIZES = ((2, 1), (6, 2), (3, 7))
DELTAS = (0.05, 0.5)


def grid(
    visits: tuple[int, ...],
    sizes: tuple[tuple[int, int], ...] = SIZES,
    deltas: tuple[float, ...] = DELTAS,
) -> Family:
    def family(task: Task, rng: Rng) -> Cases:
        for count, size, delta in product(visits, sizes, deltas):
            yield [dict(zip(task.arguments, (count, *size, delta), strict=True))]

    return family


def _repeated(task: Task, rng: Rng) -> Cases:
    first = dict(zip(task.arguments, (100, 3, 2, 0.1), strict=True))
    for change in ({"visits": 200}, {"states": 4}, {"actions": 3}, {"delta": 0.01}):
        yield [first, first, first | change]


FAMILIES: dict[str, Family] = {
    "plain": grid((10, 30, 100, 1000, 12345)),
    "few-visits": grid((0, 1, 2, 3, 5)),
    # u(u + 1)SA leaves 32 bits, then 64.
    "many-visits": grid((50_000, 10**7, 4 * 10**9, 10**12)),
    "one-state": grid((10, 1000), ((1, 1), (1, 3))),
    # 2^S leaves 64 bits, then the floats.
    "many-states": grid((1000, 10**6), ((40, 4), (70, 4), (500, 6), (2000, 100), (10_000, 2))),
    "small-delta": grid((100, 10**4), deltas=(1e-3, 1e-9, 1e-20)),
    "repeated": _repeated,
}
