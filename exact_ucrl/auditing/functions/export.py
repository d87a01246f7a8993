"""Write the audit's cases, with their right answers, for someone else's test suite."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from exact_ucrl.auditing.common import Call, Models, as_json, read_models
from exact_ucrl.auditing.functions.cases import make_cases
from exact_ucrl.auditing.functions.targets import make_task
from exact_ucrl.auditing.functions.task import Expected, Task
from exact_ucrl.core.files import check_outputs, whole_file

FORMAT = "exact-ucrl-audit-cases"
VERSION = 1


def export_audit_cases(
    path: str | os.PathLike[str],
    target: str = "step",
    *,
    set: str | Callable[..., Any] = "l1",
    sense: str = "max",
    precision: str = "float64",
    tolerance: float | None = None,
    seed: int = 0,
    skip: Sequence[str] = (),
    models: Models = (),
) -> int:
    """Write the cases of an audit, with their right answers, as one JSON document.

    Parameters
    ----------
    path
        The file to write. Python source is never overwritten.
    target, set, sense, precision, tolerance, seed, skip, models
        As for `audit`. An agent's audit has no fixed cases.

    Returns
    -------
    int
        The number of calls written.
    """
    # The audited code may import any of the user's modules, so none of them is given up.
    check_outputs({"--export": path}, [path] if os.fspath(path).endswith(".py") else [])
    task = make_task(target, set, sense, precision, tolerance)
    cases = make_cases(task, seed, skip, read_models(models), finite=True)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "target": target,
        "set": task.confidence.name,
        "sense": sense,
        "precision": precision,
        "seed": int(seed),
        "arguments": task.arguments,
        "cases": [
            {
                "family": case.family,
                "calls": [
                    _entry(task, *pair) for pair in zip(case.calls, case.expected, strict=True)
                ],
            }
            for case in cases
        ],
    }
    with whole_file(path) as draft:
        draft.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")
    return sum(len(case.calls) for case in cases)


def _entry(task: Task, call: Call, expected: Expected) -> dict[str, Any]:
    return {
        "input": as_json(call),
        "value": expected.value.tolist(),
        "exact": None
        if expected.exact is None
        else np.vectorize(str, [object])(expected.exact).tolist(),
        "tolerance": (task.allowed_error(call, expected.value) + expected.width).tolist(),
    }
