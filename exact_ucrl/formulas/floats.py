"""A formula as a plain function of floats, which numba can compile."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.formulas.arrays import Truth
from exact_ucrl.formulas.branches import Way, every_way
from exact_ucrl.formulas.elementary import DEFINITIONS
from exact_ucrl.formulas.number import (
    EVALUATION,
    RELATIONS,
    Evaluation,
    Number,
    OutsideTheTable,
    refuse,
)
from exact_ucrl.formulas.reading import Reading

_MOST_STEPS = 5000
_MOST_CASES = 64

_KEEP_INTEGERS = {"add", "subtract", "multiply", "power", "floor_divide", "remainder", "square"}
_KEEP_INTEGERS |= {"negative", "absolute", "sign", "maximum", "minimum"}
_KEEP_NONFINITE = {"add", "subtract", "multiply", "sqrt", "log", "absolute"}


class FloatFormula(NamedTuple):
    """`function` takes the names in order. `source` is its text, the same for equal formulas."""

    function: Callable[..., float]
    source: str


def float_formula(
    function: Callable[..., Any], names: Sequence[str], integers: Collection[str] = ()
) -> FloatFormula:
    """What `function` computes from the keywords `names`, with the constants that it has now.

    The result never raises. It is the user's value, to rounding, or else NaN: where Python would
    raise, and wherever a step leaves the finite floats. Only the user's own function can say what
    happens there. `integers` are the names that Python would get as ints.

    Raises OutsideTheTable if the function does anything else than the table has.

    Examples
    --------
    >>> formula = float_formula(lambda visits: max(1, math.log(visits - 1)), ["visits"])
    >>> with np.errstate(all="ignore"):
    ...     print(formula.function(2.0), formula.function(1.0))
    1.0 nan
    """
    lines = [f"def formula({', '.join(names)}):", *(f"    {x} = float({x})" for x in names)]
    point = {name: _Symbol(name, name in integers) for name in names}
    try:
        for way in every_way(_MOST_CASES):
            _Run(way, lines).follow(function, point)
    except OutsideTheTable:
        raise
    except Exception as error:
        refuse(f"something that it does ({type(error).__name__}: {error})")
    source, scope = "\n".join(lines), {"np": np, "inf": math.inf, "nan": math.nan}
    exec(source, scope)
    return FloatFormula(scope["formula"], source)  # type: ignore[arg-type]


class _Symbol(Number):
    """A variable of the code, or a constant with its `value`. Python may have an `integer`."""

    def __init__(self, text: str, integer: bool, value: float | None = None) -> None:
        self.text, self.integer, self.value = text, integer, value

    @classmethod
    def of(cls, value: Any) -> _Symbol:
        value = bool(value) if isinstance(value, Truth) else value
        if isinstance(value, _Symbol):
            return value
        is_numpys = isinstance(value, np.generic) and type(value) is not np.float64
        if is_numpys or not isinstance(value, numbers.Real | Number):
            refuse(f"a number of type {type(value).__name__}")
        return cls(repr(float(value)), isinstance(value, numbers.Rational), float(value))

    def apply(self, name: str, *others: _Symbol) -> Number:
        if name == "round to digits":
            refuse("round with a number of digits")
        if not hasattr(np, name):
            return DEFINITIONS[name](self, *others) / 1  # a float, even where it is 0
        run, integers = _current(), [x.integer for x in (self, *others)]
        integer = name in _KEEP_INTEGERS and all(integers)
        if name in ("floor", "ceil", "trunc", "rint"):
            integer = self.integer or not run.inside_numpy
        if name in ("maximum", "minimum") and not run.inside_numpy:
            integer = any(integers)
        if name in ("floor_divide", "remainder") and integer:
            # Beyond 2⁵³ floats lack some integers, and the root then makes the result NaN.
            (2.0**53 - abs(self) - abs(others[0])).apply("sqrt")
        return run.step(name, (self, *others), integer)

    def compare(self, relation: str, other: _Symbol) -> bool:
        if self.value is None or other.value is None:
            return _current().decide(f"{self.text} {relation} {other.text}")
        return RELATIONS[relation](self.value, other.value)

    def __index__(self) -> int:
        if self.value is None or not self.integer:
            refuse("a variable or a float as an index or a count")
        return int(self.value)

    def __repr__(self) -> str:
        refuse("a number as a text")


class _Run(Evaluation):
    """One way through the function. It adds to `lines` the code that no earlier way shares."""

    kind = _Symbol

    def __init__(self, way: Way, lines: list[str]) -> None:
        self.way, self.lines, self.steps = way, lines, 0
        self.decided: dict[str, bool] = {}
        self.variables: dict[str, str] = {}  # by the expression that each one holds
        self.unchecked: dict[str, None] = {}  # variables whose failure would show in no other

    def follow(self, function: Callable[..., Any], point: dict[str, _Symbol]) -> None:
        name = getattr(function, "__name__", type(function).__name__)
        try:
            with self:
                reading = Reading(lambda value, name: _Symbol.of(value))
                result = _Symbol.of(reading.call(function, name, point))
            total = " + ".join(self.unchecked) or "0.0"
            self._write(f"return {result.text} if np.isfinite({total}) else nan")
        except OutsideTheTable:
            raise
        except (AssertionError, ValueError, ZeroDivisionError):
            self._write("return nan")

    def _write(self, line: str) -> None:
        if self.way.is_new:
            self.lines.append("    " * (1 + sum(self.decided.values())) + line)

    def work(self, steps: int = 1) -> None:
        self.steps += steps
        if max(self.steps, len(self.lines)) > _MOST_STEPS:
            refuse("a formula with so many steps")

    def from_numpy(self, entries: Iterable[_Symbol]) -> None:
        if all(entry.integer for entry in entries):
            refuse("an integer of numpy's, which may wrap around,", "make it a float")

    def decide(self, condition: str) -> bool:
        if condition not in self.decided:
            self._write(f"if {condition}:")
            self.decided[condition] = self.way.answer(condition)
        return self.decided[condition]

    def step(self, name: str, arguments: Sequence[_Symbol], integer: bool) -> _Symbol:
        self.work()
        if all(x.value is not None for x in arguments):
            with np.errstate(all="ignore"):
                value = float(getattr(np, name)(*(x.value for x in arguments)))
            if math.isfinite(value):
                return _Symbol(repr(value), integer, value)
        expression = f"np.{name}({', '.join(x.text for x in arguments)})"
        if expression not in self.variables:
            variable = self.variables[expression] = f"_{len(self.variables)}"
            self._write(f"{variable} = {expression}")
            kept = len(arguments) if name in _KEEP_NONFINITE else 1 if name == "divide" else 0
            for x in arguments[:kept]:
                self.unchecked.pop(x.text, None)
            self.unchecked[variable] = None
        return _Symbol(self.variables[expression], integer)


def _current() -> _Run:
    run = EVALUATION.get()
    assert isinstance(run, _Run)
    return run
