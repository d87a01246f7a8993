"""Jin et al.'s Algorithm 1 in arrays, with a large constant."""

# ruff: noqa: ANN001, ANN201, ANN204
import numpy as np

C = 2.0


class Agent:
    def __init__(self, problem):
        self.H, self.h = problem.horizon, 0
        self.n = np.zeros((self.H, problem.states, problem.actions))
        self.q = self.n + self.H
        self.log = float(np.log(self.n.size * problem.episodes / problem.delta))

    def act(self, s):
        return self.q[self.h, s].argmax()

    def observe(self, s, a, r, t, terminated):
        h, H = self.h, self.H
        self.n[h, s, a] += 1
        n = self.n[h, s, a]
        later = min(H, self.q[h + 1, t].max()) if h + 1 < H else 0
        target = r + later + C * (H**3 * self.log / n) ** 0.5
        self.q[h, s, a] += (H + 1) / (H + n) * (target - self.q[h, s, a])
        self.h += 1

    def end_episode(self):
        self.h = 0
