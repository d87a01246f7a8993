"""Jin et al.'s Algorithm 1 as a script that owns its loop."""

# ruff: noqa: ANN001, ANN201
import numpy as np

C, SHOWN = 1.0, "Q"


def choose(row):
    return int(np.argmax(row))


def train(env, episodes, horizon, states, actions, delta):
    H, log = horizon, np.log(states * actions * horizon * episodes / delta)
    Q, N = np.full((H, states, actions), float(H)), np.zeros((H, states, actions))
    V = np.full((H + 1, states), float(H))
    V[H] = 0
    for _ in range(episodes):
        s, _ = env.reset()
        for h in range(H):
            a = choose(Q[h, s])
            t, r, *_ = env.step(a)
            N[h, s, a] += 1
            rate, bonus = (H + 1) / (H + N[h, s, a]), C * np.sqrt(H**3 * log / N[h, s, a])
            Q[h, s, a] = (1 - rate) * Q[h, s, a] + rate * (r + V[h + 1, t] + bonus)
            V[h, s] = min(H, Q[h, s].max())
            s = t
