"""A model that is stepped by hand, with the calls of Gymnasium."""

from typing import Any

import numpy as np

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP, require_mdp
from exact_ucrl.running.simulator import (
    draw_start,
    draw_step,
    new_simulator,
    row_of,
    terminal_states,
)
from exact_ucrl.running.spaces import Numbers


class Simulation:
    """Step through an MDP. It needs no Gymnasium, and has the same `reset` and `step`.

    An episode terminates in an end state that pays nothing, and is truncated at the horizon. Its
    last reward includes the terminal value of the state reached, if the model has one. `info` has
    the `step` that comes next, and the `action_mask` of the state.

    Parameters
    ----------
    mdp
        The model, staged or not.
    seed
        Of the draws, until `reset` is given another. None takes one from the system.
    random_rewards
        Pay one of the two ends of the reward range, with the model's reward as the mean.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> river = eu.Simulation(eu.riverswim())
    >>> state, info = river.reset()
    >>> river.step(0)[:4]
    (0, 0.005, False, False)
    """

    def __init__(self, mdp: MDP, seed: int | None = 0, random_rewards: bool = False) -> None:
        require_mdp(mdp, staged=True)
        self.mdp, self._simulator = mdp, new_simulator(mdp, bool(random_rewards))
        terminal = terminal_states(mdp.rewards, mdp.available, mdp.known)
        self._terminal, self._actions = terminal, Numbers(mdp.actions)
        self._masks = validation.frozen(mdp.available.astype(np.int8))
        self.np_random = np.random.default_rng(
            seed if seed is None else validation.whole(seed, "seed", 0)
        )
        self._state, self._step = 0, mdp.horizon
        self._is_paid = False  # the terminal value of this episode

    def __repr__(self) -> str:
        return f"Simulation({self.mdp!r})"

    def _info(self) -> dict[str, Any]:
        return {"step": self._step, "action_mask": self._masks[self._state].copy()}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        """Start an episode. Return its first state, and `info`."""
        if seed is not None:
            self.np_random = np.random.default_rng(validation.whole(seed, "seed", 0))
        self._state, self._step = int(draw_start(self._simulator, self.np_random.random())), 0
        self._is_paid = False
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Return the next state, the reward, `terminated`, `truncated` and `info`."""
        simulator, action = self._simulator, self._actions.index(action, "action")
        if self._step == self.mdp.horizon:
            raise InputError("no episode is under way: call reset()")
        if not self._masks[self._state, action]:
            raise InputError(f"state {self._state} has no action {action}; see info['action_mask']")
        row = row_of(simulator, self._step, self._state, action)
        for_state = self.np_random.random()
        for_reward = self.np_random.random() if simulator.noisy[row] else 0.0
        _, reward, next_state = draw_step(simulator, row, for_state, for_reward)
        self._state, self._step = int(next_state), self._step + 1
        terminated = self._terminal.item(self._state)
        truncated = self._step == self.mdp.horizon and not terminated
        if (terminated or truncated) and not self._is_paid:
            reward, self._is_paid = reward + self.mdp.terminal_values[self._state], True
        return self._state, float(reward), terminated, truncated, self._info()


def gymnasium_environment(mdp: MDP, random_rewards: bool = False) -> Any:
    """A `Simulation` that is a `gymnasium.Env`, with discrete spaces and the horizon as its limit.

    Gymnasium lets any action be tried, so one that a state lacks plays that state's first action.

    Parameters
    ----------
    mdp, random_rewards
        As for `Simulation`. The draws are seeded by `reset(seed=...)`.
    """
    try:
        from gymnasium.envs.registration import EnvSpec, make
    except ImportError:
        raise InputError("this needs Gymnasium: install exact-ucrl[gym]") from None
    require_mdp(mdp, staged=True)
    arguments = {"mdp": mdp, "random_rewards": random_rewards}
    entry = "exact_ucrl.running.gym_environment:Environment"
    return make(EnvSpec("ExactUCRL-v0", entry, max_episode_steps=mdp.horizon, kwargs=arguments))
