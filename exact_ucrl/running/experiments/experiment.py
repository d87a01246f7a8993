"""Several models, agents and seeds, run in parallel into a folder from which they resume."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.running.experiments import folder as folders
from exact_ucrl.running.experiments.design import Cell, Design, new_design
from exact_ucrl.running.experiments.parallel import in_parallel
from exact_ucrl.running.learn import measure
from exact_ucrl.running.series import Outcome, Series, frame, outcome_of
from exact_ucrl.running.simulator import Progress


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """What `compare` and `load_experiment` return. Printing it gives the table of `run`.

    Attributes
    ----------
    series
        One for each model, agent and scale. `series[0]["regret"]` has a row for each seed.
    settings
        All that decided the results.
    folder
        Where the runs are kept, or None.
    """

    series: list[Series]
    settings: dict[str, Any]
    folder: Path | None = None

    @property
    def holds(self) -> bool:
        """False if a seed ends above a regret bound that is guaranteed."""
        return not any(
            ends["guaranteed"] and bound["probability"] > 0 and bound["seeds_above"]
            for ends in map(Series.summary, self.series)
            for bound in ends["bounds"].values()
        )

    def summary(self) -> dict[str, Any]:
        """The ends of the curves, as `run --json` prints them."""
        return {
            "holds": self.holds,
            "model": self.settings["model"],
            "unit": self.series[0].unit,
            "length": int(self.series[0].times[-1]),
            "settings": self.settings,
            "agents": [series.summary() for series in self.series],
        }

    def to_frame(self) -> Any:
        """A pandas table with one line for each model, agent, seed and recorded time."""
        return frame(self.series)

    def plot(self, path: str | os.PathLike[str] | None = None, kind: str = "regret") -> Any:
        """A matplotlib figure of means over the seeds, in bands of one standard error.

        Parameters
        ----------
        path
            Also save it there, as PNG, SVG or PDF.
        kind
            "regret" has the expected regret, with a panel for each model. "bounds" sets it against
            the bounds on logarithmic axes. "sweep" has its final value against the scale or, with
            one scale, the number of states. "terms" has the terms of the proof, from a trace.
        """
        from exact_ucrl.running.curves import plot

        return plot(self.series, kind, path)

    def __repr__(self) -> str:
        first, settings = self.series[0], self.settings
        sizes = f"models={len(settings['models'])}, agents={len(settings['agents'])}"
        return f"Experiment({sizes}, seeds={settings['seeds']}, {first.unit}s={first.times[-1]})"

    def __str__(self) -> str:
        from exact_ucrl.running.experiments.report import describe

        return describe(self)


def compare(
    models: Any,
    agents: Any,
    episodes: int | None = None,
    seeds: Any = 4,
    *,
    steps: int | None = None,
    seed: int = 0,
    scale: Any = 1.0,
    record: Any = 200,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    dask: str | None = None,
    progress: Progress | bool = True,
    **options: Any,
) -> Experiment:
    """Run every agent on every model, with the same seeds, on all cores.

    Parameters
    ----------
    models
        An MDP or a name for `load_mdp`, a list of them, or a dict of them by label.
    agents
        Likewise for whatever `learn` takes: names, objects of `agents`, and functions `make`.
    episodes, steps
        The length of each run.
    seeds, seed
        The number of runs and the first seed; or `seeds` lists them.
    scale
        A factor on every radius and bonus, or a list of them to sweep over. An agent that has
        neither, and a Python agent, runs once.
    record
        The number of points kept of each curve, or their times.
    out
        A folder that keeps each run as it finishes. The same call then resumes, and does again
        the runs of an agent whose code has been edited.
    workers, dask
        The number of runs at a time, or the address of a dask scheduler. Neither changes a result.
    progress
        Whether to show a bar on a terminal, or a function as for `learn`.
    **options
        `delta`, `rewards`, `ties`, `staged`, `confidence`, `method`, `node_limit`, `evaluation`
        and `trace`, as for `learn`.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> result = eu.compare("riverswim", ["ucrl-extended", "psrl"], episodes=500, seeds=3)
    >>> result
    Experiment(models=1, agents=2, seeds=3, episodes=500)
    >>> result.to_frame().columns[:6].tolist()
    ['model', 'agent', 'seed', 'episode', 'regret', 'expected_regret']
    """
    design = new_design(models, agents, episodes, steps, seeds, seed, scale, record, options)
    return conduct(design, None if out is None else Path(out), workers, dask, progress)


def _run(
    place: tuple[int, int], cell: Cell, record: Any, progress: Progress
) -> tuple[tuple[int, int], Outcome]:
    try:
        run = measure(cell.job.with_seed(place[1]), record, progress)
    except (InputError, SolverError) as error:
        where = f"{cell.entry['agent']} on {cell.entry['model']}, seed {place[1]}"
        raise type(error)(f"{where}: {error}") from error.__cause__
    return place, outcome_of(run)


def conduct(
    design: Design, folder: Path | None, workers: int | None, dask: str | None, progress: Any
) -> Experiment:
    """Do the runs that the folder lacks. A run depends on its seed alone."""
    places = [(at, seed) for at in range(len(design.cells)) for seed in design.seeds]
    done: dict[tuple[int, int], Outcome | None] = {}

    def path(place: tuple[int, int]) -> Path:
        assert folder is not None
        return folders.run_path(folder, design.cells[place[0]].entry["file"], place[1])

    threads, length = design.compiled or len(places) == 1, design.cells[0].job.length
    with (
        _reporter(progress, length * len(places)) as advance,
        in_parallel(workers, dask, threads, length, advance) as run_all,
    ):
        if folder is not None:
            folders.claim(folder, design.settings)
            done = {place: folders.read_run(path(place)) for place in places}
        waiting = [place for place in places if done.get(place) is None]
        if advance is not None and len(waiting) < len(places):
            advance(length * (len(places) - len(waiting)))
        jobs = [(place, design.cells[place[0]], design.record) for place in waiting]
        for place, outcome in run_all(_run, jobs):
            if folder is not None:
                folders.write_run(path(place), outcome)
            done[place] = outcome
    return _gathered(design.settings, folder, design.seeds, lambda at, seed: done[at, seed])


def _reporter(progress: Any, total: int) -> Any:
    from exact_ucrl.output import text

    if progress is True:
        return text.progress("learning", total)
    return contextlib.nullcontext(progress or None)


def _gathered(settings: dict[str, Any], folder: Path | None, seeds: Any, read: Any) -> Experiment:
    states = {model["label"]: model["states"] for model in settings["models"]}
    found = []
    for at, entry in enumerate(settings["series"]):
        runs = {seed: outcome for seed in seeds if (outcome := read(at, seed)) is not None}
        if runs:
            labels = entry["note"], entry["scale"], entry.get("unscaled", entry["agent"])
            kept = list(runs), list(runs.values())
            found.append(
                Series(entry["model"], entry["agent"], *kept, *labels, states[entry["model"]])
            )
    if not found:
        raise InputError(f"{folder} holds no finished run")
    return Experiment(found, settings, folder)


def load_experiment(folder: str | os.PathLike[str]) -> Experiment:
    """Open a folder that `run` or `compare` wrote, in this release or an earlier one.

    Of an experiment that was interrupted it has the finished runs, and its table says so.

    Parameters
    ----------
    folder
        The one that holds `settings.json`.
    """
    place = Path(folder)
    settings = folders.read_settings(place)
    first = settings["first_seed"]
    seeds = settings.get("seed_list") or range(first, first + settings["seeds"])

    def read(at: int, seed: int) -> Outcome | None:
        return folders.read_run(folders.run_path(place, settings["series"][at]["file"], seed))

    return _gathered(settings, place, seeds, read)
