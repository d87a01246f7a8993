"""The search and the prover take turns at a statement, until there is a verdict or no time."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace

from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.branches import CannotTrace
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
from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.proving.prover import MANY_REGIONS, Prover, proves_every_length
from exact_ucrl.inequalities.ranges import Finite
from exact_ucrl.inequalities.search import Search
from exact_ucrl.inequalities.statement import Point, Statement

WORKING_SHARE = 15 / 16
"""Of the time limit. The rest is kept for the check in floats."""

_FEW_TIES = 20


class Check:
    """One statement whose sizes are fixed.

    `is_proved` says that no point breaks it, and `is_inhabited` that `given` is true somewhere.
    `reason` says why there is no proof. `counts` has the variables that give the length of a loop.
    """

    def __init__(
        self, statement: Statement, cases: int, seed: int, clock: Clock, quick: bool = False
    ) -> None:
        self.statement, self.cases, self.clock = statement, cases, clock
        self.search = Search(statement, seed, clock, quick)
        self.evidence, self.reason = RANDOM_SEARCH, "floats prove nothing"
        self.is_proved = self.is_inhabited = False
        self.open_tie: Point | None = None
        self.counts: dict[str, range] = {}
        if statement.exact:
            self.reason = f"it reached its time_limit of {clock.limit:g} s"

    @property
    def is_settled(self) -> bool:
        return self.is_proved or self.search.counterexample is not None

    def run(self) -> Finding:
        search = self.search
        with self.clock.share(WORKING_SHARE):
            if self.statement.size <= self.cases:
                self._every_point()
            else:
                self.look(self.statement.first_look, 1 / 8)
                self.prove(self.cases // 8)
                for turns_left in () if self.is_settled else (4, 3, 2, 1):
                    search.grow()
                    self.look((self.cases - search.explored) // turns_left, 1 / 8)
                self._look_far()
        if self.is_proved and not (self.is_inhabited or search.cases):
            raise InputError(f"`given` is false at every point of {self.statement.ranges_text}")
        return self.finding()

    def look(self, count: int, share: float) -> None:
        """Give the search a turn, of this many points and this share of the time."""
        if not self.is_settled:
            with self.clock.share(share):
                self.search.explore(min(count, self.cases - self.search.explored))

    def _look_far(self) -> None:
        if not self.is_settled and self.statement.exact:
            with self.clock.share(1 / 16):
                self.search.look_far()

    def prove(self, turn: int = 0) -> None:
        """Between the prover's rounds the search has turns of this many points."""
        if self.is_settled or not self.statement.exact:
            return
        try:
            prover = self._prover()
            if prover:
                self._find_a_point(prover)
                self._take_turns(prover, turn)
        except CannotTrace as error:
            self.reason = f"the prover cannot read it, because {error}"

    def _prover(self) -> Prover | None:
        """None if there is a proof already, for loops of every length."""
        statement = self.statement
        prover = Prover(statement, self.clock)
        if not prover.obstacle:
            return prover
        for name in sorted(prover.counts):
            axis = statement.ranges[name].axes[0]
            if isinstance(axis, Finite) and axis.steps and axis.steps.step > 0:
                self.counts[name] = axis.steps
        if prover.counts and self.search.cases:
            with self.clock.share(1 / 4), contextlib.suppress(CannotTrace):
                if proves_every_length(statement, self.clock):
                    self.is_proved, self.evidence = True, PROOF
                    return None
        return Prover(statement, self.clock, most=MANY_REGIONS)

    def _find_a_point(self, prover: Prover) -> None:
        """Ask z3 whether `given` can be true, if only at an irrational point.

        A proof about no point at all would be no news, and most likely a mistake in `given`.
        """
        is_possible = bool(prover.obstacle or self.search.cases)
        for suspects in () if self.search.cases else prover.entrances():
            is_possible = True
            self.is_inhabited |= bool(suspects)
            if self.search.visit(suspects):
                self.evidence = PROVER_EXAMPLE
            if self.search.cases:
                break
        self.is_proved = not is_possible

    def _take_turns(self, prover: Prover, turn: int) -> None:
        rounded = ""
        if prover.rounded:
            rounded = (
                f". The float {prover.rounded[0]!r} is known only to 12 digits: if the bound is "
                "tight, compute that constant inside the function, starting from real(…)"
            )
        self.reason += rounded
        turns = 0
        for suspects in () if self.is_settled else prover.rounds():
            if self.search.visit(suspects):
                self.evidence = PROVER_EXAMPLE
            elif not suspects:
                self.look(turn, 1 / 16)
                if (turns := turns + 1) == 2 and turn:
                    self._look_far()
            if self.is_settled:
                return
        if not (prover.open or self.is_settled) and (self.is_inhabited or self.search.cases):
            self.is_proved, self.evidence = True, PROOF
        elif prover.obstacle:
            raise CannotTrace(prover.obstacle)
        self.reason = f"the prover's methods do not reach it{rounded}"

    def _every_point(self) -> None:
        """If that is slow, as with a long sum at each point, search and prover have a turn."""
        statement, search = self.statement, self.search
        points = list(itertools.product(*(range(axis.size or 0) for axis in statement.axes)))
        search.grow(10**7)
        with self.clock.share(1 / 16):
            search.visit(points)
        done = len(search.tried)
        if done < len(points):
            with self.clock.share(1 / 8):
                search.explore(0 if self.is_settled else statement.first_look)
            with self.clock.share(1 / 4):
                self.prove()
            if self.is_settled:
                return
            self.reason = f"it reached its time_limit of {self.clock.limit:g} s"
            search.visit(points[done:])
        self.evidence = FINITE_RANGE if statement.exact else FLOAT_RANGE
        if search.passed_over:
            self.reason = "a loop or an array is too long"
        elif statement.exact and not search.counterexample:
            self.open_tie = self._open_tie(search.too_close) if search.too_close else None
            self.is_proved, self.is_inhabited = self.open_tie is None, bool(search.too_close)

    def _open_tie(self, points: list[Point]) -> Point | None:
        """Enclosures cannot order equal irrational numbers, but algebra may. Where it cannot."""
        point = points[0]
        # One proof for the whole range is cheaper than one for each of many points.
        for where in [[], points] if len(points) > _FEW_TIES else [points]:
            with contextlib.suppress(CannotTrace), self.clock.share(1 / 3):
                prover = Prover(self.statement, self.clock, where)
                for _ in prover.rounds(2):
                    pass
                if not prover.open:
                    return None
                point = prover.open[0].trace.region.point if where else point
        return point

    def finding(self) -> Finding:
        statement, search = self.statement, self.search
        if self.is_settled:
            if (objection := self.objection()) is not None:
                return objection
            return self.report("refuted" if search.counterexample else "holds")
        if self.open_tie or (search.too_close and not search.tightest):
            return self._undecided(self.open_tie or search.too_close[0], TOO_CLOSE)
        if (
            search.tightest
            or search.passed_over
            or search.explored < min(self.cases, statement.size)
        ):
            return replace(self.report("unrefuted"), note=self.reason)
        if self.is_inhabited:
            note = f"`given` is true only where the search cannot go, and {self.reason}"
            return Finding("undecided", self.evidence, statement.scope, "none", note=note)
        raise InputError("`given` is false at every point that was tried")

    def objection(self, is_required: bool = True) -> Finding | None:
        """Why there can be no verdict, after the user's own functions were called in floats."""
        disagreements = []
        with self.clock.share(1 - WORKING_SHARE):
            for point, disagreement in self.search.in_floats():
                disagreements.append(disagreement)
                if disagreement:
                    return self._undecided(point, disagreement)
        if is_required and self.search.tried and not disagreements:
            note = f"the time_limit of {self.clock.limit:g} s left no time to check it in floats"
            return Finding("undecided", "none", self.statement.scope, "none", note=note)
        return None

    def _undecided(self, point: Point, note: str) -> Finding:
        scope, where = self.statement.scope, self.statement.reported(point)
        return Finding(
            "undecided", "none", scope, "intervals", self.search.cases, where=where, note=note
        )

    def report(self, status: Status) -> Finding:
        statement, search = self.statement, self.search
        arithmetic = "rationals" if search.rational else "intervals"
        arithmetic = "exact algebra" if self.evidence == PROOF else arithmetic
        arithmetic = arithmetic if statement.exact else "floats, to 12 digits"
        finding = Finding(status, self.evidence, statement.scope, arithmetic, search.cases)
        if not (case := search.counterexample or search.tightest):
            return finding
        point, left, right = case
        return replace(
            finding,
            left=left.approximate(),
            right=right.approximate(),
            slack=(statement.slack(left, right) - statement.tolerance).approximate(),
            where=statement.counterexample(point)
            if search.counterexample
            else statement.reported(point),
        )
