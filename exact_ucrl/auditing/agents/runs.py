"""A trial, what an agent did in it, and the runner that goes from one to the other."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.play import Refused, Request, play
from exact_ucrl.auditing.agents.program import ProgramAgent
from exact_ucrl.auditing.functions.kinds import Rng
from exact_ucrl.auditing.process.answers import Reply
from exact_ucrl.auditing.process.subject import Command
from exact_ucrl.auditing.process.worker import Pipe, Worker

USUAL_DELTA = 0.05


@dataclass(frozen=True, eq=False)
class Trial:
    """The agent is told of `episodes`, and plays `length` of them, or all.

    `rewards` is "known", or else the table is hidden and they are "deterministic" or "random".
    The model's coin gives the `draws` first. The run stops at the first q below q* by more than
    `margin`, and in the state `goal`, if these are given.
    """

    model: Model
    episodes: int
    delta: float
    rewards: str
    draws: Sequence[bool] | np.ndarray = ()
    length: int | None = None
    margin: float | None = None
    goal: int | None = None
    seed: int | None = None  # the agent's; a new one if None
    noise: int | None = None  # the model's; likewise

    @property
    def problem(self) -> dict[str, Any]:
        model = self.model
        states, actions = model.rewards.shape[-2:]
        return {
            "states": states,
            "actions": actions,
            "horizon": None if model.endless else model.horizon,
            "episodes": None if model.endless else self.episodes,
            "delta": self.delta,
            "seed": self.seed,
            "rewards": model.rewards.tolist() if self.rewards == "known" else None,
            "staged": model.staged,
            "ends": [state == model.end for state in range(states)],
        }

    def request(self, columns: bool) -> Request:
        model = self.model
        return {
            "problem": self.problem,
            "transitions": np.array(model.transitions, ndmin=4).tolist(),
            "means": np.array(model.rewards, ndmin=3).tolist(),
            "random_rewards": self.rewards == "random",
            "starts": model.starts,
            "length": min(self.length or self.episodes, self.episodes),
            "noise": self.noise,
            "coin": {
                "pairs": [list(pair) for pair in model.coin],
                "outcomes": model.outcomes,
                "draws": [int(draw) for draw in self.draws],
            },
            "floor": None if self.margin is None else (model.q - self.margin).tolist(),
            "goal": self.goal,
            "columns": columns,
        }


@dataclass(frozen=True, eq=False)
class Trace:
    """The steps of one run, as (state, action, reward, following).

    `rows[t]` is q[h, state] just after step t's `act`, or None if the agent showed none. With no
    horizon it is q[state], and `gains[t]` is the agent's gain likewise.
    """

    trial: Trial
    steps: list[Any]
    rows: list[Any]
    gains: Sequence[float | None] = ()

    @cached_property
    def states(self) -> np.ndarray:
        return np.array([step[0] for step in self.steps], int)

    @cached_property
    def actions(self) -> np.ndarray:
        return np.array([step[1] for step in self.steps], int)

    @cached_property
    def stages(self) -> np.ndarray:
        """The step h within its episode."""
        return np.arange(len(self.steps)) % self.trial.model.horizon

    @property
    def shows_q(self) -> bool:
        return any(self.rows)

    @property
    def shows_gain(self) -> bool:
        return any(gain is not None for gain in self.gains)

    @cached_property
    def q(self) -> np.ndarray:
        """`rows` as an array. Where the agent showed nothing it claims nothing: that is +inf."""
        nothing = [np.inf] * self.trial.model.rewards.shape[-1]
        return np.array([row or nothing for row in self.rows], float)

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

    def entry(self, step: int, action: int | None = None) -> str:
        stage = None if self.trial.model.endless else self.stages[step]
        return str([int(x) for x in (stage, self.states[step], action) if x is not None])


@dataclass
class Trouble(Exception):
    """A run could not go on after the steps of `trace`, in `state`. A hang leaves no steps."""

    check: str
    detail: str
    trace: Trace
    state: int | None


@dataclass
class Runner:
    """Runs trials, and shows each trace to `watch`. The other fields are the audit's options.

    `error` is the rounding allowed in q, for each step of the horizon. `also` holds the agent's
    further claims. If it is `endless`, every model loses its horizon.
    """

    worker: Worker
    rng: Rng
    deltas: tuple[float, ...]
    rewards: str
    effort: int
    error: float
    also: Sequence[str]
    endless: bool
    watch: Callable[[Trace], None] = field(default=lambda trace: None)
    steps: int = 0

    def trial(self, model: Model, episodes: int, **options: Any) -> Trial:
        if self.endless:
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

    def run(self, trial: Trial) -> Trace:
        seeds: dict[str, Any] = {
            name: self.new_seed() for name in ("seed", "noise") if getattr(trial, name) is None
        }
        trace = self._trace(replace(trial, **seeds), columns=False)
        self.steps += len(trace.steps)
        if (broken := np.isnan(trace.q).any(axis=1) | np.isnan(trace.first_values)).any():
            step = int(broken.argmax())
            shown = f"q{trace.entry(step)}" if np.isnan(trace.q[step]).any() else "its gain"
            before = replace(trace, steps=trace.steps[:step])
            raise Trouble("nan", f"{shown} holds NaN", before, trace.steps[step][0])
        self.watch(trace)
        return trace

    def columns(self, trial: Trial) -> Trace:
        """The same run again, with q[:, state] for each row."""
        return self._trace(trial, columns=True)

    def _trace(self, trial: Trial, columns: bool) -> Trace:
        request = trial.request(columns)

        def exchange(pipe: Pipe) -> Reply:
            if isinstance(self.worker.subject, Command):
                return Reply(play(ProgramAgent(pipe).make, request, lambda: None, Refused))
            pipe.write(json.dumps(request).encode() + b"\n")
            return Reply(pipe.read(1 << 31))

        reply = self.worker.converse(exchange)
        if reply.trouble:
            raise Trouble(reply.trouble, reply.detail, Trace(trial, [], []), None)
        result = reply.answer
        trace = Trace(trial, result["steps"], result["q"], result["gains"])
        if "trouble" in result:
            self.worker.stop()  # a program's replies may be out of step
            raise Trouble(result["trouble"], result["detail"], trace, result["state"])
        return trace
