"""The audit of a function: ask every case, group what differs, and weigh each group."""

import copy
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from exact_ucrl.auditing.common import SEVERITY, Call, Options, Verdict
from exact_ucrl.auditing.coverage.radius import VISITS, Coverage, judge_coverage
from exact_ucrl.auditing.functions.cases import Case, make_cases
from exact_ucrl.auditing.functions.explain import explain, snippet
from exact_ucrl.auditing.functions.judge import Finding, Key, judge
from exact_ucrl.auditing.functions.mistakes import STEPS_TO_GO, diagnose
from exact_ucrl.auditing.functions.reproduce import Sighting, reproduce, smallest_of
from exact_ucrl.auditing.functions.task import Answered, Task
from exact_ucrl.auditing.process.answers import Malformed, Reply, is_mismatch, is_missing_code
from exact_ucrl.auditing.process.subject import Command, Subject, subject_name
from exact_ucrl.auditing.process.worker import Worker
from exact_ucrl.auditing.results import AuditReport, Failure, FamilyResult
from exact_ucrl.core.errors import InputError

MOST_RESTARTS = 3


class FunctionAudit:
    def __init__(self, task: Task, subject: Subject, options: Options, fail_fast: bool) -> None:
        self.task, self.options, self.fail_fast = task, options, fail_fast
        self.worker = Worker(subject, options.timeout, time_limit=options.time_limit)
        finite = isinstance(subject, Command)
        self.cases = make_cases(task, options.seed, options.skip, options.models, finite)
        self.planned = Counter(case.family for case in self.cases for _ in case.calls)
        self.asked: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()
        self.sightings: dict[Key, list[Sighting]] = defaultdict(list)
        self.reproduced: dict[Key, tuple[Sighting, bool]] = {}
        self.answered: list[Answered] = []
        self.seconds: list[float] = []
        self.parts: set[str] = set()  # that any answer had
        self.diagnoses: tuple[str, ...] = ()
        self.coverage: list[Coverage] = []
        self.notes: list[str] = []

    def run(self) -> None:
        for case in self.cases:
            if not self._ask(case) or (self.fail_fast and self._cannot_pass()):
                break
            self.options.progress(1 / len(self.cases))
        self.diagnoses = diagnose(self.task, self.answered)
        usual = float(np.quantile(self.seconds, 0.98, method="higher")) if self.seconds else None
        for group in self._groups():
            key = group[0].finding.key
            self.reproduced[key] = reproduce(self.task, self.worker, self.sightings[key], usual)
        if any(key[0] == "value" for key in self.sightings) and not self.worker.restarts:
            self._cover()

    @property
    def another_formula(self) -> bool:
        """Does the code differ on ordinary input, and not only in a corner?"""
        return any(one.wrong for one in self.answered if one.family == "plain")

    def _counted(self, finding: Finding) -> Verdict | None:
        """What a finding shows. Another formula need not be defined on extreme input, and its
        policy is greedy in a Q that the audit may not see."""
        unseen = finding.check == "policy" and "q" not in self.parts
        if self.another_formula and (finding.extreme or unseen):
            return None
        if STEPS_TO_GO in self.diagnoses and finding.check in ("value", "policy"):
            return None
        return finding.verdict

    def _cannot_pass(self) -> bool:
        verdicts = [self._counted(group[0].finding) for group in self.sightings.values()]
        return bool(verdicts) if self.options.accept == "equal" else "invalid" in verdicts

    def _ask(self, case: Case) -> bool:
        """Make and judge the calls of one case, and say whether the audit can go on."""
        task, worker = self.task, self.worker
        for index, (call, expected) in enumerate(zip(case.calls, case.expected, strict=True)):
            history = worker.history
            reply = worker.ask(call, worker.timeout * task.work(call))
            if reply.trouble == "exception" and is_missing_code(reply.detail):
                raise InputError(f"cannot run {subject_name(worker.subject)}: {reply.detail}")
            findings = judge(task, call, expected, reply)
            self.asked[case.family] += 1
            self.failed[case.family] += bool(findings)
            if not reply.trouble:
                self.seconds.append(reply.seconds / task.work(call))
            if reply.trouble or any(finding.check in ("shape", "nan") for finding in findings):
                reply = Reply()  # it is not read again, and may be large
            else:
                parts = task.read(call, reply.answer)
                self.parts |= parts.keys()
                gross = [finding.check for finding in findings if not finding.rounding]
                wrong = "value" in gross or "feasibility" in gross
                if np.isfinite(values := task.values(call, parts)).all():
                    self.answered.append(Answered(case.family, call, expected, values, wrong))
            for finding in findings:
                # Only a group's first sighting is ever replayed from the start.
                past = () if finding.key in self.sightings else tuple(history) or (call,)
                sighting = Sighting(finding, case.family, case.calls[: index + 1], reply, past)
                self.sightings[finding.key].append(sighting)
            if any(f.check == "hang" for f in findings) or worker.restarts >= MOST_RESTARTS:
                return False
        return True

    def _groups(self) -> list[list[Sighting]]:
        """The sightings of each failure to report, the gravest first. Its first stands for it."""

        def gravity(group: list[Sighting]) -> tuple[int, bool, bool, int]:
            finding = group[0].finding
            rank = (*SEVERITY, None).index(self._counted(finding))
            return rank, finding.rounding, finding.direction != self.task.unsafe, -len(group)

        shown: dict[object, list[Sighting]] = {}
        for group in sorted(self.sightings.values(), key=gravity):
            finding = group[0].finding
            if not finding.rounding:
                shown.setdefault((finding.check, finding.direction), []).extend(group)
            elif not shown or "rounding" in shown:
                # Rounding goes every way at once, so it is one failure. A real mistake also makes
                # tiny errors on tiny inputs, so beside a graver failure it is none.
                shown.setdefault("rounding", []).extend(group)
        return list(shown.values())

    def _cover(self) -> None:
        """A radius's verdict at each of its sizes, up to the first that is invalid."""
        task = self.task

        def radius(call: Call, reply: Reply) -> float:
            try:
                return np.nan if reply.trouble else float(task.read(call, reply.answer)["value"])
            except Malformed:
                return np.nan

        def curve(size: tuple[int, int, float], counts: list[int]) -> np.ndarray:
            calls = [dict(zip(task.arguments, (count, *size), strict=True)) for count in counts]
            replies = self.worker.ask_each(calls) if calls else Reply([])
            if replies.trouble:
                return np.full(len(calls), np.nan)
            return np.array([*map(radius, calls, replies.answer)])

        for size in task.coverage_sizes(self.answered, self.another_formula):
            first = dict(zip(task.arguments, (1, *size), strict=True))
            if task.is_extreme(first) and np.isnan(curve(size, [1, VISITS])).any():
                self.notes.append(f"It gives no number at S = {size[0]:,}, so that was left out.")
                continue
            self.coverage.append(judge_coverage(partial(curve, size), *size))
            if self.coverage[-1].verdict == "invalid":
                break

    def _failure(self, group: list[Sighting]) -> Failure:
        task, key = self.task, group[0].finding.key
        seen, reproduced = self.reproduced.get(key) or (smallest_of(self.sightings[key]), False)
        finding, call = seen.finding, seen.calls[-1]
        verdict, witness = self._counted(finding), None
        if (verdict, finding.direction) == ("invalid", task.unsafe):
            parts = task.read(call, seen.reply.answer)
            parts.setdefault("value", task.values(call, parts))
            witness = task.witness(call, task.expect(call), parts)
        evidence = explain(task, seen, verdict, witness)
        if reproduced and len(seen.calls) > 1:
            evidence.append("It fails only after earlier calls: the code keeps stale state.")
        if not reproduced and key in self.reproduced:
            evidence.append("It did not fail again in a new process: the code may be random.")
        families = tuple(dict.fromkeys(sighting.family for sighting in group))
        calls = "1 call" if len(group) == 1 else f"{len(group):,} calls"
        return Failure(
            check=finding.check,
            message=finding.message,
            verdict=verdict,
            direction=finding.direction,
            expected=finding.expected,
            received=finding.received,
            witness=witness,
            evidence=(*evidence, f"Seen in {calls}: {', '.join(families)}."),
            calls=copy.deepcopy(seen.calls),
            snippet=snippet(self.worker.subject, seen.calls, finding.check == "modified"),
            families=families,
            count=len(group),
            rounding=finding.rounding,
            reproduced=reproduced,
        )

    def report(self, stopped: str | None) -> AuditReport:
        task, notes = self.task, list(self.notes)
        failures = tuple(map(self._failure, self._groups()))
        verdict, reason = self._conclude(failures, stopped)
        if self.another_formula and self.parts == {"value", "policy"}:
            notes.append("Its policy was not judged. Return Q as well, to have that done.")
        if self.parts == {"policy"}:
            notes.append("It returns a policy and no value, so the policy's value was judged.")
        if stopped and verdict != "undecided":
            notes.append(f"The audit did not finish: {stopped}.")
        only_rounding = bool(failures) and all(failure.rounding for failure in failures)
        return AuditReport(
            subject=subject_name(self.worker.subject),
            target=task.name,
            verdict=verdict,
            reason=reason,
            accept=self.options.accept,
            set=task.confidence.name,
            sense=task.sense,
            precision=task.precision,
            tolerance=task.tolerance,
            seed=self.options.seed,
            arguments=task.arguments,
            families=tuple(
                FamilyResult(name, calls, self.asked[name], self.failed[name])
                for name, calls in self.planned.items()
            ),
            skipped=tuple(self.options.skip),
            failures=failures,
            diagnoses=self.diagnoses,
            notes=tuple(notes),
            float32_explains=only_rounding and self.asked == self.planned,
            difference=self._difference() if verdict == "valid" and not self.coverage else None,
            coverage=tuple(self.coverage),
        )

    def _difference(self) -> tuple[float, float, float] | None:
        if not self.another_formula:
            return None
        gaps: list[float] = []
        for one in self.answered:
            if one.family == "plain":
                gap = one.values - self.task.covered(one.expected.value, one.values)
                gaps.extend(np.ravel(gap[0] if gap.ndim == 2 else gap))
        return float(np.min(gaps)), float(np.mean(gaps)), float(np.max(gaps))

    def _conclude(self, failures: Sequence[Failure], stopped: str | None) -> tuple[Verdict, str]:
        task, coverage = self.task, [result.verdict for result in self.coverage]
        calls = f"{self.asked.total():,} calls"
        verdicts = {one.verdict: one for one in reversed(failures)}
        if failures and not self.seconds and is_mismatch(failures[0].message):
            call = f"f({', '.join(task.arguments)})"
            return "undecided", f"it cannot be called as {call}: it may be for another --target"
        if "invalid" in coverage:
            return "invalid", "the true rows leave its balls with a probability above δ"
        if failure := verdicts.get("invalid"):
            if not failure.witness:
                return "invalid", failure.message
            missed = "it misses the value of a member of the set"
            return "invalid", failure.witness.get("reason", missed)
        if stopped:
            return "undecided", f"the audit did not finish: {stopped}"
        if not failures:
            return "equal", f"it agrees with {task.formula} on all {calls}"
        if STEPS_TO_GO in self.diagnoses:
            return "undecided", "it cannot be judged until its first axis is the step h"
        if failure := verdicts.get("undecided"):
            if failure.rounding:
                return "undecided", f"{failure.message}, by no more than float32 would explain"
            return (
                "undecided",
                "it falls short of the extended values, but of no single model found",
            )
        if "undecided" in coverage:
            return "undecided", "it is neither proved nor refuted at every size tried"
        differs = f"it differs from {task.formula}"
        if self.asked != self.planned or (task.name == "radius" and not coverage):
            return "undecided", f"{differs}, and the audit stopped there"
        if coverage:
            return (
                "valid",
                f"{differs}, and is proved for 1 to {VISITS:,} visits at each size tried",
            )
        safe = "optimistic" if task.sense == "max" else "pessimistic"
        but = ", but for the input left out above" if None in verdicts else ""
        return "valid", f"{differs}, and is {safe} on all {calls}{but}"
