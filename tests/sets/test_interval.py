import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import exact_ucrl as eu

SENSES = ["max", "min"]


@st.composite
def cases(draw):
    """Rows with zeros, points and whole simplices, and values with ties, scaled and shifted."""
    states = draw(st.sampled_from([1, 2, 5, 70]))
    generator = np.random.default_rng(draw(st.integers(0, 999)))
    weights = generator.random((3, states)) * (generator.random((3, states)) < 0.7)
    weights[:, 0] += 0.01
    centre = weights / weights.sum(axis=1, keepdims=True)
    below, above = (
        draw(st.sampled_from([0, 1e-17, 1e-9, 0.01, 0.3, 5]))
        * generator.integers(0, 3, centre.shape)
        for _ in range(2)
    )
    values = generator.integers(0, draw(st.sampled_from([1, 3, 1000])), states)
    values = values * draw(st.sampled_from([1e-9, 0.1, 1e9])) + draw(st.sampled_from([0, 1e6]))
    return np.clip(centre - below, 0, 1), np.clip(centre + above, 0, 1), values


@settings(max_examples=10)
@given(cases())
def test_points_and_bounds_within_rounding_keep_the_contract(case):
    lower, upper, values = case
    forms = (eu.IntervalSet(store(lower), store(upper)) for store in (np.array, sparse.csr_array))
    assert eu.check_set(*forms, values=values).steps == 12


def test_each_interval_has_its_own_width():
    box = eu.IntervalSet([Fraction(3, 10)] * 2, [Fraction(7, 10)] * 2)
    assert eu.optimistic_step(box, [0, 1], "exact").value == Fraction(7, 10)
    assert eu.optimistic_step(box, [0, 1], sense="min").value == pytest.approx(0.3)


def test_float32_bounds_that_miss_one_are_one_distribution():
    point = np.float32([0.1, 0.2, 0.7])
    box = eu.IntervalSet(point, point)
    expected = point.astype(float) @ [0, 1, 2] / point.astype(float).sum()
    for method in "greedy", "lp", "exact":
        assert eu.optimistic_step(box, [0, 1, 2], method).value == pytest.approx(
            expected, abs=1e-15
        )


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_contains_refuses_each_way_of_being_outside(store):
    box = eu.IntervalSet(store([[0.2, 0.1, 0, 0]] * 6), store([[0.6, 0.7, 0.5, 0]] * 6))
    model = [
        [0.6, 0.1, 0.3, 0],
        [0.61, 0.1, 0.29, 0],
        [0.5, 0, 0.5, 0],
        [0.5, 0.2, 0.2, 0.1],
        [0.5, 0.2, 0.2, 0],
        [np.nan, 0.5, 0.5, 0],
    ]
    assert box.contains(model).tolist() == [True] + [False] * 5


def test_bounds_from_counts_are_bernsteins():
    counts = np.zeros((3, 2, 3), int)
    counts[0, 0] = counts[1, 0] = counts[1, 1] = 3000, 1000, 0
    available, known = np.ones((3, 2), bool), np.zeros((3, 2), bool)
    available[1, 0], known[1, 1] = False, True
    box = eu.IntervalSet.from_counts(counts, 0.1, available, known)
    rate = math.log(6 * 3 * 2 * 4000 / 0.1) / 4000
    width = 2 * math.sqrt(0.75 * 0.25 * rate) + 6 * rate
    assert box.lower[0, 0] == pytest.approx([0.75 - width, 0.25 - width, 0])
    assert box.upper[0, 0] == pytest.approx([0.75 + width, 0.25 + width, 6 * rate])
    assert (box.lower[1] == [0, 1, 0]).all() and (box.upper[1] == [0, 1, 0]).all()
    narrow = eu.IntervalSet.from_counts(counts, scale=0)
    assert (narrow.lower[0, 1] == 0).all() and (narrow.upper[0, 1] == 1).all()


