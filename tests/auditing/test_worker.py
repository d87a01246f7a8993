"""Whatever the audited code does to its process, the audit survives and tells the truth."""

import ctypes
import importlib
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.auditing.process.subject import split_command
from tests.auditing.zoo import steps

LIBRARY = ctypes.pythonapi
PROGRAM = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    p, v, half = call["estimate"], call["values"], min(call["radius"], 2) / {divisor}
    bounds = (sum(a * max(b, t) for a, b in zip(p, v)) + half * (max(v) - t) for t in v)
    print(json.dumps(min(bounds)), flush=True)
"""


def imports_what_is_not_there(*_):
    import no_such_module  # noqa: F401


def python(code):
    return [sys.executable, "-S", "-c", code]


STEP = """
import config
def f(p, v, radius):
    half = min(config.SCALE * radius, 2) / 2
    return min(p @ v.clip(level) + half * (v.max() - level) for level in v)
"""


@pytest.mark.parametrize("form", ["function", "held module", "new module", "file"])
def test_only_a_file_is_judged_with_the_settings_on_disk(
    form, audit_of, no_shrinking, tmp_path, monkeypatch
):
    (tmp_path / "config.py").write_text("SCALE = 0.5")
    (tmp_path / "my_step.py").write_text(STEP)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        importlib.import_module("config").SCALE = 1
        if form in ("function", "held module"):
            function = importlib.import_module("my_step").f
        if form != "function":
            function = f"{tmp_path / 'my_step.py'}:f" if form == "file" else "my_step:f"
        verdict = audit_of("zeros", function, fail_fast=True).verdict
    finally:
        for name in ("config", "my_step"):
            sys.modules.pop(name, None)
    assert verdict == ("invalid" if form == "file" else "equal")


def test_the_time_limit_ends_a_call_and_keeps_what_was_found(audit_of):
    def slow(estimate, values, radius):
        time.sleep(60)

    report = audit_of("one-state", slow, timeout=60, time_limit=0.3)
    assert (report.verdict, report.failures) == ("undecided", ())
    assert "time limit" in report.reason and "12 calls to go" in str(report)


def test_what_cannot_be_sent_is_refused_with_the_way_out():
    draws = (x for x in range(3))
    with pytest.raises(eu.InputError, match=r"cannot send.*FILE\.py:FUNCTION"):
        eu.audit(lambda *_: draws)
    for target in "step", "agent":
        with pytest.raises(eu.InputError, match=r"LIBRARY could not be sent.*FILE\.py:FUNCTION"):
            eu.audit(lambda *_: LIBRARY.Py_IsInitialized(), target)


def test_printing_and_reading_do_not_disturb_the_audit(audit_of, capfd):
    def chatty(*arguments):
        print("{}", sys.__stdin__ and os.read(0, 9), os.write(1, b"[1]\n"))
        return steps.loop(*arguments)

    assert audit_of("ties", chatty).passed
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("end", "check", "words"),
    [
        (lambda: sys.exit(0), "exception", "SystemExit"),
        (lambda: os._exit(0), "died", "exit status 0"),
        (lambda: ctypes.string_at(0), "died", "Segmentation fault"),
        (lambda: time.sleep(60), "hang", "no answer"),
    ],
)
def test_a_call_that_never_returns_is_a_failure(
    end, check, words, audit_of, no_shrinking, patient_start
):
    def function(estimate, values, radius):
        return end() if radius == 0 else values[0]

    timeout = 0.25 if check == "hang" else 10
    (failure,) = audit_of("one-state", function, timeout=timeout, fail_fast=True).failures
    assert (failure.check, failure.inputs["radius"]) == (check, 0) and words in failure.message


def test_a_first_call_may_take_longer_than_the_timeout(audit_of, patient_start):
    compiling = [0.3]

    def slow_at_first(estimate, values, radius):
        time.sleep(compiling.pop() if compiling else 0)
        return values[0]

    assert audit_of("one-state", slow_at_first, timeout=0.25).passed


@pytest.mark.parametrize("huge", [lambda: np.zeros(10**6), lambda: [0.0] * 10**5])
def test_a_huge_answer_is_malformed_and_is_not_sent(huge, audit_of, no_shrinking, in_process):
    report = audit_of("one-state", lambda *_: huge())
    assert report.verdict == "invalid" and report.failures[0].check == "shape"
    assert len(report.failures[0].message) < 100


def test_an_endless_line_from_a_program_ends_the_audit(no_shrinking):
    report = eu.audit(command=python("while True: print('0, ' * 999, end='')"))
    assert "too large" in report.failures[0].message and report.families[0].run == 3


HANGS = "import os, pathlib\npathlib.Path({!r}).write_text(f'{{os.getpid()}}.')\nsum(range(10**13))"


def test_an_import_that_hangs_keeps_to_the_timeout(tmp_path):
    (tmp_path / "hangs.py").write_text(HANGS.format(str(tmp_path / "pid")))
    with pytest.raises(eu.InputError, match=r"no answer within 0\.3 s"):
        eu.audit(f"{tmp_path / 'hangs.py'}:f", timeout=0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("as_program", [False, True])
def test_hung_code_ends_with_an_audit_that_is_killed(as_program, tmp_path):
    def within_a_minute(condition):
        return any(condition() or time.sleep(0.02) for _ in range(3000))

    def has_ended():
        try:
            return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
        except OSError:
            return True

    note, code = tmp_path / "pid", tmp_path / "hangs.py"
    note.touch()
    code.write_text(HANGS.format(str(note)))
    subject = f"command={[sys.executable, str(code)]}" if as_program else repr(f"{code}:f")
    audit = f"import exact_ucrl as eu; eu.audit({subject}, target='agent', timeout=999)"
    with subprocess.Popen([sys.executable, "-c", audit]) as process:
        started = within_a_minute(lambda: note.read_text().endswith("."))
        time.sleep(0.2)
        process.kill()
    pid = int(note.read_text()[:-1])
    if not (ended := within_a_minute(has_ended)):
        os.kill(pid, 9)
    assert started and ended


def test_on_windows_a_backslash_is_part_of_a_path(monkeypatch):
    assert split_command(r"a\ b 'c d'") == ["a b", "c d"]
    monkeypatch.setattr(
        "exact_ucrl.auditing.process.subject.sys", SimpleNamespace(platform="win32")
    )
    words = split_command(r'"C:\My Files\step.exe" .\it' + "'s#1")
    assert words == [r"C:\My Files\step.exe", r".\it's#1"]


def test_a_failure_that_does_not_recur_is_still_a_failure(
    audit_of, no_shrinking, in_process, tmp_path
):
    def once(estimate, values, radius):
        (tmp_path / "seen").open("a").write("x")
        return values[0] + ((tmp_path / "seen").stat().st_size == 3)

    (failure,) = audit_of("one-state", once).failures
    assert not failure.reproduced


def test_a_program_is_audited_over_json_lines(audit_of):
    assert audit_of("ties large-radius", command=python(PROGRAM.format(divisor=2))).passed
    report = audit_of("ties", command=python(PROGRAM.format(divisor=4)))
    failure = report.failures[0]
    assert "halved" in report.diagnoses[0]
    assert float(subprocess.check_output(failure.snippet, shell=True)) == failure.received


@pytest.mark.parametrize(
    ("code", "check", "words"),
    [
        ("raise SystemExit('no licence')", "died", "no licence"),
        ("while input(): print('hello', flush=True)", "shape", "not JSON"),
        ('while input(): print(\'{"error": "oh"}\', flush=True)', "exception", "oh"),
        ("while input(): pass", "hang", "no answer"),
    ],
)
def test_a_broken_program_is_a_failure(code, check, words, audit_of, no_shrinking):
    timeout = 0.2 if check == "hang" else 10
    failure = audit_of("one-state", command=python(code), timeout=timeout).failures[0]
    assert failure.check == check and words in failure.message


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        ({"function": "no_such_module:f"}, "No module named"),
        ({"function": imports_what_is_not_there}, "cannot run.*No module named"),
        ({"function": "no_such_file.py:f"}, "there is no file"),
        ({"function": "math:pi"}, "not a function"),
        ({"function": "step.py"}, "MODULE:FUNCTION"),
        ({"command": "./no-such-program"}, "cannot start"),
        ({"command": "'open"}, "cannot read"),
        ({"command": " "}, "empty"),
    ],
)
def test_code_that_cannot_be_found_is_bad_input(subject, words):
    with pytest.raises(eu.InputError, match=words):
        eu.audit(**subject)
