"""Prove or refute left ≤ right over given ranges."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.inequalities.findings import (
    FINITE_RANGE,
    FLOAT_RANGE,
    PROOF,
    PROVER_EXAMPLE,
    RANDOM_SEARCH,
    TOO_CLOSE,
    Finding,
    Status,
)
from exact_ucrl.inequalities.proving.clock import Clock, OutOfTime
from exact_ucrl.inequalities.search import Search
from exact_ucrl.inequalities.statement import Point, Statement, reported

if TYPE_CHECKING:
    from exact_ucrl.inequalities.proving.prover import Prover

_FIRST_LOOK = 150
_FEW_TIES = 20


def check_inequality(
    left: Callable[..., Any] | float,
    right: Callable[..., Any] | float,
    ranges: Mapping[str, Any],
    *,
    given: Callable[..., Any] | None = None,
    cases: int = 10_000,
    seed: int = 0,
    exact: bool = True,
    tolerance: float = 0,
    time_limit: float = 8,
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
        `range`, a list, one number, a `Vector`, a `Simplex` or `Sequences`.
    given : function, optional
        Keeps the points at which it is true. There must be one.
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
    time_limit : float
        Seconds of processor time for the prover, so other work on the machine does not count.
        Above 8, each call to z3 gets more time too.

    Returns
    -------
    Finding
        Its `status` is "holds" (proved on the whole range), "refuted" (with a counterexample),
        "unrefuted" (searched, not proved) or "undecided" (some point could not be decided).

    Examples
    --------
    >>> from math import inf, log
    >>> check_inequality(lambda x: log(1 + x), lambda x: x, {"x": (0, inf)}).status
    'holds'
    >>> check_inequality(lambda x: x, lambda x: x * x, {"x": (0, 2)}).status
    'refuted'
    """
    cases, seed = validation.whole(cases, "cases"), validation.whole(seed, "seed", 0)
    if not (isinstance(time_limit, int | float) and time_limit >= 0):
        raise InputError(f"time_limit is {time_limit!r}, not a number of seconds")
    statement = Statement(left, right, ranges, given, exact, tolerance)
    return replace(settle(statement, cases, seed, time_limit), floats=statement.floats)


def settle(
    statement: Statement, cases: int, seed: int, time_limit: float, search_first: bool = True
) -> Finding:
    """Without `search_first`, the search only takes over from a prover that has failed."""
    search = Search(statement, seed)
    if statement.size <= cases:
        return _every_point(search, time_limit)
    if search_first and search.explore(min(cases, _FIRST_LOOK)):
        return _finding(search, "refuted", RANDOM_SEARCH)
    result: Finding | str = "floats prove nothing"
    if statement.exact:
        result = _prove(search, cases * search_first, time_limit)
    if isinstance(result, Finding):
        return result
    if search.explore(cases - search.explored) or (statement.exact and search.look_far()):
        return _finding(search, "refuted", RANDOM_SEARCH)
    return _unproved(search, RANDOM_SEARCH, result)


