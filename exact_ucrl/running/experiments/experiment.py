"""Several models, agents and seeds, run in parallel into a folder from which they resume."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.output import text
from exact_ucrl.running.batches import Progress
from exact_ucrl.running.display.plots import plot
from exact_ucrl.running.display.tables import describe
from exact_ucrl.running.experiments import folder as folders
from exact_ucrl.running.experiments import parallel
from exact_ucrl.running.experiments.design import Agents, Design, Models, new_design
from exact_ucrl.running.job import Job, Options
from exact_ucrl.running.learn import measure
from exact_ucrl.running.results import outcome_of
from exact_ucrl.running.series import Outcome, Series, frame
from exact_ucrl.user_code.loading import Scope
from exact_ucrl.user_code.sending import NotSent, Parcel

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_Place = tuple[int, int]  # the number of a series, and a seed
_Opener = Callable[[], contextlib.AbstractContextManager[Job]]  # gives a job among its modules
_ONE_WORKER = "with one worker nothing is copied"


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
    reused
        How many runs `compare` took from that folder, and did not make now.
    """

    series: list[Series]
    settings: dict[str, Any]
    folder: Path | None = None
    reused: int | None = None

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
            "reused": self.reused,
            "settings": self.settings,
            "agents": [series.summary() for series in self.series],
        }

    def to_frame(self) -> "DataFrame":
        """A pandas table with one line for each model, agent, seed and recorded time."""
        return frame(self.series)

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        kind: str = "regret",
        *,
        at: Sequence[tuple[int, int]] | None = None,
    ) -> "Figure":
        """A matplotlib figure of means over the seeds, in bands of one standard error.

        Parameters
        ----------
        path
            Also save it there, as PNG, SVG or PDF.
        kind
            "regret" has the expected regret, with a panel for each model. "bounds" sets it against
            the bounds on logarithmic axes. "sweep" has its final value against the scale or, with
            one scale, the size of the model. "terms" has the terms of the proof, from a trace. With
            `explain=True`, "q" has each agent's q against q*, and "pairs" its regret by state and
            action.
        at
            For "q", the (step, state) of each panel. By default, the most visited at four steps.
        """
        return plot(self.series, kind, path, at)

    def __repr__(self) -> str:
        first, settings = self.series[0], self.settings
        sizes = f"models={len(settings['models'])}, agents={len(settings['agents'])}"
        return f"Experiment({sizes}, seeds={settings['seeds']}, {first.unit}s={first.times[-1]})"

    def __str__(self) -> str:
        lines = [describe(self.series, self.settings)]
        if self.folder is not None and self.reused is not None:
            runs = sum(len(series.seeds) for series in self.series)
            lines.append(f"{self.reused:,} of {runs:,} runs were reused from the folder.")
        if not self.holds:
            lines.append("FAILED: a seed ended above a bound that is guaranteed.")
        return "\n".join(lines)


