"""What an audit returns."""

from dataclasses import dataclass
from typing import Any

from exact_ucrl.auditing.coverage.radius import Coverage
from exact_ucrl.auditing.functions.task import Call, Verdict, Witness


@dataclass(frozen=True, repr=False)
class Failure:
    """One way in which the code is wrong, or differs, shown on the smallest input found.

    For a function, `check` is value, feasibility, policy, modified, nan, shape, exception, hang or
    died. For an agent it may also be optimism, acting, learning or likeness. `verdict` is what this
    failure alone shows: "invalid", "undecided", or "valid" for a harmless difference. It is None
    for one that the report's verdict leaves out. `witness` is the distribution or the model whose
    value is missed, and `evidence` says why chance does not explain it.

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

    `diagnoses` are the known mistakes and conventions that fit the answers, and `notes` say what
    was not judged. `difference` is the least, the mean and the largest of the code's values less
    the formula's, on ordinary input. `coverage` has the verdicts on a radius, and `bonus` what was
    read off an agent's q. `print(report)` shows what the command shows.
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
        from exact_ucrl.auditing.report import report_text

        return report_text(self)


class Interrupted(KeyboardInterrupt):
    """An audit was interrupted. `report` holds what it had found."""

    def __init__(self, report: AuditReport) -> None:
        super().__init__(f"the audit was interrupted. So far:\n{report}")
        self.report = report
