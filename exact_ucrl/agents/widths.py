"""A bonus or a radius that is given as a Python function.

A formula of the closed table is compiled alone, and learners call it through a pointer of one fixed
type. So they are not compiled again for it, and none of it reaches the cache on disk. Any other
function runs as the Python that it is. So does a formula wherever it gives no valid number, and
what the function then returns or raises is what counts.
"""

import contextlib
import ctypes
import inspect
import itertools
import math
import numbers
import sys
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np

from exact_ucrl.agents.base import name_of
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline, subroutine
from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.floats import FloatFormula, float_formula
from exact_ucrl.formulas.number import OutsideTheTable

_SIZES = ("horizon", "states", "actions", "episodes", "delta")
NAMES = {
    "radius": ("visits", "step", *_SIZES),
    "bonus": ("visits", "step", *_SIZES, "variance", "span"),
}
_WHOLE = ("step", "horizon", "states", "actions", "episodes")
_LEAST = {"radius": 0.0, "bonus": -sys.float_info.max}
_Pointer = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * len(NAMES["bonus"]))


class SlowWidthWarning(UserWarning):
    """A bonus or radius runs as Python, or a set has its steps solved as programs."""


@inline
def simplified_bonus(visits: float, horizon: float, step: float) -> float:
    """min(1/√n + (H − h)/n, H − h): the bonus that experiments use. It has no guarantee.

    Parameters
    ----------
    visits, horizon, step
        n ≥ 1, H and h.
    """
    return min(1 / math.sqrt(visits) + (horizon - step) / visits, horizon - step)


def parameters(function: Any, kind: str) -> list[str]:
    """The names that a "bonus" or "radius" asks for, after a check that each is on offer."""
    if not callable(function):
        raise InputError(f"{kind} is {function!r:.60}, not a function such as lambda visits: 1.0")
    try:
        asked = inspect.signature(function).parameters.values()
    except ValueError:
        raise InputError(f"the parameters of the {kind} {function!r:.60} have no names") from None
    for parameter in asked:
        if parameter.name not in NAMES[kind] and parameter.default is parameter.empty:
            raise InputError(
                f"the {kind} has a parameter {parameter.name!r}; "
                f"its parameters are chosen by name from {', '.join(NAMES[kind])}"
            )
    return [parameter.name for parameter in asked if parameter.name in NAMES[kind]]


