"""Lemmas of every size. Each is true for c = 1 and false for c = 0.999. `HIDDEN` are false."""

# ruff: noqa: B905

from math import exp, inf, log, sqrt

import numpy as np

from exact_ucrl.claims import Models, Simplex, Vector, kl, summation, variance
from tests.inequalities.lemmas.as_typed import FROM_1, HALF_LINE, dot, entropy, hellinger, variation

ROW, VALUES, UNITS, POSITIVES = Simplex("n"), Vector("n"), Vector("n", 0, 1), Vector("n", 0, inf)
TWO_ROWS, COUNT = {"p": ROW, "q": ROW}, {"n": range(1, 10**9)}
SMALL = Models(states=2, actions=1, horizon=range(1, 4))


def values(model):
    """v[h] for the policy that plays action 0."""
    v = np.zeros((model.horizon + 1, model.states))
    for h in reversed(range(model.horizon)):
        v[h] = model.rewards[:, 0] + model.transitions[:, 0] @ v[h + 1]
    return v


def expected_sum(model, terms):
    """E Σ terms[h][s_h], from state 0."""
    chance, total = np.eye(model.states)[0], 0
    for term in terms:
        total += chance @ term
        chance = chance @ model.transitions[:, 0]
    return total


def one_step_errors(model, other):
    v = values(other)
    rewards = model.rewards[:, 0] - other.rewards[:, 0]
    rows = model.transitions[:, 0] - other.transitions[:, 0]
    return expected_sum(model, [rewards + rows @ v[h + 1] for h in range(model.horizon)])


def variance_of_return(model):
    """By the recursion for the second moment."""
    rows, r, v = model.transitions[:, 0], model.rewards[:, 0], values(model)
    second = np.zeros(model.states)
    for h in reversed(range(model.horizon)):
        second = r**2 + 2 * r * (rows @ v[h + 1]) + rows @ second
    return second[0] - v[0, 0] ** 2


def one_step_variances(model):
    v, rows = values(model), model.transitions[:, 0]
    steps = [[variance(row, v[h + 1]) for row in rows] for h in range(model.horizon)]
    return expected_sum(model, np.array(steps))


# Each gives the left side, the right side, the ranges and perhaps `given`.
ANY_LENGTH = {
    "span-holder": lambda c: (
        lambda p, q, v: abs(dot(p, v) - dot(q, v)),
        lambda p, q, v: c * variation(p, q) * (max(v) - min(v)),
        {**TWO_ROWS, "v": VALUES},
    ),
    "span-holder-numpy": lambda c: (
        lambda p, q, v: (np.array(p) - np.array(q)) @ v,
        lambda p, q, v: c * np.abs(np.subtract(p, q)).sum() * np.ptp(v) / 2,
        {**TWO_ROWS, "v": UNITS},
    ),
    "holder-range": lambda c: (
        lambda p, q, v: sum((p[i] - q[i]) * v[i] for i in range(len(v))),
        lambda p, q: c * variation(p, q),
        {**TWO_ROWS, "v": UNITS},
    ),
    "holder": lambda c: (
        lambda u, v: dot(u, v),
        lambda u, v: c * sum(map(abs, u)) * max(abs(x) for x in v),
        {"u": VALUES, "v": VALUES},
    ),
    "cauchy-schwarz": lambda c: (
        lambda u, v: np.dot(u, v),
        lambda u, v: c * np.linalg.norm(u) * np.linalg.norm(v),
        {"u": VALUES, "v": VALUES},
    ),
    "cauchy-schwarz-squared": lambda c: (
        lambda u, v: dot(u, v) ** 2,
        lambda u, v: c * dot(u, u) * dot(v, v),
        {"u": VALUES, "v": VALUES},
    ),
    "sum-of-roots": lambda c: (
        lambda v: sum(sqrt(x) for x in v),
        lambda v: c * sqrt(len(v) * sum(v)),
        {"v": POSITIVES},
    ),
    "popoviciu": lambda c: (lambda p, v: variance(p, v), c / 4, {"p": ROW, "v": UNITS}),
    "popoviciu-span": lambda c: (
        lambda p, v: variance(p, v),
        lambda v: c * (max(v) - min(v)) ** 2 / 4,
        {"p": ROW, "v": VALUES},
    ),
    "popoviciu-numpy": lambda c: (lambda v: np.var(v), c / 4, {"v": UNITS}),
    "bhatia-davis": lambda c: (
        lambda p, v: dot(p, [x * x for x in v]) - dot(p, v) ** 2,
        lambda p, v: c * dot(p, v) * (1 - dot(p, v)),
        {"p": ROW, "v": UNITS},
    ),
    "variance-by-mean": lambda c: (
        lambda p, v: variance(p, v),
        lambda p, v, H: c * H * dot(p, v),
        {"p": ROW, "v": POSITIVES, "H": FROM_1},
        lambda v, H: all(x <= H for x in v),
    ),
    "inverse-roots": lambda c: (
        lambda n: summation(lambda k: 1 / sqrt(k), 1, n),
        lambda n: c * (2 * sqrt(n) - 1),
        COUNT,
    ),
    "harmonic": lambda c: (
        lambda n: summation(lambda k: 1 / k, 1, n),
        lambda n: c * (1 + log(n)),
        COUNT,
    ),
    "harmonic-real-end": lambda c: (
        lambda x: summation(lambda k: 1 / k, 1, x),
        lambda x: c * (1 + log(x)),
        {"x": FROM_1},
    ),
    "harmonic-generator": lambda c: (
        lambda n: sum(1 / k for k in range(1, n + 1)),
        lambda n: c * (1 + log(n)),
        COUNT,
    ),
    "pinsker": lambda c: (
        lambda p, q: 2 * variation(p, q) ** 2,
        lambda p, q: c * kl(p, q),
        TWO_ROWS,
    ),
    "hellinger-variation": lambda c: (
        lambda p, q: hellinger(p, q),
        lambda p, q: c * 2 * variation(p, q),
        TWO_ROWS,
    ),
    "entropy": lambda c: (lambda p: entropy(p), lambda n: c * log(n), {"p": ROW}),
    "jensen-exp": lambda c: (
        lambda p, v: exp(dot(p, v)),
        lambda p, v: c * dot(p, np.exp(v)),
        {"p": ROW, "v": VALUES},
    ),
    "max-difference": lambda c: (
        lambda u, v: abs(max(u) - max(v)),
        lambda u, v: c * max(abs(a - b) for a, b in zip(u, v)),
        {"u": VALUES, "v": VALUES},
    ),
    "young-sum": lambda c: (
        lambda p, v, L: sum(sqrt(a * L) * x for a, x in zip(p, v)),
        lambda p, v, L, n: c * (dot(p, v) + n * L / 4),
        {"p": ROW, "v": UNITS, "L": HALF_LINE},
    ),
}

