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
from exact_ucrl.formulas.elementary import DEFINITIONS
from exact_ucrl.formulas.number import EVALUATION, Evaluation, Number, Signs, Truth, fail, refuse
from exact_ucrl.formulas.reading import Reading

_MOST_DECISIONS, _MOST_STEPS = 6, 1000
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
_RELATIONS = {(-1,): operator.lt, (-1, 0): operator.le, (0,): operator.eq, (-1, 1): operator.ne}
_RELATIONS |= {(1,): operator.gt, (0, 1): operator.ge}


def read_bonus(bonus: Any) -> Callable[..., Term]:
    """The bonus as a function of terms, by the keywords that `agents.UCBVI` offers.

    Raises InputError if it is outside the table, or if it does not compute what was read.
    """
    from exact_ucrl.agents.widths import parameters

    names = parameters(bonus, "bonus")
    variables = {name: terms.Symbol(name, "arbitrary")() for name in names}
    formula = _follow(bonus, variables, ())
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

    def compare(self, other: Any, signs: Signs) -> bool:
        relation = _RELATIONS[tuple(sorted(signs))]
        if self.is_rational and other.is_rational:
            return bool(relation(self.term.head, other.term.head))
        run = EVALUATION.get()
        assert isinstance(run, _Run)
        if (decision := next(run.decisions, None)) is None:
            fail(_Undecided(relation(self.term, other.term)))
        return decision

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


class _Undecided(Exception):
    """The run has come to a comparison that it was not told how to decide."""


class _Run(Evaluation):
    kind = _Traced

    def __init__(self, decisions: tuple[bool, ...]) -> None:
        self.decisions, self.steps = iter(decisions), 0

    def work(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > _MOST_STEPS:
            refuse("a bonus with so many steps")


def _follow(bonus: Any, variables: dict[str, Term], decisions: tuple[bool, ...]) -> Term:
    """The bonus after these outcomes of its first comparisons."""
    try:
        with _Run(decisions):
            read = Reading(lambda value, name: _Traced.of(value), literals=True)
            given = {name: _Traced(term) for name, term in variables.items()}
            return _Traced.of(read.function(bonus, "bonus")(**given)).term
    except _Undecided as undecided:
        if len(decisions) == _MOST_DECISIONS:
            refuse("a bonus with so many cases")
        then, otherwise = (_follow(bonus, variables, (*decisions, x)) for x in (True, False))
        return terms.where(undecided.args[0], then, otherwise)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the bonus cannot be read as a formula: it raises {error!r}") from error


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
