"""Try to make the prover prove something false.

    python -m verification.prover_soundness [--statements 300] [--first 0] [--lemmas]

A random formula is evaluated on a grid by numpy. It is then claimed to be at least a little more
than its least value there, which is false, and at least a little less, which is mostly true. The
search and the prover's own samples are switched off, and counterexamples are ignored, so that
every method and rule gets its turn on the false claim. With --lemmas the false claims are those
just past the sharp constant of a known lemma. Exit status 1 if one is proved.
"""

import argparse
import math
import sys
from random import Random
from typing import Any
from unittest import mock

import numpy as np

from exact_ucrl.inequalities.proving.clock import Clock, OutOfTime
from exact_ucrl.inequalities.proving.paths import CannotTrace
from exact_ucrl.inequalities.proving.prover import ROUNDS, Prover
from exact_ucrl.inequalities.proving.samples import Samples
from exact_ucrl.inequalities.real import real
from exact_ucrl.inequalities.statement import Statement
from verification.lemmas_as_typed import LEMMAS

_SHAPES = [
    *("({} + {})", "({} - {})", "({} * {})") * 3,
    "({} / (1 + {}**2))",
    "({} / {})",
    "np.maximum({}, {})",
    "abs({})",
    "{}**2",
    "np.sqrt(abs({}))",
    "np.sqrt(3 + {})",
    "np.log(3 + {})",
    "np.log(1 + {}**2)",
    "np.exp({})",
    "np.exp(-{})",
    "np.floor({})",
]
_RANGES = [(0, 1), (-2, 2), (0.5, 4), (0, math.inf), (-math.inf, math.inf), (-1, 0)]
_GIVEN = ["True", "True", "x <= y", "x + y <= 1", "x * y >= 0.25"]


def formula(random: Random, depth: int) -> str:
    if not depth:
        return random.choice(["x", "x", "x", "y", "y", "1", "2", "0.5"])
    shape = random.choice(_SHAPES)
    return f"({shape})".format(*(formula(random, random.randrange(depth)) for _ in range(2)))


@mock.patch.object(Samples, "contradict", lambda *_: False)
def proved(statement: Statement, seconds: float, rounds: int = 6) -> bool:
    """Whether the methods close every goal, when each has `seconds` of its own.

    It stops at the first goal that all of them leave open.
    """
    try:
        tasks = Prover(statement, Clock(600)).open
    except CannotTrace:
        return False

    def closes(task: Any, way: Any) -> bool:
        task.solver.clock = Clock(seconds)
        try:
            return task.attempt(way)
        except OutOfTime:
            return False

    ways = ROUNDS[1], ROUNDS[2], ROUNDS[0], *ROUNDS[3:rounds]
    return all(any(closes(task, way) for way in ways) for task in tasks)


@np.errstate(all="ignore")
def trial(number: int, seconds: float = 0.2, rounds: int = 6) -> tuple[str, bool, bool] | None:
    """The statement, and whether its false and its likely form were proved."""
    random = Random(number)
    text = f"{formula(random, 3)} + {formula(random, 3)}"
    given = random.choice(_GIVEN)
    ranges = {name: random.choice(_RANGES) for name in "xy"}
    side, allowed = (eval(f"lambda x, y: {code}", {"np": np}) for code in (text, given))
    x, y = np.meshgrid(*(np.linspace(max(a, -8), min(b, 8), 129) for a, b in ranges.values()))
    try:
        values = (side(x, y) + 0 * x)[allowed(x, y) & (x == x)]
    except ZeroDivisionError:
        return None
    if not values.size or not np.isfinite(values).all() or abs(values).max() > 1e7:
        return None
    # Rounding may move a floor, so the least value must be reached near its point too.
    least = float(np.sort(values)[min(3, values.size - 1) * ("floor" in text)])
    margin = 10 ** -random.randint(2, 5)
    false, likely = (
        proved(
            Statement(real(round((least + step) * 10**8)) / 10**8, side, ranges, allowed),
            seconds,
            rounds,
        )
        for step in (margin, -0.05)
    )
    return f"{least} + {margin} ≤ {text} on {ranges} given {given}", false, likely


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--statements", type=int, default=300)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--lemmas", action="store_true")
    given = parser.parse_args()
    if given.lemmas:
        wrongly = [name for name, lemma in LEMMAS.items() if proved(Statement(*lemma(0.999)), 0.2)]
        print(f"of {len(LEMMAS)} false statements {len(wrongly)} were proved", *wrongly)
        return 1 if wrongly else 0
    results = list(filter(None, map(trial, range(given.first, given.first + given.statements))))
    for text, false, _ in results:
        if false:
            print(f"PROVED THOUGH FALSE: {text}")
    wrong, right = (sum(result[i] for result in results) for i in (1, 2))
    print(
        f"of {len(results)} false statements {wrong} were proved; of as many likely ones, {right}"
    )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
