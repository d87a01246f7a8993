"""Prove or refute left ≤ right over given ranges."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from exact_ucrl.core import validation
from exact_ucrl.inequalities.findings import Finding
from exact_ucrl.inequalities.lemma import Lemma
from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.sizes import CheckOfSizes
from exact_ucrl.inequalities.statement import Statement
from exact_ucrl.inequalities.verdict import Check


def check_inequality(
    left: Callable[..., Any] | float,
    right: Callable[..., Any] | float,
    ranges: Mapping[str, Any],
    *,
    given: Callable[..., Any] | None = None,
    equal: bool = False,
    cases: int = 10_000,
    seed: int = 0,
    exact: bool = True,
    tolerance: float = 0,
    time_limit: float | None = 16,
) -> Finding:
    """Prove or refute that `left` ≤ `right` at every point of `ranges` that satisfies `given`.

    Parameters
    ----------
    left, right : function or number
        A function's parameters are named after keys of `ranges`. It may use arithmetic, `if`,
        `min`, `max`, `abs`, sums, and roots, logarithms and exponentials from
        `exact_ucrl.claims`, `math` or numpy. Arithmetic in its text is exact as written. Any other
        float is read by `real`, and listed in the finding's `floats`.
    ranges : dict
        For each name, an interval `(low, high)` whose ends are included and may be infinite, a
        `range`, a list, one number, a `Vector`, a `Simplex`, `Sequences` or `Models`.
    given : function, optional
        Keeps the points at which it is true. There must be one.
    equal : bool
        Check left = right.
    cases : int
        With at most this many points, all are checked. Otherwise this many are searched for a
        counterexample, unless a proof comes first.
    seed : int
        Of the search.
    exact : bool
        If false, the functions receive ints and floats and may call anything. Nothing is then
        proved, and a counterexample is as good as the floats.
    tolerance : float
        Is added to the right side.
    time_limit : float or None
        Seconds of processor time for the whole call, so other work on the machine does not count.

    Returns
    -------
    Finding
        Its `status` is "holds" (proved on the whole range), "refuted" (with a counterexample),
        "unrefuted" (searched, not proved) or "undecided" (some point could not be decided, or
        the functions in floats disagree with their exact reading).

    Examples
    --------
    >>> from math import inf, log
    >>> check_inequality(lambda x: log(1 + x), lambda x: x, {"x": (0, inf)}).status
    'holds'
    >>> check_inequality(lambda x: x, lambda x: x * x, {"x": (0, 2)}).status
    'refuted'
    """
    cases, seed = validation.whole(cases, "cases"), validation.whole(seed, "seed", 0)
    validation.time_limit(time_limit, may_be_zero=True)
    lemma = Lemma(left, right, ranges, given, exact=exact, tolerance=tolerance, equal=equal)
    return replace(settle(lemma, cases, seed, time_limit), floats=lemma.floats)


def settle(statement: Statement, cases: int, seed: int, time_limit: float | None) -> Finding:
    clock = Clock(time_limit)
    if statement.sizes:
        return CheckOfSizes(statement, statement.sizes, cases, seed, clock).run()
    check = Check(statement, cases, seed, clock)
    finding = check.run()
    if finding.status == "unrefuted" and check.counts and clock.left > 0:
        return CheckOfSizes(statement, check.counts, cases, seed, clock).run(finding)
    return finding
