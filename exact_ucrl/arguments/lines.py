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
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from exact_ucrl.arguments.terms import (
    Index,
    Symbol,
    Term,
    all_of,
    as_time,
    for_all,
    implies,
    names,
    number,
    of_kind,
    substitute,
    sum_over,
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
    formula, indices, conditions
        What it says, for all values of which indices, and on which risks and hypotheses it rests.
    cites, definitions
        The lines that it was obtained from, and the defined quantities that were written out.
    check : function
        Returns why this one step is wrong, or "".
    words : str
        What a premise means.
    """

    name: str
    rule: str
    formula: Term
    indices: frozenset[Index]
    cites: tuple[Line, ...] = ()
    conditions: frozenset[Condition] = frozenset()
    check: Callable[[], str] = str
    words: str = ""
    definitions: tuple[Symbol, ...] = ()

    def __post_init__(self) -> None:
        for cited in self.cites:
            if cited.is_schema and self.rule != PREMISE:
                raise InputError(f"put something for each arbitrary quantity of {cited.name} first")

    def __repr__(self) -> str:
        return f"<Line {self.name}: {self.formula}>"

    def __str__(self) -> str:
        if self.rule == PREMISE:
            words = f" ({self.words})" if self.words else ""
            return f"{self.name}{words}: {self.statement}"
        sources = [line.origin.name for line in self.cites]
        if self.definitions:
            sources += [f"the meaning of {' and '.join(one.name for one in self.definitions)}"]
        reasons = f", from {', '.join(dict.fromkeys(sources))}" if sources else ""
        return f"{self.name}: {self.statement}\n    {self.rule}{reasons}"

    @property
    def statement(self) -> str:
        """The formula, with its indices and conditions."""
        parts = [f"for each {names(self.fixed)}"] if self.fixed else []
        parts += [f"assuming {name}" for name in self.hypotheses if name != self.name]
        if len(self.conditions) > len(self.hypotheses):
            parts.append(f"except with probability {self.failure_probability}")
        if self.indices - self.fixed:
            parts.append(f"for all {names(self.indices - self.fixed)}")
        return ", ".join([*parts, str(self.formula)])

    @property
    def hypotheses(self) -> list[str]:
        """The names of those that it rests on."""
        return sorted(one.name for one in self.conditions if one.probability is None)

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

    @property
    def statement(self) -> str:
        chance = f"P({self.outcome} = {self.index} | the past at {as_time(self.times)})"
        return f"for all {names(self.indices)}, {chance} = {self.law}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Noise(Line):
    """That `term`, the mean of `payoff` less its value at the outcome, is 0 on average."""

    draw: Draw
    payoff: Term
    term: Term

    @property
    def statement(self) -> str:
        mean = f"E[{self.term} | the past at {as_time(self.draw.times)}]"
        return f"for all {names(self.indices)}, {mean} = 0"


def _in_place_of(symbol: Symbol, value: Any) -> Term | Callable[..., Term]:
    require = whole if symbol.whole else number
    return (lambda *indices: require(value(*indices))) if symbol.indices else require(value)


def _inside(formula: Term, indices: tuple[Index, ...], change: Callable[[Term], Term]) -> Term:
    """Change what comes after the conditions that are free of the indices."""
    if formula.operation == "⇒" and formula.parts[0].free.isdisjoint(indices):
        return implies(formula.parts[0], _inside(formula.parts[1], indices, change))
    return change(formula)
