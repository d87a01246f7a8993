"""A depth-first search through the rules, with z3 at the leaves."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from exact_ucrl.inequalities.proving.facts import Contradiction, Facts, assume, connected
from exact_ucrl.inequalities.proving.forms import Form, TooLarge
from exact_ucrl.inequalities.proving.rules import Nonnegative, Rules, Step
from exact_ucrl.inequalities.proving.samples import Samples
from exact_ucrl.inequalities.proving.solver import Effort, Solver
from exact_ucrl.inequalities.real import ANY_SIGN, NONNEGATIVE, Signs, signs_of

_QUICK = Effort(work=10_000, share=0.0125, refinements=2)
_LONGEST_CHAIN = 60


class OutOfWork(Exception):
    """This attempt has made all the calls to z3 that it may."""


class Reduction:
    """Remembers what was proved and what was tried, from one attempt to the next."""

    def __init__(self, solver: Solver) -> None:
        self.solver, self.effort, self.last_call = solver, _QUICK, 0
        self._proved: set[Any] = set()
        self._tried: dict[Any, int] = {}
        self._samples: dict[Any, Samples] = {}

    def prove(
        self,
        form: Form,
        facts: Iterable[tuple[Form, Signs]],
        effort: Effort,
        depth: int,
        calls: int,
    ) -> bool:
        """Try to prove form ≥ 0, by steps of total cost `depth` and `calls` calls to z3."""
        self.effort, self.last_call = effort, self.solver.calls + calls
        try:
            goal = Nonnegative(form, assume({}, *facts))
        except Contradiction:
            return True
        try:
            return self._prove(goal, depth, 0)
        except OutOfWork:
            return False

    def _prove(self, goal: Nonnegative, depth: int, chain: int) -> bool:
        self.solver.clock.check()
        try:
            goal = Rules(goal, self._follows).simplified()
        except Contradiction:
            return True
        key = goal.form, frozenset(goal.facts.items())
        if key in self._proved:
            return True
        if self._tried.get((key, self.effort), -1) >= depth or chain > _LONGEST_CHAIN:
            return False
        if self._looks_false(goal.form, NONNEGATIVE, goal.facts):
            return False
        self._tried[key, self.effort] = depth
        try:
            # z3 is at its best on polynomials, and on one variable.
            curved = goal.form.algebra.of_kind(goal.form.atoms, "log", "exp")
            hard = curved and len(goal.form.variables) > 1
            proved = (
                self._follows(goal.form, NONNEGATIVE, goal.facts, _QUICK if hard else self.effort)
                or any(self._take(s, depth, chain) for s in Rules(goal, self._follows).steps())
                or (depth > 2 and self._follows(goal.form, NONNEGATIVE, goal.facts, self.effort))
            )
        except OutOfWork:
            del self._tried[key, self.effort]
            raise
        if proved:
            self._proved.add(key)
        return proved

    def _take(self, step: Step, depth: int, chain: int) -> bool:
        checks = [*step.conditions, *((g.form, NONNEGATIVE, g.facts) for g in step.goals)]
        try:
            return (
                all(goal.cost <= depth for goal in step.goals)
                and not any(self._looks_false(*check) for check in checks)
                and all(self._follows(*condition) for condition in step.conditions)
                and all(self._prove(goal, depth - goal.cost, chain + 1) for goal in step.goals)
            )
        except (TooLarge, ZeroDivisionError):
            return False

    def _looks_false(self, form: Form, signs: Signs, facts: Facts) -> bool:
        if (key := frozenset(facts.items())) not in self._samples:
            self._samples[key] = Samples(form.algebra, facts)
        return self._samples[key].contradict(form, signs)

    def _follows(self, form: Form, signs: Signs, facts: Facts, effort: Effort = _QUICK) -> bool:
        """Whether z3, or the enclosure of a constant, shows that the form has one of `signs`."""
        if not form.variables and signs_of(form.enclosure) <= signs:
            return True
        try:
            opposite = connected(assume(facts, (form, ANY_SIGN - signs)), form)
        except Contradiction:
            return True
        key = frozenset(opposite.items())
        if key not in self._proved and (key, effort) not in self._tried:
            if self._looks_false(form, signs, facts):
                return False
            if self.solver.calls > self.last_call:
                raise OutOfWork
            if self.solver.solve(form.algebra, opposite, effort).impossible:
                self._proved.add(key)
            self._tried[key, effort] = 0
        return key in self._proved
