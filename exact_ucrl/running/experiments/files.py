"""The files that `run` adds to an experiment's folder: a tidy CSV, and plots."""

from collections.abc import Sequence
from pathlib import Path

from exact_ucrl.core.files import whole_file
from exact_ucrl.output.figures import save_figure
from exact_ucrl.output.text import printable
from exact_ucrl.running.display.plots import kinds_for, plot
from exact_ucrl.running.experiments.folder import SETTINGS
from exact_ucrl.running.series import Series, frame


def write_files(all_series: Sequence[Series], folder: Path, formats: Sequence[str]) -> list[Path]:
    """Write the CSV, and the plots in these formats. Return all of the folder's main files."""
    files = [folder / SETTINGS, folder / "regret.csv"]
    _write_curves(all_series, files[-1])
    for kind in kinds_for(all_series) if formats else []:
        drawing = plot(all_series, kind)
        for ending in formats:
            files.append(folder / f"{'decomposition' if kind == 'terms' else kind}.{ending}")
            save_figure(drawing, files[-1])
    return files


def _as_text(label: str) -> str:
    """A label that no spreadsheet reads as a formula."""
    return printable(f"'{label}" if label.startswith(("=", "+", "-", "@")) else label)


def _write_curves(all_series: Sequence[Series], path: Path) -> None:
    """The lines of `to_frame`, with the model and the scale last."""
    table = frame(all_series)
    for column in "agent", "model":
        table[column] = table[column].map({label: _as_text(label) for label in set(table[column])})
    order = [*table.columns.drop(["model", "scale"]), "model", "scale"]
    with whole_file(path) as draft:
        table[order].to_csv(draft, index=False, lineterminator="\n")
