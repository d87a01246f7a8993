"""The printed tables of runs."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from exact_ucrl.output.text import printable
from exact_ucrl.running.series import Series


def figure(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def _table(header: list[str], rows: list[list[str]], left: int) -> Iterator[str]:
    rows = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for at, row in enumerate(rows):
        cells = (
            cell.ljust(width) if column < left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield "   ".join(cells).rstrip()
        if at == 0:
            yield "─" * (sum(widths) + 3 * len(widths) - 3)


def _mean(series: Series, name: str) -> str:
    if name not in series:
        return "unknown"
    mean, error = series.mean_and_error(name)
    if not error[-1] > 1e-9 * abs(mean[-1]):  # one seed, or all alike
        return figure(mean[-1])
    digits = max(0, 1 - math.floor(math.log10(error[-1])))  # two of the error
    return f"{mean[-1]:,.{digits}f} ± {error[-1]:,.{digits}f}"


def _not_optimistic(series: Series) -> str:
    if "not_optimistic" not in series:
        return "unknown"
    counts = series["not_optimistic"]
    if len(counts) == 1 or not counts.any():
        return f"{counts[0]:,}"
    return f"{figure(counts.mean())} ({np.count_nonzero(counts)} of {len(counts)} seeds)"


def _verdict(bound: dict[str, Any], guaranteed: bool, seeds: int) -> str:
    if bound["vacuous"]:
        return "vacuous"
    above = bound["seeds_above"]
    verdict = f"exceeded by {above} of {seeds} seeds" if above else "every seed is below it"
    return verdict if guaranteed and bound["probability"] > 0 else f"{verdict} (no guarantee)"


_BOUNDS = {
    "printed": "the lecture's theorem as printed",
    "A": "that theorem with its constant repaired",
    "B": "a tighter bound for UCRL by the same proof",
    "C": "the same proof for the lecture's UCBVI",
    "UCRL2": "the theorem of Jaksch, Ortner and Auer, which is about ucrl2 alone",
}


def _shown_bounds(summary: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    bounds, is_scaled = summary["bounds"].items(), summary["scale"] != 1
    return [(name, bound) for name, bound in bounds if not (is_scaled and bound["vacuous"])]


def _tables(all_series: Sequence[Series]) -> Iterator[str]:
    """The regrets and the bounds of one model's series."""
    header = ["agent", "expected regret", "regret"]
    rows = [
        [series.title, _mean(series, "expected_regret"), _mean(series, "regret")]
        for series in all_series
    ]
    if any("not_optimistic" in series for series in all_series):
        header.append("not optimistic")
        for row, series in zip(rows, all_series, strict=True):
            row.append(_not_optimistic(series))
    yield from _table(header, rows, 1)
    worst = figure(all_series[0]["worst_regret"][:, -1].mean())
    yield f"An agent that always got the least reward would have a regret of {worst}."
    bounds = [
        [
            series.agent,
            name,
            figure(bound["value"]),
            f"{bound['probability']:g}" if ends["guaranteed"] and bound["probability"] else "none",
            _verdict(bound, ends["guaranteed"], len(series.seeds)),
        ]
        for series in all_series
        for ends in [series.summary()]
        for name, bound in _shown_bounds(ends)
    ]
    if bounds:
        yield ""
        yield from _table(["agent", "bound", "regret at most", "probability", "verdict"], bounds, 2)


def _notes(all_series: Sequence[Series], seeds: int) -> Iterator[str]:
    """What a newcomer needs to read the tables, and what else happened."""
    summaries = [series.summary() for series in all_series]
    if seeds > 1:
        yield "Figures are means over the seeds, ± one standard error."
    if any(ends["not_optimistic"] is not None for ends in summaries):
        yield "Not optimistic: the episodes that began with the agent's value below v*."
    bounds = [named for ends in summaries for named in _shown_bounds(ends)]
    for name in dict(bounds):
        yield f"Bound {name} is {_BOUNDS.get(name, 'proved for this agent')}."
    if any(bound["vacuous"] for _, bound in bounds):
        yield "A vacuous bound is one that even the worst agent could not exceed: it tests nothing."
    if scales := dict.fromkeys(f"{series.scale:g}" for series in all_series if series.scale != 1):
        yield f"The guarantee is off where radii and bonuses are scaled, by {', '.join(scales)}."
    several = len({series.model for series in all_series}) > 1
    for ends in summaries:
        who = f"{ends['agent']} on {ends['model']}" if several else ends["agent"]
        done = len(ends["seeds"])
        if done < seeds:
            yield f"{who}: only {done} of {seeds} seeds have finished."
        if ends["seeds_uncovered"]:
            missed = f"{ends['seeds_uncovered']} of {done} seeds"
            yield f"{who}: the true model left the confidence set in {missed}."
        if ends["largest_bracket"] is not None:
            most = f"at most {ends['largest_bracket']:.3g}"
            yield f"{who}: its searches fell short of the best plan by {most}."


def describe(all_series: Sequence[Series], settings: dict[str, Any]) -> str:
    first = all_series[0]
    options = [f"{first.unit}s: {first.times[-1]:,}", f"seeds: {settings['seeds']:,}"]
    options += [f"δ = {settings['delta']}", f"rewards: {settings['rewards']}"]
    options.append(f"ties: {settings['ties']}")
    if settings["confidence"] != "l1":
        options.append(f"set: {settings['confidence']}")
    if settings.get("staged"):
        options.append("counts by step")
    lines = [", ".join(options)]
    for model in settings["models"]:
        sizes = f"{model['states']:,} states, {model['actions']:,} actions"
        if first.unit == "episode":
            sizes += f", horizon {model['horizon']:,}"
        if own := [series for series in all_series if series.model == model["label"]]:
            lines += ["", f"{model['label']}: {sizes}", *_tables(own)]
    lines += ["", *_notes(all_series, settings["seeds"])]
    if missing := len(settings["series"]) - len(all_series):
        lines.append(f"{missing} of {len(settings['series'])} agents have no finished run.")
    return "\n".join(map(printable, lines)).rstrip()


def describe_run(series: Series) -> str:
    lines = [f"{series.times[-1]:,} {series.unit}s", *_tables([series]), "", *_notes([series], 1)]
    return "\n".join(map(printable, lines)).rstrip()
