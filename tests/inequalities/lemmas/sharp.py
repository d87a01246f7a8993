"""Lemmas that regret proofs use, each with its sharp constant."""

import math
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from exact_ucrl.claims import Finding, Simplex, Vector, check_inequality, exp, kl, log, real, sqrt
from exact_ucrl.claims import variance as var


class Lemma(NamedTuple):
    """The sides take the constant as `c`. `past` is 1 if a larger constant breaks the lemma."""

    name: str
    use: str
    left: Callable[..., Any]
    right: Callable[..., Any]
    ranges: dict[str, Any]
    sharp: Any
    past: int = -1
    given: Callable[..., Any] | None = None

    def check(self, broken: bool = False, **options: Any) -> Finding:
        constant = self.sharp * (1 + real(self.past * broken) / 1000)
        ranges = {**self.ranges, "c": constant}
        return check_inequality(self.left, self.right, ranges, given=self.given, **options)


def dot(p: Any, v: Any) -> Any:
    return sum(a * b for a, b in zip(p, v, strict=True))


def distance(p: Any, q: Any) -> Any:
    return sum(abs(a - b) for a, b in zip(p, q, strict=True))


HALF_LINE, LINE, UNIT = (0, inf), (-inf, inf), (0, 1)
COINS = {"p": UNIT, "q": UNIT}

