"""The options and the types that every kind of audit shares."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

import exact_ucrl as eu
from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.models.mdp import MDP

Verdict = Literal["equal", "valid", "invalid", "undecided"]
SEVERITY = ("invalid", "undecided", "valid")  # the gravest first

Call = dict[str, Any]  # the arguments, by name and in order
Witness = dict[str, Any]
Rng = np.random.Generator
Models: TypeAlias = "MDP | str | os.PathLike[str] | Sequence[MDP | str | os.PathLike[str]]"


@dataclass(frozen=True)
class Options:
    """Those of `audit` that serve agents and functions alike."""

    accept: str
    precision: str
    tolerance: float | None
    seed: int
    skip: Sequence[str]
    models: Sequence["MDP"]
    timeout: float
    time_limit: float | None
    progress: Callable[[float], None]


def as_json(call: Call) -> dict[str, Any]:
    return {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in call.items()}


def read_models(models: Models) -> tuple["MDP", ...]:
    """MDPs, from one or several, each of which may be a name or a file as for `load_mdp`."""
    found = []
    for model in models if isinstance(models, list | tuple) else [models]:
        if isinstance(model, str | os.PathLike):
            model = eu.load_mdp(model)
        if not isinstance(model, eu.MDP):
            raise InputError(f"models holds a {type(model).__name__}, not an MDP or its name")
        found.append(model)
    return tuple(found)


def check_skipped(skip: Collection[str], families: Collection[str]) -> None:
    if isinstance(skip, str):
        raise InputError(f"skip is {skip!r}, not a list of families")
    for name in skip:
        if name not in families:
            raise InputError(f"no family {name!r} to skip: there are {', '.join(families)}")
