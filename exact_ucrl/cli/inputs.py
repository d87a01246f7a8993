"""Options for reading a user's log or model file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from exact_ucrl.core.errors import InputError

Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="The column that plays a role, such as action=move or state=x+y. Repeatable.",
    ),
]
States = Annotated[
    int | None,
    typer.Option("--states", help="The true number of states. [default: those seen, and one more]"),
]
Actions = Annotated[
    int | None, typer.Option("--actions", help="The true number of actions. [default: those seen]")
]
Available = Annotated[
    str | None,
    typer.Option(
        "--available",
        metavar="FILE|seen",
        help="The actions that each state has: a table of state and action, or those seen in it.",
    ),
]
Resets = Annotated[
    str | None,
    typer.Option(
        "--resets",
        metavar="HOW",
        help="How the log's episodes were reset: plain, next-step or same-step. "
        "[default: plain, if the rows show it]",
    ),
]
Ends = Annotated[
    str | None,
    typer.Option(
        "--ends",
        metavar="HOW",
        help="What a bare `done`, or an episode's last row, means: terminated or truncated; or "
        "none, if nothing ever ends. [default: either]",
    ),
]
StepLimit = Annotated[
    int | None,
    typer.Option("--step-limit", metavar="N", help="The step at which the log's episodes are cut."),
]
Envs = Annotated[
    int | None,
    typer.Option(
        "--envs",
        metavar="N",
        help="How many environments wrote one row each in turn.",
    ),
]
RewardRange = Annotated[
    tuple[float, float] | None,
    typer.Option(
        "--reward-range",
        metavar="LOW HIGH",
        help="Bounds on every reward. [default: the least range with [0, 1] and those seen]",
    ),
]
Rewards = Annotated[
    Path | None,
    typer.Option(
        "--rewards",
        metavar="FILE",
        help="Known rewards: a table of state, action and reward, or an array in .npy or .npz.",
    ),
]
Start = Annotated[
    list[str] | None,
    typer.Option(
        "--start",
        metavar="STATE",
        help="The start; repeat it for a uniform choice. [default: as in the log's episodes]",
    ),
]
ActionFirst = Annotated[
    bool, typer.Option("--action-first", help="The .npz file holds [a, s, s'], as in pymdptoolbox.")
]
RewardStructure = Annotated[
    int | None,
    typer.Option("--reward-structure", metavar="K", help="Use NAMEK.srew and .trew for NAME.tra."),
]


InOrder = Annotated[
    bool, typer.Option("--in-order", help="No row of the log was moved, dropped or repeated.")
]
LedInto = Annotated[
    bool,
    typer.Option("--led-into", help="A row holds the action and reward that led into its state."),
]


@dataclass(frozen=True)
class Reading:
    """How a log was made. The fields are keywords of `load_counts` and `model_counts`."""

    resets: Resets = None
    ends: Ends = None
    step_limit: StepLimit = None
    envs: Envs = None
    in_order: InOrder = False
    led_into: LedInto = False


def column_names(options: list[str] | None) -> dict[str, str]:
    """The repeated --column ROLE=NAME as a mapping."""
    names = {}
    for option in options or ():
        role, equals, name = option.partition("=")
        if not equals:
            raise InputError(f"--column is {option!r}, not ROLE=NAME")
        names[role.strip().lower().replace("-", "_")] = name.strip()
    return names
