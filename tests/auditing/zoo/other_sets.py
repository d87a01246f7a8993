"""Steps and planners over intervals, KL balls and L1 balls on a known support."""

import numpy as np

from tests.auditing.zoo.planners import backup, induction
from tests.auditing.zoo.register import right, wrong
from tests.auditing.zoo.steps import drain, loop


@right(set="support")
def on_support(estimate, values, radius, support):
    return drain(estimate, [s for s in np.argsort(values) if support[s]], radius / 2)


@wrong("feasibility", "support is ignored", set="support", verdict="valid")
def support_ignored(estimate, values, radius, support):
    return loop(estimate, values, radius)


@wrong(diagnosis="observed successors", set="support", family="ties")
def support_read_from_the_estimate(estimate, values, radius, support):
    return on_support(estimate, values, radius, estimate > 0)


@wrong("feasibility", set="support", family="negative")
def support_masked_by_multiplying(estimate, values, radius, support):
    return loop(estimate, values * support, radius)


@wrong(set="support", target="extended", sense="min", verdict="valid")
def one_support_for_all_actions(estimate, radius, support, rewards, horizon):
    shared = np.broadcast_to(support.any(axis=1, keepdims=True), support.shape)
    return induction(
        rewards, horizon, lambda v, left: -backup(on_support, -v, estimate, radius, shared)
    )


@right(set="interval")
def fill_from_the_top(lower, upper, values, enough=0.0):
    p, spare = lower.copy(), 1 - lower.sum()
    for state in np.argsort(-values):
        if spare > enough:
            p[state] += min(spare, upper[state] - lower[state])
            spare -= p[state] - lower[state]
    return p


@right(set="interval", sense="min")
def drain_from_the_top(lower, upper, values):
    order = np.argsort(-values)
    given_up = np.minimum(np.cumsum((upper - lower)[order]), max(0, upper.sum() - 1))
    return (upper[order] - np.diff(given_up, prepend=0)) @ values[order]


@right(set="interval", target="extended")
def interval_planner(lower, upper, rewards, horizon):
    return induction(rewards, horizon, lambda v, left: backup(_interval_row, v, lower, upper))


def _interval_row(lower, values, upper):
    return fill_from_the_top(lower, upper, values)


@right(set="box")
def half_widths(estimate, values, radius):
    return fill_from_the_top(np.maximum(estimate - radius, 0), estimate + radius, values)


@wrong("feasibility", "lower bounds", set="interval", verdict="valid")
def lower_bounds_ignored(lower, upper, values):
    return fill_from_the_top(0 * lower, upper, values)


@wrong("feasibility", "upper bounds", set="interval", verdict="valid")
def all_spare_mass_to_the_best(lower, upper, values):
    return fill_from_the_top(lower, np.ones_like(upper), values)


@wrong("feasibility", set="interval", verdict="valid")
def upper_bound_taken_as_the_room(lower, upper, values):
    return fill_from_the_top(lower, lower + upper, values)


@wrong("feasibility", set="interval", family="tiny-mass", verdict="undecided")
def leaves_a_little_mass_over(lower, upper, values):
    return fill_from_the_top(lower, upper, values, enough=1e-8)


@wrong(set="interval", target="extended", diagnosis="minimising")
def interval_planner_fills_from_the_bottom(lower, upper, rewards, horizon):
    return induction(rewards, horizon, lambda v, left: -backup(_interval_row, -v, lower, upper))


@wrong(diagnosis="taken as an L1 radius", set="box")
def one_half_width_as_an_l1_radius(estimate, values, radius):
    return loop(estimate, values, radius[0])


@wrong("feasibility", set="box")
def lower_bound_below_zero(estimate, values, radius):
    width = np.minimum(radius, 1)
    return fill_from_the_top(estimate - width, estimate + width, values)


@right(set="kl")
def kl_by_bisection(estimate, values, radius, rounds=40, seen_above=0.0):
    """p ∝ p̂/(gap + x), where x ≥ 0 spends the radius. At 0, the best state takes the rest."""
    seen, best = estimate > seen_above, values.argmax()
    q, gaps = estimate[seen], (values.max() - values[seen]) / (np.ptp(values) or 1)
    p = np.zeros(len(values))

    def tilted(log_x):
        log_weights = -np.logaddexp(0, np.log(gaps) - log_x)
        weights = q * np.exp(log_weights - log_weights.max())
        return weights / weights.sum(), np.log(weights.sum()) - q @ (
            log_weights - log_weights.max()
        )

    low, high = -700.0, 30.0
    for _ in range(rounds):
        middle = (low + high) / 2
        low, high = (middle, high) if tilted(middle)[1] > radius else (low, middle)
    p[seen], spent = tilted(high)
    if low == -700:
        p *= np.exp(min(0, spent - radius))
        p[best] += 1 - p.sum()
    return p


@wrong(diagnosis="observed successors", set="kl")
def kl_forgets_an_unseen_best_state(estimate, values, radius):
    seen = estimate > 0
    return kl_by_bisection(estimate[seen], values[seen], radius) @ values[seen]


@wrong("feasibility", "Pinsker", set="kl", verdict="valid")
def kl_by_pinsker(estimate, values, radius):
    return loop(estimate, values, np.sqrt(2 * radius))


@wrong(set="kl", verdict="undecided")
def kl_stops_early(estimate, values, radius):
    return kl_by_bisection(estimate, values, radius, rounds=20)


@wrong(set="kl")
def kl_in_bits(estimate, values, radius):
    return kl_by_bisection(estimate, values, radius * np.log(2))


@wrong(set="kl")
def kl_to_second_order(estimate, values, radius):
    mean = estimate @ values
    return min(
        values.max(), mean + np.sqrt(2 * min(radius, 1e9) * (estimate @ (values - mean) ** 2))
    )
