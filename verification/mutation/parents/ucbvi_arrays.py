"""UCBVI in arrays, with pooled counts and Hoeffding's own constant."""

# ruff: noqa: ANN001, ANN201, ANN204
import numpy as np

C = 1.0


class Agent:
    def __init__(self, problem):
        self.H, S, A = problem.horizon, problem.states, problem.actions
        self.N, self.paid = np.zeros((S, A, S)), np.zeros((S, A))
        self.log = np.log(2 * S * A * self.H**2 * problem.episodes / problem.delta)
        self.q = np.zeros((self.H, S, A))
        self.end_episode()

    def act(self, s):
        return self.q[self.h, s].argmax()

    def observe(self, s, a, r, t, terminated):
        self.N[s, a, t] += 1
        self.paid[s, a] += r
        self.h += 1

    def end_episode(self):
        n = np.maximum(self.N.sum(axis=2), 1)
        P, R = self.N / n[:, :, None], self.paid / n
        width = C * np.sqrt(self.log / (2 * n))
        v = np.zeros(len(P))
        for h in reversed(range(self.H)):
            self.q[h] = np.minimum(R + P @ v + (self.H - h) * width, self.H - h)
            v = self.q[h].max(axis=1)
        self.h = 0
