"""The audit of a function: ask every case, group what differs, and weigh each group."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from exact_ucrl.auditing.coverage.radius import VISITS, Coverage, judge_coverage
from exact_ucrl.auditing.functions.cases import Case, make_cases
from exact_ucrl.auditing.functions.judge import SEVERITY, Finding, Key, judge
from exact_ucrl.auditing.functions.mistakes import STEPS_TO_GO, Answered, diagnose
from exact_ucrl.auditing.functions.reproduce import Sighting, reproduce
from exact_ucrl.auditing.functions.snippet import snippet
from exact_ucrl.auditing.functions.task import Call, Task, Verdict, Witness
from exact_ucrl.auditing.process.answers import Malformed, Reply, is_mismatch
from exact_ucrl.auditing.process.subject import Command, subject_name
from exact_ucrl.auditing.process.worker import Worker
from exact_ucrl.auditing.results import AuditReport, Failure, FamilyResult

MOST_RESTARTS = 3


@dataclass
class _Record:
    sightings: dict[Key, list[Sighting]] = field(default_factory=lambda: defaultdict(list))
    answered: list[Answered] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    run: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    shows_q: bool = False
    shows_policy: bool = False

    @property
    def another_formula(self) -> bool:
        """Does the code differ on ordinary input, and not only in a corner?"""
        return any(one.wrong for one in self.answered if one.family == "plain")

    def counted(self, finding: Finding) -> Verdict | None:
        """What a finding shows. Another formula need not be defined on extreme input, and its
        policy is greedy in a Q that the audit may not see."""
        unseen = finding.check == "policy" and not self.shows_q
        return None if self.another_formula and (finding.extreme or unseen) else finding.verdict


def audit_function(
    task: Task,
    worker: Worker,
    accept: str,
    seed: int,
    skip: Sequence[str],
    fail_fast: bool,
    progress: Callable[[float], None],
) -> AuditReport:
    cases = make_cases(task, seed, skip, finite=isinstance(worker.subject, Command))
    planned = Counter(case.family for case in cases for _ in case.calls)
    record = _Record()
    for case in cases:
        if not _ask(task, worker, case, record):
            break
        if fail_fast and any(
            accept == "equal" or record.counted(group[0].finding) == "invalid"
            for group in record.sightings.values()
        ):
            break
        progress(1 / len(cases))
    diagnoses = diagnose(task, record.answered)
    failures = _failures(task, worker, record)
    if STEPS_TO_GO in diagnoses:
        failures = tuple(
            replace(one, verdict=None, witness=None) if one.check in ("value", "policy") else one
            for one in failures
        )
    differs = any(failure.check == "value" for failure in failures)
    coverage = _coverage(task, worker, record) if differs and not worker.restarts else ()
    verdict, reason = _conclude(task, record, failures, coverage, diagnoses, record.run == planned)
    unjudged = record.another_formula and record.shows_policy and not record.shows_q
    return AuditReport(
        subject=subject_name(worker.subject),
        target=task.name,
        verdict=verdict,
        reason=reason,
        accept=accept,
        set=task.kind.name,
        sense=task.sense,
        precision=task.precision,
        tolerance=task.tolerance,
        seed=seed,
        arguments=task.arguments,
        families=tuple(
            FamilyResult(name, calls, record.run[name], record.failed[name])
            for name, calls in planned.items()
        ),
        skipped=tuple(skip),
        failures=failures,
        diagnoses=diagnoses,
        notes=("Its policy was not judged. Return Q as well, to have that done.",) * unjudged,
        float32_explains=bool(failures)
        and record.run == planned
        and all(failure.rounding for failure in failures),
        difference=_difference(task, record) if verdict == "valid" and not coverage else None,
        coverage=coverage,
    )


def _ask(task: Task, worker: Worker, case: Case, record: _Record) -> bool:
    """Make and judge the calls of one case, and say whether the audit can go on."""
    for index, (call, expected) in enumerate(zip(case.calls, case.expected, strict=True)):
        history = worker.history
        reply = worker.ask(call)
        findings = judge(task, call, expected, reply)
        record.run[case.family] += 1
        record.failed[case.family] += bool(findings)
        if not reply.trouble:
            record.seconds.append(reply.seconds)
        if reply.trouble or any(finding.check in ("shape", "nan") for finding in findings):
            reply = Reply()  # it is not read again, and may be large
        else:
            parts = task.read(call, reply.answer)
            record.shows_q |= "q" in parts
            record.shows_policy |= "policy" in parts
            wrong = any(f.check in ("value", "feasibility") and not f.rounding for f in findings)
            if np.isfinite(values := task.values(call, parts)).all():
                record.answered.append(Answered(case.family, call, expected, values, wrong))
        for finding in findings:
            group = record.sightings[finding.key]
            # Only a group's first sighting is ever replayed from the start.
            past = () if group else tuple(history) or (call,)
            group.append(Sighting(finding, case.family, case.calls[: index + 1], reply, past))
        if any(f.check == "hang" for f in findings) or worker.restarts >= MOST_RESTARTS:
            return False
    return True


def _groups(task: Task, record: _Record) -> list[list[Sighting]]:
    """The sightings of each failure to report, the gravest first. A group's first is its kind."""
    kinds = [(group[0].finding, group) for group in record.sightings.values()]
    gross = [(finding, group) for finding, group in kinds if not finding.rounding]

    def rank(finding: Finding) -> int:
        return (*SEVERITY, None).index(record.counted(finding))

    def overshadowed(finding: Finding, other: Finding) -> bool:
        alike = finding.check == other.check and finding.direction in (other.direction, None)
        return alike and rank(other) <= rank(finding)

    # A real mistake also makes tiny errors on tiny inputs, and rounding goes every way at once:
    # small errors like a large one are not shown, and the rest are one failure.
    small = [
        (finding, group)
        for finding, group in kinds
        if finding.rounding and not any(overshadowed(finding, other) for other, _ in gross)
    ]
    if small:
        small.sort(key=lambda one: (rank(one[0]), one[0].direction is None, -len(one[1])))
        gross.append((small[0][0], [sighting for _, group in small for sighting in group]))
    gross.sort(key=lambda x: (x[0].rounding, rank(x[0]), x[0].direction != task.unsafe, -len(x[1])))
    # Beside a witness, the calls where the same shortfall has none or does no harm add nothing.
    shown: dict[tuple[str, str | None, bool], list[Sighting]] = {}
    for finding, group in gross:
        shown.setdefault((finding.check, finding.direction, finding.rounding), []).extend(group)
    return list(shown.values())


