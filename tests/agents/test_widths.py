"""A bonus or radius of the user's own, against plain numpy on the same steps."""

import _thread
import functools
import math
import pickle
import sys
import threading
import types

import numba
import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl import agents
from tests.agents.mutants import uncompiled

compiled_only = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


def simple(visits, horizon, step):
    return min(visits**-0.5 + (horizon - step) / visits, horizon - step)


def on_values(span, variance, delta, visits, episodes, states, actions):
    log = math.log(states * actions * episodes / delta)
    return 0.2 * math.sqrt(variance * log / visits) + (0.1 + span) / visits


def call(bonus, **known):
    return bonus(
        *(known[name] for name in bonus.__code__.co_varnames[: bonus.__code__.co_argcount])
    )


def model(staged=False, low=0, span=1):
    generator, steps = np.random.default_rng(5), (4,) * staged
    transitions = generator.dirichlet(np.full(3, 0.6), (*steps, 3, 2))
    rewards = low + span * generator.random((*steps, 3, 2))
    ends = low, low + span
    return eu.MDP(transitions, rewards, 4, [0.5, 0.5, 0], reward_range=ends, staged=staged)


class PlainUCBVI:
    def __init__(self, problem, bonus, staged, clip="q"):
        self.problem, self.bonus, self.staged, self.clip = problem, bonus, staged, clip
        self.counts = np.zeros((4, 3, 2, 3))
        self.end_episode()

    def act(self, state):
        return self.q[self.step, state].argmax()

    def observe(self, state, action, reward, next_state, terminated):
        self.counts[self.step if self.staged else slice(None), state, action, next_state] += 1
        self.step += 1

    def end_episode(self):
        self.step, self.q, v = 0, np.zeros((4, 3, 2)), np.zeros(3)
        rewards = np.broadcast_to(self.problem.rewards, self.q.shape)
        for h in 3, 2, 1, 0:
            for s, a in np.ndindex(3, 2):
                self.q[h, s, a] = 4 - h + (self.clip == "values") * v.mean()
                if n := self.counts[h, s, a].sum():
                    p = self.counts[h, s, a] / n
                    here = {"variance": p @ (v - p @ v) ** 2, "span": np.ptp(v), "visits": n}
                    bonus = call(self.bonus, step=h, **here, **vars(self.problem))
                    self.q[h, s, a] = rewards[h, s, a] + bonus + p @ v
            if self.clip == "q":
                self.q[h] = np.minimum(self.q[h], 4 - h)
            v = np.minimum(self.q[h].max(axis=1), 4)


class PlainQLearning:
    def __init__(self, problem, bonus):
        self.problem, self.bonus, self.step = problem, bonus, 0
        self.q = np.zeros((4, 3, 2)) + np.arange(4, 0, -1)[:, None, None]
        self.mean, self.met = np.zeros((4, 3, 2)), {}

    def act(self, state):
        return self.q[self.step, state].argmax()

    def observe(self, state, action, reward, next_state, terminated):
        h, pair = self.step, (self.step, state, action)
        v = np.minimum(self.q[h + 1].max(axis=1), 3 - h) if h < 3 else np.zeros(3)
        met = self.met.setdefault(pair, [])
        met.append(v[next_state])
        self.mean[pair] += 5 / (4 + len(met)) * (reward + met[-1] - self.mean[pair])
        here = {"visits": len(met), "step": h, "variance": np.var(met), "span": np.ptp(v)}
        self.q[pair] = self.mean[pair] + call(self.bonus, **here, **vars(self.problem))
        self.step += 1

    def end_episode(self):
        self.step = 0


def assert_same_run(mdp, agent, make, **options):
    ours, plain = (
        eu.learn(mdp, each, 150, ties="first", trace=True, **options) for each in (agent, make)
    )
    assert np.array_equal(ours.trace.actions, plain.trace.actions)
    if getattr(agent, "clip", None) == "q":  # or else its values are not its largest q
        assert ours.trace.gaps == pytest.approx(plain.trace.gaps, abs=1e-9)
    assert ours.expected_regret == pytest.approx(plain.expected_regret)
    assert ours.not_optimistic == plain.not_optimistic and plain.evaluation == "exact"
    assert len({tuple(episode) for episode in ours.trace.actions}) >= 3


@pytest.mark.parametrize("bonus", [simple, on_values, agents.simplified_bonus])
@pytest.mark.parametrize(
    ("staged_model", "staged", "clip"),
    [(False, False, "q"), (False, True, "q"), (True, False, "q"), (False, True, "values")],
)
def test_ucbvi_with_a_bonus_is_the_plain_algorithm(bonus, staged_model, staged, clip):
    make = functools.partial(PlainUCBVI, bonus=bonus, staged=staged or staged_model, clip=clip)
    assert_same_run(model(staged_model), agents.UCBVI(bonus, clip, staged=staged), make)


@pytest.mark.parametrize("bonus", [simple, on_values])
@pytest.mark.parametrize("staged", [False, True])
def test_q_learning_is_the_plain_algorithm(bonus, staged):
    make = functools.partial(PlainQLearning, bonus=bonus)
    assert_same_run(model(staged), agents.QLearning(bonus), make, rewards="random")


