"""An audit's report, on a terminal and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from exact_ucrl.auditing.functions.timing import Timing
from exact_ucrl.auditing.results import AuditReport, body, heading
from exact_ucrl.output.text import say, table

JSON_VERSION = 1
_COLOURS = {"equal": "green", "valid": "green", "invalid": "red", "undecided": "yellow"}


def print_report(report: AuditReport) -> None:
    title, *options = heading(report)
    say(title, style="bold")
    say(*options, "")
    header = (
        ("check", "runs", "failed") if report.target == "agent" else ("family", "calls", "differ")
    )
    table(header, ((f.name, f.run, f.failed) for f in report.families if f.run))
    *lines, verdict, outcome = body(report)
    say("", *lines)
    say(verdict, style=f"bold {_COLOURS[report.verdict]}")
    say(outcome)


def print_timings(timings: Sequence[Timing]) -> None:
    say("", "Microseconds a call, from arrays to answer (the best of several):")
    table(
        ("states", "audited", "greedy", "LP"),
        (
            (
                t.states,
                *("-" if x is None else f"{1e6 * x:,.1f}" for x in (t.audited, t.greedy, t.lp)),
            )
            for t in timings
        ),
        left=0,
    )
    for timing in timings:
        if timing.failure:
            say(f"FAILED while timed at {timing.states} states: {timing.failure}", style="bold red")


def report_document(report: AuditReport, timings: Sequence[Timing] | None) -> dict[str, Any]:
    passed = report.passed and not any(timing.failure for timing in timings or ())
    timed = None if timings is None else [asdict(timing) for timing in timings]
    return {"version": JSON_VERSION, "passed": passed, **asdict(report), "timings": timed}
