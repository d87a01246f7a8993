"""UCRL3 and TSDE, each beside a plain numpy version that sees the same steps."""

import itertools

import numpy as np
import pytest
from scipy import optimize

import exact_ucrl as eu
from exact_ucrl import agents
from exact_ucrl.agents.average import ucrl3
from exact_ucrl.agents.parts.assumptions import is_communicating, is_ergodic
from exact_ucrl.agents.parts.history import is_over, remember
from tests.agents.mutants import learner_of, mutated, problem_of

S, A = 5, 2


def model():
    """A ring on which each pair has two successors. State 1 lacks action 0."""
    generator, transitions = np.random.default_rng(3), np.zeros((S, A, S))
    for s, a in np.ndindex(S, A):
        transitions[s, a, [(s + 1) % S, (s - 2 * a) % S]] = generator.dirichlet([2, 1])
    available = np.ones((S, A), bool)
    available[1, 0] = False
    return eu.MDP(transitions, generator.random((S, A)), 1, available=available)


class Plain:
    def __init__(self, problem):
        self.problem, self.counts = problem, np.zeros((S, A, S))
        self.paid = {pair: [] for pair in np.ndindex(S, A)}
        self.before, self.generator = np.zeros((S, A)), problem.generator()
        self.began, self.last_length = 0, 0

    @property
    def visits(self):
        return self.counts.sum(axis=2)


def g(q):
    if q == 0 or q >= 0.5:
        return q * (1 - q)
    return (0.5 - q) / np.log(1 / q - 1)


def best_sum(states, lower, upper, f):
    p = np.zeros(S)
    p[states] = lower[states]
    for state in sorted(states, key=lambda state: -f[state]):
        p[state] = min(upper[state], p[state] + 1 - p.sum())
    return p @ f


class PlainUCRL3(Plain):
    def is_over(self, pair, t):
        return self.visits[pair] - self.before[pair] >= max(1, self.before[pair])

    def intervals(self, pair):
        n, scale, delta = self.visits[pair], self.problem.scale, 0.05 / (S * A * (3 + 3 * S))
        reward = 1 if self.problem.rewards is None else self.problem.rewards[pair]
        if n == 0:
            return reward, np.zeros(S), np.ones(S)
        ell = 1.12 * np.log(np.log(1.12 * n) * np.log(1.12**2 * n) / (delta * np.log(1.12) ** 2))

        def beta(d):
            return np.sqrt(2 * (1 + 1 / n) * np.log(np.sqrt(n + 1) / d) / n)

        def end(p, limit):
            def slack(q):
                bernstein = np.sqrt(2 * q * (1 - q) * ell / n) + ell / (3 * n)
                return min(bernstein, beta(delta / 2) * np.sqrt(g(1 - q if limit else q))) - abs(
                    q - p
                )

            found = p if p == limit else optimize.brentq(slack, np.clip(p, 1e-9, 1 - 1e-9), limit)
            return p + scale * (found - p)

        if self.problem.rewards is None:
            reward, spread = np.mean(self.paid[pair]), np.var(self.paid[pair])
        if self.problem.reward_mode == "random":
            above = min(beta(delta) / 2, np.sqrt(2 * spread * ell / n) + 7 * ell / (3 * n))
            reward = min(1, reward + scale * above)
        return reward, *(np.array([end(p, x) for p in self.counts[pair] / n]) for x in (0, 1))

    def q(self, values):
        """One sweep from these values, with every support chosen afresh."""
        f, q = values - values.min(), np.full((S, A), -np.inf)
        for pair in map(tuple, np.argwhere(self.problem.available)):
            reward, lower, upper = self.intervals(pair)
            seen = set(np.flatnonzero(self.counts[pair]))
            kappa = 10 * f.max() * len(seen) / max(self.visits.max(), 1) ** (2 / 3)
            inside = list(seen | {f.argmax()})
            others = [state for state in np.argsort(-f) if state not in inside]
            while best_sum(others, lower, upper, f) > min(kappa, best_sum(inside, lower, upper, f)):
                inside.append(others.pop(0))
            q[pair] = reward + best_sum(inside, lower, upper, f) + values.min()
        return q

    def check(self, learner, t):
        q, values, self.before = learner.q, learner.values, self.visits
        if learner.step.sweeps[0] <= ucrl3.FREE_SWEEPS:
            np.testing.assert_allclose(q, self.q(values), atol=1e-4)
        else:  # its supports may be larger than they need be
            assert (q >= self.q(values) - 1e-4).all()
        assert np.ptp(q.max(axis=1) - values) <= 1 / t
        visits = np.where(q == q.max(axis=1, keepdims=True), self.visits, np.inf)
        assert np.array_equal(visits[np.arange(S), learner.history.policy], visits.min(axis=1))


