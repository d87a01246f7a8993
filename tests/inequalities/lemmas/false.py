"""Random false statements, and the prover with nothing to keep it from trying them."""

import math
from random import Random
from typing import Any
from unittest import mock

import numpy as np

from exact_ucrl.inequalities.lemma import Lemma
from exact_ucrl.inequalities.proving.clock import Clock, OutOfTime
from exact_ucrl.inequalities.proving.paths import CannotTrace
from exact_ucrl.inequalities.proving.prover import ROUNDS, Prover, proves_every_length
from exact_ucrl.inequalities.proving.samples import Samples
from exact_ucrl.inequalities.real import real
from exact_ucrl.inequalities.statement import Statement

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
def proved(statement: Statement, seconds: float, rounds: int = 5) -> bool:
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

    ways = ROUNDS[1], ROUNDS[0], *ROUNDS[2:rounds]
    return all(any(closes(task, way) for way in ways) for task in tasks)


@mock.patch.object(Samples, "contradict", lambda *_: False)
def proved_for_every_length(statement: Statement, seconds: float) -> bool:
    try:
        return proves_every_length(statement, Clock(seconds))
    except (CannotTrace, OutOfTime):
        return False


@np.errstate(all="ignore")
def trial(number: int, seconds: float = 0.2, rounds: int = 5) -> tuple[str, bool, bool] | None:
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
            Lemma(real(round((least + step) * 10**8)) / 10**8, side, ranges, allowed),
            seconds,
            rounds,
        )
        for step in (margin, -0.05)
    )
    return f"{least} + {margin} ≤ {text} on {ranges} given {given}", false, likely
