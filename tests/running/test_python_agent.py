import sys

import numpy as np
import pytest

import exact_ucrl as eu


class Fixed:
    """Always the same action, and a q only if it is given one."""

    def __init__(self, action, q=None):
        self.action, self.seen, self.episodes = action, [], 0
        if q is not None:
            self.q = q

    def act(self, state):
        return self.action

    def observe(self, *step):
        self.seen.append(step)

    def end_episode(self):
        self.episodes += 1


@pytest.mark.parametrize("name", ["ucbvi", "psrl", "q-learning"])
@pytest.mark.parametrize("model", ["riverswim", "gym:FrozenLake-v1"])
def test_a_built_in_agent_gives_the_same_run_as_a_python_agent(name, model):
    mdp, options = eu.load_mdp(model, horizon=8), {"rewards": "random", "seed": 4, "ties": "first"}
    ours = eu.learn(mdp, name, 60, **options)
    theirs = eu.learn(mdp, lambda problem: eu.Agent(problem, name), 60, **options)
    assert np.array_equal(ours.regret, theirs.regret) and np.array_equal(ours.counts, theirs.counts)
    assert ours.expected_regret == pytest.approx(theirs.expected_regret)
    assert ours.not_optimistic == theirs.not_optimistic


@pytest.mark.parametrize("name", ["ucrl2", "ucrl-2006"])
def test_an_agent_with_no_horizon_gives_the_same_run_in_another_loop(name):
    mdp, options = eu.random_mdp(3, 2), {"steps": 1500, "rewards": "random", "ties": "first"}
    ours = eu.learn(mdp, name, **options)
    theirs = eu.learn(mdp, lambda problem: eu.Agent(problem, name), **options)
    assert np.array_equal(ours.regret, theirs.regret) and ours.counts.sum(axis=2).all()


def test_make_is_told_the_problem_and_no_unknown_reward():
    mdp, seen = eu.riverswim(), []
    for rewards in "known", "random":
        eu.learn(mdp, lambda problem: seen.append(problem) or Fixed(0), 5, 0.1, 7, rewards=rewards)
    known, hidden = seen
    sizes = known.states, known.actions, known.horizon, known.episodes, known.delta
    assert sizes == (6, 2, 20, 5, 0.1)
    assert np.array_equal(known.rewards, mdp.rewards) and hidden.rewards is None


class Guesser(Fixed):
    """Calls each toss of the coin from its own numbers, of which it draws as many as the model."""

    def __init__(self, generator, episodic):
        super().__init__(0)
        self.generator = generator
        if episodic:
            self.end_episode()

    def act(self, state):
        return int(self.generator.random() >= 0.5)

    def end_episode(self):
        self.generator.random()  # as the model does for the start


OWN_NUMBERS = [lambda problem: np.random.default_rng(problem.seed), eu.agents.Problem.generator]
COIN = eu.MDP(np.full((2, 2, 2), 0.5), np.zeros((2, 2)), 4, [0.5, 0.5])


@pytest.mark.parametrize("numbers", OWN_NUMBERS)
@pytest.mark.parametrize("length", [{"episodes": 500}, {"steps": 2000}])
def test_an_agent_cannot_foresee_the_model_from_its_own_numbers(numbers, length):
    def share_foreseen(numbers):
        make = lambda problem: Guesser(numbers(problem), "episodes" in length)  # noqa: E731
        return np.trace(eu.learn(COIN, make, seed=5, **length).counts.sum(axis=0)) / 2000

    assert share_foreseen(lambda _: np.random.default_rng(5)) == 1  # the model's very numbers
    assert share_foreseen(numbers) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("numbers", OWN_NUMBERS)
def test_an_agent_with_no_horizon_cannot_foresee_its_start(numbers):
    make = lambda problem: Guesser(numbers(problem), False)  # noqa: E731
    counts = sum(eu.learn(COIN, make, steps=1, seed=seed).counts for seed in range(40))
    assert 10 < np.trace(counts.sum(axis=2)) < 30


def test_the_agents_seed_follows_from_the_runs():
    seen = []
    for seed in 1, 1, 2:
        eu.learn(COIN, lambda problem: seen.append(problem.seed) or Fixed(0), 1, seed=seed)
    assert seen[0] == seen[1] != seen[2] and all(0 <= seed < 2**32 for seed in seen)


