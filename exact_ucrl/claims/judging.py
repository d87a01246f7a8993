"""The three ways to test a claim: exactly, in floats, and by counting runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from exact_ucrl.inequalities.findings import MEASURED, TOO_CLOSE, Case, Finding
from exact_ucrl.inequalities.real import TooClose, real

PROBABILITY = "exact probability"
COUNTEREXAMPLE = "counterexample"
SIMULATION, GROWTH = MEASURED

CONFIDENCE = 0.99
ROUNDING = 1e-9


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
