"""Right agents, with a method for each part that a test may get wrong."""

import math

import numpy as np


class UCBVI:
    """Hoeffding's bonus for a reward and a next value that span H − h together."""

    staged = False
    random_ties = False
    dtype = float

    def __init__(self, problem):
        self.problem = problem
        self.H, self.S, self.A = problem.horizon, problem.states, problem.actions
        self.N = np.zeros((self.H if self.staged else 1, self.S, self.A, self.S))
        self.paid = np.zeros(self.N.shape[:3])
        self.rng = np.random.default_rng(problem.seed)
        self.log = math.log(2 * self.S * self.A * self.H**2 * problem.episodes / problem.delta)
        self.h = self.k = 0
        self.q = np.zeros((self.H, self.S, self.A), self.dtype)
        self.plan()

    def bonus(self, n, h, p, v):
        return (self.H - h) * np.sqrt(self.log / (2 * n))

    def estimate(self, counts, n):
        return counts / n[..., None]

    def visits(self):
        return self.N.sum(-1)

    def mean_rewards(self, n):
        known = self.problem.rewards
        return self.paid / n if known is None else np.broadcast_to(known, n.shape)

    def clip(self, h):
        return self.H - h

    def unvisited(self, h):
        return self.H - h

    def value(self, q, h):
        return q.max(axis=1)

    def future(self, p, v):
        return p @ v

    def plan(self):
        visits = self.visits()
        n = np.maximum(visits, 1)
        p, r, v = self.estimate(self.N, n), self.mean_rewards(n), np.zeros(self.S)
        for h in reversed(range(self.H)):
            i = h if self.staged else 0
            q = np.minimum(r[i] + self.future(p[i], v) + self.bonus(n[i], h, p[i], v), self.clip(h))
            self.q[h] = np.where(visits[i] > 0, q, self.unvisited(h))
            v = self.value(self.q[h], h)

    def choose(self, row):
        if not self.random_ties:
            return row.argmax()
        return self.rng.choice(np.flatnonzero(row == row.max()))

    def act(self, state):
        return self.choose(self.q[self.h, state])

    def observe(self, state, action, reward, next_state, terminated):
        i = self.h if self.staged else 0
        self.N[i, state, action, next_state] += 1
        self.paid[i, state, action] += reward
        self.h += 1

    def end_episode(self):
        self.h, self.k = 0, self.k + 1
        self.plan()


class Lecture(UCBVI):
    """The bonus H·β and the clip H. It needs the table of rewards."""

    def radius(self, n):
        events = self.S * math.log(2) + np.log(n * (n + 1) * self.S * self.A / self.problem.delta)
        return 2 * np.sqrt(events / (2 * n))

    def bonus(self, n, h, p, v):
        return self.H * self.radius(n)

    def mean_rewards(self, n):
        return [self.problem.rewards + 0]

    def clip(self, h):
        return self.H

    unvisited = clip


class QLearning:
    """Jin, Allen-Zhu, Bubeck and Jordan's, in lists."""

    scale = 1.0

    def __init__(self, problem):
        self.H, S, A = problem.horizon, problem.states, problem.actions
        self.q = [[[self.initial()] * A for _ in range(S)] for _ in range(self.H)]
        self.n = [[[0] * A for _ in range(S)] for _ in range(self.H)]
        self.log = math.log(S * A * self.H * problem.episodes / problem.delta)
        self.h = 0

    def initial(self):
        return float(self.H)

    def rate(self, n):
        return (self.H + 1) / (self.H + n)

    def later(self, next_state):
        return min(self.H, max(self.q[self.h + 1][next_state])) if self.h + 1 < self.H else 0

    def act(self, state):
        row = self.q[self.h][state]
        return row.index(max(row))

    def observe(self, state, action, reward, next_state, terminated):
        self.n[self.h][state][action] += 1
        n, row = self.n[self.h][state][action], self.q[self.h][state]
        target = reward + self.later(next_state) + self.scale * math.sqrt(self.H**3 * self.log / n)
        row[action] += self.rate(n) * (target - row[action])
        self.h += 1

    def end_episode(self):
        self.h = 0


class Hidden:
    """Shows no q."""

    def __init__(self, agent):
        self.act, self.observe, self.end_episode = agent.act, agent.observe, agent.end_episode


class PosteriorSampling(UCBVI):
    prior = 1.0

    def plan(self):
        p = self.rng.gamma(self.N[0] + self.prior) + 1e-300
        p /= p.sum(-1, keepdims=True)
        r, v = self.problem.rewards, np.zeros(self.S)
        if r is None:
            r = self.rng.beta(1 + self.paid[0], 1 + self.visits()[0] - self.paid[0])
        for h in reversed(range(self.H)):
            self.q[h] = r + self.future(p, v)
            v = self.q[h].max(axis=1)


def variant(base, **changes):
    return type(base.__name__, (base,), changes)


class UCRL2:
    """With Weissman's radius, summed over the counts."""

    def __init__(self, problem):
        self.problem, self.S, self.A = problem, problem.states, problem.actions
        self.N, self.paid = np.zeros((self.S, self.A, self.S)), np.zeros((self.S, self.A))
        self.rng = np.random.default_rng(problem.seed)
        self.t = 1
        self.plan()

    def log(self, n):
        return np.log(4 * n * (n + 1) * self.S * self.A / self.problem.delta)

    def radius(self, n):
        return np.sqrt(2 * (self.S * math.log(2) + self.log(n)) / n)

    def rewards(self, n):
        if self.problem.rewards is not None:
            return self.problem.rewards
        return np.minimum(self.paid / n + np.sqrt(self.log(n) / (2 * n)), 1)

    def future(self, p, moved, v):
        order = v.argsort()
        below = np.maximum(np.cumsum(p[..., order], -1) - moved, 0)[..., :-1]
        return v.max() - below @ np.diff(v[order])

    def choose(self, q):
        return q.argmax(axis=1)

    def plan(self):
        n = np.maximum(self.N.sum(-1), 1)
        p, moved, r = self.N / n[..., None], self.radius(n)[..., None] / 2, self.rewards(n)
        v = np.zeros(self.S)
        for _ in range(300):
            self.q = r + self.future(p, moved, v)
            change = self.q.max(axis=1) - v
            if np.ptp(change) < self.t**-0.5:
                break
            v = v + 0.9 * (change - change.min())
        self.gain, self.policy, self.left = change.max(), self.choose(self.q), n

    def act(self, state):
        if self.left[state, self.policy[state]] <= 0:
            self.plan()
        return self.policy[state]

    def observe(self, state, action, reward, next_state, terminated):
        self.N[state, action, next_state] += 1
        self.paid[state, action] += reward
        self.left[state, action] -= 1
        self.t += 1


class Lazy(UCBVI):
    """It plans only after every 32nd episode, which makes it quick to audit."""

    def plan(self):
        if self.k % 32 == 0:
            super().plan()
