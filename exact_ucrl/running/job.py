"""One run that has been asked for, after every check that needs no run."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from exact_ucrl.agents.base import Algorithm, name_of
from exact_ucrl.agents.episodic.ucrl import NODE_LIMIT
from exact_ucrl.agents.presets import PRESETS
from exact_ucrl.agents.problem import DENSE_UP_TO, REWARD_MODES, TIES, Problem
from exact_ucrl.compiled.arrays import BoolArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP, require_mdp
from exact_ucrl.planning.recursion import require_room

MAX_LENGTH = 10**12  # of a run
Make = Callable[[Problem], Any]  # a user's function that returns a Python agent
AgentLike = str | Algorithm | Make
SetLike = str | Callable[..., object]

# The keywords that build a named agent, and what each is when it is left out.
AGENT_DEFAULTS = {"confidence": "l1", "method": "greedy", "node_limit": NODE_LIMIT}


@dataclass(kw_only=True)
class Options:
    """The keywords of `learn` that decide a run's results, checked."""

    episodes: int | None = None
    steps: int | None = None
    delta: float = 0.05
    seed: int = 0
    rewards: str = "known"
    scale: float = 1.0
    ties: str = "random"
    staged: bool = False
    confidence: SetLike | None = None
    method: str | None = None
    node_limit: int | None = None
    evaluation: str | None = None
    trace: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        if self.episodes is not None:
            self.episodes = validation.whole(self.episodes, "episodes", 1, MAX_LENGTH)
        if self.steps is not None:
            self.steps = validation.whole(self.steps, "steps", 1, MAX_LENGTH)
        if self.node_limit is not None:
            self.node_limit = validation.whole(self.node_limit, "node_limit")
        if self.evaluation is not None:
            validation.choice(self.evaluation, ("exact", "gaps"), "evaluation")
        self.delta = validation.failure_probability(self.delta)
        self.seed = validation.whole(self.seed, "seed", 0)
        self.scale = validation.radius_scale(self.scale)
        self.staged = bool(validation.mask(self.staged, (), "staged"))
        self.trace, self.explain = bool(self.trace), bool(self.explain)
        validation.choice(self.rewards, REWARD_MODES, "rewards")
        validation.choice(self.ties, TIES, "ties")

    def for_problem(self) -> dict[str, Any]:
        """The fields of a `Problem` that do not come from the model."""
        return {
            "episodes": self.episodes,
            "delta": self.delta,
            "run_seed": self.seed,
            "reward_mode": self.rewards,
            "scale": self.scale,
            "ties": self.ties,
        }


@dataclass(frozen=True, eq=False)
class Job:
    mdp: MDP
    agent: Algorithm | Make
    name: str
    problem: Problem
    options: Options
    length: int  # in episodes, or in steps if the problem has no horizon

    @property
    def algorithm(self) -> Algorithm | None:
        return self.agent if isinstance(self.agent, Algorithm) else None

    def with_seed(self, seed: int) -> Self:
        problem, options = replace(self.problem, run_seed=seed), replace(self.options, seed=seed)
        return replace(self, problem=problem, options=options)


def new_job(mdp: MDP, given: AgentLike, options: Options) -> Job:
    require_mdp(mdp, staged=True)
    name, agent = label_of(given), build_agent(given, options)
    endless = agent.unit == "step" if isinstance(agent, Algorithm) else options.steps is not None
    length = _steps(name, options) if endless else _episodes(name, options)
    problem = problem_of(mdp, agent, options, endless)
    if isinstance(agent, Algorithm):
        require_fit(agent, problem, name)
    elif options.scale != 1:
        raise InputError(f"scale cannot reach into {name}: give its own bonus a factor instead")
    elif options.staged:
        raise InputError(f"{name} keeps its own counts, so staged= cannot change them")
    return Job(mdp, agent, name, problem, options, length)


def _episodes(name: str, options: Options) -> int:
    if options.steps is not None:
        names = ", ".join(key for key, preset in PRESETS.items() if preset.unit == "step")
        raise InputError(f"{name} learns in episodes; it is not one of {names}, which take steps")
    if options.episodes is None:
        raise InputError(f"{name} learns in episodes: give their number as episodes=")
    return options.episodes


