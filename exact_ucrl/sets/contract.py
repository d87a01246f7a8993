"""The contract of a confidence set, as checks that ours and a user's pass alike."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.kernels import back_up_rows, callable_from_python, padded
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.core.rows import as_dense
from exact_ucrl.sets.base import ConfidenceSet, UnknownMethod, require_set
from exact_ucrl.sets.step import SIGNS, kernel_for, optimistic_step

_GREEDY_TOLERANCE = 1e-12  # like every tolerance here, relative to the span of the values
_MASS_TOLERANCE = 1e-12
_BEYOND = 1e-3  # the mass by which `contains` is shown a distribution that beats the optimum
_RADII = [0, 1e-9, 0.01, 0.1, 0.3, 0.7, 1.5, 2, 1e9]
_SCALES_AND_SHIFTS = [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6), (-3, -7), (0, 5)]


class BrokenSet(AssertionError):
    """A set failed the check whose name is `check`."""

    def __init__(self, check: str, message: str) -> None:
        super().__init__(f"{check}: {message}")
        self.check = check


@dataclass(frozen=True)
class SetCheck:
    """What `check_set` tried without finding a fault. It is a sample, and proves nothing."""

    methods: tuple[str, ...]
    sets: int
    steps: int

    def __str__(self) -> str:
        alone = " A single method has no other to agree with." if len(self.methods) < 2 else ""
        sets = "1 set" if self.sets == 1 else f"{self.sets} sets"
        return f"No fault in {self.steps:,} steps over {sets}, by {', '.join(self.methods)}.{alone}"


def check_set(
    confidence: ConfidenceSet | Callable[..., ConfidenceSet],
    *same: ConfidenceSet,
    values: ArrayLike | None = None,
    seed: int = 0,
) -> SetCheck:
    """Try a set on awkward values, in both senses, and raise an `AssertionError` at a fault.

    The error names the check that failed, the row, and the values that show it:

    - "solves": each method that the set has gives an answer.
    - "feasible": each answer is a distribution that the set `contains`.
    - "attained": that distribution is worth the value that came with it.
    - "agree": all methods, and all the sets given, find the same value.
    - "optimal": the set `contains` no distribution found that is better than the optimum.
    - "reusable": one kernel gives the same for a range of rows, and after other values.
    - "stages": a staged set's `.stage(h)` is its step h.
    - "scales": with half the mass the constraints give half the optimum, as occupancies need.

    Parameters
    ----------
    confidence
        A small set, or a function or class `make(estimate, radius)`. That is called with awkward
        rows and a radius for each, dense and then sparse.
    *same
        The same set in other forms, such as its sparse copy.
    values
        Vectors of values to use in place of the awkward ones, with the states on the last axis.
    seed
        The seed of the awkward rows and values.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> print(eu.check_set(eu.L1Set([0.5, 0.25, 0.25], 0.5)))
    No fault in 72 steps over 1 set, by exact, greedy, lp.
    """
    generator = np.random.default_rng(validation.whole(seed, "seed", 0))
    groups = _made(confidence, generator) if callable(confidence) else [[confidence, *same]]
    methods: dict[str, None] = {}
    count = steps = 0
    for group in groups:
        for member in group:
            require_set(member)
            if (member.count, member.states) != (group[0].count, group[0].states):
                raise InputError(f"{member} has other rows than {group[0]}")
        states = group[0].states
        vectors = _awkward_values(generator, states) if values is None else _given(values, states)
        for vector in vectors:
            for sense in SIGNS:
                used = _check_step(group, vector, sense)
                methods, steps = methods | dict.fromkeys(used), steps + len(used)
        for member in group:
            _check_kernel(member, vectors)
            _check_stages(member, vectors[0])
        _check_scaling(group[0], vectors[0])
        count += len(group)
    return SetCheck(tuple(methods), count, steps)


def _made(
    make: Callable[..., ConfidenceSet], generator: np.random.Generator
) -> Iterator[list[ConfidenceSet]]:
    """Dense rows, rows with zeros and rows with one successor, more of them than fill one block."""
    from scipy import sparse

    for states, rows in (1, 2), (2, 3), (7, 19):
        weights = generator.dirichlet(np.ones(states), rows)
        weights *= generator.random((rows, states)) < generator.choice([0, 0.4, 1, 1], (rows, 1))
        weights[np.arange(rows), generator.integers(states, size=rows)] += 0.25
        estimate = weights / weights.sum(axis=1, keepdims=True)
        radius = np.resize(generator.permutation(_RADII), rows)
        yield [make(estimate, radius), make(sparse.csr_array(estimate), radius)]


def _awkward_values(generator: np.random.Generator, states: int) -> list[FloatArray]:
    """Distinct and tied values, under every scale and shift."""
    return [
        base * scale + shift
        for scale, shift in _SCALES_AND_SHIFTS
        for base in (generator.random(states), generator.integers(3, size=states) / 2)
    ]


def _given(values: ArrayLike, states: int) -> list[FloatArray]:
    table = validation.finite(values, "values")
    if table.shape[-1:] != (states,) or not table.size:
        raise InputError(f"values has shape {table.shape}, not one or more vectors of {states}")
    return list(table.reshape(-1, states))


def _require(check: str, wrong: ArrayLike, where: str, text: str, *columns: NDArray[Any]) -> None:
    """Raise for the first wrong row, with its entry of each column filled into `text`."""
    for row in np.flatnonzero(wrong)[:1].tolist():
        found = text.format(*(np.asarray(column[row]).tolist() for column in columns))
        raise BrokenSet(check, f"in row {row}, {found} ({where})")


def _tolerance(confidence: ConfidenceSet, method: str) -> float:
    return {"exact": 0, "greedy": _GREEDY_TOLERANCE, "lp": 2 * confidence.lp_tolerance}[method]


def _answer(
    confidence: ConfidenceSet, values: FloatArray, method: str, sense: str
) -> tuple[Any, FloatArray, str]:
    """One method's values and distributions, once they are feasible and attained."""
    form = "sparse" if confidence.sparse else "dense"
    where = f"{form} {confidence}, method={method!r}, sense={sense!r}, values={values.tolist()}"
    try:
        step = optimistic_step(confidence, values, method, sense)
        value, given = np.ravel(step.value), as_dense(step.distribution)
    except SolverError as error:
        raise BrokenSet("solves", f"{error} ({where})") from error
    p = given.astype(np.float64)
    outside = ~confidence.contains(p, _MASS_TOLERANCE).ravel()
    _require("feasible", outside, where, "{} is not in the set", p)
    if method == "exact":
        worth = given @ validation.rationals(values)
        wrong = (worth != value) | (given.sum(axis=1) != 1)
    else:
        worth = p @ (values - values.min()) + values.min()
        wrong = ~(np.abs(worth - value) <= _allowed(_tolerance(confidence, method), values))
    text = "the value is {}, but its distribution is worth {}"
    _require("attained", wrong, where, text, value, worth)
    return value, p, where


