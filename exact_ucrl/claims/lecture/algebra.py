"""The algebraic lemma, and the steps that apply it to the visit counts of one pair."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from exact_ucrl.claims.claim import Claim, check, proof
from exact_ucrl.claims.lecture.formulas import inverse_root
from exact_ucrl.claims.lecture.steps import (
    NONNEGATIVE,
    REAL,
    SIZE,
)
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import COUNTEREXAMPLE, Finding, judge
from exact_ucrl.inequalities.functions import sqrt
from exact_ucrl.inequalities.inequality import check_inequality
from exact_ucrl.inequalities.statement import Statement

_LEMMA = "Step 2, the algebraic lemma"
_TERM_IV = "Step 2, the bound on (IV)"

_BY_EPISODES = "all sizes, by induction on the episodes"
_VISITS = {"H": SIZE, "T": NONNEGATIVE, "M": NONNEGATIVE}
"""A pair has had T visits, and gets M ≤ H more in this episode."""


def _integral(t: Any) -> Any:
    """Of 1/√(1∨x), from 0 to t."""
    return t if t <= 1 else 2 * sqrt(t) - 1


def _past_horizon(M: Any, T: Any, H: Any) -> Any:
    """The term M·1(T > H)/√(T − H)."""
    return M / sqrt(T - H) if T > H else 0


@check()
def inverse_root_tangent(setting: Setting) -> Finding:
    return check_inequality(
        lambda A, x: 1 / sqrt(A + x), lambda A, x: 1 / sqrt(A) - x / (2 * A**1.5), {"A": 1, "x": 1}
    )


@proof("all A > 0 and x > −A")
def root_tangent(divisor: int = 2) -> Iterator[Statement]:
    yield Statement(
        lambda A, x: sqrt(A + x),
        lambda A, x: sqrt(A) + x / (divisor * sqrt(A)),
        {"A": NONNEGATIVE, "x": REAL},
        lambda A, x: A > 0 and A + x > 0,
    )


@proof("all lengths and all real terms, by induction on the terms")
def sum_lemma(factor: float = 2) -> Iterator[Statement]:
    yield Statement(
        lambda T, m: _integral(T) + m * inverse_root(T + m),
        lambda T, m: _integral(T + m),
        {"T": REAL, "m": REAL},
    )
    yield Statement(lambda T: _integral(T), lambda T: factor * sqrt(T), {"T": NONNEGATIVE})


@proof("all sizes, term by term")
def shift_denominator(less: int = 0) -> Iterator[Statement]:
    yield Statement(
        lambda M, T: M * inverse_root(T),
        lambda M, T, H: M * inverse_root(T + M - (H - less)),
        _VISITS,
        lambda M, H: M <= H,
    )


@proof(_BY_EPISODES)
def shift_split(less: int = 0) -> Iterator[Statement]:
    """The left side is ahead of the right one's sum by at most min(T, H)."""
    yield Statement(
        lambda M, T, H: min(T, H) + M * inverse_root(T + M - H),
        lambda M, T, H: _past_horizon(M, T + M, H) + min(T + M, H),
        _VISITS,
    )
    yield Statement(lambda T, H: min(T, H), lambda H: H - less, _VISITS)


@check()
def lemma_after_shift(setting: Setting) -> Finding:
    """The printed step is about the sum over all pairs, so the other pair's visits count too."""
    H, visits = 16, ((1, 16), (15, 0))
    left = sum(
        _past_horizon(m, T, H) for M in visits for m, T in zip(M, accumulate(M), strict=True)
    )
    where = {"S": 1, "A": 2, "H": H, "K": 2, "M": visits}
    case = (where, left, sum(2 * sqrt(sum(M)) for M in visits))
    return judge([case], COUNTEREXAMPLE, "two pairs that share two episodes")


@proof(_BY_EPISODES)
def count_sum(horizons: int = 1) -> Iterator[Statement]:
    """After T visits the sum is at most H + the integral up to T − H, which is 0 at T = 0."""
    yield Statement(
        lambda M, T, H: H + _integral(T - H) + M * inverse_root(T),
        lambda M, T, H: H + _integral(T + M - H),
        _VISITS,
        lambda M, H: M <= H,
    )
    yield Statement(
        lambda T, H: H + _integral(T - H), lambda T, H: 2 * sqrt(T) + horizons * H, _VISITS
    )


