"""A formula as a plain function of floats, which numba can compile."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.formulas.elementary import DEFINITIONS
from exact_ucrl.formulas.number import (
    EVALUATION,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Evaluation,
    Number,
    OutsideTheTable,
    Signs,
    Truth,
    fail,
    refuse,
)
from exact_ucrl.formulas.reading import Reading

_MOST_STEPS = 100_000
_MOST_LINES = 2000
_MOST_DECISIONS = 40

_RELATIONS = {
    NEGATIVE: "<",
    NONPOSITIVE: "<=",
    ZERO: "==",
    NONNEGATIVE: ">=",
    POSITIVE: ">",
    NONZERO: "!=",
}
_KEEP_INTEGERS = {"add", "subtract", "multiply", "power", "floor_divide", "remainder", "square"}
_KEEP_INTEGERS |= {"negative", "absolute", "sign"}
_ROUND = {"floor", "ceil", "trunc", "rint"}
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
    raise, and wherever a step leaves the finite floats or 64-bit integers. Only the user's own
    function can say what happens there. `integers` are the names that Python would get as ints.

    Raises
    ------
    OutsideTheTable
        If the function does anything else than the table has.

    Examples
    --------
    >>> formula = float_formula(lambda visits: max(1, math.log(visits - 1)), ["visits"])
    >>> with np.errstate(all="ignore"):
    ...     print(formula.function(2.0), formula.function(1.0))
    1.0 nan
    """
    lines = [f"def formula({', '.join(names)}):", *(f"    {x} = float({x})" for x in names)]
    point = {name: _Symbol(name, name in integers) for name in names}
    waiting: list[tuple[bool, ...]] = [()]
    while waiting:
        decisions = waiting.pop()
        run = _Run(decisions)
        run.follow(function, point)
        lines += ["    " * (1 + sum(decisions)) + line for line in run.lines]
        if run.is_open:
            waiting += [(*decisions, False), (*decisions, True)]
        if len(lines) > _MOST_LINES or len(decisions) > _MOST_DECISIONS:
            refuse("a formula with so many steps or cases")
    source, scope = "\n".join(lines), {"np": np, "inf": math.inf, "nan": math.nan}
    exec(source, scope)
    return FloatFormula(scope["formula"], source)  # type: ignore[arg-type]


class _Symbol(Number):
    """A variable of the code, or a constant with its `value`.

    In the user's Python it may be an `integer`, and that may be one of numpy's, which `wraps`.
    """

    __slots__ = ("integer", "text", "value", "wraps")

    def __init__(
        self, text: str, integer: bool, wraps: bool = False, value: float | None = None
    ) -> None:
        self.text, self.integer, self.wraps, self.value = text, integer, wraps, value

    @classmethod
    def of(cls, value: Any) -> _Symbol:
        if isinstance(value, _Symbol):
            return value
        if isinstance(value, np.generic) and value.itemsize != 8:
            refuse(f"a number of type {value.dtype}")
        if not isinstance(value, numbers.Real | Number | Truth):
            raise TypeError(f"expected a real number, not {type(value).__name__}")
        known = float(bool(value)) if isinstance(value, Truth) else float(value)
        integer = isinstance(value, numbers.Integral | Truth | Fraction)
        return cls(repr(known), integer, isinstance(value, np.integer), known)

    @property
    def is_rational(self) -> bool:
        return self.value is not None

    def apply(self, name: str, *others: Any) -> Number:
        if name == "round to digits":
            refuse("round with a number of digits")
        if not hasattr(np, name):
            return DEFINITIONS[name](self, *others)
        run, arguments = _current(), (self, *others)
        integers = [x for x in arguments if x.integer]
        integer = len(integers) == len(arguments) and name in _KEEP_INTEGERS
        integer |= name in _ROUND or (name in ("maximum", "minimum") and bool(integers))
        in_numpy = run.inside_numpy or any(x.wraps for x in arguments)
        result = run.step(name, arguments, integer, integer and in_numpy)
        if name in ("floor_divide", "remainder") and integer:
            run.require_below(arguments, 2.0**53)  # the floats have every integer up to here
        if in_numpy:
            run.require_below([*integers, result] if integer else integers, 2.0**63)
            if name == "power" and integer:
                run.step("sqrt", others)  # numpy's integers have no negative powers
        return result

    def compare(self, other: Any, signs: Signs) -> bool:
        condition = f"{self.text} {_RELATIONS[signs]} {other.text}"
        if self.value is None or other.value is None:
            return _current().decide(condition)
        return eval(condition, {"inf": math.inf, "nan": math.nan})

    def _known(self) -> float:
        if self.value is None:
            refuse("a variable as an index, a count, a key or a text")
        return self.value

    def __index__(self) -> int:
        return operator.index(int(self._known()) if self.integer else self._known())  # type: ignore[arg-type]

    def __hash__(self) -> int:
        return hash(self._known())

    def __repr__(self) -> str:
        refuse("a number as a text")


