"""The one store behind models, counts and confidence sets: row s·A + a is a distribution.

A store owns a copy of the weights as they were given, counts or probabilities, and `scale`, one
over each row's sum. A row means its weights divided by their exact sum, so nothing is lost to
normalising. In a staged model, the rows of step h follow those of step h − 1: row (h·S + s)·A + a.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.compiled.jit import jit
from exact_ucrl.compiled.kernels import DenseExpectation, SparseExpectation, padded
from exact_ucrl.compiled.simd import LANES, add, load, minimum, spread, store
from exact_ucrl.core import validation
from exact_ucrl.core.csr import entry_rows, listing
from exact_ucrl.core.errors import InputError

Entries = tuple[IntArray, IntArray, NDArray[Any]]


def is_sparse(data: Table) -> bool:
    # Whoever holds a sparse matrix has imported scipy.sparse; the rest need not wait for it.
    sparse = sys.modules.get("scipy.sparse")
    return type(data) is not np.ndarray and sparse is not None and sparse.issparse(data)


class SparseSteps:
    """One sparse matrix of shape (S·A, S) for each step: the sparse form of [h, s, a, s']."""

    ndim = 4

    def __init__(self, matrices: Sequence[CSR], name: str) -> None:
        first = matrices[0]
        for step, matrix in enumerate(matrices):
            if not is_sparse(matrix) or matrix.shape != first.shape:
                raise InputError(f"{name}[{step}] is not sparse with shape {first.shape}")
            as_table(matrix, f"{name}[{step}]")
        self.matrices, self.dtype = matrices, first.dtype
        self.shape = (len(matrices), *pair_shape(first, f"{name}[0]"), first.shape[1])

    def __getitem__(self, step: int) -> CSR:
        return self.matrices[step]


def as_table(data: Table, name: str) -> Table:
    """`data` as a real array with the states on its last axis, a sparse matrix, or SparseSteps."""
    if isinstance(data, SparseSteps):
        return data
    if isinstance(data, list | tuple) and data and is_sparse(data[0]):
        return SparseSteps(data, name)
    table = data if is_sparse(data) else validation.numeric(data, name)
    if table.dtype.kind == "c":
        raise InputError(f"{name} must hold real numbers, not {table.dtype}")
    if table.ndim == 0 or 0 in table.shape or (table.ndim != 2 and is_sparse(table)):
        raise InputError(f"{name} has shape {table.shape}, not one or more rows over the states")
    return table


def as_matrix(table: Table) -> Table:
    """A table as (rows, states): an array, or a sparse matrix."""
    if isinstance(table, SparseSteps):
        from scipy import sparse

        return sparse.vstack(table.matrices, format="csr")
    return table if is_sparse(table) else table.reshape(-1, table.shape[-1])


def as_dense(table: Table) -> NDArray[Any]:
    """A table in any form as an array (rows, states)."""
    matrix = as_matrix(as_table(table, "table"))
    if not is_sparse(matrix):
        return matrix
    validation.require_memory(8 * math.prod(matrix.shape), f"{matrix.shape[0]:,} rows made dense")
    return matrix.toarray()


def dense_row(table: Table, row: int) -> FloatArray:
    """One flat row of a table in any form, as floats."""
    return as_dense(as_matrix(as_table(table, "table"))[[row]])[0].astype(np.float64)


def is_staged(table: Table) -> bool:
    """Whether a table has the shape (H, S, A, S)."""
    return table.ndim == 4 and table.shape[1] == table.shape[3]


def is_repeated(table: Table) -> bool:
    """Whether the steps of a staged table are one and the same in memory."""
    if isinstance(table, SparseSteps):
        return all(matrix is table[0] for matrix in table.matrices)
    return is_staged(table) and table.strides[0] == 0


def repeat(table: Table, steps: int, name: str) -> Table:
    """The staged table that has this model at every step. Nothing is copied."""
    if is_sparse(table):
        return SparseSteps([table] * steps, name)
    shape = (*pair_shape(table, name), table.shape[-1])
    return np.broadcast_to(table.reshape(shape), (steps, *shape))


def pair_shape(table: Table, name: str, staged: bool = False) -> tuple[int, int]:
    """(S, A) of a whole model: (S, A, S) or (S·A, S), or if `staged` allows it (H, S, A, S)."""
    shape, states = table.shape, table.shape[-1]
    if (len(shape) == 3 and shape[0] == states) or (staged and is_staged(table)):
        return states, shape[-2]
    if len(shape) == 2 and shape[0] % states == 0:
        return states, shape[0] // states
    forms = "(S, A, S), (S·A, S) or (H, S, A, S)" if staged else "(S, A, S) or (S·A, S)"
    hint = "; for one model a step, pass staged=True" if len(shape) == 4 and not staged else ""
    raise InputError(f"{name} has shape {shape}, not {forms}{hint}")


def visits(counts: Table, name: str = "counts") -> FloatArray:
    """N(s, a) as a flat array, after checking that the table holds counts."""
    if is_repeated(counts):
        return np.tile(visits(counts[0], name), counts.shape[0])
    if isinstance(counts, SparseSteps):
        return np.concatenate([visits(at, f"{name}[{h}]") for h, at in enumerate(counts.matrices)])
    stored = counts.tocoo() if is_sparse(counts) else None
    numbers = np.asarray(counts if stored is None else stored.data)
    if numbers.dtype.kind not in "iu":
        numbers = numbers.astype(np.float64)
    wrong = ~((numbers >= 0) & (numbers <= validation.MAX_COUNT))
    if numbers.dtype.kind == "f":
        wrong |= numbers != np.floor(numbers)
    expected = "a whole number from 0 to 2^53"
    if stored is None:
        validation.refuse(wrong, numbers, name, expected)
        return numbers.sum(axis=-1, dtype=np.float64).ravel()
    for at in np.flatnonzero(wrong)[:1]:
        place = validation.entry(name, (stored.row[at], stored.col[at]))
        raise InputError(f"{place} is {numbers[at]}, not {expected}")
    return np.bincount(stored.row, numbers, counts.shape[0]).astype(np.float64)


def as_given(matrix: Table, shape: tuple[int, ...]) -> Table:
    """A (rows, states) matrix with these axes for its rows. Sparse steps are a list of matrices."""
    if not is_sparse(matrix):
        return matrix.reshape(*shape, matrix.shape[-1])
    if len(shape) < 3:
        return matrix
    size = shape[1] * shape[2]
    return [matrix[first : first + size] for first in range(0, matrix.shape[0], size)]


class Rows(ABC):
    shape: tuple[int, ...]  # of the input, without its last axis
    count: int
    states: int
    entries: int  # stored numbers: the work of one backup
    sparse: bool

    @abstractmethod
    def expectation(self) -> Any:
        """The kernel of P·v. Its fields are the stored arrays, which other kernels read too."""

    @abstractmethod
    def weights(self, rows: IntArray | None = None, divided: bool = False) -> Table:
        """A fresh copy of some rows or of all, in floats: an array, or a CSR array if sparse.

        If `divided`, each row is divided by its sum.
        """

    @abstractmethod
    def given(self, row: int) -> dict[int, Any]:
        """The weights of a row's successors as they were given: floats, or else Fractions."""

    @abstractmethod
    def given_entries(self) -> Entries:
        """The rows, successors and weights of all that `given` holds, in order."""

    def probabilities(self) -> Table:
        """A fresh copy of all rows, as (count, states): an array, or a CSR array if sparse."""
        return self.weights(divided=True)

    def take(self, rows: IntArray) -> FloatArray:
        """Some rows, as a dense array of probabilities."""
        found = self.weights(rows, divided=True)
        return as_dense(found) if self.sparse else found

    def dense(self) -> FloatArray:
        """All rows, as a dense array of probabilities."""
        return as_dense(self.probabilities())

    def table(self) -> Table:
        """The probabilities, in the form in which the rows were given. An array is read-only."""
        table = self.as_given(self.probabilities())
        return table if self.sparse else validation.frozen(table)

    def select(self, rows: IntArray) -> "Rows":
        """A store of some rows alone, with the same weights."""
        return store_rows(self.weights(rows), "rows", counts=True)

    def stage(self, step: int) -> "Rows":
        """The store of one step of a staged model."""
        size = self.count // self.shape[0]
        return self.select(np.arange(step * size, (step + 1) * size))

    def exact(self, row: int) -> dict[int, int]:
        """Whole-number weights of a row's successors. Divided by their sum, they are the row."""
        weights = self.given(row)
        whole, _ = validation.over_one_denominator(weights.values())
        return dict(zip(weights, whole, strict=True))

    def as_given(self, matrix: Table) -> Table:
        """A (count, states) matrix in the shape in which the rows were given."""
        return as_given(matrix, self.shape)

    def _refuse(self, name: str, totals: FloatArray, negative: BoolArray, tolerance: float) -> None:
        """Name the first entry, or else the first row, that is not part of a distribution."""
        for row in np.flatnonzero(~(np.abs(totals - 1) <= tolerance) | negative)[:1]:
            for state, weight in self.given(row).items():
                if not 0 <= weight < math.inf:
                    at = validation.row_entry(name, self.shape, row, state)
                    raise InputError(f"{at} is {weight}, not a probability")
            place = validation.row_entry(name, self.shape, row)
            raise InputError(f"{place} sums to {totals[row]:.14g}, not 1")


_NO_LOOPS = np.zeros(0, dtype=bool)


def _actions(table: Table) -> int:
    """A, if the table is a whole model."""
    return table.shape[-2] if table.ndim > 2 else table.shape[0] // table.shape[-1]


@jit
def _pack(
    matrix: FloatArray,
    loops: BoolArray,
    actions: int,
    tolerance: float,
    blocks: FloatArray,
    scale: FloatArray,
) -> bool:
    """Copy rows into blocks and set their scale, in one pass. Is each a distribution?"""
    count, states = matrix.shape
    valid = True
    for block in range(len(blocks)):
        first = block * LANES
        lanes = min(LANES, count - first)
        if lanes == LANES:
            for state in range(states):
                for lane in range(LANES):
                    blocks[block, state, lane] = matrix[np.uintp(first + lane), state]
        else:
            for state in range(states):
                store(blocks, first * states + state * LANES, spread(0.0))
                for lane in range(lanes):
                    blocks[block, state, lane] = matrix[first + lane, state]
        for row in range(first, min(first + lanes, len(loops))):
            if loops[row]:
                for state in range(states):
                    blocks[block, state, row - first] = state == row // actions % states
        total = least = spread(0.0)
        for state in range(states):
            weights = load(blocks, first * states + state * LANES)
            total = add(total, weights)
            least = minimum(weights, least)
        store(scale, first, least)
        for row in range(first, first + lanes):
            valid &= scale[row] >= 0
        store(scale, first, total)
        for row in range(first, first + lanes):
            valid &= abs(scale[row] - 1) <= tolerance
            scale[row] = 1 / scale[row]
    return valid


@jit
def _unpack(blocks: FloatArray, rows: IntArray, divide: bool, matrix: FloatArray) -> None:
    for at, row in enumerate(rows):
        weights, total = blocks[row // LANES, :, row % LANES], 0.0
        for state in range(len(weights)):
            matrix[at, state] = weights[state]
            total += weights[state]
        if divide:
            for state in range(len(weights)):
                matrix[at, state] /= total


def empty_blocks(rows: int, states: int) -> FloatArray:
    """Room for dense rows: the weight of (row, state) is at [row // LANES, state, row % LANES]."""
    shape = (-(-rows // LANES), states, LANES)
    if rows * states < 256:
        return np.empty(shape)
    size = math.prod(shape)
    validation.require_memory(8 * size, f"{rows:,} dense rows of {states:,} states")
    room = np.empty(size + 8)
    first = -room.ctypes.data % 64 // 8  # a load that straddles two cache lines costs double
    return room[first : first + size].reshape(shape)


class DenseRows(Rows):
    """Rows in blocks of LANES, each block state by state, so that one load serves LANES rows."""

    sparse = False
    _fractions: NDArray[np.object_] | None = None  # the rows as given, if that was in Fractions

    def __init__(self, table: NDArray[Any], name: str, loops: BoolArray, tolerance: float) -> None:
        self.shape, self.states = table.shape[:-1], table.shape[-1]
        self.entries = table.size
        self.count = table.size // self.states
        self.blocks = empty_blocks(self.count, self.states)
        self.scale = np.empty(len(self.blocks) * LANES)
        matrix = np.ascontiguousarray(table, dtype=np.float64).reshape(-1, self.states)
        matrix.flags.writeable = False  # on this view; numba would compile once for each setting
        if not _pack(matrix, loops, _actions(table), tolerance, self.blocks, self.scale):
            weights = self.weights()
            with np.errstate(all="ignore"):
                totals = weights.cumsum(axis=1)[:, -1]  # in the order in which `_pack` adds
                self._refuse(name, totals, weights.min(axis=1) < 0, tolerance)
        if table.dtype.kind == "O":
            given = self._fractions = table.reshape(matrix.shape).copy()
            given[np.flatnonzero(loops)] = self.weights(np.flatnonzero(loops))
            self._stored = given.astype(bool)  # kept, since a Fraction is slow to compare with 0
            given[self._stored] = validation.rationals(given[self._stored])

    def expectation(self) -> DenseExpectation:
        return DenseExpectation(self.blocks, self.scale)

    def weights(self, rows: IntArray | None = None, divided: bool = False) -> FloatArray:
        rows = np.arange(self.count) if rows is None else np.array(rows, dtype=np.int64)
        if len(rows) > self.count:
            validation.require_memory(8 * len(rows) * self.states, f"{len(rows):,} dense rows")
        matrix = np.empty((len(rows), self.states))
        _unpack(self.blocks, rows, divided, matrix)
        return matrix

    def given(self, row: int) -> dict[int, Any]:
        weights = stored = self.blocks[row // LANES, :, row % LANES]
        if self._fractions is not None:
            weights, stored = self._fractions[row], self._stored[row]
        successors = np.flatnonzero(stored)
        return dict(zip(successors.tolist(), weights[successors].tolist(), strict=True))

    def given_entries(self) -> Entries:
        table = self.weights() if self._fractions is None else self._fractions
        places = np.flatnonzero(table != 0 if self._fractions is None else self._stored)
        return places // self.states, places % self.states, table.take(places)

    def stage(self, step: int) -> Rows:
        part: Any = super().stage(step)
        part.shape, rows = self.shape[1:], slice(step * part.count, (step + 1) * part.count)
        if self._fractions is not None:
            part._fractions, part._stored = self._fractions[rows], self._stored[rows]
        return part


class SparseRows(Rows):
    """Compressed sparse rows, with sorted successors and no stored zeros."""

    sparse = True

    def __init__(self, table: Table, name: str, loops: BoolArray, tolerance: float) -> None:
        from scipy import sparse

        self.shape, actions, table = table.shape[:-1], _actions(table), as_matrix(table)
        self.count, self.states = table.shape
        size = 64 * (self.count + self.states) + 32 * table.nnz
        validation.require_memory(size, f"{self.count:,} sparse rows of {self.states:,} states")
        matrix = sparse.csr_array(table.astype(np.float64))
        if loops.any():
            matrix.data[np.repeat(loops, np.diff(matrix.indptr))] = 0
            rows = np.flatnonzero(loops)
            places = (rows, rows // actions % self.states)
            matrix = matrix + sparse.csr_array((np.ones(len(rows)), places), shape=table.shape)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        self._matrix, self.entries = matrix, matrix.nnz
        totals, scale = matrix @ np.ones(self.states), np.zeros(padded(self.count))
        negative = np.zeros(self.count, dtype=bool)
        negative[np.searchsorted(matrix.indptr, np.flatnonzero(matrix.data < 0), "right") - 1] = 1
        self._refuse(name, totals, negative, tolerance)
        with np.errstate(divide="ignore", over="ignore"):
            scale[: self.count] = 1 / totals
        self._expectation = SparseExpectation(*listing(matrix), matrix.data, scale)

    def expectation(self) -> SparseExpectation:
        return self._expectation

    def weights(self, rows: IntArray | None = None, divided: bool = False) -> Table:
        matrix = self._matrix.copy() if rows is None else self._matrix[rows]
        if divided:
            matrix.data /= np.repeat(matrix @ np.ones(self.states), np.diff(matrix.indptr))
        return matrix

    def given(self, row: int) -> dict[int, Any]:
        span = slice(*self._matrix.indptr[row : row + 2])
        successors, weights = self._matrix.indices[span], self._matrix.data[span]
        return dict(zip(successors.tolist(), weights.tolist(), strict=True))

    def given_entries(self) -> Entries:
        return entry_rows(self._matrix), self._matrix.indices.astype(np.int64), self._matrix.data


class RepeatedRows(Rows):
    """The rows of a staged model that is the same at every step, stored once."""

    def __init__(self, once: Rows, steps: int) -> None:
        self.once, self.states, self.sparse = once, once.states, once.sparse
        self.shape = (steps, once.states, once.count // once.states)
        self.count, self.entries = steps * once.count, steps * once.entries

    def stage(self, step: int) -> Rows:
        return self.once

    def table(self) -> Table:
        table = self.once.table()
        if self.sparse:
            return [table] * self.shape[0]
        return np.broadcast_to(table, (*self.shape, self.states))

    def expectation(self) -> Any:
        return self.select(np.arange(self.count)).expectation()

    def weights(self, rows: IntArray | None = None, divided: bool = False) -> Table:
        if rows is None:
            validation.require_memory(16 * self.entries, "a copy of the model for every step")
            rows = np.arange(self.count)
        return self.once.weights(rows % self.once.count, divided)

    def given(self, row: int) -> dict[int, Any]:
        return self.once.given(row % self.once.count)

    def given_entries(self) -> Entries:
        rows, successors, weights = self.once.given_entries()
        first_rows, steps = np.arange(0, self.count, self.once.count), self.shape[0]
        every_row = (first_rows[:, None] + rows).ravel()
        return every_row, np.tile(successors, steps), np.tile(weights, steps)


def store_rows(
    table: Table, name: str, loops: BoolArray | None = None, counts: bool = False
) -> Rows:
    """Store a table from `as_table`. Unless it holds counts, each row must sum to 1.

    The rows of a whole model that `loops` marks become self-loops, whatever they held.
    """
    if table.ndim == 4 and is_repeated(table):
        steps = table.shape[0]
        first = None if loops is None else loops.reshape(steps, -1)[0]
        return RepeatedRows(store_rows(table[0], name, first, counts), steps)
    tolerance = math.inf if counts else validation.sum_tolerance(table.dtype, table.shape[-1])
    kind = DenseRows if type(table) is np.ndarray else SparseRows
    return kind(table, name, _NO_LOOPS if loops is None else loops.flatten(), tolerance)


def in_blocks(matrix: NDArray[Any]) -> FloatArray:
    """An array (rows, states) of numbers that are not negative, laid out as dense rows are."""
    return store_rows(matrix, "table", counts=True).expectation().blocks
