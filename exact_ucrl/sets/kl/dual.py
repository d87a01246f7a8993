"""The step over a KL ball, as a search for one number.

Let dᵢ = max v − vᵢ be the deficits. For every x ≥ 0, with means E taken under the estimate,

    min p·d ≥ λ − x,   λ = exp(E log(x + d) − ε),

and the greatest of these bounds is the minimum. The distribution pᵢ ∝ p̂ᵢ/(x + dᵢ) is at divergence
f(x) = E log(x + d) + log E 1/(x + d), which falls as x grows, and the best x has f(x) = ε. If the
best state has no mass, f(0) may be below ε. Then x = 0, and that state gets what λ·p̂ᵢ/dᵢ leaves.

All is computed from z = (d − E d)/(x + E d), so that nothing cancels when ε is small. One pass over
a row gives E log(1 + z) and four moments of s = z/(1 + z). They give f and two derivatives for
Halley's method. They also give the bound at any x' nearby, with no further pass, because

    log(1 + z') = log(1 + z) + log(1 − κ·s),   κ = (x' − x)/(x' + E d).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import allocating, inline, jit, vectorised
from exact_ucrl.compiled.kernels import largest

# Outside these limits a change is below the rounding of the values, whose span counts as 1.
LEAST_X = 1e-18
LEAST_RADIUS = 1e-34
MOST_RADIUS = 50.0
ROUNDING = 1e-15

_MOST_PASSES = 200  # two are usual, and any x gives a bound
_SQRT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_SERIES = tuple(2 / power for power in range(21, 1, -2))


@vectorised
def _tilt(chances: FloatArray, deficits: FloatArray, mean: float, x: float) -> tuple[float, ...]:
    """E log(1 + z), E s, E s², E s³ and E s⁴. The first two use that E z = 0.

    A call of the library's logarithm would stop the loop from taking several entries at once. So
    1 + z is split into 2^k·(1 + t) with t near 0, and log(1 + t) = 2·atanh(u) for u = t/(2 + t).
    """
    y = 1 / (x + mean)
    logs = first = second = third = fourth = 0.0
    for at in range(len(chances)):
        p, z, ratio = chances[at], (deficits[at] - mean) * y, (x + deficits[at]) * y
        bits = np.float64(ratio).view(np.int64)
        k = (bits - _SQRT_HALF) >> 52
        t = z if k == 0 else np.int64(bits - (k << 52)).view(np.float64) - 1
        u, series = t / (2 + t), 0.0
        for coefficient in _ATANH_SERIES:
            series = (series + coefficient) * (u * u)
        rest = 0.0 if k == 0 else np.int32(k) * math.log(2) + t - z
        logs += p * (u * (series - t) + rest)  # log(1 + z) − z, as 2u = t − t·u
        s = z / ratio
        first -= p * z * s
        second += p * s**2
        third += p * s**3
        fourth += p * s**4
    return logs, first, second, third, fourth


@vectorised
def _normalise(weights: FloatArray, deficits: FloatArray) -> tuple[float, ...]:
    """Make the weights sum to 1, and the least deficit 0. Return it, and three moments."""
    total, least = 0.0, deficits[0]
    for at in range(len(weights)):
        total += weights[at]
        least = deficits[at] if deficits[at] < least else least
    scale, mean, variance, skew = 1 / total, 0.0, 0.0, 0.0
    for at in range(len(weights)):
        weights[at] *= scale
        deficits[at] -= least
        mean += weights[at] * deficits[at]
    for at in range(len(weights)):
        variance += weights[at] * (deficits[at] - mean) ** 2
        skew += weights[at] * (deficits[at] - mean) ** 3
    return least, mean, variance, skew


@inline
def _halley_step(tilt: tuple[float, ...], f: float, radius: float, x: float, mean: float) -> float:
    """The step in log x towards a root of g = log(f/ε)."""
    _, first, second, third, _ = tilt
    share = x / (x + mean)
    variance, skew = second - first**2, third - 3 * first * second + 2 * first**3  # of s
    falling = variance / (1 - first)
    bending = 3 * variance - 2 * skew / (1 - first) - falling**2
    slope = -share * falling / f  # g'
    curvature = 1 - share * bending / falling - slope  # g''/g'
    newton = -np.log(f / radius) / slope
    return newton / min(max(1 + newton * curvature / 2, 0.5), 2.0)


@inline
def _bound_at(
    nearby: float, tilt: tuple[float, ...], radius: float, x: float, mean: float
) -> float:
    """λ − x at an x near the last pass's. The series for log(1 − κ·s) errs on the safe side."""
    logs, first, second, third, fourth = tilt
    kappa = (nearby - x) / (nearby + mean)
    most = max(kappa, -kappa * mean / x)  # of κ·s
    tail = third / 3 + kappa * fourth / (4 * (1 - most))
    logs -= kappa * (first + kappa * (second / 2 + kappa * tail))
    return mean + (nearby + mean) * math.expm1(logs - radius)


