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
    earned = np.add.reduceat(
        episodes.rewards, edges[: -1 if edges[-1] == len(episodes.rewards) else None]
    )
    return earned[::2], np.where(episodes.terminated, 0.0, horizon - lengths)


def logged_return(task: Task) -> tuple[float, float] | None:
    """An interval on the mean return over the horizon, if the log has episodes and rewards.

    An episode that was cut short stays in, since leaving it out would favour those that end early.
    The steps that it lacks may pay anything.
    """
    ends = []
    for reading in task.log.readings:
        if reading.episodes is None:
            return None
        earned, lacking = _returns(reading.episodes, task.horizon)
        counts = np.ones(len(earned), np.int64)
        radius = float(kl_value_radius(len(earned), 1, 1, 1, task.delta))
        for sign, reward, top in zip((-1, 1), task.reward_range, task.trivial, strict=True):
            values = sign * earned + lacking * max(sign * reward, 0)
            mean = sign * greatest_mean(counts, values, sign * top, radius)
            ends.append(task.rounded_out(mean, sign))
    return min(ends), max(ends)
