"""What an agent did in a trial, and the runner that finds it out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.play import Game, Played, Refused, Trial, decoded, encoded
from exact_ucrl.auditing.agents.program import ProgramAgent
from exact_ucrl.auditing.process.answers import Reply, is_missing_code
from exact_ucrl.auditing.process.subject import Command
from exact_ucrl.auditing.process.worker import Pipe, Worker
from exact_ucrl.core.errors import InputError

USUAL_DELTA = 0.05
_empty = partial(np.zeros, 0)


@dataclass(frozen=True, eq=False)
class Trace:
    """One run. `steps[t]` is (state, action, reward, next state).

    `q[t]` is the agent's q[h, state] just after step t's `act`, or +inf if it showed none. With no
    horizon it is q[state], and `gains[t]` is its gain likewise. On a scripted model `q` is empty,
    and `table` is the whole q[h, s, a] as it stood when the last episode began.
    """

    trial: Trial
    steps: np.ndarray = field(default_factory=_empty)
    q: np.ndarray = field(default_factory=_empty)
    gains: list[float | None] = field(default_factory=list)
    table: np.ndarray = field(default_factory=_empty)

    def continued(self, played: Played) -> "Trace":
        model = self.trial.model
        row = (model.horizon, model.actions) if self.trial.columns else (model.actions,)
        return Trace(
            self.trial,
            np.append(self.steps, played.steps).reshape(-1, 4),
            np.append(self.q, played.q).reshape(-1, *row),
            self.gains + played.gains,
            np.reshape(played.table, (-1, model.horizon, model.actions)).swapaxes(0, 1),
        )

    @property
    def has_rows(self) -> bool:
        return self.q.ndim == 2 and len(self.q) > 0

    @cached_property
    def states(self) -> np.ndarray:
        return self.steps[:, 0].astype(int)

    @cached_property
    def actions(self) -> np.ndarray:
        return self.steps[:, 1].astype(int)

    @cached_property
    def stages(self) -> np.ndarray:
        """The step h within its episode."""
        return np.arange(len(self.steps)) % self.trial.model.horizon

    @property
    def last_start(self) -> int:
        """The first step of the last episode."""
        return len(self.steps) - 1 - int(self.stages[-1])

    def visits(self, before: int) -> np.ndarray:
        """The counts [h, s, a] of the steps before that one."""
        counts = np.zeros(self.trial.model.q.shape, int)
        np.add.at(counts, (self.stages[:before], self.states[:before], self.actions[:before]), 1)
        return counts

    @cached_property
    def accuracy(self) -> np.ndarray:
        """What a plan with no horizon may be off by: 1/√t for the step t at which it was made.

        That is when the gain last changed, but no earlier than a quarter of the steps so far.
        """
        t, gains = 1 + np.arange(len(self.steps)), np.array(self.gains, float)
        changed = np.maximum.accumulate(t * (np.abs(np.diff(gains, prepend=np.nan)) > 0))
        return np.maximum(changed, t / 4) ** -0.5

    @cached_property
    def first_values(self) -> np.ndarray:
        """The agent's bound on v* at the start of each episode, or on the gain; elsewhere +inf."""
        if self.trial.model.endless:
            return np.array([np.inf if g is None else g for g in self.gains]) + self.accuracy
        return np.where(self.stages == 0, self.q.max(axis=1), np.inf)

    @cached_property
    def optimal(self) -> np.ndarray:
        """q*[h, state] at each step."""
        return self.trial.model.q[self.stages, self.states]

    def moment(self, step: int) -> str:
        if self.trial.model.endless:
            return f"at step {step + 1:,}"
        episode, stage = divmod(step, self.trial.model.horizon)
        return f"at step {stage} of episode {episode + 1:,}"

    def counted(self, entry: tuple[int, ...], before: int | None = None) -> str:
        """An entry's visits in words, before a step or else before the last episode."""
        steps = self.steps[: self.last_start if before is None else before]
        steps = steps[entry[0] :: self.trial.model.horizon]
        reached = Counter(steps[(steps[:, :2] == entry[1:]).all(axis=1), 3].astype(int).tolist())
        if not (visits := reached.total()):
            return "before any visit"
        if len(reached) == 1:
            where = f"to state {min(reached)}"
        elif len(reached) > 3:
            where = f"to {len(reached)} states"
        else:
            where = ", ".join(f"{times:,} to state {s}" for s, times in sorted(reached.items()))
        return f"after {visits:,} {'visit' if visits == 1 else 'visits'} ({where})"

    def entry(self, step: int) -> tuple[int, ...]:
        """The index in q of that step's row."""
        state = int(self.states[step])
        return (state,) if self.trial.model.endless else (int(self.stages[step]), state)