def compare(
    models: Models,
    agents: Agents,
    episodes: int | None = None,
    seeds: int | Iterable[int] = 4,
    *,
    steps: int | None = None,
    seed: int = 0,
    scale: ArrayLike = 1.0,
    record: ArrayLike | None = 200,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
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
        A folder that keeps each run as it finishes. A later call may add agents, models, scales or
        seeds to it, and reuses the runs of built-in agents that it finds there.
    resume
        Reuse the stored runs of your own agents and bonuses too. Nothing checks that their code is
        unchanged. Without it they are run again.
    workers, dask
        The number of runs at a time, or the address of a dask scheduler. Workers get your code as
        it is in memory now.
    progress
        Whether to show a bar on a terminal, or a function as for `learn`.
    **options
        `delta`, `rewards`, `ties`, `staged`, `confidence`, `method`, `node_limit`, `evaluation`,
        `trace` and `explain`, as for `learn`.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> result = eu.compare("riverswim", ["ucrl-extended", "psrl"], episodes=500, seeds=3)
    >>> result
    Experiment(models=1, agents=2, seeds=3, episodes=500)
    >>> result.to_frame().columns[:6].tolist()
    ['model', 'agent', 'seed', 'episode', 'regret', 'expected_regret']
    """
    own = "episodes", "steps", "seed", "scale"
    shared = [option.name for option in fields(Options) if option.name not in own]
    for name in options:
        if name not in shared:
            raise InputError(f"compare has no option {name!r}; it passes on {', '.join(shared)}")
    if resume and out is None:
        raise InputError("resume=True needs the folder to resume from: give out=")
    checked = Options(episodes=episodes, steps=steps, seed=seed, **options)
    design = new_design(models, agents, seeds, scale, record, checked)
    folder = None if out is None else Path(out)
    return run_design(design, folder, resume, workers, dask, scopes={}, progress=progress)


def run_design(
    design: Design,
    folder: Path | None,
    resume: bool,
    workers: int | None,
    dask: str | None,
    scopes: Mapping[str, Scope],
    progress: Progress | bool,
) -> Experiment:
    """Make the runs that may not be taken from the folder. A run depends on its seed alone.

    `scopes` has, by label, those of the agents that were loaded in one.
    """
    entries, length = design.settings["series"], design.jobs[0].length
    places = [(at, seed) for at in range(len(entries)) for seed in design.seeds]
    count = min(parallel.worker_count(workers, dask), len(places))
    threads = all(job.algorithm is not None and job.algorithm.compiled for job in design.jobs)
    with parallel.open_pool(count, dask, threads) as pool:
        jobs = [
            _for_pool(job, pool, entry["built_in"], scopes.get(entry["unscaled"]))
            for job, entry in zip(design.jobs, entries, strict=True)
        ]
        done = {} if folder is None else _reusable(design, folder, resume)
        reused, waiting = len(done), [place for place in places if place not in done]
        tasks = [partial(_run, jobs[at], entries[at], seed, design.record) for at, seed in waiting]
        with _reporter(progress, length * len(places)) as advance:
            if advance is not None and reused:
                advance(length * reused)
            for number, outcome in parallel.run_all(pool, tasks, advance):
                at, seed = waiting[number]
                if folder is not None:
                    folders.write_run(folders.run_path(folder, entries[at]["file"], seed), outcome)
                done[at, seed] = outcome
    return Experiment(_series(design.settings, done), design.settings, folder, reused)


def _for_pool(job: Job, pool: parallel.Pool | None, built_in: bool, scope: Scope | None) -> _Opener:
    if pool is None:
        return partial(_inside, scope, job)
    if built_in or not pool.is_elsewhere:  # threads play compiled code, which imports nothing
        return partial(_inside, None, job)
    try:
        with _inside(scope, job):
            return Parcel(job).opened
    except InputError as error:
        raise InputError(f"{job.name}: {error}; {_ONE_WORKER}") from error


@contextlib.contextmanager
def _inside(scope: Scope | None, job: Job) -> Iterator[Job]:
    with scope or contextlib.nullcontext():
        yield job


def _run(
    opened: _Opener, entry: dict[str, Any], seed: int, record: ArrayLike | None, progress: Progress
) -> Outcome:
    where = f"{entry['agent']} on {entry['model']}, seed {seed}"
    try:
        with opened() as job:
            return outcome_of(measure(job.with_seed(seed), record, progress))
    except NotSent as error:
        raise InputError(f"{where}: {error}; {_ONE_WORKER}") from error.__cause__
    except (InputError, SolverError) as error:
        kind = SolverError if isinstance(error, SolverError) else InputError
        raise kind(f"{where}: {error}") from error.__cause__


def _reusable(design: Design, folder: Path, resume: bool) -> dict[_Place, Outcome]:
    """Claim the folder, and say at once what becomes of the runs in it."""
    replaced = folders.claim(folder, design.settings, resume)
    found = _stored_runs(folder, design.settings)
    notes = []
    if found:
        runs = len(design.jobs) * len(design.seeds)
        notes.append(f"{len(found):,} of {runs:,} runs are reused from {folder}")
    if replaced:
        notes.append(
            f"{replaced:,} stored runs are not reused, since their code may have changed "
            f"(resume keeps them); they are now in {folder / folders.REPLACED}"
        )
    for note in notes:
        print(text.printable(f"note: {note}"), file=sys.stderr)
    return found


def _reporter(progress: Progress | bool, total: int) -> contextlib.AbstractContextManager[Progress]:
    if progress is True:
        return text.progress("learning", total)
    return contextlib.nullcontext(progress or None)


def _stored_runs(folder: Path, settings: dict[str, Any]) -> dict[_Place, Outcome]:
    return {
        (at, seed): outcome
        for at, entry in enumerate(settings["series"])
        for seed in folders.seeds_of(settings)
        if (outcome := folders.read_run(folders.run_path(folder, entry["file"], seed)))
    }


def _series(settings: dict[str, Any], runs: dict[_Place, Outcome]) -> list[Series]:
    models, found = {model["label"]: model for model in settings["models"]}, []
    for at, entry in enumerate(settings["series"]):
        if seeds := [seed for seed in folders.seeds_of(settings) if (at, seed) in runs]:
            found.append(
                Series(
                    model=entry["model"],
                    agent=entry["agent"],
                    seeds=seeds,
                    outcomes=[runs[at, seed] for seed in seeds],
                    note=entry["note"],
                    scale=entry["scale"],
                    unscaled=entry.get("unscaled", entry["agent"]),
                    states=models[entry["model"]]["states"],
                    horizon=models[entry["model"]]["horizon"],
                )
            )
    return found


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
    if not (runs := _stored_runs(place, settings)):
        raise InputError(f"{place} holds no finished run")
    return Experiment(_series(settings, runs), settings, place)
