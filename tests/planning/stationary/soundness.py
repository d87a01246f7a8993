"""Check that no cut of the stationary solver discards a model that beats the cutoff.

Comparing answers seldom shows an unsound cut, because the ascent has usually found the optimum
already. So this draws a feasible model and a policy, puts a node around them, sets the cutoff just
below their value, and requires that they survive. The tests run the first few thousand seeds.

    python -m tests.planning.stationary.soundness [CASES]
"""

import itertools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.planning.stationary import cuts, dominance
from exact_ucrl.planning.stationary.row import Array
from exact_ucrl.planning.stationary.search import new_workspace, node_at, search

_TOLERANCE = 1e-11


class Case(NamedTuple):
    node: cuts.Node
    rewards: Array  # [H, S, A]
    start: int
    model: Array
    policy: Array


def awkward_set(generator: np.random.Generator, states: int, actions: int) -> tuple[Array, ...]:
    """estimate, radius, rewards: ties, sparse, unvisited and known rows, and missing actions."""
    rows = states * actions
    samples = generator.choice([1, 4, 30, 1000])
    estimate = generator.multinomial(samples, generator.dirichlet(np.ones(states), rows)) / samples
    radius = generator.choice([0.01, 0.1, 0.3, 0.5, 1.0]) * np.ones(rows)
    kind = generator.random(rows) / generator.choice([1e-9, 0.2, 0.5])
    radius[kind < 1] = np.where(kind < 0.5, 2, 0)[kind < 1]
    estimate[radius == 2] = np.repeat(np.eye(states), actions, axis=0)[radius == 2]
    rewards = generator.random((states, actions))
    if generator.random() < 0.4:
        rewards = np.round(2 * rewards) / 2
    missing = generator.random((states, actions)) < generator.choice([0, 0.4])
    missing[np.arange(states), generator.integers(actions, size=states)] = False
    return estimate, radius, np.where(missing, -np.inf, rewards)


def toward(estimate: Array, radius: Array, values: Array) -> Array:
    """For each row, the point of its ball that is best for its own row of `values`."""
    order, rows = np.argsort(values, axis=1), np.arange(len(estimate))[:, None]
    drained = np.minimum(np.cumsum(estimate[rows, order], axis=1), radius[:, None] / 2)
    model = estimate.copy()
    model[rows, order] -= np.diff(drained, axis=1, prepend=0)
    model[rows, order[:, -1:]] += drained[:, -1:]
    return np.maximum(model, 0)


def plan(model: Array, rewards: Array, horizon: int, noise: Any = None) -> tuple[Array, Array]:
    """The values of a policy, and that policy: optimal but for noise[h, s, a] added to its q."""
    states, actions = rewards.shape[-2:]
    rewards = np.broadcast_to(rewards, (horizon, states, actions))
    values, policy = np.zeros((horizon + 1, states)), np.zeros((horizon, states), int)
    for h in reversed(range(horizon)):
        q = rewards[h] + (model @ values[h + 1]).reshape(states, actions)
        policy[h] = (q if noise is None else q + noise[h]).argmax(axis=1)
        values[h] = q[np.arange(states), policy[h]]
    return values, policy


def draw(seed: int, most_states: int = 6) -> tuple[Case, float]:
    """A node that holds a model and a policy, and their value."""
    generator = np.random.default_rng(seed)
    states, actions, horizon = generator.integers([2, 1, 2], [most_states + 1, 4, 2 * most_states])
    estimate, radius, rewards = awkward_set(generator, states, actions)
    rewards = np.tile(rewards, (horizon, 1, 1))
    if seed % 5 == 4:  # rewards that depend on the step
        rewards *= np.random.default_rng(seed).uniform(0.7, 1, rewards.shape)
    # The closer a model is to the best, the deeper the cuts go around it.
    blur = generator.choice([0, 0.01, 0.1, 3], 2)
    guide = np.broadcast_to(plan(estimate, rewards, horizon)[0][0], estimate.shape)
    values = plan(toward(estimate, radius, guide), rewards, horizon)[0]
    aims = generator.dirichlet(np.ones(horizon - 1), (2, len(radius))) @ values[1:-1]
    ends = [toward(estimate, radius, a + blur[0] * generator.normal(size=a.shape)) for a in aims]
    model = ends[0] + generator.choice([0, 0.3]) * (ends[1] - ends[0])
    noise = blur[1] * generator.normal(size=(horizon, states, actions))
    values, policy = plan(model, rewards, horizon, noise)

    widths = generator.choice([1e-3, 0.03, 0.3, 30]) * generator.random((2, *model.shape))
    widths *= generator.random(widths.shape) > generator.choice([0, 0.3])
    allowed = generator.random(noise.shape) < generator.choice([0, 0.5, 1, 1])
    np.put_along_axis(allowed, policy[:, :, None], True, axis=2)
    allowed = (allowed & np.isfinite(rewards)).reshape(horizon, -1)
    low, high = np.maximum(model - widths[0], 0), np.minimum(model + widths[1], 1)
    start = int(generator.integers(states))
    node = cuts.Node(estimate, radius, low, high, allowed)
    return Case(node, rewards, start, model, policy), values[0, start]


