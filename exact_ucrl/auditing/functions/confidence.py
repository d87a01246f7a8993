"""The confidence sets that can be audited: their arguments, their cases, and who is inside them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.common import Call, Rng
from exact_ucrl.auditing.process.subject import Source, load, scope_of
from exact_ucrl.core import validation

if TYPE_CHECKING:
    from exact_ucrl.sets.base import ConfidenceSet

Radii = float | np.ndarray


class Confidence:
    """The L1 ball, and the defaults of every set that is a radius around an estimate."""

    name = "l1"
    fields: tuple[str, ...] = ("estimate", "radius")
    step_arguments: tuple[str, ...] = ("estimate", "values", "radius")
    method = "exact"  # of the reference
    thinning = 1  # a costly reference takes only every n-th case
    widest = math.inf  # radius

    def build(self, call: Call) -> "ConfidenceSet":
        return eu.L1Set(call["estimate"], call["radius"])

    def draw(self, rng: Rng, estimate: np.ndarray, radius: Radii) -> Call:
        """The arguments of a set around `estimate[..., S]`, about as wide as that L1 radius."""
        return {"estimate": estimate} | self.resize(rng, estimate, radius)

    def resize(self, rng: Rng, estimate: np.ndarray, radius: Radii) -> Call:
        """Those arguments that depend on the radius."""
        return {"radius": radius}

    def breakpoints(self, estimate: np.ndarray, call: Call, sense: str) -> list[float]:
        """The radii at which the optimum changes form, ascending. There is at least one."""
        worth = call["values"] if sense == "max" else -call["values"]
        order = [s for s in np.argsort(worth) if "support" not in call or call["support"][s]]
        emptied = 2 * np.cumsum(estimate[order[:-2]])
        return [*emptied.tolist(), float(2 * (1 - estimate[order[-1]]))]

    def violation(self, call: Call, p: np.ndarray, slack: float) -> str | None:
        """Why the distribution `p` is further than `slack` from the set, if it is."""
        distance = math.fsum(np.abs(p - call["estimate"]))
        if distance > call["radius"] + 2 * slack:
            return f"lies {distance!r} from the estimate, beyond the radius"
        return None

    def best_member(self, call: Call, values: np.ndarray, sense: str) -> np.ndarray:
        """For each row, a distribution of its set that attains the step."""
        method = "lp" if self.method == "lp" else "greedy"
        return np.asarray(eu.optimistic_step(self.build(call), values, method, sense).distribution)

    def solver_error(self, rounding: float) -> float:
        """The relative error that right code makes on this set, beyond rounding."""
        return 0.0


class Support(Confidence):
    name = "support"
    fields = ("estimate", "radius", "support")
    step_arguments = ("estimate", "values", "radius", "support")

    def build(self, call: Call) -> "ConfidenceSet":
        return eu.L1Set(call["estimate"], call["radius"], support=call["support"])

    def draw(self, rng: Rng, estimate: np.ndarray, radius: Radii) -> Call:
        support = (estimate > 0) | (rng.random(estimate.shape) < 0.4)
        return super().draw(rng, estimate, radius) | {"support": support}

    def violation(self, call: Call, p: np.ndarray, slack: float) -> str | None:
        if (outside := p * ~call["support"]).max() > slack:
            return f"gives mass to state {outside.argmax()}, which is outside the support"
        return super().violation(call, p, slack)


class Interval(Confidence):
    name = "interval"
    fields: tuple[str, ...] = ("lower", "upper")
    step_arguments = ("lower", "upper", "values")

    def bounds(self, call: Call) -> tuple[np.ndarray, np.ndarray]:
        return call["lower"], call["upper"]

    def build(self, call: Call) -> "ConfidenceSet":
        return eu.IntervalSet(*self.bounds(call))

    def draw(self, rng: Rng, estimate: np.ndarray, radius: Radii) -> Call:
        return self.resize(rng, estimate, radius)

    def resize(self, rng: Rng, estimate: np.ndarray, radius: Radii) -> Call:
        below, above = (_half_widths(rng, estimate, np.minimum(radius, 1e9)) for _ in range(2))
        return {"lower": np.maximum(estimate - below, 0), "upper": np.minimum(estimate + above, 1)}

    def violation(self, call: Call, p: np.ndarray, slack: float) -> str | None:
        lower, upper = self.bounds(call)
        excess = np.maximum(lower - p, p - upper)
        if excess[state := excess.argmax()] > slack:
            return f"has {p[state]} at state {state}, outside [{lower[state]}, {upper[state]}]"
        return None


class Box(Interval):
    """Intervals as UCRL2B's code has them: the estimate, and a half-width for each next state."""

    name = "box"
    fields = Confidence.fields
    step_arguments = Confidence.step_arguments  # type: ignore[assignment]

    def bounds(self, call: Call) -> tuple[np.ndarray, np.ndarray]:
        estimate, radius = call["estimate"], call["radius"]
        return np.maximum(estimate - radius, 0), np.minimum(estimate + radius, 1)

    def draw(self, rng: Rng, estimate: np.ndarray, radius: Radii) -> Call:
        return Confidence.draw(self, rng, estimate, radius)

    def resize(self, rng: Rng, estimate: np.ndarray, radius: Radii) -> Call:
        return {"radius": _half_widths(rng, estimate, radius)}


