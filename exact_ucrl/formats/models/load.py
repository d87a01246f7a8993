"""Loading a model by its name, from a file or from an object, and saving one."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.sources import Source, parse_source
from exact_ucrl.formats.models.sources import model_files as model_files
from exact_ucrl.formats.tables.text import quoted
from exact_ucrl.models import environments
from exact_ucrl.models.mdp import MDP, require_mdp

if TYPE_CHECKING:
    from exact_ucrl.formats.models.export import Export

# The kinds of source that take each option, and how a message calls them.
_APPLIES = {
    "outcome": (("list",), "transition lists"),
    "rewards": (("list",), "transition lists"),
    "columns": (("list", "arrays"), "transition lists and .npz files"),
    "action_first": (("arrays",), ".npz files"),
    "staged": (("arrays",), ".npz files"),
    "axes": (("arrays",), ".npz files"),
    "reward_structure": (("prism", "drn"), "the exports of PRISM and Storm"),
}


def _describe(source: object) -> Source:
    if isinstance(source, str | os.PathLike):
        return parse_source(source)
    if hasattr(source, "step") and hasattr(source, "reset"):
        return Source("environment", "the environment")
    if isinstance(source, Mapping | list | tuple):
        return Source("table", "the table P")

    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return Source("list", "the table")
    raise InputError(
        "a model is loaded from a name, a path, a DataFrame, a Gymnasium environment or its P, "
        f"not from {type(source).__name__}; for arrays, use from_arrays"
    )


def _all_options(named: Source, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that were given, together with the options in the name.

    An option that is no keyword names a column or an array, or else is Gymnasium's.
    """
    options = {key: value for key, value in keywords.items() if value is not None}
    columns = dict(options.pop("columns", {}))
    for key, value in named.options.items():
        if named.kind == "gym" and key != "start":
            continue
        names_array = named.kind == "arrays" and key == "rewards"
        is_keyword = key in keywords and key != "columns" and not names_array
        if not is_keyword and named.kind in ("prism", "drn"):
            raise InputError(f"{named.name} takes reward_structure and start, not {quoted(key)}")
        if key in ("action_first", "staged"):
            value = validation.choice(value.capitalize(), ("True", "False"), key)
            options.setdefault(key, value == "True")
        if str((options if is_keyword else columns).setdefault(key, value)) != value:
            raise InputError(f"{named.name}: the option {key} is given twice")
    if columns:
        options["columns"] = columns
    for key in options.keys() & _APPLIES:
        kinds, what = _APPLIES[key]
        if named.kind not in kinds:
            raise InputError(f"{key} applies to {what}, not to {named.name}")
    return options


def read_export(source: Source, reward_structure: int | str | None = None) -> "Export":
    """The model that PRISM or Storm exported, with probabilities or with intervals."""
    from exact_ucrl.formats.models.drn import read_drn
    from exact_ucrl.formats.models.prism import read_prism

    reader = read_drn if source.kind == "drn" else read_prism
    return reader(Path(source.name), reward_structure)


def _read(source: Any, named: Source, horizon: int | None, options: dict[str, Any]) -> MDP:
    # Each reader is imported when it is needed: pandas alone takes longer than a small job.
    needs_start = options.pop("start", None) is None
    if named.kind == "built-in":
        return environments.built_in(named.name, horizon)
    if named.kind == "arrays":
        from exact_ucrl.formats.models.npz import read_npz

        return read_npz(Path(named.name), horizon, **options)
    if named.kind == "list":
        from exact_ucrl.formats.models.transition_list import read_transition_list

        is_file = isinstance(source, str | os.PathLike)
        return read_transition_list(Path(named.name) if is_file else source, horizon, **options)
    horizon = environments.DEFAULT_HORIZON if horizon is None else horizon
    if named.kind in ("prism", "drn"):
        return read_export(named, **options).model(horizon)

    from exact_ucrl.formats.models import gym

    if named.kind == "table":
        return gym.read_table_of_moves(source, horizon)
    if named.kind == "environment":
        return gym.read_environment(source, named.name, horizon, needs_start)
    settings = {key: text for key, text in named.options.items() if key != "start"}
    environment = gym.make_environment(named.name, settings)
    return gym.read_environment(environment, f"gym:{named.name}", horizon, needs_start)


