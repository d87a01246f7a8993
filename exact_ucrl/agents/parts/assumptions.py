"""The kinds of model that proofs with no horizon are about. Only the supports of rows matter."""

from typing import Any

import numpy as np

from exact_ucrl.models.mdp import MDP


def _successors(mdp: MDP) -> tuple[Any, Any]:
    """The state of each available pair, and a sparse table that is 1 where that pair can lead."""
    from scipy.sparse import csr_array

    pairs = np.flatnonzero(mdp.available)
    return pairs // mdp.actions, (csr_array(mdp.rows.probabilities())[pairs] > 0).astype(float)


def is_communicating(mdp: MDP) -> bool:
    """Whether some policy leads from any state to any other."""
    from scipy.sparse import csgraph, csr_array

    owners, successors = _successors(mdp)
    pairs, next_states = successors.nonzero()
    graph = csr_array((np.ones(len(pairs)), (owners[pairs], next_states)), (mdp.states,) * 2)
    return bool(csgraph.connected_components(graph, connection="strong")[0] == 1)


def is_ergodic(mdp: MDP) -> bool:
    """Whether every policy leads from any state to any other."""
    owners, successors = _successors(mdp)
    first_pairs = np.searchsorted(owners, np.arange(mdp.states))
    # reaches[s, t]: whatever the policy, it may get from s to t.
    reaches, known = np.eye(mdp.states, dtype=bool), 0
    while known < (known := reaches.sum()):
        reaches |= np.logical_and.reduceat(successors @ reaches > 0, first_pairs)
    return bool(reaches.all())
