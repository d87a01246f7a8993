"""Does an agent that cannot be fed back up the best action of the next state?

Optimism keeps the q of all actions nearly level, so on its own actions a minimum or a mean is as
good as the maximum. A gap opens only where one action starts to pay late: its q rises, and the
others are left behind. Two peers are visited only then. One leads to that state, and one to a state
where nothing ever pays.
"""

from dataclasses import replace

import numpy as np

from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.runs import Runner, Trace, Trouble
from exact_ucrl.auditing.agents.witness import Finding, listed, wrong_entry

PEER, OTHER_PEER, RISES, STAYS, TO_RISES, TO_STAYS = range(6)
LATE_REWARD = 0.7


def find(runner: Runner, rounds: int) -> Finding | None:
    """After that many visits, the q of one pair is below its clip.

    A right agent may fall short too, if its values never rise or its bonus depends on them. It then
    does the same with one action, where there is no wrong one to take.
    """
    try:
        trace = _run(runner, 3, rounds)
        step, next_q = _last_visit(trace, PEER), trace.q[_last_visit(trace, RISES)]
        gap, shortfall = np.ptp(next_q), _shortfall(trace)
        if not (gap > LATE_REWARD / 4 and shortfall > gap / 4):
            return None
        if not shortfall - _shortfall(_run(runner, 1, rounds)) > gap / 4:
            return None
    except Trouble as trouble:
        if trouble.check == "exception":  # it may refuse a reward that changes
            return None
        raise
    entry = (0, PEER, int(trace.q[step].argmax()))
    value = float(trace.q[step].max())
    diagnosis = (
        f"{runner.name(entry)} is {value:.4g} {trace.counted(entry, step)}, where its backup and "
        f"its bonus give {value + shortfall:.4g}. It backs up another action than the best of "
        f"{runner.name((1, RISES))} = {listed(next_q, 3)}."
    )
    return wrong_entry(runner, trace, entry, "backup", diagnosis, value + shortfall, step)


def _run(runner: Runner, actions: int, rounds: int) -> Trace:
    """The late action is the middle one. At the peers it is the worst, so that an agent that backs
    up the same action shows too."""
    late, early = actions // 2, 4 * rounds
    rows = np.eye(6)[[RISES, STAYS, RISES, STAYS, RISES, STAYS]]
    rewards = np.zeros((6, actions))
    rewards[[PEER, OTHER_PEER]] = 0.2 * (np.arange(actions) != late)
    starts = (
        (TO_RISES, TO_STAYS) * actions * early
        + (TO_RISES,) * 3 * early
        + (PEER, OTHER_PEER) * actions * rounds
    )
    transitions = np.repeat(rows[:, None], actions, axis=1)
    coin, outcomes = ((RISES, late),), ((0.0, RISES), (LATE_REWARD, RISES))
    model = Model("late-reward", transitions, rewards, 2, starts, coin, outcomes).with_success(0.75)
    draws = np.arange(len(starts)) >= early
    return runner.run(replace(runner.trial(model, 1, draws=draws), episodes=len(starts)))


def _last_visit(trace: Trace, state: int) -> int:
    return int(np.flatnonzero(trace.states == state)[-1])


def _shortfall(trace: Trace) -> float:
    """Of the first peer's implied bonus, beside the other's."""
    peer, other, rises, stays = (trace.q[_last_visit(trace, state)].max() for state in range(4))
    return float((other - stays) - (peer - rises))
