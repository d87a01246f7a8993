"""Steps over the L1 ball."""

import math
import os
from fractions import Fraction

import numpy as np

from tests.auditing.zoo.register import right, wrong


def drain(estimate, order, mass):
    """Move up to `mass` to the last state of `order`, from the first ones."""
    p = np.array(estimate)
    for state in order[:-1]:
        moved = min(mass, p[state])
        p[state] -= moved
        p[order[-1]] += moved
        mass -= moved
    return p


@right()
def loop(estimate, values, radius):
    return drain(estimate, np.argsort(values), radius / 2)


@right()
def cumulative_sum(estimate, values, radius):
    order = np.argsort(values)
    left = np.maximum(np.cumsum(estimate[order]) - radius / 2, 0)
    left[-1] = 1
    return np.diff(left, prepend=0) @ values[order]


@right()
def dual_bound(estimate, values, radius):
    bounds = np.maximum(values, values[:, None]) @ estimate
    return (bounds + min(radius, 2) / 2 * (values.max() - values)).min()


@right()
def as_in_the_paper(estimate, values, radius):
    order = sorted(range(len(values)), key=lambda state: -values[state])
    p = list(estimate)
    p[order[0]] = min(1, p[order[0]] + radius / 2)
    while sum(p) > 1 and len(order) > 1:
        last = order.pop()
        p[last] = max(0, 1 - (sum(p) - p[last]))
    return p


@right()
def in_fractions(estimate, values, radius):
    p = drain([Fraction(x) for x in estimate], np.argsort(values), Fraction(min(radius, 2)) / 2)
    return p, sum(x * Fraction(v) for x, v in zip(p, values, strict=True))


@right()
def sharing_among_ties(estimate, values, radius):
    best = values == values.max()
    p, mass = estimate.copy(), min(radius / 2, estimate[~best].sum())
    p[best] += mass / best.sum()
    for level in np.unique(values[~best]):
        held = estimate[values == level].sum()
        if held > 0:
            p[values == level] *= 1 - min(1, mass / held)
            mass = max(0, mass - held)
    return p


@right(sense="min")
def worst_case(estimate, values, radius):
    p = loop(estimate, -values, radius)
    return {"distribution": p, "value": p @ values}


@right(precision="float32")
def in_float32(estimate, values, radius):
    return loop(np.float32(estimate), np.float32(values), np.float32(radius))


@wrong(diagnosis="halved")
def radius_halved(estimate, values, radius):
    return loop(estimate, values, radius / 2)


@wrong("feasibility", "doubled", verdict="valid")
def radius_doubled(estimate, values, radius):
    return drain(estimate, np.argsort(values), radius)


@wrong(diagnosis="minimising")
def sorted_the_wrong_way(estimate, values, radius):
    return loop(estimate, -values, radius)


@wrong(diagnosis="maximising", sense="min")
def optimistic_for_robust(estimate, values, radius):
    return loop(estimate, values, radius)


@wrong(diagnosis="ignored")
def no_optimism(estimate, values, radius):
    return estimate @ values


@wrong("feasibility", "simplex")
def negative_mass(estimate, values, radius):
    p = estimate.copy()
    p[values.argmax()] += radius / 2
    p[values.argmin()] -= radius / 2
    return p


@wrong(diagnosis="Hölder", verdict="valid")
def holder_bound(estimate, values, radius):
    return estimate @ values + radius * np.abs(values).max()


@wrong(diagnosis="observed successors")
def observed_successors_only(estimate, values, radius):
    return drain(estimate, [s for s in np.argsort(values) if estimate[s] > 0], radius / 2)


@wrong()
def one_donor(estimate, values, radius):
    return drain(estimate, [values.argmin(), values.argmax()], radius / 2)


@wrong()
def renormalised(estimate, values, radius):
    p = estimate.copy()
    p[values.argmax()] += min(radius, 2) / 2
    return p / p.sum()


@wrong()
def donors_in_index_order(estimate, values, radius):
    best = values.argmax()
    return drain(estimate, [*np.delete(np.arange(len(values)), best), best], radius / 2)


@wrong()
def stops_at_an_empty_donor(estimate, values, radius):
    *donors, best = np.argsort(values)
    empty = next((place for place, s in enumerate(donors) if estimate[s] == 0), len(donors))
    return drain(estimate, [*donors[:empty], best], radius / 2)


@wrong(family="negative")
def sorted_by_magnitude(estimate, values, radius):
    return loop(estimate, np.abs(values), radius)


@wrong(family="negative")
def best_value_starts_at_zero(estimate, values, radius):
    return loop(estimate, np.maximum(values, 0), radius)


@wrong(family="near-ties", verdict="undecided")
def sorted_in_float32(estimate, values, radius):
    return loop(estimate, np.float32(values), radius)


@wrong(family="near-ties")
def close_values_count_as_equal(estimate, values, radius):
    return estimate if np.ptp(values) < 1e-12 else loop(estimate, values, radius)


@wrong(family="small-radius", verdict="undecided")
def tiny_radius_counts_as_zero(estimate, values, radius):
    return loop(estimate, values, radius * (radius > 1e-10))


@wrong(family="tiny-mass", verdict="undecided")
def tiny_donors_skipped(estimate, values, radius):
    *donors, best = np.argsort(values)
    return drain(estimate, [*(s for s in donors if estimate[s] > 1e-10), best], radius / 2)


