"""Pictures of the chain: its values, and the models behind them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import as_dense, as_matrix
from exact_ucrl.output.figures import literal, new_figure
from exact_ucrl.planning.extended import ExtendedPlan
from exact_ucrl.planning.stationary import StationaryPlan
from exact_ucrl.sets.l1.ball import L1Set

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NAMES = ["v*", "UCRL", "extended", "UCBVI"]
_STYLES = ["k:.", "C0o-", "C1x--", "C2s-"]
_DEFAULT_PAIRS, _COLOURS = 3, 9


def draw_values(values: Sequence[float], upper: float, title: str) -> "Figure":
    """The four values of one chain. A line on UCRL's bar reaches to its bracket's `upper` end."""
    drawing, first = new_figure(6, 2.4), int(np.isnan(values[0]))
    axes = drawing.subplots()
    bars = axes.barh(NAMES[first:], values[first:], color=["C7", "C0", "C1", "C2"][first:])
    axes.hlines("UCRL", values[1], upper, color="k")
    axes.bar_label(bars, fmt="%.7g", padding=3)
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.set(xlabel="value at the start", title=literal(title))
    return drawing


def draw_sweep(
    samples: Sequence[int],
    values: Sequence[Sequence[float]],
    strict: Sequence[Sequence[bool]],
    title: str,
) -> "Figure":
    """The values against the sample size, and the gap of each link where it is `strict`.

    Each row of `values` has the four of a chain, and then UCRL's upper end.
    """
    order = np.argsort(samples)
    sizes, shown = np.array(samples)[order], np.array(strict)[order].T
    *curves, upper = np.array(values)[order].T
    drawing = new_figure(9, 3.8)
    levels, gaps = drawing.subplots(1, 2)
    for curve, style, name in zip(curves, _STYLES, NAMES, strict=True):
        levels.plot(sizes, curve, style, label=name)
    for at, style in enumerate(_STYLES[1:]):
        gap = np.where(shown[at], curves[at + 1] - curves[at], np.nan)
        gaps.plot(sizes, gap, style, label=f"{NAMES[at + 1]} − {NAMES[at]}")
    levels.fill_between(sizes, curves[1], upper, color="C0", alpha=0.2)
    levels.set(title=literal(title), ylabel="value at the start")
    gaps.set(
        title="gap of each link, where it is strict", yscale="log" if shown.any() else "linear"
    )
    for axes in (levels, gaps):
        axes.set(xscale="log" if sizes[0] else "symlog", xlabel="samples a pair")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)
    return drawing


def draw_models(
    confidence: L1Set,
    plan: ExtendedPlan,
    ucrl: StationaryPlan,
    start: FloatArray,
    pairs: Sequence[tuple[int, int]] | None = None,
    labels: tuple[Sequence[object], Sequence[object]] | None = None,
    title: str = "",
) -> "Figure":
    """For some pairs: the estimate, the optimistic row at each step, and UCRL's one row."""
    if confidence.staged:
        raise InputError("over a staged set UCRL has the extended plan's models, so none differ")
    states, actions = confidence.available.shape
    state_labels, action_labels = labels or (range(states), range(actions))
    one_model = as_matrix(ucrl.model)
    played = _occupancy(plan.policy, map(as_matrix, plan.models), start, actions)
    by_ucrl = _occupancy(ucrl.policy, itertools.repeat(one_model), start, actions)
    if pairs is None:
        gains = np.zeros(states * actions)
        for chances, model, values in zip(played, plan.models, plan.values[1:], strict=True):
            gains += chances * (as_matrix(model) @ values - one_model @ values)
        rows = _rows_worth_showing(played.sum(axis=0), gains, ucrl.lower)
    else:
        rows = np.array([_row_of(pair, confidence) for pair in pairs])
    # The move of the last step is worth nothing, unless there are terminal values.
    steps = max(1, len(played) - (not plan.values[-1].any()))
    by_step = np.stack([as_dense(as_matrix(plan.models[h])[rows]) for h in range(steps)], axis=1)
    estimate, single = confidence.rows.take(rows), as_dense(one_model[rows])
    masses = np.concatenate([estimate[:, None], by_step, single[:, None]], axis=1)
    coloured = np.argsort(-masses.max(axis=(0, 1)), kind="stable")[:_COLOURS]
    coloured = np.sort(coloured[masses.max(axis=(0, 1))[coloured] > 0])

    drawing = new_figure(8, 1.2 + 1.7 * len(rows))
    panels = drawing.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, row, table in zip(panels, rows, masses, strict=True):
        _draw_row(axes, table, coloured, np.r_[played[:steps, row], by_ucrl[:, row].sum()] > 0)
        state, action = divmod(row, actions)
        name = f"state {state_labels[state]}, action {action_labels[action]}"
        axes.set_title(literal(f"{name}, radius {confidence.radius.flat[row]:.3g}"), size="medium")
    panels[-1].set_xlabel("the step of the extended plan (a pale row is never played)")
    _draw_legend(drawing, [state_labels[state] for state in coloured], masses[..., coloured])
    heading = f"A model for each step earns {start @ plan.values[0]:.7g}, and one model"
    heading += f" {ucrl.lower:.7g}" if ucrl.closed else f" {ucrl.lower:.7g} to {ucrl.upper:.7g}"
    drawing.suptitle(literal(f"{title}. {heading}" if title else heading), size="medium")
    return drawing


