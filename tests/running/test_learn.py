import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.learning import bounds
from exact_ucrl.running import batches


def spread_start(horizon=4, shift=0, stretch=1):
    model = eu.random_mdp(3, 2, seed=1)
    ends = (shift, shift + stretch)
    rewards = shift + stretch * model.rewards
    return eu.MDP(model.transitions, rewards, horizon, [0.5, 0.2, 0.3], reward_range=ends)


@pytest.mark.parametrize("rewards", ["known", "random"])
@pytest.mark.parametrize("agent", ["ucrl-extended", "ucrl", "ucbvi", "psrl"])
def test_the_terms_of_the_proof_add_up(agent, rewards):
    run = eu.learn(spread_start(), agent, 300, rewards=rewards, trace=True)
    trace = run.trace
    same = {"atol": 1e-10, "rtol": 0}
    np.testing.assert_allclose(
        np.cumsum(trace.term_i + trace.term_ii + trace.xi), run.regret, **same
    )
    np.testing.assert_allclose(np.cumsum(trace.term_i + trace.term_ii), run.expected_regret, **same)
    next_gaps = np.pad(trace.gaps[:, 1:], [(0, 0), (0, 1)])
    np.testing.assert_allclose(trace.gaps, trace.model_error + next_gaps + trace.eta, **same)
    np.testing.assert_allclose(trace.gaps[:, 0], trace.term_ii, **same)
    np.testing.assert_allclose(trace.radii.sum(axis=1), trace.term_iv, **same)
    for name in "term_i", "term_ii", "term_iii", "term_iv", "model_error", "eta":
        each = getattr(trace, name).reshape(300, -1).sum(axis=1)
        np.testing.assert_allclose(run.terms[name], each.cumsum(), **same)
    assert trace.covered.all() and not run.terms["uncovered"].any()
    assert agent == "psrl" or trace.term_i.max() <= 1e-6
    assert np.abs(trace.eta).max() > 1e-3


def test_regret_is_that_of_the_episodes_and_of_their_exact_evaluation():
    mdp = spread_start()
    run = eu.learn(mdp, "ucbvi", 200, scale=0.1, trace=True)
    states, actions = run.trace.states, run.trace.actions
    optimal = eu.backward_induction(mdp).values[0, states[:, 0]]
    earned = mdp.rewards[states[:, :-1], actions].sum(axis=1)
    assert run.regret == pytest.approx(np.cumsum(optimal - earned))
    assert run.worst_regret == pytest.approx(np.cumsum(optimal - 4 * mdp.rewards.min()))
    agent, worth, policies = eu.Agent(mdp, "ucbvi", scale=0.1), [], set()
    for path, taken in zip(states, actions, strict=True):
        agent.act(path[0])
        policies.add(agent.policy.tobytes())
        worth.append(eu.evaluate_policy(mdp, agent.policy)[0, path[0]])
        for h in range(4):
            agent.observe(path[h], taken[h], 0, path[h + 1])
        agent.end_episode()
    assert run.expected_regret == pytest.approx(np.cumsum(optimal - worth))
    assert len(policies) > 5


def test_the_simulator_draws_from_the_model():
    mdp = spread_start()
    trace = eu.learn(mdp, "ucbvi", 20_000, rewards="random", trace=True).trace
    assert np.bincount(trace.states[:, 0]) / 20_000 == pytest.approx(mdp.start, abs=0.012)
    for s, a in np.ndindex(3, 2):
        here = (trace.states[:, :-1] == s) & (trace.actions == a)
        noise = 2 / np.sqrt(here.sum())
        seen = np.bincount(trace.states[:, 1:][here], minlength=3) / here.sum()
        assert seen == pytest.approx(mdp.transitions[s, a], abs=noise) and noise < 0.1
        assert trace.rewards[here].mean() == pytest.approx(mdp.rewards[s, a], abs=noise)
    assert set(trace.rewards.ravel()) == {0, 1}


