"""Formulas in normal form: a quotient of two polynomials in atoms.

An atom is a variable, or a root, logarithm, exponential, absolute value, maximum or floor.
Each rewriting here keeps the value of a formula wherever it had one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, NamedTuple

import flint
from flint import arb, fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from exact_ucrl.inequalities.proving.tape import Tape
from exact_ucrl.inequalities.real import ARITHMETIC, ENCLOSE, PRECISION

_MOST_VARIABLES = 2000
_SPARE_ATOMS = 100
_MOST_PRODUCTS = 400_000
_MOST_TERMS = 5000
_HIGHEST_POWER = 200


class TooLarge(Exception):
    """A formula has outgrown what is worth expanding."""


class Atom(NamedTuple):
    """`kind` is an operation of `Real`. `inside` has the atom itself and all that it rests on.

    `parameter` is a root's degree, or the second argument of a maximum.
    """

    kind: str
    argument: Form | None
    parameter: Any
    inside: frozenset[int]


class Form:
    """`top`/`bottom` in lowest terms. Equal forms of one `Algebra` are one object."""

    def __init__(self, algebra: Algebra, top: fmpq_mpoly, bottom: fmpq_mpoly) -> None:
        self.algebra, self.top, self.bottom = algebra, top, bottom
        self.number = len(algebra.forms)

    def __hash__(self) -> int:
        return self.number  # not the address, so that sets have the same order in every run

    def __repr__(self) -> str:
        return str(self.top) if self.bottom.is_one() else f"({self.top})/({self.bottom})"

    def __add__(self, other: Any) -> Form:
        other = self.algebra.form(other)
        if self.bottom == other.bottom:
            return self.algebra.quotient(self.top + other.top, self.bottom)
        top = _times(self.top, other.bottom) + _times(other.top, self.bottom)
        return self.algebra.quotient(top, _times(self.bottom, other.bottom))

    def __mul__(self, other: Any) -> Form:
        other = self.algebra.form(other)
        return self.algebra.quotient(_times(self.top, other.top), _times(self.bottom, other.bottom))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Form:
        return self.algebra.quotient(-self.top, self.bottom)

    def __sub__(self, other: Any) -> Form:
        return self + -other

    def __rsub__(self, other: Any) -> Form:
        return -self + other

    def __truediv__(self, other: Any) -> Form:
        other = self.algebra.form(other)
        return self * self.algebra.quotient(other.bottom, other.top)

    def __pow__(self, n: int) -> Form:
        if abs(n) > _HIGHEST_POWER:
            raise TooLarge
        if n <= 1:
            return (
                self if n == 1 else self.algebra.form(1) / self**-n if n else self.algebra.form(1)
            )
        half = self ** (n // 2)
        return half * half * self if n % 2 else half * half

    @cached_property
    def constant(self) -> fmpq | None:
        if not (self.top.is_constant() and self.bottom.is_one()):
            return None
        return fmpq(0) if self.top.is_zero() else self.top.leading_coefficient()

    @cached_property
    def variables(self) -> list[int]:
        return self.algebra.of_kind(self.atoms, "variable")

    @cached_property
    def enclosure(self) -> arb:
        """The value of a form without variables. It is not finite if the form has none."""
        values = self.algebra.enclosures(self.atoms, {})
        return evaluate(self, values) if all(x.is_finite() for x in values.values()) else arb.nan()

    @cached_property
    def numerator(self) -> Form:
        return self.algebra.form(self.top)

    @cached_property
    def denominator(self) -> Form:
        return self.algebra.form(self.bottom)

    @cached_property
    def degrees(self) -> dict[int, int]:
        """The degree of `top` in each atom that it has."""
        return {i: int(d) for i, d in enumerate(self.top.degrees()) if d > 0}

    @cached_property
    def atoms(self) -> frozenset[int]:
        """The atoms that it has, and those inside them."""
        own = (*self.degrees, *self.denominator.degrees)
        return frozenset().union(*(self.algebra.atoms[i].inside for i in own))

    @cached_property
    def terms(self) -> list[tuple[fmpq, list[tuple[int, int]]]]:
        """The coefficient, and the atoms and their powers, of each term of `top`."""
        return [
            (coefficient, [(i, int(powers[i])) for i in self.degrees if powers[i]])
            for powers, coefficient in self.top.terms()
        ]

    @cached_property
    def factors(self) -> tuple[fmpq, list[tuple[Form, int]]]:
        """A number and irreducible polynomials whose powers multiply to the form."""
        if self.constant is not None:
            return self.constant, []
        if not self.bottom.is_one():
            (a, above), (b, below) = self.numerator.factors, self.denominator.factors
            return a / b, above + [(factor, -power) for factor, power in below]
        scale, found = (
            (fmpq(1), [(self.top, 1)]) if self.top.total_degree() == 1 else self.top.factor()
        )
        for factor, power in found:
            scale *= factor.leading_coefficient() ** power
        return scale, [(self.algebra.form(f / f.leading_coefficient()), int(k)) for f, k in found]

    def coefficients(self, atom: int) -> list[Form]:
        """Of the powers 0, 1, … of an atom in `top`."""
        found, rest = [], self.top
        for _ in range(self.degrees.get(atom, 0) + 1):
            lowest = rest.subs({atom: 0})
            found.append(self.algebra.form(lowest))
            rest = (rest - lowest) / self.algebra.generators[atom]
        return found

    def hides(self, atom: int) -> bool:
        """Whether the atom occurs inside another."""
        return any(i != atom and atom in self.algebra.atoms[i].inside for i in self.atoms)


def _times(a: fmpq_mpoly, b: fmpq_mpoly) -> fmpq_mpoly:
    if len(a) * len(b) > _MOST_PRODUCTS:
        raise TooLarge
    return a * b


class Algebra:
    """The atoms and forms of one tape. The first atoms are its variables.

    `check` is called as formulas are multiplied out, and may raise to stop that.
    """

    def __init__(
        self, tape: Tape, variables: int, check: Callable[[], None] = lambda: None
    ) -> None:
        if variables > _MOST_VARIABLES:
            raise TooLarge
        functions = ("root", "log", "exp", "abs", "max", "floor", "rounded")
        size = variables + min(400, 2 * sum(node.operation in functions for node in tape.nodes))
        self.ring = fmpq_mpoly_ctx.get(("x", size + _SPARE_ATOMS), "lex")
        self.generators = self.ring.gens()
        self.tape, self.variables, self.check = tape, variables, check
        self.atoms = [Atom("variable", None, i, frozenset({i})) for i in range(variables)]
        self.forms: dict[str, Form] = {}
        self._places: dict[tuple[Any, ...], int] = {}
        self._nodes: dict[int, Form] = {}
        self._one = self.ring.constant(1)
        self.atom: Callable[[int], Form] = cache(lambda index: self.form(self.generators[index]))

    @property
    def is_crowded(self) -> bool:
        return len(self.generators) - len(self.atoms) < _SPARE_ATOMS / 2

    def quotient(self, top: fmpq_mpoly, bottom: fmpq_mpoly) -> Form:
        self.check()
        if bottom.is_zero():
            raise ZeroDivisionError
        if len(top) + len(bottom) > _MOST_TERMS:
            raise TooLarge
        if not bottom.is_one():
            common = top.gcd(bottom)
            common *= (bottom / common).leading_coefficient()
            top, bottom = top / common, bottom / common
        if (key := str(top) if bottom.is_one() else f"{top}:{bottom}") not in self.forms:
            self.forms[key] = Form(self, top, bottom)
        return self.forms[key]

    def form(self, value: Any) -> Form:
        """A form, a polynomial or a rational, as a form."""
        if type(value) is Form:
            return value
        if type(value) is Fraction:
            value = fmpq(value.numerator, value.denominator)
        return self.quotient(self._one * value, self._one)

    def of_kind(self, atoms: Iterable[int], *kinds: str) -> list[int]:
        return [i for i in sorted(atoms) if self.atoms[i].kind in kinds]

    def node(self, output: int) -> Form:
        """The form of a node of the tape."""
        for place in self.tape.needed([output], self._nodes):
            operation, inputs, parameter = self.tape.nodes[place]
            forms = [self._nodes[i] for i in inputs]
            self._nodes[place] = self.operate(operation, forms, parameter)
        return self._nodes[output]

    def operate(self, operation: str, inputs: list[Form], parameter: Any) -> Form:
        """What a node of the tape makes of the forms of its inputs."""
        if operation == "number":
            return self.form(parameter)
        if operation == "variable":
            return self.atom(parameter)
        if operation in ARITHMETIC:
            return self.reduced(ARITHMETIC[operation](*inputs))
        if operation == "power":
            return self.reduced(inputs[0] ** parameter)
        argument = inputs[0] if inputs else None
        return self.reduced(self.apply(operation, argument, *inputs[1:] or [parameter]))

    def apply(self, kind: str, argument: Form | None, parameter: Any = None) -> Form:
        """A function of a form, simplified where that is easy."""
        if argument is not None and (simpler := self._simplified(kind, argument, parameter)):
            return simpler
        if (key := (kind, argument, parameter)) not in self._places:
            if (index := len(self.atoms)) == len(self.generators):
                raise TooLarge
            parts = [part.atoms for part in (argument, parameter) if type(part) is Form]
            inside = frozenset({index}).union(*parts)
            self.atoms.append(Atom(kind, argument, parameter, inside))
            self._places[key] = index
        return self.atom(self._places[key])

    def _simplified(self, kind: str, x: Form, degree: Any) -> Form | None:
        if kind == "max":
            gap = (x - degree).constant
            return None if gap is None else x if gap >= 0 else degree
        if (value := x.constant) is not None:
            if (kind == "log" and value <= 0) or (kind == "root" and value < 0):
                raise ZeroDivisionError
            if kind in ("abs", "floor"):
                return self.form(abs(value) if kind == "abs" else value.floor())
            if (kind, value) in (("log", 1), ("exp", 0)):
                return 1 - x
        if kind == "abs" and (lead := x.top.leading_coefficient()) != 1:
            return self.apply("abs", x / lead) * abs(lead)
        if kind == "root":
            scale, factors = x.factors
            root = fmpq(abs(scale).p.root(degree), scale.q.root(degree))
            if all(power % degree == 0 for _, power in factors):
                rest = self.form(1)
                for factor, power in factors:
                    rest *= factor ** (power // degree)
                if root**degree == abs(scale):
                    return self.apply("abs", rest) * root
                if factors:
                    return self.apply("abs", rest) * self.apply(
                        "root", self.form(abs(scale)), degree
                    )
        if kind == "log":
            for i in self.of_kind(x.degrees.keys() | x.denominator.degrees.keys(), "exp"):
                if power := dict(x.factors[1]).get(self.atom(i), 0):
                    return power * self.argument(i) + self.apply("log", x / self.atom(i) ** power)
        if kind == "exp":
            for i in self.of_kind(x.degrees, "log"):
                rest, slope, *higher = (c / x.denominator for c in x.coefficients(i))
                times = slope.constant
                if times is not None and times.q == 1 and not higher and i not in rest.atoms:
                    return self.argument(i) ** int(times.p) * self.apply("exp", rest)
        return None

    def new_variable(self, key: int | str) -> Form:
        """A variable that is none of the tape's, and the same one for the same key."""
        return self.apply("variable", None, key)

    def argument(self, atom: int) -> Form:
        argument = self.atoms[atom].argument
        assert argument is not None
        return argument

    def reduced(self, form: Form) -> Form:
        """With (√u)² written u, and |u|² written u²."""
        for i in reversed(self.of_kind(form.atoms, "root", "abs")):
            n = self.atoms[i].parameter or 2
            if max(form.degrees.get(i, 0), form.denominator.degrees.get(i, 0)) >= n:
                power = self.argument(i) ** (1 if self.atoms[i].kind == "root" else 2)
                top, bottom = (
                    sum(
                        c * self.atom(i) ** (k % n) * power ** (k // n)
                        for k, c in enumerate(part.coefficients(i))
                    )
                    for part in (form, form.denominator)
                )
                form = self.form(top) / bottom
        return form

    def substituted(self, form: Form, atom: int, value: Form) -> Form:
        """With `value`, which must not contain the atom, in its place."""
        if atom not in form.atoms:
            return form
        assert atom not in value.atoms
        parts = [form.numerator, form.denominator]
        for i in sorted(form.degrees.keys() | form.denominator.degrees.keys()):
            kind, argument, parameter, inside = self.atoms[i]
            if atom in inside:
                new = value
                if argument and i != atom:
                    if kind == "max":
                        parameter = self.substituted(parameter, atom, value)
                    new = self.apply(kind, self.substituted(argument, atom, value), parameter)
                parts = [_horner(part.coefficients(i), new) / part.denominator for part in parts]
        return self.reduced(parts[0] / parts[1])

    def derivative(self, form: Form, variable: int) -> Form:
        """It must have no absolute value, maximum or floor that depends on the variable."""
        top, bottom, total = form.top, form.bottom, self.form(0)
        for i in sorted(form.degrees.keys() | form.denominator.degrees.keys()):
            kind, argument, degree, inside = self.atoms[i]
            if variable in inside:
                above = _times(top.derivative(i), bottom) - _times(top, bottom.derivative(i))
                slope = self.quotient(above, _times(bottom, bottom))
                if argument:
                    slope *= self.derivative(argument, variable)
                    if kind == "log":
                        slope /= argument
                    else:
                        assert kind in ("exp", "root")
                        slope *= (
                            self.atom(i) if kind == "exp" else self.atom(i) ** (1 - degree) / degree
                        )
                total += slope
        return self.reduced(total)

    def enclosures(
        self, atoms: Iterable[int], variables: Mapping[int, fmpq | arb]
    ) -> dict[int, arb]:
        """The true values of atoms, where the variables have the given ones."""
        values: dict[int, arb] = {}
        with flint.ctx.workprec(PRECISION):
            for i in sorted(atoms):
                kind, argument, parameter, _ = self.atoms[i]
                parts = [part for part in (argument, parameter) if part is not None]
                inputs = [evaluate(x, values) if type(x) is Form else x for x in parts]
                values[i] = arb(variables[i]) if kind == "variable" else ENCLOSE[kind](*inputs)
        return values


def _horner(coefficients: list[Form], x: Form) -> Form:
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def evaluate(form: Form, values: dict[int, arb]) -> arb:
    def polynomial(part: Form) -> arb:
        total = arb(0)
        for coefficient, powers in part.terms:
            term = arb(coefficient)
            for i, power in powers:
                term *= ENCLOSE["power"](values[i], power)
            total += term
        return total

    with flint.ctx.workprec(PRECISION):
        return polynomial(form) / polynomial(form.denominator)
