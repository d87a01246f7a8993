"""A verdict is about the function that the user holds, and comes within the time limit."""

import itertools
import math
from math import inf, sqrt

import numpy as np
import pytest
from scipy import special

from exact_ucrl import InputError, check_inequality
from exact_ucrl.claims import Models, Vector, real
from exact_ucrl.formulas import table
from exact_ucrl.inequalities.proving import clock

UNIT = {"x": (0, 1)}
H, K = 5, 10**10
GAMMA = 0.999999
STORED = 1 / (1 - GAMMA)
SETTINGS = {"H": 5}


def divergence(p, q):
    if np.isscalar(p):
        p, q = [p, 1 - p], [q, 1 - q]
    return np.sum(special.rel_entr(p, q))


def bonus(n):
    return H / sqrt(n)


def sets_a_global(h, n):
    global H
    H = h
    return bonus(n)


def sets_an_item(h, n):
    SETTINGS["H"] = h
    return n


def counting():
    calls = 0

    def left(h):
        nonlocal calls
        calls += 1
        return calls

    return left


def swallows(h):
    try:
        return math.log(h - 2)
    except ValueError:
        return 0


@pytest.mark.parametrize(
    ("left", "ranges", "message"),
    [
        (divergence, {"p": (0.1, 0.4), "q": (0.5, 0.9)}, "np.isscalar"),
        (lambda p: p if hasattr(p, "real") else 0, {"p": (0, 9)}, "hasattr"),
        (sets_a_global, {"h": (1, 100), "n": (1, inf)}, "global variable by sets_a_global"),
        (sets_an_item, {"h": (1, 100), "n": (0, 1)}, "a change to SETTINGS"),
        (counting(), {"h": (1, 100)}, "the variable calls"),
        (bonus, {"H": (1, 100), "n": (1, inf)}, "reads the H = 5 from outside"),
        (lambda H, n: bonus(n), {"H": (1, 100), "n": (1, inf)}, "reads the H = 5 from outside"),
        (swallows, {"h": (1, 3)}, "not defined"),
        (lambda x: np.maximum(0, np.log(x - 1)), {"x": (0, 3)}, "not defined"),
        (lambda x: np.where(x >= 0, np.log(x), 0), UNIT, "not defined"),
    ],
)
def test_what_would_be_misread_is_refused(left, ranges, message):
    with pytest.raises(InputError, match=message):
        check_inequality(left, 5, ranges)
    assert (H, SETTINGS) == (5, {"H": 5})


def test_a_range_that_nothing_takes_is_named():
    assert "no function takes y" in check_inequality(lambda x: x, 1, {**UNIT, "y": (0, 1)}).scope


@pytest.mark.parametrize("right", [10**20, 10**21])
def test_integers_that_wrap_around_give_no_verdict(right):
    finding = check_inequality(lambda x: x * np.sum(np.full(2, K) ** 2), right, UNIT)
    assert finding.status == "undecided"
    assert "2e+20 when read exactly, but Python gives" in finding.note


@pytest.mark.parametrize(
    ("left", "right", "ranges", "given"),
    [
        (lambda x: math.exp(x), 2, UNIT, None),
        (0, lambda x: math.exp(x) - 1, UNIT, None),
        (lambda x: x, 0.5, UNIT, lambda x: math.exp(x) < 2.5),
        (
            lambda v: sum(math.exp(x) for x in v),
            lambda v: 2 * len(v),
            {"v": Vector("n", 0, 1)},
            None,
        ),
    ],
)
def test_a_wrong_entry_in_the_table_gives_no_verdict(monkeypatch, left, right, ranges, given):
    monkeypatch.setitem(table.TABLE["math"], "exp", lambda x: 1 + x if given is None else 2 + x)
    assert check_inequality(left, right, ranges, given=given).status == "undecided"


def test_the_counterexample_is_one_as_it_is_reported():
    finding = check_inequality(lambda x: math.ceil(x), lambda x: 1.9999 * x, {"x": (1, inf)})
    assert math.ceil(x := finding.where["x"]) > 1.9999 * x
    narrow = check_inequality(lambda x: 1 * (1 < x < 1 + 1e-30), 0, {"x": (1, 2)})
    assert 1 < narrow.where["x"] < real(1) + 1e-30


@pytest.mark.parametrize(
    ("left", "ranges"),
    [
        (lambda r: r / (1 - GAMMA), {"r": (0, 1)}),
        (lambda r: r / (1 - 0.999999), {"r": (0, 1)}),
        (lambda r, g: r / (1 - g), {"r": (0, 1), "g": GAMMA}),
    ],
)
def test_the_rounding_of_a_stored_float_refutes_nothing(left, ranges):
    assert check_inequality(left, STORED, ranges, cases=100).status == "unrefuted"
    assert check_inequality(left, 0.99 * STORED, ranges).status == "refuted"


def test_small_integers_are_exact_on_every_python():
    def left(x):
        n = 49
        return x if 1 / n * n == 1 else x - 1

    def factor(x):
        H = 5
        return x * (1 + 1 / H)

    assert check_inequality(left, lambda x: x - 0.5, UNIT).status == "refuted"
    finding = check_inequality(factor, lambda x: 1.2 * x, UNIT)
    assert (finding.status, finding.floats) == ("holds", {})


def harmonic(n):
    total = 0
    for k in range(1, n + 1):
        total += 1 / k
    return total


def endless(x):
    while x >= 0:
        x = x * x + 2
    return x


@pytest.mark.parametrize(
    ("left", "right", "ranges"),
    [
        (harmonic, lambda n: 1 + math.log(n), {"n": range(1, 10**6)}),
        (harmonic, lambda n: 1 + math.log(n), {"n": range(1, 10**4)}),
        (endless, 1, UNIT),
        (
            lambda u, v: np.dot(u, v) ** 2,
            lambda u, v: np.dot(u, u) * np.dot(v, v),
            {"u": Vector(500, 0, 1), "v": Vector(500, 0, 1)},
        ),
        (lambda m: m.rewards.sum(), 10**4, {"m": Models(range(2, 30), range(1, 9), 1)}),
    ],
)
def test_the_time_limit_bounds_the_whole_call(monkeypatch, left, right, ranges):
    """On a clock that moves on by a fixed amount whenever it is read."""
    ticks = itertools.count()
    monkeypatch.setattr(clock, "processor_time", lambda: next(ticks) / 1000)
    assert check_inequality(left, right, ranges, time_limit=1).status in ("unrefuted", "undecided")
    assert next(ticks) < 1100


def test_no_time_limit_is_no_limit():
    assert check_inequality(lambda x: x * x, lambda x: x, UNIT, time_limit=None).holds
