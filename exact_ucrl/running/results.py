"""What a run returns, whether it counts episodes or steps."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.running.series import Series, frame, outcome_of


@dataclass(frozen=True, eq=False)
class Bound:
    """A regret bound at each of a run's times, in the user's units.

    At any one time it holds with at least `probability`. It is `vacuous` where even the worst agent
    could not exceed it.
    """

    values: FloatArray
    probability: float
    vacuous: BoolArray

    def __repr__(self) -> str:
        last = f"{self.values[-1]:.6g}, probability={self.probability:g}"
        return f"Bound(at the end {last}, vacuous={bool(self.vacuous[-1])})"


@dataclass(frozen=True, eq=False)
class Trace:
    """The terms of the lecture's proof, one row for each recorded episode.

    ṽ is the agent's own value, π its policy, and V the sum of the episode's mean rewards.
    The episode's regret is I + II + III, and II = Σₕ (model_error + η).
    """

    term_i: FloatArray  # v*₀(S₀) − ṽ₀(S₀)
    term_ii: FloatArray  # ṽ₀(S₀) − v^π₀(S₀)
    term_iii: FloatArray  # v^π₀(S₀) − V
    term_iv: FloatArray  # Σₕ β(N(Sₕ, Aₕ))
    covered: BoolArray  # whether the true model was in the set with which the episode was planned
    states: IntArray  # [k, h] for h = 0..H
    actions: IntArray  # [k, h]
    rewards: FloatArray  # [k, h], as the agent saw them
    radii: FloatArray  # [k, h]: β(N(Sₕ, Aₕ))
    gaps: FloatArray  # [k, h]: δₕ = ṽₕ(Sₕ) − v^πₕ(Sₕ)
    model_error: FloatArray  # [k, h]: ṽₕ(Sₕ) − r(Sₕ, Aₕ) − P*(Sₕ, Aₕ)·ṽₕ₊₁
    eta: FloatArray  # [k, h]: ηₕ₊₁ = E[δₕ₊₁ | Sₕ, Aₕ] − δₕ₊₁

    @property
    def xi(self) -> FloatArray:
        """ξ, the lecture's other name for term III."""
        return self.term_iii

    def __repr__(self) -> str:
        episodes, horizon = self.actions.shape
        return f"Trace(episodes={episodes}, horizon={horizon}, covered={self.covered.sum()})"

    def to_frame(self) -> Any:
        """A pandas table with one line for each step of each recorded episode."""
        import pandas as pd

        recorded, step = np.indices(self.actions.shape)
        columns: dict[str, Any] = {"recorded": recorded, "step": step, "state": self.states[:, :-1]}
        columns |= {"action": self.actions, "reward": self.rewards, "following": self.states[:, 1:]}
        columns |= {"radius": self.radii, "gap": self.gaps}
        columns |= {"model_error": self.model_error, "eta": self.eta}
        return pd.DataFrame({name: table.ravel() for name, table in columns.items()})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run:
    """What `learn` returns. Each curve is cumulative, with one entry for each of `times`.

    Attributes
    ----------
    agent, note
        The agent's name, and any words that keep it from being mistaken for another.
    unit, times
        "episode" or "step", and how many had been played at each recorded point.
    regret
        The optimal value less the mean rewards of the pairs that were played.
    expected_regret
        The same without the luck of the episode. `evaluation` says how it was found: "exact", from
        the value of each episode's policy, or "gaps", from v* − q* of each action taken.
        It is None for a Python agent with no `q`, unless gaps were asked for.
    worst_regret
        That of an agent that got the least reward at every step.
    not_optimistic
        The episodes that began with the agent's value below v*, or None if it shows no values.
    counts
        N[s, a, s'], or N[h, s, a, s'] if kept by step; sparse rows if the model is sparse.
    policy
        The last one that was played, or None if the agent shows none.
    bounds
        The regret bounds that are about this agent, by name.
    guaranteed
        Whether the agent ran with the constants of a proof, unscaled.
    trace, terms
        With `trace=True`, the terms of the lecture's proof and their running sums.
    guarantee
        With `stop_within`: `policy`, the `lower` bound on its value, the `upper` bound on v*, the
        `probability` that both hold, and whether their distance has `reached` what was asked.
    largest_bracket
        Of "ucrl": the most by which a plan may have been suboptimal.
    """

    agent: str
    unit: str
    times: IntArray
    regret: FloatArray
    expected_regret: Any
    worst_regret: FloatArray
    _count: Callable[[], Any]
    policy: IntArray | None
    bounds: dict[str, Bound]
    guaranteed: bool
    evaluation: str = "exact"
    not_optimistic: int | None = None
    terms: dict[str, FloatArray] = field(default_factory=dict)
    trace: Trace | None = None
    largest_bracket: float | None = None
    guarantee: Any = None
    note: str = ""
    scale: float = 1.0
    seed: int = 0

    @cached_property
    def counts(self) -> Any:
        return self._count()  # a table by step can take as long to write as the run took

    def __repr__(self) -> str:
        ends = f"regret={self.regret[-1]:.6g}"
        if self.expected_regret is not None:
            ends += f", expected_regret={self.expected_regret[-1]:.6g}"
        return f"Run({self.agent!r}, {self.unit}s={self.times[-1]}, {ends})"

    def __str__(self) -> str:
        from exact_ucrl.running.experiments.report import describe_run

        return describe_run(self, self._series())

    def _series(self) -> Series:
        return Series("", self.agent, [self.seed], [outcome_of(self)], self.note, self.scale)

    def to_frame(self) -> Any:
        """A pandas table of the curves, with one line for each recorded time."""
        return frame([self._series()]).drop(columns="model")

    def plot(self, path: str | os.PathLike[str] | None = None, kind: str = "regret") -> Any:
        """A matplotlib figure of the "regret", the "bounds" on it, or the trace's "terms".

        Parameters
        ----------
        path
            Also save it there, as PNG, SVG or PDF.
        kind
            One of those three.
        """
        from exact_ucrl.running.curves import plot

        return plot([self._series()], kind, path)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AverageRun(Run):
    """`gain` is the model's optimal reward a step, and `episodes` the number of plans made."""

    gain: float
    episodes: int | None


def recorded_times(length: int, record: Any, bytes_each: int) -> IntArray:
    """The times, from 1 to `length`, at which a run's curves are kept. The last is `length`.

    `record` is None for all of them, a number of points, or the times themselves.
    """
    if record is None or validation.numeric(record, "record").ndim == 0:
        points = length if record is None else min(validation.whole(record, "record"), length)
        validation.require_memory(points * bytes_each, f"{points:,} points (record= keeps fewer)")
        times = np.arange(1, points + 1)
        if points < length:  # cubic spacing serves linear and logarithmic axes alike
            times += np.rint((length - points) * (times / points) ** 3).astype(np.int64)
        return times
    given = validation.finite(record, "record")
    if given.ndim != 1:
        raise InputError(f"record has shape {given.shape}, not that of a number or a list of times")
    wrong = (given < 1) | (given > length) | (given != np.floor(given))
    validation.refuse(wrong, given, "record", f"a whole number from 1 to {length}")
    validation.require_memory(len(given) * bytes_each, f"{len(given):,} points")
    return np.union1d(given, length).astype(np.int64)