class _Open(Exception):
    """The run has come to a comparison that it was not told how to decide."""


class _Run(Evaluation):
    """One run that takes these `decisions`. `lines` is the code that comes after the last one."""

    kind = _Symbol

    def __init__(self, decisions: tuple[bool, ...]) -> None:
        self.decisions, self.steps, self.is_open = decisions, 0, False
        self.taken: dict[str, bool] = {}
        self.lines: list[str] = []
        self.variables: dict[str, str] = {}  # by the expression that each one holds
        self.unchecked: dict[str, None] = {}  # variables whose failure would show in no other

    def follow(self, function: Callable[..., Any], point: dict[str, _Symbol]) -> None:
        try:
            with self:
                reading = Reading(lambda value, name: _Symbol.of(value))
                name = getattr(function, "__name__", type(function).__name__)
                result = _Symbol.of(reading.function(function, name)(**point))
            total = " + ".join(self.unchecked) or "0.0"
            self.lines.append(f"return {result.text} if np.isfinite({total}) else nan")
        except _Open:
            self.is_open = True
        except OutsideTheTable:
            raise
        except (AssertionError, ValueError, ZeroDivisionError):
            self.lines.append("return nan")
        except Exception as error:
            refuse(f"something that it does ({type(error).__name__}: {error})")

    def work(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > _MOST_STEPS:
            refuse("a formula with so many steps")

    def decide(self, condition: str) -> bool:
        if condition not in self.taken:
            if len(self.taken) == len(self.decisions):
                if not self.failure:
                    self.lines.append(f"if {condition}:")
                fail(_Open())
            self.taken[condition] = self.decisions[len(self.taken)]
            self.lines.clear()
        return self.taken[condition]

    def step(
        self, name: str, arguments: Sequence[_Symbol], integer: bool = False, wraps: bool = False
    ) -> _Symbol:
        self.work()
        if self.failure:
            raise self.failure
        if all(x.value is not None for x in arguments):
            with np.errstate(all="ignore"):
                value = float(getattr(np, name)(*(x.value for x in arguments)))
            if math.isfinite(value):
                return _Symbol(repr(value), integer, wraps, value)
        expression = f"np.{name}({', '.join(x.text for x in arguments)})"
        if expression not in self.variables:
            variable = self.variables[expression] = f"_{len(self.variables)}"
            self.lines.append(f"{variable} = {expression}")
            kept = len(arguments) if name in _KEEP_NONFINITE else 1 if name == "divide" else 0
            for x in arguments[:kept]:
                self.unchecked.pop(x.text, None)
            self.unchecked[variable] = None
        return _Symbol(self.variables[expression], integer, wraps)

    def require_below(self, integers: Sequence[_Symbol], limit: float) -> None:
        """A square root is NaN, and so makes the result NaN, if an integer reaches `limit`."""
        for integer in integers:
            size = self.step("absolute", [integer])
            self.step("sqrt", [self.step("subtract", [_Symbol.of(limit / 2), size])])


def _current() -> _Run:
    run = EVALUATION.get()
    assert isinstance(run, _Run)
    return run
