"""Lemma 1: with probability 1 − δ, every estimate is always within its radius of the true row.

The lecture conditions on the number of visits, which is not allowed. Here the first u visits to a
pair form a martingale along the run itself, for each u. Only after the union bound over u can the
random count be put for it.
"""

from __future__ import annotations

from typing import Any

from exact_ucrl.arguments.kernel import Reason
from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Term, implies, sum_over, where
from exact_ucrl.claims.regret.counts import Counts
from exact_ucrl.claims.regret.process import LOG_2, Indexed, Process


class Coverage:
    """`D(s, a, u, t)` is the expected less the actual moves to t, in the first u visits."""

    def __init__(self, process: Process) -> None:
        self.process, self.first = process, Counts(process).first
        proof, (k, h, s, a, t), u = process.proof, process.indices, process.u
        surprise = process.draw.law - where(process.draw.outcome == t)
        deviation = sum_over((k, h), self.first(k, h, s, a, u) * surprise)
        self.D = proof.define("D", (s, a, u, t), deviation)
        self._products(surprise)
        self._estimate()
        self._lemma()

    def concentrate(
        self, name: str, value: Indexed, low: Any, high: Any, failure: Term, *reasons: Reason
    ) -> Line:
        """Hoeffding's bound on Σ value(t)·D(t), from reasons why low ≤ value(t) ≤ high."""
        proof, (k, h, s, a, t), u = self.process.proof, self.process.indices, self.process.u
        first, squares = self.first(k, h, s, a, u), (high - low) ** 2 * u
        noise = proof.noise(f"{name}-mean-zero", self.process.draw, first * value(t))
        azuma = proof.azuma(
            f"{name}-azuma",
            noise,
            *(proof["first-is-bit"], proof["first-at-most"], *reasons),
            low=low * first,
            high=high * first,
            squares=squares,
            failure=failure,
        )
        product = sum_over(t, value(t) * self.D(s, a, u, t))
        bound = (squares * (1 / failure).log() / 2).sqrt()
        return proof.derive(f"{name}-sum", product <= bound, azuma, proof["product"].at(f=value))

    def _products(self, surprise: Term) -> None:
        """The product of D with any vector is a sum of martingale differences."""
        process = self.process
        proof, (k, h, s, a, t), u = process.proof, process.indices, process.u
        first, f = self.first(k, h, s, a, u), proof.arbitrary("f", t)

        bit = proof.derive("first-is-bit", (first == 0) | (first == 1), proof["hit"], self.first)
        square = proof.derive("first-squared", first * first == first, bit)
        at_most = sum_over((k, h), first * first) <= u
        proof.derive("first-at-most", at_most, square.summed(k, h), proof["first-total"].at(v=u))

        pick = process.pick("pick-state", t).at(f_t=f, x_t=process.draw.outcome)
        noise = sum_over(t, process.draw.law * (first * f(t))) - first * f(process.draw.outcome)
        term = f(t) * first * surprise
        one_step = proof.derive("product-step", sum_over(t, term) == noise, pick)
        proof.derive(
            "product",
            sum_over(t, f(t) * self.D(s, a, u, t)) == sum_over((k, h), noise),
            proof.exchange("product-exchange", term, t, (k, h)),
            one_step.summed(k, h),
            self.D,
        )

    def _estimate(self) -> None:
        """At the count of a pair, D is that count times the error of the estimate."""
        process = self.process
        proof, (k, h, s, a, t), j = process.proof, process.indices, process.j
        N, P, estimate = process.N(k, s, a), process.P(s, a, t), process.estimate(k, s, a, t)
        first, next_state = self.first(j, h, s, a, N), process.state(j, h + 1)
        moved = where((j < k) & (next_state == t), process.hit(j, h, s, a))
        surprise = process.P(process.state(j, h), process.action(j, h), t) - where(next_state == t)

        formula = (first * surprise == first * P - moved) & (moved >= 0) & (moved <= first)
        termwise = proof.derive(
            "moves-step", formula, proof["first-are-earlier"], proof["hit"].at(k=j)
        )
        D, moves = self.D(s, a, N, t), process.moves(k, s, a, t)
        counted = proof.derive(
            "moves",
            (N * P - moves == D) & (moves >= 0) & (moves <= N),
            *(termwise.summed(j, h), proof["first-are-counted"], self.D, process.moves),
        )
        error = proof.derive("estimate-error", N * (P - estimate) == D, counted, process.estimate)
        formula = (estimate >= 0) & implies(N == 0, estimate == 0)
        signs = proof.derive("estimate-sign", formula, counted, process.estimate)

        unvisited = proof.derive("estimate-unvisited", implies(N == 0, estimate == 0), signs)
        u, in_range = process.u, proof["count-range"].at(n=k)
        first = self.first(k, h, s, a, u)
        formula = sum_over(t, process.draw.law * first) - first == 0
        one_step = proof.derive("noise-balanced", formula, process.draw.at(t=0))
        balanced = proof.derive(
            "deviation-balanced",
            sum_over(t, self.D(s, a, u, t)) == 0,
            *(proof["product"].at(f=lambda t: 1), one_step.summed(k, h)),
        )
        proof.derive(
            "estimate-total",
            sum_over(t, estimate) == where(N >= 1),
            *(error.summed(t), balanced.at(u=N), unvisited.summed(t), proof["rows"], in_range),
        )

    def _lemma(self) -> None:
        process = self.process
        proof, (k, _, s, a, t), (S, A, H, K, delta) = process.proof, process.indices, process.sizes
        u, beta, D = process.u, process.beta, self.D(s, a, process.u, t)

        X = proof.constant("X", words="the number of vectors of S signs", whole=True, least=1)
        x = proof.index("x", 1, X)
        sign = proof.constant("sign", x, t, words="those vectors", least=-1, most=1)
        worst = proof.random("worst", s, a, u, whole=True, least=1, most=X)
        proof.premise("sign-vectors", X == 2**S, "each of S signs has two values")
        proof.premise(
            "worst-signs",
            sign(worst(s, a, u), t) == where(D >= 0, 1, -1),
            "worst is the number of the vector that has the signs of D",
        )
        process.example |= {"X": 4, "sign": lambda x, t: (-1) ** ((x - 1) >> t & 1), "worst": 1}

        weight = 1 / (u * (u + 1))
        failure = delta / (X * S * A) * weight
        product = self.concentrate("delta", lambda t: sign(x, t), -1, 1, failure)
        events = S * LOG_2 + (u * (u + 1) * S * A / delta).log()
        counted = proof.derive("events", (1 / failure).log() == events, proof["sign-vectors"])
        enough = proof.derive("radius", (4 * u * events / 2).sqrt() <= u * beta(u), beta)
        formula = sum_over(t, sign(x, t) * D) <= u * beta(u)
        fixed = proof.derive("hoeffding-fixed-x", formula, product, counted, enough)

        every_sign = proof.union("union-signs", fixed, x, delta / (S * A) * weight)
        formula = abs(D) == sign(worst(s, a, u), t) * D
        termwise = proof.derive("l1-duality-step", formula, proof["worst-signs"])
        norm = sum_over(t, abs(D))
        formula = norm == sum_over(t, sign(worst(s, a, u), t) * D)
        duality = proof.derive("l1-duality", formula, termwise.summed(t))
        fixed = proof.derive(
            "l1-fixed-u", norm <= u * beta(u), duality, every_sign.at(x=worst(s, a, u))
        )

        step = proof.derive("weights-step", weight == 1 / u - 1 / (u + 1))
        formula = sum_over(u, weight, last=u) == 1 - 1 / (u + 1)
        partial = proof.induction("telescoping-weights", formula, u, step)
        weights = proof.derive("weights-total", sum_over(u, weight) <= 1, partial.at(u=H * K))
        every_count = proof.union("l1-all-u", fixed, u, delta / (S * A), weights)
        every_pair = proof.union("union-pairs", every_count, (s, a), delta)

        N, P = process.N(k, s, a), process.P(s, a, t)
        error = abs(P - process.estimate(k, s, a, t))
        formula = implies(N >= 1, abs(self.D(s, a, N, t)) == N * error)
        visited = proof.derive("distance-visited", formula, proof["estimate-error"])
        unvisited = proof.derive(
            "distance-unvisited", implies(N == 0, error == P), proof["estimate-sign"]
        )
        wide = proof.derive("unvisited-covered", beta(1) >= 1, beta)
        proof.derive(
            "l1-coverage",
            sum_over(t, error) <= process.radius(k, s, a),
            *(every_pair.at(u=N), visited.summed(t), proof["count-range"].at(n=k)),
            *(unvisited.summed(t), proof["rows"], wide, process.radius),
            failure=delta,
        )
