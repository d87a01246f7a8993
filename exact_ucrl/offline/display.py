"""What the results from a log share: their guarantee, and their text, table and figure."""

import decimal
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.offline.task import Task
from exact_ucrl.output.figures import literal, new_figure, save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STATES_DRAWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class Bounds:
    """Bounds that answer a `task`."""

    task: Task

    @property
    def doubts(self) -> tuple[str, ...]:
        """What must still be given for a guarantee."""
        return tuple(self.task.doubts)

    @property
    def guaranteed(self) -> bool:
        return not self.doubts

    def _standing(self) -> list[str]:
        """Whether the bounds are a guarantee, and the rows that make them wider."""
        log, sure = self.task.log, 1 - self.task.delta
        lines = [f"Guaranteed with probability {sure:.12g}, under the log's assumptions."]
        if doubts := self.task.doubts:
            lines = ["This is no guarantee. To get one:", *(f"  {ask}" for ask in doubts.values())]
        if look_alikes := log.assumptions.get("labels"):
            lines.append(f"The bounds hold only if the labels are as you meant: {look_alikes}.")
        if log.notes:
            lines += ["The outcome of some rows is not known, and the bounds cover all it may be:"]
            lines += [f"  {note}" for note in log.notes]
        return lines


def _rounded(end: float, rounding: str) -> str:
    digits = decimal.Context(6, rounding).create_decimal(repr(float(end)))
    return f"{float(digits) + 0.0:.6g}"


def down(end: float) -> str:
    """Six digits that are still a lower bound."""
    return _rounded(end, decimal.ROUND_FLOOR)


def up(end: float) -> str:
    """Six digits that are still an upper bound."""
    return _rounded(end, decimal.ROUND_CEILING)


def several(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def not_given_in(states: int) -> str:
    return f"is not given in {several(states, 'state')}, where it may do anything"


def main_states(task: Task, count: int) -> IntArray:
    """The likeliest starts and then the most visited states, in their own order."""
    visits = task.log.visits.sum(axis=1)
    states = np.flatnonzero((visits > 0) | (task.start > 0))
    return np.sort(states[np.lexsort((-visits[states], -task.start[states]))[:count]])


def by_step_and_state(task: Task, **arrays: NDArray[np.generic]) -> pd.DataFrame:
    """A column for each array [h, s], without the end state."""
    states = task.log.own_states
    columns = {
        "step": np.repeat(np.arange(task.horizon), states),
        "state": np.tile(np.array(task.log.state_labels[:states], object), task.horizon),
        **{name: array[: task.horizon, :states].ravel() for name, array in arrays.items()},
    }
    return pd.DataFrame(columns).infer_objects()


def draw_intervals(
    task: Task,
    intervals: Mapping[str, tuple[FloatArray, FloatArray]],
    path: str | os.PathLike[str] | None,
    kind: str,
) -> "Figure":
    """The main states' intervals at the first step, against the trivial one."""
    validation.choice(kind, ("intervals",), "kind")
    states = main_states(task, max(_STATES_DRAWN // len(intervals), 1))
    drawing = new_figure(7, 1.8 + 0.2 * len(states) * len(intervals))
    axes = drawing.subplots()
    trivial, bars = axes.axvspan(*task.trivial, color="0.93"), []
    for i, (lower, upper) in enumerate(intervals.values()):
        places = np.arange(len(states)) + 0.7 * ((i + 0.5) / len(intervals) - 0.5)
        ends = lower[0, states], upper[0, states]
        bars.append(axes.hlines(places, *ends, linewidth=2, color=f"C{i}"))
        axes.plot(np.r_[ends], np.r_[places, places], "|", color=f"C{i}")
    labels = [literal(str(task.log.state_labels[state])[:40]) for state in states]
    axes.set_yticks(range(len(states)), labels)
    axes.set(xlabel=f"expected total reward over {task.horizon:,} steps", ylabel="state")
    axes.invert_yaxis()
    names = ["possible without data", *(literal(name[-40:]) for name in intervals)]
    drawing.legend([trivial, *bars], names, loc="outside upper center", ncols=3)
    if path is not None:
        save_figure(drawing, path)
    return drawing
