"""What one check found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from exact_ucrl.inequalities.ranges import Model

Status = Literal["holds", "refuted", "unrefuted", "undecided", "measured", "vacuous", "skipped"]

PROOF = "proof"
PROVER_EXAMPLE = "counterexample from the prover"
FINITE_RANGE = "exact on a finite range"
FLOAT_RANGE = "floats on a finite range"
RANDOM_SEARCH = "random search"
MEASURED = "simulation with a confidence interval", "measured growth"
"""Evidence for which the note says more than a margin would."""

TOO_CLOSE = "two numbers are too close to order at this point; if they are equal, allow a tolerance"

Case = tuple[Mapping[str, Any], Any, Any]
"""A point, the left side there and the right side there."""


@dataclass(frozen=True, repr=False)
class Finding:
    """The result of checking left ≤ right. It is true only if the inequality holds.

    Attributes
    ----------
    status : str
        From `check_inequality`: "holds", "refuted", "unrefuted" or "undecided".
    evidence, arithmetic : str
        How that was shown, such as "proof" or "random search", and in which numbers.
    scope : str
        The ranges, as they were understood.
    cases : int
        The number of points that were evaluated.
    where : dict
        The counterexample if there is one, and otherwise the tightest point seen.
    left, right, slack : float or None
        The sides there, and right − left. They are rounded after `status` was decided.
    note : str
        Anything else, such as why there is no proof.
    floats : dict
        By name, the number that each stored float was read as. The verdict is about those.
    proved_up_to : dict
        Short of a proof for every size: the largest sizes that are proved, with all below them.
    """

    status: Status
    evidence: str
    scope: str
    arithmetic: str = "floats"
    cases: int = 0
    left: float | None = None
    right: float | None = None
    slack: float | None = None
    where: Mapping[str, Any] = field(default_factory=dict)
    note: str = ""
    floats: Mapping[str, str] = field(default_factory=dict)
    proved_up_to: Mapping[str, int] = field(default_factory=dict)

    @property
    def holds(self) -> bool:
        return self.status == "holds"

    @property
    def passed(self) -> bool:
        """Whether it holds, or at least survived a search."""
        return self.status in ("holds", "unrefuted")

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        lines = [f"{self.status}: {self.summary}"]
        if self.scope:
            lines.append(f"range: {self.scope}")
        if self.floats:
            lines.append(f"floats were read as: {self._readings}")
        return "\n  ".join(lines)

    def __repr__(self) -> str:
        readings = f"; with {self._readings}" if self.floats else ""
        return f"<Finding {self.status}: {self.summary}{readings}>"

    @property
    def _readings(self) -> str:
        return "; ".join(f"{name} = {text}" for name, text in self.floats.items())

    @property
    def summary(self) -> str:
        """The kind of evidence and what it came to, in one line."""
        parts = [] if self.evidence == "none" else [self.evidence]
        if self.status == "unrefuted":
            parts = [f"no counterexample among {self.cases:,} points, and no proof"]
        point = ", ".join(f"{name}={_text(value)}" for name, value in self.where.items())
        if self.evidence == PROOF:
            parts = ["proved for every point of the range", self.note]
        elif self.slack is None or self.evidence in MEASURED:
            parts += [self.note, point]
        elif self.status == "refuted":
            sides = f"left {self.left:.6g}, right {self.right:.6g}"
            parts += [f"{sides}, off by {-self.slack:.3g} at {point}"]
        else:
            extreme = "tightest with" if self.status == "unrefuted" else "smallest"
            margin = f"{extreme} margin {self.slack:.3g}"
            if self.passed and self.slack < 0:
                margin = f"off by {-self.slack:.3g} at most, within the tolerance,"
            parts += [f"{margin} at {point}", self.note]
        return "; ".join(filter(None, parts))


def _text(value: Any) -> str:
    if isinstance(value, Model):
        arrays = value.transitions.tolist(), value.rewards.tolist()
        return "(horizon {}, transitions {}, rewards {})".format(value.horizon, *map(_text, arrays))
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, int | Fraction) and value and not 1e-20 < abs(Fraction(value)) <= 1e20:
        return f"{(Decimal(value.numerator) / value.denominator).normalize():.12g}"
    return f"{value:.15g}" if isinstance(value, float) else str(value)
