"""Does the agent learn?

No finite run can tell an agent that never learns from one whose constants are large. So slow
progress is only ever undecided. What is invalid is a trap: the agent reacts to a little data by
giving up the best action, and does not come back.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from exact_ucrl.auditing.agents import models
from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.runs import USUAL_DELTA, Runner, Trace, Trial
from exact_ucrl.auditing.agents.trend import HARMLESS
from exact_ucrl.auditing.agents.witness import undecided
from exact_ucrl.auditing.results import Failure

SECOND_CHANCE = 5  # times as many episodes
# A bonus of order 1/√n falls to about 0.35 between the two windows, and one that is refreshed only
# when a count doubles to about 0.5.
FALL = 0.55
CLEAR_FALL = 0.45  # at the first chance
PAIRS, ESCAPES = 19, 2
_EITHER = "Large constants do this, and so does a fault."


def _windows(by_episode: np.ndarray, late_from: float) -> tuple[float, float]:
    episodes = len(by_episode)
    early = by_episode[episodes // 16 : episodes // (8 if late_from > 0.5 else 4)]
    return float(early.mean()), float(by_episode[int(late_from * episodes) :].mean())


def _open(runner: Runner, trace: Trace, text: str, advice: str) -> Failure:
    return undecided(runner.worker.subject, trace, "learning", text, advice)


def _span(trace: Trace, share: float = 1) -> str:
    """That share of a run, in words."""
    unit = "steps" if trace.trial.model.endless else "episodes"
    return f"{int(trace.trial.episodes * share):,} {unit}"


def values_converge(
    runner: Runner, model: Model, patient: bool
) -> tuple[Failure | None, list[Trace]]:
    """The excess of the first step's q over v* must vanish, or be falling as a bonus does. With
    optimism and greedy actions, that excess bounds the regret."""
    traces = []
    for episodes, fall in ((6000, CLEAR_FALL), (6000 * SECOND_CHANCE, FALL))[: 1 + patient]:
        trace = runner.run(runner.trial(model, episodes))
        traces.append(trace)
        values = trace.first_values[:: model.horizon]
        excess = np.minimum(values, model.horizon) - model.q[0, 0].max()
        early, late = _windows(excess, 7 / 8)
        if late <= max(HARMLESS, fall * early):
            return None, traces
    state = (
        "has not started to fall" if late > excess[:20].min() - 0.01 else "falls slowly, if at all"
    )
    text = (
        f"its q {state}: it is {early:.3g} above v* after {_span(trace, 1 / 8)}, and "
        f"{late:.3g} after {_span(trace)}"
    )
    advice = f"{_EITHER} --effort runs longer, and --like compares."
    return _open(runner, trace, text, advice), traces


def judge_actions(runner: Runner) -> Failure | None:
    """For an agent whose q does not show whether it learns."""
    found = leaves_traps(runner) or _regret_falls(runner) or _explores_deeply(runner)
    return found or (None if runner.endless else _waits(runner))


def _regret_falls(runner: Runner) -> Failure | None:
    """With each model's actions numbered both ways."""
    second = models.river() if runner.endless else models.crossroads(cash=0.5)
    claimed = [models.ALSO[claim]() for claim in runner.also]
    for model in (models.gamble(2, 0.9, safe=0.1), second, *claimed):
        seed = runner.new_seed()
        for labelled in (model, model.relabelled()):
            if failure := _regret_falls_on(runner, labelled, seed):
                return failure
    return None


def _regret_falls_on(runner: Runner, model: Model, seed: int) -> Failure | None:
    for episodes in (2500, 5000 * SECOND_CHANCE):
        trace = runner.run(runner.trial(model, episodes, seed=seed))
        gaps = trace.optimal.max(axis=1, keepdims=True) - trace.optimal
        regret = gaps[np.arange(len(gaps)), trace.actions]
        early, late = _windows(regret, 1 / 2)
        if late <= max(0.0015, min(FALL * early, gaps.mean() / 3)):
            return None
    text = (
        f"its regret does not fall: it loses {early:.3g} a step early on, and {late:.3g} in "
        f"the second half of {_span(trace)}"
    )
    return _open(runner, trace, text, f"{_EITHER} --effort runs longer.")


def _best_share(trace: Trace, since: float) -> float:
    """How often the action in state 0 was the best one, from that share of the run on."""
    best = trace.actions[trace.states == 0] == trace.trial.model.q[0, 0].argmax()
    return float(best[int(len(best) * since) :].mean())


def _explores_deeply(runner: Runner) -> Failure | None:
    """Softmax and ε-greedy can pass a short lock by luck, or by optimistic first values. This lock
    is too long for the first, and its last step fails twice, which uses up the second.

    An agent that explores by what it does not know need not open it. It is enough that it takes
    the way in more often than a coin would.
    """
    levels, seed = 14, runner.new_seed()
    model = models.lock(levels, decoy=0.001).with_success(0.5)
    for episodes in (600, 6000):
        for labelled in (model, model.relabelled()):
            trial = runner.trial(labelled, episodes, draws=(False, False), goal=levels, seed=seed)
            trace = runner.run(trial)
            if trace.states[-1] == levels or (share := _best_share(trace, 1 / 2)) > 0.6:
                return None
    text = (
        f"it does not open a lock of {levels} steps in {_span(trace)}, and in the second half "
        f"takes the way in only {share:.0%} of the time"
    )
    advice = "Softmax and ε-greedy do this, and so do large constants with random ties."
    return _open(runner, trace, text, advice)


