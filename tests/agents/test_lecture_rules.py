"""Each agent against a plain implementation of its formulas, on the same counts."""

import copy
import math
from functools import partial

import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl.agents.episodic import ucrl
from exact_ucrl.agents.episodic.ucbvi_azar import variance_correction
from tests.agents.mutants import uncompiled

DELTA = 0.1


def awkward_model():
    """Two starts, a missing action, an end state, and rewards outside [0, 1]."""
    generator = np.random.default_rng(3)
    transitions = generator.dirichlet(np.full(4, 0.5), (4, 2))
    transitions[3], transitions[0, 1] = (0, 0, 0, 1), (0, 0.3, 0.7, 0)
    rewards = generator.uniform(-2, 3, (4, 2))
    rewards[3] = 0
    available, known = np.ones((4, 2), bool), np.zeros((4, 2), bool)
    available[1, 0], known[3] = False, True
    return eu.MDP(transitions, rewards, 3, [0.6, 0.4, 0, 0], available, known, (-2, 3))


def replay(agent, trace):
    """Feed a run's episodes to an agent. Yield after each plan, before the episode is counted."""
    for states, actions, rewards in zip(trace.states, trace.actions, trace.rewards, strict=True):
        for h, action in enumerate(actions):
            assert agent.act(states[h]) == action
            agent.observe(states[h], action, rewards[h], states[h + 1])
        yield states, actions, rewards
        agent.end_episode()


def best_in_ball(p, radius, values):
    p, order = p.copy(), np.argsort(values)
    p[order[-1]] = min(1, p[order[-1]] + radius / 2)
    for state in order[:-1]:
        p[state] = max(0, p[state] - (p.sum() - 1))
    return p @ values


class Plain:
    """The formulas, in loops, on rewards mapped onto [0, 1]."""

    def __init__(self, mdp, agent, rewards, scale, episodes):
        self.mdp, self.agent, self.mode, self.scale = mdp, agent, rewards, scale
        self.low, self.span = mdp.reward_range[0], np.ptp(mdp.reward_range)
        S, A, H = mdp.states, mdp.actions, mdp.horizon
        self.delta = DELTA / 2 if rewards == "random" else DELTA
        self.log = math.log(5 * S * A * H * episodes / self.delta)
        self.counts, self.paid = np.zeros((S, A, S)), np.zeros((S, A))
        self.arrivals, self.q = np.zeros((H + 1, S)), np.full((H, S, A), float(H))

    def observe(self, states, actions, rewards):
        for h, (s, a) in enumerate(zip(states, actions, strict=False)):
            self.counts[s, a, states[h + 1]] += not self.mdp.known[s, a]
            self.paid[s, a] += (rewards[h] - self.low) / self.span
            self.arrivals[h + 1, states[h + 1]] += 1

    def reward(self, s, a):
        n, hope = self.counts[s, a].sum(), self.agent != "greedy"
        if self.mode == "known" or self.mdp.known[s, a]:
            return (self.mdp.rewards[s, a] - self.low) / self.span
        if n == 0:
            return hope
        radius = math.sqrt(math.log(2 * n * (n + 1) * self.paid.size / self.delta) / (2 * n))
        return min(1, self.paid[s, a] / n + hope * (self.mode == "random") * self.scale * radius)

    def worth(self, h, s, a, v):
        H, S, A = self.q.shape
        n, r, L = self.counts[s, a].sum(), self.reward(s, a), self.log
        p, u = self.counts[s, a] / n if n else np.eye(S)[s], max(n, 1)
        beta = 2 * math.sqrt((S * math.log(2) + math.log(u * (u + 1) * S * A / self.delta)) / 2 / u)
        beta = 0 if self.mdp.known[s, a] else self.scale * beta if n else max(beta, 2)
        if self.agent == "ucrl-extended":
            return r + best_in_ball(p, beta, v)
        if self.agent == "ucbvi":
            return min(r + H * beta + p @ v, H)
        if self.agent == "greedy":
            return r + p @ v
        if n == 0:
            return min(r + p @ v, self.q[h, s, a]) if self.mdp.known[s, a] else H
        bonus = 7 * H * L / math.sqrt(n)
        if self.agent == "ucbvi-bernstein":
            with np.errstate(divide="ignore"):
                correction = np.minimum(
                    100**2 * H**3 * S**2 * A * L**2 / self.arrivals[h + 1], H**2
                )
            bonus = math.sqrt(8 * L * (p @ (v - p @ v) ** 2) / n) + 14 * H * L / (3 * n)
            bonus += math.sqrt(8 * (p @ correction) / n)
        return min(self.q[h, s, a], H, r + p @ v + self.scale * bonus)

    def plan(self):
        """Q in the user's units."""
        H, S, _ = self.q.shape
        v = np.zeros(S)
        for h in reversed(range(H)):
            for s, a in np.ndindex(self.paid.shape):
                self.q[h, s, a] = self.worth(h, s, a, v) if self.mdp.available[s, a] else -np.inf
            v = self.q[h].max(axis=1)
        return self.span * self.q + self.low * np.arange(H, 0, -1)[:, None, None]


