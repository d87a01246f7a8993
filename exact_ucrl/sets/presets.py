"""The one table of confidence sets by name: each is a family of sets and a width from counts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import BoolArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.sets import growing, widths
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.box.chernoff import ChernoffSet
from exact_ucrl.sets.box.interval import IntervalSet
from exact_ucrl.sets.kl.ball import KLSet
from exact_ucrl.sets.l1.ball import L1Set


@dataclass(frozen=True)
class Preset:
    """`informs(visits, S, A, δ)`: do that many visits keep mass on the next states seen?"""

    name: str
    title: str
    set_class: Any
    family: str  # what a kernel, an audit or a certificate depends on: see `family_of`
    new_growing: Callable[..., Any]
    informs: Callable[[Any, int, int, float], Any]
    needs_support: bool = False
    dense_only: bool = False  # an agent keeps S numbers for each row, whatever its counts

    def _support(self, support: Table) -> dict[str, Any]:
        if self.needs_support and support is None:
            raise InputError(f"the set {self.name!r} needs to know which transitions are possible")
        return {"support": support} if self.needs_support else {}

    def from_counts(
        self,
        counts: Table,
        delta: float = 0.05,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
        scale: float = 1.0,
        support: Table = None,
    ) -> ConfidenceSet:
        """The set from a table of counts. Only a preset that needs the support reads it."""
        arguments = counts, delta, available, known, scale
        return self.set_class.from_counts(*arguments, **self._support(support))

    def growing(
        self, counts: Any, learned: BoolArray, delta: float, scale: float, support: Table = None
    ) -> Any:
        """The same set as one of `sets.growing`, around counts that have no visit yet."""
        rule = counts.states, len(learned) // counts.states, float(delta), float(scale)
        return self.new_growing(counts, learned, rule, **self._support(support))


PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            "l1",
            "L1 balls",
            L1Set,
            "l1",
            growing.l1_balls,
            lambda *sizes: widths.l1_radius(*sizes) < 2,
        ),
        Preset(
            "bernstein",
            "UCRL2B's Bernstein intervals",
            IntervalSet,
            "interval",
            growing.boxes,
            lambda *sizes: widths.bernstein_width(0.0, *sizes) < 1,
            dense_only=True,
        ),
        Preset(
            "chernoff",
            "Chernoff intervals",
            ChernoffSet,
            "interval",
            partial(growing.boxes, chernoff=True),
            lambda u, s, a, delta: widths.chernoff_divergence(u, s * s * a, delta) < 2,
            dense_only=True,
        ),
        # No finite KL ball is the whole simplex, so this asks that Pinsker's L1 radius be below 2.
        Preset(
            "kl",
            "KL balls",
            KLSet,
            "kl",
            growing.kl_balls,
            lambda *sizes: widths.kl_radius(*sizes) < 2,
        ),
        # A pair is restricted before any visit; this is when a ball on two next states shrinks.
        Preset(
            "support",
            "L1 balls on the given support",
            L1Set,
            "support",
            growing.supported_balls,
            lambda u, s, a, delta: widths.l1_radius(u, 2, s * a / 2, delta) < 2,
            needs_support=True,
            dense_only=True,
        ),
    )
}


def preset_of(confidence: Any) -> Preset:
    """The preset with this name, or the first with this class."""
    if isinstance(confidence, Preset):
        return confidence
    if not isinstance(confidence, type):
        return PRESETS[validation.choice(confidence, PRESETS, "confidence")]
    for preset in PRESETS.values():
        if preset.set_class is confidence:
            return preset
    classes = dict.fromkeys(preset.set_class.__name__ for preset in PRESETS.values())
    raise InputError(f"confidence is {confidence.__name__}, not one of {', '.join(classes)}")


def family_of(confidence: Any) -> str | None:
    """A set's family: "l1", "support", "interval" or "kl". It is None for any other set.

    It goes by exact type, since a user's subclass may be another set, of which no proof speaks.
    """
    supported = isinstance(confidence, L1Set) and confidence._support is not None
    for preset in PRESETS.values():
        if preset.set_class is type(confidence) and preset.needs_support == supported:
            return preset.family
    return None
