"""UCRL over C^H: extended value iteration, in which the model may differ at every step.

Q_h(s, a) = r(s, a) + max { p·V_{h+1} : p in the set of (s, a) },   V_h(s) = max_a Q_h(s, a).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm, name_of, require_at_least
from exact_ucrl.agents.episodic.extended_ucrl_python import FromCounts, FromRadius, PythonLearner
from exact_ucrl.agents.parts.backward import backward_pass
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import Estimates, new_estimates, optimistic_reward, refresh
from exact_ucrl.agents.parts.schedule import is_due, new_schedule
from exact_ucrl.agents.parts.tables import Tables, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.agents.widths import Width, new_width, parameters, width_at
from exact_ucrl.compiled.arrays import FloatArray, Records
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.sets.growing import Growing
from exact_ucrl.sets.presets import PRESETS, Preset, preset_of


@dataclass(frozen=True, repr=False)
class ExtendedUCRL(Algorithm):
    """Optimism over a confidence set for each pair, with its own radius or yours.

    Parameters
    ----------
    confidence
        The name of a set ("l1", "bernstein", "chernoff", "kl" or "support"), or its class. With a
        `radius` it may be any other class or function that makes a set from `estimate[s, a, s']`
        and `radius[s, a]`. Such a set is planned from Python, by its LP if it has no greedy step.
    radius
        A function in place of the set's own radius; for intervals it is their half-width. Its
        parameters are chosen by name from `visits` (at least 1), `step`, `horizon`, `states`,
        `actions`, `episodes` and `delta`. An unvisited pair may lead anywhere.
    method
        "greedy", or "lp" to solve every step as a program, which suits short runs.
    replan_after
        Plan again only once the episodes have grown by this share, such as 0.01.
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    The lecture, as written out in `reference.Agent`. Extended value iteration is Section 3.1 of
    Jaksch, Ortner and Auer (2010), "Near-optimal regret bounds for reinforcement learning".

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> agent = eu.agents.ExtendedUCRL(eu.KLSet, radius=lambda visits: 5 / visits)
    >>> eu.learn(eu.riverswim(), agent, episodes=500).policy[0, 0].item()
    1
    """

    confidence: Any = "l1"
    radius: Callable[..., float] | None = None
    method: str = "greedy"
    replan_after: float = 0.0

    normalised = False

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.choice(self.method, ("greedy", "lp"), "method")
        require_at_least(self.replan_after, 0, "replan_after")
        if self.radius is not None:
            parameters(self.radius, "radius")
        if self.preset is None and self.radius is None:
            raise InputError(
                f"the set {name_of(self.confidence)} has no radius that is built in: "
                "give one, as in ExtendedUCRL(..., radius=lambda visits: 1 / visits**0.5)"
            )
        if self.preset is not None and self.method == "lp" and self.radius is not None:
            raise InputError("method 'lp' plans over a built-in set with its own radius alone")

    @property
    def preset(self) -> Preset | None:
        """None for a set of the user's own."""
        built_in = any(self.confidence is preset.set_class for preset in PRESETS.values())
        return None if callable(self.confidence) and not built_in else preset_of(self.confidence)

    @property
    def compiled(self) -> bool:
        return self.preset is not None and self.method == "greedy"

    @property
    def proved(self) -> bool:
        return self.radius is None

    @property
    def theorems(self) -> tuple[str, ...]:
        lecture = self.preset is PRESETS["l1"] and self.proved and not self.replan_after
        return ("printed", "A", "B") if lecture else ()

    def dense(self, problem: Problem) -> bool:
        return not (self.compiled and problem.sparse) or preset_of(self.confidence).dense_only

    def start(self, problem: Problem) -> "Learner | PythonLearner":
        preset, support, schedule = self.preset, None, new_schedule(self.replan_after)
        if preset is not None and preset.needs_support:
            if problem.support is None:
                raise InputError("the set 'support' needs an MDP, which says what is possible")
            support = problem.support()
        tables, estimates = new_tables(problem), new_estimates(problem, self.dense(problem))
        radius: Any = None if self.radius is None else new_width(self.radius, "radius", problem)
        if preset is None or self.method == "lp":
            rule = FromCounts(preset, support) if preset else FromRadius(self.confidence, radius)
            return PythonLearner(problem, tables, estimates, rule, self.method, schedule)
        rules = estimates.learned, estimates.delta, estimates.scale
        sets = preset.growing(estimates.counts, *rules, support=support)
        return Learner(tables, estimates, sets, radius, estimates.means.copy(), schedule)


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    sets: Growing  # see `sets.presets`
    radius: Any  # a `Width`, or None for the preset's own
    rewards: FloatArray  # by row
    schedule: Records

    def plan(self, start: int) -> float:
        estimates = self.estimates
        if not is_due(self.schedule):
            return 0.0
        for row in estimates.changed[: refresh(estimates)]:
            self.rewards[row] = optimistic_reward(estimates, row)
            _update_set(self, self.radius, row, row // estimates.stride if estimates.stride else 0)
        backward_pass(self, estimates.counts.kernel_of(self.sets), self.rewards, np.inf)
        return 0.0

    def before_step(self, step: int) -> None:
        _resize_for_step(self, self.radius, step)

    def row_covered(self, row: int, truth: FloatArray) -> bool:
        return self.sets.row_holds(self.estimates.counts, row, truth)


@inline
def _update_set(learner: Learner, radius: Width | None, row: int, step: int) -> None:
    counts, visits = learner.estimates.counts, learner.estimates.visits[row]
    if radius is None:
        learner.sets.update_row(counts, row, visits)
    elif visits > 0:
        learner.sets.resize_row(counts, row, width_at(radius, row, step, visits, 0.0, 0.0))


@inline
def _resize_for_step(learner: Learner, radius: Width | None, step: int) -> None:
    """Pooled rows have one set each, so a radius that depends on the step is set at every step."""
    if radius is not None:  # noqa: SIM102 (numba drops the branch only if it stands alone)
        if radius.uses_step and learner.estimates.stride == 0:
            for row in range(len(learner.rewards)):
                _update_set(learner, radius, row, step)
