"""A seeded search for a counterexample, in exact arithmetic."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Generator, Iterable
from fractions import Fraction
from random import Random

from exact_ucrl.inequalities.findings import Case
from exact_ucrl.inequalities.ranges import Interval
from exact_ucrl.inequalities.real import NEGATIVE, POSITIVE, Real, TooClose
from exact_ucrl.inequalities.statement import Keys, Point, Statement

_OUTSIDE = math.inf
_MOST_SIMPLIFICATIONS = 3000

Walk = Generator[Keys, float, None]
"""Yields points, and is sent the score of each."""


class Search:
    """Evaluates points, and remembers what they showed.

    A point's score is its slack relative to the size of the sides. A constant that is slightly
    wrong often shows only where both sides are tiny or huge, and the slack alone would not lead
    there.
    """

    def __init__(self, statement: Statement, seed: int) -> None:
        self.statement, self.axes, self.random = statement, statement.axes, Random(seed)
        self.is_finite = statement.size < math.inf
        self.cases = self.explored = 0  # points where `given` was true; steps of the search
        self.out_of_reach = False  # whether `given` is known to be true at points not found
        self.rational = True
        self.tightest: Case | None = None
        self.least = math.inf
        self.counterexample: Case | None = None
        self.too_close: list[Point] = []
        self.scored: list[tuple[float, Keys]] = []
        self.walk = self._walk()
        self.next = next(self.walk)

    def evaluate(self, point: Point) -> float:
        try:
            case = self.statement.at(point)
        except TooClose:
            self.too_close.append(point)
            return _OUTSIDE
        if case is None:
            return _OUTSIDE
        self.cases += 1
        _, left, right = case
        slack = self.statement.slack(left, right)
        self.rational &= slack.is_rational or slack.is_infinite
        if slack.signs() is NEGATIVE:
            self.counterexample = case
            return -1.0
        if len(slack.signs()) > 1:
            self.too_close.append(point)
            return 2.0
        score = _relative(slack, left, right)
        # Over a finite range the least slack is a fact. Elsewhere it may just lie far away.
        closeness = slack.approximate() if self.is_finite else score * (not slack.is_zero)
        if closeness < self.least or self.tightest is None:
            self.least, self.tightest = closeness, case
        return score

    def visit(self, points: Iterable[Keys]) -> bool:
        """Try the points until one is a counterexample, and say whether one was."""
        for keys in points:
            self._score(keys)
            if self.counterexample:
                self._simplify(keys)
                return True
        return False

    def explore(self, count: int) -> bool:
        """Go on with the search for `count` more points."""

        for _ in range(count):
            self.explored += 1
            if self.visit([self.next]):
                return True
            self.next = self.walk.send(self.last)
        return False

    def look_far(self) -> bool:
        """Try points with one number beyond the floats, and say whether one is a counterexample."""
        corners = itertools.islice(itertools.product(*(axis.corners for axis in self.axes)), 8)
        starts = [*corners, *(keys for _, keys in self.scored[:: len(self.scored) // 8 + 1])]
        far = ((i, key) for i, axis in enumerate(self.axes) for key in axis.far)
        return any(
            self._fails((*keys[:i], key, *keys[i + 1 :]))
            for i, key in itertools.islice(far, 40)
            for keys in starts
        )

    def _score(self, keys: Keys) -> None:
        self.last = self.evaluate(self.statement.point(keys))
        if self.last < _OUTSIDE:
            self.scored.append((self.last, keys))

    def _draw(self) -> Keys:
        keys = tuple(axis.draw(self.random) for axis in self.axes)
        # Bounds are often tight where two variables, or two vectors, agree.
        return self._copied(keys) if self.random.random() < 0.2 else keys

    def _walk(self) -> Walk:
        """Corners, then rounds of random points, each followed by a descent."""
        corners = itertools.product(*(axis.corners for axis in self.axes))
        yield from (keys for keys in itertools.islice(corners, 64))  # a generator takes the scores
        for number in itertools.count():
            known = len(self.scored)
            for _ in range(60):
                yield self._draw()
            # Every third descent goes on from the best point of all, and the others start afresh.
            starts = self.scored[known:] if number % 3 < 2 else self.scored
            if starts := starts or self.scored[-1:]:
                yield from self._descend(*min(starts), steps=40 + 30 * min(len(self.axes), 10))

    def _descend(self, score: float, keys: Keys, steps: int) -> Walk:
        trail, scale = [keys], 0.3
        for _ in range(steps):
            trial = self._move(trail, scale)
            found = yield trial
            if found == _OUTSIDE and self.random.random() < 0.3:
                trial, found = yield from self._edge(trial, trail[-1])
            if found < score:
                score, scale = found, min(scale * 1.5, 1)
                trail.append(trial)
            else:
                scale = max(scale * 0.95, 1e-9)

    def _move(self, trail: list[Keys], scale: float) -> Keys:
        random, keys = self.random, trail[-1]
        kind = random.random()
        if kind < 0.25 and len(trail) > 2:  # onward along a valley
            return self._between(random.choice(trail[-8:-1]), keys, 1 + 2 ** random.uniform(-2, 2))
        if kind < 0.3:
            return self._copied(keys)
        moved = random.randrange(len(keys))
        if kind < 0.4:
            axis = self.axes[moved]
            key = random.choice(axis.corners) if kind < 0.36 else axis.draw(random)
            return (*keys[:moved], key, *keys[moved + 1 :])
        if kind < 0.5:  # by orders of magnitude, all at once or one alone
            factor = Fraction(2) ** random.choice([-8, -2, -1, 1, 2, 8])
            return tuple(
                axis.clip(key * factor) if kind < 0.44 or i == moved else key
                for i, (axis, key) in enumerate(zip(self.axes, keys, strict=True))
            )
        share, scale = random.choice([0, 0.3, 1]), scale * 10 ** random.uniform(-1, 0.5)
        return tuple(
            axis.near(key, random, scale) if i == moved or random.random() < share else key
            for i, (axis, key) in enumerate(zip(self.axes, keys, strict=True))
        )

    def _copied(self, keys: Keys) -> Keys:
        """Some keys replaced by those a fixed number of places away, exactly or nearly."""
        random, shift = self.random, self.random.randrange(len(keys))
        start, count = random.randrange(len(keys)), random.choice([1, shift, len(keys)])
        scale, copied = random.choice([0, 0, 1e-3, 0.03]), list(keys)
        for i in range(start, min(start + count, len(keys))):
            if isinstance(axis := self.axes[i], Interval):
                copied[i] = axis.near(axis.clip(Fraction(copied[i - shift])), random, scale)
        return tuple(copied)

    def _between(self, start: Keys, end: Keys, share: float) -> Keys:
        steps = zip(self.axes, start, end, strict=True)
        return tuple(axis.clip(a + (b - a) * Fraction(share)) for axis, a, b in steps)

    def _edge(self, outside: Keys, inside: Keys) -> Generator[Keys, float, tuple[Keys, float]]:
        """Return to the edge of `given`, by moving one number if that can be done."""
        found = _OUTSIDE
        for _ in range(4):
            i = self.random.randrange(len(outside))
            key = self.axes[i].near(outside[i], self.random, 10 ** self.random.uniform(-2, 0))
            if (found := (yield (trial := (*outside[:i], key, *outside[i + 1 :])))) < _OUTSIDE:
                inside = trial
                break
        for _ in range(12):
            if (score := (yield (middle := self._between(inside, outside, 0.5)))) < _OUTSIDE:
                inside, found = middle, score
            else:
                outside = middle
        return inside, found

    def _simplify(self, keys: Keys) -> None:
        """Make a counterexample shorter, one number at a time, while it stays one."""
        tries = iter(range(_MOST_SIMPLIFICATIONS))
        while True:
            simpler = (
                (*keys[:i], key, *keys[i + 1 :])
                for i, axis in enumerate(self.axes)
                for key in axis.simpler(keys[i])
            )
            better = (trial for trial, _ in zip(simpler, tries, strict=False) if self._fails(trial))
            if not (keys := next(better, ())):
                return

    def _fails(self, keys: Keys) -> bool:
        # A point without a value takes nothing from the counterexample in hand.
        with contextlib.suppress(TooClose, ValueError):
            case = self.statement.at(self.statement.point(keys))
            if case and self.statement.slack(*case[1:]).signs() is NEGATIVE:
                self.counterexample = case
                return True
        return False


def _relative(slack: Real, left: Real, right: Real) -> float:
    """Below 1 if the sides have one sign, and 2 at a tie, next to which there is nothing to go by.

    Otherwise their ratio says nothing, and the size of the slack gives a score between those.
    """
    if slack.is_zero or slack.is_infinite:
        return 2.0
    if left.signs() == right.signs() and left.signs() in (POSITIVE, NEGATIVE):
        return (slack / (abs(left) + abs(right) + slack)).approximate()
    return 1.5 + math.atan(slack.log().approximate() / 100) / math.pi
