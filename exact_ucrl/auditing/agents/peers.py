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
from exact_ucrl.auditing.agents.mistakes import Entry, Mistake, Reading
from exact_ucrl.auditing.agents.models import Model, scripted
from exact_ucrl.auditing.agents.runs import Runner, Trace
from exact_ucrl.auditing.agents.witness import Finding, wrong_entry

FALL = 0.8  # at most, when the count doubles: a bonus of order 1/√n falls to 0.71
FIRST_READING = 64  # rounds; a round plays each of a model's starts once
LONGEST_WAIT = 2**16  # rounds, for q to leave its clip
PATIENCE = 32  # the wait after the first trial, as a multiple of what that one took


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
    successors = [[[1] * 48 + [0] * 48], [[1, 0, 0, 1]]]
    model = scripted("streaks", successors, [[0.02], [0.4]], 2, (0, 1) * 3)
    return Peers(model, 1024, "in how it weighs old visits against new: a buffer, or a fixed rate")


def table_of_trials(own_actions_only: bool) -> list[Peers]:
    if own_actions_only:
        return [_one_pair(), _ring(), _streaks(), _wide_rows(), _own_actions()]
    return [_one_pair(), _fed_actions(), _ring(), _streaks(), _wide_rows()]


@dataclass(frozen=True)
class Result:
    """A trial's readings, at counts that double, and the last step that is at fault, if any is."""

    peers: Peers
    trace: Trace
    readings: list[Reading]
    faulty: int | None

    @property
    def stuck(self) -> bool:
        return self.faulty is not None and not self.readings[-1].readable(self.faulty)

    def fits(self, mistake: Mistake) -> bool:
        """With that backup in place of the right one, would these readings have passed?"""
        if self.faulty is not None:  # a spread can fall with the bonus, and still be a poor fit
            left = _spreads(self.readings, self.faulty, mistake.backup)[-1]
            if left > _spreads(self.readings, self.faulty)[-1] / 2:
                return False
        steps = range(self.faulty or 0, self.peers.model.horizon)
        return all(_settled(self.readings, step, mistake.backup) for step in steps)


