"""An episodic learner's values and q, and the one rule by which ties are broken.

Every action of every step and state has a random priority, and of the best actions the one with
the highest priority is chosen. Priorities are drawn again once they have been acted on, so every
choice is uniform over its ties, and the whole policy is still fixed when an episode starts. With
`ties="first"` all priorities are 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.agents.problem import Problem, Stream
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.compiled.jit import inline


class Tables(NamedTuple):
    values: FloatArray  # [h, s], for h = 0..H
    q: FloatArray  # [h, s, a]; −inf for a missing action
    priorities: NDArray[np.float32]  # [h, s, a]
    tied: BoolArray  # [h, s]: whether the priorities made the last choice
    generator: np.random.Generator  # of the priorities
    random_ties: bool


def new_tables(problem: Problem, first: float | FloatArray = 0.0) -> Tables:
    """Tables in which q and the values start at `first`: a number, or one for each step."""
    shape = problem.horizon, problem.states, problem.actions
    q = np.where(problem.available, np.zeros(shape) + np.reshape(first, (-1, 1, 1)), -np.inf)
    q, values = np.ascontiguousarray(q), np.vstack([q.max(axis=2), np.zeros(problem.states)])
    generator, random_ties = problem.stream(Stream.TIES), problem.ties == "random"
    priorities = generator.random(shape, np.float32) if random_ties else np.zeros(shape, np.float32)
    return Tables(values, q, priorities, np.zeros(shape[:2], bool), generator, random_ties)


def stepwise_tables(problem: Problem, first: float | FloatArray) -> Tables:
    """For a learner that makes no plan: as `new_tables`, but an end state has its known value."""
    tables, ends = new_tables(problem, first), problem.ends
    rewards = np.where(problem.available, problem.given_rewards, -np.inf)
    rewards = np.broadcast_to(rewards, tables.q.shape)[:, ends]
    tables.values[:-1, ends] = rewards.max(axis=2)[::-1].cumsum(axis=0)[::-1]
    tables.q[:, ends] = rewards + tables.values[1:, ends, None]
    return tables


def steps_left(problem: Problem) -> FloatArray:
    """H − h for each step h, which is the most that can still be earned in rewards of [0, 1]."""
    return np.arange(problem.horizon, 0.0, -1)


def greedy_actions(q: FloatArray, priorities: NDArray[Any]) -> IntArray:
    """Along the last axis: of the actions with the largest q, the one of the highest priority."""
    return np.where(q == q.max(axis=-1, keepdims=True), priorities, -np.inf).argmax(axis=-1)


@inline
def choose(tables: Tables, step: int, state: int) -> int:
    """`greedy_actions` at one step and state."""
    q, priorities = tables.q[step, state], tables.priorities[step, state]
    chosen, best, tied = 0, q[0], False
    for action in range(1, len(q)):
        level = q[action] == best
        wins = (q[action] > best) | (level and priorities[action] > priorities[chosen])
        tied = level | (tied & (q[action] < best))
        # An `if` would take five times as long, since the processor cannot foresee it.
        chosen, best = max(chosen, action * wins), max(best, q[action])
    tables.tied[step, state] = tied
    return chosen


@inline
def redraw_ties(tables: Tables, step: int, state: int) -> None:
    """Draw new priorities for one state's actions, if the last ones have been used."""
    if tables.random_ties and tables.tied[step, state]:
        priorities = tables.priorities[step, state]
        for action in range(len(priorities)):
            priorities[action] = tables.generator.random()
