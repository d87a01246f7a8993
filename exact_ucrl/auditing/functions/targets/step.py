"""The optimistic step: on one row, and on many rows at once."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.common import Call, Rng, Witness
from exact_ucrl.auditing.functions import mistakes, shrink
from exact_ucrl.auditing.functions.cases import batches, steps
from exact_ucrl.auditing.functions.cases.draws import MODEL_RADII, rows
from exact_ucrl.auditing.functions.task import Cases, Change, Expected, Mistakes, Model, Task
from exact_ucrl.auditing.process.answers import Parts, depth

MODEL_ROWS = 50  # of the distinct rows of a user's model


class Step(Task):
    """f(estimate, values, radius): the best distribution of one row's set, or its value."""

    name = "step"
    fields: ClassVar = {"value": "value", "distribution": "distribution"}
    families = steps.FAMILIES
    timed_sizes = (10, 100, 1000)
    row_axes = 0

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.confidence.step_arguments

    def on_model(self, rng: Rng, model: Model) -> Cases:
        estimates = np.unique(model.transitions.reshape(-1, len(model.values)), axis=0)
        for estimate in rng.permutation(estimates)[:MODEL_ROWS]:
            for radius in MODEL_RADII:
                yield [self.confidence.draw(rng, estimate, radius) | {"values": model.values}]

    def solve(self, call: Call, method: str) -> Expected:
        step = eu.optimistic_step(self.confidence.build(call), call["values"], method, self.sense)
        return Expected.of(method, step.value)

    def expect(self, call: Call) -> Expected:
        if self.confidence.name != "kl":
            return super().expect(call)
        bracket = eu.KLSet(call["estimate"], call["radius"]).bracket(call["values"], self.sense)
        width = (bracket.upper - bracket.lower) / 2
        return Expected(np.asarray(bracket.lower + width), float(np.max(width)))

    def allowed_error(self, call: Call, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.allowance(call["values"]), values.shape)

    def split(self, answer: object) -> dict[str, object]:
        axes = self.row_axes
        parts = [answer]
        if isinstance(answer, list) and sorted(map(depth, answer)) == [axes, axes + 1]:
            parts = answer
        return {"distribution" if depth(part) > axes else "value": part for part in parts}

    def shapes(self, call: Call, part: str) -> list[tuple[int, ...]]:
        shape = call[self.confidence.fields[0]].shape
        return [shape if part == "distribution" else shape[:-1]]

    def witness(self, call: Call, expected: Expected, parts: Parts) -> Witness:
        best = self.confidence.best_member(call, call["values"], self.sense)
        return {"distribution": best, "value": best @ call["values"]}

    def mistakes(self) -> Mistakes:
        yield from mistakes.of_the_set(self)
        if self.confidence.name == "kl" and not self.row_axes:
            yield mistakes.OBSERVED, mistakes.changed(self, _observed_states)
        if self.confidence.name == "l1":
            for text, backup in mistakes.l1_formulas(self.sign):
                yield text, partial(_on_its_values, backup)

    def smaller(self, call: Call) -> Iterator[Change]:
        yield from shrink.fewer_states(len(call["values"]))
        yield from shrink.rounder_rows()

    def timed_call(self, rng: Rng, states: int) -> Call:
        return self.confidence.draw(rng, rows(rng, (states,)), 0.3) | {"values": rng.random(states)}


class Batch(Step):
    """The same call with a first axis of rows on all but the values, which the rows share."""

    name = "batch"
    families = batches.FAMILIES
    timed_sizes = (10, 30, 100)
    timed_methods = ("greedy",)
    row_axes = 1

    def on_model(self, rng: Rng, model: Model) -> Cases:
        estimate = model.transitions.reshape(-1, len(model.values))
        radius = rng.choice(MODEL_RADII, len(estimate))
        yield [self.confidence.draw(rng, estimate, radius) | {"values": model.values}]

    def smaller(self, call: Call) -> Iterator[Change]:
        for span in shrink.spans(len(call[self.confidence.fields[0]]), whole=False):
            yield partial(self._without_rows, span)
        yield from super().smaller(call)

    def _without_rows(self, span: range, call: Call) -> Call:
        return call | {name: np.delete(call[name], span, axis=0) for name in self.confidence.fields}

    def timed_call(self, rng: Rng, states: int) -> Call:
        estimate = rows(rng, (4 * states, states))
        call = self.confidence.draw(rng, estimate, np.full(len(estimate), 0.3))
        return call | {"values": rng.random(states)}


def _observed_states(call: Call) -> Call:
    return {name: call[name][call["estimate"] > 0] for name in ("estimate", "values")}


def _on_its_values(backup: mistakes.Backup, call: Call) -> np.ndarray:
    return backup(call, call["values"], 0)
