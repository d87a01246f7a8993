"""Each entry of the table gives what the library gives, and the manual lists them all."""

import contextlib
import math
import random
import statistics
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from exact_ucrl.formulas.elementary import FUNCTIONS
from exact_ucrl.formulas.reading import Reading
from exact_ucrl.formulas.table import TABLE
from exact_ucrl.inequalities.real import Exact, Real

V, M = [2.5, -0.75, 0.5], [[1.0, 2.5, -3.0], [0.25, 0.0, 7.0]]
NAMES = sorted(FUNCTIONS)
OF_A_VECTOR = "sign rint trunc cbrt cumsum cumprod diff sort flip copy"
OF_A_MATRIX = "all any mean prod ptp std var transpose ravel ones_like"
ALONG_AN_AXIS = "all argmax argmin cumsum max mean min sort sum var linalg.norm"

CALLS = [
    *(f"np.{x}(2.5)" for x in NAMES if getattr(getattr(np, x, None), "nin", 0) == 1),
    *(f"np.{x}(V, 2)" for x in NAMES if getattr(getattr(np, x, None), "nin", 0) == 2),
    *(f"np.{x}(V)" for x in OF_A_VECTOR.split()),
    *(f"np.{x}(M)" for x in OF_A_MATRIX.split()),
    *(f"np.{x}(M, axis=1)" for x in ALONG_AN_AXIS.split()),
    *(f"np.{x}(V, V)" for x in ["dot", "inner", "outer", "matmul", "append"]),
    *(f"math.{x}(2.5)" for x in NAMES if hasattr(math, x) and x not in ("hypot", "remainder")),
    "(m := np.array(V) > 0) + m + (m * ~m | m) * 2 + m @ m + m.mean() + np.where(m, m, 3)",
    "np.zeros_like(V) + np.full_like(V, 0.5, float) + np.full((2, 3), V).max(0)[np.argmax(V)]",
    "np.einsum('ij,j->i', M, V) + np.sum(M, 1, keepdims=True) + np.std(V, ddof=1)",
    "np.linalg.norm(V, 1) + np.linalg.norm(V, np.inf) + np.average(V, weights=[1, 2, 3])",
    "np.concatenate([V, np.roll(V, 1)]) + np.reshape([V, V], 6)",
    "np.where(np.array(V) > 0, np.log(V), np.clip(V, 0, 1)) + np.array(V).astype(int)",
    "np.eye(3)[1] + np.full(3, 2) + np.linspace(0, 1, 3) + np.arange(1, 7, 2)",
    "np.array(M).T[np.array(V) > 0][:, ::-1] @ [1, 2]",
    "special.rel_entr([0, 2], 3) + special.xlogy([0, 2], 3) + special.entr([0, 2])",
    "special.logsumexp(V) + special.expit(-3) + statistics.mean(V) + math.hypot(*V)",
    "int(range(3) == range(0, 3)) + 2 * int(range(3) == range(4))",
    "round(2.5) + round(3.5) + round(2.567, 2) + int(-2.5) + -7 // 2 + -7 % 3 + math.log(9, 2)",
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("call", CALLS)
def test_an_entry_agrees_with_the_library(call):
    scope = {"np": np, "math": math, "special": special, "statistics": statistics, "V": V, "M": M}
    function = eval(f"lambda: list(np.ravel(np.array({call}, float)))", scope)
    with Exact():
        exact = Reading(lambda value, name: Real.of(value)).call(function, "", {})
    assert [x.approximate() for x in exact] == pytest.approx(function(), rel=1e-13)


ATOMS = ["x", "n", "0.5", "(x > 1)", "(np.abs(x) > 1)", "np.array([x, 1, n])", "np.arange(3)"]
ATOMS += ["(np.array([x, 1, n]) > 1)"]
SHAPES = [f"({{}} {symbol} {{}})" for symbol in "+-*/>&|"] + ["(~{})", "np.where({}, {}, {})"]
SHAPES += [f"np.{name}({{}})" for name in ("sum", "max", "mean", "sqrt", "cumsum", "ones_like")]
SHAPES += ["np.maximum({}, {})", "np.dot({}, {})", "np.array({}, int)"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_booleans_integers_and_floats_mix_as_in_numpy_or_are_refused():
    generator, agreed = random.Random(0), 0

    def expression(depth):
        parts = (expression(generator.randrange(depth)) for _ in range(3))
        return generator.choice(SHAPES).format(*parts) if depth else generator.choice(ATOMS)

    for _ in range(400):
        function = eval(f"lambda x, n: np.sum(1.0 * {(text := expression(3))})", {"np": np})
        point, exact = {"x": Real.of(1.5), "n": Real.of(2)}, None
        with contextlib.suppress(ValueError, TypeError), Exact():
            exact = Real.of(Reading(lambda value, name: Real.of(value)).call(function, "", point))
        if exact is not None:
            assert exact.approximate() == pytest.approx(function(1.5, 2)), text
            agreed += 1
    assert agreed > 200


def test_the_manual_names_every_entry():
    page = (Path(__file__).parents[2] / "docs/reference/formulas.md").read_text("utf-8")
    words = set(page.replace("`", " ").replace(".", " ").split())
    listed = words | {"absolute", "amax", "amin"}
    assert [name for entries in TABLE.values() for name in entries if name not in listed] == []
