"""Agents in plain numba, as a researcher would write them.

They share no code with the package, and those that draw no model meet the draws that `learn`
meets. The two UCBVIs of the UCBMQ experiment keep lists of the successors seen.
Each function returns the sum of the rewards.
"""

# ruff: noqa: ANN001, ANN201, ANN202
import numba
import numpy as np


@numba.njit(inline="always")
def _bonus(n, left):
    return min(1 / np.sqrt(n) + left / n, left)


@numba.njit(inline="always")
def _step(successors, cumulative, state, action, generator):
    uniform, at = generator.random(), 0
    while cumulative[state, action, at] <= uniform:
        at += 1
    return successors[state, action, at]


def lists(transitions):
    """Each pair's successors, and their cumulative probabilities."""
    most = np.count_nonzero(transitions, axis=2).max()
    successors = np.argsort(transitions == 0, axis=2, kind="stable")[..., :most].copy()
    cumulative = np.take_along_axis(transitions, successors, axis=2).cumsum(axis=2)
    return successors, np.where(cumulative > 1 - 1e-12, 1.0, cumulative)


@numba.njit
def model_free(successors, cumulative, rewards, horizon, episodes, generator, momentum):
    states, actions = rewards.shape
    visits, q = np.zeros((horizon, states, actions)), np.zeros((horizon, states, actions))
    upper, v = np.zeros((horizon, states, actions)), np.zeros((horizon + 1, states))
    past = np.zeros((horizon * momentum, states, actions, states))
    for h in range(horizon):
        upper[h], v[h] = horizon - h, horizon - h
    total = 0.0
    for _ in range(episodes):
        s = 0
        generator.random()  # the start, which is sure
        for h in range(horizon):
            a = upper[h, s].argmax()
            t = _step(successors, cumulative, s, a, generator)
            total += rewards[s, a]
            visits[h, s, a] += 1
            n = visits[h, s, a]
            alpha = 1 / n if momentum else (horizon + 1) / (horizon + n)
            q[h, s, a] = (1 - alpha) * q[h, s, a] + alpha * (rewards[s, a] + v[h + 1, t])
            if momentum:
                gamma = horizon * (n - 1) / ((horizon + n) * n)
                q[h, s, a] += gamma * (v[h + 1, t] - past[h, s, a, t])
                for x in range(states):
                    past[h, s, a, x] += (alpha + gamma) * (v[h + 1, x] - past[h, s, a, x])
            upper[h, s, a] = q[h, s, a] + _bonus(n, horizon - h)
            best = upper[h, s].max()
            v[h, s] = max(min(best, v[h, s]), 0) if momentum else min(best, horizon - h)
            s = t
    return total


@numba.njit
def ucbvi(successors, cumulative, rewards, horizon, episodes, generator, greedy):
    states, actions, most = successors.shape
    shape = horizon, states, actions
    visits, hope, q = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    sizes, seen = np.zeros(shape, np.int64), np.zeros((*shape, most), np.int64)
    counts, v = np.zeros((*shape, most)), np.zeros((horizon + 1, states))
    for h in range(horizon):
        hope[h], v[h] = horizon - h, horizon - h  # hope is the reward plus the bonus

    def back_up(h, s, uniform):
        best = -np.inf
        for a in range(actions):
            ahead = 0.0
            for at in range(sizes[h, s, a]):
                ahead += counts[h, s, a, at] * v[h + 1, seen[h, s, a, at]]
            if visits[h, s, a] > 0:
                ahead /= visits[h, s, a]
            else:
                ahead = v[h + 1].mean() if greedy else uniform
            q[h, s, a] = hope[h, s, a] + ahead
            best = max(best, q[h, s, a])
        return best

    total = 0.0
    for _ in range(episodes):
        for h in range(-1 if greedy else horizon - 1, -1, -1):
            uniform = v[h + 1].mean()
            for s in range(states):
                v[h, s] = min(back_up(h, s, uniform), horizon)
        s = 0
        generator.random()
        for h in range(horizon):
            if greedy:
                v[h, s] = min(v[h, s], back_up(h, s, 0.0))
            a = q[h, s].argmax()
            t = _step(successors, cumulative, s, a, generator)
            total += rewards[s, a]
            at = 0
            while at < sizes[h, s, a] and seen[h, s, a, at] != t:
                at += 1
            sizes[h, s, a], seen[h, s, a, at] = max(sizes[h, s, a], at + 1), t
            counts[h, s, a, at] += 1
            visits[h, s, a] += 1
            hope[h, s, a] = rewards[s, a] + _bonus(visits[h, s, a], horizon - h)
            s = t
    return total


@numba.njit(inline="always")
def _best_in_ball(counts, n, radius, values, order):
    """max p·v over an L1 ball. `order` has the states from the worst to the best."""
    if n == 0:
        return values[order[-1]]
    left = min(radius / 2, 1 - counts[order[-1]] / n)
    total = left * values[order[-1]]
    for t in order:
        taken = min(left, counts[t] / n)
        left -= taken
        total += (counts[t] / n - taken) * values[t]
    return total


