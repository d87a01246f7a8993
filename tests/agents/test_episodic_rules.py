"""The field's episodic agents, each beside a plain numpy version that sees the same steps."""

import dataclasses
import inspect
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl import agents
from exact_ucrl.agents.base import fill_policy
from tests.agents.mutants import learner_of, problem_of

H, S, A, K = 3, 4, 2, 70
END = 3


def model(staged=False, low=0, span=1):
    """State 1 lacks action 0, and state 3 ends the episode."""
    generator = np.random.default_rng(5)
    shape = (H, S, A) if staged else (S, A)
    transitions, rewards = generator.dirichlet([1, 1, 1, 0.4], shape), generator.random(shape)
    transitions[..., END, :, :], rewards[..., END, :] = np.eye(S)[END], 0.25
    available, known = np.ones((S, A), bool), np.zeros((S, A), bool)
    available[1, 0], known[END] = False, True
    marks = {"available": available, "known": known, "reward_range": (low, low + span)}
    return eu.MDP(transitions, low + span * rewards, H, staged=staged, **marks)


def on_values(visits, step, variance, span):
    return (variance / visits) ** 0.5 + (span + step) / visits


class Plain:
    """Keeps every sample, and works each Q out from them, one pair at a time."""

    def __init__(self, agent, problem):
        self.agent, self.problem, self.samples = agent, problem, defaultdict(list)
        self.given = np.broadcast_to(np.nan_to_num(problem.given_rewards), (H, S, A))
        self.random, self.scale = problem.reward_mode == "random", problem.scale
        self.q = np.where(problem.available, np.arange(H, 0, -1.0)[:, None, None], -np.inf)
        self.v = np.zeros((H + 1, S)) + np.arange(H, -1, -1)[:, None]
        self.v[:, END] *= 0.25
        self.q[:, END] = self.v[:H, END, None]
        self.generator, self.episode = problem.generator(), 0

    def seen(self, h, s, a):
        return self.samples[h * self.problem.staged, s, a]

    def estimate(self, h, s, a, samples):
        """n, the mean reward, all rewards, and the row, which is uniform before a visit."""
        if not samples:
            return 0, self.given[h, s, a], np.zeros(1), np.full(S, 1 / S)
        rewards, next_state = map(np.array, zip(*samples, strict=True))
        row = np.bincount(next_state, minlength=S) / len(samples)
        return len(samples), rewards.mean(), rewards, row

    def bonus(self, n, h, variance):
        given = {"visits": n, "step": h, "horizon": H, "variance": variance}
        given["span"] = np.ptp(self.v[h + 1])
        names = inspect.signature(self.agent.bonus).parameters
        return self.scale * self.agent.bonus(*(given[name] for name in names))

    def plan(self):
        self.episode += 1
        for h in reversed(range(H)):
            for s, a in np.argwhere(self.problem.available):
                ended = 0.25 + self.v[h + 1, END]
                self.q[h, s, a] = ended if s == END else self.back_up(h, s, a)
            self.finish(h)

    def finish(self, h):
        self.v[h] = self.q[h].max(axis=1)

    def observe(self, h, s, a, reward, next_state):
        self.seen(h, s, a).append((reward, next_state))


def variance(row, values):
    return row @ (values - row @ values) ** 2


class PlainUCBMQ(Plain):
    def __init__(self, agent, problem):
        super().__init__(agent, problem)
        self.mean, self.u = np.zeros((H, S, A)), np.repeat(self.q[..., None], S, axis=3)

    def plan(self):
        pass

    def observe(self, h, s, a, reward, next_state):
        if s == END:
            return
        v, met = self.v[h + 1], self.samples[h, s, a]
        met.append(v[next_state])
        n = len(met)
        alpha, gamma = 1 / n, H * (n - 1) / ((H + n) * n)
        self.mean[h, s, a] += alpha * (reward + v[next_state] - self.mean[h, s, a])
        self.mean[h, s, a] += gamma * (v - self.u[h, s, a])[next_state]
        self.q[h, s, a] = self.mean[h, s, a] + self.bonus(n, h, np.var(met))
        self.v[h, s] = np.clip(self.q[h, s].max(), 0, self.v[h, s])
        self.u[h, s, a] = (1 - alpha - gamma) * self.u[h, s, a] + (alpha + gamma) * v


