import itertools
from fractions import Fraction

import numba
import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from tests.awkward import awkward_model


def test_riverswim_has_its_known_optimal_value():
    mdp = eu.riverswim()
    plan = eu.backward_induction(mdp)
    assert plan.values[0, 0] == pytest.approx(3.3972639591508393, rel=1e-14)
    assert (plan.values.shape, plan.q.shape, plan.policy.shape) == ((21, 6), (20, 6, 2), (20, 6))
    assert eu.evaluate_policy(mdp, [0] * 6)[0, 0] == pytest.approx(0.1)


def test_backward_induction_equals_the_best_of_all_policies():
    mdp = eu.random_mdp(2, 2, seed=1, horizon=3)
    policies = np.reshape(list(itertools.product([0, 1], repeat=6)), (-1, 3, 2))
    best = np.max([eu.evaluate_policy(mdp, policy)[0] for policy in policies], axis=0)
    assert eu.backward_induction(mdp).values[0] == pytest.approx(best, rel=1e-14)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("sense", ["max", "min"])
def test_all_methods_and_storages_give_one_plan(seed, sense):
    estimate, radius, rewards, available = awkward_model(seed)
    balls = eu.L1Set(estimate, radius, available)
    thin = eu.L1Set(sparse.csr_array(estimate.reshape(12, 4)), radius, available)
    exact = eu.extended_value_iteration(balls, rewards, 5, "exact", sense).values.astype(float)
    rounding = 20 * np.spacing(np.abs(exact).max())
    for given, method, tolerance in [
        (balls, "greedy", 1e-12),
        (thin, "greedy", 1e-12),
        (balls, "lp", 1e-8),
    ]:
        plan = eu.extended_value_iteration(given, rewards, 5, method, sense)
        assert np.abs(plan.values - exact).max() <= tolerance * 5 * np.ptp(rewards) + rounding
        assert (np.isneginf(plan.q) == ~available).all()
        assert available[np.arange(4), plan.policy].all()


@pytest.mark.parametrize("seed", [0, 4, 6])
def test_the_occupancy_lp_finds_the_extended_value(seed):
    estimate, radius, rewards, available = awkward_model(seed)
    balls, start = eu.L1Set(estimate, radius, available), [0.5, 0, 0.25, 0.25]
    for horizon in (1, 4):
        value = eu.extended_value_iteration(balls, rewards, horizon).values[0] @ start
        problem = eu.occupancy_problem(balls, rewards, horizon, start)
        assert problem.solve(solver="HIGHS") == pytest.approx(value, abs=1e-7)


def test_the_plans_models_give_its_q():
    mdp = eu.riverswim(horizon=8)
    plan = eu.extended_value_iteration(
        mdp.confidence_set(eu.sample_counts(mdp, 500)), mdp.rewards, 8
    )
    assert len(plan.models) == 8
    for h, model in enumerate(plan.models):
        assert mdp.rewards + model @ plan.values[h + 1] == pytest.approx(plan.q[h])


@pytest.mark.parametrize("method", ["greedy", "exact"])
@pytest.mark.parametrize("samples", [0, 1000, 10**6])
def test_ucbvi_is_the_lectures_formula_in_any_units(method, samples):
    mdp = eu.random_mdp(4, 2, horizon=6)
    balls = mdp.confidence_set(eu.sample_counts(mdp, samples))
    values = np.zeros(4)
    for _ in range(6):
        q = np.minimum(mdp.rewards + 6 * balls.radius + balls.estimate @ values, 6)
        values = q.max(axis=1)
    assert eu.ucbvi(balls, mdp.rewards, 6, method=method).q[0].astype(float) == pytest.approx(q)
    moved = eu.ucbvi(balls, 8 * mdp.rewards - 3, 6, reward_range=(-3, 5), method=method)
    assert moved.q[0].astype(float) == pytest.approx(8 * q - 18)


