"""Formulas about indexed quantities, and how they are printed.

A term is a real number or a statement. Division, roots, logarithms and powers have some value
outside their domains, of which nothing can be proved.
"""

from __future__ import annotations

import functools
import itertools
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

from exact_ucrl.core.errors import InputError

COMPARISONS = ("≤", "<", "=")
CONNECTIVES = ("and", "or", "not", "⇒")
BINDERS = ("sum", "all")
_COUNTER = itertools.count()
_KEEP_WHOLE = ("+", "−", "·", "abs", "min", "max")


def _operator(operation: str, reflected: bool = False) -> Callable[[Term, Any], Term]:
    if reflected:
        return lambda self, other: combine(operation, other, self)
    return lambda self, other: combine(operation, self, other)


class Term:
    """A formula. Build it from declared quantities, with arithmetic, comparisons, `&`, `|` and `~`.

    Attributes
    ----------
    operation, parts
        What is done last, and to which terms. The parts of a sum or a `for_all` are the first and
        last values of its index, and its body.
    head
        A number's Fraction, a quantity's Symbol, or the index of a sum or a `for_all`.
    """

    def __init__(self, operation: str, parts: tuple[Term, ...] = (), head: Any = None) -> None:
        self.operation, self.parts, self.head = operation, parts, head
        self.free: frozenset[Index] = frozenset().union(*[part.free for part in parts])
        if operation in BINDERS:
            self.free -= {head}

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("−"), _operator("−", reflected=True)
    __mul__, __rmul__ = _operator("·"), _operator("·", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __pow__, __rpow__ = _operator("^"), _operator("^", reflected=True)
    __le__, __ge__ = _operator("≤"), _operator("≤", reflected=True)
    __lt__, __gt__ = _operator("<"), _operator("<", reflected=True)
    __and__, __or__ = _operator("and"), _operator("or")
    __eq__ = _operator("=")  # type: ignore[assignment]
    __hash__ = object.__hash__  # so sets and dicts go by identity

    def __ne__(self, other: Any) -> Term:  # type: ignore[override]
        return ~(self == other)

    def __invert__(self) -> Term:
        return combine("not", self)

    def __neg__(self) -> Term:
        return -1 * self

    def __abs__(self) -> Term:
        return combine("abs", self)

    def sqrt(self) -> Term:
        """The square root."""
        return combine("sqrt", self)

    def log(self) -> Term:
        """The natural logarithm."""
        return combine("log", self)

    def exp(self) -> Term:
        """The exponential."""
        return combine("exp", self)

    def __bool__(self) -> NoReturn:
        raise InputError(
            f"{self} is a formula, not true or false: write (a <= b) & (b <= c) for a <= b <= c, "
            "and use `minimum`, `maximum` and `where` for min, max and if"
        )

    def __float__(self) -> NoReturn:
        raise InputError(f"{self} is a formula: take sqrt, log and exp from exact_ucrl.claims")

    def __repr__(self) -> str:
        return _text(self)

    def with_parts(self, parts: Iterable[Term]) -> Term:
        """The same operation on other terms."""
        is_same = all(map(operator.is_, parts := tuple(parts), self.parts))
        return self if is_same else Term(self.operation, parts, self.head)

    @functools.cached_property
    def symbols(self) -> frozenset[Symbol]:
        """The quantities that it mentions, in definitions too."""
        found = frozenset().union(*(part.symbols for part in self.parts))
        if self.operation != "quantity":
            return found
        definition = self.head.definition
        return found.union([self.head], () if definition is None else definition.symbols)

    @property
    def is_statement(self) -> bool:
        """Whether it is true or false, and not a number."""
        return self.operation in (*COMPARISONS, *CONNECTIVES, "all")

    @functools.cached_property
    def is_whole(self) -> bool:
        """Whether its form shows that it is a whole number."""
        match self.operation:
            case "number":
                return bool(self.head.denominator == 1)
            case "quantity":
                return bool(self.head.whole)
            case "if" | "sum":
                return all(part.is_whole for part in self.parts[1:])
        return self.operation == "index" or (
            self.operation in _KEEP_WHOLE and all(part.is_whole for part in self.parts)
        )


class Index(Term):
    """A whole number that runs from `first` to `last`, both included."""

    def __init__(self, name: str, first: Term, last: Term) -> None:
        super().__init__("index")
        self.name, self.first, self.last, self.free = name, first, last, frozenset({self})
        self._order = next(_COUNTER)

    def order(self) -> int:
        """Sorts indices as they were declared."""
        return self._order

    def holds(self, value: Term) -> Term:
        """The statement that `value` is in this range."""
        return (self.first <= value) & (value <= self.last)


Indices = Index | tuple[Index, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Symbol:
    """A quantity with indices. Call it to get a term."""

    name: str
    kind: str  # "constant", "random", "arbitrary" or "defined"
    indices: tuple[Index, ...] = ()
    whole: bool = False
    bounds: tuple[tuple[Callable[[Term, Term], Term], Term], ...] = ()  # (relation, other side)
    known: tuple[Term, ...] = ()  # the time from which a random quantity is known
    definition: Term | None = None

    def __call__(self, *arguments: Any) -> Term:
        if len(arguments) != len(self.indices):
            raise InputError(f"{self} is given {len(arguments)} indices")
        return Term("quantity", tuple(map(whole, arguments)), self)

    def __repr__(self) -> str:
        return str(Term("quantity", self.indices, self))

    def bounds_on(self, term: Term) -> list[Term]:
        """What its declaration says of `term`, which is this quantity at some indices."""
        return [relation(term, side) for relation, side in self.bounds]

    def at(self, term: Term, arguments: tuple[Term, ...]) -> Term:
        """A term that is written in this symbol's indices, at `arguments`."""
        return substitute(term, dict(zip(self.indices, arguments, strict=True)))


def number(value: Any) -> Term:
    """A term that is a number. A float is the decimal that Python prints for it."""
    if isinstance(value, Term) and not value.is_statement:
        return value
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
        return Term("number", head=Fraction(str(value)))
    raise InputError(f"expected a number or a quantity with its indices, not {value!r}")


def whole(value: Any) -> Term:
    if not (term := number(value)).is_whole:
        raise InputError(f"{term} stands for an index, but is not known to be a whole number")
    return term


def statement(value: Any) -> Term:
    if not (isinstance(value, Term) and value.is_statement):
        raise InputError(f"expected a statement such as x <= y, not {value!r}")
    return value


def combine(operation: str, *parts: Any) -> Term:
    return Term(operation, tuple(map(statement if operation in CONNECTIVES else number, parts)))


def implies(condition: Term, consequence: Term) -> Term:
    """The statement that one thing is true if another is.

    Parameters
    ----------
    condition, consequence : Term
        Two statements.
    """
    return combine("⇒", condition, consequence)


def minimum(first: Any, second: Any) -> Term:
    """The smaller of two terms.

    Parameters
    ----------
    first, second : Term or number
        The two.
    """
    return combine("min", first, second)


def maximum(first: Any, second: Any) -> Term:
    """The larger of two terms.

    Parameters
    ----------
    first, second : Term or number
        The two.
    """
    return combine("max", first, second)


def where(condition: Term, then: Any = 1, otherwise: Any = 0) -> Term:
    """One of two terms. By default this is the indicator of the condition.

    Parameters
    ----------
    condition : Term
        A statement.
    then, otherwise : Term or number
        The value if it is true, and if it is false.
    """
    return Term("if", (statement(condition), number(then), number(otherwise)))


def sum_over(indices: Indices, term: Any, last: Any = None) -> Term:
    """A sum in an argument. An empty sum is 0.

    Parameters
    ----------
    indices : index or tuple of them
        Each runs over its range. The first is the outermost.
    term : Term or number
        What is added up.
    last : Term or int, optional
        Where the outermost sum stops, in place of the end of its range.
    """
    return _bind("sum", indices, number(term), last)


def for_all(indices: Indices, formula: Term) -> Term:
    """The statement that a formula is always true, for use inside another.

    Parameters
    ----------
    indices : index or tuple of them
        Each runs over its range.
    formula : Term
        A statement.
    """
    return _bind("all", indices, statement(formula), None)


def as_indices(indices: Indices) -> tuple[Index, ...]:
    found = indices if isinstance(indices, tuple) else (indices,)
    if not all(isinstance(index, Index) for index in found) or len(set(found)) < len(found):
        raise InputError(f"expected an index, or a tuple of different ones, not {indices!r}")
    return found


def _bind(operation: str, indices: Indices, body: Term, last: Any) -> Term:
    for place, index in reversed(list(enumerate(as_indices(indices)))):
        end = index.last if last is None or place > 0 else whole(last)
        # The binder has an index of its own, so that it can capture no other.
        bound = Index(index.name, index.first, end)
        body = Term(operation, (index.first, end, substitute(body, {index: bound})), bound)
    return body


def substitute(term: Term, values: Mapping[Any, Any]) -> Term:
    """Put terms for indices and plain quantities, and functions for indexed ones, all at once."""
    if isinstance(term, Index):
        return values.get(term, term)  # type: ignore[no-any-return]
    if term.operation in BINDERS:
        first, last = (substitute(end, values) for end in term.parts[:2])
        bound = Index(term.head.name, first, last)
        body = substitute(term.parts[2], {**values, term.head: bound})
        return Term(term.operation, (first, last, body), bound)
    parts = tuple(substitute(part, values) for part in term.parts)
    if term.operation == "quantity" and term.head in values:
        return number(values[term.head](*parts) if parts else values[term.head])
    return term.with_parts(parts)


def expand(term: Term, symbols: set[Symbol]) -> Term:
    """Put their definitions for the defined `symbols`, again and again."""
    if term.symbols.isdisjoint(symbols):
        return term
    if term.operation == "quantity" and term.head in symbols:
        return expand(term.head.at(term.head.definition, term.parts), symbols)
    return term.with_parts(expand(part, symbols) for part in term.parts)


def names(indices: Iterable[Index]) -> str:
    return ", ".join(index.name for index in sorted(set(indices), key=Index.order))


def all_of(formulas: Iterable[Term]) -> Term:
    return functools.reduce(operator.and_, formulas)


def of_kind(term: Term, *kinds: str) -> set[Symbol]:
    return {symbol for symbol in term.symbols if symbol.kind in kinds}


def as_time(time: tuple[Term, ...]) -> str:
    return f"({', '.join(map(str, time))})"


# How tightly each operator binds. A sum reaches as far to the right as a product does.
_STRENGTH = {"⇒": 1, "or": 2, "and": 3, "≤": 4, "<": 4, "=": 4, "+": 5, "−": 5, "·": 7, "/": 7}
_STRENGTH |= {"all": 0, "sum": 6, "^": 9}
_TIGHTEST = 10


def _text(term: Term, needed: int = 0) -> str:
    operation, parts = term.operation, term.parts
    strength = _STRENGTH.get(operation, _TIGHTEST)
    if isinstance(term, Index):
        text = term.name
    elif operation == "number":
        is_simple = term.head.denominator < 100 or Fraction(str(float(term.head))) != term.head
        text = str(term.head if is_simple else float(term.head)).replace("-", "−")
        strength = _TIGHTEST if text.isdigit() else _STRENGTH["/"]
    elif operation in BINDERS:
        name = term.head.name
        while name in {index.name for index in term.free}:
            name += "′"
        first, last, body = parts
        body = substitute(body, {term.head: Index(name, first, last)})
        sign = "Σ" if operation == "sum" else "∀"
        text = f"{sign}[{name}={first}..{str(last).replace(' ', '')}] {_text(body, strength)}"
    elif operation in _STRENGTH:
        chained = operation in ("+", "·", "and", "or")
        left = _text(parts[0], strength + (operation in ("^", "⇒")))
        right = _text(parts[1], strength + (not chained))
        text = f"{left} {operation} {right}" if strength < 7 else f"{left}{operation}{right}"
    elif operation == "if" and list(map(str, parts[1:])) == ["1", "0"]:
        text = f"1({parts[0]})"
    elif operation == "abs":
        text = f"|{parts[0]}|"
    else:
        name = term.head.name if operation == "quantity" else operation.replace("sqrt", "√")
        text = f"{name}({', '.join(map(str, parts))})" if parts else name
    return f"({text})" if strength < needed else text
