import math
from fractions import Fraction

import pytest

from exact_ucrl import InputError, check_inequality
from exact_ucrl.claims import Sequences, Simplex, Vector, exp, kl, log, sqrt, variance
from exact_ucrl.inequalities.lemma import Lemma
from exact_ucrl.inequalities.search import Search
from tests.inequalities.lemmas import as_typed as typed


def searched(*statement, seed=0):
    """The counterexample that the search finds with no help from the prover."""
    search = Search(lemma := Lemma(*statement), seed)
    assert search.explore(10_000)
    return lemma.reported(search.counterexample.point)


def test_a_small_range_is_checked_at_every_point():
    finding = check_inequality(
        lambda n, m: 2 * n * m, lambda n, m: n * n + m * m + 1, {"n": range(5), "m": [3, 7]}
    )
    assert finding
    assert (finding.evidence, finding.arithmetic) == ("exact on a finite range", "rationals")
    assert (finding.cases, finding.slack, finding.where) == (10, 1, {"n": 3, "m": 3})


def test_a_search_is_never_called_a_proof_and_repeats_with_its_seed():
    sides = (lambda x: math.log(1 + x), lambda x: 2 * x * x + 1, {"x": (-0.9, 3)})
    first, again, other = (
        check_inequality(*sides, cases=100, seed=seed, exact=False) for seed in (0, 0, 1)
    )
    assert (first.status, first.evidence, bool(first)) == ("unrefuted", "random search", False)
    assert first == again != other


def test_a_counterexample_in_a_huge_range_is_the_first_one():
    finding = check_inequality(lambda n: sqrt(n), 1234, {"n": range(10**30)})
    assert not finding
    assert finding.where == {"n": 1234**2 + 1}


def test_a_real_counterexample_has_few_digits():
    finding = check_inequality(lambda x: exp(x), lambda x: 1 + x + x**2, {"x": (0, 2.5432)})
    assert finding.where["x"] in (2, 2.5)


def test_a_counterexample_among_sequences_is_short():
    finding = check_inequality(
        lambda m: sum(m), lambda m: 2 * max(m), {"m": Sequences(range(9), 10)}
    )
    assert len(finding.where["m"]) == 3


def test_sequences_are_all_there():
    lemma = Lemma(0, 0, {"m": Sequences([4, 5], 2)})
    seen = [lemma.point([key])["m"] for key in range(lemma.size)]
    assert seen == [(4,), (5,), (4, 4), (4, 5), (5, 4), (5, 5)]


def test_the_search_closes_in_on_a_narrow_violation():
    where = searched(1e-8, lambda x: (x - 3.14159) ** 2, {"x": (0, 100)})
    assert where["x"] == pytest.approx(3.14159, abs=1e-4)


def test_a_violation_far_below_rounding_is_found():
    finding = check_inequality(lambda n: sqrt(n * n + 1), lambda n: n, {"n": 10**12})
    assert (finding.status, finding.left) == ("refuted", finding.right)


def test_a_violation_below_the_intervals_is_no_pass():
    assert check_inequality(lambda n: 1 + exp(-n), 1, {"n": 1000}).status == "undecided"


def test_rounding_is_no_counterexample():
    assert check_inequality(lambda x: x + 0.2, 0.3, {"x": 0.1}).holds
    rounded = check_inequality(lambda n: sum(1 / 3 for _ in range(n)), lambda n: n / 3, {"n": 7})
    assert rounded.holds


def test_equal_irrational_sides_are_settled_by_algebra():
    assert check_inequality(lambda x: sqrt(x) * sqrt(x), lambda x: x, {"x": [1, 2]}).holds
    assert check_inequality(lambda n: log(n * n), lambda n: 2 * log(n), {"n": range(1, 9)}).holds


