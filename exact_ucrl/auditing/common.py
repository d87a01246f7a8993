"""The words that every kind of audit shares."""

from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from exact_ucrl.core.errors import InputError

Verdict = Literal["equal", "valid", "invalid", "undecided"]
SEVERITY = ("invalid", "undecided", "valid")  # the gravest first

Call = dict[str, Any]  # the arguments, by name and in order
Witness = dict[str, Any]
Rng = np.random.Generator


def as_json(call: Call) -> dict[str, Any]:
    return {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in call.items()}


def check_skipped(skip: Collection[str], families: Collection[str]) -> None:
    if isinstance(skip, str):
        raise InputError(f"skip is {skip!r}, not a list of families")
    for name in skip:
        if name not in families:
            raise InputError(f"no family {name!r} to skip: there are {', '.join(families)}")
