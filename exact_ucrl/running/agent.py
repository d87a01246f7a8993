"""The built-in agents, for someone else's loop."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.counts import count_table
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.agent_problem import is_problem, read_environment
from exact_ucrl.running.job import Options, SetLike, build_agent, label_of, require_fit
from exact_ucrl.running.players.endless import EndlessPlayer
from exact_ucrl.running.players.outside import EpisodicDriver


class Agent:
    """A built-in agent that is driven from outside, by `act`, `observe` and `end_episode`.

    It calls the same compiled code as `learn`, so the same data gives the same policies. It has the
    form of a Python agent, so `lambda problem: Agent(problem, "ucbvi")` is a `make`.

    Parameters
    ----------
    environment
        A Gymnasium environment with discrete spaces, to which one end state is added; an MDP, of
        which the agent reads no transition; the pair (states, actions); or the `problem` that a
        `make` receives, which also supplies the defaults below.
    agent
        A name in `agents.PRESETS`, or an object of `agents`.
    horizon
        The most steps in an episode. By default the MDP's, or the environment's time limit. An
        agent with no horizon, such as "ucrl2", takes none, and needs no `end_episode`.
    delta, seed
        By default 0.05 and 0.
    rewards
        "known" (for an MDP, and its default), a known table [s, a], "deterministic" (a function of
        the state and action), or "random" (the default otherwise).
    reward_range
        By default the MDP's, or else the least that holds [0, 1] and any table.
    episodes
        The length of the run, for a bonus that depends on it.
    scale, ties, staged, confidence, method, node_limit
        As for `learn`.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> agent = eu.Agent((2, 2), "ucbvi", horizon=3)
    >>> agent.observe(0, agent.act(0), 0.5, 1)
    >>> agent.end_episode()
    >>> agent.q.shape, int(agent.counts.sum())
    ((3, 2, 2), 1)
    """

    def __init__(
        self,
        environment: Any,
        agent: str | Algorithm = "ucrl-extended",
        horizon: int | None = None,
        delta: float | None = None,
        seed: int | None = None,
        *,
        rewards: str | ArrayLike | None = None,
        reward_range: tuple[float, float] | None = None,
        episodes: int | None = None,
        scale: float = 1.0,
        ties: str | None = None,
        staged: bool = False,
        confidence: SetLike | None = None,
        method: str | None = None,
        node_limit: int | None = None,
    ) -> None:
        given = environment if is_problem(environment) else None
        if rewards is None:
            rewards = _default_rewards(environment, given)
        if seed is None:
            seed = given.run_seed if isinstance(given, Problem) else getattr(given, "seed", 0)
        options = Options(
            episodes=getattr(given, "episodes", None) if episodes is None else episodes,
            delta=getattr(given, "delta", 0.05) if delta is None else delta,
            seed=seed,
            rewards=rewards if isinstance(rewards, str) else "known",
            scale=scale,
            ties=getattr(given, "ties", "random") if ties is None else ties,
            staged=staged,
            confidence=confidence,
            method=method,
            node_limit=node_limit,
        )
        self._name, algorithm = label_of(agent), build_agent(agent, options)
        if not isinstance(algorithm, Algorithm):
            raise InputError(f"{self._name} makes its own agent: call it with a problem")
        if algorithm.unit == "step" and horizon is not None:
            raise InputError(f"{self._name} has no horizon: leave out horizon=")
        self._states, self._actions, problem = read_environment(
            environment, algorithm, options, horizon, rewards, reward_range
        )
        require_fit(algorithm, problem, self._name)
        self._problem, self.horizon, self._ends = problem, problem.horizon, problem.ends
        self._driver: EpisodicDriver | EndlessPlayer
        if problem.horizon is None:
            self._driver = EndlessPlayer(algorithm, problem, self._name)
        else:
            self._driver = EpisodicDriver(algorithm, problem)
        self._support = None
        if getattr(algorithm, "confidence", None) == "support" and problem.support is not None:
            self._support = problem.support()
        self._sparse = isinstance(environment, MDP) and environment.rows.sparse
        self._paid: dict[tuple[int, ...], float] = {}  # deterministic rewards, as first seen
        self._step, self._next_state, self._ended = 0, 0, False

    def __repr__(self) -> str:
        sizes = f"states={self._problem.states}, actions={self._problem.actions}"
        return f"Agent({self._name!r}, {sizes}, horizon={self.horizon})"

    def act(self, observation: Any) -> Any:
        """The action at this step. The first call of an episode makes its plan."""
        return self._actions.element(self._driver.act(self._step, self._current(observation)))

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool = False,
    ) -> None:
        """Take in one step, of any action. It changes no action of the same episode."""
        state, taken = self._current(observation), self._actions.index(action, "action")
        problem = self._problem
        if not problem.available[state, taken]:
            raise InputError(f"state {observation} has no action {action}")
        if terminated:
            next_state = self._end_state(next_observation)
        else:
            next_state = self._states.index(next_observation, "next_observation")
        pair = (self._step, state, taken) if problem.given_rewards.ndim == 3 else (state, taken)
        if self._support is not None and not self._support[pair][next_state]:
            raise InputError(f"next_observation {next_observation} is outside the MDP's support")
        if problem.reward_mode == "known":
            reward = problem.given_rewards.item(pair)
        else:
            reward = self._checked(reward, pair)
        self._driver.observe(self._step, state, taken, reward, next_state)
        self._step, self._next_state, self._ended = self._step + 1, next_state, bool(terminated)

    def end_episode(self) -> None:
        """Learn from the steps observed, however many they were."""
        self._driver.end_episode(self._step, self._ended)
        self._step, self._ended = 0, False

    @property
    def policy(self) -> IntArray:
        """policy[h, s] of the current plan, with states and actions numbered from 0."""
        return self._driver.table("policy", self._step)

    @property
    def values(self) -> FloatArray:
        """values[h, s] of the current plan."""
        return self._driver.table("values", self._step)

    @property
    def q(self) -> FloatArray:
        """q[h, s, a] of the current plan. With no horizon, these three have no axis of steps."""
        return self._driver.table("q", self._step)

    @property
    def gain(self) -> float | None:
        """With no horizon, the optimistic reward a step of the current plan: the upper end of the
        span at which it stopped. It is None for an episodic agent, and for a model that was drawn.
        """
        return self._driver.gain

    @property
    def bracket(self) -> float:
        """Of "ucrl": the most by which the latest plan may be suboptimal."""
        return self._driver.bracket

    @property
    def counts(self) -> Any:
        """N[s, a, s'] of the episodes that have ended; sparse (S·A, S) for a sparse MDP."""
        problem, kept = self._problem, self._driver.model
        if kept is None:
            raise InputError(f"{self._name} is model-free, and counts no transitions")
        by_step = problem.horizon if problem.staged else None
        return count_table(kept.counts, kept.visits, problem.states, self._sparse, by_step)

    def _current(self, observation: Any) -> int:
        if self._ended or self._step == self.horizon:
            why = "it has terminated" if self._ended else f"its horizon is {self.horizon}"
            raise InputError(f"the episode has no further step, since {why}: call end_episode()")
        state = self._states.index(observation, "observation")
        if self._step and state != self._next_state:
            raise InputError(
                f"observation {observation} is not the last step's next_observation: "
                "call observe() after every step, and end_episode() before a reset"
            )
        return state

    def _end_state(self, observation: Any) -> int:
        """The end state that was reached, or else the model's last one."""
        if not self._ends.any():
            raise InputError("terminated is true, but this agent's model has no end state")
        named = isinstance(observation, numbers.Integral) and self._states.size == len(self._ends)
        if named and self._ends[state := self._states.index(observation, "next_observation")]:
            return state
        return int(np.flatnonzero(self._ends)[-1])

    def _checked(self, reward: Any, pair: tuple[int, ...]) -> float:
        low, high = self._problem.reward_range
        reward = reward.item() if isinstance(reward, np.ndarray) and reward.size == 1 else reward
        if not (isinstance(reward, numbers.Real) and low <= float(reward) <= high):
            raise InputError(f"reward is {reward!r:.60}, not within reward_range ({low}, {high})")
        if self._problem.reward_mode == "deterministic":
            first = self._paid.setdefault(pair, float(reward))
            if not math.isclose(first, reward, abs_tol=1e-9 * (high - low)):
                raise InputError(
                    f"action {pair[-1]} in state {pair[-2]} paid {first} and now {reward}, "
                    "so the rewards are not deterministic: use rewards='random'"
                )
        return float(reward)


def _default_rewards(environment: object, given: Any) -> Any:
    if isinstance(environment, Problem):
        return environment.reward_mode
    if isinstance(environment, MDP):
        return "known"
    return "random" if given is None or given.rewards is None else given.rewards
