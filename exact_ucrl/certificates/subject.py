"""Whether a file proves the chain for the problem that was named."""

import functools
from collections.abc import Sequence

from numpy.typing import ArrayLike

from exact_ucrl.certificates import checker, statement
from exact_ucrl.certificates.checker import FalseProof, Proved
from exact_ucrl.models.mdp import MDP, require_mdp
from exact_ucrl.sets.l1.ball import L1Set


def proofs_of_chain(
    proofs: Sequence[Proved],
    name: str,
    mdp: MDP,
    confidence: L1Set | None,
    start: ArrayLike | None = None,
    reward_range: tuple[float, float] | None = None,
    is_true: bool = True,
) -> list[int]:
    """The places of the proofs that show the whole chain for a problem. FalseProof if none does.

    A `confidence` or a `reward_range` of None stands for any. Unless `is_true`, the model gives
    only the rewards and the horizon, and v* is not asked for.
    """
    require_mdp(mdp, staged=True)
    statement.refuse_terminal_values(mdp)
    some_set = L1Set(mdp.transitions, 0, mdp.available) if confidence is None else confidence
    start = mdp.initial if start is None else start
    stated = statement.state_problem(some_set, mdp.rewards, mdp.horizon, start, "max")
    digest, rewards = checker.digest(stated), checker.rewards_digest(checker.Statement(stated))

    @functools.cache
    def truth_digest(staged: bool) -> str:
        return checker.digest(statement.state_model(mdp, mdp.available, staged, mdp.horizon))

    def is_about_the_model(proved: Proved) -> bool:
        if not is_true or proved.truth_digest is None:
            return True
        if mdp.staged and not proved.staged:
            return False
        return proved.truth_digest == truth_digest(proved.staged)

    def requirements(proved: Proved) -> dict[str, bool]:
        """What would be wrong with a proof, each with whether it is not so."""
        weights = {str(state): str(weight) for state, weight in proved.start.items()}
        return {
            "has other states": proved.states == mdp.states,
            "has other actions": proved.rows == mdp.available.sum(),
            f"has the horizon {proved.horizon}": proved.horizon == mdp.horizon,
            "has another start": weights == stated["start"],
            "has other rewards": proved.rewards_digest == rewards,
            "has another confidence set": confidence is None or proved.digest == digest,
            "has another true model": is_about_the_model(proved),
            "has another reward range": reward_range is None
            or proved.reward_range in (None, reward_range),
            "leaves out v*": not is_true or proved.optimal is not None,
            "leaves out UCRL": proved.stationary is not None,
            "leaves out UCBVI": proved.ucbvi is not None,
            "shows the true model outside the set": not is_true or bool(proved.covered),
        }

    # For each proof that fails: how many requirements it meets first, and what is wrong then.
    faults: dict[int, tuple[int, str]] = {}
    for place, proved in enumerate(proofs):
        for count, (fault, is_met) in enumerate(requirements(proved).items()):
            if not is_met:
                faults.setdefault(place, (count, fault))
    if len(faults) == len(proofs):
        _, nearest = max(faults.values())
        raise FalseProof(f"no proof in the file shows the chain for {name}; the nearest {nearest}")
    return [place for place in range(len(proofs)) if place not in faults]
