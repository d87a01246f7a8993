"""A formula in floats gives what the user's Python gives, or NaN, or is refused by name."""

import dataclasses
import functools
import itertools
import math
import os
import random
from math import log, sqrt
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from scipy import special

from exact_ucrl.formulas.elementary import FUNCTIONS
from exact_ucrl.formulas.floats import float_formula
from exact_ucrl.formulas.number import OutsideTheTable

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

POINTS = list(itertools.product([0.0, 0.25, 1.0, 2.5, 7.0, 1e6], [0, 1, 3, 70]))
SETTINGS = SimpleNamespace(c=0.3, weights=np.array([0.5, 0.25]), kind="root", size=np.int64(6))
CALLS = []
COUNT = 0


def read(function):
    return float_formula(function, ["x", "n"], integers=["n"])


def in_python(function, x, n):
    try:
        return float(function(x=x, n=n))
    except (ArithmeticError, ValueError, TypeError, AssertionError):
        return math.nan


@dataclasses.dataclass
class Width:
    scale: float

    @property
    def twice(self):
        return 2 * self.scale

    def __call__(self, x, n):
        return self.twice * self.root(x) + n

    def root(self, x):
        return x**0.5


@functools.cache
def geometric(k):
    return 1 if k == 0 else 0.5**k + geometric(k - 1)


def cases(x, n, *, c=2.0):
    from math import exp

    assert n != 3
    if x < 1:
        return math.inf if n == 0 else exp(-x)
    unused = 1 / (x - 1)  # noqa: F841
    return c / x if 1 < x < 5 and n else -x


FORMULAS = [
    lambda x, n: 460 / 9 * sqrt(x * log(200 * n**2 / 0.1) / n),
    lambda x, n: max(0.3 / n**0.5, math.log(x) / n),
    lambda x, n: min(1, (x - 1) ** 0.5, key=None) if x >= 1 else 0 * math.log(x),
    lambda x, n: 10 ** -int(x) + round(x) + n // 2 + x % 2 + math.log(n + 1, 2),
    lambda x, n: np.sqrt(np.maximum(x, 1)) * np.clip(n, 1.0, 5) * (np.abs(x) > 1),
    lambda x, n: SETTINGS.c * SETTINGS.weights @ [x, n] if SETTINGS.kind == "root" else 0,
    lambda x, n: sum(x**k / math.factorial(k) for k in range(4)) * geometric(20),
    lambda x, n: special.xlogy(x, n + 1) + np.linalg.norm([x, n]) + (x > 1) + 1,
    Width(0.1),
    functools.partial(cases, c=3),
    eval(compile("lambda x, n: sqrt(x) / n", "<stdin>", "eval")),
]


@pytest.mark.parametrize("function", FORMULAS)
def test_it_gives_what_python_gives_and_nan_where_python_raises(function):
    formula = read(function).function
    wanted = [in_python(function, *point) for point in POINTS]
    assert [formula(*point) for point in POINTS] == pytest.approx(wanted, rel=1e-14, nan_ok=True)


def test_numba_compiles_it_to_the_same_function():
    names = [name for name in sorted(FUNCTIONS) if hasattr(np, name)]
    unary = [getattr(np, name) for name in names if getattr(np, name).nin == 1]
    binary = [getattr(np, name) for name in names if getattr(np, name).nin == 2]

    def everything(x, n):
        return sum(f(x) for f in unary) + sum(f(x, n) for f in binary) if n < 9 else cases(x, n)

    compiled = numba.njit(read(everything).function)
    wanted = [in_python(everything, *point) for point in POINTS]
    for point, value in zip(POINTS, wanted, strict=True):
        expected = value if math.isfinite(value) else math.nan
        assert compiled(*point) == pytest.approx(expected, rel=1e-13, nan_ok=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: (3**n + 1) % 2,
        lambda x, n: math.log(2 ** (20 * n) - 2),
        lambda x, n: 1 / (x * 1e308 * 10),
    ],
)
def test_where_floats_cannot_follow_python_there_is_no_number(function):
    assert math.isnan(read(function).function(1.0, 70))


def counts(x, n):
    global COUNT
    COUNT += 1
    return x / COUNT


def swallows(x, n):
    try:
        return math.sin(x)
    except Exception:
        return 0


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x, n: np.random.random() if x == 12345 else 0, "np.random.random"),
        (lambda x, n: random.uniform(0, x), "random.uniform"),
        (lambda x, n: round(0.3 / x, 2), "round"),
        (lambda x, n: float(os.environ["C"]), "os.environ"),
        (lambda x, n: 1 if isinstance(n, int) else 0, "isinstance"),
        (lambda x, n: 1 if np.isscalar(n) else 0, "np.isscalar"),
        (lambda x, n: x * ~(np.abs(x) > 1), "~"),
        (lambda x, n: (np.abs(x) > 1) + (np.abs(x) > 2), "two comparisons"),
        (lambda x, n: np.power(2, n) * x, "integer of numpy's"),
        (lambda x, n: np.maximum(n, 1) ** 12, "integer of numpy's"),
        (lambda x, n: np.array([n, 1])[0] ** 12, "integer of numpy's"),
        (lambda x, n: SETTINGS.size * n**12, "int64"),
        (lambda x, n: sum(1 for k in range(7) if x > k * n), "more than 64 cases"),
        (lambda x, n: CALLS.append(x) or x, "CALLS"),
        (lambda x, n: [1, 2][n], "index"),
        (lambda x, n: np.sqrt(x, out=None), "out"),
        (lambda x, n: np.linalg.norm([[x, 1.0]], 1, (0, 1)), "norm of a matrix"),
        (lambda x, n: x * np.arange(0, 3, 0.5, dtype=int).sum(), "not whole"),
        (counts, "global variable by counts"),
        (swallows, "math.sin"),
    ],
)
def test_what_is_outside_the_table_is_refused_by_name(function, name):
    with pytest.raises(OutsideTheTable, match=name):
        read(function)
    assert (COUNT, CALLS) == (0, [])


def test_the_source_is_equal_exactly_for_equal_formulas(monkeypatch):
    def bonus(x, n):
        return SETTINGS.c / sqrt(x)

    before = read(bonus).source
    assert before == read(lambda x, n: 0.3 / math.sqrt(x)).source
    monkeypatch.setattr(SETTINGS, "c", 0.4)
    assert read(bonus).source != before
