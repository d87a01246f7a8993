"""Numbers that rounding cannot mislead.

A `Real` is a rational while that is possible. After that it is a formula, with a 256-bit
enclosure of its value. A formula in unknowns has no value: comparing it asks the current
evaluation which way to go, and that is how a Python function is turned into logic.
"""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import flint
from flint import arb, fmpq

from exact_ucrl.formulas.arrays import Truth
from exact_ucrl.formulas.elementary import DEFINITIONS
from exact_ucrl.formulas.number import (
    EVALUATION,
    RELATIONS,
    Evaluation,
    NoValue,
    Number,
    Undefined,
    fail,
    refuse,
)
from exact_ucrl.formulas.table import own

Signs = frozenset[int]
POSITIVE, ZERO, NEGATIVE = Signs({1}), Signs({0}), Signs({-1})
NONNEGATIVE, NONPOSITIVE, NONZERO = POSITIVE | ZERO, NEGATIVE | ZERO, POSITIVE | NEGATIVE
ANY_SIGN = NONZERO | ZERO
SIGNS = {text: Signs(x for x in ANY_SIGN if holds(x, 0)) for text, holds in RELATIONS.items()}
"""The signs that x − y may have, for each relation of x to y."""

PRECISION = 256
ROUNDING = 2.0**-40
"""The relative error that is allowed a float which was computed: it is trusted to 12 digits."""

_LARGEST_FRACTION = 10**8  # numerator times denominator; a chance match has odds near 1e-7
_LONGEST_RATIONAL = 20_000  # bits
_HIGHEST_ROOT = 12


class TooClose(ArithmeticError):
    """Two enclosures overlap, so their order is unknown."""


class NeedsValue(ArithmeticError):
    """A function used an unknown, `number`, in a way that only a number allows."""

    def __init__(self, number: Real) -> None:
        super().__init__("it uses a variable as an index, a count, a key or a text")
        self.number = number


def signs_of(value: Any) -> Signs:
    """The sign of a number, or any sign for an enclosure that leaves it open."""
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else ZERO if value == 0 else ANY_SIGN


def enclosed(value: Any) -> Any:
    """A Fraction as an enclosure, at flint's current precision. Anything else stays as it is."""
    return arb(fmpq(*value.as_integer_ratio())) if type(value) is Fraction else value


def _power(x: arb, n: int) -> arb:
    # Arb's own power is nan for an enclosure that contains 0.
    return x**n if not x.contains(0) else arb(0, (x.abs_upper() ** n).upper())


ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
ENCLOSE: dict[str, Callable[..., arb]] = {
    **ARITHMETIC,
    "max": arb.max,
    "abs": abs,
    "log": arb.log,
    "exp": arb.exp,
    "floor": arb.floor,
    "power": _power,
    "root": lambda x, n: x.root(n),
    "pi": arb.pi,
    "rounded": lambda x: arb(x) * arb(1, ROUNDING),
}


def formula(operation: str, *arguments: Any) -> Real:
    """An operation of `ENCLOSE`, not simplified."""
    values = [x.value if type(x) is Real else x for x in arguments]
    if any(value is None for value in values):
        return Real(None, operation, arguments)
    before, flint.ctx.prec = flint.ctx.prec, PRECISION
    try:
        return Real(ENCLOSE[operation](*map(enclosed, values)), operation, arguments)
    finally:
        flint.ctx.prec = before


def _bits(x: Fraction) -> int:
    top, bottom = x.as_integer_ratio()
    return top.bit_length() + bottom.bit_length() - 2


def _combine(operation: str, x: Real, y: Real) -> Real:
    if operation == "/":
        y.require(NONZERO, "division by zero")
    kinds = type(x.value), type(y.value)
    if kinds == (Fraction, Fraction):
        if _bits(result := ARITHMETIC[operation](x.value, y.value)) <= _LONGEST_RATIONAL:
            return Real(result)
    elif float in kinds:
        return _with_infinity(operation, x, y)
    if (operation == "-" and x is y) or (operation in "*/" and x.is_zero):
        return Real(Fraction(0))
    if y.is_zero:
        return y if operation == "*" else x
    if operation == "+" and x.is_zero:
        return y
    return formula(operation, x, y)


def _with_infinity(operation: str, x: Real, y: Real) -> Real:
    """Beside an infinity, only the sign of a finite number can matter."""
    a, b = (z.value if z.is_infinite else 0 if operation in "+-" else z.sign() for z in (x, y))
    if math.isnan(result := ARITHMETIC[operation](a, b)):
        fail(Undefined(f"{a} {operation} {b} has no value"))
    return Real(result or Fraction(0))


