"""A reading of an agent's whole q, and the wrong backups that may explain it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.runs import Trace


@dataclass(frozen=True, eq=False)
class Reading:
    """q and the visits, by [h, s, a]. Unless `each_action` has its own q and an equal count, q is
    the state's value, and is read as the entry of its best action."""

    model: Model
    q: np.ndarray
    visits: np.ndarray
    each_action: bool
    error: float

    @classmethod
    def of(cls, trace: Trace, shows_q: bool, error: float) -> Self:
        model, q = trace.trial.model, np.nan_to_num(trace.table, nan=np.inf).clip(-1e30, 1e30)
        each_action = shows_q and bool(model.fed)
        if not each_action:
            q = np.broadcast_to(q.max(axis=2, keepdims=True), q.shape)
        return cls(model, q, trace.visits(trace.last_start), each_action, error)

    @cached_property
    def steps_left(self) -> np.ndarray:
        return np.arange(len(self.q), 0, -1)[:, None, None]

    @cached_property
    def next_q(self) -> np.ndarray:
        """q[h + 1] for each h, clipped."""
        return np.concatenate([np.minimum(self.q, self.steps_left)[1:], 0 * self.q[:1]])

    @cached_property
    def next_values(self) -> np.ndarray:
        return self.next_q.max(axis=2)

    def mean(self, values: np.ndarray, transitions: np.ndarray | None = None) -> np.ndarray:
        """Of values[h, s'] under each row."""
        rows = self.model.transitions if transitions is None else transitions
        return np.einsum("sat,ht->hsa", rows, values)

    @cached_property
    def future(self) -> np.ndarray:
        return self.mean(self.next_values)

    @cached_property
    def backup(self) -> np.ndarray:
        return self.model.rewards + self.future

    @cached_property
    def peers(self) -> np.ndarray:
        met = np.broadcast_to(self.visits.any(axis=2, keepdims=True), self.q.shape)
        if self.each_action:
            return met
        return met & (self.backup.argmax(axis=2)[..., None] == np.arange(self.q.shape[2]))

    @cached_property
    def below_clip(self) -> np.ndarray:
        return self.q < self.steps_left - self.error

    def readable(self, step: int) -> bool:
        """Agents clip q or its maximum, at H or at H − h. Below H − h none of that matters."""
        return bool((self.below_clip | ~self.peers)[step:].all())

    def at_clip(self) -> tuple[int, int, int]:
        """The first entry that is not below its clip, at the last step that has one."""
        entries = np.argwhere(self.peers & ~self.below_clip)
        later, state, action = entries[entries[:, 0].argmax()].tolist()
        return later, state, action

    def in_words(self, entry: tuple[int, int, int]) -> str:
        reward = f"the reward {self.model.rewards[entry[1:]]:.4g}"
        if entry[0] == len(self.q) - 1:
            return f"{reward} of the last step"
        return f"{reward} plus the mean next value {self.future[entry]:.4g}"


Backup = Callable[[Reading], np.ndarray]


@dataclass(frozen=True)
class Mistake:
    """`shrinks` says that it lowers q most where every reward is 1 and the horizon is long."""

    text: str
    backup: Backup
    shrinks: bool = False


def _wrong_rewards(reading: Reading) -> Iterator[tuple[str, np.ndarray]]:
    rewards, rows = reading.model.rewards, reading.model.transitions
    yield "It ignores the reward", 0 * rewards
    yield "It subtracts the reward", -rewards
    yield "It counts the reward twice", 2 * rewards
    yield "It takes the next state's reward", np.einsum("sat,ta->sa", rows, rewards)
    yield "It takes the reward of a state's best action for all", rewards.max(axis=1)[:, None]
    for action in range(rewards.shape[1]):
        yield f"It takes the reward of action {action} for all actions", rewards[:, [action]]
    for state in range(len(rewards)):
        yield f"It takes the reward of state {state} for all states", rewards[[state]]


