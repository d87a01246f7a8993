"""Tables that are not delimited text: Parquet, Arrow, JSON Lines, and arrays by name."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.json
import pyarrow.parquet
from numpy.typing import NDArray

from exact_ucrl.core.errors import InputError
from exact_ucrl.core.validation import require_memory
from exact_ucrl.formats.tables.header import usual_role
from exact_ucrl.formats.tables.text import (
    open_bytes,
    open_text,
    quoted,
    read_arrays,
    reading,
    unpacked_name,
)

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]

_BYTES_PER_CELL = 40
_JSON_LINES = (".jsonl", ".ndjson")


def _array(cells: Any) -> NDArray[Any]:
    """An array that keeps each cell: numpy makes text of [1, "a"], pandas floats of [1, None]."""
    if isinstance(cells, list | tuple) and len(cells):
        if isinstance(cells[0], np.ndarray | list):
            with contextlib.suppress(ValueError):  # cells of several lengths
                return np.asarray(cells)
        cells = pd.Series(list(cells), dtype=object)
        return (cells if cells.hasnans else cells.infer_objects()).to_numpy()
    if isinstance(cells, pd.Series) and cells.dtype.kind in "iu" and cells.hasnans:
        return cells.to_numpy(object)
    return np.asarray(cells)


def _column(array: NDArray[Any]) -> NDArray[Any] | pd.Series:
    """An array with several numbers in a row holds labels of several parts."""
    if array.ndim == 1 or array[0].size == 1:
        return array.reshape(len(array))
    return pd.Series(map(tuple, array.reshape(len(array), -1).tolist()), dtype=object)


def frame_of_arrays(arrays: Mapping[str, Any], source: str) -> pd.DataFrame:
    """A table of arrays with an entry for each row. Scalars and nested mappings are left out.

    If the rewards or flags have the shape (steps, environments), as in a rollout buffer, all arrays
    are flattened, and a column `env` tells the environments apart.
    """
    columns = {}
    for name, cells in arrays.items():
        if (array := _array(cells)).ndim and len(array):
            columns[str(name)] = array
    if not columns:
        raise InputError(f"{source} holds no arrays with an entry for each row")
    roles = {name: usual_role(name) for name in columns}
    first = next((name for name in columns if roles[name]), next(iter(columns)))
    rows = len(columns[first])
    for name, array in columns.items():
        if roles[name] and len(array) != rows:
            raise InputError(
                f"{source}: {quoted(name)} has {len(array):,} entries and {quoted(first)} "
                f"{rows:,}; each needs one for every step"
            )
    columns = {name: array for name, array in columns.items() if len(array) == rows}

    scalars = ("reward", "terminated", "truncated", "done")
    shapes = [array.shape for name, array in columns.items() if roles[name] in scalars]
    if shapes and len(shapes[0]) > 1 and (envs := shapes[0][1]) > 1:
        columns = {
            name: array.reshape(rows * envs, -1)
            for name, array in columns.items()
            if array.shape[1:2] == (envs,)
        }
        if "env" not in roles.values():
            columns["env"] = np.tile(np.arange(envs), rows)
    return pd.DataFrame({name: _column(array) for name, array in columns.items()}, copy=False)


def as_frame(source: object) -> pd.DataFrame:
    """A table in memory, with rows numbered from 0. An index that has a name is a column."""
    if isinstance(source, Mapping):
        return frame_of_arrays(source, "the table")
    if isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source):
        return pd.DataFrame(source, dtype=object)
    if not isinstance(source, pd.DataFrame):
        kind = type(source).__name__
        raise InputError(f"a table is a path, a DataFrame or a dict of arrays, not {kind}")
    levels = [name for name in source.index.names if name is not None and name not in source]
    return (source.reset_index(levels) if levels else source).reset_index(drop=True)


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    """Integers beside a null stay integers. As floats, those above 2^53 would be rounded."""
    return as_frame(table.to_pandas(integer_object_nulls=True))


def _parquet(path: Path) -> pd.DataFrame:
    """One file, or a folder of them, as `partition_cols` writes it."""
    dataset = pyarrow.parquet.ParquetDataset(path)
    if not dataset.fragments:
        raise InputError(f"{path} is a folder with no Parquet file in it")
    rows = sum(part.count_rows() for part in dataset.fragments)
    require_memory(_BYTES_PER_CELL * rows * len(dataset.schema), f"reading {path}")
    return _from_arrow(dataset.read(use_pandas_metadata=True))


def _arrow(path: Path) -> pd.DataFrame:
    """Arrow's file format, which is Feather, or its stream, which has no mark at its start."""
    with path.open("rb") as file:
        is_file = file.read(6).startswith((b"ARROW1", b"FEA1"))
        file.seek(0)
        table = pyarrow.feather.read_table(file) if is_file else pa.ipc.open_stream(file).read_all()
    return _from_arrow(table)


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    with open_text(path) as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())