def cut_by_search(node: cuts.Node, rewards: Array, start: int, cutoff: float) -> float:
    """`cuts.cut` as the search's own machine code runs it. A pool of one slot forbids a split."""
    work = new_workspace(*rewards.shape[1:], len(rewards), 1)
    work = work._replace(pool=work.pool._replace(heap=work.pool.heap[:1]))
    inside = node_at(work.ascent, work.pool, 0)
    for target, source in zip(inside, node, strict=True):
        target[:] = source
    work.ascent.rewards[:], work.pool.bound[0] = rewards, np.inf
    work.progress[0] = cutoff, -np.inf, 1, 1
    bound = search(work, start, 0.0, 2)
    for target, source in zip(node, inside, strict=True):
        target[:] = source
    return bound


def fault(seed: int, cut: Callable[..., float] = cut_by_search, most_states: int = 6) -> str | None:
    """What the cuts wrongly discard on this seed's case, if anything."""
    (node, rewards, start, model, policy), value = draw(seed, most_states)
    bound = cut(node, rewards, start, value - _TOLERANCE)
    if not bound >= value - _TOLERANCE / 2:
        return f"seed {seed}: the bound {bound} is below the value {value}"
    if not ((node.low <= model + _TOLERANCE) & (model - _TOLERANCE <= node.high)).all():
        return f"seed {seed}: the model is cut off"
    allowed = node.allowed.reshape(rewards.shape)
    if not np.take_along_axis(allowed, policy[:, :, None], axis=2).all():
        return f"seed {seed}: an action of the policy is dropped"
    return None


def settle(case: Case, above: Array) -> Array:
    """The case's model, after every shift of mass to a higher rank that its node allows."""
    model = case.model.copy()
    for p, estimate, radius, low, high in zip(model, *case.node[:4], strict=True):
        moved = True
        while moved:
            moved = False
            for i, k in np.argwhere(above):
                # Undoing a move away from the estimate is free, and undoing two refunds the ball.
                free = max(estimate[i] - p[i], 0) + max(p[k] - estimate[k], 0)
                left = max(radius - np.abs(p - estimate).sum(), 0)
                mass = min(free + left / 2, high[i] - p[i], p[k] - low[k])
                if mass > 1e-14:
                    p[i], p[k], moved = p[i] + mass, p[k] - mass, True
    return model


def core_fault(
    seed: int, keep_core: Callable[..., bool] = dominance.keep_core, most_states: int = 6
) -> str | None:
    """What is wrong with the core of this seed's node, if anything.

    The model need not survive here. Its settled form must, be ranked as claimed, and earn as much.
    """
    case, value = draw(seed, most_states)
    node, rewards, start, _, policy = case
    bounds = cuts.new_bounds(*rewards.shape[1:], len(policy))
    kept = node.copy()
    core = dominance.new_core(kept)
    if not keep_core(kept, rewards, bounds, core):
        return None
    model = settle(case, core.above)
    if not ((kept.low <= model + _TOLERANCE) & (model - _TOLERANCE <= kept.high)).all():
        return f"seed {seed}: the settled model is cut off"
    before, after = (
        plan(model, rewards, len(policy), np.where(mask, 0, -np.inf).reshape(rewards.shape))[0]
        for mask in (node.allowed, kept.allowed)
    )
    if not (after >= before - _TOLERANCE).all():
        return f"seed {seed}: a best action of the settled model is dropped"
    middle, error = core.ranges[:2]
    if (after[0] - middle - error).max() > (after[0] - middle + error).min() + _TOLERANCE:
        return f"seed {seed}: the settled model's values leave their ranges"
    if (core.above & (after[1:, :, None] < after[1:, None, :] - _TOLERANCE)).any():
        return f"seed {seed}: the ranking is false"
    if not after[0, start] >= value - _TOLERANCE:
        return f"seed {seed}: the settled model earns {after[0, start]}, less than {value}"
    return None


if __name__ == "__main__":
    cases = int(sys.argv[1]) if sys.argv[1:] else 20_000
    runs = itertools.product(range(cases), (fault, core_fault))
    faults = [found for seed, check in runs if (found := check(seed, most_states=4 + seed % 8))]
    print(*faults[:20], f"{len(faults)} faults in {cases:,} cases", sep="\n")
    sys.exit(bool(faults))
