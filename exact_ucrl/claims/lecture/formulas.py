"""The lecture's radius and constants in exact arithmetic, apart from the library's own floats."""

from __future__ import annotations

from typing import Any

from exact_ucrl.inequalities.functions import log, sqrt
from exact_ucrl.inequalities.real import Real, real

# Equal irrational sides cannot be ordered, so claims with a case of equality allow this much.
TIE = 1e-40

PRINTED, REPAIRED = 1, 2
"""The weight of the logarithm L in c and in c′."""

_LOG_2 = log(2)


def printed_radius(u: Any, S: Any, A: Any, delta: Any) -> Real:
    """β(u) = 2·√((S·log 2 + log(u(u+1)SA/δ)) / (2u)), which has no value at u = 0."""
    return 2 * sqrt((S * _LOG_2 + log(u * (u + 1) * S * A / real(delta))) / (2 * u))


def radius(u: Any, S: Any, A: Any, delta: Any) -> Real:
    """β(1 ∨ u)."""
    return printed_radius(max(u, 1), S, A, delta)


def constant(S: Any, A: Any, H: Any, K: Any, delta: Any, weight: float) -> Real:
    """√(2S·log 2 + weight·L), where L = log(HK(HK+1)SA/δ)."""
    return sqrt(2 * S * _LOG_2 + weight * log(H * K * (H * K + 1) * S * A / real(delta)))


def width(S: Any, A: Any, H: Any, K: Any) -> Real:
    """W = 2√(SAHK) + HSA."""
    return 2 * sqrt(S * A * H * K) + H * S * A


def inverse_root(count: Any) -> Real:
    """1/√(1 ∨ count)."""
    return 1 / sqrt(max(count, 1))
