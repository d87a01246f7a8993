"""What an audit returns, and how it reads as text."""

from dataclasses import dataclass
from typing import Any

from exact_ucrl.auditing.common import Call, Verdict, Witness
from exact_ucrl.auditing.coverage.radius import Coverage
from exact_ucrl.output.text import printable

# A script is shown only if it is no larger than this.
LONGEST_LINE = 300
MOST_LINES = 40

_TITLES = {
    "value": "Different value",
    "feasibility": "Not in the set",
    "policy": "Wrong policy",
    "modified": "Inputs modified",
    "nan": "NaN or infinity",
    "shape": "Malformed answer",
    "exception": "Exception",
    "hang": "Hang",
    "died": "Process died",
    "optimism": "Not optimistic",
    "acting": "Wrong action",
    "backup": "Wrong backup",
    "learning": "Not seen to learn",
    "likeness": "Parts from the built-in agent",
}


@dataclass(frozen=True, repr=False)
class Failure:
    """One way in which the code is wrong, or differs, shown on the smallest input found.

    For a function, `check` is value, feasibility, policy, modified, nan, shape, exception, hang or
    died. For an agent it may also be optimism, acting, backup, learning or likeness. `verdict` is
    what this failure alone shows: "invalid", "undecided", or "valid" for a harmless difference. It
    is None for one that the report's verdict leaves out. `witness` is the distribution or the model
    whose value is missed, and `evidence` holds the lines that the report prints under `message`.

    `direction` is "low" or "high" where a value is off. The last of `calls` fails; any before it
    leave the state that it needs. `count` calls or runs failed in this way, in the given
    `families`. `rounding` says that float32's tolerance would allow it, and `reproduced` that it
    was seen again from a fresh start. `snippet` is a script that shows it.
    """

    check: str
    message: str
    verdict: Verdict | None
    calls: tuple[Call, ...]
    snippet: str
    families: tuple[str, ...]
    direction: str | None = None
    expected: Any = None
    received: Any = None
    witness: Witness | None = None
    evidence: tuple[str, ...] = ()
    count: int = 1
    rounding: bool = False
    reproduced: bool = True

    @property
    def inputs(self) -> Call:
        """The failing call's arguments, by name and in order; an agent's problem and history."""
        return self.calls[-1]

    def __repr__(self) -> str:
        return f"Failure({self.check!r}, {self.verdict!r}, {self.message!r})"


@dataclass(frozen=True)
class FamilyResult:
    """Of a family's `calls`, `run` were made (fewer after an early stop) and `failed` did.

    For an agent the family is a check, and a call is one run on one model.
    """

    name: str
    calls: int
    run: int
    failed: int


@dataclass(frozen=True)
class Bonus:
    """By how much an agent's q exceeded its estimate after `visits`, and the `least` it needs."""

    visits: int
    bonus: float
    least: float


@dataclass(frozen=True, repr=False)
class AuditReport:
    """The `verdict`, and in `reason` one sentence on what it rests on.

    `diagnoses` say where an agent's bug is, or which known mistakes and conventions fit a
    function's answers. `notes` say what was not judged. `difference` is the least, the mean and the
    largest of the code's values less the formula's, on ordinary input. `coverage` has the verdicts
    on a radius, and `bonus` what was read off an agent's q. `print(report)` shows what the command
    shows, but for its table.
    """

    subject: str
    target: str
    verdict: Verdict
    reason: str
    accept: str
    seed: int
    families: tuple[FamilyResult, ...]
    skipped: tuple[str, ...]
    failures: tuple[Failure, ...]
    arguments: tuple[str, ...]
    set: str | None = None
    sense: str = "max"
    precision: str = "float64"
    tolerance: float | None = None
    like: str | None = None
    diagnoses: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    float32_explains: bool = False
    difference: tuple[float, float, float] | None = None
    coverage: tuple[Coverage, ...] = ()
    bonus: tuple[Bonus, ...] = ()

    @property
    def passed(self) -> bool:
        """Is the verdict "equal", or "valid" where that is accepted?"""
        return self.verdict in ("equal", self.accept)

    def __bool__(self) -> bool:
        """So that `assert audit(f)` cannot pass a wrong function."""
        return self.passed

    def __repr__(self) -> str:
        return f"AuditReport({self.subject!r}, {self.target!r}, {self.verdict}: {self.reason})"

    def __str__(self) -> str:
        return "\n".join(map(printable, [*heading(self), "", *body(self)]))


