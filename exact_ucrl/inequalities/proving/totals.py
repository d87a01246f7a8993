"""Run functions on vectors and sums of unknown length.

A sum or a maximum over all places becomes a new unknown, a *total*. It is defined by a term in the
unknowns of one entry, at an arbitrary place. `lengths` proves goals about totals.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from exact_ucrl.formulas.number import Undefined
from exact_ucrl.inequalities.any_length import AnyLength, Lengths, needs_length
from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.proving.forms import Algebra, Form
from exact_ucrl.inequalities.proving.paths import Path, Trace, every_path
from exact_ucrl.inequalities.proving.regions import Region
from exact_ucrl.inequalities.proving.tape import Condition, Goal
from exact_ucrl.inequalities.real import NONNEGATIVE, Real, unknown
from exact_ucrl.inequalities.statement import Statement

Piece = tuple[tuple[Condition, ...], int]
"""Conditions on an entry, and the node that its term is under them."""


@dataclass(eq=False)
class Places:
    """The places 0, …, `length` − 1, of which there is at least one.

    `index` is the unknown for an arbitrary one. `entries` has it and every other unknown that
    depends on the place, and `simplices` those that add up to 1.
    """

    length: Real
    index: int
    bounds: tuple[Condition, ...]
    entries: list[int] = field(default_factory=list)
    simplices: list[int] = field(default_factory=list)


class Total(NamedTuple):
    """The "sum" or the "max" of the node `term` over some places."""

    operation: str
    places: Places
    term: int


class TraceWithTotals(Trace, Lengths):
    """`totals` defines some unknowns. `pieces` defines those that are terms with several cases."""

    def __init__(self, statement: Statement, region: Region, clock: Clock) -> None:
        self.totals: dict[int, Total] = {}
        self.pieces: dict[int, tuple[Piece, ...]] = {}
        self.places: list[Places] = []
        self._defined: dict[Any, int] = {}
        self._around: list[tuple[Path, Places]] = []  # the reductions that are under way
        self._copies: list[dict[int, int]] = []  # for each of them, its own unknowns for an entry
        super().__init__(statement, region, clock)

    def point(self) -> dict[str, Any]:
        point = dict(self.region.point)
        for name, (entry, length, is_simplex) in self.region.any_length.items():
            places = self._places(point[length])
            places.entries.append(entry)
            if is_simplex:
                places.simplices.append(entry)
            point[name] = AnyLength(point[length], functools.partial(self._entry, entry))
        return point

    def form(self, number: Real) -> Form:
        node = self.tape.add(number)
        return Algebra(self.tape, len(self.region.ends)).node(node)

    def is_zero(self, number: Real) -> bool:
        return number.is_zero or self.form(number).constant == 0

    def is_whole(self, number: Real) -> bool:
        form = self.form(number)
        atoms = (
            set(form.degrees) - self.region.whole - set(form.algebra.of_kind(form.atoms, "floor"))
        )
        return form.bottom.is_one() and not atoms and all(c.q == 1 for c, _ in form.terms)

    def _places(self, length: Real) -> Places:
        for places in self.places:
            if self.is_zero(places.length - length):
                return places
        index = self.region.new_unknown(Real.of(0), Real.of(math.inf), whole=True)
        gaps = unknown(index), length - 1 - unknown(index)
        bounds = tuple((self.tape.add(gap), NONNEGATIVE) for gap in gaps)
        self.places.append(Places(length, index, bounds, [index]))
        return self.places[-1]

    def _entry(self, variable: int) -> Real:
        """Nested reductions go through the entries independently, so each has its own unknowns."""
        copies = self._copies[len(self._around) - 1]
        if variable not in copies:
            whole = variable in self.region.whole
            copies[variable] = self.region.new_unknown(*self.region.ends[variable], whole)
        return unknown(copies[variable])

    def index(self, length: Real) -> Real:
        if not self._around or self._around[-1][1] is not self._places(length):
            needs_length("picks single entries")
        return self._entry(self._around[-1][1].index)

    def reduce(self, operation: str, length: Real, entry: Callable[[], Any]) -> Real:
        places = self._places(length)
        if self._around and places is not self._around[0][1]:
            # A total is the same for every entry around it, and always has at least one place.
            node = self.tape.add(length)
            copies = {copy for own in self._copies for copy in own.values()}
            if self.tape.variables([node]) & copies or self.intervals.span(node)[0] < 1:
                needs_length("has a double sum")
        pieces = tuple(self._pieces(places, entry))
        if not pieces:
            needs_length("adds up terms that have no value")
        term = pieces[0][1]
        if any(other != term for _, other in pieces):
            variable = self._define((places, pieces))
            self.pieces[variable], term = pieces, self.tape.add(unknown(variable))
            if variable not in places.entries:
                places.entries.append(variable)
        if not self.tape.variables([term]) & set(places.entries):
            return self.tape.reals[term] * (length if operation == "sum" else 1)
        if operation == "sum" and any(term == self.tape.add(unknown(p)) for p in places.simplices):
            return Real.of(1)
        variable = self._define(total := Total(operation, places, term))
        self.totals[variable] = total
        return unknown(variable)

    def _define(self, definition: Any) -> int:
        if definition not in self._defined:
            self._defined[definition] = self.region.new_unknown()
        return self._defined[definition]

    def _pieces(self, places: Places, entry: Callable[[], Any]) -> Iterable[Piece]:
        """Follow each way through one entry. Its goals are left to the statement's own path."""
        self._around.append((self.path, places))
        if len(self._copies) < len(self._around):
            self._copies.append({})
        outermost = self._around[0][0]
        try:
            for self.path in every_path():
                term = self._term(entry)
                if term is None:
                    self.path.goals.append(Goal(tuple(self.path.premises)))
                for goal in self.path.goals if outermost.way.is_new else ():
                    premises = (*outermost.premises, *places.bounds, *self._renamed(goal.premises))
                    conclusion = self._renamed([goal.conclusion])[0] if goal.conclusion else None
                    outermost.goals.append(Goal(premises, conclusion))
                if term is not None:
                    [(node, _)] = self._renamed([(term, NONNEGATIVE)])
                    yield self._renamed(self.path.premises), node
        finally:
            self.path, _ = self._around.pop()

    def _term(self, entry: Callable[[], Any]) -> int | None:
        """None if the entry has no finite value on this path."""
        try:
            value = Real.of(entry())
        except Undefined as error:
            if self.failure is error:
                self.failure = None
            return None
        return None if value.is_infinite else self.tape.add(value)

    def _renamed(self, conditions: Iterable[Condition]) -> tuple[Condition, ...]:
        """In the unknowns of the arbitrary entry, and not in the innermost reduction's own."""
        *outer, own = self._copies[: len(self._around)]
        names = {copy: unknown(variable) for variable, copy in own.items()}
        renamed = tuple((self.tape.substituted(node, names), signs) for node, signs in conditions)
        variables = self.tape.variables(node for node, _ in renamed)
        if any(variables & set(copies.values()) for copies in outer):
            needs_length("has a double sum")
        return renamed
