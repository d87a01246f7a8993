"""The value of a term at given numbers."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from exact_ucrl.arguments.terms import Index, Symbol, Term
from exact_ucrl.inequalities.real import Real, TooClose, real

Point = Mapping[Index, Any]

_COMMON: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "−": operator.sub,
    "·": operator.mul,
    "/": operator.truediv,
    "abs": abs,
    "<": operator.lt,
    "not": operator.not_,
}
EXACT = _COMMON | {
    "number": real,
    "^": operator.pow,
    "sqrt": Real.sqrt,
    "log": Real.log,
    "exp": Real.exp,
    "max": Real.maximum,
    "min": lambda x, y: -(-x).maximum(-y),
    "≤": operator.le,
    "=": operator.eq,
}
ROUNDING = 1e-9
FLOATS = _COMMON | {
    "number": float,
    "^": math.pow,
    "sqrt": math.sqrt,
    "log": math.log,
    "exp": math.exp,
    "max": max,
    "min": min,
    "≤": lambda x, y: x <= y + ROUNDING * max(1, abs(y)),
    "=": lambda x, y: abs(x - y) <= ROUNDING,
}
"""For tests on simulated runs. No proof uses floats."""


def compute(term: Term, leaf: Callable[[Term], Any], arithmetic: Mapping[str, Any]) -> Any:
    """`leaf` gives the values of indices, quantities and binders."""

    def value(term: Term) -> Any:
        parts = term.parts
        match term.operation:
            case "number":
                return arithmetic["number"](term.head)
            case "index" | "quantity" | "sum" | "all":
                return leaf(term)
            case "and":
                return value(parts[0]) and value(parts[1])
            case "or":
                return value(parts[0]) or value(parts[1])
            case "⇒":
                return not value(parts[0]) or value(parts[1])
            case "if":
                return value(parts[1] if value(parts[0]) else parts[2])
        return arithmetic[term.operation](*map(value, parts))

    return value(term)


@functools.lru_cache(maxsize=256)
def _declared(symbol: Symbol) -> list[Term]:
    return symbol.bounds_on(symbol(*symbol.indices))


class Values:
    """A number for each quantity with no index, and a function of whole numbers for each other.

    They are given by name. A defined quantity is computed, unless it is to be `looked_up`. Raises
    ValueError for a value that is missing, or outside what was declared.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        arithmetic: Mapping[str, Any] = EXACT,
        looked_up: frozenset[str] = frozenset(),
    ) -> None:
        self.given, self.arithmetic, self.looked_up = given, arithmetic, looked_up
        self._seen: dict[tuple[Any, ...], Any] = {}

    def of(self, term: Term, point: Point) -> Any:
        def leaf(term: Term) -> Any:
            if isinstance(term, Index):
                return self.arithmetic["number"](point[term])
            if term.operation == "quantity":
                return self._quantity(term.head, *(self._whole(part, point) for part in term.parts))
            first, last, body = term.parts
            span = self.span(first, last, point)
            values = (self.of(body, {**point, term.head: i}) for i in span)
            zero = self.arithmetic["number"](0)
            return sum(values, zero) if term.operation == "sum" else all(values)

        return compute(term, leaf, self.arithmetic)

    def points(self, indices: Iterable[Index]) -> Iterator[Point]:
        """Every combination of values of the indices."""
        ordered = sorted(indices, key=Index.order)
        spans = (self.span(index.first, index.last, {}) for index in ordered)
        return (dict(zip(ordered, values, strict=True)) for values in itertools.product(*spans))

    def objection(self, formula: Term, indices: frozenset[Index]) -> str:
        """Why the formula is not shown to be true at all values of the indices; "" if it is."""
        point = None
        try:
            for point in self.points(indices):
                if not self.of(formula, point):
                    place = "".join(f", {index} = {value}" for index, value in point.items())
                    return (
                        f"it is false on the witness{place}, so premises may contradict each other"
                    )
        except TooClose:
            return "the witness cannot be evaluated exactly: choose rational numbers"
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            return f"a witness must show that the premises can be met, and {error}"
        return "the witness leaves one of its indices no value" if point is None else ""

    def _whole(self, term: Term, point: Point) -> int:
        return int(point[term] if isinstance(term, Index) else self.of(term, point))

    def span(self, first: Term, last: Term, point: Point) -> range:
        return range(self._whole(first, point), self._whole(last, point) + 1)

    def _quantity(self, symbol: Symbol, *arguments: int) -> Any:
        if (key := (symbol, *arguments)) not in self._seen:
            if symbol.definition is None or symbol.name in self.looked_up:
                self._seen[key] = self._look_up(symbol, arguments)
            else:
                point = dict(zip(symbol.indices, arguments, strict=True))
                self._seen[key] = self.of(symbol.definition, point)
        return self._seen[key]

    def _look_up(self, symbol: Symbol, arguments: tuple[int, ...]) -> Any:
        if symbol.name not in self.given:
            raise ValueError(f"{symbol.name} has no value in it")
        given = self.given[symbol.name]
        value = self.arithmetic["number"](given(*arguments) if callable(given) else given)
        in_bounds = all(
            compute(bound, lambda x: value if x.head is symbol else self.of(x, {}), self.arithmetic)
            for bound in _declared(symbol)
        )
        if not in_bounds or (symbol.whole and value != int(value)):
            raise ValueError(f"{symbol(*arguments)} is {value}, against its declaration")
        return value
