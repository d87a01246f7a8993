from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from tests.awkward import RADII, awkward_rows

LINE = np.abs(np.arange(40) - np.arange(40)[:, None])


@pytest.mark.parametrize("method", ["greedy", "lp", "exact"])
def test_a_step_done_by_hand(method):
    # Both halves first go to state 1, for a cost of 1/2. The rest of the budget moves 1/4 on.
    ball = eu.WassersteinSet([0.5, 0.5, 0], 0.75, LINE[:3, :3])
    step = eu.optimistic_step(ball, [0, 3, 4], method)
    assert step.distribution.astype(float) == pytest.approx([0, 0.75, 0.25], abs=1e-8)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("sense", ["max", "min"])
def test_long_hulls_and_many_rows_agree_with_the_rationals(store, sense):
    generator = np.random.default_rng(0)
    radius = np.resize([0, 1e-9, 0.5, 3, 12, np.inf], 20)
    ball = eu.WassersteinSet(store(awkward_rows(generator, 20, 40)), radius, LINE)
    for values in np.sqrt(np.arange(40)), np.arange(40) / 10, generator.random(40):
        exact = eu.optimistic_step(ball, values, "exact", sense).value.astype(float)
        step = eu.optimistic_step(ball, values, sense=sense)
        assert step.value == pytest.approx(exact, abs=1e-13)
        assert step.distribution @ values == pytest.approx(exact, abs=1e-13)
        # On a line, the distance is the area between the two distribution functions.
        change = (step.distribution - ball.estimate) @ np.triu(np.ones((40, 40)))
        assert (np.abs(change).sum(axis=1) <= radius + 1e-12).all()


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_weights_with_ties_and_long_hulls_agree_with_the_rationals(store):
    generator, ramp = np.random.default_rng(0), np.arange(1, 13)
    estimate, radius = awkward_rows(generator, 18, 12), np.resize([0, 1e-9, 0.5, 3, 9, np.inf], 18)
    for weights in ramp, ramp / 10, 1 + ramp % 3, 10 ** generator.uniform(-9, 3, 12):
        ball = eu.WeightedL1Set(store(estimate), radius, weights)
        for values in np.sqrt(ramp), -np.sqrt(ramp), ramp / 10, ramp % 4, generator.random(12):
            exact = eu.optimistic_step(ball, values, "exact").value.astype(float)
            step = eu.optimistic_step(ball, values)
            assert step.value == pytest.approx(exact, abs=1e-13)
            assert step.distribution @ values == pytest.approx(exact, abs=1e-13)
            assert ball.contains(step.distribution, 1e-14).all()


def test_equal_weights_give_the_l1_ball_in_the_planners():
    mdp, radius = eu.random_mdp(4, 2), np.reshape(RADII, (4, 2))
    plain = eu.extended_value_iteration(eu.L1Set(mdp.transitions, radius), mdp.rewards, 3, "exact")
    for ball in (
        eu.WeightedL1Set(mdp.transitions, radius / 4, [Fraction(1, 4)] * 4),
        eu.WassersteinSet(np.stack([mdp.transitions] * 3), radius, 2 - 2 * np.eye(4)),
    ):
        plan = eu.extended_value_iteration(ball, mdp.rewards, 3, "exact")
        assert (plan.q == plain.q).all() and (plan.models[1].sum(axis=2) == 1).all()
        value = pytest.approx(float(plain.values[0, 0]))
        assert eu.extended_value_iteration(ball, mdp.rewards, 3).values[0, 0] == value
        assert eu.occupancy_problem(ball, mdp.rewards, 3).solve("HIGHS") == value


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ([[0, 1]], r"costs has shape \(1, 2\), not \(2, 2\)"),
        ([[0, -1], [1, 0]], r"costs\[0, 1\] is -1"),
        ([[0, np.inf], [1, 0]], r"costs\[0, 1\] is inf"),
        ([[0, 1], [1, 2]], r"costs\[1, 1\] is 2.0, not 0, the cost of staying"),
    ],
)
def test_bad_costs_are_named(costs, message):
    with pytest.raises(eu.InputError, match=message):
        eu.WassersteinSet([1, 0], 1, costs)


def test_what_a_transport_ball_cannot_be_is_refused():
    with pytest.raises(eu.InputError, match=r"weights\[1\] is 0"):
        eu.WeightedL1Set([1, 0], 1, [1, 0])
    with pytest.raises(eu.InputError, match="every move must cost"):
        eu.WassersteinSet(np.eye(2), 1, np.zeros((2, 2)), known=[[1], [0]])
    with pytest.raises(eu.InputError, match="no radius from counts"):
        eu.WassersteinSet.from_counts(np.eye(2))