# fmt: off
LEMMAS = [
    Lemma("self-bounding", "solving for the regret after Bernstein's inequality",
          lambda x: x, lambda a, b, c: c * b + a**2,
          {"x": HALF_LINE, "a": HALF_LINE, "b": HALF_LINE}, 2,
          given=lambda x, a, b: x <= a * sqrt(x) + b),
    Lemma("root-of-sum", "splitting a bonus",
          lambda x, y: sqrt(x + y), lambda x, y, c: c * (sqrt(x) + sqrt(y)),
          {"x": HALF_LINE, "y": HALF_LINE}, 1),
    Lemma("sum-of-roots", "joining two bonuses",
          lambda x: sum(map(sqrt, x)), lambda x, c: sqrt(c * sum(x)), {"x": Vector(3, 0, inf)}, 3),
    Lemma("young", "trading a root of a variance for the variance",
          lambda a, b: sqrt(a * b), lambda a, b, H, c: a / H + c * H * b,
          {"a": HALF_LINE, "b": HALF_LINE, "H": (1, inf)}, 0.25),
    Lemma("doubling", "the inductive step of UCRL2's sum over episodes",
          lambda Z, z, c: c * sqrt(Z) + z / sqrt(Z), lambda Z, z, c: c * sqrt(Z + z),
          {"Z": (1, inf), "z": HALF_LINE}, 1 + sqrt(2), given=lambda Z, z: z <= Z),
    Lemma("inverse-roots", "the inductive step of Σ 1/√n ≤ 2√n",
          lambda n, c: c * sqrt(n - 1) + 1 / sqrt(n), lambda n, c: c * sqrt(n),
          {"n": range(1, 10**12)}, 2),
    Lemma("harmonic", "the inductive step of Σ 1/n ≤ 1 + log n",
          lambda n: 1 / (n + 1), lambda n, c: c * (log(n + 1) - log(n)), {"n": (1, inf)}, 1),
    Lemma("log-tangent", "Chernoff bounds",
          lambda x: log(1 + x), lambda x, c: c * x, {"x": (-1, inf)}, 1, given=lambda x: x > -1),
    Lemma("elliptical-potential", "the sum of the widths in linear bandits",
          lambda x: min(1, x), lambda x, c: c * log(1 + x), {"x": HALF_LINE}, 1 / log(2)),
    Lemma("log-pade", "the multiplicative Chernoff bound",
          lambda x, c: c * x / (2 + x), lambda x: log(1 + x), {"x": HALF_LINE}, 2, 1),
    Lemma("log-quadratic", "the regret of Prod, and betting bounds",
          lambda x, c: x - c * x**2, lambda x: log(1 + x), {"x": (-0.5, inf)}, 4 * log(2) - 2),
    Lemma("log-root", "absorbing a logarithm in a root",
          lambda x: log(x), lambda x, c: c * sqrt(x), {"x": (1, inf)}, 2 / exp(1)),
    Lemma("exp-quadratic", "Freedman's inequality",
          lambda x: exp(x), lambda x, c: 1 + x + c * x**2, {"x": (-inf, 1)}, exp(1) - 2),
    Lemma("exp-negative", "the regret of Exp3",
          lambda x: exp(-x), lambda x, c: 1 - x + c * x**2, {"x": HALF_LINE}, 0.5),
    Lemma("bernstein-moment", "Bernstein's inequality",
          lambda x: exp(x) - 1 - x, lambda x, c: x**2 / (2 * (1 - c * x)), {"x": (0, 2.9)}, 1 / 3),
    Lemma("bennett", "from Bennett's inequality to Bernstein's",
          lambda u, c: u**2 / (2 + c * u), lambda u: (1 + u) * log(1 + u) - u,
          {"u": HALF_LINE}, 2 / 3),
    Lemma("cosh", "Azuma's inequality",
          lambda x: math.cosh(x), lambda x, c: exp(c * x**2), {"x": LINE}, 0.5),
    Lemma("hoeffding", "Hoeffding's lemma for a coin",
          lambda p, t: log(1 - p + p * exp(t)) - p * t, lambda t, c: c * t**2,
          {"p": UNIT, "t": LINE}, 0.125),
    Lemma("horizon-factor", "unrolling the recursion of Q-learning and UCBVI",
          lambda H: (1 + 1 / H) ** H, lambda c: c, {"H": range(1, 10**9)}, exp(1)),
    Lemma("pinsker", "KL-UCB, and lower bounds",
          lambda p, q, c: c * (p - q) ** 2, lambda p, q: kl(p, q), COINS, 2, 1),
    Lemma("pinsker-3", "from a KL ball to an L1 ball",
          lambda p, q, c: c * distance(p, q) ** 2, lambda p, q: kl(p, q),
          {"p": Simplex(3), "q": Simplex(3)}, 0.5, 1),
    Lemma("refined-pinsker", "Bernstein-like widths from a KL ball",
          lambda p, q, c: c * (p - q) ** 2 / max(p, q), lambda p, q: kl(p, q), COINS, 0.5, 1,
          given=lambda p, q: p + q > 0),
    Lemma("kl-chi-square", "the information in one step of a lower bound",
          lambda p, q: kl(p, q), lambda p, q, c: c * (p - q) ** 2 / (q * (1 - q)), COINS, 1,
          given=lambda q: 0 < q < 1),
    Lemma("kl-two-arms", "the minimax lower bound for bandits",
          lambda e: kl(0.5, 0.5 + e), lambda e, c: c * e**2, {"e": (0, 0.25)}, 8 * log(4 / 3)),
    Lemma("kl-fano", "lower bounds by a change of measure",
          lambda p, q, c: p * log(1 / q) - c, lambda p, q: kl(p, q), COINS, log(2),
          given=lambda q: 0 < q < 1),
    Lemma("bhatia-davis", "bounding a variance by the mean",
          lambda p, v: var(p, v), lambda p, v, c: c * dot(p, v) * (1 - dot(p, v)),
          {"p": Simplex(3), "v": Vector(3, 0, 1)}, 1),
    Lemma("popoviciu", "bounding the variance of the next value",
          lambda p, v: var(p, v), lambda H, c: c * H**2,
          {"p": Simplex(3), "v": Vector(3, 0, inf), "H": (1, inf)}, 0.25,
          given=lambda v, H: max(v) <= H),
    Lemma("variance-of-sum", "replacing the optimistic value by the true one in a bonus",
          lambda p, u, v: var(p, [a + b for a, b in zip(u, v, strict=True)]),
          lambda p, u, v, c: c * (var(p, u) + var(p, v)),
          {"p": Simplex(3), "u": Vector(3), "v": Vector(3)}, 2),
    Lemma("variance-of-square", "the recursion on higher moments in horizon-free bounds",
          lambda p, v: var(p, [x * x for x in v]), lambda p, v, c: c * var(p, v),
          {"p": Simplex(3), "v": Vector(3, 0, 1)}, 4),
    Lemma("span-holder", "the model error of one step",
          lambda p, q, v: dot(p, v) - dot(q, v),
          lambda p, q, v, c: c * distance(p, q) * (max(v) - min(v)),
          {"p": Simplex(3), "q": Simplex(3), "v": Vector(3)}, 0.5),
]
# fmt: on
