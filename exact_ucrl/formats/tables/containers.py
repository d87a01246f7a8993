"""Tables that are not delimited text: parquet, feather, JSON Lines, and arrays by name."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from exact_ucrl.core.errors import InputError
from exact_ucrl.core.validation import require_memory
from exact_ucrl.formats.tables.header import usual_role
from exact_ucrl.formats.tables.text import open_text, quoted, read_arrays, reading, unpacked_name


def _column(array: Any) -> Any:
    """An array with several numbers in a row holds labels of several parts."""
    if array.ndim == 1 or array[0].size == 1:
        return array.reshape(len(array))
    return pd.Series(map(tuple, array.reshape(len(array), -1).tolist()), dtype=object)


def frame_of_arrays(arrays: Mapping[Any, Any], source: str) -> pd.DataFrame:
    """A table of arrays with an entry for each row. Scalars and nested mappings are left out.

    If the rewards or flags have the shape (steps, environments), as in a rollout buffer, all arrays
    are flattened, and a column `env` tells the environments apart.
    """
    columns = {}
    for name, cells in arrays.items():
        if isinstance(cells, list | tuple):  # numpy would turn [1, "a"] into text
            numbers = None
            if len(cells) and isinstance(cells[0], np.ndarray | list):
                with contextlib.suppress(ValueError):
                    numbers = np.asarray(cells)
            cells = pd.Series(list(cells)).to_numpy() if numbers is None else numbers
        if np.ndim(cells) and len(cells):
            columns[str(name)] = np.asarray(cells)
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


def _parquet(path: Path) -> pd.DataFrame:
    size = pyarrow.parquet.read_metadata(path)
    require_memory(40 * size.num_rows * size.num_columns, f"reading {path}")
    return pd.read_parquet(path)


def _json_lines(path: Path) -> pd.DataFrame:
    with open_text(path) as file:
        return pd.read_json(file, lines=True, dtype=False, precise_float=True)


_READERS = {
    ".parquet": ("a parquet file", _parquet),
    ".pq": ("a parquet file", _parquet),
    ".feather": ("a feather file", pd.read_feather),
    ".jsonl": ("JSON Lines, with one object on each line", _json_lines),
    ".ndjson": ("JSON Lines, with one object on each line", _json_lines),
    ".npz": ("an .npz file", lambda path: frame_of_arrays(read_arrays(path), str(path))),
}
_WORKBOOK = "is a workbook; save its sheet as CSV (UTF-8)"
_PICKLE = "is a pickle, which is never loaded; save the table with to_parquet or to_csv"
_HDF5 = "is an HDF5 file; save its arrays with numpy.savez"
_REFUSED = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), _WORKBOOK),
    **dict.fromkeys((".pkl", ".pickle"), _PICKLE),
    **dict.fromkeys((".h5", ".hdf5"), _HDF5),
    ".json": "is JSON; a table is read from JSON Lines, named .jsonl, with an object on each line",
    ".zip": "is a zip archive; unpack it",
    ".npy": "is one array; save the columns by name with numpy.savez",
}


def read_container(path: Path) -> pd.DataFrame | None:
    """The table in a file whose name ends as a container's does, and None for any other name."""
    suffix = unpacked_name(path).suffix.lower()
    if suffix in _REFUSED:
        raise InputError(f"{path} {_REFUSED[suffix]}")
    if suffix not in _READERS:
        return None
    kind, read = _READERS[suffix]
    try:
        with reading(path):
            return read(path)
    except InputError:
        raise
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{path} is not {kind}: {str(error).splitlines()[0]:.200}") from None