def test_threads_change_no_bit(monkeypatch):
    for mdp in (eu.random_sparse_mdp(30_001, 4, 10), eu.random_mdp(601, 3)):
        balls, plans = eu.L1Set(mdp.transitions, 0.3), []
        for threads in (1, 3):
            monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
            plans.append(eu.extended_value_iteration(balls, mdp.rewards, 4))
        monkeypatch.undo()
        assert (plans[0].q == plans[1].q).all()
        model, values = plans[0].models[0], plans[0].values[1]
        assert np.allclose((model @ values).ravel(), (plans[0].q[0] - mdp.rewards).ravel())


def test_bad_plans_are_refused():
    mdp = eu.MDP(np.ones((1, 2, 1)), [[0, 1]], 2, available=[[1, 0]])
    balls = eu.L1Set(mdp.transitions, 1)
    for call, message in [
        (lambda: eu.evaluate_policy(mdp, [[0], [1]]), r"policy\[1, 0\] is 1"),
        (lambda: eu.evaluate_policy(mdp, [-1]), r"policy\[0\] is -1"),
        (lambda: eu.extended_value_iteration(balls, mdp.rewards, 0), "horizon is 0"),
        (lambda: eu.extended_value_iteration(balls, mdp.rewards, 10**12), "would need"),
        (lambda: eu.extended_value_iteration(mdp, mdp.rewards, 2), "expected a confidence set"),
        (lambda: eu.ucbvi(balls, [0, 1], 2), "rewards has shape"),
    ]:
        with pytest.raises(eu.InputError, match=message):
            call()


def test_a_policy_that_uses_few_of_many_actions_is_evaluated_to_the_last_bit():
    for mdp in (eu.random_mdp(40, 30), eu.random_sparse_mdp(300, 30, 3)):
        plan = eu.backward_induction(mdp)
        assert (eu.evaluate_policy(mdp, plan.policy) == plan.values).all()


@pytest.mark.parametrize("sense", ["max", "min"])
def test_the_plan_in_integers_is_that_of_one_exact_step_at_a_time(sense):
    estimate, radius, rewards, available = awkward_model(4)
    thirds = np.array([Fraction(1, 3), Fraction(1, 7), 0, Fraction(11, 21)]) + 0 * estimate.astype(
        int
    )
    for confidence in (
        eu.L1Set(estimate, radius, available),
        eu.L1Set(estimate, radius, available, support=estimate + np.eye(4)[0]),
        eu.IntervalSet(estimate / 3, np.minimum(estimate + 0.1, 1), available),
        eu.IntervalSet(thirds / 2, thirds + Fraction(1, 10), available),
    ):
        plan = eu.extended_value_iteration(confidence, rewards, 9, "exact", sense)
        exact = np.vectorize(Fraction)(rewards)
        for h, model in enumerate(plan.models):  # which the solver for one row finds
            q = np.where(available, exact + model @ plan.values[h + 1], -np.inf)
            assert (q == plan.q[h]).all() and (q.max(axis=1) == plan.values[h]).all()
            assert (q.argmax(axis=1) == plan.policy[h]).all()
        assert {type(value) for value in plan.values.flat} == {Fraction}


