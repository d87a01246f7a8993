"""The radius of the L1 ball."""

from itertools import product
from typing import ClassVar

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.common import Call, Rng, Verdict, Witness
from exact_ucrl.auditing.functions.task import (
    Answered,
    Cases,
    Expected,
    Family,
    Mistakes,
    Model,
    Sizes,
    Task,
)
from exact_ucrl.auditing.process.answers import Parts

# Where another formula must cover.
SIZES = ((2, 2, 0.05), (2, 1, 1e-9), (3, 7, 0.5), (6, 2, 0.05), (40, 4, 0.05))
LARGE_SIZES = ((2, 10_000, 0.05), (500, 2, 0.05), (10_000, 2, 0.05))
CASE_SIZES = ((2, 1), (6, 2), (3, 7))
CASE_DELTAS = (0.05, 0.5)


def _grid(
    visits: tuple[int, ...],
    sizes: tuple[tuple[int, int], ...] = CASE_SIZES,
    deltas: tuple[float, ...] = CASE_DELTAS,
) -> Family:
    def family(task: Task, rng: Rng) -> Cases:
        for count, size, delta in product(visits, sizes, deltas):
            yield [dict(zip(task.arguments, (count, *size, delta), strict=True))]

    return family


def _repeated(task: Task, rng: Rng) -> Cases:
    first = dict(zip(task.arguments, (100, 3, 2, 0.1), strict=True))
    for change in ({"visits": 200}, {"states": 4}, {"actions": 3}, {"delta": 0.01}):
        yield [first, first, first | change]


_FAMILIES: dict[str, Family] = {
    "plain": _grid((10, 30, 100, 1000, 12345)),
    "few-visits": _grid((0, 1, 2, 3, 5)),
    # u(u + 1)SA leaves 32 bits, then 64.
    "many-visits": _grid((50_000, 10**7, 4 * 10**9, 10**12)),
    "one-state": _grid((10, 1000), ((1, 1), (1, 3))),
    # 2^S leaves 64 bits, then the floats.
    "many-states": _grid((1000, 10**6), ((40, 4), (70, 4), (500, 6), (2000, 100), (10_000, 2))),
    "small-delta": _grid((100, 10**4), deltas=(1e-3, 1e-9, 1e-20)),
    "repeated": _repeated,
}


class Radius(Task):
    """f(visits, states, actions, delta). Another formula is judged by its coverage."""

    name = "radius"
    noun = "the radius"
    formula = "the lecture's radius"
    fields: ClassVar = {"radius": "value"}
    families = _FAMILIES
    l1_only = True

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("visits", "states", "actions", "delta")

    def on_model(self, rng: Rng, model: Model) -> Cases:
        return _grid((10, 1000, 10**6), (model.rewards.shape,), (0.05,))(self, rng)

    def solve(self, call: Call, method: str) -> Expected:
        return Expected(np.asarray(eu.l1_radius(*call.values())))

    def allowed_error(self, call: Call, values: np.ndarray) -> np.ndarray:
        return self.rounding(0) * values

    def shapes(self, call: Call, part: str) -> list[tuple[int, ...]]:
        return [()]

    def is_number(self, part: np.ndarray) -> bool:
        return not np.isnan(part)

    def misses(self, call: Call, expected: Expected, received: np.ndarray) -> np.ndarray:
        """Every radius from 2 up is the same set."""
        capped = Expected(np.minimum(expected.value, 2))
        return super().misses(call, capped, np.minimum(received, 2))

    def weigh(self, call: Call, expected: Expected, parts: Parts) -> Verdict:
        """After a visit, one value says nothing: it is the whole curve that covers or does not."""
        blind = call["visits"] == 0 and call["states"] > 1 and parts["value"] < 1
        return "invalid" if blind else "valid"

    def witness(self, call: Call, expected: Expected, parts: Parts) -> Witness:
        return {"reason": "before any visit, no ball of a radius below 1 holds every row"}

    def coverage_sizes(self, answered: list[Answered], another_formula: bool) -> list[Sizes]:
        """Those of the user's models too, and of the lowest corner of the lecture's formula."""
        corners = [] if another_formula else [one for one in answered if one.wrong]
        chosen = sorted(corners, key=lambda one: float(one.values / one.expected.value))[:1]
        chosen += [one for one in answered if one.family == "models"]
        own = [(one.call["states"], one.call["actions"], one.call["delta"]) for one in chosen]
        return list(dict.fromkeys([*SIZES, *LARGE_SIZES, *own]))

    def is_extreme(self, call: Call) -> bool:
        return not (1 <= call["visits"] <= 10**9 and 2 <= call["states"] <= 40)

    def mistakes(self) -> Mistakes:
        def lecture(call: Call, factor: float = 1) -> np.ndarray:
            return self.expect(call | {"delta": call["delta"] * factor}).value

        def without_time(call: Call) -> np.ndarray:
            visits = max(call["visits"], 1)
            return lecture(call, visits * (visits + 1))

        yield "the radius is halved: it is the mass that may move", lambda call: lecture(call) / 2
        yield "the radius is doubled", lambda call: 2 * lecture(call)
        yield "the union bound over the number of visits, log u(u + 1), is missing", without_time
        yield (
            "the union bound over states and actions, log SA, is missing",
            lambda call: lecture(call, call["states"] * call["actions"]),
        )
