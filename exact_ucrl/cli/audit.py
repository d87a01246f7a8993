"""`exact-ucrl audit`: judge someone else's implementation."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from exact_ucrl.cli.common import Json, Seed
from exact_ucrl.core.errors import InputError
from exact_ucrl.output.text import print_json, progress, say

if TYPE_CHECKING:
    from exact_ucrl.auditing.results import AuditReport

INTERRUPTED = 130  # the status that shells give to Ctrl-C


def audit(
    context: typer.Context,
    function: Annotated[
        str | None,
        typer.Argument(metavar="[FUNCTION]", help="MODULE:FUNCTION or path/to/file.py:function."),
    ] = None,
    target: Annotated[
        str,
        typer.Option(
            help="What it is: agent, step, batch, extended, ucbvi, discounted, gain, radius."
        ),
    ] = "step",
    accept: Annotated[
        str | None,
        typer.Option(help="What passes: equal, or valid too. [default: equal; valid for an agent]"),
    ] = None,
    loop: Annotated[
        bool, typer.Option("--loop", help="It is an agent that owns its loop, as train(env) does.")
    ] = False,
    q: Annotated[
        str | None,
        typer.Option("--q", metavar="EXPRESSION", help="Where a loop keeps q, such as Q."),
    ] = None,
    values: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="Likewise, if it keeps only values.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="MODEL", help="A model of your own to try too. Repeatable."
        ),
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="AGENT", help="A built-in agent that it should equal.")
    ] = None,
    delta: Annotated[
        float | None, typer.Option(help="The one δ to tell an agent. [default: 0.05 and 1e-12]")
    ] = None,
    rewards: Annotated[
        str | None,
        typer.Option(help="What an agent claims: known (the default), deterministic or random."),
    ] = None,
    no_horizon: Annotated[
        bool,
        typer.Option("--no-horizon", help="The agent learns in one endless run, as UCRL2 does."),
    ] = False,
    also: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLAIM", help="An agent also handles termination, or staged models. Repeatable."
        ),
    ] = None,
    effort: Annotated[int, typer.Option(help="Multiplies the length of an agent's runs.")] = 1,
    set_: Annotated[
        str,
        typer.Option(
            "--set", help="l1, support, interval, box, kl, or a MODULE:FUNCTION that builds a set."
        ),
    ] = "l1",
    sense: Annotated[str, typer.Option(help="max, or min for robust-MDP code.")] = "max",
    command: Annotated[
        str | None, typer.Option(help="Audit this program, over JSON lines, instead of a function.")
    ] = None,
    precision: Annotated[str, typer.Option(help="float64 or float32.")] = "float64",
    tolerance: Annotated[
        float | None,
        typer.Option(help="Further error allowed, relative to the values' span, for a solver."),
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds after which a call is a hang.")] = 10.0,
    time_limit: Annotated[float, typer.Option(help="Seconds for the whole audit, or inf.")] = 300.0,
    skip: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FAMILY", help="Leave out a family, or a check of an agent. Repeatable."
        ),
    ] = None,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="Stop at the first failing case.")
    ] = False,
    time: Annotated[
        bool, typer.Option("--time", help="If it passes, time it beside the LP and greedy solvers.")
    ] = False,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the cases and right answers as JSON.")
    ] = None,
    script: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the script of the first failure to a new file."),
    ] = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Judge your agent, planner, step or radius: equal, valid, invalid or undecided.

    An agent is made by f(problem), and has act, observe, end_episode and, if it can, q.
    With --loop it is f(env, episodes, ...), and trains on a Gymnasium environment.
    A step is called as f(estimate, values, radius), and returns a distribution or a value.
    Extended value iteration and UCBVI are called as f(estimate, radius, rewards, horizon), and
    return values or (values, policy).
    """
    from exact_ucrl.auditing import run
    from exact_ucrl.auditing.functions import timing
    from exact_ucrl.auditing.functions.export import export_audit_cases
    from exact_ucrl.auditing.process.subject import command_files
    from exact_ucrl.auditing.report import print_report, print_timings, report_document
    from exact_ucrl.auditing.results import Interrupted
    from exact_ucrl.core.files import check_outputs, whole_file

    if target == "step" and (loop or q or values):
        target = "agent"
    given = dict(context.params, target=target, set=set_, horizon=not no_horizon)
    given.update(models=model or (), also=also or (), skip=skip or ())
    only_export = function is None and command is None
    if only_export and (export is None or time):
        raise InputError("give MODULE:FUNCTION, FILE.py:FUNCTION or --command, or --export alone")
    if time:
        timing.require_timeable(target)
    if export is not None and target == "agent":
        raise InputError(
            "an agent's audit depends on what it does, so there are no cases to export"
        )
    # Python source and an existing script are never overwritten, whoever imports them.
    inputs = [*(model or ()), *command_files(command or "")]
    check_outputs({"--export": export, "--script": script}, inputs)
    if script is not None and script.exists():
        raise InputError(f"--script would overwrite {script}; choose a new name")
    if export is not None:
        calls = export_audit_cases(export, **_taken_by(export_audit_cases, given))
        if not json:
            say(f"Wrote {calls:,} calls with their right answers to {export}")
        elif only_export:
            print_json({"exported": str(export), "calls": calls})
        if only_export:
            return
    interrupted = False
    try:
        with progress("Auditing", 1) as advance:
            report = run.audit(**_taken_by(run.audit, given), progress=advance)
    except Interrupted as interrupt:
        report, interrupted = interrupt.report, True
    timings = None
    if time and report.passed and not interrupted:
        given["accept"] = report.accept
        timings = timing.time_implementation(**_taken_by(timing.time_implementation, given))
    if script is not None and report.failures:
        with whole_file(script) as draft:
            draft.write_text(report.failures[0].snippet + "\n", encoding="utf-8")
    document = report_document(report, timings)
    if json:
        print_json(document)
    else:
        print_report(report)
        if timings:
            print_timings(timings)
    raise typer.Exit(INTERRUPTED if interrupted else 0 if document["passed"] else _status(report))


def _taken_by(function: Callable[..., object], given: dict[str, Any]) -> dict[str, Any]:
    """The command's options have the names of the functions' parameters."""
    return {name: given[name] for name in inspect.signature(function).parameters if name in given}


def _status(report: "AuditReport") -> int:
    """1 if the code has failed, and 3 if it is open whether it should pass."""
    if report.target == "agent":
        differs = any(f.check == "likeness" and f.verdict == "valid" for f in report.failures)
    else:
        differs = bool(report.failures)
    # Code that differs from the formula has failed an audit for equality, whatever its validity.
    failed = report.verdict != "undecided" or (differs and report.accept == "equal")
    return 1 if failed else 3