class PlainJin(Plain):
    def __init__(self, agent, problem):
        super().__init__(agent, problem)
        self.q[:, :END] = np.where(problem.available[:END], H, -np.inf)
        self.v[:H, :END] = H

    def plan(self):
        pass

    def observe(self, h, s, a, reward, next_state):
        """Q is a weighted mean of all targets, as in the paper's analysis."""
        if s == END:
            return
        targets = self.samples[h, s, a]
        bonus = self.agent.c * np.sqrt(H**3 * np.log(S * A * K * H / 0.05) / (len(targets) + 1))
        targets.append(reward + self.v[h + 1, next_state] + self.scale * bonus)
        rates = (H + 1) / (H + np.arange(1, len(targets) + 1))
        weights = [rate * np.prod(1 - rates[i + 1 :]) for i, rate in enumerate(rates)]
        self.q[h, s, a] = np.dot(weights, targets)
        self.v[h, s] = min(H, self.q[h, s].max())


class PlainGreedy(Plain):
    def back_up(self, h, s, a):
        n, mean, _, row = self.estimate(h, s, a, self.seen(h, s, a))
        v = self.v[h + 1]
        return row @ v + (mean + self.bonus(n, h, variance(row, v)) if n else H - h)

    def finish(self, h):
        pass

    def observe(self, h, s, a, reward, next_state):
        self.v[h, s] = min(self.v[h, s], self.q[h, s].max())
        super().observe(h, s, a, reward, next_state)


class PlainEULER(Plain):
    def plan(self):
        self.lower, self.lower_q = np.zeros((H + 1, S)), np.zeros((S, A))
        super().plan()

    def back_up(self, h, s, a):
        visits, mean, rewards, row = self.estimate(h, s, a, self.seen(h, s, a))
        n, upper, lower = max(visits, 1), self.v[h + 1], self.lower[h + 1]
        log = np.log(28 * S * A * K * H * (H if self.problem.staged else 1) / 0.05)
        spreads = (variance(row, upper), row @ (upper - lower) ** 2) if visits else (H**2, H**2)
        b = np.sqrt(2 * log * np.array(spreads) / n).sum()
        b += H * (10 * log / 3 + np.sqrt(2 * log)) / n
        if self.random or not visits:
            b += np.sqrt(2 * rewards.var(ddof=n > 1) * log / n) + 14 * log / (3 * n)
        self.lower_q[s, a] = mean + row @ lower - self.scale * b if visits else 0
        return mean + self.scale * b + (row @ upper if visits else H + upper[s])

    def finish(self, h):
        self.lower_q[END] = 0.25 * (H - h)
        self.v[h] = np.minimum(self.q[h].max(axis=1), H - h)
        self.lower[h] = np.maximum(self.lower_q[np.arange(S), self.q[h].argmax(axis=1)], 0)


