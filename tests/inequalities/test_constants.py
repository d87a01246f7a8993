"""A verdict is about the constants as they were written, or else as it prints them."""

# ruff: noqa: B008

import functools
import linecache
import math
import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from exact_ucrl import check_inequality

UNIT = {"x": (0, 1)}
NEARLY_1 = 1 + 1e-20


def typed(text):
    """A function whose source is kept nowhere, as on standard input."""
    return eval(compile(text, "<stdin>", "eval"), {"math": math})


@functools.cache
def with_defaults(x, unused=2.0, c=1 + 1e-20, *, d=1 - 1e-30):
    return c * d * x


def nested(x):
    def inner(y, c=1 + 1e-20):
        return c * y

    return inner(x)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (lambda x, c=1 + 1e-20: c * x, lambda x, c=1.0: c * x),
        (lambda x, c=1.0: c * x, lambda x, c=1 - 1e-20: c * x if x else 0),
        (lambda x, *, c=(2, 1 + 1e-20): c[1] * x, lambda x: x),
        (lambda x: with_defaults(x), lambda x: x),
        (nested, lambda x: x),
        (lambda x: (1 + 1e-20) * x - 1.0 * x, 0),
        (lambda x: 1.00000000000000000001 * x - 1.0 * x, 0),
        (lambda x: 2 * sum(c > 1 for c in {1 + 1e-20, 0.5}), 1),
        (lambda x: 1e-400 * x, 0),
    ],
)
def test_a_constant_is_read_from_its_text(left, right):
    finding = check_inequality(left, right, UNIT)
    assert (finding.status, finding.floats) == ("refuted", {})


def scaled(c):
    return lambda x: c * x


@pytest.mark.parametrize(
    ("left", "floats"),
    [
        (lambda x: NEARLY_1 * x, {"NEARLY_1": "1"}),
        (scaled(1 / 3), {"c": "1/3"}),
        (scaled(0.1 + 0.2), {"c": "0.3 (to 12 digits)"}),
        (lambda x, c=math.log(2): c * x, {"c": "log(2)"}),
        (lambda x, c=math.sqrt(1 / 3): c * x, {"c": "√(1/3)"}),
        (functools.partial(lambda x, c: c * x, c=1e-20 + 1 - 1), {"c": "0"}),
        (lambda x, s=SimpleNamespace(rate=0.5): s.rate * x, {"rate": "0.5"}),
        (lambda x, w=np.array([0.25, 0.5]): w.sum() * x, {"w": "0.25, 0.5"}),
        (lambda x: x * np.euler_gamma, {"euler_gamma": "0.577215664902 (to 12 digits)"}),
        (lambda x: x * math.e / np.pi, {}),
        (-1e-400, {"left": "0"}),
        (typed("lambda x: x / 3 * 2 ** 0.5 * 1.5"), {"the constants of left": "√2, 1.5"}),
    ],
)
def test_a_stored_float_is_printed_as_it_was_read(left, floats):
    finding = check_inequality(left, lambda x: x, UNIT)
    assert (finding.status, finding.floats) == ("holds", floats)
    for name, text in floats.items():
        assert f"{name} = {text}" in str(finding)
        assert f"{name} = {text}" in repr(finding)


@pytest.mark.parametrize(
    ("left", "right", "status"),
    [
        ("1 / 3 * x", "x / 3", "holds"),
        ("4.0 / 3.0 * x", "4 * x / 3", "holds"),
        ("2 ** 0.5 * x", "math.sqrt(2) * x", "holds"),
        ("x ** (1 / 3) * 0.000001", "x ** (1 / 4) / 10**6", "holds"),
        ("0.999 * 4 / 3 * x", "1.3 * x", "refuted"),
        ("x * (1 + 1 / (H := 5))", "1.2 * x", "holds"),
        ("sum(x / 3**k for k in range(50))", "1.5 * x", "holds"),
    ],
)
def test_without_its_source_a_lemma_is_still_decided(left, right, status):
    sides = (typed(f"lambda x: {side}") for side in (left, right))
    assert check_inequality(*sides, UNIT, cases=50).status == status


def test_without_its_source_a_folded_constant_is_printed_as_python_holds_it():
    finding = check_inequality(typed("lambda x: (1 + 1e-20) * x"), lambda x: x, UNIT)
    assert "the constants of left = 1" in str(finding)


def test_a_text_that_was_edited_since_is_not_read(tmp_path):
    (path := tmp_path / "lemma.py").write_text("left = lambda x: x + 1e-30")
    left = runpy.run_path(str(path))["left"]
    path.write_text("left = lambda x: x - 1e-30")
    assert check_inequality(left, 1, UNIT).status == "refuted"


def test_a_command_line_is_a_source():
    program = (
        "from exact_ucrl.claims import check_inequality\n"
        "print(check_inequality(lambda x: (1 + 1e-20) * x, lambda x: x, {'x': [1]}).status)"
    )
    run = subprocess.run([sys.executable, "-c", program, "extra"], capture_output=True, text=True)
    assert run.stdout == "refuted\n"


def test_a_notebook_cell_is_a_source(monkeypatch):
    cell = "lambda x: (1 + 1e-20) * x\n"
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(cell), None, [cell], "<cell-1>"))
    left = eval(compile(cell, "<cell-1>", "eval"))
    assert check_inequality(left, lambda x: x, UNIT).status == "refuted"


def test_a_file_that_was_edited_and_run_again_is_read_again(tmp_path):
    statuses = []
    for text in ("left = lambda x: (1 - 1e-20) * x", "left = lambda x: (1 + 1e-20) * x  # edited"):
        (path := tmp_path / "lemma.py").write_text(text)
        statuses.append(check_inequality(runpy.run_path(str(path))["left"], 1, UNIT).status)
    assert statuses == ["holds", "refuted"]
