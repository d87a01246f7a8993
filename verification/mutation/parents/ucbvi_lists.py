"""The lecture's UCBVI in lists and loops, with counts by step and the table of rewards."""

# ruff: noqa: ANN001, ANN201, ANN204
import math

C = 1.0


class Agent:
    def __init__(self, problem):
        self.H, self.S, self.A = H, S, A = problem.horizon, problem.states, problem.actions
        self.R, self.delta = problem.rewards.tolist(), problem.delta
        self.N = [[[[0] * S for _ in range(A)] for _ in range(S)] for _ in range(H)]
        self.n = [[[0] * A for _ in range(S)] for _ in range(H)]
        self.bonus = [[[0] * A for _ in range(S)] for _ in range(H)]
        self.q = [[[H] * A for _ in range(S)] for _ in range(H)]
        self.h = 0

    def act(self, s):
        row = self.q[self.h][s]
        return row.index(max(row))

    def observe(self, s, a, r, t, terminated):
        h = self.h
        self.N[h][s][a][t] += 1
        self.n[h][s][a] += 1
        n = self.n[h][s][a]
        log = self.S * math.log(2) + math.log(n * (n + 1) * self.H * self.S * self.A / self.delta)
        self.bonus[h][s][a] = C * self.H * math.sqrt(2 * log / n)
        self.h += 1

    def end_episode(self):
        V = [[0.0] * self.S for _ in range(self.H + 1)]
        for h in range(self.H - 1, -1, -1):
            for s in range(self.S):
                for a in range(self.A):
                    if self.n[h][s][a] > 0:
                        total = 0.0
                        for t in range(self.S):
                            total += self.N[h][s][a][t] / self.n[h][s][a] * V[h + 1][t]
                        self.q[h][s][a] = min(self.R[s][a] + total + self.bonus[h][s][a], self.H)
                V[h][s] = max(self.q[h][s])
        self.h = 0
