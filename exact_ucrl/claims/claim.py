"""A statement of the lecture, and the checks that decide it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import Finding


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


@dataclass(frozen=True, repr=False)
class Claim:
    """`checks` test the statement as printed, and `repair_checks` test its `repair`.

    Each of `mutants` is one of those checks with the statement made wrong. `documented` is the
    verdict to expect. A gap is a false formula that is not printed, but that the argument as
    printed would need. One that stands alone is documented as "gap"; one that belongs to an error
    is refuted, and not `printed`. `root` names that error, and a mere slip has none.
    `written_proof` is a heading of the page on the regret bounds. `argument` names the argument
    that is shown in full with this claim.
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
    printed: bool = True
    written_proof: str = ""
    argument: str = ""

    def __repr__(self) -> str:
        return f"<Claim {self.name}: {self.formula}>"
