"""Changes to a model that must leave q as it is. Unlike peers, they allow no spread that falls."""

from dataclasses import replace

import numpy as np

from exact_ucrl.auditing.agents.models import Model, scripted
from exact_ucrl.auditing.agents.peers import evenly
from exact_ucrl.auditing.agents.runs import Runner, Trace
from exact_ucrl.auditing.agents.witness import Finding, wrong_entry


def find(runner: Runner, rounds: int) -> Finding | None:
    """After that many rounds, the q of a pair that is visited once a round is below its clip."""
    return _relabelling(runner, rounds) or _bystander(runner, rounds)


def _relabelling(runner: Runner, rounds: int) -> Finding | None:
    """Counts differ between pairs here, so that a count read at the wrong place shows. An agent
    that chooses its actions may break ties by their numbers, so it gets only one."""
    successors = [
        [evenly({0: 1, 1: 3}), evenly({0: 2, 1: 1}), evenly({0: 1, 1: 1})],
        [evenly({0: 3, 1: 2}), evenly({0: 1, 1: 4}), evenly({0: 3, 1: 1})],
    ]
    rewards = np.array([[0.07, 0.21, 0.02], [0.15, 0.11, 0.29]])
    # The new state s is the old 1 − s, and its action a is the old old[s][a].
    fed, old = [[0, 1, 2, 0], [0, 1, 2]], [[1, 2, 0], [2, 0, 1]]
    if runner.own_actions_only:
        fed, old = [[0], [0]], [[0], [0]]
    actions, starts = len(old[0]), (0, 1, 1) if runner.own_actions_only else (0, 1) * 3
    rows = [by_action[:actions] for by_action in successors]
    model = scripted("relabelled", rows, rewards[:, :actions], 2, starts, fed)
    renamed = scripted(
        "relabelled",
        [[[1 - state for state in rows[1 - s][a]] for a in old[s]] for s in (0, 1)],
        [rewards[1 - s, old[s]] for s in (0, 1)],
        2,
        tuple(1 - state for state in starts),
        [[old[s].index(action) for action in fed[1 - s]] for s in (0, 1)],
    )
    one, other = _both(runner, model, renamed, rounds)
    expected = np.stack([one.table[:, 1 - s][:, old[s]] for s in (0, 1)], axis=1)
    if (entry := _differs(runner, other, expected)) is None:
        return None
    step, state, action = entry
    text = (
        f"{runner.name(entry)} is {other.table[entry]:.6g} {other.counted(entry)}, but "
        f"{expected[entry]:.6g} after the same steps with other labels, as "
        f"{runner.name((step, 1 - state, old[state][action]))}. It treats some state or action by "
        "its number: look for a fixed or misplaced index, in the counts and the bonus too."
    )
    return wrong_entry(runner, other, entry, "backup", text, expected[entry])


def _bystander(runner: Runner, rounds: int) -> Finding | None:
    """State 0 leads only to itself. Optimism may send it to a better state, and a bonus may read
    the span of the values. State 1 is worse than 0 and better than 2, so it counts for neither."""
    model, changed = (
        scripted("bystander", [[[0]], [[1]], [[2]]], [[0.35], [reward], [0]], 2, (0, 1, 2))
        for reward in (0.1, 0.25)
    )
    one, other = _both(runner, model, changed, rounds)
    expected = other.table.copy()
    expected[:, 0] = one.table[:, 0]
    if (entry := _differs(runner, other, expected)) is None:
        return None
    text = (
        f"{runner.name(entry)} is {other.table[entry]:.6g} {other.counted(entry)}, but "
        f"{expected[entry]:.6g} if state 1 pays 0.1 and not 0.25. It gives weight to a next state "
        "that never followed, as smoothed counts do."
    )
    return wrong_entry(runner, other, entry, "backup", text, expected[entry])


def _both(runner: Runner, model: Model, changed: Model, rounds: int) -> tuple[Trace, Trace]:
    trial = runner.trial(model, 1, seed=runner.new_seed())
    trial = replace(trial, episodes=rounds * len(model.starts) + 1)
    return runner.run(trial), runner.run(replace(trial, model=changed))


def _differs(runner: Runner, trace: Trace, expected: np.ndarray) -> tuple[int, int, int] | None:
    """The entry that is furthest from what is expected, at the last step at which any is off."""
    off = ~np.isclose(trace.table, expected, rtol=runner.error, atol=runner.error * len(expected))
    if not off.any():
        return None
    step = int(np.flatnonzero(off.any(axis=(1, 2)))[-1])
    distance = np.where(off[step], np.abs(trace.table[step] - expected[step]), 0)
    state, action = np.unravel_index(distance.argmax(), distance.shape)
    return step, int(state), int(action)
