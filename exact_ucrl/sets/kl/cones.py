"""A second cone program for a KL ball, for the rows that exponential cones cannot resolve.

A radius of 1e-10 is below a solver's own tolerance. With δ = p − p̂, the divergence is also

    Σ ∫₀¹ t·δᵢ² / (p̂ᵢ + t·δᵢ) dt,

where each δᵢ can be scaled to about 1. Gauss's rule makes that a sum of second-order cones. The
rule is an approximation, but the answer is repaired and checked against the true ball as usual.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.sets.base import Ball
from exact_ucrl.sets.lp import LPKernel

_NODES = 8
_SMALL_RADIUS = 0.1


class _Magnified:
    """The `parameters` and `constraints` of that program."""

    def __init__(self, ball: Ball) -> None:
        self._ball = ball

    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        estimate = self._ball.rows.take(rows)
        radius = np.maximum(self._ball.radius.ravel()[rows, None], 1e-30)
        size = estimate + radius
        return estimate, np.sqrt(radius * size), estimate / size, np.sqrt(radius / size)

    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        """For a step alone. With δ = unit·u, a term over ε is t·u²/(base + t·slope·u)."""
        estimate, unit, base, slope = parameters
        u = cp.Variable(x.shape)
        total, cones = 0, []
        for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
            t, term = (node + 1) / 2, cp.Variable(x.shape)
            below = base + t * cp.multiply(slope, u)
            axis, *across = (cp.vec(side, "C") for side in (term + below, term - below, 2 * u))
            cones.append(cp.SOC(axis, cp.vstack(across)))  # u² ≤ term·below
            total += weight / 2 * t * cp.sum(term, axis=1)
        return [x == estimate + cp.multiply(unit, u), total <= 1, *cones]


class KLConeKernel(LPKernel):
    """Exponential cones first. A small ball that they miss is magnified."""

    confidence: Ball

    def _retries(self, row: int) -> list[tuple[Any, str]]:
        usual = super()._retries(row)
        if self.confidence.radius.item(row) >= _SMALL_RADIUS:
            return usual
        solvers = dict.fromkeys([self.solver, "CLARABEL"])
        return [(_Magnified(self.confidence), solver) for solver in solvers] + usual