class PlainTSDE(Plain):
    def is_over(self, pair, t):
        return t > self.began + self.last_length or (self.visits > 2 * self.before).any()

    def check(self, learner, t):
        self.began, self.last_length, self.before = t, t - self.began, self.visits
        transitions, rewards = np.zeros((S, A, S)), self.problem.given_rewards.copy()
        for pair in np.ndindex(S, A):
            weights = self.generator.gamma(self.counts[pair] + 0.1)
            transitions[pair] = weights / weights.sum()
        for pair, paid in self.paid.items() if self.problem.rewards is None else ():
            rewards[pair] = self.generator.beta(1 + sum(paid), 1 + len(paid) - sum(paid))
            if self.problem.reward_mode == "deterministic" and paid:
                rewards[pair] = paid[0]

        def gain(policy):
            chosen = np.arange(S), np.array(policy)
            system = np.vstack([transitions[chosen].T - np.eye(S), np.ones(S)])
            return np.linalg.lstsq(system, np.eye(S + 1)[S])[0] @ rewards[chosen]

        best = max(map(gain, itertools.product(*map(np.flatnonzero, self.problem.available))))
        assert gain(learner.history.policy) == pytest.approx(best, abs=1e-6)


CASES = {
    "ucrl3": (agents.UCRL3(), PlainUCRL3, 1.0, 2000),
    "narrow": (agents.UCRL3(), PlainUCRL3, 0.2, 2000),
    "tsde": (agents.TSDE(), PlainTSDE, 1.0, 300),
}


def compare_with_plain(case, rewards, mutation=None):
    """Play on the draws that `learn` meets. Episodes, plans and final counts must agree."""
    agent, kind, scale, steps = CASES[case]
    mdp, options = model(), {"steps": steps, "rewards": rewards}
    run = eu.learn(mdp, agent, scale=scale, **options)
    problem = problem_of(mdp, scale, **options)
    learner, plain = learner_of(agent, problem, mutation), kind(problem)
    draws = np.random.default_rng(0).random((steps, 1 + (rewards == "random")))
    policy, state, row = learner.history.policy, 0, 0
    for t, draw in enumerate(draws, 1):
        over = t == 1 or plain.is_over((state, policy[state]), t)
        assert t == 1 or is_over(learner.history, row, state * A + policy[state], t) == over
        if over:
            learner.replan(float(t))
            plain.check(learner, t)
        pair, row = (state, policy[state]), state * A + policy[state]
        next_state = np.searchsorted(mdp.transitions[pair].cumsum(), draw[0], "right")
        reward = float(draw[1] < mdp.rewards[pair]) if rewards == "random" else mdp.rewards[pair]
        remember(learner.history, state, row, reward, next_state)
        plain.counts[pair][next_state] += 1
        plain.paid[pair].append(reward)
        state = next_state
    assert mutation or np.array_equal(run.counts, plain.counts)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("rewards", ["known", "deterministic", "random"])
