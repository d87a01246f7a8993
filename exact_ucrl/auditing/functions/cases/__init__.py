"""The inputs of an audit, in named families that are each aimed at a real mistake."""

import math
import sys
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.common import Call, check_skipped
from exact_ucrl.auditing.functions.task import Expected, Family, Model, Task
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.models.mdp import MDP

LARGEST_MODEL = 4_000_000  # entries of a user's dense transitions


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
        return tuple(self.task.expect(call) for call in self.calls)


def make_cases(
    task: Task,
    seed: int,
    skip: Collection[str] = (),
    models: Sequence["MDP"] = (),
    finite: bool = False,
) -> list[Case]:
    """Every case of the task. `finite` leaves out infinite radii, which JSON cannot hold."""
    seed = validation.whole(seed, "seed", 0)
    check_skipped(skip, [*task.families, "models"])
    cases = list(_usual_cases(task, seed))
    for model in map(_dense, models):
        cases += _cases(task, seed, "models", partial(type(task).on_model, model=model), 1)
    widest = min(task.confidence.widest, sys.float_info.max if finite else math.inf)
    kept = [case for case in cases if case.family not in skip and case.radius <= widest]
    if not kept:
        raise InputError("every family is skipped, which leaves nothing to check")
    return kept


@lru_cache(maxsize=16)
def _usual_cases(task: Task, seed: int) -> list[Case]:
    stride = task.confidence.thinning
    return [case for one in task.families.items() for case in _cases(task, seed, *one, stride)]


def _cases(task: Task, seed: int, name: str, family: Family, stride: int) -> list[Case]:
    # A stream of its own keeps a family's cases the same when another family changes.
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    return [
        Case(task, name, tuple({x: call[x] for x in task.arguments} for call in calls))
        for calls in islice(family(task, rng), 0, None, stride)
    ]


def _dense(mdp: "MDP") -> Model:
    """An action that a state lacks becomes a copy of one that it has, which changes no value."""
    if mdp.staged:
        raise InputError("a function is given one model for all steps: take mdp.stage(h)")
    states, actions = mdp.states, mdp.actions
    if (entries := states * actions * states) > LARGEST_MODEL:
        limit = f"{entries:,} entries, and the limit is {LARGEST_MODEL:,}"
        raise InputError(f"a function is given dense transitions: {mdp!r} would have {limit}")
    stand_in = np.where(mdp.available, np.arange(actions), mdp.available.argmax(axis=1)[:, None])
    pairs = np.arange(states)[:, None], stand_in
    transitions = mdp.rows.dense().reshape(states, actions, states)[pairs]
    values = np.array(eu.backward_induction(mdp).values[0], float)
    return Model(transitions, np.asarray(mdp.rewards, float)[pairs], mdp.horizon, values)
