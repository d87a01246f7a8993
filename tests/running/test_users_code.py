"""What runs is the code that the caller holds, and its stored runs are reused only when asked."""

import importlib
import json
import sys

import pytest

import exact_ucrl as eu
from exact_ucrl.running.experiments import experiment

# Action 0 pays nothing and action 1 pays all, so the regret counts the times that 0 was played.
BANDIT = eu.MDP([[[1], [1]]], [[0, 1]], 1)
AGENT = """
import os
ACTION = 0

class Same:
    def __init__(self, problem): pass
    def act(self, state): return {}
    def observe(self, *step): pass
    def end_episode(self): pass
"""
LOOP = """
import numpy as np

def train(env, episodes):
    Q = np.array([[0.0, 0.5]])
    print("training")
    for _ in range(episodes):
        state, _ = env.reset()
        env.step(Q[state].argmax())
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    eu.save_mdp(BANDIT, "bandit.npz")
    yield
    for name in "mine", "agent", "config":
        sys.modules.pop(name, None)


def regrets(result):
    return [series["regret"][:, -1].tolist() for series in result.series]


@pytest.fixture
def run(cli):
    """The command on the bandit. It returns its JSON document."""

    def call(*options):
        result = cli("run", "bandit.npz", "--episodes", 5, "--no-plots", "--json", *options)
        assert result.status == 0, result.err
        return json.loads(result.out)

    return call


def test_workers_get_the_module_as_it_is_now(tmp_path):
    (tmp_path / "mine.py").write_text(AGENT.format("ACTION"))
    mine, heard = importlib.import_module("mine"), []
    mine.ACTION = 1
    result = eu.compare(BANDIT, mine.Same, 5, 2, workers=2, progress=heard.append)
    assert regrets(result) == [[0, 0]] and sum(heard) == 10


def test_a_dask_cluster_gets_the_module_as_it_is_now(tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "mine.py").write_text(AGENT.format("ACTION") + "DRAWS = (x for x in [1])")
    mine, heard = importlib.import_module("mine"), []
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        for mine.ACTION, regret in (1, 0), (0, 5):
            options = {"dask": cluster.scheduler_address, "progress": heard.append}
            result = eu.compare(BANDIT, [mine.Same, "ucbvi"], 5, 2, **options)
            assert regrets(result) == [[regret] * 2, *regrets(eu.compare(BANDIT, "ucbvi", 5, 2))]
        with pytest.raises(eu.InputError, match=r"mine\.DRAWS could not be sent.*one worker"):
            eu.compare(BANDIT, lambda _: next(mine.DRAWS), 5, 1, dask=options["dask"])
    assert sum(heard) == 2 * 20


def test_each_file_has_its_own_neighbours_and_each_run_its_own_globals(run, tmp_path):
    counts_runs = "\nfrom config import ACTION\nRUNS = []\n"
    counts_runs += "def make(problem):\n    RUNS.append(problem)\n    return Same(problem)\n"
    for action in 0, 1:
        folder = tmp_path / f"v{action}"
        folder.mkdir()
        (folder / "config.py").write_text(f"ACTION = {action}")
        (folder / "agent.py").write_text(AGENT.format("ACTION * len(RUNS)") + counts_runs)
    for options in ("--seeds", 1, "--workers", 1), ("--seeds", 3, "--workers", 2):
        found = run("--agent", "v0/agent.py:make,v1/agent.py:make", *options)["agents"]
        assert [set(each["regret"]) for each in found] == [{5}, {0}]


def test_a_users_runs_are_reused_only_with_resume(run, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(AGENT.format("int(os.environ['ACTION'])"))

    def outcome(action, *options):
        monkeypatch.setenv("ACTION", str(action))
        document = run("--agent", "mine.py:Same,ucbvi", "--seeds", 1, "--workers", 1, *options)
        return document["agents"][0]["regret"], document["reused"]

    assert outcome(0) == ([5], 0)
    assert outcome(1) == ([0], 1)
    assert outcome(0, "--resume") == ([0], 2)


def test_a_users_bonus_is_run_again_and_reuse_is_reported(tmp_path, capsys):
    def compare(c, **options):
        agent = eu.agents.UCBVI(lambda visits: c / visits**0.5)
        return eu.compare("fork", {"mine": agent}, 80, 1, out=tmp_path / "out", **options)

    first, second = compare(0.1), compare(5.0)
    assert regrets(first) != regrets(second) and "1 stored run" in capsys.readouterr().err
    assert (tmp_path / "out/replaced/mine.0.npz").exists()
    resumed = compare(0.1, resume=True)
    assert regrets(resumed) == regrets(second) and "1 of 1 runs were reused" in str(resumed)
    assert "1 of 1 runs are reused" in capsys.readouterr().err
    with pytest.raises(eu.InputError, match="give out="):
        eu.compare("fork", "ucbvi", 5, resume=True)


def test_an_interrupted_run_of_new_code_leaves_no_run_of_the_old_to_resume(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(AGENT.format("ACTION"))
    mine, options = importlib.import_module("mine"), {"out": "out", "workers": 1}
    eu.compare(BANDIT, mine.Same, 5, 3, **options)
    mine.ACTION = 1

    def first_seed_only(job, *rest, whole=experiment.measure):
        if job.problem.run_seed:
            raise KeyboardInterrupt
        return whole(job, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(experiment, "measure", first_seed_only)
        eu.compare(BANDIT, mine.Same, 5, 2, **options)
    resumed = eu.compare(BANDIT, mine.Same, 5, 3, resume=True, **options)
    assert resumed.reused == 1 and regrets(resumed) == [[0, 0, 0]]


def test_a_loop_runs_from_the_command_and_its_prints_spare_the_json(run, tmp_path):
    (tmp_path / "mine.py").write_text(LOOP)
    options = "--agent", "mine.py:train,ucbvi", "--loop", "--seeds", 2, "--workers", 1
    loop, _ = run(*options, "--q", "Q")["agents"]
    assert (loop["regret"], loop["not_optimistic"]) == ([0, 0], [5, 5])
    assert run(*options)["agents"][0]["not_optimistic"] is None


@pytest.mark.parametrize(("order", "view"), [("C", "TABLE[1]"), ("F", "TABLE.T[::-1, 1]")])
def test_a_view_still_writes_into_its_array_on_a_worker(tmp_path, order, view):
    arrays = f"import numpy as np\nTABLE = np.zeros((2, 3), int, {order!r})\nROW = {view}\n"
    (tmp_path / "mine.py").write_text(arrays + AGENT.format("ROW.fill(1) or int(TABLE[1, 2])"))
    mine = importlib.import_module("mine")
    assert regrets(eu.compare(BANDIT, mine.Same, 5, 2, workers=2)) == [[0, 0]]
