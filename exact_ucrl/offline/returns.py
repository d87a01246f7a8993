"""The mean return of the policy that wrote the log, from the returns of its episodes alone."""

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core.log import Episodes
from exact_ucrl.offline.backup import greatest_mean
from exact_ucrl.offline.task import Task
from exact_ucrl.sets.widths import kl_value_radius


def _returns(episodes: Episodes, horizon: int) -> tuple[FloatArray, FloatArray]:
    """What each episode earned within the horizon, and the steps that it was cut short by."""
    lengths = np.minimum(episodes.lengths, horizon)
    edges = np.column_stack([episodes.firsts, episodes.firsts + lengths]).ravel()
    earned = np.add.reduceat(np.append(episodes.rewards, 0), edges)[::2]
    return earned, np.where(episodes.terminated, 0.0, horizon - lengths)


def logged_return(task: Task) -> tuple[float, float] | None:
    """An interval on the mean return over the horizon, if the log has episodes and rewards.

    An episode that was cut short stays in, since leaving it out would favour those that end early.
    The steps that it lacks may pay anything.
    """
    if task.log.returns is None:
        return None
    earned, lacking = _returns(task.log.returns, task.horizon)
    counts = np.ones(len(earned), np.int64)
    radius = float(kl_value_radius(len(earned), 1, 1, 1, task.delta))

    def end(sign: int, reward: float, top: float) -> float:
        values = sign * earned + lacking * max(sign * reward, 0)
        return task.rounded_out(sign * greatest_mean(counts, values, sign * top, radius), sign)

    (least, most), (low, high) = task.reward_range, task.trivial
    return end(-1, least, low), end(1, most, high)
