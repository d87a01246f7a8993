"""Numbers that rounding cannot mislead.

A `Real` is a rational while that is possible. After that it is a formula, with a 256-bit
enclosure of its value. A formula in unknowns has no value: comparing it asks the current
`Evaluation` which way to go, and that is how a Python function is turned into logic.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from contextvars import ContextVar
from fractions import Fraction
from typing import Any, NoReturn

import flint
from flint import arb, fmpq

from exact_ucrl.core.errors import InputError

Signs = frozenset[int]
POSITIVE, ZERO, NEGATIVE = Signs({1}), Signs({0}), Signs({-1})
NONNEGATIVE, NONPOSITIVE, NONZERO = POSITIVE | ZERO, NEGATIVE | ZERO, POSITIVE | NEGATIVE
ANY_SIGN = NONZERO | ZERO

PRECISION = 256
_TYPED_DIGITS = 12
_LARGEST_FRACTION = 10**8  # numerator times denominator; a chance match has odds near 1e-7
_LONGEST_POWER_BITS = 20_000
_HIGHEST_WHOLE_POWER = 10**6
_HIGHEST_ROOT = 12


class Undefined(ZeroDivisionError, ValueError):
    """A formula has no value at this point."""


class TooClose(ArithmeticError):
    """Two enclosures overlap, so their order is unknown."""


class NeedsValue(ArithmeticError):
    """A function used an unknown in a way that only a number allows, such as an index."""


class Evaluation:
    """The context in which a user's functions run at one point.

    Floats are refused in it. A failure is raised again on leaving, so that a function which
    catches the exception cannot go on to a verdict.
    """

    failure: Exception | None = None

    def __enter__(self) -> Evaluation:
        self._token = _EVALUATION.set(self)
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        _EVALUATION.reset(self._token)
        if self.failure not in (None, error) and not isinstance(error, KeyboardInterrupt):
            raise self.failure

    def decide(self, number: Real, signs: Signs) -> bool:
        """Whether `number` has one of `signs`, when its enclosure does not tell."""
        fail(TooClose())

    def require(self, number: Real, signs: Signs) -> None:
        """The formula has a value only if `number`, of unknown sign, has one of `signs`."""
        fail(TooClose())


_EVALUATION: ContextVar[Evaluation | None] = ContextVar("evaluation", default=None)


def fail(error: Exception) -> NoReturn:
    """Raise an error that the user's function cannot swallow."""
    if (evaluation := _EVALUATION.get()) is not None:
        evaluation.failure = evaluation.failure or error
    raise error


def signs_of(value: Any) -> Signs:
    """The sign of a number, or any sign for an enclosure that leaves it open."""
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else ZERO if value == 0 else ANY_SIGN


def _enclosed(value: Any) -> Any:
    """A Fraction as an enclosure, at flint's current precision. Anything else stays as it is."""
    return arb(fmpq(value.numerator, value.denominator)) if type(value) is Fraction else value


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
    "rounded": lambda x: arb(x) * arb(1, 2.0**-40),
}


def _formula(operation: str, *arguments: Any) -> Real:
    values = [x.value if type(x) is Real else x for x in arguments]
    if any(value is None for value in values):
        return Real(None, operation, arguments)
    before, flint.ctx.prec = flint.ctx.prec, PRECISION
    try:
        return Real(ENCLOSE[operation](*map(_enclosed, values)), operation, arguments)
    finally:
        flint.ctx.prec = before


def _combine(operation: str, x: Real, y: Real) -> Real:
    if operation == "/":
        y.require(NONZERO, "division by zero")
    kinds = type(x.value), type(y.value)
    if kinds == (Fraction, Fraction):
        return Real(ARITHMETIC[operation](x.value, y.value))
    if float in kinds:
        return _with_infinity(operation, x, y)
    if (operation == "-" and x is y) or (operation in "*/" and x.is_zero):
        return Real(Fraction(0))
    if y.is_zero:
        return y if operation == "*" else x
    return _formula(operation, x, y)


def _with_infinity(operation: str, x: Real, y: Real) -> Real:
    """Beside an infinity, only the sign of a finite number can matter."""
    a, b = (z.value if z.is_infinite else 0 if operation in "+-" else z.sign() for z in (x, y))
    if math.isnan(result := ARITHMETIC[operation](a, b)):
        raise Undefined(f"{a} {operation} {b} has no value")
    return Real(result or Fraction(0))


def _binary(function: Callable[[Real, Real], Any]) -> Callable[..., Any]:
    def method(self: Real, other: Any) -> Any:
        if type(other) is not Real and not isinstance(other, numbers.Number):
            # numpy's booleans count as 0 and 1, like Python's.
            if getattr(other, "shape", None) != () or other.dtype != bool:
                return NotImplemented
            other = bool(other)
        return function(self, real(other))

    return method


def _comparison(signs: Signs) -> Callable[..., bool]:
    def compare(x: Real, y: Real) -> bool:
        if x.is_infinite and y.is_infinite and x.value == y.value:
            return 0 in signs
        return (x - y).has(signs)

    return _binary(compare)


