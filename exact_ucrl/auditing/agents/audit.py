"""From the options of an agent's audit to its verdict."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from exact_ucrl.auditing.agents import likeness
from exact_ucrl.auditing.agents.checks import CLAIMS, Checks
from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.play import AgentServer
from exact_ucrl.auditing.agents.runs import USUAL_DELTA, Runner
from exact_ucrl.auditing.common import SEVERITY, Verdict, check_skipped
from exact_ucrl.auditing.process.subject import read_subject, subject_name
from exact_ucrl.auditing.process.worker import OutOfTime, Worker
from exact_ucrl.auditing.results import AuditReport, FamilyResult, Interrupted
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.models.mdp import MDP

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
    also = [validation.choice(claim, tuple(CLAIMS), "also") for claim in also]
    if (also or reference) and (not horizon or (reference and reference.endless)):
        raise InputError("like and also are for agents with a horizon")
    given = [Model.of(mdp, f"models[{place}]", not horizon) for place, mdp in enumerate(models)]
    subject, cut_short, interrupted = read_subject(make, command), None, False
    with Worker(subject, timeout, AgentServer, time_limit) as worker:
        error, rng = ROUNDING + (tolerance or 0), np.random.default_rng(seed)
        runner = Runner(worker, rng, deltas, mode, effort, error, not horizon)
        checks = Checks(runner, skip, also, given, progress)
        try:
            checks.run(reference, (1e-9 if precision == "float64" else ROUNDING) + (tolerance or 0))
        except OutOfTime:
            cut_short = f"it reached its time limit of {time_limit:g} s (--time-limit)"
        except KeyboardInterrupt:
            cut_short, interrupted = "it was interrupted", True
    verdict, reason = _verdict(checks, reference, cut_short)
    untried = [f"{CLAIMS[claim]} (--also {claim})" for claim in CLAIMS if claim not in also]
    if mode != "random":
        untried.insert(0, "random rewards (--rewards random)")
    if verdict == "valid" and horizon and untried:
        checks.notes.append(f"It was not tried on {_listed(untried, 'or')}.")
    if cut_short and checks.faults:
        checks.notes.append(f"The audit was not finished: {cut_short}.")
    failures = [found.failure for found in checks.findings]
    failures.sort(key=lambda failure: SEVERITY.index(failure.verdict))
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
            for check, runs in checks.runs.items()
        ),
        skipped=tuple(skip),
        failures=tuple(failures),
        diagnoses=tuple(found.diagnosis for found in checks.findings if found.diagnosis),
        notes=tuple(checks.notes),
        bonus=checks.bonus,
    )
    if interrupted:
        raise Interrupted(report)
    return report


def _verdict(
    checks: Checks, reference: likeness.BuiltIn | None, cut_short: str | None
) -> tuple[Verdict, str]:
    runner, steps = checks.runner, f"{checks.runner.steps:,} steps"
    start = f"it parts from {reference}; besides, " if checks.findings != checks.faults else ""
    if checks.faults:
        gravest = max(checks.faults, key=lambda found: found.proved)
        verdict: Verdict = "invalid" if gravest.proved else "undecided"
        failure = gravest.failure
        reason = gravest.reason or _REASONS.get((failure.check, verdict), failure.message)
        if runner.endless:
            reason = reason.replace("q falls below q*", "gain falls below the optimal gain")
        return verdict, start + reason
    if cut_short:
        return "undecided", f"{start}{cut_short} after {steps}, which showed no fault"
    if reference and not checks.findings:
        same = f"has the {runner.shows} of" if runner.shows else "takes the best actions of"
        return "equal", f"it {same} {reference} at each of {steps}"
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
