"""The part of a proof that bounds UCRL from above: a tree for each start state that needs one.

A tree is the branch and bound once more, at a fixed cutoff, with every cut written down for the
checker to replay in rationals. The cuts and the splits are those of the search, run as plain
Python: the trees that a checker can replay in seconds take no longer to build. The ranking of
states is left out, so a bracket that only the ranking closes gets a higher upper end.
"""

import heapq
import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.certificates import checker
from exact_ucrl.certificates.checker import ONE, Statement
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.planning.recursion import model_rewards
from exact_ucrl.planning.stationary import StationaryPlan, branch, cuts
from exact_ucrl.planning.stationary.scale import reward_scale
from exact_ucrl.sets.l1.ball import L1Set

Json = dict[str, Any]


def _whole(rounding: Callable[[float], int], probability: float) -> int:
    return rounding(min(max(float(probability), 0.0), 1.0) * ONE)


def _round(before: cuts.Node, after: cuts.Node, place: list[int]) -> Json:
    """What one round cut from a node. `place` gives a row's number among the available ones."""

    def moved(old: FloatArray, new: FloatArray, outwards: Callable[[float], int]) -> list[Any]:
        sides = np.argwhere(old != new).tolist()
        return [[place[row], j, _whole(outwards, new[row, j])] for row, j in sides]

    dropped = np.argwhere(before.allowed != after.allowed).tolist()
    return {
        "actions": [[h, place[row]] for h, row in dropped],
        "low": moved(before.low, after.low, math.floor),
        "high": moved(before.high, after.high, math.ceil),
    }


@np.errstate(all="ignore")
def _grow(
    confidence: L1Set, rewards: FloatArray, start: int, cutoff: float, most_rounds: int
) -> tuple[float, list[Json]]:
    """Split best first until no node can earn more than `cutoff`, or the rounds are spent.

    Return the bound reached, and the nodes, each before its halves. `rewards[h, s, a]` are as the
    search has them. Each node counts as one round besides its own.
    """
    horizon, states, actions = rewards.shape
    place = (confidence.available.cumsum() - 1).tolist()
    estimate, radius = confidence.rows.dense(), np.minimum(confidence.radius.ravel(), 2)
    allowed = np.isfinite(rewards).reshape(horizon, -1)
    whole = cuts.Node(estimate, radius, np.zeros_like(estimate), np.ones_like(estimate), allowed)
    sizes = states, actions, horizon
    bounds, path, ages = cuts.new_bounds(*sizes), branch.new_path(*sizes), itertools.count()

    # A node is named by the halves that lead to it, so sorted names are in the file's order.
    nodes: dict[str, Json] = {"": {"rounds": [], "split": None}}
    waiting, upper, spent = [(-np.inf, next(ages), "", whole)], cutoff, 1
    while waiting and spent < most_rounds:
        inherited, _, name, node = heapq.heappop(waiting)
        history: list[cuts.Node] = []
        rounds = min(most_rounds - spent, cuts.ROUNDS)
        bound = min(cuts.cut(node, rewards, start, cutoff, bounds, rounds, history), -inherited)
        pairs = zip(history[::2], history[1::2], strict=True)
        nodes[name]["rounds"] = [_round(before, after, place) for before, after in pairs]
        spent += len(history) // 2
        if bound <= cutoff:
            continue
        branch.follow(node, start, bounds, path)
        row, state, point = branch.choose_split(node, bounds, path)
        if row < 0:
            upper = max(upper, bound)
            continue
        nodes[name]["split"], spent = [place[row], state, _whole(round, point)], spent + 2
        below, above = node, node.copy()
        below.high[row, state] = above.low[row, state] = point
        for half, part in (name + "0", below), (name + "1", above):
            nodes[half] = {"rounds": [], "split": None}
            heapq.heappush(waiting, (-bound, next(ages), half, part))
    upper = max([upper, *(-entry[0] for entry in waiting)])

    # What floats and the checker's grid may differ by.
    depth = 1 - rewards[np.isfinite(rewards)].min()
    upper += 400 * cuts.value_margin(horizon) + 1e-15 * states * horizon**2 * depth
    return upper, [nodes[name] for name in sorted(nodes)]


def grow_trees(
    confidence: L1Set,
    rewards: ArrayLike,
    problem: Statement,
    stationary: StationaryPlan,
    extended: dict[int, Fraction],
    work: float,
) -> list[Json]:
    """Trees that improve on each start state's `extended` bound, and cost the checker `work`."""
    horizon, rows, available = problem.horizon, len(problem.pairs), confidence.available
    searched = [s for s, one in stationary.starts.items() if one.nodes and s in extended]
    node_cost, cut_cost = checker.tree_costs(problem)
    a_round = (node_cost + rows * problem.states * cut_cost // 2) * problem.words()
    most_rounds = int(work / a_round / max(1, len(searched)))
    if not searched or most_rounds < 2:
        return []
    table = model_rewards(confidence, rewards, horizon=horizon)
    weights = np.array([float(problem.start.at(s)) for s in range(problem.states)])
    scale = reward_scale(confidence, table, horizon, weights)
    floor = Fraction(scale.floor) if scale.has_penalties else min(map(min, problem.rewards))
    unit = np.where(available, scale.to_unit(table), -np.inf)
    unit, shift = np.broadcast_to(unit, (horizon, *available.shape)), horizon * scale.least
    trees = []
    for start in searched:
        cutoff = (stationary.starts[start].upper - shift) / scale.span
        bound, nodes = _grow(confidence, unit, start, cutoff, most_rounds)
        upper = shift + scale.span * bound
        claim = Fraction(upper + 4 * np.spacing(abs(upper) + abs(shift)))
        if claim < extended[start]:
            trees.append({"start": start, "upper": str(claim), "floor": str(floor), "nodes": nodes})
    return trees
