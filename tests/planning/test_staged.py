"""Stage-dependent models, against backward induction written out with one pooled set a step."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl.sets.presets import PRESETS, family_of
from tests.awkward import awkward_rows

H, S, A = 3, 5, 3
AVAILABLE = np.arange(S * A).reshape(S, A) % 4 != 1


def staged_model(thin=False):
    generator = np.random.default_rng(0)
    p = awkward_rows(generator, H * S * A, S).reshape(H, S, A, S)
    given = [sparse.csr_array(step.reshape(-1, S)) for step in p] if thin else p
    rewards = generator.random((H, S, A))
    return eu.MDP(given, rewards, H, available=AVAILABLE, staged=True), p, rewards


def by_hand(backup, rewards, choose=lambda h, q: np.where(AVAILABLE, q, -np.inf).max(axis=1)):
    values = np.zeros(S)
    for h in reversed(range(H)):
        values = choose(h, rewards[h] + np.reshape(backup(h, values), (S, A)))
    return values


@pytest.mark.parametrize("thin", [False, True])
def test_a_known_staged_model_is_planned_and_evaluated(thin):
    mdp, p, rewards = staged_model(thin)
    plan = eu.backward_induction(mdp)
    assert plan.values[0] == pytest.approx(by_hand(lambda h, v: p[h] @ v, rewards))
    assert (eu.evaluate_policy(mdp, plan.policy) == plan.values).all()
    mixed = np.random.default_rng(1).random((H, S, A)) * AVAILABLE
    mixed /= mixed.sum(axis=2, keepdims=True)
    expected = by_hand(lambda h, v: p[h] @ v, rewards, lambda h, q: (q * mixed[h]).sum(axis=1))
    assert eu.evaluate_policy(mdp, probabilities=mixed)[0] == pytest.approx(expected)
    step = mdp.stage(2)
    assert not step.staged and (step.rewards == rewards[2] * AVAILABLE).all()
    assert (step.transitions @ np.eye(S)).reshape(S, A, S)[0, 0] == pytest.approx(p[2, 0, 0])


@pytest.mark.parametrize("thin", [False, True])
@pytest.mark.parametrize("name", PRESETS)
def test_a_staged_set_is_its_steps_in_turn(name, thin):
    mdp, _, rewards = staged_model(thin)
    counts = eu.sample_counts(mdp, 3000)
    confidence = PRESETS[name].from_counts(counts, available=AVAILABLE, support=mdp.transitions)
    assert confidence.staged and confidence.visits.shape == (H, S, A)
    assert confidence.contains(mdp.transitions).all()
    # One step alone has H times fewer rows in its union bound.
    steps = [
        PRESETS[name].from_counts(counts[h], 0.05 / H, AVAILABLE, support=mdp.transitions[h])
        for h in range(H)
    ]
    expected = by_hand(lambda h, v: eu.optimistic_step(steps[h], v, sense="min").value, rewards)
    for method in ["greedy"] + ["lp"] * (not thin) + ["exact"] * (name != "kl"):
        plan = eu.extended_value_iteration(confidence, rewards, H, method, "min")
        assert plan.values[0].astype(float) == pytest.approx(expected, abs=1e-6)
    for h, model in enumerate(plan.models):
        q = rewards[h] + (model @ plan.values[h + 1]).reshape(S, A)
        assert q[AVAILABLE].astype(float) == pytest.approx(plan.q[h][AVAILABLE].astype(float))


@pytest.mark.parametrize("staged", [False, True])
def test_ucbvi_and_the_occupancy_lp_take_rewards_by_step(staged):
    _, p, rewards = staged_model()
    p, radius = (p, np.linspace(0, 0.2, H)[:, None, None]) if staged else (p[0], 0.1)
    balls = eu.L1Set(p, radius, AVAILABLE)
    steps = [balls.stage(h) for h in range(H)]
    expected = by_hand(
        lambda h, v: H * steps[h].radius + steps[h].estimate @ v,
        rewards,
        lambda h, q: np.where(AVAILABLE, np.minimum(q, H), -np.inf).max(axis=1),
    )
    for method in ("greedy", "exact"):
        found = eu.ucbvi(balls, rewards, H, method=method).values[0]
        assert found.astype(float) == pytest.approx(expected)
    value = eu.extended_value_iteration(balls, rewards, H).values[0, 2]
    assert eu.occupancy_problem(balls, rewards, H, 2).solve("HIGHS") == pytest.approx(value)


@pytest.mark.parametrize("make", [eu.L1Set, eu.KLSet, lambda p, _: eu.IntervalSet(p, p)])
def test_a_broadcast_axis_gives_the_plan_of_its_copy(make):
    _, p, rewards = staged_model()
    once, radius = np.broadcast_to(p[1], p.shape), np.linspace(0, 0.4, H)[:, None, None]
    shared, copied = make(once, radius), make(once.copy(), radius)
    assert shared._repeated and not copied._repeated
    for method in ("greedy", "lp"):
        plans = [eu.extended_value_iteration(c, rewards, H, method) for c in (shared, copied)]
        assert plans[0].q == pytest.approx(plans[1].q, abs=1e-6)
    steps = [eu.optimistic_step(c, np.arange(S)) for c in (shared, copied)]
    assert steps[0].value == pytest.approx(steps[1].value)
    assert steps[0].distribution == pytest.approx(steps[1].distribution)


def test_a_broadcast_axis_is_stored_once():
    pooled, steps = eu.random_mdp(100, 2, horizon=500), (500, 100, 2)
    p = np.broadcast_to(pooled.transitions, (*steps, 100))
    tracemalloc.start()
    mdp = eu.MDP(p, np.broadcast_to(pooled.rewards, steps), 500, staged=True)
    sets = eu.L1Set(mdp.transitions, 0.1), eu.IntervalSet(p, p)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < p.nbytes / 10 and all(confidence.staged for confidence in sets)
    assert mdp.stage(7).rows is mdp.stage(0).rows
    assert eu.backward_induction(mdp).values == pytest.approx(eu.backward_induction(pooled).values)


def test_sparse_steps_may_be_stacked():
    mdp, p, rewards = staged_model()
    stacked = eu.MDP(sparse.coo_array(p.reshape(-1, S)), rewards, H, 0, AVAILABLE, staged=True)
    assert eu.backward_induction(stacked).q == pytest.approx(eu.backward_induction(mdp).q)


def test_staged_says_which_axis_of_the_rewards_is_the_step():
    p, rewards = np.full((2, 2, 2), 0.5), np.arange(8.0).reshape(2, 2, 2)
    assert eu.backward_induction(eu.MDP(p, rewards, 2, staged=True)).values[0].tolist() == [7, 9]
    assert eu.MDP(p, rewards, 2).rewards.tolist() == [[0.5, 2.5], [4.5, 6.5]]


def test_fractions_stay_exact_in_each_step():
    p = np.array([[[[Fraction(1, 3), Fraction(2, 3)]]] * 2, [[[1, 0]]] * 2], dtype=object)
    step = eu.optimistic_step(eu.L1Set(p, Fraction(1, 7)).stage(0), [0, 1], "exact")
    assert step.value[0, 0] == Fraction(2, 3) + Fraction(1, 14)


def test_a_mix_up_of_staged_and_pooled_is_named():
    mdp, p, rewards = staged_model()
    balls = eu.L1Set(p, 0.1)
    for call, message in [
        (lambda: eu.MDP(p, rewards, H), "pass staged=True"),
        (lambda: eu.MDP(p[0], rewards, H), "pass staged=True"),
        (lambda: eu.MDP(p, rewards, 4, staged=True), "staged for 3 steps, but the horizon is 4"),
        (lambda: eu.MDP(p, rewards[1:], H, staged=True), r"not \(5, 3\) or \(3, 5, 3\)"),
        (lambda: eu.MDP(p * [[[[1]]], [[[2]]], [[[1]]]], rewards, H, staged=True), r"\[1, 0, 0\]"),
        (lambda: mdp.confidence_set(eu.sample_counts(mdp, 9)[0]), "a staged model needs"),
        (lambda: eu.extended_value_iteration(balls, rewards[0], 2), "staged for 3 steps"),
        (lambda: eu.gain_problem(balls, rewards[0]), "the set is staged"),
        (lambda: eu.discounted_value_iteration(balls, rewards[0], 0.9), "staged"),
        (lambda: eu.gain_problem(balls.stage(0), rewards), "rewards has shape"),
        (lambda: eu.optimal_gain(mdp), "staged"),
        (lambda: eu.diameter(mdp), "staged"),
    ]:
        with pytest.raises(eu.InputError, match=message):
            call()


@pytest.mark.parametrize("name", ["l1", "support", "bernstein", "chernoff", "kl"])
@pytest.mark.parametrize("staged_model", [False, True])
@pytest.mark.parametrize("staged_counts", [False, True])
def test_a_model_makes_any_preset_set_from_its_counts(name, staged_model, staged_counts):
    river = eu.riverswim(horizon=3)
    by_step = eu.MDP(river.transitions, river.rewards, 3, staged=True)
    counts = eu.sample_counts(by_step if staged_counts else river, 200)
    C = (by_step if staged_model else river).confidence_set(counts, confidence=name)
    assert C.staged == staged_counts and C.contains(river.transitions).all()
    assert family_of(C) == PRESETS[name].family
    jump = eu.optimistic_step(C.stage(0), np.arange(6) == 5).value[0]
    assert (jump == 0).all() == (name == "support")
