"""From the options of an agent's audit to its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exact_ucrl.auditing.agents.checks import CLAIMS, Checks
from exact_ucrl.auditing.agents.likeness import BuiltIn, is_built_in
from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.play import AgentServer
from exact_ucrl.auditing.agents.runs import USUAL_DELTA, Runner
from exact_ucrl.auditing.common import SEVERITY, Options, Verdict, check_skipped
from exact_ucrl.auditing.process.subject import read_subject, subject_name
from exact_ucrl.auditing.process.worker import Worker
from exact_ucrl.auditing.results import AuditReport, FamilyResult
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

CHECKS = ("optimism", "backup", "acting", "learning")
REWARDS = ("known", "deterministic", "random")
TINY_DELTA = 1e-12
ROUNDING = 1e-5  # in q, for each step of the horizon: enough for float32
_REASONS = {
    ("optimism", "invalid"): "its q falls below q* with a probability above δ",
    ("optimism", "undecided"): "it was shown neither to be optimistic nor to be at fault",
    ("backup", "undecided"): "its backup looks wrong, though no run of its own has proved it",
    ("acting", "invalid"): "it does not act on its own q",
    ("learning", "invalid"): "it stays in a trap",
    ("learning", "undecided"): "it was not seen to learn",
    ("likeness", "undecided"): "the two never parted, but neither has started to learn",
}


@dataclass(frozen=True)
class Claims:
    """The options of `audit` that are for an agent alone, as they were given."""

    like: Any = None
    delta: float | None = None
    rewards: str | None = None
    horizon: bool = True
    also: tuple[str, ...] = ()
    effort: int = 1


class AgentAudit:
    def __init__(
        self, make: Any, command: str | Sequence[str] | None, claims: Claims, options: Options
    ) -> None:
        like, horizon = claims.like, claims.horizon
        check_skipped(options.skip, CHECKS)
        if not isinstance(horizon, bool):
            raise InputError(f"horizon is {horizon!r}, not True or False: the audit chooses H")
        if options.accept == "equal" and like is None:
            raise InputError("an agent can only be equal to another: give like, or accept 'valid'")
        if set(options.skip) == set(CHECKS) and like is None:
            raise InputError("every check is skipped, which leaves nothing to check")
        given = (USUAL_DELTA, TINY_DELTA) if claims.delta is None else (claims.delta,)
        deltas = tuple(map(validation.failure_probability, given))
        rewards = "known" if claims.rewards is None else claims.rewards
        validation.choice(rewards, REWARDS, "rewards")
        effort = validation.whole(claims.effort, "effort", 1, 30)
        self._also = [validation.choice(claim, tuple(CLAIMS), "also") for claim in claims.also]
        self._like = None if like is None else BuiltIn(like, rewards)
        if is_built_in(make):
            make = BuiltIn(make, rewards)
            if not (horizon or make.endless):
                raise InputError(f"{make} needs a horizon")
            horizon = not make.endless
        if (self._also or self._like) and (not horizon or (self._like and self._like.endless)):
            raise InputError("like and also are for agents with a horizon")
        models = [Model.of(m, f"models[{at}]", not horizon) for at, m in enumerate(options.models)]
        subject = read_subject(make, command)
        self._name = str(make) if isinstance(make, BuiltIn) else subject_name(subject)
        self.options = options
        self.worker = Worker(subject, options.timeout, AgentServer, options.time_limit)
        error, rng = ROUNDING + (options.tolerance or 0), np.random.default_rng(options.seed)
        self._runner = Runner(self.worker, rng, deltas, rewards, effort, error, not horizon)
        self._checks = Checks(self._runner, options.skip, self._also, models, options.progress)

    def run(self) -> None:
        rounding = 1e-9 if self.options.precision == "float64" else ROUNDING
        self._checks.run(self._like, rounding + (self.options.tolerance or 0))

    def report(self, stopped: str | None) -> AuditReport:
        checks, options, notes = self._checks, self.options, list(self._checks.notes)
        verdict, reason = self._verdict(stopped)
        untried = [f"{CLAIMS[name]} (--also {name})" for name in CLAIMS if name not in self._also]
        if self._runner.rewards != "random":
            untried.insert(0, "random rewards (--rewards random)")
        if verdict == "valid" and untried and not self._runner.endless:
            notes.append(f"It was not tried on {_listed(untried, 'or')}.")
        if stopped and checks.faults:
            notes.append(f"The audit did not finish: {stopped}.")
        failures = [found.failure for found in checks.findings]
        failures.sort(key=lambda failure: SEVERITY.index(failure.verdict))
        failed = {failure.check: failure.count for failure in failures}
        return AuditReport(
            subject=self._name,
            target="agent",
            verdict=verdict,
            reason=reason,
            accept=options.accept,
            like=None if self._like is None else str(self._like),
            precision=options.precision,
            tolerance=options.tolerance,
            seed=options.seed,
            arguments=("problem",),
            families=tuple(
                FamilyResult(check, runs, runs, min(failed.get(check, 0), runs))
                for check, runs in checks.runs.items()
            ),
            skipped=tuple(options.skip),
            failures=tuple(failures),
            diagnoses=tuple(found.diagnosis for found in checks.findings if found.diagnosis),
            notes=tuple(notes),
            bonus=checks.bonus,
        )

    def _verdict(self, stopped: str | None) -> tuple[Verdict, str]:
        checks, runner, steps = self._checks, self._runner, f"{self._runner.steps:,} steps"
        start = f"it parts from {self._like}; besides, " if checks.findings != checks.faults else ""
        if checks.faults:
            gravest = max(checks.faults, key=lambda found: found.proved)
            verdict: Verdict = "invalid" if gravest.proved else "undecided"
            failure = gravest.failure
            reason = gravest.reason or _REASONS.get((failure.check, verdict), failure.message)
            if runner.endless:
                reason = reason.replace("q falls below q*", "gain falls below the optimal gain")
            return verdict, start + reason
        if stopped:
            return "undecided", f"{start}{stopped} after {steps}, which showed no fault"
        if self._like and not checks.findings:
            same = f"has the {runner.shows} of" if runner.shows else "takes the best actions of"
            return "equal", f"it {same} {self._like} at each of {steps}"
        deltas = " and ".join(f"{delta:g}" for delta in runner.deltas)
        shown = {
            "optimism": f"is optimistic (at δ = {deltas})",
            "backup": "backs up rightly",
            "acting": "acts on its q",
            "learning": "learns",
        }
        did = _listed([shown[check] for check in checks.judged], "and")
        if runner.rewards != "known":
            did += f", with {runner.rewards} rewards"
        if "optimism" not in checks.judged:
            did += "; optimism was not judged"
        return "valid", f"{start}in all {steps} tried, it {did}"


def _listed(words: Sequence[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, (", ".join(words[:-1]), words[-1])))
