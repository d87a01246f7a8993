"""Runs of the library's own agents, made once and shared by the claims that read them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from exact_ucrl.claims.claim import Untested, require_small
from exact_ucrl.claims.judging import judge_floats
from exact_ucrl.claims.lecture.instances import models, plan_size
from exact_ucrl.claims.setting import Setting
from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.inequalities.findings import RANDOM_SEARCH, Finding
from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.learn import learn
from exact_ucrl.running.results import Run, Trace

ANY_RUN = "S A H K delta model"
"""The parts of a setting that runs read."""

AGENT = "ucrl-extended"

_MOST_TRACED_WORK = 50_000_000
_MOST_TRACED_STEPS = 1_000_000
_MOST_REPEATED_WORK = 20_000_000_000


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


@dataclass(frozen=True, eq=False)
class Traced:
    label: dict[str, Any]
    mdp: MDP
    delta: float
    run: Run
    trace: Trace

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """S, A, H and K."""
        return self.mdp.states, self.mdp.actions, self.mdp.horizon, len(self.run.times)

    @property
    def pairs(self) -> tuple[IntArray, IntArray]:
        """The state and the action of each step, as [k, h]."""
        return self.trace.states[:, :-1], self.trace.actions

    def counts_seen(self, first_step: int = 0) -> IntArray:
        """Nₖ(Sₕ, Aₕ) as [k, h], counted afresh from the steps h ≥ `first_step`."""
        rows = np.ravel_multi_index(self.pairs, self.mdp.rewards.shape)
        counts, seen = np.zeros(self.mdp.rewards.size, np.int64), np.empty_like(rows)
        for k, episode in enumerate(rows):
            seen[k] = counts[episode]
            np.add.at(counts, episode[first_step:], 1)
        return seen


def traced(
    label: dict[str, Any], mdp: MDP, K: int, delta: float, seed: int, rewards: str
) -> Traced:
    run = learn(mdp, AGENT, K, delta, seed, rewards=rewards, trace=True, ties="first")
    assert run.trace is not None
    return Traced(label, mdp, delta, run, run.trace)


@lru_cache(maxsize=8)
def _traced_models(setting: Setting, rewards: str) -> list[Traced]:
    found = []
    for name, mdp in models(setting):
        size = plan_size(mdp.states, mdp.actions, mdp.horizon)
        K, delta = setting.point(K=min(1000, max(10, 2_000_000 // size))).values()
        require_small("K·S²AH", K * size, _MOST_TRACED_WORK)
        require_small("HK", K * mdp.horizon, _MOST_TRACED_STEPS)
        label = {"model": name, "H": mdp.horizon, "agent": AGENT}
        found.append(traced(label, mdp, K, float(delta), setting.seed, rewards))
    return found


def on_traces(
    setting: Setting,
    sides: Callable[[Traced], tuple[Any, Any]],
    rewards: str = "known",
    equal: bool = False,
) -> Finding:
    """Compare two sides, which are given for a run, each episode or each step."""

    def cases() -> Iterator[tuple[dict[str, Any], Any, Any]]:
        for run in _traced_models(setting, rewards):
            left, right = np.broadcast_arrays(*sides(run))
            indices: Any = zip(("k", "h"), np.indices(left.shape), (1, 0), strict=False)
            yield run.label | {name: index + first for name, index, first in indices}, left, right

    # Sums over a long run round more than single terms do.
    tolerance = max(1e-9, 1e-12 * (setting.K or 0))
    return judge_floats(cases(), RANDOM_SEARCH, f"traces of {AGENT}", equal, tolerance)
