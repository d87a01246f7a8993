"""What the user says of how a log was made, and what its flags then mean."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.header import FLAG_ROLES
from exact_ucrl.formats.tables.table import Table

RESETS = ("plain", "next-step", "same-step")
ENDS = ("terminated", "truncated", "none")


@dataclass(frozen=True)
class Declaration:
    """The keywords of `load_counts` that say how to read the rows. None is not said."""

    resets: str | None = None
    ends: str | None = None
    envs: int | None = None
    step_limit: int | None = None
    in_order: bool = False
    led_into: bool = False

    def __post_init__(self) -> None:
        for name, allowed in (("resets", RESETS), ("ends", ENDS)):
            if getattr(self, name) is not None:
                validation.choice(getattr(self, name), allowed, name)
        for name in ("envs", "step_limit"):
            if getattr(self, name) is not None:
                number = validation.whole(getattr(self, name), name, 1, 2**62)
                object.__setattr__(self, name, number)
        for name in ("in_order", "led_into"):
            if getattr(self, name) not in (True, False):  # any word, "no" too, would count as true
                raise InputError(f"{name} is {getattr(self, name)!r}, not True or False")
        if self.ends == "none" and (self.automatic or self.step_limit):
            raise InputError(
                "--ends none says that nothing ends, so there is no reset and no limit"
            )

    @property
    def automatic(self) -> bool:
        """Whether the environment reset itself, so that the rows go on without a break."""
        return self.resets in ("next-step", "same-step")

    @property
    def nothing_terminates(self) -> bool:
        return self.ends in ("truncated", "none")


class Flags(NamedTuple):
    """The rows that terminate, those that may, and all that a flag marks as an episode's last."""

    terminated: BoolArray
    ambiguous: BoolArray
    last: BoolArray


def read_flags(table: Table, declared: Declaration) -> Flags:
    """The flags of the table's rows. One that the declaration rules out is refused."""
    nowhere = np.zeros(len(table), bool)
    terminated, truncated, done = columns = [
        table.flags(role, may_be_empty=declared.led_into) if role in table else nowhere
        for role in FLAG_ROLES
    ]
    for role, flags in zip(FLAG_ROLES, columns, strict=True):
        if declared.ends == "none" or (declared.ends, role) == ("truncated", "terminated"):
            table.require(~flags, role, f"false, as --ends {declared.ends} says")
    last = terminated | truncated | done
    if "terminated" in table or declared.nothing_terminates:
        return Flags(terminated, nowhere, last)
    if declared.ends == "terminated":
        return Flags(done, nowhere, last)
    if "truncated" in table:  # `done` may hide a termination on the very step of the time limit
        return Flags(done & ~truncated, done & truncated, last)
    return Flags(nowhere, done, last)


def flags_terminations(table: Table) -> bool:
    return "terminated" in table or "done" in table


def flags_time_limits(table: Table) -> bool:
    return "truncated" in table or "done" in table


def flags_all_ends(table: Table, declared: Declaration) -> bool:
    return flags_time_limits(table) and (flags_terminations(table) or declared.nothing_terminates)
