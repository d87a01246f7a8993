"""The numbers that a formula runs on, and the operators of the table."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NoReturn, Self

from exact_ucrl.core.errors import InputError

RELATIONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq}
RELATIONS |= {">": operator.gt, ">=": operator.ge, "!=": operator.ne}

Operator = Callable[[Any, Any], Any]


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
    truth: Callable[[bool], Any]  # makes the result of a comparison
    inside_numpy = False

    def __enter__(self) -> Self:
        self.failure, self.truth = None, bool
        self._token = EVALUATION.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        EVALUATION.reset(self._token)
        if self.failure not in (None, error) and not isinstance(error, KeyboardInterrupt):
            raise self.failure

    def work(self, steps: int = 1) -> None:
        """Called before work is done, so that a limit can stop it."""

    def from_numpy(self, entries: Iterable[Any]) -> None:
        """Called with the numbers of each result of numpy's, so that they can be refused."""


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
    first, *others = map(number, values)
    return next((x for x in others if type(x) is NoValue), first).apply(name, *others)


def _binary(function: Operator) -> Operator:
    def method(self: Number, other: Any) -> Any:
        if type(other) is not type(self):
            if not isinstance(other, Number | numbers.Number):
                return NotImplemented
            if NoValue in (type(self), type(other)):
                self = other = other if type(other) is NoValue else self
            else:
                other = self.of(other)
        return function(self, other)

    return method


def _operators(name: str) -> tuple[Operator, Operator]:
    return _binary(lambda x, y: x.apply(name, y)), _binary(lambda x, y: y.apply(name, x))


def _comparison(relation: str) -> Operator:
    def compare(x: Number, y: Number) -> Any:
        answer, evaluation = x.compare(relation, y), EVALUATION.get(None)
        return evaluation.truth(answer) if evaluation else answer

    return _binary(compare)


def _unary(name: str) -> Callable[[Any], Any]:
    return lambda x: x.apply(name)


class Number:
    """What an int and a float have in common. Operations go by the names that numpy gives them."""

    __slots__ = ()

    of: Callable[[Any], Any]  # a number of Python's or numpy's as one of this kind
    apply: Callable[..., Any]  # the table's function of a name, of this number and others
    compare: Callable[..., bool]  # whether one of `RELATIONS` holds to another

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __pow__, __rpow__ = _operators("power")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __lshift__ = _binary(lambda x, y: x * 2 ** x.of(operator.index(y)))
    __rlshift__ = _binary(lambda x, y: y << x)
    __lt__, __le__, __eq__, __gt__, __ge__, __ne__ = map(_comparison, RELATIONS)
    __abs__, __floor__, __ceil__, __trunc__ = map(_unary, ("absolute", "floor", "ceil", "trunc"))

    def __bool__(self) -> bool:
        return self.compare("!=", self.of(0))

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> Self:
        return self

    item = __pos__

    def __round__(self, digits: Any = None) -> Any:
        return self.apply("rint") if digits is None else apply("round to digits", self, digits)

    def is_integer(self) -> Any:
        return self == self.apply("floor")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or EVALUATION.get(None) is None:
            raise AttributeError(name)
        refuse(f"the attribute {name} of a number")


class NoValue(Number):
    """What numpy gives where Python raises. Only `np.where` can get rid of it."""

    def __init__(self, error: Undefined) -> None:
        self.error = error

    def apply(self, name: str, *others: Number) -> Self:
        return self

    def compare(self, *arguments: Any) -> NoReturn:
        fail(self.error)

    __bool__ = __index__ = compare
