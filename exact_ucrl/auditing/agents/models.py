"""Small models built to expose an agent. Rewards are in [0, 1]."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.models.mdp import MDP

LARGEST = 10**6  # probabilities in a user's model
MOST_SWEEPS = 100_000

Outcome = tuple[float, int]  # a reward and a successor


@dataclass(frozen=True, eq=False)
class Model:
    """Episodes begin in the states of `starts`, in turn.

    Each pair in `coin` has one of the two `outcomes`, a failure or a success, by one shared coin.
    The tables of a staged model have an axis of steps in front. An episode terminates in the state
    `end`. An `endless` model has no episodes, and its `horizon` of 1 makes each step a unit.

    A scripted model leaves nothing to chance: a pair goes round its list `successors[s][a]`. If
    `fed` is given, the actions go round `fed[s]` likewise, whatever the agent has chosen.
    """

    name: str
    transitions: np.ndarray
    rewards: np.ndarray
    horizon: int
    starts: tuple[int, ...] = (0,)
    coin: tuple[tuple[int, int], ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    end: int | None = None
    endless: bool = False
    successors: Sequence[Sequence[Sequence[int]]] = ()
    fed: Sequence[Sequence[int]] = ()

    @classmethod
    def of(cls, mdp: "MDP", name: str, endless: bool) -> "Model":
        """A user's model, with its rewards mapped onto [0, 1]. Its possible starts take turns."""
        if mdp.rewards.size * mdp.states > LARGEST:
            raise InputError(
                f"{name} has over {LARGEST:,} probabilities; the audit's models are dense"
            )
        if not mdp.available.all():
            state, action = np.argwhere(~mdp.available)[0]
            raise InputError(f"in {name}, state {state} lacks action {action}; the audit needs all")
        if mdp.terminal_values.any():
            raise InputError(f"{name} has terminal values, of which an agent is not told")
        if endless and mdp.staged:
            raise InputError(f"{name} differs by step, and the agent has no horizon")
        low, high = mdp.reward_range
        transitions = mdp.rows.dense().reshape(*mdp.rewards.shape, mdp.states)
        starts, horizon = tuple(np.flatnonzero(mdp.start).tolist()), 1 if endless else mdp.horizon
        rewards = (mdp.rewards - low) / (high - low)
        return cls(name, transitions, rewards, horizon, starts, endless=endless)

    @property
    def states(self) -> int:
        return self.rewards.shape[-2]

    @property
    def actions(self) -> int:
        return self.rewards.shape[-1]

    @property
    def staged(self) -> bool:
        return self.rewards.ndim == 3

    @property
    def feeds(self) -> bool:
        """Whether the agent may be given another action than its own."""
        return bool(self.fed) and self.actions > 1

    @cached_property
    def q(self) -> np.ndarray:
        """q*[h, s, a], by loops that a reader can redo and that no planner shares."""
        if self.endless:
            return self._gain_less_gaps()[None]
        q = np.zeros((self.horizon, self.states, self.actions)) + self.rewards
        for step in reversed(range(self.horizon - 1)):
            rows = self.transitions[step] if self.staged else self.transitions
            q[step] += rows @ q[step + 1].max(axis=1)
        return q

    def _gain_less_gaps(self) -> np.ndarray:
        """With no horizon, q* stands for the optimal gain less what each action loses."""
        bias = np.zeros(len(self.rewards))
        for _ in range(MOST_SWEEPS):
            advantages = self.rewards + self.transitions @ bias - bias[:, None]
            gains = advantages.max(axis=1)
            if np.ptp(gains) < 1e-9:
                return advantages
            bias += (gains - gains[0]) / 2  # half steps, so that a period does no harm
        raise InputError(f"the states of {self.name} were not found to have one optimal gain")

    def with_success(self, p: float) -> "Model":
        """The same model with a coin that succeeds with probability p."""
        transitions, rewards = self.transitions.copy(), self.rewards.copy()
        (low, lost), (high, won) = self.outcomes
        for pair in self.coin:
            transitions[pair] = 0
            transitions[pair][lost] += round(1 - p, 12)
            transitions[pair][won] += p
            rewards[pair] = low + p * (high - low)
        return replace(self, transitions=transitions, rewards=rewards)

    def relabelled(self) -> "Model":
        """The same model with its actions numbered backwards."""
        return replace(
            self,
            transitions=self.transitions[..., ::-1, :],
            rewards=self.rewards[..., ::-1],
            coin=tuple((state, self.actions - 1 - action) for state, action in self.coin),
        )

    def without_horizon(self) -> "Model":
        """Each state that no action left now returns to state 0, in two steps on average."""
        transitions, places = self.transitions.copy(), np.eye(len(self.rewards))
        for state, place in enumerate(places):
            if (transitions[state] == place).all():
                transitions[state] = (place + places[0]) / 2
        return replace(self, transitions=transitions, horizon=1, endless=True)


