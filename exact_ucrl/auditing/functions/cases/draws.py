"""Random ingredients of cases."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from exact_ucrl.auditing.common import Rng

T = TypeVar("T")

MODEL_RADII = (0.0, 0.02, 0.2, 1.0)  # around a user's own model


def pick(rng: Rng, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def counts(rng: Rng, shape: tuple[int, ...], total: int, zeros: float = 0.0) -> np.ndarray:
    """Rows of `total` draws each, with about the share `zeros` of the states never drawn."""
    weights = rng.exponential(size=shape) + 0.1
    weights *= (rng.random(shape) >= zeros) | (weights == weights.max(-1, keepdims=True))
    return rng.multinomial(total, weights / weights.sum(-1, keepdims=True))


def rows(rng: Rng, shape: tuple[int, ...], zeros: float = 0.0) -> np.ndarray:
    """Estimates as counts give them: short decimals, or fractions that no float holds."""
    total = pick(rng, (10, 20, 100, 21, 997, 1000003)) * (1 + shape[-1] // 10)
    return counts(rng, shape, total, zeros) / total


def around(radius: float) -> list[float]:
    """`radius`, and one rounding error to either side of it in both precisions."""
    single = np.float32(radius)
    near = [
        radius,
        *np.nextafter(radius, [0, 4]),
        *np.nextafter(single, np.array([0, 4], np.float32)),
    ]
    return [float(x) for x in near]
