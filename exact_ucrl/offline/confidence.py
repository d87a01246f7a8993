"""The confidence set that holds a log's true model, whatever the outcomes that it leaves open."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.log import Log
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.presets import Preset, preset_of
from exact_ucrl.sets.widths import l1_radius


def chosen_preset(log: Log, confidence: str | None) -> Preset:
    preset = preset_of(confidence or ("l1" if log.support is None else "support"))
    if preset.needs_support != (log.support is not None):
        raise InputError(
            "the set 'support', and no other, goes with --support (support= in Python)"
        )
    return preset


def _allowed(log: Log, support: sp.csr_array) -> FloatArray | sp.csr_array:
    """A pair that the support does not list may lead anywhere, and any pair may end an episode."""
    pairs, states = support.shape
    unlisted = np.diff(support.indptr) == 0
    size = 100 * states * int(unlisted.sum())
    validation.require_memory(size, "the pairs that the support leaves out")
    allowed = support + sp.csr_array(unlisted[:, None]) @ sp.csr_array(np.ones((1, states)))
    if log.has_end:
        last = np.arange(pairs), np.full(pairs, states - 1)
        allowed += sp.csr_array((np.ones(pairs), last), shape=allowed.shape)
    return allowed if sp.issparse(log.counts) else allowed.toarray().reshape(log.counts.shape)


def confidence_set(log: Log, preset: Preset, delta: float) -> ConfidenceSet:
    """The preset's set around the log's counts.

    If k of a pair's n rows are unsettled, its true sample is within 2k/n of the counts in L1 and
    has at least n − k rows, which the L1 ball allows for. Other sets take the pair as unvisited.
    """
    marks: dict[str, Any] = {"available": log.available, "known": log.known}
    counts, unsettled = log.counts, log.unsettled
    if unsettled.any() and preset.family == "l1":
        states, actions = unsettled.shape
        radius = l1_radius(log.settled, states, actions, delta)
        radius += 2 * unsettled / np.maximum(log.settled + unsettled, 1)
        radius = np.where(log.settled > 0, radius, np.maximum(radius, 2))
        return L1Set.from_counts(counts, delta, radius=lambda _: radius.ravel(), **marks)
    if unsettled.any():
        kept = (unsettled == 0).reshape(*counts.shape[:-1], 1)
        counts = sp.csr_array(counts * kept) if sp.issparse(counts) else counts * kept
    support = None if log.support is None else _allowed(log, log.support)
    return preset.from_counts(counts, delta, support=support, **marks)
