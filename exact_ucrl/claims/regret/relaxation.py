"""The lecture's relaxations: one model, then a model for each step, then UCBVI's bonus."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from exact_ucrl.arguments.kernel import Reason
from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Term, implies, sum_over
from exact_ucrl.claims.regret.process import Process
from exact_ucrl.claims.regret.ucbvi import Ucbvi
from exact_ucrl.claims.regret.ucrl import in_the_set


class _Plan(NamedTuple):
    """In episode k: `value(h, s)` of `policy(h, s)` in `model(h, s, a, t)`, which is in the set."""

    name: str
    value: Callable[..., Term]
    policy: Callable[..., Term]
    model: Callable[..., Term]
    in_set: Line


def relax(ucbvi: Ucbvi) -> None:
    """Add extended value iteration to the argument for bound C, on the same sets."""
    process = ucbvi.process
    proof, (_, h, s, a, t) = process.proof, process.indices

    extended = _plan(process, "extended", "backward induction", by_step=True)
    next_value, p = extended.value(h + 1, t), proof.arbitrary("p", t)
    best_mean = sum_over(t, extended.model(h, s, a, t) * next_value)
    proof.premise(
        "extended-best-row",
        implies(in_the_set(process, p(t), s, a), sum_over(t, p(t) * next_value) <= best_mean),
        "no row p of the set gives the next values a larger mean",
    )
    no_better = process.r(s, a) + best_mean <= extended.value(h, s)
    proof.premise("extended-best-action", no_better, "no action has a larger Q")

    single = _plan(process, "single", "any plan with one model", by_step=False)
    _is_below(process, "ch-contains-c", single, extended)
    staged = _plan(process, "staged", "any plan with a model for each step", by_step=True)
    _is_below(process, "ch-backward-induction", staged, extended)
    _bonus(ucbvi, extended)


def _plan(process: Process, name: str, words: str, by_step: bool) -> _Plan:
    proof, (k, h, s, a, t) = process.proof, process.indices
    stage = (k, h) if by_step else (k,)
    pi = proof.random(f"π_{name}", k, h, s, words=f"the policy of {words}", **process.an_action)
    P = proof.random(f"P_{name}", *stage, s, a, t, words="its model", least=0)
    v = proof.random(f"v_{name}", k, process.g, s, words="its value")
    process.example |= {
        pi.name: 1,
        P.name: lambda *indices: int(indices[-1] == 1),
        v.name: lambda k, g, s: process.example["v*"](g, s),
    }

    def model(h: Term, s: Term, a: Term, t: Term) -> Term:
        return P(k, h, s, a, t) if by_step else P(k, s, a, t)

    in_set = proof.premise(f"{name}-in-set", in_the_set(process, model(h, s, a, t), s, a))
    plan = _Plan(name, partial(v, k), partial(pi, k), model, in_set)
    process.bellman(name, plan.value, plan.policy, model, words)
    return plan


def _is_below(process: Process, name: str, plan: _Plan, extended: _Plan) -> None:
    proof, (_, h, s, a, t) = process.proof, process.indices
    row = plan.model(h, s, a, t)

    def step(later: Line) -> Iterable[Reason]:
        raised = row * plan.value(h + 1, t) <= row * extended.value(h + 1, t)
        backup = proof.derive(
            f"{name}-backup",
            process.r(s, a) + sum_over(t, row * plan.value(h + 1, t)) <= extended.value(h, s),
            proof.derive(f"{name}-raised", raised, later).summed(t),
            proof["extended-best-row"].at(p=partial(plan.model, h, s, a)),
            *(plan.in_set, proof["extended-best-action"]),
        )
        return backup.at(a=plan.policy(h, s)), proof[f"{plan.name}-bellman"]

    ends = proof[f"{plan.name}-end"], proof["extended-end"]
    process.backward(name, lambda h, s: plan.value(h, s) <= extended.value(h, s), step, *ends)


def _bonus(ucbvi: Ucbvi, extended: _Plan) -> None:
    process = ucbvi.process
    proof, (k, h, s, a, t), H = process.proof, process.indices, process.sizes[2]
    process.value_range("extended-range", *extended)
    row, estimate = extended.model(h, s, a, t), process.estimate(k, s, a, t)
    next_value, in_range = extended.value(h + 1, t), proof["extended-range-next"]

    gain, distance = sum_over(t, (row - estimate) * next_value), sum_over(t, abs(row - estimate))
    best_mean = sum_over(t, row * next_value)
    split = proof.derive("bonus-split", best_mean == sum_over(t, estimate * next_value) + gain)
    formula = (row - estimate) * next_value <= abs(row - estimate) * H
    termwise = proof.derive("bonus-holder-step", formula, in_range)
    holder = proof.derive("bonus-holder", gain <= distance * H, termwise.summed(t))
    formula = distance * H <= H * process.radius(k, s, a)
    radius = proof.derive("bonus-radius", formula, extended.in_set)
    mean = process.mean_between("extended-mean", row, next_value, 0, H - 1, in_range)

    def step(later: Line) -> Iterable[Reason]:
        raised = estimate * next_value <= estimate * ucbvi.next_value
        below = proof.derive(
            "q-dominates",
            process.r(s, a) + best_mean <= ucbvi.Q(k, h, s, a),
            proof.derive("dominates-raised", raised, later, proof["estimate-sign"]).summed(t),
            *(split, holder, radius, mean, extended.in_set, ucbvi.Q),
        )
        action = extended.policy(h, s)
        return below.at(a=action), proof["plan-greedy"].at(a=action), proof["extended-bellman"]

    def claim(h: Term, s: Term) -> Term:
        return extended.value(h, s) <= ucbvi.value(k, h, s)

    process.backward("ucbvi-dominates", claim, step, proof["plan-end"], proof["extended-end"])
