"""Steps over many rows at once. Each wrong one is right on any single row."""

import numpy as np

from tests.auditing.zoo.register import right, wrong
from tests.auditing.zoo.steps import loop


@right(target="batch")
def row_by_row(estimate, values, radius):
    return [loop(row, values, beta) for row, beta in zip(estimate, radius, strict=True)]


@right(target="batch")
def all_rows_at_once(estimate, values, radius):
    order = np.argsort(values)
    below = np.maximum(np.cumsum(estimate[:, order], axis=1) - radius[:, None] / 2, 0)
    return values.max() - below[:, :-1] @ np.diff(values[order])


@right(target="batch", sense="min")
def worst_case_of_each_row(estimate, values, radius):
    p = np.array(row_by_row(estimate, -values, radius))
    return p, p @ values


@wrong(target="batch")
def first_rows_radius_for_all(estimate, values, radius):
    return all_rows_at_once(estimate, values, np.full_like(radius, radius[0]))


@wrong(target="batch")
def donor_is_not_reset_between_rows(estimate, values, radius):
    order, p, donor = np.argsort(values), estimate.copy(), 0
    for row, mass in zip(p, radius / 2, strict=True):
        while donor < len(order) - 1:
            moved = min(mass, row[order[donor]])
            row[order[donor]] -= moved
            row[order[-1]] += moved
            if (mass := mass - moved) <= 0:
                break
            donor += 1
    return p


@wrong(target="batch", verdict="valid")
def unspent_mass_goes_to_the_next_row(estimate, values, radius):
    unspent = np.maximum(np.minimum(radius, 2) - 2 * (1 - estimate[:, values.argmax()]), 0)
    return all_rows_at_once(estimate, values, radius + np.append(0, unspent[:-1]))


@wrong(target="batch", family="many-rows")
def skips_the_rows_after_the_last_full_block(estimate, values, radius):
    done = len(radius) if len(radius) < 64 else len(radius) // 64 * 64
    return all_rows_at_once(estimate, values, np.where(np.arange(len(radius)) < done, radius, 0))
