"""An audit's report, as lines of text and as JSON."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from exact_ucrl.auditing.functions.timing import Timing
from exact_ucrl.auditing.results import AuditReport, Failure
from exact_ucrl.output.text import printable, say, table

JSON_VERSION = 1
LONGEST_LINE = 2000
MOST_LINES = 60

_TITLES = {
    "value": "Different value",
    "feasibility": "Not in the set",
    "policy": "Wrong policy",
    "modified": "Inputs modified",
    "nan": "NaN or infinity",
    "shape": "Malformed answer",
    "exception": "Exception",
    "hang": "Hang",
    "died": "Process died",
    "optimism": "Not optimistic",
    "acting": "Wrong action",
    "learning": "Not seen to learn",
    "likeness": "Parts from the built-in agent",
}
_COLOURS = {"equal": "green", "valid": "green", "invalid": "red", "undecided": "yellow"}


def report_text(report: AuditReport) -> str:
    return "\n".join(map(printable, [*_heading(report), "", *report_lines(report)]))


def _heading(report: AuditReport) -> list[str]:
    if report.target == "agent":
        like = f", like {report.like}" if report.like else ""
        return [f"Audit of {report.subject} as an agent{like}, seed {report.seed}"]
    return [
        f"Audit of {report.subject} as f({', '.join(report.arguments)})",
        f"target {report.target}, set {report.set}, sense {report.sense}, seed {report.seed}",
    ]


def report_lines(report: AuditReport) -> list[str]:
    """The failures, what may explain them, and the verdict."""
    lines = []
    for number, failure in enumerate(report.failures, 1):
        lines += [*_failure_lines(report, number, failure), ""]
    if report.bonus:
        lines.append("Its bonus, read off q for a pair whose next value is 0 or 1 by a fair coin:")
        lines.append(f"{'visits':>9} {'its bonus':>11} {'least valid':>13}")
        lines += [f"{b.visits:>9,} {b.bonus:>11.3g} {b.least:>13.3g}" for b in report.bonus]
        lines.append("")
    lines += [f"Coverage is {coverage}" for coverage in report.coverage]
    lines += [f"This fits a known mistake or convention: {text}." for text in report.diagnoses]
    if report.difference:
        least, mean, most = report.difference
        word = "looser" if (mean > 0) == (report.sense == "max") else "tighter"
        lines.append(
            f"On ordinary input it is {word} on average: its values less the formula's run from "
            f"{least:+.3g} to {most:+.3g}, with mean {mean:+.3g}."
        )
    if report.float32_explains:
        lines.append(
            "Every error is small enough to be float32 rounding. If the code works in float32, "
            "pass --precision float32; if it stands on a numerical solver, --tolerance."
        )
    return [*lines, *report.notes, f"{report.verdict.upper()}: {report.reason}.", _outcome(report)]


def _outcome(report: AuditReport) -> str:
    skipped = f"; skipped: {', '.join(report.skipped)}" if report.skipped else ""
    word = "PASSED" if report.passed else "NOT PASSED" if report.verdict != "invalid" else "FAILED"
    advice = ""
    if report.verdict == "valid" and not report.passed:
        advice = " Only equal code passes, unless you give --accept valid."
    if report.target == "agent":
        return f"{word}{skipped}.{advice}"
    planned, run, failed = (
        sum(getattr(family, name) for family in report.families)
        for name in ("calls", "run", "failed")
    )
    terms = report.precision + (f", tolerance {report.tolerance:g}" if report.tolerance else "")
    early = f" It stopped with {planned - run:,} calls to go." if run < planned else ""
    tally = f"{failed:,} of {run:,} calls differ ({terms}{skipped})"
    return f"{word}: {tally}.{early}{advice}"


def _meaning(report: AuditReport, failure: Failure) -> str | None:
    guarantee = "optimism" if report.sense == "max" else "the worst-case guarantee"
    unsafe = failure.direction == ("low" if report.sense == "max" else "high")
    if failure.verdict is None:
        return "The verdict leaves this out, since it does not show whether this code is valid."
    if failure.witness:
        return f"This breaks {guarantee}. {_witness(failure.witness)}"
    if not failure.direction or report.coverage:
        return None
    if not unsafe:
        return "That is the safe side: it is looser than it need be."
    if failure.verdict == "valid":
        return "It is still at least the extended values, so it is tighter and remains optimistic."
    return f"No witness was found that this breaks {guarantee}."


def _witness(witness: dict[str, Any]) -> str:
    if "reason" in witness:
        return f"{witness['reason'].capitalize()}."
    value = np.round(witness["value"], 12).tolist()
    if "distribution" in witness:
        return f"The set holds {_table(witness['distribution'])}, which is worth {value}."
    given = f", where the code gives {witness['received']:.12g}" if "received" in witness else ""
    model = _table(witness["transitions"])
    return f"The set holds the model {model}, whose {witness['entry']} is {value}{given}."


def _table(numbers: np.ndarray) -> str:
    return str(numbers.round(12).tolist()) if numbers.size <= 64 else "given in --json"


def _function_facts(report: AuditReport, failure: Failure) -> list[str]:
    facts = []
    if failure.expected is not None:
        facts.append(f"expected: {failure.expected}")
    if failure.received is not None:
        facts.append(f"received: {failure.received}")
    if meaning := _meaning(report, failure):
        facts.append(meaning)
    if failure.rounding:
        facts.append("The error is within float32's tolerance.")
    if report.target == "batch" and len(failure.inputs[report.arguments[0]]) > 1:
        facts.append("No smaller batch was found to fail: one row may be leaking into another.")
    if len(failure.calls) > 1 and failure.reproduced:
        facts.append("It fails only after earlier calls: the code keeps stale state.")
    if not failure.reproduced:
        facts.append("It did not fail again in a new process: the code may be random.")
    calls = "1 call" if failure.count == 1 else f"{failure.count:,} calls"
    return [*facts, f"Seen in {calls}: {', '.join(failure.families)}."]


def _agent_facts(failure: Failure) -> list[str]:
    problem = failure.inputs["problem"]
    horizon = f"H = {problem['horizon']}" if problem["horizon"] else "no horizon"
    sizes = f"S = {problem['states']}, A = {problem['actions']} and {horizon}"
    return [f"The model, {failure.families[0]}, has {sizes}.", *failure.evidence]


def _failure_lines(report: AuditReport, number: int, failure: Failure) -> list[str]:
    agent = report.target == "agent"
    facts = _agent_facts(failure) if agent else _function_facts(report, failure)
    if failure.check == "hang":
        facts.append(
            "Slow code needs a longer --timeout, and a program must flush after each line."
        )
    code = failure.snippet.split("\n")
    title = f"{number}. {_TITLES[failure.check]}: {failure.message}"
    if len(code) > MOST_LINES or max(map(len, code)) > LONGEST_LINE:
        where = "--script FILE writes it" if number == 1 else "it is in --json"
        facts.append(f"The script that reproduces it is too long to show; {where}.")
        code = []
    else:
        facts.append("To reproduce it:")
        # The script starts at the margin, so that it can be pasted as it is.
        code.insert(0, "")
    return [title, *(f"   {textwrap.shorten(fact, LONGEST_LINE)}" for fact in facts), *code]


def print_report(report: AuditReport) -> None:
    title, *options = _heading(report)
    say(title, style="bold")
    say(*options, "")
    header = (
        ("check", "runs", "failed") if report.target == "agent" else ("family", "calls", "differ")
    )
    table(header, ((f.name, f.run, f.failed) for f in report.families if f.run))
    *lines, verdict, outcome = report_lines(report)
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
