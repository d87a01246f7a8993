"""Ranges and pieces of formulas that the proofs of several claims share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

from exact_ucrl.inequalities.ranges import Simplex, Vector
from exact_ucrl.inequalities.statement import Statement

REAL, NONNEGATIVE, UNIT, SIZE = (-inf, inf), (0, inf), (0, 1), (1, inf)

MOST_STATES = 6

ALL_SIZES = "all sizes"
BY_STATES = "all sizes, by induction on the states"
FEW_STATES = f"up to {MOST_STATES} states"
BY_STEPS = f"all horizons, by induction on the steps; {FEW_STATES}"

# A row over fewer states is one of these with zeros in it, so the largest size covers the rest.
ROW, VALUES = Simplex(MOST_STATES), Vector(MOST_STATES)


def dot(p: Sequence[Any], v: Sequence[Any]) -> Any:
    return sum(a * b for a, b in zip(p, v, strict=True))


def minus(p: Sequence[Any], q: Sequence[Any]) -> list[Any]:
    return [a - b for a, b in zip(p, q, strict=True)]


def norm(p: Sequence[Any]) -> Any:
    return sum(map(abs, p))


def holder_step(factor: Any) -> Statement:
    """If `total` ≤ factor·`length`·`size`, that stays so with one more entry of each vector."""
    return Statement(
        lambda total, d, v: total + d * v,
        lambda length, d, size: factor * (length + abs(d)) * size,
        {"total": REAL, "length": NONNEGATIVE, "size": NONNEGATIVE, "d": REAL, "v": REAL},
        lambda total, length, size, v: total <= factor * length * size and abs(v) <= size,
    )


def values_in_range(less: int = 0) -> Iterator[Statement]:
    """If values with n steps to go lie in [0, n], those with n + 1 lie in [0, n + 1]."""
    ranges = {"n": NONNEGATIVE, "r": UNIT, "p": ROW, "share": Vector(MOST_STATES, 0, 1)}
    yield Statement(lambda n, r, p, share: r + n * dot(p, share), lambda n: n + 1 - less, ranges)
    yield Statement(0, lambda n, r, p, share: r + n * dot(p, share), ranges)


def monotone_backup() -> Statement:
    """Raising the next values, by `gain`, does not lower their mean."""
    return Statement(
        lambda p, v: dot(p, v),
        lambda p, v, gain: dot(p, [x + y for x, y in zip(v, gain, strict=True)]),
        {"p": ROW, "v": VALUES, "gain": Vector(MOST_STATES, 0, inf)},
    )
