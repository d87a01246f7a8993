"""Is the backup right, whatever the bonus?

A bonus of the theory's size hides a wrong backup for millions of steps, so look where it cancels.
The implied bonus of an entry is

    b = q[h, s, a] − r(s, a) − P(s, a)·max q[h + 1].

Peers are entries of one step with the same count and the same variance. Their outcomes are scripted
at the exact frequencies, so a sound b is equal among them, or its spread falls as the count grows.
A wrong backup leaves a spread that stays. That withholds "valid" and convicts nobody, since no
agent promises anything about a history that was made for it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from exact_ucrl.auditing.agents import mistakes
from exact_ucrl.auditing.agents.mistakes import Reading
from exact_ucrl.auditing.agents.models import Model, scripted
from exact_ucrl.auditing.agents.runs import Runner, Trace
from exact_ucrl.auditing.agents.witness import Finding, found_at

FALL = 0.8  # at most, when the count doubles: a bonus of order 1/√n falls to 0.71
FIRST_READING = 64  # rounds; a round plays each of a model's starts once
LONGEST_WAIT = 2**16  # rounds, for the q of one pair to leave its clip
PATIENCE = 32  # for any other trial, as a multiple of what that took


@dataclass(frozen=True)
class Peers:
    """A row of the table of trials. It lasts at least `rounds`, and a fault that shows in it, and
    in no earlier row, `lies` where that sentence says."""

    model: Model
    rounds: int
    lies: str


def evenly(counts: dict[int, int]) -> list[int]:
    """Each state twice as often as its count, evenly spread, and the same backwards. An agent that
    weighs late visits more, as Q-learning does, then meets the exact frequencies too."""
    places = sorted(((k + 0.5) / count, s) for s, count in counts.items() for k in range(count))
    return [state for _, state in places + places[::-1]]


def _one_pair() -> Peers:
    """An entry with no peer is compared with 0: its bonus must vanish, at large counts too."""
    model = scripted("one-pair", [[[0]], [[1]]], [[0], [0.125]], 2, starts=(1,))
    return Peers(model, 4096, "in its counts, its bonus or the value after the last step")


def _fed_actions() -> Peers:
    """Every pair goes to states 0 and 2 with (¾, ¼) or (¼, ¾), and state 1 is never reached."""
    low, high = evenly({0: 3, 2: 1}), evenly({0: 1, 2: 3})
    successors = [[high, low], [[1], [1]], [low, high]]
    rewards = [[0.11, 0.02], [0, 0], [0.17, 0.37]]
    model = scripted("fed-actions", successors, rewards, 2, (0, 2, 0, 2), fed=[[0, 1]] * 3)
    return Peers(model, 256, "in how it uses the state, the action or the next state")


def _own_actions() -> Peers:
    """For an agent that cannot be fed. States 0 and 1 lead to 2 and 3. In each of the four, the
    worse action loses 0.15, so the agent's own counts are equal among the better ones."""
    successors = [[[2], [3]], [[2], [3]], [[2], [2]], [[3], [3]]]
    rewards = [[0.41, 0.04], [0.09, 0.02], [0, 0.15], [0.37, 0.22]]
    model = scripted("own-actions", successors, rewards, 2, (0, 1, 0, 1))
    return Peers(model, 256, "in how it uses the action")


def _ring() -> Peers:
    """Three steps, so that the next step is not the last."""
    model = scripted("ring", [[[2]], [[0]], [[1]]], [[0.13], [0.35], [0.02]], 3, (0, 1, 2))
    return Peers(model, 256, "in how it uses the step, the state or the next state")


def _wide_rows() -> Peers:
    """Two rows that mirror each other, over eight evenly spaced values; one chance is 1/128."""
    counts, ends = (1, 4, 8, 12, 20, 24, 28, 31), range(2, 10)
    rows = [evenly(dict(zip(ends, shares, strict=True))) for shares in (counts, counts[::-1])]
    successors = [[row] for row in rows] + [[[state]] for state in ends]
    rewards = [[0.03], [0.11]] + [[0.05 * k] for k in range(8)]
    model = scripted("wide-rows", successors, rewards, 2, (0, 1) * 4)
    return Peers(model, 256, "in how it counts next states: many, rare, or met at the last step")


def _streaks() -> Peers:
    """Two fair coins, of which one falls in streaks."""
    successors = [[[3] * 48 + [2] * 48], [[3, 2, 2, 3]], [[2]], [[3]]]
    model = scripted("streaks", successors, [[0.11], [0.03], [0], [0.4]], 2, (0, 1) * 3)
    return Peers(model, 1024, "in how it weighs old visits against new: a buffer, or a fixed rate")


def table_of_trials(own_actions_only: bool) -> list[Peers]:
    if own_actions_only:
        return [_one_pair(), _ring(), _wide_rows(), _own_actions(), _streaks()]
    return [_one_pair(), _fed_actions(), _ring(), _wide_rows(), _streaks()]