class PlainMVP(Plain):
    def back_up(self, h, s, a):
        if not (samples := self.seen(h, s, a)):
            return H
        power = 2 ** int(np.log2(len(samples)))
        n, mean, rewards, row = self.estimate(h, s, a, samples[power // 2 : power])
        rate, v = np.log(200 * S * A * H**2 * K**2 / 0.05) / n, self.v[h + 1]
        b = 460 / 9 * np.sqrt(variance(row, v) * rate) + 544 / 9 * H * rate
        return min(mean + row @ v + self.scale * (b + np.sqrt(8 * rewards.var() * rate)), H)


class PlainRLSVI(Plain):
    def back_up(self, h, s, a):
        n, mean, _, row = self.estimate(h, s, a, self.seen(h, s, a))
        deviation = 1 / np.sqrt(n + 1) + (H - h) / (n + 1)
        if self.agent.noise == "worst-case":
            deviation = np.sqrt(S * H**3 * np.log(2 * H * S * A * self.episode) / (2 * (n + 1)))
        noise = self.generator.normal(0, self.scale * deviation)
        return mean + noise + (row @ self.v[h + 1] if n else 0)

    def finish(self, h):
        clip = H if self.agent.noise == "simplified" else np.inf
        self.v[h] = np.minimum(self.q[h].max(axis=1), clip)


def kl_step(row, values, radius):
    """max p·v over the ball, as the least of its dual on a grid that closes in."""
    deficits, low, high = values.max() - values, -40.0, 10.0
    for _ in range(5):
        logs = np.linspace(low, high, 41)
        x = np.exp(logs)
        dual = x - np.exp(np.log(x[:, None] + deficits) @ row - radius)
        low, high = logs[max(dual.argmin() - 1, 0)], logs[min(dual.argmin() + 1, 40)]
    return values.max() + dual.min()


class PlainKL(Plain):
    planned = 0

    def plan(self):
        if self.episode + 1 < self.planned * (1 + self.agent.replan_after):
            self.episode += 1
        else:
            super().plan()
            self.planned = self.episode

    def back_up(self, h, s, a):
        n, mean, _, row = self.estimate(h, s, a, self.seen(h, s, a))
        if not n:
            return (mean if self.problem.reward_mode == "known" else 1) + self.v[h + 1].max()
        delta, rows = 0.025 if self.random else 0.05, S * A * (H if self.problem.staged else 1)
        if self.random:
            noise = np.sqrt(np.log(2 * n * (n + 1) * rows / delta) / (2 * n))
            mean = min(mean + self.scale * noise, 1)
        radius = (np.log(2 * S * A * H / delta) + np.log(n + 1) / 2) / n
        return mean + kl_step(row, self.v[h + 1], self.scale * radius)


# Each at a scale at which no clip hides its bonus.
CASES = {
    "ucbmq": (agents.UCBMQ(), PlainUCBMQ, 1),
    "ucbmq-bonus": (agents.UCBMQ(on_values), PlainUCBMQ, 0.5),
    "jin": (agents.QLearningHoeffding(0.5), PlainJin, 0.3),
    "greedy": (agents.UCBVIGreedy(), PlainGreedy, 1),
    "greedy-bonus": (agents.UCBVIGreedy(on_values), PlainGreedy, 0.5),
    "euler": (agents.EULER(), PlainEULER, 0.01),
    "mvp": (agents.MVP(), PlainMVP, 0.0005),
    "rlsvi": (agents.RLSVI(), PlainRLSVI, 1),
    "rlsvi-worst": (agents.RLSVI("worst-case"), PlainRLSVI, 0.1),
    "kl": (agents.KLUCBVI(0.2), PlainKL, 0.5),
}


def compare_with_plain(case, rewards, staged_model=False, staged=False, mutation=None):
    """The compiled run must be greedy in the plain q, and the learner must hold that q."""
    agent, kind, scale = CASES[case]
    mdp, options = model(staged_model), {"episodes": K, "rewards": rewards, "scale": scale}
    trace = eu.learn(mdp, agent, trace=True, staged=staged, **options).trace
    problem = dataclasses.replace(problem_of(mdp, **options), staged=staged or staged_model)
    plain = kind(agent, problem)
    learner = learner_of(agent, problem, mutation)
    optimal = eu.backward_induction(mdp).values[0]
    for k, states in enumerate(trace.states):
        plain.plan()
        with np.errstate(all="ignore"):  # as in compiled code
            learner.plan(states[0])
            fill_policy(learner, np.zeros((H, S), int))
        np.testing.assert_allclose(learner.tables.q, plain.q, atol=1e-7)
        assert optimal[states[0]] - trace.term_i[k] == pytest.approx(plain.v[0, states[0]])
        steps = list(
            zip(range(H), states, trace.actions[k], trace.rewards[k], states[1:], strict=False)
        )
        for h, state, action, *_ in steps:
            assert plain.q[h, state, action] >= plain.q[h, state].max() - 1e-7
        for step in steps:
            plain.observe(*step)
            learner.observe(*step)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "setting", [("known",), ("random",), ("deterministic", True), ("random", False, True)]
)
def test_an_agent_is_its_plain_version(case, setting):
    compare_with_plain(case, *setting)


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        ("ucbmq", " + momentum\n", "\n"),
        ("ucbmq", "(alpha + gamma) *", "alpha *"),
        ("ucbmq", "best, tables.values[step, state])", "best, horizon - step)"),
        ("jin", "step + 1, next_state]", "step + 1, state]"),
        ("jin", "min(horizon, max", "min(horizon - step, max"),
        ("jin", "horizon**3", "horizon**2"),
        ("greedy", "min(tables.values[step, state], best)", "best"),
        ("greedy-bonus", "if width.uses_span", "if False"),
        ("euler", " + math.sqrt(gap)", ""),
        ("euler", "max(n - 1, 1.0)", "n"),
        ("euler", "worth - self.bonus", "worth + self.bonus"),
        ("mvp", "batch.counts[row] = 0", "pass"),
        ("mvp", "max(visits / 2, 1.0)", "visits"),
        ("mvp", "2 * noise", "noise"),
        ("rlsvi", "return noise - estimates", "return noise + 0 * estimates"),
        ("rlsvi-worst", "2 * episode * ", "2 * "),
        ("kl", "actions, horizon, estimates.delta", "actions, 1, estimates.delta"),
        ("kl", "horizon, estimates.delta", "horizon, 0.05"),
    ],
)
def test_the_plain_version_catches_a_mutant(case, right, wrong):
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        compare_with_plain(case, "random", mutation=(right, wrong))


