"""One run that has been asked for, after every check that needs no run."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.presets import PRESETS
from exact_ucrl.agents.problem import Problem
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP, require_mdp
from exact_ucrl.running import setup


@dataclass(frozen=True, eq=False)
class Job:
    mdp: MDP
    agent: Any  # an `Algorithm`, or a user's `make`
    name: str
    problem: Problem
    length: int  # in episodes, or in steps if the problem has no horizon
    trace: bool
    evaluation: str | None

    @property
    def algorithm(self) -> Algorithm | None:
        return self.agent if isinstance(self.agent, Algorithm) else None

    def with_seed(self, seed: int) -> Self:
        failure = np.zeros_like(self.problem.failure)
        return replace(self, problem=replace(self.problem, run_seed=seed, failure=failure))


def new_job(
    mdp: MDP,
    agent: Any,
    options: dict[str, Any],
    chosen: dict[str, Any],
    steps: Any,
    trace: Any,
    evaluation: Any,
) -> Job:
    """`options` come from `setup.checked_options`, and `chosen` are of `setup.AGENT_OPTIONS`."""
    require_mdp(mdp, staged=True)
    name, agent = setup.name_of(agent), setup.resolve(agent, **chosen)
    built_in = isinstance(agent, Algorithm)
    endless = agent.unit == "step" if built_in else steps is not None
    if endless and (steps is None or options["episodes"] is not None):
        raise InputError(f"{name} has no horizon: give a number of steps, and none of episodes")
    if endless and trace:
        raise InputError(f"a trace holds the terms of the episodic proof, and {name} has none")
    if not endless and steps is not None:
        names = ", ".join(key for key, preset in PRESETS.items() if preset.unit == "step")
        raise InputError(f"{name} learns in episodes; it is not one of {names}, which take steps")
    if not endless and options["episodes"] is None:
        raise InputError(f"{name} learns in episodes: give their number as episodes=")
    if evaluation is not None:
        validation.choice(evaluation, ("gaps",) if endless else ("exact", "gaps"), "evaluation")
    if not built_in and options["scale"] != 1:
        raise InputError(f"scale cannot reach into {name}: give its own bonus a factor instead")
    problem = setup.problem_of(mdp, agent, options, endless)
    if built_in:
        setup.require_fit(agent, problem, name)
    length = problem.episodes or validation.whole(steps, "steps", 1, setup.MAX_LENGTH)
    return Job(mdp, agent, name, problem, length, bool(trace), evaluation)
