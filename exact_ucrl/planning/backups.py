"""What planning with no horizon needs of a known model or a confidence set, under one name."""

from functools import cached_property

import numpy as np

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray
from exact_ucrl.compiled.kernels import Kernel
from exact_ucrl.core.rows import Rows, store_rows
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.step import kernel_for, optimistic_step, sign_of

EPSILON = 2.0**-52
_THIN = 25  # dense rows with fewer than one entry in this many are swept as sparse ones


def _rounding(kernel: Kernel, states: int) -> float:
    """Bounds a kernel's error for values in [0, 1]. A row is summed to scale it, and then twice."""
    starts = getattr(kernel, "starts", None)
    longest_row = states if starts is None else int(np.diff(starts).max())
    return (2 * longest_row + 16) * EPSILON


class KnownBackup:
    """The map from values v to p·v in each row. Its attributes are those of `SetBackup`."""

    sign, by_lp = 1, False

    def __init__(self, rows: Rows, available: BoolArray) -> None:
        from scipy import sparse

        if not rows.sparse and rows.states > 2 * _THIN:
            sample = rows.take(np.linspace(0, rows.count - 1, 16).astype(np.int64))
            if _THIN * np.count_nonzero(sample) < sample.size:
                rows = store_rows(sparse.csr_array(rows.probabilities()), "transitions")
        self._rows, self.available = rows, available
        self.kernel, self.entries = rows.expectation(), rows.entries
        self.error = _rounding(self.kernel, rows.states)

    @cached_property
    def _matrix(self) -> CSR:
        from scipy import sparse

        return sparse.csr_array(self._rows.probabilities())

    def model(self, values: FloatArray) -> CSR:
        return self._matrix

    def largest(self, values: FloatArray) -> FloatArray:
        return self._matrix @ values


class SetBackup:
    """The same where p is chosen from a set: for the policy, or if `sign` is −1 against it.

    One backup reads `entries` numbers, and errs by at most `error` for values in [0, 1].
    """

    def __init__(
        self, confidence: ConfidenceSet, method: str, sense: str, solver: str | None
    ) -> None:
        self._confidence, self._method, self._solver = confidence, method, solver
        self._sense, self.sign, self.by_lp = sense, sign_of(sense), method == "lp"
        self.kernel, self.entries = kernel_for(confidence, method, solver), confidence.entries
        self.available = confidence.available
        self.error = _rounding(self.kernel, confidence.states)
        if self.by_lp:
            self.error += confidence.lp_tolerance

    def model(self, values: FloatArray) -> CSR:
        """The rows that attain the backup of `values`."""
        from scipy import sparse

        confidence, unit = self._confidence, values / (np.abs(values).max() or 1)
        step = optimistic_step(confidence, unit, self._method, self._sense, self._solver)
        rows = sparse.csr_array(step.distribution.reshape(confidence.count, confidence.states))
        rows.sum_duplicates()
        return rows

    def largest(self, values: FloatArray) -> FloatArray:
        """The largest p·values that each row allows, as a flat array."""
        step = optimistic_step(self._confidence, values, self._method, "max", self._solver)
        return np.ravel(step.value)


Backup = KnownBackup | SetBackup


def backup_for(confidence: ConfidenceSet, method: str, sense: str, solver: str | None) -> Backup:
    """The backup in floats, which for the exact method is the greedy one."""
    sign_of(sense)
    if method != "lp" and type(confidence) is L1Set and not confidence.radius.any():  # a point
        return KnownBackup(confidence.rows, confidence.available)
    return SetBackup(confidence, "greedy" if method == "exact" else method, sense, solver)
