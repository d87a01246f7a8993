import math
from fractions import Fraction

import mpmath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exact_ucrl.claims import exp, log, sqrt
from exact_ucrl.inequalities.real import TooClose, Undefined, real

positive = st.fractions(Fraction(1, 1000), 50, max_denominator=1000)


@given(positive, positive)
def test_an_interval_encloses_the_value_to_fifty_digits(x, y):
    enclosure = exp(x) / sqrt(y) - log(x + y) * real(y) ** Fraction(1, 3) + real(x) ** -1.5
    with mpmath.workdps(120):
        a, b = (mpmath.mpf(z.numerator) / z.denominator for z in (x, y))
        value = mpmath.exp(a) / mpmath.sqrt(b) - mpmath.log(a + b) * mpmath.cbrt(b) + a**-1.5
        digits = Fraction(mpmath.nstr(value, 110))
    assert abs(enclosure - digits) < abs(digits) / 10**50


def test_rational_results_stay_exact():
    assert (sqrt(Fraction(9, 4)) + log(1) + exp(0) + real(0.1) * 10).value == Fraction(7, 2)
    assert (real(7) // 2, real(7) % 2, real(0) ** 0.3, 2 ** real(-2)) == (3, 1, 0, 0.25)


@pytest.mark.parametrize(
    ("square", "sign", "floor"), [(2, 1, 1), (2, -1, -2), (10**40 - 1, 1, 10**20 - 1)]
)
def test_floor_and_ceiling_of_an_interval_are_exact(square, sign, floor):
    assert (math.floor(sign * sqrt(square)), math.ceil(sign * sqrt(square))) == (floor, floor + 1)


@pytest.mark.parametrize("ask", [lambda x: x <= 2, int, lambda x: 1 / (x - 2)])
def test_overlapping_intervals_are_never_ordered(ask):
    with pytest.raises(TooClose):
        ask(sqrt(2) * sqrt(2))


def test_a_computed_float_is_not_taken_for_exact():
    with pytest.raises(TooClose):
        assert real(1 + math.sqrt(2)) < 1 + sqrt(2)


@pytest.mark.parametrize(
    "formula", [lambda: 1 / real(0), lambda: log(0), lambda: sqrt(-1), lambda: real(math.nan)]
)
def test_a_formula_without_a_value_raises(formula):
    with pytest.raises(Undefined):
        formula()


def test_a_huge_power_becomes_an_interval():
    assert 2.718 < (1 + 1 / real(10**9)) ** 10**9 < exp(1)
