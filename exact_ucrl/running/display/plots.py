"""The kinds of plot of a run or an experiment."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.output.figures import check_plot_path, save_figure
from exact_ucrl.running.display import curves, explanations
from exact_ucrl.running.series import Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KINDS: dict[str, Callable[[Sequence[Series]], "Figure"]] = {
    "regret": curves.regret,
    "bounds": partial(curves.regret, against_bounds=True),
    "sweep": curves.sweep,
    "terms": curves.terms,
    "q": explanations.beliefs,
    "pairs": explanations.regret_by_pair,
}


def kinds_for(all_series: Sequence[Series]) -> list[str]:
    """The plots that these runs have something to show in."""
    shown = {
        "regret": True,
        "bounds": any(series.bounds for series in all_series),
        "sweep": curves.swept(all_series) is not None,
        "terms": any("term_i" in series for series in all_series),
        "q": any("beliefs_q" in series for series in all_series),
        "pairs": any("regret_by_pair" in series for series in all_series),
    }
    return [kind for kind, wanted in shown.items() if wanted]


def plot(
    all_series: Sequence[Series],
    kind: str,
    path: str | os.PathLike[str] | None = None,
    at: explanations.Places | None = None,
) -> "Figure":
    draw = _KINDS[validation.choice(kind, _KINDS, "kind")]
    if at is not None:
        if kind != "q":
            raise InputError(f"at= chooses the panels of kind='q', not of {kind!r}")
        draw = partial(explanations.beliefs, at=at)
    if path is not None:
        check_plot_path(path)
    drawing = draw(all_series)
    if path is not None:
        save_figure(drawing, path)
    return drawing