@dataclass
class Trouble(Exception):
    """A run could not go on after the steps of `trace`, in `state`. A hang leaves no steps."""

    check: str
    detail: str
    trace: Trace
    state: int | None = None
    made: bool = True  # whether `make` had returned


@dataclass
class Runner:
    """Runs trials, and shows each piece of a run to `watch`.

    `error` is the rounding allowed in q, for each step of the horizon. If the agent is `endless`,
    every model loses its horizon. The fields after `watch` hold what the runs have shown so far.
    """

    worker: Worker
    rng: np.random.Generator
    deltas: tuple[float, ...]
    rewards: str
    effort: int
    error: float
    endless: bool
    watch: Callable[[Trace, int], None] = lambda trace, new_steps: None
    steps: int = 0
    shows: str | None = None  # "q" or "values"
    shows_gain: bool = False
    own_actions_only: bool = False

    def trial(self, model: Model, episodes: int, **options: Any) -> Trial:
        if self.endless and not model.endless:
            model, episodes = model.without_horizon(), episodes * (model.horizon + 1)
        usual = Trial(model, episodes * self.effort, self.deltas[0], self.rewards)
        return replace(usual, **options)

    def scripted(self, model: Model, share: float, episodes: int, **options: Any) -> Trial:
        """The coin's successes are that share of its draws, and evenly spread."""
        trial = self.trial(model.with_success(share), episodes, **options)
        successes = np.floor(share * np.arange(trial.episodes + 1) + 1e-9)
        return replace(trial, draws=np.diff(successes) > 0)

    def new_seed(self) -> int:
        return int(self.rng.integers(2**31))

    def name(self, entry: Sequence[int]) -> str:
        """An entry or a row of q, as the agent knows it."""
        if self.shows == "values":
            return f"values{[int(index) for index in entry[:2]]}"
        return f"q{[int(index) for index in entry]}"

    def run(self, trial: Trial, whole: bool = True) -> Trace:
        """Unless the `whole` run is needed, a loop may end after its own number of episodes."""
        length = min(trial.length or trial.episodes, trial.episodes)
        return next(self.run_on(trial, [length], whole))

    def run_on(self, trial: Trial, lengths: Iterable[int], whole: bool = True) -> Iterator[Trace]:
        """One run, as it stands after each of these numbers of episodes. Another run ends it."""
        seeds: dict[str, Any] = {
            name: self.new_seed() for name in ("seed", "noise") if getattr(trial, name) is None
        }
        trace = Trace(replace(trial, **seeds))
        new: Trial | None = trace.trial
        for episodes in lengths:
            reply = self.worker.converse(partial(self._play, new, episodes))
            if reply.trouble:
                raise Trouble(reply.trouble, reply.detail, Trace(trace.trial))
            played: Played = reply.answer
            trace, new, trouble = trace.continued(played), None, played.trouble
            self.steps += (new_steps := len(played.steps) // 4)
            self.shows, self.own_actions_only = played.shows or self.shows, played.own_actions_only
            self.shows_gain |= any(gain is not None for gain in played.gains)
            if trouble == "input" or (trouble == "exception" and is_missing_code(played.detail)):
                raise InputError(played.detail)
            if trouble and (trouble != "ended" or whole or not len(trace.steps)):
                raise Trouble(trouble, played.detail, trace, played.state, played.made)
            if trace.has_rows:
                self._refuse_nan(trace)
            self.watch(trace, new_steps)
            yield trace

    def _play(self, new: Trial | None, episodes: int, pipe: Pipe) -> Reply:
        if isinstance(self.worker.subject, Command):
            if new:
                self._game = Game(partial(ProgramAgent, pipe), new, lambda: None, Refused)
            return Reply(self._game.play(episodes))
        pipe.write(encoded((new, episodes)).encode() + b"\n")
        return Reply(decoded(pipe.read(1 << 31)))

    def _refuse_nan(self, trace: Trace) -> None:
        in_q = np.isnan(trace.q).any(axis=1)
        if (broken := in_q | np.isnan(trace.first_values)).any():
            step = int(broken.argmax())
            entry = (*trace.entry(step), int(np.isnan(trace.q[step]).argmax()))
            text = f"{self.name(entry)} is NaN" if in_q[step] else "its gain is NaN"
            if not self.endless:
                text += f" {trace.counted(entry, step)}"
            before = Trace(trace.trial, trace.steps[:step])
            raise Trouble("nan", text, before, int(trace.states[step]))
