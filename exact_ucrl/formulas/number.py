"""The numbers that a formula runs on, and the operators of the table."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn, Self

from exact_ucrl.core.errors import InputError

Signs = frozenset[int]
POSITIVE, ZERO, NEGATIVE = Signs({1}), Signs({0}), Signs({-1})
NONNEGATIVE, NONPOSITIVE, NONZERO = POSITIVE | ZERO, NEGATIVE | ZERO, POSITIVE | NEGATIVE
ANY_SIGN = NONZERO | ZERO


class OutsideTheTable(InputError):
    """A formula uses something that the table does not have. The message names it."""


class Undefined(ZeroDivisionError, ValueError):
    """A formula has no value at this point."""


class Evaluation:
    """The context of one run of a formula, on numbers of one `kind`.

    A failure is raised again on leaving, so a formula that catches it cannot go on to a result.
    """

    kind: type[Number]
    failure: Exception | None = None
    used_numpy = False
    inside_numpy = False

    def __enter__(self) -> Self:
        self.failure, self.used_numpy = None, False
        self.cached: dict[Any, Any] = {}  # by functions that the user has given a cache
        self._token = EVALUATION.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        EVALUATION.reset(self._token)
        if self.failure not in (None, error) and not isinstance(error, KeyboardInterrupt):
            raise self.failure

    def work(self, steps: int = 1) -> None:
        """Called before work is done, so that a limit can stop it."""


EVALUATION: ContextVar[Evaluation] = ContextVar("evaluation")


def fail(error: Exception) -> NoReturn:
    """Raise an error that the user's function cannot swallow."""
    if (evaluation := EVALUATION.get(None)) is not None:
        evaluation.failure = evaluation.failure or error
    raise error


def refuse(what: str, advice: str = "") -> NoReturn:
    message = f"{what} is not in the table of formulas"
    fail(OutsideTheTable(f"{message}: {advice}" if advice else message))


def number(value: Any) -> Number:
    """A value as a number of the current evaluation."""
    return value if isinstance(value, Number) else EVALUATION.get().kind.of(value)


def apply(name: str, *values: Any) -> Number:
    """The function of the table that has this name."""
    first, *others = arguments = [number(value) for value in values]
    missing = [argument for argument in arguments if type(argument) is NoValue]
    return missing[0] if missing else first.apply(name, *others)


def _binary(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Number, other: Any) -> Any:
        if type(other) is not type(self):
            if type(other) is NoValue:
                return function(other, other)
            if not isinstance(other, Number | Truth | numbers.Number):
                return NotImplemented
            other = self.of(other)
        return function(self, other)

    return method


def _operators(name: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return _binary(lambda x, y: x.apply(name, y)), _binary(lambda x, y: y.apply(name, x))


def _comparison(signs: Signs) -> Callable[[Any, Any], Any]:
    return _binary(lambda x, y: truth(x.compare(y, signs)))


class Number:
    """What an int and a float have in common. Operations go by the names that numpy gives them."""

    __slots__ = ()

    @property
    def is_rational(self) -> bool:
        """Whether it is known exactly, and so can be a key."""
        return False

    @classmethod
    def of(cls, value: Any) -> Self:
        """A number of Python's or numpy's as one of this kind."""
        raise NotImplementedError

    def apply(self, name: str, *others: Any) -> Number:
        raise NotImplementedError

    def compare(self, other: Any, signs: Signs) -> bool:
        """Whether self − other has one of `signs`."""
        raise NotImplementedError

    def __index__(self) -> int:
        raise NotImplementedError

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __pow__, __rpow__ = _operators("power")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __lshift__ = _binary(lambda x, y: x * 2 ** x.of(operator.index(y)))
    __rlshift__ = _binary(lambda x, y: y << x)
    __lt__ = _comparison(NEGATIVE)
    __le__ = _comparison(NONPOSITIVE)
    __gt__ = _comparison(POSITIVE)
    __ge__ = _comparison(NONNEGATIVE)
    __eq__ = _comparison(ZERO)
    __ne__ = _comparison(NONZERO)

    def __bool__(self) -> bool:
        return self.compare(self.of(0), NONZERO)

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> Self:
        return self

    item = __pos__

    def __abs__(self) -> Any:
        return self.apply("absolute")

    def __floor__(self) -> Any:
        return self.apply("floor")

    def __ceil__(self) -> Any:
        return self.apply("ceil")

    def __trunc__(self) -> Any:
        return self.apply("trunc")

    def __round__(self, digits: Any = None) -> Any:
        if digits is None:
            return self.apply("rint")
        return self.apply("round to digits", self.of(digits))

    def is_integer(self) -> Any:
        return self == self.apply("floor")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or EVALUATION.get(None) is None:
            raise AttributeError(name)
        refuse(f"the attribute {name} of a number")


class NoValue(Number):
    """What numpy gives where Python raises. Only `np.where` can get rid of it."""

    __slots__ = ("error",)

    def __init__(self, error: Undefined) -> None:
        self.error = error

    def of(self, value: Any) -> Self:  # type: ignore[override]
        return self

    def apply(self, name: str, *others: Any) -> Number:
        return self

    def compare(self, other: Any, signs: Signs) -> bool:
        fail(self.error)

    def __index__(self) -> int:
        fail(self.error)


def truth(value: bool) -> Any:
    """The result of a comparison, which may be numpy's kind of boolean once numpy was used."""
    evaluation = EVALUATION.get(None)
    return Truth(value) if evaluation and evaluation.used_numpy else value


def _as_0_or_1(name: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(number(self), name)(*others)


def _logical(function: Callable[[bool, bool], bool]) -> Callable[..., Any]:
    def method(self: Truth, other: Any) -> Any:
        if not isinstance(other, bool | Truth):
            return NotImplemented
        return Truth(function(self.value, bool(other)))

    return method


class Truth:
    """A boolean of Python's or of numpy's. It refuses the operations on which those two differ."""

    def __init__(self, value: bool) -> None:
        self.value = value

    def __bool__(self) -> bool:
        return self.value

    def __add__(self, other: Any) -> Any:
        if isinstance(other, bool | Truth) and self and other:
            refuse("the sum of two comparisons", "numpy makes it True and Python 2, so use int(…)")
        return number(self) + other

    def __invert__(self) -> NoReturn:
        refuse("~ of a single comparison", "numpy makes it False and Python -2, so write `not`")

    __radd__ = __add__
    __and__ = __rand__ = _logical(operator.and_)
    __or__ = __ror__ = _logical(operator.or_)
    __xor__ = __rxor__ = _logical(operator.xor)
    __sub__, __rsub__, __mul__, __rmul__, __truediv__, __rtruediv__, __eq__, __index__ = map(
        _as_0_or_1,
        [
            "__sub__",
            "__rsub__",
            "__mul__",
            "__rmul__",
            "__truediv__",
            "__rtruediv__",
            "__eq__",
            "__index__",
        ],
    )
