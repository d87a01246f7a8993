"""What all planners share: a model as input, and values, Q or a policy as output."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np

from exact_ucrl.auditing.common import Call, Rng
from exact_ucrl.auditing.functions import mistakes, shrink
from exact_ucrl.auditing.functions.cases import planners
from exact_ucrl.auditing.functions.task import Cases, Change, Mistakes, Model, Task
from exact_ucrl.auditing.process.answers import depth


class Planner(Task):
    fields: ClassVar = {"values": "value", "q": "q", "policy": "policy"}
    parameters: ClassVar[tuple[str, ...]]  # the arguments that follow the set and the rewards
    policy_axes: ClassVar[int] = 1
    families = planners.FAMILIES

    @property
    def arguments(self) -> tuple[str, ...]:
        return (*self.confidence.fields, "rewards", *self.parameters)

    def on_model(self, rng: Rng, model: Model) -> Cases:
        return planners.on_model(self, rng, model)

    def split(self, answer: Any) -> dict[str, Any]:
        """Values alone, or two or three of Q, the values and the policy, with the policy last."""
        axes = self.policy_axes
        several = isinstance(answer, list) and len(answer) in (2, 3)
        if not several or not any(x is None or depth(x) >= axes for x in answer[1:]):
            return {"value": answer}
        tables = [x for x in answer if depth(x) > axes]
        others = [x for x in answer if depth(x) <= axes]
        if len(tables) > ("q" in self.fields) or len(others) > 2:
            return {"value": answer}
        parts = dict(zip(("q",), tables, strict=False))
        if len(others) == 1 and _is_whole(others[0]) and depth(others[0]) == axes:
            return parts | {"policy": others[0]}
        return parts | dict(zip(("value", "policy"), others, strict=False))

    def mistakes(self) -> Mistakes:
        return mistakes.of_the_set(self)

    def smaller(self, call: Call) -> Iterator[Change]:
        states, actions = call["rewards"].shape
        yield from shrink.fewer_states(states)
        for action in range(actions if actions > 1 else 0):
            yield partial(shrink.map_arrays, change=partial(np.delete, obj=action, axis=1))
        yield from shrink.rounder_rows()
        yield partial(shrink.map_arrays, change=_rows_alike)

    def timed_call(self, rng: Rng, states: int) -> Call:
        return planners.model_call(self, rng, (states, 2), horizon=5, discount=0.5)


def _is_whole(part: object) -> bool:
    return all(map(_is_whole, part)) if isinstance(part, list) else isinstance(part, int)


def _rows_alike(array: np.ndarray) -> np.ndarray:
    return np.broadcast_to(array[0, 0], array.shape).copy() if array.ndim == 3 else array
