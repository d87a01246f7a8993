"""Rules that reduce a goal to simpler ones, by algebra and by calculus.

A goal `Nonnegative(form, facts)` says: at every real point at which all its atoms have values and
each of `facts` has one of its signs, the form is at least 0. A rule yields steps, each of which
implies the goal. The rule's docstring has the reason. The form of a goal is a polynomial in atoms.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from exact_ucrl.inequalities.proving.facts import Contradiction, Facts, assume, plain_signs
from exact_ucrl.inequalities.proving.forms import Form, TooLarge
from exact_ucrl.inequalities.real import (
    ANY_SIGN,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Signs,
)

Condition = tuple[Form, Signs, Facts]
"""The form has one of the signs wherever the facts hold."""


class Nonnegative(NamedTuple):
    """`cost` is positive if the goal is not plainly smaller than the one that it came from."""

    form: Form
    facts: Facts
    cost: int = 0

    def at(self, atom: int, value: Form) -> Nonnegative:
        """The goal at the points where `atom` equals `value`."""
        substituted = value.algebra.substituted
        same = {fact: signs for fact, signs in self.facts.items() if atom not in fact.atoms}
        changed = [(substituted(f, atom, value), s) for f, s in self.facts.items() if f not in same]
        facts = assume(same, *changed)
        return Nonnegative(substituted(self.form, atom, value), facts, self.cost)


class Step(NamedTuple):
    """`conditions` are left to z3, and `goals` may take further steps."""

    goals: Sequence[Nonnegative]
    conditions: Sequence[Condition] = ()


def _case(form: Form, facts: Facts, *new: tuple[Form, Signs], cost: int = 0) -> list[Nonnegative]:
    """The goal under more facts, or no goal if they contradict each other."""
    try:
        return [Nonnegative(form, assume(facts, *new), cost)]
    except Contradiction:
        return []


def _instances(goals: Sequence[Nonnegative], atom: int, value: Form) -> list[Nonnegative]:
    found = []
    for goal in goals:
        with contextlib.suppress(Contradiction):
            found.append(goal.at(atom, value))
    return found


class Rules:
    """`follows(form, signs, facts)` is true only if that condition has been proved."""

    def __init__(self, goal: Nonnegative, follows: Callable[[Form, Signs, Facts], bool]) -> None:
        self.form, self.facts, self.follows = goal.form, goal.facts, follows
        self.algebra = goal.form.algebra

    def strict_sign(self, form: Form, facts: Facts) -> int:
        """1 or −1 if that is the form's sign throughout, and otherwise 0."""
        return next((sign for sign in (1, -1) if self.follows(form, Signs({sign}), facts)), 0)

    def simplified(self) -> Nonnegative:
        """Solve equations, and keep only the factors whose sign is open.

        Raises Contradiction if that leaves nothing to prove.
        """
        goal = Nonnegative(self.form, self.facts)
        while solved := _solved_equation(goal.facts):
            try:
                goal = goal.at(*solved)
            except ZeroDivisionError:  # a goal speaks only of points at which it has a value
                raise Contradiction from None
        scale, factors = goal.form.factors
        # Where a factor is 0 the form is 0 too.
        facts = assume(goal.facts, (goal.form, NONZERO))
        rest = self.algebra.form(1 if scale > 0 else -1)
        for factor, power in factors:
            if power % 2:
                rest *= (len(factors) > 1 and self.strict_sign(factor, facts)) or factor
        if rest.constant == 1:
            raise Contradiction
        for factor, _ in rest.factors[1]:
            if facts[factor] == NONZERO:  # true, but of no use
                del facts[factor]
        return Nonnegative(rest, facts)

    def steps(self) -> Iterator[Step]:
        for rule in self._rules():
            with contextlib.suppress(TooLarge, ZeroDivisionError):
                yield from rule

    def _rules(self) -> Iterator[Iterator[Step]]:
        algebra, atoms = self.algebra, self.form.atoms
        for fact, signs in self.facts.items():
            if signs == ZERO and [power for _, power in fact.factors[1]] != [1]:
                yield self._by_factors(fact)
                return
        yield from (self._entry_by_entry(), self._for_each_argument())
        if corners := algebra.of_kind(atoms.union(*(f.atoms for f in self.facts)), "abs", "max"):
            yield self._by_cases(min(corners, key=lambda i: (i not in atoms, i)))
            return
        yield from (self._by_tangents(), self._with_logarithms_expanded(), self._without_root())
        yield from (self._with_root_as_variable(), self._by_logarithms())
        variables = sorted(algebra.of_kind(atoms, "variable"), key=self._difficulty)
        yield from (self._as_quadratic(x) for x in variables)
        lines = []
        jumps = [algebra.atoms[i].inside for i in algebra.of_kind(atoms, "floor")]
        for x in (x for x in variables if not any(x in inside for inside in jumps)):
            try:
                lines.append(line := _Line(self, x))
            except Contradiction:
                yield iter([Step([])])
                return
            except (TooLarge, ZeroDivisionError):
                continue
            yield from (line.by_coefficients(), line.at_the_ends(), line.from_a_minimum())
        yield from (self._by_contraposition(), self._sheared())
        yield from (line.at_critical_points(1 if len(variables) == 1 else 4) for line in lines)

    def _difficulty(self, variable: int) -> tuple[int, int]:
        """Few functions that survive a derivative, then a low degree."""
        form = self.form
        inside = [i for i in form.degrees if variable in self.algebra.atoms[i].inside - {i}]
        lasting = sum(variable in form.coefficients(i)[1].atoms for i in inside)
        return lasting + bool(inside), form.degrees.get(variable, 0)

    def _by_factors(self, equation: Form) -> Iterator[Step]:
        """If a product is 0, so is one of its factors."""
        rest = {fact: signs for fact, signs in self.facts.items() if fact is not equation}
        cases = (_case(self.form, rest, (factor, ZERO)) for factor, _ in equation.factors[1])
        yield Step([goal for case in cases for goal in case])

    def _entry_by_entry(self) -> Iterator[Step]:
        """A sum is at least 0 if each part is. A part has the terms with one entry of a vector."""
        algebra = self.algebra
        terms = [algebra.form(algebra.ring.term(c, powers)) for powers, c in self.form.top.terms()]
        variables = self.form.variables
        for order in (variables, variables[::-1]) if len(variables) > 4 else ():
            entries: set[int] = set()
            for x in order:
                if not any(x in term.atoms and term.atoms & entries for term in terms):
                    entries.add(x)
            parts: dict[frozenset[int], Form] = {}
            for term in terms:
                parts[term.atoms & entries] = term + parts.get(term.atoms & entries, 0)
            if len(entries) > 2:
                yield Step([Nonnegative(part, self.facts) for part in parts.values()])

    def _for_each_argument(self) -> Iterator[Step]:
        """What bounds both a and b bounds max(a, b), and nothing need be known of their order."""
        algebra, form = self.algebra, self.form
        for i in reversed(algebra.of_kind(form.degrees, "max")):
            if form.degrees[i] == 1 and not form.hides(i):
                rest, factor = form.coefficients(i)
                if self.follows(factor, NONPOSITIVE, self.facts):
                    arguments = algebra.argument(i), algebra.atoms[i].parameter
                    goals = (algebra.reduced(rest + factor * x) for x in arguments)
                    yield Step([Nonnegative(goal, self.facts) for goal in goals])
                    return

    def _by_cases(self, atom: int) -> Iterator[Step]:
        """max(a, b) is a where a ≥ b, and b where b ≥ a. And |a| is max(a, −a)."""
        a, goals = self.algebra.argument(atom), []
        b = self.algebra.atoms[atom].parameter or -a
        cases = (a, a - b), (b, b - a)
        known = (case for case in cases if self.follows(case[1], NONNEGATIVE, self.facts))
        for value, gap in list(itertools.islice(known, 1)) or cases:
            goals += _instances(_case(self.form, self.facts, (gap, NONNEGATIVE)), atom, value)
        yield Step(goals)

    def _by_tangents(self) -> Iterator[Step]:
        """1 − 1/u ≤ log u ≤ u − 1 and 1 + u ≤ eᵘ, for each term whose factor has one sign.

        If that fails and one term stands against several, the tangents are taken at its argument,
        as in the proof of Jensen's inequality.
        """
        algebra, form = self.algebra, self.form
        functions = algebra.of_kind(form.degrees, "log", "exp")
        curved = [i for i in functions if algebra.argument(i).variables]
        yield from self._tangents_of(curved, None)
        for kind in ("log", "exp"):
            if len(same := algebra.of_kind(curved, kind)) > 2:
                longest = max(same, key=lambda i: len(algebra.argument(i).top))
                yield from self._tangents_of(same, longest)

    def _tangents_of(self, atoms: list[int], centre: int | None) -> Iterator[Step]:
        algebra, form = self.algebra, self.form
        for i in reversed(atoms):
            if form.degrees.get(i) == 1 and i != centre:
                u, is_log = algebra.argument(i), algebra.atoms[i].kind == "log"
                # The curve passes through (at, height).
                at, height = map(algebra.form, (1, 0) if is_log else (0, 1))
                if centre is not None:
                    at, height = algebra.argument(centre), algebra.atom(centre)
                rest, factor = (part / form.denominator for part in form.coefficients(i))
                if self.follows(factor, NONNEGATIVE, self.facts):
                    form = rest + factor * (
                        height + 1 - at / u if is_log else height * (1 + u - at)
                    )
                elif is_log and self.follows(factor, NONPOSITIVE, self.facts):
                    form = rest + factor * (height + u / at - 1)
        if form is not self.form:
            yield Step([Nonnegative(algebra.reduced(form), self.facts, 1)])

    def _with_logarithms_expanded(self) -> Iterator[Step]:
        """log(ab) = log a + log b for positive a and b. It is used where it lets terms cancel."""
        algebra, goals = self.algebra, [Nonnegative(self.form, self.facts)]
        logarithms = algebra.of_kind(self.form.atoms, "log")
        factors = [f for i in logarithms for f, _ in algebra.argument(i).factors[1]]
        for i in reversed(logarithms) if len(set(factors)) < len(factors) else ():
            scale, parts = algebra.argument(i).factors
            signs = [self.strict_sign(factor, self.facts) for factor, _ in parts]
            if all(signs):
                total = algebra.apply("log", algebra.form(abs(scale)))
                for (factor, power), sign in zip(parts, signs, strict=True):
                    total += power * algebra.apply("log", sign * factor)
                if i not in total.atoms:
                    goals = _instances(goals, i, total)
        if not goals or goals[0].form is not self.form:
            yield Step(goals)

    def _without_root(self) -> Iterator[Step]:
        """a + b√u < 0 needs a < 0 or b < 0. If just one is, their squares decide."""
        algebra, form = self.algebra, self.form
        for i in reversed(algebra.of_kind(form.degrees, "root")):
            if algebra.atoms[i].parameter == 2 and form.degrees[i] == 1 and not form.hides(i):
                (a, b), u = form.coefficients(i), algebra.argument(i)
                squares, goals = algebra.reduced(a * a - b * b * u), []
                if any(squares.degrees.get(j, 0) > 1 for j in algebra.of_kind(form.atoms, "log")):
                    continue
                for of_a, of_b, goal in (
                    (NONNEGATIVE, NEGATIVE, squares),
                    (NEGATIVE, POSITIVE, -squares),
                    (NEGATIVE, NONPOSITIVE, algebra.form(-1)),
                ):
                    case = (a, of_a), (b, of_b)
                    if not any(self.follows(x, ANY_SIGN - signs, self.facts) for x, signs in case):
                        new = [(x, s) for x, s in case if not self.follows(x, s, self.facts)]
                        goals += _case(goal, self.facts, (u, NONNEGATIVE), *new)
                yield Step(goals)
                return

    def _with_root_as_variable(self) -> Iterator[Step]:
        """The n-th root of u is a new variable t ≥ 0 with tⁿ = u, if that can be solved."""
        algebra = self.algebra
        for i in algebra.of_kind(self.form.atoms, "root"):
            t = algebra.new_variable(i)
            equation = (t ** algebra.atoms[i].parameter - algebra.argument(i)).numerator
            if self._is_fresh(t) and _solved_equation({**self.facts, equation: ZERO}):
                goals = _case(self.form, self.facts, (t, NONNEGATIVE), (equation, ZERO))
                yield Step(_instances(goals, i, t))
                return

    def _is_fresh(self, variable: Form) -> bool:
        return not any(variable.atoms <= form.atoms for form in (self.form, *self.facts))

    def _by_contraposition(self) -> Iterator[Step]:
        """f ≥ 0 follows from g ≥ 0 if, wherever f < 0, g is at most a positive multiple of f.

        The other rules drop a fact such as x ≤ a·log x, and this makes it their goal.
        """
        algebra = self.algebra
        for fact, signs in self.facts.items():
            inner = algebra.of_kind(fact.degrees, "log", "exp")
            if len(signs - ZERO) == 1 and any(
                x in fact.degrees for i in inner for x in algebra.argument(i).atoms
            ):
                rest = {other: s for other, s in self.facts.items() if other is not fact}
                goal = self.form / 1000 - max(signs - ZERO) * fact
                yield Step(_case(goal, rest, (self.form, NEGATIVE), cost=1))

    def _sheared(self) -> Iterator[Step]:
        """A sum of variables inside a function is a new variable, so that it can be held fixed."""
        algebra = self.algebra
        for i in algebra.of_kind(self.form.atoms, "log", "exp", "root"):
            for factor, _ in algebra.argument(i).factors[1]:
                linear = factor.top.total_degree() == 1 and len(factor.atoms) > 1
                if linear and len(factor.variables) == len(factor.atoms):
                    y, t = max(factor.atoms), algebra.new_variable(-factor.number)
                    rest, slope = factor.coefficients(y)
                    if self._is_fresh(t):
                        goal = Nonnegative(self.form, self.facts, 1)
                        yield Step(_instances([goal], y, (t - rest) / slope))

    def _by_logarithms(self) -> Iterator[Step]:
        """If b has one sign, a + b·eᵘ is monotone in u, and is 0 only at u = log(−a/b)."""
        algebra, form = self.algebra, self.form
        for i in reversed(algebra.of_kind(form.degrees, "exp")):
            u = algebra.argument(i)
            simple = u.bottom.is_one() and u.top.total_degree() <= 1 and len(u.atoms) <= 1
            if form.degrees[i] == 1 and not form.hides(i) and not simple:
                a, b = form.coefficients(i)
                sign = self.strict_sign(b, self.facts)
                if sign > 0 or (sign < 0 and self.follows(a, POSITIVE, self.facts)):
                    goal = sign * (u - algebra.apply("log", -a / b))
                    yield Step(_case(goal, self.facts, (-a / b, POSITIVE), cost=1))

    def _as_quadratic(self, x: int) -> Iterator[Step]:
        """ax² + bx + c is never negative if 4ac ≥ b², and a > 0 or else a ≥ 0 and c ≥ 0."""
        if self.form.degrees.get(x) == 2 and not self.form.hides(x):
            c, b, a = self.form.coefficients(x)
            rest = {fact: signs for fact, signs in self.facts.items() if x not in fact.atoms}
            goals = [4 * a * c - b * b] + ([] if self.follows(a, POSITIVE, rest) else [a, c])
            yield Step([Nonnegative(self.algebra.reduced(goal), rest) for goal in goals])