@pytest.mark.parametrize("agent", [agents.UCBVI(on_values), agents.QLearning(simple)])
def test_a_bonus_is_in_the_units_of_rewards_between_0_and_1(agent):
    unit, wide = (eu.learn(mdp, agent, 200, trace=True) for mdp in (model(), model(False, -4, 8)))
    assert wide.regret == pytest.approx(8 * unit.regret)
    assert wide.trace.term_i == pytest.approx(8 * unit.trace.term_i, abs=1e-9)


@pytest.mark.parametrize("staged", [False, True])
def test_a_radius_gives_the_plans_of_that_set(staged):
    def radius(visits, step):
        return (1 + step) / visits**0.5

    mdp = model()
    agent = uncompiled(eu.Agent(mdp, agents.ExtendedUCRL(eu.L1Set, radius, staged=staged)))
    for next_state in np.random.default_rng(0).integers(3, size=(60, 5)):
        for h in range(4):
            agent.observe(next_state[h], agent.act(next_state[h]), 0, next_state[h + 1])
        agent.end_episode()
    counts, values = np.broadcast_to(agent.counts, (4, 3, 2, 3)), np.zeros(3)
    for h in 3, 2, 1, 0:
        n = counts[h].sum(axis=2)
        estimate = np.where(n[..., None] > 0, counts[h] / np.maximum(n, 1)[..., None], 1 / 3)
        ball = eu.L1Set(estimate, np.where(n > 0, radius(np.maximum(n, 1), h), 2))
        values = (mdp.rewards + eu.optimistic_step(ball, values).value).max(axis=1)
        assert agent.values[h] == pytest.approx(values)


def test_a_bonus_that_is_too_small_shows_in_not_optimistic():
    small, large = (agents.UCBVI(lambda visits, c=c: c / visits**0.5) for c in (0.001, 8))
    assert eu.learn(eu.riverswim(), small, 500).not_optimistic > 100
    run = eu.learn(model(), large, 500)
    assert run.not_optimistic == 0 and not run.guaranteed and run.bounds == {}


@pytest.mark.filterwarnings("ignore::exact_ucrl.agents.SlowWidthWarning")
def test_an_edit_of_anything_that_a_bonus_reaches_is_never_stale(monkeypatch):
    config = types.ModuleType("users_config")
    monkeypatch.setitem(sys.modules, "users_config", config)
    scope = {"config": config, "__name__": "__main__", "table": np.ones(4)}
    exec("def helper(n): return FACTOR * config.c / n", scope)
    exec("def bonus(visits, step): return table[step] * helper(visits)", scope)

    def last_q():
        agent = eu.Agent((1, 1), agents.UCBVI(scope["bonus"]), horizon=1, rewards=[[0]])
        agent.observe(0, 0, 0, 0)
        agent.end_episode()
        return agent.q.item()

    scope["FACTOR"], config.c = 0.5, 1.0
    assert last_q() == 0.5
    scope["FACTOR"] = 0.25
    assert last_q() == 0.25
    config.c = 0.5
    assert last_q() == 0.125
    scope["table"][0] = 3
    assert last_q() == 0.375
    exec("def helper(n): return 0.25", scope)
    assert last_q() == 0.75


@pytest.mark.filterwarnings("error")
def test_defaults_keywords_and_partials_are_compiled():
    def bonus(visits, c=2.0, *, step, horizon, d=0.0):
        return c * simple(visits, horizon, step) + d

    agent = agents.UCBVI(functools.partial(bonus, c=1.0))
    plain = eu.learn(model(), agents.UCBVI(simple), 100)
    assert eu.learn(model(), agent, 100).regret == pytest.approx(plain.regret)
    assert repr(agent) == "UCBVI(bonus=bonus)"


def q_after(bonus, visits):
    """The bonus that an agent used at this count, if it is below the clip of 1."""
    agent = eu.Agent((1, 1), agents.UCBVI(bonus), horizon=1, rewards=[[0]])
    for _ in range(visits):
        agent.observe(0, 0, 0, 0)
        agent.end_episode()
    return agent.q.item()


@pytest.mark.filterwarnings("ignore::exact_ucrl.agents.SlowWidthWarning")
@pytest.mark.parametrize(
    ("bonus", "visits", "value"),
    [
        (lambda visits: 10 ** -int(math.log10(visits)), 12, 0.1),
        (lambda visits: 1e19 / (1 + int(visits) ** 12), 50, 1e19 / (1 + 50**12)),
        (lambda states: math.log(2 ** (2000 * states)) / 2000, 1, math.log(2)),
        (lambda visits: round(0.3 / visits**0.5, 2), 16, 0.07),
        (lambda visits: round(visits / 2) / 10, 5, 0.2),
        (lambda visits: (-visits % 3) / 10, 4, 0.2),
    ],
)
def test_a_bonus_has_the_value_that_python_gives_it(bonus, visits, value):
    assert q_after(bonus, visits) == pytest.approx(value, rel=1e-12)