def test_an_agent_is_its_plain_version(case, rewards):
    compare_with_plain(case, rewards)


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        ("ucrl3", "ETA = 1.12", "ETA = 1.2"),
        ("ucrl3", "log + math.log(2)", "log"),
        ("ucrl3", "10 * step.seen", "step.seen"),
        ("ucrl3", "priorities() - self", "priorities() + self"),
        ("ucrl3", "(OptimisticLearner):", "(OptimisticLearner):\n    ends_at_once = True"),
        ("tsde", "(t - self.began)", "(t - self.began + 1)"),
        ("tsde", "visits + 1", "visits + 2"),
        ("tsde", "history.visits - history.totals", "history.visits"),
    ],
)
def test_the_plain_version_catches_a_mutant(case, right, wrong):
    with pytest.raises(AssertionError):
        compare_with_plain(case, "random", (right, wrong))


def chance_of_a_miss(module, truth, log, lowest=lambda n: 0, longest=120):
    """The exact probability that one interval misses a probability at some n up to `longest`."""
    alive = np.ones(1)
    for n in range(1, longest + 1):
        alive = np.convolve(alive, [1 - truth, truth])
        widths = module.peeling_rate(n, log), module.laplace_width(n, log + np.log(2))
        for k in np.flatnonzero(alive > 1e-12):
            lower = max(k / n - module.reach_below(k / n, *widths), lowest(n) * (k == n))
            alive[k] *= lower <= truth <= k / n + module.reach_below(1 - k / n, *widths)
    return 1 - alive.sum()


def test_intervals_hold_at_all_times_and_those_of_the_public_code_do_not():
    share = 0.05 / (6 * 2 * 21)  # on RiverSwim; an interval may use three of these
    log = -np.log(share)
    for truth in 0.01, 0.3, 0.98, 0.99:
        assert chance_of_a_miss(ucrl3, truth, log) < 3 * share
    assert chance_of_a_miss(ucrl3, 0.99, log, lowest=lambda n: 0.5 ** (1 / n)) > 0.49
    swapped = mutated(ucrl3, "    if q <= 0 or", "    q = 1 - q\n    if q <= 0 or")
    assert chance_of_a_miss(swapped, 0.98, log) > 0.02


@pytest.mark.parametrize(("name", "most"), [("ucrl3", 1500), ("tsde", 600)])
def test_regret_on_riverswim(name, most):
    options = {"steps": 100_000, "rewards": "random", "record": 1}
    runs = [eu.learn(eu.riverswim(), name, seed=seed, **options) for seed in range(8)]
    assert np.mean([run.regret[-1] for run in runs]) < most


@pytest.mark.parametrize("name", ["ucrl3", "tsde"])
def test_plans_converge_on_periodic_and_nearly_split_models(name):
    cycle = np.roll(np.eye(4), 1, axis=1)[:, None]
    sticky = np.array([[[1 - 1e-4, 1e-4]], [[1e-4, 1 - 1e-4]]])
    for transitions, seed in itertools.product([cycle, sticky, np.ones((1, 3, 1))], range(3)):
        rewards = np.random.default_rng(seed).random(transitions.shape[:2])
        run = eu.learn(eu.MDP(transitions, rewards, 1), name, steps=20_000, seed=seed, record=1)
        assert run.expected_regret[-1] == pytest.approx(0, abs=1e-6)


def test_the_kinds_of_model_are_what_all_policies_show():
    generator, kinds = np.random.default_rng(0), set()
    for _ in range(60):
        support = generator.random((4, 2, 4)) < 0.35
        support[..., 0] |= ~support.any(axis=2)
        available = np.column_stack([np.ones(4, bool), generator.random(4) < 0.7])
        transitions = support / support.sum(axis=2, keepdims=True)
        mdp = eu.MDP(transitions, np.zeros((4, 2)), 1, available=available)
        reached = [
            np.linalg.matrix_power(np.eye(4) + transitions[np.arange(4), policy], 3) > 0
            for policy in itertools.product(*map(np.flatnonzero, available))
        ]
        kind = is_communicating(mdp), is_ergodic(mdp)
        assert kind == (np.any(reached, axis=0).all(), np.all(reached))
        kinds.add(kind)
    assert len(kinds) == 3
