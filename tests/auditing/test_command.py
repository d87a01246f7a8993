import json

import pytest

from exact_ucrl.auditing.functions.cases.steps import FAMILIES

RIGHT = "tests.auditing.zoo.steps:loop"
QUICK = [word for name in FAMILIES if name != "plain" for word in ("--skip", name)]
pytestmark = pytest.mark.usefixtures("no_shrinking")


def test_right_code_exits_0_and_names_what_was_skipped(cli, in_process):
    result = cli("audit", RIGHT, *QUICK)
    assert result.status == 0 and "PASSED" in result.out and "skipped: ties" in result.out


def test_wrong_code_in_a_file_exits_1_with_a_snippet_that_runs(cli, tmp_path, capsys):
    (tmp_path / "helper.py").write_text("def mean(p, v): return p @ v")
    (tmp_path / "my step.py").write_text("from helper import mean\nf = lambda p, v, r: mean(p, v)")
    result = cli("audit", f"{tmp_path / 'my step.py'}:f", "--json", "--fail-fast")
    document = json.loads(result.out)
    assert (result.status, document["passed"]) == (1, False)
    failure = document["failures"][0]
    exec(failure["snippet"], {})
    assert float(capsys.readouterr().out) == failure["received"] < failure["expected"]


def test_an_exceptions_text_stays_text(cli, tmp_path, in_process):
    (tmp_path / "loud.py").write_text("def f(*_): raise ValueError('[red]\\x1b[2J')")
    result = cli("audit", f"{tmp_path / 'loud.py'}:f", "--fail-fast")
    assert result.status == 1 and "[red]\\x1b[2J" in result.out


def test_time_shows_three_solvers_and_fails_on_a_wrong_timed_answer(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("exact_ucrl.auditing.functions.timing.SECONDS", 0)
    monkeypatch.setattr("exact_ucrl.auditing.functions.targets.Step.timed_sizes", (5, 80))
    (tmp_path / "small.py").write_text(
        f"from {RIGHT.replace(':', ' import ')}\nf = lambda p, v, r: loop(p, v, r * (len(p) < 50))"
    )
    result = cli("audit", f"{tmp_path / 'small.py'}:f", "--time", "--json", *QUICK)
    small, large = json.loads(result.out)["timings"]
    assert min(small["audited"], small["greedy"], small["lp"]) > 0 and small["failure"] is None
    assert result.status == 1 and large["audited"] is None and "below" in large["failure"]


def test_no_output_overwrites_the_audited_code(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "package").mkdir()
    names = ("mine.py", "helper.py", "package/inner.py", "program.sh")
    for name in names:
        (tmp_path / name).write_text("# mine")
    for arguments in (
        ("mine.py:step", "--export", "./mine.py"),
        ("mine.py:step", "--export", "helper.py"),
        ("mine.py:step", "--script", "helper.py"),
        ("package.inner:step", "--export", "package/inner.py"),
        ("--command", "sh program.sh", "--export", "program.sh"),
        ("mine.py:step", "--export", "out", "--script", "out"),
    ):
        result = cli("audit", *arguments)
        assert result.status == 2 and "would overwrite" in result.err
    assert {(tmp_path / name).read_text() for name in names} == {"# mine"}


def test_valid_code_passes_only_where_that_is_accepted(cli, in_process):
    arguments = ("audit", "tests.auditing.zoo.steps:radius_doubled", *QUICK)
    strict, lenient = cli(*arguments), cli(*arguments, "--accept", "valid")
    assert (strict.status, lenient.status) == (1, 0)
    assert "VALID" in strict.out and "looser" in strict.out and "breaks" not in strict.out


LOOP = """
import numpy as np
def train(env, episodes, horizon):
    Q = np.zeros((horizon, env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, _ = env.reset()
        for h in range(horizon):
            state, *_ = env.step(Q[h, state].argmax())
"""


def test_a_loop_is_audited_and_its_script_runs(cli, tmp_path, capsys):
    (tmp_path / "loop.py").write_text(LOOP)
    name, script = f"{tmp_path / 'loop.py'}:train", tmp_path / "witness.py"
    result = cli("audit", name, "--loop", "--q", "Q", "--script", script)
    assert result.status == 1 and "Not optimistic" in result.out
    exec(script.read_text(), {})
    assert capsys.readouterr().out


def test_an_audit_that_runs_out_of_time_exits_3(cli):
    result = cli("audit", RIGHT, "--time-limit", "1e-6", "--model", "riverswim:7", "--json")
    document = json.loads(result.out)
    assert (result.status, document["verdict"]) == (3, "undecided")
    assert document["families"][-1]["name"] == "models"


def test_an_interrupted_audit_prints_what_it_has(cli, monkeypatch, in_process):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("exact_ucrl.auditing.functions.audit.diagnose", interrupt)
    result = cli("audit", "tests.auditing.zoo.steps:radius_halved", "--fail-fast")
    assert result.status == 130 and "INVALID" in result.out and "interrupted" in result.out


def test_export_needs_no_function(cli, tmp_path):
    result = cli("audit", "--target", "radius", "--export", tmp_path / "cases.json")
    assert result.status == 0
    assert json.loads((tmp_path / "cases.json").read_text())["target"] == "radius"


@pytest.mark.parametrize(
    "arguments",
    [(), ("nowhere:f",), (RIGHT, "--sense", "up"), (RIGHT, "--target", "radius", "--time")],
)
def test_bad_usage_is_one_line_and_exit_status_2(cli, arguments):
    result = cli("audit", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