def _json_lines(path: Path) -> pd.DataFrame:
    with contextlib.suppress(pa.ArrowInvalid), open_bytes(path) as file:
        return _from_arrow(pyarrow.json.read_json(file))
    # Arrow names no line, and refuses a column of several types, such as ids beside names.
    rows = []
    for number, line in _filled_lines(path):
        try:
            rows.append(json.loads(line))
        except (ValueError, RecursionError):
            rows.append(None)
        if not isinstance(rows[-1], dict):
            raise InputError(f"{path}, line {number}: {quoted(line.strip())} is not a JSON object")
    if not rows:
        raise InputError(f"{path} is empty")
    return as_frame(rows)


_READERS = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".arr", ".ipc"), ("Arrow", _arrow)),
    **dict.fromkeys(_JSON_LINES, ("JSON Lines", _json_lines)),
    ".npz": ("an .npz file", lambda path: frame_of_arrays(read_arrays(path), str(path))),
}
_WORKBOOK = "is a workbook; save its sheet as CSV (UTF-8)"
_PICKLE = "is a pickle, which is never loaded; save the table with to_parquet or to_csv"
_SAVEZ = "save its arrays by name with numpy.savez"
_REFUSED = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), _WORKBOOK),
    **dict.fromkeys((".pkl", ".pickle"), _PICKLE),
    **dict.fromkeys((".h5", ".hdf5"), f"is an HDF5 file; {_SAVEZ}"),
    **dict.fromkeys((".nc", ".nc4"), f"is a netCDF file; {_SAVEZ}"),
    **dict.fromkeys((".mat", ".rdata", ".rds", ".jld2"), f"is another program's store; {_SAVEZ}"),
    ".json": "is JSON; a table is read from JSON Lines, named .jsonl, with an object on each line",
    ".zip": "is a zip archive; unpack it",
    ".npy": "is one array; save several by name with numpy.savez",
}


def _ending(path: Path) -> str:
    return ".parquet" if path.is_dir() else unpacked_name(path).suffix.lower()


def is_container(path: Path) -> bool:
    """Whether the name is that of anything but delimited text."""
    return _ending(path) in _READERS.keys() | _REFUSED


def read_container(path: Path) -> pd.DataFrame:
    if _ending(path) in _REFUSED:
        raise InputError(f"{path} {_REFUSED[_ending(path)]}")
    kind, read = _READERS[_ending(path)]
    try:
        with reading(path):
            return read(path)
    except InputError:
        raise
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{path} is not {kind}: {str(error).splitlines()[0]:.200}") from None


def place_of_row(path: Path | None, row: int) -> str:
    """Where a row of a container, or of a table in memory, stands."""
    if path and _ending(path) in _JSON_LINES:
        return f"line {next(itertools.islice(_filled_lines(path), row, None))[0]}"
    return f"row {row}"
