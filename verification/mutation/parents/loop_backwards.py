"""A class that owns its loop, and learns each episode backwards, with the bonus beside its Q."""

# ruff: noqa: ANN001, ANN201, ANN204
import numpy as np

C, SHOWN = 1.0, "self.upper"


def choose(row):
    return int(np.argmax(row))


class Learner:
    def __init__(self, shape, log):
        self.H, self.log = shape[0], log
        self.mean, self.count = np.zeros(shape), np.zeros(shape)
        self.upper = np.full(shape, float(self.H))

    def play(self, env):
        x, episode = env.reset()[0], []
        for h in range(self.H):
            u = choose(self.upper[h, x])
            y, reward = env.step(u)[:2]
            episode.append((h, x, u, reward, y))
            x = y
        return episode

    def learn(self, episode):
        for h, x, u, reward, y in reversed(episode):
            self.count[h, x, u] += 1
            n = self.count[h, x, u]
            target = reward
            if h < self.H - 1:
                target += self.upper[h + 1, y].max()
            self.mean[h, x, u] += (self.H + 1) / (self.H + n) * (target - self.mean[h, x, u])
            bonus = C * (self.H - h) * (self.H * self.log / n) ** 0.5
            self.upper[h, x, u] = min(self.mean[h, x, u] + bonus, self.H - h)


def train(env, episodes, horizon, states, actions, delta):
    log = float(np.log(2 * states * actions * horizon * episodes / delta))
    learner = Learner((horizon, states, actions), log)
    for _ in range(episodes):
        learner.learn(learner.play(env))
