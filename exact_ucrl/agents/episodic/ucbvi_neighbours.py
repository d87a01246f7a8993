"""`ucbvi.BonusLearner` in another layout, for counts by step where each state has few neighbours.

Grids and chains are of this kind. A state's neighbours are numbered as they are first reached, by
any action at any step, so a backup is a few products of whole vectors over the states. Only the
values are found for every state; q is found where it is asked for.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.agents.parts.tables import Tables, aligned, choose, new_tables
from exact_ucrl.agents.parts.widths import Width, width_at
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.compiled.kernels import padded
from exact_ucrl.compiled.simd import (
    LANES,
    load,
    maximum,
    minimum,
    multiply_add,
    spread,
    store,
    total,
)


def slots_for(problem: Problem, bonus: Width) -> int:
    """The most neighbours of a state, or 0 if a layout by neighbours does not suit this run."""
    suits = problem.staged and problem.sparse and not (bonus.uses_variance or bonus.uses_span)
    return problem.neighbours().shape[1] if suits else 0


def new_neighbour_learner(problem: Problem, bonus: Width, slots: int, clip_values: bool) -> Any:
    horizon, states, actions = shape = problem.horizon, problem.states, problem.actions
    width, learned = padded(states), problem.available & ~problem.known
    rewards = np.broadcast_to(np.nan_to_num(problem.given_rewards), shape)
    # A known row leads to its own state, which then takes the first slot.
    neighbours = np.zeros((slots, width), np.uint32)
    neighbours[0, :states] = np.arange(states)
    terms = np.zeros((horizon, width, actions, 1 + slots))
    terms[..., _REWARD] = -np.inf
    terms[:, :states, :, _REWARD] = np.where(problem.available & problem.known, rewards, -np.inf)
    terms[:, :states, :, _REWARD + 1] = problem.known
    blocks = terms.reshape(horizon, -1, LANES, actions, 1 + slots).transpose(0, 1, 3, 4, 2)
    unexplored = np.full((horizon, width), -np.inf)
    unexplored[:, :states] = np.where(learned.any(axis=1), 0, -np.inf)
    rows = np.zeros((*shape, _COUNTS + slots))
    rows[..., _MEAN] = rewards
    return NeighbourLearner(
        new_tables(problem),
        bonus,
        learned,
        neighbours,
        np.array(problem.known.any(axis=1), np.int64),
        rows,
        aligned(blocks),
        aligned(unexplored),
        aligned(np.zeros((horizon + 1, width))),
        aligned(np.zeros((slots, width))),
        np.zeros(horizon),
        np.array(np.arange(width) < states, np.float64),
        clip_values,
        problem.reward_mode == "known",
    )


_REWARD = 0  # of a pair's terms; its estimated probabilities follow
_VISITS, _MEAN, _COUNTS = range(3)  # of a pair's row, whose counts go by neighbour


class NeighbourLearner(NamedTuple):
    tables: Tables
    bonus: Width
    learned: BoolArray  # [s, a]
    neighbours: NDArray[np.uint32]  # [slot, s]
    found: IntArray  # [s]: the slots in use
    rows: FloatArray  # [h, s, a, ·]
    terms: FloatArray  # [h, s // LANES, a, ·, s % LANES]: r + b, or −inf if unvisited, and P̂
    unexplored: FloatArray  # [h, s]: 0 if some action is unvisited, and else −inf
    values: FloatArray  # [h, s], padded
    ahead: FloatArray  # scratch space: the next value of each neighbour
    unvisited: FloatArray  # [h]: the q of an unvisited pair
    real: FloatArray  # 1 for a state, and 0 for padding
    clip_values: bool
    known_rewards: bool

    def plan(self, start: int, whole: bool) -> Any:
        horizon, states, actions = self.tables.q.shape
        slots, width = self.ahead.shape
        places, ahead, mean = self.neighbours.flat, self.ahead.flat, 0.0
        for step in range(horizon - 1, -1, -1):
            following = self.values[np.uintp(step + 1)]
            for at in range(slots * width):
                ahead[at] = following[places[at]]
            self.unvisited[step] = unvisited = horizon - step + (mean if self.clip_values else 0.0)
            clip, sums = (
                spread(1.0 * (horizon if self.clip_values else horizon - step)),
                spread(0.0),
            )
            at = step * width * actions * (1 + slots)
            for first in range(0, width, LANES):
                best = multiply_add(
                    spread(unvisited), spread(1.0), load(self.unexplored, step * width + first)
                )
                for _ in range(actions):
                    q = load(self.terms, at)
                    for slot in range(slots):
                        weights = load(self.terms, at + (1 + slot) * LANES)
                        q = multiply_add(weights, load(self.ahead, slot * width + first), q)
                    best, at = maximum(best, q), at + (1 + slots) * LANES
                best = maximum(minimum(best, clip), spread(-1e300))  # padding is −inf
                store(self.values, step * width + first, best)
                sums = multiply_add(best, load(self.real, first), sums)
            mean = total(sums) / states
        self.tables.values[0, start] = self.values[0, start]
        for step in range(horizon * whole):
            for state in range(states):
                self.act(step, state)
                self.tables.values[step, state] = self.values[step, state]
        return 0.0

    def act(self, step: int, state: int) -> Any:
        tables, h, s = self.tables, np.uintp(step), np.uintp(state)
        block, lane = np.uintp(state // LANES), np.uintp(state % LANES)
        clip = np.inf if self.clip_values else len(tables.q) - step
        for action in range(tables.q.shape[2]):
            q = self.terms[h, block, action, _REWARD, lane]
            unvisited = q == -np.inf and self.learned[s, action]
            for slot in range(len(self.neighbours)):
                following = self.values[np.uintp(step + 1), self.neighbours[slot, s]]
                q += self.terms[h, block, action, 1 + slot, lane] * following
            tables.q[h, s, action] = self.unvisited[h] if unvisited else min(q, clip)
        choose(tables, step, state)
        return tables.policy[h, s]

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        h, s, a = np.uintp(step), np.uintp(state), np.uintp(action)
        if not self.learned[s, a]:
            return
        row, terms = self.rows[h, s, a], self.terms[h, np.uintp(state // LANES)]
        lane, actions = np.uintp(state % LANES), self.learned.shape[1]
        row[_COUNTS + _slot_of(self, state, following)] += 1
        row[_VISITS] = visits = row[_VISITS] + 1
        if not self.known_rewards:
            row[_MEAN] += (reward - row[_MEAN]) / visits
        for slot in range(len(self.neighbours)):
            terms[a, 1 + slot, lane] = row[_COUNTS + slot] / visits
        bonus = width_at(self.bonus, state * actions + action, step, visits, 0.0, 0.0)
        terms[a, _REWARD, lane] = row[_MEAN] + bonus if bonus < np.inf else -np.inf
        unexplored = False
        for other in range(actions):
            unexplored |= self.learned[s, other] & (terms[other, _REWARD, lane] == -np.inf)
        self.unexplored[h, s] = 0.0 if unexplored else -np.inf


@inline
def _slot_of(learner: NeighbourLearner, state: int, following: int) -> int:
    """The slot of a state's neighbour, which gets the next free one if it is new."""
    s, slot = np.uintp(state), learner.found[np.uintp(state)]
    for known in range(learner.found[s]):
        slot = known if learner.neighbours[known, s] == following else slot
    if slot == learner.found[s]:
        learner.neighbours[slot, s], learner.found[s] = following, slot + 1
    return slot
