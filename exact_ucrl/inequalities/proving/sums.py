"""Prove an inequality between sums over outcomes, one outcome at a time.

The slack is written as a sum of parts, each about one entry of the vectors, and every part is shown
to be at least 0. Three identities make that possible.

- A function of a whole sum equals its tangent there, and the tangent is again a sum. The point of
  contact becomes a variable, for all values of which the parts are proved. This is how the
  inequalities of Cauchy–Schwarz, Jensen and Pinsker are proved on paper.
- A whole sum inside one term, such as the mean in a variance, becomes a variable too.
- Probabilities add up to 1, so what belongs to no outcome may be shared out in proportion to them.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any

from exact_ucrl.inequalities.proving.forms import Algebra, Form, TooLarge
from exact_ucrl.inequalities.proving.paths import Trace
from exact_ucrl.inequalities.proving.reduction import Reduction
from exact_ucrl.inequalities.proving.solver import Effort, Solver
from exact_ucrl.inequalities.proving.tape import Goal
from exact_ucrl.inequalities.real import (
    ANY_SIGN,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    ZERO,
    Signs,
)

_MOST_OUTCOMES = 50

Fact = tuple[Form, Signs]
Term = tuple[int | None, Form]
"""An outcome, or None, and a form that is about no other outcome."""


class NoSum(Exception):
    """Some term is about several outcomes, in a way that no identity undoes."""


class Sums:
    """`known` has the parts that were tried, by a text that is the same for every outcome."""

    def __init__(
        self, trace: Trace, solver: Solver, effort: Effort, known: dict[str, bool]
    ) -> None:
        self.tape, self.region, self.effort, self.known = trace.tape, trace.region, effort, known
        self.algebra = Algebra(self.tape, len(self.region.ends), solver.clock.check)
        self.reduction = Reduction(solver)
        self.outcome = {x: i for vector in self.region.vectors for i, x in enumerate(vector)}
        self.count = len(set(self.outcome.values()))
        self.outcomes, self.length = range(self.count), self.algebra.form(self.count)
        vectors, simplices = self.region.vectors, self.region.simplices
        self.simplices = [one for one in simplices if one in vectors and len(one) == self.count]
        self.about: dict[int, frozenset[int]] = {}  # the outcomes of each node
        self.forms: dict[int, Form] = {}  # of the nodes that are about at most one
        self.variables: dict[Any, Form] = {}
        self.facts: list[Fact] = []

    def prove(self, goal: Goal) -> bool:
        try:
            return self._prove(goal)
        except (NoSum, TooLarge, ZeroDivisionError, RecursionError):
            return False

    def _prove(self, goal: Goal) -> bool:
        if not (1 < self.count <= _MOST_OUTCOMES and goal.conclusion):
            return False
        slack, signs = goal.conclusion
        self._read(slack)
        if signs != NONNEGATIVE or len(self.about[slack]) < 2:
            return False
        for node, signs in goal.premises:
            self.facts += _without_maxima(self.algebra.node(node), signs)
        return any(map(self._is_nonnegative, self._splits(slack)))

    def _splits(self, slack: int) -> Iterator[list[Term]]:
        """Lists of terms whose sum is at most the slack."""
        yield (terms := list(self._terms(slack, self.algebra.form(1))))
        yield from self._recentred(terms)

    def _recentred(self, terms: list[Term]) -> Iterator[list[Term]]:
        """A variance is at most the mean square distance from any centre, such as 0 or H/2.

        That is, the slack is a parabola in some whole sum, and greatest at the sum's true value.
        """
        algebra, sums = self.algebra, [key for key in self.variables if type(key) is int]
        total = sum((term for _, term in terms), algebra.form(0))
        for place in sums:
            [m] = self.variables[place].atoms
            is_inside = any(term.hides(m) or m in term.denominator.atoms for _, term in terms)
            if is_inside or total.degrees.get(m) != 2:
                continue
            _, b, a = (part / total.denominator for part in total.coefficients(m))
            slope = self._on_simplices(2 * a * algebra.node(place) + b)
            curvature = self._on_simplices(a)
            if slope.constant == 0 and self.reduction.prove(
                -curvature, self.facts, self.effort, 1, 9
            ):
                for centre in self._centres():
                    yield [(i, algebra.substituted(term, m, centre)) for i, term in terms]

    def _centres(self) -> list[Form]:
        """0, and the middles of the bounds that the entries have, or that a variable may set."""
        first = [x for x, outcome in self.outcome.items() if outcome == 0]
        shared = self.tape.variables(self.about) - self.outcome.keys()
        centres = [centre for x in first for centre in self._middles(x)]
        centres += [self.algebra.atom(x) / 2 for x in sorted(shared)]
        return list(dict.fromkeys([self.algebra.form(0), *centres]))

    def _middles(self, x: int) -> list[Form]:
        """Between a lower and an upper bound on an entry, the last to be known first."""
        bounds: dict[bool, list[Form]] = {False: [], True: []}
        for form, signs in reversed(self._entry_facts()):
            if signs == NONNEGATIVE and form.degrees.get(x) == 1 and not form.hides(x):
                rest, slope = form.coefficients(x)
                is_plain = form.bottom.is_one() and not rest.atoms & self.outcome.keys()
                if is_plain and slope.constant is not None:
                    bounds[slope.constant > 0].append(-rest / slope)
        return [(low + high) / 2 for low, high in itertools.product(*bounds.values())]

    def _entry_facts(self) -> list[Fact]:
        return self.facts

    def _on_simplices(self, form: Form) -> Form:
        for *others, last in self.region.simplices:
            rest = self.algebra.form(1) - sum(map(self.algebra.atom, others))
            form = self.algebra.substituted(form, last, rest)
        return form

    def _variable(self, key: Any, signs: Signs = ANY_SIGN) -> Form:
        if key not in self.variables:
            self.variables[key] = self.algebra.new_variable(f"t{len(self.variables)}")
            self.facts.append((self.variables[key], signs))
        return self.variables[key]

    def _read(self, output: int) -> None:
        for place in self.tape.needed([output]):
            operation, inputs, parameter = self.tape.nodes[place]
            sizes = [len(self.about[i]) for i in inputs]
            sums = [i for i in inputs if 1 in sizes and len(self.about[i]) == self.count]
            about = frozenset().union(*(self.about[i] for i in inputs if i not in sums))
            if operation == "variable":
                about = self._outcomes_of(parameter)
            self.about[place] = about
            if len(about) < 2:
                forms = [self._whole_sum(i) if i in sums else self.forms[i] for i in inputs]
                self.forms[place] = self.algebra.operate(operation, forms, parameter)

    def _outcomes_of(self, variable: int) -> frozenset[int]:
        return frozenset([self.outcome[variable]] if variable in self.outcome else [])

    def _whole_sum(self, place: int) -> Form:
        return self._variable(place)

    def _factors(self, place: int) -> tuple[Form, list[int]]:
        """A node as a form that is about no outcome, times some other nodes."""
        operation, inputs, _ = self.tape.nodes[place]
        if not self.about[place]:
            return self.forms[place], []
        if len(self.about[place]) > 1 and operation == "*":
            (a, first), (b, second) = map(self._factors, inputs)
            return a * b, first + second
        if len(self.about[place]) > 1 and operation == "/" and not self.about[inputs[1]]:
            weight, factors = self._factors(inputs[0])
            return weight / self.forms[inputs[1]], factors
        return self.algebra.form(1), [place]

    def _terms(self, place: int, weight: Form) -> Iterator[Term]:
        """Terms that add up to `weight` times a node, for some values of the new variables."""
        if len(self.about[place]) < 2:
            yield min(self.about[place], default=None), weight * self.forms[place]
            return
        scale, factors = self._factors(place)
        weight, nodes = weight * scale, [self.tape.nodes[factor] for factor in factors]
        match nodes:
            case [("+" | "-" as sign, (a, b), _)]:
                yield from self._terms(a, weight)
                yield from self._terms(b, weight if sign == "+" else -weight)
            case [("root", (a,), 2), ("root", (b,), 2)]:
                yield from self._geometric_mean(place, a, b, self.algebra.form(1), weight)
            case [("root", (inner,), 2)] if len(self._factors(inner)[1]) == 2:
                scale, (a, b) = self._factors(inner)
                if not self._is_nonnegative(list(self._terms(b, self.algebra.form(1)))):
                    raise NoSum
                yield from self._geometric_mean(place, a, b, scale, weight)
            case [(operation, (inner,), degree)]:
                at, height, slope = self._tangent(factors[0], operation, degree)
                yield None, weight * (height - slope * at)
                yield from self._terms(inner, weight * slope)
            case _:
                raise NoSum

    def _geometric_mean(
        self, key: int, a: int, b: int, scale: Form, weight: Form
    ) -> Iterator[Term]:
        """If b ≥ 0, √(scale·a·b) is (t·scale·a + b/t)/2 at some t > 0, or in the limit."""
        t = self._variable(("mean", key), POSITIVE)
        yield from self._terms(a, weight * scale * t / 2)
        yield from self._terms(b, weight / t / 2)

    def _tangent(self, place: int, operation: str, degree: Any) -> tuple[Form, Form, Form]:
        """A point of a function's graph, and the slope there. A root at 0 is the limit t → 0."""
        signs = POSITIVE if operation in ("root", "log", "exp") else ANY_SIGN
        t = self._variable(("tangent", place), signs)
        match operation:
            case "root":
                return t**degree, t, t ** (1 - degree) / degree
            case "power":
                return t, t**degree, degree * t ** (degree - 1)
            case "log":
                return t, self.algebra.apply("log", t), t**-1
            case "exp":
                return self.algebra.apply("log", t), t, t
            case "abs":
                self.facts += [(1 - t, NONNEGATIVE), (1 + t, NONNEGATIVE)]
                return 0 * t, 0 * t, t
        raise NoSum

    def _is_nonnegative(self, terms: list[Term]) -> bool:
        zero, atom, outcomes = self.algebra.form(0), self.algebra.atom, self.outcomes
        common, *parts = (sum((x for i, x in terms if i == own), zero) for own in (None, *outcomes))
        # Each list has one share for each outcome, and they add up to 1.
        shares = [[self.length**-1 for _ in outcomes]]
        shares += [list(map(atom, simplex)) for simplex in self.simplices[:2]]
        for slopes in self._slopes(terms):
            rest = sum(slopes.values(), common)
            own = [parts[i] - sum(x * atom(s[i]) for s, x in slopes.items()) for i in outcomes]
            for size in (1,) if rest is zero else (1, 2, 3):
                for mixed in itertools.combinations_with_replacement(shares, size):
                    split = (own[i] + rest * sum(s[i] for s in mixed) / size for i in outcomes)
                    if all(map(self._holds, split, outcomes)):
                        return True
        return False

    def _slopes(self, terms: list[Term]) -> Iterator[dict[range, Form]]:
        """Multiples of the probabilities to take out of each part.

        First none, and then the slopes of one part at the uniform distributions, where sums such
        as an entropy or a divergence are least. Those are taken of the terms in the probabilities
        alone, and then of all smooth terms, with the other entries in the middle of their bounds.
        """
        yield {}
        algebra, probabilities = self.algebra, {x for simplex in self.simplices for x in simplex}
        alone: dict[int, Form] = {}
        smooth = algebra.form(0)
        for i, term in ((i, self._for_slopes(term)) for i, term in terms if i is not None):
            if not algebra.of_kind(term.atoms, "abs", "max", "floor"):
                smooth += term if i == 0 else 0
                if probabilities.issuperset(term.variables):
                    alone[i] = term + alone.get(i, 0)
        parts = [max(alone.items(), key=lambda item: len(item[1].atoms))] if alone else []
        if len(others := smooth.atoms & self.outcome.keys() - probabilities) == 1:
            [x] = others
            parts += [
                (0, algebra.substituted(smooth, x, middle)) for middle in self._middles(x)[:2]
            ]
        for i, part in parts:
            with contextlib.suppress(ZeroDivisionError):
                slopes = {s: algebra.derivative(part, s[i]) for s in self.simplices}
                for x in probabilities:
                    slopes = {
                        s: algebra.substituted(f, x, self.length**-1) for s, f in slopes.items()
                    }
                is_zero = all(slope.constant == 0 for slope in slopes.values())
                if not is_zero and all(map(self._has_a_value, slopes.values())):
                    yield slopes

    def _for_slopes(self, term: Form) -> Form:
        return term

    def _has_a_value(self, form: Form) -> bool:
        """A part without a value would be true, and say nothing."""
        algebra, failures = self.algebra, [(form.denominator, ZERO)]
        for i in sorted(form.atoms):
            kind, argument, _, _ = algebra.atoms[i]
            if argument:
                failures.append((argument.denominator, ZERO))
                if kind in ("log", "root"):
                    failures.append((argument, NONPOSITIVE if kind == "log" else NEGATIVE))
        return all(self._follows(algebra.form(-1), [*self.facts, failure]) for failure in failures)

    def _follows(self, part: Form, facts: list[Fact]) -> bool:
        with contextlib.suppress(TooLarge, ZeroDivisionError):
            return self.reduction.prove(self.algebra.reduced(part), facts, self.effort, 3, 100)
        return False

    def _holds(self, part: Form, outcome: int) -> bool:
        def is_own(form: Form) -> bool:
            return all(self.outcome.get(x, outcome) == outcome for x in form.atoms)

        facts = [(form, signs) for form, signs in self.facts if signs != ANY_SIGN and is_own(form)]
        stated = sorted(f"{self._text(form)} {sorted(signs)}" for form, signs in facts)
        if (key := f"{self._text(part)} if {stated}") not in self.known:
            self.known[key] = self._follows(part, facts)
        return self.known[key]

    def _text(self, form: Form) -> str:
        """A form about one outcome, with each entry named after its vector."""

        @functools.cache
        def name(i: int) -> str:
            kind, argument, parameter, _ = self.algebra.atoms[i]
            if i in self.outcome:
                return f"v{i - self.outcome[i]}"
            parameter = id(parameter) if kind == "rounded" else parameter
            inputs = (self._text(x) if type(x) is Form else x for x in (argument, parameter))
            return "{}({}, {})".format(kind, *inputs)

        def term(coefficient: Any, powers: list[tuple[int, int]]) -> str:
            return "*".join([str(coefficient), *sorted(f"{name(i)}^{k}" for i, k in powers)])

        sides = (sorted(itertools.starmap(term, x.terms)) for x in (form, form.denominator))
        return " / ".join(map(" + ".join, sides))


def _without_maxima(form: Form, signs: Signs) -> Iterator[Fact]:
    """A bound above a maximum is a bound above each of its arguments."""
    algebra = form.algebra
    for i in algebra.of_kind(form.degrees, "max") if form.bottom.is_one() else ():
        slope = form.coefficients(i)[-1].constant if form.degrees[i] == 1 else None
        if slope and not form.hides(i) and signs - ZERO == {1 if slope < 0 else -1}:
            for argument in (algebra.argument(i), algebra.atoms[i].parameter):
                yield from _without_maxima(algebra.substituted(form, i, argument), signs)
            return
    yield form, signs
