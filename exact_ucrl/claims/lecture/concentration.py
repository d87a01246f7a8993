"""Step 1: the counts, the radius β, and the event that every set holds the truth."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from exact_ucrl.claims.claim import Claim, check
from exact_ucrl.claims.judging import COUNTEREXAMPLE, PROBABILITY, judge, judge_floats
from exact_ucrl.claims.lecture import formulas
from exact_ucrl.claims.lecture.instances import ANY_RUN
from exact_ucrl.claims.lecture.lines import by_line, scaled, step
from exact_ucrl.claims.lecture.replay import runs_of
from exact_ucrl.claims.setting import Setting, shown
from exact_ucrl.inequalities.findings import FINITE_RANGE, FLOAT_RANGE, RANDOM_SEARCH, Case, Finding
from exact_ucrl.inequalities.real import Undefined
from exact_ucrl.sets.widths import l1_radius

_LEMMA, _PLACE = "Step 1, the lemma", "Step 1, proof of the lemma"
_HALF, _QUARTER = Fraction(1, 2), Fraction(1, 4)


@check()
def successor_law(setting: Setting) -> Finding:
    """P(the first visit to state 0 leads to state 1 | state 0 is visited once)."""
    rows = ((_HALF, _HALF), (0, 1))
    paths = {(x, y): rows[0][x] * rows[x][y] for x, y in itertools.product((0, 1), repeat=2)}
    once = {path: chance for path, chance in paths.items() if path[0] != 0}
    left = sum(chance for path, chance in once.items() if path[0] == 1) / sum(once.values())
    where = {"S": 2, "A": 1, "H": 2, "given visits": 1}
    scope = "all paths of one episode; state 0 moves to 0 or 1 evenly, and 1 absorbs"
    return judge([(where, left, _HALF)], PROBABILITY, scope, equal=True)


@check()
def delta_size(setting: Setting) -> Finding:
    p, x = (_QUARTER, 1 - _QUARTER), (1, -1)
    where = {"P": [str(q) for q in p], "x": x}
    return judge(
        [(where, abs(x[0] - (p[0] * x[0] + p[1] * x[1])), 1)], COUNTEREXAMPLE, "the first outcome"
    )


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


@check(ANY_RUN)
def counts_add_up(setting: Setting, first_step: int = 0) -> Finding:
    def cases() -> Iterator[Case]:
        for name, run in runs_of(setting, "ucrl-extended"):
            visits = np.zeros((run["S"], run["A"]))
            for k in range(1, run["K"] + 1):
                yield {"model": name, "k": k}, run["N"](k), visits
                for h in range(first_step, run["H"]):
                    visits[run["state"](k, h), run["action"](k, h)] += 1

    return judge_floats(cases(), RANDOM_SEARCH, "runs of ucrl-extended", equal=True)


CLAIMS = (
    Claim(
        "iid-given-count",
        "given that a pair was visited u times, its successors are i.i.d. draws of its row",
        _PLACE,
        "The number of visits depends on the successors. If state 0 stays or leaves for good "
        "with probability ½ each, then one visit means that it surely left.",
        (successor_law,),
        documented="refuted",
        repair="do not condition on the count: bound the first u visits for every u at once",
        repair_checks=(by_line("ucrl", "l1-coverage"),),
        root="the proof conditions on the number of visits",
        written_proof="Lemma 1",
    ),
    step(
        "l1-duality",
        "‖p‖₁ = ⟨p, x⟩ for one of the 2^S vectors x in {±1}^S",
        _PLACE,
        "It is x = sign(p). The line has it for the expected less the actual moves in the first "
        "u visits to a pair: p = u·(P − P̂ᵤ).",
    ),
    step(
        "delta-mean-zero",
        "E[Δ | the past] = 0, where Δ = ⟨P, x⟩ − x(X)",
        _PLACE,
        "⟨P, x⟩ is the mean of x(X). Whether a step is one of the first u visits to a pair is "
        "known before its outcome.",
        mutants={"x depends on X": scaled("ucrl", "delta-mean-zero", 1)},
    ),
    Claim(
        "delta-abs-bound",
        "|Δ| ≤ 1",
        _PLACE,
        "x(X) is ±1, but its mean can be anywhere in [−1, 1], so |Δ| can come close to 2.",
        (delta_size,),
        {"a shorter interval": scaled("ucrl", "delta-azuma-range", 0.5)},
        documented="refuted",
        repair="Δ lies in an interval of length 2, which is what Hoeffding's inequality needs",
        repair_checks=(by_line("ucrl", "delta-azuma-range"),),
        root="the size of Δ is taken for half its range",
    ),
    step(
        "hoeffding-fixed-x",
        "P(Δ₁ + … + Δᵤ > u·β(u)) ≤ δ/(2^S·SA·u(u+1)), for each u and x",
        _PLACE,
        "Hoeffding's inequality for an interval of length 2, at the probability that the union "
        "bounds will need.",
        mutants={"half the radius": scaled("ucrl", "radius", 0.5)},
    ),
    step(
        "l1-fixed-u",
        "P(‖P̂ᵤ − P‖₁ > β(u)) ≤ δ/(SA·u(u+1)), for each u",
        _PLACE,
        "A union bound over the 2^S sign vectors.",
    ),
    step(
        "telescoping-weights",
        "1/(1·2) + … + 1/(u(u+1)) = 1 − 1/(u+1)",
        _PLACE,
        "So the weights δ/(u(u+1)) add up to δ.",
    ),
    step(
        "l1-all-u",
        "P(‖P̂ᵤ − P‖₁ > β(u) for some u ≤ HK) ≤ δ/(SA)",
        _PLACE,
        "The union bound over the counts, for one pair. Neither β nor δ/(SA) depends on K.",
        mutants={"half the probability": scaled("ucrl", "l1-all-u-total", 0.5)},
    ),
    Claim(
        "visit-counts",
        "Nₖ(s,a) = M₁ + … + Mₖ₋₁, where Mₖ counts the visits at h = 0..H−1",
        "UCRL, the counts; Step 2, the bound on (IV)",
        "The arguments take this as the definition of N, and the test compares it with an agent's "
        "counts. The lecture's Mₖ starts at h = 1, a slip that is the mutant here.",
        (counts_add_up,),
        {"Mₖ from h = 1": counts_add_up.but(first_step=1)},
    ),
    Claim(
        "beta-zero",
        "β(u) = 2√((S·log 2 + log(u(u+1)SA/δ))/(2u)) is defined on all counts",
        _LEMMA,
        "Every count is 0 in the first episode, where the formula takes log 0 and divides by 0.",
        (radius_defined,),
        {"β(0) = β(2)": library_radius.but(least=2)},
        documented="refuted",
        repair="β(0) = β(1)",
        repair_checks=(radius_defined.but(u=1), library_radius),
    ),
    step(
        "unvisited-covered",
        "‖0 − P*‖₁ = 1 ≤ β(1)",
        _LEMMA,
        "The proof covers u ≥ 1 only. Before any visit the estimate is the zero vector, and with "
        "β(0) = β(1) the set holds every distribution.",
    ),
    step(
        "l1-coverage",
        "P(P* is in Cₖ for all k) ≥ 1 − δ",
        _LEMMA,
        "The lemma itself, for any agent. The event is called E.",
    ),
)