def _wrong_futures(reading: Reading) -> Iterator[tuple[str, np.ndarray]]:
    rows, ahead, values = reading.model.transitions, reading.next_q, reading.next_values
    mean, best = reading.mean, "where the best belongs"
    yield "It ignores the next state", 0 * ahead
    yield "It takes the value of the current state, where the next belongs", values[..., None]
    yield "It subtracts the next value", -reading.future
    yield "It counts the next value twice", 2 * reading.future
    yield "It takes the next value from step h, where h + 1 belongs", mean(reading.q.max(axis=2))
    for step in range(len(ahead)):
        fixed = np.broadcast_to(reading.q[step].max(axis=1), values.shape)
        yield f"It takes the next value from step {step}, where h + 1 belongs", mean(fixed)
    yield f"It backs up the next state's worst action, {best}", mean(ahead.min(axis=2))
    yield f"It backs up the sum over the next state's actions, {best}", mean(ahead.sum(axis=2))
    yield f"It backs up the mean over the next state's actions, {best}", mean(ahead.mean(axis=2))
    yield (
        f"It backs up the same action in the next state, {best}",
        np.einsum("sat,hta->hsa", rows, ahead),
    )
    for action in range(rows.shape[1]):
        yield f"It backs up the next state's action {action}, {best}", mean(ahead[..., action])
        yield f"It takes the next states of action {action} for all", reading.future[..., [action]]
    for state in range(len(rows)):
        yield f"It takes the next states of state {state} for all", reading.future[:, [state]]
    yield "It swaps the state and the next state", mean(values, rows.transpose(2, 1, 0))
    for text, kept in (
        ("It keeps only the most frequent next state", rows >= rows.max(axis=2, keepdims=True)),
        ("It drops the rarest next state", rows > np.where(rows > 0, rows, 1).min()),
    ):
        total = (rows * kept).sum(axis=2, keepdims=True)
        yield text, mean(values, rows * kept / np.where(total > 0, total, 1))


def _factor(reading: Reading, step: int, part: np.ndarray) -> float:
    """By how much a part of the backup must be multiplied, to leave the least spread."""
    peers = reading.peers[step]
    part = part[step][peers]
    bonuses, centred = (reading.q - reading.backup)[step][peers], part - part.mean()
    return 1 + float(centred @ bonuses / (centred @ centred)) if centred.any() else 1


def _candidates(last: Reading, step: int) -> Iterator[Mistake]:
    def with_rewards(rewards: np.ndarray, reading: Reading) -> np.ndarray:
        return rewards + reading.future

    def with_future(text: str, reading: Reading) -> np.ndarray:
        future = next(future for name, future in _wrong_futures(reading) if name == text)
        return np.broadcast_to(reading.model.rewards + future, reading.q.shape)

    def scaled(part: Backup, reading: Reading) -> np.ndarray:
        return reading.backup + (_factor(reading, step, part(reading)) - 1) * part(reading)

    for text, rewards in _wrong_rewards(last):
        yield Mistake(text, partial(with_rewards, rewards))
    for text, _ in _wrong_futures(last):
        yield Mistake(text, partial(with_future, text))
    parts: dict[str, Backup] = {
        "the reward": lambda reading: np.broadcast_to(reading.model.rewards, reading.q.shape),
        "the next value": lambda reading: reading.future,
    }
    for name, part in parts.items():
        if len(np.unique(part(last)[step][last.peers[step]])) > 2:  # some factor fits any two
            factor = _factor(last, step, part(last))
            text = f"It multiplies {name} by {factor:.3g}"
            yield Mistake(text, partial(scaled, part), shrinks=0 < factor < 1)


def find(last: Reading, step: int, explains: Callable[[Backup], bool]) -> Mistake | None:
    """Of the mistakes that explain the readings of a step, the first that fits the last best."""

    def misfit(mistake: Mistake) -> float:
        spread = np.ptp((last.q - mistake.backup(last))[step][last.peers[step]])
        return max(float(spread), last.error)

    fitting = [mistake for mistake in _candidates(last, step) if explains(mistake.backup)]
    return min(fitting, key=misfit, default=None)
