"""Readers, writers and `plan`, beside the pandas or numpy call that only moves the bytes."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import exact_ucrl as eu
from verification.speed.timing import Line, command, race

SHAPES = {  # states, flag column, whether states have names
    "1,000 ids": (1000, "done", False),
    "1,000 names": (1000, "terminated", True),
    "100,000 ids": (100_000, "terminated", False),
    "100,000 ids and a bare `done`": (100_000, "done", False),
}
LENGTH, ACTIONS, SUCCESSORS = 50, 4, 10


def write_log(path: Path, rows: int, states: int, flag: str, named: bool) -> None:
    """Random play in a sparse model whose last state ends the episode."""
    generator = np.random.default_rng(0)
    successors = generator.integers(states, size=(states, ACTIONS, SUCCESSORS))
    means = generator.random((states, ACTIONS))
    episodes = int(1.02 * rows * (1 / LENGTH + 1 / states)) + 10
    action = generator.integers(ACTIONS, size=(episodes, LENGTH))
    walk = np.zeros((episodes, LENGTH + 1), int)
    for h in range(LENGTH):
        walk[:, h + 1] = successors[walk[:, h], action[:, h], generator.integers(10, size=episodes)]
    state, target = walk[:, :-1], walk[:, 1:]
    alive = np.cumsum(state == states - 1, axis=1) == 0
    ended = (target == states - 1) | (flag == "done") & (np.arange(LENGTH) == LENGTH - 1)
    labels = np.array([f"s{s}" if named else s for s in range(states)], object if named else int)
    columns = {
        "episode": np.nonzero(alive)[0],
        "state": labels[state[alive]],
        "action": action[alive],
        "reward": (generator.random(action.shape) < means[state, action])[alive].astype(float),
        "next_state": labels[target[alive]],
        flag: ended[alive],
    }
    pd.DataFrame(columns).head(rows).to_csv(path, index=False)


def logs(rows: int = 10**7) -> Iterator[Line]:
    read = [sys.executable, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1])"]
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in SHAPES.items():
            write_log(path := Path(folder, "log.csv"), rows, *shape)
            ours, theirs, our_process, their_process = race(
                lambda: eu.plan_from_log(eu.load_counts(path), 20).log.rows,
                lambda: len(pd.read_csv(path)),
                command("plan", path),
                command(path, program=read),
                same=lambda counted, parsed, *_: counted == parsed,
                rounds=2,
            )
            job = f"{rows:,} rows, {name}"
            yield Line(
                f"`load_counts` and `plan_from_log`, {job}", ours, "`read_csv`", theirs, target=4
            )
            yield Line(
                f"`plan`, {job}", our_process, "a process of `read_csv`", their_process, target=4
            )


def models() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as folder:
        for mdp in eu.riverswim(), eu.random_sparse_mdp(20_011, 3, 7):
            size = f"S={mdp.states:,}"
            eu.save_mdp(mdp, table := Path(folder, "model.csv"))
            eu.save_mdp(mdp, arrays := Path(folder, "model.npz"))
            frame, stored = pd.read_csv(table), dict(np.load(arrays))
            prism, intervals = Path(folder, "point.tra"), Path(folder, "interval.tra")
            lines = frame.iloc[:, :4]
            header = f"{mdp.states} {mdp.states * mdp.actions} {len(lines)}\n"
            prism.write_text(header + lines.to_csv(sep=" ", header=False, index=False))
            lines = lines.assign(probability=[f"[{p / 2},{p}]" for p in lines.probability])
            intervals.write_text(header + lines.to_csv(sep=" ", header=False, index=False))
            for job, ours, rival, theirs in (
                (
                    "`load_mdp`, CSV",
                    lambda: eu.load_mdp(table),
                    "`read_csv`",
                    lambda: pd.read_csv(table),
                ),
                (
                    "`load_mdp`, npz",
                    lambda: eu.load_mdp(arrays),
                    "`numpy.load`",
                    lambda: dict(np.load(arrays)),
                ),
                (
                    "`load_mdp`, PRISM",
                    lambda: eu.load_mdp(prism),
                    "`read_csv`",
                    lambda: pd.read_csv(prism, sep=" ", skiprows=1),
                ),
                (
                    "`load_interval_mdp`",
                    lambda: eu.load_interval_mdp(intervals),
                    "`read_csv`",
                    lambda: pd.read_csv(intervals, sep=" ", skiprows=1),
                ),
                (
                    "`save_mdp`, CSV",
                    lambda: eu.save_mdp(mdp, table),
                    "`to_csv`",
                    lambda: frame.to_csv(Path(folder, "plain.csv"), index=False),
                ),
                (
                    "`save_mdp`, npz",
                    lambda: eu.save_mdp(mdp, arrays),
                    "`numpy.savez`",
                    lambda: np.savez(Path(folder, "plain.npz"), **stored),
                ),
            ):
                mine, other = race(ours, theirs, rounds=2)
                yield Line(f"{job}, {size}", mine, rival, other)