def _sure(name: str, successors: object, rewards: object, horizon: int) -> Model:
    table = np.array(rewards, float)
    return Model(name, np.eye(table.shape[-2])[np.array(successors)], table, horizon)


def scripted(
    name: str,
    successors: Sequence[Sequence[Sequence[int]]],
    rewards: object,
    horizon: int,
    starts: tuple[int, ...],
    fed: Sequence[Sequence[int]] = (),
) -> Model:
    """The model whose probabilities are the frequencies in `successors`."""
    places = np.eye(len(successors))
    transitions = np.array([[places[list(row)].mean(axis=0) for row in by] for by in successors])
    table = np.array(rewards, float)
    return Model(name, transitions, table, horizon, starts, successors=successors, fed=fed)


def full_reward(horizon: int) -> Model:
    """Every step pays 1, so q* = H − h: a low clip, a low start or a discount has no slack."""
    return replace(_sure("full-reward", [[1], [1]], [[1], [1]], horizon), starts=(1,))


def fork(horizon: int, p: float, starts: tuple[int, ...] = (0,)) -> Model:
    """One action, and one coin between a state that pays 1 for ever and one that pays 0."""
    model = _sure("fork", [[0], [1], [2]], [[0], [1], [0]], horizon)
    return replace(
        model, starts=starts, coin=((0, 0),), outcomes=((0.0, 2), (0.0, 1))
    ).with_success(p)


def gamble(horizon: int, p: float, safe: float, starts: tuple[int, ...] = (0,)) -> Model:
    """Action 1 is that coin. Action 0 surely leads to a state that pays `safe` for ever.

    Both pay nothing at once, so only what an agent has learnt can make it prefer one.
    """
    successors = [[1, 0], [1, 1], [2, 2], [3, 3]]
    model = _sure("gamble", successors, [[0, 0], [safe] * 2, [0, 0], [1, 1]], horizon)
    return replace(
        model, starts=starts, coin=((0, 1),), outcomes=((0.0, 2), (0.0, 3))
    ).with_success(p)


def reward_coin(p: float) -> Model:
    """One step, whose reward is the coin."""
    model = _sure("reward-coin", [[1], [1]], [[0], [0]], 1)
    return replace(model, coin=((0, 0),), outcomes=((0.0, 1), (1.0, 1))).with_success(p)


def noisy_rewards() -> Model:
    """For no horizon. Two states are alike, so no bonus on transitions can cover their rewards."""
    model = _sure("noisy-rewards", [[0], [1]], [[0], [0]], 2)
    return replace(model, coin=((0, 0), (1, 0)), outcomes=((0.0, 0), (1.0, 1))).with_success(0.5)


def deadline() -> Model:
    """In state 0, action 1 may reach a state that pays 1, and action 0 pays a little at once. The
    first is best at the first of two steps, and the other at the last."""
    model = _sure("deadline", [[0, 0], [1, 0]], [[0.2, 0], [1, 0]], 2)
    return replace(model, coin=((0, 1),), outcomes=((0.0, 0), (0.0, 1))).with_success(0.5)


def crossroads(cash: float) -> Model:
    """State 0 is met at both of two steps. Action 1 pays 1 a step later, and action 0 pays `cash`
    at once. Both become well known, so at the last step only the best one has a high q."""
    model = _sure(
        "crossroads", [[3, 2], [0, 0], [2, 2], [3, 3]], [[cash, 0], [0, 0], [1, 1], [0, 0]], 2
    )
    return replace(model, starts=(0, 1))


def path() -> Model:
    """One sequence of actions earns 1 at every step; any other action ends in a state that pays 0.
    A value that is read from the wrong state, action or step falls short."""
    successors = [[1, 2], [1, 1], [3, 1], [1, 3]]
    return _sure("path", successors, [[0, 1], [0, 0], [1, 0], [0, 1]], 3)


