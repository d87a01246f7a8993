"""The one class that needs Gymnasium at import."""

import gymnasium

from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.environment import Simulation


class Environment(Simulation, gymnasium.Env):  # type: ignore[misc, type-arg]
    def __init__(self, mdp: MDP, random_rewards: bool) -> None:
        super().__init__(mdp, None, random_rewards)
        self.observation_space = gymnasium.spaces.Discrete(mdp.states)
        self.action_space = gymnasium.spaces.Discrete(mdp.actions)
