"""Whatever Python a side is written in, rounding never decides a verdict."""

import dataclasses
import functools
import math
import random
import statistics
from decimal import Decimal
from fractions import Fraction
from math import comb

import numpy as np
import pytest
from scipy import special

from exact_ucrl import InputError, check_inequality
from exact_ucrl.claims import Simplex, Vector, log

UNIT = {"x": (0, 1)}
THIRD = 1 / 3
ROOT_2 = math.sqrt(2)
CUBE_ROOT = 2 ** (1 / 3)


@functools.cache
def geometric(n):
    return sum(1 / 3**k for k in range(n))


@dataclasses.dataclass(frozen=True)
class Width:
    scale: float

    def of(self, x):
        return self.scale * x

    def __call__(self, x):
        return 0.5 * self.of(x) + 0.5


def imports_inside(x):
    from math import sqrt

    return sqrt(x) * sqrt(2) ** 2


def halvings(x):
    count = 0
    while x > 1:
        x, count = x / 2, count + 1
    return count


def alternating(n):
    return sum((-1) ** k * comb(n, k) / (k + 2) for k in range(n + 1))


@pytest.mark.parametrize(
    ("left", "right", "ranges"),
    [
        (1.5, lambda n: geometric(n), {"n": range(50, 60)}),
        (2, lambda n: round(sum(int(n) / int(n * 2**k) for k in range(n)) // 1), {"n": 70}),
        (1, lambda n: 1 - 2**-n, {"n": range(70, 80)}),
        (lambda x: x * (1 + 1e-20), lambda x: x, UNIT),
        (lambda x: 1.00000000000000000001 * x, lambda x: x, UNIT),
        (lambda x: x, lambda x: 0.3333333333333333 * 3 * x, UNIT),
        (lambda n: np.sum(1 / 2.0 ** np.arange(n)), lambda n: 2 - 2 ** (2 - n), {"n": 80}),
        (lambda x: 5 if x == 0.123456 else 0, 1, UNIT),
        (lambda x: 5 * (0 < x - 0.3 < 1e-30), 1, UNIT),
        (lambda x: min(x, 1e30), 1e29, {"x": (0, math.inf)}),
        (lambda n: int(n == 777_777), 0, {"n": range(10**9)}),
        (lambda n: (n == 7 * 11_111) * 1, 0, {"n": range(0, 10**9, 7)}),
        (lambda x: math.floor(3 * x), 2, UNIT),
        (lambda x: x, lambda x: np.array([x]).astype(int).sum(), UNIT),
        (lambda x: x, lambda x: np.array([x], dtype=int).sum(), UNIT),
        (lambda x: halvings(x), 3, {"x": (0, 8.000001)}),
    ],
)
def test_a_false_statement_is_refuted(left, right, ranges):
    assert check_inequality(left, right, ranges, cases=300).status == "refuted"


@pytest.mark.parametrize(
    ("left", "right", "ranges"),
    [
        (alternating, lambda n: 1 / ((n + 1) * (n + 2)), {"n": range(60, 70)}),
        (1, lambda p: 7 * p, {"p": (1 / 7, 1)}),
        (1, lambda x: log(x), {"x": (math.e, 9)}),
        (lambda x: 3 * THIRD * x, lambda x: x, UNIT),
        (lambda x: 2**0.5 * math.sqrt(2) * x, lambda x: 2 * x, UNIT),
        (lambda x: np.exp(x), lambda x: 1 + (math.e - 1) * x, UNIT),
        (lambda x: np.log1p(x), lambda x: np.minimum(x, np.log(2)), UNIT),
        (imports_inside, lambda x: 2 * x**0.5, UNIT),
        (Width(0.1).of, functools.partial(lambda x, c: c * x, c=0.1), UNIT),
        (lambda v: np.mean(v) ** 2, lambda v: np.mean(np.array(v) ** 2), {"v": Vector(3)}),
        (lambda v: sorted(v)[1], lambda v: max(v), {"v": Vector(3)}),
        (lambda n: n, lambda n: n * n, {"n": range(-(10**9), 10**9)}),
        (lambda n, x: sum(x**k for k in range(n)), lambda n: n, {"n": range(1, 40), **UNIT}),
        (lambda x: halvings(x), 3, {"x": (0, 8)}),
        (Width(0.1), lambda x: float(x) / 20 + float("0.5"), UNIT),
        (
            lambda x: np.array([x, 1], dtype=float).sum(),
            lambda x: x + np.zeros(2, float).sum() + 1,
            UNIT,
        ),
        (
            lambda n: (1 / np.sqrt(np.arange(1, n + 1))).sum(),
            lambda n: 2 * n**0.5,
            {"n": range(1, 9)},
        ),
        (lambda n: Fraction(1, n) + divmod(n, 3)[1], lambda n: 1 << n, {"n": range(1, 9)}),
        (lambda x: np.arange(0, 1, 0.1).sum() * np.round(x), 4.5, UNIT),
        (lambda x: (x / 2).is_integer() + math.isnan(x), lambda x: 1 - x, UNIT),
        (lambda p: -np.where(p > 0, p * np.log(p), 0), lambda: 1 / math.e, {"p": (0, 1)}),
        (lambda p: np.where(np.array(p) > 0, p * np.log(p), 0).sum(), 0, {"p": Simplex(2)}),
        (lambda p: np.ones_like(p) / 3 @ p, lambda: 1 / 3, {"p": Simplex(3)}),
        (lambda x, y: np.hypot(x, y), lambda x, y: x + y, {**UNIT, "y": (0, 1)}),
        (lambda x: (x > 0.2) + (x > 0.7), lambda x: 5 * x, UNIT),
        (lambda v: np.sum(v * ~(np.array(v) > 1)), 2, {"v": Vector(2, 0, 5)}),
        (lambda n: np.sqrt(n * n), lambda n: n, {"n": range(10**12)}),
        (lambda n: n % 2, 1, {"n": range(10**6)}),
        (lambda n: log(n * n), lambda n: 2 * log(n), {"n": range(1, 3000)}),
        (lambda x: CUBE_ROOT * x, lambda x: 1.26 * x, UNIT),
        (lambda x: ROOT_2**2, lambda x: x * x, {"x": (ROOT_2, 2)}),
    ],
)
def test_a_true_statement_holds(left, right, ranges):
    assert check_inequality(left, right, ranges, cases=300).holds


@pytest.mark.parametrize(
    ("left", "right", "ranges"),
    [
        (lambda x: CUBE_ROOT**3 * x, lambda x: 2 * x, UNIT),
        (2, lambda x: x**3, {"x": (CUBE_ROOT, 2)}),
        (lambda n: {654_321: 9}.get(n, 0), 1, {"n": range(10**6)}),
    ],
)
def test_what_cannot_be_known_is_neither_proved_nor_refuted(left, right, ranges):
    finding = check_inequality(left, right, ranges, cases=200, time_limit=1)
    assert finding.status == "unrefuted"
    assert ("only to 12 digits" in finding.note) == ("x" in ranges)


@pytest.mark.parametrize(
    ("exact", "arguments"),
    [
        (lambda x, y: special.rel_entr(x, y) + special.xlogy(x, y) + special.entr(x), (0, 3)),
        (lambda x, y: special.rel_entr(x, y) + special.xlogy(x, y) + special.entr(x), (2, 3)),
        (lambda x, y: special.logsumexp([x, y]) * np.logaddexp(x, 1) * special.expit(y), (2, -3)),
        (lambda x, y: np.average([x, y], weights=[1, 3]) + statistics.mean([x, y, 9]), (2, 3)),
        (lambda x, y: np.linspace(x, y, 4)[1] + np.linspace(x, y, 5, endpoint=False)[3], (2, 3)),
    ],
)
def test_a_stand_in_agrees_with_the_library(exact, arguments):
    finding = check_inequality(exact, 99, dict(zip("xy", arguments, strict=True)))
    assert finding.left == pytest.approx(exact(*arguments), abs=1e-14)


def stores(x, like=(0, 0)):
    entries = np.zeros_like(np.array(like))
    entries[0] = x / 3
    return entries.sum()


def matches_a_type(x):
    match x:
        case int():
            return 10
    return 0


def swallows_the_refusal(x):
    try:
        return math.sin(x)
    except ValueError:
        return 0


@pytest.mark.parametrize(
    "left",
    [
        lambda x: x * random.random(),
        lambda x: x * math.sin(1),
        lambda x: int(math.ldexp(1, -x)),
        lambda x: 1 * (math.sin(1) < 1),
        lambda x: 1 * np.all(y > 1 for y in [x]),
        lambda x: np.sum([x], dtype=np.int8),
        lambda x: np.nan_to_num(x, posinf=0),
        lambda x: x * ~(np.abs(x) > 1),
        swallows_the_refusal,
        stores,
        lambda x: 10 * isinstance(x, int),
        lambda x: 10 * (type(x) is int),
        matches_a_type,
        lambda x: 10 * (x == Decimal(2)),
        lambda x: x.bit_length(),
    ],
)
def test_what_cannot_be_made_exact_is_refused(left):
    with pytest.raises(InputError, match="exact=False"):
        check_inequality(left, 9, {"x": [2]})
