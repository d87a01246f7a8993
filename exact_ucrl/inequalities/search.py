"""A seeded search for a counterexample, in exact arithmetic."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Generator, Iterable, Iterator
from fractions import Fraction
from random import Random

from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.ranges import Interval
from exact_ucrl.inequalities.real import NEGATIVE, POSITIVE, ROUNDING, Real, TooClose
from exact_ucrl.inequalities.statement import Case, Keys, Point, Statement

_OUTSIDE = math.inf
_FIRST_LONGEST, _LONGEST = 100, 10**7
_CHECKED_IN_FLOATS = 50

Walk = Generator[Keys, float, None]
"""Yields points, and is sent the score of each."""


class _TooLong(Exception):
    """A point would start a loop, or make an array, that is longer than the search allows yet."""


class Search:
    """Evaluates points, and remembers what they showed.

    A point's score is its slack relative to the size of the sides. A constant that is slightly
    wrong often shows only where both sides are tiny or huge, and the slack alone would not lead
    there. Points that start a loop of more than `longest` steps are passed over, until it grows.
    A search that is `quick` steers by floats, and is exact only where they show a violation. It is
    for points of many numbers, so it draws corners at random and does not take them in turn.
    """

    def __init__(
        self, statement: Statement, seed: int, clock: Clock | None = None, quick: bool = False
    ) -> None:
        self.quick = quick
        self.clock, self.longest = clock or Clock(None), _FIRST_LONGEST
        self.steps = self.passed_over = 0
        self.tried: list[Keys] = []
        self.statement, self.axes, self.random = statement, statement.axes, Random(seed)
        self.is_finite = statement.size < math.inf
        self.cases = self.explored = 0  # points where `given` was true; steps of the search
        self.rational = True
        self.tightest: Case | None = None
        self.least = math.inf
        self.counterexample: Case | None = None
        self.too_close: list[Point] = []
        self.scored: list[tuple[float, Keys]] = []
        self.walk = self._walk()
        self.next = next(self.walk)

    def _watch(self, steps: int) -> None:
        if steps > self.longest:
            raise _TooLong
        self.steps += 1
        if not self.steps % 16:
            self.clock.check()

    def grow(self, factor: int = 8) -> None:
        self.longest = min(self.longest * factor, _LONGEST)

    def evaluate(self, point: Point) -> float:
        self.clock.check()
        try:
            case = self.statement.at(point, self._watch)
        except TooClose:
            self.too_close.append(point)
            return _OUTSIDE
        except _TooLong:
            self.passed_over += 1
            if not self.cases and not self.passed_over % 4:  # the loop may be as long everywhere
                self.grow()
            return _OUTSIDE
        if case is None:
            return _OUTSIDE
        self.cases += 1
        _, left, right = case
        slack = self.statement.slack(left, right)
        self.rational &= slack.is_rational or slack.is_infinite
        if self._refutes(case):
            return -1.0
        if -1 in slack.signs():
            self.too_close.append(point)
            return 2.0
        score = _relative(slack, left, right)
        # Over a finite range the least slack is a fact. Elsewhere it may just lie far away.
        closeness = slack.approximate() if self.is_finite else 0 if slack.is_zero else score
        if closeness < self.least or self.tightest is None:
            self.least, self.tightest = closeness, case
        return score

    def visit(self, points: Iterable[Keys]) -> bool:
        """Try the points until one is a counterexample, and say whether one was."""
        for keys in points:
            self._score(keys)
            if self.counterexample:
                with self.clock.share(1 / 8):
                    self._simplify(keys)
                return True
        return False

    def explore(self, count: int) -> bool:
        """Go on with the search for `count` more points."""
        for _ in range(count):
            self.explored += 1
            self.last = _OUTSIDE  # if the time is up, the next turn is not spent on this point too
            try:
                if not self._holds_in_floats(self.next) and self.visit([self.next]):
                    return True
            finally:
                self.next = self.walk.send(self.last)
        return False

    def _holds_in_floats(self, keys: Keys) -> bool:
        """Scores the point if it does. The first points are exact, so the functions are read."""
        if not self.quick or self.cases < 3:
            return False
        self.clock.check()
        try:
            sides = self.statement.in_floats(self.statement.point(keys))
        except Exception:
            return False
        if sides:
            left, right = sides
            slack = -abs(right - left) if self.statement.equal else right - left
            slack, size = slack + float(self.statement.tolerance), abs(left) + abs(right)
            if not -ROUNDING * max(size, 1) <= slack < math.inf:
                return False
            self.cases += 1
            self.last = _score_in_floats(slack, left, right)
            self.scored.append((self.last, keys))
        return True

    def in_floats(self) -> Iterator[tuple[Point, str]]:
        """Some of the points, each with how the user's functions differ from their reading."""
        corners, others = self.tried[:16], self.tried[16:]
        allowed = [keys for _, keys in self.scored]
        spread = (x[:: 2 * len(x) // _CHECKED_IN_FLOATS + 1] for x in (allowed, others))
        points = [case.point for case in (self.counterexample, self.tightest) if case]
        for point in itertools.chain(
            points, map(self.statement.point, itertools.chain(corners, *spread))
        ):
            self.clock.check()
            with contextlib.suppress(_TooLong):
                yield point, self.statement.disagreement(point, self._watch)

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
        self.tried.append(keys)
        if self.last < _OUTSIDE:
            self.scored.append((self.last, keys))

    def _draw(self) -> Keys:
        if self.quick and self.random.random() < 0.4:
            return self._sparse()
        keys = tuple(axis.draw(self.random) for axis in self.axes)
        # Bounds are often tight where two variables, or two vectors, agree.
        return self._copied(keys) if self.random.random() < 0.2 else keys

    def _sparse(self) -> Keys:
        """A random corner, at which each distribution has one outcome or two."""
        random, keys = self.random, []
        for one in self.statement.ranges.values():
            own = [random.choice(axis.corners) for axis in one.axes]
            for simplex in one.simplices:
                chosen = random.choices(simplex, k=random.choice([1, 1, 2]))
                own[simplex.start : simplex.stop] = [Fraction(i in chosen) for i in simplex]
            keys += own
        return tuple(keys)

    def _walk(self) -> Walk:
        """Corners, then rounds of random points, each followed by a descent."""
        corners = itertools.product(*(axis.corners for axis in self.axes))
        first = list(itertools.islice(corners, 4 if self.quick else 64))
        if self.quick:
            first.append(tuple(axis.corners[:2][-1] for axis in self.axes))
        yield from (keys for keys in first)  # a generator takes the scores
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
        if kind < 0.5:  # by orders of magnitude: all numbers up to the size of one, or that alone
            factor, size = Fraction(2) ** random.choice([-8, -2, -1, 1, 2, 8]), abs(keys[moved])
            return tuple(
                axis.clip(key * factor) if i == moved or (kind < 0.46 and abs(key) <= size) else key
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
        before: Keys = ()
        while keys != before:
            before = keys
            for i, axis in enumerate(self.axes):
                trials = ((*keys[:i], key, *keys[i + 1 :]) for key in axis.simpler(keys[i]))
                keys = next(filter(self._fails, trials), keys)

    def _fails(self, keys: Keys) -> bool:
        # A point without a value takes nothing from the counterexample in hand.
        self.clock.check()
        if self._holds_in_floats(keys):
            return False
        with contextlib.suppress(TooClose, _TooLong, ValueError):
            case = self.statement.at(self.statement.point(keys), self._watch)
            return case is not None and self._refutes(case)
        return False

    def _refutes(self, case: Case) -> bool:
        if self.statement.slack(case.left, case.right).signs() is not NEGATIVE:
            return False
        if self.statement.may_be_rounding(case.point, self._watch):
            return False
        self.counterexample = case
        return True


def _relative(slack: Real, left: Real, right: Real) -> float:
    """Below 1 if the sides have one sign, and 2 at a tie, next to which there is nothing to go by.

    Otherwise their ratio says nothing, and the size of the slack gives a score between those.
    """
    if slack.is_zero or slack.is_infinite:
        return 2.0
    if left.signs() == right.signs() and left.signs() in (POSITIVE, NEGATIVE):
        return (slack / (abs(left) + abs(right) + slack)).approximate()
    return 1.5 + math.atan(slack.log().approximate() / 100) / math.pi


def _score_in_floats(slack: float, left: float, right: float) -> float:
    if slack <= ROUNDING * (abs(left) + abs(right)):
        return 2.0
    return _relative(*(Real(Fraction(x)) for x in (slack, left, right)))
