"""The sentences that every result from a log prints."""

import decimal

from exact_ucrl.offline.task import Task


def _rounded(end: float, rounding: str) -> str:
    digits = decimal.Context(6, rounding).create_decimal(repr(float(end)))
    return f"{float(digits) + 0.0:.6g}"


def down(end: float) -> str:
    """Six digits that are still a lower bound."""
    return _rounded(end, decimal.ROUND_FLOOR)


def up(end: float) -> str:
    """Six digits that are still an upper bound."""
    return _rounded(end, decimal.ROUND_CEILING)


def several(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def not_given_in(states: int) -> str:
    return f"is not given in {several(states, 'state')}, where it may do anything"


def standing(task: Task) -> list[str]:
    """Whether the bounds are a guarantee, and the rows that make them wider."""
    lines = [f"Guaranteed with probability {1 - task.delta:.12g}, under the log's assumptions."]
    if doubts := task.doubts:
        lines = ["This is no guarantee. To get one:", *(f"  {ask}" for ask in doubts.values())]
    if look_alikes := task.log.assumptions.get("labels"):
        lines.append(f"The bounds hold only if the labels are as you meant: {look_alikes}.")
    if task.log.notes:
        lines.append("The outcome of some rows is not known, and the bounds cover all it may be:")
        lines += [f"  {note}" for note in task.log.notes]
    return lines
