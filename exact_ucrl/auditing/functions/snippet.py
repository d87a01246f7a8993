"""Text that a user pastes to see a failure again."""

import json
import shlex

import numpy as np

from exact_ucrl.auditing.functions.task import Call, as_json
from exact_ucrl.auditing.process.subject import Command, Subject, binding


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
