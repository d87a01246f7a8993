"""How large a user's bonus is, at any count, step, variance and span.

What is chosen here, a width for the bonus to cover and a bound on it, is not trusted. Each choice
becomes a line, which the kernel checks.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import (
    Index,
    Term,
    all_of,
    expand,
    implies,
    minimum,
    number,
    substitute,
)
from exact_ucrl.arguments.values import FLOATS, Values
from exact_ucrl.claims.regret.process import Process


class Width(NamedTuple):
    """What a bonus can cover. Hoeffding's has a `weight` for each count, in the union bound."""

    term: Term
    weight: Term | None = None


class BonusSize:
    """`formula` gives the bonus as a term, from the keywords that `agents.UCBVI` offers."""

    def __init__(self, process: Process, formula: Callable[..., Term]) -> None:
        self.process, self.proof = process, process.proof
        (S, A, H, K, delta), h = process.sizes, process.indices[1]
        sizes = {"states": S, "actions": A, "horizon": H, "episodes": K, "delta": delta}
        self.formula = functools.partial(formula, **sizes, step=h)
        self.variance, self.span = self.proof.arbitrary("variance"), self.proof.arbitrary("span")
        self.bonus = self.formula(visits=process.u, variance=self.variance, span=self.span)
        self._logarithms: dict[str, tuple[Term, Term]] = {}

    def possible(self, variance: Term, span: Term) -> Term:
        H, h = self.process.sizes[2], self.process.indices[1]
        return (span >= 0) & (span <= H - 1 - h) & (variance >= 0) & (variance <= H**2)

    def covers(self, bonus: Term, width: Term) -> Term:
        """No error in a mean of the next values is above H − 1 − h, so that much is enough too."""
        H, h = self.process.sizes[2], self.process.indices[1]
        return (bonus >= minimum(width, H - 1 - h)) & (bonus >= 0)

    def from_below(self) -> tuple[Width, Line]:
        """The first width that the bonus is proved to cover; or else Hoeffding's, which fails."""
        proof, widths = self.proof, self._widths()
        plausible = [width for width in widths if self._seems_covered(width)]
        for width in plausible:
            if reasons := self._by_logarithms(width):
                return width, proof.derive("bonus-covers", self._covers(width), *reasons)
        width = next((one for one in plausible if self._is_true(self._covers(one))), widths[0])
        return width, proof.derive("bonus-covers", self._covers(width))

    def from_above(self) -> tuple[Term, Line]:
        """A constant c such that min(b, H) ≤ c/√u, and the line that says so."""
        proof, (_, _, H, K, _), u = self.proof, self.process.sizes, self.process.u

        def below(term: Term, scale: Term) -> Term:
            return implies(self.possible(self.variance, self.span), term <= scale * (1 / u.sqrt()))

        scales = {}
        for term in _upper_terms(self.bonus, u):
            scale = next((c for c in self._scales(term) if self._is_true(below(term, c))), None)
            if scale is None:  # then the clip is all that is known
                scales = {H: H * (H * K).sqrt()}
                break
            scales[term] = scale
        parts = [
            proof.derive(f"bonus-size-{place}", below(term, scale))
            for place, (term, scale) in enumerate(scales.items(), 1)
        ]
        scale = proof.define("scale", (), functools.reduce(operator.add, scales.values()))
        return scale, proof.derive(
            "bonus-size", below(minimum(self.bonus, H), scale), *parts, scale
        )

    def _is_true(self, formula: Term) -> bool:
        return not self.proof.objection(formula)

    def _widths(self) -> list[Width]:
        """Hoeffding's for K episodes, Hoeffding's for any number of them, and the lecture's."""
        process = self.process
        (S, A, H, K, delta), h, u = process.sizes, process.indices[1], process.u

        def hoeffding(counts: Term) -> Width:
            root = ((S * A * H * counts / delta).log() / (2 * u)).sqrt()
            return Width((H - 1 - h) * root, 1 / counts)

        lecture = expand(self.span * process.beta(u) / 2, {process.beta})
        return [hoeffding(H * K), hoeffding(u * (u + 1)), Width(lecture)]

    def _covers(self, width: Width) -> Term:
        return implies(self.possible(self.variance, self.span), self.covers(self.bonus, width.term))

    def _seems_covered(self, width: Width) -> bool:
        """A look at extreme sizes, which spares the prover a false statement."""
        covers, h, u = self._covers(width), self.process.indices[1], self.process.u
        for S, H, K, delta in itertools.product((1, 500), (2, 10**9), (1, 10**12), (0.9, 1e-200)):
            sizes = {"S": S, "A": 1, "H": H, "K": K, "δ": delta, "variance": 0}
            for span, visits in itertools.product((0, H - 1), (1, math.isqrt(H * K), H * K)):
                with contextlib.suppress(ArithmeticError, ValueError):
                    if not Values(sizes | {"span": span}, FLOATS).of(covers, {h: 0, u: visits}):
                        return False
        return True

    def _by_logarithms(self, width: Width) -> list[Line]:
        """Reasons why the bonus covers the width, if a comparison of their logarithms shows it.

        The prover does better when each logarithm of the sizes is one variable.
        """
        proof, H, h = self.proof, self.process.sizes[2], self.process.indices[1]
        own: dict[str, Term] = {}
        needed: dict[str, Term] = {}
        bonus, term = self._abstract(self.bonus, own), self._abstract(width.term, needed)
        (limit,) = needed.values()

        def strongest(candidates: list[Term], condition: Term) -> list[Term]:
            true = (x for x in candidates if self._is_true(implies(condition, self._concrete(x))))
            return [first] if (first := next(true, None)) is not None else []

        # At the last step there is nothing to cover. Before it, H is at least 2.
        always, earlier = [limit >= 0], [limit >= 0]
        for one in own.values():
            always += strongest([one >= 0], H >= 1)
            earlier += strongest([one >= least for least in (2, 1, 0.69)], H >= 2)
            earlier += strongest([limit <= ratio * one for ratio in (1, 1.5, 2, 3, 4)], H >= 2)
        facts = self.possible(self.variance, self.span) & all_of(always)
        covers = implies(facts & ((h == H - 1) | all_of(earlier)), self.covers(bonus, term))
        if not self._is_true(covers):
            return []
        names = {str(one): self._concrete(one) for one in (*own.values(), limit)}
        return [
            proof.derive("logarithm-signs", self._concrete(all_of(always))),
            proof.derive("logarithm-sizes", implies(H >= 2, self._concrete(all_of(earlier)))),
            proof.derive("bonus-covers-by-logarithms", covers).at(**names),
        ]

    def _abstract(self, term: Term, found: dict[str, Term]) -> Term:
        """Put an arbitrary number for each logarithm of a variable, and note it in `found`."""
        if term.operation != "log" or term.parts[0].operation == "number":
            return term.with_parts(self._abstract(part, found) for part in term.parts)
        if (text := str(term)) not in self._logarithms:
            self._logarithms[text] = self.proof.arbitrary(f"log{len(self._logarithms) + 1}"), term
        return found.setdefault(text, self._logarithms[text][0])

    def _concrete(self, term: Term) -> Term:
        return substitute(term, {name.head: log for name, log in self._logarithms.values()})

    def _scales(self, term: Term) -> Iterator[Term]:
        """Guesses at the largest √u·term: for a term that falls like 1/√u, and for a slower one."""
        (_, _, H, K, _), h, u = self.process.sizes, self.process.indices[1], self.process.u
        largest = {h: number(0), self.span.head: H, self.variance.head: H**2}

        def at_first_visit(term: Term) -> Term:
            if term.operation == "log":
                return substitute(term, {u: H * K})
            return number(1) if term is u else term.with_parts(map(at_first_visit, term.parts))

        yield substitute(at_first_visit(term), largest)
        yield (H * K).sqrt() * substitute(term, {**largest, u: H * K})


def _upper_terms(term: Term, visits: Index) -> Iterator[Term]:
    """Terms whose sum is at least `term`, if all is positive. Of a minimum, the side that falls."""
    varying = [part for part in term.parts if visits in part.free]
    if term.operation in ("+", "max") and varying:
        for part in term.parts:
            yield from _upper_terms(part, visits)
    elif term.operation == "min" and varying:
        yield from _upper_terms(varying[0], visits)
    elif term.operation == "·" and len(varying) == 1:
        (factor,) = (part for part in term.parts if visits not in part.free)
        yield from (factor * one for one in _upper_terms(varying[0], visits))
    else:
        yield term