@compiled_only
def test_a_bonus_that_python_computes_otherwise_than_its_formula_runs_as_python():
    def through_an_alias(visits):
        widths = np.array([0.5 / visits])
        np.asarray(widths, dtype=float)[0] = 0.25 / visits
        return widths[0]

    with pytest.warns(agents.SlowWidthWarning, match="it gives 0.25, and its formula 0.5"):
        assert q_after(through_an_alias, 5) == 0.05


@compiled_only
def test_a_bonus_that_is_rarely_random_follows_numpys_seed_and_says_that_it_is_slow():
    def rarely(visits):
        return np.random.random() if visits == 37 else 0.5

    np.random.seed(1)
    with pytest.warns(agents.SlowWidthWarning, match="rarely runs as Python.*random"):
        assert q_after(rarely, 37) == np.random.RandomState(1).random()


@pytest.mark.filterwarnings("ignore::exact_ucrl.agents.SlowWidthWarning")
@pytest.mark.parametrize("delay", [0, 0.001, 0.003, 0.01, 0.02])
def test_ctrl_c_stops_a_run_whose_bonus_is_python(delay):
    """The interrupt comes from another thread, so it may fall anywhere around a call."""
    calls, timer = [], threading.Timer(delay, _thread.interrupt_main)

    def bonus(visits, span):
        calls.append(visits)
        if len(calls) == 100:
            timer.start()
        return span / visits

    with pytest.raises(KeyboardInterrupt):
        eu.learn(model(), agents.UCBVI(bonus), 50_000)


class Tuned:
    def __init__(self, factors):
        self.factors = factors

    def __call__(self, visits, horizon, step):
        return self.factors[0] * simple(visits, horizon, step)


@pytest.mark.filterwarnings("error")
def test_objects_and_methods_are_compiled_and_never_stale():
    def values(bonus, **options):
        return eu.learn(model(), agents.UCBVI(bonus), 50, trace=True, **options).trace.term_i

    bonus = Tuned([1.0, 2.0])
    assert values(bonus) == pytest.approx(values(simple))
    bonus.factors[0] = 0.5
    assert values(bonus.__call__) == pytest.approx(values(simple, scale=0.5))
    assert values(Tuned([1.0, 2.0])) == pytest.approx(values(simple))


def divides(visits):
    return 1 / (3 - visits) ** 2


@pytest.mark.filterwarnings("ignore::exact_ucrl.agents.SlowWidthWarning")
@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (agents.UCBVI(divides), r"episode 4, step 0, state 0, action 0.*visits=3.*ZeroDivision"),
        (agents.QLearning(divides), "episode 3, step 0, state 0"),
        (agents.UCBVI(lambda visits: math.nan if visits > 1 else 1.0), "episode 3.*returned nan"),
        (agents.UCBVI(lambda variance: max(0.3, math.log(variance))), "raised ValueError"),
        (agents.UCBVI(lambda visits: min(1, (-visits) ** 0.5)), "raised TypeError"),
        (agents.UCBVI(lambda visits: np.ones(2)), r"returned \[1. 1.\], not a number"),
        (agents.UCBVI(lambda visits: None), "returned None, not a number"),
        (agents.ExtendedUCRL("l1", lambda visits: 2 - visits), "-1.0, not a number of at least 0"),
    ],
)
def test_a_width_that_fails_is_reported_with_its_place(agent, message):
    with pytest.raises(eu.InputError, match=message):
        eu.learn(eu.MDP([[[1]]], [[0.5]], 1), agent, 10)


def test_a_parameter_that_is_not_on_offer_is_named():
    with pytest.raises(eu.InputError, match=r"parameter 'n'; .* from visits, step"):
        agents.UCBVI(lambda n: 1)
    with pytest.raises(eu.InputError, match="parameter 'variance'"):
        agents.ExtendedUCRL("kl", lambda variance: 1)


def test_an_agent_with_a_bonus_survives_pickling():
    agent = eu.Agent(model(), agents.UCBVI(agents.simplified_bonus))
    for _ in range(30):
        agent.observe(0, 0, 0, 1)
        agent.end_episode()
        agent = pickle.loads(pickle.dumps(agent))
    assert agent.q[3, 0, 0] == pytest.approx(model().rewards[0, 0] + 30**-0.5 + 1 / 30)


def test_an_agent_in_ones_own_loop_plays_the_actions_of_learn_on_a_staged_grid():
    mdp = eu.load_mdp("grid:rows=10,columns=5,success=0.85", horizon=20)
    trace = eu.learn(mdp, "ucbvi-simplified", 300, staged=True, trace=True).trace
    agent = eu.Agent(mdp, "ucbvi-simplified", staged=True)
    for states, actions, rewards in zip(trace.states, trace.actions, trace.rewards, strict=True):
        for h, action in enumerate(actions):
            assert agent.act(states[h]) == action
            agent.observe(states[h], action, rewards[h], states[h + 1])
        agent.end_episode()
