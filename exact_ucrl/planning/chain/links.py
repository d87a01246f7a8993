"""The three links. None can pass by construction: each compares two separate computations."""

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.chain.instance import GREEDY_TOLERANCE, Instance, allowance, last_places
from exact_ucrl.planning.chain.verdicts import Link
from exact_ucrl.planning.known import stored_rows
from exact_ucrl.planning.policies import checked_policy
from exact_ucrl.planning.recursion import Plan, solve
from exact_ucrl.planning.stationary import StationaryPlan
from exact_ucrl.planning.ucbvi import clips
from exact_ucrl.sets.l1.ball import L1Set

OPTIMISM, RELAXATION, BONUS = "v* ≤ UCRL", "UCRL ≤ extended", "extended ≤ UCBVI"
STAGED = "over a staged set, UCRL is the extended value"


def _inside(confidence: L1Set, model: MDP, pairs: BoolArray) -> bool:
    """A pooled model serves every step of a staged set, whatever its own horizon."""
    steps = confidence.shape[0] if confidence.staged else model.horizon if model.staged else 1
    for h in range(steps):
        balls, rows = confidence.stage(h), model.stage(h if model.staged else 0).transitions
        room = balls.radius.ravel() + GREEDY_TOLERANCE - balls.distance(rows)
        if not (room[pairs.ravel()] >= 0).all():
            return False
    return True


def _why_not_covered(confidence: L1Set, truth: MDP) -> str:
    """Why the true model is not one of those that UCRL plans over, or "" if it is."""
    if not confidence.available[truth.available].all():
        return "the true model has actions that the set lacks"
    if not _inside(confidence, truth, truth.available):
        return "the true model is outside the set"
    if truth.staged and not confidence.staged:
        first = truth.stage(0).transitions
        if any(abs(truth.stage(h).transitions - first).max() for h in range(1, truth.horizon)):
            return "the true model changes from step to step, but the set is not staged"
    return ""


def _plan_in(
    model: MDP, instance: Instance, rewards: FloatArray, policy: IntArray | None = None
) -> Plan:
    """The plan of a policy, or the best one, with only the transitions taken from `model`."""
    rows, staged = stored_rows(model.rows, model.staged)
    problem = rows.expectation(), rows.entries, rewards, model.available, instance.horizon
    return solve(*problem, policy=policy, staged=staged, terminal=instance.terminal)


def _blur(plan: Plan) -> float:
    """How much too high a value may be, if the plan left out a penalty that it very rarely pays.

    A miss within this is no pass, and accuses nobody.
    """
    return 0.0 if plan._floors is None else float(allowance(plan.values)[0])


def _relation(instance: Instance, least: float, most: float, rounding: float) -> str:
    """What is shown of two values whose difference lies between `least` and `most`."""
    if max(most, -least) + rounding <= instance.tolerance:
        return "equal"
    return "strict" if least > rounding else "undecided"


def optimal_below_ucrl(
    instance: Instance, truth: MDP, rewards: FloatArray, best: StationaryPlan
) -> tuple[float, Link]:
    """v*, and its link: verified by the bracket's lower end, and violated by its upper end.

    `rewards` are those of the true model's actions, of which the set may lack some.
    """
    plan = _plan_in(truth, instance, rewards)
    values, rounding = plan.values, instance.rounding + instance.start_error(plan)
    optimal = instance.at_start(values)
    least, most = best.lower - optimal, best.upper - optimal

    def link(status: str, reason: str = "", relation: str = "undecided") -> tuple[float, Link]:
        return optimal, Link(OPTIMISM, status, least, most, None, reason, rounding, relation)

    if not_covered := _why_not_covered(instance.confidence, truth):
        return link("not covered", not_covered)
    allowed = rounding + _blur(plan)
    for state, own in [*best.starts.items(), (None, best)]:
        if not own.upper >= (optimal if state is None else values[0, state]) - allowed:
            at = "the start" if state is None else f"start state {state}"
            return link("violated", f"v* is above the bracket's upper end at {at}")
    relation = _relation(instance, least, most, rounding)
    if least < -rounding and relation != "equal":
        return link("undecided", "v* lies inside UCRL's bracket")
    return link("verified", relation=relation)