class PeerCheck:
    """`rounds_to_read` has, by trial, the rounds after which all of q was below its clip."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.rounds_to_read: dict[str, int] = {}

    @property
    def _wait(self) -> int:
        """In rounds, at an effort of 1."""
        first = self.rounds_to_read.get("one-pair", LONGEST_WAIT)
        return min(max(PATIENCE * first, 4096), LONGEST_WAIT)

    def findings(self) -> Iterator[Finding]:
        """The first fault. The trials then go on until just one mistake fits all of them."""
        suspects, first = list(mistakes.KNOWN), None
        for peers in table_of_trials(self._runner.own_actions_only):
            result = self._run(peers)
            if result.faulty is not None and first is None:
                first = result
                yield self._stuck(result) if result.stuck else self._spread(result)
            if result.stuck:
                return
            suspects = list(filter(result.fits, suspects))
            if first and len(suspects) == 1 and peers.model.name != "one-pair":
                yield self._mistaken(first, suspects[0])
                return
            if result.faulty is not None and not suspects:
                factors = mistakes.factors(result.readings[-1], result.faulty)
                if factor := next(filter(result.fits, factors), None):
                    yield self._mistaken(result, factor)
                    return
            if first and not suspects and peers.model.name == "ring":
                return  # no later trial can show a factor

    def _run(self, peers: Peers) -> Result:
        """Double the counts until every step is settled or one is at fault, or up to the limit. A
        q that has left its clip by then gets the two more doublings that show a fall."""
        runner, model, limit = self._runner, peers.model, self._wait * self._runner.effort
        doublings = [FIRST_READING * 2**k for k in range((4 * limit // FIRST_READING).bit_length())]
        lengths = [rounds * len(model.starts) + 1 for rounds in doublings]
        trial = replace(runner.trial(model, 1), episodes=lengths[-1])
        readings: list[Reading] = []
        for rounds, trace in zip(doublings, runner.run_on(trial, lengths), strict=True):
            reading = Reading.of(trace, runner.shows == "q", runner.error * model.horizon)
            readings.append(reading)
            if reading.readable(0):
                self.rounds_to_read.setdefault(model.name, rounds)
            unsettled = (h for h in range(model.horizon) if not _settled(readings, h))
            if rounds >= limit:  # the spread of an agent that seldom plans falls only erratically
                unsettled = (h for h in unsettled if not _within_a_streak(readings, h))
            step = max(unsettled, default=None)
            if rounds >= peers.rounds and (
                step is None or _is_final(readings, step, rounds >= limit)
            ):
                break
        return Result(peers, trace, readings, step)

    def _found(self, result: Result, entry: Entry, expected: float, ending: str) -> Finding:
        """The sentence that opens the report."""
        trace, last = result.trace, result.readings[-1]
        check, verb = ("learning", "is still") if result.stuck else ("backup", "is")
        shown = last.shown(entry)
        text = (
            f"{self._name(last, entry)} {verb} {trace.table[shown].max():.4g} "
            f"{trace.counted(entry)}, where its backup gives {last.in_words(entry)}{ending}"
        )
        return wrong_entry(self._runner, trace, shown, check, text, expected)

    def _name(self, reading: Reading, entry: Entry) -> str:
        name = self._runner.name(shown := reading.shown(entry))
        return f"max {name}" if len(shown) == 2 and self._runner.shows == "q" else name

    def _stuck(self, result: Result) -> Finding:
        last, lies = result.readings[-1], result.peers.lies
        entry = last.at_clip()
        if entry[0] < len(last.q) - 1 and not self.rounds_to_read:
            lies = "in the next value that it reads, since the last step is right"
        if _grows(result.readings):
            advice = f"It grows with the visits: look for a fault {lies}."
        elif self._wait < LONGEST_WAIT:
            advice = f"It does fall on simpler models: look for a fault {lies}."
        else:
            advice = f"Very large constants need more --effort; otherwise look for a fault {lies}."
        return self._found(result, entry, last.backup[entry], f". {advice}")

    def _spread(self, result: Result) -> Finding:
        last = result.readings[-1]
        entries, bonus = last.entries(result.faulty), last.bonuses(last.backup)
        middle = np.median([bonus[entry] for entry in entries])
        *others, entry = sorted(entries, key=lambda one: abs(bonus[one] - middle))
        right, peer = 0.0, ""
        if others:
            typical = sorted(others, key=lambda one: bonus[one])[len(others) // 2]
            right = bonus[typical]
            peer = f", but its peer {self._name(last, typical)} has {right:.4g}"
        ending = (
            f". That leaves a bonus of {bonus[entry]:.4g}{peer}, and more visits do not close the "
            f"gap. Look for a fault {result.peers.lies}."
        )
        return self._found(result, entry, last.backup[entry] + right, ending)

    def _mistaken(self, result: Result, mistake: Mistake) -> Finding:
        last = result.readings[-1]
        implied, true = last.bonuses(last.backup), last.bonuses(mistake.backup(last))
        entry = max(last.entries(result.faulty), key=lambda one: abs(implied[one] - true[one]))
        expected = last.backup[entry] + true[entry]
        ending = f", and its bonus makes that {expected:.4g}. {mistake.text}."
        return replace(self._found(result, entry, expected, ending), shrinks=mistake.shrinks)


def _spreads(
    readings: Sequence[Reading], step: int, backup: Callable[[Reading], np.ndarray] | None = None
) -> list[float]:
    """Of the implied bonuses at one step, in the last three readings; NaN at the clip."""
    spreads = [np.nan] * 3
    for reading in readings[-3:]:
        bonuses = reading.bonuses(backup(reading) if backup else reading.backup)[step]
        bonuses = bonuses[reading.peers[step]]
        spread = np.ptp(bonuses) if len(bonuses) > 1 else abs(bonuses[0])
        spreads.append(float(spread) if reading.readable(step) else np.nan)
    return spreads[-3:]


def _settled(
    readings: Sequence[Reading], step: int, backup: Callable[[Reading], np.ndarray] | None = None
) -> bool:
    first, second, last = _spreads(readings, step, backup)
    return last <= readings[-1].error or (last <= FALL * second and last <= FALL**2 * first)


def _is_final(readings: Sequence[Reading], step: int, at_limit: bool) -> bool:
    """Is there no use in going on, for a step that is not settled?

    Before the limit, the spread must have stayed over two doublings, and be more than a few visits
    or a streak could make. And q must be moving or too low: a confidence set that is still the
    whole simplex gives a spread that stays, and a high q that does too.
    """
    spreads, last = _spreads(readings, step), readings[-1]
    if not last.readable(step):
        return at_limit or _grows(readings)
    if at_limit:
        return not np.isnan(spreads).any()
    peers = last.peers[step]
    stays = all(after > FALL * before for before, after in pairwise(spreads))
    large = spreads[-1] * last.visits[step][peers].min() > len(last.q) + 1
    moving = all((old.q != new.q)[step][peers].any() for old, new in pairwise(readings[-3:]))
    too_low = (last.q < last.backup)[step][peers].all()
    return stays and large and (moving or too_low) and not _within_a_streak(readings, step)


def _within_a_streak(readings: Sequence[Reading], step: int) -> bool:
    return _spreads(readings, step)[-1] <= readings[-1].streak_worth(step)


def _grows(readings: Sequence[Reading]) -> bool:
    """Does an entry above the clip rise with its count, as no bonus does?"""
    entry = readings[-1].at_clip()
    return all(old.q[entry] < new.q[entry] for old, new in pairwise(readings[-3:]))
