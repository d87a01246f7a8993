import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb

from exact_ucrl.claims import Simplex, Vector, exp, log, real, sqrt, variance
from exact_ucrl.inequalities.lemma import Lemma
from exact_ucrl.inequalities.proving import solver
from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.proving.intervals import Intervals
from exact_ucrl.inequalities.proving.prover import Prover
from exact_ucrl.inequalities.proving.tape import Tape
from exact_ucrl.inequalities.real import Exact, unknown
from tests.inequalities.lemmas import as_typed as typed
from tests.inequalities.lemmas import false
from tests.inequalities.lemmas.sharp import LEMMAS


class Unconditional(Exact):
    def require(self, number, signs):
        return True


ROW = {"p": Simplex(3), "v": Vector(3, 0, 1)}
TWO = {"u": Vector(2, -2, -1), "v": Vector(2, -2, -1)}
NAMES = "self-bounding young doubling inverse-roots log-quadratic exp-quadratic bennett"
NAMES += " horizon-factor kl-two-arms popoviciu elliptical-potential pinsker"
QUICK = [lemma for lemma in LEMMAS if lemma.name in NAMES.split()]


@pytest.mark.parametrize("lemma", QUICK, ids=lambda lemma: lemma.name)
def test_a_lemma_is_proved_and_is_refuted_just_past_its_sharp_constant(lemma):
    assert (lemma.check().evidence, lemma.check(broken=True).status) == ("proof", "refuted")


@pytest.mark.parametrize(
    ("left", "right", "ranges", "given"),
    [
        # Monotone or concave on each side of a pole, or of a gap in the range.
        (lambda x: 1 / x, 1, {"x": (-1, 1)}, lambda x: x != 0),
        (lambda x: log(x * x), lambda x: 2 * (x - 1), {"x": (-3, 3)}, lambda x: x != 0),
        (0, lambda x: log(abs(x)) + 9, {"x": (-1, 1)}, lambda x: x != 0),
        (lambda x: 1 / x, lambda x: 1 + 0 * x, {"x": (-1, 2)}, lambda x: x * x > 0.01),
        (-1, lambda x: log(x * x) / 2 + 1 / x - 1, {"x": (-1, 1)}, lambda x: x != 0),
        (0, lambda x: log(x * x) + 1, {"x": (-1, 1)}, lambda x: x != 0),
        # Nearly a square, and a root on the large side.
        (0, lambda x, y: x * x + 2 * x * y + 0.99 * y * y, {"x": (-9, 9), "y": (-9, 9)}, None),
        (lambda y: y, lambda x: sqrt(1 + x * x), {"x": (0, 1), "y": (0.5, 1.01)}, None),
        (lambda x: x, 4.5, {"x": (1, 9)}, lambda x: x <= 3 * log(x)),
        # The least value is approached and not reached.
        (1e-9, lambda x: exp(-x), {"x": (0, float("inf"))}, None),
        (lambda x: sqrt(x * x), lambda x: x, {"x": (-1e-9, 1)}, None),
        (lambda x: exp(x), lambda x: 1 + x + x**2, {"x": (0, 1.7933)}, None),
        (
            lambda v: log(v[0] * v[1]),
            lambda v: v[0] + v[1] - 2,
            {"v": Vector(2, -9, 9)},
            lambda v: v[0] * v[1] > 0,
        ),
    ],
)
def test_no_method_proves_a_false_statement_even_without_samples(left, right, ranges, given):
    assert not false.proved(Lemma(left, right, ranges, given), 600, rounds=2)


SUMS = ["azar-cs", "azar-1/H", "weighted-cs", "lecam", "l1-from-bernstein", "tsallis", "tv-chi2"]
SUMS += ["popoviciu-H", "var-mean"]


def by_outcomes(*statement):
    return Prover(Lemma(*statement), Clock(600)).open[-1].by_outcomes()


def test_a_lemma_about_sums_is_proved():
    assert typed.check(*typed.LEMMAS["hellinger-kl"](1)).holds


@pytest.mark.parametrize("name", SUMS)
def test_outcome_by_outcome_proves_nothing_past_the_sharp_constant(name):
    assert [by_outcomes(*typed.LEMMAS[name](c)) for c in (1, 0.999)] == [True, False]


