"""A reading of an agent's whole q, and the wrong backups that may explain it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Self

import numpy as np

from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.runs import Trace

HUGE = 1e99  # in place of an entry that is not finite, so that sums with weight 0 leave it out

Entry = tuple[int, int, int]  # h, s, a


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
        model, q = trace.trial.model, np.nan_to_num(trace.table, nan=HUGE).clip(-HUGE, HUGE)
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

    def entries(self, step: int | None) -> list[Entry]:
        return [(h, s, a) for h, s, a in np.argwhere(self.peers).tolist() if h == step]

    def shown(self, entry: Entry) -> tuple[int, ...]:
        """The index of what was read: the entry, or the row whose best entry stands for it."""
        return entry if self.each_action or self.q.shape[2] == 1 else entry[:2]

    def bonuses(self, backup: np.ndarray) -> np.ndarray:
        """What q holds beyond that backup."""
        backup = np.broadcast_to(backup, self.q.shape)
        return self.q - (backup if self.each_action else backup.max(axis=2, keepdims=True))

    def at_clip(self) -> Entry:
        """The first entry that is not below its clip, at the last step that has one."""
        entries = np.argwhere(self.peers & ~self.below_clip)
        later, state, action = entries[entries[:, 0].argmax()].tolist()
        return later, state, action

    def streak_worth(self, step: int) -> float:
        """The most that one streak of outcomes adds to an entry, in a plan made in the middle."""
        rows = [row for by_action in self.model.successors for row in by_action if len(row) > 1]
        streak = max((len(list(same)) for row in rows for _, same in groupby(row)), default=0)
        reached = self.visits[step + 1 :][:1].any(axis=(0, 2))
        span = np.ptp(self.next_values[step][reached]) if reached.any() else 0
        return float(streak * span / max(self.visits[step][self.peers[step]].min(), 1))

    def in_words(self, entry: Entry) -> str:
        reward = f"the reward {self.model.rewards[entry[1:]]:.4g}"
        if entry[0] == len(self.q) - 1:
            return f"{reward} of the last step"
        return f"{reward} plus the mean next value {self.future[entry]:.4g}"


@dataclass(frozen=True)
class Mistake:
    """A wrong backup, and a sentence on it. `shrinks` says that it lowers q most where every reward
    is 1 and the horizon is long."""

    text: str
    backup: Callable[[Reading], np.ndarray]
    shrinks: bool = False


def _rewards(text: str, rewards: Callable[[Model], np.ndarray]) -> Mistake:
    return Mistake(text, lambda reading: rewards(reading.model) + reading.future)


def _future(text: str, future: Callable[[Reading], np.ndarray]) -> Mistake:
    return Mistake(text, lambda reading: reading.model.rewards + future(reading))


def _action(text: str, value: Callable[..., np.ndarray]) -> Mistake:
    return _future(
        f"It backs up {text}, where the best belongs",
        lambda reading: reading.mean(value(reading.next_q, axis=2)),
    )


def _without_the_rarest(reading: Reading) -> np.ndarray:
    rows = reading.model.transitions
    kept = rows * (rows >= 0.01)
    return reading.mean(reading.next_values, kept / kept.sum(axis=2, keepdims=True))


def _of_the_latest(reading: Reading) -> np.ndarray:
    latest = [[row[-1] for row in by_action] for by_action in reading.model.successors]
    return reading.next_values[:, latest]


def _after_the_next(reading: Reading) -> np.ndarray:
    return reading.mean(reading.future.max(axis=2))


def _from_the_first_step(reading: Reading) -> np.ndarray:
    return reading.mean(reading.q[:1].max(axis=2)) * (reading.steps_left > 1)


KNOWN = (
    _rewards("It ignores the reward", lambda model: 0 * model.rewards),
    _rewards("It subtracts the reward", lambda model: -model.rewards),
    _rewards("It counts the reward twice", lambda model: 2 * model.rewards),
    _rewards("It takes the reward of state 0 for all states", lambda model: model.rewards[:1]),
    _rewards("It takes the reward of action 0 for all actions", lambda model: model.rewards[:, :1]),
    _rewards(
        "It takes the reward of a state's best action for all actions",
        lambda model: model.rewards.max(axis=1, keepdims=True),
    ),
    _rewards(
        "It takes the reward of the next state, where the current belongs",
        lambda model: np.einsum("sat,ta->sa", model.transitions, model.rewards),
    ),
    _future("It ignores the next state", lambda reading: 0 * reading.future),
    _future(
        "It ignores the next state, and takes the value of the best",
        lambda reading: reading.next_values.max(axis=1)[:, None, None],
    ),
    _future("It subtracts the next value", lambda reading: -reading.future),
    _future("It counts the next value twice", lambda reading: 2 * reading.future),
    _future(
        "It takes the value of the current state, where the next belongs",
        lambda reading: reading.next_values[..., None],
    ),
    _future("It takes the value of the state after the next", _after_the_next),
    _future(
        "It takes the next value from step h, where h + 1 belongs",
        lambda reading: reading.mean(reading.q.max(axis=2)) * (reading.steps_left > 1),
    ),
    _future("It takes the next value from step 0, where h + 1 belongs", _from_the_first_step),
    _future("It takes the next states of state 0 for all", lambda reading: reading.future[:, :1]),
    _future(
        "It takes the next states of action 0 for all", lambda reading: reading.future[..., :1]
    ),
    _future(
        "It swaps the state and the next state",
        lambda reading: reading.mean(reading.next_values, reading.model.transitions.T),
    ),
    _future("It keeps only one next state, the latest or the most frequent", _of_the_latest),
    _future("It drops the rarest next states", _without_the_rarest),
    _future(
        "It backs up the same action in the next state, where the best belongs",
        lambda reading: np.einsum("sat,hta->hsa", reading.model.transitions, reading.next_q),
    ),
    _action("the next state's worst action", np.min),
    _action("the mean over the next state's actions", np.mean),
    _action("the sum over the next state's actions", np.sum),
    _action("the next state's action 0", partial(np.take, indices=0)),
    _action("the next state's last action", partial(np.take, indices=-1)),
)


def factors(last: Reading, step: int) -> Iterator[Mistake]:
    """A part of the backup, multiplied by whatever leaves the least spread at that step."""

    def scaled(part: Callable[[Reading], np.ndarray], reading: Reading) -> np.ndarray:
        return reading.backup + (factor(part, reading) - 1) * part(reading)

    def factor(part: Callable[[Reading], np.ndarray], reading: Reading) -> float:
        peers = reading.peers[step]
        bonuses, sizes = reading.bonuses(reading.backup)[step][peers], part(reading)[step][peers]
        sizes = sizes - sizes.mean()
        return 1 + float(sizes @ bonuses / (sizes @ sizes)) if sizes.any() else 1

    parts: dict[str, Callable[[Reading], np.ndarray]] = {
        "the reward": lambda reading: reading.backup - reading.future,
        "the next value": lambda reading: reading.future,
    }
    for name, part in parts.items():
        if len(np.unique(part(last)[step][last.peers[step]])) > 2:  # some factor fits any two
            times = round(factor(part, last), 3)
            text = f"It multiplies {name} by {times:g}" if times else f"It ignores {name}"
            yield Mistake(text, partial(scaled, part), shrinks=0 < times < 1)
