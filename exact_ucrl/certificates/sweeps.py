"""Certificates for the problems of `verify`."""

from collections.abc import Iterator, Sequence

import numpy as np

from exact_ucrl.certificates import checker, statement
from exact_ucrl.certificates.make import WORK_A_SECOND, Certificate, certify
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.chain.result import Chain
from exact_ucrl.planning.chain.sweep import Sweep
from exact_ucrl.sets.l1.ball import L1Set

_TREE_SECONDS = 5


def require_small(mdp: MDP, proofs: int) -> None:
    """Refuse from the sizes alone, before any sample is drawn."""
    statement.refuse_terminal_values(mdp)
    statement.require_size(0, 2 * proofs * mdp.horizon * 101 * int(mdp.available.sum()))


def _least_size(confidence: L1Set, horizon: int, one_pass: int) -> float:
    """A low estimate of the steps' bytes: a row lists the share β/2 of its entries."""
    rows = horizon * int(confidence.available.sum())
    drained = np.minimum(confidence.radius, 2).mean() / 2 * (one_pass - 100 * rows)
    return 60 * rows + 10 * drained


def spare_work(sweeps: Sequence[Sweep]) -> tuple[int, bool]:
    """What the checker's limit leaves for trees, and whether it has room for v* and UCBVI.

    A file that has no room for the extended values and UCRL's model is refused.
    """
    needed, wanted, size = 0, 0, 0.0
    for sweep in sweeps:
        mdp = sweep.mdp
        for confidence in sweep.sets:
            one_pass = statement.pass_work(confidence, mdp.horizon)
            size += _least_size(confidence, mdp.horizon, one_pass)
            needed += 2 * one_pass + one_pass * mdp.states // int(mdp.available.sum())
            wanted += one_pass + (statement.pass_work(mdp, mdp.horizon) if sweep.is_true else 0)
    statement.require_size(size, needed)
    is_whole = needed + wanted <= 0.9 * checker.MAX_WORK
    return checker.MAX_WORK - needed - wanted * is_whole, is_whole


def certify_sweeps(results: Sequence[tuple[Sweep, Sequence[Chain]]]) -> Iterator[Certificate]:
    """A certificate for each chain."""
    count = sum(len(chains) for _, chains in results)
    spare, is_whole = spare_work([sweep for sweep, _ in results])
    for sweep, chains in results:
        problem = sweep.mdp.rewards, sweep.mdp.horizon, sweep.start
        for confidence, chain in zip(sweep.sets, chains, strict=True):
            certificate = certify(
                confidence,
                *problem,
                stationary=chain.ucrl,
                truth=sweep.truth if is_whole else None,
                reward_range=sweep.reward_range,
                effort=min(_TREE_SECONDS, spare / WORK_A_SECOND / count / 2),
            )
            if not is_whole:
                certificate.proof["reward_range"] = None
            yield certificate
