"""Extended value iteration, UCBVI and the radius."""

import math

import numpy as np

from tests.auditing.zoo.register import right, wrong
from tests.auditing.zoo.steps import drain, loop, observed_successors_only


def backup(step, values, *rows):
    """p·values for each pair, where p = step(first of rows, values, the other rows)."""
    pairs = rows[0].shape[:2]
    found = [
        step(rows[0][i], values, *(x[i] for x in rows[1:])) @ values for i in np.ndindex(pairs)
    ]
    return np.reshape(found, pairs)


def induction(rewards, horizon, future):
    """Values and policy, for Q = rewards + future(next values, steps left)."""
    values, policy = np.zeros((horizon + 1, len(rewards))), np.zeros((horizon, len(rewards)), int)
    for h in reversed(range(horizon)):
        q = rewards + future(values[h + 1], horizon - h)
        values[h], policy[h] = q.max(axis=1), q.argmax(axis=1)
    return values, policy


@right(target="extended")
def extended(estimate, radius, rewards, horizon, step=loop):
    return induction(rewards, horizon, lambda v, left: backup(step, v, estimate, radius))


@right(target="extended")
def extended_vectorised(estimate, radius, rewards, horizon):
    values = np.zeros(len(rewards))
    for _ in range(horizon):
        order = np.argsort(values)
        below = np.maximum(np.cumsum(estimate[..., order], -1) - radius[..., None] / 2, 0)
        values = (rewards + values.max() - below[..., :-1] @ np.diff(values[order])).max(axis=1)
    return values


@right(target="extended", sense="min")
def robust(estimate, radius, rewards, horizon):
    return extended(estimate, radius, rewards, horizon, lambda p, v, beta: loop(p, -v, beta))


@wrong(target="extended")
def shifts_pile_up_in_the_estimate(estimate, radius, rewards, horizon):
    def step(row, values, beta):
        row[:] = loop(row, values, beta)
        return row

    return extended(estimate, radius, rewards, horizon, step)


@wrong(target="extended")
def sorts_one_step_late(estimate, radius, rewards, horizon):
    seen = [np.zeros(len(rewards))]

    def future(values, left):
        order = np.argsort(seen[-1])
        seen.append(values)
        return backup(lambda p, v, beta: drain(p, order, beta / 2), values, estimate, radius)

    return induction(rewards, horizon, future)


def _sorts_until(last_sort, estimate, radius, rewards, horizon):
    orders = []

    def future(values, left):
        if left <= last_sort:
            orders.append(np.argsort(values))
        return backup(lambda p, v, beta: drain(p, orders[-1], beta / 2), values, estimate, radius)

    return induction(rewards, horizon, future)[0]


@wrong(target="extended", family="long-and-large")
def stops_sorting_after_twelve_steps(estimate, radius, rewards, horizon):
    return _sorts_until(12, estimate, radius, rewards, horizon)


@wrong(target="extended", family="long-and-large", verdict="undecided")
def stops_sorting_after_256_steps(estimate, radius, rewards, horizon):
    return _sorts_until(256, estimate, radius, rewards, horizon)


@wrong(target="extended", family="long-and-large", verdict="undecided")
def sorts_large_models_only_fifty_times(estimate, radius, rewards, horizon):
    return _sorts_until(50 if len(rewards) > 64 else horizon, estimate, radius, rewards, horizon)


@right(target="extended")
def policy_alone(estimate, radius, rewards, horizon):
    return extended(estimate, radius, rewards, horizon)[1]


@wrong(target="extended")
def policy_of_the_estimate_alone(estimate, radius, rewards, horizon):
    return induction(rewards, horizon, lambda v, left: estimate @ v)[1]


@wrong(target="extended", diagnosis="too long")
def one_step_too_many(estimate, radius, rewards, horizon):
    return extended(estimate, radius, rewards, horizon + 1)[0][0]


@wrong(target="extended", diagnosis="observed successors")
def planner_on_observed_successors(estimate, radius, rewards, horizon):
    return extended(estimate, radius, rewards, horizon, observed_successors_only)


@wrong(target="extended")
def first_actions_radius_for_all(estimate, radius, rewards, horizon):
    return extended(estimate, np.broadcast_to(radius[:, :1], radius.shape), rewards, horizon)


@wrong(target="extended", family="rewards", verdict="valid")
def best_action_starts_at_zero(estimate, radius, rewards, horizon):
    return induction(
        rewards, horizon, lambda v, left: np.maximum(backup(loop, v, estimate, radius), -rewards)
    )[0]


@wrong("policy", target="extended")
def first_steps_policy_throughout(estimate, radius, rewards, horizon):
    values, policy = extended(estimate, radius, rewards, horizon)
    return values, np.tile(policy[0], (horizon, 1))


@wrong(target="extended", sense="min", verdict="valid")
def robust_minimises_over_actions_too(estimate, radius, rewards, horizon):
    return -extended(estimate, radius, -rewards, horizon)[0]


def _ucbvi(estimate, rewards, horizon, bonus, cap):
    return induction(
        rewards,
        horizon,
        lambda v, left: np.minimum(bonus(left) + estimate @ v, cap(left) - rewards),
    )


@right(target="ucbvi")
def ucbvi(estimate, radius, rewards, horizon):
    values = [np.zeros(len(rewards))]
    for _ in range(horizon):
        q = np.minimum(rewards + horizon * radius + estimate @ values[0], horizon)
        values.insert(0, q.max(axis=1))
    return values[:-1]


@wrong(target="ucbvi", diagnosis="max r − min r")
def clips_at_the_range_of_rewards(estimate, radius, rewards, horizon):
    top = horizon * (np.ptp(rewards) or 1)
    return _ucbvi(estimate, rewards, horizon, lambda left: horizon * radius, lambda left: top)


