"""Loops as people write them, played as agents."""

import collections
import copy
import functools
import itertools
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.agents.loop import LoopEnded, LoopError, from_loop


class Stepped:
    """Q-learning with the agent's own calls, which every loop below must equal."""

    def __init__(self, problem):
        self.q, self.h = np.full((problem.horizon + 1, problem.states, problem.actions), 5.0), 0
        self.q[-1] = 0

    def act(self, state):
        return self.q[self.h, state].argmax()

    def observe(self, state, action, reward, next_state, terminated):
        update(self.q, self.h, state, action, reward, next_state)
        self.h += 1

    def end_episode(self):
        self.h = 0


def update(q, h, state, action, reward, next_state):
    q[h, state, action] += (reward + q[h + 1, next_state].max() - q[h, state, action]) / 2


def table(env):
    shape = env.spec.max_episode_steps, env.observation_space.n, env.action_space.n
    return np.concatenate([np.full(shape, 5.0), np.zeros((1, *shape[1:]))])


def episode(env, q, state):
    for h in itertools.count():
        action = q[h, state].argmax()
        next_state, reward, terminated, truncated, _ = env.step(action)
        update(q, h, state, action, reward, next_state)
        state = next_state
        if terminated or truncated:
            return


def plain(env, episodes):
    Q = table(env)
    for _ in range(episodes):
        episode(env, Q, env.reset()[0])


def resets_early_and_last(environment, seed, episodes=3, rate=0.5):
    environment.reset(seed=seed)
    Q, (state, _) = table(environment), environment.reset()
    for _ in range(episodes):
        episode(environment, Q, state)
        state, _ = environment.reset()


def counts_for_itself(env):
    Q = table(env)
    for _ in range(10**9):
        episode(env, Q, env.reset()[0])


def exits(env, episodes):
    plain(env, episodes)
    sys.exit()


class Learner:
    def __init__(self, env):
        self.env = gymnasium.wrappers.RecordEpisodeStatistics(copy.deepcopy(env))
        self.q_table = table(env)

    def fit(self):
        while True:
            episode(self.env, self.q_table, self.env.reset()[0])


@pytest.mark.parametrize(
    ("train", "q"),
    [
        (plain, "Q"),
        (plain, "[Q[h] for h in range(horizon)]"),
        (resets_early_and_last, "Q"),
        (counts_for_itself, "Q"),
        (exits, "Q"),
        (lambda env: Learner(env).fit(), "self.q_table"),
    ],
)
def test_a_loop_learns_as_the_same_agent_does(train, q):
    river = eu.riverswim(4, horizon=6)
    own, looped = (eu.learn(river, make, episodes=40) for make in (Stepped, from_loop(train, q)))
    assert np.array_equal(own.regret, looped.regret)
    assert np.array_equal(own.expected_regret, looped.expected_regret)


def agent_of(train, horizon=2, **options):
    fields = {"states": 2, "actions": 2, "horizon": horizon, "episodes": horizon and 3}
    fields |= {"delta": 0.1, "seed": 5, "reward_range": (0, 1), "available": np.ones((2, 2), bool)}
    return from_loop(train, **options)(SimpleNamespace(**fields))


def play(agent, episodes, steps=2, terminated=False):
    actions = []
    for _ in range(episodes):
        for _ in range(steps):
            actions.append(agent.act(0))
            agent.q  # noqa: B018
            agent.observe(0, actions[-1], 1.0, 0, terminated)
        agent.end_episode()
    return actions


def steps(env, count, episodes=10**9):
    for _ in range(episodes):
        env.reset()
        for _ in range(count):
            env.step(env.action_space.sample())


def test_sampled_actions_follow_the_seed():
    first, second = (play(agent_of(lambda env: steps(env, 2)), 20) for _ in range(2))
    assert first == second and set(first) == {0, 1}


def test_a_loop_may_step_on_in_an_end_state_and_run_with_no_horizon():
    assert len(play(agent_of(lambda env: steps(env, 2)), 3, steps=1, terminated=True)) == 3
    endless = agent_of(lambda env, horizon=50: steps(env, horizon), horizon=None)
    assert len(play(endless, 1, steps=49)) == 49


def test_one_table_serves_every_step_and_a_defaultdict_is_not_changed():
    Q = collections.defaultdict(lambda: np.array([1.0, 2.0]))

    def train(env, Q=Q):
        steps(env, 2)

    agent = agent_of(train, q="Q", values="np.zeros(states)")
    agent.act(0)
    assert agent.q.tolist() == [[[1, 2]] * 2] * 2 and not Q
    assert agent.values.shape == (2, 2)


@pytest.mark.parametrize(
    ("train", "options", "error", "message"),
    [
        (lambda env: steps(env, 2, episodes=2), {}, LoopEnded, "returned after 2 episodes"),
        (lambda env: steps(env, 1), {}, LoopError, "after 1 of the episode's 2 steps"),
        (lambda env: steps(env, 3), {}, LoopError, "stop when `truncated`"),
        (lambda env: steps(env, 0), {}, LoopError, "takes no step"),
        (lambda env: env.step(0), {}, LoopError, r"before env\.reset"),
        (plain, {"q": "W"}, LoopError, "'W' is not defined; its arrays are q, Q"),
        (plain, {"q": "{(0, 1): 2}"}, LoopError, "its keys are not the states"),
        (plain, {"q": "Q["}, eu.InputError, "not the text of an expression"),
        (lambda env, alpha: None, {}, eu.InputError, "'alpha' has no default"),
        (lambda episodes: None, {}, eu.InputError, "must take its environment"),
        (lambda env: steps(env, 2, 1) or 1 / 0, {}, ZeroDivisionError, "division"),
        (lambda env: sys.exit(4), {}, RuntimeError, r"exit\(4\)"),
    ],
)
def test_what_goes_wrong_is_passed_on_or_named(train, options, error, message):
    with pytest.raises(error, match=message):
        play(agent_of(train, **options), 3)


def test_a_value_that_the_user_bound_stays():
    seen = []
    train = functools.partial(lambda env, delta, seed: seen.extend([delta, seed]), delta=0.5)
    with pytest.raises(LoopEnded):
        agent_of(train).act(0)
    assert seen == [0.5, 5]


def test_a_loop_cannot_be_fed_another_action():
    agent = agent_of(plain)
    with pytest.raises(LoopError, match="only from its own actions"):
        agent.observe(0, 1 - agent.act(0), 0.0, 0, False)
    assert agent.own_actions_only


@pytest.mark.parametrize("abandon", ["close", "drop"])
def test_an_abandoned_run_stops_even_behind_a_bare_except(abandon):
    events = []

    def tidy(env):
        try:
            steps(env, 2)
        finally:
            events.append("tidied")

    def stubborn(env):
        while True:
            try:
                steps(env, 2)
            except:  # noqa: E722
                events.append("caught")

    for train in (tidy, stubborn):
        agent = agent_of(train)
        play(agent, 2)
        if abandon == "close":
            agent.close()
            with pytest.raises(LoopError):
                play(agent, 1)
        else:
            del agent
    assert events == ["tidied", "caught"]


def test_a_run_may_be_collected_while_another_is_playing():
    abandoned = [agent_of(plain)]
    play(abandoned[0], 1)
    assert len(play(agent_of(lambda env: abandoned.clear() or steps(env, 2)), 2)) == 4
