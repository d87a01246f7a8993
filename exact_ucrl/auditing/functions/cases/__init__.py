"""The inputs of an audit, in named families that are each aimed at a real mistake."""

import math
import sys
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from exact_ucrl.auditing.functions.task import Call, Expected, Task
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Case:
    """Calls that are made one after the other. Each is judged."""

    task: Task
    family: str
    calls: tuple[Call, ...]

    @cached_property
    def radius(self) -> float:
        """The largest in any of the calls."""
        return max(np.max(call.get("radius", 0)) for call in self.calls)

    @cached_property
    def expected(self) -> tuple[Expected, ...]:
        return tuple(self.task.expect_generated(call) for call in self.calls)


def make_cases(
    task: Task, seed: int, skip: Collection[str] = (), finite: bool = False
) -> list[Case]:
    """Every case of the task. `finite` leaves out infinite radii, which JSON cannot hold."""
    cases = _all_cases(task, validation.whole(seed, "seed", 0))
    check_skipped(skip, task.families())
    widest = min(task.kind.widest, sys.float_info.max if finite else math.inf)
    kept = [case for case in cases if case.family not in skip and case.radius <= widest]
    if not kept:
        raise InputError("every family is skipped, which leaves nothing to check")
    return kept


def check_skipped(skip: Collection[str], families: Collection[str]) -> None:
    if isinstance(skip, str):
        raise InputError(f"skip is {skip!r}, not a list of families")
    for name in skip:
        if name not in families:
            raise InputError(f"no family {name!r} to skip: there are {', '.join(families)}")


@lru_cache(maxsize=16)
def _all_cases(task: Task, seed: int) -> list[Case]:
    cases = []
    for family, generate in task.families().items():
        # A stream of its own keeps a family's cases the same when another family changes.
        rng = np.random.default_rng([seed, zlib.crc32(family.encode())])
        for calls in islice(generate(task, rng), 0, None, task.kind.thinning):
            ordered = tuple({name: call[name] for name in task.arguments} for call in calls)
            cases.append(Case(task, family, ordered))
    return cases
