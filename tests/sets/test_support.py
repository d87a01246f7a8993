import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import exact_ucrl as eu


@st.composite
def cases(draw):
    states = draw(st.sampled_from([1, 2, 5, 90]))
    generator = np.random.default_rng(draw(st.integers(0, 999)))
    support = generator.random((3, states)) < draw(st.sampled_from([0.02, 0.6]))
    weights = generator.choice([0, 0.3, 1], support.shape) * support
    weights[range(3), generator.integers(states, size=3)] += 0.1
    values = generator.integers(0, draw(st.sampled_from([1, 3, 1000])), states)
    values = values * draw(st.sampled_from([1e-9, 0.1, 1e9])) + draw(st.sampled_from([0, 1e6]))
    radius = generator.choice([0, 0.1, 0.7, 2, 1e9, math.inf], 3)
    return weights / weights.sum(axis=1, keepdims=True), radius, support | (weights > 0), values


@given(cases(), st.sampled_from(["max", "min"]), st.sampled_from([np.array, sparse.csr_array]))
def test_the_step_is_the_plain_step_on_the_supported_states(case, sense, store):
    estimate, radius, support, values = case
    ball = eu.L1Set(store(estimate), radius, support=store(support))
    expected = [
        eu.optimistic_step(eu.L1Set(row[on], size), values[on], "exact", sense).value
        for row, size, on in zip(estimate, radius, support, strict=True)
    ]
    assert eu.optimistic_step(ball, values, "exact", sense).value.tolist() == expected
    allowed = 1e-12 * np.ptp(values) + 4 * np.spacing(values.max())
    assert np.abs(eu.optimistic_step(ball, values, sense=sense).value - expected).max() <= allowed


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("radius", [0.4, 2])
def test_a_large_value_off_the_support_costs_no_digits(store, radius):
    ball = eu.L1Set(store([[0.5, 0.5, 0]]), radius, support=True)
    expected = min(0.5 + radius / 2, 1) * 1e-30
    assert eu.optimistic_step(ball, [0, 1e-30, 1]).value == pytest.approx([expected], 1e-15, 0)


def test_true_means_the_support_of_the_estimate():
    ball = pickle.loads(pickle.dumps(eu.L1Set(np.array([0.5, 0.5, 0]), 0.4, support=True)))
    assert ball.support.tolist() == [True, True, False]
    assert eu.optimistic_step(ball, [0.0, 1, 9]).distribution == pytest.approx([0.3, 0.7, 0])
    assert not ball.contains([0.4, 0.5, 0.1])


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_counts_put_the_size_of_the_support_in_the_radius(store):
    counts = store([[0, 60, 40], [0, 0, 0], [9, 9, 9]])
    support = store([[0, 1, 1], [1, 0, 1], [1, 1, 1]])
    ball = eu.L1Set.from_counts(counts, 0.1, known=[0, 0, 1], support=support)
    expected = 2 * math.sqrt((2 * math.log(2) + math.log(100 * 101 * 3 / 0.1)) / 200)
    assert ball.radius[0] == pytest.approx(expected)
    best, worst = (eu.optimistic_step(ball, [1, 9, 2], sense=s).value for s in ("max", "min"))
    assert best[1:] == pytest.approx([2, 2]) and worst[1:] == pytest.approx([1, 2])


def test_a_known_support_tightens_the_plan_and_the_occupancy_lp_agrees():
    mdp = eu.riverswim(5, horizon=8)
    counts = eu.sample_counts(mdp, 500)
    ball = eu.L1Set.from_counts(counts, support=mdp.transitions)
    tight, loose = (
        eu.extended_value_iteration(confidence, mdp.rewards, 8).values[0, 0]
        for confidence in (ball, eu.L1Set.from_counts(counts))
    )
    assert eu.backward_induction(mdp).values[0, 0] < tight < loose / 2
    assert eu.occupancy_problem(ball, mdp.rewards, 8).solve("HIGHS") == pytest.approx(tight)


@pytest.mark.parametrize("planner", ["ucbvi", "stationary_ucrl", "relaxation_chain"])
def test_planners_for_the_plain_ball_refuse_a_support(planner):
    with pytest.raises(eu.InputError, match="not one with a support"):
        getattr(eu, planner)(eu.L1Set(np.eye(2), 0.1, support=True), [[0], [1]], 2)


@pytest.mark.parametrize(
    ("counts", "support", "message"),
    [
        ([[1, 1], [0, 1]], [[1, 0], [1, 1]], r"counts\[0, 1\] is above 0, but outside"),
        ([[1, 1], [0, 0]], [[1, 1], [0, 0]], r"support\[1\] allows no successor"),
        ([[1, 1], [0, 1]], [[1, 1], [np.nan, 1]], r"support\[1, 0\] is nan"),
        ([[1, 1], [0, 1]], [1, 1, 1], "support has shape"),
        ([[1, 1], [0, 1]], True, "counts cannot rule one out"),
    ],
)
def test_a_bad_support_is_named(counts, support, message):
    with pytest.raises(eu.InputError, match=message):
        eu.L1Set.from_counts(counts, support=support)