@pytest.mark.parametrize("samples", [0, 30, 2000, 10**12])
@pytest.mark.parametrize("sense", SENSES)
def test_sparse_counts_give_the_set_of_dense_counts(samples, sense):
    mdp = eu.random_sparse_mdp(40, 2, 3)
    counts, known = eu.sample_counts(mdp, samples), np.arange(80) == 7
    thin = eu.IntervalSet.from_counts(counts, known=known)
    full = eu.IntervalSet.from_counts(counts.toarray(), known=known)
    values = np.random.default_rng(0).integers(0, 15, 40)
    expected = eu.optimistic_step(full, values, "exact", sense).value
    assert (eu.optimistic_step(thin, values, "exact", sense).value == expected).all()
    step = eu.optimistic_step(thin, values, sense=sense)
    assert step.value == pytest.approx(expected.astype(float), abs=1e-12)
    assert step.distribution @ values == pytest.approx(step.value, abs=1e-12)
    assert thin.contains(step.distribution).all() and full.contains(step.distribution).all()
    assert (thin.contains(mdp.transitions) == ~known).all()


def test_blocks_that_pour_to_different_depths_agree_with_the_exact_step():
    generator = np.random.default_rng(0)
    rows, values = generator.dirichlet(np.ones(200), 70), generator.random(200)
    above = np.repeat([0.5, 0, 0, 0.003, 0.5], 14)[:, None]
    box = eu.IntervalSet(rows / 2, rows + above)
    expected = eu.optimistic_step(box, values, "exact").value.astype(float)
    assert eu.optimistic_step(box, values).value == pytest.approx(expected, abs=1e-14)


def test_sparse_counts_are_never_made_dense():
    mdp = eu.random_sparse_mdp(5000, 2, 3)
    counts = eu.sample_counts(mdp, 1000)
    eu.extended_value_iteration(eu.IntervalSet.from_counts(counts), mdp.rewards, 1).models[0]
    tracemalloc.start()
    eu.extended_value_iteration(eu.IntervalSet.from_counts(counts), mdp.rewards, 2).models[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 2 * 5000  # one byte an entry


def test_the_planner_agrees_with_the_occupancy_lp():
    mdp = eu.riverswim(4)
    box = eu.IntervalSet.from_counts(eu.sample_counts(mdp, 5000))
    value = eu.extended_value_iteration(box, mdp.rewards, 6).values[0, 0]
    assert eu.occupancy_problem(box, mdp.rewards, 6).solve("HIGHS") == pytest.approx(value)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("lower", "upper", "message"),
    [
        ([0.2, 0.6], [0.7, 0.5], r"lower\[0, 1\] is 0.6, above its upper bound 0.5"),
        ([0.2, 0.1], [1.0, 0.0], r"lower\[0, 1\] is 0.1, above its upper bound 0.0"),
        ([0.6, 0.5], [0.7, 0.7], r"lower\[0\] sums to 1.1, so no distribution fits"),
        ([0.0, 0.0], [0.4, 0.5], r"upper\[0\] sums to 0.9"),
        ([0.0, 0.0], [0.0, 0.0], r"upper\[0\] sums to 0"),
        ([-0.1, 0.0], [1.0, 1.0], r"lower\[0, 0\] is -0.1, not a probability"),
        ([0.0, 0.0], [1.0, np.nan], r"upper\[0, 1\] is nan"),
        ([0.0, 0.0], [1.0, np.inf], r"upper\[0, 1\] is inf"),
        ([0.0, 0.0], [40.0, 70.0], r"upper\[0, 0\] is 40.0, not a probability"),
        ([0.0, 0.0], [1.0, 1.0, 1.0], "shape"),
    ],
)
def test_bad_bounds_are_named(store, lower, upper, message):
    with pytest.raises(eu.InputError, match=message):
        eu.IntervalSet(store([lower]), store([upper]))
