"""UCRL, over one model or over a model for each step: bound B, and the printed theorem."""

from __future__ import annotations

from functools import partial

from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Term, for_all, implies, sum_over
from exact_ucrl.claims.regret.coverage import Coverage
from exact_ucrl.claims.regret.process import LOG_2, Process
from exact_ucrl.claims.regret.radii import Radii
from exact_ucrl.claims.regret.summing import add_up, steps_left_squared


def in_the_set(process: Process, row: Term, s: Term, a: Term) -> Term:
    """The statement that `row`, a term in t, is a row of the set of episode k for this pair."""
    k, *_, t = process.indices
    distance = sum_over(t, abs(row - process.estimate(k, s, a, t)))
    is_distribution = for_all(t, row >= 0) & (sum_over(t, row) == 1)
    return is_distribution & (distance <= process.radius(k, s, a))


class Ucrl:
    """The agent's policy π̃, model P̃ and value ṽ, and what is true of them whatever the proof."""

    def __init__(self, process: Process) -> None:
        self.process = process
        Coverage(process)
        self.radii = Radii(process)
        proof, (k, h, s, a, t) = process.proof, process.indices
        planned = {"known": (k, 0)}
        self.policy = proof.random("π̃", k, h, s, words="the policy", **planned, **process.an_action)
        self.model = proof.random(
            "P̃", k, h, s, a, t, words="the optimistic model", **planned, least=0
        )
        self.value = proof.random("ṽ", k, process.g, s, words="the value of π̃ in P̃", **planned)
        process.example |= {
            "π̃": 1,
            "P̃": lambda k, h, s, a, t: int(t == a),
            "ṽ": lambda k, g, s: process.example["v*"](g, s),
        }

        row = self.model(k, h, s, a, t)
        in_set = proof.premise(
            "plan-in-set",
            in_the_set(process, row, s, a),
            "the optimistic model is in the confidence set; it may differ from step to step",
        )
        plan = partial(self.value, k), partial(self.policy, k), partial(self.model, k)
        process.bellman("plan", *plan, "π̃ in P̃")
        follows = process.action(k, h) == self.policy(k, h, process.state(k, h))
        proof.premise("plan-followed", follows, "the agent follows its policy")
        self._optimism()
        process.value_range("value-le-h", "plan", *plan, in_set)

        P, estimate = process.P(s, a, t), process.estimate(k, s, a, t)
        termwise = abs(row - P) <= abs(row - estimate) + abs(P - estimate)
        proof.derive(
            "gap-triangle",
            sum_over(t, abs(row - P)) <= 2 * process.radius(k, s, a),
            *(proof.derive("triangle", termwise).summed(t), in_set, proof["l1-coverage"]),
        )

    def _optimism(self) -> None:
        """The true model with its optimal policy is one of the candidates in the maximum."""
        process = self.process
        proof, (k, h, s, a, t), H = process.proof, process.indices, process.sizes[2]
        p, w = proof.arbitrary("p", s, a, t), proof.arbitrary("w", process.g, s)
        pi, start = proof.arbitrary("pi", h, s, whole=True), process.state(k, 0)

        backup = process.r(s, pi(h, s)) + sum_over(t, p(s, pi(h, s), t) * w(h + 1, t))
        candidate = (
            for_all((s, a), in_the_set(process, p(s, a, t), s, a))
            & for_all((h, s), a.holds(pi(h, s)))
            & for_all((h, s), w(h, s) == backup)
            & for_all(t, w(H, t) == 0)
        )
        best = proof.premise(
            "plan-is-best",
            implies(candidate, w(0, start) <= self.value(k, 0, start)),
            "the policy and the model are one joint maximiser, so no policy pi has a larger "
            "value w at the start in any model p of the set",
        )
        signs = proof.derive("rows-nonnegative", process.P(s, a, t) >= 0).for_all(t)
        formula = in_the_set(process, process.P(s, a, t), s, a)
        true_rows = proof.derive(
            "truth-in-set", formula, signs, proof["rows"], proof["l1-coverage"]
        )
        proof.derive(
            "optimism",
            process.optimal(0, start) <= self.value(k, 0, start),
            best.at(p=process.P, pi=process.best, w=process.optimal),
            true_rows.for_all(s, a),
            proof.derive("optimal-actions", a.holds(process.best(h, s))).for_all(h, s),
            proof["optimal-bellman"].for_all(h, s),
            proof["optimal-end"].for_all(t),
        )

    def bound_b(self) -> Line:
        process, radii, value = self.process, self.radii, self.value
        proof, (k, h, s, a, t), (_, _, H, K, delta) = process.proof, process.indices, process.sizes
        c, next_value, in_range = radii.constant, value(k, h + 1, t), proof["value-le-h-next"]

        error = self.model(k, h, s, a, t) - process.P(s, a, t)
        holder = process.holder("span-holder", error, next_value, 0, H - 1, in_range)
        model_error = proof.derive(
            "model-error",
            sum_over(t, error * next_value) <= (H - 1) * process.radius(k, s, a),
            *(holder, proof["gap-triangle"], proof["plan-in-set"], proof["rows"]),
        )
        cost, (state, action) = (H - 1) * c, process.played.values()
        proof.derive("cost-sign", cost >= 0, proof["radius-by-root"].at(k=1, s=0, a=0))
        paid = cost * radii.root(k, s, a)
        model_error = proof.derive(
            "model-error-cost",
            sum_over(t, error * next_value) <= paid,
            model_error,
            proof["radius-by-root"],
        )
        mean = sum_over(t, process.draw.law * next_value)
        proof.derive(
            "one-step",
            value(k, h, state)
            <= process.r(state, action) + cost * radii.root(k, state, action) + mean,
            *(
                proof["plan-bellman"].at(s=state),
                proof["plan-followed"],
                model_error.at(**process.played),
            ),
        )
        squares, counted = steps_left_squared(radii)
        regret = add_up(radii, value, cost, H - 1 - h, squares, in_range, counted)

        noise = (K * H * (H - 1) * (2 * H - 1) * (1 / delta).log() / 12).sqrt()
        bound = (H - 1) * c * radii.width + noise
        same = proof.derive("bound-b", regret.formula.parts[1] == bound)
        return proof.derive(
            "regret-bound-b", process.regret <= bound, regret, same, failure=2 * delta
        )

    def printed(self, bound_b: Line) -> Line:
        process, radii = self.process, self.radii
        proof, (S, A, H, K, delta) = process.proof, process.sizes
        c = proof.define("c", (), (2 * S * LOG_2 + radii.events).sqrt(), "the printed constant")
        first, second = bound_b.formula.parts[1].parts
        noise = 3 * H * (H * K / 2 * (1 / delta).log()).sqrt()
        signs = proof.derive(
            "signs", (radii.events >= 0) & (radii.width >= 0), radii.events, radii.width
        )
        leading = proof.derive(
            "printed-leading", first <= 2 * H * c * radii.width, signs, c, radii.constant
        )
        return proof.derive(
            "regret-bound",
            process.regret <= 4 * c * H * (S * A * H * K).sqrt() + 2 * c * H**2 * S * A + noise,
            *(bound_b, leading, proof.derive("printed-noise", second <= noise), radii.width),
            failure=3 * delta,
        )
