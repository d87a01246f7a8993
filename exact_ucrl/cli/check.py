"""`exact-ucrl check`."""

from pathlib import Path
from typing import Annotated

import typer

from exact_ucrl.certificates.checker import FalseProof, Proved
from exact_ucrl.cli.common import Json, option_groups
from exact_ucrl.cli.problems import ProblemOptions


@option_groups
def check(
    certificate: Annotated[
        Path, typer.Argument(metavar="CERTIFICATE", help="A file from verify --certificate.")
    ],
    given: ProblemOptions,
    json: Json = False,
) -> None:
    """Check a stored proof in exact arithmetic, without any solver.

    Given a MODEL and the options that verify had, the file must prove the whole chain for
    that problem.
    """
    from exact_ucrl.certificates import report
    from exact_ucrl.certificates.read import check_certificate

    try:
        proofs = check_certificate(certificate)
        about = None if given == ProblemOptions() else _subjects(given, proofs)
    except FalseProof as error:
        report.show_failure(str(error), json)
        raise typer.Exit(1) from None
    report.show(proofs, about, json)


def _subjects(given: ProblemOptions, proofs: list[Proved]) -> list[str | None]:
    """The problem that each proof is about. Each problem that was named must have a proof."""
    from exact_ucrl.certificates.subject import proofs_of_chain

    about: list[str | None] = [None] * len(proofs)
    for sweep in given.sweeps(for_proofs=True):
        for at, confidence in enumerate(sweep.sets):
            name, problem = sweep.problem_name(at), (sweep.start, sweep.reward_range, sweep.is_true)
            for place in proofs_of_chain(proofs, name, sweep.mdp, confidence, *problem):
                about[place] = name
    return about
