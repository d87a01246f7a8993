"""Ask z3 whether sign conditions can all hold.

z3 decides polynomial conditions over the reals. A root, an absolute value and a floor have
polynomial definitions. A logarithm or an exponential becomes an unknown point (x, y) of the curve
y = eˣ, about which z3 is told only true things: at first that the points keep their order, and
then whichever Taylor bound its last answer broke.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import flint
from flint import arb, fmpq, fmpq_mat

from exact_ucrl.inequalities.proving import worker
from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.proving.facts import Facts
from exact_ucrl.inequalities.proving.forms import Algebra, Form, evaluate
from exact_ucrl.inequalities.real import (
    ANY_SIGN,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    PRECISION,
    SIGNS,
    ZERO,
    Signs,
    signs_of,
)

_RELATIONS = {signs: {"==": "=", "!=": "distinct"}.get(x, x) for x, signs in SIGNS.items()}
_HIGHEST_ORDER = 4
_MOST_POINTS = 24


class Effort(NamedTuple):
    """`work` is z3's own count, the same on every machine.

    It misses some, so a call also ends after its `share` of the time limit.
    """

    work: int
    share: float
    refinements: int
    tactic: str = "qfnra-nlsat"


@dataclass(frozen=True)
class Answer:
    """`example` has values of the variables that seem to meet the conditions, if z3 found any."""

    impossible: bool = False
    example: dict[int, Fraction] | None = None


class CurvePoint(NamedTuple):
    """A point of y = eˣ. `kind` names the coordinate that is an atom: "log" for x, "exp" for y."""

    x: Form
    y: Form
    kind: str


def _number(value: fmpq) -> str:
    text = f"(/ {abs(value.p)}.0 {value.q}.0)"
    return f"(- {text})" if value < 0 else text


def _polynomial(form: Form) -> str:
    terms = (
        f"(* 1.0 {_number(c)} {' '.join(f'x{i}' for i, k in powers for _ in range(k))})"
        for c, powers in form.terms
    )
    return f"(+ 0.0 0.0 {' '.join(terms)})"


def condition(form: Form, signs: Signs) -> str:
    """In SMT-LIB. The form's denominator must be known not to be 0."""
    if signs not in _RELATIONS:
        return "true" if signs else "false"
    value = _polynomial(form)
    if not form.bottom.is_one() and signs not in (ZERO, NONZERO):
        value = f"(* {value} {_polynomial(form.denominator)})"
    return f"({_RELATIONS[signs]} {value} 0.0)"


def _definition(algebra: Algebra, i: int) -> Iterator[str]:
    atom, (kind, argument, degree, _) = algebra.atom(i), algebra.atoms[i]
    if argument:
        yield condition(argument.denominator, NONZERO)
        match kind:
            case "root":
                yield from (condition(atom, NONNEGATIVE), condition(atom**degree - argument, ZERO))
            case "abs":
                same, opposite = (condition(atom + sign * argument, ZERO) for sign in (-1, 1))
                yield from (condition(atom, NONNEGATIVE), f"(or {same} {opposite})")
            case "max":
                gaps = atom - argument, atom - degree
                yield condition(degree.denominator, NONZERO)
                yield from (condition(gap, NONNEGATIVE) for gap in gaps)
                yield "(or {} {})".format(*(condition(gap, ZERO) for gap in gaps))
            case "floor":
                yield condition(argument - atom, NONNEGATIVE)
                yield condition(argument - atom - 1, NEGATIVE)
            case "log" | "exp":
                yield condition(argument if kind == "log" else atom, POSITIVE)
    if kind in ("log", "exp", "pi", "rounded") and not atom.variables:
        value = atom.enclosure
        if value.is_finite() and 2.0**-200 < abs(value) < 2.0**200:
            low, high = _rationals_around(value, 60 if kind in ("pi", "rounded") else 24)
            yield from (condition(atom - low, NONNEGATIVE), condition(atom - high, NONPOSITIVE))


def _rationals_around(value: arb, bits: int) -> tuple[fmpq, fmpq]:
    with flint.ctx.workprec(bits):
        return value.lower().fmpq(), value.upper().fmpq()


