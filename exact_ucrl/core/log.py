"""A log of transitions, reduced to what planning needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray


class Outcomes(NamedTuple):
    """Where each pair led and what it paid, as sparse rows s·A + a.

    With S states, a target t < S is a state, S + t means "state t, or else the end", and 2S is a
    next state that the log has lost. The rewards of an entry have a mean and a standard deviation.
    """

    starts: IntArray
    targets: IntArray
    counts: IntArray
    means: FloatArray
    deviations: FloatArray


class Episodes(NamedTuple):
    """Episode i earns `rewards[firsts[i]:][:lengths[i]]`, and has then `terminated` or not."""

    rewards: FloatArray
    firsts: IntArray
    lengths: IntArray
    terminated: BoolArray


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """The transitions of a log, as `load_counts` returns them.

    After the states of the log come those that it does not show, and last the end state, if
    episodes can end. A reward is NaN where the log, or the user's table, has none.

    Attributes
    ----------
    counts
        N[s, a, s'], or sparse rows s·A + a if that would be large. A row that may be a termination
        is counted as the move that it names.
    visits, mean_rewards
        The number of samples of each pair [s, a], and their mean reward.
    settled, unsettled
        How many samples of each pair have a known outcome, and how many do not.
    available, known
        The actions that each state has, and the rows of the end state.
    state_labels, action_labels
        The labels, in the order in which all arrays are indexed.
    initial
        The share of the episodes that start in each state, or else the first row's state.
    episodes
        The number of episodes, or None if the rows do not show where they start.
    notes
        A sentence for each kind of row whose outcome is not known, with what would settle it.
    doubts
        By the name of its option, a request for each thing that a guarantee still needs.
    assumptions
        By name, how the rows were read.
    """

    counts: IntArray | sp.csr_array
    outcomes: Outcomes
    visits: IntArray
    unsettled: IntArray
    mean_rewards: FloatArray
    available: BoolArray
    known: BoolArray
    state_labels: Sequence[int | str]
    action_labels: Sequence[int | str]
    given_rewards: FloatArray
    support: sp.csr_array | None  # the possible transitions, if the user gave them
    rewards_seen: tuple[float, float] | None
    initial: FloatArray
    episodes: int | None
    starts: IntArray | None  # for each state, the episodes that start in it after another's end
    returns: Episodes | None
    rows: int
    states_seen: int
    actions_seen: int
    weighted: bool  # a row stands for several steps, and its reward is their mean
    marks_ends: bool  # if not, a state that is never left may be one where an episode ends
    notes: Sequence[str]
    doubts: Mapping[str, str]
    assumptions: Mapping[str, str]

    @property
    def settled(self) -> IntArray:
        return self.visits - self.unsettled

    @property
    def pairs_seen(self) -> int:
        return int(np.count_nonzero(self.visits))

    @property
    def has_end(self) -> bool:
        return bool(self.known.any())

    @property
    def own_states(self) -> int:
        """The number of states without the end."""
        return len(self.state_labels) - self.has_end

    @property
    def learned(self) -> BoolArray:
        """The pairs [s, a] that exist and are not those of the end state."""
        return self.available & ~self.known

    def __repr__(self) -> str:
        return (
            f"Log(rows={self.rows}, states_seen={self.states_seen}, "
            f"actions_seen={self.actions_seen}, episodes={self.episodes})"
        )
