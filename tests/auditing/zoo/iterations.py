"""Discounted and average-reward iteration."""

import numpy as np

from tests.auditing.zoo.other_sets import fill_from_the_top, on_support
from tests.auditing.zoo.planners import backup
from tests.auditing.zoo.register import right, wrong
from tests.auditing.zoo.steps import drain, loop


def _discounted(future, rewards, discount, threshold):
    values = np.zeros(len(rewards))
    while True:
        q = rewards + discount * future(values)
        values, change = q.max(axis=1), np.abs(q.max(axis=1) - values).max()
        if discount * change <= threshold:
            return values, q.argmax(axis=1)


@right(target="discounted")
def discounted(estimate, radius, rewards, discount, accuracy):
    threshold = accuracy * (1 - discount) / 2
    return _discounted(lambda v: backup(loop, v, estimate, radius), rewards, discount, threshold)


@right(target="discounted", set="support", sense="min")
def robust_discounted(estimate, radius, support, rewards, discount, accuracy):
    threshold = accuracy * (1 - discount) / 2
    return _discounted(
        lambda v: -backup(on_support, -v, estimate, radius, support), rewards, discount, threshold
    )


@wrong(target="discounted")
def stops_when_the_change_is_small(estimate, radius, rewards, discount, accuracy):
    return _discounted(lambda v: backup(loop, v, estimate, radius), rewards, discount, accuracy)


@wrong(target="discounted")
def discounts_the_reward_too(estimate, radius, rewards, discount, accuracy):
    return discounted(estimate, radius, discount * rewards, discount, accuracy)


@wrong("policy", target="discounted")
def policy_greedy_in_the_reward(estimate, radius, rewards, discount, accuracy):
    return discounted(estimate, radius, rewards, discount, accuracy)[0], rewards.argmax(axis=1)


def _sweep(future, rewards, accuracy, values=None, sweeps=10**6):
    """The span rule: the last increments, the policy, and the values reached."""
    values = np.zeros(len(rewards)) if values is None else values
    for _ in range(sweeps):
        q = rewards + future(values)
        change = q.max(axis=1) - values
        values = q.max(axis=1) - q.max(axis=1).min()
        if np.ptp(change) < accuracy:
            break
    return change, q.argmax(axis=1), values


@right(target="gain")
def span_rule(estimate, radius, rewards, accuracy):
    change, policy, _ = _sweep(lambda v: backup(loop, v, estimate, radius), rewards, accuracy)
    return change.max(), policy


@right(target="gain", set="interval")
def damped_span_rule(lower, upper, rewards, accuracy):
    def future(values):
        return (
            values[:, None]
            + backup(lambda lo, v, up: fill_from_the_top(lo, up, v), values, lower, upper)
        ) / 2

    return _sweep(future, rewards, accuracy)[0].mean()


_last_values = {}


@wrong(target="gain", family="repeated")
def warm_start_is_not_sorted(estimate, radius, rewards, accuracy):
    start = _last_values.get(len(rewards), np.zeros(len(rewards)))

    def future(values):
        order = np.arange(len(values)) if values is start else np.argsort(values)
        return backup(lambda p, v, beta: drain(p, order, beta / 2), values, estimate, radius)

    change, _, _last_values[len(rewards)] = _sweep(future, rewards, accuracy, start)
    return change.mean()


@wrong(target="gain")
def at_most_twenty_sweeps(estimate, radius, rewards, accuracy):
    return _sweep(lambda v: backup(loop, v, estimate, radius), rewards, accuracy, sweeps=20)[
        0
    ].mean()


@wrong(target="gain", family="rewards")
def rewards_clipped_at_one(estimate, radius, rewards, accuracy):
    return span_rule(estimate, radius, np.minimum(rewards, 1), accuracy)


@wrong(target="gain")
def damping_also_halves_the_gain(estimate, radius, rewards, accuracy):
    return _sweep(
        lambda v: (v[:, None] + backup(loop, v, estimate, radius)) / 2, rewards / 2, accuracy
    )[0].mean()


@wrong(target="gain", diagnosis="doubled", verdict="valid")
def gain_moves_the_whole_radius(estimate, radius, rewards, accuracy):
    return span_rule(estimate, 2 * radius, rewards, accuracy)[0]


@wrong("policy", target="gain")
def gain_with_a_myopic_policy(estimate, radius, rewards, accuracy):
    return span_rule(estimate, radius, rewards, accuracy)[0], rewards.argmax(axis=1)


@right(target="gain")
def gain_policy_alone(estimate, radius, rewards, accuracy):
    return span_rule(estimate, radius, rewards, accuracy)[1]


@wrong(target="gain")
def myopic_policy_alone(estimate, radius, rewards, accuracy):
    return {"policy": rewards.argmax(axis=1)}


@right(target="discounted")
def discounted_policy_alone(estimate, radius, rewards, discount, accuracy):
    return None, discounted(estimate, radius, rewards, discount, accuracy)[1]
