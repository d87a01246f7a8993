"""The rewards that matter, so that a penalty which no good policy pays sets no tolerance.

The rewards below the first drop that the extended plan avoids are penalties, and the span of the
others is the scale of the problem.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.planning.extended import extended_value_iteration
from exact_ucrl.planning.penalties import DEPTH, drops
from exact_ucrl.sets.l1.ball import L1Set

_UNPAID = 1e-9  # of the scale: what the penalties may cost a plan that counts as avoiding them


class RewardScale(NamedTuple):
    """Rewards below `least` are penalties. `span` is that of the others, and 0 if all are equal.

    Raising a reward lowers no value. So a search may raise the penalties to `floor`, which keeps
    its rounding small, and its upper bound still holds.
    """

    least: float
    span: float
    floor: float = -np.inf

    @property
    def has_penalties(self) -> bool:
        return self.floor > -np.inf

    def to_unit(self, rewards: FloatArray) -> FloatArray:
        """The rewards that matter mapped into [0, 1], and the penalties, raised, below them."""
        return (np.maximum(rewards, self.floor) - self.least) / (self.span or 1.0)


def reward_scale(
    confidence: L1Set,
    rewards: FloatArray,
    horizon: int,
    weights: FloatArray,
    terminal: FloatArray | None = None,
) -> RewardScale:
    """The scale of rewards[s, a] or rewards[h, s, a], and of any terminal values.

    `weights` is the start distribution.
    """

    def extended_value(scale: RewardScale, factor: float) -> float:
        """In unit rewards, with the raised penalties multiplied by `factor`."""

        def unit(table: FloatArray) -> FloatArray:
            return scale.to_unit(table) * np.where(table < scale.least, factor, 1)

        last = None if terminal is None else unit(terminal)
        plan = extended_value_iteration(confidence, unit(rewards), horizon, terminal_values=last)
        return float(weights @ plan.values[0])

    paid = rewards[..., confidence.available]
    if terminal is not None:
        paid = np.append(paid, terminal)
    lowest = float(paid.min())  # there is no drop among rewards of at least 0
    for least, span in drops(paid, horizon) if lowest < 0 else ():
        scale = RewardScale(least, span, least - DEPTH * horizon * span)
        # The value is convex in the penalties: if doubling them costs nothing, none is paid.
        if extended_value(scale, 1) - extended_value(scale, 2) <= _UNPAID:
            return scale
    return RewardScale(lowest, float(paid.max()) - lowest)
