"""`exact-ucrl run`: learn, and compare regret with the bounds."""

import contextlib
import gc
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from exact_ucrl.cli.common import Delta, Horizon, Json, Outcome
from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.user_code.loading import Scope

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
    loop: Annotated[
        bool,
        typer.Option("--loop", help="Your agents are functions train(env) that own their loop."),
    ] = False,
    q: Annotated[
        str | None,
        typer.Option(
            "--q", metavar="EXPRESSION", help="With --loop: where its q lives, such as Q or self.q."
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
        str | None,
        typer.Option(
            "--set",
            help="The set of ucrl-extended: l1, bernstein, chernoff, kl or support. [default: l1]",
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option("--method", help="The step of ucrl-extended: greedy or lp. [default: greedy]"),
    ] = None,
    node_limit: Annotated[
        int | None, typer.Option("--node-limit", help="Of each search of ucrl. [default: 10]")
    ] = None,
    trace: Annotated[
        bool, typer.Option("--trace/--no-trace", help="Keep and plot the terms of the proof.")
    ] = True,
    explain: Annotated[
        bool,
        typer.Option(
            "--explain", help="Keep and plot each agent's q against q*, and its regret by pair."
        ),
    ] = False,
    points: Annotated[int, typer.Option("--points", help="Points kept of each curve.")] = 200,
    out: Annotated[
        Path | None,
        typer.Option("--out", help="The folder to write, or to add to. [default: one under runs/]"),
    ] = None,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume", help="Reuse the stored runs of your own agents, whose code is unchanged."
        ),
    ] = False,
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

    Finished seeds are kept. Those of built-in agents are reused, and yours only with --resume. The
    status is 1 if a seed ends above a bound that is guaranteed.
    """
    gc.set_threshold(100_000)  # the default spends a tenth of a first run on numba's live objects
    from exact_ucrl.agents.presets import is_endless
    from exact_ucrl.core import validation
    from exact_ucrl.formats.models.load import load_mdp
    from exact_ucrl.output import text
    from exact_ucrl.running.experiments.design import new_design
    from exact_ucrl.running.experiments.experiment import load_experiment, run_design
    from exact_ucrl.running.experiments.files import write_files
    from exact_ucrl.running.job import Options

    usual = ["ucrl-extended", "ucbvi"] if steps is None else ["ucrl2", "ucrl2b"]
    if steps is None and not (confidence in (None, "l1") and method in (None, "greedy")):
        usual = ["ucrl-extended"]
    agents, scopes = _agents(_listed(agent or usual), loop, q)
    if steps is None and any(map(is_endless, agents.values())):
        steps = _STEPS
    if steps is not None and horizon is not None:
        raise InputError("a run in steps has no horizon: leave out --horizon")
    if steps is None and episodes is None:
        episodes = _EPISODES
    formats = _listed(plot_format or ["png"])
    for ending in formats:
        validation.choice(ending, ("png", "svg", "pdf"), "--format")
    given = dict(context.params)  # the options have the names that `learn` gives them
    given.update(episodes=episodes, steps=steps, scale=1.0, trace=trace and steps is None)
    options = Options(**{option.name: given[option.name] for option in fields(Options)})
    mdps = {name: load_mdp(name, horizon, outcome=outcome) for name in models or ["riverswim"]}
    scales = [_number(each) for each in _listed(scale or ["1"])]
    design = new_design(mdps, agents, seeds, scales, validation.whole(points, "points"), options)

    folder = Path("runs", design.digest[:10]) if out is None else out
    try:
        with contextlib.redirect_stdout(sys.stderr if json else sys.stdout):
            experiment = run_design(design, folder, resume, workers, dask, scopes, progress=True)
    except KeyboardInterrupt:
        again = "the same command with --resume" if design.has_users_code else "the same command"
        kept = f"finished seeds are kept in {folder}, and {again} resumes"
        print(f"interrupted: {text.printable(kept)}", file=sys.stderr)
        raise
    stored = load_experiment(folder).series
    files = write_files(stored, folder, formats if plots else [])
    earlier = sum(len(series.seeds) for series in stored) - len(design.jobs) * len(design.seeds)
    if json:
        text.print_json(experiment.summary() | {"files": [str(path) for path in files]})
    else:
        text.say(*str(experiment).splitlines())
        text.say(f"In {folder}: {', '.join(path.name for path in files)}")
        if earlier > 0:
            text.say(f"These files also show the {earlier:,} other runs that the folder holds.")
    raise typer.Exit(0 if experiment.holds else 1)


def _listed(given: list[str]) -> list[str]:
    """The values of an option that may be repeated, or hold several with commas between."""
    return list(dict.fromkeys(part.strip() for part in ",".join(given).split(",")))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--scale is {text!r}, not a number") from None


def _agents(
    names: list[str], loop: bool, q: str | None
) -> tuple[dict[str, Any], dict[str, "Scope"]]:
    """By label: a preset's name, or what FILE.py:NAME or MODULE:NAME holds; and its scope."""
    from exact_ucrl.agents.base import Algorithm
    from exact_ucrl.agents.loop import from_loop
    from exact_ucrl.user_code.loading import Scope, load

    if q is not None and not loop:
        raise InputError("--q says where a loop keeps its q: give --loop as well")
    agents: dict[str, Any] = {}
    scopes = {name: Scope() for name in names if ":" in name}
    loops = 0
    for name in names:
        if name.endswith(".py"):
            raise InputError(f"say which function of {name} makes the agent, as in {name}:make")
        if ":" not in name:
            agents[name.lower()] = name.lower()
            continue
        with scopes[name], contextlib.redirect_stdout(sys.stderr):  # its prints would spoil --json
            agents[name] = load(name)
        if loop and not isinstance(agents[name], Algorithm):
            agents[name], loops = from_loop(agents[name], q), loops + 1
    if loop and not loops:
        raise InputError("--loop needs a function of yours: give --agent FILE.py:NAME")
    return agents, scopes
