"""A grid of panels with one legend, in which a label keeps its style from panel to panel."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.output.figures import literal, new_figure
from exact_ucrl.running.series import Series, mean_and_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes differ as well.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")


def _style(rank: int) -> dict[str, Any]:
    dashes = _DASHES[(rank + rank // len(COLOURS)) % len(_DASHES)]
    return {"color": COLOURS[rank % len(COLOURS)], "linestyle": dashes}


def short(text: str, most: int = 60) -> str:
    half = most // 2 - 2
    return literal(text if len(text) <= most else f"{text[:half]}…{text[-half:]}")


def _tick(value: float, place: object) -> str:
    return (f"{value:,.10g}" if abs(value) < 1e8 else f"{value:.3g}").replace("-", "−")


def power_tick(value: float, place: object) -> str:
    """As plain text: matplotlib's formulas take longer than all the rest of a plot."""
    power = round(np.log10(value)) if value > 0 else 0
    if not np.isclose(value, 10.0**power, atol=0):
        return _tick(value, place)
    return "10" + str(power).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def grouped(all_series: Sequence[Series], by: str) -> dict[str, list[Series]]:
    groups: dict[str, list[Series]] = {}
    for series in all_series:
        groups.setdefault(getattr(series, by), []).append(series)
    return groups


def title_among(series: Series, all_series: Sequence[Series]) -> str:
    """The agent, and the model too if there are several."""
    if len(grouped(all_series, "model")) > 1:
        return f"{short(series.title, 48)}\n{short(series.model, 48)}"
    return short(series.title, 48)


class Panels:
    def __init__(
        self, count: int, columns: int | None = None, size: tuple[float, float] = (3.7, 3.1)
    ) -> None:
        self.count = count
        self.columns = columns or (count if count < 4 else min(4, (count + 1) // 2))
        self.rows = -(-count // self.columns)
        self.drawing = new_figure(max(7, size[0] * self.columns), 0.9 + size[1] * self.rows)
        self.styles: dict[str, dict[str, Any]] = {}
        self.handles: dict[str, Any] = {}  # of the legend, by label
        self.seeds: set[int] = set()  # how many of them the means are over

    def __iter__(self) -> Iterator["Axes"]:
        for at in range(self.count):
            axes = self.drawing.add_subplot(self.rows, self.columns, at + 1)
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_formatter(_tick)
            axes.locator_params(axis="x", nbins=4)
            yield axes

    def line(self, axes: "Axes", label: str, x: NDArray[Any], y: NDArray[Any], **style: Any) -> str:
        """Draw a line, and return its colour."""
        if "color" not in style:
            style = self.styles.setdefault(label, _style(len(self.styles))) | style
        if len(x) == 1:
            style.setdefault("marker", "o")
        (self.handles[label],) = axes.plot(x, y, **style)
        return str(style["color"])

    def band(
        self, axes: "Axes", label: str, x: NDArray[Any], runs: NDArray[Any], **style: Any
    ) -> None:
        """Draw the mean of runs[seed, x] in a band of one standard error."""
        mean, error = mean_and_error(runs)
        colour = self.line(axes, label, x, mean, **style)
        axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.22, linewidth=0)
        self.seeds.add(len(runs))

    def finish(self, spread: str = " ± one standard error") -> "Figure":
        labels = [short(label) for label in self.handles]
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
            self.drawing.suptitle(f"mean of {seeds} seeds{spread}", fontsize="small")
        return self.drawing
