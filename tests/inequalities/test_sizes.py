"""Lemmas about vectors and sums of any length, and about all models of some sizes."""

# ruff: noqa: B905

import itertools
from math import inf, log, sqrt

import numpy as np
import pytest

from exact_ucrl import InputError, check_inequality
from exact_ucrl.claims import Models, Simplex, Vector, summation
from exact_ucrl.inequalities.lemma import Lemma
from tests.inequalities.lemmas import every_size
from tests.inequalities.lemmas.as_typed import check
from tests.inequalities.lemmas.false import proved_for_every_length

UNITS = {"v": Vector("n", 0, 1)}
NAMES = "span-holder cauchy-schwarz-squared popoviciu inverse-roots harmonic"


@pytest.mark.parametrize("name", NAMES.split())
def test_a_lemma_is_proved_for_every_length_and_refuted_past_its_constant(name):
    true, false = (check(*every_size.LEMMAS[name](c)) for c in (1, 0.999))
    assert (true.status, true.evidence, false.status) == ("holds", "proof", "refuted")


def by_a_loop(v):
    total = 0
    for x in v:
        total += x
    return total


def with_a_counter(v):
    count = 0

    def term(x):
        nonlocal count
        count += 1
        return x if count > 1000 else 0

    return sum(term(x) for x in v)


def with_a_list(v):
    seen = []
    return sum(len(seen.append(x) or seen) // 1000 for x in v)


def used_twice(v):
    pairs = zip(v, v)
    return sum(x for x, _ in pairs) - sum(x for x, _ in pairs)


def changed_later(v):
    c = 0
    terms = zip(v, (c for _ in v))
    c = 1
    return sum(y for _, y in terms)


def changed_in_place(v):
    first = second = np.array(v)
    first += 1
    return second.max()


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (by_a_loop, 1),
        (with_a_counter, 0),
        (with_a_list, 0),
        (used_twice, 0),
        (changed_later, 0),
        (changed_in_place, 1),
        (lambda v: len([x for x in v]), 1),
        (lambda v: len([x for x in v if x > 0.5]), lambda v: sum(v) * 1.9),
        (lambda v: sum(x for x in v for _ in range(2)), lambda v: sum(v)),
        (lambda v: sum(x for _ in range(2) for x in v), lambda v: sum(v)),
        (lambda v: sum(itertools.accumulate(v)), lambda v: sum(v)),
        (lambda v: sum(sum(abs(x - y) for y in v) for x in v), 0),
        (lambda v: sum(abs(v[i] - v[0]) for i in range(len(v))), 0),
        (lambda v: sum(abs(v[i] - v[i - 1]) for i in range(len(v))), 0),
        (lambda v: sum(v), lambda v: sum(x for x, _ in zip(v, range(1000)))),
        (lambda v: sum(v), lambda v: np.sum(v, -1) - 0.5),
        (lambda v: sum(1 for _ in v), 10**6),
        (lambda v: max(v) - min(v), 0),
        (lambda v: max(2 * list(v)), lambda v: 2 * max(v) - 2 * min(v)),
    ],
)
def test_one_entry_never_passes_for_all(left, right):
    assert not proved_for_every_length(Lemma(left, right, UNITS), 600)


@pytest.mark.parametrize(
    ("left", "right", "ranges"),
    [
        # The base fails, the step fails, and the hypothesis has no value on the way.
        (lambda n: summation(lambda k: 1, 1, n), lambda n: n - 1, {"n": range(1, 10**9)}),
        (lambda n: summation(lambda k: k, 1, n), lambda n: 10**6 * n, {"n": range(1, 10**9)}),
        (lambda n: summation(lambda k: k, 1, n), lambda n: sqrt(n - 99), {"n": range(99, 10**9)}),
        # Between whole numbers, and where the sum is empty.
        (lambda x: x, lambda x: summation(lambda k: 1, 1, x), {"x": (1, inf)}),
        (lambda n: summation(lambda k: 1, 1, n), lambda n: n, {"n": range(-5, 10**9)}),
        # An inner sum that may be empty, and one whose length is the outer one's index.
        (
            lambda v, m: sum(x * summation(lambda k: k, 1, m) for x in v),
            lambda v, m: sum(x * summation(lambda k: k, 1, m) for x in v) + m,
            {**UNITS, "m": range(-5, 10**9)},
        ),
        (
            lambda n: summation(lambda k: k * summation(lambda j: j, 1, k), 1, n),
            lambda n: n * summation(lambda k: summation(lambda j: j, 1, k), 1, n) / 2 * (n + 1) / n,
            {"n": range(1, 10**9)},
        ),
        # Lengths of different names differ.
        (lambda u: sum(u), lambda v: len(v), {"u": Vector("m", 0, 1), **UNITS}),
        # A term has no value at some entry.
        (lambda p: sum(log(x) for x in p), 0, {"p": Simplex("n")}),
    ],
)
def test_induction_and_sums_prove_no_false_statement(left, right, ranges):
    assert not proved_for_every_length(Lemma(left, right, ranges), 600)


def test_the_search_grows_the_length():
    finding = check(*every_size.HIDDEN["long-vector"])
    assert (finding.status, len(finding.where["v"]) > 36) == ("refuted", True)


def test_short_of_every_size_the_finding_says_up_to_which():
    finding = check_inequality(by_a_loop, lambda n: n, UNITS, cases=200)
    assert (finding.status, finding.proved_up_to) == ("unrefuted", {"n": 12})
    assert "proved up to n = 12" in str(finding) and "every point" not in str(finding)
    assert "one by one" in finding.note
    assert check_inequality(by_a_loop, lambda n: n, {**UNITS, "n": range(1, 5)}, cases=200).holds


def test_a_sum_that_induction_does_not_reach_is_proved_up_to_some_end():
    finding = check_inequality(
        lambda n: summation(lambda k: 1 / k**2, 1, n), 2, {"n": range(1, 10**9)}, cases=10
    )
    assert (finding.status, finding.proved_up_to) == ("unrefuted", {"n": 12})


@pytest.mark.parametrize("name", ["value-difference", "total-variance"])
def test_an_identity_is_proved_for_all_small_models(name):
    true, false = (check(*every_size.LEMMAS[name](c), cases=200) for c in (1, 0.999))
    assert (true.status, false.status) == ("holds", "refuted")


def test_the_variance_of_the_return_is_not_at_most_the_horizon():
    model = check(*every_size.HIDDEN["variance-of-return"], seed=1).where["m"]
    assert every_size.variance_of_return(model) > model.horizon
    assert np.allclose(model.transitions.sum(axis=-1).astype(float), 1)


def test_equal_checks_both_directions():
    ranges = {"m": Models(states=2, actions=2, horizon=1), "policy": Simplex("actions")}
    total = lambda m, policy: (policy @ m.transitions[0]).sum()  # noqa: E731
    assert check_inequality(total, 1, ranges, equal=True, cases=50).holds
    assert check_inequality(total, 2, ranges, equal=True).status == "refuted"


@pytest.mark.parametrize(
    ("ranges", "given", "message"),
    [
        ({"m": Models(2, 1, 3), "other": Models(3, 1, 3)}, None, "the size states is both"),
        ({"m": Models(range(3), 1, 1)}, None, "the size states is range"),
        ({**UNITS, "n": (1, 5)}, None, "the size n is"),
        (UNITS, lambda v: max(v) > 1, "false at every point"),
    ],
)
def test_bad_sizes_are_refused(ranges, given, message):
    with pytest.raises(InputError, match=message):
        check_inequality(0, 1, ranges, given=given, cases=100)
