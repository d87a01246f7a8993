"""`exact-ucrl plan`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from exact_ucrl.cli import common, inputs
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.files import check_outputs


def _policy_file(option: str) -> tuple[Path, str | None]:
    """FILE or FILE:COLUMN, where the column holds the actions."""
    path, _, column = option.rpartition(":")
    if os.path.exists(option) or not os.path.isfile(path):
        return Path(option), None
    return Path(path), column


@common.option_groups
def plan(
    log: Annotated[
        Path,
        typer.Argument(metavar="LOG", help="A table with a state, action and next state a row."),
    ],
    reading: inputs.Reading,
    horizon: Annotated[int, typer.Option(help="The steps over which rewards are added.")] = 20,
    delta: common.Delta = 0.05,
    states: inputs.States = None,
    actions: inputs.Actions = None,
    available: inputs.Available = None,
    reward_range: inputs.RewardRange = None,
    start: inputs.Start = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="A policy to bound: a table of state and action, and perhaps step and "
            "probability. Repeat it to compare policies.",
        ),
    ] = None,
    independent: Annotated[
        bool,
        typer.Option("--independent", help="Each --policy was fixed before this log was seen."),
    ] = False,
    rewards: inputs.Rewards = None,
    column: inputs.Columns = None,
    confidence: Annotated[
        str | None,
        typer.Option(
            "--set",
            help="The set behind the pessimistic policy: l1, bernstein, chernoff, kl or support. "
            "[default: l1]",
        ),
    ] = None,
    support: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of the possible transitions."),
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(help="Seconds for closing UCRL's bracket. [default: no search]"),
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="How many of the costliest pairs to list.")] = 5,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every step's bounds and policies.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the main states' intervals.")
    ] = None,
    json: common.Json = False,
) -> None:
    """Bound the value of the best policy, and of your own, from logged transitions."""
    from exact_ucrl.output.figures import check_plot_path

    names = list(dict.fromkeys(policy or []))
    if independent and not names:
        raise InputError("--independent says something of a --policy; give one")
    if plot:
        check_plot_path(plot)
    files = {name: _policy_file(name) for name in names}
    sources = [log, rewards, support, available, *(path for path, _ in files.values())]
    check_outputs({"--csv": csv, "--plot": plot}, sources)
    columns = inputs.column_names(column)

    from exact_ucrl.formats.logs.load import load_counts
    from exact_ucrl.formats.policies import read_policy
    from exact_ucrl.formats.tables.text import parse_label
    from exact_ucrl.offline.bounds import plan_from_log
    from exact_ucrl.offline.policy import policy_bounds
    from exact_ucrl.offline.report import print_plan_json, show_plan, write_plan_csv
    from exact_ucrl.offline.task import Task

    counted = load_counts(
        log,
        states=states,
        actions=actions,
        available=available,
        rewards=rewards,
        support=support,
        columns=columns,
        **asdict(reading),
    )
    asked: dict[str, Any] = {"reward_range": reward_range}
    asked["start"] = [parse_label(label) for label in start] if start else None
    Task.checked(counted, horizon, delta, **asked)
    given = {name: read_policy(*files[name], counted, horizon) for name in names}
    result = plan_from_log(
        counted, horizon, delta, confidence=confidence, time_limit=time_limit, **asked
    )
    # The safe bounds hold for all policies at once. The others share δ, so that they do too.
    asked |= {"delta": delta / len(names) if independent else delta, "independent": independent}
    policies = {
        name: policy_bounds(counted, horizon, probabilities=chances, **asked)
        for name, (chances, _) in given.items()
    }
    if csv:
        write_plan_csv(result, csv)
    if plot:
        result.plot(plot, policies=policies)
    unknown = {name: labels for name, (_, labels) in given.items()}
    (print_plan_json if json else show_plan)(result, top, policies, unknown)