def test_a_point_at_which_a_comparison_is_open_is_no_pass():
    def hidden(x):
        try:
            return 10 if x + exp(-1000) > x else 0
        except ArithmeticError:
            return 0

    finding = check_inequality(hidden, 9, {"x": [2]})
    assert (finding.status, finding.where) == ("undecided", {"x": 2})


@pytest.mark.parametrize("seed", range(3))
def test_a_violation_along_the_edge_of_given_is_found(seed):
    x, a, b = searched(
        lambda x: x,
        lambda a, b: 1.95 * b + a**2,
        {"x": (0, 2000), "a": (0, 20), "b": (0, 5)},
        lambda x, a, b: x <= a * sqrt(x) + b,
        seed=seed,
    ).values()
    assert 1.95 * b + a * a < x <= a * math.sqrt(x) + b + 1e-9


@pytest.mark.parametrize(
    ("ranges", "text"),
    [
        ({"x": (1 / 7, math.inf)}, "x in [1/7, ∞)"),
        ({"x": (math.e, 4.5)}, "x in [e, 4.5]"),
        ({"x": Vector(2, -1, 0.1)}, "x in [-1, 0.1]^2"),
        ({"x": Simplex(3)}, "x a distribution on 3 outcomes"),
    ],
)
def test_the_range_is_printed_as_it_was_understood(ranges, text):
    assert text in str(check_inequality(0, 1, ranges))


def test_a_given_that_only_irrational_points_meet_is_not_refused():
    options = {"ranges": {"x": (0, 2)}, "given": lambda x: x * x == 3, "cases": 200}
    statuses = [check_inequality(lambda x: x, top, **options).status for top in (1.74, 1.73)]
    assert statuses == ["holds", "undecided"]


