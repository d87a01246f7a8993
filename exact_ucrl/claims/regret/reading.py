"""A user's bonus as a term, read through the table of formulas."""

from __future__ import annotations

import itertools
import math
import numbers
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from exact_ucrl.arguments import terms
from exact_ucrl.arguments.terms import Term
from exact_ucrl.arguments.values import FLOATS, compute
from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.arrays import Truth
from exact_ucrl.formulas.branches import Way, every_way
from exact_ucrl.formulas.elementary import DEFINITIONS
from exact_ucrl.formulas.number import EVALUATION, RELATIONS, Evaluation, Number, refuse
from exact_ucrl.formulas.reading import Reading

_MOST_CASES, _MOST_STEPS = 64, 1000
_RATIONAL = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_RATIONAL |= {"divide": operator.truediv}
_OPERATIONS: dict[str, Callable[..., Term]] = _RATIONAL | {
    "maximum": terms.maximum,
    "minimum": terms.minimum,
    "absolute": abs,
    "sqrt": Term.sqrt,
    "log": Term.log,
    "exp": Term.exp,
}


def read_bonus(bonus: Any) -> Callable[..., Term]:
    """The bonus as a function of terms, by the keywords that `agents.UCBVI` offers.

    Raises InputError if it is outside the table, or if it does not compute what was read.
    """
    from exact_ucrl.agents.widths import parameters

    names = parameters(bonus, "bonus")
    variables = {name: terms.Symbol(name, "arbitrary")() for name in names}
    formula = _as_term(bonus, variables)
    _compare_in_floats(bonus, names, formula)
    return lambda **given: terms.substitute(formula, {variables[x].head: given[x] for x in names})


class _Traced(Number):
    __slots__ = ("term",)

    def __init__(self, term: Term) -> None:
        self.term = term

    @classmethod
    def of(cls, value: Any) -> _Traced:
        if isinstance(value, _Traced):
            return value
        if isinstance(value, numbers.Real) and not math.isfinite(value):
            refuse(f"the number {value} in a bonus that is to be proved")
        return cls(terms.number(int(bool(value)) if isinstance(value, bool | Truth) else value))

    @property
    def is_rational(self) -> bool:
        return self.term.operation == "number"

    def apply(self, name: str, *others: Any) -> Number:
        EVALUATION.get().work()
        parts = [one.term for one in (self, *others)]
        if name in _RATIONAL and all(one.is_rational for one in (self, *others)):
            return self.of(_RATIONAL[name](*(part.head for part in parts)))
        if name == "floor":
            return self.of(math.floor(self._known("a rounded variable")))
        if name == "power":
            return _Traced(_power(*parts))
        if name in _OPERATIONS:
            return _Traced(_OPERATIONS[name](*parts))
        return DEFINITIONS[name](self, *others)  # type: ignore[no-any-return]

    def compare(self, relation: str, other: _Traced) -> bool:
        if self.is_rational and other.is_rational:
            return bool(RELATIONS[relation](self.term.head, other.term.head))
        run, condition = EVALUATION.get(), RELATIONS[relation](self.term, other.term)
        assert isinstance(run, _Run)
        if answer := run.way.answer(str(condition)):
            run.met.append(condition)
        return answer

    def __index__(self) -> int:
        known = self._known("a variable as an index or a count")
        return operator.index(known.numerator if known.denominator == 1 else known)  # type: ignore[arg-type]

    def _known(self, what: str) -> Fraction:
        if not self.is_rational:
            refuse(f"{what} in a bonus that is to be proved")
        return Fraction(self.term.head)


def _power(base: Term, exponent: Term) -> Term:
    if exponent.operation == "number" and exponent.head < 0:
        return 1 / _power(base, terms.number(-exponent.head))
    is_root = exponent.operation == "number" and exponent.head == Fraction(1, 2)
    return base.sqrt() if is_root else base**exponent


class _Run(Evaluation):
    """One way through the bonus. `met` has the comparisons that are true on it."""

    kind = _Traced

    def __init__(self, way: Way) -> None:
        self.way, self.steps = way, 0
        self.met: list[Term] = []

    def work(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > _MOST_STEPS:
            refuse("a bonus with so many steps")


def _as_term(bonus: Any, variables: dict[str, Term]) -> Term:
    given, cases = {name: _Traced(term) for name, term in variables.items()}, []
    try:
        for way in every_way(_MOST_CASES):
            with _Run(way) as run:
                reading = Reading(lambda value, name: _Traced.of(value), literals=True)
                cases.append((run.met, _Traced.of(reading.call(bonus, "bonus", given)).term))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the bonus cannot be read as a formula: it raises {error!r}") from error
    _, formula = cases.pop()  # on the last way every comparison is false
    for met, term in reversed(cases):
        formula = terms.where(terms.all_of(met), term, formula)
    return formula


def _compare_in_floats(bonus: Any, names: list[str], formula: Term) -> None:
    """The proof is about the formula, so the function must compute that, at its edges too."""
    arithmetic = FLOATS | {"≤": operator.le, "=": operator.eq}
    for S, H, K, share in itertools.product((1, 7), (1, 2, 30), (1, 1000), (0, 0.37, 1)):
        step = int(share * (H - 1))
        offered: dict[str, float] = {"states": S, "actions": (S + 1) // 2, "horizon": H}
        offered |= {"episodes": K, "step": step}
        offered |= {"visits": 1.0 + int(share * (H * K - 1)), "delta": 0.05 + 0.9 * share}
        offered |= {"span": share * (H - 1 - step), "variance": (share * (H - 1 - step)) ** 2 / 5}
        point = {name: offered[name] for name in names}
        try:
            actual = float(bonus(**point))
            read = compute(formula, lambda leaf: point[leaf.head.name], arithmetic)  # noqa: B023
        except Exception as error:
            raise InputError(f"the bonus has no value at {point}: {error!r}") from error
        if not math.isclose(actual, read, rel_tol=1e-9, abs_tol=1e-12):
            raise InputError(
                f"at {point} the bonus gives {actual}, but was read as {formula} = {read}"
            )
