"""Models drawn at random."""

import numpy as np

from exact_ucrl.core import validation
from exact_ucrl.models.environments.tables import DEFAULT_HORIZON, dense_zeros, seeded
from exact_ucrl.models.mdp import MDP


def random_mdp(
    states: int = 10, actions: int = 3, seed: int = 0, horizon: int = DEFAULT_HORIZON
) -> MDP:
    """Dense Dirichlet(1) rows and uniform rewards.

    Parameters
    ----------
    states, actions : int
        The size of the model.
    seed : int
        The same seed gives the same model.
    horizon : int
        The number of steps in an episode.
    """
    states, actions = validation.whole(states, "states"), validation.whole(actions, "actions")
    generator = seeded(seed)
    transitions = generator.standard_exponential(out=dense_zeros(states, actions))
    transitions /= transitions.sum(axis=2, keepdims=True)
    return MDP(transitions, generator.random((states, actions)), horizon)


def random_sparse_mdp(
    states: int = 1000,
    actions: int = 4,
    successors: int = 10,
    seed: int = 0,
    horizon: int = DEFAULT_HORIZON,
) -> MDP:
    """Dirichlet(1) weights on successors drawn with replacement, and uniform rewards.

    Parameters
    ----------
    states, actions : int
        The size of the model.
    successors : int
        The number of draws for each pair.
    seed : int
        The same seed gives the same model.
    horizon : int
        The number of steps in an episode.
    """
    from scipy import sparse

    rows = validation.whole(states, "states") * validation.whole(actions, "actions")
    entries = rows * validation.whole(successors, "successors")
    validation.require_memory(64 * (entries + rows), f"a model with {entries:,} transitions")
    generator = seeded(seed)
    weights = generator.dirichlet(np.ones(successors), rows).ravel()
    stored = (weights, generator.integers(states, size=entries), np.arange(rows + 1) * successors)
    table = sparse.csr_array(stored, shape=(rows, states))
    return MDP(table, generator.random((states, actions)), horizon)
