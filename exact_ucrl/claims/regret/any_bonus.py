"""UCBVI with a user's bonus b, as `agents.UCBVI` plays it.

    Q = min(r + b + P̂·V, H − h), and Q = H − h at a pair that has not been visited.

The choices that are made here, of a width for b to cover and of a bound on b, are not trusted.
Each becomes a line, which the kernel checks.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import (
    Term,
    implies,
    maximum,
    minimum,
    number,
    substitute,
    sum_over,
    where,
)
from exact_ucrl.claims.regret.summing import add_up, steps_left_squared
from exact_ucrl.claims.regret.ucbvi import Ucbvi

Formula = Callable[..., Term]
"""A bonus as a term, from the keywords that `agents.UCBVI` offers."""


class _Width(NamedTuple):
    """What a bonus can cover. Hoeffding's has a `weight` for each count, in the union bound."""

    term: Term
    weight: Term | None = None


class AnyBonus:
    def __init__(self, agent: Ucbvi, formula: Formula) -> None:
        self.agent, self.process = agent, agent.process
        process = agent.process
        proof, (k, h, s, a, t), (S, A, H, K, delta) = process.proof, process.indices, process.sizes
        sizes = {"states": S, "actions": A, "horizon": H, "episodes": K, "delta": delta}
        self.formula = functools.partial(formula, **sizes)

        # The bonus is first studied at any count, variance and span, apart from the run.
        self.variance, self.span = proof.arbitrary("variance"), proof.arbitrary("span")
        self.bonus = self.formula(visits=process.u, step=h, variance=self.variance, span=self.span)
        self.possible = (self.span >= 0) & (self.span <= H - 1 - h)
        self.possible &= (self.variance >= 0) & (self.variance <= H**2)

        top = proof.random("top", k, h, **process.a_state)
        bottom = proof.random("bottom", k, h, **process.a_state)
        self.low, self.high = (agent.value(k, h + 1, end(k, h)) for end in (bottom, top))
        self.extremes = proof.premise(
            "extremes",
            (self.low <= agent.next_value) & (agent.next_value <= self.high),
            "`bottom` and `top` are states with the least and the largest next value",
        )
        self.mean = proof.define("mean", (k, h, s, a), agent.estimated_mean)(k, h, s, a)
        self.square = process.estimate(k, s, a, t) * (agent.next_value - self.mean) ** 2
        spread = proof.define("Var", (k, h, s, a), sum_over(t, self.square))
        N = process.N(k, s, a)
        self.in_run = {"u": N, "variance": spread(k, h, s, a), "span": self.high - self.low}
        bonus = self.formula(visits=N, step=h, variance=spread(k, h, s, a), span=self.high - self.low)
        self.b = proof.define("b", (k, h, s, a), bonus, "the bonus")(k, h, s, a)
        backup = process.r(s, a) + self.b + agent.estimated_mean
        agent.plan(where(N == 0, H - h, minimum(backup, H - h)))
        # With one episode no pair has been visited, so every value is rational.
        process.example |= {"K": 1, "V": lambda k, g, s: 2 - g, "top": 0, "bottom": 0}

    def prove_optimism(self) -> None:
        agent, process = self.agent, self.process
        proof, (k, h, s, a, _), H = process.proof, process.indices, process.sizes[2]
        visited, u = process.N(k, s, a) >= 1, process.u

        def covers(width: _Width) -> Term:
            enough = self.bonus >= minimum(width.term, H - 1 - h)
            return implies(self.possible, enough & (self.bonus >= 0))

        widths = self._widths()
        width = next((one for one in widths if proof.follows(covers(one), process.beta)), widths[0])
        covered = proof.derive("bonus-covers", covers(width), process.beta)

        def in_run(name: str, later: Line) -> Line:
            needed = substitute(width.term, {u: self.in_run["u"], self.span.head: lambda: self.in_run["span"]})
            enough = (self.b >= minimum(needed, H - 1 - h)) & (self.b >= 0)
            reasons = covered.at(**self.in_run), self._possible(f"{name}-arguments", later), self.b
            return proof.derive(name, implies(visited, enough), *reasons, proof["count-range"].at(n=k))

        def bonus_sign(later: Line) -> Line:
            sign = (process.N(k, s, a) == 0) | (self.b >= 0)
            return proof.derive("bonus-sign", sign, in_run("bonus-so-far", later), proof["count-range"].at(n=k))

        agent.prove_range(lambda h: H - h, bonus_sign)
        enough = in_run("bonus-enough", proof["value-range-next"])
        error = agent.prove_error(self.low, self.high, self.extremes)
        if width.weight is None:
            agent.prove_optimism(False, enough, error, process.radius)
        else:
            agent.prove_optimism(True, enough, self._hoeffding(width))

    def bound(self) -> Line:
        agent, process, radii = self.agent, self.process, self.agent.radii
        proof, (k, h, s, a, _), H = process.proof, process.indices, process.sizes[2]
        N, root, in_range = process.N(k, s, a), radii.root(k, s, a), proof["count-range"].at(n=k)
        possible = proof["bonus-enough-arguments"]

        scale, small = self._size()
        small = proof.derive(
            "bonus-cost",
            implies(N >= 1, minimum(self.b, H) <= scale * root),
            *(small.at(**self.in_run), possible, in_range, self.b, radii.root),
        )
        root_sign = proof.derive("root-sign", (root >= 0) & implies(N == 0, root == 1), radii.root)
        positive = proof.derive("beta-sign", process.beta(process.u) >= 0, process.beta)
        positive = proof.derive(
            "radius-sign", process.radius(k, s, a) >= 0, positive.at(u=process.count), in_range, process.radius
        )
        error = (self.high - self.low) * process.radius(k, s, a) <= (H - 1) * radii.constant * root
        error = proof.derive("error-cost", implies(N >= 1, error), possible, proof["radius-by-root"], positive)

        cost = proof.define("cost", (), maximum(H, scale + (H - 1) * radii.constant / 2))
        proof.derive("cost-sign", cost >= 0, cost)
        enough = (cost * root >= H * root) & (cost * root >= (scale + (H - 1) * radii.constant / 2) * root)
        enough = proof.derive("cost-enough", enough, root_sign, cost)
        reasons = small, error, enough, root_sign, in_range, proof["model-error"], proof["mean-signs"]
        agent.prove_step(cost, *reasons)
        squares, counted = steps_left_squared(radii)
        return add_up(radii, agent.value, cost, H - 1 - h, squares, proof["value-range-next"], counted)

    def _widths(self) -> list[_Width]:
        """Hoeffding's for K episodes, Hoeffding's for any number, and the lecture's."""
        process = self.process
        (S, A, H, K, delta), h, u = process.sizes, process.indices[1], process.u

        def hoeffding(counts: Term) -> _Width:
            root = ((S * A * H * counts / delta).log() / (2 * u)).sqrt()
            return _Width((H - 1 - h) * root, 1 / counts)

        return [hoeffding(H * K), hoeffding(u * (u + 1)), _Width(self.span * process.beta(u) / 2)]

    def _possible(self, name: str, later: Line) -> Line:
        """The span and the variance of the next values are in the ranges that were studied."""
        process, agent = self.process, self.agent
        proof, (k, h, s, a, t), H = process.proof, process.indices, process.sizes[2]
        estimate, signs, total = process.estimate(k, s, a, t), proof["estimate-sign"], proof["estimate-total"]
        mean = process.mean_between(f"{name}-mean", estimate, agent.next_value, 0, H, later, signs)
        apart = proof.derive(f"{name}-apart", abs(agent.next_value - self.mean) <= H, mean, total, later, self.mean)
        termwise = (self.square >= 0) & (self.square <= estimate * H**2)
        termwise = proof.derive(f"{name}-square", termwise, apart, signs)
        variance, span = self.in_run["variance"], self.in_run["span"]
        possible = (span >= 0) & (span <= H - 1 - h) & (variance >= 0) & (variance <= H**2)
        ends = (later.at(t=end.parts[-1]) for end in (self.low, self.high))
        return proof.derive(name, possible, *ends, self.extremes.at(t=0), termwise.summed(t), total, variance)

    def _hoeffding(self, width: _Width) -> Line:
        """The error in the mean of v* is within the width. As v* is one vector, there is no √S."""
        process, coverage = self.process, self.agent.coverage
        proof, (k, h, s, a, t), (S, A, H, _, delta) = process.proof, process.indices, process.sizes
        i, u, N, optimal = process.i, process.u, process.N(k, s, a), process.optimal

        share = delta / (S * A * H)
        in_range = proof["optimal-range-next"].at(h=i)
        fixed = coverage.concentrate(
            "hoeffding", lambda t: optimal(i + 1, t), 0, H - 1 - i, share * width.weight, in_range
        )
        product, root = fixed.formula.parts
        limit = u * substitute(width.term, {h: i})
        fixed = proof.derive("hoeffding", product <= limit, fixed, proof.derive("hoeffding-width", root <= limit))
        every_count = proof.union("hoeffding-counts", fixed, u, share, proof["weights-total"])
        everywhere = proof.union("hoeffding-everywhere", every_count, (s, a, i), delta)

        error = (process.P(s, a, t) - process.estimate(k, s, a, t)) * optimal(h + 1, t)
        termwise = optimal(h + 1, t) * coverage.D(s, a, N, t) == N * error
        termwise = proof.derive("hoeffding-estimate", termwise, proof["estimate-error"])
        return proof.derive(
            "optimal-error",
            implies(N >= 1, sum_over(t, error) <= substitute(width.term, {u: N})),
            *(everywhere.at(u=N, i=h), termwise.summed(t), proof["count-range"].at(n=k)),
        )

    def _size(self) -> tuple[Term, Line]:
        """A constant c such that min(b, H) ≤ c/√u, and the line that says so."""
        process = self.process
        proof, (_, _, H, K, _), u = process.proof, process.sizes, process.u
        root = 1 / u.sqrt()

        def below(term: Term, scale: Term) -> Term:
            return implies(self.possible, term <= scale * root)

        terms = list(_upper_terms(self.bonus, u))
        scales = [next((c for c in self._scales(x) if proof.follows(below(x, c))), None) for x in terms]
        found = [scale for scale in scales if scale is not None]
        if len(found) < len(terms):  # then the clip is all that is known
            terms, found = [H], [H * (H * K).sqrt()]
        parts = [
            proof.derive(f"bonus-size-{number}", below(term, scale))
            for number, (term, scale) in enumerate(zip(terms, found, strict=True), 1)
        ]
        scale = proof.define("scale", (), functools.reduce(operator.add, found))
        return scale, proof.derive("bonus-size", below(minimum(self.bonus, H), scale), *parts, scale)

    def _scales(self, term: Term) -> Iterator[Term]:
        """Guesses at the largest √u·term: for a term that falls like 1/√u, and for a slower one."""
        process = self.process
        (_, _, H, K, _), h, u = process.sizes, process.indices[1], process.u
        largest = {h: number(0), self.span.head: lambda: H, self.variance.head: lambda: H**2}

        def at_first_visit(term: Term) -> Term:
            if term.operation == "log":
                return substitute(term, {u: H * K})
            parts = tuple(map(at_first_visit, term.parts))
            return number(1) if term is u else Term(term.operation, parts, term.head) if parts else term

        yield substitute(at_first_visit(term), largest)
        yield (H * K).sqrt() * substitute(term, {**largest, u: H * K})


def _upper_terms(term: Term, visits: Any) -> Iterator[Term]:
    """Terms whose sum is at least `term`, if all is positive. Of a minimum, the side that falls."""
    parts = term.parts
    varying = [part for part in parts if visits in part.free]
    if term.operation in ("+", "max") and varying:
        for part in parts:
            yield from _upper_terms(part, visits)
    elif term.operation == "min" and varying:
        yield from _upper_terms(varying[0], visits)
    elif term.operation == "·" and len(varying) == 1:
        factor = parts[1] if varying[0] is parts[0] else parts[0]
        yield from (factor * one for one in _upper_terms(varying[0], visits))
    else:
        yield term
