"""Interval MDPs: the exports of PRISM and Storm, with `[lower,upper]` for each probability."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.export import Export
from exact_ucrl.formats.models.lines import ROW_TOLERANCE, dense_if_small
from exact_ucrl.formats.models.load import read_export
from exact_ucrl.formats.models.sources import parse_source
from exact_ucrl.formats.tables.text import Label
from exact_ucrl.sets.box.interval import IntervalSet


@dataclass(frozen=True, eq=False)
class IntervalMDP:
    """A model with an interval for each probability, as `load_interval_mdp` returns it.

    Attributes
    ----------
    confidence, rewards
        The intervals and rewards[s, a], which go to any planner.
    start
        The start distribution.
    state_labels
        The states' names, or else their numbers.
    marked
        The states of each of the file's labels, such as a goal for `reachability`.
    """

    confidence: IntervalSet
    rewards: FloatArray
    start: FloatArray
    state_labels: Sequence[Label]
    marked: Mapping[str, IntArray]

    def __repr__(self) -> str:
        states, actions = self.rewards.shape
        return f"IntervalMDP(states={states}, actions={actions}, marked={list(self.marked)})"


def _bounds(export: Export) -> tuple[FloatArray, FloatArray]:
    """Each line's bounds. Those that miss a total of 1 by a person's rounding are scaled to it."""
    lines, table = export.lines, export.table
    roles = ["probability"] * 2 if "probability" in table else ["lower", "upper"]
    lower, upper = map(table.numbers, roles)
    if not (ordered := (lower >= 0) & (lower <= upper) & (upper <= 1)).all():
        line = int(ordered.argmin())
        lines.fail(line, f"[{lower[line]:g},{upper[line]:g}] is not an interval within [0,1]")
    least, most = lines.total(lower), lines.total(upper)
    lines.require_sums(least <= 1 + ROW_TOLERANCE, least, "the lower bounds of {pair} sum to {sum}")
    lines.require_sums(most >= 1 - ROW_TOLERANCE, most, "the upper bounds of {pair} sum to {sum}")
    mass = np.clip(1, least, most).ravel()[lines.pair]
    return lower / mass, upper / mass


def _rewards(export: Export, lower: FloatArray, upper: FloatArray) -> FloatArray:
    """rewards[s, a], which exist only if no choice of probabilities changes them."""
    lines = export.lines
    if export.line_rewards is None:
        return export.rewards(lower)
    free = lower < upper
    example = np.zeros(lines.shape)
    example.flat[lines.pair[free]] = export.line_rewards[free]
    if (varies := free & (export.line_rewards != example.flat[lines.pair])).any():
        lines.fail(
            int(varies.argmax()),
            "the reward depends on the next state, whose probability is an interval; "
            "planners need one reward for each state and action",
        )
    room = lines.total(upper - lower)
    filled = np.divide(1 - lines.total(lower), room, out=np.zeros(lines.shape), where=room > 0)
    return export.rewards(lower + filled.ravel()[lines.pair] * (upper - lower))


def load_interval_mdp(
    path: str | os.PathLike[str], *, reward_structure: int | str | None = None
) -> IntervalMDP:
    """Read a model with `[lower,upper]` in place of probabilities, as PRISM or Storm exports it.

    A next state that is not listed has probability 0.

    Parameters
    ----------
    path : str or path
        A `.tra` file, which is read with the files beside it, or a `.pexp` or `.drn` file.
    reward_structure : int or str, optional
        The number, from 1, or the name of one of several reward structures.
    """
    source = parse_source(path)
    if source.kind not in ("prism", "drn"):
        raise InputError(f"an interval MDP is a .tra, .pexp or .drn file, not {path}")
    if source.options.keys() - {"reward_structure"} or (source.options and reward_structure):
        raise InputError(f"{path}: the one option is reward_structure, given once")
    export = read_export(source, source.options.get("reward_structure", reward_structure))
    lines = export.lines
    lower, upper = _bounds(export)
    low, high = lines.rows(lower), lines.rows(upper)
    np.minimum(high.data, 1, out=high.data)  # repeated lines have added
    high = dense_if_small(high)
    confidence = IntervalSet(
        low if sp.issparse(high) else low.toarray().reshape(high.shape),
        high,
        available=lines.available,
        known=lines.known,
    )
    start = validation.start_distribution(export.initial, lines.shape[0])
    rewards = _rewards(export, lower, upper)
    return IntervalMDP(confidence, rewards, start, lines.state_labels, export.marked)
