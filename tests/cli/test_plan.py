import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ODD = ["=1+1", "[bold]x[/i]", "$\\nope$", "\x1b[2J"]


@pytest.fixture
def log(tmp_path):
    rows = [f"{state},@go,{ODD[i - 1]},0.5,100000" for i, state in enumerate(ODD)]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["state,move,next_state,reward,count", *rows]))
    return "plan", path, "--column", "action=move", "--horizon", 3


def test_labels_stay_text_in_every_output(cli, log, tmp_path):
    result = cli(*log, "--csv", tmp_path / "out.csv", "--plot", tmp_path / "out.svg")
    assert result.status == 0 and "[bold]x[/i]" in result.out and "\x1b" not in result.out
    assert "nope" in (tmp_path / "out.svg").read_text()
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert len(rows) == 3 * 5
    assert (rows[0]["state"], rows[0]["optimistic_action"]) == ("'=1+1", "'@go")

    document = json.loads(cli(*log, "--json").out)
    assert document["states"] == [*ODD, "(unseen)"]
    assert document["pessimistic"]["policy"] == [["@go"] * 5] * 3
    assert float(rows[0]["lower"]) == document["lower"] < 1.5 < document["upper"]


NEEDED = [("--states", 4), ("--actions", 1), ("--reward-range", -1, 1), ("--start", "=1+1")]


@pytest.mark.parametrize("missing", [None, *NEEDED])
def test_guaranteed_is_said_only_when_nothing_is_missing(cli, log, missing):
    out = cli(*log, *(part for option in NEEDED if option != missing for part in option)).out
    assert ("guaranteed" in out.lower()) == (missing is None)
    assert missing is None or f"({missing[0]})" in out.partition("Assumed:")[0]


def test_a_vacuous_interval_is_called_so(cli, log):
    assert "is vacuous" in cli(*log, "--column", "count=").out
    assert "vacuous" not in cli(*log).out


@pytest.mark.parametrize("target", ["log.csv", "pi.csv", "has.csv", "out.png"])
def test_an_export_never_replaces_an_input_or_the_plot(cli, log, tmp_path, target):
    for name in "pi.csv", "has.csv":
        (tmp_path / name).write_text("state,action\n=1+1,@go\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    inputs = "--policy", f"{tmp_path / 'pi.csv'}:action", "--available", tmp_path / "has.csv"
    result = cli(*log, *inputs, "--csv", tmp_path / target, "--plot", tmp_path / "out.png")
    assert result.status == 2 and "would overwrite" in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.fixture
def machine(tmp_path):
    """The log from which version 1 wrote plan-version-1.csv."""
    rows = ["new,run,new,1,66000", "new,run,=worn,1,34000", "new,repair,new,0,20000"]
    rows += ["=worn,run,=worn,0.2,50000", "=worn,repair,new,0,50000", "=worn,scrap,new,0,1"]
    path = tmp_path / "machine.csv"
    path.write_text("\n".join(["state,action,next_state,reward,count", *rows]))
    return "plan", path, "--horizon", 4, "--start", "new"


def test_a_file_of_version_1_holds_two_policies_and_the_same_columns(cli, machine, tmp_path):
    old = Path(__file__).with_name("plan-version-1.csv")
    both = "--policy", old, "--policy", f"{old}:optimistic_action"
    document = json.loads(cli(*machine, *both, "--csv", tmp_path / "new.csv", "--json").out)
    safe, bold = document["policies"]
    assert document["lower"] <= safe["lower"] < safe["upper"] < safe["lower"] + 0.1
    assert bold["lower"] < safe["lower"] - 0.1 and bold["open_states"] == 0
    before, now = pd.read_csv(old), pd.read_csv(tmp_path / "new.csv")
    pd.testing.assert_frame_equal(now.iloc[:, :7], before, check_dtype=False)


def test_policies_are_called_better_only_if_the_log_shows_it(cli, machine, tmp_path):
    tables = {
        "run": "state,action\nnew,run\n=worn,run",
        "also": "state,action,probability\nnew,run,1\n=worn,run,0.999\n=worn,repair,0.001",
        "idle": "state;action\nnew;repair",
    }
    for name, text in tables.items():
        (tmp_path / name).write_text(text)
    options = [part for name in tables for part in ("--policy", tmp_path / name)]
    document = json.loads(cli(*machine, *options, "--independent", "--json").out)
    better = [c["better"] and Path(c["better"]).name for c in document["comparisons"]]
    assert better == [None, "run", "also"]
    out = cli(*machine, *options, "--plot", tmp_path / "p.svg").out
    assert "does not show whether" in out and "idle is not given in 2 states" in out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action\nnew,fly", "line 2: column 'action' is 'fly'"),
        ("state,action\nnew,run\nnew,repair", "line 2: this state is listed again"),
        ("state,action,p\nnew,run,0.5", "sum to 0.5"),
        ("step,state,action\n1,new,run\n4,new,run", "steps 1 to 4"),
        ("state,choose\nnew,run", "FILE:COLUMN"),
    ],
)
def test_a_mistake_in_a_policy_is_named(cli, machine, tmp_path, text, message):
    (tmp_path / "pi.csv").write_text(text)
    result = cli(*machine, "--policy", tmp_path / "pi.csv")
    assert result.status == 2 and message in result.err


