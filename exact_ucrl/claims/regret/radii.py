"""Lemma 3: on every path, Σ 1/√(1 ∨ N) over all steps is at most W, and so Σβ is at most c′W."""

from __future__ import annotations

from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Term, implies, maximum, sum_over, where
from exact_ucrl.claims.regret.process import LOG_2, Process


def inverse_root(count: Term) -> Term:
    return 1 / maximum(1, count).sqrt()


def integral(end: Term) -> Term:
    """Of 1/√(1 ∨ x), from 0 to `end`."""
    return where(end <= 1, end, 2 * end.sqrt() - 1)


class Radii:
    """`root(k, s, a)` is 1/√(1 ∨ N), `constant` is c′ and `width` is W."""

    def __init__(self, process: Process) -> None:
        self.process = process
        proof, (k, h, s, a, _), (S, A, H, K, delta) = process.proof, process.indices, process.sizes
        self.root = proof.define("root", (k, s, a), inverse_root(process.N(k, s, a)))
        self.events = proof.define("L", (), (H * K * (H * K + 1) * S * A / delta).log())
        self.constant = proof.define("c′", (), (2 * S * LOG_2 + 2 * self.events).sqrt())
        self.width = proof.define("W", (), 2 * (S * A * H * K).sqrt() + H * S * A)
        self.y, self.z = proof.arbitrary("y"), proof.arbitrary("z")

        u, c = process.u, self.constant
        formula = (c >= 0) & (process.beta(u) <= c * (1 / u.sqrt()))
        below = proof.derive("beta-le-c", formula, process.beta, c, self.events)
        proof.derive(
            "radius-by-root",
            (c >= 0) & (process.radius(k, s, a) <= c * self.root(k, s, a)),
            *(below.at(u=process.count), proof["count-range"].at(n=k), process.radius, self.root),
        )
        by_pairs = self._by_pairs()
        proof.derive(
            "root-total",
            sum_over((k, h), self.root(k, *process.played.values())) <= self.width,
            by_pairs.at(F=self.root),
            self._count_sum().summed(s, a),
            self._jensen(by_pairs),
            self.width,
        )

    def _by_pairs(self) -> Line:
        """Any sum over the steps can be taken pair by pair."""
        process = self.process
        proof, (k, h, s, a, _) = process.proof, process.indices
        F, (state, action) = proof.arbitrary("F", k, s, a), process.played.values()
        term = process.hit(k, h, s, a) * F(k, s, a)

        pick = process.pick("pick-action", a).at(f_a=lambda a: F(k, s, a), x_a=action)
        formula = sum_over(a, term) == where(state == s) * F(k, s, action)
        in_state = proof.derive("by-actions", formula, pick, process.hit)
        pick = proof["pick-state"].at(f_t=lambda s: F(k, s, action), x_t=state)
        formula = sum_over((s, a), term) == F(k, state, action)
        one_step = proof.derive("by-states", formula, in_state.summed(s), pick)
        return proof.derive(
            "by-pairs",
            sum_over((k, h), F(k, state, action))
            == sum_over((s, a, k), process.M(k, s, a) * F(k, s, a)),
            proof.exchange("by-pairs-exchange", term, (k, h), (s, a)),
            one_step.summed(k, h),
            process.M,
        )

    def _count_sum(self) -> Line:
        """After T visits to a pair, its sum is at most H + the integral up to T − H."""
        process, y, z = self.process, self.y, self.z
        proof, (k, _, s, a, _), (_, _, H, K, _) = process.proof, process.indices, process.sizes
        n, M, N = process.n, process.M, process.N

        formula = integral(y - H) + z * inverse_root(y) <= integral(y + z - H)
        step = proof.derive("count-sum-step", implies((y >= 0) & (z >= 0) & (z <= H), formula))
        term = M(k, s, a) * self.root(k, s, a)
        partial = proof.induction(
            "count-sum-partial",
            sum_over(k, term, last=n - 1) <= H + integral(N(n, s, a) - H),
            n,
            step.at(y=N(n - 1, s, a), z=M(n - 1, s, a)),
            *(proof[name].at(k=n - 1) for name in ("count-episode", "episode-visits")),
            *(proof["count-episode"].at(k=1), proof["count-range"].at(n=n - 1), self.root),
        )
        end = proof.derive("count-sum-end", implies(y >= 0, integral(y - H) <= 2 * y.sqrt()))
        return proof.derive(
            "count-sum",
            sum_over(k, term) <= 2 * N(K + 1, s, a).sqrt() + H,
            *(partial.at(n=K + 1), end.at(y=N(K + 1, s, a)), proof["count-range"].at(n=K + 1)),
        )

    def _jensen(self, by_pairs: Line) -> Line:
        """Each root is below the tangent at the mean count."""
        process, y, z = self.process, self.y, self.z
        proof, (_, _, s, a, _), (S, A, H, K, _) = process.proof, process.indices, process.sizes
        N, mean = process.N(K + 1, s, a), H * K / (S * A)

        formula = sum_over((s, a), N) == H * K
        all_steps = proof.derive("count-total", formula, by_pairs.at(F=lambda *_: 1), process.N)
        formula = y.sqrt() <= z.sqrt() + (y - z) / (2 * z.sqrt())
        tangent = proof.derive("sqrt-tangent", implies((y >= 0) & (z > 0), formula))
        termwise = proof.derive(
            "jensen-step",
            N.sqrt() <= mean.sqrt() + (N - mean) / (2 * mean.sqrt()),
            *(tangent.at(y=N, z=mean), proof["count-range"].at(n=K + 1)),
        )
        at_mean = proof.derive("jensen-mean", S * A * mean.sqrt() == (S * A * H * K).sqrt())
        return proof.derive(
            "jensen",
            sum_over((s, a), N.sqrt()) <= (S * A * H * K).sqrt(),
            *(termwise.summed(s, a), all_steps, at_mean),
        )
