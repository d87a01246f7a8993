"""What the checks of one claim came to, and its text."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from exact_ucrl.claims.claim import Check, Claim
from exact_ucrl.claims.judging import PROBABILITY
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import FINITE_RANGE, PROOF, Finding

_INDENT = " " * 12
_PROOFS = "docs/mathematics/regret.md"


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
        """The verdict, but "proved" or "tested" for "holds", and "error", "slip" or "gap"."""
        if self.verdict == "holds":
            return "proved" if self.proved else "tested"
        if self.verdict == self.claim.documented == "refuted":
            return "gap" if not self.claim.printed else "error" if self.claim.root else "slip"
        return self.verdict

    def __repr__(self) -> str:
        return f"<Outcome {self.claim.name}: {self.kind}>"

    def __str__(self) -> str:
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


def _wrapped(text: str, depth: int = 0) -> list[str]:
    indent = _INDENT + "  " * depth
    return textwrap.wrap(
        text, 100, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False
    )


def _heading(outcome: Outcome) -> list[str]:
    claim = outcome.claim
    return [f"{outcome.kind:<12}{claim.name}  ({claim.place})", *_wrapped(claim.formula)]


def _evidence(finding: Finding) -> str:
    return f"proved for {finding.scope}" if finding.evidence == PROOF else finding.summary


def _result(finding: Finding) -> str:
    """A test that passed is not said to hold, unless it was exact and left out no case."""
    if finding.evidence == PROOF and finding.holds:
        return _evidence(finding)
    complete = finding.evidence in (FINITE_RANGE, PROBABILITY)
    return f"{'passed' if finding.holds and not complete else finding.status}: {finding.summary}"


def _repair(outcome: Outcome) -> str:
    passed = "proved" if outcome.repair_proved else "tested"
    word = passed if outcome.repair_verdict == "holds" else outcome.repair_verdict
    return f"Repair ({word}): {outcome.claim.repair}"


def _written_proof(outcome: Outcome) -> list[str]:
    heading = outcome.claim.written_proof
    return _wrapped(f'Written proof: "{heading}" in {_PROOFS}') if heading else []


def _mutant(name: str, finding: Finding) -> str:
    return f'Wrong variant "{name}": {"rejected" if finding.status == "refuted" else "SURVIVED"}'


def brief(outcome: Outcome) -> list[str]:
    lines = [_evidence(outcome.deciding)]
    lines += [f"In your setting, {_result(finding)}" for finding in outcome.in_setting]
    if outcome.claim.repair:
        lines.append(_repair(outcome))
    lines += [f"The repair in your setting, {_result(f)}" for f in outcome.repair_in_setting]
    lines += [_mutant(name, finding) for name, finding in outcome.mutants.items()]
    wrapped = (part for line in lines for part in _wrapped(line))
    return [*_heading(outcome), *wrapped, *_written_proof(outcome)]


def in_full(outcome: Outcome, has_setting: bool) -> Iterator[str]:
    yield from (*_heading(outcome), "", *_wrapped(outcome.claim.explanation))
    yield from _written_proof(outcome)
    yield from _section("The statement", outcome.findings)
    yield from _section("In your setting", outcome.in_setting)
    yield from _section(_repair(outcome), outcome.repair)
    yield from _section("The repair in your setting", outcome.repair_in_setting)
    if has_setting and not (outcome.in_setting or outcome.repair_in_setting):
        yield from ("", *_wrapped("No check of this claim depends on what you set."))
    for name, finding in outcome.mutants.items():
        yield from _section(_mutant(name, finding), [finding])
    yield ""


def _section(title: str, findings: Collection[Finding]) -> Iterator[str]:
    if findings:
        yield from ("", *_wrapped(title))
    for finding in findings:
        yield from _wrapped(_result(finding), depth=1)
        if finding.evidence == PROOF:
            yield from _wrapped(f"The formula that was proved: {finding.note}", depth=2)
        elif finding.cases:
            cases = "1 case" if finding.cases == 1 else f"{finding.cases:,} cases"
            yield from _wrapped(f"{cases} in {finding.arithmetic}: {finding.scope}", depth=2)
