"""The branch and bound once more, at a fixed cutoff, with every cut written down.

A certificate replays this record in rationals. The cuts and the splits are those of the search,
run as plain Python: the trees that a checker can replay in seconds take no longer to build. The
ranking of states is left out, so a bracket that only the ranking closes gets a higher upper end.
"""

import heapq
import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.planning.stationary import branch, cuts
from exact_ucrl.planning.stationary.scale import RewardScale
from exact_ucrl.sets.l1.ball import L1Set

Side = tuple[int, int, float]  # a row, a next state and a probability


class Round(NamedTuple):
    """What one round cut from a node: actions as (step, row), and the sides that moved."""

    actions: list[tuple[int, int]]
    low: list[Side]
    high: list[Side]


@dataclass
class Branch:
    """A node: its rounds of cuts, and then perhaps a split, with the halves below and above it."""

    rounds: list[Round] = field(default_factory=list)
    split: Side | None = None
    halves: tuple["Branch", ...] = ()


class Tree(NamedTuple):
    """No model and policy earn more than `upper`. The nodes are listed each before its halves."""

    upper: float
    nodes: list[Branch]


def _moved(before: FloatArray, after: FloatArray) -> list[Side]:
    return [(row, j, float(after[row, j])) for row, j in np.argwhere(before != after).tolist()]


def _cut(
    node: cuts.Node, rewards: FloatArray, start: int, cutoff: float, bounds: cuts.Bounds, most: int
) -> tuple[float, list[Round]]:
    """`cuts.cut` in at most `most` rounds, and what each of them removed."""
    history: list[cuts.Node] = []
    bound = cuts.cut(node, rewards, start, cutoff, bounds, min(most, cuts.ROUNDS), history)
    return bound, [
        Round(
            [(h, row) for h, row in np.argwhere(before.allowed != after.allowed).tolist()],
            _moved(before.low, after.low),
            _moved(before.high, after.high),
        )
        for before, after in zip(history[::2], history[1::2], strict=True)
    ]


@np.errstate(all="ignore")
def grow_tree(
    confidence: L1Set,
    rewards: FloatArray,
    horizon: int,
    scale: RewardScale,
    start: int,
    target: float,
    most_rounds: int,
) -> Tree:
    """Split best first until no node can earn more than `target`, or the rounds are spent.

    Each node counts as one round besides its own.
    """
    states, actions = confidence.available.shape
    unit = np.where(confidence.available, scale.to_unit(rewards), -np.inf)
    unit = np.broadcast_to(unit, (horizon, states, actions))
    cutoff = (target - horizon * scale.least) / scale.span
    estimate, radius = confidence.rows.dense(), np.minimum(confidence.radius.ravel(), 2)
    allowed = np.isfinite(unit).reshape(horizon, -1)
    whole = cuts.Node(estimate, radius, np.zeros_like(estimate), np.ones_like(estimate), allowed)
    sizes = states, actions, horizon
    bounds, path, ages = cuts.new_bounds(*sizes), branch.new_path(*sizes), itertools.count()

    root, upper, spent = Branch(), cutoff, 1
    waiting = [(-np.inf, next(ages), root, whole)]
    while waiting and spent < most_rounds:
        inherited, _, record, node = heapq.heappop(waiting)
        bound, record.rounds = _cut(node, unit, start, cutoff, bounds, most_rounds - spent)
        bound, spent = min(bound, -inherited), spent + len(record.rounds)
        if bound <= cutoff:
            continue
        branch.follow(node, start, bounds, path)
        row, state, point = branch.choose_split(node, bounds, path)
        if row < 0:
            upper = max(upper, bound)
            continue
        spent += 2
        record.split, record.halves = (row, state, float(point)), (Branch(), Branch())
        for half, side in zip(record.halves, ("high", "low"), strict=True):
            part = node.copy()
            getattr(part, side)[row, state] = point
            heapq.heappush(waiting, (-bound, next(ages), half, part))
    upper = max([upper, *(-entry[0] for entry in waiting)])

    nodes, stack = [], [root]
    while stack:
        nodes.append(stack.pop())
        stack += reversed(nodes[-1].halves)
    # What floats and the checker's grid may differ by.
    depth = 1 - unit[np.isfinite(unit)].min()
    upper += 400 * cuts.value_margin(horizon) + 1e-15 * states * horizon**2 * depth
    upper = horizon * scale.least + scale.span * upper
    size = abs(upper) + horizon * abs(scale.least)
    return Tree(float(upper + 4 * np.spacing(size)), nodes)
