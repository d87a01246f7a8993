"""Is q ≥ q* at all times, with probability 1 − δ?

Only q[h, state] of the step in hand is judged, so an agent may fill in the rest when it gets there.
With no horizon, the agent's gain stands in for q, and the optimal gain for q*.

A first run only raises a suspicion. With a scripted coin it tries every model at once: after k
successes in n draws, the agent's q is too low for each p above some u, and it is a suspect if k or
fewer successes have a probability above δ at such a p.

The suspicion names a model, and an event of the coin's draws with an exact probability π. It is
then tested on new runs with new seeds, whose draws are sampled given that event. Whatever a valid
agent does with its data or its own randomness, it fails in each with probability at most δ/π. So
the likelihood ratio of a higher rate is a supermartingale, and by Ville's inequality it ever
reaches x with probability at most 1/x.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from exact_ucrl.auditing.agents import bonus, models
from exact_ucrl.auditing.agents.play import Trial
from exact_ucrl.auditing.agents.runs import Runner, Trace
from exact_ucrl.auditing.agents.witness import Finding, finding_at, undecided
from exact_ucrl.auditing.coverage.crossing import Crossing, FewSuccesses

FALSE_ACCUSATION = 5e-7  # over all tests of one audit; the traps have as much again
TEST_STEPS = 50_000  # for one test
ALL_TEST_STEPS = 80_000  # for all tests at one δ
_ONE_MODEL = (
    "Its value at the start of an episode was not shown to fall below v*. That is all that is "
    "promised by an agent that plans with one model, as the lecture's UCRL does."
)


@dataclass(frozen=True)
class Suspicion:
    """A trial to repeat, given an `event` of its coin. `seen` is a step of the first run at which
    q was below this model's q*, if there was one."""

    trial: Trial
    event: Crossing | FewSuccesses | None = None
    seen: tuple[Trace, int] | None = None


