"""Run the checks on an agent, and give the verdict."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from exact_ucrl.auditing.agents import acting, invariance, likeness, models, trials, visits
from exact_ucrl.auditing.agents.bonus import read_bonus
from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.optimism import Optimism
from exact_ucrl.auditing.agents.peers import PeerCheck
from exact_ucrl.auditing.agents.play import OWNS_ITS_LOOP, AgentServer
from exact_ucrl.auditing.agents.runs import USUAL_DELTA, Runner, Trace, Trouble
from exact_ucrl.auditing.agents.witness import Finding, failure_at
from exact_ucrl.auditing.common import SEVERITY, Verdict, check_skipped
from exact_ucrl.auditing.process.answers import is_mismatch
from exact_ucrl.auditing.process.subject import read_subject, subject_name
from exact_ucrl.auditing.process.worker import OutOfTime, Worker
from exact_ucrl.auditing.results import AuditReport, Bonus, FamilyResult, Interrupted
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.models.mdp import MDP

CHECKS = ("optimism", "backup", "acting", "learning")
REWARDS = ("known", "deterministic", "random")
TINY_DELTA = 1e-12
ROUNDING = 1e-5  # in q, for each step of the horizon: enough for float32
REPEATED_STEPS = 20_000  # of a witness, in a new process
USUAL_STEPS = 100_000  # of a whole audit, for the progress bar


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
    models: Sequence["MDP"],
    time_limit: float | None,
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
        make = likeness.BuiltIn(make, mode)
        if not (horizon or make.endless):
            raise InputError(f"{make} needs a horizon")
        horizon = not make.endless
    also = [validation.choice(claim, tuple(_CLAIMS), "also") for claim in also]
    if (also or reference) and (not horizon or (reference and reference.endless)):
        raise InputError("like and also are for agents with a horizon")
    given = [Model.of(mdp, f"models[{place}]", not horizon) for place, mdp in enumerate(models)]
    subject, interrupted = read_subject(make, command), False
    with Worker(subject, timeout, AgentServer, time_limit) as worker:
        error, rng = ROUNDING + (tolerance or 0), np.random.default_rng(seed)
        runner = Runner(worker, rng, deltas, mode, effort, error, not horizon)
        audit = _Audit(runner, skip, also, given, progress)
        try:
            audit.run(reference, (1e-9 if precision == "float64" else ROUNDING) + (tolerance or 0))
        except OutOfTime:
            audit.cut_short = f"it reached its time limit of {time_limit:g} s (--time-limit)"
        except KeyboardInterrupt:
            audit.cut_short, interrupted = "it was interrupted", True
    verdict, reason = audit.conclude()
    failures = sorted(audit.failures, key=lambda failure: SEVERITY.index(failure.verdict))
    failed = {failure.check: failure.count for failure in failures}
    report = AuditReport(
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
        diagnoses=tuple(found.diagnosis for found in audit.findings if found.diagnosis),
        notes=tuple(audit.notes),
        bonus=audit.bonus,
    )
    if interrupted:
        raise Interrupted(report)
    return report


class _Audit:
    """The order of the checks, and what they have found so far."""

    def __init__(
        self,
        runner: Runner,
        skip: Sequence[str],
        also: Sequence[str],
        given: Sequence[Model],
        progress: Callable[[float], None],
    ) -> None:
        self.runner, self.skip, self.also, self.given = runner, skip, also, given
        self._progress, runner.watch = progress, self._watch
        self.optimism, self.peers = Optimism(runner), PeerCheck(runner)
        self.notes: list[str] = []
        self.bonus: tuple[Bonus, ...] = ()
        self.runs: Counter[str] = Counter()
        self.cut_short: str | None = None
        self._found: dict[str, Finding] = {}  # by check, but for optimism
        self._passed: list[str] = []  # what the agent was seen to do
        self._equal_to: str | None = None
        self._open_because: str | None = None  # why a failure was left undecided
        self._check = "likeness"  # that the runs are counted under
        self._last_trial: object = None
        self._lapses: list[tuple[Trace, int]] = []

    @property
    def findings(self) -> list[Finding]:
        """A wrong backup goes before the fall below q* that it causes."""
        found = self._found | {"optimism": self.optimism.finding}
        order = ("trouble", "likeness", "backup", "optimism", "acting", "learning")
        return [finding for check in order if (finding := found.get(check))]

    @property
    def failures(self) -> list[Any]:
        return [finding.failure for finding in self.findings]

    def run(self, reference: likeness.BuiltIn | None, allowed: float) -> None:
        try:
            if reference:
                self._add(likeness.compare(self.runner, reference, allowed))
                self._equal_to = None if self._found else str(reference)
            if not self._equal_to or self.also or self.given:
                self._validity()
            if self._lapses and (other := acting.other_step(self.runner, self._lapses[0][0])):
                found = self._found["acting"]
                self._found["acting"] = replace(found, diagnosis=f"{found.diagnosis} {other}")
        except Trouble as trouble:
            self._found["trouble"] = self._trouble(trouble)

    def _add(self, finding: Finding | None) -> None:
        """Keep the first finding of each check, unless a later one is proof."""
        if finding and (finding.failure.check not in self._found or finding.proved):
            self._found[finding.failure.check] = finding

    @contextmanager
    def _checking(self, check: str) -> Iterator[None]:
        """A loop with too few episodes of its own leaves this check open, and the others go on."""
        self._check = check
        try:
            yield
        except Trouble as trouble:
            if trouble.check != "ended":
                raise
            self._found["trouble"] = self._trouble(trouble)

    def _watch(self, trace: Trace, new_steps: int) -> None:
        runner = self.runner
        self._progress(new_steps / (USUAL_STEPS * runner.effort))
        is_new, self._last_trial = trace.trial is not self._last_trial, trace.trial
        self.runs[self._check] += is_new
        has_choices = runner.shows == "q" and trace.trial.model.rewards.shape[-1] > 1
        if has_choices and trace.rows and not trace.trial.columns and "acting" not in self.skip:
            self.runs["acting"] += is_new
            if (step := acting.first_lapse(runner, trace)) is not None:
                self._lapses = sorted([*self._lapses, (trace, step)], key=lambda lapse: lapse[1])
                self._found["acting"] = acting.finding(runner, *self._lapses[0], len(self._lapses))

    def _trouble(self, trouble: Trouble) -> Finding:
        """An agent of another form than the audit's is not at fault; it only cannot be judged."""
        first, needs_horizon = not self.runs, not trouble.made or "NoneType" in trouble.detail
        if first and is_mismatch(trouble.detail):
            self._open_because = f"it is not a function from a problem to an agent; {OWNS_ITS_LOOP}"
        elif first and self.runner.endless and trouble.check == "exception" and needs_horizon:
            self._open_because = "it fails when problem.horizon is None"
        unread = trouble.check in ("shape", "ended") or (first and self._open_because)
        verdict: Verdict = "undecided" if unread else "invalid"
        trace, check = trouble.trace, "shape" if trouble.check == "ended" else trouble.check
        step, text = len(trace.steps), trouble.detail
        failure = failure_at(self.runner, trace, step, check, text, verdict, state=trouble.state)
        if check == "exception" and not unread:
            return Finding(failure, f"It raises {text}, {trace.moment(step)}.")
        return Finding(failure, f"{text}." if check == "nan" else None)

    def _validity(self) -> None:
        runner, optimism = self.runner, self.optimism
        self._check = "optimism" if "optimism" not in self.skip else "learning"
        runner.run(runner.trial(models.river() if runner.endless else models.path(), 20, length=1))
        shown = runner.shows_gain if runner.endless else bool(runner.shows)
        judges_optimism = shown and "optimism" not in self.skip
        if judges_optimism:
            opening = trials.gain_trials if runner.endless else trials.opening_trials
            optimism.try_each(opening(runner))
        sampled = (optimism.refuted or not runner.endless) and shown and self._is_sampled()
        at_once = optimism.witness and len(optimism.witness.steps) == 1
        judges_backup = shown and not (sampled or runner.endless or "backup" in self.skip)
        if judges_backup and not at_once:
            with self._checking("backup"):
                self._backup()
        if judges_optimism and not (runner.endless or at_once):
            with self._checking("optimism"):
                self._optimism()
        if optimism.witness:
            self._explain(optimism.witness, sampled)
        if not any(finding.proved for finding in self.findings):
            with self._checking("learning"):
                self._actions(judges_optimism, judges_backup)
        self._list_what_passed(shown, judges_optimism, judges_backup)

    def _is_sampled(self) -> bool:
        """Does q depend on the seed, with the same steps seen? Then it has no one right value."""
        runner = self.runner
        trial = runner.scripted(models.fork(2, 0), 0.5, 30, noise=0)
        one, other = (runner.run(replace(trial, seed=seed), whole=False) for seed in (1, 2))
        return not _same(one, other, acting.TIES * runner.error * trial.model.horizon)

    def _backup(self) -> None:
        for found in self.peers.findings():
            if found.failure.check not in self.skip:
                self._found["backup"] = found
        read = self.peers.rounds_to_read
        if "backup" not in self._found and "wide-rows" in read:
            rounds = read.get("fed-actions", read["wide-rows"])
            if changed := invariance.find(self.runner, rounds):
                self._found["backup"] = changed

    def _optimism(self) -> None:
        runner, optimism = self.runner, self.optimism
        fair = runner.run(trials.fair_fork(runner, runner.deltas[0]), whole=False)
        self.bonus = read_bonus(fair)
        optimism.examine(fair)
        # The q of one pair took this long to leave its clip, which says how large the bonus is.
        episodes = max(32 * self.peers.rounds_to_read.get("one-pair", 0), 2000)
        if (found := self._found.get("backup")) and found.failure.check == "backup":
            shrinks = bool(found.mistake and found.mistake.shrinks)
            optimism.try_each(trials.backup_trials(runner, min(episodes, 40_000), shrinks))
            return
        optimism.try_each(trials.crossroads_trials(runner, min(episodes, 5000)))
        optimism.try_each(runner.trial(models.ALSO[claim](), 6000) for claim in self.also)
        optimism.try_each(trials.given_trials(runner, self.given))
        if not optimism.refuted:
            *usual, least = runner.deltas
            optimism.try_each(trials.coin_trials(runner, least))
            if optimism.refuted and usual:
                optimism.refute_again(trials.coin_trials(runner, *usual))
        if not self.findings:
            optimism.follow_the_bonus()

    def _actions(self, optimistic: bool, judged_backup: bool) -> None:
        """The visits stand in for what q has not shown: that the agent explores, and learns."""
        runner = self.runner
        if not optimistic or runner.endless:  # the user's models, for a crash or a wrong action
            for trial in trials.given_trials(runner, self.given):
                runner.run(trial, whole=False)
        if "learning" in self.skip:
            if runner.shows == "q" and "acting" not in self.skip:
                runner.run(runner.trial(models.deadline(), 3000))
            elif not (optimistic or judged_backup):
                raise InputError("the checks that are left need a q, and the agent shows none")
            return
        explores = optimistic and not runner.endless and not self.optimism.finding
        traps = [] if explores else list(visits.usual_traps(runner))
        if "termination" in self.also:
            traps.append(visits.dead_end(runner))
        if not (optimistic and "backup" in self._found):
            self._add(visits.leaves_traps(runner, traps))
        contests = [(models.ALSO[claim], _CLAIMS[claim]) for claim in self.also]
        if not (judged_backup and runner.shows == "q"):
            contests += visits.ENDLESS_CONTESTS if runner.endless else visits.CONTESTS
        for model, choice in contests:
            if not self.findings:
                self._add(visits.prefers_the_better(runner, model(), choice))
        if not (explores or self.findings):
            self._add(visits.explores_deeply(runner))
        if not (judged_backup or runner.endless or self.findings):
            self._add(visits.waits(runner))

    def _explain(self, witness: Trace, sampled: bool) -> None:
        """Say what the refutation of optimism rests on."""
        runner, found = self.runner, self.optimism.finding
        assert found
        runner.worker.stop()
        episodes = min(len(witness.steps), REPEATED_STEPS) // witness.trial.model.horizon + 1
        if not _same(runner.run(replace(witness.trial, length=episodes), whole=False), witness, 0):
            found = replace(found, failure=replace(found.failure, reproduced=False))
            self.notes.append(
                "A new process did not repeat that run, so its script may not either: the agent "
                "has randomness that is not seeded, or shares state with earlier agents."
            )
        if witness.trial.delta != runner.deltas[0] and witness.trial.model.coin:
            self.notes.append(
                f"It was refuted at δ = {TINY_DELTA:g}, and not at {USUAL_DELTA}. If it is written "
                "for one δ only, give that with --delta."
            )
        if sampled:
            found = Finding(replace(found.failure, verdict="undecided"))
            self._open_because = (
                "it is not optimistic, but its values are random draws, as in posterior sampling; "
                "if that is its design, judge it with --skip optimism"
            )
        elif found.diagnosis and len(witness.steps) == 1:
            found = replace(found, diagnosis=f"{found.diagnosis} It does not start optimistic.")
        elif found.diagnosis and self.runs["backup"] and "backup" not in self._found:
            cause = "Its backup showed no fault, so its bonus is too small or its clip too low."
            found = replace(found, diagnosis=f"{found.diagnosis} {cause}")
        self.optimism.finding = found

    def _list_what_passed(self, shown: bool, optimism: bool, backup: bool) -> None:
        runner = self.runner
        if not shown:
            missing = "no gain" if runner.endless else "neither q nor values"
            self.notes.append(f"It shows {missing}, so it was judged by its actions alone.")
        deltas = " and ".join(f"{delta:g}" for delta in runner.deltas)
        checked = {
            f"is optimistic (at δ = {deltas})": optimism,
            "backs up rightly": backup and "wide-rows" in self.peers.rounds_to_read,
            "acts on its q": runner.shows == "q" and "acting" not in self.skip,
            "learns": "learning" not in self.skip,
        }
        self._passed = [text for text, done in checked.items() if done]
        untried = [f"{text} (--also {claim})" for claim, text in _CLAIMS.items()]
        untried = [
            text for claim, text in zip(_CLAIMS, untried, strict=True) if claim not in self.also
        ]
        if runner.rewards != "random":
            untried.insert(0, "random rewards (--rewards random)")
        if not self.findings and not runner.endless and untried:
            self.notes.append(f"It was not tried on {_listed(untried, 'or')}.")

    def conclude(self) -> tuple[Verdict, str]:
        runner, steps = self.runner, f"{self.runner.steps:,} steps"
        parts = [f for f in self.failures if f.check == "likeness" and f.verdict == "valid"]
        faults = [f for f in self.failures if f.verdict != "valid"]
        start = "it parts from the built-in agent; besides, " if parts else ""
        if first := min(faults, key=lambda f: SEVERITY.index(f.verdict), default=None):
            if self.cut_short:
                self.notes.append(f"The audit was not finished: {self.cut_short}.")
            reason = _REASONS.get((first.check, first.verdict), first.message)
            if first.verdict == "undecided" and self._open_because:
                reason = self._open_because
            elif runner.endless:
                reason = reason.replace("q falls below q*", "gain falls below the optimal gain")
            return first.verdict, start + reason
        if self.cut_short:
            return "undecided", f"{start}{self.cut_short} after {steps}, which showed no fault"
        if self._equal_to:
            same = f"has the {runner.shows} of" if runner.shows else "takes best actions of"
            return "equal", f"it {same} {self._equal_to} at each of {steps}"
        did = _listed(self._passed, "and")
        if runner.rewards != "known":
            did += f", with {runner.rewards} rewards"
        unjudged = "" if self._passed[0].startswith("is opt") else "; optimism was not judged"
        return "valid", f"{start}in all {steps} tried, it {did}{unjudged}"


def _same(one: Trace, other: Trace, error: float) -> bool:
    """Do two runs show the same values, as far as both go?"""
    steps = min(len(one.steps), len(other.steps))
    shown = [np.column_stack([run.q, run.first_values])[:steps] for run in (one, other)]
    return np.allclose(shown[0], shown[1], rtol=0, atol=error)


def _listed(words: Sequence[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, (", ".join(words[:-1]), words[-1])))


_CLAIMS = {"termination": "episodes that end early", "staged": "models that differ by step"}
_REASONS = {
    ("optimism", "invalid"): "its q falls below q* with a probability above δ",
    ("optimism", "undecided"): "it was shown neither to be optimistic nor to be at fault",
    ("backup", "undecided"): "its backup looks wrong, though no run of its own has proved it",
    ("acting", "invalid"): "it does not act on its own q",
    ("learning", "invalid"): "it stays in a trap",
    ("learning", "undecided"): "it was not seen to learn",
    ("likeness", "undecided"): "the two never parted, but neither has started to learn",
}