def test_a_misspelt_label_of_a_policy_is_named(cli, machine, tmp_path):
    (tmp_path / "pi.csv").write_text("state,action\nnew,run\nwron,repair\nwron2,repair")
    command = *machine, "--policy", tmp_path / "pi.csv"
    assert "2 labels that the log does not show: 'wron', 'wron2'" in cli(*command).out
    (policy,) = json.loads(cli(*command, "--json").out)["policies"]
    assert policy["unknown_labels"] == ["wron", "wron2"]
    assert "line 3: column 'state' is 'wron'" in cli(*command, "--states", 3).err


def test_what_is_open_is_asked_for_by_its_option(cli, tmp_path):
    (path := tmp_path / "log.csv").write_text("s,a,r,done\n" + "0,0,0,0\n1,0,1,1\n" * 50)
    command = ["plan", path, "--states", 2, "--actions", 1, "--reward-range", 0, 1]
    for option in ["--resets", "plain"], ["--in-order"], ["--envs", 1]:
        assert option[0] in cli(*command).out.partition("To get one:")[2].partition("Assumed")[0]
        command += option
    out = cli(*command).out
    assert "Guaranteed" in out and "drop_duplicates()" in out and "unfinished episodes" in out


def test_an_array_is_a_policy_by_the_ids(cli, tmp_path):
    (tmp_path / "log.csv").write_text("s,a,sp,r,count\n0,0,0,0,9000\n0,1,0,1,9000")
    for array, value in ([1], 2), ([[1], [0]], 1), ([[0.75, 0.25]], 0.5):
        np.save(tmp_path / "pi.npy", array)
        options = "--horizon", 2, "--policy", tmp_path / "pi.npy", "--json"
        (found,) = json.loads(cli("plan", tmp_path / "log.csv", *options).out)["policies"]
        assert value - 0.05 < found["lower"] <= value <= found["upper"] < value + 0.05


@pytest.mark.parametrize("option", [("--column", "state"), ("--start", "x"), ("--states", 10**15)])
def test_bad_input_is_one_line_and_status_2(cli, log, option):
    result = cli(*log, *option)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)


def test_verify_on_a_log_alone_reaches_the_upper_bound_of_plan(cli, log):
    result = cli("verify", "--log", *log[1:], "--json")
    (chain,) = json.loads(result.out)["chains"]
    assert result.status == 0 and chain["holds"] and chain["optimal"] is None
    assert chain["extended"]["exact"] == pytest.approx(json.loads(cli(*log, "--json").out)["upper"])
    assert "unknown" in cli("verify", "--log", *log[1:]).out


@pytest.mark.parametrize(
    ("row", "covered"), [("1,1,5,True", True), ("0,0,4,True", True), ("1,1,5,False", False)]
)
def test_verify_holds_a_log_against_its_model(cli, tmp_path, row, covered):
    # State 5 is a hole, so the move ends the episode. At state 4, time has run out.
    start = ",".join(row.split(",")[:2])
    others = {"1,1": (0, 2), "0,0": (0, 0)}[start]
    rows = [row, *(f"{start},{target},False" for target in others)]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["state,action,next_state,done,count", *(f"{r},9999" for r in rows)]))
    result = cli("verify", "gym:FrozenLake-v1", "--log", path, "--horizon", 1, "--json")
    assert json.loads(result.out)["chains"][0]["covered"] == covered
    assert result.status == (0 if covered else 3)


def test_verify_names_a_row_that_its_model_cannot_have(cli, tmp_path):
    (tmp_path / "log.csv").write_text("state,action,next_state\n0,0,0\n0,1,6\n")
    result = cli("verify", "riverswim", "--log", tmp_path / "log.csv")
    assert result.status == 2 and "line 3" in result.err


def test_verify_takes_arrays_with_the_action_first(cli, tmp_path):
    np.savez(path := tmp_path / "m.npz", P=[[[0, 1], [0, 1]]], R=[0, 1])
    result = cli("verify", path, "--action-first", "--samples", 10, "--horizon", 3, "--json")
    assert json.loads(result.out)["chains"][0]["optimal"] == 2
