"""The models on which claims are tried, and what the library's planners make of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np

from exact_ucrl.claims.claim import Untested, require_small
from exact_ucrl.claims.setting import Setting
from exact_ucrl.core import validation
from exact_ucrl.models.environments import fork, random_mdp, riverswim
from exact_ucrl.models.mdp import MDP, sample_counts
from exact_ucrl.planning.extended import ExtendedPlan, extended_value_iteration
from exact_ucrl.sets.l1.ball import L1Set

ANY_MODEL = "S A H delta model"
"""The parts of a setting that `situations` reads."""

ANY_RUN = "S A H K delta model"
"""The parts of a setting that runs read."""

SITUATIONS = "the library's planners, on sets from 0 to 100,000 samples a pair"

TIES = "ties in an argmax are overlooked"

_MOST_REPEATED_WORK = 20_000_000_000
_LARGEST_PLAN = 2_000_000
_LONGEST_HORIZON = 1000
_LARGEST_LP = 30_000
_LONGEST_LP = 100
_SAMPLES = (0, 30, 300, 3000, 100_000)


def plan_size(S: int, A: int, H: int) -> int:
    """S²AH, the work of one backward induction."""
    return S * S * A * H


def require_plannable(S: int, A: int, H: int) -> None:
    require_small("S²AH", plan_size(S, A, H), _LARGEST_PLAN)
    require_small("H", H, _LONGEST_HORIZON)


def run_seeds(setting: Setting, runs: int) -> range:
    """Settings with different seeds share no run."""
    first = setting.seed * 10**9
    return range(first, first + runs)


def require_affordable(mdp: MDP, agent: str, episodes: int, runs: int, setting: Setting) -> None:
    # Each call and even the smallest episode have a fixed cost, and ucrl searches in every episode.
    episode = max(200, plan_size(mdp.states, mdp.actions, mdp.horizon)) * (
        10 if agent == "ucrl" else 1
    )
    if runs * (episodes + 5000) * episode > _MOST_REPEATED_WORK * setting.effort:
        raise Untested(
            f"{runs:,} runs of {episodes:,} episodes of {agent} would take too long at this size; "
            "`exact-ucrl run` is for long runs"
        )


def l1_set(mdp: MDP, counts: Any, delta: float = 0.05) -> L1Set:
    return cast(L1Set, mdp.confidence_set(counts, delta))


def in_lecture_form(mdp: MDP) -> MDP:
    """The model stored densely, with its rewards mapped onto [0, 1]."""
    require_plannable(mdp.states, mdp.actions, mdp.horizon)
    low, high = mdp.reward_range
    dense = mdp.rows.dense().reshape(mdp.states, mdp.actions, -1)
    rewards = (mdp.rewards - low) / (high - low)
    return MDP(dense, rewards, mdp.horizon, mdp.initial, mdp.available, mdp.known)


def models(setting: Setting) -> Iterator[tuple[str, MDP]]:
    """The user's model; or random ones of the user's size; or a standard mix."""
    if setting.model is not None:
        yield "the given one", in_lecture_form(setting.model)
        return
    sizes = [(2, 2, 2), (3, 2, 5), (4, 3, 3), (1, 2, 3), (5, 1, 8), (3, 3, 1)]
    if setting.given & {"S", "A", "H"}:
        S, A, H, _ = setting.point(S=3, A=2, H=5).values()
        require_plannable(S, A, H)
        sizes = [(S, A, H)]
    else:
        yield "fork", fork()
        yield "riverswim:4", in_lecture_form(riverswim(4, horizon=12))
    for number, (S, A, H) in enumerate(sizes * setting.effort, setting.seed):
        mdp = random_mdp(S, A, number, H)
        yield f"random:{S},{A},{number}", MDP(mdp.transitions, mdp.rewards, H, np.full(S, 1 / S))


@dataclass(frozen=True, eq=False)
class Situation:
    """One episode's planning, on the event that the true model is in the set."""

    label: dict[str, Any]
    mdp: MDP
    confidence: L1Set
    start: int
    extended: ExtendedPlan


@lru_cache(maxsize=2)
def situations(setting: Setting) -> list[Situation]:
    found = []
    for name, mdp in models(setting):
        for samples in _SAMPLES:
            counts = sample_counts(mdp, samples, setting.seed)
            confidence = l1_set(mdp, counts, float(setting.point()["delta"]))
            if not confidence.holds(mdp.transitions, 0)[mdp.available.ravel()].all():
                continue
            label = {"model": name, "H": mdp.horizon, "samples": samples}
            extended = extended_value_iteration(confidence, mdp.rewards, mdp.horizon)
            found.append(Situation(label, mdp, confidence, int(mdp.start.argmax()), extended))
    return found


def small_situations(setting: Setting) -> list[Situation]:
    """A third of the situations, if they are small enough for a linear program."""
    S, A, H, _ = setting.point(S=3, A=2, H=5).values()
    require_small("S²AH", plan_size(S, A, H), _LARGEST_LP)
    require_small("H", H, _LONGEST_LP)
    return situations(setting)[1::3]


def exact_optimum(transitions: Any, rewards: Any, horizon: int, radius: Any = 0) -> Any:
    """values[h, s], in Fractions, of the best policy in the best models within `radius`."""
    confidence = L1Set(validation.rationals(np.array(transitions, object)), radius)
    return extended_value_iteration(confidence, rewards, horizon, method="exact").values


def moves(*successors: int) -> Any:
    """The transitions[s, a, s'] of a deterministic model with one action."""
    return np.eye(len(successors), dtype=int)[list(successors), None]