def _waits(runner: Runner) -> Failure | None:
    """A discount of 0.95 prefers 1 at once to 1.45 over 29 steps.

    So does an agent that has not yet learnt what follows. That one is told apart by a control, in
    which it does not wait for 14.5 either.
    """
    seed, model = runner.new_seed(), models.annuity(0.05)
    for episodes in (300, 2000):
        for labelled in (model, model.relabelled()):
            trace = runner.run(runner.trial(labelled, episodes, seed=seed))
            if (share := _best_share(trace, 1 / 2)) > 0.15:
                return None
    if _best_share(runner.run(runner.trial(models.annuity(0.5), 100, seed=seed)), 1 / 2) < 0.6:
        return None
    text = (
        f"it prefers 1 at once to 1.45 over 29 steps, and in the second half of {_span(trace)} "
        f"waits only {share:.0%} of the time"
    )
    return _open(runner, trace, text, "A discount does this, and so does a short look ahead.")


@dataclass(frozen=True)
class Trap:
    """`holds` says whether a run was trapped. It must not be in both runs of a `control`."""

    trial: Trial
    holds: Callable[[Trace], bool]
    text: str
    control: Model | None = None


def leaves_traps(runner: Runner, traps: Iterable[Trap] | None = None) -> Failure | None:
    """Each trap is played in pairs of runs with one seed, and the actions numbered both ways.

    An agent that has not started to learn acts by its rule for ties, so it is not trapped in both;
    if it ignores the seed, it is in one pair of four. Where the two actions are not alike, such an
    agent does the same in a control with no bait. One that is trapped with probability at most
    δ = 0.05 is so in at most δ/π of the runs whose first draws, of probability π, are set to fail.
    Both rates are below 0.3, at which 17 or more of 19 pairs have a probability below 1.2·10⁻⁷.
    """
    open_case = None
    for trap in traps or _traps(runner):
        trapped: list[Trace] = []
        pairs = 0
        while pairs < PAIRS and pairs - len(trapped) <= ESCAPES:
            trial, pairs = replace(trap.trial, seed=runner.new_seed()), pairs + 1
            if (trace := _both_ways(runner, trap, trial)) and not (
                trap.control and _both_ways(runner, trap, replace(trial, model=trap.control))
            ):
                trapped.append(trace)
        tally = f"It did so in {len(trapped)} of {pairs} pairs of runs, with the actions swapped."
        if len(trapped) >= PAIRS - ESCAPES:
            chance = (
                "An agent that has not started to learn, or that is trapped with probability at "
                f"most {USUAL_DELTA}, gives this with probability below 2e-07."
            )
            failure = _open(runner, trapped[0], trap.text, tally)
            evidence, count = (tally, chance), 2 * len(trapped)
            return replace(failure, verdict="invalid", evidence=evidence, count=count)
        if len(trapped) > pairs * 2 / 3:
            open_case = _open(runner, trapped[0], trap.text, f"{tally} That may be chance.")
    return open_case


def _both_ways(runner: Runner, trap: Trap, trial: Trial) -> Trace | None:
    """The first run, if the agent is trapped with the actions numbered either way."""
    mirrored = replace(trial, model=trial.model.relabelled())
    held = trap.holds(trace := runner.run(trial)) and trap.holds(runner.run(mirrored))
    return trace if held else None


def dead_end(runner: Runner) -> Trap:
    text = (
        "it keeps ending the episode for nothing, as if the end state had a value, and seldom "
        "takes the best action"
    )
    return Trap(
        runner.trial(models.dead_end(), 2000), lambda run: _best_share(run, 1 / 2) < 0.1, text
    )


def _traps(runner: Runner) -> Iterator[Trap]:
    # Two failures have the probability π = 0.55² = 0.3025.
    yield Trap(
        runner.trial(models.gamble(2, 0.45, safe=0.25), 1000, draws=(False, False)),
        lambda trace: _best_share(trace, 1 / 4) == 0,
        "it gives up the best action after a little bad luck, and never takes it in the last "
        "three quarters of a run",
    )
    levels = 8
    yield Trap(
        runner.trial(models.lock(levels, decoy=0.02), 400, goal=levels),
        lambda trace: trace.states[-1] != levels and _best_share(trace, 1 / 2) < 0.2,
        f"it settles for a small reward, and never finds the large one {levels} sure steps away",
        control=runner.trial(models.lock(levels, decoy=0), 400).model,
    )
    if "termination" in runner.also:
        yield dead_end(runner)