def _witnesses(
    instance: Instance, best: StationaryPlan
) -> list[tuple[Table, IntArray, FloatArray]]:
    """Each distinct (model, policy) of the bracket, with the start weights that it serves."""
    found: dict[tuple[int, int], tuple[Table, IntArray, FloatArray]] = {}
    for state, own in best.starts.items():
        key = id(own.model), id(own.policy)
        if key not in found:
            found[key] = own.model, own.policy, np.zeros_like(instance.start)
        found[key][2][state] = instance.start[state]
    return list(found.values())


def ucrl_below_extended(instance: Instance, best: StationaryPlan) -> Link:
    """The models found are checked to lie in the set, and their policies evaluated afresh.

    The upper end is no evidence here, since the solver caps it at the extended value.
    """
    confidence, extended = instance.confidence, instance.extended
    rounding = instance.rounding
    least, most = max(extended - best.upper, 0.0), extended - best.lower

    def link(status: str, reason: str = "", relation: str = "undecided") -> Link:
        return Link(RELAXATION, status, min(least, most), most, None, reason, rounding, relation)

    attained, blur, available = 0.0, 0.0, confidence.available
    nothing = np.zeros(available.shape)
    for model, policy, weights in _witnesses(instance, best):
        try:
            mdp = MDP(model, nothing, instance.horizon, 0, available, staged=confidence.staged)
            chosen, _ = checked_policy(policy, None, available, instance.horizon)
        except InputError as reason:
            return link("violated", f"UCRL's plan is not valid: {reason}")
        if not _inside(confidence, mdp, available):
            return link("violated", "UCRL's model is outside the set")
        plan = _plan_in(mdp, instance, instance.rewards, chosen)
        attained += weights @ plan.values[0]
        rounding = max(rounding, 2 * instance.start_error(plan))
        blur = max(blur, _blur(plan))
    if not -rounding <= attained - best.lower <= rounding + blur:
        return link("violated", f"UCRL's plan is worth {attained}, not its lower end {best.lower}")
    if not attained <= extended + rounding + blur:
        return link("violated", f"UCRL's plan is worth {attained}, above the extended value")
    if attained > min(best.lower, extended) + rounding:
        return link("undecided", "UCRL's plan risks a huge penalty too rarely for floats")
    if confidence.staged and most > rounding:
        return link("violated", f"{STAGED}, but its plan is worth only {attained}")
    if confidence.staged:
        return link("verified", STAGED, "equal")
    return link("verified", relation=_relation(instance, least, most, rounding))


def below_ucbvi(instance: Instance, bonus_plan: Plan) -> Link:
    """Checked for every step, state and action, and for the values that they give."""
    tally, rows, plan = instance.tally(BONUS), instance.rows, instance.plan
    allowed = allowance(plan.values) + allowance(bonus_plan.values)
    for h in range(instance.horizon):
        upper = np.minimum(bonus_plan.q[h], bonus_plan.values[h, :, None]).ravel()[rows]
        q = instance.q_at(h)
        tally.add(h, rows, upper - q, allowed[h] + last_places(q))
    found, ucbvi = tally.result(), instance.at_start(bonus_plan.values)
    # At its clip, UCBVI's value does not depend on those of later steps, however large they are.
    clip = clips(instance.horizon, *instance.reward_range, instance.terminal)[0]
    is_clipped = (bonus_plan.values[0, instance.start > 0] == clip).all()
    rounding = instance.rounding + (0 if is_clipped else instance.error(bonus_plan.values))
    relation = _relation(instance, ucbvi - instance.extended, ucbvi - instance.extended, rounding)
    return Link(**vars(found), relation=relation if found.status == "verified" else "undecided")


def policy_differences(
    instance: Instance, best: StationaryPlan
) -> tuple[tuple[int, int, int, int], ...]:
    """Where UCRL's plan can go and takes an action that the extended plan rates lower."""
    if instance.confidence.staged:
        return ()
    plan, (states, actions) = instance.plan, instance.confidence.available.shape
    every, allowed = np.arange(states), allowance(plan.values)
    found = set()
    for model, policy, weights in _witnesses(instance, best):
        matrix, reached = model.reshape(states * actions, states), weights > 0
        for h in range(instance.horizon):
            worse = plan.q[h, every, policy[h]] < plan.values[h] - 2 * allowed[h]
            for state in np.flatnonzero(worse & reached).tolist():
                found.add((h, state, int(policy[h, state]), int(plan.policy[h, state])))
            reached = matrix[(every * actions + policy[h])[reached]].sum(axis=0) > 0
    return tuple(sorted(found))