class Optimism:
    """Examines traces. `finding` is the first that was proved, or else the first left open."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._tests = 0
        self._first_values_only = runner.endless
        self.witness: Trace | None = None
        self._steps_left = dict.fromkeys(runner.deltas, ALL_TEST_STEPS * runner.effort)
        self.finding: Finding | None = None

    @property
    def refuted(self) -> bool:
        return self.finding is not None and self.finding.proved

    def try_each(self, trials: Iterable[Trial]) -> None:
        """A run with no scripted draws stops at its first q below q*."""
        for trial in trials:
            if not self.refuted:
                margin = None if len(trial.draws) else self._margin(trial)
                stopping = trial if self._first_values_only else replace(trial, margin=margin)
                self.examine(self._runner.run(stopping, whole=False))

    def refute_again(self, trials: Iterable[Trial]) -> None:
        """Prefer a refutation on these trials to the one in hand."""
        earlier = self.finding, self.witness
        self.finding = self.witness = None
        try:
            self.try_each(trials)
        finally:
            if not self.refuted:
                self.finding, self.witness = earlier

    def examine(self, trace: Trace) -> None:
        if self.refuted:
            return
        first_values = self._first_values_only
        for suspicion in self._suspicions(trace):
            if self.refuted:
                return
            before = self.finding
            if suspicion.seen and not before:  # in case the audit is cut short during the test
                self.finding = self._finding(*suspicion.seen, False, 1, ("It was not repeated.",))
            found = self._test(suspicion)
            self.finding = found if self.witness or not before else before
            if self._first_values_only != first_values:
                again = replace(trace.trial, margin=None, length=None)
                return self.examine(self._runner.run(again, whole=False))

    def follow_the_bonus(self) -> None:
        """A bonus of order 1/n is ample at first. Run on until its part of order 1/√n is enough."""
        runner, lengths = self._runner, [2**k * self._runner.effort + 1 for k in range(9, 16)]
        trial = runner.scripted(models.fork(2, 0), 0.5, 2**16, delta=runner.deltas[-1])
        for trace in runner.run_on(trial, lengths):
            enough = bonus.root_is_enough(trace)
            if enough or next(self._unlucky_counts(trace), None):
                break
        self.examine(trace)
        if enough is False and not self.finding:
            text = f"its bonus still falls faster than 1/√n after {len(trace.steps) // 2:,} visits"
            advice = "It will then be too small in the end. A missing square root does this."
            self.finding = undecided(runner, trace, "optimism", text, advice)

    def _margin(self, trial: Trial) -> float:
        return self._runner.error * trial.model.horizon

    def _judged(self, trace: Trace, first_values_only: bool = False) -> np.ndarray:
        """The agent's q at each step, or else its value at the start of each episode alone."""
        if not (first_values_only or self._first_values_only):
            return trace.q
        return np.broadcast_to(trace.first_values[:, None], trace.q.shape)

    def _first_below(self, trace: Trace, first_values_only: bool = False) -> int | None:
        q = self._judged(trace, first_values_only)
        below = (q < trace.optimal - self._margin(trace.trial)).any(axis=1)
        return int(below.argmax()) if below.any() else None

    def _may_plan_with_one_model(self, trace: Trace) -> bool:
        """The lecture's UCRL takes the one model that is best from the start. Its q has no bonus,
        and only its first value is optimistic, which is all that its proof needs."""
        last = trace.stages == trace.trial.model.horizon - 1
        plain = np.allclose(trace.q[last], trace.optimal[last], 0, self._runner.error)
        hidden = trace.trial.rewards != "known"
        return (plain or hidden) and self._first_below(trace, first_values_only=True) is None

    def _suspicions(self, trace: Trace) -> Iterator[Suspicion]:
        trial = trace.trial
        if len(trial.draws):
            yield from self._unlucky_counts(trace)
        if (step := self._first_below(trace)) is not None:
            length = 3 * (step // trial.model.horizon) + 20
            yield Suspicion(replace(trial, draws=(), length=length), seen=(trace, step))
        if trial.model.name == "fair-fork":
            # The chances add up over the counts, if the bonus is the same at other successes.
            _, draws, successes, implied = bonus.readings(trace, self._judged(trace))
            reach = draws * (0.5 - (implied - successes / np.maximum(draws, 1)) - 1e-4)
            event = Crossing(0.5, np.ceil(np.clip(reach[1:], -1, draws[1:])).astype(int) - 1)
            if event.probability > 1.5 * trial.delta:
                yield Suspicion(trial, event)

    def _unlucky_counts(self, trace: Trace) -> Iterator[Suspicion]:
        """The count at which a test is cheapest, then the one at which it is surest."""
        from scipy.special import bdtr

        trial = trace.trial
        steps, draws, successes, implied = bonus.readings(trace, self._judged(trace))
        lowest = np.maximum(implied + 4 * self._runner.error, 0)
        room = bonus.upper_limit(successes, draws, 1.5 * trial.delta) - lowest
        if not (suspect := np.flatnonzero(room > 1e-3)).size:
            return
        steps, draws, successes, room = (x[suspect] for x in (steps, draws, successes, room))
        middle = lowest[suspect] + room / 2
        strength = np.log(bdtr(successes, draws, middle) / trial.delta)
        runs = np.ceil(-math.log(FALSE_ACCUSATION / 6) / strength)
        for best in dict.fromkeys(((runs * (steps + 20)).argmin(), strength.argmax())):
            p = _short_decimal(middle[best], room[best] / 4)
            model, event = trial.model.with_success(p), None
            if successes[best] < draws[best]:
                event = FewSuccesses(p, int(draws[best]), int(successes[best]))
            length = 3 * int(steps[best] // model.horizon) // 2 + 10
            seen = replace(trace, trial=replace(trial, model=model)), int(steps[best])
            yield Suspicion(replace(trial, model=model, draws=(), length=length), event, seen)

    def _test(self, suspicion: Suspicion) -> Finding | None:
        runner, event = self._runner, suspicion.event
        margin = None if self._first_values_only else self._margin(suspicion.trial)
        trial = replace(suspicion.trial, seed=None, noise=None, margin=margin)
        allowed = trial.delta / (event.probability if event else 1)
        self._tests += 1
        needed = self._tests * (self._tests + 1) / FALSE_ACCUSATION
        rates = np.array([1, (1 + allowed) / 2, math.sqrt(allowed)])
        ratios, runs = np.ones(3), 0
        failed: list[tuple[Trace, int]] = []
        first_step = runner.steps
        budget = min(TEST_STEPS * runner.effort, self._steps_left[trial.delta])
        for draws in event.samples(runner.rng) if event else repeat(np.zeros(0, bool)):
            patience = 3 if runs == len(failed) else 1
            if allowed >= 1 or runner.steps - first_step + runs >= patience * budget:
                break
            trace = runner.run(replace(trial, draws=draws), whole=False)
            runs += 1
            if (step := self._first_below(trace)) is not None:
                failed.append((trace, step))
            ratios *= (1 - rates) / (1 - allowed) if step is None else rates / allowed
            if not 0.05 < ratios.mean() < needed:
                break
        self._steps_left[trial.delta] -= runner.steps - first_step

        tally = f"It fell below q* in {len(failed)} of {runs} new {'run' if runs == 1 else 'runs'}"
        if event:
            tally += f", each with draws from an event of probability {event.probability:.3g}"
        limit = f"At δ = {trial.delta:g}, a valid agent does so in at most {allowed:.3g} of them"
        if ratios.mean() >= needed:
            bound = _rounded_up(1 / ratios.mean())
            chance = f"{limit}, and gives such a tally with probability below {bound}."
            trace, step = min(failed, key=lambda one: one[1])
            if not self._first_values_only and all(
                self._may_plan_with_one_model(run) for run, _ in failed
            ):
                self._first_values_only = True
                return self._finding(
                    trace, step, False, len(failed), (f"{tally}.", chance, _ONE_MODEL)
                )
            self.witness = trace
            return self._finding(trace, step, True, len(failed), (f"{tally}.", chance))
        if seen := suspicion.seen or (ratios.mean() > 1 and failed and failed[0]):
            return self._finding(
                *seen, False, 1 + len(failed), (f"{tally}.", f"{limit}, so this may be chance.")
            )
        return None

    def _finding(
        self, trace: Trace, step: int, proved: bool, count: int, evidence: tuple[str, ...]
    ) -> Finding:
        runner, diagnosis = self._runner, None
        if runner.endless:
            given, optimal = trace.gains[step], float(trace.optimal[step].max())
            text = f"its gain of {given:.6g} is below the optimal {optimal:.6g}"
        else:
            action = int((trace.optimal[step] - trace.q[step]).argmax())
            given, optimal = float(trace.q[step, action]), float(trace.optimal[step, action])
            entry, best = (*trace.entry(step), action), "q*" if runner.shows == "q" else "v*"
            text = f"{runner.name(entry)} = {given:.6g} is below {best} = {optimal:.6g}"
            diagnosis = (
                f"{runner.name(entry)} is {given:.6g} {trace.counted(entry, step)}, where {best} "
                f"is {optimal:.6g}."
            )
        return finding_at(
            runner,
            trace,
            step,
            "optimism",
            f"{trace.moment(step)}, {text}",
            "invalid" if proved else "undecided",
            diagnosis,
            direction="low",
            expected=optimal,
            received=given,
            evidence=evidence,
            count=count,
            reproduced=proved or count > 1,
        )


def _short_decimal(number: float, leeway: float) -> float:
    rounded = (round(float(number), digits) for digits in range(1, 12))
    return next(short for short in rounded if abs(short - number) <= leeway)


def _rounded_up(probability: float) -> str:
    unit = 10 ** math.floor(math.log10(probability))
    return f"{math.ceil(probability / unit) * unit:.0e}"
