"""Planning again only once the episodes have grown by a share, `replan_after`."""

import numpy as np

from exact_ucrl.compiled.arrays import Records
from exact_ucrl.compiled.jit import inline

# The episodes begun, and how many there were at the last plan.
_SCHEDULE = np.dtype([(name, np.float64) for name in ("begun", "planned", "growth")])


def new_schedule(replan_after: float) -> Records:
    return np.array([(0, 0, 1 + float(replan_after))], _SCHEDULE)


@inline
def is_due(schedule: Records) -> bool:
    """Begin an episode, and say whether it gets a new plan."""
    episodes = schedule[0]
    episodes["begun"] += 1
    if episodes["begun"] < episodes["planned"] * episodes["growth"]:
        return False
    episodes["planned"] = episodes["begun"]
    return True