class Real(Number):
    """An exact real number, or ±∞. Build one with `real`.

    `value` is a Fraction, a float for ±∞, an enclosure, or None for a formula in unknowns.
    """

    __slots__ = ("arguments", "operation", "value")

    def __init__(self, value: Any, operation: str = "", arguments: tuple[Any, ...] = ()) -> None:
        self.value, self.operation, self.arguments = value, operation, arguments

    @classmethod
    def of(cls, value: Any) -> Real:
        if type(value) is Real:
            return value
        if isinstance(value, int | Truth):
            return Real(Fraction(value if isinstance(value, int) else bool(value)))
        if type(value) is NoValue:
            fail(value.error)
        if isinstance(value, numbers.Rational):
            return Real(Fraction(int(value.numerator), int(value.denominator)))
        if isinstance(value, numbers.Real):
            return current().read(float(value))
        raise TypeError(f"expected a real number, not {type(value).__name__}")

    def apply(self, name: str, *others: Any) -> Real:
        return current().operate(name, self, *others)

    def compare(self, relation: str, other: Real) -> bool:
        if self.is_infinite and other.is_infinite and self.value == other.value:
            return 0 in SIGNS[relation]
        return Real.of(self.apply("subtract", other)).has(SIGNS[relation])

    @property
    def is_rational(self) -> bool:
        return type(self.value) is Fraction

    @property
    def is_zero(self) -> bool:
        return type(self.value) is Fraction and not self.value

    @property
    def is_infinite(self) -> bool:
        return type(self.value) is float

    def signs(self) -> Signs:
        """The signs that the value or its enclosure leaves possible."""
        if self.value is None:
            return ANY_SIGN
        return signs_of(self.value.numerator if type(self.value) is Fraction else self.value)

    def has(self, signs: Signs) -> bool:
        """Whether the sign is one of `signs`. Raises TooClose if the enclosure leaves it open."""
        if (possible := self.signs()) is not ANY_SIGN:
            return possible <= signs
        return current().decide(self, signs)

    def require(self, signs: Signs, otherwise: str) -> None:
        """The formula has a value only if the sign is one of `signs`."""
        possible = self.signs()
        if not (current().require(self, signs) if possible is ANY_SIGN else possible <= signs):
            fail(Undefined(otherwise))

    def sign(self) -> int:
        return 1 if self.has(POSITIVE) else -1 if self.has(NEGATIVE) else 0

    def _known(self) -> Any:
        if self.value is None:
            fail(NeedsValue(self))
        return self.value

    def approximate(self) -> float:
        """A nearby float."""
        try:
            return float(self._known())
        except OverflowError:
            return self.sign() * math.inf

    def __float__(self) -> float:
        if not (current() is _OUTSIDE or current().in_floats):
            refuse("turning an exact number into a float")
        return self.approximate()

    def __hash__(self) -> int:
        if type(self._known()) is arb:
            fail(TooClose())
        return hash(self.value)

    def __int__(self) -> int:
        return int(self.value) if self.is_rational else operator.index(Real.of(math.trunc(self)))

    def __index__(self) -> int:
        if type(self._known()) is arb and self.value.contains_integer():
            fail(TooClose())
        if not (self.is_rational and self.value.denominator == 1):
            raise TypeError(f"{self!r} is not a whole number")
        return self.value.numerator

    def __repr__(self) -> str:
        return str(self._known())

    def __reduce__(self) -> tuple[Any, ...]:
        if type(self.value) is arb and self.operation:
            return formula, (self.operation, *self.arguments)
        return Real, (self.value, self.operation, self.arguments)

    def absolute(self) -> Real:
        if (signs := self.signs()) is ANY_SIGN:
            return formula("abs", self)
        return -self if signs is NEGATIVE else self

    def maximum(self, other: Real) -> Real:
        """The larger of two numbers, which needs no decision on which one that is."""
        if self.is_infinite or other.is_infinite or (self - other).signs() is not ANY_SIGN:
            return self if self >= other else other
        return formula("max", self, other)

    def power(self, exponent: Real) -> Real:
        if not (exponent.is_rational and exponent.value.denominator <= _HIGHEST_ROOT):
            if self == 0:
                return self ** exponent.sign()
            return (exponent * self.log()).exp()
        base, n = self.root(exponent.value.denominator), exponent.value.numerator
        if n <= 1:
            return base if n == 1 else 1 / base**-n if n else Real.of(1)
        if base.is_infinite:
            return Real(base.value ** (2 - n % 2))
        if base.is_rational and _bits(base.value) * n <= _LONGEST_RATIONAL:
            return Real(base.value**n)
        return formula("power", base, n)

    def floor(self) -> Real:
        if self.is_rational:
            return Real.of(math.floor(self.value))
        if self.is_infinite:
            fail(Undefined("the floor of infinity"))
        floor = formula("floor", self)
        is_short = floor.value is not None and abs(floor.value) < 2**PRECISION
        whole = floor.value.unique_fmpz() if is_short else None
        return floor if whole is None else Real.of(int(whole))

    def root(self, n: int) -> Real:
        if n == 1:
            return self
        self.require(NONNEGATIVE, "root of a negative number")
        if self.is_infinite:
            return self
        if self.is_rational:
            root = Fraction(*(int(flint.fmpz(k).root(n)) for k in self.value.as_integer_ratio()))
            if root**n == self.value:
                return Real(root)
        return formula("root", self, n)

    def sqrt(self) -> Real:
        return self.root(2)

    def log(self) -> Real:
        self.require(POSITIVE, "logarithm of a number that is not positive")
        if self.is_infinite:
            return self
        return Real.of(0) if self.is_rational and self.value == 1 else formula("log", self)

    def exp(self) -> Real:
        if self.is_infinite:
            return self if self.value > 0 else Real.of(0)
        return Real.of(1) if self.is_zero else formula("exp", self)

    def log_to(self, base: Real) -> Real:
        """Exact at whole powers of the base, where floors and ceilings of it change."""
        ratio = self.apply("log") / base.apply("log")
        if self.is_rational and base.is_rational:
            power = base ** (nearest := round(ratio.approximate()))
            if power.is_rational and power == self:
                return Real.of(nearest)
        return ratio


