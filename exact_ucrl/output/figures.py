"""What all plots share."""

import functools
import io
import os
import re
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from exact_ucrl.core.errors import InputError
from exact_ucrl.core.files import whole_file
from exact_ucrl.output.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
MISSING_GLYPH = r"Glyph \d+ .* missing from|Matplotlib currently does not support"


def literal(text: Any) -> str:
    """Users' text for a title or label, with nothing read as a formula."""
    return printable(text).replace("$", r"\$")


def check_plot_path(path: str | os.PathLike[str]) -> None:
    """Refuse an unknown format before the work that would be plotted is done."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"cannot plot to {path}: the name must end in {', '.join(FORMATS)}")


def _as_png(drawing: "Figure") -> bytes:
    image = io.BytesIO()
    _render(drawing, image)
    return image.getvalue()


def _render(drawing: "Figure", target: Path | io.BytesIO) -> bool:
    """Did the font lack a character? matplotlib would warn once for each."""
    from matplotlib import rc_context

    lacking = False
    # Text in an SVG stays text, which the viewer draws with its own fonts.
    with warnings.catch_warnings(record=True) as caught, rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("always", MISSING_GLYPH)
        drawing.savefig(target, dpi=120)
    for warning in caught:
        if re.match(MISSING_GLYPH, str(warning.message)):
            lacking = True
        else:
            warnings.warn(warning.message, stacklevel=2)
    return lacking


def new_figure(width: float, height: float) -> "Figure":
    """A figure, of a size in inches, that a notebook shows whether or not pyplot is in use."""
    from matplotlib.figure import Figure

    drawing = Figure(figsize=(width, height), layout="constrained")
    vars(drawing)["_repr_png_"] = functools.partial(_as_png, drawing)
    return drawing


def save_figure(drawing: "Figure", path: str | os.PathLike[str]) -> None:
    """Write a figure whole, in the format that the path's ending names."""
    check_plot_path(path)
    with whole_file(path) as draft:
        lacking = _render(drawing, draft)
    if lacking and Path(path).suffix.lower() != ".svg":
        note = f"note: the font lacks some characters of the labels in {path}; .svg shows them"
        print(printable(note), file=sys.stderr)
