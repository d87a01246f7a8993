"""Hold one answer against the right one."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exact_ucrl.auditing.common import SEVERITY, Call, Verdict
from exact_ucrl.auditing.functions.task import Expected, Task
from exact_ucrl.auditing.process.answers import Malformed, Parts, Reply
from exact_ucrl.core.validation import entry

Key = tuple[str, str | None, bool, Verdict, bool]


@dataclass(frozen=True)
class Finding:
    """One way in which one answer is not the right one.

    `verdict` is what this alone shows of the code's validity. `rounding` says that float32's
    tolerance would allow it, and `extreme` that another formula need not take this input. `place`
    is the wrong entry of `expected` and `received`.
    """

    check: str
    message: str
    direction: str | None = None
    expected: Any = None
    received: Any = None
    verdict: Verdict = "invalid"
    rounding: bool = False
    extreme: bool = False
    place: tuple[int, ...] = ()

    @property
    def key(self) -> Key:
        """Findings with the same key are reported as one failure."""
        return self.check, self.direction, self.rounding, self.verdict, self.extreme


def judge(task: Task, call: Call, expected: Expected, reply: Reply) -> list[Finding]:
    finding = _judge_answer(task, call, expected, reply)
    if finding is None:
        findings = []
    elif finding.check in ("nan", "exception"):
        findings = [replace(finding, extreme=task.is_extreme(call))]
    elif task.precision == "float64" and finding.check in ("value", "feasibility", "policy"):
        coarse = _judge_answer(replace(task, precision="float32"), call, expected, reply)
        findings = [coarse] if coarse else []
        if finding.verdict == "valid":
            findings = findings or [replace(finding, rounding=True)]
        elif coarse is None or coarse.verdict == "valid":
            # What float32 arithmetic would explain is no proof of a fault.
            findings.append(replace(finding, rounding=True, verdict="undecided"))
    else:
        findings = [finding]
    if reply.modified:
        findings.append(Finding("modified", f"the call changed {' and '.join(reply.modified)}"))
    return findings


def _judge_answer(task: Task, call: Call, expected: Expected, reply: Reply) -> Finding | None:
    right = expected.value.tolist()
    if reply.trouble:
        return Finding(reply.trouble, reply.detail, expected=right)
    try:
        parts = task.read(call, reply.answer)
    except Malformed as error:
        return Finding("shape", str(error), expected=right)
    for name, part in parts.items():
        if not task.is_number(part):
            return Finding("nan", f"the {name} is not finite", None, right, part.tolist())
    if parts.keys() == {"policy"}:
        return _judge_policy_by_its_value(task, call, expected, parts)
    found = [
        judge_part(task, call, expected, parts)
        for name, judge_part in _JUDGES.items()
        if name in parts
    ]
    return min(filter(None, found), key=lambda f: SEVERITY.index(f.verdict), default=None)


def _wrong_entry(
    task: Task, call: Call, expected: Expected, parts: Parts, errors: np.ndarray, name: str
) -> Finding | None:
    if not errors.any():
        return None
    # Where errors go both ways, the one that may break the guarantee is the one to tell.
    unsafe = errors * (task.sign * errors < 0)
    place = np.unravel_index(np.abs(unsafe if unsafe.any() else errors).argmax(), errors.shape)
    direction = "low" if errors[place] < 0 else "high"
    side = "below" if direction == "low" else "above"
    message = f"{entry(name, place) if place else task.noun} is {abs(errors[place]):.3g} {side}"
    verdict = task.weigh(call, expected, parts) if unsafe.any() else "valid"
    return Finding("value", f"{message} {task.formula}", direction, verdict=verdict, place=place)


def _judge_values(task: Task, call: Call, expected: Expected, parts: Parts) -> Finding | None:
    received = parts["value"]
    errors = task.misses(call, expected, received)
    finding = _wrong_entry(task, call, expected, parts, errors, "values")
    right = task.covered(expected.value, received)
    return finding and replace(finding, expected=right.tolist(), received=received.tolist())


def _judge_q(task: Task, call: Call, expected: Expected, parts: Parts) -> Finding | None:
    q, right = parts["q"], expected.q
    assert right is not None
    errors = np.where(np.abs(q - right) <= _allowed_in_q(task, call, expected), 0.0, q - right)
    finding = _wrong_entry(task, call, expected, parts, errors, "q")
    return finding and replace(finding, expected=right.tolist(), received=q.tolist())


def _allowed_in_q(task: Task, call: Call, expected: Expected) -> np.ndarray:
    assert expected.q is not None
    allowed = task.allowed_error(call, expected.value)[: len(expected.q)] + expected.width
    return allowed[..., None] + task.rounding(0) * np.abs(expected.q)


def _judge_distribution(task: Task, call: Call, expected: Expected, parts: Parts) -> Finding | None:
    table = parts["distribution"]
    value = np.nan_to_num(task.values(call, {"distribution": table}))
    wrong_value = _judge_values(task, call, expected, {"value": value})
    slack = task.slack(table.shape[-1])
    outside = None
    for row in np.ndindex(table.shape[:-1]):
        p = table[row]
        if p.min() < -slack:
            problem: str | None = f"gives state {p.argmin()} the mass {p.min():.6g}"
        elif p.max() > 2 or abs(math.fsum(p) - 1) > slack:
            problem = f"sums to {sum(p.tolist())!r}, not 1"
        else:
            own = {name: np.asarray(call[name])[row] for name in task.confidence.fields}
            if not outside and (problem := task.confidence.violation(own, p, slack)):
                outside = f"{_shown(p, row)} {problem}"
            continue
        return _infeasible(f"{_shown(p, row)} {problem}", "invalid", expected, value, wrong_value)
    if outside:
        # A distribution of a larger set is no error, as long as its value is on the safe side.
        verdict = wrong_value.verdict if wrong_value else "valid"
        return _infeasible(outside, verdict, expected, value, wrong_value)
    if wrong_value and table.ndim == 1:
        message = f"{_shown(table, ())} is not optimal: {wrong_value.message}"
        return replace(wrong_value, message=message)
    return wrong_value


def _shown(p: np.ndarray, row: tuple[int, ...]) -> str:
    text = np.array2string(p, separator=", ", threshold=12, max_line_width=999)
    return f"the distribution {text}" + (f" of row {row[0]}" if row else "")


def _infeasible(
    message: str, verdict: Verdict, expected: Expected, value: np.ndarray, wrong: Finding | None
) -> Finding:
    direction, place = (wrong.direction, wrong.place) if wrong else (None, ())
    right = expected.value.tolist()
    return Finding("feasibility", message, direction, right, value.tolist(), verdict, place=place)


def _judge_policy_by_its_value(
    task: Task, call: Call, expected: Expected, parts: Parts
) -> Finding | None:
    allowed = replace(expected, width=expected.width + task.policy_error(call, expected))
    finding = _judge_values(task, call, allowed, {"value": task.values(call, parts)})
    return finding and replace(finding, message=f"under its policy, {finding.message}")


def _judge_policy(task: Task, call: Call, expected: Expected, parts: Parts) -> Finding | None:
    chosen = parts["policy"].astype(int)
    if "q" in parts:
        expected = replace(expected, q=parts["q"])
    elif task.misses(call, expected, parts["value"]).any():
        return None  # it is greedy in a Q that is not ours, and is not shown
    loss = task.policy_loss(call, expected, chosen)
    # Two actions' values may each be off by the tolerance, in opposite directions.
    allowed = 2 * (task.covered(task.allowed_error(call, expected.value), loss) + expected.width)
    if (loss <= allowed).all():
        return None
    place = np.unravel_index((loss - allowed).argmax(), loss.shape)
    name = entry("policy", place) if place else "the policy"
    best = None if expected.q is None else expected.q.argmax(-1).tolist()
    what = "greedy in its own q" if "q" in parts else "optimal"
    message = f"{name} is not {what}: it loses {loss[place]:.3g}"
    return Finding("policy", message, None, best, chosen.tolist(), place=place)


_JUDGES = {
    "distribution": _judge_distribution,
    "value": _judge_values,
    "q": _judge_q,
    "policy": _judge_policy,
}
