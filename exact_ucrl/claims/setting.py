"""The sizes, δ and model with which a user tries the claims."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.inequalities.ranges import exact_number
from exact_ucrl.models.mdp import MDP, require_mdp

DELTA = Fraction(1, 20)
LARGEST = 10**15
MOST_EFFORT = 1000
LEAST_DELTA = 1e-300  # much below this, a float no longer stores the decimal that was typed


@dataclass(frozen=True)
class Setting:
    """What is None is left to each check. `effort` multiplies the cases and runs of a check."""

    S: int | None = None
    A: int | None = None
    H: int | None = None
    K: int | None = None
    delta: Fraction | None = None
    model: MDP | None = None
    seed: int = 0
    effort: int = 1

    @property
    def given(self) -> frozenset[str]:
        names = ("S", "A", "H", "K", "delta", "model")
        return frozenset(name for name in names if getattr(self, name) is not None)

    def standard(self) -> Setting:
        """The setting in which every check uses its own ranges."""
        return Setting(seed=self.seed, effort=self.effort)

    def point(self, **defaults: int) -> dict[str, Any]:
        """The named sizes, then delta: the user's where given, and otherwise the defaults."""
        sizes = {name: getattr(self, name) or value for name, value in defaults.items()}
        return {**sizes, "delta": self.delta or DELTA}


def shown(point: dict[str, Any]) -> dict[str, Any]:
    """A point as it is reported."""
    return {**point, "delta": float(point["delta"])}


def checked_setting(
    states: Any,
    actions: Any,
    horizon: Any,
    episodes: Any,
    delta: Any,
    model: Any,
    seed: Any,
    effort: Any,
) -> Setting:
    sizes = {"states": states, "actions": actions, "horizon": horizon, "episodes": episodes}
    if model is not None:
        require_mdp(model)
        for name in ("states", "actions", "horizon"):
            if sizes[name] not in (None, own := getattr(model, name)):
                raise InputError(f"{name} is {sizes[name]}, but the model has {own}")
            sizes[name] = own
    S, A, H, K = (
        None if size is None else validation.whole(size, name, 1, LARGEST)
        for name, size in sizes.items()
    )
    if delta is not None:
        if validation.failure_probability(delta) < LEAST_DELTA:
            raise InputError(f"delta is {delta}; the least allowed is {LEAST_DELTA}")
        delta = exact_number("delta", delta)
    seed, effort = (
        validation.whole(seed, "seed", 0),
        validation.whole(effort, "effort", 1, MOST_EFFORT),
    )
    return Setting(S, A, H, K, delta, model, seed, effort)