_OPERATIONS: dict[str, Callable[..., Real]] = {
    **DEFINITIONS,
    **{
        x: getattr(Real, x) for x in ("absolute", "maximum", "power", "floor", "sqrt", "log", "exp")
    },
    "add": functools.partial(_combine, "+"),
    "subtract": functools.partial(_combine, "-"),
    "multiply": functools.partial(_combine, "*"),
    "divide": functools.partial(_combine, "/"),
    "log to a base": Real.log_to,
}


class Exact(Evaluation):
    """A run on exact numbers. `watch` is told of the work, and may raise to stop it."""

    kind = Real
    in_floats = False

    def __init__(self, watch: Callable[[int], None] = lambda steps: None) -> None:
        self.watch = watch
        self.read: Callable[[float], Real] = from_float  # of a float that meets an exact number

    def work(self, steps: int = 1) -> None:
        try:
            self.watch(steps)
        except Exception as error:
            fail(error)

    def operate(self, name: str, *arguments: Real) -> Real:
        self.work()
        return _OPERATIONS[name](*arguments)

    def decide(self, number: Real, signs: Signs) -> bool:
        """Whether `number` has one of `signs`, when its enclosure does not tell."""
        fail(TooClose())

    def require(self, number: Real, signs: Signs) -> bool:
        """As `decide`, where the formula has no value otherwise."""
        return self.decide(number, signs)


def current() -> Exact:
    evaluation = EVALUATION.get(None)
    return evaluation if isinstance(evaluation, Exact) else _OUTSIDE


PI = formula("pi")
E = formula("exp", Real(Fraction(1)))


def unknown(index: Any) -> Real:
    """The variable with this number."""
    return Real(None, "variable", (index,))


@functools.lru_cache(maxsize=4096)
def from_float(number: float) -> Real:
    """What a stored float stands for. See `real`."""
    if math.isnan(number):
        fail(Undefined("nan is not a finite number"))
    if math.isinf(number):
        return Real(number)
    if float(typed := f"{number:.12g}") == number:
        return Real(Fraction(typed))
    simple = Fraction(number).limit_denominator(10**6)
    if float(simple) == number and abs(simple.numerator * simple.denominator) <= _LARGEST_FRACTION:
        return Real(simple)
    if 0 < number < 100:
        for function, inverse in ((Real.sqrt, number**2), (Real.log, math.exp(number))):
            simple = Fraction(inverse).limit_denominator(100)
            if 0 < simple < 10**4 and (found := function(Real(simple))).approximate() == number:
                return found
    return (
        {math.e: E, math.pi: PI}[number]
        if number in (math.e, math.pi)
        else formula("rounded", number)
    )


_OUTSIDE = Exact()


@own
def real(number: Any) -> Real:
    """A number in exact arithmetic.

    Parameters
    ----------
    number : int, Fraction or float
        A float of up to 12 digits is that decimal, so 0.1 is 1/10. The float nearest to a simple
        fraction, to the square root or logarithm of one, to e or to π is that number. Any other
        has been rounded, and stands for an unknown number that agrees with it to 12 digits.

    Examples
    --------
    >>> real(0.1) + real(1) / 3
    13/30
    """
    evaluation = EVALUATION.get(_OUTSIDE)
    if isinstance(evaluation, Exact) and evaluation.in_floats:
        return float(number)  # type: ignore[return-value]
    return evaluation.kind.of(number)  # type: ignore[return-value]