def _dependencies(vectors: list[dict[Any, Any]]) -> Iterator[list[int]]:
    """Small whole weights under which sparse vectors add up to 0."""
    if keys := list(dict.fromkeys(key for vector in vectors for key in vector)):
        matrix = fmpq_mat([[vector.get(key, 0) for vector in vectors] for key in keys])
        basis, count = matrix.numer_denom()[0].nullspace()
        for column in basis.transpose().tolist()[:count]:
            common = flint.fmpz(0)
            for weight in column:
                common = common.gcd(weight)
            if max(map(abs, weights := [int(weight // common) for weight in column])) <= 24:
                yield weights


def _identities(algebra: Algebra, points: list[CurvePoint]) -> Iterator[str]:
    """Σ kᵢxᵢ = 0 exactly when Π yᵢ^kᵢ = 1. Whichever is plain from the forms gives the other."""

    def prime_powers(y: Form) -> dict[Any, Any]:
        scale, factors = y.factors
        powers: dict[Any, Any] = {}
        for factor, power in factors:
            powers[factor] = power
        for part, sign in ((abs(scale).p, 1), (scale.q, -1)):
            for prime, power in part.factor() if part < 2**64 else [(part, 1)]:
                powers[str(prime)] = sign * power
        return powers

    common = algebra.form(1)
    for point in points:
        common *= (point.x * common).denominator
    terms = [{tuple(powers): c for c, powers in (point.x * common).terms} for point in points]
    for weights in _dependencies(terms):
        product = algebra.form(1)
        for point, weight in zip(points, weights, strict=True):
            product *= point.y**weight
        yield condition(product - 1, ZERO)
    # The product is then ±1, and it is positive.
    for weights in _dependencies([prime_powers(point.y) for point in points]):
        total = sum(point.x * weight for point, weight in zip(points, weights, strict=True))
        yield condition(algebra.form(total), ZERO)


def _bounds(kind: str, order: int, rise: Any, ratio: Any) -> list[tuple[Any, Any]]:
    """Pairs (guard, bound) such that bound ≥ 0 if guard ≥ 0, whenever ratio ≥ e^rise.

    For exp this is the Taylor polynomial of odd degree. For log it is the series
    log r = 2(z + z³/3 + …) in z = (r − 1)/(r + 1), with a geometric series for its tail if z ≥ 0.
    """
    if kind == "exp" or order < 0:
        total = term = 1 + 0 * rise
        for k in range(1, 2 * max(order, 0) + 2):
            term = term * rise / k
            total = total + term
        return [(1 + 0 * rise, ratio - total)]
    z = (ratio - 1) / (ratio + 1)
    power, series = z, 0 * z
    for k in range(order):
        power, series = power * z * z, series + 2 * power / (2 * k + 1)
    last = 2 * power / (2 * order + 1)
    return [(z, series + last / (1 - z * z) - rise), (-z, series + last - rise)]


def _lemma(guard: Form, bound: Form) -> str:
    return f"(=> {condition(guard, NONNEGATIVE)} {condition(bound, NONNEGATIVE)})"


def _refinements(p: CurvePoint, q: CurvePoint, model: dict[int, arb], shift: bool) -> Iterator[str]:
    """The simplest true bound on p relative to q that the model breaks, if there is one.

    The series is taken at q or, with `shift`, at a point of the curve a fixed way from q.
    """
    rise, ratio = p.x - q.x, p.y / q.y
    rise_there, ratio_there = evaluate(rise, model), evaluate(ratio, model)
    if not ratio_there.log() < rise_there:
        return
    kind = "exp" if "exp" in (p.kind, q.kind) else "log"
    # The coordinate that the formulas fix says where to look; the atom may be anywhere.
    way = rise_there if kind == "exp" else ratio_there.log()
    if shift and not abs(way) < 300:
        return
    shifts = [(fmpq(0), fmpq(1))]
    if shift:
        shifts, precisions = [], (1, 3, 6, 12, 24)
        for bits in precisions:  # each has factor ≤ e^step, so the bound is no stronger
            if kind == "exp":
                step = fmpq((way * 2**bits + 0.5).mid().floor().unique_fmpz(), 2**bits)
                shifts.append((step, _rationals_around(arb(step).exp(), 3 * bits + 8)[0]))
            else:
                factor = _rationals_around(way.exp(), bits + 1)[0]
                shifts.append((_rationals_around(arb(factor).log(), 3 * bits + 8)[1], factor))
    highest = 1 if shift or abs(way) > 1.5 else _HIGHEST_ORDER
    for step, factor in shifts:
        for order in range(-1 if kind == "log" else 0, highest + 1):
            there = _bounds(kind, order, rise_there - step, ratio_there / factor)
            if any(guard >= 0 and bound < 0 for guard, bound in there):
                yield from itertools.starmap(
                    _lemma, _bounds(kind, order, rise - step, ratio / factor)
                )
                return


class Solver:
    def __init__(self, clock: Clock) -> None:
        self.clock, self.calls = clock, 0

    def solve(
        self, algebra: Algebra, facts: Facts, effort: Effort, whole: Iterable[int] = ()
    ) -> Answer:
        """Look for a point at which every form has a value, and one of the signs allowed it."""
        atoms = sorted(frozenset().union(*(form.atoms for form in facts)))
        whole = [i for i in atoms if i in whole or algebra.atoms[i].kind == "floor"]
        points = [
            CurvePoint(algebra.atom(i), algebra.argument(i), "log")
            if algebra.atoms[i].kind == "log"
            else CurvePoint(algebra.argument(i), algebra.atom(i), "exp")
            for i in algebra.of_kind(atoms, "log", "exp")
        ][:_MOST_POINTS]
        known = [condition(form, signs) for form, signs in facts.items()]
        known += [condition(f.denominator, NONZERO) for f in facts if not f.bottom.is_one()]
        known += [text for i in atoms for text in _definition(algebra, i)]
        known += _identities(algebra, points)
        points.append(CurvePoint(algebra.form(0), algebra.form(1), ""))
        for _ in range(effort.refinements + 1):
            verdict, model = self._check(atoms, whole, known, effort)
            if verdict != "sat":
                return Answer(impossible=verdict == "unsat")
            variables = {i: model[i] for i in algebra.of_kind(atoms, "variable")}
            if fractional := [i for i in whole if model[i].q != 1]:
                for i in fractional:
                    below = algebra.atom(i) - model[i].floor()
                    gap = condition(below, NONPOSITIVE), condition(below - 1, NONNEGATIVE)
                    known.append("(or {} {})".format(*gap))
                continue
            true = algebra.enclosures(atoms, variables)
            new = []
            if any(_breaks(evaluate(form, true), signs) for form, signs in facts.items()):
                new = [text for text in _broken(points, model) if text not in known]
            if not new:
                example = {i: Fraction(int(x.p), int(x.q)) for i, x in variables.items()}
                return Answer(example=example)
            known += new
        return Answer()

    def _check(
        self, atoms: list[int], whole: list[int], known: list[str], effort: Effort
    ) -> tuple[str, dict[int, fmpq]]:
        self.clock.check()
        self.calls += 1
        integers = whole if effort.tactic == "smt" else []  # the other tactic has only reals
        lines = [f"(declare-const x{i} {'Int' if i in integers else 'Real'})" for i in atoms]
        answer = worker.ask(
            text="\n".join(lines + [f"(assert {text})" for text in known]),
            tactic=effort.tactic,
            work=effort.work,
            seconds=min(effort.share * max(self.clock.limit / 2, 8), self.clock.left),
            first=self.calls == 1,
        )
        values = answer.get("values", {})
        return answer["verdict"], {i: fmpq(values.get(f"x{i}", 0)) for i in atoms}


def _breaks(value: arb, signs: Signs) -> bool:
    """Whether a condition fails, or may fail and is strict."""
    possible = signs_of(value)
    return not possible <= signs and not (possible is ANY_SIGN and 0 in signs and value.is_finite())


def _broken(points: list[CurvePoint], model: dict[int, fmpq]) -> list[str]:
    """True statements about the points that the model breaks, of the simplest kind it breaks."""
    with flint.ctx.workprec(PRECISION):
        there = {i: arb(value) for i, value in model.items()}
        found = []
        for p, q in itertools.combinations(points, 2):
            gaps = p.x - q.x, p.y - q.y
            signs = [(x > 0) - (x < 0) for x in (evaluate(gap, there) for gap in gaps)]
            if signs[0] != signs[1]:
                for sign in (POSITIVE, NEGATIVE):
                    found.append("(= {} {})".format(*(condition(gap, sign) for gap in gaps)))
        for shift in (False, True):
            if not found:
                for p, q in itertools.permutations(points, 2):
                    found += _refinements(p, q, there, shift)
        return found
