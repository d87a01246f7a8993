import csv
import json
import math

import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl.agents.average import kl_ucrl
from exact_ucrl.agents.parts import optimism

DELTA = 0.05
AGENTS = ("ucrl2", "ucrl2b", "kl-ucrl", "ucrl-2006")
ONE_WAY = eu.MDP([[[0, 1]], [[0, 1]]], [[0], [1]], 1)


def dense(table):
    return table.toarray() if sparse.issparse(table) else table


class Plain:
    """Each agent written out step by step, on the planners' own sets. It shares no loop code."""

    def __init__(self, mdp, agent, rewards, scale):
        self.mdp, self.agent, self.rewards, self.scale = mdp, agent, rewards, scale
        self.counts = np.zeros((mdp.states, mdp.actions, mdp.states))
        self.earned, self.values = np.zeros(mdp.rewards.shape), np.zeros(mdp.states)

    def conf(self, t):
        """conf_r and conf_p of the original UCRL."""
        S, A, n = self.mdp.states, self.mdp.actions, self.counts.sum(axis=2)
        logs = np.log([2 * t**3 * S * A, 4 * t**3 * S * S * A])[:, None, None]
        return np.minimum(1, np.sqrt(logs / (2 * n + 1e-300)))

    def plausible(self, t):
        S, A, visits = self.mdp.states, self.mdp.actions, self.counts.sum(axis=2)
        n, k = np.maximum(visits, 1), self.scale
        p = np.where(visits[..., None] > 0, self.counts / n[..., None], 1 / S)
        r, unseen = self.earned / n, np.where(visits > 0, 0, np.inf)
        if self.agent == "ucrl2":
            ball = k * np.sqrt(14 * S * math.log(2 * A * t / DELTA) / n)
            bonus = k * np.sqrt(7 * math.log(2 * S * A * t / DELTA) / (2 * n))
            return eu.L1Set(p, ball + unseen), np.minimum(r + bonus + unseen, 1)
        if self.agent == "ucrl2b":
            rate = np.log(6 * S * A * n / DELTA) / n
            bonus = k * (2 * np.sqrt(r * (1 - r) * rate) + 6 * rate)
            box = eu.IntervalSet.from_counts(self.counts, DELTA, scale=k)
            return box, np.minimum(r + bonus + unseen, 1)
        if self.agent == "kl-ucrl":
            c_r, c_p = kl_ucrl.radii(1, t, S, A, DELTA)
            hope = r + k * c_r / np.sqrt(n)
            return eu.KLSet(p, k * c_p / n + unseen), np.where(visits, hope, np.maximum(hope, 1))
        logs = math.log(2 * t**3 * S * A), math.log(4 * t**3 * S * S * A)
        bonus, width = (k * np.sqrt(log / (2 * n)) + unseen for log in logs)
        ends = (np.clip(p + sign * width[..., None], 0, 1) for sign in (-1, 1))
        return eu.IntervalSet(*ends), np.minimum(r + bonus, 1)

    def plan(self, t):
        confidence, rewards = self.plausible(t)
        self.before, self.first = self.counts.sum(axis=2), self.conf(t)
        if self.rewards != "random":
            rewards = np.where((self.before > 0) | (self.rewards == "known"), self.mdp.rewards, 1)
        step, tolerance = 0.9, 1 / t
        if self.agent == "ucrl2":
            step, tolerance, self.values = 1, t**-0.5, 0 * self.values
        while True:
            q = rewards + eu.optimistic_step(confidence, self.values).value
            change = q.max(axis=1) - self.values
            if np.ptp(change) <= tolerance:
                return q.argmax(axis=1)
            self.values = self.values + step * change
            self.values -= self.values[0]

    def run(self, steps, seed):
        """The mean reward of each step, and the number of episodes."""
        draws = np.random.default_rng(seed).random((steps, 1 + (self.rewards == "random")))
        state, policy, episodes, means = self.mdp.initial, self.plan(1), 1, []
        for t, draw in enumerate(draws, 1):
            pair = state, policy[state]
            if self.agent == "ucrl-2006":
                over = (self.conf(t) <= self.first / 2).any()
            elif self.agent == "ucrl2b":
                over = (self.counts.sum(axis=2) - self.before >= np.maximum(1, self.before)).any()
            else:
                over = self.counts[pair].sum() - self.before[pair] >= max(1, self.before[pair])
            if over:
                policy, episodes = self.plan(t), episodes + 1
            pair = state, policy[state]
            means.append(self.mdp.rewards[pair])
            state = np.searchsorted(self.mdp.transitions[pair].cumsum(), draw[0], "right")
            self.counts[*pair, state] += 1
            self.earned[pair] += draw[-1] < means[-1]
        return np.array(means), episodes


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(
    ("rewards", "scale"), [("known", 1), ("deterministic", 0.3), ("random", 1), ("random", 0.2)]
)
def test_each_agent_plays_step_for_step_as_its_plain_version(agent, rewards, scale):
    mdp = eu.random_mdp(3, 2, seed=1)
    plain = Plain(mdp, agent, rewards, scale)
    means, episodes = plain.run(2000, seed=4)
    run = eu.learn(mdp, agent, steps=2000, seed=4, rewards=rewards, scale=scale, ties="first")
    assert np.array_equal(run.counts, plain.counts)
    assert run.episodes == episodes
    assert run.regret == pytest.approx(np.cumsum(run.gain - means), abs=1e-9)
    assert run.guaranteed == (scale == 1 and agent != "kl-ucrl")


