"""What every learner with no horizon keeps and does. Rewards are in [0, 1], and t counts from 1.

One compiled loop plays them all. It follows `history.policy` and calls `remember`, until `is_over`.
The learner's `replan` is then plain numpy, and is also called before the first step.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.problem import Problem, Stream
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core.counts import Counts, new_counts


class History(NamedTuple):
    """Arrays go by row, s·A + a."""

    counts: Counts  # see `core.counts`; an unvisited row is a self-loop
    visits: FloatArray
    totals: FloatArray  # the sum of the rewards seen
    squares: FloatArray  # and of their squares
    policy: IntArray  # by state
    quotas: FloatArray  # the visits at which a row ends the episode
    ends_at_once: bool  # when a quota is met; or else only before that row would be played again
    last_step: FloatArray  # one number: the last that the episode may have


@inline
def remember(history: History, state: int, row: int, reward: float, next_state: int) -> None:
    """Add one step."""
    if history.visits[row] == 0:
        history.counts.forget(row, state)
    history.counts.add(row, next_state)
    history.visits[row] += 1
    history.totals[row] += reward
    history.squares[row] += reward * reward


@inline
def is_over(history: History, last_row: int, next_row: int, t: float) -> bool:
    """Whether to call `replan` before step t, which would play `next_row` after `last_row`."""
    row = last_row if history.ends_at_once else next_row
    return history.visits[row] >= history.quotas[row] or t > history.last_step[0]


class EndlessLearner:
    """The base of the learners with no horizon.

    Attributes
    ----------
    q, values
        q[s, a] and the values of the current plan, which are fixed only up to a constant.
    gain
        Its optimistic reward a step, or None if the model was drawn.
    episodes
        How many it has begun. A call of `replan` may also let the current one go on.
    """

    ends_at_once = False

    def __init__(self, problem: Problem, dense: bool) -> None:
        self.problem, self.ties = problem, problem.stream(Stream.TIES)
        visits, totals, squares, quotas = np.zeros((4, problem.rows))
        self.history = History(
            new_counts(problem.states, problem.actions, not dense),
            visits,
            totals,
            squares,
            problem.available.argmax(axis=1).astype(np.int64),
            quotas,
            self.ends_at_once,
            np.array([np.inf]),
        )
        self.q, self.values = np.zeros(problem.available.shape), np.zeros(problem.states)
        self.gain: float | None = None
        self.episodes = 0

    def replan(self, t: float) -> None:
        """Set the policy, and when its episode ends, before step t. It may raise `SolverError`."""
        raise NotImplementedError

    def transition_counts(self) -> FloatArray:
        """N[row, s′], of dense counts."""
        visits = self.history.visits
        counts = self.history.counts.matrix()[: len(visits)] * (visits > 0)[:, None]
        return np.ascontiguousarray(counts)

    def rewards(self, if_random: FloatArray, if_unseen: float | FloatArray) -> FloatArray:
        """r[s, a] to plan with: the known one, the one seen, or what stands in for it, by row."""
        problem, visits = self.problem, self.history.visits
        if problem.reward_mode == "known":
            rewards = problem.given_rewards
        else:
            random = problem.reward_mode == "random"
            seen = if_random if random else self.history.totals / np.maximum(visits, 1)
            rewards = np.where(visits > 0, seen, if_unseen).reshape(self.q.shape)
        return np.ascontiguousarray(np.where(problem.available, rewards, -np.inf))

    def priorities(self) -> FloatArray:
        """By which the ties of one plan are broken: see `parts.tables`."""
        random = self.problem.ties == "random"
        return self.ties.random(self.q.shape) if random else np.zeros(self.q.shape)
