"""The bounds from a log at every state: as a DataFrame, a CSV file and a figure."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.files import whole_file
from exact_ucrl.formats.tables.text import spreadsheet_text
from exact_ucrl.offline.bounds import LogPlan
from exact_ucrl.offline.policy import PolicyBounds
from exact_ucrl.offline.task import Task
from exact_ucrl.output.figures import literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_STATES_DRAWN = 40


def main_states(task: Task, count: int) -> IntArray:
    """The likeliest starts and then the most visited states, in their own order."""
    visits = task.log.visits.sum(axis=1)
    states = np.flatnonzero((visits > 0) | (task.start > 0))
    return np.sort(states[np.lexsort((-visits[states], -task.start[states]))[:count]])


def by_step_and_state(task: Task, **arrays: Any) -> pd.DataFrame:
    """A column for each array [h, s], without the end state."""
    states = len(task.start) - task.log.has_end
    columns = {
        "step": np.repeat(np.arange(task.horizon), states),
        "state": np.tile(np.array(task.log.state_labels[:states], object), task.horizon),
        **{name: array[: task.horizon, :states].ravel() for name, array in arrays.items()},
    }
    return pd.DataFrame(columns).infer_objects()


def plan_frame(plan: LogPlan) -> pd.DataFrame:
    actions = np.array(plan.log.action_labels, object)
    return by_step_and_state(
        plan.task,
        lower=plan.pessimistic.values,
        upper=plan.optimistic.values,
        pessimistic_action=actions[plan.pessimistic.policy],
        optimistic_action=actions[plan.optimistic.policy],
        optimal_lower=plan.optimal_values[0],
        optimal_upper=plan.optimal_values[1],
    )


def write_plan_csv(plan: LogPlan, path: str | os.PathLike[str]) -> None:
    frame = plan_frame(plan)
    frame.insert(6, "format_version", FORMAT_VERSION)
    for name in ("state", "pessimistic_action", "optimistic_action"):
        frame[name] = frame[name].astype("category").map(spreadsheet_text)
    with whole_file(path) as draft:
        frame.to_csv(draft, index=False, lineterminator="\r\n")


def draw_intervals(task: Task, intervals: Mapping[str, tuple[FloatArray, FloatArray]]) -> "Figure":
    """The main states' intervals at the first step, against the trivial one."""
    states = main_states(task, max(_STATES_DRAWN // len(intervals), 1))
    drawing = new_figure(7, 1.8 + 0.2 * len(states) * len(intervals))
    axes = drawing.subplots()
    bars: list[Any] = [axes.axvspan(*task.trivial, color="0.93")]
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
    drawing.legend(bars, names, loc="outside upper center", ncols=3)
    return drawing


def draw_plan(plan: LogPlan, policies: Mapping[str, PolicyBounds] | None = None) -> "Figure":
    given = {name: (p.lower_values, p.upper_values) for name, p in (policies or {}).items()}
    return draw_intervals(plan.task, {"the best policy, v*": plan.optimal_values, **given})
