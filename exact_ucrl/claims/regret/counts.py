"""What is true of the counts on every path."""

from __future__ import annotations

from exact_ucrl.arguments.terms import implies, minimum, sum_over, where
from exact_ucrl.claims.regret.process import Process


class Counts:
    """`first(k, h, s, a, u)` is 1 if that step is one of the first u visits to the pair."""

    def __init__(self, process: Process) -> None:
        self.process = process
        proof, (k, h, s, a, _), g = process.proof, process.indices, process.g
        so_far = process.N(k, s, a) + sum_over(h, process.hit(k, h, s, a), last=g - 1)
        self.so_far = proof.define("C", (k, g, s, a), so_far, "the visits before a step")
        first = where(self.so_far(k, h, s, a) < process.u, process.hit(k, h, s, a))
        self.first = proof.define("first", (k, h, s, a, process.u), first)
        self._growth()
        self._first_visits()

    def _growth(self) -> None:
        process = self.process
        proof, (k, h, s, a, _), (_, _, H, K, _) = process.proof, process.indices, process.sizes
        j, g, n, M, N, C = process.j, process.g, process.n, process.M, process.N, self.so_far
        hit = process.hit(k, h, s, a)

        played = (process.state(k, h) == s) & (process.action(k, h) == a)
        bit = proof.derive("hit", hit == where(played), process.hit)
        step = proof.derive("count-step", C(k, h + 1, s, a) == C(k, h, s, a) + hit, C)
        formula = (C(k, 0, s, a) == N(k, s, a)) & (C(k, H, s, a) == N(k + 1, s, a))
        ends = proof.derive("count-ends", formula, C, N, M)
        formula = (N(1, s, a) == 0) & (N(k + 1, s, a) == N(k, s, a) + M(k, s, a))
        added = proof.derive("count-episode", formula, N)

        formula = (N(k, s, a) <= C(k, g, s, a)) & (C(k, g, s, a) <= N(k, s, a) + g)
        within = proof.induction(
            "count-within", formula, g, ends, step.at(h=g - 1), bit.at(h=g - 1)
        )
        later = C(k, g, s, a) <= N(k + 1, s, a)
        proof.induction("count-later", later, g, ends, step.at(h=g), bit.at(h=g), down=True)
        formula = (M(k, s, a) >= 0) & (M(k, s, a) <= H)
        visits = proof.derive("episode-visits", formula, within.at(g=H), ends, added)

        one_more = added.at(k=n - 1), visits.at(k=n - 1), added.at(k=1)
        formula = (N(n, s, a) >= 0) & (N(n, s, a) <= H * (n - 1))
        grows = proof.induction("count-growth", formula, n, *one_more)
        proof.derive("count-range", (N(n, s, a) >= 0) & (N(n, s, a) <= H * K), grows)
        rises = implies(j < n, N(j + 1, s, a) <= N(n, s, a))
        proof.induction("count-rises", rises, n, *one_more)

    def _first_visits(self) -> None:
        process, first = self.process, self.first
        proof, (k, h, s, a, _), (_, _, H, K, _) = process.proof, process.indices, process.sizes
        j, g, n, N, C = process.j, process.g, process.n, process.N, self.so_far
        v = proof.index("v", 0, H * K)

        partial = sum_over(h, first(k, h, s, a, v), last=g - 1)
        in_episode = proof.induction(
            "first-in-episode",
            partial == minimum(C(k, g, s, a), v) - minimum(N(k, s, a), v),
            g,
            *(proof[name].at(h=g - 1) for name in ("count-step", "hit")),
            proof["count-ends"],
            first,
        )
        partial = sum_over((k, h), first(k, h, s, a, v), last=n - 1)
        in_run = proof.induction(
            "first-in-run",
            partial == minimum(N(n, s, a), v),
            n,
            in_episode.at(k=n - 1, g=H),
            proof["count-ends"].at(k=n - 1),
            proof["count-episode"].at(k=1),
        )
        total = sum_over((k, h), first(k, h, s, a, v)) == minimum(N(K + 1, s, a), v)
        proof.derive("first-total", total, in_run.at(n=K + 1))

        # The first N(k) visits are those of the episodes before k.
        proof.derive(
            "first-are-earlier",
            first(j, h, s, a, N(k, s, a)) == where(j < k, process.hit(j, h, s, a)),
            *(proof[name].at(k=j) for name in ("count-step", "hit")),
            proof["count-within"].at(k=j, g=h),
            proof["count-later"].at(k=j, g=h + 1),
            proof["count-rises"].at(n=k),
            proof["count-rises"].at(j=k, n=j),
            proof["count-episode"],
            proof["episode-visits"],
            first,
        )
        proof.derive(
            "first-are-counted",
            sum_over((j, h), first(j, h, s, a, N(k, s, a))) == N(k, s, a),
            proof["first-total"].at(v=N(k, s, a)),
            proof["count-range"].at(n=k),
            proof["count-rises"].at(j=k, n=K + 1),
            proof["count-episode"],
            proof["episode-visits"],
        )
