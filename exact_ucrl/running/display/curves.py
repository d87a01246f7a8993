"""Plots of regret: over time, against its bounds, over a sweep, and by the terms of the proof."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.running.display.panels import Panels, grouped, power_tick, short, title_among
from exact_ucrl.running.series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TERMS = {
    "regret": "regret = I + II + III",
    "term_i": "I = v* − the agent's value",
    "term_ii": "II = the agent's value − its policy's",
    "term_iii": "III = ξ",
    "eta": "η",
    "term_iv": "IV = Σ β",
}


def _measure(all_series: Sequence[Series]) -> str:
    known = all("expected_regret" in series for series in all_series)
    return "expected_regret" if known else "regret"


def _model_title(own: Sequence[Series], all_series: Sequence[Series]) -> str:
    """A model's label, with its horizon if another model has another."""
    differ = own[0].unit == "episode" and len({series.horizon for series in all_series}) > 1
    return f"{short(own[0].model)} (H = {own[0].horizon})" if differ else short(own[0].model)


def regret(all_series: Sequence[Series], against_bounds: bool = False) -> "Figure":
    models, name = grouped(all_series, "model"), _measure(all_series)
    panels = Panels(len(models))
    for axes, own in zip(panels, models.values(), strict=True):
        for series in own:
            panels.band(axes, series.title, series.times, series[name])
        axes.set_title(_model_title(own, all_series))
        axes.set(xlabel=f"{own[0].unit}s", ylabel=name.replace("_", " "))
        if against_bounds:
            _draw_bounds(panels, axes, own)
        else:
            axes.set_xlim(left=0)
    return panels.finish()


def _draw_bounds(panels: Panels, axes: "Axes", own: Sequence[Series]) -> None:
    """Each bound once, in grey. It is vacuous wherever it lies above the worst possible regret."""
    times, worst = own[0].times, own[0]["worst_regret"].mean(axis=0)
    label = "worst possible: a bound above it is vacuous"
    panels.line(axes, label, times, worst, color="0.2", linewidth=0.8)
    owners = {name: series for series in reversed(own) for name in series.bounds}
    for rank, (name, series) in enumerate(sorted(owners.items())):
        style = {"color": "0.55", "linewidth": 1, "marker": "os^vD"[rank % 5], "markersize": 4}
        values = series[f"bound_{name}"].mean(axis=0)
        panels.line(axes, f"bound {name}", times, values, markevery=(0.03 * rank, 0.15), **style)
    if worst[-1] > 0:  # otherwise every agent is optimal, and there is nothing to scale
        axes.set(xscale="log", yscale="log")
        axes.set_ylim(bottom=worst[-1] / times[-1] / 2)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(power_tick)
        if times[-1] >= 100 * times[0]:
            axes.minorticks_off()


def swept(all_series: Sequence[Series]) -> str | None:
    """What varies for one and the same agent: its "scale", the "states", or else the "horizon"."""
    agents = grouped(all_series, "unscaled").values()
    episodic = all_series[0].unit == "episode"
    for name in ("scale", "states", "horizon") if episodic else ("scale", "states"):
        if any(len({getattr(series, name) for series in own}) > 1 for own in agents):
            return name
    return None


def sweep(all_series: Sequence[Series]) -> "Figure":
    by, name = swept(all_series), _measure(all_series)
    if by is None:
        raise InputError("a sweep needs several scales, or models of several sizes")
    groups = list(grouped(all_series, "model").values()) if by == "scale" else [list(all_series)]
    panels = Panels(len(groups))
    for axes, own in zip(panels, groups, strict=True):
        for agent, points in grouped(own, "unscaled").items():
            points.sort(key=lambda series: getattr(series, by))
            x = np.array([getattr(series, by) for series in points])
            mean, error = np.array([series.mean_and_error(name) for series in points])[..., -1].T
            label = f"{agent} ({points[0].note})" if points[0].note else agent
            colour = panels.line(axes, label, x, mean, marker="o")
            axes.errorbar(x, mean, error, fmt="none", color=colour, capsize=3)
            panels.seeds |= {len(series.seeds) for series in points}
        axes.set_ylabel(f"{name.replace('_', ' ')} after {own[0].times[-1]:,} {own[0].unit}s")
        if min(series[name][:, -1].min() for series in own) > 0:
            axes.set_yscale("log")
        if by == "scale":
            axes.set(title=_model_title(own, all_series), xlabel="scale of radii and bonuses")
            if min(series.scale for series in own) > 0:
                axes.set_xscale("log")
        else:
            _mark_sizes(axes, own, by)
    return panels.finish()


def _mark_sizes(axes: "Axes", all_series: Sequence[Series], by: str) -> None:
    """Regret grows with the horizon too, so each number of states has its horizon beneath it."""
    sizes = sorted({getattr(series, by) for series in all_series})
    labels = [f"{size:,}" for size in sizes]
    if by == "states" and all_series[0].unit == "episode":
        for at, size in enumerate(sizes):
            horizons = sorted({series.horizon for series in all_series if series.states == size})
            labels[at] += f"\nH = {', '.join(map(str, horizons))}"
    if sizes[-1] > 4 * sizes[0]:  # or the labels of the small ones would run together
        axes.set_xscale("log")
        axes.set_xticks([], minor=True)
    axes.set_xticks(sizes, labels)
    axes.set_xlabel(by)


def terms(all_series: Sequence[Series]) -> "Figure":
    traced = [series for series in all_series if "term_i" in series]
    if not traced:
        raise InputError("the terms of the proof are kept only with trace=True")
    panels = Panels(len(traced))
    for axes, series in zip(panels, traced, strict=True):
        for name, label in _TERMS.items():
            width = 3 if name == "regret" else 1.5
            panels.band(axes, label, series.times, series[name], linewidth=width)
        axes.set(xlabel="episodes", ylabel="sum over episodes")
        axes.set_title(title_among(series, traced), fontsize="medium")
    return panels.finish()
