"""Time every interface, and print Markdown tables. Name sections to run only those."""

import argparse
from functools import partial

from verification import average_agents, stationary
from verification.speed import (
    certificates,
    commands,
    field,
    files,
    growth,
    learning,
    long_run,
    planners,
    sets,
    targets,
)

parser = argparse.ArgumentParser(prog="python -m verification.speed", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION")
parser.add_argument("--rlberry", metavar="PYTHON", help="a Python that has rlberry-scool")
parser.add_argument("--statisticalrl", metavar="PYTHON", help="one with statisticalrl-learners")
given = parser.parse_args()

SECTIONS = {
    "core": [
        targets.single_call,
        sets.one_row,
        targets.per_row,
        targets.whole_plans,
        targets.linear_programs,
    ],
    "planners": [planners.known_models, planners.optimistic_plans, planners.whole_problems],
    "staged": [planners.staged_plans],
    "exact": [sets.in_rationals],
    "steps": [planners.steps_and_sets],
    "stationary": [stationary.beside_scip],
    "sets": [sets.beside_l1, sets.beside_cones, sets.without_a_horizon, sets.transport],
    "no-horizon": [long_run.beside_peers, long_run.long_river, long_run.diameters],
    "agents": [
        partial(learning.agents, given.rlberry),
        partial(average_agents.speed, given.statisticalrl),
    ],
    "own-code": [learning.own_code],
    "field": [field.experiment, field.riverswim, partial(field.no_horizon, given.statisticalrl)],
    "run": [partial(learning.length, 1e7), learning.workers],
    "logs": [files.logs],
    "files": [files.models, certificates.checking],
    "commands": [commands.warm],
    "first-run": [commands.cold],
    "growth": [growth.tenfold],
}

if unknown := set(given.sections) - set(SECTIONS):
    parser.error(f"no section {', '.join(unknown)}; they are {', '.join(SECTIONS)}")
for section in given.sections or SECTIONS:
    print(f"\n### {section}\n")
    print(
        "| Job | Ours | Beside | Ours takes | Over the floor | Target |", "|---" * 6 + "|", sep="\n"
    )
    for lines in SECTIONS[section]:
        for line in lines():
            print("|", " | ".join(line.cells()), "|", flush=True)
