"""The optimistic step: max of p·v over each row's set, by the method that the caller picks."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import FloatArray, Table
from exact_ucrl.compiled.jit import distinct
from exact_ucrl.compiled.kernels import back_up, callable_from_python, centre, is_compiled, padded
from exact_ucrl.core import validation
from exact_ucrl.core.files import PathLike
from exact_ucrl.core.rows import as_given, dense_row
from exact_ucrl.output.figures import check_plot_path, save_figure
from exact_ucrl.sets import picture
from exact_ucrl.sets.base import ConfidenceSet, UnknownMethod, require_set
from exact_ucrl.sets.exact_kernels import ExactKernel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = ("greedy", "lp", "exact")
SIGNS = {"max": 1, "min": -1}


class Step:
    """The optimum of each row: its `value`, and a `distribution` that attains it.

    With method="lp", `solver` names the solver, and `fallbacks` counts the rows given to a second.
    """

    fallbacks: int = 0
    solver: str | None = None

    def __init__(
        self, value: Any, confidence: ConfidenceSet, values: NDArray[Any], sign: int, kernel: Any
    ) -> None:
        self.value = value
        self._confidence, self._values, self._sign, self._kernel = confidence, values, sign, kernel

    def __repr__(self) -> str:
        value = np.array2string(np.asarray(self.value, float), 1000, 6, threshold=6, separator=", ")
        if isinstance(self.value, Fraction) and self.value.denominator < 10**20:
            value = repr(self.value)
        solver = f", solver={self.solver!r}, fallbacks={self.fallbacks}" if self.solver else ""
        return f"Step(value={' '.join(value.split())}{solver})"

    @cached_property
    def distribution(self) -> Table:
        """A distribution that attains each row's value, computed on first use."""
        centred = np.empty_like(self._values)
        centre(self._values, self._sign, centred)
        source = self._confidence if is_compiled(self._kernel) else self._kernel
        return as_given(source.maximisers(centred), self._confidence.shape)

    def plot(
        self,
        path: PathLike | None = None,
        kind: str = "simplex",
        *,
        row: int | tuple[int, ...] | None = None,
    ) -> "Figure":
        """Draw a step over three states: the set, the direction of the values, and the optimum.

        Parameters
        ----------
        path
            A .png, .svg or .pdf file to write.
        kind
            "simplex", the only kind.
        row
            The row to draw, such as (s, a). By default each row gets a triangle, up to 12.
        """
        validation.choice(kind, ["simplex"], "kind")
        if path is not None:
            check_plot_path(path)
        triangles = [
            picture.triangle(self._confidence, at, self.distribution, self._maximiser(at))
            for at in picture.rows_to_draw(self._confidence, row)
        ]
        name = type(self._confidence).__name__
        figure = picture.draw(triangles, self._values.astype(float), self._sign, name)
        if path is not None:
            save_figure(figure, path)
        return figure

    def _maximiser(self, row: int) -> Callable[[FloatArray], FloatArray]:
        """A function from any values to one row's maximiser: greedy, if the set has that method."""
        confidence = self._confidence
        try:
            kernel_for(confidence, "greedy")
        except UnknownMethod:
            lp = kernel_for(confidence, "lp", self.solver)
            return lambda values: lp.solve_rows(np.array([row]), values - values.min())[0]
        return lambda values: dense_row(optimistic_step(confidence, values).distribution, row)


def sign_of(sense: str) -> int:
    return SIGNS[validation.choice(sense, SIGNS, "sense")]


class _StepByStep:
    """The greedy kernel of a staged set that stores the rows of one step for all."""

    def __init__(self, confidence: ConfidenceSet) -> None:
        self._confidence, self.maximisers = confidence, confidence.maximisers

    def prepare(self, values: FloatArray) -> None:
        pass

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        size = self._confidence.available.size
        found = np.empty(padded(size))
        for row in range(first - first % size, last, size):
            part = self._confidence.stage(row // size)
            kernel = callable_from_python(distinct(part.kernel()), part.entries)
            kernel.prepare(values)
            kernel.fill(values, found, 0, size)
            out[row : row + size] = found[:size]


def kernel_for(confidence: ConfidenceSet, method: str, solver: str | None = None) -> Any:
    """The kernel of a set's step by one method."""
    require_set(confidence)
    if validation.choice(method, METHODS, "method") == "lp":
        from exact_ucrl.sets.lp import LPKernel, solver_name  # which imports cvxpy

        name = solver_name(solver)
        return confidence._lp_kernel(name) or LPKernel(confidence, name)
    if method == "exact":
        return ExactKernel(confidence)
    return _StepByStep(confidence) if confidence._repeated else distinct(confidence.kernel())


def numbers_for(method: str, values: ArrayLike, states: int) -> NDArray[Any]:
    """A fresh vector of finite values: Fractions for the exact method, and floats otherwise."""
    floats = validation.shaped(validation.finite(values, "values"), (states,), "values")
    return validation.rationals(np.asarray(values, dtype=object)) if method == "exact" else floats


def optimistic_step(
    confidence: ConfidenceSet,
    values: ArrayLike,
    method: str = "greedy",
    sense: str = "max",
    solver: str | None = None,
) -> Step:
    """The largest p·values over each row's set. An answer that fails its check is a `SolverError`.

    Parameters
    ----------
    confidence
        The set, with one row or many.
    values
        One number for each state.
    method
        "greedy" (compiled), "lp" (cvxpy) or "exact" (Fractions). They share no solving code.
    sense
        "max", or "min" for the least p·values.
    solver
        For the LP: "ECOS", "HIGHS" or "CLARABEL". The default is ECOS where it is installed, and
        Clarabel elsewhere.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> step = eu.optimistic_step(eu.L1Set([0.5, 0.25, 0.25], 0.5), [1, 2, 3])
    >>> step.value, step.distribution.tolist()
    (2.25, [0.25, 0.25, 0.5])
    """
    require_set(confidence)
    sign = sign_of(sense)
    if method == "greedy" and (alone := confidence._step_alone(values, sign)):
        step = Step(alone[0], confidence, np.array(values), sign, None)
        step.distribution = alone[1]
        return step

    kernel = kernel_for(confidence, method, solver)
    values = numbers_for(method, values, confidence.states)
    out = np.empty(padded(confidence.count), values.dtype)
    runner = callable_from_python(kernel, confidence.entries)
    low = back_up(runner, values, sign, np.empty_like(values), out, confidence.count)
    found = out[: confidence.count].reshape(confidence.shape)
    value = np.asarray(found + low if sign > 0 else 0 - low - found)  # 0 − 0 is not −0
    step = Step(value if value.ndim else value.item(), confidence, values, sign, kernel)
    if method == "lp":
        step.fallbacks, step.solver = kernel.fallbacks, kernel.solver
    return step