class Real:
    """An exact real number, or ±∞. Build one with `real`.

    `value` is a Fraction, a float for ±∞, an enclosure, or None for a formula in unknowns.
    """

    __slots__ = ("arguments", "operation", "value")

    def __init__(self, value: Any, operation: str = "", arguments: tuple[Any, ...] = ()) -> None:
        self.value, self.operation, self.arguments = value, operation, arguments

    __add__ = __radd__ = _binary(lambda x, y: _combine("+", x, y))
    __mul__ = __rmul__ = _binary(lambda x, y: _combine("*", x, y))
    __sub__ = _binary(lambda x, y: _combine("-", x, y))
    __rsub__ = _binary(lambda x, y: _combine("-", y, x))
    __truediv__ = _binary(lambda x, y: _combine("/", x, y))
    __rtruediv__ = _binary(lambda x, y: _combine("/", y, x))
    __pow__ = _binary(lambda x, y: x._to_the(y))
    __rpow__ = _binary(lambda x, y: y._to_the(x))
    __floordiv__ = _binary(lambda x, y: (x / y).floor())
    __rfloordiv__ = _binary(lambda x, y: y // x)
    __mod__ = _binary(lambda x, y: x - y * (x // y))
    __rmod__ = _binary(lambda x, y: y % x)
    __divmod__ = _binary(lambda x, y: (x // y, x % y))
    __rlshift__ = _binary(lambda x, y: y * 2 ** Whole(operator.index(x)))
    __lt__ = _comparison(NEGATIVE)
    __le__ = _comparison(NONPOSITIVE)
    __gt__ = _comparison(POSITIVE)
    __ge__ = _comparison(NONNEGATIVE)
    __eq__ = _comparison(ZERO)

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
        return ANY_SIGN if self.value is None else signs_of(self.value)

    def has(self, signs: Signs) -> bool:
        """Whether the sign is one of `signs`. Raises TooClose if the enclosure leaves it open."""
        if (possible := self.signs()) is not ANY_SIGN:
            return possible <= signs
        return (_EVALUATION.get() or Evaluation()).decide(self, signs)

    def require(self, signs: Signs, otherwise: str) -> None:
        if (possible := self.signs()) is ANY_SIGN:
            (_EVALUATION.get() or Evaluation()).require(self, signs)
        elif not possible <= signs:
            raise Undefined(otherwise)

    def sign(self) -> int:
        return 1 if self.has(POSITIVE) else -1 if self.has(NEGATIVE) else 0

    def _known(self) -> Any:
        if self.value is None:
            fail(NeedsValue("it uses a variable as an index, a count, a key or a text"))
        return self.value

    def approximate(self) -> float:
        """A nearby float, for display only."""
        try:
            return float(self._known())
        except OverflowError:
            return self.sign() * math.inf

    def __hash__(self) -> int:
        if type(self._known()) is arb:
            fail(TooClose())
        return hash(self.value)

    def __bool__(self) -> bool:
        return self.has(NONZERO)

    def __pos__(self) -> Real:
        return self

    conjugate = item = __pos__  # for numpy

    def is_integer(self) -> bool:
        return self == self.floor()

    def __neg__(self) -> Real:
        return 0 - self

    def __abs__(self) -> Real:
        if (signs := self.signs()) is ANY_SIGN:
            return _formula("abs", self)
        return -self if signs is NEGATIVE else self

    def maximum(self, other: Real) -> Real:
        """The larger of two numbers, which needs no decision on which one that is."""
        if self.is_infinite or other.is_infinite or (self - other).signs() is not ANY_SIGN:
            return self if self >= other else other
        return _formula("max", self, other)

    def _to_the(self, power: Real) -> Real:
        if not (power.is_rational and power.value.denominator <= _HIGHEST_ROOT):
            if self == 0:
                return self ** power.sign()
            return (power * self.log()).exp()
        base, n = self.root(power.value.denominator), power.value.numerator
        if n <= 1:
            return base if n == 1 else 1 / base**-n if n else real(1)
        if base.is_infinite:
            return Real(base.value ** (2 - n % 2))
        if base.is_rational:
            bits = (base.value.numerator * base.value.denominator).bit_length() - 1
            if bits * n <= _LONGEST_POWER_BITS:
                return Real(base.value**n)
        return _formula("power", base, n)

    def floor(self) -> Real:
        if self.is_rational:
            return real(math.floor(self.value))
        if self.is_infinite:
            raise Undefined("the floor of infinity")
        floor = _formula("floor", self)
        whole = None if floor.value is None else floor.value.unique_fmpz()
        return floor if whole is None else real(int(whole))

    def __floor__(self) -> Any:
        floor = self.floor()
        return floor if floor.value is None else Whole(operator.index(floor))

    def __ceil__(self) -> Any:
        return -math.floor(-self)

    def __trunc__(self) -> Any:
        return math.floor(self) if self >= 0 else math.ceil(self)

    def __int__(self) -> int:
        return int(operator.index(math.trunc(self)))

    def __round__(self, digits: int | None = None) -> Any:
        scale = real(10) ** (digits or 0)
        nearest = math.floor(shifted := self * scale + Fraction(1, 2))
        nearest -= nearest == shifted and nearest % 2 == 1
        return nearest if digits is None else nearest / scale

    def __index__(self) -> int:
        if type(self._known()) is arb and self.value.contains_integer():
            fail(TooClose())
        if not (self.is_rational and self.value.denominator == 1):
            raise TypeError(f"{self!r} is not a whole number")
        return self.value.numerator

    def __float__(self) -> float:
        fail(
            InputError(
                "a formula turned an exact number into a float, which would round unseen: use "
                "sqrt, log and exp from exact_ucrl.claims, math or numpy, or pass exact=False to "
                "search in floats"
            )
        )

    def __repr__(self) -> str:
        return str(self._known())

    def __reduce__(self) -> tuple[Any, ...]:
        if type(self.value) is arb:
            return _formula, (self.operation, *self.arguments)
        return Real, (self.value, self.operation, self.arguments)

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
        return _formula("root", self, n)

    def sqrt(self) -> Real:
        return self.root(2)

    def log(self) -> Real:
        self.require(POSITIVE, "logarithm of a number that is not positive")
        if self.is_infinite:
            return self
        return real(0) if self.is_rational and self.value == 1 else _formula("log", self)

    def exp(self) -> Real:
        if self.is_infinite:
            return self if self.value > 0 else real(0)
        return real(1) if self.is_zero else _formula("exp", self)


def _whole(name: str) -> Callable[..., Any]:
    def method(self: Whole, *others: Any) -> Any:
        if others and isinstance(others[0], float):
            return getattr(real(self), name)(others[0])
        result = getattr(int, name)(self, *others)
        return Whole(result) if type(result) is int else result

    return method


class Whole(int):
    """An int whose quotients and negative powers are exact, where Python's are floats."""

    __add__ = __radd__ = _whole("__add__")
    __mul__ = __rmul__ = _whole("__mul__")
    __sub__, __rsub__ = _whole("__sub__"), _whole("__rsub__")
    __floordiv__, __rfloordiv__ = _whole("__floordiv__"), _whole("__rfloordiv__")
    __mod__, __rmod__ = _whole("__mod__"), _whole("__rmod__")
    __lshift__, __rlshift__ = _whole("__lshift__"), _whole("__rlshift__")
    __lt__, __le__, __gt__, __ge__ = map(_whole, ("__lt__", "__le__", "__gt__", "__ge__"))
    __eq__, __ne__, __hash__ = _whole("__eq__"), _whole("__ne__"), int.__hash__
    __neg__, __abs__ = _whole("__neg__"), _whole("__abs__")

    def __truediv__(self, other: Any) -> Any:
        return real(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / real(self)

    def __pow__(self, power: Any, modulus: Any = None) -> Any:
        if isinstance(power, int) and (0 <= power <= _HIGHEST_WHOLE_POWER or modulus):
            return Whole(int.__pow__(self, power, modulus))
        return real(self) ** power

    def __rpow__(self, base: Any, modulus: Any = None) -> Any:
        return (Whole(base) if isinstance(base, int) else real(base)) ** self


PI = _formula("pi")
E = _formula("exp", Real(Fraction(1)))
_NAMED = {math.e: E, math.pi: PI}


def unknown(index: int) -> Real:
    """The variable with this number."""
    return Real(None, "variable", (index,))


def from_float(number: float) -> Real:
    """What a stored float stands for. See `real`."""
    if math.isnan(number):
        raise Undefined("nan is not a finite number")
    if math.isinf(number):
        return Real(number)
    if float(typed := f"{number:.{_TYPED_DIGITS}g}") == number:
        return Real(Fraction(typed))
    simple = Fraction(number).limit_denominator(10**6)
    if float(simple) == number and abs(simple.numerator * simple.denominator) <= _LARGEST_FRACTION:
        return Real(simple)
    if 0 < number < 100:
        for function, inverse in ((Real.sqrt, number**2), (Real.log, math.exp(number))):
            simple = Fraction(inverse).limit_denominator(100)
            if 0 < simple < 10**4 and (found := function(Real(simple))).approximate() == number:
                return found
    return _NAMED[number] if number in _NAMED else rounded(number)


def rounded(number: float) -> Real:
    """An unknown number that agrees with `number` to 12 digits."""
    return _formula("rounded", number)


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
    if type(number) is Real:
        return number
    if isinstance(number, int | numbers.Rational):
        return Real(Fraction(int(number.numerator), int(number.denominator)))
    if not isinstance(number, numbers.Real):
        raise TypeError(f"expected a real number, not {type(number).__name__}")
    if math.isfinite(number) and _EVALUATION.get() is not None:
        fail(
            InputError(
                f"a formula computed the float {float(number)!r} by code that cannot be made "
                "exact, so its rounding is unknown: compute constants before the call, or pass "
                "exact=False to search in floats"
            )
        )
    return from_float(float(number))
