"""Plots of runs: regret, the bounds on it, sweeps, and the terms of the proof."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.output.figures import check_plot_path, literal, new_figure, save_figure
from exact_ucrl.running.series import Series

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes differ as well.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_TERMS = {
    "regret": "regret = I + II + III",
    "term_i": "I = v* − the agent's value",
    "term_ii": "II = the agent's value − its policy's",
    "term_iii": "III = ξ",
    "eta": "η",
    "term_iv": "IV = Σ β",
}


def _style(rank: int) -> dict[str, Any]:
    dashes = _DASHES[(rank + rank // len(_COLOURS)) % len(_DASHES)]
    return {"color": _COLOURS[rank % len(_COLOURS)], "linestyle": dashes}


def _short(text: str) -> str:
    return literal(text if len(text) <= 60 else f"{text[:28]}…{text[-28:]}")


def _tick(value: float, place: Any) -> str:
    return (f"{value:,.10g}" if abs(value) < 1e8 else f"{value:.3g}").replace("-", "−")


def _power_tick(value: float, place: Any) -> str:
    """As plain text: matplotlib's formulas take longer than all the rest of a plot."""
    power = round(np.log10(value)) if value > 0 else 0
    if not np.isclose(value, 10.0**power, atol=0):
        return _tick(value, place)
    return "10" + str(power).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def _grouped(all_series: Sequence[Series], by: str) -> dict[str, list[Series]]:
    groups: dict[str, list[Series]] = {}
    for series in all_series:
        groups.setdefault(getattr(series, by), []).append(series)
    return groups


