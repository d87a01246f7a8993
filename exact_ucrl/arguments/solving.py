"""Decide whether one statement follows from others.

Each sum is first split by linearity, and each piece becomes a function of whatever does not
change along it. z3 then tries logic and algebra, knowing nothing of roots and logarithms. If that
fails, each quantity and sum becomes a real variable, and the prover of inequalities takes over.
Both see less than is true, so what they prove is true.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from decimal import Context
from fractions import Fraction
from typing import Any

from exact_ucrl.arguments.terms import BINDERS, Index, Symbol, Term, number, substitute
from exact_ucrl.arguments.values import EXACT, compute
from exact_ucrl.core.errors import InputError
from exact_ucrl.inequalities.findings import Finding
from exact_ucrl.inequalities.inequality import settle
from exact_ucrl.inequalities.proving import worker
from exact_ucrl.inequalities.statement import Statement

DOES_NOT_FOLLOW = "it does not follow from the lines that it names"

_Z3_WORK = 3_000_000  # in z3's own count, which is the same on every machine
_SEARCHED = 300  # points at which a statement is tried before it is given up
_FEW = 10  # so many terms of a sum, or factors of a power, are written out
_PARTIAL = ("/", "^", "sqrt", "log", "exp")
_SMT = {"−": "-", "·": "*", "≤": "<=", "⇒": "=>", "if": "ite"}
_BY_CASES = {
    "abs": "(ite (<= (- {0}) {0}) {0} (- {0}))",
    "min": "(ite (<= {0} {1}) {0} {1})",
    "max": "(ite (<= {0} {1}) {1} {0})",
}

_findings: dict[tuple[str, float], Finding | str] = {}


def objection(
    goal: Term, facts: Sequence[Term], indices: frozenset[Index], time_limit: float
) -> str:
    """Why `goal` is not proved from `facts` with the indices in their ranges; "" if it is."""
    goal, *facts = map(_flatten, (goal, *facts, *_last_terms(goal)))
    script = _Script([~goal, *facts, *_ranges([goal, *facts], indices, deep=True)])
    if _is_impossible(script.text, time_limit):
        return ""
    facts += _ranges([goal, *facts], indices, deep=False)
    atoms = {script.of(atom): atom for fact in (goal, *facts) for atom in _atoms(fact, deep=False)}
    if (key := (script.text, time_limit)) not in _findings:
        _findings[key] = _by_prover(goal, facts, list(atoms), script.of, time_limit)
    finding = _findings[key]
    if isinstance(finding, str):
        return finding
    if finding.status != "refuted":
        return "" if finding.holds else f"no proof was found: {finding.note}"
    values = zip(atoms.values(), finding.where.values(), strict=False)
    point = ", ".join(f"{_shown(atom)} = {_rounded(value)}" for atom, value in values)
    return f"{DOES_NOT_FOLLOW}, which seem to allow {point}"


def _rounded(value: float | Fraction) -> str:
    if value == 0 or 1e-300 < max(value, -value) < 1e300:
        return f"{float(value):.6g}"
    return f"{Context(prec=2).divide(*value.as_integer_ratio()):g}"


def _last_terms(term: Term) -> Iterator[Term]:
    """The recursion that defines each sum whose end has an index, or is a plain number."""
    if term.operation == "sum" and (term.parts[1].free or not term.parts[1].symbols):
        first, last, body = term.parts
        shorter = Term("sum", (first, last - 1, body), term.head)
        if first.operation == last.operation == "number" and 0 < last.head - first.head < _FEW:
            shorter = shorter.with_parts([first, number(last.head - 1), body])
            yield from _last_terms(shorter)
        yield (last >= first) | (term == 0)
        yield (last > first) | (shorter == 0)
        yield (last < first) | (term == shorter + substitute(body, {term.head: last}))
    elif term.operation not in BINDERS:
        for part in term.parts:
            yield from _last_terms(part)


def _flatten(term: Term) -> Term:
    """The same value with no binder, and with no division but 1/x."""
    parts = tuple(map(_flatten, term.parts))
    match term.operation:
        case "sum":
            first, last, body = parts
            pieces = (
                weight * _sum_of(factors, term.head, first, last)
                for weight, factors in _products(body, term.head)
            )
            return functools.reduce(operator.add, pieces)
        case "all":
            return _opaque("all", term.head, *parts) == 1
        case "/" if parts[1].operation == "number" and parts[1].head != 0:
            return parts[0] * (1 / parts[1].head)
        case "/":
            return parts[0] * (1 / parts[1])
        case "^" if parts[1].operation == "number" and parts[1].head in range(1, _FEW):
            return functools.reduce(operator.mul, [parts[0]] * int(parts[1].head))
    return term.with_parts(parts)


def _products(term: Term, index: Index) -> list[tuple[Term, tuple[Term, ...]]]:
    """Multiply out. Each product has a weight that is free of the index, and factors with it."""
    if index not in term.free:
        return [(term, ())]
    if term.operation not in ("+", "−", "·"):
        return [(number(1), (term,))]
    left, right = (_products(part, index) for part in term.parts)
    if term.operation == "·":
        return [(v * w, first + second) for v, first in left for w, second in right]
    return left + [(w if term.operation == "+" else -w, factors) for w, factors in right]


def _sum_of(factors: tuple[Term, ...], index: Index, first: Term, last: Term) -> Term:
    if not factors:
        return Term("max", (last - first + 1, number(0)))
    ordered = sorted(factors, key=lambda factor: (_shape(factor, index, []), str(factor)))
    return _opaque("sum", index, first, last, functools.reduce(operator.mul, ordered))


def _opaque(binder: str, index: Index, first: Term, last: Term, body: Term) -> Term:
    """Binders whose bodies have one shape are one function, of their ends and their holes."""
    holes: list[Term] = []
    name = f"{binder} {body.is_whole} {_shape(body, index, holes)}"
    original = Term(binder, (first, last, body), index)
    symbol = Symbol(name, "binder", whole=body.is_whole, definition=original)
    return Term("quantity", (first, last, *holes), symbol)


def _shape(term: Term, index: Index, holes: list[Term]) -> str:
    """The term with a hole for each largest number that is free of the index."""
    if index not in term.free and not term.is_statement:
        holes.append(term)
        return "_"
    head = _name(term) if term.operation == "quantity" else term.operation
    return f"({head} {' '.join(_shape(part, index, holes) for part in term.parts)})"


def _name(term: Term) -> str:
    return f"[{term.head.name}]" if term.head.kind == "binder" else repr(term.head.name)


def _shown(atom: Term) -> Term:
    """A piece of a sum is shown as a sum again."""
    if atom.operation == "quantity" and atom.head.kind == "binder":
        atom = atom.head.definition
    return atom.with_parts(map(_shown, atom.parts))


def _atoms(term: Term, deep: bool) -> Iterator[Term]:
    """The indices and quantities of a flat term; if `deep`, also those that index another."""
    is_atom = term.operation in ("index", "quantity")
    if is_atom:
        yield term
    if deep or not is_atom:
        for part in term.parts:
            yield from _atoms(part, deep)


def _ranges(formulas: list[Term], indices: frozenset[Index], deep: bool) -> list[Term]:
    """What was declared of the atoms of `formulas`, and of the atoms of those declarations."""
    found: list[Term] = []
    waiting, seen = list(formulas), set()
    if deep:
        waiting += sorted(indices, key=Index.order)
    script = _Script([])
    while waiting:
        for atom in _atoms(waiting.pop(), deep):
            if (text := script.of(atom)) not in seen:
                seen.add(text)
                if isinstance(atom, Index):
                    declared = [atom.holds(atom)] if atom in indices else []
                else:
                    declared = atom.head.bounds_on(atom)
                found += (flat := [*map(_flatten, declared)])
                waiting += flat
    return found


class _Script:
    """Flat statements in SMT-LIB. A whole term is an Int, and any other number a Real."""

    def __init__(self, formulas: list[Term]) -> None:
        self._names: dict[Any, str] = {}
        self._texts: dict[Term, str] = {}
        self._lines: dict[str, None] = {}
        for formula in formulas:
            self._lines[f"(assert {self.of(formula)})"] = None
        self.text = "\n".join(self._lines)

    def of(self, term: Term) -> str:
        if term not in self._texts:
            self._texts[term] = self._text(term)
        return self._texts[term]

    def _text(self, term: Term) -> str:
        operation = term.operation
        if operation == "number":
            top, bottom = term.head.as_integer_ratio()
            size = str(abs(top)) if term.is_whole else f"(/ {abs(top)}.0 {bottom}.0)"
            return f"(- {size})" if top < 0 else size
        if operation == "index":
            return self._apply(id(term), term)
        if operation == "quantity":
            return self._apply(_name(term), term)
        if operation in _PARTIAL:
            text = self._apply(operation, term)
            if operation == "/":
                top, bottom = map(self._real, term.parts)
                self._lines[f"(assert (or (= {bottom} 0.0) (= (* {bottom} {text}) {top})))"] = None
            return text
        all_whole = all(part.is_whole or part.is_statement for part in term.parts)
        parts = [self.of(x) if all_whole or x.is_statement else self._real(x) for x in term.parts]
        if operation in _BY_CASES:
            return _BY_CASES[operation].format(*parts)
        return f"({_SMT.get(operation, operation)} {' '.join(parts)})"

    def _real(self, term: Term) -> str:
        return f"(to_real {self.of(term)})" if term.is_whole else self.of(term)

    def _apply(self, key: Any, term: Term) -> str:
        """A function of which z3 knows nothing."""
        name = self._names.setdefault(key, f"f{len(self._names)}")
        sorts = " ".join(["Real"] * len(term.parts))
        self._lines[f"(declare-fun {name} ({sorts}) {'Int' if term.is_whole else 'Real'})"] = None
        return f"({name} {' '.join(map(self._real, term.parts))})" if term.parts else name


@functools.lru_cache(maxsize=4096)
def _is_impossible(script: str, time_limit: float) -> bool:
    answer = worker.ask(text=script, tactic="smt", work=_Z3_WORK, seconds=time_limit, first=True)
    return bool(answer["verdict"] == "unsat")


def _conjuncts(formula: Term) -> list[Term]:
    if formula.operation != "and":
        return [formula]
    return [conjunct for part in formula.parts for conjunct in _conjuncts(part)]


def _is_partial(term: Term) -> bool:
    is_atom = term.operation == "quantity"
    return term.operation in _PARTIAL or (not is_atom and any(map(_is_partial, term.parts)))


def _by_prover(
    goal: Term, facts: list[Term], atoms: list[str], text: Callable[[Term], str], time_limit: float
) -> Finding | str:
    """The finding on the first part of the goal that is not proved, or else on the last."""
    while goal.operation == "⇒":
        facts, goal = [*facts, goal.parts[0]], goal.parts[1]
    names = {atom: f"x{i}" for i, atom in enumerate(atoms)}
    name = functools.cache(lambda atom: names[text(atom)])
    ends: dict[str, list[Fraction | float]] = {x: [-math.inf, math.inf] for x in names.values()}
    given = []
    # A fact with a root or a logarithm may need the others in order to have a value.
    for fact in sorted((one for cited in facts for one in _conjuncts(cited)), key=_is_partial):
        kinds = [part.operation.replace("index", "quantity") for part in fact.parts]
        is_end = fact.operation in ("≤", "<") and sorted(kinds) == ["number", "quantity"]
        if is_end and kinds[0] == "number":
            ends[name(fact.parts[1])][0] = max(ends[name(fact.parts[1])][0], fact.parts[0].head)
        elif is_end:
            ends[name(fact.parts[0])][1] = min(ends[name(fact.parts[0])][1], fact.parts[1].head)
        if not is_end or fact.operation == "<":
            given.append(fact)

    def function(term: Term) -> Callable[..., Any]:
        return lambda **point: compute(term, lambda atom: point[name(atom)], EXACT)

    ranges = {x: tuple(interval) for x, interval in ends.items()} or {"x": (0, 0)}
    condition = function(functools.reduce(operator.and_, given)) if given else None
    for part in _conjuncts(goal):
        # Anything but ≤ and = is put as: the indicator of its being false is at most 0.
        is_plain = part.operation in ("≤", "=")
        sides = part.parts if is_plain else (Term("if", (part, number(0), number(1))), number(0))
        left, right = map(function, sides)
        try:
            question = Statement(left, right, ranges, condition, equal=part.operation == "=")
            finding = settle(question, _SEARCHED, 0, time_limit)
        except InputError:
            return "a formula has no value somewhere, or the lines that it names allow no point"
        if not finding.holds:
            break
    return finding
