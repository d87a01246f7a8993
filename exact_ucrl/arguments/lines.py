"""What a line of an argument says, and the three ways to restate one.

A line says that its formula is true for all values of its indices, at once, whatever the constants
are. It may rest on conditions, each of which fixes some indices:

- A *risk* is an event of small probability. The line then says: for each value of the fixed
  indices, outside these events, the formula is true for all values of the other indices.
- A *hypothesis* of an induction is about one value of its index.

Nothing can be put for a fixed index, and nothing summed over it. Only the union bound and the end
of the induction set it free.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from exact_ucrl.arguments.terms import (
    Index,
    Symbol,
    Term,
    for_all,
    implies,
    number,
    sum_over,
    substitute,
    symbols_in,
    whole,
)
from exact_ucrl.core.errors import InputError

PREMISE = "premise"


@dataclass(frozen=True, eq=False)
class Condition:
    """A risk, which has a `probability`, or the hypothesis of an induction."""

    name: str
    fixed: frozenset[Index]
    probability: Term | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Line:
    """A line of an argument.

    Attributes
    ----------
    name, rule : str
        Its name, and how it was obtained. What `at`, `summed` and `for_all` return has no name.
    formula : Term
        What it says.
    cites : tuple of Line
        The lines that it was obtained from.
    """

    name: str
    rule: str
    formula: Term
    indices: frozenset[Index]
    cites: tuple[Line, ...] = ()
    conditions: frozenset[Condition] = frozenset()
    check: Callable[[], str] = str  # returns why this one step is wrong, or ""
    words: str = ""

    def __post_init__(self) -> None:
        for cited in self.cites:
            if cited.is_schema and self.rule != PREMISE:
                raise InputError(f"put something for each arbitrary quantity of {cited.name} first")

    def __repr__(self) -> str:
        return f"<Line {self.name}: {self.formula}>"

    def __str__(self) -> str:
        return "\n  ".join([f"{self.name}: {self.statement}", *self.remarks])

    @property
    def statement(self) -> str:
        """The formula, with its indices."""
        each, every = names(self.fixed), names(self.indices - self.fixed)
        scope = [f"for each {each}"] if each else []
        scope += [f"for all {every}"] if every else []
        return ", ".join([*scope, str(self.formula)])

    @property
    def remarks(self) -> list[str]:
        """What it rests on."""
        remarks = [f"assuming {c.name}" for c in self.conditions if c.probability is None]
        if any(condition.probability is not None for condition in self.conditions):
            remarks.append(f"except with probability {self.failure_probability}")
        sources = ", ".join(dict.fromkeys(line.origin.name for line in self.cites))
        return [*remarks, f"{self.rule}, from {sources}" if sources else self.rule]

    @property
    def origin(self) -> Line:
        """Itself if it has a name, and otherwise the named line that it restates."""
        return self if self.name else self.cites[0].origin

    @property
    def failure_probability(self) -> Term:
        """A bound on the probability that the formula is false."""
        risks = sorted(self.conditions, key=lambda condition: condition.name)
        terms = [risk.probability for risk in risks if risk.probability is not None]
        return functools.reduce(operator.add, terms) if terms else number(0)

    @property
    def fixed(self) -> frozenset[Index]:
        """The indices for which it holds one value at a time, and not for all at once."""
        return frozenset().union(*(condition.fixed for condition in self.conditions))

    def at(self, **values: Any) -> Line:
        """The line with terms for indices, and terms or functions for arbitrary quantities.

        It then says nothing unless those terms are in the ranges of the indices.
        """
        places: dict[str, Any] = {index.name: index for index in self.indices}
        places |= {symbol.name: symbol for symbol in of_kind(self.formula, "arbitrary")}
        if unknown := sorted(values.keys() - places.keys()):
            raise InputError(f"{self.formula} has no index or arbitrary quantity {unknown[0]}")
        terms, functions = {}, {}
        for name, value in values.items():
            if isinstance(place := places[name], Index):
                terms[place] = whole(value)
            else:
                functions[place] = _in_place_of(place, value)
        formula = substitute(self.formula, terms | functions)
        if terms:
            formula = implies(all_of(index.holds(term) for index, term in terms.items()), formula)
        if functions and self.conditions:
            raise InputError(f"{self.name} rests on a condition, so its quantities are fixed")
        rule = PREMISE if self.is_schema else "instance"
        return self._changed(rule, formula, frozenset(terms))

    def summed(self, *indices: Index) -> Line:
        """The line with both sides of each ≤ and = summed over the indices, the outermost first."""

        def add_up(formula: Term) -> Term:
            if formula.operation == "and":
                return all_of(map(add_up, formula.parts))
            if formula.operation not in ("≤", "="):
                raise InputError(f"only ≤ and = can be summed, not {formula}")
            return Term(formula.operation, tuple(sum_over(indices, x) for x in formula.parts))

        return self._changed("sum", _inside(self.formula, indices, add_up), frozenset(indices))

    def for_all(self, *indices: Index) -> Line:
        """The line with `for_all` written out, to meet a condition that has it."""
        formula = _inside(self.formula, indices, functools.partial(for_all, indices))
        return self._changed("for all", formula, frozenset(indices))

    def _changed(self, rule: str, formula: Term, gone: frozenset[Index]) -> Line:
        flaw = ""
        if stuck := names(gone & self.fixed):
            flaw = (
                f"{self.origin.name} holds for one {stuck} at a time; "
                "only a union bound, or the end of an induction, makes it hold for all at once"
            )
        indices = (self.indices - gone) | formula.free | self.fixed
        return Line("", rule, formula, indices, (self,), self.conditions, lambda: flaw)

    @property
    def is_schema(self) -> bool:
        """Whether it is a premise about arbitrary quantities. A witness checks its instances."""
        return self.rule == PREMISE and bool(of_kind(self.formula, "arbitrary"))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hypothesis(Line):
    """That `goal` is true one step earlier, if `index` is not at its start."""

    goal: Term
    index: Index


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Draw(Line):
    """The premise that, given what is known at `times`, `outcome` is `index` with chance `law`."""

    outcome: Term
    law: Term
    index: Index
    times: tuple[Index, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Noise(Line):
    """That `term`, the mean of `payoff` less its value at the outcome, has mean 0 given the past."""

    draw: Draw
    payoff: Term
    term: Term

    @property
    def statement(self) -> str:
        time = ", ".join(index.name for index in self.draw.times)
        return f"for all {names(self.indices)}, E[{self.term} | the past at ({time})] = 0"


def names(indices: Iterable[Index]) -> str:
    return ", ".join(sorted(index.name for index in indices))


def all_of(formulas: Iterable[Term]) -> Term:
    return functools.reduce(operator.and_, formulas)


def of_kind(term: Term, *kinds: str) -> set[Symbol]:
    return {symbol for symbol in symbols_in(term) if symbol.kind in kinds}


def _in_place_of(symbol: Symbol, value: Any) -> Term | Callable[..., Term]:
    require = whole if symbol.whole else number
    return (lambda *indices: require(value(*indices))) if symbol.indices else require(value)


def _inside(formula: Term, indices: tuple[Index, ...], change: Callable[[Term], Term]) -> Term:
    """Change what comes after the conditions that are free of the indices."""
    if formula.operation == "⇒" and formula.parts[0].free.isdisjoint(indices):
        return implies(formula.parts[0], _inside(formula.parts[1], indices, change))
    return change(formula)
