"""The problem as a certificate states it: every number is the rational that the input stores."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.certificates import checker
from exact_ucrl.certificates.checker import Vector
from exact_ucrl.compiled.arrays import BoolArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP, require_mdp
from exact_ucrl.planning.penalties import ucbvi_range
from exact_ucrl.planning.recursion import model_rewards
from exact_ucrl.sets.base import ConfidenceSet, require_set
from exact_ucrl.sets.box.interval import IntervalSet
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.presets import family_of


def require_size(size: float, work: float = 0) -> None:
    if size > checker.MAX_BYTES or work > checker.MAX_WORK:
        raise InputError(
            f"the certificate would be past the checker's limits of {checker.MAX_BYTES >> 20} MiB "
            f"and {checker.MAX_WORK:,} operations; use a shorter horizon or a smaller model"
        )


@functools.lru_cache(maxsize=2**16)
def text(amount: int, unit: int) -> str:
    """amount/unit in lowest terms."""
    common = math.gcd(amount, unit)
    return str(amount // unit) if common == unit else f"{amount // common}/{unit // common}"


def as_object(vector: Vector) -> dict[str, str]:
    return {str(state): text(x, vector.unit) for state, x in sorted(vector.whole.items()) if x}


def _distribution(weights: dict[int, int]) -> dict[str, str]:
    return as_object(Vector(weights, sum(weights.values())))


def _ball(confidence: L1Set, row: int) -> dict[str, Any]:
    estimate = _distribution(confidence.rows.exact(row))
    return {"estimate": estimate, "radius": str(confidence.exact_radius(row))}


def _box(confidence: IntervalSet, row: int) -> dict[str, Any]:
    """Bounds that miss a total of 1 by rounding stand for themselves, divided by their sum."""
    bounds = confidence.exact_bounds(row)
    lower, upper = zip(*bounds.values(), strict=True)
    total = min(max(1, sum(lower)), sum(upper))
    return {
        name: {
            str(s): str(x if total == 1 else x / total)
            for s, x in zip(bounds, ends, strict=True)
            if x
        }
        for name, ends in (("lower", lower), ("upper", upper))
    }


_SHAPES: dict[str, Callable[..., dict[str, Any]]] = {"l1": _ball, "interval": _box}


def shape_of(confidence: ConfidenceSet) -> str:
    require_set(confidence)
    if (family := family_of(confidence)) is None or family not in _SHAPES:
        given = "an L1Set with a support" if family == "support" else type(confidence).__name__
        raise InputError(f"certificates are for L1 balls and intervals, not {given}")
    return family


def stages_of(owner: ConfidenceSet | MDP, horizon: int) -> list[Any]:
    """A staged set or model at each step, or else the pooled one alone."""
    return [owner.stage(h) for h in range(horizon if owner.staged else 1)]


def _entries(stage: Any) -> int:
    """How many probabilities the statement of one stage lists, found without listing them."""
    if isinstance(stage, MDP) or shape_of(stage) == "l1":
        return int((stage.rows.probabilities() != 0).sum())
    everywhere = np.count_nonzero(stage.unlisted) * stage.states
    return int(max((stage.upper != 0).sum(), everywhere))


def pass_work(owner: ConfidenceSet | MDP, horizon: int) -> int:
    """The checker's work for one backward induction over a set, or in the true model."""
    stages = stages_of(owner, horizon)
    entries = sum(map(_entries, stages))
    if not isinstance(owner, MDP):  # a model that is too large is only left out
        require_size(10 * entries)
    return horizon * (entries // len(stages) + 100 * int(owner.available.sum()))


def _start(start: ArrayLike, states: int) -> dict[str, str]:
    weights = validation.start_distribution(start, states)
    exact = validation.rationals(np.asarray(start, dtype=object) if np.ndim(start) else weights)
    total = exact.sum()
    return {str(state): str(weight / total) for state, weight in enumerate(exact) if weight}


def state_problem(
    confidence: ConfidenceSet, rewards: ArrayLike, horizon: int, start: ArrayLike, sense: str
) -> dict[str, Any]:
    shape = shape_of(confidence)
    rewards = model_rewards(confidence, rewards, True, horizon)
    require_size(0, 2 * pass_work(confidence, horizon))
    states, actions = confidence.available.shape

    def reward(h: int, s: int, a: int) -> str | list[str]:
        if rewards.ndim == 2:
            return str(rewards[s, a])
        return str(rewards[h, s, a]) if confidence.staged else list(map(str, rewards[:, s, a]))

    stages = [
        [
            {"state": s, "action": a, "reward": reward(h, s, a)}
            | _SHAPES[shape](stage, s * actions + a)
            for s, a in np.argwhere(confidence.available).tolist()
        ]
        for h, stage in enumerate(stages_of(confidence, horizon))
    ]
    return {
        "set": shape,
        "sense": sense,
        "horizon": horizon,
        "start": _start(start, states),
        "available": [np.flatnonzero(row).tolist() for row in confidence.available],
        **({"stages": stages} if confidence.staged else {"rows": stages[0]}),
    }


def refuse_terminal_values(mdp: MDP) -> None:
    if mdp.terminal_values.any():
        raise InputError("the model has terminal values, which a certificate cannot state")


def state_model(truth: MDP, available: BoolArray, staged: bool, horizon: int) -> list[Any]:
    """The true model's rows, listed as the set's are."""
    require_mdp(truth, staged=True)
    refuse_terminal_values(truth)
    if not np.array_equal(truth.available, available):
        raise InputError("truth must have the states and the available actions of the set")
    if truth.staged and truth.horizon != horizon:
        raise InputError(f"truth has {truth.horizon} stages, but the horizon is {horizon}")
    rows = np.flatnonzero(truth.available).tolist()
    stages = [[_distribution(one.rows.exact(i)) for i in rows] for one in stages_of(truth, horizon)]
    if staged:
        return stages if truth.staged else stages * horizon
    if any(stage != stages[0] for stage in stages):
        raise InputError("truth changes from step to step, so it needs a staged set")
    return stages[0]


def state_range(
    confidence: ConfidenceSet, rewards: ArrayLike, horizon: int, reward_range: ArrayLike | None
) -> list[str]:
    """The interval that UCBVI maps onto [0, 1]."""
    table = model_rewards(confidence, rewards, True, horizon)
    ends = ucbvi_range(table, confidence.available, horizon, reward_range)
    return [str(validation.rational(end)) for end in ends]