@wrong()
def radius_capped_at_one(estimate, values, radius):
    return loop(estimate, values, min(radius, 1))


@wrong(family="large-radius", verdict="undecided")
def radius_capped_below_two(estimate, values, radius):
    return loop(estimate, values, min(radius, 2 - 1e-9))


@wrong("feasibility", family="radius-zero", verdict="valid")
def zero_radius_taken_as_missing(estimate, values, radius):
    return loop(estimate, values, radius or 2)


@wrong(family="ties")
def ties_lost_in_a_dictionary(estimate, values, radius):
    states = {value: state for state, value in enumerate(values)}
    return drain(estimate, [states[value] for value in sorted(states)], radius / 2)


@wrong("feasibility", family="ties")
def every_best_state_gains(estimate, values, radius):
    p = loop(estimate, values, radius)
    return np.where(values == values.max(), estimate + (p - estimate).max(), p)


@wrong(family="many-states")
def only_the_worst_sixty_four_give(estimate, values, radius):
    *donors, best = np.argsort(values)
    return drain(estimate, [*donors[:64], best], radius / 2)


@wrong(family="many-states")
def states_counted_in_a_byte(estimate, values, radius):
    return drain(estimate, np.argsort(values).astype(np.uint8), radius / 2)


@wrong()
def value_rounded(estimate, values, radius):
    return round(loop(estimate, values, radius) @ values, 12)


@wrong("feasibility", verdict="undecided")
def float32_undeclared(estimate, values, radius):
    return in_float32(estimate, values, radius)


@wrong()
def value_of_another_distribution(estimate, values, radius):
    return loop(estimate, values, radius), estimate @ values


@wrong("modified")
def writes_into_the_estimate(estimate, values, radius):
    estimate[:] = loop(estimate, values, radius)
    return estimate


@wrong("modified")
def sorts_the_values_in_place(estimate, values, radius):
    p = loop(estimate, values, radius)
    values.sort()
    return p


def _trim_to_one(p, estimate, order, total):
    """Take the excess from each state in turn. The best state is not spared: that is the fault."""
    for state in order:
        if total <= 1:
            break
        rest = total - estimate[state]
        p[state] = max(0, 1 - rest)
        total = rest + p[state]
    return p


@wrong("feasibility", family="drift")
def drains_the_best_state_at_a_breakpoint(estimate, values, radius):
    """A rounding error below the radius that fills the best state, the loop runs on into it."""
    order = np.argsort(values)
    p = estimate.copy()
    p[order[-1]] += radius / 2
    if p[order[-1]] >= 1:
        return np.eye(len(p))[order[-1]]
    return _trim_to_one(p, estimate, order, np.cumsum(p[np.roll(order, 1)])[-1])


@wrong("feasibility", precision="float32", family="large-radius")
def loses_mass_at_a_float32_breakpoint(estimate, values, radius):
    order, stored = np.argsort(values), np.float64(np.float32(estimate))
    p = stored.copy()
    p[order[-1]] += radius / 2
    if p[order[-1]] >= 1:
        return np.eye(len(p))[order[-1]]
    return _trim_to_one(p, stored, order, 1 + radius / 2)


_kept = {}


@wrong()
def stale_sort_order(estimate, values, radius):
    """Sorts after the step, ready for the next one."""
    order = _kept.get(len(values), np.argsort(values))
    _kept[len(values)] = np.argsort(values)
    return drain(estimate, order, radius / 2)


@wrong(family="repeated")
def sorts_again_only_for_a_new_best_state(estimate, values, radius):
    key = len(values), values.argmax(), estimate.tobytes()
    if _kept.get("key") != key:
        _kept.update(key=key, order=np.argsort(values))
    return drain(estimate, _kept["order"], radius / 2)


@wrong("feasibility", family="repeated")
def cache_forgets_the_radius(estimate, values, radius):
    return _kept.setdefault((estimate.tobytes(), values.tobytes()), loop(estimate, values, radius))


@wrong("nan", family="ties")
def scales_by_a_span_of_zero(estimate, values, radius):
    unit = (values - values.min()) / np.ptp(values)
    return values.min() + np.ptp(values) * (loop(estimate, unit, radius) @ unit)


@wrong("nan", family="infinite-radius")
def infinity_times_zero(estimate, values, radius):
    return loop(estimate, values, radius) @ values + 0 * radius


@wrong("exception", family="one-state")
def needs_a_second_state(estimate, values, radius):
    order = np.argsort(values)
    return drain(estimate, [order[0], *order[1:-1], order[1:][-1]], radius / 2)


@wrong("shape")
def drops_empty_states(estimate, values, radius):
    p = loop(estimate, values, radius)
    return p[p > 0]


@wrong("hang", timeout=1)
def loops_until_the_radius_is_spent(estimate, values, radius):
    p, mass = estimate, min(radius, 2) / 2
    while mass > 1e-15:
        before, p = p, loop(p, values, 2 * mass)
        mass -= math.fsum(np.abs(p - before)) / 2
    return p


@wrong("died", family="zeros")
def dies_on_a_full_best_state(estimate, values, radius):
    if estimate[values.argmax()] == 1 and len(values) > 1:
        os._exit(9)
    return loop(estimate, values, radius)
