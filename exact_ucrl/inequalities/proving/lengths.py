"""Prove a goal about totals for every length, by goals that have no length in them.

There are three ways. The totals may be taken for numbers, of which a few plain things are known.
The goal may be a sum of one part for each entry (`sums`). Or it may follow by induction.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from exact_ucrl.inequalities.proving.forms import Form, TooLarge
from exact_ucrl.inequalities.proving.solver import Effort, Solver
from exact_ucrl.inequalities.proving.sums import Fact, NoSum, Sums, Term
from exact_ucrl.inequalities.proving.tape import Condition, Goal
from exact_ucrl.inequalities.proving.totals import Places, TraceWithTotals
from exact_ucrl.inequalities.real import (
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Real,
    unknown,
)

_MOST_CASES = 64
_LONGEST_BASE = 50
_DOMAINS = {"/": (1, NONZERO), "log": (0, POSITIVE), "root": (0, NONNEGATIVE)}

Conditions = tuple[Condition, ...]


class GoalWithTotals:
    """`closes(goal, rounds)` is true only if that many rounds of the prover prove a plain goal.

    Only the totals that the goal rests on are used, since others may have no value on its path.
    `cases` are the ways in which an arbitrary entry may be, with all that is known of it.
    """

    def __init__(
        self, trace: TraceWithTotals, goal: Goal, closes: Callable[[Goal, int], bool]
    ) -> None:
        self.trace, self.tape, self.goal, self.closes = trace, trace.tape, goal, closes
        reached = self._reached(node for node, _ in goal.conditions)
        self.totals = {x: total for x, total in trace.totals.items() if x in reached}
        self.places = list(dict.fromkeys(total.places for total in self.totals.values()))
        self.known = [bound for places in self.places for bound in places.bounds]
        for x, total in self.totals.items():
            if total.operation == "max":
                self.known.append(self._is(unknown(x) - self.tape.reals[total.term], NONNEGATIVE))
        self.cases = self._cases([x for x in trace.pieces if x in reached])

        # A goal that says a term has a value is about one entry, and its premises are too.
        entries = {x for places in trace.places for x in places.entries}
        own = [
            c
            for c in goal.conditions
            if c not in trace.start and self.tape.variables(c[:1]) & entries
        ]
        self.is_about_an_entry = bool(own)
        self.premises = tuple(c for c in goal.premises if c not in own)
        self.signs = {}
        for x, total in self.totals.items():
            for signs in (POSITIVE, NONNEGATIVE, NONPOSITIVE) if total.operation == "sum" else ():
                if self._for_every_entry(self.premises, (total.term, signs), rounds=1):
                    self.signs[x] = signs
                    self.premises += (self._is(unknown(x), signs),)
                    break

    def _is(self, number: Real, signs: frozenset[int]) -> Condition:
        return self.tape.add(number), signs

    def _reached(self, nodes: Iterable[int]) -> set[int]:
        """The unknowns in these nodes, and in the definitions of those."""
        variables = self.tape.variables(nodes)
        terms = [self.trace.totals[x].term for x in variables if x in self.trace.totals]
        for conditions, term in (p for x in variables for p in self.trace.pieces.get(x, ())):
            terms += [term, *(node for node, _ in conditions)]
        return variables | self._reached(terms) if terms else variables

    def _cases(self, variables: list[int]) -> list[Conditions]:
        cases = [dict(self.known)]
        for x in variables:
            extended = []
            for case, (conditions, term) in itertools.product(cases, self.trace.pieces[x]):
                new = dict(case)
                for node, signs in (
                    *conditions,
                    self._is(unknown(x) - self.tape.reals[term], ZERO),
                ):
                    new[node] = signs & new.get(node, signs)
                if all(new.values()):
                    extended.append(new)
            if len(cases := extended) > _MOST_CASES:
                raise TooLarge
        return [tuple(case.items()) for case in cases]

    def _for_every_entry(
        self, premises: Conditions, conclusion: Condition | None, rounds: int
    ) -> bool:
        return all(self.closes(Goal(premises + case, conclusion), rounds) for case in self.cases)

    def as_numbers(self, rounds: int) -> bool:
        """Terms ≥ 0 are at most their sum, a maximum is attained, and some probability is > 0."""
        general = [*self.premises, *self.known]
        for x, signs in self.signs.items():
            general.append(
                self._is(unknown(x) - self.tape.reals[self.totals[x].term], signs | ZERO)
            )
        special = [
            (total.places, self._is(unknown(x) - self.tape.reals[total.term], ZERO))
            for x, total in self.totals.items()
            if total.operation == "max"
            and not self.tape.variables([total.term]) & self.trace.pieces.keys()
        ]
        special += [
            (one, self._is(unknown(p), POSITIVE)) for one in self.places for p in one.simplices
        ]
        premises = [*self.goal.premises, *general]
        if self._for_every_entry(tuple(premises), self.goal.conclusion, rounds):
            return True
        for places, condition in special:
            region = self.trace.region
            copy = {x: unknown(region.new_unknown(*region.ends[x])) for x in places.entries}
            premises += [(self.tape.substituted(x, copy), s) for x, s in (*general, condition)]
        return bool(special) and self._for_every_entry(
            tuple(premises), self.goal.conclusion, rounds
        )

    def by_entries(self, solver: Solver, effort: Effort) -> bool:
        if self.is_about_an_entry or len(self.places) != 1:
            return False
        return _SumsOfAnyLength(self, solver, effort).prove(
            Goal(self.premises, self.goal.conclusion)
        )

    def by_induction(self, rounds: int) -> bool:
        conclusion = self.goal.conclusion
        if self.is_about_an_entry or not conclusion:
            return False
        return any(self._induction(places, conclusion, rounds) for places in self.places)

    def _induction(self, places: Places, conclusion: Condition, rounds: int) -> bool:
        """Show the conclusion of the first j entries, for each j up to the length.

        Its sums become partial sums, and the variable that gives its length follows j. Whatever
        is inside the terms and the premises keeps the value that it has at the full length.
        """
        tape, region, (claim, signs) = self.tape, self.trace.region, conclusion
        terms = {
            x: tape.reals[total.term]
            for x, total in self.totals.items()
            if total.operation == "sum" and total.places is places and x in tape.variables([claim])
        }
        if not terms or places.simplices:
            return False
        j, index = unknown(region.new_unknown(whole=True)), unknown(places.index)
        partial = {x: unknown(region.new_unknown()) for x in terms}
        shifts = self._shifts(places.length)

        def claimed(length: Real, sums: dict[int, Real]) -> Condition:
            follows = {x: length - shift for x, shift in shifts.items()}
            return tape.substituted(claim, follows | sums), signs

        first, base = self._base(places, terms)
        hypothesis = claimed(j, partial)
        known = (self._is(partial[x], self.signs[x]) for x in terms if x in self.signs)
        within = (*self.premises, *known, self._is(j - first, NONNEGATIVE))
        within += (self._is(places.length - j, NONNEGATIVE),)
        at_the_end = (
            self._is(places.length - j, ZERO),
            *(self._is(unknown(x) - partial[x], ZERO) for x in terms),
        )
        goals = [
            ((*self.premises, self._is(index, ZERO)), claimed(Real.of(first), base)),
            *((within, condition) for condition in self._domain(hypothesis[0])),
            (
                (*within, hypothesis, self._is(index - j, ZERO)),
                claimed(j + 1, {x: partial[x] + terms[x] for x in terms}),
            ),
            ((*within, hypothesis, *at_the_end), conclusion),
        ]
        return all(self._for_every_entry(*goal, rounds) for goal in goals)

    def _shifts(self, length: Real) -> dict[int, Real]:
        """The unknown x and the constant c, if the length is x + c or the floor of that."""
        end = length.arguments[0] if length.operation == "floor" else length
        for x in self.tape.variables([self.tape.add(end)]):
            if (shift := self.trace.form(end - unknown(x)).constant) is not None:
                return {x: Real.of(int(shift.p)) / int(shift.q)}
        return {}

    def _base(self, places: Places, terms: dict[int, Real]) -> tuple[int, dict[int, Real]]:
        """The first length, and the sums there. Terms in the index alone are written out."""
        nodes = {x: self.tape.add(term) for x, term in terms.items()}
        least, _ = self.trace.intervals.span(self.tape.add(places.length))
        others = self.tape.variables(nodes.values()) & set(places.entries) - {places.index}
        if others or not 1 < least <= _LONGEST_BASE:
            return 1, terms
        count = math.ceil(least)

        def written_out(node: int) -> Real:
            each = (self.tape.substituted(node, {places.index: Real.of(k)}) for k in range(count))
            return sum((self.tape.reals[term] for term in each), Real.of(0))

        return count, {x: written_out(node) for x, node in nodes.items()}

    def _domain(self, output: int) -> Iterator[Condition]:
        """That a node has a value. A hypothesis that had none would prove anything."""
        for operation, inputs, _ in (self.tape.nodes[i] for i in self.tape.needed([output])):
            if operation in _DOMAINS:
                yield inputs[_DOMAINS[operation][0]], _DOMAINS[operation][1]


class _SumsOfAnyLength(Sums):
    """Outcome 0 is an arbitrary entry, and a sum is about that and about all others, outcome 1."""

    def __init__(self, goal: GoalWithTotals, solver: Solver, effort: Effort) -> None:
        super().__init__(goal.trace, solver, effort, {})
        [self.places] = goal.places
        self.terms = {x: total.term for x, total in goal.totals.items() if total.operation == "sum"}
        self.outcome, self.count, self.outcomes = dict.fromkeys(self.places.entries, 0), 2, range(1)
        self.length = self.algebra.node(self.tape.add(self.places.length))
        self.simplices = [range(p, p + 1) for p in self.places.simplices]
        self.cases = [self._facts(case) for case in goal.cases]
        self.typical = {
            x: self.algebra.node(pieces[0][1]) for x, pieces in goal.trace.pieces.items()
        }
        self.always = self._facts(goal.known)

    def _facts(self, conditions: Sequence[Condition]) -> list[Fact]:
        return [(self.algebra.node(node), signs) for node, signs in conditions]

    def _outcomes_of(self, variable: int) -> frozenset[int]:
        return frozenset({0, 1}) if variable in self.terms else super()._outcomes_of(variable)

    def _whole_sum(self, place: int) -> Form:
        return self.algebra.node(place)

    def _terms(self, place: int, weight: Form) -> Iterator[Term]:
        operation, _, variable = self.tape.nodes[place]
        if operation == "variable" and variable in self.terms:
            yield 0, weight * self.algebra.node(self.terms[variable])
        else:
            scale, factors = self._factors(place)
            if factors != [place] and len(factors) == 1:
                yield from self._terms(factors[0], weight * scale)
            else:
                yield from super()._terms(place, weight)

    def _splits(self, slack: int) -> Iterator[list[Term]]:
        with contextlib.suppress(NoSum):
            yield list(self._terms(slack, self.algebra.form(1)))
        yield from self._by_moments(self.algebra.node(slack))

    def _by_moments(self, slack: Form) -> Iterator[list[Term]]:
        """Multiply all sums out, into sums of monomials. The slack may be linear in those.

        If it has the square of one besides, with a factor ≥ 0, then m² ≥ 2cm − c² for any c.
        """
        algebra = self.algebra
        moments: dict[Form, Form] = {algebra.form(1): self.length}
        moments |= {algebra.atom(p): algebra.form(1) for p in self.places.simplices}
        for x in sorted(self.terms, reverse=True):
            if x in slack.atoms:
                term, total = algebra.node(self.terms[x]), algebra.form(0)
                for shared, own in self._monomials(term):
                    total += shared * moments.setdefault(own, algebra.new_variable(f"sum {own}"))
                slack = algebra.substituted(slack, x, total)
        monomials = {
            max(m.atoms): own for own, m in list(moments.items())[1 + len(self.simplices) :]
        }
        squared = [m for m in monomials if slack.degrees.get(m) == 2]
        linear = [slack]
        if len(squared) == 1:
            factor, m = (
                slack.coefficients(squared[0])[2] / slack.denominator,
                algebra.atom(squared[0]),
            )
            if self.reduction.prove(factor, self.facts, self.effort, 1, 9):
                linear = [slack - factor * (m - centre) ** 2 for centre in self._centres()]
        for rest in linear:
            terms: list[Term] = []
            for moment in (x for x in monomials if rest.degrees.get(x) == 1):
                rest, factor = (part / rest.denominator for part in rest.coefficients(moment))
                terms.append((0, factor * monomials[moment]))
            terms.append((None, rest))
            if not any(term.atoms & monomials.keys() for _, term in terms):
                yield terms

    def _monomials(self, term: Form) -> Iterator[tuple[Form, Form]]:
        """Pairs whose products add up to the term. Only the second depends on the entry."""
        if term.denominator.atoms & self.outcome.keys():
            yield self.algebra.form(1), term
            return
        for coefficient, powers in term.terms:
            shared, own = self.algebra.form(coefficient) / term.denominator, self.algebra.form(1)
            for atom, power in ((self.algebra.atom(i), power) for i, power in powers):
                if atom.atoms & self.outcome.keys():
                    own *= atom**power
                else:
                    shared *= atom**power
            yield shared, own

    def _for_slopes(self, term: Form) -> Form:
        for x, piece in self.typical.items():
            term = self.algebra.substituted(term, x, piece)
        return term

    def _entry_facts(self) -> list[Fact]:
        return self.facts + self.always

    def _holds(self, part: Form, outcome: int) -> bool:
        return all(self._follows(part, self.facts + case) for case in self.cases)