class Interrupted(KeyboardInterrupt):
    """An audit was interrupted. `report` holds what it had found."""

    def __init__(self, report: AuditReport) -> None:
        super().__init__(f"the audit was interrupted. So far:\n{report}")
        self.report = report


def heading(report: AuditReport) -> list[str]:
    if report.target == "agent":
        like = f", like {report.like}" if report.like else ""
        title = f"Audit of {report.subject} as an agent{like}, seed {report.seed}"
        return [title, "", *report.diagnoses] if report.diagnoses else [title]
    return [
        f"Audit of {report.subject} as f({', '.join(report.arguments)})",
        f"target {report.target}, set {report.set}, sense {report.sense}, seed {report.seed}",
    ]


def body(report: AuditReport) -> list[str]:
    """The failures and what may explain them. The last two lines are the verdict and outcome."""
    lines = []
    for number, failure in enumerate(report.failures, 1):
        lines += [*_failure_lines(failure, number, report.target), ""]
    if report.bonus:
        lines.append("Its bonus, read off q for a pair whose next value is 0 or 1 by a fair coin:")
        lines.append(f"{'visits':>9} {'its bonus':>11} {'least valid':>13}")
        lines += [f"{b.visits:>9,} {b.bonus:>11.3g} {b.least:>13.3g}" for b in report.bonus]
        lines.append("")
    shown = [one for one in report.coverage if one.verdict != "valid"] or report.coverage[:1]
    lines += [f"Coverage is {one}" for one in shown]
    if rest := [f"({one.states}, {one.actions})" for one in report.coverage if one not in shown]:
        lines.append(f"It is proved at (S, A) = {', '.join(rest)}.")
    if report.target != "agent":
        lines += [f"This fits a known mistake or convention: {text}." for text in report.diagnoses]
    if report.difference:
        least, mean, most = report.difference
        word = "looser" if (mean > 0) == (report.sense == "max") else "tighter"
        lines.append(
            f"On ordinary input it is {word} on average: its values less the formula's run from "
            f"{least:+.3g} to {most:+.3g}, with mean {mean:+.3g}."
        )
    if report.float32_explains:
        lines.append(
            "Every error is small enough to be float32 rounding. If the code works in float32, "
            "pass --precision float32; if it stands on a numerical solver, --tolerance."
        )
    return [*lines, *report.notes, f"{report.verdict.upper()}: {report.reason}.", _outcome(report)]


def _failure_lines(failure: Failure, number: int, target: str) -> list[str]:
    facts, code = list(failure.evidence), failure.snippet.split("\n")
    if failure.check == "hang":
        facts.append("Slow code needs a longer --timeout; a program must flush after each line.")
    short = len(code) <= MOST_LINES and max(map(len, code)) <= LONGEST_LINE
    shown = short and target != "agent"
    if shown:
        facts.append("To reproduce it:")
    elif number == 1 and failure.snippet:
        facts.append("--script FILE writes a script that reproduces it.")
    lines = [f"{number}. {_TITLES[failure.check]}: {failure.message}"]
    lines += [f"   {fact}" for fact in facts]
    # The script starts at the margin, so that it can be pasted as it is.
    return [*lines, "", *code] if shown else lines


def _outcome(report: AuditReport) -> str:
    skipped = f"; skipped: {', '.join(report.skipped)}" if report.skipped else ""
    word = "PASSED" if report.passed else "FAILED" if report.verdict == "invalid" else "NOT PASSED"
    advice = ""
    if report.verdict == "valid" and not report.passed:
        advice = " Only equal code passes, unless you give --accept valid."
    if report.target == "agent":
        return f"{word}{skipped}.{advice}"
    run = sum(family.run for family in report.families)
    left = sum(family.calls for family in report.families) - run
    failed = sum(family.failed for family in report.families)
    terms = report.precision + (f", tolerance {report.tolerance:g}" if report.tolerance else "")
    early = f" It stopped with {left:,} calls to go." if left else ""
    return f"{word}: {failed:,} of {run:,} calls differ ({terms}{skipped}).{early}{advice}"
