"""Runs of the library's own agents, made once and shared by the claims that read them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from exact_ucrl.claims.claim import Untested, require_small
from exact_ucrl.claims.lecture.instances import models, plan_size
from exact_ucrl.claims.setting import Setting
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.inequalities.findings import RANDOM_SEARCH, Finding, judge_floats
from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.learn import learn
from exact_ucrl.running.results import Run, Trace

ANY_RUN = "S A H K delta model"
"""The parts of a setting that runs read."""

UCRL = ("ucrl", "ucrl-extended")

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
    label: dict[str, Any], mdp: MDP, agent: str, K: int, delta: float, seed: int, rewards: str
) -> Traced:
    run = learn(mdp, agent, K, delta, seed, rewards=rewards, trace=True, ties="first")
    assert run.trace is not None
    return Traced(label, mdp, delta, run, run.trace)


@lru_cache(maxsize=8)
def _traced_models(setting: Setting, agent: str, rewards: str) -> list[Traced]:
    found = []
    for name, mdp in models(setting):
        size = plan_size(mdp.states, mdp.actions, mdp.horizon)
        K, delta = setting.point(K=min(1000, max(10, 2_000_000 // size))).values()
        require_small("K·S²AH", K * size, _MOST_TRACED_WORK)
        require_small("HK", K * mdp.horizon, _MOST_TRACED_STEPS)
        label = {"model": name, "H": mdp.horizon, "agent": agent}
        found.append(traced(label, mdp, agent, K, float(delta), setting.seed, rewards))
    return found


def on_traces(
    setting: Setting,
    sides: Callable[[Traced], tuple[Any, Any]],
    agents: tuple[str, ...] = (),
    rewards: str = "known",
    covered: bool = False,
    equal: bool = False,
) -> Finding:
    """Compare two sides, given for a run, each episode or each step; if `covered`, only on E.

    By default the agents are both forms of UCRL, or only the cheaper in the standard setting.
    """
    agents = agents or (UCRL[1:] if setting.is_standard else UCRL)

    def cases() -> Iterator[tuple[dict[str, Any], Any, Any]]:
        for agent in agents:
            for run in _traced_models(setting, agent, rewards):
                left, right = np.broadcast_arrays(*sides(run))
                kept = run.trace.covered if covered else ...
                indices: Any = zip(("k", "h"), np.indices(left.shape), (1, 0), strict=False)
                place = {name: (index + first)[kept] for name, index, first in indices}
                yield {**run.label, **place}, left[kept], right[kept]

    scope = f"traces of {' and '.join(agents)}" + ", in episodes with P* in the set" * covered
    # Sums over a long run round more than single terms do.
    return judge_floats(cases(), RANDOM_SEARCH, scope, equal, max(1e-9, 1e-12 * (setting.K or 0)))


@dataclass(frozen=True, eq=False)
class Repeated:
    """Independent runs of ucrl-extended. `totals[term]` has each run's sum of that term."""

    label: dict[str, Any]
    totals: dict[str, FloatArray]


def repeated_sizes(setting: Setting) -> tuple[int, int, int, int, Fraction]:
    """S, A, H, K and δ of `repeated_runs`. Below H = 3 every η would be 0."""
    S, A, H, K, delta = setting.point(S=2, A=2, H=3, K=500).values()
    return S, A, H, K, delta


@lru_cache(maxsize=4)
def repeated_runs(setting: Setting, scale: float) -> Repeated:
    S, A, H, K, delta = repeated_sizes(setting)
    name, mdp = next(models(replace(setting, S=S, A=A, H=H)))
    # Enough runs that a few failures still leave the interval below δ.
    runs = math.ceil(25 / delta) * setting.effort
    require_affordable(mdp, "ucrl-extended", K, runs, setting)
    seeds = run_seeds(setting, runs)
    terms = [
        learn(mdp, "ucrl-extended", K, float(delta), seed, scale=scale, record=1, trace=True).terms
        for seed in seeds
    ]
    label = {"model": name, "H": mdp.horizon, "K": K, "delta": float(delta)}
    return Repeated(label, {term: np.array([run[term][-1] for run in terms]) for term in terms[0]})