class PeerCheck:
    """`rounds_to_read` has, by trial, the rounds after which all of q was below its clip."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.rounds_to_read: dict[str, int] = {}

    def findings(self) -> Iterator[Finding]:
        """After a q that stays at its clip, no later trial could be read."""
        runner, limit = self._runner, LONGEST_WAIT * self._runner.effort
        for peers in table_of_trials(runner.own_actions_only):
            if finding := self._judge(peers, limit):
                yield finding
            if peers.model.name not in self.rounds_to_read:
                return
            limit = max(PATIENCE * self.rounds_to_read["one-pair"], 4096 * runner.effort)

    def _judge(self, peers: Peers, limit: int) -> Finding | None:
        """Double the counts until every step is settled or one is at fault, or up to the limit. A
        q that has left its clip by then gets the two more doublings that show a fall."""
        runner, model = self._runner, peers.model
        error, round_length = runner.error * model.horizon, len(model.starts)
        doublings = [FIRST_READING * 2**k for k in range((4 * limit // FIRST_READING).bit_length())]
        lengths = [rounds * round_length + 1 for rounds in doublings]
        trial = replace(runner.trial(model, 1), episodes=lengths[-1])
        readings: list[Reading] = []
        for rounds, trace in zip(doublings, runner.run_on(trial, lengths), strict=True):
            readings.append(reading := Reading.of(trace, runner.shows == "q", error))
            if reading.readable(0):
                self.rounds_to_read.setdefault(model.name, rounds)
            open_steps = [
                step
                for step in reversed(range(model.horizon))
                if not _settled(_spreads(readings, step), error)
            ]
            if rounds < peers.rounds:
                continue
            if not open_steps:
                return None
            step = open_steps[0]
            if reading.readable(step):
                fall_can_show = not np.isnan(_spreads(readings, step)).any()
                if _stays(readings, step) or (rounds >= limit and fall_can_show):
                    break
            elif rounds >= limit or _grows(readings, reading.at_clip()):
                break
        if reading.readable(step):
            return self._spread(peers, trace, readings, step, error)
        return self._stuck(peers, trace, readings, reading.at_clip())

    def _stuck(
        self, peers: Peers, trace: Trace, readings: list[Reading], entry: tuple[int, int, int]
    ) -> Finding:
        last, lies = readings[-1], peers.lies
        if entry[0] < len(last.q) - 1:
            lies = "in the next value that it reads, since the later steps are right"
        if _grows(readings, entry):
            advice = f"It grows with the visits: look for a fault {lies}."
        elif self.rounds_to_read:
            advice = f"It does fall on simpler models: look for a fault {lies}."
        else:
            advice = f"Very large constants need more --effort; otherwise look for a fault {lies}."
        text = (
            f"{self._runner.name(entry)} is still {last.q[entry]:.4g} {trace.counted(entry)}, "
            f"where its backup gives {last.in_words(entry)}. {advice}"
        )
        return found_at(self._runner, trace, entry, "learning", text, last.backup[entry])

    def _spread(
        self, peers: Peers, trace: Trace, readings: list[Reading], step: int, error: float
    ) -> Finding:
        def explains(backup: Callable[[Reading], np.ndarray]) -> bool:
            """With this backup in place of the right one, would the agent have passed?"""
            return _settled(_spreads(readings, step, backup), error)

        last, name = readings[-1], self._runner.name
        entries = [(step, int(s), int(a)) for s, a in np.argwhere(last.peers[step])]
        bonus = last.q - last.backup
        if len(entries) > 1 and (mistake := mistakes.find(last, step, explains)):
            theirs = mistake.backup(last)
            entry = max(entries, key=lambda entry: abs(theirs[entry] - last.backup[entry]))
            expected = last.backup[entry] + last.q[entry] - theirs[entry]
            text = (
                f"{name(entry)} is {last.q[entry]:.4g} {trace.counted(entry)}, where its backup "
                f"gives {last.in_words(entry)}, and its bonus makes that {expected:.4g}. "
                f"{mistake.text}."
            )
            return found_at(self._runner, trace, entry, "backup", text, expected, mistake)
        middle = np.median([bonus[entry] for entry in entries])
        nearest, *others = sorted(entries, key=lambda entry: abs(bonus[entry] - middle))
        entry = others[-1] if others else nearest
        compared = f", but its peer {name(nearest)} has {bonus[nearest]:.4g}" if others else ""
        text = (
            f"{name(entry)} is {last.q[entry]:.4g} {trace.counted(entry)}, where its backup gives "
            f"{last.in_words(entry)}. That leaves a bonus of {bonus[entry]:.4g}{compared}, and "
            f"more visits do not close the gap. Look for a fault {peers.lies}."
        )
        expected = last.backup[entry] + (bonus[nearest] if others else 0)
        return found_at(self._runner, trace, entry, "backup", text, expected)


def _spreads(
    readings: Sequence[Reading],
    step: int,
    backup: Callable[[Reading], np.ndarray] = lambda reading: reading.backup,
) -> list[float]:
    """Of the implied bonuses at one step, in the last three readings; NaN at the clip."""
    spreads = []
    for reading in readings[-3:]:
        bonuses = (reading.q - backup(reading))[step][reading.peers[step]]
        spread = np.ptp(bonuses) if len(bonuses) > 1 else abs(bonuses[0])
        spreads.append(float(spread) if reading.readable(step) else np.nan)
    return [np.nan] * (3 - len(spreads)) + spreads


def _settled(spreads: Sequence[float], error: float) -> bool:
    first, second, last = spreads
    return last <= error or (last <= FALL * second and last <= FALL**2 * first)


def _stays(readings: Sequence[Reading], step: int) -> bool:
    """Has the spread stayed over two doublings, so that the run need not go on to its limit?

    It must be more than a few visits could make, and q must be moving or too low: a confidence set
    that is still the whole simplex gives a spread that stays, and a high q that does too.
    """
    spreads, last = _spreads(readings, step), readings[-1]
    if not all(after > FALL * before for before, after in pairwise(spreads)):
        return False
    peers = last.peers[step]
    moving = all((old.q != new.q)[step][peers].any() for old, new in pairwise(readings[-3:]))
    too_low = (last.q < last.backup)[step][peers].all()
    return (moving or too_low) and spreads[-1] * last.visits[step][peers].min() > len(last.q) + 1


def _grows(readings: Sequence[Reading], entry: tuple[int, int, int]) -> bool:
    """No bonus grows with the count."""
    return all(old.q[entry] < new.q[entry] for old, new in pairwise(readings[-3:]))
