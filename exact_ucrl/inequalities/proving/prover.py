"""Take a statement's goals through ever more costly attempts, until none is left."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from exact_ucrl.formulas.branches import CannotTrace
from exact_ucrl.inequalities.proving import boxes
from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.proving.forms import Algebra, Form, TooLarge
from exact_ucrl.inequalities.proving.lengths import GoalWithTotals
from exact_ucrl.inequalities.proving.paths import Trace
from exact_ucrl.inequalities.proving.reduction import Reduction
from exact_ucrl.inequalities.proving.regions import Region, regions
from exact_ucrl.inequalities.proving.solver import Effort, Solver
from exact_ucrl.inequalities.proving.sums import Sums
from exact_ucrl.inequalities.proving.tape import Goal
from exact_ucrl.inequalities.proving.totals import TraceWithTotals
from exact_ucrl.inequalities.real import ANY_SIGN, NONNEGATIVE, Real, Signs
from exact_ucrl.inequalities.statement import Keys, Point, Statement

FEW_REGIONS, MANY_REGIONS = 24, 400

_LIGHT = Effort(work=30_000, share=0.02, refinements=4)
_FIRM = Effort(work=300_000, share=0.04, refinements=25)
_STRONG = Effort(work=10_000_000, share=0.06, refinements=40)
_LINEARISED = Effort(work=1_000_000, share=0.05, refinements=10, tactic="smt")
_UNLIMITED = Effort(work=0, share=2, refinements=200)


class _Task:
    """One goal, and the ways to attempt it. Each says whether it succeeded."""

    def __init__(self, trace: Trace, goal: Goal, solver: Solver, parts: dict[str, bool]) -> None:
        self.trace, self.goal, self.solver, self.parts = trace, goal, solver, parts
        self.suspects: list[Keys] = []
        self.reduction = Reduction(solver)

    @functools.cached_property
    def algebra(self) -> Algebra:
        return Algebra(self.trace.tape, len(self.trace.region.ends), self.solver.clock.check)

    def by_z3(self, effort: Effort) -> bool:
        conditions, region = list(self.goal.premises), self.trace.region
        if self.goal.conclusion:
            conditions.append((self.goal.conclusion[0], ANY_SIGN - self.goal.conclusion[1]))
        facts: dict[Form, Signs] = {}
        for node, signs in conditions:
            form = self.algebra.node(node)
            facts[form] = facts.get(form, ANY_SIGN) & signs
        answer = self.solver.solve(self.algebra, facts, effort, region.whole)
        if answer.example is not None:
            self._suspect(answer.example)
        return answer.impossible

    def _suspect(self, values: dict[int, Fraction]) -> None:
        if (region := self.trace.region).keys:
            self.suspects.append(region.nearest(defaultdict(Fraction, values)))

    def by_rules(self, effort: Effort, depth: int, calls: int) -> bool:
        if self.algebra.is_crowded:
            self.algebra = Algebra(self.trace.tape, self.algebra.variables, self.algebra.check)
            self.reduction = Reduction(self.solver)
        facts = [(self.algebra.node(node), signs) for node, signs in self.goal.premises]
        form = self.algebra.form(-1)  # to be shown ≥ 0, so that the facts cannot all hold
        if self.goal.conclusion:
            node, signs = self.goal.conclusion
            if signs == NONNEGATIVE:
                form = self.algebra.node(node)
            else:
                facts.append((self.algebra.node(node), ANY_SIGN - signs))
        return self.reduction.prove(form, facts, effort, depth, calls)

    def by_boxes(self, most: int) -> bool:
        with self.solver.clock.share(1 / 4):
            if (box := boxes.unsettled(self.algebra, self.trace.region, self.goal, most)) is None:
                return True
            self._suspect({x: Fraction(boxes.middle(*span)) for x, span in box.items()})
        return False

    def by_outcomes(self) -> bool:
        vectors = self.trace.region.vectors
        return bool(vectors) and Sums(self.trace, self.solver, _LIGHT, self.parts).prove(self.goal)

    def attempt(self, way: Callable[[_Task], bool]) -> bool:
        try:
            return way(self)
        except (TooLarge, ZeroDivisionError):
            return False


ROUNDS: tuple[Callable[[_Task], bool], ...] = (
    lambda task: task.by_outcomes() or task.by_z3(_LIGHT),
    lambda task: task.by_rules(_LIGHT, depth=3, calls=200),
    lambda task: task.by_z3(_LINEARISED),
    lambda task: task.by_z3(_STRONG),
    lambda task: task.by_rules(_LIGHT, depth=5, calls=700),
    lambda task: task.by_boxes(800),
    lambda task: task.by_rules(_FIRM, depth=7, calls=3000),
    lambda task: task.by_boxes(10_000),
    lambda task: task.by_z3(_UNLIMITED),
)


def proves_every_length(statement: Statement, clock: Clock) -> bool:
    """Whether the statement follows with its lengths, and the ends of its sums, as unknowns."""
    solver = Solver(clock)
    for region in regions(statement, FEW_REGIONS):
        trace = TraceWithTotals(statement, region, clock)
        if trace.obstacle:
            raise CannotTrace(trace.obstacle)
        if not all(_with_totals(trace, goal, solver) for goal in dict.fromkeys(trace.goals)):
            return False
    return True


def _with_totals(trace: TraceWithTotals, goal: Goal, solver: Solver) -> bool:
    @functools.cache
    def closes(plain: Goal, rounds: int) -> bool:
        task = _Task(trace, plain, solver, {})
        ways = [lambda task: task.by_z3(_LIGHT), *ROUNDS[1:rounds]]
        return any(map(task.attempt, ways))

    try:
        totals = GoalWithTotals(trace, goal, closes)
        return (
            totals.as_numbers(1)
            or totals.by_entries(solver, _LIGHT)
            or totals.by_induction(4)
            or totals.as_numbers(4)
        )
    except (TooLarge, ZeroDivisionError):
        return False


class Prover:
    """Proves a statement on its ranges, or only at `points` if there are any.

    Small finite ranges are taken value by value, in up to `most` regions.

    Raises CannotTrace if the statement is no formula, and OutOfTime when `clock` says so.
    """

    def __init__(
        self,
        statement: Statement,
        clock: Clock,
        points: Sequence[Point] = (),
        most: int = FEW_REGIONS,
    ) -> None:
        solver = Solver(clock)
        parts = [Region(dict(point)) for point in points] or regions(statement, most)
        traces = [Trace(statement, region, clock) for region in parts]
        self.obstacle = next((trace.obstacle for trace in traces if trace.obstacle), "")
        # The variables that give the length of a loop.
        self.counts = {
            name
            for trace in traces
            for name, value in trace.region.point.items()
            if isinstance(value, Real)
            and trace.tape.variables([trace.tape.add(value)]) & trace.tape.variables(trace.counts)
        }
        nodes = (node for trace in traces for node in trace.tape.nodes)
        self.rounded = [node.parameter for node in nodes if node.operation == "rounded"]
        task = functools.partial(_Task, solver=solver, parts={})
        self.open = [task(trace, goal) for trace in traces for goal in trace.goals]
        self._entered = (task(trace, goal) for trace in traces for goal in trace.entered)

    def rounds(self, most: int = len(ROUNDS)) -> Iterator[list[Keys]]:
        """Attempt the open goals, and yield points that may refute the statement.

        There is a yield as soon as there is such a point. An empty one gives the search a turn:
        after the first round, and then whenever a goal has resisted.
        """
        for way in ROUNDS[: 1 if self.obstacle else most]:
            for task in list(self.open):
                if task.attempt(way):
                    self.open.remove(task)
                    continue
                if task.suspects:
                    yield [task.suspects.pop()]
                if way is not ROUNDS[0]:
                    yield []
            if self.open and way is ROUNDS[0]:
                yield []

    def entrances(self) -> Iterator[list[Keys]]:
        """For each way in which `given` may be true, points at which it seems to be."""
        for task in self._entered:
            if not task.attempt(lambda task: task.by_z3(_FIRM)):
                found = list(task.suspects)
                if found or not task.attempt(ROUNDS[1]):
                    yield found
