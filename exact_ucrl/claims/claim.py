"""A statement of the lecture, the checks that decide it, and the verdict that they give."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import PROOF, Finding
from exact_ucrl.inequalities.inequality import settle
from exact_ucrl.inequalities.search import Search
from exact_ucrl.inequalities.statement import Statement

_PROOF_SECONDS = 120  # each takes a small fraction of a second


class Untested(Exception):
    """A check has nothing to run in the user's setting; `finding` says why."""

    def __init__(self, reason: str, vacuous: bool = False) -> None:
        self.finding = Finding("vacuous" if vacuous else "skipped", "none", "", "none", note=reason)


def require_small(what: str, size: float, limit: float) -> None:
    """Skip the running check if the user's setting would make it slow."""
    if size > limit:
        raise Untested(f"{what} is {size:,.0f} here, and this check stops at {limit:,.0f}")


@dataclass(frozen=True)
class Check:
    """A function from a setting to a finding, whose keyword arguments are what a mutant changes.

    An `extra` check runs only in a user's setting or at an effort above 1.
    """

    function: Callable[..., Finding]
    reads: frozenset[str]
    changes: Mapping[str, Any] = field(default_factory=dict)
    is_extra: bool = False

    def __call__(self, setting: Setting) -> Finding:
        try:
            return self.function(setting, **self.changes)
        except Untested as untested:
            return untested.finding

    def but(self, **changes: Any) -> Check:
        return replace(self, changes={**self.changes, **changes})

    @property
    def extra(self) -> Check:
        return replace(self, is_extra=True)


def check(reads: str = "") -> Callable[[Callable[..., Finding]], Check]:
    """Make a Check that depends on the named parts of the setting: S, A, H, K, delta, model."""
    return lambda function: Check(function, frozenset(reads.split()))


def proof(scope: str) -> Callable[[Callable[..., Iterable[Statement]]], Check]:
    """Make a Check that proves each statement that a function yields, for all real inputs.

    `scope` says which sizes they cover together, and how. The search then reads the same
    statements, as a guard on the prover.
    """

    def decorate(statements: Callable[..., Iterable[Statement]]) -> Check:
        @functools.wraps(statements)
        def prove(setting: Setting, **changes: Any) -> Finding:
            findings = []
            for statement in statements(**changes):
                finding = settle(statement, 1000, setting.seed, _PROOF_SECONDS, search_first=False)
                if not finding.holds:
                    return finding
                if Search(statement, setting.seed).explore(20 * setting.effort):
                    return replace(finding, status="undecided", note="the search contradicts this")
                findings.append(finding)
            return replace(findings[0], scope=scope, cases=len(findings))

        return Check(prove, frozenset())

    return decorate


@dataclass(frozen=True, repr=False)
class Claim:
    """`checks` test the statement as printed, and `repair_checks` test its `repair`.

    Each of `mutants` is one of those checks with the statement made wrong. `documented` is the
    verdict to expect. "gap" means that the formula is not printed, but that the argument as
    printed would need it, and it is false. A false statement that is a mere slip has no `root`;
    the others name the error that they come from. `written_proof` is a heading of the errata.
    """

    name: str
    formula: str
    place: str
    explanation: str
    checks: tuple[Check, ...]
    mutants: Mapping[str, Check] = field(default_factory=dict)
    documented: str = "holds"
    repair: str = ""
    repair_checks: tuple[Check, ...] = ()
    root: str = ""
    written_proof: str = ""

    def __repr__(self) -> str:
        return f"<Claim {self.name}: {self.formula}>"


@dataclass(frozen=True, repr=False)
class Outcome:
    """Everything computed for one claim.

    Attributes
    ----------
    claim : Claim
        Its `name`, `formula`, `place` and `explanation`.
    findings, repair : tuple of Finding
        From the checks of the statement and of its repair.
    in_setting, repair_in_setting : tuple of Finding
        The same, in the user's setting.
    mutants : dict
        The finding on each wrong variant that was run.
    """

    claim: Claim
    findings: tuple[Finding, ...]
    repair: tuple[Finding, ...]
    in_setting: tuple[Finding, ...]
    repair_in_setting: tuple[Finding, ...]
    mutants: Mapping[str, Finding]

    @property
    def verdict(self) -> str:
        """One of "holds", "refuted", "gap", "asymptotic" and "undecided". See also `proved`."""
        verdict = _verdict(self.findings, self.in_setting)
        return "gap" if verdict == "refuted" and self.claim.documented == "gap" else verdict

    @property
    def proved(self) -> bool:
        """Whether it was proved for all real inputs, at the sizes in `scope`."""
        return self.verdict == "holds" and self.findings[0].evidence == PROOF

    @property
    def repair_proved(self) -> bool:
        return self.repair_verdict == "holds" and self.repair[0].evidence == PROOF

    @property
    def scope(self) -> str:
        """What the verdict covers."""
        return self.deciding.scope

    @property
    def kind(self) -> str:
        """The verdict, with "holds" as "proved" or "tested" and "refuted" as "error" or "slip"."""
        if self.verdict == "holds":
            return "proved" if self.proved else "tested"
        if self.verdict == self.claim.documented == "refuted":
            return "error" if self.claim.root else "slip"
        return self.verdict

    def __repr__(self) -> str:
        return f"<Outcome {self.claim.name}: {self.kind}>"

    def __str__(self) -> str:
        from exact_ucrl.claims.report import brief

        return "\n".join(brief(self))

    @property
    def repair_verdict(self) -> str | None:
        return _verdict(self.repair, self.repair_in_setting) if self.repair else None

    @property
    def deciding(self) -> Finding:
        """The finding to show when there is room for one."""
        refuting = (f for f in self.findings + self.in_setting if f.status == "refuted")
        return next(refuting, next((f for f in self.findings if not f.passed), self.findings[0]))

    @property
    def as_documented(self) -> bool:
        """The verdict is the documented one, the repair holds, and no mutant that ran survived."""
        return (
            self.verdict == self.claim.documented
            and self.repair_verdict in (None, "holds")
            and all(finding.status == "refuted" for finding in self.mutants.values())
        )


def decide(claim: Claim, setting: Setting, mutants: bool = False) -> Outcome:
    """Run a claim on its own ranges, and again in the user's setting where that changes a check."""
    standard = setting.standard()

    def in_setting(checks: tuple[Check, ...]) -> tuple[Finding, ...]:
        return tuple(run(setting) for run in checks if run.reads & setting.given)

    def on_own_ranges(checks: tuple[Check, ...]) -> tuple[Finding, ...]:
        return tuple(run(standard) for run in checks if setting.effort > 1 or not run.is_extra)

    return Outcome(
        claim,
        on_own_ranges(claim.checks),
        on_own_ranges(claim.repair_checks),
        in_setting(claim.checks),
        in_setting(claim.repair_checks),
        {name: run(standard) for name, run in claim.mutants.items()} if mutants else {},
    )


def _verdict(findings: tuple[Finding, ...], in_setting: tuple[Finding, ...]) -> str:
    # The user's setting can refute a claim, but one that is vacuous there takes nothing away.
    if any(finding.status == "refuted" for finding in findings + in_setting):
        return "refuted"
    if all(finding.status == "measured" for finding in findings):
        return "asymptotic"
    return "holds" if all(finding.passed for finding in findings) else "undecided"