def _prove(search: Search, cases: int, time_limit: float) -> Finding | str:
    """A verdict, or why there is none. Between the prover's rounds the search has a turn."""
    from exact_ucrl.inequalities.proving.paths import CannotTrace
    from exact_ucrl.inequalities.proving.prover import Prover

    clock, prover = Clock(time_limit), None
    try:
        prover = Prover(search.statement, clock)
        inhabited = bool(search.cases) or _find_a_point(search, prover)
        for suspects in () if search.counterexample else prover.rounds():
            if search.visit(suspects):
                break
            with clock.paused():
                if not suspects and search.explore(min(cases - search.explored, cases // 8)):
                    return _finding(search, "refuted", RANDOM_SEARCH)
        if search.counterexample:
            return _finding(search, "refuted", PROVER_EXAMPLE)
        if not prover.open and (inhabited or search.cases):
            return _finding(search, "holds", PROOF)
        if prover.obstacle:
            raise CannotTrace(prover.obstacle)
        reason = "the prover's methods do not reach it"
    except CannotTrace as error:
        return f"the prover cannot read it, because {error}"
    except OutOfTime:
        reason = f"the prover reached its time_limit of {time_limit:g} s"
    if prover and prover.rounded:
        reason += (
            f". The float {prover.rounded[0]!r} is known only to 12 digits: if the bound is tight, "
            "compute that constant inside the function, starting from real(…)"
        )
    return reason


def _find_a_point(search: Search, prover: Prover) -> bool:
    """Whether z3 finds that `given` can be true, if only at an irrational point.

    A proof about no point at all would be no news, and most likely a mistake in `given`.
    """
    possible, inhabited = bool(prover.obstacle), False
    for suspects in prover.entrances():
        possible, inhabited = True, inhabited or bool(suspects)
        if search.visit(suspects) or search.cases:
            break
    if not possible:
        raise InputError(f"`given` is false at every point of {search.statement.ranges_text}")
    if inhabited and not search.cases:
        search.out_of_reach = True
    return inhabited


def _every_point(search: Search, time_limit: float) -> Finding:
    statement = search.statement
    evidence = FINITE_RANGE if statement.exact else FLOAT_RANGE
    if search.visit(itertools.product(*(range(axis.size or 0) for axis in statement.axes))):
        return _finding(search, "refuted", evidence)
    if not statement.exact:
        return _unproved(search, evidence, "floats prove nothing")
    if search.too_close and (point := _open_tie(statement, search.too_close, time_limit)):
        return _undecided(search, evidence, point)
    if not (search.cases or search.too_close):
        raise InputError(f"`given` is false at every point of {statement.ranges_text}")
    return _finding(search, "holds", evidence)


def _open_tie(statement: Statement, points: list[Point], time_limit: float) -> Point | None:
    """Enclosures cannot order equal irrational numbers, but algebra may. A point where it fails."""
    from exact_ucrl.inequalities.proving.paths import CannotTrace
    from exact_ucrl.inequalities.proving.prover import Prover

    point = points[0]
    # One proof for the whole range is cheaper than one for each of many points.
    for where in [[], points] if len(points) > _FEW_TIES else [points]:
        with contextlib.suppress(CannotTrace, OutOfTime):
            prover = Prover(statement, Clock(time_limit / 2), where)
            for _ in prover.rounds(2):
                pass
            if not prover.open:
                return None
            point = prover.open[0].trace.region.point if where else point
    return point


def _unproved(search: Search, evidence: str, reason: str) -> Finding:
    if search.tightest:
        return replace(_finding(search, "unrefuted", evidence), note=reason)
    if search.too_close:
        return _undecided(search, evidence, search.too_close[0])
    if search.out_of_reach:
        note = f"`given` is true only where the search cannot go, and {reason}"
        return Finding("undecided", evidence, search.statement.scope, "none", note=note)
    raise InputError("`given` is false at every point that was tried")


def _undecided(search: Search, evidence: str, point: Point) -> Finding:
    where = reported(point)
    scope = search.statement.scope
    return Finding(
        "undecided", evidence, scope, "intervals", search.cases, where=where, note=TOO_CLOSE
    )


def _finding(search: Search, status: Status, evidence: str) -> Finding:
    statement = search.statement
    arithmetic = "rationals" if search.rational else "intervals"
    arithmetic = "exact algebra" if evidence == PROOF else arithmetic
    arithmetic = arithmetic if statement.exact else "floats, to 12 digits"
    finding = Finding(status, evidence, statement.scope, arithmetic, search.cases)
    if not (case := search.counterexample or search.tightest):
        return finding
    where, left, right = case
    slack = statement.slack(left, right) - statement.tolerance
    return replace(
        finding,
        left=left.approximate(),
        right=right.approximate(),
        slack=slack.approximate(),
        where=where,
    )
