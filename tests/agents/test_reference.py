"""The lecture's two agents against `reference`, on random models and after any steps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exact_ucrl as eu
from exact_ucrl import reference

PLANNERS = {"ucrl-extended": reference.extended_value_iteration, "ucbvi": reference.ucbvi}


def check_against_reference(name, states, actions, horizon, episodes, delta, scale, seed):
    """Feed an agent episodes of random actions. Its last plan must be the reference's."""
    generator = np.random.default_rng(seed)
    transitions = generator.dirichlet(np.full(states, 0.5), (states, actions))
    rewards = generator.random((states, actions)).round(1)  # so that some actions tie
    agent = eu.Agent(eu.MDP(transitions, rewards, horizon), name, delta=delta, scale=scale)
    counts = np.zeros((states, actions, states))
    for _ in range(episodes):
        state = generator.integers(states)
        for action in generator.integers(actions, size=horizon):
            next_state = generator.choice(states, p=transitions[state, action])
            agent.observe(state, action, rewards[state, action], next_state)
            counts[state, action, next_state] += 1
            state = next_state
        agent.end_episode()
    visits = counts.sum(axis=2)
    # The lecture's radius before a visit is above 2. A scale leaves that one alone.
    radius = reference.radius(visits, states, actions, delta) * np.where(visits > 0, scale, 1)
    estimate = counts / np.maximum(visits, 1)[..., None]
    q = PLANNERS[name](estimate, np.where(visits > 0, radius, 2), rewards, horizon)
    np.testing.assert_allclose(agent.q, q, rtol=0, atol=1e-10)
    chosen = np.take_along_axis(q, agent.policy[..., None], axis=2)[..., 0]
    np.testing.assert_allclose(chosen, q.max(axis=2), rtol=0, atol=1e-10)
    return q


@pytest.mark.parametrize("name", PLANNERS)
@settings(max_examples=40)
@given(
    states=st.integers(1, 9),
    actions=st.integers(1, 4),
    horizon=st.integers(1, 6),
    episodes=st.integers(0, 30),
    delta=st.sampled_from([1e-6, 0.05, 0.5]),
    scale=st.sampled_from([1, 0.3, 0.05, 0.01]),
    seed=st.integers(0, 1000),
)
def test_an_agent_plans_as_the_reference_does(name, **case):
    check_against_reference(name, **case)


@pytest.mark.parametrize("name", PLANNERS)
def test_at_the_lectures_radius_the_comparison_sees_a_wrong_union_bound(name, monkeypatch):
    case = {"states": 2, "actions": 2, "horizon": 3, "episodes": 400, "delta": 0.5, "scale": 1}
    assert check_against_reference(name, **case, seed=0).min() < 3
    radius = reference.radius
    monkeypatch.setattr(reference, "radius", lambda n, s, a, delta: radius(n, s, 1, delta))
    with pytest.raises(AssertionError):
        check_against_reference(name, **case, seed=0)


def test_a_whole_run_is_that_of_the_reference_agent():
    mdp = eu.random_mdp(3, 2, horizon=3, seed=1)
    ours = eu.learn(mdp, "ucrl-extended", 300, ties="first")
    assert ours.regret == pytest.approx(eu.learn(mdp, reference.Agent, 300).regret)
    assert ours.counts.sum(axis=2).min(axis=1).max() > 10  # some state had a real choice
