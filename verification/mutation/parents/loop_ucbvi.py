"""UCBVI with a bonus twice Hoeffding's, as a script that owns its loop."""

# ruff: noqa: ANN001, ANN201
import numpy as np

C, SHOWN = 2.0, "Q[:-1]"


def choose(row):
    return int(np.argmax(row))


def train(env, episodes, horizon, states, actions, delta):
    log = np.log(2 * states * actions * horizon**2 * episodes / delta)
    counts, visits = np.zeros((states, actions, states)), np.zeros((states, actions))
    R, Q = np.zeros((states, actions)), np.zeros((horizon + 1, states, actions))
    for _ in range(episodes):
        n = np.maximum(visits, 1)
        bonus = C * horizon * np.sqrt(log / (2 * n))
        for h in range(horizon - 1, -1, -1):
            Q[h] = np.minimum(R + bonus + counts @ Q[h + 1].max(axis=1) / n, horizon)
        s, _ = env.reset()
        for h in range(horizon):
            a = choose(Q[h, s])
            t, r, *_ = env.step(a)
            counts[s, a, t] += 1
            visits[s, a] += 1
            R[s, a] += (r - R[s, a]) / visits[s, a]
            s = t
