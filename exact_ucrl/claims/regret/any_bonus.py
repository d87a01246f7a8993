"""UCBVI with a user's bonus b, as `agents.UCBVI` plays it.

Q = min(r + b + P̂·V, H − h), and Q = H − h at a pair that has not been visited.
"""

from __future__ import annotations

from collections.abc import Callable

from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Term, implies, maximum, minimum, substitute, sum_over, where
from exact_ucrl.claims.regret.bonus_size import BonusSize, Width
from exact_ucrl.claims.regret.summing import add_up, steps_left_squared
from exact_ucrl.claims.regret.ucbvi import Ucbvi


class AnyBonus:
    def __init__(self, agent: Ucbvi, formula: Callable[..., Term]) -> None:
        self.agent, self.process = agent, agent.process
        process, self.size = agent.process, BonusSize(agent.process, formula)
        proof, (k, h, s, a, t), H = process.proof, process.indices, process.sizes[2]

        ends = [proof.random(name, k, h, **process.a_state) for name in ("bottom", "top")]
        self.low, self.high = (agent.value(k, h + 1, end(k, h)) for end in ends)
        self.extremes = proof.premise(
            "extremes",
            (self.low <= agent.next_value) & (agent.next_value <= self.high),
            "bottom and top are states with the least and the largest next value",
        )
        self.mean = proof.define("mean", (k, h, s, a), agent.estimated_mean)(k, h, s, a)
        self.square = process.estimate(k, s, a, t) * (agent.next_value - self.mean) ** 2
        variance = proof.define("Var", (k, h, s, a), sum_over(t, self.square))(k, h, s, a)
        self.spread = {"variance": variance, "span": self.high - self.low}

        self.N = process.N(k, s, a)
        bonus = self.size.formula(visits=self.N, **self.spread)
        self.b = proof.define("b", (k, h, s, a), bonus, "the bonus")(k, h, s, a)
        backup = process.r(s, a) + self.b + agent.estimated_mean
        agent.plan(where(self.N == 0, H - h, minimum(backup, H - h)))
        # With one episode no pair has been visited, so every value is rational.
        process.example |= {"K": 1, "V": lambda k, g, s: 2 - g, "top": 0, "bottom": 0}

    def prove_optimism(self) -> None:
        agent, process, size, N = self.agent, self.process, self.size, self.N
        proof, k, H = process.proof, process.indices[0], process.sizes[2]
        width, covered = size.from_below()
        needed = substitute(width.term, {process.u: N, size.span.head: self.spread["span"]})
        counted = proof["count-range"].at(n=k)

        def in_run(name: str, later: Line) -> Line:
            return proof.derive(
                name,
                (N == 0) | size.covers(self.b, needed),
                covered.at(u=N, **self.spread),
                self._possible(f"{name}-arguments", later),
                *(counted, self.b),
            )

        agent.prove_range(lambda h: H - h, lambda later: in_run("bonus-so-far", later))
        enough = in_run("bonus-enough", proof["value-range-next"])
        error = agent.prove_error(self.low, self.high, self.extremes)
        if width.weight is None:
            agent.prove_optimism(False, enough, error, process.radius, process.beta)
        else:
            agent.prove_optimism(True, enough, self._hoeffding(width))

    def bound(self) -> Line:
        agent, process, radii, N = self.agent, self.process, self.agent.radii, self.N
        proof, (k, h, s, a, _), H = process.proof, process.indices, process.sizes[2]
        root, radius = radii.root(k, s, a), process.radius(k, s, a)
        possible, counted = proof["bonus-enough-arguments"], proof["count-range"].at(n=k)

        scale, small = self.size.from_above()
        small = proof.derive(
            "bonus-cost",
            implies(N >= 1, minimum(self.b, H) <= scale * root),
            *(small.at(u=N, **self.spread), possible, counted, self.b, radii.root),
        )
        error_scale = (H - 1) * radii.constant / 2
        formula = self.spread["span"] * radius / 2 <= error_scale * root
        error = proof.derive(
            "error-cost", formula, possible, proof["radius-by-root"], proof["radius-sign"]
        )

        # An unvisited pair costs up to H, and its root is 1.
        cost = proof.define("cost", (), maximum(H, scale + error_scale))
        proof.derive("cost-sign", cost >= 0, cost)
        signs = proof.derive("root-sign", (root >= 0) & implies(N == 0, root == 1), radii.root)
        formula = (cost * root >= H * root) & (cost * root >= (scale + error_scale) * root)
        enough = proof.derive("cost-enough", formula, signs, cost)
        means = proof["model-error"], proof["mean-signs"]
        agent.prove_step(cost, small, error, enough, signs, counted, *means)
        squares, summed = steps_left_squared(radii)
        in_range = proof["value-range-next"]
        return add_up(radii, agent.value, cost, H - 1 - h, squares, in_range, summed)

    def _possible(self, name: str, later: Line) -> Line:
        """The span and the variance of the next values are in the ranges that were studied."""
        process, value = self.process, self.agent.next_value
        proof, (k, _, s, a, t), H = process.proof, process.indices, process.sizes[2]
        estimate = process.estimate(k, s, a, t)
        signs, total = proof["estimate-sign"], proof["estimate-total"]

        mean = process.mean_between(f"{name}-mean", estimate, value, 0, H, later, signs)
        formula = abs(value - self.mean) <= H
        apart = proof.derive(f"{name}-apart", formula, mean, total, later, self.mean)
        formula = (self.square >= 0) & (self.square <= estimate * H**2)
        termwise = proof.derive(f"{name}-square", formula, apart, signs)
        return proof.derive(
            name,
            self.size.possible(**self.spread),
            *(later.at(t=end.parts[-1]) for end in (self.low, self.high)),
            *(self.extremes.at(t=0), termwise.summed(t), total, self.spread["variance"]),
        )

    def _hoeffding(self, width: Width) -> Line:
        """The error in the mean of v* is within the width. As v* is one vector, there is no √S."""
        process, coverage, N = self.process, self.agent.coverage, self.N
        proof, (k, h, s, a, t), (S, A, H, _, delta) = process.proof, process.indices, process.sizes
        i, u, optimal = process.i, process.u, process.optimal

        share, in_range = delta / (S * A * H), proof["optimal-range-next"].at(h=i)
        fixed = coverage.concentrate(
            "hoeffding", lambda t: optimal(i + 1, t), 0, H - 1 - i, share * width.weight, in_range
        )
        (product, root), limit = fixed.formula.parts, u * substitute(width.term, {h: i})
        within = proof.derive("hoeffding-width", root <= limit)
        fixed = proof.derive("hoeffding", product <= limit, fixed, within)
        every_count = proof.union("hoeffding-counts", fixed, u, share, proof["weights-total"])
        everywhere = proof.union("hoeffding-everywhere", every_count, (s, a, i), delta)

        error = (process.P(s, a, t) - process.estimate(k, s, a, t)) * optimal(h + 1, t)
        formula = optimal(h + 1, t) * coverage.D(s, a, N, t) == N * error
        termwise = proof.derive("hoeffding-estimate", formula, proof["estimate-error"])
        return proof.derive(
            "optimal-error",
            implies(N >= 1, sum_over(t, error) <= substitute(width.term, {u: N})),
            *(everywhere.at(u=N, i=h), termwise.summed(t), proof["count-range"].at(n=k)),
            failure=delta,
        )
