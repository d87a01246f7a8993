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
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Places = Sequence[tuple[int, int]]  # (step, state)

_STEPS_SHOWN, _STATES_SHOWN, _ACTIONS_SHOWN = 4, 16, len(COLOURS) - 1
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
    visits = sum(series["beliefs_visits"].mean(axis=0) for series in own)
    assert isinstance(visits, np.ndarray)
    q_star = own[0].outcomes[0]["beliefs_optimal_q"]
    # A state in which all actions are worth the same, such as an end state, shows little.
    worst = q_star.min(axis=2, where=np.isfinite(q_star), initial=np.inf)
    interest = np.where((q_star.max(axis=2) > worst) & (visits > 0), visits + visits.max(), visits)
    steps = np.unique(np.linspace(0, len(visits) - 1, _STEPS_SHOWN).round().astype(int))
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
    actions = _largest(q_star, _ACTIONS_SHOWN)
    for rank, action in enumerate(actions):
        if q_star[action] > -np.inf:
            colour = COLOURS[action if len(q_star) <= _ACTIONS_SHOWN else rank]
            label = f"q of action {first['labels_actions'][action]}"
            if len(q_star) > _ACTIONS_SHOWN:  # each panel then shows its own best few
                label = f"q of the action of rank {rank + 1}"
            # Ties are the rule under a clip, so each line is thinner than the one beneath it.
            width = 1.2 + 0.8 * (len(actions) - 1 - rank)
            panels.band(axes, label, times, q[:, :, action], color=colour, linewidth=width)
            axes.axhline(q_star[action], color=colour, linestyle="--", linewidth=1)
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
        model: np.sum([series["regret_by_pair"].mean(axis=0) for series in own], axis=0)
        for model, own in grouped(shown, "model").items()
    }
    for axes, series in zip(panels, shown, strict=True):
        table, first = series["regret_by_pair"].mean(axis=0), series.outcomes[0]
        states = np.sort(_largest(pooled[series.model].sum(axis=1), _STATES_SHOWN))
        actions = np.sort(_largest(pooled[series.model].sum(axis=0), _ACTIONS_SHOWN))
        table = _with_rest(_with_rest(table, states).T, actions)  # [action, state]
        names = [f"action {label}" for label in first["labels_actions"][actions]]
        for heights, bottom, name in zip(
            table, table.cumsum(axis=0) - table, [*names, "other actions"], strict=False
        ):
            usual = COLOURS[len(panels.styles) % len(COLOURS)] if name in names else _REST
            style = panels.styles.setdefault(name, {"color": usual})
            panels.handles[name] = axes.bar(range(len(heights)), heights, bottom=bottom, **style)
        labels = [short(str(label), 16) for label in first["labels_states"][states]]
        labels = [*labels, "others"][: table.shape[1]]
        crowded = len(labels) * (max(map(len, labels)) + 1) > 48
        axes.set_xticks(range(len(labels)), labels, rotation=90 if crowded else 0)
        axes.set(xlabel="state", ylabel=f"expected regret: {figure(table.sum())} in all")
        axes.set_title(title_among(series, shown), fontsize="medium")
        axes.set_axisbelow(True)
        axes.grid(False, axis="x")
        panels.seeds.add(len(series.seeds))
    return panels.finish(spread="")


def _largest(numbers: FloatArray, count: int) -> IntArray:
    return np.argsort(-numbers, kind="stable")[:count]


def _with_rest(table: FloatArray, rows: IntArray) -> FloatArray:
    """These rows, and then the sum of the others, if there are any."""
    others = np.delete(table, rows, axis=0)
    return np.vstack([table[rows], others.sum(axis=0)]) if len(others) else table[rows]
