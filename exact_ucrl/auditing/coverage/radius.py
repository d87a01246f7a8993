"""Does an L1 radius hold every true row, at every count of visits, with probability 1 − δ?

Think of each pair's successors as drawn in advance. The pairs are then independent, and if one row
leaves its ball at some count with probability m, some pair does with 1 − (1 − m)^SA.

A radius is *invalid* if that exceeds δ for some row. It is *valid* on a range of counts if a proved
bound on m is at most δ/SA. Both proofs start from ‖p̂ − p‖₁ = 2·max (p̂ − p)(B), over the 2^S − 2
proper subsets B of the states, each of which is a coin.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.common import Verdict
from exact_ucrl.auditing.coverage.crossing import Crossing
from exact_ucrl.auditing.process.answers import describe
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

VISITS = 10_000
MOST_VISITS = 200_000
LAST_SPOT_CHECK = 10**9
LARGEST_SUPPORT = 1000  # of a row whose miss is summed exactly
ROUNDING = 1e-9  # relative, in a radius or a probability

Curve = Callable[[list[int]], np.ndarray]  # the radii at these counts; NaN where there is none


@dataclass(frozen=True, repr=False)
class Coverage:
    """The verdict on a radius, with its evidence in `reason`.

    If it is invalid, then on a model whose rows all equal `row`, some pair leaves its ball within
    `visits` visits with probability at least `miss_probability`. If it is valid, it is so for 1 to
    `visits` visits. `ratio` is the least and the largest ratio to the lecture's radius.
    """

    verdict: Verdict
    reason: str
    states: int
    actions: int
    delta: float
    visits: int
    ratio: tuple[float, float] | None = None
    row: tuple[float, ...] | None = None
    miss_probability: float | None = None

    def __bool__(self) -> bool:
        return self.verdict == "valid"

    def __repr__(self) -> str:
        sizes = f"states={self.states}, actions={self.actions}, delta={self.delta:g}"
        return f"Coverage({self.verdict!r}, {sizes})"

    def __str__(self) -> str:
        text = f"{self.verdict} at S = {self.states:,}, A = {self.actions:,}, δ = {self.delta:g}"
        text += f": {self.reason}."
        if self.ratio and not np.allclose(self.ratio, 1):
            text += " It is {:.3g} to {:.3g} times the lecture's radius.".format(*self.ratio)
        return text


def check_coverage(
    radius: Callable[[int, int, int, float], float],
    states: int,
    actions: int,
    delta: float = 0.05,
    *,
    visits: int = VISITS,
) -> Coverage:
    """Judge an L1 radius that must hold for all pairs, at all times, with probability 1 − δ.

    Parameters
    ----------
    radius
        `radius(visits, states, actions, delta)`, the full L1 distance, for `visits` ≥ 1.
    states, actions, delta
        The sizes and the failure probability at which it is judged.
    visits
        Every count up to this one is covered. Beyond it, up to 10⁹, single counts are tried.

    Returns
    -------
    Coverage
        Its `verdict` is "valid" if a proof covers the range, "invalid" with a `row` and a
        `miss_probability` above δ, and "undecided" if neither was found.

    Examples
    --------
    >>> import math
    >>> import exact_ucrl as eu
    >>> def radius(visits, states, actions, delta):
    ...     return math.sqrt(2 * math.log(2 * states * actions / delta) / visits)
    >>> result = eu.check_coverage(radius, 2, 2)
    >>> result.verdict, result.row, round(result.miss_probability, 2)
    ('invalid', (0.5, 0.5), 0.16)
    """
    if not callable(radius):
        raise InputError(f"radius is {radius!r:.60}, not a function")
    sizes = validation.whole(states, "states"), validation.whole(actions, "actions")
    delta = validation.failure_probability(delta)
    visits = validation.whole(visits, "visits", 1, MOST_VISITS)

    def one(count: int) -> float:
        try:
            with np.errstate(all="ignore"):
                found = float(radius(count, *sizes, delta))
            problem = "is NaN" if math.isnan(found) else None
        except Exception as error:
            found, problem = math.nan, f"failed with {describe(error)}"
        if problem and count <= visits:
            raise InputError(f"radius{(count, *sizes, delta)} {problem}")
        return found

    return judge_coverage(lambda counts: np.array([*map(one, counts)]), *sizes, delta, visits)


def judge_coverage(
    curve: Curve, states: int, actions: int, delta: float, visits: int = VISITS
) -> Coverage:
    counts = np.arange(1, visits + 1)
    radii = curve(counts.tolist())
    result = Coverage("undecided", "", states, actions, delta, visits)
    if np.isnan(radii).any():
        return replace(
            result, reason=f"it gives no number at {np.isnan(radii).argmax() + 1} visits"
        )
    lecture = eu.l1_radius(counts, states, actions, delta)
    if (matter := (lecture < 2) | (radii < 2)).any():
        ratios = np.minimum(radii, 2)[matter] / np.minimum(lecture, 2)[matter]
        result = replace(result, ratio=(float(ratios.min()), float(ratios.max())))
    if radii.min() < 0:
        reason = f"it is negative at {radii.argmin() + 1:,} visits, where its ball is empty"
        row = (1.0, *[0.0] * (states - 1))
        return replace(result, verdict="invalid", reason=reason, row=row, miss_probability=1.0)
    if states == 1:
        return replace(result, verdict="valid", reason="with one state every estimate is right")

    log_share = math.log(delta) - math.log(states * actions) - _log_subsets(states)
    proof = _proof(radii, log_share)
    spots = np.unique(np.geomspace(visits, LAST_SPOT_CHECK, 40).astype(int))[1:]
    late = curve(spots.tolist())
    # Here the bound is asked of each count alone, which any radius of the usual form meets.
    doubtful = ~(
        (late >= 2) | (-spots * np.maximum(late, 0) ** 2 / 2 <= log_share * (1 - ROUNDING))
    )
    if proof and not doubtful.any():
        return replace(result, verdict="valid", reason=f"for 1 to {visits:,} visits, {proof}")

    tried = _late_misses(spots, late) if proof else _misses(curve, radii, spots, late, states)
    worst = 0.0
    for probability, row, count in tried:
        miss = -math.expm1(states * actions * math.log1p(-min(probability, 1 - 1e-16)))
        worst = max(worst, miss)
        if miss > delta * (1 + ROUNDING):
            row = (*row, *[0.0] * (states - len(row)))
            reason = (
                f"if every row is {_shown(row)}, then by {count:,} visits some pair has left its "
                f"ball with probability at least {min(miss, 0.999):.3g}"
            )
            found: dict[str, Any] = {"row": row, "miss_probability": miss, "visits": count}
            return replace(result, verdict="invalid", reason=reason, **found)
    if proof:
        reason = f"it is proved up to {visits:,} visits, but not at {spots[doubtful][0]:,}"
    else:
        reason = "it is below every radius that is proved here"
    return replace(result, reason=f"{reason}; the worst row tried misses with {worst:.3g}, below δ")


def _log_subsets(states: int) -> float:
    return states * math.log(2) + math.log1p(-(2.0 ** (1 - states)))


def _proof(radii: np.ndarray, log_share: float) -> str | None:
    """Why one coin's mean never exceeds its truth by half the radius, but for its share of δ."""
    counts = np.arange(1, len(radii) + 1)
    # n·β²/2, Hoeffding's exponent. No two distributions are more than 2 apart.
    exponents = np.where(radii >= 2, np.inf, counts * np.minimum(radii, 2) ** 2 / 2) * (
        1 + ROUNDING
    )
    if np.logaddexp.reduce(-exponents) <= log_share:
        return "Weissman's inequality, summed over the counts, leaves less than δ"
    if (exponents >= (1 + 1 / counts) * (np.log(counts + 1) / 2 - log_share)).all():
        return "it is at least the Laplace radius, which the method of mixtures proves"
    for growth in (1.03, 1.06, 1.12, 1.25, 1.5, 2):
        # Between counts a and b the boundary lies above a chord, and Ville's inequality bounds
        # the chance of ever crossing a line.
        powers = growth ** np.arange(math.log(len(radii), growth) + 1)
        first = np.unique(np.minimum(powers, len(radii)).astype(int))
        last = np.append(first[1:] - 1, len(radii))
        loss = 4 * np.sqrt(first * last) / (np.sqrt(first) + np.sqrt(last)) ** 2
        if np.logaddexp.reduce(-loss * np.minimum.reduceat(exponents, first - 1)) <= log_share:
            return (
                "Hoeffding's maximal inequality, summed over blocks of counts, leaves less than δ"
            )
    return None


