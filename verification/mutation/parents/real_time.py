"""Real-time dynamic programming with Bernstein's bonus, and its counts in dictionaries."""

# ruff: noqa: ANN001, ANN201, ANN204
import math
from collections import defaultdict

C = 1.0


class Agent:
    def __init__(self, problem):
        H, S, A = self.H, self.S, self.A = problem.horizon, problem.states, problem.actions
        self.seen = defaultdict(lambda: defaultdict(int))
        self.reward = defaultdict(float)
        self.V = [[H - h] * S for h in range(H + 1)]
        self.q = [[[H - h] * A for _ in range(S)] for h in range(H)]
        self.log = math.log(4 * S * A * H**2 * problem.episodes / problem.delta)
        self.h = 0

    def act(self, s):
        h = self.h
        for a in range(self.A):
            n = sum(self.seen[s, a].values())
            if n > 0:
                mean = sum(k * self.V[h + 1][t] for t, k in self.seen[s, a].items()) / n
                spread = sum(k * (self.V[h + 1][t] - mean) ** 2 for t, k in self.seen[s, a].items())
                bonus = math.sqrt(8 * spread * self.log) / n + 5 * self.H * self.log / n
                self.q[h][s][a] = min(self.reward[s, a] + mean + C * bonus, self.H - h)
        self.V[h][s] = max(self.q[h][s])
        return self.q[h][s].index(max(self.q[h][s]))

    def observe(self, s, a, r, t, terminated):
        self.seen[s, a][t] += 1
        self.reward[s, a] = r
        self.h += 1

    def end_episode(self):
        self.h = 0
