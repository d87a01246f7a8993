"""The audit as part of someone's test suite."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

from exact_ucrl.auditing.common import read_models
from exact_ucrl.auditing.functions.cases import make_cases
from exact_ucrl.auditing.functions.targets import make_task
from exact_ucrl.auditing.process.subject import subject_name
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
        raise AssertionError(str(report))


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
    if options["target"] == "agent" or options["loop"] or options["q"] or options["values"]:
        return {"agent": list(skipped)}
    task = make_task(*(options[x] for x in ("target", "set", "sense", "precision", "tolerance")))
    models, is_program = read_models(options["models"]), options["command"] is not None
    cases = make_cases(task, options["seed"], skipped, models, finite=is_program)
    names = list(dict.fromkeys(case.family for case in cases))
    # Whether valid code is another formula, which excuses extreme input, shows on ordinary input.
    kept = {"plain"} - set(skipped) if options["accept"] == "valid" else set()
    return {name: [*skipped, *(x for x in names if x not in {name, *kept})] for name in names}
