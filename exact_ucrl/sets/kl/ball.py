"""KL-UCRL's confidence set: for each row, the distributions p with KL(p̂ ‖ p) ≤ ε."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.compiled.kernels import centre
from exact_ucrl.core import validation
from exact_ucrl.core.csr import entries_at, entry_rows, with_entries
from exact_ucrl.core.errors import InputError
from exact_ucrl.sets.base import Ball, UnknownMethod
from exact_ucrl.sets.exact import ExactAnswer, ExactValues
from exact_ucrl.sets.kl import dual as kl_dual
from exact_ucrl.sets.step import numbers_for, sign_of
from exact_ucrl.sets.widths import visited_kl_radius

_SHARES_KEPT = 1 - np.append(0, 0.5 ** np.arange(40, -1, -1))


def _divergence_terms(estimate: FloatArray, p: FloatArray) -> FloatArray:
    """p̂·log(p̂/p) − p̂ + p, which sum to KL(p̂ ‖ p). None is negative, so nothing cancels."""
    with np.errstate(all="ignore"):
        gained = p - estimate
        close = np.abs(gained) < estimate / 2
        logs = np.where(close, np.log1p(gained / estimate), np.log(p) - np.log(estimate))
        return gained - np.where(estimate > 0, estimate * logs, 0)


@dataclass(frozen=True, eq=False)
class Bracket:
    """Floats, rounded outwards, between which each row's optimum is proved to lie."""

    lower: Table
    upper: Table


