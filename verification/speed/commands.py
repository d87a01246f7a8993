"""Every command as a whole process, warm and on its first run, beside importing the libraries."""

import os
import tempfile
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import exact_ucrl as eu
from verification.speed.files import write_log
from verification.speed.timing import IMPORT, Line, command, race

IMPORTING = "`import cvxpy, numba`"
STEP = "tests.auditing.zoo.steps:cumulative_sum"


def _jobs(folder: Path) -> list[tuple[str, float | None, bool]]:
    """Arguments, the target, and whether to time the first run too. Files are in `folder`."""
    write_log(folder / "log.csv", 1000, 20, "terminated", False)
    mdp = eu.riverswim()
    balls = mdp.confidence_set(eu.sample_counts(mdp, 1000))
    eu.certify(balls, mdp.rewards, mdp.horizon).write(folder / "proof.json")
    return [
        ("--help", 1 / 3, False),
        ("verify", 5, True),
        ("verify gym:FrozenLake-v1", None, False),
        ("verify gym:Taxi-v4", None, False),
        ("verify random-sparse:100000 --samples 1e9", None, False),
        ("claims", 20, True),
        ("claims beta-le-c", None, False),
        (f"audit {STEP}", 3, True),
        (f"audit {STEP} --time", None, False),
        ("audit tests.auditing.zoo.planners:extended --target extended", None, False),
        ("audit --export cases.json", None, False),
        ("plan log.csv", None, True),
        ("check proof.json", None, False),
        ("run", None, True),
    ]


def _run(arguments: str, folder: Path, **environment: str) -> None:
    """One run, in a folder of its own so that `run` has nothing to resume."""
    with tempfile.TemporaryDirectory() as here:
        for source in folder.iterdir():
            Path(here, source.name).symlink_to(source)
        settings = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2]), **environment}
        command(*arguments.split(), cwd=here, env=settings)()


def warm() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as name:
        for arguments, target, _ in _jobs(Path(name)):
            ours, imports = race(
                partial(_run, arguments, Path(name)),
                command(program=IMPORT),
                rounds=4 if target else 1,
            )
            job = arguments.replace("tests.auditing.zoo.", "")
            yield Line(f"`{job}`", ours, IMPORTING, imports, target=target)


def cold() -> Iterator[Line]:
    (imports,) = race(command(program=IMPORT), rounds=4)
    with tempfile.TemporaryDirectory() as name:
        for arguments in [job[0] for job in _jobs(Path(name)) if job[2]]:
            with tempfile.TemporaryDirectory() as cache:
                first = partial(_run, arguments, Path(name), NUMBA_CACHE_DIR=cache)
                ours = timeit.timeit(first, number=1)
            job, target = arguments.split()[0], {"verify": 12, "run": 20}.get(arguments)
            yield Line(f"`{job}`, nothing compiled yet", ours, IMPORTING, imports, target=target)