@jit
def least_mean(
    weights: FloatArray, deficits: FloatArray, radius: float, tolerance: float
) -> tuple[float, float]:
    """The least mean of deficits in [0, 1] over the ball around some weights, and its x.

    Some state, listed or not, has the deficit 0. The answer is never too large beyond rounding, and
    too small by about `tolerance` at most. Both arrays are left as `_normalise` makes them.
    """
    least, mean, variance, skew = _normalise(weights, deficits)
    if radius >= MOST_RADIUS or least + mean <= LEAST_X:
        return 0.0, LEAST_X
    if radius <= LEAST_RADIUS:
        return least + mean, 1 / math.sqrt(LEAST_RADIUS)

    # From here on x includes the least deficit, and so may not fall below it.
    floor = max(least, LEAST_X)
    low, high = 0.0, max(math.sqrt(variance / radius), floor)  # as f(x) ≤ variance/x²
    x = floor
    if high > floor:  # a small f is about variance/(2c²) − 2·skew/(3c³), where c = x + mean
        guess = high * math.sqrt(0.5) - 2 * skew / (3 * variance) - mean
        x = max(min(guess, high), high * 0.05, floor)
    for passes in range(_MOST_PASSES):
        tilt = _tilt(weights, deficits, mean, x)
        f = tilt[0] + math.log1p(-tilt[1])
        low, high = (x, high) if f > radius else (low, x)
        best = x
        if high <= max(low * (1 + 1e-13), floor) or passes == _MOST_PASSES - 1:
            break
        best = max(x * np.exp(_halley_step(tilt, f, radius, x, mean)), floor)
        if abs(best / x - 1) ** 5 < tolerance:  # the order of what `_bound_at` leaves out
            break
        if not low < best < high:
            best = math.sqrt(low * high) if low > 0 else floor
        x = best
    found = least + _bound_at(best, tilt, radius, x, mean)
    return min(max(found, 0.0), 1.0), max(best - least, LEAST_X)


@allocating
def _fill(kernel: "KLKernel", values: FloatArray, out: FloatArray, first: int, last: int) -> None:
    """Threads share a kernel, so the room for a row is made here."""
    weights, deficits = np.empty(len(values) + 1), np.empty(len(values) + 1)
    top = kernel.top[0]
    unit = max(top, 1e-300)
    for row in range(first, last):
        if kernel.radius[row] >= MOST_RADIUS:  # as for every pair that was never tried
            out[row] = top
            continue
        listed = kernel.rows.list_row(row, values, weights, deficits)
        for at in range(listed):
            deficits[at] = (top - deficits[at]) / unit
        least, _ = least_mean(weights[:listed], deficits[:listed], kernel.radius[row], ROUNDING)
        out[row] = max(top - unit * least, 0.0)


class KLKernel(NamedTuple):
    rows: Any  # a `DenseExpectation` or a `SparseExpectation`
    radius: FloatArray
    top: FloatArray  # one number: the largest value

    def prepare(self, values: FloatArray) -> None:
        self.top[0] = largest(values)

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        _fill(self, values, out, first, last)


@jit
def tilt_rows(
    starts: IntArray,
    weights: FloatArray,
    deficits: FloatArray,
    radii: FloatArray,
    points: FloatArray,
    leftover: FloatArray,
) -> None:
    """Turn sparse rows into optimal distributions. `deficits` goes by stored entry, and is spoilt.

    Each row's x goes to `points`, and the mass that its best state gets on top to `leftover`.
    """
    for row in range(len(points)):
        p, d = weights[starts[row] : starts[row + 1]], deficits[starts[row] : starts[row + 1]]
        radius = min(radii[row], MOST_RADIUS)
        least, mean = min(d), 0.0
        # The value is flat in x at the optimum, but the distribution is not.
        points[row] = least_mean(p, d, radius, ROUNDING**2)[1]
        for at in range(len(p)):
            mean += p[at] * d[at]
        x = points[row] + least
        logs, first, _, _, _ = _tilt(p, d, mean, x)
        f = logs + math.log1p(-first)
        # By convexity, a mixture with the estimate brings a divergence of f down to ε.
        moved = 1.0 if f <= radius else radius / f
        if radius <= LEAST_RADIUS:
            moved = 0.0
        spare = -math.expm1(min(f - radius, 0.0)) if points[row] <= LEAST_X else 0.0
        if radii[row] == math.inf:
            moved = spare = 1.0
        leftover[row] = moved * spare
        for at in range(len(p)):
            tilt = (x + mean) / (x + d[at]) / (1 - first)
            p[at] *= moved * (1 - spare) * tilt + (1 - moved)
