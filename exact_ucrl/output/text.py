"""Terminal and JSON output. Users' text stays text: it is never read as markup or as a control."""

import codecs
import contextlib
import json
import math
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

SPELLED_OUT = "exact-ucrl"  # the name of a handler, for a stream whose encoding lacks some signs
_SIGNS = {
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "≈": "~",
    "−": "-",
    "√": "sqrt",
    "∞": "inf",
    "∈": "in",
    "→": "->",
    "⇒": "=>",
    "‖": "||",
    "∨": "v",
    "Σ": "sum",
    "∑": "sum",
    "·": "*",
    "×": "x",
    "′": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "_hat",
    "\N{COMBINING TILDE}": "~",
}


def _in_ascii(character: str) -> str:
    name = unicodedata.name(character, "")
    if character in _SIGNS or character.isascii():
        return _SIGNS.get(character, character)
    if name.startswith("GREEK") and " WITH " not in name:
        letter = name.split()[-1].replace("LAMDA", "LAMBDA")
        return letter.title() if character.isupper() else letter.lower()
    plain = unicodedata.normalize("NFKD", character)
    if plain != character and ("SUPERSCRIPT" in name or "SUBSCRIPT" in name):
        return ("^" if "SUPER" in name else "_") + _in_ascii(plain[0])
    return ascii(character)[1:-1]


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_in_ascii, error.object[error.start : error.end])), error.end


codecs.register_error(SPELLED_OUT, _spell_out)


def printable(text: Any) -> str:
    """One line in which control characters are spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def _console(stderr: bool = False) -> Any:
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(*lines: str, style: str | None = None) -> None:
    """Print lines, or an empty one. A long line is left for the terminal to fold."""
    _console().print("\n".join(map(printable, lines)), style=style, soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> None:
    """Print a table whose first `left` columns are aligned left. No cell is ever cut short."""
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, title in enumerate(header):
        grid.add_column(printable(title), justify="left" if column < left else "right")
    for row in rows:
        grid.add_row(*map(printable, row))
    console = _console()
    console.width = 10_000
    console.print(grid)


def plain(data: Any) -> Any:
    """Data that JSON can hold: arrays become lists, and a number that is not finite null."""
    if hasattr(data, "tolist"):
        data = data.tolist()
    if isinstance(data, dict):
        return {key: plain(item) for key, item in data.items()}
    if isinstance(data, list | tuple | range):
        return [plain(item) for item in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def print_json(document: Any) -> None:
    print(json.dumps(plain(document), indent=2, allow_nan=False))


@contextlib.contextmanager
def progress(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, on a terminal only. Yields a function that advances it."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=_console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(title)), total=total)
        yield lambda amount: bar.advance(task, amount)