@numba.njit
def planner(successors, cumulative, rewards, horizon, episodes, generator, sampled):
    """PSRL if `sampled`, and else extended value iteration over the lecture's L1 balls."""
    states, actions = rewards.shape
    counts, model = np.zeros((states, actions, states)), np.zeros((states, actions, states))
    visits, radius = np.zeros((states, actions)), np.zeros((states, actions))
    q, v, total = np.zeros((horizon, states, actions)), np.zeros((horizon + 1, states)), 0.0
    order = np.arange(states)
    for _ in range(episodes):
        for s, a in np.ndindex(states, actions):
            if sampled:
                for t in range(states):
                    model[s, a, t] = generator.standard_gamma(counts[s, a, t] + 1 / states)
                model[s, a] /= model[s, a].sum()
            else:
                n = max(visits[s, a], 1)
                log = states * np.log(2) + np.log(n * (n + 1) * states * actions / 0.05)
                radius[s, a] = 2 * np.sqrt(log / (2 * n))
        for h in range(horizon - 1, -1, -1):
            if not sampled:
                order = np.argsort(v[h + 1])
            for s in range(states):
                for a in range(actions):
                    ahead = 0.0
                    if sampled:
                        for t in range(states):
                            ahead += model[s, a, t] * v[h + 1, t]
                    else:
                        n = visits[s, a]
                        ahead = _best_in_ball(counts[s, a], n, radius[s, a], v[h + 1], order)
                    q[h, s, a] = rewards[s, a] + ahead
                v[h, s] = q[h, s].max()
        s = 0
        generator.random()
        for h in range(horizon):
            a = q[h, s].argmax()
            t = _step(successors, cumulative, s, a, generator)
            total += rewards[s, a]
            counts[s, a, t] += 1
            visits[s, a] += 1
            s = t
    return total


@numba.njit
def ucrl2(successors, cumulative, rewards, steps, generator):
    states, actions = rewards.shape
    counts, visits = np.zeros((states, actions, states)), np.zeros((states, actions))
    q, policy = np.zeros((states, actions)), np.zeros(states, np.int64)
    s, now, total = 0, 1, 0.0
    while now <= steps:
        radius = np.sqrt(14 * states * np.log(2 * actions * now / 0.05) / np.maximum(visits, 1))
        v, span = np.zeros(states), np.inf
        while span > 1 / np.sqrt(now):
            order, new = np.argsort(v), np.empty(states)
            for x in range(states):
                for a in range(actions):
                    ahead = _best_in_ball(counts[x, a], visits[x, a], radius[x, a], v, order)
                    q[x, a] = rewards[x, a] + ahead
                policy[x] = q[x].argmax()
                new[x] = q[x, policy[x]]
            span, v = np.ptp(new - v), new
        quotas = visits + np.maximum(visits, 1)
        while now <= steps and visits[s, policy[s]] < quotas[s, policy[s]]:
            a = policy[s]
            t = _step(successors, cumulative, s, a, generator)
            total += rewards[s, a]
            counts[s, a, t] += 1
            visits[s, a] += 1
            s, now = t, now + 1
    return total


@numba.njit
def tsde(successors, cumulative, rewards, steps, generator):
    states, actions = rewards.shape
    counts, visits = np.zeros((states, actions, states)), np.zeros((states, actions))
    model, policy = np.zeros((states, actions, states)), np.zeros(states, np.int64)
    s, now, began, total = 0, 1, 0, 0.0
    while now <= steps:
        for x, a in np.ndindex(states, actions):
            for t in range(states):
                model[x, a, t] = generator.standard_gamma(counts[x, a, t] + 0.1)
            model[x, a] *= (1 - 1e-10) / model[x, a].sum()
        improved = True
        while improved:  # policy iteration, with the gain in the place of the first state's bias
            system, paid = np.eye(states), np.empty(states)
            for x in range(states):
                system[x] -= model[x, policy[x]]
                system[x, 0], paid[x] = 1.0, rewards[x, policy[x]]
            bias, improved = np.linalg.solve(system, paid), False
            bias[0] = 0
            for x in range(states):
                q = rewards[x] + model[x] @ bias
                if q.max() > q[policy[x]] + 1e-12 * (1 + np.abs(bias).max()):
                    policy[x], improved = q.argmax(), True
        last, began, before = min(2 * now - began, steps), now, visits.copy()
        while now <= last:
            a = policy[s]
            t = _step(successors, cumulative, s, a, generator)
            total += rewards[s, a]
            counts[s, a, t] += 1
            visits[s, a] += 1
            doubled = visits[s, a] > 2 * before[s, a]
            s, now = t, now + 1
            if doubled:
                break
    return total
