"""UCBVI that keeps its model as running means by step, and plans after every tenth episode."""

# ruff: noqa: ANN001, ANN201, ANN204
import numpy as np

C = 3.0


class Agent:
    def __init__(self, problem):
        self.H, S, A = problem.horizon, problem.states, problem.actions
        self.P, self.R = np.zeros((self.H, S, A, S)), np.zeros((self.H, S, A))
        self.n, self.q = np.zeros((self.H, S, A)), np.full((self.H, S, A), float(self.H))
        self.log = np.log(2 * self.n.size * problem.episodes / problem.delta)
        self.h = self.k = 0

    def act(self, s):
        return self.q[self.h, s].argmax()

    def observe(self, s, a, r, t, terminated):
        h = self.h
        self.n[h, s, a] += 1
        weight = 1 / self.n[h, s, a]
        self.R[h, s, a] += weight * (r - self.R[h, s, a])
        self.P[h, s, a] *= 1 - weight
        self.P[h, s, a, t] += weight
        self.h += 1

    def end_episode(self):
        self.h, self.k = 0, self.k + 1
        if self.k % 10 == 0:
            v = np.zeros(self.q.shape[1])
            for h in reversed(range(self.H)):
                bonus = C * (self.H - h) * np.sqrt(self.log / (2 * np.maximum(self.n[h], 1)))
                self.q[h] = np.minimum(self.R[h] + self.P[h] @ v + bonus, self.H - h)
                v = self.q[h].max(axis=1)