def _allowed(tolerance: float, values: FloatArray) -> float:
    return float(tolerance * np.ptp(values) + 4 * np.spacing(np.abs(values).max()))


def _check_step(group: list[ConfidenceSet], values: FloatArray, sense: str) -> list[str]:
    """Check every method on every form of a set. Return the methods that ran."""
    answers = []
    for confidence in group:
        for method in ("exact", "greedy", "lp"):
            with contextlib.suppress(UnknownMethod):
                found = _answer(confidence, values, method, sense)
                answers.append((method, _tolerance(confidence, method), *found))
    first, first_tolerance, expected, p, where = answers[0]
    for _, tolerance, value, _, place in answers[1:]:
        both = tolerance + first_tolerance
        wrong = np.abs(value - expected) > (_allowed(both, values) if both else 0)
        text = f"the value is {{}}, but {{}} by {first!r}"
        _require("agree", wrong, place, text, value.astype(float), expected.astype(float))

    # A step from the optimum towards the best state is worth more, and so must leave the set.
    worth = SIGNS[sense] * values
    worth = (worth - worth.min()) / (np.ptp(worth) or 1)
    beyond = (1 - _BEYOND) * p + _BEYOND * (np.arange(len(worth)) == worth.argmax())
    gains = (beyond - p) @ worth > 100 * group[0].lp_tolerance
    gains &= group[0]._by_row(group[0].available)
    for confidence in group:
        inside = gains & confidence.contains(beyond, _MASS_TOLERANCE).ravel()
        text = "the set contains {}, which is better than the optimum"
        _require("optimal", inside, where, text, beyond)
    return [method for method, *_ in answers]


def _check_kernel(confidence: ConfidenceSet, vectors: list[FloatArray]) -> None:
    """Planners keep one kernel for all steps, and threads and staged plans ask for some rows."""
    try:
        kernel = callable_from_python(kernel_for(confidence, "greedy"), confidence.entries)
    except UnknownMethod:
        return
    count = confidence.count
    for turn, values in enumerate(vectors):
        first, out = (count - 1) * (turn % 2), np.full(padded(count), np.nan)
        low = back_up_rows(kernel, values, 1, np.empty_like(values), out, first, count)
        fresh = np.ravel(optimistic_step(confidence, values).value)
        wrong = ~(np.abs(out[:count] + low - fresh) <= _allowed(_GREEDY_TOLERANCE, values))
        wrong[:first] = False
        where = f"{confidence}, rows from {first} on, call {turn + 1}, values={values.tolist()}"
        _require("reusable", wrong, where, "a kernel in use differs from a fresh one")


def _check_stages(confidence: ConfidenceSet, values: FloatArray) -> None:
    if confidence.staged:
        whole = np.ravel(optimistic_step(confidence, values, "lp").value)
        stages = map(confidence.stage, range(confidence.shape[0]))
        parts = np.ravel([optimistic_step(stage, values, "lp").value for stage in stages])
        wrong = np.abs(parts - whole) > _allowed(4 * confidence.lp_tolerance, values)
        where = f"{confidence}, values={values.tolist()}"
        _require("stages", wrong, where, "the value is {}, but {} in its stage", whole, parts)


def _check_scaling(confidence: ConfidenceSet, values: FloatArray) -> None:
    import cvxpy as cp

    from exact_ucrl.sets.lp import solve

    values = (values - values.min()) / (np.ptp(values) or 1)
    rows = np.arange(min(confidence.count, 32))
    x, mass = cp.Variable((len(rows), len(values)), nonneg=True), np.full((len(rows), 1), 0.5)
    inside = confidence.constraints(x, mass, *confidence.parameters(rows))
    problem = cp.Problem(cp.Maximize(cp.sum(x @ values)), [cp.sum(x, axis=1) == 0.5, *inside])
    where = f"{confidence}, values={values.tolist()}"
    if not (solve(problem, confidence._lp_fallback) or solve(problem, None)):
        if problem.status == cp.INFEASIBLE:
            raise BrokenSet("scales", f"with half the mass nothing fits ({where})")
        return  # the solver's failure says nothing of the set
    half, whole = x.value @ values, np.ravel(optimistic_step(confidence, values, "lp").value)[rows]
    wrong = np.abs(2 * half - whole) > 0.02  # this answer is unchecked, and rough for cones
    text = "half the mass is worth {}, and all of it {}"
    _require("scales", wrong, where, text, half, whole)