@proof("all sizes, by induction on the pairs")
def jensen(power: int = 1) -> Iterator[Statement]:
    """n pairs have T visits in all, and one more has N."""
    yield Statement(
        lambda n, T, N: sqrt(n**power * T) + sqrt(N),
        lambda n, T, N: sqrt((n + 1) ** power * (T + N)),
        {"n": NONNEGATIVE, "T": NONNEGATIVE, "N": NONNEGATIVE},
    )


CLAIMS = (
    Claim(
        "inv-sqrt-concave",
        "f(x) = 1/√x is concave, so f(A+x) ≤ f(A) + x·f′(A)",
        _LEMMA,
        "1/√x is convex and lies above its tangents. The next line of the proof is about √x.",
        (inverse_root_tangent,),
        documented="refuted",
        repair="f(x) = √x",
        repair_checks=(root_tangent,),
    ),
    Claim(
        "sqrt-tangent",
        "√(A+x) ≤ √A + x/(2√A) for A > 0, A + x > 0",
        _LEMMA,
        "The square root is concave, so it lies below its tangent at A. Equality is at x = 0.",
        (root_tangent,),
        {"x/(3√A)": root_tangent.but(divisor=3), "x/√A": root_tangent.but(divisor=1)},
    ),
    Claim(
        "sum-lemma",
        "Σₖ mₖ/√(1∨(m₁+…+mₖ)) ≤ 2√(m₁+…+m_K)",
        _LEMMA,
        "Each term is at most the integral of 1/√(1∨t) between two partial sums. That is also "
        "true of negative and fractional terms, and only the last partial sum must be ≥ 0.",
        (sum_lemma,),
        {"1 for 2": sum_lemma.but(factor=1), "1.9 for 2": sum_lemma.but(factor=1.9)},
    ),
    Claim(
        "shift-denominator",
        "Σₖ Mₖ/√(1∨(M₁+…+Mₖ₋₁)) ≤ Σₖ Mₖ/√(1∨(M₁+…+Mₖ−H))",
        _TERM_IV,
        "An episode visits a pair at most H times, so the count before it is at least the count "
        "after it, less H.",
        (shift_denominator,),
        {"a shift of H − 1": shift_denominator.but(less=1)},
    ),
    Claim(
        "shift-split",
        "Σₖ Mₖ/√(1∨(Tₖ−H)) ≤ Σₖ Mₖ·1(Tₖ>H)/√(Tₖ−H) + H, where Tₖ = M₁+…+Mₖ",
        _TERM_IV,
        "The episodes with Tₖ ≤ H have denominator 1 and at most H visits between them.",
        (shift_split,),
        {"H − 1 for the added H": shift_split.but(less=1)},
    ),
    Claim(
        "shift-apply-lemma",
        "summed over the pairs, Σₖ Mₖ·1(Tₖ>H)/√(Tₖ−H) ≤ 2√T_K, where Tₖ = M₁+…+Mₖ",
        _TERM_IV,
        "The lemma needs each denominator to be the sum of the numerators so far. In the episode "
        "that takes Tₖ past H, the numerator can be H while the denominator is 1.",
        (lemma_after_shift,),
        documented="refuted",
        repair="count-sum: bound the sum visit by visit, by 2√T + H",
        repair_checks=(count_sum,),
        root="the algebraic lemma is applied to shifted denominators",
    ),
    Claim(
        "count-sum",
        "Σₖ Mₖ/√(1∨(M₁+…+Mₖ₋₁)) ≤ 2√(M₁+…+M_K) + H",
        _TERM_IV,
        "The n-th visit to a pair sees a count of at least n − H. The first H visits add at most "
        "1 each, and the rest at most Σ 1/√n.",
        (count_sum,),
        {"no added H": count_sum.but(horizons=0)},
    ),
    Claim(
        "jensen",
        "Σ √N(s,a) ≤ √(SA·Σ N(s,a))",
        _TERM_IV,
        "The square root is concave. Equality is at equal counts; SA is the length of N.",
        (jensen,),
        {"no factor SA": jensen.but(power=0)},
    ),
)
