"""Where is an agent's q heading? A small fault hides behind a bonus, but shows in a trend.

A trend proves nothing. It only directs a longer run, or leaves the verdict open.
"""

from dataclasses import dataclass

import numpy as np

from exact_ucrl.auditing.agents import models
from exact_ucrl.auditing.agents.runs import Runner, Trace

# The terms n^−power·(log n)^logs of a bonus, in the order in which the fits take them up.
TERMS = ((0, 0), (0.5, 0), (1, 0), (0.5, 1), (1, 1), (0.5, 2), (1.5, 0))
AGREEMENT = 0.5  # of three fits in a row, relative to their limit
READABLE = 0.5  # an excess above this is too near the clip to clear the agent
HARMLESS = 0.03  # an excess over q* that may stay for ever
RARE = 0.01


@dataclass(frozen=True)
class Trend:
    """What `trace` is heading for, and its usual `causes`. A `bias` lowers q on every model."""

    trace: Trace
    text: str
    causes: str
    check: str = "optimism"
    bias: bool = False


def limit(counts: np.ndarray, values: np.ndarray) -> float:
    """As the count grows without end. It is NaN unless three fits in a row agree on it."""
    most = counts.max(initial=1)
    for late in (counts >= most / 16, counts >= most / 3):
        x = counts[late] / most
        basis = np.stack([x**-power * np.log(x) ** logs for power, logs in TERMS], axis=1)
        limits: list[float] = []
        for terms in range(1, min(len(TERMS), len(x)) + 1):
            limits.append(np.linalg.lstsq(basis[:, :terms], values[late], rcond=None)[0][0])
            if terms >= 3 and np.ptp(limits[-3:]) < AGREEMENT * abs(limits[-1]):
                return float(limits[-1])
    return np.nan


def _fresh(values: np.ndarray) -> np.ndarray:
    """A lazy agent's q is up to date only where it has just changed, and is below its clip."""
    return (np.diff(values.clip(max=2), prepend=values[0]) != 0) & (values < 2)


def _below(amount: float) -> str:
    return f"its q is heading for {amount:.2g} below q*, behind its bonus"


def bias(runner: Runner, rewards: str) -> Trend | None:
    """With one action and nothing random, q − q* is a smooth function of the count.

    Its limit is extrapolated, and so is that of its change when every reward is raised. The second
    is free of any bonus that does not depend on the rewards, whatever its formula.
    """
    seed, margin = runner.new_seed(), 2 * runner.error
    for episodes in (4000, 20_000):
        low, high = (
            runner.run(runner.trial(models.stairs(base), episodes, rewards=rewards, seed=seed))
            for base in (0, 0.25)
        )
        first, last = high.q[::2, 0], high.q[1::2, 0]
        counts = np.flatnonzero(_fresh(first) & (last < 1) & np.isfinite(low.q[::2, 0]))
        excess, other = ((run.q - run.optimal)[2 * counts, 0] for run in (high, low))
        change, own = limit(counts, excess - other), limit(counts, excess)
        for amount in (-change, -own):
            if amount > margin and not own > amount:  # a constant in the bonus may make up for it
                causes = "A discount does this, and so do rewards that are scaled down."
                return Trend(high, _below(amount), causes, bias=True)
        if change > HARMLESS:
            text = f"its q is heading for {change:.2g} above q*, and counts a reward too often"
            return Trend(high, text, "Values that are updated in place do this.", "learning")
        readable = (counts >= len(first) // 16).sum() >= 3
        if first[-1] - high.optimal[0, 0] < (READABLE if readable else margin):
            break
    return None


def soft_maximum(runner: Runner, rewards: str) -> Trend | None:
    """State 1 of the crossroads leads to a state where a bad action is well known.

    Two pairs' counts share this q, so it falls unevenly and the fits can agree by chance. A run
    that is four times as long must therefore show the same.
    """
    for episodes in (4000, 16_000):
        trace = runner.run(runner.trial(models.crossroads(cash=0.75), episodes, rewards=rewards))
        values = trace.first_values[2::8]  # every other visit, so that both actions have had turns
        counts = np.flatnonzero(_fresh(values))
        amount = -limit(counts, values[counts] - trace.optimal[2, 0])
        if not amount > HARMLESS / 3:
            return None
    return Trend(trace, _below(amount), "A backup that averages over the actions does this.")


def forgetting(trace: Trace) -> Trend | None:
    """On a fair coin, the weight of one more draw in q must fall as the draws add up, and
    must not be 0."""
    changes, won = np.diff(trace.q[::2, 0].clip(max=2)), trace.states[1:-2:2] == 1

    def weight(first: int, last: int) -> tuple[float, float]:
        """Between those counts, with its standard error."""
        moved, success = changes[first:last], won[first:last]
        return moved[success].mean() - moved[~success].mean(), 2 * moved.std() / len(moved) ** 0.5

    n = len(changes)
    (early, _), (late, error) = weight(n // 16, n // 8), weight(n * 7 // 8, n)
    smooth = changes[n * 7 // 8 :].astype(bool).mean() > 1 / 3  # and not rounded, or lazy
    if smooth and late > max(early / 2, 5 / n, 5 * error):
        text = f"after {n + 1:,} visits, its q weighs the last as if there were {1 / late:,.0f}"
        return Trend(trace, text, "A short buffer does this, and so does a floor on the rate.")
    if changes[n // 4 :].max() < 0 and np.abs(np.diff(changes[n // 4 :])).max() < 1 / n:
        text = f"from {n // 4:,} visits on, its bonus falls but its estimate takes in no draw"
        return Trend(trace, text, "A buffer that is full does this.")
    return None


def rare_outcome(runner: Runner, rewards: str) -> Trend | None:
    """A success in a hundred must raise q by about a hundredth."""
    seed, fork = runner.new_seed(), models.fork(2, 0)
    never, seldom = (
        runner.run(runner.scripted(fork, p, 2000, seed=seed, rewards=rewards)) for p in (0, RARE)
    )
    lower, upper = (run.q[len(run.q) // 2 :: 2, 0].mean() for run in (never, seldom))
    if upper < READABLE and abs(upper - lower) < RARE / 10:
        text = "its q is the same whether a good outcome comes once in 100 visits or never"
        return Trend(seldom, text, "Dropping small probabilities does this.")
    return None
