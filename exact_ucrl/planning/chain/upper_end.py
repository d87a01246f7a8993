"""Try to beat the upper end of UCRL's bracket, with no code of `planning.stationary`.

Any model of the set gives a lower bound on UCRL's value, so one that earns more than the upper end
refutes it. Finding none proves nothing; a certificate does that.
"""

from collections.abc import Iterator

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.planning.chain.instance import Instance
from exact_ucrl.planning.chain.verdicts import Check
from exact_ucrl.planning.stationary import StationaryPlan
from exact_ucrl.sets.step import optimistic_step

NAME = "no model found beats UCRL's upper end"
_ASCENTS, _STEPS = 8, 30
_ASCENT_LIMIT = 400_000  # of S²·A·max(H, 16)


def _plan(instance: Instance, models: FloatArray) -> tuple[FloatArray, IntArray]:
    """values[h, k, s] and policy[h, k, s], optimal in each of models[k, s·A + a, s']."""
    available = instance.confidence.available
    values = np.zeros((instance.horizon + 1, len(models), len(available)))
    values[-1] = instance.terminal
    policy: IntArray = np.zeros_like(values[1:], np.int64)
    for h in reversed(range(instance.horizon)):
        q = (models @ values[h + 1, :, :, None]).reshape(-1, *available.shape)
        q += np.where(available, instance.rewards_at(h), -np.inf)
        values[h], policy[h] = q.max(axis=2), q.argmax(axis=2)
    return values, policy


def _gradient(
    models: FloatArray, values: FloatArray, policy: IntArray, starts: FloatArray
) -> FloatArray:
    """Σₕ x[h, s, a]·V[h+1] for each row, with x the occupancy. An unused row follows Σₕ V."""
    count, rows, states = models.shape
    used = np.zeros((len(policy), count, rows))
    here, firsts = starts, np.arange(states) * (rows // states)
    for h, actions in enumerate(policy):
        np.put_along_axis(used[h], firsts + actions, here, axis=1)
        here = (used[h, :, None] @ models)[:, 0]
    return (used + 1e-12).transpose(1, 2, 0) @ values[1:].transpose(1, 0, 2)


def _vertices(estimate: FloatArray, radius: FloatArray, aims: FloatArray) -> FloatArray:
    """Each row moves radius/2 of its mass, from the states that it rates lowest to the best."""
    order = np.argsort(aims, axis=-1)
    masses = np.take_along_axis(np.broadcast_to(estimate, aims.shape), order, axis=-1)
    moved = np.clip(radius[:, None] / 2 - (masses.cumsum(axis=-1) - masses), 0, masses)
    masses = masses - moved
    masses[..., -1] += moved.sum(axis=-1)
    return np.take_along_axis(masses, np.argsort(order, axis=-1), axis=-1)


def _ascents(instance: Instance, generator: np.random.Generator) -> FloatArray:
    """The most that each state earns in some ascents, half of which begin at random vertices."""
    confidence, horizon = instance.confidence, instance.horizon
    estimate, radius = confidence.rows.dense(), np.minimum(confidence.radius.ravel(), 2)
    aims = generator.random((_ASCENTS, *estimate.shape))
    guides = np.linspace(1, max(1, horizon - 1), _ASCENTS // 2).astype(int)
    aims[::2] = instance.plan.values[guides, None]
    starts = np.eye(confidence.states)[
        generator.choice(confidence.states, _ASCENTS, p=instance.start)
    ]
    starts[0] = instance.start
    models = _vertices(estimate, radius, aims)
    values, policy = _plan(instance, models)
    most, lengths = values[0].max(axis=0), np.ones(_ASCENTS)
    for _ in range(_STEPS):
        gradient = _gradient(models, values, policy, starts)
        direction = _vertices(estimate, radius, gradient) - models
        if (lengths * (gradient * direction).sum(axis=(1, 2))).max() < instance.tolerance / 100:
            break
        tried = models + lengths[:, None, None] * direction
        reached, actions = _plan(instance, tried)
        better = ((reached[0] - values[0]) * starts).sum(axis=1) > 0
        models[better] = tried[better]
        values[:, better], policy[:, better] = reached[:, better], actions[:, better]
        most = np.maximum(most, reached[0].max(axis=0))
        lengths = np.where(better, np.minimum(1, 1.5 * lengths), lengths / 2)
    return most


def _fixed_models(instance: Instance) -> Iterator[FloatArray]:
    """What each state earns if the extended plan's model of one step is used at every step."""
    confidence, horizon = instance.confidence, instance.horizon
    for step in {1, (horizon + 1) // 2}:
        model = optimistic_step(confidence, instance.plan.values[step]).distribution
        model, values = model.reshape(confidence.count, -1), instance.terminal
        for h in reversed(range(horizon)):
            q = instance.rewards_at(h) + (model @ values).reshape(confidence.available.shape)
            values = q.max(axis=1, where=confidence.available, initial=-np.inf)
        yield values


def check_upper_end(
    instance: Instance, best: StationaryPlan, generator: np.random.Generator
) -> list[Check]:
    """The check, unless the upper end is the extended value, which the other checks cover."""
    rounding, states = instance.rounding, list(best.starts)
    ends = np.array([bracket.upper for bracket in best.starts.values()])
    lowered = np.append(instance.plan.values[0, states] - ends, instance.extended - best.upper)
    if lowered.max() <= rounding:
        return []
    size = instance.confidence.count * instance.confidence.states * max(instance.horizon, 16)
    if size <= _ASCENT_LIMIT:
        most = _ascents(instance, generator)
    else:
        most = np.stack(list(_fixed_models(instance))).max(axis=0)
    slacks = np.append(ends - most[states], best.upper - instance.start @ most)
    least, largest = float(slacks.min()), float(slacks.max())
    if least >= -rounding:
        return [Check(NAME, "verified", least, largest, tolerance=rounding)]
    reason = f"a model of the set earns {-least:.3g} more"
    return [Check(NAME, "violated", least, largest, reason=reason, tolerance=rounding)]
