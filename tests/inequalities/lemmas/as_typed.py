"""Lemmas as a user would type them. Each is true for c = 1 and false for c = 0.999.

`HIDDEN` are false, with counterexamples that are hard to find.
"""

# ruff: noqa: B905

import math
import statistics
from math import e, exp, inf, log, sqrt

import numpy as np
import scipy.special

from exact_ucrl.claims import Simplex, Vector, check_inequality, kl, variance

HALF_LINE, FROM_1, LINE, UNIT = (0, inf), (1, inf), (-inf, inf), (0, 1)
COINS = {"p": UNIT, "q": UNIT}


def two(n):
    return {"p": Simplex(n), "q": Simplex(n)}


def dot(p, v):
    return sum(a * b for a, b in zip(p, v))


def variation(p, q):
    return 0.5 * sum(abs(a - b) for a, b in zip(p, q))


def hellinger(p, q):
    return sum((math.sqrt(a) - math.sqrt(b)) ** 2 for a, b in zip(p, q))


def entropy(p):
    return -sum(x * np.log(x) for x in p if x > 0)


def bennett(u):
    return (1 + u) * math.log(1 + u) - u


def own_kl(p, q):
    a = p * math.log(p / q) if p > 0 else 0
    b = (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0
    return a + b


def beta(n, S, A, d):
    return np.sqrt(2 * np.log(2 * S * A * n * (n + 1) / d) / n)


def alpha(t, H):
    return (H + 1) / (H + t)


def weight(i, t, H):
    """Of the i-th target in Q-learning's estimate after t updates."""
    w = alpha(i, H)
    for j in range(i + 1, t + 1):
        w *= 1 - alpha(j, H)
    return w


# Each gives the left side, the right side, the ranges and perhaps `given`.
LEMMAS = {
    "pinsker-4th": lambda c: (
        lambda p, q: 2 * (p - q) ** 2 + 4 / 9 * (p - q) ** 4,
        lambda p, q: c * kl(p, q),
        COINS,
    ),
    "pinsker-max": lambda c: (
        lambda p, q: (p - q) ** 2 / (2 * max(p, q)),
        lambda p, q: c * kl(p, q),
        COINS,
        lambda p, q: p + q > 0,
    ),
    "pinsker-own-kl": lambda c: (
        lambda p, q: abs(p - q),
        lambda p, q: c * math.sqrt(own_kl(p, q) / 2),
        COINS,
        lambda q: 0 < q < 1,
    ),
    "kl-chi2-coin": lambda c: (
        lambda p, q: kl(p, q),
        lambda p, q: c * (p - q) ** 2 / (q * (1 - q)),
        COINS,
        lambda q: 0 < q < 1,
    ),
    "kl-log-chi2": lambda c: (
        lambda p, q: kl(p, q),
        lambda p, q: c * np.log(sum(a * a / b for a, b in zip(p, q))),
        {"p": Simplex(3), "q": Simplex(3)},
        lambda q: min(q) > 0,
    ),
    "kl-lower-log2": lambda c: (
        lambda p, q: p * log(1 / q) - log(2),
        lambda p, q: c * kl(p, q),
        COINS,
        lambda q: 0 < q < 1,
    ),
    "kl-half-eps": lambda c: (
        lambda x: kl(0.5, 0.5 + x),
        lambda x: c * 8 * log(4 / 3) * x**2,
        {"x": (0, 0.25)},
    ),
    "kl-vs-2.4delta": lambda c: (
        lambda d: (1 - 2 * d) * log((1 - d) / d),
        lambda d: c * kl(d, 1 - d),
        {"d": (0.001, 0.5)},
    ),
    "bretagnolle-huber": lambda c: (
        lambda p, q: abs(p - q),
        lambda p, q: c * sqrt(1 - exp(-kl(p, q))),
        COINS,
    ),
    "hellinger-kl": lambda c: (
        lambda p, q: hellinger(p, q),
        lambda p, q: c * kl(p, q),
        {"p": Simplex(3), "q": Simplex(3)},
    ),
    "tv-hellinger": lambda c: (
        lambda p, q: variation(p, q),
        lambda p, q: c * np.sqrt(hellinger(p, q)),
        {"p": Simplex(2), "q": Simplex(2)},
    ),
    "triangular-hellinger": lambda c: (
        lambda a, b: (a - b) ** 2 / (a + b),
        lambda a, b: c * 2 * (a**0.5 - b**0.5) ** 2,
        {"a": HALF_LINE, "b": HALF_LINE},
        lambda a, b: a + b > 0,
    ),
    "kl-inversion": lambda c: (
        lambda q: q,
        lambda p, d: c * (p + sqrt(2 * p * d) + 2 * d),
        {**COINS, "d": HALF_LINE},
        lambda p, q, d: kl(p, q) <= d,
    ),
    "bennett-bernstein": lambda c: (
        lambda u: u**2 / (2 + 2 * u / 3),
        lambda u: c * bennett(u),
        {"u": HALF_LINE},
    ),
    "bennett-inverse": lambda c: (
        lambda x: x,
        lambda x: c * bennett(sqrt(2 * x) + x / 3),
        {"x": HALF_LINE},
    ),
    "bennett-log": lambda c: (
        lambda u: u / 2 * np.log1p(u),
        lambda u: c * bennett(u),
        {"u": HALF_LINE},
    ),
    "bernstein-inversion": lambda c: (
        lambda t: t,
        lambda v, b, L: c * (sqrt(2 * v * L) + 2 * b * L / 3),
        {"t": HALF_LINE, "v": HALF_LINE, "b": HALF_LINE, "L": HALF_LINE},
        lambda t, v, b, L: t**2 <= 2 * L * (v + b * t / 3),
    ),
    "bernstein-mgf": lambda c: (
        lambda x: math.exp(x) - 1 - x,
        lambda x: c * x**2 / (2 * (1 - x / 3)),
        {"x": (0, 3)},
        lambda x: x < 3,
    ),
    "freedman": lambda c: (
        lambda x: np.expm1(x) - x,
        lambda x: c * (np.e - 2) * x**2,
        {"x": (-inf, 1)},
    ),
    "subgamma": lambda c: (
        lambda u: -log(1 - u) - u,
        lambda u: c * u * u / (2 * (1 - u)),
        {"u": UNIT},
        lambda u: u < 1,
    ),
    "chernoff-lower": lambda c: (
        lambda d: d * d / 2,
        lambda d: c * (d + (1 - d) * log(1 - d)),
        {"d": UNIT},
        lambda d: d < 1,
    ),
    "cosh": lambda c: (lambda x: math.log(math.cosh(x)), lambda x: c * x * x / 2, {"x": LINE}),
    "log-self-bound": lambda c: (
        lambda x: x,
        lambda a, b: c * (2 * a * log(2 * a) - 2 * a + 2 * b),
        {"x": HALF_LINE, "a": HALF_LINE, "b": LINE},
        lambda x, a, b: x > 0 and a > 0 and x <= a * log(x) + b,
    ),
    "log-self-bound-ssbd": lambda c: (
        lambda x, a: a * log(x),
        lambda x, a: x if c == 1 else 0.73 * x,
        {"x": HALF_LINE, "a": HALF_LINE},
        lambda x, a: a > 0 and x > 0 and x >= 2 * a * log(a),
    ),
    "log-over-root": lambda c: (lambda x: log(x), lambda x: c * 2 / e * sqrt(x), {"x": FROM_1}),
    "log-power": lambda c: (
        lambda x: np.log(x),
        lambda x, a: c * x**a / (a * np.e),
        {"x": FROM_1, "a": (0.1, 1)},
    ),
    "self-bound-root": lambda c: (
        lambda x: sqrt(x),
        lambda a, b: c * (a + sqrt(b)),
        {"x": HALF_LINE, "a": HALF_LINE, "b": HALF_LINE},
        lambda x, a, b: x <= a * sqrt(x) + b,
    ),
    "self-bound-empirical": lambda c: (
        lambda p: p,
        lambda q, L, n: c * (2 * q + 2 * L / n),
        {**COINS, "L": HALF_LINE, "n": range(1, 10**9)},
        lambda p, q, L, n: abs(p - q) <= sqrt(2 * p * L / n),
    ),
    "self-bound-two-thirds": lambda c: (
        lambda x: x,
        lambda a, b: c * (a**3 + 3 * b),
        {"x": HALF_LINE, "a": HALF_LINE, "b": HALF_LINE},
        lambda x, a, b: x <= a * x ** (2 / 3) + b,
    ),
    "amgm-eta": lambda c: (
        lambda v, L, n: sqrt(2 * v * L / n),
        lambda v, L, n, H: c * (v / H + H * L / (2 * n)),
        {"v": HALF_LINE, "L": HALF_LINE, "n": range(1, 10**6), "H": range(1, 1000)},
    ),
    "var-sum": lambda c: (
        lambda p, u, v: variance(p, np.array(u) + np.array(v)),
        lambda p, u, v: c * 2 * (variance(p, u) + variance(p, v)),
        {"p": Simplex(3), "u": Vector(3), "v": Vector(3)},
    ),
    "var-square": lambda c: (
        lambda p, v: variance(p, [x * x for x in v]),
        lambda p, v: c * 4 * variance(p, v),
        {"p": Simplex(3), "v": Vector(3, 0, 1)},
    ),
    "var-product": lambda c: (
        lambda p, u, v: variance(p, [a * b for a, b in zip(u, v)]),
        lambda p, u, v: c * 2 * (variance(p, u) + variance(p, v)),
        {"p": Simplex(2), "u": Vector(2, -1, 1), "v": Vector(2, -1, 1)},
    ),
    "sd-triangle": lambda c: (
        lambda p, u: sqrt(variance(p, u)),
        lambda p, u, v: c * (sqrt(variance(p, v)) + sqrt(variance(p, np.subtract(u, v)))),
        {"p": Simplex(3), "u": Vector(3), "v": Vector(3)},
    ),
    "popoviciu": lambda c: (
        lambda p, v: variance(p, v),
        lambda v: c * (max(v) - min(v)) ** 2 / 4,
        {"p": Simplex(4), "v": Vector(4)},
    ),
    "bhatia-davis": lambda c: (
        lambda p, v: np.dot(p, np.square(v)) - np.dot(p, v) ** 2,
        lambda p, v: c * np.dot(p, v) * (1 - np.dot(p, v)),
        {"p": Simplex(4), "v": Vector(4, 0, 1)},
    ),
    "var-change-of-measure": lambda c: (
        lambda p, q, v: abs(variance(p, v) - variance(q, v)),
        lambda p, q: c * variation(p, q),
        {"p": Simplex(3), "q": Simplex(3), "v": Vector(3, 0, 1)},
    ),
    "sum-root-pq": lambda c: (
        lambda p: np.sum(np.sqrt(np.array(p) * (1 - np.array(p)))),
        lambda: c * np.sqrt(3 - 1),
        {"p": Simplex(3)},
    ),
    "entropy": lambda c: (lambda p: entropy(p), lambda: c * np.log(3), {"p": Simplex(3)}),
    "logsumexp": lambda c: (
        lambda v: np.log(np.sum(np.exp(v))) - np.max(v),
        lambda: c * np.log(3),
        {"v": Vector(3)},
    ),
    "l1-l2": lambda c: (
        lambda v: np.linalg.norm(v, 1),
        lambda v: c * 2 * np.linalg.norm(v),
        {"v": Vector(4)},
    ),
    "np-var": lambda c: (lambda v: np.std(v), lambda v: c * np.ptp(v) / 2, {"v": Vector(4, 0, 1)}),
    "q-weights-max": lambda c: (
        lambda t, H: max(weight(i, t, H) for i in range(1, t + 1)),
        lambda t, H: c * (H + 1) / t * (t / (H + t)),
        {"t": range(1, 12), "H": range(1, 10**6)},
    ),
    "q-weights-root": lambda c: (
        lambda t: 1 / sqrt(t),
        lambda t, H: c * sum(weight(i, t, H) / sqrt(i) for i in range(1, t + 1)),
        {"t": range(1, 8), "H": FROM_1},
    ),
    "q-weights-step": lambda c: (
        lambda t, H: alpha(t, H) / sqrt(t) + (1 - alpha(t, H)) * 2 / sqrt(t - 1),
        lambda t: c * 2 / sqrt(t),
        {"t": range(2, 10**9), "H": range(1, 10**9)},
    ),
    "q-weights-squares": lambda c: (
        lambda t, H: sum(weight(i, t, H) ** 2 for i in range(1, t + 1)),
        lambda t, H: c * (H + 1) / (H + t),
        {"t": range(1, 7), "H": FROM_1},
    ),
    "one-plus-1/H": lambda c: (
        lambda H: (1 + 1 / H) ** H,
        lambda: c * math.e,
        {"H": range(1, 10**9)},
    ),
    "one-plus-1/H-h": lambda c: (
        lambda H, k: (1 + 1 / H) ** k,
        lambda: c * math.e,
        {"H": FROM_1, "k": HALF_LINE},
        lambda H, k: k <= H,
    ),
    "discount-horizon": lambda c: (
        lambda g, n: g**n,
        lambda g, n: c * exp(-(1 - g) * n),
        {"g": UNIT, "n": range(0, 10**6)},
    ),
    "bernoulli": lambda c: (
        lambda p, n: 1 - (1 - p) ** n,
        lambda p, n: c * n * p,
        {"p": UNIT, "n": range(1, 10**4)},
    ),
    "sum-inv-root": lambda c: (
        lambda n: sum(1 / math.sqrt(k) for k in range(1, n + 1)),
        lambda n: c * (2 * math.sqrt(n) - 1),
        {"n": range(1, 300)},
    ),
    "jaksch-step": lambda c: (
        lambda Z, z: (sqrt(2) + 1) * sqrt(Z) + z / sqrt(Z),
        lambda Z, z: c * (sqrt(2) + 1) * sqrt(Z + z),
        {"Z": FROM_1, "z": HALF_LINE},
        lambda Z, z: z <= Z,
    ),
    "elliptic": lambda c: (lambda x: min(1, x), lambda x: c * math.log2(1 + x), {"x": HALF_LINE}),
    "doubling": lambda c: (
        lambda n: 2 ** math.ceil(math.log2(n)),
        lambda n: c * 2 * n,
        {"n": range(1, 10**9)},
    ),
    "ceil-count": lambda c: (
        lambda d, L: sqrt(2 * L / math.ceil(8 * L / d**2)),
        lambda d: c * d / 2,
        {"d": UNIT, "L": FROM_1},
        lambda d: d > 0,
    ),
    "clip": lambda c: (
        lambda a, b, t: a + b if a + b >= t else 0,
        lambda a, b, t: c * 2 * ((a if a >= t / 2 else 0) + (b if b >= t / 2 else 0)),
        {"a": HALF_LINE, "b": HALF_LINE, "t": HALF_LINE},
    ),
    "np-clip": lambda c: (
        lambda x, y, H: abs(np.clip(x, 0, H) - np.clip(y, 0, H)),
        lambda x, y: c * np.abs(x - y),
        {"x": LINE, "y": LINE, "H": FROM_1},
    ),
    "exp3": lambda c: (lambda x: exp(-x) - 1 + x, lambda x: c * x * x / 2, {"x": HALF_LINE}),
    "exp3-ix": lambda c: (lambda z: z / (1 + z / 2), lambda z: c * log(1 + z), {"z": HALF_LINE}),
    "tuning": lambda c: (
        lambda K, T: sqrt(2 * T * K * log(K)),
        lambda K, T, eta: c * (log(K) / eta + eta * T * K / 2),
        {"K": range(2, 10**6), "T": range(1, 10**12), "eta": HALF_LINE},
        lambda eta: eta > 0,
    ),
    "stirling": lambda c: (
        lambda n: math.comb(2 * n, n) / 4**n,
        lambda n: c / math.sqrt(math.pi * n),
        {"n": range(1, 200)},
    ),
    "sigmoid": lambda c: (
        lambda x, y: abs(1 / (1 + exp(-x)) - 1 / (1 + exp(-y))),
        lambda x, y: c * abs(x - y) / 4,
        {"x": LINE, "y": LINE},
    ),
    "entropy-6": lambda c: (lambda p: entropy(p), lambda: c * np.log(6), {"p": Simplex(6)}),
    "gibbs-5": lambda c: (
        lambda p, q: -np.sum(np.array(p) * np.log(p)),
        lambda p, q: -c * np.dot(p, np.log(q)),
        two(4),
        lambda p, q: all(x > 0 for x in p) and all(x > 0 for x in q),
    ),
    "rel-entr": lambda c: (
        lambda p, q: 2 * (p - q) ** 2,
        lambda p, q: c * (scipy.special.rel_entr(p, q) + scipy.special.rel_entr(1 - p, 1 - q)),
        COINS,
    ),
    "xlogy": lambda c: (lambda p: -scipy.special.xlogy(p, p), lambda: c / e, {"p": UNIT}),
    "sp-logsumexp": lambda c: (
        lambda v: scipy.special.logsumexp(v) - max(v),
        lambda: c * log(2),
        {"v": Vector(2)},
    ),
    "logaddexp": lambda c: (
        lambda x: np.logaddexp(0, x) - max(x, 0),
        lambda: c * log(2),
        {"x": LINE},
    ),
    "data-processing": lambda c: (
        lambda p, q: kl(p[0] + p[1], q[0] + q[1]),
        lambda p, q: c * kl(p, q),
        two(3),
    ),
    "log-sum": lambda c: (
        lambda a, b: sum(a) * log(sum(a) / sum(b)),
        lambda a, b: c * sum(x * log(x / y) for x, y in zip(a, b)),
        {"a": Vector(3, 0, inf), "b": Vector(3, 0, inf)},
        lambda a, b: min(a) > 0 and min(b) > 0,
    ),
    "donsker": lambda c: (
        lambda p, v: dot(p, v),
        lambda p, q, v: c * (kl(p, q) + log(dot(q, np.exp(v)))),
        {**two(3), "v": Vector(3)},
    ),
    "jensen-exp": lambda c: (
        lambda p, v: exp(dot(p, v)),
        lambda p, v: c * dot(p, np.exp(v)),
        {"p": Simplex(4), "v": Vector(4)},
    ),
    "jensen-sqrt": lambda c: (
        lambda p, v: np.array(p) @ np.sqrt(v),
        lambda p, v: c * np.sqrt(np.array(p) @ np.array(v)),
        {"p": Simplex(4), "v": Vector(4, 0, inf)},
    ),
    "cauchy-5": lambda c: (
        lambda u, v: abs(np.inner(u, v)),
        lambda u, v: c * np.linalg.norm(u) * np.linalg.norm(v),
        {"u": Vector(5), "v": Vector(5)},
    ),
    "tv-hellinger-3": lambda c: (
        lambda p, q: variation(p, q),
        lambda p, q: c * np.sqrt(hellinger(p, q)),
        two(3),
    ),
    "tv-chi2": lambda c: (
        lambda p, q: 2 * variation(p, q),
        lambda p, q: c * sqrt(sum((a - b) ** 2 / b for a, b in zip(p, q))),
        two(4),
        lambda q: min(q) > 0,
    ),
    "mean-chi2": lambda c: (
        lambda p, q, v: (dot(p, v) - dot(q, v)) ** 2,
        lambda p, q, v: c * variance(q, v) * sum((a - b) ** 2 / b for a, b in zip(p, q)),
        {**two(3), "v": Vector(3)},
        lambda q: min(q) > 0,
    ),
    "sd-lipschitz": lambda c: (
        lambda p, u, v: abs(sqrt(variance(p, u)) - sqrt(variance(p, v))),
        lambda u, v: c * max(abs(a - b) for a, b in zip(u, v)),
        {"p": Simplex(3), "u": Vector(3), "v": Vector(3)},
    ),
    "popoviciu-H": lambda c: (
        lambda p, v: variance(p, v),
        lambda: c * 25,
        {"p": Simplex(6), "v": Vector(6, 0, 10)},
    ),
    "max-diff": lambda c: (
        lambda u, v: abs(max(u) - max(v)),
        lambda u, v: c * np.max(np.abs(np.array(u) - np.array(v))),
        {"u": Vector(4), "v": Vector(4)},
    ),
    "np-where": lambda c: (
        lambda v: np.where(np.array(v) > 0.5, 1.0, 0.0).sum(),
        lambda v: c * 2 * sum(v),
        {"v": Vector(3, 0, 1)},
    ),
    "np-average": lambda c: (
        lambda p, v: np.average(v, weights=p),
        lambda v: c * np.amax(v),
        {"p": Simplex(3), "v": Vector(3, 0, 1)},
    ),
    "np-full": lambda c: (
        lambda p: np.dot(np.full(3, 1 / 3), np.ones(3)) / 3,
        lambda p: c * np.sum(np.array(p) ** 2),
        {"p": Simplex(3)},
    ),
    "np-linspace": lambda c: (
        lambda x: min(abs(x - g) for g in np.linspace(0, 1, 5)),
        lambda: c / 8,
        {"x": UNIT},
    ),
    "np-sign": lambda c: (
        lambda x: np.sign(x) * np.tanh(x),
        lambda x: c * np.absolute(x),
        {"x": LINE},
    ),
    "statistics": lambda c: (
        lambda v: statistics.mean(v),
        lambda v: c * max(v),
        {"v": Vector(3, 0, 1)},
    ),
    "math-prod": lambda c: (
        lambda v: 1 - math.prod(1 - x for x in v),
        lambda v: c * sum(v),
        {"v": Vector(5, 0, 1)},
    ),
    "factorial": lambda c: (
        lambda n: (n / e) ** n * sqrt(2 * math.pi * n),
        lambda n: c * math.factorial(n),
        {"n": range(1, 120)},
    ),
    "isqrt-pow": lambda c: (
        lambda n: pow(n, 0.5) - 1,
        lambda n: c * math.isqrt(n),
        {"n": range(1, 5000)},
    ),
    "beta-decreasing": lambda c: (
        lambda n, S, A, d: beta(n + 1, S, A, d),
        lambda n, S, A, d: c * beta(n, S, A, d),
        {"n": range(1, 10**9), "S": range(2, 1000), "A": range(1, 100), "d": (0, 0.5)},
        lambda d: d > 0,
    ),
    "log-n-over-n": lambda c: (
        lambda n, m: log(n) / n,
        lambda n, m: c * log(m) / m,
        {"n": (e, inf), "m": (e, inf)},
        lambda n, m: m <= n,
    ),
    "eff-horizon": lambda c: (
        lambda g, eps: g ** (log(1 / eps) / (1 - g)),
        lambda eps: c * eps,
        {"g": UNIT, "eps": UNIT},
        lambda g, eps: 0 < g < 1 and eps > 0,
    ),
    "geometric-sum": lambda c: (
        lambda g, n: (1 - g**n) / (1 - g),
        lambda g, n: c * min(n, 1 / (1 - g)),
        {"g": UNIT, "n": range(1, 10**6)},
        lambda g: g < 1,
    ),
    "young-pq": lambda c: (
        lambda a, b, t: a**t * b ** (1 - t),
        lambda a, b, t: c * (t * a + (1 - t) * b),
        {"a": HALF_LINE, "b": HALF_LINE, "t": UNIT},
    ),
    "power-subadditive": lambda c: (
        lambda a, b, t: (a + b) ** t,
        lambda a, b, t: c * (a**t + b**t),
        {"a": HALF_LINE, "b": HALF_LINE, "t": UNIT},
    ),
    "sum-power-step": lambda c: (
        lambda n, a: n**-a,
        lambda n, a: c * (n ** (1 - a) - (n - 1) ** (1 - a)) / (1 - a),
        {"n": (2, inf), "a": (0, 0.9)},
    ),
    "kearns-mgf": lambda c: (
        lambda p, lam: log(1 - p + p * exp(lam)),
        lambda p, lam: c * p * (exp(lam) - 1),
        {"p": UNIT, "lam": LINE},
    ),
    "emp-bernstein-fan": lambda c: (
        lambda x, lam: exp(lam * x + x * x * (log(1 - lam) + lam)),
        lambda x, lam: c * (1 + lam * x),
        {"x": (-1, inf), "lam": (0, 0.99)},
    ),
    "catoni": lambda c: (
        lambda x: -log(1 - x + x * x / 2),
        lambda x: c * log(1 + x + x * x / 2),
        {"x": LINE},
    ),
    "klucb-2.4": lambda c: (
        lambda d: log(1 / (2.4 * d)),
        lambda d: kl(d, 1 - d) if c == 1 else kl(d, 1 - d) - 0.02,
        {"d": (0, 1)},
        lambda d: 0 < d < 1,
    ),
    "chernoff-upper": lambda c: (
        lambda d: exp(d) / (1 + d) ** (1 + d),
        lambda d: c * exp(-d * d / (2 + d)),
        {"d": HALF_LINE},
    ),
    "tsallis": lambda c: (lambda p: sum(x**0.5 for x in p), lambda: c * 5**0.5, {"p": Simplex(5)}),
    "softmax-gap": lambda c: (
        lambda v, eta: (
            max(v) - np.dot(np.exp(eta * np.array(v)), v) / np.exp(eta * np.array(v)).sum()
        ),
        lambda eta: (log(2) if c == 1 else 0.278) / eta,
        {"v": Vector(2), "eta": HALF_LINE},
        lambda eta: eta > 0,
    ),
    "mvp-monotone": lambda c: (
        lambda p, v, t, L: p * v + max(20 / 3 * sqrt(p * (1 - p) * v * v * L), 400 / 9 * L),
        lambda p, v, t, L: (
            c * (p * (v + t) + max(20 / 3 * sqrt(p * (1 - p) * (v + t) ** 2 * L), 400 / 9 * L))
        ),
        {"p": UNIT, "v": UNIT, "t": UNIT, "L": HALF_LINE},
    ),
    "azar-cs": lambda c: (
        lambda p, v, L, n: sum(sqrt(2 * a * L / n) * abs(x - dot(p, v)) for a, x in zip(p, v)),
        lambda p, v, L, n: c * sqrt(2 * 3 * variance(p, v) * L / n),
        {"p": Simplex(3), "v": Vector(3), "L": HALF_LINE, "n": FROM_1},
    ),
    "mad-sd": lambda c: (
        lambda p, v: sum(a * abs(x - dot(p, v)) for a, x in zip(p, v)),
        lambda p, v: c * sqrt(variance(p, v)),
        {"p": Simplex(4), "v": Vector(4)},
    ),
    "azar-1/H": lambda c: (
        lambda p, v, H, L: sum(sqrt(a * L) * x for a, x in zip(p, v)),
        lambda p, v, H, L: c * (dot(p, v) / H + 4 * H * H * L / 4),
        {"p": Simplex(4), "v": Vector(4, 0, inf), "H": FROM_1, "L": HALF_LINE},
        lambda v, H: max(v) <= H,
    ),
    "visits-cs": lambda c: (
        lambda N: sum(sqrt(x) for x in N),
        lambda N: c * sqrt(6 * sum(N)),
        {"N": Vector(6, 0, inf)},
    ),
    "weighted-cs": lambda c: (
        lambda a, b: sum(sqrt(x * y) for x, y in zip(a, b)),
        lambda a, b: c * sqrt(sum(a) * sum(b)),
        {"a": Vector(4, 0, inf), "b": Vector(4, 0, inf)},
    ),
    "bhattacharyya": lambda c: (
        lambda p, q: sum(sqrt(x * y) for x, y in zip(p, q)),
        lambda: c,
        two(4),
    ),
    "lecam": lambda c: (
        lambda p, q: 0.5 * sum(sqrt(x * y) for x, y in zip(p, q)) ** 2,
        lambda p, q: (1 if c == 1 else 0.49) * sum(min(x, y) for x, y in zip(p, q)),
        two(3),
    ),
    "l1-from-bernstein": lambda c: (
        lambda p, q: sum(abs(a - b) for a, b in zip(p, q)),
        lambda L: c * sqrt(4 * L),
        {**two(4), "L": HALF_LINE},
        lambda p, q, L: all(abs(a - b) <= sqrt(a * L) for a, b in zip(p, q)),
    ),
    "var-le-second": lambda c: (
        lambda p, v: variance(p, v),
        lambda p, v, m: c * sum(a * (x - m) ** 2 for a, x in zip(p, v)),
        {"p": Simplex(5), "v": Vector(5), "m": LINE},
    ),
    "popoviciu-5": lambda c: (
        lambda p, v: variance(p, v),
        lambda: c / 4,
        {"p": Simplex(5), "v": Vector(5, 0, 1)},
    ),
    "var-ratio": lambda c: (
        lambda q, v: variance(q, v),
        lambda p, v: c * 2 * variance(p, v),
        {**two(3), "v": Vector(3)},
        lambda p, q: all(b <= 2 * a for a, b in zip(p, q)),
    ),
    "cov": lambda c: (
        lambda p, u, v: abs(dot(p, [a * b for a, b in zip(u, v)]) - dot(p, u) * dot(p, v)),
        lambda p, u, v: c * sqrt(variance(p, u) * variance(p, v)),
        {"p": Simplex(3), "u": Vector(3), "v": Vector(3)},
    ),
    "mean-hellinger": lambda c: (
        lambda p, v: dot(p, v),
        lambda p, q, v: (2 * dot(q, v) + 2 * hellinger(p, q)) * c,
        {**two(3), "v": Vector(3, 0, 1)},
    ),
    "pinsker-4": lambda c: (
        lambda p, q: 2 * variation(p, q) ** 2,
        lambda p, q: c * kl(p, q),
        two(4),
    ),
    "var-mean": lambda c: (
        lambda p, v: variance(p, v),
        lambda p, v, H: c * H * dot(p, v),
        {"p": Simplex(5), "v": Vector(5, 0, inf), "H": FROM_1},
        lambda v, H: max(v) <= H,
    ),
    "pow-floor": lambda c: (lambda x: 2 ** math.floor(x), lambda x: c * 2**x, {"x": HALF_LINE}),
}

HIDDEN = {
    "needle": (lambda x: exp(-1e12 * (x - 0.7312) ** 2), 0.5, {"x": UNIT}),
    "needle-2d": (
        lambda x, y: 1e-12,
        lambda x, y: (x - 0.31) ** 2 + (y - x * x) ** 2,
        {"x": UNIT, "y": UNIT},
    ),
    "loglog": (lambda n: log(log(n)), 5, {"n": (3, inf)}),
    "log^10": (lambda x: log(x) ** 10, lambda x: 1e9 * x**0.1, {"x": FROM_1}),
    "beyond-floats": (lambda x: log(x), 1000, {"x": FROM_1}),
    "log-vs-tiny": (lambda d: log(1 / d), 800, {"d": UNIT}, lambda d: d > 0),
    "exp-late": (lambda x: exp(x / 1e6), lambda x: 2 + x**5, {"x": HALF_LINE}),
    "edge-given": (
        lambda x, y: x * y,
        0.25 - 1e-13,
        {"x": UNIT, "y": UNIT},
        lambda x, y: x + y <= 1,
    ),
    "edge-equality": (
        lambda x, y: x + y,
        1.414,
        {"x": UNIT, "y": UNIT},
        lambda x, y: x * x + y * y == 1,
    ),
    "edge-log": (lambda x: x, 4.5364, {"x": FROM_1}, lambda x: x <= 3 * log(x)),
    "integer-hole": (1, lambda n: abs(n * n - 123456789**2), {"n": range(10**12)}),
    "pell": (
        2,
        lambda n, m: abs(n * n - 13 * m * m),
        {"n": range(20, 10**4), "m": range(1, 10**4)},
    ),
    "mod": (lambda n: 1 if n % 9973 == 17 and n > 10**7 else 0, 0, {"n": range(10**9)}),
    "simplex-corner": (
        lambda p, q: kl(p, q),
        lambda p, q: 1e6 * variation(p, q),
        {"p": Simplex(3), "q": Simplex(3)},
        lambda q: min(q) > 0,
    ),
    "reverse-pinsker": (
        lambda p, q: kl(p, q),
        lambda p, q: 200 * variation(p, q),
        {"p": Simplex(3), "q": Simplex(3)},
        lambda q: min(q) > 0,
    ),
    "taylor-late": (
        lambda x: exp(x),
        lambda x: 1 + x + x * x / 2 + x**3 / 6 + x**4 / 24 + 1e-30,
        {"x": (0, 1e-4)},
    ),
    "open-end": (lambda x: 1 / (1 - x), 1e40, {"x": UNIT}, lambda x: x < 1),
    "H-large": (lambda H: (1 + 1 / H) ** H, 2.718281828, {"H": FROM_1}),
    "sum-late": (lambda n: sum(1 / k for k in range(1, n + 1)), 8, {"n": range(1, 2000)}),
    "thin-given": (
        lambda x, y: x,
        lambda x, y: y,
        {"x": HALF_LINE, "y": HALF_LINE},
        lambda x, y: abs(x - y) < 1e-25 and x > 1e10,
    ),
}

OUT_OF_REACH = {
    "pinsker-4th",
    "q-weights-root",
    "sd-lipschitz",
    "edge-given",
    "edge-equality",
    "simplex-corner",
}


def check(left, right, ranges, given=None, **options):
    return check_inequality(left, right, ranges, given=given, **options)
