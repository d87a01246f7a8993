"""Plots of why: an agent's q against q*, and its regret by state and action."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.running.display.panels import (
    COLOURS,
    Panels,
    grouped,
    power_tick,
    short,
    title_among,
)
from exact_ucrl.running.display.tables import figure
from exact_ucrl.running.series import Series

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Places = Sequence[tuple[int, int]]  # (step, state)

_STEPS_SHOWN, _ACTIONS_SHOWN, _STATES_NAMED = 4, len(COLOURS) - 1, 20
_REST = "0.7"  # the colour of the actions that are not shown one by one


def beliefs(all_series: Sequence[Series], at: Places | None = None) -> "Figure":
    """A row of panels for each agent, and a panel for each step and state."""
    shown = [series for series in all_series if "beliefs_q" in series]
    if not shown:
        raise InputError(
            "q is kept only with explain=True, in a run of episodes, and of an agent that shows one"
        )
    places = {
        model: _most_visited(own) if at is None else _checked(at, own[0])
        for model, own in grouped(shown, "model").items()
    }
    columns = max(map(len, places.values()))
    panels = Panels(len(shown) * columns, columns, size=(2.9, 2.6))
    grid = np.array(list(panels), object).reshape(len(shown), columns)
    for row, series in zip(grid, shown, strict=True):
        own = places[series.model]
        for axes, (step, state) in zip(row, own, strict=False):
            _draw_beliefs(panels, axes, series, step, state)
        for axes in row[len(own) :]:
            axes.set_axis_off()
        row[0].set_ylabel(title_among(series, shown).replace(" (", "\n("), fontsize="small")
    for axes in grid[-1]:
        axes.set_xlabel("episodes")
    (panels.handles["q*"],) = grid[0, 0].plot([], [], color="0.3", linestyle="--", linewidth=1)
    return panels.finish()


def _most_visited(own: Sequence[Series]) -> Places:
    visits = np.sum([series["beliefs_visits"].mean(axis=0) for series in own], axis=0)
    q_star = own[0].outcomes[0]["beliefs_optimal_q"]
    # A state in which all actions are worth the same, such as an end state, shows little.
    worst = q_star.min(axis=2, where=np.isfinite(q_star), initial=np.inf)
    interest = np.where((q_star.max(axis=2) > worst) & (visits > 0), visits + visits.max(), visits)
    steps = np.unique(np.arange(_STEPS_SHOWN) * len(visits) // _STEPS_SHOWN)
    return [(step, int(interest[step].argmax())) for step in steps.tolist()]


def _checked(at: Places, series: Series) -> Places:
    horizon, states = series.outcomes[0]["beliefs_visits"].shape
    places = validation.numeric(at, "at")
    if places.ndim != 2 or places.shape[1] != 2 or not len(places):
        raise InputError(f"at has shape {places.shape}; it must be a list of (step, state)")
    return [
        (
            validation.whole(step, "a step of at", 0, horizon - 1),
            validation.whole(state, "a state of at", 0, states - 1),
        )
        for step, state in places.tolist()
    ]


def _draw_beliefs(panels: Panels, axes: "Axes", series: Series, step: int, state: int) -> None:
    first = series.outcomes[0]
    q = np.stack([outcome["beliefs_q"][:, step, state] for outcome in series.outcomes])
    times, q_star = first["beliefs_times"], first["beliefs_optimal_q"][step, state]
    q = np.where(np.isfinite(q), q, np.nan)  # some agents start from an infinite q
    if len(q_star) <= _ACTIONS_SHOWN:
        actions = np.arange(len(q_star))
        labels = [f"q of action {label}" for label in first["labels_actions"]]
    else:
        actions = _largest(q_star, _ACTIONS_SHOWN)
        labels = [
            f"q of the action that is number {rank + 1} by q*" for rank in range(len(actions))
        ]
    for rank, (action, label) in enumerate(zip(actions, labels, strict=True)):
        if q_star[action] > -np.inf:
            # Ties are the rule under a clip, so each line is thinner than the one beneath it.
            width = 3 - 2 * rank / len(actions)
            panels.band(axes, label, times, q[:, :, action], color=COLOURS[rank], linewidth=width)
            axes.axhline(q_star[action], color=COLOURS[rank], linestyle="--", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(power_tick)
    axes.minorticks_off()
    title = f"step {step}, state {short(str(first['labels_states'][state]), 20)}"
    axes.set_title(title, fontsize="medium")


def regret_by_pair(all_series: Sequence[Series]) -> "Figure":
    """A panel for each agent: a bar for each state, split by action. All of the regret is shown."""
    shown = [series for series in all_series if "regret_by_pair" in series]
    if not shown:
        raise InputError("the regret by state and action is kept only with explain=True")
    panels = Panels(len(shown), size=(4.4, 3.1))
    pooled = {
        model: np.sum([series["regret_by_pair"].mean(axis=0) for series in own], axis=(0, 1))
        for model, own in grouped(shown, "model").items()
    }
    for axes, series in zip(panels, shown, strict=True):
        table, first = series["regret_by_pair"].mean(axis=0), series.outcomes[0]
        actions = np.sort(_largest(pooled[series.model], _ACTIONS_SHOWN))
        bottom = np.zeros(len(table))
        for action in actions:
            label = f"action {first['labels_actions'][action]}"
            usual = {"color": COLOURS[len(panels.styles) % len(COLOURS)]}
            colour = panels.styles.setdefault(label, usual)["color"]
            panels.handles[label] = _bars(axes, bottom, table[:, action], colour)
            bottom = bottom + table[:, action]
        if len(actions) < table.shape[1]:
            rest = np.delete(table, actions, axis=1).sum(axis=1)
            panels.handles["other actions"] = _bars(axes, bottom, rest, _REST)
        _name_states(axes, first["labels_states"].tolist())
        axes.set(xlabel="state", ylabel=f"expected regret: {figure(table.sum())} in all")
        axes.set_title(title_among(series, shown), fontsize="medium")
        axes.set_ylim(bottom=0)
        axes.set_axisbelow(True)
        axes.grid(False, axis="x")
        panels.seeds.add(len(series.seeds))
    return panels.finish(spread="")


def _bars(axes: "Axes", bottom: FloatArray, heights: FloatArray, colour: str) -> "Artist":
    """As one collection, with an outline that keeps a bar in sight among thousands."""
    from matplotlib.collections import PolyCollection

    states = np.flatnonzero(heights > 0)[:, None]
    x = states + np.array([-0.4, 0.4, 0.4, -0.4])
    y = bottom[states] + heights[states] * np.array([0, 0, 1, 1])
    bars = PolyCollection(list(np.stack([x, y], axis=2)), color=colour, linewidth=0.5)
    axes.add_collection(bars)
    axes.autoscale_view()
    return bars


def _name_states(axes: "Axes", labels: list[str]) -> None:
    every = 1 if len(labels) <= _STATES_NAMED else -(-len(labels) // 8)
    named = [short(label, 16) for label in labels[::every]]
    crowded = len(named) * (max(map(len, named)) + 1) > 54
    axes.set_xticks(range(0, len(labels), every), named, rotation=90 if crowded else 0)
    axes.set_xlim(-0.6, len(labels) - 0.4)


def _largest(numbers: FloatArray, count: int) -> IntArray:
    return np.argsort(-numbers, kind="stable")[:count]
