"""The optimum of a witness, by loops that a reader can redo and that no planner shares."""

import numpy as np


def optimal_values(
    transitions: np.ndarray, rewards: np.ndarray, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """v*[h, s] for h = 0..H, and q*[h, s, a]. Either table may have an axis of steps in front."""
    shape = (horizon, *rewards.shape[-2:])
    transitions = np.broadcast_to(transitions, (*shape, shape[1]))
    values, q = np.zeros((horizon + 1, shape[1])), np.zeros(shape) + rewards
    for h in reversed(range(horizon)):
        q[h] += transitions[h] @ values[h + 1]
        values[h] = q[h].max(axis=1)
    return values, q


def gain_less_gaps(transitions: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """The optimal gain less what each action [s, a] loses, if all states have one gain."""
    bias = np.zeros(len(rewards))
    while True:
        advantages = rewards + transitions @ bias - bias[:, None]
        gains = advantages.max(axis=1)
        if np.ptp(gains) < 1e-12:
            return advantages
        bias += (gains - gains[0]) / 2  # half steps, so that a period does no harm