def test_a_violation_on_a_narrow_ridge_far_out_is_found_from_some_seed():
    """About two seeds in five find it, so twenty all miss it with a chance below 1e-4."""
    lemma = Lemma(
        lambda p, n: p * (1 - p) ** n,
        lambda n: 0.999 / (math.e * n),
        {"p": (0, 1), "n": (1, math.inf)},
    )
    searches = (Search(lemma, seed) for seed in range(2, 22))
    found = next(search for search in searches if search.explore(10_000))
    where = lemma.reported(found.counterexample.point)
    assert where["p"] * where["n"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", ["needle", "beyond-floats", "log-vs-tiny"])
def test_a_violation_that_no_random_float_meets_is_found(name):
    finding = typed.check(*typed.HIDDEN[name], cases=200)
    assert finding.status == "refuted"
    assert all(finding.where.values()) and len(str(finding)) < 200


def test_a_violation_where_two_numbers_vanish_in_proportion_is_found():
    where = searched(*typed.LEMMAS["mean-hellinger"](0.999))
    assert min(filter(None, where["p"])) < 0.01


def test_a_power_of_a_huge_whole_number_is_not_written_out():
    assert check_inequality(lambda n: 2 ** math.floor(n), lambda n: 3**n, {"n": 10**30}).holds


def test_holders_inequality_is_proved_entry_by_entry():
    assert check_inequality(
        lambda x, y: sum(a * b for a, b in zip(x, y, strict=True)),
        lambda x, y: sum(map(abs, x)) * max(map(abs, y)),
        {"x": Vector(6), "y": Vector(6)},
    ).holds


@pytest.mark.parametrize(("factor", "status"), [(1, "holds"), (0.999, "refuted")])
def test_a_bound_with_a_logarithm_on_itself_is_solved(factor, status):
    finding = check_inequality(
        lambda x: x,
        lambda a: factor * math.e / (math.e - 1) * a * log(a),
        {"x": (1, math.inf), "a": (3, math.inf)},
        given=lambda x, a: x <= a * log(x),
    )
    assert finding.status == status


def test_kl_and_variance_take_the_edges_of_the_simplex():
    assert kl([0, 1], [0.5, 0.5]).approximate() == pytest.approx(math.log(2))
    assert kl(0.5, 1) == math.inf
    assert variance([0.25, 0.75, 0], [0, 4, 9]) == 3
    finding = check_inequality(lambda p, q: kl(p, q), 1000, {"p": Simplex(2), "q": Simplex(2)})
    assert (finding.status, finding.left) == ("refuted", math.inf)


def test_floats_are_labelled_as_floats():
    sine = check_inequality(lambda x: math.sin(x), lambda x: x, {"x": [0.5, 1]}, exact=False)
    assert (sine.status, sine.evidence) == ("unrefuted", "floats on a finite range")
    assert not check_inequality(lambda x: math.tan(x), lambda x: x, {"x": (0, 1)}, exact=False)


def test_given_excludes_points():
    finding = check_inequality(lambda x: 1 / x, 1, {"x": range(4)}, given=lambda x: x > 0)
    assert (finding.status, finding.cases) == ("holds", 3)


@pytest.mark.parametrize(
    ("left", "ranges", "options", "message"),
    [
        (lambda y: y, {"x": [1]}, {}, "left takes y"),
        (lambda x: 1 / x, {"x": [0]}, {}, "not defined at {'x': 0}"),
        (lambda x: math.sin(x), {"x": [2]}, {}, "exact=False"),
        (lambda x: math.nan, {"x": [2]}, {"exact": False}, "not a finite number"),
        (lambda x: None, {"x": [2]}, {}, "expected a real number"),
        (lambda x: x <= 1, {"x": [2]}, {}, "true or false"),
        (0, {"x": (1, 2, 3)}, {}, "a tuple is an interval"),
        (0, {"x": (2, 1)}, {}, "low < high"),
        (0, {"x": [0, math.inf]}, {}, "an unbounded interval is a tuple"),
        (0, {"x": (0, 10**400)}, {}, "use math.inf"),
        (lambda x: max(2 * x), {"x": Vector(2, 0, 9)}, {}, "np.array"),
        (lambda x: max(x[:1] + x[1:]), {"x": Vector(2, 0, 4)}, {"exact": False}, "np.array"),
        (lambda x: variance(x, x), {"x": Vector(2, 0, 1)}, {}, "do not add up to 1"),
        (lambda x: math.lgamma(x), {"x": (1, 2)}, {}, "math.lgamma"),
        (0, {"x": Vector(0, 0, 1)}, {}, "the length of x is 0"),
        (
            0,
            {"x": (0, 1)},
            {"given": lambda x: x * x > 1},
            r"false at every point of x in \[0, 1\]",
        ),
        (0, {"x": (0, 9)}, {"given": lambda x: exp(x) < 1 + x}, "false at every point"),
        (0, {"x": (0, 1)}, {"given": lambda x: [x > 2]}, "true or false"),
        (0, {"x": Vector(2)}, {"given": lambda x: (a > 2 for a in x)}, "true or false"),
        (0, {"x": (0, 1)}, {"time_limit": -1}, "time_limit is -1"),
        (lambda x: (x - 0.123) / (x - 0.123), {"x": (0, 1)}, {}, "not defined at {'x': 0.123}"),
        (lambda x: 0 * sqrt((x - 0.7) ** 2 - 1e-20), {"x": (0, 1)}, {}, "root of a negative"),
        (0, {"x": range(0)}, {}, "empty"),
        (0, {"x": "1..5"}, {}, "not a finite number"),
        (0, {"x": Sequences((0, 1), 3)}, {}, "a list or range"),
        (0, {}, {}, "ranges must map"),
        (0, {"x": [1]}, {"given": lambda x: x > 1}, "false at every point"),
        (0, {"x": [1]}, {"cases": 0}, "cases is 0"),
        (0, {"x": [Fraction(1, 3)]}, {"tolerance": -1}, "tolerance is -1"),
    ],
)
def test_bad_input_names_its_cause(left, ranges, options, message):
    with pytest.raises(InputError, match=message):
        check_inequality(left, 5, ranges, **options)
