"""Does the agent have the q of a built-in agent that sees the same steps?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.agents import models, trials
from exact_ucrl.auditing.agents.play import Trial, read_problem
from exact_ucrl.auditing.agents.runs import Runner, Trace
from exact_ucrl.auditing.agents.witness import Finding, finding_at, listed, undecided

PATIENCE = 20  # times as many episodes, if the built-in agent is still at its clip


@dataclass(frozen=True)
class BuiltIn:
    """The `make` of a built-in agent or its name. `hidden` is what it takes hidden rewards for."""

    agent: "str | eu.agents.Algorithm"
    hidden: str

    def __post_init__(self) -> None:
        # This refuses a wrong name here, and compiles the agent before any call is timed.
        model = models.path().without_horizon() if self.endless else models.path()
        agent = self.make(Trial(model, 10, 0.05, "known", seed=0))
        agent.observe(0, agent.act(0), 0.0, 1)
        agent.end_episode()

    @property
    def endless(self) -> bool:
        from exact_ucrl.agents.presets import is_endless  # which loads numba

        return is_endless(self.agent)

    def __call__(self, problem: Any) -> "eu.Agent":
        hidden = "deterministic" if self.hidden == "deterministic" else "random"
        return eu.Agent(problem, self.agent, rewards=hidden if problem.rewards is None else None)

    def make(self, trial: Trial) -> "eu.Agent":
        return self(read_problem(trial.problem))

    def __str__(self) -> str:
        return str(self.agent)


def is_built_in(make: object) -> bool:
    """Is it an object of `agents`, or a bare name?"""
    if isinstance(make, str):
        return ":" not in make and not make.endswith(".py")
    return make is not None and not callable(make) and isinstance(make, eu.agents.Algorithm)


def compare(runner: Runner, reference: BuiltIn, error: float) -> Finding | None:
    """The shortest history found on which they part. `error` is allowed for each step left."""
    shortest: Finding | None = None
    limit: int | None = None
    for trial in _trials(runner):
        length = None if limit is None else limit // trial.model.horizon + 1
        trace = runner.run(replace(trial, length=length))
        theirs = _replay(reference, trace)
        if (step := _parting(runner, trace, theirs, error)) is not None and (
            limit is None or step < limit
        ):
            shortest, limit = _finding(runner, reference, trace, theirs, step), step
    if shortest:
        return shortest
    # Two agents that both stay at their clip agree, whatever else they would do.
    model = models.small_rewards(2) if runner.shows else models.deadline()
    for episodes in (5000, 5000 * PATIENCE):
        trace = runner.run(runner.trial(model, episodes))
        theirs = _replay(reference, trace)
        if (step := _parting(runner, trace, theirs, error)) is not None:
            return _finding(runner, reference, trace, theirs, step)
        first = theirs[:: model.horizon].max(axis=1)
        if first[-len(first) // 8 :].max() < first[: len(first) // 8].max() - 0.01:
            return None
    text = f"the q of {reference} has not started to fall after {len(first):,} episodes"
    return undecided(runner, trace, "likeness", text, "--effort runs longer.")


def _trials(runner: Runner) -> Iterator[Trial]:
    for horizon in (2, 3):
        yield runner.trial(models.small_rewards(horizon), 1500)
    yield runner.trial(models.full_reward(3), 20)
    yield from trials.sampled_trials(runner)
    yield runner.trial(models.path(), 2500)
    yield runner.trial(models.deadline(), 2500, delta=runner.deltas[-1])
    for shape in ((3, 2, 2), (2, 3, 3)):
        model = models.random_model(runner.rng, *shape, draws=4)
        yield runner.trial(replace(model, rewards=model.rewards / 4), 3000)
    yield runner.trial(models.small_rewards(12), 500)


def _replay(reference: BuiltIn, trace: Trace) -> np.ndarray:
    """The built-in agent's q[h, state] at each step of the audited agent's run."""
    agent, horizon = reference.make(trace.trial), trace.trial.model.horizon
    rows = []
    for step, (state, action, reward, next_state) in enumerate(trace.steps.tolist()):
        agent.act(int(state))
        rows.append(agent.q[step % horizon, int(state)].tolist())
        agent.observe(int(state), int(action), reward, int(next_state))
        if step % horizon == horizon - 1:
            agent.end_episode()
    return np.array(rows)


def _parting(runner: Runner, trace: Trace, theirs: np.ndarray, error: float) -> int | None:
    allowed = error * trace.trial.model.horizon
    if runner.shows == "values":
        theirs = theirs.max(axis=1, keepdims=True)
    if runner.shows:
        parted = ~np.isclose(trace.q, theirs, rtol=error, atol=allowed).all(axis=1)
    else:
        parted = theirs[np.arange(len(theirs)), trace.actions] < theirs.max(axis=1) - allowed
    return int(parted.argmax()) if parted.any() else None


def _finding(
    runner: Runner, reference: BuiltIn, trace: Trace, theirs: np.ndarray, step: int
) -> Finding:
    row, ours, action = theirs[step], trace.q[step], int(trace.actions[step])
    if runner.shows:
        action = int((np.abs(ours - row) if runner.shows == "q" else row).argmax())
        entry = (*trace.entry(step), action)
        text = (
            f"{runner.name(entry)} is {ours[action]:.10g} {trace.counted(entry, step)}, where "
            f"{reference} has {row[action]:.10g}"
        )
    else:
        text = (
            f"action {action} is taken in state {trace.states[step]}, where {reference} has "
            f"{runner.name(trace.entry(step))} = {listed(row, 10)}"
        )
    return finding_at(
        runner,
        trace,
        step,
        "likeness",
        f"{trace.moment(step)}, {text}",
        "valid",
        f"It parts from {reference}: {text}.",
        beside=(str(reference), row.tolist()),
        expected=row.tolist(),
        received=ours.tolist() if runner.shows else action,
        evidence=("This is the shortest history found on which they part.",),
    )
