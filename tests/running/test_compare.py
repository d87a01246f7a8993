import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exact_ucrl as eu
from exact_ucrl import agents

HERE = Path(__file__).parent


class Left:
    def __init__(self, problem):
        pass

    def act(self, state):
        return 0

    def observe(self, *step):
        pass

    def end_episode(self):
        pass


def test_compare_gives_the_runs_of_learn_for_every_kind_of_model_and_agent():
    models = {"short": eu.riverswim(3), "fork": "fork"}
    chosen = ["ucbvi", agents.UCBVI(agents.simplified_bonus), Left]
    result = eu.compare(models, chosen, episodes=60, seeds=[2, 9], record=5, workers=1)
    table = result.to_frame()
    assert list(table)[:6] == ["model", "agent", "seed", "episode", "regret", "expected_regret"]
    assert len(table) == 2 * 3 * 2 * 5 and len(repr(result)) < 80
    for label, agent in zip(table.agent.unique(), chosen, strict=True):
        run = eu.learn(models["short"], agent, 60, seed=9, record=5)
        assert (
            table.query(f"model == 'short' and agent == {label!r} and seed == 9").regret.tolist()
            == run.regret.tolist()
        )
    left = table.query("model == 'short' and agent == 'Left'")
    assert np.allclose(left.expected_regret, left.regret)
    assert "ucbvi (the lecture's bonus, not Azar's)" in str(result)


def test_a_plot_has_the_mean_in_a_band_of_one_standard_error(tmp_path):
    result = eu.compare("riverswim", {"_$a$": "psrl", "ucbvi": "ucbvi"}, episodes=50, seeds=5)
    drawing, curves = result.plot(tmp_path / "a.svg"), result.series[0]["expected_regret"]
    (axes,) = drawing.axes
    assert axes.lines[0].get_ydata() == pytest.approx(curves.mean(axis=0))
    top = axes.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(curves[:, -1].mean() + curves[:, -1].std(ddof=1) / 5**0.5)
    text = (tmp_path / "a.svg").read_text()
    assert "_$a$" in text and "the lecture's bonus" in text.replace("&#39;", "'")
    for kind in "sweep", "terms":
        with pytest.raises(eu.InputError, match=r"needs several|trace=True"):
            result.plot(kind=kind)


def test_every_scale_and_every_size_is_run(cli, tmp_path):
    options = "--agent", "ucbvi,psrl", "--episodes", 200, "--seeds", 2, "--no-trace", "--json"
    scales = "--scale", 1, "--scale", 0.01, "--format", "pdf"
    result = cli("run", "riverswim:3", "riverswim:4", *options, *scales, "--out", tmp_path)
    found = {(one["model"], one["agent"]): one for one in json.loads(result.out)["agents"]}
    assert [agent for _, agent in found] == ["ucbvi ×1", "ucbvi ×0.01", "psrl"] * 2
    for scale in 1, 0.01:
        run = eu.learn(eu.load_mdp("riverswim:4"), "ucbvi", 200, seed=1, scale=scale)
        assert found["riverswim:4", f"ucbvi ×{scale}"]["regret"][1] == run.regret[-1]
    assert (tmp_path / "sweep.pdf").read_bytes().startswith(b"%PDF")
    stored, loaded = pd.read_csv(tmp_path / "regret.csv"), eu.load_experiment(tmp_path).to_frame()
    assert (
        np.allclose(stored.regret, loaded.regret) and stored.agent.tolist() == loaded.agent.tolist()
    )


def test_a_failure_names_its_run():
    class Wrong(Left):
        def act(self, state):
            return 7

    with pytest.raises(eu.InputError, match="Wrong on fork, seed 3: in episode 1, step 0"):
        eu.compare("fork", Wrong, episodes=5, seeds=[3])


@pytest.mark.parametrize(
    ("name", "unit", "ties"),
    [
        ("version-1/episodes", "episode", "first"),
        ("version-1/steps", "step", "first"),
        ("version-2/sweep", "episode", "random"),
        ("version-2/steps", "step", "random"),
    ],
)
def test_a_folder_of_an_earlier_release_opens_whole(name, unit, ties):
    result = eu.load_experiment(HERE / name)
    stored, table = pd.read_csv(HERE / name / "regret.csv"), result.to_frame()
    for column in stored:
        if column in ("agent", "model"):
            assert table[column].tolist() == stored[column].tolist()
        else:
            ours, theirs = table[column].astype(float), stored[column].astype(float)
            assert np.allclose(ours, theirs, equal_nan=True)
    assert result.holds and f"ties: {ties}" in str(result) and unit in table
    assert result.plot(kind="bounds").axes[0].get_xlabel() == f"{unit}s"


def test_a_sweep_over_sizes_shows_each_horizon():
    sizes = eu.compare(["riverswim:4", "riverswim:8"], "ucbvi", 5, 1)
    ticks = [label.get_text() for label in sizes.plot(kind="sweep").axes[0].get_xticklabels()]
    assert ticks == ["4\nH = 20", "8\nH = 28"]
    assert sizes.plot().axes[1].get_title() == "riverswim:8 (H = 28)"
    horizons = eu.compare({H: eu.riverswim(horizon=H) for H in (5, 9)}, "ucbvi", 5, 1)
    (axes,) = horizons.plot(kind="sweep").axes
    assert axes.get_xlabel() == "horizon" and axes.lines[0].get_xdata().tolist() == [5, 9]


def test_an_unfinished_folder_says_what_it_lacks_and_an_old_one_is_left_alone(tmp_path):
    folder = shutil.copytree(HERE / "version-1/episodes", tmp_path / "old")
    (folder / "seeds/psrl.6.npz").unlink()
    assert "psrl: only 1 of 2 seeds" in str(eu.load_experiment(folder))
    with pytest.raises(eu.InputError, match="an earlier release"):
        eu.compare("fork", ["ucrl-extended", "psrl"], 40, 2, seed=5, out=folder)
    with pytest.raises(eu.InputError, match="an earlier release"):
        second = shutil.copytree(HERE / "version-2/steps", tmp_path / "second")
        eu.compare("riverswim:3", "ucrl2", steps=50, seeds=2, record=3, out=second)
    with pytest.raises(eu.InputError, match="cannot read"):
        eu.load_experiment(tmp_path)


def test_a_run_prints_briefly_and_has_a_table_and_a_plot():
    run = eu.learn(eu.riverswim(), "ucbvi", 300, trace=True)
    assert all(len(repr(each)) < 100 for each in (run, run.trace, run.bounds["C"]))
    assert len(str(run).splitlines()) < 16 and "the lecture's bonus" in str(run)
    assert run.to_frame().expected_regret.tolist() == run.expected_regret.tolist()
    assert run.trace.to_frame().eta.sum() == pytest.approx(run.terms["eta"][-1])
    assert np.array_equal(run.plot().axes[0].lines[0].get_ydata(), run.expected_regret)
