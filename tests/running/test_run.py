import json

import numpy as np
import pandas as pd
import pytest

import exact_ucrl as eu
from exact_ucrl.learning import bounds
from exact_ucrl.running.experiments import experiment

SMALL = ("run", "--agent", "ucrl-extended,psrl", "--episodes", 300, "--seeds", 3, "--no-plots")


def test_a_run_writes_the_curves_of_learn_its_settings_and_plots(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("run", "fork", "--episodes", "1e3", "--seeds", 2, "--seed", 5, "--points", 30)
    assert result.status == 0 and "vacuous" in result.out and "guarantee" not in result.out
    (folder,) = (tmp_path / "runs").iterdir()
    curves = pd.read_csv(folder / "regret.csv")
    assert len(curves) == 2 * 2 * 30
    one = curves.query("agent == 'ucbvi' and seed == 6")
    run = eu.learn(eu.load_mdp("fork"), "ucbvi", 1000, seed=6, record=30, trace=True)
    assert np.array_equal(one.episode, run.times) and np.allclose(one.regret, run.regret)
    assert np.allclose(one.term_iv, run.terms["term_iv"])
    assert np.allclose(one.bound_C, run.bounds["C"].values) and one.bound_B.isna().all()
    settings = json.loads((folder / "settings.json").read_text())
    assert (settings["version"], settings["model"], settings["episodes"]) == (3, "fork", 1000)
    for name in "regret.png", "bounds.png", "decomposition.png":
        assert (folder / name).read_bytes().startswith(b"\x89PNG")


def test_a_set_alone_chooses_the_agent_that_takes_it(cli, tmp_path):
    result = cli("run", "--set", "kl", "--episodes", 20, "--no-plots", "--out", tmp_path)
    assert result.status == 0 and "set: kl" in result.out
    assert "ucbvi" not in result.out and "printed" not in result.out


def test_workers_change_nothing(cli, tmp_path):
    for workers in 1, 3:
        assert cli(*SMALL, "--out", tmp_path / str(workers), "--workers", workers).status == 0
    assert (tmp_path / "1/regret.csv").read_bytes() == (tmp_path / "3/regret.csv").read_bytes()


def test_an_interrupted_run_keeps_its_seeds_and_resumes(cli, tmp_path, monkeypatch):
    cli(*SMALL, "--out", tmp_path / "whole")
    calls = []

    def run(job, *rest, whole=experiment.measure):
        calls.append((job.name, job.problem.run_seed))
        if len(calls) == 4:
            raise KeyboardInterrupt
        return whole(job, *rest)

    monkeypatch.setattr(experiment, "measure", run)
    command = (*SMALL, "--out", tmp_path / "cut", "--workers", 1)
    result = cli(*command)
    assert result.status == 130 and "the same command resumes" in result.err
    (tmp_path / "cut/seeds/ucrl-extended.1.npz").write_bytes(b"PK\3\4 damaged")
    result = cli(*command)
    assert result.status == 0 and "2 of 6 runs were reused" in result.out
    assert calls[4:] == [("ucrl-extended", 1), ("psrl", 0), ("psrl", 1), ("psrl", 2)]
    whole, cut = ((tmp_path / name / "regret.csv").read_bytes() for name in ("whole", "cut"))
    assert cut == whole


def test_agents_seeds_scales_and_models_are_added_to_a_folder(cli, tmp_path):
    def reused(*options):
        common = "--episodes", 30, "--no-plots", "--json", "--out", tmp_path
        return json.loads(cli("run", *options, *common).out)["reused"]

    assert reused("fork", "--agent", "ucbvi", "--seeds", 1) == 0
    assert reused("fork", "--agent", "ucbvi", "--seeds", 2) == 1
    assert reused("fork", "--agent", "psrl", "--seeds", 2) == 0
    assert reused("fork", "--agent", "psrl,ucbvi", "--seeds", 2, "--scale", "1,0.5") == 4
    assert reused("fork", "trap", "--agent", "ucbvi", "--seeds", 1, "--seed", 7) == 0
    stored = eu.load_experiment(tmp_path)
    assert {(one.model, one.unscaled, one.scale): one.seeds for one in stored.series} == {
        ("fork", "psrl", 1): [0, 1],
        ("fork", "ucbvi", 0.5): [0, 1],
        ("fork", "ucbvi", 1): [0, 1, 7],
        ("trap", "ucbvi", 1): [7],
    }
    for one in stored.series:
        options = {"seed": one.seeds[-1], "scale": one.scale}
        run = eu.learn(eu.load_mdp(one.model), one.unscaled, 30, **options)
        assert one["regret"][-1, -1] == run.regret[-1]
    assert len(pd.read_csv(tmp_path / "regret.csv")) == 8 * 30


def test_a_label_that_now_names_another_built_in_agent_is_run_again(tmp_path):
    for agent in "ucbvi", "psrl":
        result = eu.compare("fork", {"ours": agent}, 30, 1, out=tmp_path)
        run = eu.learn(eu.load_mdp("fork"), agent, 30)
        assert result.reused == 0 and result.series[0]["regret"][0, -1] == run.regret[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("--delta", 0.1), "its delta is 0.05, not 0.1"),
        (("riverswim:7",), "its model differs"),
        (("--horizon", 9), "its model differs"),
    ],
)
def test_a_folder_with_another_experiment_is_left_alone(cli, tmp_path, change, message):
    cli(*SMALL, "--out", tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    result = cli(*SMALL, *change, "--out", tmp_path)
    assert result.status == 2 and message in result.err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize("name", ["regret.csv", "settings.json"])
def test_a_folder_with_someone_elses_files_is_left_alone(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert cli(*SMALL, "--out", tmp_path).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "options",
    [
        ("--agent", "sarsa"),
        ("--set", "bernstein"),
        ("--episodes", 1.5),
        ("--workers", 0),
        ("--node-limit", -5),
        ("--loop",),
        ("--q", "Q"),
    ],
)
def test_bad_options_claim_no_folder(cli, tmp_path, options):
    result = cli(*SMALL, *options, "--out", tmp_path / "out")
    assert result.status == 2 and result.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_seed_above_a_bound_fails_unless_the_guarantee_is_off(cli, tmp_path, monkeypatch):
    too_low = bounds.THEOREMS["B"]._replace(bound=lambda *setting: 0 * setting[3])
    monkeypatch.setitem(bounds.THEOREMS, "B", too_low)
    result = cli(*SMALL, "--out", tmp_path / "a", "--json")
    document = json.loads(result.out)
    assert result.status == 1 and not document["holds"]
    assert document["agents"][0]["bounds"]["B"]["seeds_above"] == 3
    result = cli(*SMALL, "--out", tmp_path / "b", "--scale", 0.9)
    assert result.status == 0 and "The guarantee is off" in result.out
