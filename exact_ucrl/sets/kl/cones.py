"""A second cone program for a KL ball, for the rows that exponential cones cannot resolve.

A radius of 1e-10 is below a solver's own tolerance. With δ = p − p̂, the divergence is also

    Σ ∫₀¹ t·δᵢ² / (p̂ᵢ + t·δᵢ) dt,

where each δᵢ can be scaled to about 1. Gauss's rule makes that a sum of second-order cones. The
rule is an approximation, but the answer is repaired and checked against the true ball as usual.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray
from exact_ucrl.core.errors import SolverError
from exact_ucrl.sets.ball import Ball
from exact_ucrl.sets.lp import LPKernel

_NODES = 8
_SMALL_RADIUS = 0.1


class _Magnified(Ball):
    """The same ball with other constraints. It is repaired and checked as the ball itself is."""

    def __init__(self, ball: Ball) -> None:
        self._adopt(ball.rows, ball.radius, marked=False)
        self._ball, self.lp_tolerance, self._lp_fallback = (
            ball,
            ball.lp_tolerance,
            ball._lp_fallback,
        )

    def holds(self, model: CSR, tolerance: float) -> BoolArray:
        return self._ball.holds(model, tolerance)

    def repair(self, rows: IntArray, x: FloatArray) -> FloatArray:
        return self._ball.repair(rows, x)

    def lp_bound(self, rows: IntArray, values: FloatArray, duals: list[Any]) -> FloatArray:
        return self._ball.lp_bound(rows, values, duals)

    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        estimate = self.rows.take(rows)
        radius = np.maximum(self.radius.ravel()[rows, None], 1e-30)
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

    def __init__(self, confidence: Ball, solver: str) -> None:
        super().__init__(confidence, solver)
        self._radius = confidence.radius.ravel()
        self._magnified = LPKernel(_Magnified(confidence), solver)
        self._magnified.block = 1

    def _again(self, row: IntArray, values: FloatArray) -> FloatArray:
        if self._radius[row[0]] < _SMALL_RADIUS:
            try:
                found = self._magnified.solve_rows(row, values)[0]
            except SolverError:
                pass
            else:
                self.fallbacks += 1
                return found
        return super()._again(row, values)