@pytest.mark.parametrize("rewards", ["known", "deterministic", "random"])
@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("ucrl-extended", 1),
        ("ucrl-extended", 0.2),
        ("ucbvi", 1),
        ("ucbvi", 0.05),
        ("ucbvi-hoeffding", 0.003),
        ("ucbvi-bernstein", 0.01),
        ("greedy", 1),
    ],
)
def test_an_agent_plans_as_its_formulas_say(name, scale, rewards):
    mdp, episodes = awkward_model(), 120
    options = {"delta": DELTA, "rewards": rewards, "scale": scale, "episodes": episodes}
    options["ties"] = "first" if scale == 1 else "random"
    run = eu.learn(mdp, name, trace=True, **options)
    agent = uncompiled(eu.Agent(mdp, name, **options))
    plain = Plain(mdp, name, rewards, scale, episodes)
    for episode in replay(agent, run.trace):
        q, policy = plain.plan(), agent.policy
        assert np.allclose(agent.q, q, rtol=0, atol=1e-7)
        chosen = np.take_along_axis(q, agent.policy[:, :, None], axis=2)[:, :, 0]
        assert np.abs(agent.values[:-1] - q.max(axis=2)).max() < 1e-7
        assert np.abs(chosen - q.max(axis=2)).max() < 1e-7
        plain.observe(*episode)
    assert np.array_equal(run.counts, plain.counts) and np.array_equal(agent.counts, run.counts)
    assert np.array_equal(policy, run.policy)
    assert plain.q[-1, 0].min() < mdp.horizon - 0.05  # so the clip did not decide everything


def test_the_bernstein_bonus_trusts_a_next_state_after_enough_arrivals():
    for arrivals in 1e3, 1e9, 1e12:
        expected = min(100**2 * 5**3 * 3**2 * 2 * 7.0**2 / arrivals, 5**2)
        assert variance_correction(arrivals, 3, 2, 5, 7.0) == pytest.approx(expected)


@pytest.fixture
def search_from_python(monkeypatch):
    """An uncompiled `ucrl` then calls the planner's compiled search."""
    monkeypatch.setattr(ucrl, "solve", getattr(ucrl.solve, "py_func", ucrl.solve))


def test_ucrl_plays_the_best_single_model_that_a_grid_can_find(search_from_python):
    """On the fork only one row is in doubt, once the others have been seen often."""
    mdp = eu.load_mdp("fork")
    agent = uncompiled(eu.Agent(mdp, "ucrl", node_limit=10_000))
    seen = {(0, 0, 0): 240, (0, 0, 1): 30, (0, 0, 2): 30, (0, 1, 0): 300, (1, 0, 2): 300}
    for (state, action, successor), times in seen.items():
        for _ in range(times):
            agent.observe(state, action, 0, successor)
            agent.end_episode()
    agent.act(0)

    # Every other row does best by moving all it can to state 0 or state 1.
    half = eu.l1_radius(300, 3, 2, 0.05) / 2
    stay, prize = np.mgrid[0:1:0.002, 0:1:0.002].reshape(2, -1)
    rows = np.column_stack([stay, prize, 1 - stay - prize])
    rows = rows[(rows[:, 2] >= 0) & (np.abs(rows - [0.8, 0.1, 0.1]).sum(axis=1) <= 2 * half)]
    best = 0
    for moved, share in np.ndindex(11, 11):
        wait = np.array([1 - half * moved / 10, half * moved / 10, 0])
        leave = np.array([half * share / 10, half * (1 - share / 10), 1 - half])
        v = np.zeros_like(rows)
        for _ in range(mdp.horizon):
            first = np.maximum(0.4 + (rows * v).sum(axis=1), 0.3 + v @ wait)
            v = np.column_stack([first, 1 + v @ leave, 0 * first])
        best = max(best, v[:, 0].max())
    extended = eu.extended_value_iteration(mdp.confidence_set(agent.counts), mdp.rewards, 5)
    assert best - 1e-5 <= agent.values[0, 0] <= best + 0.004 < extended.values[0, 0]
    assert agent.bracket <= 1e-6


def test_ucrl_reports_the_bracket_that_its_node_limit_left_open():
    mdp = eu.load_mdp("fork")
    hasty, patient = (eu.learn(mdp, "ucrl", 150, node_limit=nodes) for nodes in (1, 10_000))
    assert hasty.largest_bracket > 1e-3 and patient.largest_bracket <= 1e-6
    assert hasty.bounds["B"].values[-1] > patient.bounds["B"].values[-1] + hasty.largest_bracket


