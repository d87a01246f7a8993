"""Prove a bound that has room to spare, by halving its ranges until intervals show it."""

from __future__ import annotations

import math
from fractions import Fraction

from flint import arb

from exact_ucrl.inequalities.proving.forms import Algebra, Form, evaluate
from exact_ucrl.inequalities.proving.intervals import Intervals, Span, hull
from exact_ucrl.inequalities.proving.regions import Region
from exact_ucrl.inequalities.proving.tape import Goal
from exact_ucrl.inequalities.real import NONNEGATIVE, Real

Box = dict[int, Span]


def unsettled(algebra: Algebra, region: Region, goal: Goal, most: int) -> Box | None:
    """None if each of at most `most` boxes breaks a premise or meets the conclusion.

    Otherwise the box at which it stopped, which is a likely place for a counterexample.
    """
    tape, conclusion = algebra.tape, goal.conclusion
    variables = sorted(tape.variables(node for node, _ in goal.conditions))
    slack = algebra.node(conclusion[0]) if conclusion and conclusion[1] == NONNEGATIVE else None
    slopes = {}
    if slack and not algebra.of_kind(slack.atoms, "abs", "max", "floor"):
        slopes = {x: algebra.derivative(slack, x) for x in slack.variables}

    def is_settled(box: Box, intervals: Intervals) -> bool:
        if any(not intervals.signs(node) & signs for node, signs in goal.premises):
            return True
        if conclusion and intervals.signs(conclusion[0]) <= conclusion[1]:
            return True
        return slack is not None and bool(slopes) and _by_mean_value(slack, slopes, box)

    waiting = [{x: hull([end.value for end in region.ends[x]]) for x in variables}]
    for _ in range(most if variables else 0):
        algebra.check()
        box = waiting.pop()
        intervals = Intervals(tape, {x: tuple(map(_real, span)) for x, span in box.items()})
        if not is_settled(box, intervals):
            is_inside = all(intervals.signs(node) <= signs for node, signs in goal.premises)
            if is_inside and not (conclusion and intervals.signs(conclusion[0]) & conclusion[1]):
                return box
            x = max(variables, key=lambda x: math.atan(box[x][1]) - math.atan(box[x][0]))
            (low, high), cut = box[x], middle(*box[x])
            if not low < cut < high:
                return box
            below, above = (math.floor(cut), math.ceil(cut)) if x in region.whole else (cut, cut)
            waiting += [box | {x: (above, high)}, box | {x: (low, below)}]
        if not waiting:
            return None
    return waiting[-1]


def _real(end: float) -> Real:
    return Real(end if math.isinf(end) else Fraction(end))


def middle(low: float, high: float) -> float:
    if math.isinf(low) or math.isinf(high):
        return math.tan((math.atan(low) + math.atan(high)) / 2)
    return low / 2 + high / 2


def _by_mean_value(form: Form, slopes: dict[int, Form], box: Box) -> bool:
    """f(x) = f(c) + ∇f(ξ)·(x − c) for some ξ in the box, if f is smooth on all of it."""
    centre = {x: arb(middle(*box[x])) for x in slopes}
    whole = {x: arb(box[x][0]).union(arb(box[x][1])) for x in slopes}
    atoms = form.atoms.union(*(slope.atoms for slope in slopes.values()))
    values = form.algebra.enclosures(atoms, whole)
    if not all(value.is_finite() for value in (*values.values(), evaluate(form, values))):
        return False
    change = sum(evaluate(slope, values) * (whole[x] - centre[x]) for x, slope in slopes.items())
    return bool(evaluate(form, form.algebra.enclosures(form.atoms, centre)) + change >= 0)
