"""z3 runs in a process that can be ended."""

import os

import pytest

from exact_ucrl.inequalities.proving import worker

ROOT = "(declare-const x Real) (assert (= (* x x) 4.0)) (assert (< x 0.0))"


def ask(text=ROOT):
    return worker.ask(text=text, tactic="qfnra-nlsat", work=0, seconds=600, first=True)


def test_one_process_answers_question_after_question():
    assert ask()["values"] == {"x": "-2"}
    first = list(worker._idle)
    assert ask(f"{ROOT} (assert (> x (- 1.0)))")["verdict"] == "unsat"
    assert worker._idle == first


def test_a_process_that_has_died_is_replaced():
    ask()
    _, process = worker._idle[-1]
    process.kill()
    process.wait()
    assert ask()["verdict"] == "sat"


def test_a_crash_is_no_answer():
    assert ask("(assert")["verdict"] == "crashed"
    assert ask()["verdict"] == "sat"


def test_the_process_of_a_parent_is_left_to_it(monkeypatch):
    monkeypatch.setattr(worker, "_idle", [(os.getpid() + 1, None)])
    assert ask()["verdict"] == "sat"
    worker._end_all()


def test_a_solver_that_ignores_the_interruption_is_given_up(monkeypatch, tmp_path):
    (tmp_path / "z3.py").write_text(
        "from unittest.mock import Mock\n"
        "def forever():\n"
        "    while True: pass\n"
        "Context, Tactic = Mock(), Mock()\n"
        "Tactic().solver().check = forever\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(worker, "_idle", [])
    assert worker.ask(text="", tactic="", work=0, seconds=0, first=True)["verdict"] == "stuck"
    assert not worker._idle


def test_a_broken_installation_is_an_error(monkeypatch, tmp_path):
    (tmp_path / "z3.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(worker, "_idle", [])
    with pytest.raises(RuntimeError, match="z3 could not be started"):
        ask()
