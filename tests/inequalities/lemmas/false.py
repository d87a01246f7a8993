"""Random false statements, and the prover with nothing to keep it from trying them."""

import math
from random import Random
from typing import Any
from unittest import mock

import numpy as np

from exact_ucrl.claims import Simplex, Vector
from exact_ucrl.formulas.branches import CannotTrace
from exact_ucrl.inequalities.lemma import Lemma
from exact_ucrl.inequalities.proving.clock import Clock, OutOfTime
from exact_ucrl.inequalities.proving.lengths import GoalWithTotals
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

    ways = ROUNDS[1], ROUNDS[5], ROUNDS[0], *ROUNDS[2:rounds]
    return all(any(closes(task, way) for way in ways) for task in tasks)


@mock.patch.object(Samples, "contradict", lambda *_: False)
def proved_for_every_length(statement: Statement, seconds: float) -> bool:
    """If the time runs out, a second attempt leaves all of it to induction."""

    def attempt(clock: Clock) -> bool:
        try:
            return proves_every_length(statement, clock)
        except (CannotTrace, OutOfTime):
            return False

    if attempt(clock := Clock(seconds)):
        return True
    with mock.patch.object(GoalWithTotals, "by_entries", lambda *_: False):
        return clock.left <= 0 and attempt(Clock(seconds))


_TERMS = ["x", "x * x", "x * y", "abs(x - y)", "a * x", "a * x * x", "a * a", "np.sqrt(a)", "1"]
_TERMS += ["a * abs(x - np.dot(p, u))", "(x if x > 0.5 else 0)", "a * np.exp(x)", "x / len(u)"]
_TOTALS = ["{0}", "{0}", "-{0}", "{0} ** 2", "-{0} ** 2", "abs({0})", "{0} * {1}", "{0} / len(u)"]
_TOTALS += ["np.sqrt(abs({0}))", "-np.log(1 + abs({0}))", "max({0}, {1})"]


def trial_of_lengths(number: int, seconds: float = 0.2) -> tuple[str, bool, bool]:
    """As `trial`, with a bound that is just below what some vectors of up to 9 entries reach."""
    random, generator = Random(number), np.random.default_rng(number)

    def total() -> str:
        reduction = random.choice(["sum", "sum", "sum", "max", "min"])
        return f"{reduction}({random.choice(_TERMS)} for a, x, y in zip(p, u, v))"

    text = " + ".join(random.choice(_TOTALS).format(total(), total()) for _ in range(2))
    side = eval(f"lambda p, u, v: {text}", {"np": np})
    lengths = generator.integers(1, 10, 200)
    points = ((generator.dirichlet([0.3] * n), *generator.beta(0.3, 0.3, (2, n))) for n in lengths)
    most = real(round(max(side(*point) for point in points) * 10**6)) / 10**6
    ranges = {"p": Simplex("n"), "u": Vector("n", 0, 1), "v": Vector("n", 0, 1)}
    false, likely = (
        proved_for_every_length(Lemma(side, most + step, ranges), seconds) for step in (-0.001, 0.5)
    )
    return f"{text} ≤ {most} − 0.001", false, likely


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
