"""The regret bounds that are about a run's agent, in the model's units."""

import contextlib
import math

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.errors import SolverError
from exact_ucrl.learning import bounds
from exact_ucrl.planning.diameter import diameter
from exact_ucrl.running.job import Job
from exact_ucrl.running.results import Bound

_DIAMETER_UP_TO = 300  # states: beyond, it is dear, and the bound vacuous in any real run


def episodic_bounds(
    job: Job, times: IntArray, brackets: FloatArray, worst: FloatArray
) -> dict[str, Bound]:
    """Each theorem's bound, with the price of unknown rewards and of open brackets."""
    problem, (low, high) = job.problem, job.problem.reward_range
    if job.algorithm is None or problem.staged:
        return {}
    setting = problem.states, problem.actions, problem.horizon, times, problem.shared_delta
    found = {}
    for name in job.algorithm.theorems:
        theorem = bounds.THEOREMS[name]
        unit = theorem.bound(*setting) + bounds.price_of_rewards(problem.reward_mode, *setting)
        values = (high - low) * unit + brackets
        found[name] = Bound(values, max(0.0, 1 - theorem.deltas * problem.delta), values >= worst)
    return found


def ucrl2_bound(job: Job, times: IntArray, worst: FloatArray) -> dict[str, Bound]:
    """UCRL2's bound, if the model has a diameter. For other agents it promises nothing.

    An agent that draws its model has no bound, here as with a horizon.
    """
    mdp, algorithm, delta, longest = job.mdp, job.algorithm, job.problem.delta, math.inf
    if mdp.states <= _DIAMETER_UP_TO and (algorithm is None or algorithm.scalable):
        with contextlib.suppress(SolverError):  # too long for floats: as good as infinite
            longest = diameter(mdp)
    if longest == math.inf:
        return {}
    values = bounds.ucrl2_bound(mdp.states, mdp.actions, longest, times, delta)
    values *= mdp.reward_range[1] - mdp.reward_range[0]
    if times[0] == 1:  # the theorem starts at the second step
        values[0] = max(values[0], worst[0])
    proved = algorithm is not None and "UCRL2" in algorithm.theorems
    return {"UCRL2": Bound(values, 1 - delta if proved else 0.0, values >= worst)}
