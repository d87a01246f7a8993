"""The chain on one model, at several sample sizes or on the counts of a log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from exact_ucrl.compiled.arrays import Table
from exact_ucrl.core import validation
from exact_ucrl.models.mdp import MDP, sample_counts
from exact_ucrl.planning.chain.check import relaxation_chain
from exact_ucrl.planning.chain.result import Chain
from exact_ucrl.planning.known import backward_induction
from exact_ucrl.planning.penalties import ucbvi_range
from exact_ucrl.planning.ucbvi import bonus, clips
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.widths import l1_radius


@dataclass(frozen=True, eq=False)
class Sweep:
    """The sets of one model, each with its number of draws from a pair, or None for a log.

    Unless `is_true`, the model gives only the rewards, the horizon and the labels.
    """

    name: str
    mdp: MDP
    is_true: bool
    start: ArrayLike
    delta: float
    seed: int
    samples: Sequence[int | None]
    sets: Sequence[L1Set]
    notes: Sequence[str] = ()

    @property
    def truth(self) -> MDP | None:
        return self.mdp if self.is_true else None

    @property
    def reward_range(self) -> tuple[float, float]:
        return reward_range(self.mdp)

    def problem_name(self, at: int) -> str:
        samples = self.samples[at]
        if samples is None:
            return f"{self.name} with the log" if self.is_true else self.name
        return f"{self.name} with {samples:,} {'sample' if samples == 1 else 'samples'} a pair"

    def chains(self, **options: Any) -> list[Chain]:
        """Check the chain of each set. `options` go to `relaxation_chain`."""
        problem = self.mdp.rewards, self.mdp.horizon, self.truth, self.start
        options |= {"reward_range": self.reward_range, "seed": self.seed}
        options["terminal_values"] = self.mdp.terminal_values
        return [relaxation_chain(confidence, *problem, **options) for confidence in self.sets]


def reward_range(mdp: MDP) -> tuple[float, float]:
    """The model's own range for UCBVI, or the chain's default if the model took its default."""
    is_default = mdp.reward_range == validation.range_of_rewards(mdp.rewards[..., mdp.available])
    given = None if is_default else mdp.reward_range
    return ucbvi_range(mdp.rewards, mdp.available, mdp.horizon, given)


def default_samples(mdp: MDP, delta: float) -> list[int]:
    """Five powers of ten: from the whole simplex, to where UCBVI is well below its clip."""
    rows_a_state = mdp.actions * (mdp.horizon if mdp.staged else 1)
    radii = l1_radius(10.0 ** np.arange(16), mdp.states, rows_a_state, delta)
    first = max(0, int((radii >= 2).sum()) - 1)
    problem = mdp.horizon, *reward_range(mdp), mdp.terminal_values
    room = clips(*problem)[0] - backward_induction(mdp).values[0] @ mdp.start
    bonuses = mdp.horizon * bonus(radii, *problem)
    last = min(12, int((bonuses > 0.05 * room).sum()))
    return sorted({10 ** round(power) for power in np.linspace(first, last, 5)})


def set_from_counts(mdp: MDP, counts: Table, delta: float) -> L1Set:
    is_thin = isinstance(counts, np.ndarray) and not mdp.staged and mdp.states > 128
    if is_thin and counts.astype(bool).mean() < 0.05:
        counts = sparse.csr_array(counts.reshape(-1, mdp.states))  # far quicker to check
    return cast(L1Set, mdp.confidence_set(counts, delta))


def sampled(name: str, mdp: MDP, samples: Sequence[int], delta: float, seed: int) -> Sweep:
    """The sets from counts drawn at each size, or at the default sizes if there are none."""
    samples = samples or default_samples(mdp, delta)
    sets = [set_from_counts(mdp, sample_counts(mdp, size, seed), delta) for size in samples]
    return Sweep(name, mdp, True, mdp.initial, delta, seed, samples, sets)