def test_q_gives_the_expected_regret_and_the_check_of_optimism():
    mdp = eu.riverswim()
    loss = eu.backward_induction(mdp).values[0, 0] - eu.evaluate_policy(mdp, [1] * 6)[0, 0]
    for top, below in (20, 0), (1, 50):
        run = eu.learn(mdp, lambda _, top=top: Fixed(1, np.tile([0, top], (20, 6, 1))), 50)
        assert run.expected_regret == pytest.approx(loss * run.times)
        assert (run.not_optimistic, run.evaluation) == (below, "exact")
    blind = eu.learn(mdp, lambda _: Fixed(1), 50)
    assert blind.not_optimistic is None and blind.expected_regret is None


def test_an_agent_that_does_not_follow_its_q_is_not_credited_with_it():
    mdp = eu.riverswim()
    best = eu.backward_induction(mdp)
    run = eu.learn(mdp, lambda _: Fixed(0, best.q), 20)
    assert run.evaluation == "gaps" and run.not_optimistic == 0
    assert run.expected_regret == pytest.approx((best.values[0, 0] - 20 * 0.005) * run.times)


def test_an_episode_ends_for_the_agent_when_it_terminates():
    mdp, agent = eu.MDP([[[0, 1]], [[0, 1]]], [[1], [0]], 5, known=[[0], [1]]), Fixed(0)
    eu.learn(mdp, lambda _: agent, 3)
    assert agent.seen == [(0, 0, 1.0, 1, True)] * 3 and agent.episodes == 3


class Breaks(Fixed):
    def observe(self, *step):
        self.seen.append(step)
        return 1 / (len(self.seen) - 43)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Breaks(0), "episode 3, step 2, state 0, the agent's observe raised ZeroDivisionError"),
        (Fixed(2), "episode 1, step 0, state 0, act returned 2, not an action from 0 to 1"),
        (Fixed(-1), "act returned -1"),
        (Fixed(0.5), "act returned 0.5, not a whole number"),
        (Fixed(0, np.full((20, 6, 2), np.nan)), r"state 0, q\[0, 0, 0\] is nan"),
        (Fixed(0, np.zeros((6, 2))), r"q has shape \(6, 2\)"),
        (None, "has no method act"),
    ],
)
def test_a_fault_of_the_agent_is_reported_with_its_place(agent, message):
    with pytest.raises(eu.InputError, match=message):
        eu.learn(eu.riverswim(), lambda _: agent, 5)


class Closes(Fixed):
    closed = 0

    def close(self):
        self.closed += 1


def interrupt(amount):
    raise KeyboardInterrupt


@pytest.mark.parametrize("length", [{"episodes": 3}, {"steps": 3}])
def test_an_agent_is_closed_once_however_the_run_ends(length):
    finished, wrong, interrupted, incomplete = Closes(0), Closes(7), Closes(0), Closes(0)
    incomplete.observe = None
    eu.learn(eu.riverswim(), lambda _: finished, **length)
    for agent in wrong, incomplete:
        with pytest.raises(eu.InputError):
            eu.learn(eu.riverswim(), lambda _, agent=agent: agent, **length)
    with pytest.raises(KeyboardInterrupt):
        eu.learn(eu.riverswim(), lambda _: interrupted, **length, progress=interrupt)
    assert finished.closed == wrong.closed == interrupted.closed == incomplete.closed == 1


@pytest.mark.parametrize(
    ("action", "message"), [(0, "after the run, the agent's close raised"), (7, "act returned 7")]
)
def test_a_fault_in_close_is_reported_unless_it_would_hide_an_earlier_one(action, message):
    agent = Fixed(action)
    agent.close = lambda: 1 / 0
    with pytest.raises(eu.InputError, match=message):
        eu.learn(eu.riverswim(), lambda _: agent, 2)


def test_an_agent_that_exits_does_not_pass_for_a_finished_run():
    agent = Fixed(0)
    agent.observe = lambda *step: sys.exit(0)
    with pytest.raises(eu.InputError, match="observe raised SystemExit"):
        eu.learn(eu.riverswim(), lambda _: agent, 2)


def test_a_loop_that_fails_is_reported_with_its_place_and_its_exception():
    def train(env):
        env.reset()
        env.step(0)
        raise KeyError("mine")

    with pytest.raises(eu.InputError, match=r"episode 1, step 0, state 0, .*KeyError") as caught:
        eu.learn(eu.riverswim(), eu.agents.from_loop(train), 2)
    assert isinstance(caught.value.__cause__, KeyError)
