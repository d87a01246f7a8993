"""The checker, with this package's errors."""

import os
from typing import TYPE_CHECKING

from exact_ucrl.certificates import checker
from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.models.mdp import MDP
    from exact_ucrl.sets.l1.ball import L1Set


def check_certificate(
    path: str | os.PathLike[str], model: "MDP | None" = None, confidence: "L1Set | None" = None
) -> list[checker.Proved]:
    """Check every proof in a file, in exact arithmetic and with no solver.

    Parameters
    ----------
    path : str or path
        A certificate of format version 1 or 2.
    model : MDP, optional
        The true model. The file must then prove the whole chain v* ≤ UCRL ≤ extended ≤ UCBVI for
        its transitions, rewards, horizon and start. Without it, a proof is about what it states.
    confidence : L1Set, optional
        The set that this chain must be about. By default, any that holds the model.

    Returns
    -------
    list of Proved
        For each proof, Fractions at the start: `.lower` and `.upper` around the extended value,
        `.stationary` and `.stationary_upper` around UCRL's, `.optimal_lower` and `.optimal` around
        v*, and `.ucbvi` and `.ucbvi_upper` around UCBVI's. What the file does not prove is None.

    Raises
    ------
    FalseProof
        If a step of a proof does not follow, or none proves the chain that was asked for.
    InputError
        If the file is malformed, or past a limit.
    """
    if model is None and confidence is not None:
        raise InputError("confidence needs the model too, for its rewards, horizon and start")
    try:
        proofs = checker.check(os.fspath(path))
    except checker.Malformed as error:
        raise InputError(f"{path}: {error}") from None
    if model is not None:
        from exact_ucrl.certificates.subject import proofs_of_chain  # which imports numpy

        proofs_of_chain(proofs, "the model", model, confidence)
    return proofs
