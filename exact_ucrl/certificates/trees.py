"""The part of a proof that bounds UCRL from above: a tree for each start state that needs one."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.certificates import checker
from exact_ucrl.certificates.checker import ONE, Statement
from exact_ucrl.planning.recursion import model_rewards
from exact_ucrl.planning.stationary import StationaryPlan
from exact_ucrl.planning.stationary.scale import reward_scale
from exact_ucrl.planning.stationary.tree import Branch, grow_tree


def _node(node: Branch, place: dict[int, int]) -> dict[str, Any]:
    """A node as JSON. `place` gives a row's number among the available ones."""
    rounds = [
        {
            "actions": [[h, place[row]] for h, row in actions],
            "low": [[place[row], j, _whole(math.floor, x)] for row, j, x in low],
            "high": [[place[row], j, _whole(math.ceil, x)] for row, j, x in high],
        }
        for actions, low, high in node.rounds
    ]
    if node.split is None:
        return {"rounds": rounds, "split": None}
    row, j, point = node.split
    return {"rounds": rounds, "split": [place[row], j, _whole(round, point)]}


def _whole(rounding: Callable[[float], int], probability: float) -> int:
    return rounding(min(max(probability, 0.0), 1.0) * ONE)


def grow_trees(
    confidence: Any,
    rewards: ArrayLike,
    problem: Statement,
    stationary: StationaryPlan,
    extended: dict[int, Fraction],
    work: float,
) -> list[dict[str, Any]]:
    """Trees that improve on each start state's `extended` bound, and cost the checker `work`."""
    horizon, rows = problem.horizon, len(problem.pairs)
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
    place = {row: i for i, row in enumerate(np.flatnonzero(confidence.available).tolist())}
    trees = []
    for start in searched:
        target = stationary.starts[start].upper
        upper, nodes = grow_tree(confidence, table, horizon, scale, start, target, most_rounds)
        if upper < extended[start]:
            listed = [_node(node, place) for node in nodes]
            trees.append(
                {
                    "start": start,
                    "upper": str(Fraction(upper)),
                    "floor": str(floor),
                    "nodes": listed,
                }
            )
    return trees
