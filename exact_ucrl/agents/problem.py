"""What an agent is told before it starts."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray

REWARD_MODES = ("known", "deterministic", "random")
TIES = ("random", "first")
DENSE_UP_TO = 64  # states; above this, counts are sparse unless the model is known to be dense


class Stream(enum.IntEnum):
    """The uses of random numbers in a run. Each is independent of the simulator and the others."""

    AGENT = START = 0  # only a run with no horizon draws its start from here
    TIES = 1
    SEED = 2
    ENDLESS_AGENT = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """All that an agent knows before it starts. `make(problem)` receives one.

    Attributes
    ----------
    states, actions
        How many there are. Both are numbered from 0.
    horizon, episodes
        H and K. Both are None in a run of steps.
    delta
        The failure probability.
    seed
        For the agent's own random draws. It follows from the run's seed and differs from it, so
        that `default_rng(problem.seed)` does not repeat the simulator's numbers.
    rewards
        The table [s, a] if the rewards are known ([h, s, a] on a staged model), and else None.
    reward_range
        The least and the largest reward that is possible.
    available
        available[s, a] says which actions a state has.
    staged
        Whether the agent should keep its counts by step.
    """

    states: int
    actions: int
    horizon: Any
    episodes: int | None
    delta: float
    run_seed: int = field(repr=False)  # the simulator draws from `default_rng(run_seed)`
    reward_range: tuple[float, float]
    staged: bool = False
    available: BoolArray = field(repr=False)
    known: BoolArray = field(repr=False)  # [s, a]: self-loops that need no learning
    given_rewards: FloatArray = field(repr=False)  # NaN where the agent has to learn them
    reward_mode: str = field(repr=False)
    scale: float = field(repr=False)  # of every radius and bonus
    ties: str = field(repr=False)
    sparse: bool = field(repr=False)  # whether counts are better stored so
    support: Callable[[], BoolArray] | None = field(default=None, repr=False)  # for one set alone

    @property
    def seed(self) -> int:
        return int(self.stream(Stream.SEED).integers(2**32))

    @property
    def rewards(self) -> FloatArray | None:
        return self.given_rewards.copy() if self.reward_mode == "known" else None

    @property
    def stages(self) -> int:
        """The number of tables of counts: one for each step, or one for all."""
        return self.horizon if self.staged else 1

    @property
    def rows(self) -> int:
        """Of the counts. The row of a pair is (h·S + s)·A + a, with h = 0 unless it is staged."""
        return self.stages * self.states * self.actions

    @property
    def shared_delta(self) -> float:
        """With random rewards, half of δ goes to their intervals and half to the transitions."""
        return self.delta / 2 if self.reward_mode == "random" else self.delta

    @property
    def ends(self) -> BoolArray:
        """The states that no action leaves, and in which there is nothing to learn."""
        return np.asarray((self.known | ~self.available).all(axis=1))

    def by_row(self, table: NDArray[Any]) -> NDArray[Any]:
        """A table [s, a] or [h, s, a] as a fresh flat array, with one entry for each row."""
        return np.broadcast_to(table, (self.stages, self.states, self.actions)).flatten()

    def stream(self, use: Stream) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.run_seed, spawn_key=(use,)))

    def generator(self) -> np.random.Generator:
        """Draws of the agent's own, so that every agent meets the same draws of the simulator."""
        return self.stream(Stream.ENDLESS_AGENT if self.horizon is None else Stream.AGENT)

    def normalised(self) -> Self:
        """The same problem with its rewards mapped onto [0, 1]."""
        low, high = self.reward_range
        rewards = (self.given_rewards - low) / (high - low)
        return replace(self, given_rewards=rewards, reward_range=(0.0, 1.0))