def test_a_run_depends_on_its_seed_and_not_on_batches_thinning_or_tracing(monkeypatch):
    mdp, heard = eu.riverswim(), []
    full = eu.learn(mdp, "psrl", 500, seed=7, trace=True)
    monkeypatch.setattr(batches, "_MOST_NUMBERS", 64)
    thin = eu.learn(mdp, "psrl", 500, seed=7, record=20, progress=heard.append)
    picked = eu.learn(mdp, "psrl", 500, seed=7, record=[300, 2], trace=True)
    assert len(thin.times) == 20 and thin.times[-1] == sum(heard) == 500 and max(heard) <= 3
    assert np.array_equal(thin.regret, full.regret[thin.times - 1])
    assert picked.times.tolist() == [2, 300, 500]
    assert np.array_equal(picked.trace.eta, full.trace.eta[[1, 299, 499]])
    assert np.array_equal(picked.terms["eta"], full.terms["eta"][[1, 299, 499]])
    assert eu.learn(mdp, "psrl", 500, seed=8).regret[-1] != full.regret[-1]


def test_extended_ucrl_stays_below_a_bound_that_greedy_passes():
    mdp, episodes = eu.load_mdp("trap"), 200_000
    run = eu.learn(mdp, "ucrl-extended", episodes, record=[episodes // 100])
    bound = run.bounds["B"]
    never_learns = eu.learn(mdp, "greedy", 100, ties="first").regret[-1] / 100 * episodes
    assert bound.vacuous.tolist() == [True, False]
    assert run.regret[-1] < bound.values[-1] < never_learns
    assert run.expected_regret[1] < 10 * run.expected_regret[0]  # slower than a square root


def test_extended_ucrl_learns_frozen_lake():
    mdp = eu.load_mdp("gym:FrozenLake-v1")
    run = eu.learn(mdp, "ucrl-extended", 300_000, record=[1000, 290_000])
    optimal = eu.backward_induction(mdp).values[0, 0]
    assert run.expected_regret[0] / 1000 > 0.7 * optimal
    assert np.diff(run.expected_regret)[-1] / 10_000 < 0.25 * optimal
    assert not run.counts[-1].any()  # the end state is never counted


@pytest.mark.parametrize("rewards", ["known", "deterministic", "random"])
def test_the_trap_holds_greedy_for_ever_and_optimism_not_at_all(rewards):
    mdp = eu.load_mdp("trap")
    greedy = eu.learn(mdp, "greedy", 2000, rewards=rewards, ties="first")
    assert greedy.expected_regret == pytest.approx(17 * greedy.times)
    assert eu.learn(mdp, "ucrl-extended", 2000, rewards=rewards).expected_regret[-1] < 300


def test_deep_sea_has_one_path_that_pays_and_it_takes_optimism_to_find():
    mdp = eu.load_mdp("deepsea:6,seed=2")
    assert (mdp.states, mdp.horizon) == (22, 6)
    assert eu.backward_induction(mdp).values[0, 0] == pytest.approx(0.99)
    uniform = np.linalg.matrix_power(mdp.transitions.mean(axis=1), 5)
    assert uniform[0, 20] == pytest.approx(2.0**-5)
    for agent, worth in ("ucrl-extended", 0.99), ("greedy", 0):
        policy = eu.learn(mdp, agent, 20_000, record=1).policy
        assert eu.evaluate_policy(mdp, policy)[0, 0] == pytest.approx(worth)
    windy = eu.load_mdp("deepsea:6,windy=1")
    assert eu.backward_induction(windy).values[0, 0] == pytest.approx((5 / 6) ** 5, abs=0.01)


def test_the_minimax_family_hides_one_good_pair_among_its_leaves():
    found = set()
    for seed in range(4):
        mdp = eu.load_mdp(f"minimax:depth=2,actions=3,gap=0.05,seed={seed}", horizon=10)
        leaves = eu.backward_induction(mdp).q[2, 4:13].ravel()
        assert np.sort(leaves) == pytest.approx([7 * 0.5] * 26 + [7 * 0.55])
        assert eu.backward_induction(mdp).values[0, 0] == pytest.approx(7 * 0.55)
        found.add(leaves.argmax())
    assert len(found) > 1


def test_an_unknown_reward_is_not_read_before_it_is_seen():
    plans = []
    for hidden in 0.2, 0.9:
        mdp = eu.MDP(np.full((2, 2, 2), 0.5), [[0.5, hidden], [hidden, 0]], 3)
        plans.append(eu.learn(mdp, "ucrl-extended", 1, rewards="deterministic", trace=True))
        optimal = eu.backward_induction(mdp).values[0, 0]
        assert optimal - plans[-1].trace.term_i[0] == pytest.approx(3)
    assert np.array_equal(plans[0].policy, plans[1].policy)


def test_bounds_are_in_the_users_units_and_pay_for_unknown_rewards():
    def bound(rewards, **how):
        return eu.learn(spread_start(**how), "ucbvi", 50, rewards=rewards).bounds["C"].values[-1]

    plain = bounds.bound_c(3, 2, 4, 50, 0.05)
    assert bound("known") == pytest.approx(plain)
    assert bound("known", shift=-3, stretch=10) == pytest.approx(10 * plain)
    assert bound("deterministic") == pytest.approx(plain + 4 * 3 * 2)
    price = np.sqrt(2 * np.log(4 * 200 * 201 * 6 / 0.05)) * (2 * np.sqrt(6 * 200) + 24)
    assert bound("random") == pytest.approx(bounds.bound_c(3, 2, 4, 50, 0.025) + price)


def test_only_the_bounds_about_an_agent_are_given_and_scaling_voids_them():
    mdp = spread_start()
    assert list(eu.learn(mdp, "ucrl-extended", 5).bounds) == ["printed", "A", "B"]
    assert eu.learn(mdp, "greedy", 5).bounds == {}
    scaled = eu.learn(mdp, "ucrl-extended", 200, scale=0.05, trace=True)
    assert not scaled.guaranteed
    assert scaled.terms["uncovered"][-1] == np.sum(~scaled.trace.covered) > 0


def test_a_reward_outside_its_interval_counts_as_uncovered():
    mdp = eu.MDP([[[1]]], [[0.5]], 1)
    assert not eu.learn(mdp, "ucbvi", 2, rewards="random", scale=0.1, trace=True).trace.covered[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent": "sarsa"}, "not one of ucrl"),
        ({"episodes": None}, "episodes="),
        ({"episodes": 0}, "episodes is 0"),
        ({"episodes": 10**10}, "record= keeps fewer"),
        ({"delta": 1}, "delta is 1"),
        ({"scale": -1}, "scale is -1"),
        ({"rewards": "noisy"}, "not one of known"),
        ({"record": [5, 11]}, r"record\[1\] is 11"),
        ({"agent": "ucbvi", "confidence": "bernstein"}, "only ucrl-extended"),
        ({"agent": "ucrl", "method": "lp"}, "only ucrl-extended"),
        ({"agent": eu.agents.ExtendedUCRL("kl"), "confidence": "bernstein"}, "its own, 'kl'"),
        ({"agent": eu.agents.ExtendedUCRL("kl"), "confidence": "l1"}, "its own, 'kl'"),
        ({"agent": eu.agents.ExtendedUCRL(), "method": "lp"}, "given by name"),
        ({"agent": eu.agents.UCRL(node_limit=3), "node_limit": 50}, "its own, 3"),
        ({"agent": "ucbvi", "node_limit": -5}, "node_limit is -5"),
        ({"mdp": eu.MDP([[[1]]], [[0]], 2, terminal_values=[5])}, "terminal values"),
        ({"mdp": "riverswim"}, "expected an MDP"),
        ({"mdp": eu.riverswim(50_000, horizon=20), "agent": "psrl"}, "GiB"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(eu.InputError, match=message):
        eu.learn(**{"mdp": eu.riverswim(), "episodes": 10, **options})


def test_keywords_build_the_agent_of_a_name():
    mdp = eu.riverswim()
    named = eu.learn(mdp, "ucrl-extended", 5, confidence="kl", method="greedy", trace=True)
    built = eu.learn(mdp, eu.agents.ExtendedUCRL("kl"), 5, trace=True)
    assert np.array_equal(named.policy, built.policy) and named.bounds == built.bounds == {}
    assert eu.learn(mdp, eu.agents.UCBVI(), 5, staged=True).counts.shape == (20, 6, 2, 6)


def test_terminal_values_are_refused_with_a_horizon_and_play_no_part_without():
    plain = eu.random_mdp(3, 2)
    mdp = eu.MDP(plain.transitions, plain.rewards, 4, terminal_values=[0, 5, 0])
    for start in eu.Agent, lambda mdp: eu.compare(mdp, "ucbvi", 5):
        with pytest.raises(eu.InputError, match="terminal values"):
            start(mdp)
    one, two = (eu.learn(each, "ucrl2", steps=50).regret for each in (plain, mdp))
    assert np.array_equal(one, two)
