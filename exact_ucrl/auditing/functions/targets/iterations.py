"""Planners with no horizon, which iterate to a given accuracy."""

from typing import Any, ClassVar

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.common import Call, Witness
from exact_ucrl.auditing.functions.cases import planners
from exact_ucrl.auditing.functions.targets.planner import Planner
from exact_ucrl.auditing.functions.task import Expected
from exact_ucrl.auditing.process.answers import Parts


class Iteration(Planner):
    timed_sizes = (4, 8, 16)

    def expect(self, call: Call) -> Expected:
        return self.solve(*self._sharpened(call))

    def _sharpened(self, call: Call) -> tuple[Call, str]:
        """Rationals grow with every sweep, so a fixed point is bracketed in floats instead."""
        if self.confidence.method == "lp":
            return call | {"accuracy": call["accuracy"] / 16}, "lp"
        return call | {"accuracy": call["accuracy"] * 1e-12}, "greedy"

    def allowed_error(self, call: Call, values: np.ndarray) -> np.ndarray:
        return np.full(values.shape, call["accuracy"] * (1 + 2**-10))

    def policy_values(self, call: Call, policy: np.ndarray) -> np.ndarray:
        states = np.arange(len(policy))
        followed = {k: x[states, policy][:, None] if np.ndim(x) else x for k, x in call.items()}
        return self.expect(followed).value

    def policy_error(self, call: Call, expected: Expected) -> float:
        return float(2 * (call["accuracy"] + expected.width) / (1 - call.get("discount", 0)))

    def is_fair(self, call: Call) -> bool:
        return call["accuracy"] >= self.finest_accuracy(call)

    def _sweep_error(self, call: Call) -> float:
        rewards = call["rewards"]
        error = self.rounding(len(rewards)) * np.abs(rewards).max()
        return error + self.solver_error(len(rewards)) * np.ptp(rewards)

    def _gap(self, call: Call) -> float:
        return np.clip(call["accuracy"] / (np.ptp(call["rewards"]) or 1), 1e-13, 0.1)


class Discounted(Iteration):
    """f(estimate, radius, rewards, discount, accuracy)."""

    name = "discounted"
    formula = "discounted extended value iteration"
    parameters = ("discount", "accuracy")

    def solve(self, call: Call, method: str) -> Expected:
        discount = call["discount"]
        gap = self._gap(call) * (1 - discount)
        best = eu.discounted_value_iteration(
            self.confidence.build(call), call["rewards"], discount, gap, method, self.sense
        )
        return Expected(best.values, float(best.error), best.q)

    def finest_accuracy(self, call: Call) -> float:
        return 4 * self._sweep_error(call) / (1 - call["discount"]) ** 2

    def shapes(self, call: Call, part: str) -> list[tuple[int, ...]]:
        return [call["rewards"].shape[: 2 if part == "q" else 1]]

    def witness(self, call: Call, expected: Expected, parts: Parts) -> Witness:
        transitions = self.confidence.best_member(call, expected.value, self.sense)
        return {"transitions": transitions, "entry": "v*", "value": expected.value}


class Gain(Iteration):
    """f(estimate, radius, rewards, accuracy): the optimistic reward a step."""

    name = "gain"
    noun = "the gain"
    formula = "the optimistic gain"
    fields: ClassVar = {"gain": "value", "policy": "policy"}
    parameters = ("accuracy",)
    families: ClassVar = {k: family for k, family in planners.FAMILIES.items() if k != "horizons"}

    def admissible(self, estimate: np.ndarray) -> np.ndarray:
        return planners.connected(estimate)

    def _gain(self, call: Call, method: str) -> Any:
        confidence = self.confidence.build(call)
        return eu.optimistic_gain(confidence, call["rewards"], self._gap(call), method, self.sense)

    def solve(self, call: Call, method: str) -> Expected:
        gain = self._gain(call, method)
        return Expected(np.asarray(gain.gain), (gain.upper - gain.lower) / 2)

    def finest_accuracy(self, call: Call) -> float:
        return 100 * self._sweep_error(call)

    def is_fair(self, call: Call) -> bool:
        mass = call["upper" if "upper" in call else "estimate"]
        return planners.is_connected(mass) and super().is_fair(call)

    def shapes(self, call: Call, part: str) -> list[tuple[int, ...]]:
        return [(len(call["rewards"]),) if part == "policy" else ()]

    def witness(self, call: Call, expected: Expected, parts: Parts) -> Witness:
        bias = self._gain(*self._sharpened(call)).bias
        transitions = self.confidence.best_member(call, bias, self.sense)
        return {"transitions": transitions, "entry": "gain", "value": expected.value}
