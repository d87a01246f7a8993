"""UCBVI: bound C for the lecture's bonus, and the proof that any other bonus shares."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from exact_ucrl.arguments.kernel import Reason
from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Term, implies, minimum, sum_over
from exact_ucrl.claims.regret.coverage import Coverage
from exact_ucrl.claims.regret.process import Process
from exact_ucrl.claims.regret.radii import Radii
from exact_ucrl.claims.regret.summing import add_up


class Ucbvi:
    """An agent that is greedy in Q. A subclass defines Q, and shows that its bonus is enough."""

    def __init__(self, process: Process) -> None:
        self.process, self.coverage, self.radii = process, Coverage(process), Radii(process)
        proof, (k, h, s, a, t) = process.proof, process.indices
        self.policy = proof.random(
            "π", k, h, s, words="the policy", known=(k, 0), **process.an_action
        )
        self.value = proof.random("V", k, process.g, s, words="the agent's value", known=(k, 0))
        self.next_value = self.value(k, h + 1, t)
        self.estimated_mean = sum_over(t, process.estimate(k, s, a, t) * self.next_value)
        self.true_mean = sum_over(t, process.P(s, a, t) * self.next_value)
        self.optimal_mean = sum_over(t, process.P(s, a, t) * process.optimal(h + 1, t))
        process.example["π"] = 1
        positive = proof.derive("beta-sign", process.beta(process.u) >= 0, process.beta)
        proof.derive(
            "radius-sign",
            process.radius(k, s, a) >= 0,
            *(positive.at(u=process.count), proof["count-range"].at(n=k), process.radius),
        )
        optimal = process.optimal, process.best, process.true_model
        process.value_range("optimal-range", "optimal", *optimal, proof["rows"])

    def plan(self, q: Term) -> None:
        process, value, policy = self.process, self.value, self.policy
        proof, (k, h, s, a, t), H = process.proof, process.indices, process.sizes[2]
        self.Q = Q = proof.define("Q", (k, h, s, a), q)
        proof.premise("plan-end", value(k, H, t) == 0, "nothing is earned after the last step")
        proof.premise(
            "plan-greedy",
            (value(k, h, s) == Q(k, h, s, policy(k, h, s))) & (Q(k, h, s, a) <= value(k, h, s)),
            "V is the largest Q, and the policy attains it",
        )
        follows = process.action(k, h) == policy(k, h, process.state(k, h))
        proof.premise("plan-followed", follows, "the agent follows its policy")

    def prove_range(self, clip: Callable[[Term], Term], bonus_sign: Callable[[Line], Line]) -> None:
        """V lies in [0, clip(h)]. From that of the next step, `bonus_sign` shows that b ≥ 0."""
        process, value = self.process, self.value
        proof, (k, h, s, a, t) = process.proof, process.indices
        estimate, Q = process.estimate(k, s, a, t), self.Q(k, h, s, a)

        def mean_sign(name: str, later: Line) -> Line:
            termwise = proof.derive(
                name, estimate * self.next_value >= 0, proof["estimate-sign"], later
            )
            return termwise.summed(t)

        def step(later: Line) -> Iterable[Reason]:
            reasons = mean_sign("q-range-mean", later), bonus_sign(later), self.Q
            q_range = proof.derive("q-range", (Q >= 0) & (clip(h) >= Q), *reasons)
            return q_range.at(a=self.policy(k, h, s)), proof["plan-greedy"].at(a=0)

        def claim(h: Term, s: Term) -> Term:
            return (value(k, h, s) >= 0) & (value(k, h, s) <= clip(h))

        process.backward("value-range", claim, step, proof["plan-end"])
        later = proof["value-range-next"]
        true = proof.derive("true-mean", process.P(s, a, t) * self.next_value >= 0, later).summed(t)
        signs = (self.estimated_mean >= 0) & (self.true_mean >= 0)
        proof.derive("mean-signs", signs, mean_sign("estimated-mean", later), true)

    def prove_error(self, low: Any, high: Any, in_range: Line) -> Line:
        """The estimate moves the mean of the next values by at most half their span times β."""
        process = self.process
        proof, (k, _, s, a, t) = process.proof, process.indices
        error = process.P(s, a, t) - process.estimate(k, s, a, t)
        holder = process.holder("span-holder", error, self.next_value, low, high, in_range)
        ordered = proof.derive("span-sign", low <= high, in_range.at(t=0))
        limit = (high - low) * process.radius(k, s, a) / 2
        return proof.derive(
            "model-error",
            implies(process.N(k, s, a) >= 1, abs(self.true_mean - self.estimated_mean) <= limit),
            *(holder, ordered, proof["l1-coverage"], proof["rows"], proof["estimate-total"]),
        )

    def prove_optimism(self, in_estimate: bool, *reasons: Reason) -> None:
        """V ≥ v*, from reasons why the bonus covers the error in the mean of V, or else of v*."""
        process, value = self.process, self.value
        proof, (k, h, s, a, t), H = process.proof, process.indices, process.sizes[2]
        optimal, P = process.optimal, process.P(s, a, t)
        in_range = proof["optimal-range-next"]
        mean = process.mean_between("optimal-mean", P, optimal(h + 1, t), 0, H - 1 - h, in_range)

        def step(later: Line) -> Iterable[Reason]:
            p = process.estimate(k, s, a, t) if in_estimate else P
            formula = p * optimal(h + 1, t) <= p * self.next_value
            raised = proof.derive("mean-raised", formula, later, proof["estimate-sign"]).summed(t)
            above = proof.derive(
                "q-optimistic",
                process.r(s, a) + self.optimal_mean <= self.Q(k, h, s, a),
                *(raised, mean, proof["rows"], proof["mean-signs"], proof["count-range"].at(n=k)),
                *(*reasons, self.Q),
            )
            best = process.best(h, s)
            return above.at(a=best), proof["plan-greedy"].at(a=best), proof["optimal-bellman"]

        ends = proof["plan-end"], proof["optimal-end"]
        process.backward(
            "ucbvi-optimistic", lambda h, s: optimal(h, s) <= value(k, h, s), step, *ends
        )
        start = process.state(k, 0)
        at_start = proof["ucbvi-optimistic"].at(h=0, s=start)
        proof.derive("optimism", optimal(0, start) <= value(k, 0, start), at_start)

    def prove_step(self, cost: Term, *reasons: Reason) -> None:
        """One step costs at most cost/√(1 ∨ N), from reasons why that is true of each Q."""
        process = self.process
        proof, (k, h, s, a, t) = process.proof, process.indices
        state, action = process.played.values()
        backup = process.r(s, a) + cost * self.radii.root(k, s, a) + self.true_mean
        q_step = proof.derive("q-step", self.Q(k, h, s, a) <= backup, *reasons, self.Q)
        paid = cost * self.radii.root(k, state, action)
        mean = sum_over(t, process.draw.law * self.next_value)
        proof.derive(
            "one-step",
            self.value(k, h, state) <= process.r(state, action) + paid + mean,
            *(q_step.at(**process.played), proof["plan-greedy"].at(s=state, a=0)),
            proof["plan-followed"],
        )


def bound_c(agent: Ucbvi) -> Line:
    """The lecture's agent, with the bonus Hβ and the clip H."""
    process, radii = agent.process, agent.radii
    proof, (k, _, s, a, t), (_, _, H, K, delta) = process.proof, process.indices, process.sizes
    radius, N = process.radius(k, s, a), process.N(k, s, a)
    agent.plan(minimum(process.r(s, a) + H * radius + agent.estimated_mean, H))
    process.example["V"] = lambda k, g, s: (2, 2, 0)[g]

    formula = (H * radius >= 0) & implies(N == 0, H * radius >= H)
    signs = proof.derive(
        "bonus-sign", formula, proof["radius-sign"], proof["unvisited-covered"], process.radius
    )
    agent.prove_range(lambda h: H, lambda later: signs)
    in_range = proof["value-range-next"]
    error = agent.prove_error(0, H, in_range)
    agent.prove_optimism(False, error, signs)

    cost = 1.5 * H * radii.constant
    proof.derive("cost-sign", cost >= 0, proof["radius-by-root"].at(k=1, s=0, a=0))
    formula = implies(N == 0, process.estimate(k, s, a, t) * agent.next_value == 0)
    unvisited = proof.derive("mean-unvisited", formula, proof["estimate-sign"]).summed(t)
    formula = 1.5 * H * radius <= cost * radii.root(k, s, a)
    paid = proof.derive("bonus-cost", formula, proof["radius-by-root"])
    agent.prove_step(
        cost, error, unvisited, paid, signs, proof["mean-signs"], proof["count-range"].at(n=k)
    )
    regret = add_up(radii, agent.value, cost, H, H**3 * K, in_range)

    bound = cost * radii.width + H * (H * K * (1 / delta).log() / 2).sqrt()
    same = proof.derive("bound-c", regret.formula.parts[1] == bound)
    return proof.derive("regret-bound-c", process.regret <= bound, regret, same, failure=2 * delta)
