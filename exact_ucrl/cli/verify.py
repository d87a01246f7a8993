"""`exact-ucrl verify`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from exact_ucrl.cli.common import Json, option_groups
from exact_ucrl.cli.problems import ProblemOptions
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.files import check_outputs
from exact_ucrl.output.figures import check_plot_path, save_figure
from exact_ucrl.output.text import print_json, progress, say

if TYPE_CHECKING:
    from exact_ucrl.planning.chain.report import Results

EFFORT = 16.0  # seconds for each other method, over all sample sizes
_EXIT_STATUS = {"verified": 0, "violated": 1, "undecided": 3, "not covered": 3}


@option_groups
def verify(
    given: ProblemOptions,
    solver: Annotated[
        str | None,
        typer.Option(
            help="The LP solver: ECOS, HIGHS or CLARABEL. [default: ECOS if installed, or CLARABEL]"
        ),
    ] = None,
    gap: Annotated[
        float, typer.Option(help="Width at which UCRL's bracket is closed, over the rewards' span.")
    ] = 1e-6,
    time_limit: Annotated[float, typer.Option(help="Seconds for each of UCRL's brackets.")] = 2,
    all_rows: Annotated[
        bool,
        typer.Option("--all-rows", help="Give every method every row, however slow."),
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the chain: .png, .svg or .pdf.")
    ] = None,
    plot_models: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the optimistic model of each step beside UCRL's."),
    ] = None,
    plot_step: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the optimistic step, on a model of three states."),
    ] = None,
    certificate: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a proof of each chain, for `check`."),
    ] = None,
    json: Json = False,
) -> None:
    """Check v* ≤ UCRL ≤ extended ≤ UCBVI, with the LP, greedy and exact solvers side by side.

    With no MODEL, check riverswim and then fork.
    """
    from exact_ucrl.planning.chain import report

    pictures = {"--plot": plot, "--plot-models": plot_models, "--plot-step": plot_step}
    for path in filter(None, pictures.values()):
        check_plot_path(path)
    check_outputs({**pictures, "--certificate": certificate}, given.files())
    sweeps = given.sweeps(for_proofs=certificate is not None)
    if plot_step and (states := sweeps[-1].mdp.states) != 3:
        raise InputError(f"--plot-step draws a simplex of 3 states, and the model has {states:,}")
    if certificate:
        from exact_ucrl.certificates.sweeps import spare_work

        spare_work(sweeps)

    effort = math.inf if all_rows else EFFORT / len(sweeps[0].sets)
    options = {"solver": solver, "gap": gap, "time_limit": time_limit, "effort": effort}
    with progress("verifying", sum(len(sweep.sets) for sweep in sweeps)) as advance:
        results = [(sweep, sweep.chains(progress=advance, **options)) for sweep in sweeps]
    document = report.document(results)
    if not json:
        report.show(results)
    if plot:
        save_figure(report.draw(*results[0], "chain"), plot)
    if plot_models:
        save_figure(report.draw(*results[-1], "models"), plot_models)
    if plot_step:
        save_figure(report.draw(*results[-1], "step"), plot_step)
    if certificate:
        lines = _write_proofs(results, certificate, document)
        if not json:
            say("", *lines)
    if json:
        print_json(document)
    raise typer.Exit(_EXIT_STATUS[document["status"]])


def _write_proofs(results: "Results", path: Path, document: dict[str, Any]) -> list[str]:
    """Write the certificate, enter in `document` what it proves, and return that as text."""
    from exact_ucrl.certificates import report
    from exact_ucrl.certificates.checker import FalseProof
    from exact_ucrl.certificates.make import write_certificates
    from exact_ucrl.certificates.sweeps import certify_sweeps

    try:
        proofs = write_certificates(certify_sweeps(results), path)
    except FalseProof as error:
        reason = f"The checker rejected the proof, so {path} was not written: {error}"
        document.update(holds=False, status="violated", reason=reason)
        return [reason]
    lines = [f"Wrote {path}. Checked in exact arithmetic, it proves:"]
    names = [sweep.problem_name(at) for sweep, chains in results for at in range(len(chains))]
    for name, proved, chain in zip(names, proofs, document["chains"], strict=True):
        chain["proved"] = report.entry(proved)
        lines += report.summary(name, proved, chain["ucrl"]["upper"])
    if proofs[0].ucbvi is None:
        lines.append("v* and UCBVI are left out, since they would pass the checker's limits.")
    return lines
