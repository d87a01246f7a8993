"""`ucbvi_greedy.Learner` in another layout, for counts by step where rows have few successors.

All that a backup reads of a pair lies in one record of a fixed length, so it finds a state's rows
side by side and takes no branch on their lengths. The sums are the same, in the same order.
"""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.parts.moments import average
from exact_ucrl.agents.parts.tables import Tables, best_action
from exact_ucrl.agents.parts.widths import Width, width_at
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.compiled.jit import inline, unfused
from exact_ucrl.compiled.simd import prefetch_close

SLOTS = 5  # the most: a cell of a grid, and the four beside it


def _record(slots: int) -> np.dtype[Any]:
    fields: list[Any] = [
        ("visits", np.float64),
        ("mean", np.float64),  # r̂
        ("reward", np.float64),  # r̂ + b
        ("scale", np.float64),  # one over the sum of the counts; 0 if the row is still unvisited
        ("counts", np.float64, slots),
        ("successors", np.uint32, slots),  # in the order of their first visits
        ("used", np.uint32),  # of the slots; a free one has no count, and holds the row's own state
    ]
    return np.dtype(fields, align=True)


def new_short_row_learner(problem: Problem, tables: Tables, bonus: Width, slots: int) -> Any:
    rows = np.zeros(tables.q.shape, _record(max(slots, 4)))  # each length is compiled apart
    learned = problem.available & ~problem.known
    rewards = np.where(problem.available, np.nan_to_num(problem.given_rewards), -np.inf)
    rows["mean"] = rows["reward"] = rewards
    # A row that is not learned leads to its own state.
    rows["scale"] = rows["counts"][..., 0] = ~learned
    rows["successors"] = np.arange(problem.states)[:, None, None]
    return ShortRowLearner(tables, bonus, rows, learned, problem.reward_mode == "known")


class ShortRowLearner(NamedTuple):
    tables: Tables
    bonus: Width
    rows: Any  # [h, s, a]
    learned: BoolArray  # [s, a]
    known_rewards: bool

    def plan(self, start: int, whole: bool) -> Any:
        for step in range(len(self.rows) if whole else 0):
            for state in range(len(self.learned)):
                _back_up_state(self, step, state)
        return 0.0

    def act(self, step: int, state: int) -> Any:
        at, values = (np.uintp(step), np.uintp(state)), self.tables.values
        near = (step + 2) * values.shape[1] + state  # the next step is likely to read these values
        prefetch_close(values, near - 4)
        prefetch_close(values, near + 4)
        action, best = _back_up_state(self, step, state)
        values[at] = min(values[at], best)
        return action

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        h, s, a = np.uintp(step), np.uintp(state), np.uintp(action)
        if not self.learned[s, a]:
            return
        row = self.rows[h, s, a]
        slot: Any = np.int64(row["used"])
        for each in range(len(row["counts"]) - 1, -1, -1):
            slot = each if row["successors"][each] == following else slot
        row["successors"][np.uintp(slot)], row["used"] = following, max(row["used"], slot + 1)
        row["counts"][np.uintp(slot)] += 1
        row["visits"] = visits = row["visits"] + 1
        row["scale"] = 1 / visits
        if not self.known_rewards and reward != row["mean"]:  # often spares a division
            row["mean"] += (reward - row["mean"]) / visits
        pair = state * self.learned.shape[1] + action
        row["reward"] = row["mean"] + width_at(self.bonus, pair, step, visits, 0.0, 0.0)


@inline
def _back_up_state(learner: ShortRowLearner, step: int, state: int) -> tuple[int, float]:
    """Set q and the policy at one step and state. Return the action and its q."""
    tables, h, s = learner.tables, np.uintp(step), np.uintp(state)
    rows, q, ahead = learner.rows[h, s], tables.q[h, s], tables.values[np.uintp(step + 1)]
    left = len(tables.q) - step
    if len(q) == 4:  # as on a grid; four numbers stay in registers
        two = _q(rows[0], ahead, left), _q(rows[1], ahead, left)
        four = *two, _q(rows[2], ahead, left), _q(rows[3], ahead, left)
        found = best_action(four, tables.priorities[h, s])
        q[0], q[1], q[2], q[3] = four
    else:
        for action in range(len(q)):
            q[action] = _q(rows[action], ahead, left)
        found = best_action(q, tables.priorities[h, s])
    tables.policy[h, s] = found[0]
    return found


@inline
def _q(row: Any, ahead: FloatArray, left: int) -> float:
    if row["scale"] == 0:
        return left + average(ahead)
    total = 0.0
    for slot in range(len(row["counts"])):
        total += row["counts"][slot] * ahead[row["successors"][slot]]
    return row["reward"] + _rounded_product(total, row["scale"])


@unfused
def _rounded_product(a: float, b: float) -> float:
    """As in the other layout, which stores it, so that ties fall alike."""
    return a * b
