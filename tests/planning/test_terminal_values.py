"""Terminal values and reachability, against the same problems with neither."""

from fractions import Fraction

import numpy as np
import pytest

import exact_ucrl as eu
from tests.awkward import awkward_model

METHODS = ["greedy", "lp", "exact"]
# State 0 pays 1 to stay, or 0 to move to an absorbing state that is worth 5 at the end.
STAY_OR_GO = np.eye(2)[[[0, 1], [1, 1]]], [[1, 0], [0, 0]]


@pytest.mark.parametrize("method", METHODS)
def test_staying_once_and_then_leaving_earns_six(method):
    mdp = eu.MDP(*STAY_OR_GO, 2, terminal_values=[0, 5])
    problem, last = (eu.L1Set(mdp.transitions, 0), mdp.rewards, 2), {"terminal_values": [0, 5]}
    plan = eu.extended_value_iteration(*problem, method, **last)
    assert plan.values.astype(float) == pytest.approx(np.array([[6, 5], [5, 5], [0, 5]]))
    assert plan.policy[:, 0].tolist() == [0, 1]
    assert eu.backward_induction(mdp).values[0, 0] == 6
    assert eu.backward_induction(mdp, terminal_values=[0, 0]).values[0, 0] == 2
    assert eu.evaluate_policy(mdp, [1, 0])[0, 0] == 5
    assert eu.evaluate_policy(mdp, probabilities=np.full((2, 2), 0.5))[0, 0] == 4.5
    assert eu.ucbvi(*problem, **last).values[0, 0] == 6
    assert eu.stationary_ucrl(*problem, **last).lower == pytest.approx(6)
    assert eu.occupancy_problem(*problem, **last).solve("HIGHS") == pytest.approx(6)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("sense", ["max", "min"])
def test_terminal_values_are_the_rewards_of_one_more_step(seed, sense):
    estimate, radius, rewards, available = awkward_model(seed)
    balls, terminal = eu.L1Set(estimate, radius, available), 3 * rewards[::-1, 0]
    longer = np.array([rewards] * 3 + [np.tile(terminal[:, None], 3)])
    expected = eu.extended_value_iteration(balls, longer, 4, "exact", sense).values[:4]
    for method in METHODS:
        plan = eu.extended_value_iteration(
            balls, rewards, 3, method, sense, terminal_values=terminal
        )
        if method == "exact":
            assert (plan.values == expected).all()
        else:
            allowed = 1e-7 * np.ptp(longer) + 1e-14 * np.abs(longer).max()
            assert np.abs(plan.values - expected.astype(float)).max() <= allowed


@pytest.mark.parametrize("seed", range(8))
def test_the_chain_holds_with_terminal_values(seed):
    estimate, radius, rewards, available = awkward_model(seed)
    terminal = (-1) ** seed * 9 * rewards[::-1, 0] + seed % 3
    truth = eu.MDP(estimate, rewards, 3, available=available, terminal_values=terminal)
    chain = eu.relaxation_chain(eu.L1Set(estimate, radius, available), rewards, 3, truth)
    assert chain.holds and chain.optimal == eu.backward_induction(truth).values[0, 0]
    assert chain.ucrl.policy.shape == (3, 4) and chain.reference.rows_checked == chain.lp.rows


def test_a_terminal_penalty_that_cannot_be_met_costs_no_digits():
    mdp = eu.random_mdp(4, 2, horizon=6)
    rows = np.pad(mdp.transitions, [(0, 1), (0, 0), (0, 1)])
    rows[4, :, 4] = 1
    wider = eu.MDP(rows, np.pad(mdp.rewards, [(0, 1), (0, 0)]), 6, terminal_values=[0] * 4 + [-1e9])
    found, expected = eu.backward_induction(wider), eu.backward_induction(mdp)
    assert found.values[:, :4] == pytest.approx(expected.values, abs=1e-13)


def test_a_certificate_refuses_terminal_values():
    mdp = eu.MDP(*STAY_OR_GO, 2, terminal_values=[0, 5])
    with pytest.raises(eu.InputError, match="terminal values"):
        eu.certify(eu.L1Set(mdp.transitions, 0.1), mdp.rewards, 2, truth=mdp)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sense", ["max", "min"])
def test_a_goal_counts_once_it_is_met_wherever_it_leads(method, sense):
    estimate, radius, _, available = awkward_model(2)
    plan = eu.reachability(eu.L1Set(estimate, radius, available), [1], 5, sense, method)
    estimate[1], radius[1] = np.eye(4)[1], 0
    absorbing = eu.L1Set(estimate, radius, available), np.zeros((4, 3)), 5, "exact", sense
    expected = eu.extended_value_iteration(*absorbing, terminal_values=np.eye(4)[1]).values
    assert plan.values.astype(float) == pytest.approx(expected.astype(float), abs=1e-8)
    assert (plan.values[:, 1] == 1).all()
    assert isinstance(plan.values[0, 0], Fraction) == (method == "exact")


def test_a_goal_is_a_state_a_list_a_set_or_a_mask():
    river = eu.riverswim(3)
    chance = river.transitions[0, 1, 1] * river.transitions[1, 1, 2]
    for goal in (2, [2], {2}, [False, False, True]):
        assert eu.reachability(river, goal, 2).values[0, 0] == pytest.approx(chance)
    assert not eu.reachability(river, [], 2).values.any()
    for goal in (3, [-1], [0.5], [True], [0, 0, 1], [[2]]):
        with pytest.raises(eu.InputError, match="goal"):
            eu.reachability(river, goal, 2)
