"""The audit as part of someone's test suite."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

from exact_ucrl.auditing.functions.cases import make_cases
from exact_ucrl.auditing.functions.targets import make_task
from exact_ucrl.auditing.process.subject import subject_name
from exact_ucrl.auditing.report import report_text
from exact_ucrl.auditing.run import audit


def assert_passes_audit(function: Any = None, target: str = "step", **options: Any) -> None:
    """Run `audit`, and raise AssertionError with its report unless the code passes.

    Parameters
    ----------
    function, target, **options
        As for `audit`.
    """
    __tracebackhide__ = True
    report = audit(function, target, **options)
    if not report.passed:
        raise AssertionError(report_text(report))


def parametrize_with_audit(functions: Any = None, target: str = "step", **options: Any) -> Any:
    """A pytest decorator that makes one test for each function and family of cases.

    The test takes the arguments `function` and `check`, and calls `check(function)`. An agent's
    checks share their runs, so it gets one test.

    Parameters
    ----------
    functions
        What `audit` takes, or a list of such.
    target, **options
        As for `audit`.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> @eu.parametrize_with_audit(["my_code.py:step"], sense="min")
    ... def test_step(function, check):
    ...     check(function)
    """
    import pytest

    skipped = options.pop("skip", ())
    given = inspect.signature(audit).bind(None, target, **options)
    given.apply_defaults()
    tests = _tests(given.arguments, skipped)
    return pytest.mark.parametrize(
        ("function", "check"),
        [
            pytest.param(
                function,
                partial(assert_passes_audit, target=target, skip=skip, **options),
                id=f"{subject_name(function or 'command')}-{name}",
            )
            for function in (functions if isinstance(functions, list | tuple) else [functions])
            for name, skip in tests.items()
        ],
    )


def _tests(options: dict[str, Any], skipped: Sequence[str]) -> dict[str, list[str]]:
    """The name of each test, and what it skips."""
    if options["target"] == "agent":
        return {"agent": list(skipped)}
    task = make_task(*(options[x] for x in ("target", "set", "sense", "precision", "tolerance")))
    cases = make_cases(task, options["seed"], skipped, finite=options["command"] is not None)
    names = list(dict.fromkeys(case.family for case in cases))
    # Whether valid code is another formula, which excuses extreme input, shows on ordinary input.
    kept = {"plain"} - set(skipped) if options["accept"] == "valid" else set()
    return {name: [x for x in task.families() if x not in {name, *kept}] for name in names}
