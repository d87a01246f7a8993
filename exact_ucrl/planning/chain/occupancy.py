"""The extended value at the start against the one LP over the whole horizon.

A solver's value is only as good as its tolerances, so a difference alone accuses nobody. The greedy
value is called wrong only if a plan read from the LP, with its rows put inside the set, earns more.
"""

import math

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.planning.chain.instance import LP_TOLERANCE, Instance, allowance
from exact_ucrl.planning.chain.verdicts import Check

NAME = "occupancy LP = greedy"


def _earned(instance: Instance, unit: FloatArray, last: FloatArray, flows: FloatArray) -> float:
    """What the best policy earns in the LP's models, one for each step, in unit rewards."""
    rows, available = instance.rows, instance.confidence.available
    flows = np.maximum(flows, 0).reshape(instance.horizon, len(rows), -1)
    values = last
    for h in reversed(range(instance.horizon)):
        balls = instance.confidence.stage(h)
        flow = flows[h] + 1e-200 * balls.rows.take(rows)  # a row with no flow keeps its estimate
        model = balls.repair(rows, flow / flow.sum(axis=1, keepdims=True))
        q = np.full(available.shape, -np.inf)
        q[available] = (unit[h] if unit.ndim == 3 else unit)[available] + model @ values
        values = q.max(axis=1)
    return float(instance.start @ values)


def compare_occupancy(instance: Instance, effort: float) -> list[Check]:
    """The check, if the LP is small."""
    horizon, scale, span = instance.horizon, instance.scale, instance.span
    if horizon * len(instance.rows) * instance.confidence.states > 2000 * min(effort, 5):
        return []
    from exact_ucrl.planning.occupancy import occupancy_problem
    from exact_ucrl.sets.lp import solve

    unit, greedy = scale.to_unit(instance.rewards), instance.extended - instance.steps * scale.least
    last = scale.to_unit(instance.terminal) if instance.terminal.any() else instance.terminal
    whole = occupancy_problem(
        instance.confidence, unit, horizon, instance.start, terminal_values=last
    )
    rounding = allowance(instance.plan.values)[0]
    tolerance = float(rounding + LP_TOLERANCE * span * instance.steps * (instance.steps + 1) / 2)
    slack, reason = math.nan, "no solver gave an answer"
    for solver in ("HIGHS", "CLARABEL"):
        if solve(whole, solver):
            slack = greedy - span * _earned(instance, unit, last, whole.var_dict["flow"].value)
            if slack < -tolerance:
                reason = f"the LP's plan earns {-slack:.3g} more"
                return [Check(NAME, "violated", slack, slack, None, reason, tolerance)]
            # The solver's value, and what its plan earns, must both meet the greedy value.
            slack = 0 - max(abs(slack), abs(greedy - span * float(whole.value)))
            if slack >= -tolerance:
                return [Check(NAME, "verified", slack, slack, tolerance=tolerance)]
            reason = f"the solvers are {-slack:.3g} off, and their plans earn no more"
    return [Check(NAME, "undecided", slack, slack, None, reason, tolerance)]
