"""The step drawn on the simplex of three states."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import dense_row
from exact_ucrl.output.figures import new_figure
from exact_ucrl.sets.base import Ball, ConfidenceSet

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CORNERS = np.array([[0, 0], [1, 0], [0.5, math.sqrt(3) / 2]])  # p lies at p @ _CORNERS
_MOST_ROWS = 12
_FINENESS = 5e-4  # of an outline, where a side of the triangle is 1
_SET, _OPTIMUM, _VALUES = "#2b6cb0", "#c53030", "#718096"


class Triangle(NamedTuple):
    """One row of a step."""

    notes: list[str]
    outline: FloatArray  # the corners of its set, as distributions
    estimate: FloatArray | None
    optimum: FloatArray


def _row_axes(confidence: ConfidenceSet) -> tuple[int, ...]:
    return confidence.shape if confidence.staged else confidence.available.shape


def rows_to_draw(confidence: ConfidenceSet, row: int | tuple[int, ...] | None) -> list[int]:
    """The flat index of `row`, or of each available row."""
    if confidence.states != 3:
        raise InputError(f"the simplex can be drawn for 3 states, not for {confidence.states}")
    shape = _row_axes(confidence)
    if row is None:
        rows = np.flatnonzero(confidence._by_row(confidence.available)).tolist()
        if len(rows) > _MOST_ROWS:
            raise InputError(f"the set has {len(rows):,} rows, with shape {shape}; choose a `row`")
        return rows
    if np.ndim(row) == 0:
        return [validation.whole(row, "row", 0, confidence.count - 1)]
    given = zip(validation.shaped(np.asarray(row), (len(shape),), "row"), shape, strict=True)
    index = [validation.whole(at, "an index of row", 0, size - 1) for at, size in given]
    return [int(np.ravel_multi_index(index, shape))]


def triangle(
    confidence: ConfidenceSet,
    row: int,
    optima: Table,
    maximiser: Callable[[FloatArray], FloatArray],
) -> Triangle:
    notes, estimate = [], None
    if confidence.shape:
        notes.append(validation.row_entry("row", _row_axes(confidence), row))
    if isinstance(confidence, Ball):
        estimate = confidence.rows.take(np.array([row]))[0]
        if (radius := confidence.radius.item(row)) < math.inf:
            notes.append(f"radius {radius:.3g}")
    return Triangle(notes, outline(maximiser), estimate, dense_row(optima, row))


def outline(maximiser: Callable[[FloatArray], FloatArray]) -> FloatArray:
    """The corners of a convex set, in order, from a function that maximises p·v over it.

    Each side is pushed outwards until nothing lies beyond it, so a polygon comes out exactly.
    """

    def between(first: FloatArray, last: FloatArray) -> list[FloatArray]:
        across, up = (last - first) @ _CORNERS
        if (length := math.hypot(across, up)) < _FINENESS:
            return []
        outwards = _CORNERS @ [up / length, -across / length]
        farthest = maximiser(outwards)
        if (farthest - first) @ outwards < _FINENESS:
            return []
        return [*between(first, farthest), farthest, *between(farthest, last)]

    a, b, c = map(maximiser, np.eye(3))
    return np.array([a, *between(a, b), b, *between(b, c), c, *between(c, a)])


def draw(triangles: list[Triangle], values: FloatArray, sign: int, name: str) -> "Figure":
    """A triangle for each row, with one legend for all."""
    columns = min(len(triangles), 3 if len(triangles) != 4 else 2)
    lines, width = math.ceil(len(triangles) / columns), 5.6 if len(triangles) == 1 else 3.8
    figure = new_figure(width * columns, 0.9 * width * lines + 0.8)
    for at, row in enumerate(triangles):
        axes = figure.add_subplot(lines, columns, at + 1)
        _draw_values(axes, values, sign, row.optimum)
        _draw_set(axes, row, values, sign)
    figure.suptitle(f"The {'largest' if sign > 0 else 'least'} p·v in the {name}")
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside lower center", ncols=4, columnspacing=1.2, frameon=False
    )
    return figure


def _draw_values(axes: "Axes", values: FloatArray, sign: int, optimum: FloatArray) -> None:
    """The simplex, the lines on which p·v is constant, and the way in which the step pushes."""
    axes.set(xlim=(-0.08, 1.08), ylim=(-0.13, 0.99), aspect="equal")
    axes.set_axis_off()
    axes.fill(*_CORNERS.T, facecolor="none", edgecolor="black", linewidth=1, zorder=3)
    for state, (x, y) in enumerate(_CORNERS):
        place, side = (y + 0.03, "bottom") if y else (y - 0.03, "top")
        axes.text(x, place, f"state {state}\nv = {values[state]:.6g}", ha="center", va=side)
    if not np.ptp(values):
        return
    worth = sign * (values - values.min()) / np.ptp(values)
    for level in np.linspace(worth.min(), worth.max(), 11)[1:-1]:
        axes.plot(*_level_line(worth, level).T, color=_VALUES, linewidth=0.5, alpha=0.5)
    through = _level_line(worth, optimum @ worth)
    axes.plot(*through.T, "--", color=_OPTIMUM, linewidth=1.2, label="equal p·v", zorder=4)

    rising = np.linalg.solve(_CORNERS[1:], worth[1:] - worth[0])
    half, middle = 0.08 * rising / np.linalg.norm(rising), np.array([0.92, 0.66])
    arrow = {"arrowstyle": "-|>", "color": _VALUES, "linewidth": 1.5, "mutation_scale": 16}
    axes.annotate("", middle + half, middle - half, arrowprops=arrow)
    words = "p·v rises" if sign > 0 else "p·v falls"
    axes.text(middle[0], middle[1] + 0.1, words, ha="center", color=_VALUES)


def _level_line(worth: FloatArray, level: float) -> FloatArray:
    """The points at which the triangle's sides have this worth."""
    level = min(max(level, worth.min()), worth.max())
    points = []
    for a, b in (0, 1), (1, 2), (2, 0):
        if worth[a] != worth[b] and 0 <= (share := (level - worth[a]) / (worth[b] - worth[a])) <= 1:
            points.append((1 - share) * _CORNERS[a] + share * _CORNERS[b])
    return np.array(points)


def _draw_set(axes: "Axes", row: Triangle, values: FloatArray, sign: int) -> None:
    x, y = (row.outline @ _CORNERS).T
    axes.fill(x, y, facecolor=(_SET, 0.2), edgecolor=_SET, linewidth=2, zorder=3, label="the set")
    optimum, name = row.optimum @ _CORNERS, "maximiser" if sign > 0 else "minimiser"
    lines = list(row.notes)
    if row.estimate is not None:
        estimate = row.estimate @ _CORNERS
        axes.plot(*np.transpose([estimate, optimum]), color="black", linewidth=0.8, zorder=4)
        axes.plot(*estimate, "o", color="black", label="estimate p̂", zorder=6, markersize=5)
        lines.append(f"p̂·v = {row.estimate @ values:.6g}")
    axes.plot(*optimum, "*", color=_OPTIMUM, markersize=15, label=f"{name} p", zorder=5)
    lines.append(f"p·v = {row.optimum @ values:.6g}")
    axes.text(-0.08, 0.86, "\n".join(lines), va="top")