def sample_arguments(names: list[str]) -> Iterator[dict[str, float]]:
    """Where a reading is compared with the user's own function: at the edges, and between them."""
    for S, H, K, share in itertools.product((1, 7), (1, 2, 30), (1, 1000), (0.0, 0.37, 1.0)):
        step = int(share * (H - 1))
        span = share * (H - 1 - step)
        offered: dict[str, float] = {"states": S, "actions": (S + 1) // 2, "horizon": H}
        offered |= {"episodes": K, "step": step, "span": span, "variance": span**2 / 5}
        offered |= {"visits": 1.0 + int(share * (H * K - 1)), "delta": 0.05 + 0.9 * share}
        yield {name: offered[name] for name in names}


def _checked_formula(function: Callable[..., float], names: list[str]) -> FloatFormula:
    """The function's formula, unless Python computes something else at a sample of arguments."""
    formula = float_formula(function, names, _WHOLE)
    for point in sample_arguments(names):
        with np.errstate(all="ignore"):
            read, actual = formula.function(**point), math.nan
            with contextlib.suppress(Exception):
                actual = float(function(**point))
        if not (math.isnan(read) or math.isclose(read, actual, rel_tol=1e-9, abs_tol=1e-12)):
            raise OutsideTheTable(f"at {point} it gives {actual}, and its formula {read}")
    return formula


class _Original:
    """The user's function itself, in one run. Compiled code fills `question` and calls `answer`.

    numba's `objmode` would be shorter, but it can turn a Ctrl-C into a SystemError.
    """

    def __init__(self, function: Callable[..., float], kind: str, problem: Problem) -> None:
        self.function, self.kind, self.problem = function, kind, problem
        self.names, self.question = parameters(function, kind), np.zeros(5)
        self.error: BaseException = KeyboardInterrupt()
        answers = self._answers()
        next(answers)
        self.answer = ctypes.CFUNCTYPE(ctypes.c_double)(answers.__next__)

    def _answers(self) -> Iterator[float]:
        """NaN stands for an exception, which is kept, since ctypes would drop it.

        A generator resumes inside its `try`. A function would lose a Ctrl-C that came as it began.
        """
        while True:
            try:
                yield math.nan
                while True:
                    yield self._value(*self.question.tolist())
            except GeneratorExit:
                return
            except BaseException as error:
                self.error = error

    def _value(self, row: float, step: float, visits: float, variance: float, span: float) -> float:
        here = {"visits": visits, "step": int(step), "variance": variance, "span": span}
        given = {
            name: here[name] if name in here else getattr(self.problem, name) for name in self.names
        }
        try:
            value = self.function(**given)
        except Exception as error:
            what = f"raised {type(error).__name__}: {error}"
            raise self._failure(int(row), int(step), given, what) from error
        value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        if not (isinstance(value, numbers.Real) and float(value) >= _LEAST[self.kind]):
            expected = "a number of at least 0" if self.kind == "radius" else "a number"
            what = f"returned {value!s:.60}, not {expected}"
            raise self._failure(int(row), int(step), given, what)
        return float(value)

    def _failure(self, row: int, step: int, given: dict[str, Any], what: str) -> InputError:
        state, action = divmod(row % self.problem.available.size, self.problem.actions)
        arguments = ", ".join(f"{name}={value:g}" for name, value in given.items())
        call = f"the {self.kind} {name_of(self.function)}({arguments})"
        return InputError(f"step {step}, state {state}, action {action}, {call} {what}")


# Compiled code can hold no Python object, so it names the original by its `id`.
_originals: weakref.WeakValueDictionary[int, _Original] = weakref.WeakValueDictionary()


class Width(NamedTuple):
    """A bonus or radius, times the run's `scale`. Call it through `width_at`."""

    formula: Any  # a `_Pointer`
    original: int  # its key in `_originals`
    question: FloatArray  # the original's
    answer: Any  # and its callback, which keeps it alive
    sizes: tuple[float, float, float, float, float]  # the values of `_SIZES`
    scale: float
    least: float  # of its valid values
    simplified: bool  # it is `simplified_bonus`, which is compiled with the learner
    compiled: bool
    uses_step: bool
    uses_variance: bool
    uses_span: bool

    def __reduce__(self) -> Any:
        original = _originals[self.original]
        return new_width, (original.function, original.kind, original.problem)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Width":
        return self


def new_width(function: Callable[..., float], kind: str, problem: Problem) -> Width:
    """Read a "bonus" or a "radius" as it is now, for one run."""
    original, compiled = _Original(function, kind, problem), None
    _originals[id(original)], names = original, original.names
    if problem.episodes is None and "episodes" in names:
        raise InputError(f"the {kind} depends on the number of episodes: give episodes=")
    if function is not simplified_bonus and not numba.config.DISABLE_JIT:
        try:
            compiled = _compile(_checked_formula(function, names), names)
        except OutsideTheTable as error:
            message = f"the {kind} {name_of(function)} runs as Python, which is slow: {error}"
            warnings.warn(message, SlowWidthWarning, stacklevel=2)
    sizes: Any = tuple(float(getattr(problem, name) or 0) for name in _SIZES)
    return Width(
        formula=_Pointer(compiled.address if compiled else lambda *arguments: math.nan),
        original=id(original),
        question=original.question,
        answer=original.answer,
        sizes=sizes,
        scale=problem.scale,
        least=_LEAST[kind],
        simplified=function is simplified_bonus,
        compiled=compiled is not None,
        uses_step="step" in names,
        uses_variance="variance" in names,
        uses_span="span" in names,
    )


_compiled: dict[str, Any] = {}  # by the formula's source, which holds its constants too


def _compile(formula: FloatFormula, names: list[str]) -> Any:
    """The formula behind a `_Pointer`'s signature, which has every name."""
    if formula.source not in _compiled:
        inner = numba.njit(formula.function, error_model="numpy", inline="always")
        outer = eval(f"lambda {', '.join(NAMES['bonus'])}: f({', '.join(names)})", {"f": inner})
        signature = numba.float64(*[numba.float64] * len(NAMES["bonus"]))
        _compiled.setdefault(formula.source, numba.cfunc(signature, error_model="numpy")(outer))
    return _compiled[formula.source]


@inline
def width_at(
    width: Width, row: int, step: int, visits: float, variance: float, span: float
) -> float:
    """One value of a width, for visits ≥ 1. The row is for the report of a failure."""
    horizon, states, actions, episodes, delta = width.sizes
    if width.simplified:
        return width.scale * simplified_bonus(visits, horizon, step)
    value = math.nan
    if width.compiled:
        value = width.formula(
            visits, float(step), horizon, states, actions, episodes, delta, variance, span
        )
    if not value >= width.least:
        question = width.question
        question[0], question[1], question[2] = row, step, visits
        question[3], question[4] = variance, span
        value = width.answer()
        if math.isnan(value):
            _fail(width.original)
    return width.scale * value if value < math.inf else math.inf


@subroutine
def _fail(original: int) -> None:
    with numba.objmode():  # from which an exception passes through the compiled callers
        _raise_error(original)


def _raise_error(original: int) -> None:
    raise _originals[original].error
