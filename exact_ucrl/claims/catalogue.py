"""All the lecture's statements, and the function that checks them."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from typing import Any

from exact_ucrl.claims.claim import Claim
from exact_ucrl.claims.lecture import (
    algebra,
    concentration,
    decomposition,
    rates,
    relaxation,
    rewards,
    theorem,
    value_gap,
)
from exact_ucrl.claims.outcome import Outcome, decide
from exact_ucrl.claims.setting import checked_setting
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP

_PARTS = (
    concentration,
    decomposition,
    value_gap,
    algebra,
    theorem,
    rewards,
    relaxation,
    rates,
)

CLAIMS: dict[str, Claim] = {claim.name: claim for part in _PARTS for claim in part.CLAIMS}


def select(names: str | Iterable[str] | None) -> list[Claim]:
    """The named claims, or all of them. Letter case and _ for - make no difference."""
    chosen = {}
    for name in [names] if isinstance(names, str) else names or CLAIMS:
        key = str(name).strip().lower().replace("_", "-")
        if key not in CLAIMS:
            near = [other for other in CLAIMS if key and key in other]
            near = near or difflib.get_close_matches(key, CLAIMS)
            hint = (
                f"did you mean {', '.join(near[:6])}?" if near else "`claims --list` has the names"
            )
            raise InputError(f"there is no claim {name!r}; {hint}")
        chosen[key] = CLAIMS[key]
    return list(chosen.values())


def check_claims(
    names: str | Iterable[str] | None = None,
    *,
    states: int | None = None,
    actions: int | None = None,
    horizon: int | None = None,
    episodes: int | None = None,
    delta: float | None = None,
    model: MDP | None = None,
    seed: int = 0,
    effort: int = 1,
    mutants: bool = False,
    progress: Callable[[int], Any] | None = None,
) -> dict[str, Outcome]:
    """Prove, refute or test the lecture's statements.

    Parameters
    ----------
    names : str or list of str, optional
        The claims to check. The default is all; `exact-ucrl claims --list` has the names.
    states, actions, horizon, episodes, delta, model : optional
        A setting of your own. Each claim is still checked on its own ranges, and the tests that
        depend on what you give run again with it.
    seed : int
        Of the searches and runs.
    effort : int
        Multiplies the cases and runs. Above 1, proved claims are also tested on the library's
        planners and agents.
    mutants : bool
        Also run each claim's wrong variants, which must be refuted.
    progress : function, optional
        Is called with 1 after each claim.

    Returns
    -------
    dict of Outcome
        By name. See `verdict`, `proved` and `scope`.

    Examples
    --------
    >>> check_claims(["jensen", "beta-sum"])
    {'jensen': <Outcome jensen: proved>, 'beta-sum': <Outcome beta-sum: error>}
    """
    claims = select(names)
    setting = checked_setting(states, actions, horizon, episodes, delta, model, seed, effort)
    outcomes = {}
    for claim in claims:
        outcomes[claim.name] = decide(claim, setting, mutants)
        if progress:
            progress(1)
    return outcomes
