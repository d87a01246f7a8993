"""What a run returns, whether it counts episodes or steps."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.running.display.plots import plot
from exact_ucrl.running.display.tables import describe_run
from exact_ucrl.running.series import Outcome, Series, frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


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

    def to_frame(self) -> "DataFrame":
        """A pandas table with one line for each step of each recorded episode."""
        import pandas as pd

        recorded, step = np.indices(self.actions.shape)
        columns: dict[str, Any] = {"recorded": recorded, "step": step, "state": self.states[:, :-1]}
        columns |= {"action": self.actions, "reward": self.rewards}
        columns |= {"next_state": self.states[:, 1:], "radius": self.radii, "gap": self.gaps}
        columns |= {"model_error": self.model_error, "eta": self.eta}
        return pd.DataFrame({name: table.ravel() for name, table in columns.items()})


@dataclass(frozen=True, eq=False, repr=False)
class Guarantee:
    """With at least `probability`, `lower` ≤ the value of `policy` ≤ v* ≤ `upper`.

    Both are means over the start. `reached` says whether they are as close as was asked for.
    """

    policy: IntArray
    lower: float
    upper: float
    probability: float
    episodes: int
    reached: bool

    def __repr__(self) -> str:
        ends = f"lower={self.lower:.6g}, upper={self.upper:.6g}, probability={self.probability:g}"
        return f"Guarantee({ends}, episodes={self.episodes}, reached={self.reached})"


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What an agent believed at some of its episodes, beside the truth.

    Attributes
    ----------
    times
        Up to 40 episodes, counted from 1 and evenly spaced on a logarithmic axis.
    q
        q[time, h, s, a], with which each of them began. It is −inf for a missing action.
    optimal_q
        q*[h, s, a].
    visits
        visits[h, s] over the whole run; their expectation where policies were evaluated.
    """

    times: IntArray
    q: FloatArray
    optimal_q: FloatArray
    visits: FloatArray

    def __repr__(self) -> str:
        return f"Beliefs(times={len(self.times)}, shape={self.optimal_q.shape})"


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
        Whether the agent ran with the constants of a proof, unscaled, on a model that it is about.
    trace, terms
        With `trace=True`, the terms of the lecture's proof and their running sums.
    regret_by_pair, beliefs
        With `explain=True`: the last expected regret, split by [s, a], and the agent's q over the
        episodes, if it shows one.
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
    expected_regret: FloatArray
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
    guarantee: Guarantee | None = None
    regret_by_pair: FloatArray | None = None
    beliefs: Beliefs | None = None
    _labels: tuple[Sequence[object], Sequence[object]] = ((), ())  # of states and of actions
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
        lines = describe_run(self._series())
        if (sure := self.guarantee) is not None:
            how = "as close as was asked" if sure.reached else "not yet as close as was asked"
            lines += (
                f"\nWith probability {sure.probability:g}, its policy earns at least "
                f"{sure.lower:.6g} and v* is at most {sure.upper:.6g}: {how}."
            )
        return lines

    def _series(self) -> Series:
        return Series("", self.agent, [self.seed], [outcome_of(self)], self.note, self.scale)

    def to_frame(self) -> "DataFrame":
        """A pandas table of the curves, with one line for each recorded time."""
        return frame([self._series()]).drop(columns="model")

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        kind: str = "regret",
        *,
        at: Sequence[tuple[int, int]] | None = None,
    ) -> "Figure":
        """A matplotlib figure of this run.

        Parameters
        ----------
        path
            Also save it there, as PNG, SVG or PDF.
        kind
            "regret", or the "bounds" on it. With `trace=True`, the "terms" of the proof. With
            `explain=True`, the agent's "q" against q*, or its regret by state and action: "pairs".
        at
            For "q", the (step, state) of each panel. By default, the most visited at four steps.
        """
        return plot([self._series()], kind, path, at)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AverageRun(Run):
    """`gain` is the model's optimal reward a step, and `episodes` the number of plans made."""

    gain: float
    episodes: int | None


def outcome_of(run: Run) -> Outcome:
    """A run as it is stored."""
    names = "unit", "guaranteed", "evaluation", "times", "regret", "expected_regret"
    names_kept = *names, "worst_regret", "largest_bracket", "not_optimistic", "regret_by_pair"
    outcome = {name: getattr(run, name) for name in names_kept} | run.terms
    for name, bound in run.bounds.items():
        outcome[f"bound_{name}"], outcome[f"vacuous_{name}"] = bound.values, bound.vacuous
        outcome[f"probability_{name}"] = bound.probability
    if run.beliefs is not None:
        outcome |= {f"beliefs_{name}": table for name, table in vars(run.beliefs).items()}
    if run.regret_by_pair is not None:
        outcome["labels_states"], outcome["labels_actions"] = (
            list(map(str, labels)) for labels in run._labels
        )
    return {name: np.asarray(each) for name, each in outcome.items() if each is not None}


def recorded_times(length: int, record: ArrayLike | None, bytes_each: int) -> IntArray:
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
