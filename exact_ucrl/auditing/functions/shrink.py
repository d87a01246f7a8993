"""Make a failing input small: few calls, few states and actions, short numbers."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from exact_ucrl.auditing.common import Call, as_json
from exact_ucrl.auditing.functions.task import Change, Task

Calls = tuple[Call, ...]
GRIDS = (1, 2, 4, 10, 20, 100, 1000, 10**6)
# Entry-by-entry changes pay only once the input is about as small as it will get.
FEW = 12


def size(calls: Calls) -> tuple[float, ...]:
    """The order in which inputs count as simpler."""
    numbers = sum(np.size(x) for call in calls for x in call.values())
    whole = sum(x for call in calls for x in call.values() if isinstance(x, int))
    text = json.dumps([as_json(call) for call in calls])
    return len(calls), numbers, whole, len(text), sum(map(text.count, "23456789"))


def alike(calls: Calls) -> bool:
    """Are these several calls, all of one shape?"""
    return len(calls) > 1 and len({tuple(map(np.shape, call.values())) for call in calls}) == 1


def shrink(
    task: Task, calls: Calls, fails: Callable[[Calls], bool], go_on: Callable[[], bool]
) -> Calls:
    """The simplest input found that still `fails`, for as long as `go_on` allows."""
    tried = set()
    improved = True
    while improved:
        improved, current = False, size(calls)
        for candidate in _candidates(task, calls):
            if not go_on():
                return calls
            key = json.dumps([as_json(call) for call in candidate])
            if key in tried:
                continue
            tried.add(key)
            if size(candidate) < current and all(map(task.is_fair, candidate)) and fails(candidate):
                calls, improved = candidate, True
                break
    return calls


def _candidates(task: Task, calls: Calls) -> Iterator[Calls]:
    for span in spans(len(calls) - 1):
        yield calls[: span.start] + calls[span.stop :]
    if len(calls) > FEW:
        return
    groups = [[index] for index in range(len(calls))]
    if alike(calls):
        groups.insert(0, list(range(len(calls))))
    for group in groups:
        for change in _changes(task, calls[group[-1]]):
            yield tuple(change(c) if i in group else c for i, c in enumerate(calls))


def spans(length: int, whole: bool = True) -> Iterator[range]:
    """Stretches to leave out: everything, halves, quarters, and so on, a few of each length."""
    width = length if whole else length // 2
    while width:
        starts = range(0, length, width)
        for start in starts if len(starts) <= FEW else (*starts[:3], *starts[-3:]):
            yield range(start, min(start + width, length))
        width = 0 if width == 1 else (width + 1) // 2


def fewer_states(states: int) -> Iterator[Change]:
    for span in spans(states, whole=False):
        kept = [state for state in range(states) if state not in span]
        for heir in range(len(kept))[: 4 if states <= FEW else 1]:
            yield partial(_keep_states, kept=kept, heir=heir)


def rounder_rows() -> Iterator[Change]:
    return (partial(_round_rows, grid=grid) for grid in GRIDS)


def _changes(task: Task, call: Call) -> Iterator[Change]:
    for name, number in call.items():
        if isinstance(number, int):
            for smaller in (1, 2, 10, 100, number // 10, number // 2, number - 1):
                if 0 < smaller < number:
                    yield partial(_replace, name=name, change=partial(_fill, constant=smaller))
    yield from task.smaller(call)
    for name in call:
        for change in _simpler_numbers(name, call[name]):
            yield partial(_replace, name=name, change=change)


def _simpler_numbers(
    name: str, numbers: np.ndarray
) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    constants = {
        "values": (0.0, 1.0),
        "rewards": (0.0, 1.0),
        "radius": (0.0, 1.0, 0.1, 0.4, 2.0),
        "discount": (0.5,),
        "accuracy": (0.1, 0.01),
        "delta": (0.1,),
    }.get(name, ())
    if not constants:
        return
    if name == "values":
        yield _ranks
    if name in ("values", "rewards"):  # rewards stay in [0, 1], which may be all that it claims
        yield lambda x: _ranks(x) / max(1.0, _ranks(x).max())
    for constant in constants:
        yield partial(_fill, constant=constant)
    if name not in ("discount", "delta"):
        for digits in (1, 2, 3, 6, 9, 12):
            yield np.vectorize(lambda x, digits=digits: float(f"{x:.{digits}g}"))
    if 1 < np.size(numbers) <= FEW:
        for place in np.ndindex(numbers.shape):
            for constant in constants[:3]:
                yield partial(_fill, where=place, constant=constant)


def _replace(call: Call, name: str, change: Callable[[np.ndarray], np.ndarray]) -> Call:
    changed = np.asarray(change(np.asarray(call[name])))
    return call | {name: changed if changed.ndim else changed.item()}


def map_arrays(call: Call, change: Callable[[np.ndarray], np.ndarray]) -> Call:
    return {name: change(x) if np.ndim(x) else x for name, x in call.items()}


def _ranks(numbers: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.unique(numbers), numbers).astype(float)


def _fill(numbers: np.ndarray, constant: float, where: Any = ...) -> np.ndarray:
    filled = numbers.copy()
    filled[where] = constant
    return filled


def _keep_states(call: Call, kept: list[int], heir: int) -> Call:
    """Drop states, and give their mass (or their bounds on it) to the state `kept[heir]`."""
    planner = "rewards" in call
    axes = max(map(np.ndim, call.values()))
    smaller = dict(call)
    for name, array in call.items():
        if np.ndim(array) and planner:
            smaller[name] = array = array[kept]
        if name == "values" or np.ndim(array) == axes:
            smaller[name] = part = array[..., kept]
            dropped = np.delete(array, kept, axis=-1)
            if name == "support":
                part[..., heir] |= dropped.any(-1)
            elif name in ("estimate", "lower", "upper"):
                part[..., heir] = np.minimum(1, np.round(part[..., heir] + dropped.sum(-1), 16))
    return smaller


def _round_rows(call: Call, grid: int) -> Call:
    """Put probabilities on multiples of 1/grid, so that rows still sum to 1 and sets hold one."""
    if "estimate" not in call:
        lower, upper = (np.round(call[name] * grid, 9) for name in ("lower", "upper"))
        return call | {"lower": np.floor(lower) / grid, "upper": np.ceil(upper) / grid}
    edges = np.round(np.cumsum(call["estimate"], axis=-1) * grid)
    return call | {"estimate": np.diff(edges, axis=-1, prepend=0) / grid}
