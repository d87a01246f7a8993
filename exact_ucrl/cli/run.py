"""`exact-ucrl run`: learn, and compare regret with the bounds."""

import contextlib
import gc
import importlib
import runpy
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from exact_ucrl.cli.common import Delta, Horizon, Json, Outcome
from exact_ucrl.core.errors import InputError

_EPISODES = 100_000
_STEPS = 1_000_000


def run(
    context: typer.Context,
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MODEL]...",
            help="Built-in names such as riverswim:12, gym:NAME, or model files. Several make a "
            "sweep. [default: riverswim]",
        ),
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(
            "--agent",
            help="A name such as ucrl, ucbvi, q-learning or psrl (a wrong one lists them all), or "
            "your own as FILE.py:NAME. "
            "Repeat it, or use commas, for several. [default: ucrl-extended, ucbvi]",
        ),
    ] = None,
    episodes: Annotated[
        float | None,
        typer.Option("--episodes", metavar="N", help=f"Such as 1e7. [default: {_EPISODES}]"),
    ] = None,
    steps: Annotated[
        float | None,
        typer.Option(
            "--steps",
            metavar="N",
            help="In place of episodes, for agents with no horizon, such as ucrl2 and ucrl2b "
            f"(the default two). [default: {_STEPS}]",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option("--seeds", help="Runs of each agent.")] = 4,
    seed: Annotated[int, typer.Option("--seed", help="The first run's seed.")] = 0,
    horizon: Horizon = None,
    delta: Delta = 0.05,
    rewards: Annotated[
        str, typer.Option("--rewards", help="known, or unknown and: deterministic, random.")
    ] = "known",
    scale: Annotated[
        list[str] | None,
        typer.Option(
            "--scale",
            metavar="X",
            help="Multiplies radii and bonuses, and voids the guarantee. Repeat it, or use commas, "
            "for a sweep. [default: 1]",
        ),
    ] = None,
    ties: Annotated[
        str, typer.Option("--ties", help="Among equal actions: random, or first.")
    ] = "random",
    staged: Annotated[
        bool, typer.Option("--staged", help="Keep counts by step, even if the model is not staged.")
    ] = False,
    evaluation: Annotated[
        str | None,
        typer.Option(
            "--evaluation",
            help="Of the expected regret: exact, or gaps, which is faster and has the same mean.",
        ),
    ] = None,
    confidence: Annotated[
        str,
        typer.Option(
            "--set", help="The set of ucrl-extended: l1, bernstein, chernoff, kl or support."
        ),
    ] = "l1",
    method: Annotated[
        str, typer.Option("--method", help="The step of ucrl-extended: greedy or lp.")
    ] = "greedy",
    node_limit: Annotated[int, typer.Option("--node-limit", help="Of each search of ucrl.")] = 10,
    trace: Annotated[
        bool, typer.Option("--trace/--no-trace", help="Keep and plot the terms of the proof.")
    ] = True,
    points: Annotated[int, typer.Option("--points", help="Points kept of each curve.")] = 200,
    out: Annotated[
        Path | None,
        typer.Option("--out", help="The folder to write, or to resume. [default: one under runs/]"),
    ] = None,
    plots: Annotated[bool, typer.Option("--plots/--no-plots", help="Draw the curves.")] = True,
    plot_format: Annotated[
        list[str] | None,
        typer.Option("--format", help="Of the plots: png, svg or pdf; or several. [default: png]"),
    ] = None,
    workers: Annotated[
        int | None, typer.Option("--workers", help="Runs at a time. [default: all cores]")
    ] = None,
    dask: Annotated[
        str | None, typer.Option("--dask", metavar="ADDRESS", help="Run on this dask scheduler.")
    ] = None,
    outcome: Outcome = None,
    json: Json = False,
) -> None:
    """Let agents learn models, and hold their regret against the bounds.

    Finished seeds are kept, and the same command resumes. The status is 1 if a seed ends above a
    bound that is guaranteed.
    """
    from exact_ucrl.agents.presets import is_endless
    from exact_ucrl.core import validation
    from exact_ucrl.formats.models.load import load_mdp
    from exact_ucrl.output import text
    from exact_ucrl.running.experiments import report as runs
    from exact_ucrl.running.experiments.design import new_design
    from exact_ucrl.running.experiments.experiment import conduct
    from exact_ucrl.running.head_start import compiling_ledger

    usual = ["ucrl-extended", "ucbvi"] if steps is None else ["ucrl2", "ucrl2b"]
    if steps is None and (confidence, method) != ("l1", "greedy"):
        usual = ["ucrl-extended"]
    agents = dict(map(_agent, _listed(agent or usual)))
    if steps is None and any(map(is_endless, agents.values())):
        steps = _STEPS
    if steps is not None and horizon is not None:
        raise InputError("a run in steps has no horizon: leave out --horizon")
    if steps is None and episodes is None:
        episodes = _EPISODES
    if steps is None and workers != 1 and dask is None:
        context.with_resource(compiling_ledger(trace))
    formats = _listed(plot_format or ["png"])
    for ending in formats:
        validation.choice(ending, ("png", "svg", "pdf"), "--format")
    options = {"delta": delta, "rewards": rewards, "ties": ties, "staged": staged}
    options |= {"confidence": confidence, "method": method, "node_limit": node_limit}
    options |= {"evaluation": evaluation, "trace": trace and steps is None}
    mdps = {name: load_mdp(name, horizon, outcome=outcome) for name in models or ["riverswim"]}
    scales = [_number(each) for each in _listed(scale or ["1"])]
    record = validation.whole(points, "points")
    design = new_design(mdps, agents, episodes, steps, seeds, seed, scales, record, options)

    if design.compiled:  # no user's code makes garbage, and a search for it slows the compiler
        gc.set_threshold(1_000_000)
    folder = Path("runs", design.digest[:10]) if out is None else out
    try:
        with contextlib.redirect_stdout(sys.stderr if json else sys.stdout):
            experiment = conduct(design, folder, workers, dask, progress=True)
    except KeyboardInterrupt:
        kept = f"finished seeds are kept in {folder}, and the same command resumes"
        print(f"interrupted: {text.printable(kept)}", file=sys.stderr)
        raise
    files = runs.write(experiment, formats if plots else [])
    if json:
        text.print_json(experiment.summary() | {"files": [str(path) for path in files]})
    else:
        text.say(
            *str(experiment).splitlines(), f"In {folder}: {', '.join(path.name for path in files)}"
        )
    raise typer.Exit(0 if experiment.holds else 1)


def _listed(given: list[str]) -> list[str]:
    """The values of an option that may be repeated, or hold several with commas between."""
    return list(dict.fromkeys(part.strip() for part in ",".join(given).split(",")))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--scale is {text!r}, not a number") from None


def _agent(text: str) -> tuple[str, Any]:
    """A label and an agent: a preset, or what FILE.py:NAME or MODULE:NAME holds."""
    place, colon, name = text.rpartition(":")
    if text.endswith(".py"):
        raise InputError(f"say which function of {text} makes the agent, as in {text}:make")
    if not colon:
        return (text := text.lower()), text
    in_file = place.endswith(".py")
    if in_file and not Path(place).is_file():
        raise InputError(f"there is no file {place}")
    sys.path.insert(0, str(Path(place).resolve().parent if in_file else Path.cwd()))
    try:
        # What it prints must not spoil --json. A file is read afresh, never from a .pyc.
        with contextlib.redirect_stdout(sys.stderr):
            names = runpy.run_path(place) if in_file else vars(importlib.import_module(place))
    except (Exception, SystemExit) as error:
        raise InputError(f"loading {place} raised {type(error).__name__}: {error}") from error
    if name not in names:
        raise InputError(f"{place} has no {name!r}")
    return text, names[name]
