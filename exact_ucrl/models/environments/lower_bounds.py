"""The hard families behind the lower bounds on regret."""

import math

import numpy as np

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.environments.tables import (
    DEFAULT_HORIZON,
    DENSE_STATES,
    dense_zeros,
    number_within,
    seeded,
    transition_table,
)
from exact_ucrl.models.mdp import MDP


def minimax_mdp(
    depth: int = 2,
    actions: int = 2,
    gap: float = 0.1,
    seed: int = 0,
    horizon: int = DEFAULT_HORIZON,
) -> MDP:
    """The hard family behind the minimax lower bound: a bandit at the leaves of a tree.

    The actions descend a full tree. At a leaf each leads, with even odds, to a state that pays 1
    for ever or to one that pays nothing. One pair, which `seed` picks, has odds of 1/2 + `gap`.
    So v* = (H − depth − 1)(1/2 + gap), and every other pair loses (H − depth − 1)·gap.
    """
    depth = validation.whole(depth, "depth", 0, 60)
    actions = validation.whole(actions, "actions", 2, 2**15)
    gap = number_within(gap, "gap", 0, 0.5)
    inner, leaves = (actions**depth - 1) // (actions - 1), actions**depth
    good = inner + leaves
    transitions = dense_zeros(good + 2, actions)
    pairs = transitions.reshape(-1, good + 2)
    pairs[np.arange(good - 1), np.arange(1, good)] = 1
    transitions[inner:good, :, good:] = 0.5
    best = seeded(seed).integers(leaves * actions)
    pairs[inner * actions + best, good:] = 0.5 + gap, 0.5 - gap
    transitions[good, :, good] = transitions[-1, :, -1] = 1
    rewards = np.zeros((good + 2, actions))
    rewards[good] = 1
    return MDP(transitions, rewards, horizon)


def staged_minimax_mdp(
    depth: int = 2,
    actions: int = 2,
    gap: float | None = None,
    seed: int = 0,
    episodes: int | None = None,
    horizon: int | None = None,
) -> MDP:
    """A staged hard family, after Domingues et al. (2021): the best leaf is best at one step only.

    In state 0, action 0 waits and the others enter a tree of `depth` levels, as all must at the
    last of the first W = H // 3 steps. A leaf leads, with even odds, to a good or a bad state for
    ever, and the good one pays 1 in the last H − W − depth steps. One of the M = W·A^depth choices
    of step, leaf and action, which `seed` picks, has odds of 1/2 + `gap`. So v* is
    (H − W − depth)(1/2 + gap). The gap is 0.1, or for K `episodes` (1 − 1/M)·sqrt(M/(8K)).
    """
    depth = validation.whole(depth, "depth", 1, 60)
    actions = validation.whole(actions, "actions", 2, 2**15)
    horizon = max(DEFAULT_HORIZON, 3 * depth) if horizon is None else horizon
    horizon = validation.whole(horizon, "horizon", 3 * depth)
    waits, leaves = horizon // 3, actions ** (depth - 1)
    good = 1 + (actions**depth - 1) // (actions - 1)
    states, first_leaf, choices = good + 2, good - leaves, waits * leaves * actions
    row_bytes = 16 * states if states <= DENSE_STATES else 256
    validation.require_memory(horizon * states * actions * row_bytes, "a staged model of this size")
    if episodes is not None:
        if gap is not None:
            raise InputError("episodes sets the gap; give one of them")
        episodes = validation.whole(episodes, "episodes", -(-choices // 2))
        gap = (1 - 1 / choices) * math.sqrt(choices / (8 * episodes))
    gap = number_within(0.1 if gap is None else gap, "gap", 0, 0.5)

    successors = np.ones((states, actions, 2), np.int64)
    successors[1:first_leaf] = np.arange(2, good).reshape(-1, actions, 1)
    successors[first_leaf:good] = good, good + 1
    successors[good], successors[good + 1] = good, good + 1
    waited, leaf, action = np.unravel_index(
        seeded(seed).integers(choices), (waits, leaves, actions)
    )
    steps = []
    for step in range(horizon):
        successors[0, 0] = 0 if step < waits - 1 else 1
        odds = np.full(successors.shape, 0.5)
        if step == waited + depth:
            odds[first_leaf + leaf, action] = 0.5 + gap, 0.5 - gap
        steps.append(transition_table(successors, odds))
    rewards = np.zeros((horizon, states, actions))
    rewards[waits + depth :, good] = 1
    return MDP(steps, rewards, horizon, staged=True)


def lower_bound_mdp(
    states: int = 10,
    actions: int = 5,
    diameter: float = 20,
    gap: float = 0.05,
    seed: int = 0,
    horizon: int = DEFAULT_HORIZON,
) -> MDP:
    """The hard family behind UCRL2's lower bound: S // 2 copies of two states, in a tree.

    In copy c, state 2c pays 0 and state 2c + 1 pays 1. The first A' = (A − 1) // 2 actions switch
    between them with probability δ = 4/diameter. For one copy and action, which `seed` picks, the
    way up has δ + gap, so the gain is (δ + gap)/(2δ + gap). The other A' + 1 actions pay nothing:
    they move from state 2c to the copy's parent and children in an A'-ary tree, or else stay.

    Parameters
    ----------
    states, actions : int
        Rounded down, to an even number of states and an odd number of actions.
    diameter : float
        At least 12. It sets δ.
    gap : float
        The advantage of the best pair, from 0 to δ.
    seed : int
        The same seed gives the same model.
    horizon : int
        The number of steps in an episode.
    """
    copies = validation.whole(states, "states", 2) // 2
    arms = (validation.whole(actions, "actions", 3) - 1) // 2
    states, actions = 2 * copies, 2 * arms + 1
    if not validation.shaped(validation.finite(diameter, "diameter"), (), "diameter") >= 12:
        raise InputError(f"diameter is {diameter}, not a number of at least 12")
    switch = 4 / diameter
    gap = number_within(gap, "gap", 0, switch)
    validation.require_memory(256 * states * actions, f"a model with {states * actions:,} pairs")
    here = np.repeat(np.arange(states), actions).reshape(states, actions)
    there, chance, rewards = here.copy(), np.ones(here.shape), np.zeros(here.shape)
    there[:, :arms], chance[:, :arms], rewards[1::2, :arms] = here[:, :arms] ^ 1, switch, 1
    good = seeded(seed).integers([copies, arms])
    chance[2 * good[0], good[1]] += gap
    copy = np.arange(copies)[:, None]
    children = arms * copy + np.arange(1, arms + 1)
    parent = np.maximum(copy - 1, 0) // arms
    there[::2, arms:] = 2 * np.hstack([parent, np.where(children < copies, children, copy)])
    table = transition_table(np.dstack([there, here]), np.dstack([chance, 1 - chance]))
    return MDP(table, rewards, horizon)