def _solved_equation(facts: Facts) -> tuple[int, Form] | None:
    for fact in (fact for fact, signs in facts.items() if signs == ZERO):
        for i in reversed(fact.algebra.of_kind(fact.degrees, "variable")):
            if fact.degrees[i] == 1 and not fact.hides(i):
                rest, slope = fact.coefficients(i)
                scale, factors = slope.factors
                if scale and all(0 not in plain_signs(factor, facts) for factor, _ in factors):
                    return i, -rest / slope
    return None


class _Bound(NamedTuple):
    """`gap` = side·(x − end) has one of `signs`."""

    end: Form
    side: int
    gap: Form
    signs: Signs


class _Line:
    """The form as a function of one variable x, which is inside no corner or jump.

    `rest` is what is known without x. `bounds` are the facts that are linear in x, so they leave
    x an interval. Other facts about x are dropped, which only makes the goals stronger.
    """

    def __init__(self, rules: Rules, x: int) -> None:
        self.rules, self.algebra, self.form, self.x = rules, rules.algebra, rules.form, x
        rest = {fact: signs for fact, signs in rules.facts.items() if x not in fact.atoms}
        bounds = []
        for fact, signs in rules.facts.items():
            if fact.degrees.get(x) == 1 and not fact.hides(x) and len(signs - ZERO) == 1:
                constant, slope = fact.coefficients(x)
                if sign := rules.strict_sign(slope, rest):
                    side = sign * max(signs - ZERO)
                    bounds.append(self._bound(-constant / slope, side, 0 not in signs))
        for low, high in itertools.product(bounds, repeat=2):
            if low.side > high.side:
                rest = assume(rest, (high.end - low.end, low.signs & high.signs))
        for bound in list(bounds):
            others = (other for other in bounds if other.side == bound.side and other != bound)
            if any(rules.follows(bound.gap - other.gap, NONNEGATIVE, rest) for other in others):
                bounds.remove(bound)
        self.rest, self.bounds = rest, bounds

    def _bound(self, end: Form, side: int, strict: bool = False) -> _Bound:
        gap = side * (self.algebra.atom(self.x) - end)
        return _Bound(end, side, gap, POSITIVE if strict else NONNEGATIVE)

    def _within(
        self, form: Form, bounds: Sequence[_Bound], signs: Signs | None = None, cost: int = 0
    ) -> list[Nonnegative]:
        """A goal between the bounds: as they are, or all closed or all open if `signs` says so."""
        return _case(form, self.rest, *((b.gap, signs or b.signs) for b in bounds), cost=cost)

    def _smooth(
        self, form: Form, bounds: Sequence[_Bound], signs: Signs | None = None
    ) -> list[Condition]:
        """Conditions for a form to be continuous between the bounds, and smooth strictly so."""
        everywhere, inside = [(form.denominator, NONZERO)], []
        for i in sorted(form.atoms):
            kind, argument, _, atoms = self.algebra.atoms[i]
            if argument and self.x in atoms:
                everywhere.append((argument.denominator, NONZERO))
                if kind == "log":
                    everywhere.append((argument, POSITIVE))
                if kind == "root":
                    everywhere.append((argument, NONNEGATIVE))
                    inside.append((argument, POSITIVE))
        return [
            (*condition, region.facts)
            for conditions, closure in ((everywhere, signs), (inside, POSITIVE))
            for region in self._within(form, bounds, closure)
            for condition in conditions
        ]

    def _ends(self, bounds: Sequence[_Bound], sides: set[int]) -> list[Nonnegative]:
        closed = self._within(self.form, bounds, NONNEGATIVE)
        return [g for b in bounds if b.side in sides for g in _instances(closed, self.x, b.end)]

    def by_coefficients(self) -> Iterator[Step]:
        """A polynomial in the distance from an end is at least 0 if each coefficient is."""
        if self.form.degrees.get(self.x, 0) > 2 and not self.form.hides(self.x):
            for bound in self.bounds:
                rest, goals = self.form, []
                for _ in range(self.form.degrees[self.x] + 1):
                    coefficient = self.algebra.substituted(rest, self.x, bound.end)
                    goals.append(Nonnegative(coefficient, self.rest))
                    rest = bound.side * self.algebra.derivative(rest, self.x)
                yield Step(goals)

    def at_the_ends(self) -> Iterator[Step]:
        """A function that is monotone or concave on an interval is least at an end."""
        smooth = self._smooth(self.form, self.bounds, NONNEGATIVE)
        slope = self.algebra.derivative(self.form, self.x)
        curvature, cost = self.algebra.derivative(slope, self.x), int(self.form.hides(self.x))
        for sides, shape in (({1}, slope), ({-1}, -slope), ({1, -1}, -curvature)):
            if sides <= {bound.side for bound in self.bounds}:
                with contextlib.suppress(ZeroDivisionError):
                    goals = self._within(shape, self.bounds, POSITIVE, cost)
                    yield Step(goals + self._ends(self.bounds, sides), smooth)

    def at_critical_points(self, cost: int) -> Iterator[Step]:
        """On a closed interval, the least value is at an end or where f′ = 0 and f″ ≥ 0.

        A missing end is replaced by a number beyond which the function only rises.
        """
        if not self.form.hides(self.x):
            return
        slope = self.algebra.derivative(self.form, self.x)
        bounds, goals = list(self.bounds), []
        conditions = self._smooth(self.form, bounds, NONNEGATIVE)
        for side in {1, -1} - {bound.side for bound in bounds}:
            walls = (self.algebra.form(-side * 10**k) for k in (1, 3, 9))
            for wall in walls:
                beyond = self._within(-side * slope, [self._bound(wall, -side)], POSITIVE)
                if all(self.rules.follows(g.form, NONNEGATIVE, g.facts) for g in beyond):
                    conditions += self._smooth(self.form, [self._bound(wall, -side)])
                    goals += _instances([Nonnegative(self.form, self.rest)], self.x, wall)
                    bounds.append(self._bound(wall, side))
                    break
            else:
                return
        curvature = self.algebra.derivative(slope, self.x)
        for inner in self._within(self.form, bounds, POSITIVE):
            goals += _case(
                self.form, inner.facts, (slope, ZERO), (curvature, NONNEGATIVE), cost=cost
            )
        yield Step(goals + self._ends(bounds, {1, -1}), conditions)

    def from_a_minimum(self) -> Iterator[Step]:
        """A function that falls until x₀ and rises after it is least at x₀."""
        for form in self._multiples():
            slope = self.algebra.derivative(form, self.x)
            for centre in dict.fromkeys(self._centres(form, slope)):
                with contextlib.suppress(ZeroDivisionError):
                    yield self._around(centre, form, slope)

    def _around(self, centre: Form, form: Form, slope: Form) -> Step:
        goals, conditions, sides = [], [], [self._bound(centre, 1), self._bound(centre, -1)]
        only = (b for b in sides if self.rules.follows(b.gap, NONNEGATIVE, self.rules.facts))
        for start in list(itertools.islice(only, 1)) or sides:
            bounds = [start, *(bound for bound in self.bounds if bound.side != start.side)]
            goals += self._within(start.side * slope, bounds, POSITIVE, cost=1)
            goals += _instances(self._within(form, bounds), self.x, centre)
            conditions += self._smooth(form, bounds)
        return Step(goals, conditions)

    def _multiples(self) -> Iterator[Form]:
        """Positive multiples of the form. First those whose derivative has lost a term."""
        form, x = self.form, self.x
        logarithms = self.algebra.of_kind(form.degrees, "log")
        for i in [*logarithms, x] if form.hides(x) else logarithms:
            divisor = form.coefficients(i)[-1]
            if (
                i in form.degrees
                and x in self.algebra.atoms[i].inside & divisor.atoms
                and (sign := self.rules.strict_sign(divisor, self.rules.facts))
            ):
                yield form / (sign * divisor)
        yield self.form

    def _centres(self, form: Form, slope: Form) -> Iterator[Form]:
        """Places to try: zeros of the slope, the ends, and places where the form is 0."""
        algebra, x = self.algebra, self.x
        equations = [factor for factor, power in slope.factors[1] if power > 0]
        logarithms = [algebra.argument(i) for i in algebra.of_kind(slope.degrees, "log")]
        equations += [(a - b).numerator for a, b in itertools.combinations(logarithms[:4], 2)]
        yield from filter(None, map(self._solution, equations))
        guesses = [algebra.atom(i) for i in algebra.of_kind(form.atoms - {x}, "variable")]
        for guess in (algebra.form(0), algebra.form(1), *guesses):
            with contextlib.suppress(ZeroDivisionError):
                if algebra.substituted(form, x, guess).constant == 0:
                    yield guess
        yield from (bound.end for bound in self.bounds)

    def _solution(self, equation: Form) -> Form | None:
        """An x at which a polynomial is 0, as a form that has a value wherever `rest` holds."""
        algebra = self.algebra
        inner = [i for i in equation.degrees if self.x in algebra.atoms[i].inside]
        if len(inner) != 1 or equation.degrees[inner[0]] != 1:
            return None
        constant, slope = equation.coefficients(inner[0])
        if not self.rules.strict_sign(slope, self.rest):
            return None
        value, (kind, argument, degree, _) = -constant / slope, algebra.atoms[inner[0]]
        if argument is None:
            return value
        if kind == "exp" and not self.rules.follows(value, POSITIVE, self.rest):
            return None
        inverse = {"exp": "log", "log": "exp"}.get(kind)
        value = algebra.apply(inverse, value) if inverse else value**degree
        return self._solution((argument - value).numerator)
