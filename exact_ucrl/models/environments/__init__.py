"""Built-in models. Options follow a colon: `riverswim:12`, `random:states=50,seed=3`."""

import inspect
from collections.abc import Callable

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.environments.exploration import (
    chain,
    combination_lock,
    deep_sea,
    fork,
    riverswim,
    six_arms,
    trap,
)
from exact_ucrl.models.environments.grids import four_rooms, noisy_grid, two_rooms
from exact_ucrl.models.environments.lower_bounds import (
    lower_bound_mdp,
    minimax_mdp,
    staged_minimax_mdp,
)
from exact_ucrl.models.environments.random_models import random_mdp, random_sparse_mdp
from exact_ucrl.models.environments.tables import DEFAULT_HORIZON as DEFAULT_HORIZON
from exact_ucrl.models.mdp import MDP

# Each builder takes `horizon` and numeric options, all with defaults.
BUILT_IN: dict[str, Callable[..., MDP]] = {
    "riverswim": riverswim,
    "fork": fork,
    "deepsea": deep_sea,
    "chain": chain,
    "lock": combination_lock,
    "sixarms": six_arms,
    "grid": noisy_grid,
    "2-room": two_rooms,
    "4-room": four_rooms,
    "minimax": minimax_mdp,
    "staged-minimax": staged_minimax_mdp,
    "lower-bound": lower_bound_mdp,
    "trap": trap,
    "random": random_mdp,
    "random-sparse": random_sparse_mdp,
}


def is_built_in(name: str) -> bool:
    return name.partition(":")[0].lower() in BUILT_IN


def built_in(name: str, horizon: int | None = None) -> MDP:
    """The model called `name`, at its own default horizon unless one is given."""
    family, _, settings = name.lower().partition(":")
    build = BUILT_IN[validation.choice(family, BUILT_IN, "the model")]
    allowed = [option for option in inspect.signature(build).parameters if option != "horizon"]
    options: dict[str, float] = {} if horizon is None else {"horizon": horizon}
    for position, setting in enumerate(settings.split(",") if settings else []):
        key, _, text = (part.strip() for part in setting.rpartition("="))
        key = key or (allowed[position] if position < len(allowed) else text)
        if key not in allowed or key in options:
            takes = ", ".join(allowed) or "no options"
            raise InputError(f"{name}: cannot use {setting!r}; {family} takes {takes}, once each")
        try:
            number = float(text)
        except ValueError:
            raise InputError(f"{name}: {key} is {text!r}, not a number") from None
        options[key] = int(number) if number.is_integer() else number
    return build(**options)
