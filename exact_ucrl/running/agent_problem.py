"""The `Problem` of an `Agent`, from an environment, an MDP, a problem or a pair of sizes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.problem import DENSE_UP_TO, Problem
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.job import Options, problem_of
from exact_ucrl.running.spaces import Numbering, Numbers, numbering


def is_problem(environment: Any) -> bool:
    names = ("states", "actions", "horizon", "rewards")
    return not isinstance(environment, MDP) and all(hasattr(environment, name) for name in names)


def read_environment(
    environment: Any,
    algorithm: Algorithm,
    options: Options,
    horizon: Any,
    rewards: Any,
    given_range: Any,
) -> tuple[Numbering, Numbering, Problem]:
    """The numbering of states and of actions, and what the agent is told."""
    endless = algorithm.unit == "step"
    if isinstance(environment, MDP | Problem):
        problem = _from_model(environment, algorithm, options, rewards)
        if horizon is not None and horizon != problem.horizon:
            if problem.given_rewards.ndim == 3:
                raise InputError(f"a staged model has its own horizon, {problem.horizon}")
            problem = replace(problem, horizon=validation.whole(horizon, "horizon"))
        if given_range is not None:
            paid = environment.rewards if isinstance(environment, MDP) else problem.given_rewards
            paid = np.append(paid[problem.available & ~np.isnan(paid)], given_range)
            low, high = validation.range_of_rewards(paid, given_range)
            problem = replace(problem, reward_range=(float(low), float(high)))
        return Numbers(problem.states), Numbers(problem.actions), problem

    states: Numbering
    actions: Numbering
    given = environment if is_problem(environment) else None
    if ends := hasattr(environment, "observation_space"):
        states = numbering(environment.observation_space, "observation")
        actions = numbering(environment.action_space, "action")
        limit = getattr(getattr(environment, "spec", None), "max_episode_steps", None)
    else:
        limit = getattr(environment, "horizon", None)
        if given is not None:
            environment = given.states, given.actions
        if not (isinstance(environment, tuple | list) and len(environment) == 2):
            kind = type(environment).__name__
            raise InputError(f"expected an environment, an MDP or (states, actions), not {kind}")
        states, actions = map(Numbers, map(validation.whole, environment, ("states", "actions")))
    horizon, ends = limit if horizon is None else horizon, ends and not endless
    if horizon is None and not endless:
        raise InputError("the environment has no time limit: give horizon=")
    shape = (states.size + ends, actions.size)
    validation.require_memory(64 * math.prod(shape), f"{states.size:,} states")
    available, known = np.ones(shape, bool), np.zeros(shape, bool)
    # An added end state has one action, as in the model that `load_mdp` reads from an environment.
    available[states.size :, 1:], known[states.size :] = False, True
    if (end_states := getattr(given, "ends", None)) is not None:
        known[validation.mask(end_states, (states.size,), "ends")] = True
    horizon = None if endless else validation.whole(horizon, "horizon")
    steps = (horizon,) if getattr(given, "staged", False) and not endless else ()
    table = np.full((*steps, *shape), np.nan)
    paid = validation.finite((0, 1) if given_range is None else given_range, "reward_range")
    if not isinstance(rewards, str):
        paid = validation.finite(rewards, "rewards")
        wanted = *steps[: paid.ndim == 3], states.size, actions.size
        table[..., : states.size, :] = validation.shaped(paid, wanted, "rewards")
    elif rewards == "known":
        raise InputError("only an MDP brings known rewards: give them as a table [s, a]")
    table[..., known] = 0
    low, high = map(float, validation.range_of_rewards(paid, given_range))
    problem = Problem(
        states=shape[0],
        actions=shape[1],
        horizon=horizon,
        reward_range=(min(low, 0.0), max(high, 0.0)) if known.any() else (low, high),
        staged=bool(algorithm.staged or options.staged or steps) and not endless,
        available=available,
        known=known,
        given_rewards=table,
        sparse=shape[0] > DENSE_UP_TO,
        **options.for_problem(),
    )
    return states, actions, problem


def _from_model(
    source: MDP | Problem, algorithm: Algorithm, options: Options, rewards: Any
) -> Problem:
    endless = algorithm.unit == "step"
    if isinstance(source, MDP):
        if not isinstance(rewards, str):
            raise InputError("an MDP brings its own rewards: say known, deterministic or random")
        return problem_of(source, algorithm, options, endless)
    if endless != (source.horizon is None):
        raise InputError(f"{algorithm} learns in {algorithm.unit}s, and this problem does not")
    if options.rewards == "known" and source.reward_mode != "known":
        raise InputError("this problem's rewards are not known: say deterministic or random")
    staged = source.staged or options.staged or bool(algorithm.staged)
    return replace(source, staged=staged, **options.for_problem())
