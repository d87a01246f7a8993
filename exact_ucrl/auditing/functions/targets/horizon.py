"""Planners over a finite horizon: extended value iteration, and UCBVI."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.common import Call, Verdict, Witness
from exact_ucrl.auditing.functions import mistakes
from exact_ucrl.auditing.functions.cases import planners
from exact_ucrl.auditing.functions.mistakes import Backup
from exact_ucrl.auditing.functions.targets.planner import Planner
from exact_ucrl.auditing.functions.task import Answers, Expected, Mistakes
from exact_ucrl.auditing.process.answers import Parts

Clip = Callable[[Call, int], float]


class Extended(Planner):
    """f(estimate, radius, rewards, horizon): backward induction with the optimistic step."""

    name = "extended"
    formula = "extended value iteration"
    parameters = ("horizon",)
    policy_axes = 2
    families: ClassVar = planners.FAMILIES | {"forks": planners.forks}
    timed_sizes = (6, 20, 60)

    def expect(self, call: Call) -> Expected:
        """Rationals grow with every step, so a long and large call is answered in floats."""
        if self.confidence.method != "exact" or self.work(call) < 2:
            return super().expect(call)
        expected = self.solve(call, "greedy")
        own = replace(self, precision="float64", tolerance=None)
        return replace(expected, width=float(own.allowed_error(call, expected.value).max()))

    def solve(self, call: Call, method: str) -> Expected:
        return self._extended(call, method)

    def _extended(self, call: Call, method: str) -> Expected:
        confidence, rewards, horizon = self.confidence.build(call), call["rewards"], call["horizon"]
        plan = eu.extended_value_iteration(confidence, rewards, horizon, method, self.sense)
        return Expected.of(method, plan.values, plan.q)

    def least_valid(self, call: Call, expected: Expected) -> Expected:
        return expected

    def allowed_error(self, call: Call, values: np.ndarray) -> np.ndarray:
        # An error made at a later step is carried back to every earlier one.
        steps = self.allowance(values)
        return np.broadcast_to(np.cumsum(steps[::-1])[::-1, None], values.shape)

    def shapes(self, call: Call, part: str) -> list[tuple[int, ...]]:
        (states, actions), steps = call["rewards"].shape, call["horizon"]
        if part == "q":
            return [(steps, states, actions), (steps + 1, states, actions)]
        if part == "policy":
            return [(steps, states)]
        return [(steps + 1, states), (steps, states), (states,)]

    def read(self, call: Call, answer: object) -> Parts:
        parts = super().read(call, answer)
        return parts | ({"q": parts["q"][: call["horizon"]]} if "q" in parts else {})

    def covered(self, table: np.ndarray, received: np.ndarray) -> np.ndarray:
        """Every step, all but the last, or the first."""
        return table[0] if received.ndim == 1 else table[: len(received)]

    def policy_values(self, call: Call, policy: np.ndarray) -> np.ndarray:
        return _induction(call, self._q, policy)[0]

    def policy_error(self, call: Call, expected: Expected) -> float:
        return float(2 * self.allowed_error(call, expected.value)[:, 0].sum())

    def _q(self, call: Call, next_values: np.ndarray, left: int) -> np.ndarray:
        method = "lp" if self.confidence.method == "lp" else "greedy"
        step = eu.optimistic_step(self.confidence.build(call), next_values, method, self.sense)
        return call["rewards"] + step.value

    def weigh(self, call: Call, expected: Expected, parts: Parts) -> Verdict:
        """The extended values may take another model at every step, so an answer can fall short
        of them and still bound the v* of each single model. It is then undecided."""
        least = self.least_valid(call, expected)
        if self._shortfall(call, least, parts)[0] <= 0:
            return "valid"
        return "invalid" if self._search(call, least, parts) else "undecided"

    def witness(self, call: Call, expected: Expected, parts: Parts) -> Witness | None:
        return self._search(call, self.least_valid(call, expected), parts)

    def _search(self, call: Call, least: Expected, parts: Parts) -> Witness | None:
        """Try the models that are best against the values of the next step, from a few steps."""
        worst = min(self._shortfall(call, least, parts)[2][0], call["horizon"] - 1)
        last = call["horizon"] - 1
        for step in dict.fromkeys((worst + 1, 1, (worst + last + 1) // 2, last)):
            values = least.value[step]
            for _ in range(3):
                transitions = self.confidence.best_member(call, values, self.sense)
                best, q = _induction(call | {"estimate": transitions}, _without_a_bonus)
                optimal = Expected(best, q=q)
                shortfall, name, place = self._shortfall(call, optimal, parts, margin=2)
                if shortfall > 0:
                    table = best if name == "value" else q
                    given = parts[name][place if parts[name].ndim > 1 else place[1:]]
                    entry = f"{'v' if name == 'value' else 'q'}*{list(place)}"
                    found = {"entry": entry, "value": table[place], "received": given}
                    return {"transitions": transitions} | found
                values = best[step]
        return None

    def _shortfall(
        self, call: Call, truth: Expected, parts: Parts, margin: int = 1
    ) -> tuple[float, str, tuple[int, ...]]:
        """The most by which the answer is on the unsafe side of `truth`, beyond rounding: how far,
        in which part, and at which index of the full table."""
        allowed = margin * self.allowed_error(call, truth.value)
        found = []
        for name in parts.keys() & {"value", "q"}:
            given = np.atleast_2d(parts[name])
            table, error = truth.value, allowed
            if name == "q":
                assert truth.q is not None
                table = truth.q
                error = allowed[:-1, :, None] + margin * self.rounding(0) * np.abs(table)
            gaps = self.sign * (table[: len(given)] - given) - error[: len(given)]
            place = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
            found.append((float(gaps[place]), name, place))
        return max(found)

    def convention(self, answers: list[np.ndarray]) -> str | None:
        tables = [table for table in answers if table.ndim == 2]
        if any(table[-1].any() for table in tables) and not any(t[0].any() for t in tables):
            return mistakes.STEPS_TO_GO
        return None

    def mistakes(self) -> Mistakes:
        yield from mistakes.of_the_set(self)
        yield "the horizon is one step too long", self._longer
        yield "the horizon is one step too short", self._shorter
        if self.confidence.name == "l1":
            for text, backup in mistakes.l1_formulas(self.sign):
                yield text, _mistaken(backup, _no_clip)
            for text, clip in (_CLIPS | {"values are clipped at H": _at_horizon}).items():
                yield text, _mistaken(self._q, clip)

    def _longer(self, call: Call) -> np.ndarray:
        return self.expect(call | {"horizon": call["horizon"] + 1}).value[:-1]

    def _shorter(self, call: Call) -> np.ndarray:
        return self.expect(call).value[[*range(1, call["horizon"] + 1), -1]]


class UCBVI(Extended):
    """The same call, for Q = min(r + Hβ + P̂v, H). It is valid down to the extended values."""

    name = "ucbvi"
    formula = "the lecture's UCBVI"
    l1_only = True
    unit_rewards = True
    timed_methods = ("greedy",)

    def usual_radius(self, horizon: int) -> float:
        """A bonus of H·β puts every value on the clip unless β is small."""
        return 0.5 / horizon

    def solve(self, call: Call, method: str) -> Expected:
        method = "exact" if method == "exact" else "greedy"
        ball = eu.L1Set(call["estimate"], call["radius"])
        plan = eu.ucbvi(ball, call["rewards"], call["horizon"], method=method)
        return Expected.of(method, plan.values, plan.q)

    def least_valid(self, call: Call, expected: Expected) -> Expected:
        return self._extended(call, "greedy")

    def _q(self, call: Call, next_values: np.ndarray, left: int) -> np.ndarray:
        bonus = call["horizon"] * call["radius"]
        return np.minimum(call["rewards"] + bonus + call["estimate"] @ next_values, call["horizon"])

    def is_fair(self, call: Call) -> bool:
        return bool(0 <= call["rewards"].min() <= call["rewards"].max() <= 1)

    def mistakes(self) -> Mistakes:
        def with_bonus(factor: Callable[[int, np.ndarray, int], float], clip: Clip) -> Answers:
            def q(call: Call, values: np.ndarray, left: int) -> np.ndarray:
                bonus = factor(call["horizon"], values, left) * np.minimum(call["radius"], 1e9)
                return _without_a_bonus(call, values, left) + bonus

            return _mistaken(q, clip)

        yield from mistakes.of_the_radius(self)
        for text, clip in (_CLIPS | {"values are not clipped at H": _no_clip}).items():
            yield text, with_bonus(lambda horizon, values, left: horizon, clip)
        factors: dict[str, Callable[[int, np.ndarray, int], float]] = {
            "β": lambda horizon, values, left: 1,
            "(H − h)·β": lambda horizon, values, left: left,
            "β/2·span(v)": lambda horizon, values, left: np.ptp(values) / 2,
        }
        for bonus, factor in factors.items():
            yield f"the bonus is {bonus}, not H·β", with_bonus(factor, _at_horizon)
            yield (
                f"the bonus is {bonus} and the clip H − h, where the lecture has H·β and H",
                with_bonus(factor, _at_steps_left),
            )


def _induction(
    call: Call, backup: Backup, policy: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Values and q, by a loop that a reader can redo and that no planner shares."""
    horizon, (states, actions) = call["horizon"], call["rewards"].shape
    values, q = np.zeros((horizon + 1, states)), np.zeros((horizon, states, actions))
    for h in reversed(range(horizon)):
        q[h] = backup(call, values[h + 1], horizon - h)
        values[h] = q[h].max(axis=1) if policy is None else q[h, np.arange(states), policy[h]]
    return values, q


def _mistaken(backup: Backup, clip: Clip) -> Answers:
    def clipped(call: Call, values: np.ndarray, left: int) -> np.ndarray:
        return np.minimum(backup(call, values, left), clip(call, left))

    return lambda call: _induction(call, clipped)[0]


def _without_a_bonus(call: Call, values: np.ndarray, left: int) -> np.ndarray:
    return call["rewards"] + call["estimate"] @ values


def _no_clip(call: Call, left: int) -> float:
    return np.inf


def _at_horizon(call: Call, left: int) -> float:
    return call["horizon"]


def _at_steps_left(call: Call, left: int) -> float:
    return left


_CLIPS: dict[str, Clip] = {
    "values are clipped at H − h": _at_steps_left,
    "values are clipped at H·(max r − min r), which is too low unless min r is 0": (
        lambda call, left: call["horizon"] * (np.ptp(call["rewards"]) or 1)
    ),
}
