"""Read an agent's bonus off its q, in a run whose coin was scripted."""

import numpy as np

from exact_ucrl.auditing.agents.runs import Trace
from exact_ucrl.auditing.results import Bonus


def readings(trace: Trace, q: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """At each step in a state of the coin: the step, the draws and successes before it, and the
    largest p whose q* the agent's q still reaches. That q* is linear in p."""
    model = trace.trial.model
    state, action = model.coin[0]
    steps = np.flatnonzero(np.isin(trace.states, [pair[0] for pair in model.coin]))
    tossed = trace.actions[steps] == action
    draws = np.cumsum(tossed) - tossed
    successes = np.append(0, np.cumsum(trace.trial.draws))[draws].astype(int)
    low, high = (model.with_success(p).q[0, state, action] for p in (0, 1))
    return (
        steps,
        draws,
        successes,
        (np.clip(q[steps, action], -1e9, 1e9) - low) / (high - low),
    )


def upper_limit(successes: np.ndarray, draws: np.ndarray, level: float) -> np.ndarray:
    """Clopper and Pearson's: the p at which so few successes have the probability `level`."""
    from scipy.special import betaincinv

    failures = draws - successes
    limit = 1 - betaincinv(np.maximum(failures, 1), successes + 1, min(level, 1))
    return np.where(failures > 0, limit, 1.0)


def read_bonus(trace: Trace) -> tuple[Bonus, ...]:
    """On the fair fork q* = p, so q less the share of successes is all the bonus that it holds."""
    _, draws, successes, implied = readings(trace, trace.q)
    least = upper_limit(successes, draws, trace.trial.delta)
    return tuple(
        Bonus(n, float(implied[n] - successes[n] / n), float(least[n] - successes[n] / n))
        for n in (10, 100, 1000)
        if n < len(draws)
    )


def root_is_enough(trace: Trace) -> bool | None:
    """On a fair coin, is the part of the bonus that falls like 1/√n as large as is needed?

    Twice the last bonus less the one at half the count cancels a part in 1/n. Near the clip there
    is no answer.
    """
    _, draws, successes, implied = readings(trace, trace.q)
    n = draws[-1] // 4 * np.array([2, 4])
    earlier, last = implied[n] - successes[n] / n
    least = upper_limit(n // 2, n, trace.trial.delta)[-1] - 0.5
    return bool((2 * last - earlier) / (2 - 2**0.5) >= least) if earlier < 1 else None
