"""`exact-ucrl claims`."""

from typing import Annotated

import typer

from exact_ucrl.cli.common import Json, Outcome, Seed
from exact_ucrl.output.text import print_json, progress


def claims(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME...]", help="Claims to explain in full. [default: all, briefly]"
        ),
    ] = None,
    states: Annotated[int | None, typer.Option("--states", "-S", help="Try this S too.")] = None,
    actions: Annotated[int | None, typer.Option("--actions", "-A", help="Try this A too.")] = None,
    horizon: Annotated[int | None, typer.Option("--horizon", "-H", help="Try this H too.")] = None,
    episodes: Annotated[
        float | None, typer.Option("--episodes", "-K", metavar="INTEGER", help="Try this K too.")
    ] = None,
    delta: Annotated[float | None, typer.Option(help="Try this δ too, beside 0.05.")] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Try this model too: a built-in name, gym:NAME or a file.",
        ),
    ] = None,
    outcome: Outcome = None,
    seed: Seed = 0,
    effort: Annotated[int, typer.Option(help="Multiplies the cases and runs of each test.")] = 1,
    mutants: Annotated[
        bool, typer.Option("--mutants", help="Run the wrong variants too, as naming a claim does.")
    ] = False,
    list_only: Annotated[
        bool, typer.Option("--list", help="Show the names and formulas, and check nothing.")
    ] = False,
    json: Json = False,
) -> None:
    """Check the lecture's statements: prove them, or refute and repair them, or test them."""
    from exact_ucrl.claims import report
    from exact_ucrl.claims.catalogue import check_claims, select
    from exact_ucrl.formats.models.load import load_mdp

    chosen = select(names)
    if list_only:
        print_json(report.listing(chosen)) if json else report.show_listing(chosen)
        return
    mdp = None if model is None else load_mdp(model, horizon, outcome=outcome)
    given = {"states": states, "actions": actions, "horizon": horizon, "episodes": episodes}
    with progress("checking claims", len(chosen)) as advance:
        outcomes = check_claims(
            names,
            **given,  # type: ignore[arg-type]
            delta=delta,
            model=mdp,
            seed=seed,
            effort=effort,
            mutants=mutants or bool(names),
            progress=advance,
        ).values()
    asked = {
        name: value for name, value in {**given, "delta": delta, "model": model}.items() if value
    }
    if json:
        print_json(report.document(outcomes, {**asked, "seed": seed, "effort": effort}))
    else:
        report.show(outcomes, explained=bool(names), has_setting=bool(asked))
    raise typer.Exit(0 if all(one.as_documented for one in outcomes) else 1)
