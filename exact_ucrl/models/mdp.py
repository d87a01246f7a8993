"""A finite-horizon MDP, and samples from it."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import (
    RepeatedRows,
    as_given,
    as_table,
    is_sparse,
    is_staged,
    pair_shape,
    repeat,
    store_rows,
)

if TYPE_CHECKING:
    from exact_ucrl.sets.base import ConfidenceSet


def reward_table(
    rewards: ArrayLike, available: BoolArray, horizon: int | None = None
) -> FloatArray:
    """Finite rewards[s, a], or with a horizon also rewards[h, s, a].

    What was given for a missing action is ignored, and becomes 0.
    """
    given, pairs = validation.numeric(rewards, "rewards"), available.shape
    if given.shape != pairs:
        if horizon is None or given.shape != (horizon, *pairs):
            by_step = "" if horizon is None else f" or {(horizon, *pairs)}"
            raise InputError(f"rewards has shape {given.shape}, not {pairs}{by_step}")
        if given.strides[0] == 0:
            return np.broadcast_to(reward_table(given[0], available), given.shape)
    return validation.finite(np.where(available, given, 0), "rewards", validation.MAX_REWARD)


def stored_steps(table: NDArray[Any]) -> NDArray[Any]:
    """A table [s, a] or [h, s, a] as [h, s, a], with one step if all are the same in memory."""
    if table.ndim == 2:
        return table[None]
    return table[:1] if table.strides[0] == 0 else table


class MDP:
    """A tabular MDP with a horizon. It keeps copies of its inputs, and its arrays are read-only.

    Parameters
    ----------
    transitions
        P[s, a, s'], or a scipy.sparse matrix with row s·A + a.
    rewards
        r[s, a], or r[s, a, s'], which enters as its expectation.
    horizon
        The number H of steps in an episode.
    initial
        A state or a distribution over states. `.start` is always the distribution.
    available
        available[s, a] marks the actions that each state has. The other rows are ignored.
    known
        known[s, a] marks the rows that need no learning. Each is a self-loop, as in an end state.
    reward_range
        The interval that the lecture's bonuses and bounds map onto [0, 1].
    state_labels, action_labels
        Names for files and reports.
    staged
        Whether the model may differ from step to step. Then `transitions` is P[h, s, a, s'] or H
        sparse matrices, listed or stacked, and `rewards` is r[h, s, a] or r[h, s, a, s']. A step
        axis that is left out, or made by `np.broadcast_to`, is stored once. `.transitions` and
        `.rewards` always have the step as their first axis.
    terminal_values
        v[s], the worth of being in state s when the episode ends, after step H − 1. By default 0.
    marked
        Named sets of states, such as a file's labels: `{"goal": [4, 5]}`. `.marked` has each as a
        sorted array.

    Examples
    --------
    >>> stay = [[[1, 0]], [[0, 1]]]
    >>> MDP(stay, [[0], [1]], horizon=3)
    MDP(states=2, actions=1, horizon=3)
    >>> MDP(stay, [[[0], [1]], [[5], [0]]], horizon=2, staged=True).stage(1).rewards.tolist()
    [[5.0], [0.0]]
    """

    def __init__(
        self,
        transitions: Table,
        rewards: ArrayLike,
        horizon: int,
        initial: ArrayLike = 0,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
        reward_range: tuple[float, float] | None = None,
        state_labels: Sequence[Any] | None = None,
        action_labels: Sequence[Any] | None = None,
        staged: bool = False,
        terminal_values: ArrayLike | None = None,
        marked: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        table = as_table(transitions, "transitions")
        self.staged = bool(staged)
        self.horizon = validation.whole(horizon, "horizon")
        if staged and is_sparse(table):
            table = _split_steps(table, validation.numeric(rewards, "rewards").shape, self.horizon)
        self.states, self.actions = shape = pair_shape(table, "transitions", self.staged)
        steps = self.horizon if staged else 1
        validation.require_memory((63 + steps) * shape[0] * shape[1], f"{self.states:,} states")
        if staged:
            table = table if is_staged(table) else repeat(table, steps, "transitions")
            require_steps("transitions", table.shape[0], steps)
        self.available, self.known = validation.marks(shape, available, known)
        missing = None if available is None else np.tile(~self.available.ravel(), steps)
        self.rows = store_rows(table, "transitions", missing)
        self.rewards = validation.frozen(self._reward_table(rewards))
        earned = stored_steps(self.rewards)
        if available is not None:
            earned = earned[:, self.available]
        low, high = validation.range_of_rewards(earned, reward_range)
        self.reward_range = float(low), float(high)
        self.terminal_values = validation.terminal_values(terminal_values, self.states)
        self.start = validation.frozen(
            validation.start_distribution(initial, self.states, "initial")
        )
        self.initial = int(self.start.argmax()) if np.ndim(initial) == 0 else self.start
        self.state_labels = _labels(state_labels, self.states, "state_labels")
        self.action_labels = _labels(action_labels, self.actions, "action_labels")
        self.marked = _marked(marked, self.states)
        if known is not None:
            self._check_known()

    def _reward_table(self, rewards: ArrayLike) -> FloatArray:
        given, pairs = validation.numeric(rewards, "rewards"), self.available.shape
        by_step = (self.horizon, *pairs)
        if given.shape == (*(by_step if self.staged else pairs), self.states):
            given = np.where(self.available[:, :, None], given, 0)
            given = validation.finite(given, "rewards", validation.MAX_REWARD)
            weighted = self.rows.dense().reshape(given.shape) * given
            given = np.clip(weighted.sum(axis=-1), given.min(axis=-1), given.max(axis=-1))
        if self.staged:
            return np.broadcast_to(reward_table(given, self.available, self.horizon), by_step)
        if given.shape[:3] == by_step:
            raise InputError(
                f"rewards has shape {given.shape}, not {pairs}; "
                "for rewards that depend on the step, pass staged=True"
            )
        return reward_table(given, self.available)

    def _check_known(self) -> None:
        stored = self.rows.once if isinstance(self.rows, RepeatedRows) else self.rows
        marked = np.tile((self.known & self.available).ravel(), stored.count // self.known.size)
        if len(rows := np.flatnonzero(marked)):
            chosen, pairs = stored.select(rows).probabilities(), rows % self.known.size
            stays = chosen[np.arange(len(rows)), pairs // self.actions]
            for at in np.flatnonzero(stays != 1)[:1]:
                place = validation.entry("known", divmod(pairs[at], self.actions))
                raise InputError(f"{place} is true, but that row is not a self-loop")

    @cached_property
    def transitions(self) -> Any:
        """P, dense or sparse as it was given."""
        table = self.rows.table()
        return table if self.rows.sparse else table.reshape(*self.rewards.shape, self.states)

    def stage(self, step: int) -> Self:
        """The model that has this step's transitions and rewards at every step."""
        step = validation.whole(step, "step", 0, self.horizon - 1)
        if not self.staged:
            return self
        part = copy.copy(self)
        vars(part).pop("transitions", None)
        part.staged, part.rows, part.rewards = False, self.rows.stage(step), self.rewards[step]
        return part

    def confidence_set(
        self, counts: Table, delta: float = 0.05, confidence: str | type = "l1"
    ) -> "ConfidenceSet":
        """A set from counts, with this model's available actions and known rows.

        `confidence` is a preset's name or class, by default the lecture's L1 balls. The preset
        "support" keeps them to the transitions that this model has.
        Counts N[h, s, a, s'] give a staged set, with S·A·H rows in its union bound.
        """
        from exact_ucrl.sets.presets import preset_of

        table = as_table(counts, "counts")
        if (shape := pair_shape(table, "counts", staged=True)) != (self.states, self.actions):
            raise InputError(f"counts has (S, A) = {shape}, not {(self.states, self.actions)}")
        if is_staged(table):
            require_steps("counts", table.shape[0], self.horizon)
        elif self.staged and not isinstance(self.rows, RepeatedRows):
            raise InputError(f"counts has shape {table.shape}; a staged model needs N[h, s, a, s']")
        preset, support = preset_of(confidence), None
        if preset.needs_support:
            support = (self if is_staged(table) else self.stage(0)).transitions
        return preset.from_counts(table, delta, self.available, self.known, support=support)

    def state_named(self, text: str) -> int:
        """The index of the state whose label is written `text`."""
        for state, label in enumerate(self.state_labels):
            if str(label) == text.strip():
                return state
        first, last = self.state_labels[0], self.state_labels[-1]
        raise InputError(f"there is no state {text!r}; they run from {first!r} to {last!r}")

    def __repr__(self) -> str:
        sizes = f"states={self.states}, actions={self.actions}, horizon={self.horizon}"
        return f"MDP({sizes}{', staged=True' if self.staged else ''})"


def _split_steps(matrix: Any, rewards: tuple[int, ...], horizon: int) -> Any:
    """A sparse matrix with row (h·S + s)·A + a as its steps. Only the rewards' shape tells A."""
    pairs = rewards[:2] if len(rewards) == 2 else rewards[1:3]
    if len(pairs) < 2 or matrix.shape != (horizon * pairs[0] * pairs[1], pairs[0]):
        return matrix
    return as_table(as_given(matrix.tocsr(), (horizon, *pairs)), "transitions")


def require_steps(name: str, steps: int, horizon: int) -> None:
    if steps != horizon:
        raise InputError(f"{name} is staged for {steps} steps, but the horizon is {horizon}")


def require_mdp(mdp: Any, staged: bool = False) -> None:
    """Refuse anything but an MDP, and a staged one unless the caller says that it takes those."""
    if not isinstance(mdp, MDP):
        raise InputError(f"expected an MDP, such as load_mdp(name), not {type(mdp).__name__}")
    if mdp.staged and not staged:
        raise InputError(
            "the model is staged, but this needs one model for all steps; "
            "mdp.stage(h) is the model of step h"
        )


def _labels(labels: Sequence[Any] | None, count: int, name: str) -> Sequence[Any]:
    if labels is None:
        return range(count)
    if len(labels) != count:
        raise InputError(f"{name} has {len(labels)} entries, not {count}")
    if isinstance(labels, range):
        return labels
    listed = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return tuple(label.item() if isinstance(label, np.generic) else label for label in listed)


def _marked(marked: Mapping[str, ArrayLike] | None, states: int) -> dict[str, IntArray]:
    if marked is not None and not isinstance(marked, Mapping):
        raise InputError(f"marked must map names to states, not be a {type(marked).__name__}")
    found = {}
    for name, given in (marked or {}).items():
        place = f"marked[{name!r}]"
        listed = np.ravel(validation.numeric(given, place))
        if listed.dtype.kind == "b":
            listed = np.flatnonzero(validation.shaped(listed, (states,), place))
        wrong = ~np.isin(listed, np.arange(states))
        validation.refuse(wrong, listed, place, f"a state from 0 to {states - 1}")
        found[str(name)] = validation.frozen(np.unique(listed.astype(np.int64)))
    return found


def sample_counts(mdp: MDP, samples: int, seed: int = 0) -> Any:
    """N[s, a, s'] after `samples` draws from each pair that is available and not known.

    Each row is one multinomial draw, so the cost does not grow with `samples`. A sparse model gives
    sparse counts, equal to those of the same model stored densely.

    Parameters
    ----------
    mdp
        The model. A staged one gives N[h, s, a, s'], or a list of H sparse matrices.
    samples
        The number of draws from each pair, at each step if the model is staged.
    seed
        The seed of the draws.
    """
    require_mdp(mdp, staged=True)
    samples = validation.whole(samples, "samples", 0, validation.MAX_COUNT)
    generator = np.random.default_rng(validation.whole(seed, "seed", 0))
    model, learned = mdp.rows.probabilities(), (mdp.available & ~mdp.known).ravel()
    learned = np.tile(learned, mdp.rows.count // len(learned))
    if mdp.rows.sparse:
        drawn = _draw(model.data, np.diff(model.indptr), learned, samples, generator)
        counts = type(model)((drawn, model.indices, model.indptr), shape=model.shape)
        counts.eliminate_zeros()
    else:
        counts, possible = np.zeros(model.shape, dtype=np.int64), model > 0
        counts[possible] = _draw(model[possible], possible.sum(axis=1), learned, samples, generator)
    return as_given(counts, mdp.rewards.shape)


def _draw(
    chances: FloatArray, lengths: IntArray, learned: BoolArray, samples: int, generator: Any
) -> IntArray:
    """Counts for rows laid end to end. Without their zeros, rounding cannot land on one."""
    drawn, starts = np.zeros(len(chances), dtype=np.int64), lengths.cumsum() - lengths
    for length in sorted(set(lengths[learned].tolist())):
        places = starts[learned & (lengths == length), None] + np.arange(length)
        drawn[places] = generator.multinomial(samples, chances[places])
    return drawn
