"""The model of the process, the notation, and the small lemmas that several proofs use."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

from exact_ucrl.arguments.kernel import Argument, Reason
from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Index, Term, implies, maximum, number, sum_over, where

LOG_2 = number(2).log()

Indexed = Callable[..., Term]
"""A quantity, or a function that gives a term from some indices."""


class Process:
    """An argument about K episodes of an MDP, before anything is said of the agent.

    `example` is the witness, to which each part adds its own quantities. In it, action a leads to
    state a, state 1 pays 1, and the agent starts in state 0 and always takes action 1.
    """

    def __init__(self) -> None:
        proof = self.proof = Argument(time_limit=4)  # no line of ours takes a tenth of that
        meanings = {"S": "states", "A": "actions", "H": "steps of an episode", "K": "episodes"}
        S, A, H, K = (
            proof.constant(name, words=f"the number of {meaning}", whole=True, least=1)
            for name, meaning in meanings.items()
        )
        delta = proof.constant("δ", above=0, below=1)
        self.sizes: tuple[Term, ...] = S, A, H, K, delta

        k, j = proof.index("k", 1, K), proof.index("j", 1, K)
        h, i = proof.index("h", 0, H - 1), proof.index("i", 0, H - 1)
        s, t, a = proof.index("s", 0, S - 1), proof.index("t", 0, S - 1), proof.index("a", 0, A - 1)
        self.indices = k, h, s, a, t
        self.j, self.i, self.u = j, i, proof.index("u", 1, H * K)
        # Inductions along the run end one past the last step, or the last episode.
        g, n = self.g, self.n = proof.index("g", 0, H), proof.index("n", 1, K + 1)
        self.a_state = {"whole": True, "least": 0, "most": S - 1}
        self.an_action = {"whole": True, "least": 0, "most": A - 1}

        r = self.r = proof.constant("r", s, a, words="the known reward", least=0, most=1)
        P = self.P = proof.constant("P", s, a, t, words="the true model", least=0)
        proof.premise("rows", sum_over(t, P(s, a, t)) == 1, "each row of P is a distribution")
        state = self.state = proof.random("state", k, g, known=(k, g), **self.a_state)
        action = self.action = proof.random("action", k, h, known=(k, h), **self.an_action)
        self.played = {"s": state(k, h), "a": action(k, h)}
        self.draw = proof.draw(
            "markov",
            outcome=state(k, h + 1),
            law=P(state(k, h), action(k, h), t),
            index=t,
            times=(k, h),
            words="the next state is drawn from the row of the pair that is played",
        )

        best = self.best = proof.constant("π*", h, s, words="an optimal policy", **self.an_action)
        self.optimal = proof.constant("v*", g, s, words="its value")
        self.bellman("optimal", self.optimal, best, self.true_model, "π* in P")
        lost = self.optimal(0, state(k, 0)) - sum_over(h, r(state(k, h), action(k, h)))
        self.regret = proof.define("R", (), sum_over(k, lost), "the regret")

        hit = where(state(k, h) == s) * where(action(k, h) == a)
        hit = self.hit = proof.define("hit", (k, h, s, a), hit)
        M = sum_over(h, hit(k, h, s, a))
        M = self.M = proof.define("M", (k, s, a), M, "the visits in an episode")
        N = sum_over(j, M(j, s, a), last=n - 1)
        N = self.N = proof.define("N", (n, s, a), N, "the visits before it")
        moved = where((j < k) & (state(j, h + 1) == t), hit(j, h, s, a))
        self.moves = proof.define("moves", (k, s, a, t), sum_over((j, h), moved))
        self.count = maximum(1, N(k, s, a))
        estimate = self.moves(k, s, a, t) / self.count
        self.estimate = proof.define("P̂", (k, s, a, t), estimate, "the estimate")
        u = self.u
        beta = 2 * ((S * LOG_2 + (u * (u + 1) * S * A / delta).log()) / (2 * u)).sqrt()
        self.beta = proof.define("β", u, beta)
        self.radius = proof.define("radius", (k, s, a), self.beta(self.count))

        self.example: dict[str, Any] = {
            **dict.fromkeys("SAHK", 2),
            "δ": Fraction(1, 2),
            "r": lambda s, a: s,
            "P": lambda s, a, t: int(t == a),
            "state": lambda k, g: min(g, 1),
            "action": 1,
            "π*": 1,
            "v*": lambda g, s: (s + 1, s, 0)[g],
        }

    def true_model(self, h: Term, s: Term, a: Term, t: Term) -> Term:
        """P, in the form of a model that may depend on the step."""
        return self.P(s, a, t)

    def bellman(
        self, name: str, value: Indexed, policy: Indexed, model: Indexed, of_what: str
    ) -> None:
        """The premises that define `value(h, s)` from `policy(h, s)` and `model(h, s, a, t)`."""
        _, h, s, _, t = self.indices
        H, a = self.sizes[2], policy(h, s)
        backup = self.r(s, a) + sum_over(t, model(h, s, a, t) * value(h + 1, t))
        self.proof.premise(f"{name}-end", value(H, t) == 0, "nothing is earned after the last step")
        self.proof.premise(
            f"{name}-bellman", value(h, s) == backup, f"the Bellman equation of {of_what}"
        )

    def backward(
        self,
        name: str,
        claim: Callable[[Term, Term], Term],
        step: Callable[[Line], Iterable[Reason]],
        *at_end: Reason,
    ) -> None:
        """Prove `claim(h, s)` from the last step down; `claim(h + 1, t)` is the line NAME-next.

        `step` is given `claim(h + 1, t)` as a line, and returns the reasons for `claim(h, s)`.
        """
        proof, (_, h, s, _, t) = self.proof, self.indices
        hypothesis = proof.hypothesis(f"{name}-hypothesis", claim(h, s), h, down=True)
        later = proof.derive(f"{name}-later", claim(h + 1, t), hypothesis.at(s=t), *at_end)
        line = proof.conclude(name, hypothesis, *step(later))
        proof.derive(f"{name}-next", claim(h + 1, t), line.at(h=h + 1, s=t), *at_end)

    def mean_between(
        self, name: str, p: Term, value: Term, low: Any, high: Any, *reasons: Reason
    ) -> Line:
        """low·Σp ≤ Σ p·value ≤ high·Σp, from reasons why p ≥ 0 and low ≤ value ≤ high."""
        termwise = (low * p <= p * value) & (p * value <= high * p)
        return self.proof.derive(name, termwise, *reasons).summed(self.indices[-1])

    def value_range(
        self, name: str, of: str, value: Indexed, policy: Indexed, model: Indexed, rows: Line
    ) -> None:
        """The value that the Bellman equation `of` defines lies in [0, H − h]."""
        proof, (_, h, s, _, t), H = self.proof, self.indices, self.sizes[2]
        a = policy(h, s)

        def step(later: Line) -> Iterable[Reason]:
            p = model(h, s, a, t)
            mean = self.mean_between(f"{name}-mean", p, value(h + 1, t), 0, H - h - 1, later)
            return mean, proof[f"{of}-bellman"], rows.at(a=a)

        def claim(h: Term, s: Term) -> Term:
            return (value(h, s) >= 0) & (value(h, s) <= H - h)

        self.backward(name, claim, step, proof[f"{of}-end"])

    def holder(
        self, name: str, difference: Term, value: Term, low: Any, high: Any, *reasons: Reason
    ) -> Line:
        """Hölder's inequality about the middle of the values, from reasons why they are in range.

        If the entries of `difference` add up to 0, the size of its product with `value` is thus at
        most its L1 norm times half the span.
        """
        product, limit = difference * (value - (low + high) / 2), abs(difference) * (high - low) / 2
        termwise = (product <= limit) & (-product <= limit)
        return self.proof.derive(name, termwise, *reasons).summed(self.indices[-1])

    def pick(self, name: str, index: Index) -> Line:
        """Σ 1(x = index)·f(index) = f(x), for any f and any x in the range of the index."""
        f, x = (
            self.proof.arbitrary(f"f_{index}", index),
            self.proof.arbitrary(f"x_{index}", whole=True),
        )
        partial = sum_over(index, where(x == index) * f(index), last=index)
        found = where((x >= 0) & (x <= index), f(x))
        line = self.proof.induction(f"{name}-partial", partial == found, index)
        whole_sum = sum_over(index, where(x == index) * f(index))
        return self.proof.derive(
            name, implies(index.holds(x), whole_sum == f(x)), line.at(**{index.name: index.last})
        )
