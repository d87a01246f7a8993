"""From the arguments of a call to an agent and the problem that it is told, checked once."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.episodic.ucrl import NODE_LIMIT
from exact_ucrl.agents.parts import fingerprint
from exact_ucrl.agents.presets import PRESETS
from exact_ucrl.agents.problem import DENSE_UP_TO, REWARD_MODES, TIES, Problem
from exact_ucrl.compiled.arrays import BoolArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.recursion import require_room

MAX_LENGTH = 10**12  # of a run
AgentLike = str | Algorithm | Callable[[Problem], Any]

# Keywords of `learn` that set an option of the agent: the default, and what takes another value.
AGENT_OPTIONS = {
    "confidence": ("l1", "only ucrl-extended plans over the set {value!r}, not {agent}"),
    "method": ("greedy", "only ucrl-extended takes the step of method {value!r}, not {agent}"),
    "node_limit": (NODE_LIMIT, None),  # an agent that makes no search ignores it
    "staged": (False, "{agent} keeps its own counts, so staged= cannot change them"),
}


def name_of(agent: AgentLike) -> str:
    if isinstance(agent, str | Algorithm):
        return str(agent)
    return fingerprint.name_of(agent)


def resolve(agent: Any, **options: Any) -> Any:
    """The `Algorithm` that a name or object stands for, with these options; or a user's `make`."""
    name = name_of(agent)
    if isinstance(agent, str):
        agent = PRESETS[validation.choice(agent, PRESETS, "the agent")]
    elif isinstance(agent, type) and issubclass(agent, Algorithm):
        agent = agent()
    elif not isinstance(agent, Algorithm) and not callable(agent):
        wanted = "a function make(problem) that returns a new one"
        if not hasattr(agent, "act"):
            wanted = f"a name such as 'ucbvi', an object of `agents`, or {wanted[:24]}"
        raise InputError(f"the agent is of type {type(agent).__name__}; give {wanted}")
    taken = {option.name for option in fields(agent)} if isinstance(agent, Algorithm) else ()
    for option, value in options.items():
        default, refusal = AGENT_OPTIONS[option]
        if value != default and option in taken:
            agent = replace(agent, **{option: value})
        elif value != default and refusal:
            raise InputError(refusal.format(value=value, agent=name))
    return agent


def checked_options(
    episodes: Any, delta: Any, seed: Any, rewards: Any, scale: Any, ties: Any
) -> dict[str, Any]:
    """The fields of a `Problem` that do not come from the model."""
    if episodes is not None:
        episodes = validation.whole(episodes, "episodes", 1, MAX_LENGTH)
    return {
        "episodes": episodes,
        "delta": validation.failure_probability(delta),
        "run_seed": validation.whole(seed, "seed", 0),
        "reward_mode": validation.choice(rewards, REWARD_MODES, "rewards"),
        "scale": validation.radius_scale(scale),
        "ties": validation.choice(ties, TIES, "ties"),
    }


def _support(mdp: MDP) -> BoolArray:
    return (mdp.rows.dense() > 0).reshape(*mdp.rewards.shape, mdp.states)


def problem_of(mdp: MDP, agent: Any, options: dict[str, Any], endless: bool = False) -> Problem:
    """What an agent is told of a model. The model's density picks a layout and nothing else."""
    staged = mdp.staged or (isinstance(agent, Algorithm) and bool(agent.staged))
    if endless and staged:
        raise InputError("with no horizon there are no steps to tell apart, so nothing is staged")
    if endless and (ends := mdp.known & mdp.available).any():
        raise InputError(
            f"state {mdp.state_labels[int(ends.any(axis=1).argmax())]} ends the episode, and a run "
            "of steps needs a model that goes on for ever; use an episodic agent"
        )
    rows = mdp.stage(0).rows
    sparse = mdp.states > (16 if staged else DENSE_UP_TO)
    if sparse and not rows.sparse:
        sparse = bool(8 * np.count_nonzero(rows.dense()) < rows.entries)
    is_given = mdp.known | (options["reward_mode"] == "known")
    return Problem(
        states=mdp.states,
        actions=mdp.actions,
        horizon=None if endless else mdp.horizon,
        reward_range=mdp.reward_range,
        staged=staged,
        available=mdp.available,
        known=mdp.known,
        given_rewards=np.where(is_given, mdp.rewards, np.nan),
        sparse=sparse,
        support=partial(_support, mdp),
        **options,
    )


def require_fit(algorithm: Algorithm, problem: Problem, name: str) -> None:
    """Refuse, before any work, an agent that lacks a setting or would not fit in memory."""
    if algorithm.needs_episodes and problem.episodes is None:
        raise InputError(f"the bonus of {name} depends on the number of episodes: give episodes=")
    what = f"{name} with {problem.states:,} states"
    if problem.horizon is not None:
        require_room(problem.horizon, problem.states, problem.actions)
        what += f" and horizon {problem.horizon:,}"
    validation.require_memory(algorithm.memory(problem), what)


def start(algorithm: Algorithm, problem: Problem) -> tuple[Any, float, float]:
    """A new learner, and the `low` and `span` for which it sees a reward r as (r − low)/span."""
    if not algorithm.normalised:
        return algorithm.start(problem), 0.0, 1.0
    low, high = problem.reward_range
    return algorithm.start(problem.normalised()), low, high - low


def with_room(learner: Any, entries: int) -> Any:
    """A learner whose counts, if it has any, can take this many new transitions."""
    for name in "estimates", "history":
        part = getattr(learner, name, None)
        if part and (counts := part.counts.with_room(entries)) is not part.counts:
            return learner._replace(**{name: part._replace(counts=counts)})
    return learner