def _failures(task: Task, worker: Worker, record: _Record) -> tuple[Failure, ...]:
    seconds = sorted(record.seconds)
    usual = seconds[len(seconds) * 49 // 50] if seconds else None
    failures = []
    for group in _groups(task, record):
        seen, reproduced = reproduce(task, worker, record.sightings[group[0].finding.key], usual)
        finding = seen.finding
        failures.append(
            Failure(
                check=finding.check,
                message=finding.message,
                verdict=record.counted(finding),
                direction=finding.direction,
                expected=finding.expected,
                received=finding.received,
                witness=_witness(task, seen),
                calls=copy.deepcopy(seen.calls),
                snippet=snippet(worker.subject, seen.calls, finding.check == "modified"),
                families=tuple(dict.fromkeys(sighting.family for sighting in group)),
                count=len(group),
                rounding=finding.rounding,
                reproduced=reproduced,
            )
        )
    return tuple(failures)


def _witness(task: Task, seen: Sighting) -> Witness | None:
    if (seen.finding.verdict, seen.finding.direction) != ("invalid", task.unsafe):
        return None
    call = seen.calls[-1]
    return task.witness(call, task.expect(call), task.read(call, seen.reply.answer))


def _coverage(task: Task, worker: Worker, record: _Record) -> tuple[Coverage, ...]:
    """A radius's verdict at each of its sizes, up to the first that is invalid."""

    def radius(call: Call, reply: Reply) -> float:
        try:
            return np.nan if reply.trouble else float(task.read(call, reply.answer)["value"])
        except Malformed:
            return np.nan

    def curve(size: tuple[int, int, float], counts: list[int]) -> np.ndarray:
        calls = [dict(zip(task.arguments, (count, *size), strict=True)) for count in counts]
        replies = worker.ask_each(calls) if calls else Reply([])
        if replies.trouble:
            return np.full(len(calls), np.nan)
        return np.array([*map(radius, calls, replies.answer)])

    corners = [] if record.another_formula else [one for one in record.answered if one.wrong]
    results = []
    for size in task.coverage_sizes([(one.call, one.values) for one in corners]):
        results.append(judge_coverage(partial(curve, size), *size))
        if results[-1].verdict == "invalid":
            break
    return tuple(results)


def _difference(task: Task, record: _Record) -> tuple[float, float, float] | None:
    if not record.another_formula:
        return None
    gaps: list[float] = []
    for one in record.answered:
        if one.family == "plain":
            gap = one.values - task.covered(one.expected.value, one.values)
            gaps.extend(np.ravel(gap[0] if gap.ndim == 2 else gap))
    return float(np.min(gaps)), float(np.mean(gaps)), float(np.max(gaps))


def _conclude(
    task: Task,
    record: _Record,
    failures: Sequence[Failure],
    coverage: Sequence[Coverage],
    diagnoses: Sequence[str],
    complete: bool,
) -> tuple[Verdict, str]:
    calls = f"{record.run.total():,} calls"
    if not failures:
        return "equal", f"it agrees with {task.formula} on all {calls}"
    if not record.seconds and is_mismatch(failures[0].message):
        call = f"f({', '.join(task.arguments)})"
        return "undecided", f"it cannot be called as {call}: it may be meant for another --target"
    verdicts = {one.verdict: one for one in reversed(failures)}
    if coverage and coverage[-1].verdict == "invalid":
        return "invalid", "the true rows leave its balls with a probability above δ"
    if failure := verdicts.get("invalid"):
        if failure.witness:
            return "invalid", failure.witness.get(
                "reason", "it misses the value of a member of the set"
            )
        return "invalid", failure.message
    if STEPS_TO_GO in diagnoses:
        return "undecided", "it cannot be judged until its first axis is the step h"
    if failure := verdicts.get("undecided"):
        if failure.rounding:
            return "undecided", "it errs on the unsafe side, by what float32 rounding would explain"
        return "undecided", "it falls short of the extended values, but of no single model found"
    if any(result.verdict == "undecided" for result in coverage):
        return "undecided", "it is neither proved nor refuted at every size tried"
    if not complete or (task.coverage_sizes([]) and not coverage):
        return "undecided", f"it differs from {task.formula}, and the audit stopped there"
    if coverage:
        return (
            "valid",
            f"it differs from {task.formula}, and is proved for 1 to {VISITS:,} visits "
            "at each size tried",
        )
    safe = "optimistic" if task.sense == "max" else "pessimistic"
    but = ", but for the input left out above" if None in verdicts else ""
    return "valid", f"it differs from {task.formula}, and is {safe} on all {calls}{but}"
