"""Files that are not read as models: saying what each is, and what to do with it."""

import itertools
import re
from pathlib import Path

import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.lines import ROW_TOLERANCE
from exact_ucrl.formats.tables.text import parse_number

_AS_LIST = "a table with the columns state, action, next_state, probability and reward"
_AS_ARRAYS = "load its arrays yourself, and pass them to from_arrays or save them with numpy.savez"
_HEAD_BYTES, _HEAD_ROWS, _WIDEST = 1 << 16, 50, 1000

_BY_NAME = {
    r"\.([st]rew|rew[st]|lab|sta)": "one part of a PRISM export; name the model by its .tra file",
    r"\.(tra|pexp|drn)\.(zip|zst)": "an export in an archive that is not read; unpack it first",
    r"\.npy": "one array; save 'transitions' and 'rewards' together with numpy.savez",
    r"\.(mat|rdata|rds|h5|hdf5|jld2?)": f"another program's store of arrays; {_AS_ARRAYS}",
    r"\.nc4?": f"a netCDF file; {_AS_ARRAYS}",
    r"\.(pkl|pickle)": "a pickle, which is never loaded; pass its content to load_mdp yourself",
    r"\.(jani|umb)": "a model for a model checker; have Storm export it as .drn",
}
_BY_CONTENT = {
    r"(?m)^@(type|model)\b": "in Storm's DRN format; give it the ending .drn",
    r"(?m)^# Transitions \(": "a PRISM export; give it the ending .tra, or .pexp with sections",
    r"(?m)^\s*module\s+\w": "a program in PRISM's language; have PRISM export the model as .pexp",
    r"(?m)^observations\s*:": (
        "a POMDP in Cassandra's format, whose states are hidden; "
        f"if the agent may see them, write it as {_AS_LIST}"
    ),
    r"(?m)^(discount|T)\s*:": f"an MDP in Cassandra's format; write it as {_AS_LIST}",
    r"\A(\s*\d+[ \t]*\r?\n){3,}+(\d+[ \t]+){3}[\d.eE+-]+[ \t]+[\d.]": (
        "an interval MDP in the format of bmdp-tool; write it as a PRISM .tra file, with the lines "
        "`state choice target [lower,upper]`, for load_interval_mdp"
    ),
}


def _is_wide(text: str) -> bool:
    """Whether some adjacent columns hold a distribution in every row below the first."""
    lines = itertools.islice(filter(str.strip, text.splitlines()[1:]), _HEAD_ROWS)
    # Counted from the right, since a label may hold the separator.
    rows = [re.split(r"[,;\t]", line)[::-1][:_WIDEST] for line in lines]
    rows = rows[:-1] if len(text) >= _HEAD_BYTES else rows
    if len(rows) < 2:
        return False
    cells = np.array([list(map(parse_number, row)) for row in zip(*rows, strict=False)])
    for first in range(len(cells)):
        run = np.where(cells[first:] >= 0, cells[first:], np.nan)
        sums_to_one = (np.abs(run.cumsum(axis=0) - 1) <= ROW_TOLERANCE).all(axis=1)
        has_fraction = ((run > 0) & (run < 1)).any(axis=1).cumsum() > 0
        if (sums_to_one & has_fraction).any():
            return True
    return False


def refuse_foreign(path: Path) -> None:
    """Raise if this file, which could not be read, is of a kind that can be named."""
    for pattern, what in _BY_NAME.items():
        if re.search(pattern + "$", path.name.lower()):
            raise InputError(f"{path} is {what}") from None
    try:
        if not path.is_file():
            return
        with path.open("rb") as file:
            text = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    except OSError:
        return
    for pattern, what in _BY_CONTENT.items():
        if re.search(pattern, text):
            raise InputError(f"{path} is {what}") from None
    if _is_wide(text):
        raise InputError(
            f"{path} looks like a wide table, with a column of probabilities for each next state; "
            f"reshape it, as pandas.melt does, to {_AS_LIST}"
        ) from None
