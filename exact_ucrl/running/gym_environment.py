"""The one class that needs Gymnasium at import."""

from typing import Any

import gymnasium

from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.environment import Simulation


class Environment(Simulation, gymnasium.Env):  # type: ignore[misc, type-arg]
    def __init__(self, mdp: MDP, random_rewards: bool) -> None:
        super().__init__(mdp, None, random_rewards)
        self.observation_space = gymnasium.spaces.Discrete(mdp.states)
        self.action_space = gymnasium.spaces.Discrete(mdp.actions)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mask, action = self._masks[self._state], self._actions.index(action, "action")
        return super().step(action if mask[action] else int(mask.argmax()))