@pytest.mark.parametrize("case", CASES)
def test_the_units_of_the_rewards_do_not_matter(case):
    agent, _, scale = CASES[case]
    unit, wide = (
        eu.learn(mdp, agent, K, rewards="random", scale=scale, trace=True)
        for mdp in (model(), model(False, -4, 8))
    )
    assert wide.trace.term_i == pytest.approx(8 * unit.trace.term_i, abs=1e-7)


def test_kl_ucbvi_is_optimistic_and_learns_riverswim_at_a_regret_under_150():
    run = eu.learn(eu.riverswim(), "kl-ucbvi", 100_000, record=1)
    assert run.expected_regret[-1] < 150 and run.not_optimistic == 0 and run.guaranteed
    assert eu.learn(eu.riverswim(), "kl-ucbvi", 1000, scale=0.001).not_optimistic > 0


@pytest.mark.parametrize("name", ["ucbmq", "ucbvi-greedy", "euler", "mvp", "rlsvi"])
def test_constants_that_no_proof_here_covers_carry_no_guarantee(name):
    run = eu.learn(model(), name, 5, trace=True)
    assert not run.guaranteed and run.bounds == {}


def test_the_constants_of_a_proof_carry_a_guarantee_in_its_setting_alone():
    for proved, unproved in (
        (agents.QLearningHoeffding(), agents.QLearningHoeffding(0.9)),
        (agents.MVP(staged=True), agents.MVP()),
    ):
        run = eu.learn(model(), proved, 3000)
        assert run.guaranteed and run.not_optimistic == 0
        assert not eu.learn(model(), unproved, 5).guaranteed


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: agents.RLSVI("paper"), "noise"),
        (lambda: agents.KLUCBVI(-1), "replan_after is -1"),
        (lambda: agents.UCBVIGreedy(lambda n: 1), "parameter 'n'"),
        (lambda: agents.UCBMQ(3), "not a function"),
        (lambda: agents.QLearningHoeffding(-1), "c is -1"),
        (lambda: agents.TSDE(0), "prior is 0"),
        (lambda: eu.Agent((3, 2), "euler", 4), "give episodes="),
        (lambda: eu.Agent((3, 2), "mvp", 4), "give episodes="),
        (lambda: eu.Agent((30_000, 2), "ucbmq", 10), "memory|GiB"),
    ],
)
def test_a_bad_option_is_refused(make, message):
    with pytest.raises(eu.InputError, match=message):
        make()


def same_in_every_loop():
    """`learn`, with and without whole policies, and `Agent`, on dense and on sparse counts."""
    for agent, _, scale in CASES.values():
        for mdp in model(), eu.riverswim(18, horizon=3):
            options = {
                "episodes": 12,
                "rewards": "random",
                "scale": scale,
                "staged": mdp.states > S,
            }
            run, outside = (
                eu.learn(mdp, agent, trace=True, **options),
                eu.Agent(mdp, agent, **options),
            )
            assert eu.learn(mdp, agent, evaluation="gaps", **options).regret[-1] == run.regret[-1]
            for states, actions, rewards in zip(
                run.trace.states, run.trace.actions, run.trace.rewards, strict=True
            ):
                for h in range(3):
                    assert outside.act(states[h]) == actions[h]
                    outside.observe(states[h], actions[h], rewards[h], states[h + 1])
                outside.end_episode()
    for name in "ucrl3", "tsde":
        mdp = eu.random_mdp(3, 2)
        outside, state = eu.Agent(mdp, name), 0
        for next_state in np.random.default_rng(0).integers(3, size=100):
            outside.observe(state, outside.act(state), 0, state := next_state)
        assert outside.counts.sum() == eu.learn(mdp, name, steps=100).counts.sum() == 100


def test_every_loop_plays_the_same_with_no_compiler():
    code = "from tests.agents.test_episodic_rules import *; same_in_every_loop()"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=root, check=True)