def test_ucrl_plans_for_the_start_of_each_episode_in_the_users_units(search_from_python):
    mdp = awkward_model()
    run = eu.learn(mdp, "ucrl", 40, scale=0.2, node_limit=10_000, trace=True)
    agent = uncompiled(copy.deepcopy(eu.Agent(mdp, "ucrl", scale=0.2, node_limit=10_000)))
    for states, _, _ in replay(agent, run.trace):
        ball = eu.L1Set.from_counts(agent.counts, 0.05, mdp.available, mdp.known, scale=0.2)
        best = eu.stationary_ucrl(ball, mdp.rewards, mdp.horizon, start=states[0])
        assert agent.values[0, states[0]] == pytest.approx(best.lower, abs=1e-5)


def test_psrl_draws_from_the_posterior():
    """One step decides between a state that pays 1 and one that pays nothing."""
    agent = uncompiled(eu.Agent((2, 1), "psrl", horizon=2, rewards=[[0], [1]]))
    for successor in 0, 1, 1, 1:
        agent.observe(0, 0, 0, successor)
        agent.end_episode()
    draws = []
    for _ in range(1500):
        agent.act(0)
        draws.append(agent.values[0, 0])
        agent.end_episode()
    assert np.mean(draws) == pytest.approx(0.7, abs=0.015)  # Beta(3.5, 1.5)
    assert np.var(draws) == pytest.approx(0.035, abs=0.004)


def test_psrl_repeats_its_run_in_another_loop():
    mdp, options = awkward_model(), {"seed": 5, "rewards": "random"}
    run = eu.learn(mdp, "psrl", 50, trace=True, **options)
    agent = uncompiled(eu.Agent(mdp, "psrl", **options))
    policies = [agent.policy for _ in replay(agent, run.trace)]
    assert len(policies) == 50 and np.array_equal(policies[-1], run.policy)


@pytest.mark.parametrize("confidence", ["l1", "bernstein", "chernoff", "kl", "support"])
def test_the_extended_agent_follows_the_set_that_the_planners_build(confidence):
    mdp, options = awkward_model(), {"confidence": confidence, "scale": 0.03}
    run = eu.learn(mdp, "ucrl-extended", 60, trace=True, **options)
    agent = uncompiled(eu.Agent(mdp, **options))
    classes = {"bernstein": eu.IntervalSet, "chernoff": eu.ChernoffSet, "kl": eu.KLSet}
    build = classes.get(confidence, eu.L1Set).from_counts
    if confidence == "support":
        build = partial(build, support=mdp.transitions)
    truth = sparse.csr_array(mdp.transitions.reshape(-1, 4))
    covered = []
    for _ in replay(agent, run.trace):
        region = build(agent.counts, 0.05, mdp.available, mdp.known, 0.03)
        plan = eu.extended_value_iteration(region, mdp.rewards, mdp.horizon)
        assert np.abs(agent.values - plan.values).max() < 1e-9
        covered.append(region.holds(truth, 1e-12)[mdp.available.ravel()].all())
    assert run.trace.covered.tolist() == covered
    assert len(set(covered)) == 2


def test_the_lp_gives_the_values_of_the_compiled_step():
    mdp = awkward_model()
    run = eu.learn(mdp, "ucrl-extended", 8, scale=0.2, method="lp", trace=True)
    agent, optimal = eu.Agent(mdp, scale=0.2), eu.backward_induction(mdp).values[0]
    for k, states in enumerate(run.trace.states):
        agent.act(states[0])
        hoped = optimal[states[0]] - run.trace.term_i[k]
        assert agent.values[0, states[0]] == pytest.approx(hoped, abs=1e-7)
        for h, action in enumerate(run.trace.actions[k]):
            agent.observe(states[h], action, 0, states[h + 1])
        agent.end_episode()


def test_sparse_counts_plan_as_the_planners_do():
    mdp = eu.random_sparse_mdp(70, 2, successors=3, horizon=8)
    run = eu.learn(mdp, "ucrl-extended", 150, scale=0.02, trace=True)
    agent = uncompiled(eu.Agent(mdp, scale=0.02))
    for k, _ in enumerate(replay(agent, run.trace)):
        if k % 30 == 29:
            ball = eu.L1Set.from_counts(agent.counts.toarray(), scale=0.02)
            plan = eu.extended_value_iteration(ball, mdp.rewards, mdp.horizon)
            assert np.abs(agent.values - plan.values).max() < 1e-12
    counts, states = np.zeros((140, 70)), run.trace.states
    np.add.at(counts, (2 * states[:, :-1] + run.trace.actions, states[:, 1:]), 1)
    assert np.array_equal(run.counts.toarray(), counts)
    assert np.array_equal(agent.counts.toarray(), counts)
