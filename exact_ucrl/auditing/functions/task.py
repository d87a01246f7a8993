"""What is asked of the audited function, and how closely it must answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.auditing.common import Call, Rng, Verdict, Witness
from exact_ucrl.auditing.functions.confidence import Confidence
from exact_ucrl.auditing.process.answers import Malformed, Parts, numbers

EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23}
USUAL_WORK = 500  # optimistic steps in one call. A larger call gets more time, in proportion.

Cases = Iterator[list[Call]]
Family = Callable[["Task", Rng], Cases]
Change = Callable[[Call], Call]
Answers = Callable[[Call], np.ndarray]
Mistakes = Iterator[tuple[str, Answers]]
Sizes = tuple[int, int, float]  # states, actions and delta


class Model(NamedTuple):
    """A user's MDP as the audited code takes it: dense, and with every action in every state."""

    transitions: np.ndarray
    rewards: np.ndarray
    horizon: int
    values: np.ndarray  # v* of the first step


@dataclass(frozen=True)
class Expected:
    """The truth is within `width` of `value`. `exact` holds it in Fractions, where it has been."""

    value: np.ndarray
    width: float = 0.0
    q: np.ndarray | None = None
    exact: ArrayLike | None = None

    @classmethod
    def of(cls, method: str, values: ArrayLike, q: np.ndarray | None = None) -> "Expected":
        exact = values if method == "exact" else None
        return cls(np.asarray(values, float), 0.0, None if q is None else q.astype(float), exact)


@dataclass(frozen=True)
class Answered:
    """A call that got finite values. `wrong` says that they are off by more than any rounding."""

    family: str
    call: Call
    expected: Expected
    values: np.ndarray
    wrong: bool


