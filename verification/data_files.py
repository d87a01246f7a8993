"""Read a folder of real models and logs, and compare with the values that its README states.

    python -m verification.data_files FOLDER

The folder has csv/, prism/, interval/ and logs/.
"""

import argparse
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import exact_ucrl as eu

Finding = tuple[str, list[float], list[float]]
HORIZON = 20
SENSES = {"pessimistic": "min", "optimistic": "max"}
COLUMNS = {"rlsort_transitions.csv": {"action": "to-be-executed action"}}


def stated(folder: Path, name: str) -> list[str]:
    """The README's section on a subfolder, line by line."""
    text = (folder / "README.md").read_text("utf-8")
    return text.split(f"## {name}/")[1].split("\n## ")[0].splitlines()


def cells(line: str) -> list[str]:
    return [cell.strip(" `") for cell in line.split("|")[1:-1]]


def first_and_mean(values: np.ndarray) -> list[float]:
    return [float(values[0]), float(values.mean())]


def models(folder: Path) -> Iterator[Finding]:
    for kind, pattern in (("csv", "*.csv"), ("prism", "*.tra")):
        lines = stated(folder, kind)
        rows = {row[0].replace("*", "tra"): row for row in map(cells, lines) if row}
        for path in sorted((folder / kind).glob(pattern)):
            _, _, sizes, _, *values = rows[path.name]
            cases = [(None, *values)]
            if not values[1]:
                cases = re.findall(r"outcome (\d) has first (\d), mean (\d)", "".join(lines))
            for outcome, *expected in cases:
                mdp = eu.load_mdp(path, HORIZON, outcome=outcome)
                found = [
                    mdp.states,
                    mdp.actions,
                    *first_and_mean(eu.backward_induction(mdp).values[0]),
                ]
                yield f"{kind}/{path.name}", found, list(map(float, sizes.split(",") + expected))


def intervals(folder: Path) -> Iterator[Finding]:
    rows = {row[0]: row[1:] for row in map(cells, stated(folder, "interval")) if row}
    robot = eu.load_interval_mdp(folder / "interval/robot.tra")
    reach = eu.load_interval_mdp(folder / "interval/multiObj_robotIMDP.tra")
    for word, sense in SENSES.items():
        plan = eu.extended_value_iteration(robot.confidence, robot.rewards, HORIZON, sense=sense)
        yield (
            f"interval/robot, {word}",
            first_and_mean(plan.values[0]),
            list(map(float, rows[word])),
        )
        for steps in 20, 200:
            case = f"H = {steps}, {word}"
            plan = eu.reachability(reach.confidence, reach.marked["reach"], steps, sense=sense)
            found = first_and_mean(plan.values[0])
            yield f"interval/multiObj, {case}", found, list(map(float, rows[case]))


def logs(folder: Path) -> Iterator[Finding]:
    text = stated(folder, "logs")
    rows = {row[0]: row[2:] for row in map(cells, text) if row}
    for path in sorted((folder / "logs").glob("*.csv")):
        log = eu.load_counts(path, columns=COLUMNS.get(path.name))
        found = [log.rows, log.states_seen, log.actions_seen, log.pairs_seen]
        yield f"logs/{path.name}", found, list(map(float, rows[path.name]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    wrong = 0
    for name, found, expected in (*models(folder), *intervals(folder), *logs(folder)):
        # A stated 0 has no relative error, so it gets the rounding of values of size 1.
        same = all(
            math.isclose(a, b, rel_tol=1e-9, abs_tol=0 if b else 4 * HORIZON * math.ulp(1))
            for a, b in zip(found, expected, strict=True)
        )
        print(f"ok    {name}" if same else f"WRONG {name}: {found}, not {expected}")
        wrong += not same
    print(f"\n{wrong} wrong")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
