"""What a report says under a function's failure, and the script that shows it again."""

import json
import shlex

import numpy as np

from exact_ucrl.auditing.common import Call, Verdict, Witness, as_json
from exact_ucrl.auditing.functions.judge import Finding
from exact_ucrl.auditing.functions.reproduce import Sighting
from exact_ucrl.auditing.functions.task import Task
from exact_ucrl.auditing.process.subject import Command, Subject, binding

MOST_SHOWN = 12  # rows of a model, or numbers of a row


def explain(
    task: Task, seen: Sighting, verdict: Verdict | None, witness: Witness | None
) -> list[str]:
    """The wrong entry beside the right one, and what that means for the code's guarantee."""
    finding, lines = seen.finding, []
    for name, numbers in (("expected", finding.expected), ("received", finding.received)):
        if numbers is not None and (shown := np.asarray(numbers)[finding.place]).size <= MOST_SHOWN:
            lines.append(f"{name}: {shown.tolist()}")
    guarantee = "optimism" if task.sense == "max" else "the worst-case guarantee"
    if verdict is None:
        lines.append("The verdict leaves this out: it does not show whether this code is valid.")
    elif witness:
        first, *rest = _witness_lines(witness, finding)
        lines += [f"This breaks {guarantee}. {first}", *rest]
    elif task.name != "radius":  # one radius says nothing; its coverage does
        if finding.direction == task.unsafe and verdict == "valid":
            lines.append(
                "It is still at least the extended values, so it is tighter and optimistic."
            )
        elif finding.direction == task.unsafe:
            lines.append(f"No witness was found that this breaks {guarantee}.")
        elif finding.direction and verdict == "valid":
            lines.append("That is the safe side: it is looser than it need be.")
    if finding.rounding:
        lines.append("The error is within float32's tolerance.")
    if task.name == "batch" and len(seen.calls[-1][task.arguments[0]]) > 1:
        lines.append("No smaller batch was found to fail: one row may be leaking into another.")
    return lines


def _witness_lines(witness: Witness, finding: Finding) -> list[str]:
    if "reason" in witness:
        return [f"{witness['reason'].capitalize()}."]
    place = tuple(map(int, finding.place[: np.ndim(witness["value"])]))
    value = f"{np.asarray(witness['value'])[place]:.12g}"
    if "distribution" in witness:
        return [f"The set holds {_row(witness['distribution'][place])}, which is worth {value}."]
    entry = f"{witness['entry']}{list(place) if place else ''}"
    given = f", where the code gives {witness['received']:.12g}" if "received" in witness else ""
    claim, model = f"The set holds a model whose {entry} is {value}{given}", witness["transitions"]
    if model[..., 0].size > MOST_SHOWN:
        return [f"{claim}. Its rows are in --json."]
    rows = [f"{s:>7} {a:>7}   {_row(model[s, a])}" for s, a in np.ndindex(model.shape[:2])]
    return [f"{claim}:", "  state  action   next state", *rows]


def _row(p: np.ndarray) -> str:
    if len(p) > MOST_SHOWN:
        return "a distribution that is given in --json"
    return f"({', '.join(f'{x:.9g}' for x in p.round(12))})"


def snippet(subject: Subject, calls: tuple[Call, ...], modified: bool) -> str:
    if isinstance(subject, Command):
        lines = (shlex.quote(json.dumps(as_json(call))) for call in calls)
        return " \\\n  ".join(("printf '%s\\n'", *lines, f"| {subject}"))
    code = ["import numpy as np", binding(subject, "f")]
    previous: Call = {}
    for call in calls:
        plain = as_json(call)
        for name, argument in call.items():
            text = repr(plain[name]).replace("inf", "np.inf")
            if not np.ndim(argument):
                code.append(f"{name} = {text}")
            elif np.shape(previous.get(name, 0)) == argument.shape:
                code.append(f"{name}[:] = {text}")
            else:
                code.append(f"{name} = np.array({text})")
        code.append(f"print(f({', '.join(call)}))")
        previous = call
    if modified:
        code.append(f"print({', '.join(name for name in previous if np.ndim(previous[name]))})")
    return "\n".join(code)
