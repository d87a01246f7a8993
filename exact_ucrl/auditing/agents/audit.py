"""Run the checks on an agent, and give the verdict."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from exact_ucrl.auditing.agents import acting, learning, likeness, models, optimism, trials
from exact_ucrl.auditing.agents.bonus import read_bonus
from exact_ucrl.auditing.agents.play import AgentServer
from exact_ucrl.auditing.agents.runs import USUAL_DELTA, Runner, Trace, Trouble
from exact_ucrl.auditing.agents.witness import failure_at
from exact_ucrl.auditing.functions.cases import check_skipped
from exact_ucrl.auditing.functions.judge import SEVERITY
from exact_ucrl.auditing.functions.task import Verdict
from exact_ucrl.auditing.process.answers import is_mismatch
from exact_ucrl.auditing.process.subject import read_subject, subject_name
from exact_ucrl.auditing.process.worker import Worker
from exact_ucrl.auditing.results import AuditReport, Bonus, Failure, FamilyResult
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

CHECKS = ("optimism", "acting", "learning")
REWARDS = ("known", "deterministic", "random")
TINY_DELTA = 1e-12
ROUNDING = 1e-5  # in q, for each step of the horizon: enough for float32
REPEATED_STEPS = 20_000  # of a witness, in a new process
USUAL_STEPS = 170_000  # of a whole audit, for the progress bar


def audit_agent(
    make: Any,
    command: str | Sequence[str] | None,
    *,
    accept: str,
    like: Any,
    precision: str,
    tolerance: float | None,
    delta: float | None,
    rewards: str | None,
    horizon: bool,
    also: Sequence[str],
    effort: int,
    timeout: float,
    seed: int,
    skip: Sequence[str],
    progress: Callable[[float], None],
) -> AuditReport:
    check_skipped(skip, CHECKS)
    if accept == "equal" and like is None:
        raise InputError("an agent can only be equal to another: give like, or accept 'valid'")
    if set(skip) == set(CHECKS) and like is None:
        raise InputError("every check is skipped, which leaves nothing to check")
    deltas = (
        (USUAL_DELTA, TINY_DELTA) if delta is None else (validation.failure_probability(delta),)
    )
    mode = validation.choice("known" if rewards is None else rewards, REWARDS, "rewards")
    effort = validation.whole(effort, "effort", 1, 30)
    reference = None if like is None else likeness.BuiltIn(like, mode)
    if likeness.is_built_in(make):
        make = likeness.BuiltIn(make, rewards or "random")
        if not (horizon or make.endless):
            raise InputError(f"{make} needs a horizon")
        horizon = not make.endless
    also = [validation.choice(claim, tuple(models.ALSO), "also") for claim in also]
    if (also or reference) and (not horizon or (reference and reference.endless)):
        raise InputError("like and also are for agents with a horizon")
    subject = read_subject(make, command)
    with Worker(subject, timeout, AgentServer) as worker:
        error = ROUNDING + (tolerance or 0)
        rng = np.random.default_rng(seed)
        runner = Runner(worker, rng, deltas, mode, effort, error, also, endless=not horizon)
        audit = _Audit(runner, skip, rewards is not None, progress)
        audit.run(reference, (1e-9 if precision == "float64" else ROUNDING) + (tolerance or 0))
    failures = sorted(audit.failures, key=lambda failure: SEVERITY.index(failure.verdict))
    verdict, reason = audit.conclude(failures)
    if verdict == "valid" and horizon and (left := [x for x in models.ALSO if x not in also]):
        untried = " or ".join(f"{_CLAIMS[claim]} (--also {claim})" for claim in left)
        audit.notes.append(f"It was not tried on {untried}.")
    failed = {failure.check: failure.count for failure in failures}
    return AuditReport(
        subject=str(make) if isinstance(make, likeness.BuiltIn) else subject_name(subject),
        target="agent",
        verdict=verdict,
        reason=reason,
        accept=accept,
        like=None if like is None else str(like),
        precision=precision,
        tolerance=tolerance,
        seed=seed,
        arguments=("problem",),
        families=tuple(
            FamilyResult(check, runs, runs, min(failed.get(check, 0), runs))
            for check, runs in audit.runs.items()
        ),
        skipped=tuple(skip),
        failures=tuple(failures),
        diagnoses=tuple(audit.diagnoses),
        notes=tuple(audit.notes),
        bonus=audit.bonus,
    )


class _Audit:
    """The order of the checks, and what they have found so far."""

    def __init__(
        self, runner: Runner, skip: Sequence[str], claimed: bool, progress: Callable[[float], None]
    ) -> None:
        self.runner, self.skip, self.claimed, self.progress = runner, skip, claimed, progress
        runner.watch = self._watch
        self.failures: list[Failure] = []
        self.diagnoses: list[str] = []
        self.notes: list[str] = []
        self.bonus: tuple[Bonus, ...] = ()
        self.runs: Counter[str] = Counter()
        self.modes = [runner.rewards]
        self.equal_to: str | None = None
        self.shows_q = self.shows_gain = False
        self._open_because: str | None = None  # why a failure was left undecided
        self._check = "likeness"  # that the runs are counted under
        self._lapses: list[tuple[Trace, int]] = []

    def run(self, reference: likeness.BuiltIn | None, allowed: float) -> None:
        try:
            if reference:
                self._add(likeness.compare(self.runner, reference, allowed))
                self.equal_to = None if self.failures else str(reference)
            if not self.equal_to or self.runner.also:
                self._validity()
            if self._lapses:
                trace, step = min(self._lapses, key=lambda lapse: lapse[1])
                self._add(acting.lapse_failure(self.runner, trace, step, len(self._lapses)))
                self._diagnose(trace)
        except Trouble as trouble:
            self._add(self._trouble(trouble))

    def _add(self, failure: Failure | None) -> None:
        self.failures += [failure] if failure else []

    def _leave_open(self, checks: tuple[str, ...], because: str) -> None:
        """What was shown is no fault if the agent does not claim it."""
        self._open_because = because
        self.failures = [
            replace(one, verdict="undecided") if one.check in checks else one
            for one in self.failures
        ]

    def _diagnose(self, lapse: Trace) -> None:
        if diagnosis := acting.diagnose(self.runner, lapse):
            self.diagnoses.append(diagnosis)
        if diagnosis == acting.REVERSED and any(one.check == "optimism" for one in self.failures):
            because = "it cannot be judged until the first axis of its q is the step h"
            self._leave_open(("optimism", "acting"), because)

    def _watch(self, trace: Trace) -> None:
        self.progress(len(trace.steps) / (USUAL_STEPS * self.runner.effort))
        self.runs[self._check] += 1
        self.shows_q |= trace.shows_q
        self.shows_gain |= trace.shows_gain
        if trace.shows_q and "acting" not in self.skip and trace.q.shape[1] > 1:
            self.runs["acting"] += 1
            if (step := acting.first_lapse(self.runner, trace)) is not None:
                self._lapses.append((trace, step))

    def _trouble(self, trouble: Trouble) -> Failure:
        trace = trouble.trace
        # A q of another form is no fault of the algorithm; it only cannot be read.
        unread = trouble.check == "shape"
        if not self.runs and is_mismatch(trouble.detail):
            unread, self._open_because = True, "it is not a function from a problem to an agent"
        elif not self.runs and self.runner.endless and not unread:
            unread, self._open_because = True, "it fails when problem.horizon is None"
        verdict: Verdict = "undecided" if unread else "invalid"
        subject, step = self.runner.worker.subject, len(trace.steps)
        return failure_at(
            subject, trace, step, trouble.check, trouble.detail, verdict, trouble.state
        )

    @property
    def _judges_optimism(self) -> bool:
        shown = self.shows_gain if self.runner.endless else self.shows_q
        return shown and "optimism" not in self.skip

    def _validity(self) -> None:
        runner = self.runner
        self._check = "learning"
        first = runner.run(runner.trial(models.river() if runner.endless else models.path(), 20))
        if not (self.shows_q or self.shows_gain):
            shown = "neither q nor gain" if runner.endless else "no q"
            self.notes.append(f"It shows {shown}, so it was judged by its actions alone.")
        if self._judges_optimism and not runner.endless:
            return self._optimistic_agent(first)
        if self._judges_optimism:
            self._optimistic_gain()
        if "learning" not in self.skip:
            self._check = "learning"
            if not any(failure.verdict == "invalid" for failure in self.failures):
                self._add(learning.judge_actions(runner))
        elif self.shows_q and "acting" not in self.skip:
            self._check = "acting"
            runner.run(runner.trial(models.deadline(), 6000))
        elif not self._judges_optimism:
            raise InputError("the checks that are left need a q, and the agent shows none")

    def _optimistic_gain(self) -> None:
        check, self._check = optimism.Optimism(self.runner), "optimism"
        check.try_each(trials.gain_trials(self.runner))
        self._add(check.failure)
        if check.witness and check.refuted:
            self._explain(check.witness, None)

    def _optimistic_agent(self, first: Trace) -> None:
        runner, check = self.runner, optimism.Optimism(self.runner)
        usual, *tiny = runner.deltas
        self._check = "optimism"
        fair = runner.run(trials.fair_fork(runner, usual))
        self.bonus = read_bonus(fair)
        check.examine(first)
        check.examine(fair)
        check.try_each(trials.backup_trials(runner))
        check.try_each(trials.coin_trials(runner, usual))
        # This run also shows whether the agent acts at the right step, so it is never skipped.
        patient = not (check.refuted or self._lapses or "learning" in self.skip)
        slow = self._converges(check, patient)
        for delta in tiny:
            check.try_each(trials.coin_trials(runner, delta))
        if not check.refuted:
            last = runner.run(trials.fair_fork(runner, tiny[-1])) if tiny else fair
            check.examine(last)
            check.follow_the_bonus(last)
        learns = not slow or "learning" in self.skip
        check.follow_trends(learns)
        mode = None if check.refuted else self._hidden_rewards(check, learns)
        self._add(check.failure)
        if check.witness and check.refuted:
            self._explain(check.witness, mode)
        if patient and not self._lapses and not (check.refuted and mode is None):
            self._add(slow)

    def _converges(self, check: optimism.Optimism, patient: bool) -> Failure | None:
        runner = self.runner
        for model in (models.deadline(), *(models.ALSO[claim]() for claim in runner.also)):
            slow, long_runs = learning.values_converge(runner, model, patient)
            self.runs["learning"] += len(long_runs) * patient
            for trace in long_runs:
                check.examine(trace)
            if slow and patient and model.end is not None:
                self._check = "learning"
                slow = learning.leaves_traps(runner, [learning.dead_end(runner)]) or slow
                self._check = "optimism"
            if slow and patient:
                break
        return slow

    def _hidden_rewards(self, check: optimism.Optimism, learns: bool) -> str | None:
        """Try the agent with no table, and return the kind of rewards that refutes it, if one does.

        Unless the user says what it claims, an agent may refuse such a problem, or ignore it.
        """
        runner, before = self.runner, check.failure
        if self.claimed:
            if runner.rewards != "known":
                check.try_each(trials.hidden_trials(runner, runner.rewards))
            return None
        for mode in ("deterministic", "random"):
            try:
                check.try_each(trials.hidden_trials(runner, mode))
                if mode == "deterministic" and learns:
                    check.follow_bias(mode)
                if not check.refuted:
                    self.modes.append(mode)
                    continue
                if self._reads_rewards():
                    return mode
                check.failure, why = before, "it ignores the rewards that it observes"
            except Trouble as trouble:
                why = trouble.detail
            self.notes.append(f"It was not judged on {mode} rewards with no table: {why}.")
            break
        return None

    def _reads_rewards(self) -> bool:
        model = models.small_rewards(2)
        trial = self.runner.trial(model, 1000, rewards="deterministic", seed=0, noise=1)
        other = replace(trial, model=replace(model, rewards=1 - model.rewards))
        return self.runner.run(trial).rows != self.runner.run(other).rows

    def _explain(self, witness: Trace, hidden: str | None) -> None:
        """Say what the refutation of optimism, which is the last failure, rests on."""
        runner = self.runner
        runner.worker.stop()
        episodes = min(len(witness.steps), REPEATED_STEPS) // witness.trial.model.horizon + 1
        again = runner.run(replace(witness.trial, length=episodes))
        if not _same(again, witness, 0):
            self.failures[-1] = replace(self.failures[-1], reproduced=False)
            self.notes.append(
                "A new process did not repeat that run, so its script may not either: the agent "
                "has randomness that is not seeded, or shares state with earlier agents."
            )
        if witness.trial.delta != runner.deltas[0] and witness.trial.model.coin:
            self.notes.append(
                f"It was refuted at δ = {TINY_DELTA:g}, and not at {USUAL_DELTA}. If it is written "
                "for one δ only, give that with --delta."
            )
        if hidden:
            self.notes.append(f"It was refuted with no table of rewards, on {hidden} ones.")
        if hidden == "random":
            self._leave_open(
                ("optimism",),
                "it is not optimistic on random rewards; say whether it is meant for them, with "
                "--rewards random, deterministic or known",
            )
        fair = replace(trials.fair_fork(runner, runner.deltas[0]), length=30, noise=0)
        one, other = (runner.run(replace(fair, seed=seed)) for seed in (1, 2))
        if not hidden and not _same(one, other, 0.01):
            self._leave_open(
                ("optimism",),
                "it is not optimistic, but its values are random draws, as in posterior sampling; "
                "if that is its design, judge it with --skip optimism",
            )
            if "learning" not in self.skip and not runner.endless:
                self._check = "learning"
                self._add(learning.leaves_traps(runner))

    def conclude(self, failures: Sequence[Failure]) -> tuple[Verdict, str]:
        steps = f"{self.runner.steps:,} steps"
        if failures and failures[0].verdict != "valid":
            first = failures[0]
            assert first.verdict
            if first.verdict == "undecided" and self._open_because:
                return "undecided", self._open_because
            reason = _REASONS.get((first.check, first.verdict), first.message)
            if self.runner.endless:
                reason = reason.replace("q falls below q*", "gain falls below the optimal gain")
            return first.verdict, reason
        if self.equal_to:
            same = "has the q of" if self.shows_q else "takes actions that are best in the q of"
            return "equal", f"it {same} {self.equal_to} at each of {steps}"
        deltas = " and ".join(f"{delta:g}" for delta in self.runner.deltas)
        by_values = self._judges_optimism and not self.runner.endless
        learns = "learns" if by_values else "learns its way out of the traps"
        shown = {
            "optimism": self._judges_optimism
            and f"is optimistic (at δ = {deltas}, with {_listed(self.modes)} rewards)",
            "acting": self.shows_q and "acts on its q",
            "learning": f"{learns} (with {self.runner.rewards} rewards)",
        }
        did = _listed([text for check, text in shown.items() if text and check not in self.skip])
        unjudged = "" if self._judges_optimism else "; optimism was not judged"
        return "valid", f"in all {steps} tried, it {did}{unjudged}"


def _same(one: Trace, other: Trace, error: float) -> bool:
    """Do two runs show the same values, as far as both go?"""
    steps = min(len(one.steps), len(other.steps))
    shown = [np.column_stack([run.q, run.first_values])[:steps] for run in (one, other)]
    return np.allclose(shown[0], shown[1], rtol=0, atol=error)


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


_CLAIMS = {"termination": "episodes that end early", "staged": "models that differ by step"}
_REASONS = {
    ("optimism", "invalid"): "its q falls below q* with a probability above δ",
    ("optimism", "undecided"): "it was shown neither to be optimistic nor to be at fault",
    ("acting", "invalid"): "it does not act on its own q",
    ("learning", "invalid"): "it stays in a trap",
    ("learning", "undecided"): "no fault was shown, but it was not seen to learn",
    ("likeness", "undecided"): "the two never parted, but neither has started to learn",
}
