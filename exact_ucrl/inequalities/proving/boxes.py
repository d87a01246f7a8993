"""Prove a goal by splitting its ranges into boxes, in interval arithmetic.

An interval is a pair of arrays of floats, one entry a box. Every result is rounded outwards.
The four operations and the square root are correctly rounded by IEEE 754; the other functions
come from Arb, with its error bounds. An interval holds the value wherever the formula has one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.proving.tape import Goal, Node, Tape
from exact_ucrl.inequalities.real import ENCLOSE, Real, Signs

_BATCH = 2000


class Span(NamedTuple):
    low: Any
    high: Any

    def can_be(self, signs: Signs) -> Any:
        tests = {-1: self.low < 0, 0: (self.low <= 0) & (self.high >= 0), 1: self.high > 0}
        return np.logical_or.reduce([tests[sign] for sign in signs])

    def must_be(self, signs: Signs) -> Any:
        return ~self.can_be(Signs({-1, 0, 1}) - signs)


def _outward(value: Any, exact: Any, way: float) -> Any:
    return np.where(exact, value, np.nextafter(value, way))


def _add(x: Span, y: Span) -> Span:
    def end(a: Any, b: Any, way: float) -> Any:
        total = a + b
        return _outward(total, (total - a == b) & (total - b == a), way)

    return Span(end(x.low, y.low, -np.inf), end(x.high, y.high, np.inf))


def _negate(x: Span) -> Span:
    return Span(-x.high, -x.low)


def _multiply(x: Span, y: Span) -> Span:
    lows, highs = [], []
    for a in x:
        for b in y:
            zero = (a == 0) | (b == 0)
            product, exact = np.where(zero, 0.0, a * b), zero | (abs(a) == 1) | (abs(b) == 1)
            # An exact infinity on the wrong side would turn the next sum into nan.
            exact &= np.isfinite(product)
            lows.append(_outward(product, exact, -np.inf))
            highs.append(_outward(product, exact, np.inf))
    return Span(np.minimum.reduce(lows), np.maximum.reduce(highs))


def _reciprocal(x: Span) -> Span:
    across = (x.low < 0) & (x.high > 0)
    low = _outward(1 / x.high, np.isinf(x.high) | (x.high == 1), -np.inf)
    high = _outward(1 / x.low, np.isinf(x.low) | (x.low == 1), np.inf)
    return Span(
        np.where(across | (x.high == 0), -np.inf, low),
        np.where(across | (x.low == 0), np.inf, high),
    )


def _absolute(x: Span) -> Span:
    return Span(np.maximum(np.maximum(x.low, -x.high), 0), np.maximum(-x.low, x.high))


def _power(x: Span, n: int) -> Span:
    if n == 1:
        return x
    half = _absolute(_power(x, n // 2))
    square = _multiply(half, half)
    square = Span(np.maximum(square.low, 0), square.high)
    return _multiply(square, x) if n % 2 else square


def _floats(enclosure: arb | Fraction | float) -> tuple[float, float]:
    """Floats below and above."""
    if isinstance(enclosure, float):
        return enclosure, enclosure
    ends = (enclosure.lower(), enclosure.upper()) if type(enclosure) is arb else (enclosure,) * 2
    if type(enclosure) is arb and not enclosure.is_finite():
        return -math.inf, math.inf
    low, high = (float(max(min(end, 1e308), -1e308)) for end in ends)
    if not low <= ends[0]:
        low = math.nextafter(low, -math.inf) if low > -1e308 else -math.inf
    if not high >= ends[1]:
        high = math.nextafter(high, math.inf) if high < 1e308 else math.inf
    return low, high


def _increasing(function: Callable[[arb], arb], x: Span, start: float, least: float) -> Span:
    """An increasing function that goes from `least` to ∞ on the numbers above `start`."""

    def end(values: Any, side: int) -> Any:
        distinct, places = np.unique(values, return_inverse=True)
        found = [
            least if v <= start else v if v == math.inf else _floats(function(arb(v)))[side]
            for v in distinct.tolist()
        ]
        return np.maximum(np.array(found)[places], least)

    # Where a box is outside the domain any interval will do, but it must not hold −∞ alone.
    return Span(end(x.low, 0), np.maximum(end(x.high, 1), -1e308))


def _value(node: Node, x: Sequence[Span]) -> Span:
    match node.operation:
        case "+":
            return _add(x[0], x[1])
        case "-":
            return _add(x[0], _negate(x[1]))
        case "*":
            return _power(x[0], 2) if len(set(node.inputs)) == 1 else _multiply(x[0], x[1])
        case "/":
            return _multiply(x[0], _reciprocal(x[1]))
        case "max":
            return Span(np.maximum(x[0].low, x[1].low), np.maximum(x[0].high, x[1].high))
        case "abs":
            return _absolute(x[0])
        case "floor":
            return Span(np.floor(x[0].low), np.floor(x[0].high))
        case "power":
            return _power(x[0], node.parameter)
        case "root" if node.parameter == 2:
            low, high = (np.sqrt(np.maximum(end, 0)) for end in x[0])
            return Span(np.maximum(np.nextafter(low, -np.inf), 0), np.nextafter(high, np.inf))
        case "root":
            return _increasing(lambda v: v.root(node.parameter), x[0], 0, 0)
        case "log":
            return _increasing(arb.log, x[0], 0, -math.inf)
        case "exp":
            return _increasing(arb.exp, x[0], -math.inf, 0)
        case "number":
            return _constant(node.parameter)
    return _constant(ENCLOSE[node.operation](*[node.parameter] * (node.parameter is not None)))


def _constant(value: Any) -> Span:
    return Span(*(np.array([end]) for end in _floats(value)))


def _partials(node: Node, x: Sequence[Span], value: Span) -> tuple[Any, list[Span]]:
    """Whether the node is Lipschitz on each whole box, and its slope in each input there."""
    one, n = _constant(1.0), node.parameter
    match node.operation:
        case "+":
            return True, [one, one]
        case "-":
            return True, [one, _negate(one)]
        case "*":
            return True, [x[1], x[0]]
        case "/":
            inverse = _reciprocal(x[1])
            return (x[1].low > 0) | (x[1].high < 0), [inverse, _negate(_multiply(value, inverse))]
        case "max":
            first = Span(1.0 * (x[0].low > x[1].high), 1.0 * (x[0].high >= x[1].low))
            return True, [first, Span(1 - first.high, 1 - first.low)]
        case "abs":
            return True, [Span(2.0 * (x[0].low > 0) - 1, 1 - 2.0 * (x[0].high < 0))]
        case "floor":
            return value.low == value.high, [_constant(0.0)]
        case "power":
            return True, [_multiply(_constant(Fraction(n)), _power(x[0], n - 1))]
        case "root":
            inverse = _reciprocal(_multiply(_constant(Fraction(n)), _power(value, n - 1)))
            return x[0].low > 0, [inverse]
        case "log":
            return x[0].low > 0, [_reciprocal(x[0])]
    return True, [value]


class Enclosures:
    """The values of a tape's nodes over boxes. `box` is the whole region."""

    def __init__(self, tape: Tape, ends: Sequence[tuple[Real, Real]]) -> None:
        self.tape = tape
        self.box = Span(
            np.array([[_floats(low.value)[0] for low, _ in ends]]),
            np.array([[_floats(high.value)[1] for _, high in ends]]),
        )
        self._whole: dict[int, Span] = {}

    def signs(self, node: int) -> Signs:
        """The signs that a node may have somewhere in the region."""
        span = self._values(self.tape.needed([node]), self.box, self._whole)[node]
        return Signs(sign for sign in (-1, 0, 1) if span.can_be(Signs({sign}))[0])

    @np.errstate(all="ignore")
    def _values(self, order: list[int], boxes: Span, values: dict[int, Span]) -> dict[int, Span]:
        for place in order:
            if place in values:
                continue
            node = self.tape.nodes[place]
            if node.operation == "variable":
                low, high = boxes.low[:, node.parameter], boxes.high[:, node.parameter]
            else:
                low, high = _value(node, [values[i] for i in node.inputs])
            values[place] = Span(
                np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
            )
        return values

    def _gradient(self, order: list[int], values: dict[int, Span], boxes: Span) -> tuple[Any, Span]:
        """Of the last node, by the chain rule from the output down; and where that is valid."""
        slopes, valid = {order[-1]: _constant(1.0)}, np.ones(len(boxes.low), bool)
        gradient = Span(np.zeros(boxes.low.shape), np.zeros(boxes.low.shape))
        for place in reversed(order):
            node, slope = self.tape.nodes[place], slopes[place]
            if node.operation == "variable":
                gradient.low[:, node.parameter], gradient.high[:, node.parameter] = slope
            elif node.inputs:
                smooth, partials = _partials(node, [values[i] for i in node.inputs], values[place])
                valid &= smooth
                for i, partial in zip(node.inputs, partials, strict=True):
                    part = _multiply(slope, partial)
                    slopes[i] = _add(slopes[i], part) if i in slopes else part
        return valid & ~np.isnan(gradient).any(axis=(0, 2)), gradient

    def _mean_value(self, order: list[int], boxes: Span, gradient: Span) -> Any:
        """A lower bound from one point: the middle, or the end that a monotone variable favours."""
        rising, falling = gradient.low >= 0, gradient.high <= 0
        centre = np.where(rising, boxes.low, np.where(falling, boxes.high, _middle(boxes)))
        centre = np.where(np.isfinite(centre), centre, _middle(boxes))
        total = self._values(order, Span(centre, centre), {})[order[-1]]
        steps = _multiply(gradient, _add(boxes, Span(-centre, -centre)))
        for i in range(centre.shape[1]):
            total = _add(total, Span(steps.low[:, i], steps.high[:, i]))
        return total.low

    @np.errstate(all="ignore")
    def unsettled(self, goal: Goal, whole: set[int], most: int, clock: Clock) -> Any:
        """Split until every box breaks a premise or meets the conclusion, and return None.

        Otherwise return a point of a box that breaks the goal, is too small, or is the `most`-th.
        """
        order = self.tape.needed(node for node, _ in goal.conditions)
        own = self.tape.needed(goal.conclusion[:1]) if goal.conclusion else []
        integer = np.isin(np.arange(self.box.low.shape[1]), list(whole))
        waiting = [(self.box, 0)]
        while waiting:
            clock.check()
            boxes, depth = waiting.pop()
            most -= len(boxes.low) + 50  # a round has a fixed cost
            if most < 0 or not boxes.low.size:
                return _middle(boxes)[0]
            values, unsettled = self._values(order, boxes, {}), np.ones(len(boxes.low), bool)
            for node, signs in goal.premises:
                unsettled &= values[node].can_be(signs)
            influence = np.zeros(boxes.low.shape)
            if goal.conclusion:
                node, signs = goal.conclusion
                valid, gradient = self._gradient(own, values, boxes)
                least = np.where(valid, self._mean_value(own, boxes, gradient), -np.inf)
                span = Span(np.fmax(values[node].low, least), values[node].high + 0 * unsettled)
                unsettled &= ~span.must_be(signs)
                broken = ~span.can_be(signs)
                for premise, allowed in goal.premises:
                    broken &= values[premise].must_be(allowed)
                if (broken & unsettled).any():
                    return _middle(boxes)[broken & unsettled][0]
                # Every third split goes by size alone, so that the premises get their turn.
                if depth % 3:
                    flat = (gradient.low >= 0) | (gradient.high <= 0)
                    spread = (gradient.high - gradient.low) * (boxes.high - boxes.low)
                    influence = np.where(valid[:, None], np.where(flat, spread / 100, spread), 0)
            if unsettled.any():
                left = Span(boxes.low[unsettled], boxes.high[unsettled])
                if (halves := self._split(left, influence[unsettled], integer)) is None:
                    return _middle(left)[0]
                for start in range(0, len(halves.low), _BATCH):
                    waiting.append((Span(*(x[start : start + _BATCH] for x in halves)), depth + 1))
        return None

    def _split(self, boxes: Span, influence: Any, integer: Any) -> Span | None:
        """Halve each box. None if one is too small, as it becomes where a bound is tight."""
        middle, width = _middle(boxes), boxes.high - boxes.low
        whole_width = (self.box.high - self.box.low).clip(max=1)
        size = np.nan_to_num(width / (abs(middle) + whole_width), posinf=1e3)
        size[~((boxes.low < middle) & (middle < boxes.high)) | (abs(middle) > 1e150)] = 0
        if (size.max(axis=1) < 1e-9).any():
            return None
        influence = np.where(size > 1e-12, np.nan_to_num(influence, posinf=0), 0)
        guided = (influence.max(axis=1) > 0) & np.isfinite(width).all(axis=1)
        axis = np.where(guided, influence.argmax(axis=1), size.argmax(axis=1))
        cut = np.arange(len(axis)), axis
        top, bottom = boxes.high.copy(), boxes.low.copy()
        top[cut] = np.where(integer[axis], np.floor(middle[cut]), middle[cut])
        bottom[cut] = np.where(integer[axis], np.ceil(middle[cut]), middle[cut])
        return Span(np.concatenate([boxes.low, bottom]), np.concatenate([top, boxes.high]))


def _middle(boxes: Span) -> Any:
    """A finite point of each side: the middle, or the geometric mean of a very long one."""
    low, high = boxes
    near, far = _absolute(boxes)
    geometric = np.where(np.isinf(far), (near + 1) ** 2, np.sqrt(near + 1) * np.sqrt(far))
    signed = np.where(low >= 0, geometric, np.where(high <= 0, -geometric, 0))
    return np.nan_to_num(np.where(far > 16 * (near + 1), signed, low / 2 + high / 2)).clip(
        low, high
    )
