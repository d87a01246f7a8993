"""An interval for each node of a tape, which spares the prover the cases that plainly cannot occur.

An interval holds the node's value wherever it has one. Its ends are computed by Arb, and then
rounded outwards to floats.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from flint import arb

from exact_ucrl.inequalities.proving.tape import Node, Tape
from exact_ucrl.inequalities.real import ENCLOSE, Real, Signs, enclosed

Span = tuple[float, float]

_LINE = -math.inf, math.inf


def _around(value: Fraction | arb | float) -> Span:
    """Floats below and above a number or an enclosure."""
    if isinstance(value, float):
        return value, value
    if not (ball := arb(enclosed(value))).is_finite():
        return _LINE
    low, high = float(least := ball.lower()), float(most := ball.upper())
    return (
        low if low <= least else math.nextafter(low, -math.inf),
        high if high >= most else math.nextafter(high, math.inf),
    )


def hull(values: Sequence[Any]) -> Span:
    """Floats below and above all of these."""
    lows, highs = zip(*map(_around, values), strict=True)
    return min(lows), max(highs)


def _sum(a: float, b: float) -> Any:
    return a + b if math.isinf(a) or math.isinf(b) else arb(a) + b


def _product(a: float, b: float) -> Any:
    if not (a and b):
        return 0.0
    return a * b if math.isinf(a) or math.isinf(b) else arb(a) * b


def _times(x: Span, y: Span) -> Span:
    return hull([_product(a, b) for a in x for b in y])


def _reciprocal(x: Span) -> Span:
    low, high = x
    if low < 0 < high or low == high == 0:
        return _LINE
    at_zero = math.inf if high > 0 else -math.inf
    return hull([0.0 if math.isinf(end) else 1 / arb(end) if end else at_zero for end in x])


def _absolute(x: Span) -> Span:
    return max(x[0], -x[1], 0.0), max(-x[0], x[1])


def _power(x: Span, n: int) -> Span:
    if n == 1:
        return x
    half = _absolute(_power(x, n // 2))
    return _times(_times(half, half), x) if n % 2 else _times(half, half)


def _increasing(node: Node, x: Span, start: float, least: float) -> Span:
    """A function that rises from `least` to ∞ on the numbers above `start`."""
    if x[1] <= start:
        return least, math.inf
    degree = [node.parameter] if node.parameter else []
    values = (
        least
        if end <= start
        else end
        if end == math.inf
        else ENCLOSE[node.operation](arb(end), *degree)
        for end in x
    )
    low, high = hull(list(values))
    return max(low, least), high


def _span(node: Node, inputs: list[Span]) -> Span:
    match node.operation, inputs:
        case "+", [x, y]:
            return hull([_sum(x[0], y[0]), _sum(x[1], y[1])])
        case "-", [x, y]:
            return hull([_sum(x[0], -y[1]), _sum(x[1], -y[0])])
        case "*", [x, y]:
            return _power(x, 2) if node.inputs[0] == node.inputs[1] else _times(x, y)
        case "/", [x, y]:
            return _times(x, _reciprocal(y))
        case "max", [x, y]:
            return max(x[0], y[0]), max(x[1], y[1])
        case "abs", [x]:
            return _absolute(x)
        case "floor", [x]:
            return hull([end if math.isinf(end) else math.floor(end) for end in x])
        case "power", [x]:
            return _power(x, node.parameter)
        case "root" | "log", [x]:
            return _increasing(node, x, 0, 0.0 if node.operation == "root" else -math.inf)
        case "exp", [x]:
            return _increasing(node, x, -math.inf, 0.0)
        case "number", []:
            return _around(node.parameter)
        case "rounded", []:
            return _around(ENCLOSE["rounded"](node.parameter))
    return _around(arb.pi()) if node.operation == "pi" else _LINE


class Intervals:
    """`ends` has the ends of each unknown."""

    def __init__(
        self, tape: Tape, ends: Sequence[Sequence[Real]] | Mapping[int, Sequence[Real]]
    ) -> None:
        self.tape, self.ends = tape, ends
        self.spans: dict[int, Span] = {}

    def span(self, output: int) -> Span:
        for place in self.tape.needed([output], self.spans):
            node = self.tape.nodes[place]
            if node.operation == "variable":
                self.spans[place] = hull([end.value for end in self.ends[node.parameter]])
            else:
                self.spans[place] = _span(node, [self.spans[i] for i in node.inputs])
        return self.spans[output]

    def signs(self, node: int) -> Signs:
        """The signs that a node may have."""
        low, high = self.span(node)
        possible = {-1: low < 0, 0: low <= 0 <= high, 1: high > 0}
        return Signs(sign for sign in possible if possible[sign])
