"""Ties, and counts that are kept by step."""

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl import agents


@pytest.mark.parametrize(
    ("name", "scale", "regret", "expected_regret"),
    [
        ("ucrl", 0.05, 55.48918775, 21.50532648),
        ("ucrl-extended", 0.05, 172.5379183, 24.16706851),
        ("ucbvi", 0.05, 497.7529183, 358.6741049),
        ("ucbvi-hoeffding", 0.05, 6633.987918, 6633.987918),
        ("ucbvi-bernstein", 0.05, 1099.672918, 991.6893291),
        ("psrl", 0.05, 203.4579183, 52.31908219),
        ("greedy", 0.05, 6594.527918, 6594.527918),
        ("ucrl2", 1, 16438.16169, 16659.39132),
        ("ucrl-2006", 1, 6440.01669, 6522.099582),
    ],
)
def test_with_first_ties_a_seeded_run_keeps_its_regret(name, scale, regret, expected_regret):
    endless = agents.PRESETS[name].unit == "step"
    length = {"steps": 50_000} if endless else {"episodes": 300 if name == "ucrl" else 2000}
    options = {"seed": 3, "rewards": "random", "scale": scale, "ties": "first"}
    run = eu.learn(eu.riverswim(), name, **length, **options)
    assert (run.regret[-1], run.expected_regret[-1]) == pytest.approx((regret, expected_regret))


@pytest.mark.parametrize("name", ["ucbvi-hoeffding", "ucbvi"])
def test_the_numbers_of_the_actions_do_not_matter(name):
    river = eu.riverswim(4, horizon=12)
    swapped = eu.MDP(river.transitions[:, ::-1], river.rewards[:, ::-1], 12)

    def ratio(**ties):
        one, two = (
            eu.learn(mdp, name, 2000, **ties).expected_regret[-1] for mdp in (river, swapped)
        )
        return one / two

    assert ratio() == pytest.approx(1, abs=0.05)
    assert ratio(ties="first") > 2


@pytest.mark.parametrize("name", ["ucrl", "ucrl-extended", "greedy", "ucrl2"])
def test_every_tied_action_is_as_likely_as_any_other(name):
    """Action 2 is worse, and the other three are the same."""
    mdp = eu.MDP(np.ones((1, 4, 1)), [[1, 1, 0, 1]], 2)
    length = {"steps": 1} if name == "ucrl2" else {"episodes": 1}
    first = [eu.learn(mdp, name, seed=seed, **length).policy.flat[0] for seed in range(400)]
    assert np.bincount(first) / 400 == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.08)
    if name != "ucrl2":
        taken = eu.learn(mdp, name, 3000).counts.ravel()
        assert taken / 6000 == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.03)


def staged_model():
    generator = np.random.default_rng(2)
    transitions = generator.dirichlet(np.ones(3), (3, 3, 2))
    return eu.MDP(transitions, generator.random((3, 3, 2)), 3, staged=True)


@pytest.mark.parametrize("name", ["ucrl", "ucrl-extended", "ucbvi"])
def test_on_a_staged_model_an_agent_plans_as_the_staged_planners_do(name):
    mdp = staged_model()
    run = eu.learn(mdp, name, 1500, trace=True)
    agent, states, actions = eu.Agent(mdp, name), run.trace.states, run.trace.actions
    for path, taken in zip(states, actions, strict=True):
        for h in range(3):
            agent.observe(path[h], taken[h], 0, path[h + 1])
        agent.end_episode()
    assert run.counts.shape == (3, 3, 2, 3) and np.array_equal(agent.counts, run.counts)
    planner = eu.ucbvi if name == "ucbvi" else eu.extended_value_iteration
    plan = planner(mdp.confidence_set(run.counts), mdp.rewards, 3)
    assert agent.values == pytest.approx(plan.values) and plan.values[2].min() < 3
    earned = mdp.rewards[np.arange(3), states[:, :-1], actions].sum()
    assert run.regret[-1] == pytest.approx(1500 * eu.backward_induction(mdp).values[0, 0] - earned)
    assert run.trace.covered.all() and run.bounds == {}


def test_counts_can_be_kept_by_step_on_any_model():
    run = eu.learn(eu.riverswim(), agents.UCBVI(staged=True), 50)
    assert run.counts.sum(axis=(1, 2, 3)).tolist() == [50] * 20


def test_an_agent_shows_its_current_plan_before_it_acts():
    mdp = eu.riverswim()
    agent = eu.Agent(mdp)
    assert agent.values[0, 0] == pytest.approx(19.005)
    for _ in range(300):
        agent.observe(0, 0, 0, 0)
        agent.observe(0, 1, 0, 0)
        agent.end_episode()
    plan = eu.extended_value_iteration(mdp.confidence_set(agent.counts), mdp.rewards, 20)
    assert agent.values == pytest.approx(plan.values) and plan.values[0, 0] < 18


def test_gaps_have_the_mean_of_the_exact_expected_regret():
    mdp = eu.random_mdp(4, 3)
    exact, gaps = (eu.learn(mdp, "ucbvi", 3000, evaluation=how) for how in ("exact", "gaps"))
    assert np.array_equal(exact.regret, gaps.regret) and gaps.evaluation == "gaps"
    assert gaps.expected_regret[-1] == pytest.approx(exact.expected_regret[-1], rel=0.02)
    assert gaps.expected_regret[-1] != exact.expected_regret[-1]