def _steps(name: str, options: Options) -> int:
    if options.steps is None or options.episodes is not None:
        raise InputError(f"{name} has no horizon: give a number of steps, and none of episodes")
    if options.trace:
        raise InputError(f"a trace holds the terms of the episodic proof, and {name} has none")
    if options.evaluation == "exact":
        raise InputError(f"{name} has no horizon, so its evaluation is always by gaps")
    return options.steps


def label_of(agent: AgentLike) -> str:
    return str(agent) if isinstance(agent, str | Algorithm) else name_of(agent)


def build_agent(given: AgentLike, options: Options) -> Algorithm | Make:
    """The `Algorithm` of a name and the keywords. An object, or a `make`, stays as it is."""
    agent, label = _agent_of(given), label_of(given)
    own = {option.name for option in fields(agent)} if isinstance(agent, Algorithm) else set()
    for keyword, default in AGENT_DEFAULTS.items():
        value = getattr(options, keyword)
        if value is None:
            continue
        if keyword not in own:
            if value != default and keyword != "node_limit":  # which bounds searches, if any
                raise InputError(f"only ucrl-extended takes {keyword}={value!r}, not {label}")
        elif isinstance(given, str) and isinstance(agent, Algorithm):
            agent = replace(agent, **{keyword: value})
        elif value != getattr(agent, keyword):
            raise InputError(
                f"{keyword}={value!r} is for an agent that is given by name; "
                f"{label} has its own, {getattr(agent, keyword)!r}"
            )
    return agent


def _agent_of(given: object) -> Algorithm | Make:
    if isinstance(given, str):
        return PRESETS[validation.choice(given, PRESETS, "the agent")]
    if isinstance(given, type) and issubclass(given, Algorithm):
        return given()
    if isinstance(given, Algorithm) or callable(given):
        return given
    wanted = "a name such as 'ucbvi', an object of `agents`, or a function make(problem)"
    if hasattr(given, "act"):
        wanted = "a function make(problem) that returns a new one"
    raise InputError(f"the agent is of type {type(given).__name__}; give {wanted}")


def problem_of(mdp: MDP, agent: Algorithm | Make, options: Options, endless: bool) -> Problem:
    """What an agent is told of a model. The model's density only picks how counts are stored."""
    staged = mdp.staged or options.staged or (isinstance(agent, Algorithm) and bool(agent.staged))
    if endless and staged:
        raise InputError("with no horizon there are no steps to tell apart, so nothing is staged")
    if endless and (ends := mdp.known & mdp.available).any():
        raise InputError(
            f"state {mdp.state_labels[int(ends.any(axis=1).argmax())]} ends the episode, and a run "
            "of steps needs a model that goes on for ever; use an episodic agent"
        )
    if not endless and mdp.terminal_values.any():
        raise InputError(
            "the model has terminal values, but the agents and their bounds are for episodes "
            "that end with none; pay them as the rewards of one more step of a staged model"
        )
    rows = mdp.stage(0).rows
    sparse = mdp.states > (16 if staged else DENSE_UP_TO)
    if sparse and not rows.sparse:
        sparse = bool(8 * np.count_nonzero(rows.dense()) < rows.entries)
    is_given = mdp.known | (options.rewards == "known")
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
        **options.for_problem(),
    )


def _support(mdp: MDP) -> BoolArray:
    return (mdp.rows.dense() > 0).reshape(*mdp.rewards.shape, mdp.states)


def require_fit(algorithm: Algorithm, problem: Problem, name: str) -> None:
    """Refuse, before any work, an agent that lacks a setting or would not fit in memory."""
    if algorithm.needs_episodes and problem.episodes is None:
        raise InputError(f"the bonus of {name} depends on the number of episodes: give episodes=")
    what = f"{name} with {problem.states:,} states"
    if problem.horizon is not None:
        require_room(problem.horizon, problem.states, problem.actions)
        what += f" and horizon {problem.horizon:,}"
    validation.require_memory(algorithm.memory(problem), what)
