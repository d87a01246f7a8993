"""No cut discards what it must keep, and the check of that catches a cut that is broken."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

from exact_ucrl.planning.stationary import cuts, dominance
from tests.planning.stationary.soundness import core_fault, cut_by_search, draw, fault

FOLDER = Path(cuts.__file__).parent


def test_a_model_just_above_the_cutoff_survives_every_cut():
    assert not [found for seed in range(2000) if (found := fault(seed))]


def test_the_core_keeps_a_model_that_earns_as_much():
    assert not [found for seed in range(800) if (found := core_fault(seed))]


def test_the_cases_hold_every_awkward_feature_and_are_really_cut():
    seen = []
    for seed in range(200):
        (node, rewards, start, _, policy), value = draw(seed)
        bounds = cuts.new_bounds(*rewards.shape[1:], len(policy))
        cut_by_search(node, rewards, start, -np.inf)
        kept = node.copy()
        dominance.keep_core(kept, rewards, bounds, dominance.new_core(kept))
        width, actions = (node.high - node.low).sum(), node.allowed.sum()
        cut_by_search(node, rewards, start, value - 1e-11)
        paid = rewards[0][np.isfinite(rewards[0])]
        seen.append(
            {
                "tied rewards": len(set(paid)) < len(paid),
                "missing actions": paid.size < rewards[0].size,
                "sparse rows": (node.estimate == 0).any(),
                "unvisited pairs": (node.radius == 2).any(),
                "radius 0": (node.radius == 0).any(),
                "boxes shrunk": (node.high - node.low).sum() < 0.9 * width,
                "actions dropped": node.allowed.sum() < actions,
                "a smaller core": (kept.high - kept.low).sum() < 0.9 * width,
            }
        )
    assert [name for name in seen[0] if sum(case[name] for case in seen) < 20] == []


@functools.cache
def source():
    """The three modules as one, in plain Python, so that a mutant needs no compiling."""
    text = "".join(
        (FOLDER / f"{name}.py").read_text("utf-8") for name in ("row", "cuts", "dominance")
    )
    return re.sub(r"(?m)^(@subroutine|@jit|from exact_ucrl\S* import (\([^)]*\)|.*))$", "", text)


def first_fault(name, right, wrong, seeds):
    assert source().count(right) == 1
    mutant = {}
    exec(source().replace(right, wrong), mutant)

    def cut(node, rewards, start, cutoff):
        bounds = cuts.new_bounds(*rewards.shape[1:], len(rewards))
        return mutant["cut"](node, rewards, start, cutoff, bounds, cuts.ROUNDS, None)

    check, routine = (fault, cut) if name == "cut" else (core_fault, mutant[name])
    return next(filter(None, (check(seed, routine, 4) for seed in range(seeds))), None)


@pytest.mark.parametrize("name", ["cut", "keep_core"])
def test_the_unchanged_source_passes_as_plain_python(name):
    assert first_fault(name, "MARGIN = 1e-13", "MARGIN = 1e-13", 30) is None


MUTANTS = {
    "the ball shrinks a box too far": ("cut", "base[i] + add + MARGIN", "base[i] + 0.9 * add"),
    "the simplex shrinks a box too far": ("cut", "high[i] - room)", "high[i] - 0.9 * room)"),
    "the row step moves too little": ("cut", "movable = min(add, remove)", "movable = 0.9 * add"),
    "a maximiser outlives its order": ("cut", "&= not changed", "&= h < horizon - 1"),
    "the reach ignores some actions": ("cut", "min(least, node.low[row, j])", "node.low[row, j]"),
    "the reach ignores a new mask": ("cut", "differs |= allowed[h, row] !=", "differs |= 2 =="),
    "the upper reach is too low": ("cut", "least, -most", "least, -0.9 * most"),
    "the loss uses the upper reach": (
        "cut",
        "row = bounds.reach[0, h, s]",
        "row = bounds.reach[1, h, s]",
    ),
    "an unforced action is charged": ("cut", "choices == 1", "choices >= 1"),
    "actions are dropped too soon": ("cut", "loss > slack", "loss > 0.8 * slack"),
    "boxes shrink too far": ("cut", "tops[row] - slack", "tops[row] - 0.8 * slack"),
    "the ranking is not proved": ("keep_core", "worst[i] < best[k] - MARGIN", "False"),
    "errors are not carried back": ("keep_core", "abs(best[i] - worst[i]) / 2", "0.0"),
    "the core is too narrow": ("keep_core", "spare * (1 - above[k, i])", "spare * above[i, k]"),
    "the budget is taken to be spent": ("keep_core", "return max(unused, 0.0)", "return 0.0"),
    "the core drops a best action": ("keep_core", ">= min(worst[s], best[s])", ">= best[s]"),
}


@pytest.mark.parametrize("name", MUTANTS)
def test_a_broken_cut_is_caught(name):
    assert first_fault(*MUTANTS[name], seeds=1500)