@pytest.mark.parametrize("method", ["greedy", "lp", "exact"])
@pytest.mark.parametrize("sense", ["max", "min"])
def test_a_forbidden_action_and_the_trap_behind_it_change_no_value(method, sense):
    mdp, penalty = eu.random_mdp(4, 2, seed=3, horizon=6), -1e9
    p, rewards = np.zeros((5, 3, 5)), np.full((5, 3), penalty)
    p[:4, :2, :4], rewards[:4, :2] = mdp.transitions, mdp.rewards
    p[:, 2, 4] = p[4, :, 4] = 1
    pairs = [
        (eu.L1Set(model, 0.2, support=True), eu.IntervalSet(0.9 * model, model**0.5))
        for model in (p, mdp.transitions)
    ]
    for with_trap, without in zip(*pairs, strict=True):
        found = eu.extended_value_iteration(with_trap, rewards, 6, method, sense).values
        expected = eu.extended_value_iteration(without, mdp.rewards, 6, sense=sense).values
        tolerance = 1e-7 if method == "lp" else 1e-13
        assert found[:, :4].astype(float) == pytest.approx(expected, abs=tolerance)
        assert float(found[0, 4]) == pytest.approx(6 * penalty)
    optimal = eu.backward_induction(eu.MDP(p, rewards, 6)).values[:, :4]
    assert optimal == pytest.approx(eu.backward_induction(mdp).values, abs=1e-13)


def test_a_penalty_that_must_be_risked_still_counts():
    p = [[[1 - 1e-12, 1e-12]], [[0, 1]]]
    assert eu.backward_induction(eu.MDP(p, [[1], [-1e9]], 2)).values[0, 0] == pytest.approx(1.999)


def test_a_penalty_changes_neither_the_occupancy_lps_nor_ucbvi_on_a_given_range():
    mdp = eu.random_mdp(4, 3, seed=5)
    allowed = np.arange(12).reshape(4, 3) % 5 > 0
    rewards = np.where(allowed, mdp.rewards, -1e9)
    every, some = eu.L1Set(mdp.transitions, 0.02), eu.L1Set(mdp.transitions, 0.02, allowed)
    value = eu.extended_value_iteration(some, mdp.rewards, 5).values[0, 0]
    assert eu.occupancy_problem(every, rewards, 5).solve("CLARABEL") == pytest.approx(value)
    gain = eu.gain_problem(some, mdp.rewards).solve("HIGHS")
    assert eu.gain_problem(every, rewards).solve("CLARABEL") == pytest.approx(gain)
    bounded = eu.ucbvi(every, rewards, 5, reward_range=(0, 1))
    assert (bounded.values == eu.ucbvi(some, mdp.rewards, 5).values).all()


def test_rewards_too_large_to_plan_with_are_refused_at_once():
    with pytest.raises(eu.InputError, match=r"rewards\[0, 0\] is 1e\+280"):
        eu.MDP([[[1]]], [[1e280]], 20)
    plan = eu.extended_value_iteration(eu.L1Set([[[1]]], 0.1), [[1e250]], 20)
    assert plan.models[0].tolist() == [[[1]]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either policy"),
        ({"policy": [0], "probabilities": [[1, 0, 0]]}, "either policy"),
        ({"policy": [[1, 0, 0]]}, "as probabilities="),
        ({"probabilities": [1, 0, 0]}, "probabilities has shape"),
        ({"probabilities": [[0.5, 0.4, 0]]}, r"probabilities\[0\] sums to 0.9"),
        ({"probabilities": [[1.5, -0.5, 0]]}, r"probabilities\[0, 1\] is -0.5"),
        ({"probabilities": [[0.5, 0, 0.5]]}, "lacks that action"),
    ],
)
def test_a_bad_stochastic_policy_is_named(given, message):
    mdp = eu.MDP(np.ones((1, 3, 1)), [[0, 1, 2]], 2, available=[[1, 1, 0]])
    with pytest.raises(eu.InputError, match=message):
        eu.evaluate_policy(mdp, **given)


@pytest.mark.parametrize("method", ["greedy", "exact"])
def test_a_plan_prints_its_first_step_and_gives_a_table(method):
    plan = eu.extended_value_iteration(eu.L1Set([[[1], [1]]], 0), [[0.25, 0.5]], 3, method)
    assert str(plan).split()[-3:] == ["0", "1.5", "1"]
    rows = plan.to_frame().reset_index().to_dict("list")
    assert rows == {"step": [0, 1, 2], "state": [0] * 3, "value": [1.5, 1, 0.5], "action": [1] * 3}
