"""Extended value iteration over L1 balls, planned again after each 5% more episodes."""

# ruff: noqa: ANN001, ANN201, ANN204
import numpy as np

C = 1.0


class Agent:
    def __init__(self, problem):
        self.H, self.S, self.A = problem.horizon, problem.states, problem.actions
        self.R, self.delta = problem.rewards, problem.delta
        self.N = np.zeros((self.S, self.A, self.S))
        self.q = np.zeros((self.H, self.S, self.A))
        self.episodes = self.planned = 0
        self.end_episode()

    def act(self, s):
        return self.q[self.h, s].argmax()

    def observe(self, s, a, r, t, terminated):
        self.N[s, a, t] += 1
        self.h += 1

    def best_row(self, s, a, order):
        n = max(self.N[s, a].sum(), 1)
        log = self.S * np.log(2) + np.log(n * (n + 1) * self.S * self.A / self.delta)
        p = self.N[s, a] / n
        p[order[-1]] = min(1, p[order[-1]] + C * np.sqrt(log / (2 * n)))
        for t in order[:-1]:
            p[t] = max(0, p[t] - max(p.sum() - 1, 0))
        return p

    def end_episode(self):
        self.h = 0
        self.episodes += 1
        if self.episodes < 1.05 * self.planned:
            return
        self.planned = self.episodes
        V = np.zeros((self.H + 1, self.S))
        for h in reversed(range(self.H)):
            order = V[h + 1].argsort()
            for s in range(self.S):
                for a in range(self.A):
                    self.q[h, s, a] = self.R[s, a] + self.best_row(s, a, order) @ V[h + 1]
                V[h, s] = self.q[h, s].max()
