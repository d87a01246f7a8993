"""What one check found, and the three ways to find it: exactly, in floats, by counting runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from exact_ucrl.inequalities.ranges import Model
from exact_ucrl.inequalities.real import TooClose, real

Status = Literal["holds", "refuted", "unrefuted", "undecided", "measured", "vacuous", "skipped"]

PROOF = "proof"
PROVER_EXAMPLE = "counterexample from the prover"
FINITE_RANGE = "exact on a finite range"
FLOAT_RANGE = "floats on a finite range"
PROBABILITY = "exact probability"
RANDOM_SEARCH = "random search"
SIMULATION = "simulation with a confidence interval"
COUNTEREXAMPLE = "counterexample"
GROWTH = "measured growth"

CONFIDENCE = 0.99
ROUNDING = 1e-9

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
        elif self.evidence in (SIMULATION, GROWTH) or self.slack is None:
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


def judge(
    cases: Iterable[Case], evidence: str, scope: str, equal: bool = False, tolerance: Any = 0
) -> Finding:
    """Decide every case in rationals or intervals, stopping at the first counterexample.

    Sides that are equal and irrational cannot be told apart: without a `tolerance` they leave
    the finding undecided.
    """
    finding = Finding("undecided", evidence, scope, note="no point was checked")
    least, count, rational = (3, 0.0), 0, True
    for where, left, right in cases:
        count += 1
        left, right = real(left), real(right)
        slack = -abs(right - left) if equal else right - left
        rational &= slack.is_rational
        try:
            rank = 2 if (slack + tolerance if tolerance else slack).sign() >= 0 else 0
        except TooClose:
            rank = 1
        if (key := (rank, slack.approximate())) < least:
            least = key
            finding = Finding(
                ("refuted", "undecided", "holds")[rank],
                evidence,
                scope,
                left=left.approximate(),
                right=right.approximate(),
                slack=key[1],
                where=where,
                note=TOO_CLOSE if rank == 1 else "",
            )
        if rank == 0:
            break
    return replace(finding, cases=count, arithmetic="rationals" if rational else "intervals")


def judge_floats(
    cases: Iterable[Case],
    evidence: str,
    scope: str,
    equal: bool = False,
    tolerance: float = ROUNDING,
) -> Finding:
    """Like `judge`, for sides that are floats or arrays of them, allowing `tolerance`."""
    finding, count = Finding("undecided", evidence, scope, note="no point was checked"), 0
    for where, *sides in cases:
        left, right = np.broadcast_arrays(*sides)
        if not left.size:
            continue
        count += left.size
        slack = -np.abs(right - left) if equal else right - left
        index = np.unravel_index(np.argmin(slack), left.shape)
        # argmin finds a NaN first, and both comparisons are written so that a NaN fails.
        if finding.slack is None or not slack[index] >= finding.slack:
            finding = Finding(
                "holds" if slack[index] >= -tolerance else "refuted",
                evidence,
                scope,
                left=float(left[index]),
                right=float(right[index]),
                slack=float(slack[index]) + 0.0,
                where={name: _at(value, index, left.shape) for name, value in where.items()},
            )
        if not finding.holds:
            break
    return replace(
        finding, cases=count, arithmetic=f"floats, to {tolerance:.1g}" if tolerance else "floats"
    )


def _at(value: Any, index: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    """An array in a point labels the entries of the two sides."""
    return np.broadcast_to(value, shape)[index].item() if isinstance(value, np.ndarray) else value


def judge_runs(failed: Iterable[Any], budget: float, scope: str, where: Mapping) -> Finding:
    """Decide "fails with probability at most `budget`" from independent runs.

    Each end of the Clopper–Pearson interval is one-sided at CONFIDENCE. The claim holds only if
    the whole interval is within the budget, and is refuted only if all of it is beyond.
    """
    from scipy.special import betaincinv

    outcomes = [bool(outcome) for outcome in failed]
    runs, failures = len(outcomes), sum(outcomes)
    low = betaincinv(failures, runs - failures + 1, 1 - CONFIDENCE) if failures else 0.0
    high = betaincinv(failures + 1, runs - failures, CONFIDENCE) if failures < runs else 1.0
    return Finding(
        "holds" if high <= budget else "refuted" if low > budget else "undecided",
        SIMULATION,
        scope,
        cases=runs,
        left=float(high),
        right=budget,
        slack=float(budget - high),
        where=where,
        note=f"{failures} of {runs} runs failed; the failure probability is in "
        f"[{low:.3g}, {high:.3g}], each end at {CONFIDENCE:.0%} confidence",
    )
