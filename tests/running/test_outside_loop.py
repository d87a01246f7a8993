from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import exact_ucrl as eu
from exact_ucrl.running.spaces import numbering


def play(agent, environment, episodes):
    returns = np.zeros(episodes)
    for k in range(episodes):
        observation, _ = environment.reset(seed=k)
        for _ in range(agent.horizon):
            action = agent.act(observation)
            next_state, reward, terminated, truncated, _ = environment.step(action)
            agent.observe(observation, action, reward, next_state, terminated)
            observation, returns[k] = next_state, returns[k] + reward
            if terminated or truncated:
                break
        agent.end_episode()
    return returns


def test_an_agent_learns_a_gymnasium_environment_from_its_steps_alone():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    agent = eu.Agent(lake, horizon=8, rewards="deterministic", scale=0)
    returns = play(agent, lake, 100)
    assert returns[0] == 0 and returns[-20:].all()
    assert agent.counts.shape == (17, 4, 17) and agent.counts[14, 2, 16] == returns.sum()
    assert eu.Agent(lake).horizon == 100


def test_an_agent_takes_the_tuples_of_blackjack():
    table = gymnasium.make("Blackjack-v1")
    agent = eu.Agent(table, horizon=12, reward_range=(-1, 1))
    play(agent, table, 20)
    assert agent.counts[:, :, -1].sum() == 20


def test_termination_is_the_end_state_of_the_compiled_loop():
    mdp = eu.load_mdp("gym:FrozenLake-v1", horizon=6)
    options = {"episodes": 200, "scale": 0.001}
    run = eu.learn(mdp, "ucbvi-bernstein", trace=True, **options)
    lake = gymnasium.make("FrozenLake-v1")
    agent = eu.Agent(lake, "ucbvi-bernstein", 6, rewards=mdp.rewards[:16], **options)
    for states, actions in zip(run.trace.states, run.trace.actions, strict=True):
        for h in range(np.sum(states[:-1] < 16)):
            assert agent.act(states[h]) == actions[h]
            agent.observe(states[h], actions[h], 0, states[h + 1] % 16, states[h + 1] == 16)
        policy = agent.policy
        agent.end_episode()
    assert np.array_equal(policy[:, :16], run.policy[:, :16])
    assert np.array_equal(agent.counts, run.counts)
    assert run.counts[:, :, 16].sum() > 10


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 3]], start=[[5, -2]]),
        spaces.MultiBinary(2),
        spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)]),
        spaces.Dict(b=spaces.Discrete(2), a=spaces.Tuple([spaces.Discrete(2, start=4)])),
    ],
)
def test_every_element_of_a_finite_space_has_one_number(space):
    numbers = numbering(space, "action")
    elements = [numbers.element(index) for index in range(numbers.size)]
    assert all(element in space for element in elements)
    assert [numbers.index(element, "action") for element in elements] == list(range(numbers.size))
    space.seed(0)
    assert len({numbers.index(space.sample(), "action") for _ in range(100)}) == numbers.size


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([(0, 0, 2.0, 1)], "not within reward_range"),
        ([(0, 0, float("nan"), 1)], "not within reward_range"),
        ([(-1, 0, 0, 1)], "observation is -1"),
        ([(0, 0.5, 0, 1)], "action is 0.5"),
        ([(0, 0, 0, 2)], "next_observation is 2"),
        ([(0, 0, 0, 1), (0, 0, 0, 1)], "not the last step's next_observation"),
        ([(0, 0, 0, 0)] * 3, "its horizon is 2"),
        ([(0, 0, 0, 0), (0, 0, 1, 0)], "not deterministic"),
        ([(0, 0, 0, 1, True)], "no end state"),
    ],
)
def test_a_step_that_breaks_the_model_is_refused(steps, message):
    agent = eu.Agent((2, 2), horizon=2, rewards="deterministic")
    for step in steps[:-1]:
        agent.observe(*step)
    with pytest.raises(eu.InputError, match=message):
        agent.observe(*steps[-1])


@pytest.mark.parametrize(
    ("environment", "options", "message"),
    [
        (gymnasium.make("CartPole-v1"), {}, "Box, which is not discrete"),
        (gymnasium.make("CliffWalking-v1"), {}, "give horizon="),
        ((2, 2), {"horizon": 2, "rewards": "known"}, "give them as a table"),
        ((2, 2), {"horizon": 2, "agent": "ucbvi-hoeffding"}, "give episodes="),
        ((2, 2), {"horizon": 2, "confidence": "support"}, "needs an MDP"),
        ((2, 2), {"horizon": 2, "reward_range": (1, 0)}, "must be the lower"),
        (
            SimpleNamespace(
                observation_space=spaces.MultiBinary(80), action_space=spaces.Discrete(2)
            ),
            {"horizon": 2},
            "GiB",
        ),
    ],
)
def test_an_agent_that_cannot_be_built_says_why(environment, options, message):
    with pytest.raises(eu.InputError, match=message):
        eu.Agent(environment, **options)


def test_another_loops_problem_may_be_staged_and_have_end_states():
    rewards = np.arange(12).reshape(3, 2, 2) * [[0.1], [0]]
    problem = SimpleNamespace(states=2, actions=2, horizon=3, rewards=rewards, staged=True)
    problem.ends = np.array([False, True])
    agent = eu.Agent(problem, "ucrl-extended")
    agent.observe(0, 1, 0.1, 1, terminated=True)
    agent.end_episode()
    assert (
        agent.counts.shape == (3, 2, 2, 2) and agent.counts.sum() == agent.counts[0, 0, 1, 1] == 1
    )
    assert agent.q[2] == pytest.approx(rewards[2]) and not agent.values[:, 1].any()


def test_the_gain_is_that_of_the_optimistic_plan_in_the_models_units():
    mdp = eu.MDP([[[1.0], [1.0]]], [[-3, 5]], 1)
    assert eu.Agent(mdp, "ucrl2").gain == pytest.approx(5)
    assert eu.Agent(mdp, "ucrl3", rewards="random", reward_range=(-4, 9)).gain == pytest.approx(9)
    assert eu.Agent(mdp, "tsde").gain is None and eu.Agent(mdp, "ucbvi").gain is None
