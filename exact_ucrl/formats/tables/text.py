"""What all readers share: opening a file, and turning a cell into a number or a label."""

import bz2
import contextlib
import csv
import decimal
import gzip
import io
import lzma
import math
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.core.errors import InputError
from exact_ucrl.core.validation import require_memory

Label = int | str

END = "(end)"
# Peak memory of a reader for each byte of a file of short numbers, the worst case.
_MEMORY_PER_BYTE = 10
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,99})(\.0*)?", re.ASCII)
GROUPED = re.compile(r"\s*[+\-−]?[1-9]\d{0,2}[.,]\d{3}\s*")  # about one, or about a thousand
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:u?int|float|str_|bool_?)\d*\(([^()]*)\)|\bnp\.(True|False)_")
_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def unpacked_name(path: Path) -> Path:
    """NAME.tra for NAME.tra.gz."""
    return path.with_suffix("") if path.suffix.lower() in _UNPACKERS else path


def open_bytes(path: Path) -> BinaryIO:
    return _UNPACKERS.get(path.suffix.lower(), open)(path, "rb")


def open_text(path: Path) -> TextIO:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuse a file that cannot fit, and report any failure to read it as bad input."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe can be read only once
            raise InputError(f"cannot read {path}: it is not a regular file")
        require_memory(_MEMORY_PER_BYTE * path.stat().st_size, f"reading {path}")
        if unpacked_name(path) != path:
            with open_bytes(path) as file:
                while file.read(1 << 24):
                    require_memory(_MEMORY_PER_BYTE * file.tell(), f"unpacking {path}")
        yield
    except (EOFError, zlib.error, lzma.LZMAError):
        raise InputError(f"cannot read {path}: it is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text; save it as UTF-8, or if it is a binary file, give it its "
            "ending, such as .parquet, .arrow or .gz"
        ) from None


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The arrays of an `.npz` file by name. That of an `.npy` file is called `rewards`."""
    try:
        with reading(path), path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"rewards": loaded}
            unpacked = sum(member.file_size for member in loaded.zip.infolist())
            require_memory(3 * unpacked, f"unpacking {path}")
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise InputError(f"{path} holds pickled objects, which are never loaded") from None
        raise InputError(f"{path} is damaged, or was not written by numpy.savez") from None


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read_rewards(path: Path) -> NDArray[Any]:
    if "rewards" not in (arrays := read_arrays(path)):
        raise InputError(f"{path} has no array called 'rewards'")
    return arrays["rewards"]


def plain_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-").strip()


def parse_number(text: str, decimal_comma: bool = False) -> float:
    """The value of `0.25`, `1/4`, `25%` or, if allowed, `0,25`. NaN for anything else."""
    text = plain_text(text)
    if decimal_comma:
        text = text.replace(",", ".")
    if text.endswith("%"):
        text = text[:-1] + "/100"
    parts = [part.strip() for part in text.split("/")]
    if len(parts) > 2 or not all(_DECIMAL.fullmatch(part) for part in parts):
        return math.nan
    divisor = float(parts[1]) if len(parts) == 2 else 1.0
    return float(parts[0]) / divisor if divisor else math.nan


def _plain(cell: Any) -> Any:
    """Python's own numbers, and a tuple for any sequence."""
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, tuple | list):
        return tuple(map(_plain, cell))
    if isinstance(cell, dict):
        return {key: _plain(part) for key, part in cell.items()}
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def hashable(cell: Any) -> Any:
    """A cell of a DataFrame, with lists, arrays and dicts turned into their text."""
    cell = _plain(cell)
    return str(cell) if isinstance(cell, tuple | dict) else cell


def parse_label(cell: object) -> Label:
    """A state or action as written: `12`, `12.0` and `1.2e+01` are one id, `012` is a name."""
    text = str(cell if isinstance(cell, str) else _plain(cell)).strip()
    text = unicodedata.normalize("NFC", text)  # é is one letter, however it is stored
    if "np." in text:  # numpy 2 writes a tuple of its integers as (np.int64(0), np.int64(1))
        text = _NUMPY_SCALAR.sub(r"\1\2", text)
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if text[:1].isalpha():
        return text
    plain = plain_text(text)
    if _WHOLE.fullmatch(plain):
        return int(plain.partition(".")[0])
    # A bare "12e45" is more likely a hash than a number.
    if _DECIMAL.fullmatch(plain) and re.search(r"\.|[eE]\+", plain):
        exact = decimal.Decimal(plain)
        if abs(exact.adjusted()) < 100 and exact == int(exact):
            return int(exact)
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def spreadsheet_text(label: Label) -> Label:
    """Keep a spreadsheet from running a label as a formula. `parse_label` undoes this."""
    return f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label


def quoted(cell: object) -> str:
    """A cell for a message: short, on one line, and without control characters."""
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:40] + "…")
