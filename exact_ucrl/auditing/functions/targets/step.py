"""The optimistic step: on one row, and on many rows at once."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.functions import mistakes, shrink
from exact_ucrl.auditing.functions.cases import batches, steps
from exact_ucrl.auditing.functions.cases.draws import around, rows
from exact_ucrl.auditing.functions.kinds import Rng
from exact_ucrl.auditing.functions.task import (
    Call,
    Change,
    Expected,
    Family,
    Mistakes,
    Task,
    Witness,
)
from exact_ucrl.auditing.process.answers import Parts, depth
from exact_ucrl.core.validation import over_one_denominator, rational
from exact_ucrl.sets.exact import exact_values, solve_l1


class Step(Task):
    """f(estimate, values, radius): the best distribution of one row's set, or its value."""

    name = "step"
    fields: ClassVar = {"value": "value", "distribution": "distribution"}
    timed_sizes = (10, 100, 1000)
    row_axes = 0

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.kind.step_arguments

    def families(self) -> dict[str, Family]:
        return steps.FAMILIES

    def solve(self, call: Call, method: str) -> Expected:
        step = eu.optimistic_step(self.kind.build(call), call["values"], method, self.sense)
        return Expected.of(method, step.value)

    def expect(self, call: Call) -> Expected:
        if self.kind.name != "kl":
            return super().expect(call)
        bracket = self.kind.build(call).bracket(call["values"], self.sense)
        width = (bracket.upper - bracket.lower) / 2
        return Expected(np.asarray(bracket.lower + width), float(np.max(width)))

    def expect_generated(self, call: Call) -> Expected:
        """The L1 step goes straight to the rationals: validation would start numba, which takes
        as long as the rest of a default audit."""
        if self.kind.name != "l1":
            return self.expect(call)
        values = exact_values((self.sign * call["values"]).tolist())
        found = np.empty(np.shape(call["radius"]), object)
        for row in np.ndindex(found.shape):
            weights, _ = over_one_denominator(call["estimate"][row].tolist())
            radius = rational(min(np.asarray(call["radius"])[row].item(), 2))
            found[row] = self.sign * solve_l1(dict(enumerate(weights)), radius, values).value
        return Expected.of("exact", found[()])

    def allowed_error(self, call: Call, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.allowance(call["values"]), values.shape)

    def split(self, answer: Any) -> dict[str, Any]:
        axes = self.row_axes
        pair = isinstance(answer, list) and sorted(map(depth, answer)) == [axes, axes + 1]
        return {
            "distribution" if depth(x) > axes else "value": x
            for x in (answer if pair else [answer])
        }

    def shapes(self, call: Call, part: str) -> list[tuple[int, ...]]:
        shape = call[self.kind.fields[0]].shape
        return [shape if part == "distribution" else shape[:-1]]

    def witness(self, call: Call, expected: Expected, parts: Parts) -> Witness:
        best = self.kind.best_member(call, call["values"], self.sense)
        return {"distribution": best, "value": best @ call["values"]}

    def mistakes(self) -> Mistakes:
        yield from mistakes.of_the_set(self)
        if self.kind.name == "kl" and not self.row_axes:
            yield mistakes.OBSERVED, mistakes.changed(self, _observed_states)
        if self.kind.name == "l1":
            for text, backup in mistakes.l1_formulas(self.sign):
                yield text, partial(_on_its_values, backup)

    def smaller(self, call: Call) -> Iterator[Change]:
        yield from shrink.fewer_states(len(call["values"]))
        yield from shrink.rounder_rows()

    def snapped(self, old: Call, new: Call) -> Iterator[Call]:
        """A fault that needs a radius on a breakpoint survives only if the radius follows."""
        if np.ndim(old.get("radius", ())) or old["radius"] != new["radius"]:
            return
        before = self.kind.breakpoints(old["estimate"], old, self.sense)
        if np.isclose(before, old["radius"], rtol=1e-6, atol=0).any():
            for point in self.kind.breakpoints(new["estimate"], new, self.sense)[::-1][:3]:
                for radius in around(round(point, 12))[:3]:
                    yield new | {"radius": radius}

    def timed_call(self, rng: Rng, states: int) -> Call:
        return self.kind.draw(rng, rows(rng, (states,)), 0.3) | {"values": rng.random(states)}


class Batch(Step):
    """The same call with a first axis of rows on all but the values, which the rows share."""

    name = "batch"
    timed_sizes = (10, 30, 100)
    timed_methods = ("greedy",)
    row_axes = 1

    def families(self) -> dict[str, Family]:
        return batches.FAMILIES

    def smaller(self, call: Call) -> Iterator[Change]:
        for span in shrink.spans(len(call[self.kind.fields[0]]), whole=False):
            yield partial(self._without_rows, span)
        yield from super().smaller(call)

    def _without_rows(self, span: range, call: Call) -> Call:
        return call | {name: np.delete(call[name], span, axis=0) for name in self.kind.fields}

    def timed_call(self, rng: Rng, states: int) -> Call:
        estimate = rows(rng, (4 * states, states))
        call = self.kind.draw(rng, estimate, np.full(len(estimate), 0.3))
        return call | {"values": rng.random(states)}


def _observed_states(call: Call) -> Call:
    return {name: call[name][call["estimate"] > 0] for name in ("estimate", "values")}


def _on_its_values(backup: mistakes.Backup, call: Call) -> np.ndarray:
    return backup(call, call["values"], 0)