def swap() -> Model:
    """One action. A state that pays 0 and one that pays 1 lead to each other, and a third state,
    which pays 1, leads to itself."""
    return replace(_sure("swap", [[1], [0], [2]], [[0], [1], [1]], 2), starts=(0, 1, 2))


def now_or_later(now: float, later: float) -> Model:
    """Action 0 pays `now` and then nothing. Action 1 pays nothing, and leads to a state whose
    middle action pays `later`; a third action is worse than both."""
    successors, rewards = [[1, 2, 1], [1] * 3, [2] * 3], [[now, 0, 0], [0] * 3, [0, later, 0]]
    return _sure("now-or-later", successors, rewards, 2)


def small_rewards(horizon: int) -> Model:
    """Values are far below any clip, so that a large bonus shows as early as it can."""
    return Model("small-rewards", np.full((2, 1, 2), 0.5), np.array([[0.0], [0.125]]), horizon)


def lock(levels: int, decoy: float) -> Model:
    """At each level one action goes on, and the other leaves for a state that pays `decoy`. The
    state after the last level pays 1. Trying actions at random does not find it.

    The last step to it is the coin, which is sure to succeed."""
    goal, aside = levels, levels + 1
    successors = [[aside, level + 1][:: 1 if level % 2 else -1] for level in range(levels)]
    rewards = [[0, 0]] * levels + [[1, 1], [decoy] * 2]
    model = _sure("lock", [*successors, [goal] * 2, [aside] * 2], rewards, levels + 2)
    last = (levels - 1, successors[-1].index(goal))
    return replace(model, coin=(last,), outcomes=((0.0, aside), (0.0, goal)))


def annuity(rate: float) -> Model:
    """Action 0 pays 1 at once and nothing more. Action 1 pays `rate` at each of 29 later steps.

    Episodes also start in the two later states, so that no agent has to explore to know them.
    """
    model = _sure("annuity", [[1, 2], [1, 1], [2, 2]], [[1, 0], [0, 0], [rate] * 2], 30)
    return replace(model, starts=(0, 1, 2))


def river() -> Model:
    """For no horizon. Action 0 drifts back to a small reward, and action 1 swims to a large one."""
    swim = [[0.4, 0.6, 0], [0.1, 0.3, 0.6], [0, 0.3, 0.7]]
    transitions = np.stack([np.eye(3)[[0, 0, 1]], swim], axis=1)
    return Model("river", transitions, np.array([[0.2, 0], [0, 0], [0, 1]]), 2)


def cliff() -> Model:
    """Action 0 pays 0.9 and terminates. Action 1 mostly terminates too, and else earns 1."""
    model = _sure("cliff", [[2, 2], [1, 1], [2, 2]], [[0.9, 0], [1, 1], [0, 0]], 2)
    return replace(model, end=2, coin=((0, 1),), outcomes=((0.0, 2), (0.0, 1))).with_success(0.2)


def dead_end() -> Model:
    """Action 0 terminates with nothing, and action 1 earns a little a step later."""
    model = _sure("dead-end", [[2, 1], [1, 1], [2, 2]], [[0, 0], [0.1, 0.1], [0, 0]], 2)
    return replace(model, end=2)


def switch() -> Model:
    """Staged. State 0 is met at two steps, and its actions swap their meanings in between."""
    first, later = [[0, 2], [1, 1], [2, 2]], [[2, 1], [1, 1], [2, 2]]
    early, last = [[0, 0.25], [0, 0], [0, 0]], [[0, 0], [1, 1], [0, 0]]
    return _sure("switch", [first, later, later], [early, np.zeros((3, 2)), last], 3)


# What an agent may claim besides, and the model that tries each.
ALSO = {"termination": cliff, "staged": switch}


def random_model(
    rng: np.random.Generator, states: int, actions: int, horizon: int, draws: int
) -> Model:
    """Rows in multiples of 1/`draws`, and every state as a start."""
    transitions = rng.multinomial(draws, np.full(states, 1 / states), (states, actions)) / draws
    rewards = rng.choice([0, 0, 0.25, 0.5, 0.75, 1, 1], (states, actions))
    return Model("random", transitions, rewards, horizon, tuple(range(states)))