def load_mdp(
    source: Any,
    horizon: int | None = None,
    *,
    start: object = None,
    outcome: int | str | None = None,
    columns: Mapping[str, str] | None = None,
    rewards: Any = None,
    axes: str | None = None,
    action_first: bool = False,
    staged: bool = False,
    reward_structure: int | str | None = None,
) -> MDP:
    """A built-in model, or the model in a file or in a Gymnasium environment.

    Options may also follow a file's name after a colon, as in `"model.npz:axes=s,n,a"` or
    `"model.csv:start=home,reward=payoff"`. That is how the commands take them.

    Parameters
    ----------
    source : str, path, DataFrame, environment or dict
        A built-in name such as `"riverswim:12"`; `"gym:NAME"`, an environment or its table `P`;
        a transition list; or an `.npz`, `.tra`, `.pexp` or `.drn` file.
    horizon : int, optional
        By default the model's own, where it has one, and otherwise 20.
    start : optional
        The label of the start state, in place of the model's own start.
    outcome : int or str, optional
        One of the models that a list's column `idoutcome` tells apart.
    columns : dict, optional
        The name of the column, or of the array in an `.npz` file, that plays each role.
    rewards : path, DataFrame or array, optional
        The rewards of a transition list that has none.
    axes : str, optional
        The order of the axes of the transitions in an `.npz` file, as for `from_arrays`.
    action_first : bool
        The same as `axes="a,s,n"`.
    staged : bool
        Whether the arrays of an `.npz` file have the step as their first axis. A file that
        `save_mdp` wrote says so itself.
    reward_structure : int or str, optional
        The number, from 1, or the name of one of an export's reward structures.

    Examples
    --------
    >>> load_mdp("riverswim:12", horizon=50)
    MDP(states=12, actions=2, horizon=50)
    >>> load_mdp({0: {0: [(0.5, 0, 0, False), (0.5, 0, 1, True)]}}).state_labels
    (0, '(end)')
    """
    named = _describe(source)
    keywords = {
        "start": start,
        "outcome": outcome,
        "columns": columns,
        "rewards": rewards,
        "axes": axes,
        "staged": staged or None,
        "action_first": action_first or None,
        "reward_structure": reward_structure,
    }
    options = _all_options(named, keywords)
    start = options.get("start")
    mdp = _read(source, named, horizon, options)
    return mdp if start is None else _starting_in(mdp, mdp.state_named(str(start)))


def _starting_in(mdp: MDP, state: int) -> MDP:
    moved = copy.copy(mdp)
    moved.initial = state
    moved.start = validation.frozen(validation.start_distribution(state, mdp.states))
    return moved


def save_mdp(mdp: MDP, path: str | os.PathLike[str]) -> None:
    """Write a model, whole or not at all.

    Parameters
    ----------
    mdp : MDP
        The model. If the format cannot give back its values or its labels, it is refused.
    path : str or path
        An `.npz` file keeps everything. A `.csv` file is a transition list, which refuses
        stages and terminal values, and leaves out `marked`.
    """
    require_mdp(mdp, staged=True)
    path = Path(path)
    if path.suffix.lower() == ".npz":
        from exact_ucrl.formats.models.npz import write_npz

        write_npz(mdp, path)
    elif path.suffix.lower() == ".csv":
        from exact_ucrl.formats.models.transition_list import write_transition_list

        write_transition_list(mdp, path)
    else:
        raise InputError(f"a model is saved as .npz or .csv, not as {path.name}")