class KLSet(Ball):
    """KL balls around `estimate[..., S]`, one row or many, dense or scipy.sparse.

    A state that the estimate gives no mass may have some. From counts, the radius is `kl_radius`.

    Parameters
    ----------
    estimate, available, known
        As for `L1Set`.
    radius
        In nats. It broadcasts over the rows, and infinity is the whole simplex.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> round(eu.optimistic_step(eu.KLSet([1, 0], 0.5), [0, 1]).value, 4)
    0.3935
    """

    lp_tolerance = 1e-7  # exponential cones are solved less exactly than linear programs
    _lp_fallback = "CLARABEL"

    _radius_from_visits = staticmethod(visited_kl_radius)

    def _listed(self) -> CSR:
        from scipy import sparse

        return sparse.csr_array(self.rows.probabilities())

    def holds(self, model: CSR, tolerance: float) -> BoolArray:
        """Is a row in the ball, once it is moved by `tolerance` towards the estimate?"""
        estimate = self._listed()
        model = model.maximum(0)
        model.data /= model.sum(axis=1)[entry_rows(model)]
        pull = tolerance / np.maximum(abs(model - estimate).sum(axis=1), tolerance or 1)
        shared, pulls = entries_at(model, estimate), pull[entry_rows(estimate)]
        terms = _divergence_terms(estimate.data, (1 - pulls) * shared + pulls * estimate.data)
        elsewhere = (1 - pull) * (model - with_entries(estimate, shared)).sum(axis=1)
        return with_entries(estimate, terms).sum(axis=1) + elsewhere <= self.radius.ravel()

    def kernel(self) -> Any:
        return kl_dual.KLKernel(self.rows.expectation(), self.radius.flatten(), np.zeros(1))

    def _optima(self, deficits: FloatArray) -> tuple[CSR, FloatArray, FloatArray]:
        """The results of `tilt_rows`, for deficits from the best value that lie in [0, 1]."""
        rows = self._listed()
        points, leftover = np.empty(self.count), np.empty(self.count)
        starts, radii = rows.indptr.astype(np.int64), self.radius.flatten()
        kl_dual.tilt_rows(starts, rows.data, deficits[rows.indices], radii, points, leftover)
        return rows, points, leftover

    def maximisers(self, values: FloatArray) -> Table:
        rows, _, leftover = self._optima((values.max() - values) / (values.max() or 1))
        best = leftover, np.full(self.count, values.argmax()), np.arange(self.count + 1)
        rows = (rows + type(rows)(best, shape=rows.shape)).minimum(1)
        return rows if self.sparse else rows.toarray()

    def solve_exactly(self, row: int, values: ExactValues) -> ExactAnswer:
        raise UnknownMethod("KLSet has no exact method: its optimum is irrational. Use .bracket()")

    def bracket(self, values: ArrayLike, sense: str = "max") -> Bracket:
        """Proved bounds on each row's optimum, for the inputs as the rationals that they store."""
        from exact_ucrl.sets.kl.bracket import deficit_bounds, rounded

        sign = sign_of(sense)
        values = numbers_for("exact", values, self.states)
        centred = np.empty_like(values)
        low = centre(values, sign, centred)
        span = centred.max()
        deficits = ((span - centred) / (span or 1)).tolist()
        ends = np.empty((2, self.count))
        for row, x in enumerate(self._optima(np.array(deficits, np.float64))[1].tolist()):
            # A radius above 1000 is bounded by that ball on one side, and the simplex on the other.
            given = self._given_radius.item(row)
            radius = validation.rational(min(given, 1000))
            least, most = deficit_bounds(self.rows.exact(row), radius, deficits, Fraction(x))
            least = least if given <= 1000 else Fraction(0)
            most = most if given < math.inf else Fraction(0)
            bounds = sorted(sign * (low + span * (1 - deficit)) for deficit in (least, most))
            ends[:, row] = rounded(bounds[0], -math.inf), rounded(bounds[1], math.inf)
        return Bracket(*(end.reshape(self.shape) if self.shape else end.item() for end in ends))

    def _lp_kernel(self, solver: str) -> Any:
        from exact_ucrl.sets.kl.cones import KLConeKernel  # which imports cvxpy

        if solver == "HIGHS":
            raise InputError("HiGHS solves no cone programs; a KLSet needs ECOS or CLARABEL")
        return KLConeKernel(self, solver)

    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        estimate = self.rows.take(rows)
        radius = np.minimum(self.radius.ravel()[rows, None], kl_dual.MOST_RADIUS)
        counted = 1.0 * ((estimate > 0) & (radius < kl_dual.MOST_RADIUS))
        return estimate * counted + (1 - counted), counted, radius

    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        """Σ p̂ᵢ·log(p̂ᵢ/pᵢ) ≤ ε. A term with p̂ᵢ = 0 is written 1·log(1/1), inside its cone."""
        import cvxpy as cp

        estimate, counted, radius = parameters
        p = cp.multiply(counted, x) + cp.multiply(mass, 1 - counted)
        terms = cp.rel_entr(cp.multiply(mass, estimate), p)
        return [cp.sum(terms, axis=1, keepdims=True) <= cp.multiply(mass, radius)]

    def repair(self, rows: IntArray, x: FloatArray) -> FloatArray:
        """Mix with the estimate, by the least of a range of shares that is enough."""
        estimate, radius = self.rows.take(rows)[:, None], self.radius.ravel()[rows, None]
        # A solver's noise on a state with no mass would use up a tiny radius.
        x = np.where(np.maximum(x[:, None], estimate) < 1e-9, estimate, x[:, None])
        mixed = estimate + _SHARES_KEPT[:, None] * (x / x.sum(axis=2, keepdims=True) - estimate)
        inside = _divergence_terms(estimate, mixed).sum(axis=2) <= radius
        return mixed[np.arange(len(rows)), inside.argmax(axis=1)]

    def lp_bound(self, rows: IntArray, values: FloatArray, duals: list[Any]) -> FloatArray:
        """ν − exp(Σ p̂ᵢ·log(ν − vᵢ) − ε), which bounds the maximum for any ν ≥ max v.

        ν is the multiplier of Σp = 1. It grows without limit as ε nears 0, where solvers lose it,
        so the bound is the least on ever finer grids of log(ν − max v).
        """
        estimate, radius = self.rows.take(rows), self.radius.ravel()[rows, None]
        mean = estimate @ values[:, None]
        best = np.zeros((len(rows), 1))
        for reach in 27 / 4.0 ** np.arange(9):
            grid = np.maximum(best + reach * np.linspace(-1, 1, 9), -27)
            above = values.max() + np.exp(grid) - mean
            logs = np.log1p((mean - values)[:, None] / above[:, :, None]) @ estimate[:, :, None]
            bounds = mean - above * np.expm1(logs[:, :, 0] - radius)
            best = np.take_along_axis(grid, bounds.argmin(axis=1, keepdims=True), axis=1)
        return bounds.min(axis=1)
