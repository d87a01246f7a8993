"""A user's bonus as a term, read through the table of formulas."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from exact_ucrl.arguments import terms
from exact_ucrl.arguments.terms import Term
from exact_ucrl.arguments.values import FLOATS, compute
from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.branches import Way, every_way
from exact_ucrl.formulas.number import RELATIONS, refuse
from exact_ucrl.formulas.reading import Reading
from exact_ucrl.inequalities.real import ARITHMETIC, SIGNS, Exact, Real, Signs, unknown

_MOST_CASES, _MOST_STEPS = 64, 1000
_RELATIONS = {SIGNS[text]: relation for text, relation in RELATIONS.items()}
_OPERATIONS: dict[str, Callable[..., Term]] = {
    **ARITHMETIC,
    "variable": lambda term: term,
    "rounded": terms.number,
    "pi": lambda: terms.number(math.pi),
    "max": terms.maximum,
    "minimum": terms.minimum,
    "abs": abs,
    "log": Term.log,
    "exp": Term.exp,
    "power": lambda x, y: _power(x, terms.number(y)),
    "root": lambda x, n: _power(x, terms.number(Fraction(1, n))),
}


def read_bonus(bonus: Any) -> Callable[..., Term]:
    """The bonus as a function of terms, by the keywords that `agents.UCBVI` offers.

    Raises InputError if it is outside the table, or if it does not compute what was read.
    """
    from exact_ucrl.agents.widths import parameters, sample_arguments

    names = parameters(bonus, "bonus")
    variables = {name: terms.Symbol(name, "arbitrary")() for name in names}
    formula = _as_term(bonus, variables)
    for point in sample_arguments(names):
        _compare_in_floats(bonus, formula, point)
    return lambda **given: terms.substitute(formula, {variables[x].head: given[x] for x in names})


def _term(number: Real) -> Term:
    if number.is_rational:
        return terms.number(number.value)
    if number.operation not in _OPERATIONS:
        refuse(f"{'∞' if number.is_infinite else 'a rounded variable'} in a bonus to be proved")
    parts = (_term(part) if type(part) is Real else part for part in number.arguments)
    return _OPERATIONS[number.operation](*parts)


def _power(base: Term, exponent: Term) -> Term:
    if exponent.operation == "number" and exponent.head < 0:
        return 1 / _power(base, terms.number(-exponent.head))
    is_root = exponent.operation == "number" and exponent.head == Fraction(1, 2)
    return base.sqrt() if is_root else base**exponent


class _Run(Exact):
    """One way through the bonus. `met` has the comparisons that are true on it."""

    def __init__(self, way: Way) -> None:
        super().__init__()
        self.way, self.steps = way, 0
        self.met: list[Term] = []

    def work(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > _MOST_STEPS:
            refuse("a bonus with so many steps")

    def operate(self, name: str, *arguments: Real) -> Real:
        if name in ("minimum", "power") and any(x.value is None for x in arguments):
            return Real(None, name, arguments)  # terms have these, so they stay as written
        return super().operate(name, *arguments)

    def decide(self, number: Real, signs: Signs) -> bool:
        sides = number.arguments if number.operation == "-" else (number, Real.of(0))
        condition = _RELATIONS[signs](*map(_term, sides))
        if answer := self.way.answer(str(condition)):
            self.met.append(condition)
        return answer

    def require(self, number: Real, signs: Signs) -> bool:
        return True  # the kernel proves nothing of a term outside its domain


def _as_term(bonus: Any, variables: dict[str, Term]) -> Term:
    given, cases = {name: unknown(term) for name, term in variables.items()}, []
    reading = Reading(lambda value, name: Real.of(value), literals=True)
    try:
        for way in every_way(_MOST_CASES):
            with _Run(way) as run:
                cases.append((run.met, _term(Real.of(reading.call(bonus, "bonus", given)))))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the bonus cannot be read as a formula: it raises {error!r}") from error
    _, formula = cases.pop()  # on the last way every comparison is false
    for met, term in reversed(cases):
        formula = terms.where(terms.all_of(met), term, formula)
    return formula


def _compare_in_floats(bonus: Any, formula: Term, point: dict[str, float]) -> None:
    """The proof is about the formula, so the function must compute that."""
    arithmetic = FLOATS | {"≤": operator.le, "=": operator.eq}
    try:
        actual = float(bonus(**point))
        read = compute(formula, lambda leaf: point[leaf.head.name], arithmetic)
    except Exception as error:
        raise InputError(f"the bonus has no value at {point}: {error!r}") from error
    if not math.isclose(actual, read, rel_tol=1e-9, abs_tol=1e-12):
        raise InputError(f"at {point} the bonus gives {actual}, but was read as {formula} = {read}")