def _half_widths(rng: Rng, estimate: np.ndarray, radius: Radii) -> np.ndarray:
    """Half the radius for some states, so that its breakpoints are hit, and less for others."""
    widest = np.asarray(radius)[..., None] / 2
    shares = rng.choice([0, 0.25, 0.5, 1, 1, 1], estimate.shape)
    return np.where(shares > 0, widest, 0) * shares


class KL(Confidence):
    name = "kl"
    method = "greedy"

    def build(self, call: Call) -> "ConfidenceSet":
        return eu.KLSet(call["estimate"], call["radius"])

    def breakpoints(self, estimate: np.ndarray, call: Call, sense: str) -> list[float]:
        """A best state that was never seen starts to receive mass at one radius."""
        worth = call["values"] if sense == "max" else -call["values"]
        seen, gaps = estimate[estimate > 0], (worth.max() - worth)[estimate > 0]
        if gaps.min() == 0:
            return super().breakpoints(estimate, call, sense)
        return [max(0.0, float(seen @ np.log(gaps) + np.log(seen @ (1 / gaps))))]

    def violation(self, call: Call, p: np.ndarray, slack: float) -> str | None:
        return None if _holds(self.build(call), p, slack) else "lies outside the KL ball"

    def solver_error(self, rounding: float) -> float:
        # The value grows as the root of the radius, and so does the effect of its rounding.
        return math.sqrt(rounding)


@dataclass(frozen=True)
class Custom(Confidence):
    """A set that the user builds from (estimate, radius), judged by its cvxpy constraints."""

    factory: Callable[[np.ndarray, Radii], "ConfidenceSet"]
    name = "custom"
    method = "lp"
    thinning = 8
    widest = 10.0

    def build(self, call: Call) -> "ConfidenceSet":
        try:
            return self.factory(call["estimate"].copy(), np.copy(call["radius"])[()])
        except Exception as error:
            raise eu.InputError(f"the set cannot be built: {error!r}") from error

    def violation(self, call: Call, p: np.ndarray, slack: float) -> str | None:
        return None if _holds(self.build(call), p, slack) else "breaks the set's constraints"

    def solver_error(self, rounding: float) -> float:
        return 1e-5


def _holds(confidence: "ConfidenceSet", p: np.ndarray, slack: float) -> bool:
    from scipy.sparse import csr_array

    return bool(confidence.holds(csr_array(p[None]), slack)[0])


SHAPES = {kind.name: kind for kind in (Confidence(), Support(), Interval(), Box(), KL())}


def find_confidence(name: Source) -> Confidence:
    """The shape of that name or preset, or a user's function from (estimate, radius) to a set."""
    if not (callable(name) or ":" in str(name)):
        name = str(name)
        if name not in SHAPES:
            from exact_ucrl.sets.presets import PRESETS  # which starts numba

            name = PRESETS[validation.choice(name, SHAPES | PRESETS, "set")].family
        return SHAPES[name]
    try:
        with scope_of(name):
            return Custom(load(name))
    except eu.InputError as error:
        raise eu.InputError(f"cannot load the set {name}: {error}") from error
