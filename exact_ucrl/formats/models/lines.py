"""From one line per transition to a model: what the readers of listed transitions share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core.validation import require_memory
from exact_ucrl.formats.tables.text import END, Label, quoted
from exact_ucrl.models.mdp import MDP

# People round: 0.333333 three times is a distribution, 0.33 is a mistake.
ROW_TOLERANCE = 1e-5
_DENSE_ENTRIES = 1 << 21
_BYTES_PER_PAIR = 100


def require_pairs(states: int, actions: int) -> None:
    """Refuse a model whose arrays of one entry per pair cannot fit."""
    require_memory(
        _BYTES_PER_PAIR * states * (actions + 1), f"{states:,} states with {actions:,} actions"
    )


def dense_if_small(rows: sp.csr_array) -> NDArray[Any] | sp.csr_array:
    """Rows s·A + a as an array [s, a, s'], unless that would be large and mostly zero."""
    pairs, states = rows.shape
    if pairs * states > max(_DENSE_ENTRIES, 3 * rows.nnz):
        return rows
    return rows.toarray().reshape(states, -1, states)


def with_end_state(
    target: IntArray, terminated: BoolArray, labels: list[Label]
) -> tuple[IntArray, list[Label]]:
    """The targets and the labels, once each line that is flagged leads to the end state."""
    if not terminated.any():
        return target, labels
    labels = labels if END in labels else [*labels, END]
    return np.where(terminated, labels.index(END), target), labels


@dataclass(frozen=True)
class Lines:
    """The numbered ends of each listed transition. `fail` complains about one of them.

    A state has the actions that its lines name. One with no lines absorbs, under action 0.
    """

    state: IntArray
    action: IntArray
    target: IntArray
    state_labels: Sequence[Label]
    action_labels: Sequence[Label]
    fail: Callable[[int, str], NoReturn]

    def __post_init__(self) -> None:
        require_pairs(*self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.state_labels), len(self.action_labels)

    @cached_property
    def pair(self) -> IntArray:
        return self.state * np.int64(self.shape[1]) + self.action

    def total(self, weights: FloatArray | None = None) -> NDArray[Any]:
        """The sum over each pair's lines, as [s, a]."""
        return np.bincount(self.pair, weights, self.shape[0] * self.shape[1]).reshape(self.shape)

    def mean(self, values: FloatArray, probability: FloatArray) -> NDArray[Any]:
        """Each pair's expected value, as [s, a]. Free of rounding where its lines agree."""
        base = np.zeros(self.shape)
        possible = probability > 0
        base.ravel()[self.pair[possible]] = values[possible]
        differs = values != base.ravel()[self.pair]
        return np.where(self.total(differs) > 0, self.total(probability * values), base)

    @cached_property
    def known(self) -> BoolArray:
        known = np.zeros(self.shape, bool)
        known[:, 0] = ~self.total().any(axis=1)
        return known

    @cached_property
    def available(self) -> BoolArray:
        return self.known | (self.total() > 0)

    def require_sums(self, good: BoolArray, sums: FloatArray, what: str) -> None:
        """Refuse the first pair that is not `good`, at its first line. `what` takes its sum."""
        if not (fine := good.ravel()[self.pair]).all():
            line = int(fine.argmin())
            s, a = self.state[line], self.action[line]
            pair = f"state {quoted(self.state_labels[s])}, action {quoted(self.action_labels[a])}"
            self.fail(line, what.format(pair=pair, sum=f"{sums[s, a]:.10g}"))

    def rows(self, entries: FloatArray) -> sp.csr_array:
        """Rows s·A + a. Repeated lines add."""
        states, actions = self.shape
        absorbing = np.flatnonzero(self.known[:, 0])
        where = np.r_[self.pair, absorbing * actions], np.r_[self.target, absorbing]
        entries = np.r_[entries, np.ones(len(absorbing))]
        rows = sp.csr_array((entries, where), shape=(states * actions, states))
        rows.eliminate_zeros()
        return rows

    def normalised(self, probability: FloatArray, hint: str = "") -> FloatArray:
        """Each line's probability divided by its pair's sum, which must be close to 1."""
        sums = self.total(probability)
        close = np.abs(sums - 1) <= ROW_TOLERANCE * (1 + 1e-9)
        self.require_sums(close, sums, "the probabilities of {pair} sum to {sum}, not 1" + hint)
        return probability / sums.ravel()[self.pair]

    def model(
        self, probability: FloatArray, rewards: FloatArray, horizon: int, **fields: Any
    ) -> MDP:
        """The model with these normalised probabilities, rewards[s, a] and `MDP`'s `fields`."""
        return MDP(
            dense_if_small(self.rows(probability)),
            rewards,
            horizon,
            available=self.available,
            known=self.known & (rewards == 0),
            state_labels=self.state_labels,
            action_labels=self.action_labels,
            **fields,
        )