def test_kl_constants_match_those_of_statisticalrl():
    assert kl_ucrl.radii(4, 1000, 6, 2, DELTA) == pytest.approx(
        (1.0514155341368916, 20.276217680922485), rel=1e-12
    )


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("rewards", ["known", "random"])
def test_regret_is_sublinear(agent, rewards):
    # The original UCRL needs every policy to reach every state; the others, only some policy.
    mdp = eu.random_mdp(4, 3, seed=2) if agent == "ucrl-2006" else eu.riverswim()
    run = eu.learn(mdp, agent, steps=10**7, rewards=rewards, record=[10**5])
    early, late = run.expected_regret / run.times
    assert 0 < late < early / 4
    assert run.regret[-1] == pytest.approx(run.expected_regret[-1], abs=3e4)
    assert np.array_equal(run.policy, eu.optimal_gain(mdp).policy)
    pairs = mdp.states * mdp.actions
    assert run.episodes <= pairs * math.log2(8 * 10**7 / pairs)


def test_ucrl2s_bound_is_the_papers_and_promises_nothing_for_others():
    mdp = eu.riverswim()
    run = eu.learn(mdp, "ucrl2", steps=1000)
    bound = run.bounds["UCRL2"]
    assert run.gain == pytest.approx(7203 / 16805, abs=1e-12)
    expected = 34 * eu.diameter(mdp) * 6 * math.sqrt(2 * 1000 * math.log(1000 / DELTA))
    assert (bound.values[-1], bound.probability) == (pytest.approx(expected), 0.95)
    assert bound.vacuous.all()
    assert eu.learn(mdp, "ucrl2b", steps=10).bounds["UCRL2"].probability == 0


@pytest.mark.parametrize(
    ("agent", "mdp", "guaranteed"),
    [
        ("ucrl-2006", eu.random_mdp(3, 2), True),
        ("ucrl-2006", eu.riverswim(), False),  # swimming left never reaches the far end
        ("kl-ucrl", eu.random_mdp(3, 2), False),
        ("ucrl2", eu.riverswim(), True),
        ("ucrl2b", eu.riverswim(), True),
        ("ucrl2", ONE_WAY, False),
        ("ucrl2b", ONE_WAY, False),
    ],
)
def test_a_guarantee_needs_the_constants_and_the_assumption_of_a_proof(agent, mdp, guaranteed):
    assert eu.learn(mdp, agent, steps=10).guaranteed is guaranteed


def test_the_bound_says_something_on_a_bandit_and_holds():
    run = eu.learn(eu.MDP([[[1], [1]]], [[0.1, 0.9]], 1), "ucrl2", steps=10**6, rewards="random")
    assert not run.bounds["UCRL2"].vacuous[-1]
    assert (run.regret <= run.bounds["UCRL2"].values).all()


def test_a_model_with_no_diameter_has_no_bound():
    run = eu.learn(ONE_WAY, "ucrl2", steps=100)
    assert run.bounds == {}
    assert run.regret[-1] == pytest.approx(1)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_periodic_model_with_a_missing_action_is_learned(agent):
    transitions = np.stack([np.roll(np.eye(4), 1, axis=1), np.eye(4)], axis=1)
    rewards = [[0, 0.1], [0, 9], [0, 0.1], [1, 0.1]]
    available = [[1, 1], [1, 0], [1, 1], [1, 1]]
    mdp = eu.MDP(transitions, rewards, 1, [0.5, 0.5, 0, 0], available)
    run = eu.learn(mdp, agent, steps=10**6, rewards="deterministic", record=1)
    assert run.counts[1, 1].sum() == 0
    assert run.policy.tolist() == [0, 0, 0, 0]
    assert run.gain == pytest.approx(0.25)


