"""Step 1, second half: the counts, the radius β, and the event that every set holds the truth."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from exact_ucrl.claims.claim import Claim, Untested, check, proof
from exact_ucrl.claims.lecture import formulas
from exact_ucrl.claims.lecture.runs import ANY_RUN, Traced, on_traces, repeated_runs, repeated_sizes
from exact_ucrl.claims.lecture.steps import (
    SIZE,
    UNIT,
)
from exact_ucrl.claims.setting import Setting, shown
from exact_ucrl.inequalities.findings import (
    COUNTEREXAMPLE,
    FINITE_RANGE,
    FLOAT_RANGE,
    PROBABILITY,
    Finding,
    judge,
    judge_floats,
    judge_runs,
)
from exact_ucrl.inequalities.real import Undefined
from exact_ucrl.inequalities.statement import Statement
from exact_ucrl.sets.widths import l1_radius, visited_radius

_PLACE = "Step 1, the lemma"


@check("S A delta")
def radius_defined(setting: Setting, u: int = 0) -> Finding:
    point = setting.point(S=2, A=2)
    where = {**shown(point), "u": u}
    try:
        radius = formulas.printed_radius(u, **point)
    except Undefined as error:
        return Finding(
            "refuted", COUNTEREXAMPLE, "one count", "rationals", 1, where=where, note=str(error)
        )
    return judge([(where, 0, radius)], FINITE_RANGE, "one count")


@check("S A delta")
def library_radius(setting: Setting, least: int = 1) -> Finding:
    """The library's β is the lecture's, with β(0) = β(1)."""
    point = setting.point(S=6, A=2)
    S, A, delta = point.values()
    cases = (
        (
            {**shown(point), "u": u},
            l1_radius(u, S, A, float(delta))
            / formulas.radius(max(u, least), S, A, delta).approximate(),
            1,
        )
        for u in (*range(50), 10**6, 10**15)
    )
    scope = "the library's radius over the formula's, u = 0..49, 10^6, 10^15"
    return judge_floats(cases, FLOAT_RANGE, scope, equal=True, tolerance=1e-13)


@proof("all S, A and δ")
def unvisited_covered(u: int = 1) -> Iterator[Statement]:
    yield Statement(
        1,
        lambda S, A, delta: formulas.radius(u, S, A, delta),
        {"S": SIZE, "A": SIZE, "delta": UNIT},
        lambda delta: delta > 0,
    )


@check("S A delta")
def first_crossing(setting: Setting, union: bool = True) -> Finding:
    """The chance that a fair coin's estimate ever leaves its ball: the walk, with an exit."""
    point = setting.point(S=2, A=1)
    S, A, delta = point.values()
    u = np.arange(1, min(5000 * setting.effort, 50_000) + 1)
    radii = l1_radius(u, S, A, float(delta))
    if not union:
        radii = np.sqrt(radii**2 - 2 * np.log(u * (u + 1.0)) / u)
    if S == 1 or radii.min() >= 1:
        raise Untested(f"no estimate can leave its ball at any u ≤ {u[-1]:,}", vacuous=True)
    inside, fewest, failure = np.ones(1), 0, 0.0  # inside[i]: `fewest` + i heads, and no exit yet
    for n, radius in zip(u.tolist(), radii.tolist(), strict=True):
        inside = np.convolve(inside, (0.5, 0.5))
        # The distance is |2·heads − n|/n, and the two tails are mirror images.
        if (leaving := math.ceil(n * (1 - radius) / 2) - fewest) > 0:
            failure += 2 * inside[:leaving].sum()
            inside, fewest = inside[leaving:-leaving], fewest + leaving
    case = (shown(point), failure, float(delta / (S * A)))
    scope = f"one row with two equally likely successors, first crossing at any u ≤ {u[-1]:,}"
    return judge_floats([case], PROBABILITY, scope, tolerance=0)


@check(ANY_RUN)
def coverage(setting: Setting, scale: float = 1.0) -> Finding:
    S, A, H, K, delta = repeated_sizes(setting)
    # The last set is built from K − 1 episodes, and a ball of radius 2 is the whole simplex.
    if S == 1 or formulas.radius(H * (K - 1), S, A, delta) * Fraction(scale) >= 2:
        raise Untested("every set of the run is the whole simplex", vacuous=True)
    runs = repeated_runs(setting, scale)
    failed = runs.totals["uncovered"] > 0
    return judge_runs(failed, float(delta), "runs of ucrl-extended", runs.label)


@check(ANY_RUN)
def counts_add_up(setting: Setting, first_step: int = 0) -> Finding:
    def sides(run: Traced) -> tuple:
        radius = visited_radius(run.counts_seen(first_step), *run.sizes[:2], run.delta, 1.0)
        return run.trace.radii, np.where(run.mdp.known[run.pairs], 0, radius)

    return on_traces(setting, sides, ("ucrl-extended",), equal=True)


CLAIMS = (
    Claim(
        "visit-counts",
        "Nₖ(s,a) = M₁ + … + Mₖ₋₁, where Mₖ counts the visits at h = 0..H−1",
        "UCRL, the counts; Step 2, the bound on (IV)",
        "The radius that the agent used at each step is compared with β of this count. The "
        "lecture's Mₖ starts at h = 1, a slip that is the mutant here.",
        (counts_add_up,),
        {"Mₖ from h = 1": counts_add_up.but(first_step=1)},
    ),
    Claim(
        "beta-zero",
        "β(u) = 2√((S·log 2 + log(u(u+1)SA/δ))/(2u)) is defined on all counts",
        _PLACE,
        "Every count is 0 in the first episode, where the formula takes log 0 and divides by 0.",
        (radius_defined,),
        {"β(0) = β(2)": library_radius.but(least=2)},
        documented="refuted",
        repair="β(0) = β(1)",
        repair_checks=(radius_defined.but(u=1), library_radius),
    ),
    Claim(
        "unvisited-covered",
        "‖0 − P*‖₁ = 1 ≤ β(1)",
        _PLACE,
        "The proof covers u ≥ 1 only. Before any visit the estimate is the zero vector, and with "
        "β(0) = β(1) the set holds every distribution.",
        (unvisited_covered,),
        {"β(20) for β(1)": unvisited_covered.but(u=20)},
    ),
    Claim(
        "l1-all-u",
        "P(‖P̂ᵤ − P‖₁ > β(u) for some u ≥ 1) ≤ δ/(SA)",
        "Step 1, proof of the lemma",
        "The union bound over all u, for one pair. The law of the running count is carried "
        "forward step by step, and the mass that leaves the ball is added up.",
        (first_crossing,),
        {"no u(u+1)": first_crossing.but(union=False)},
        written_proof="Lemma 1",
    ),
    Claim(
        "l1-coverage",
        "P(P* is in Cₖ for all k) ≥ 1 − δ",
        _PLACE,
        "The lemma itself, with the counts that a learning agent makes.",
        (coverage,),
        {"β/3": coverage.but(scale=1 / 3)},
        written_proof="Lemma 1",
    ),
)
