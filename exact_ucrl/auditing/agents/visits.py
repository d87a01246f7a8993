"""Does the agent learn, as far as its actions show?

No finite run can tell an agent that never learns from one whose constants are large. So slow
progress is only ever undecided. What is invalid is a trap: the agent reacts to a little data by
giving up the best action, and does not come back.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from exact_ucrl.auditing.agents import models
from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.play import Trial
from exact_ucrl.auditing.agents.runs import USUAL_DELTA, Runner, Trace
from exact_ucrl.auditing.agents.witness import Finding, finding_at, listed, undecided

AHEAD = 0.6  # the best action's share of the visits, where a coin would give it half
LENGTHS = tuple(2**k for k in range(9, 16))
PAIRS, ESCAPES = 19, 2

# In state 0 of each model, two actions earn their value in different ways, and one earns a little
# more. Each way is the better one in some row. The words say what an agent that fails gets wrong.
CONTESTS: Sequence[tuple[Callable[[], Model], str]] = (
    (lambda: models.now_or_later(0.6, 0.25), "a reward now against a smaller one a step later"),
    (lambda: models.now_or_later(0.25, 0.6), "the next state's best action against a reward now"),
    (lambda: models.gamble(2, 0.75, safe=0.55), "a likely gain against a smaller sure one"),
    (lambda: models.gamble(2, 0.25, safe=0.45), "a sure gain against an unlikely larger one"),
    (lambda: models.crossroads(cash=0.5), "the same two actions at two different steps"),
)
ENDLESS_CONTESTS: Sequence[tuple[Callable[[], Model], str]] = (
    (lambda: models.gamble(2, 0.9, safe=0.1), "a likely gain against a smaller sure one"),
    (lambda: models.gamble(2, 0.1, safe=0.7), "a sure gain against an unlikely larger one"),
    (models.river, "a large reward far away against a small one nearby"),
)


def prefers_the_better(runner: Runner, model: Model, choice: str) -> Finding | None:
    """However large the bonus, the worse action must fall behind: at each step, and with the
    actions numbered both ways, so that no rule for ties passes."""
    seed = runner.new_seed()
    for labelled in (model, model.relabelled()):
        trial = runner.trial(labelled, LENGTHS[-1], seed=seed)
        lengths = [trial.episodes * length // LENGTHS[-1] for length in LENGTHS]
        for trace in runner.run_on(trial, lengths):
            if (behind := _not_ahead(trace)) is None:
                break
        else:
            assert behind is not None
            step, best, share = behind
            values = listed(trial.model.q[step, 0], 3)
            at_step = "" if runner.endless else f" at step {step}"
            text = (
                f"in state 0{at_step}, where q* is {values}, it takes action {best} only "
                f"{share:.0%} of the time in the second half of {_span(trace)}"
            )
            advice = "Very large constants do this, and so does a fault. --effort runs longer."
            diagnosis = f"It has not learnt what is best, on {choice}: {text}."
            return replace(undecided(runner, trace, "learning", text, advice), diagnosis=diagnosis)
    return None


def _not_ahead(trace: Trace) -> tuple[int, int, float] | None:
    """The last step at which, in state 0 and the second half of the run, the best action is not
    well ahead of each other one; that action; and its share of the visits."""
    end = len(trace.steps)
    visits = (trace.visits(end) - trace.visits(end // 2))[:, 0]
    for step in reversed(range(len(visits))):
        optimal, counts = trace.trial.model.q[step, 0], visits[step]
        best = int(optimal.argmax())
        rival = counts[optimal < optimal[best]].max(initial=0)
        if counts[best] < AHEAD * (counts[best] + rival):
            return step, best, float(counts[best] / counts.sum())
    return None


def waits(runner: Runner) -> Finding | None:
    """A discount of 0.95 prefers 1 at once to 1.45 over 29 steps.

    So does an agent that has not yet learnt what follows. That one is told apart by a control, in
    which it does not wait for 14.5 either.
    """
    seed, model = runner.new_seed(), models.annuity(0.05)
    if _best_share(runner.run(runner.trial(models.annuity(0.5), 100, seed=seed)), 1 / 2) < AHEAD:
        return None
    for episodes in (300, 2000):
        for labelled in (model, model.relabelled()):
            trace = runner.run(runner.trial(labelled, episodes, seed=seed))
            if (share := _best_share(trace, 1 / 2)) > 0.15:
                return None
    text = (
        f"it prefers 1 at once to 1.45 over 29 steps, and in the second half of {_span(trace)} "
        f"waits only {share:.0%} of the time"
    )
    advice = "A discount does this, and so does a short look ahead."
    return undecided(runner, trace, "learning", text, advice)


def _span(trace: Trace) -> str:
    return f"{trace.trial.episodes:,} {'steps' if trace.trial.model.endless else 'episodes'}"


def _best_share(trace: Trace, since: float) -> float:
    """How often the action in state 0 was the best one, from that share of the run on."""
    best = trace.actions[trace.states == 0] == trace.trial.model.q[0, 0].argmax()
    return float(best[int(len(best) * since) :].mean())


def explores_deeply(runner: Runner) -> Finding | None:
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
            if trace.states[-1] == levels or (share := _best_share(trace, 1 / 2)) > AHEAD:
                return None
    text = (
        f"it does not open a lock of {levels} steps in {_span(trace)}, and in the second half "
        f"takes the way in only {share:.0%} of the time"
    )
    advice = "Softmax and ε-greedy do this, and so do large constants with random ties."
    return undecided(runner, trace, "learning", text, advice)


@dataclass(frozen=True)
class Trap:
    """`holds` says whether a run was trapped. It must not be in both runs of a `control`."""

    trial: Trial
    holds: Callable[[Trace], bool]
    text: str
    control: Model | None = None


def leaves_traps(runner: Runner, traps: Iterable[Trap]) -> Finding | None:
    """Each trap is played in pairs of runs with one seed, and the actions numbered both ways.

    An agent that has not started to learn acts by its rule for ties, so it is not trapped in both;
    if it ignores the seed, it is in one pair of four. Where the two actions are not alike, such an
    agent does the same in a control with no bait. One that is trapped with probability at most
    δ = 0.05 is so in at most δ/π of the runs whose first draws, of probability π, are set to fail.
    Both rates are below 0.3, at which 17 or more of 19 pairs have a probability below 1.2·10⁻⁷.
    """
    open_case = None
    for trap in traps:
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
            facts: dict[str, Any] = {"evidence": (tally, chance), "count": 2 * len(trapped)}
            step = trapped[0].last_start
            return finding_at(runner, trapped[0], step, "learning", trap.text, **facts)
        if len(trapped) > pairs * 2 / 3:
            advice = f"{tally} That may be chance."
            open_case = undecided(runner, trapped[0], "learning", trap.text, advice)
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


def usual_traps(runner: Runner) -> Iterator[Trap]:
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