def test_regret_is_in_the_users_units():
    mdp = eu.random_mdp(3, 2)
    moved = eu.MDP(mdp.transitions, 8 * mdp.rewards - 4, 1, reward_range=(-4, 4))
    one, two = (eu.learn(m, "ucrl2", steps=5000, rewards="random") for m in (mdp, moved))
    for name in ("regret", "expected_regret", "worst_regret"):
        assert getattr(two, name) == pytest.approx(8 * getattr(one, name), abs=1e-6)
    assert two.bounds["UCRL2"].values == pytest.approx(8 * one.bounds["UCRL2"].values)


def test_a_short_or_thinned_run_is_part_of_the_whole_one():
    mdp = eu.riverswim()
    whole = eu.learn(mdp, "ucrl-2006", steps=20_000, seed=3)
    thinned = eu.learn(mdp, "ucrl-2006", steps=15_000, seed=3, record=20)
    assert np.array_equal(thinned.regret, whole.regret[thinned.times - 1])
    assert whole.counts.sum() == 20_000


def test_sparse_counts_give_the_run_of_dense_ones(monkeypatch):
    mdp = eu.random_sparse_mdp(70, 2, 5)
    first = eu.learn(mdp, "ucrl2", steps=20_000, scale=0.02, record=10)
    monkeypatch.setattr(eu.agents.UCRL2, "dense", lambda *_: True)
    second = eu.learn(mdp, "ucrl2", steps=20_000, scale=0.02, record=10)
    assert np.array_equal(dense(first.counts), dense(second.counts))


TWO_ENDS = eu.MDP([[[1, 0]], [[0, 1]]], [[0], [1]], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": None}, "give a number of steps"),
        ({"episodes": 10}, "none of episodes"),
        ({"steps": 0.5}, "steps is 0.5"),
        ({"steps": 10**12}, "record= keeps fewer"),
        ({"agent": "ucrl"}, "not one of ucrl2, ucrl2b"),
        ({"method": "lp"}, "only ucrl-extended"),
        ({"trace": True}, "has none"),
        ({"scale": 0}, "radii above 0"),
        ({"delta": 1}, "delta is 1"),
        ({"mdp": TWO_ENDS}, "depends on the start state"),
        ({"mdp": eu.MDP([[[0, 1]], [[0, 1]]], [[1], [0]], 1, known=[[0], [1]])}, "state 1 ends"),
        ({"mdp": eu.riverswim(50_000), "agent": "ucrl2b"}, "GiB"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(eu.InputError, match=message):
        eu.learn(**{"mdp": eu.riverswim(), "agent": "ucrl2", "steps": 10} | options)


def test_a_plan_that_does_not_converge_is_never_played(monkeypatch):
    monkeypatch.setattr(optimism, "MOST_SWEEPS", 3)
    with pytest.raises(eu.SolverError, match="did not converge in 3 sweeps"):
        eu.learn(eu.riverswim(), "ucrl2b", steps=10**5)


def test_run_takes_steps(cli, tmp_path):
    result = cli("run", "--steps", "1e4", "--seeds", 2, "--out", tmp_path, "--no-plots", "--json")
    document = json.loads(result.out)
    assert (result.status, document["unit"], document["length"]) == (0, "step", 10_000)
    assert [one["agent"] for one in document["agents"]] == ["ucrl2", "ucrl2b"]
    expected = eu.learn(eu.riverswim(), "ucrl2b", steps=10**4, seed=1).regret[-1]
    assert document["agents"][1]["regret"][1] == expected
    with open(tmp_path / "regret.csv") as file:
        assert {"step", "bound_UCRL2"} <= set(next(csv.reader(file)))


@pytest.mark.parametrize(
    "options",
    [("--agent", "ucrl2,ucbvi"), ("--steps", 9, "--episodes", 9), ("--steps", 9, "--horizon", 9)],
)
def test_run_refuses_to_mix_steps_with_episodes(cli, tmp_path, options):
    assert cli("run", *options, "--out", tmp_path / "run").status == 2
    assert not (tmp_path / "run").exists()