# These were written after the methods were fixed.
UNSEEN = {
    "mean-below-max": lambda c: (
        lambda p, v: dot(p, v),
        lambda v: c * max(v),
        {"p": ROW, "v": UNITS},
    ),
    "collision": lambda c: (lambda p: 1 / len(p), lambda p: c * dot(p, p), {"p": ROW}),
    "l2-l1": lambda c: (lambda v: dot(v, v), lambda v: c * sum(map(abs, v)) ** 2, {"v": VALUES}),
    "l1-l2": lambda c: (
        lambda v: np.linalg.norm(v, 1),
        lambda v, n: c * sqrt(n) * np.linalg.norm(v),
        {"v": VALUES},
    ),
    "triangle": lambda c: (
        lambda u, v: np.abs(np.add(u, v)).sum(),
        lambda u, v: c * (np.abs(u).sum() + np.abs(v).sum()),
        {"u": VALUES, "v": VALUES},
    ),
    "bhattacharyya": lambda c: (lambda p, q: sum(sqrt(a * b) for a, b in zip(p, q)), c, TWO_ROWS),
    "markov": lambda c: (
        lambda p, v, t: t * sum(a for a, x in zip(p, v) if x >= t),
        lambda p, v: c * dot(p, v),
        {"p": ROW, "v": POSITIVES, "t": HALF_LINE},
    ),
    "kl-chi2": lambda c: (
        lambda p, q: kl(p, q) + 1,
        lambda p, q: c * sum(a * a / b for a, b in zip(p, q)),
        TWO_ROWS,
        lambda q: min(q) > 0,
    ),
    "logsumexp": lambda c: (
        lambda v: log(sum(exp(x) for x in v)),
        lambda v, n: max(v) + c * log(n),
        {"v": VALUES},
    ),
    "variance-of-sum": lambda c: (
        lambda p, u, v: variance(p, [a + b for a, b in zip(u, v)]),
        lambda p, u, v: c * 2 * (variance(p, u) + variance(p, v)),
        {"p": ROW, "u": VALUES, "v": VALUES},
    ),
    "mad-sd": lambda c: (
        lambda p, v: sum(a * abs(x - dot(p, v)) for a, x in zip(p, v)),
        lambda p, v: c * sqrt(variance(p, v)),
        {"p": ROW, "v": VALUES},
    ),
    "gauss": lambda c: (
        lambda n: summation(lambda k: k, 0, n),
        lambda n: c * n * (n + 1) / 2,
        {"n": range(10**9)},
    ),
    "inverse-squares": lambda c: (
        lambda n: summation(lambda k: 1 / k**2, 1, n),
        lambda n: c * (2 - 1 / n),
        COUNT,
    ),
    "union-weights": lambda c: (
        lambda n: summation(lambda k: 1 / (k * (k + 1)), 1, n),
        lambda n: c * n / (n + 1),
        COUNT,
    ),
    "harmonic-tail": lambda c: (
        lambda n: summation(lambda k: 1 / k, 2, n),
        lambda n: c * log(n) + 0.5 - log(2),
        {"n": range(2, 10**9)},
    ),
    "roots-from-below": lambda c: (
        lambda n: 2 * sqrt(n + 1) - 2 * sqrt(2) + 1,
        lambda n: c * summation(lambda k: k**-0.5, 1, n),
        COUNT,
    ),
}

LEMMAS = {
    **ANY_LENGTH,
    **UNSEEN,
    "value-difference": lambda c: (
        lambda m, other: abs(values(m)[0, 0] - values(other)[0, 0] - c * one_step_errors(m, other)),
        0,
        {"m": SMALL, "other": SMALL},
    ),
    "total-variance": lambda c: (
        lambda m: abs(variance_of_return(m) - c * one_step_variances(m)),
        0,
        {"m": SMALL},
    ),
}

HIDDEN = {
    "variance-of-return": (
        lambda m: variance_of_return(m),
        lambda m: m.horizon,
        {"m": Models(states=range(2, 5), actions=1, horizon=range(1, 13))},
    ),
    "long-vector": (lambda v: sum(sqrt(x) for x in v), lambda v: 6 * sqrt(sum(v)), {"v": UNITS}),
    "late-sum": (lambda n: summation(lambda k: 1 / k, 1, n), 9, COUNT),
}

OUT_OF_REACH = {"kl-chi2", "variance-of-sum"}