Miss = tuple[float, tuple[float, ...], int]  # a probability for one pair, its row, and a count


def _misses(
    curve: Curve, radii: np.ndarray, spots: np.ndarray, late: np.ndarray, states: int
) -> Iterator[Miss]:
    counts = np.arange(1, len(radii) + 1)

    def two_successors(p: float) -> Miss:
        crossing = Crossing(p, *_band(counts, radii, p))
        return crossing.probability, (p, 1 - p), len(radii)

    yield two_successors(0.5)
    if states > 2:
        yield _wide_miss(states, np.append(counts, spots), np.append(radii, late))
    support = min(states, LARGEST_SUPPORT)
    means = [1, 4, 16, 64] if support > 2 else []
    for mean, radius in zip(means, curve([mean * support for mean in means]), strict=True):
        yield _uniform_miss(support, mean, radius), (1 / support,) * support, mean * support
    yield from map(two_successors, (0.375, 0.25, 0.0625))
    yield from _late_misses(spots, late)


def _wide_miss(states: int, counts: np.ndarray, radii: np.ndarray) -> Miss:
    """For a row that is uniform on all the states, however many: the count at which the radius is
    furthest below the mean distance, which de Moivre's formula gives. One draw moves the distance
    by at most 2/n, so by McDiarmid's inequality it falls t below its mean with at most exp(−nt²/2).
    """
    from scipy.stats import binom

    mean = 2 * (1 - 1 / states) * binom.pmf(counts // states, counts - 1, 1 / states)
    gaps = np.nan_to_num(np.maximum(mean * (1 - ROUNDING) - radii, 0))
    best = (counts * gaps**2).argmax()
    return (
        -math.expm1(-counts[best] * gaps[best] ** 2 / 2),
        (1 / states,) * states,
        int(counts[best]),
    )


def _band(counts: np.ndarray, radii: np.ndarray, p: float) -> tuple[np.ndarray, np.ndarray]:
    """The counts of one of two successors from which the estimate is surely outside its ball."""
    reach = counts * np.minimum(radii, 4) / 2 * (1 + ROUNDING) + ROUNDING
    return np.floor(counts * p - reach).astype(int), np.ceil(counts * p + reach).astype(int)


def _late_misses(spots: np.ndarray, radii: np.ndarray) -> Iterator[Miss]:
    from scipy.special import betainc

    counts, radii = spots[~np.isnan(radii)], radii[~np.isnan(radii)]
    for count, low in zip(counts.tolist(), _band(counts, radii, 0.5)[0].tolist(), strict=True):
        if low >= 0:
            low = min(low, (count - 1) // 2)
            yield 2 * float(betainc(count - low, low + 1, 0.5)), (0.5, 0.5), count


def _uniform_miss(support: int, mean: int, radius: float) -> float:
    """P(‖p̂ − p‖₁ > radius) for a uniform row, after `mean` draws for each of its successors.

    The counts are independent Poisson variables, given that their excess over the mean equals
    their deficit. The distance is twice that excess, over the number of draws.
    """
    from scipy.stats import binom, poisson

    if not radius < 2:
        return 0.0
    draws = mean * support
    above = poisson.pmf(np.arange(mean, 2 * mean + 40), mean)
    below = np.append(0, poisson.pmf(np.arange(mean - 1, -1, -1), mean))
    # Cutting the laws short only drops terms, so the sum stays a lower bound.
    longest = min(draws, int(support * math.sqrt(mean)) + 200)

    def powers(law: np.ndarray) -> np.ndarray:
        table = np.zeros((support + 1, longest + 1))
        table[0, 0] = 1
        for number in range(support):
            table[number + 1] = np.convolve(table[number], law / law.sum())[: longest + 1]
        return table

    weights = binom.pmf(np.arange(support + 1), support, above.sum())
    excess = weights @ (powers(above) * powers(below)[::-1]) / poisson.pmf(draws, draws)
    return float(excess[2 * np.arange(longest + 1) > draws * radius * (1 + ROUNDING)].sum())


def _shown(row: tuple[float, ...]) -> str:
    support = sum(p > 0 for p in row)
    if support > 2:
        return f"uniform on {support:,} states"
    return f"({row[0]:g}, {row[1]:g}{', 0, …' if len(row) > 2 else ''})"