@wrong(target="ucbvi", diagnosis="clipped at H − h", verdict="valid")
def clips_at_the_steps_left(estimate, radius, rewards, horizon):
    return _ucbvi(estimate, rewards, horizon, lambda left: horizon * radius, lambda left: left)


@wrong(target="ucbvi", diagnosis="not clipped", verdict="valid")
def never_clips(estimate, radius, rewards, horizon):
    return _ucbvi(estimate, rewards, horizon, lambda left: horizon * radius, lambda left: np.inf)


@wrong(target="ucbvi", diagnosis="bonus is β")
def bonus_without_the_horizon(estimate, radius, rewards, horizon):
    return _ucbvi(estimate, rewards, horizon, lambda left: radius, lambda left: horizon)


def _with_span(share, estimate, radius, rewards, horizon):
    def future(values, left):
        return np.minimum(estimate @ values + share * radius * np.ptp(values), left - rewards)

    with np.errstate(invalid="ignore"):
        return induction(rewards, horizon, future)


@wrong(target="ucbvi", diagnosis="span", verdict="valid")
def half_the_radius_times_the_span(estimate, radius, rewards, horizon):
    return _with_span(1 / 2, estimate, radius, rewards, horizon)


@wrong(target="ucbvi")
def a_quarter_of_the_radius_times_the_span(estimate, radius, rewards, horizon):
    return _with_span(1 / 4, estimate, radius, rewards, horizon)


@wrong(target="ucbvi", family="forks")
def bonus_of_ten_radii(estimate, radius, rewards, horizon):
    return _ucbvi(estimate, rewards, horizon, lambda left: 10 * radius, lambda left: left)


@right(target="ucbvi")
def ucbvi_returns_q(estimate, radius, rewards, horizon):
    later = [*ucbvi(estimate, radius, rewards, horizon)[1:], np.zeros(len(rewards))]
    return np.minimum([rewards + horizon * radius + estimate @ v for v in later], horizon)


@wrong("policy", target="ucbvi")
def policy_against_its_own_q(estimate, radius, rewards, horizon):
    q = ucbvi_returns_q(estimate, radius, rewards, horizon)
    return q, q.argmin(axis=2)


@wrong(target="ucbvi")
def q_of_the_worse_actions_is_zero(estimate, radius, rewards, horizon):
    q = ucbvi_returns_q(estimate, radius, rewards, horizon)
    return q * (q == q.max(axis=2, keepdims=True))


@wrong(target="extended", diagnosis="steps to go", verdict="undecided")
def indexed_by_the_steps_to_go(estimate, radius, rewards, horizon):
    return extended(estimate, radius, rewards, horizon)[0][::-1]


@wrong("modified", target="ucbvi")
def adds_the_bonus_into_the_rewards(estimate, radius, rewards, horizon):
    rewards += horizon * radius
    return ucbvi(estimate, 0, rewards, horizon)


@right(target="radius")
def lecture_radius(visits, states, actions, delta):
    u = max(visits, 1)
    return math.sqrt(
        2 * (states * math.log(2) + math.log(u * (u + 1) * states * actions / delta)) / u
    )


@right(target="radius")
def radius_capped_at_two(visits, states, actions, delta):
    return min(2, lecture_radius(visits, states, actions, delta)) if visits else math.inf


@wrong(target="radius", verdict="valid")
def laplace_radius(visits, states, actions, delta):
    events = math.sqrt(visits + 1) * (2**states - 2) * states * actions
    return math.sqrt(2 * (1 + 1 / visits) * math.log(events / delta) / visits)


@wrong(target="radius", family="few-visits")
def no_radius_before_a_visit(visits, states, actions, delta):
    return lecture_radius(visits, states, actions, delta) if visits else 0


@wrong(target="radius", family="many-states")
def counts_at_most_fifty_states(visits, states, actions, delta):
    return lecture_radius(visits, min(states, 50), actions, delta)


@wrong(target="radius", family="many-states")
def counts_at_most_3000_states(visits, states, actions, delta):
    return lecture_radius(visits, min(states, 3000), actions, delta)


@wrong(target="radius", verdict="valid")
def ucrl2_radius(visits, states, actions, delta):
    n = max(visits, 1)
    return math.sqrt(14 * states * math.log(2 * actions * n / delta) / n)


@wrong(target="radius")
def ucrl2_radius_without_the_states(visits, states, actions, delta):
    return ucrl2_radius(visits, 1, actions, delta)


@wrong(target="radius")
def ucrl2_radius_with_the_root_of_the_states(visits, states, actions, delta):
    return ucrl2_radius(visits, math.sqrt(states) / 10 + 1, actions, delta)


@wrong(target="radius", diagnosis="halved")
def radius_without_its_two(visits, states, actions, delta):
    return lecture_radius(visits, states, actions, delta) / 2


@wrong(target="radius", diagnosis="number of visits")
def radius_for_one_count_only(visits, states, actions, delta):
    return math.sqrt(
        2 * (states * math.log(2) + math.log(states * actions / delta)) / max(visits, 1)
    )


@wrong(target="radius", family="many-visits")
def radius_overflows_int64(visits, states, actions, delta):
    u = np.int64(max(visits, 1))
    return np.sqrt(2 * (states * np.log(2) + np.log(u * (u + 1) * states * actions / delta)) / u)


@wrong("exception", target="radius")
def radius_divides_by_no_visits(visits, states, actions, delta):
    return lecture_radius(visits, states, actions, delta) * (visits / visits)
