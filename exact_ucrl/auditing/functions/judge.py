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


def _judge_policy(task: Task, call: Call, expected: Expected, parts: Parts) -> Finding | None:
    """A policy must be greedy in the q beside it. With no q, it is judged by its value."""
    policy = parts["policy"].astype(int)
    if "q" in parts:
        q = parts["q"]
        loss = q.max(-1) - np.take_along_axis(q, policy[..., None], axis=-1)[..., 0]
        # Two actions' values may each be off by the tolerance, in opposite directions.
        excess = loss - 2 * _allowed_in_q(task, call, expected).min(-1)
        place = np.unravel_index(excess.argmax(), loss.shape)
        message = f"{entry('policy', place)} is not greedy in its own q: it loses {loss[place]:.3g}"
        best = q.argmax(-1).tolist()
        wrong = Finding("policy", message, None, best, policy.tolist(), place=place)
        return wrong if excess[place] > 0 else None
    if "value" in parts and task.misses(call, expected, parts["value"]).any():
        return None  # it is greedy in a Q that is not ours, and is not shown
    allowed = replace(expected, width=expected.width + task.policy_error(call, expected))
    finding = _judge_values(task, call, allowed, {"value": task.policy_values(call, policy)})
    if finding and "value" in parts:  # the policy does not attain the values beside it
        finding = replace(finding, check="policy", direction=None, verdict="invalid")
    return finding and replace(finding, message=f"under its policy, {finding.message}")


_JUDGES = {
    "distribution": _judge_distribution,
    "value": _judge_values,
    "q": _judge_q,
    "policy": _judge_policy,
}