@dataclass(frozen=True)
class Task(ABC):
    """One target with its options. Each target is a subclass, in `targets`."""

    confidence: Confidence
    sense: str
    precision: str
    tolerance: float | None

    name: ClassVar[str]
    noun: ClassVar[str] = "the value"
    formula: ClassVar[str] = "the optimum over the set"
    fields: ClassVar[dict[str, str]]  # of a named answer, and the part that each one is
    families: ClassVar[dict[str, Family]]
    unit_rewards: ClassVar[bool] = False
    l1_only: ClassVar[bool] = False
    timed_sizes: ClassVar[tuple[int, ...]] = ()
    timed_methods: ClassVar[tuple[str, ...]] = ("greedy", "lp")

    @property
    @abstractmethod
    def arguments(self) -> tuple[str, ...]: ...

    @abstractmethod
    def on_model(self, rng: Rng, model: Model) -> Cases:
        """The cases that a user's own model gives."""

    @abstractmethod
    def solve(self, call: Call, method: str) -> Expected:
        """The library's answer to a call, by the given method."""

    @abstractmethod
    def allowed_error(self, call: Call, values: np.ndarray) -> np.ndarray:
        """The error allowed in each entry of an answer whose right values are `values`."""

    @abstractmethod
    def shapes(self, call: Call, part: str) -> list[tuple[int, ...]]:
        """The shapes that a part of the answer may have."""

    @abstractmethod
    def mistakes(self) -> Mistakes:
        """Known mistakes and conventions, each with the answers that it gives."""

    def expect(self, call: Call) -> Expected:
        return self.solve(call, self.confidence.method)

    def work(self, call: Call) -> float:
        """How many times the usual work of a call this one is, and at least 1."""
        rows = np.prod(np.shape(call.get(self.confidence.fields[0], 0))[:-1])
        sweeps = call.get("horizon", 30 if "accuracy" in call else 1)
        return max(1.0, float(rows * sweeps / USUAL_WORK))

    def split(self, answer: object) -> dict[str, object]:
        """The parts of an answer that does not name them."""
        return {"value": answer}

    def read(self, call: Call, answer: object) -> Parts:
        """The parts of an answer by name: value, distribution, q and policy, where given."""
        if isinstance(answer, dict):
            named = {part: answer.get(field) for field, part in self.fields.items()}
        else:
            named = self.split(answer)
        parts = {name: numbers(name, part) for name, part in named.items() if part is not None}
        if not parts:
            raise Malformed(f'the answer has no "{next(iter(self.fields))}"')
        for name, part in parts.items():
            if part.shape not in (shapes := self.shapes(call, name)):
                wanted = " or ".join(str(shape) if shape else "a number" for shape in shapes)
                raise Malformed(f"the {name} has shape {part.shape}, not {wanted}")
        if "policy" in parts:
            actions = call["rewards"].shape[1]
            if not np.isin(parts["policy"], np.arange(actions)).all():
                raise Malformed(f"the policy holds something other than actions 0 to {actions - 1}")
        return parts

    def values(self, call: Call, parts: Parts) -> np.ndarray:
        """The values that an answer states, or else those of its q, distribution or policy."""
        if "value" in parts:
            return parts["value"]
        if parts.keys() == {"policy"}:
            return self.policy_values(call, parts["policy"].astype(int))
        with np.errstate(all="ignore"):
            if "q" in parts:
                return parts["q"].max(-1)
            return np.asarray(parts["distribution"] @ call["values"])

    def is_number(self, part: np.ndarray) -> bool:
        return bool(np.isfinite(part).all())

    def covered(self, table: np.ndarray, received: np.ndarray) -> np.ndarray:
        """The part of the right values that an answer covers."""
        return table

    def misses(self, call: Call, expected: Expected, received: np.ndarray) -> np.ndarray:
        """How far each value lies below (negative) or above what is allowed; 0 if it is right."""
        allowed = self.covered(self.allowed_error(call, expected.value) + expected.width, received)
        errors = received - self.covered(expected.value, received)
        return np.where(np.abs(errors) <= allowed, 0.0, errors)

    def weigh(self, call: Call, expected: Expected, parts: Parts) -> Verdict:
        """What follows from values on the unsafe side of the formula.

        Where the formula is an optimum that a member of the set attains, that member is a witness.
        """
        return "invalid"

    def witness(self, call: Call, expected: Expected, parts: Parts) -> Witness | None:
        """A member of the set whose value the answer misses."""
        return None

    def policy_values(self, call: Call, policy: np.ndarray) -> np.ndarray:
        """What the formula gives if the policy chooses the actions."""
        raise NotImplementedError

    def policy_error(self, call: Call, expected: Expected) -> float:
        """What a policy may lose by being greedy in values that are right within their error."""
        raise NotImplementedError

    def usual_radius(self, horizon: int) -> float:
        """The widest radius of an ordinary model."""
        return 1.2

    def admissible(self, estimate: np.ndarray) -> np.ndarray:
        """A model near this one that the planner is promised."""
        return estimate

    def finest_accuracy(self, call: Call) -> float:
        """Asked for more than this, a right iteration might never meet its stopping rule."""
        return 0.0

    def is_extreme(self, call: Call) -> bool:
        """Is this an input that another formula than ours need not be defined on?"""
        return bool(np.isinf(call["radius"]).any()) if "radius" in call else False

    def is_fair(self, call: Call) -> bool:
        """Is this among the inputs that the audited code was promised?"""
        return True

    def smaller(self, call: Call) -> Iterator[Change]:
        """Ways to drop states, rows or actions from a call, and to round its probabilities."""
        return iter(())

    def convention(self, answers: list[np.ndarray]) -> str | None:
        """A way of laying out the answer that makes these values impossible to judge."""
        return None

    def coverage_sizes(self, answered: list[Answered], another_formula: bool) -> list[Sizes]:
        """Where a radius that gave these answers must be shown to cover."""
        return []

    def timed_call(self, rng: Rng, states: int) -> Call:
        raise NotImplementedError

    @property
    def sign(self) -> int:
        return 1 if self.sense == "max" else -1

    @property
    def unsafe(self) -> str:
        """The direction of an error that can break the guarantee."""
        return "low" if self.sense == "max" else "high"

    def rounding(self, states: int) -> float:
        """The relative error that rounding may leave in a few sums over `states` terms."""
        return 16 * (states + 4) * EPSILON[self.precision]

    def solver_error(self, states: int) -> float:
        return max(self.tolerance or 0.0, self.confidence.solver_error(self.rounding(states)))

    def slack(self, states: int) -> float:
        """The mass by which a distribution may miss the set."""
        return self.rounding(states) + self.solver_error(states)

    def allowance(self, values: np.ndarray) -> np.ndarray:
        """The error allowed in one step on `values[..., S]`."""
        states = values.shape[-1]
        rounding = self.rounding(states) * np.abs(values).max(-1)
        return rounding + self.solver_error(states) * np.ptp(values, axis=-1)