@pytest.mark.parametrize(
    ("left", "right", "ranges", "given"),
    [
        # The first entries alone are as claimed, so one outcome must not speak for another.
        (lambda v: sum(v), 3, {"v": Vector(3, 0, 2)}, lambda v: v[0] <= 1),
        (lambda v: sum(v), 3, {"v": Vector(3, 0, 2)}, lambda v: min(v) <= 1),
        (
            lambda u, v: u[0] - v[0] + v[1] - u[1],
            0,
            TWO,
            lambda u, v: u[0] <= v[0] and u[1] <= v[1],
        ),
        # The probabilities of a longer simplex do not add up to 1 over a shorter one's outcomes.
        (lambda p, q: sum(q), lambda p: p[0] + p[1], {"p": Simplex(3), "q": Simplex(2)}, None),
        # Only the mean is the best centre, and only for a bound from above.
        (lambda p, v: np.dot(p, (np.array(v) - sum(v)) ** 2), 0.25, ROW, None),
        (lambda p, v: np.dot(p, np.square(v)), lambda p, v: variance(p, v), ROW, None),
        # The root of a product of two negative sums.
        (lambda u, v: sqrt(sum(u) * sum(v)), 0, TWO, None),
    ],
)
def test_outcome_by_outcome_proves_no_false_statement(left, right, ranges, given):
    assert not by_outcomes(left, right, ranges, given)


@pytest.mark.parametrize(
    ("bound", "ends", "expected"), [(1.334, 3, True), (1.3335, 3, False), (9, math.inf, False)]
)
def test_boxes_alone_prove_a_bound_with_room_and_no_other(bound, ends, expected):
    # The largest value up to 3 is 1.33358.
    statement = Lemma(
        lambda x, y: 2 * (x + y) * exp(-x * x - y * y) + log(1 + x * y) / 2,
        bound,
        {"x": (0, ends), "y": (0, ends)},
    )
    (task,) = Prover(statement, Clock(600)).open
    assert task.by_boxes(800 if ends == 3 else 100) == expected


def test_boxes_close_in_on_a_lone_counterexample_among_whole_numbers():
    ranges = {"n": range(1, 60), "m": range(1, 60)}
    (task,) = Prover(Lemma(2, lambda n, m: abs(n * n - 13 * m * m), ranges), Clock(600)).open
    assert not task.by_boxes(800)
    assert task.suspects == [(17, 4)]  # the places of n = 18 and m = 5


def test_random_false_statements_are_not_proved():
    results = [r for r in (false.trial(number, 600, rounds=2) for number in range(6)) if r]
    assert not any(wrongly for _, wrongly, _ in results)
    assert any(likely for *_, likely in results)


@pytest.mark.parametrize("kind", ["exp", "log"])
@pytest.mark.parametrize("order", range(-1, 5))
def test_every_series_bound_given_to_z3_is_true(kind, order):
    for rise in map(arb, np.linspace(-6, 6, 49)):
        bounds = solver._bounds(kind, order, rise, rise.exp())
        assert any(guard >= 0 for guard, _ in bounds)
        assert not any(guard >= 0 and bound < 0 for guard, bound in bounds)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: x * y - (x + Fraction(1, 10)) ** 3 + (x - y) ** 4,
        lambda x, y: (x - y) / (y + Fraction(3, 10)) + abs(x).maximum(y) - (3 * x).floor(),
        lambda x, y: (
            log(x * x + Fraction(1, 10)) * exp(y) - sqrt(abs(y)) + abs(x) ** Fraction(1, 3)
        ),
    ],
)
def test_an_interval_holds_the_exact_value_at_the_corners_of_its_box(formula):
    random = np.random.default_rng(0)
    with Unconditional():
        node = (tape := Tape()).add(formula(unknown(0), unknown(1)))
    for _ in range(60):
        low = random.uniform(-2, 2, 2)
        high = low + random.choice([0, 1e-3, 2], 2)
        corners = [[real(Fraction(x)) for x in corner] for corner in (low, high)]
        least, most = Intervals(tape, list(zip(*corners, strict=True))).span(node)
        for corner in corners:
            assert least == -math.inf or Fraction(least) <= formula(*corner)
            assert most == math.inf or formula(*corner) <= Fraction(most)