class _Panels:
    """A grid of panels with one legend, in which a label keeps its style from panel to panel."""

    def __init__(self, count: int) -> None:
        self.count, self.columns = count, count if count < 4 else min(4, (count + 1) // 2)
        self.rows = -(-count // self.columns)
        self.drawing = new_figure(max(7, 3.7 * self.columns), 0.9 + 3.1 * self.rows)
        self.styles: dict[str, dict[str, Any]] = {}
        self.handles: dict[str, Any] = {}
        self.seeds: set[int] = set()

    def __iter__(self) -> Iterator[Any]:
        for at in range(self.count):
            axes = self.drawing.add_subplot(self.rows, self.columns, at + 1)
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_formatter(_tick)
            axes.locator_params(axis="x", nbins=4)
            yield axes

    def line(self, axes: Any, label: str, x: Any, y: Any, **style: Any) -> Any:
        if "color" not in style:
            style = self.styles.setdefault(label, _style(len(self.styles))) | style
        (self.handles[label],) = axes.plot(x, y, **{"marker": "o" * (len(x) == 1)} | style)
        return style["color"]

    def band(self, axes: Any, label: str, x: Any, mean: Any, error: Any, **style: Any) -> None:
        colour = self.line(axes, label, x, mean, **style)
        axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.22, linewidth=0)

    def curve(self, axes: Any, label: str, series: Series, name: str, **style: Any) -> None:
        self.seeds.add(len(series.seeds))
        self.band(axes, label, series.times, *series.mean_and_error(name), **style)

    def finish(self) -> Any:
        labels = [_short(label) for label in self.handles]
        room = int(self.drawing.get_figwidth() * 15.5 / (max(map(len, labels)) + 8))
        columns = max(1, min(room, len(labels)))
        self.drawing.set_figheight(self.drawing.get_figheight() + 0.2 * -(-len(labels) // columns))
        self.drawing.legend(
            self.handles.values(),
            labels,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize="small",
            handlelength=3,
        )
        if (most := max(self.seeds)) > 1:
            seeds = most if len(self.seeds) == 1 else f"up to {most}"
            self.drawing.suptitle(f"mean of {seeds} seeds ± one standard error", fontsize="small")
        return self.drawing


def _measure(all_series: Sequence[Series]) -> str:
    known = all("expected_regret" in series for series in all_series)
    return "expected_regret" if known else "regret"


def _regret(all_series: Sequence[Series], against_bounds: bool = False) -> Any:
    models, name = _grouped(all_series, "model"), _measure(all_series)
    panels = _Panels(len(models))
    for axes, (model, own) in zip(panels, models.items(), strict=True):
        for series in own:
            panels.curve(axes, series.title, series, name)
        axes.set(title=_short(model), xlabel=f"{own[0].unit}s", ylabel=name.replace("_", " "))
        if against_bounds:
            _draw_bounds(panels, axes, own)
        else:
            axes.set_xlim(left=0)
    return panels.finish()


def _draw_bounds(panels: _Panels, axes: Any, own: Sequence[Series]) -> None:
    """Each bound once, in grey. It is vacuous wherever it lies above the worst possible regret."""
    times, worst = own[0].times, own[0]["worst_regret"].mean(axis=0)
    panels.line(
        axes,
        "worst possible: a bound above it is vacuous",
        times,
        worst,
        color="0.2",
        linewidth=0.8,
    )
    owners = {name: series for series in reversed(own) for name in series.bounds}
    for rank, (name, series) in enumerate(sorted(owners.items())):
        style = {"color": "0.55", "linewidth": 1, "marker": "os^vD"[rank % 5], "markersize": 4}
        values = series[f"bound_{name}"].mean(axis=0)
        panels.line(axes, f"bound {name}", times, values, markevery=(0.03 * rank, 0.15), **style)
    if worst[-1] > 0:  # otherwise every agent is optimal, and there is nothing to scale
        axes.set(xscale="log", yscale="log")
        axes.set_ylim(bottom=worst[-1] / times[-1] / 2)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(_power_tick)
        if times[-1] >= 100 * times[0]:
            axes.minorticks_off()


def _swept(all_series: Sequence[Series]) -> str | None:
    """What varies for one and the same agent: its "scale", or else the model's "states"."""
    agents = _grouped(all_series, "unscaled").values()
    for name in "scale", "states":
        if any(len({getattr(series, name) for series in own}) > 1 for own in agents):
            return name
    return None


def _sweep(all_series: Sequence[Series]) -> Any:
    swept, name = _swept(all_series), _measure(all_series)
    if swept is None:
        raise InputError("a sweep needs several scales, or models of several sizes")
    groups = _grouped(all_series, "model") if swept == "scale" else {"": list(all_series)}
    panels = _Panels(len(groups))
    for axes, (model, own) in zip(panels, groups.items(), strict=True):
        for agent, points in _grouped(own, "unscaled").items():
            points.sort(key=lambda series: getattr(series, swept))
            x = np.array([getattr(series, swept) for series in points])
            mean, error = np.array([series.mean_and_error(name) for series in points])[..., -1].T
            label = f"{agent} ({points[0].note})" if points[0].note else agent
            colour = panels.line(axes, label, x, mean, marker="o")
            axes.errorbar(x, mean, error, fmt="none", color=colour, capsize=3)
            panels.seeds |= {len(series.seeds) for series in points}
        length = f"{own[0].times[-1]:,} {own[0].unit}s"
        axes.set(
            title=_short(model), xlabel=swept, ylabel=f"{name.replace('_', ' ')} after {length}"
        )
        if min(series[name][:, -1].min() for series in own) > 0:
            axes.set_yscale("log")
        if swept == "states":
            axes.set_xticks(sorted({series.states for series in own}))
        if swept == "scale" and min(series.scale for series in own) > 0:
            axes.set(xscale="log", xlabel="scale of radii and bonuses")
    return panels.finish()


def _terms(all_series: Sequence[Series]) -> Any:
    traced = [series for series in all_series if "term_i" in series]
    if not traced:
        raise InputError("the terms of the proof are kept only with trace=True")
    panels, several = _Panels(len(traced)), len(_grouped(traced, "model")) > 1
    for axes, series in zip(panels, traced, strict=True):
        for name, label in _TERMS.items():
            panels.curve(axes, label, series, name, linewidth=3 if name == "regret" else 1.5)
        title = _short(series.title) + f"\n{_short(series.model)}" * several
        axes.set(xlabel="episodes", ylabel="sum over episodes")
        axes.set_title(title, fontsize="medium")
    return panels.finish()


_KINDS = {
    "regret": _regret,
    "bounds": lambda all_series: _regret(all_series, against_bounds=True),
    "sweep": _sweep,
    "terms": _terms,
}


def kinds_for(all_series: Sequence[Series]) -> list[str]:
    """The plots that these runs have something to show in."""
    shown = {
        "regret": True,
        "bounds": any(series.bounds for series in all_series),
        "sweep": _swept(all_series),
        "terms": any("term_i" in series for series in all_series),
    }
    return [kind for kind, wanted in shown.items() if wanted]


def plot(
    all_series: Sequence[Series], kind: str, path: str | os.PathLike[str] | None = None
) -> Any:
    draw: Any = _KINDS[validation.choice(kind, _KINDS, "kind")]
    if path is not None:
        check_plot_path(path)
    drawing = draw(all_series)
    if path is not None:
        save_figure(drawing, path)
    return drawing