def _row_of(pair: tuple[int, int], confidence: L1Set) -> int:
    states, actions = confidence.available.shape
    if np.shape(pair) != (2,) or pair[0] not in range(states) or pair[1] not in range(actions):
        raise InputError(f"pairs holds {pair!r}, not a state and an action")
    return int(pair[0] * actions + pair[1])


def _occupancy(
    policy: IntArray, models: Iterable[Table], start: FloatArray, actions: int
) -> FloatArray:
    """[h, row]: the chance that a policy plays each row at each step."""
    played, here = np.zeros((len(policy), len(start) * actions)), start
    for chances, chosen, model in zip(played, policy, models, strict=False):
        chances[np.arange(len(start)) * actions + chosen] = here
        here = chances @ model
    return played


def _rows_worth_showing(played: FloatArray, gains: FloatArray, value: float) -> IntArray:
    """The rows that gain most from changing, or if none gains, those that are played most."""
    gaining = gains > 1e-9 * max(1, abs(value))
    scores = np.where(gaining, gains, 0) if gaining.any() else played
    rows = np.argsort(-scores, kind="stable")[:_DEFAULT_PAIRS]
    return np.sort(rows[scores[rows] > 0])


def _draw_row(axes: "Axes", masses: FloatArray, coloured: IntArray, is_played: BoolArray) -> None:
    """Stacked bars of masses[bar, next state]: the estimate, then the steps, then UCRL."""
    from matplotlib.colors import to_rgba
    from matplotlib.ticker import MaxNLocator

    steps = len(masses) - 2
    side = max(1.0, steps / 8)  # the width of the two outer bars
    places = np.r_[-0.5 - side, np.arange(steps), steps - 0.5 + side]
    widths = 0.85 * np.r_[side, np.ones(steps), side]
    strengths = np.r_[1, np.where(is_played, 1, 0.25)]
    parts = [*masses[:, coloured].T, 1 - masses[:, coloured].sum(axis=1)]
    bottom = np.zeros(len(places))
    for part, colour in zip(parts, _palette(len(coloured)), strict=True):
        colours = [to_rgba(colour, strength) for strength in strengths]
        axes.bar(places, part, widths, bottom=bottom, color=colours)
        bottom = bottom + part
    ticks = MaxNLocator(10, integer=True).tick_values(0, steps - 1)
    numbered = sorted({int(tick) for tick in ticks if 0 <= tick < steps})
    names = ["estimate", *map(str, numbered), "UCRL"]
    axes.set_xticks([places[0], *numbered, places[-1]], names)
    axes.set(ylim=(0, 1), ylabel="probability")


def _palette(count: int) -> list[str]:
    """A colour for each of `count` next states, and grey for all others."""
    return [*[f"C{index}" for index in range(10) if index != 7][:count], "C7"]


def _draw_legend(drawing: "Figure", names: Sequence[object], masses: FloatArray) -> None:
    from matplotlib.patches import Patch

    texts = [literal(name) for name in names]
    if masses.sum(axis=-1).min() < 0.999:
        texts.append("others")
    patches = [Patch(color=colour) for colour in _palette(len(names))[: len(texts)]]
    drawing.legend(patches, texts, title="next state", loc="outside right center", frameon=False)
