"""Step 2, term (IV): the algebraic lemma, the sum of the radii, and the constant c."""

from __future__ import annotations

from itertools import accumulate

from exact_ucrl.claims.claim import Claim, check, require_small
from exact_ucrl.claims.judging import COUNTEREXAMPLE, judge
from exact_ucrl.claims.lecture import formulas
from exact_ucrl.claims.lecture.formulas import PRINTED, REPAIRED, TIE
from exact_ucrl.claims.lecture.lines import by_line, scaled, step
from exact_ucrl.claims.setting import Setting, shown
from exact_ucrl.inequalities.findings import FINITE_RANGE, Finding
from exact_ucrl.inequalities.functions import sqrt
from exact_ucrl.inequalities.inequality import check_inequality

_LEMMA = "Step 2, the algebraic lemma"
_PLACE = "Step 2, the bound on (IV)"
_ROOT = "the constant c has lost a factor 2"
_REPAIR = "c′ = √(2S·log 2 + 2·log(HK(HK+1)SA/δ)) for c"


@check()
def inverse_root_tangent(setting: Setting) -> Finding:
    return check_inequality(
        lambda A, x: 1 / sqrt(A + x), lambda A, x: 1 / sqrt(A) - x / (2 * A**1.5), {"A": 1, "x": 1}
    )


@check()
def lemma_after_shift(setting: Setting) -> Finding:
    """The printed step is about the sum over all pairs, so the other pair's visits count too."""
    H, visits = 16, ((1, 16), (15, 0))
    episodes = (pair for M in visits for pair in zip(M, accumulate(M), strict=True))
    left = sum(m / sqrt(T - H) for m, T in episodes if T > H)
    where = {"S": 1, "A": 2, "H": H, "K": 2, "M": visits}
    case = (where, left, sum(2 * sqrt(sum(M)) for M in visits))
    return judge([case], COUNTEREXAMPLE, "two pairs that share two episodes")


@check()
def smallest_radius_case(setting: Setting) -> Finding:
    point = setting.point(S=1, A=1, H=1, K=2)
    S, A, H, K, delta = point.values()
    sides = formulas.radius(1, S, A, delta), formulas.constant(S, A, H, K, delta, PRINTED)
    return judge([({**shown(point), "u": 1}, *sides)], COUNTEREXAMPLE, "one point")


@check("S A H K delta")
def radius_at_every_count(setting: Setting, weight: float = PRINTED) -> Finding:
    """The ratio of the sides grows with u, so the search ends at the first count that fails."""
    point = setting.point(S=6, A=2, H=20, K=1000)
    S, A, H, K, delta = point.values()
    c = formulas.constant(S, A, H, K, delta, weight)
    return check_inequality(
        lambda u: formulas.radius(u, S, A, delta),
        lambda u: c * formulas.inverse_root(u),
        {**point, "u": range(H * K + 1)},
        cases=200 * setting.effort,
        seed=setting.seed,
    )


@check("S A H K delta")
def pairs_in_turn(setting: Setting, K: int, total: bool, weight: float = PRINTED) -> Finding:
    """Σβ when each episode stays on one pair and the pairs take turns."""
    point = setting.point(S=1, A=1, H=1, K=K)
    S, A, H, K, delta = point.values()
    rounds, extra = divmod(K, S * A)
    require_small("the number of episodes for each pair", rounds, 10_000)
    visits = {j * H: H * (S * A if j < rounds else extra) for j in range(rounds + 1)}
    radii = sum(n * formulas.radius(count, S, A, delta) for count, n in visits.items())
    roots = (
        formulas.width(S, A, H, K)
        if total
        else sum(n * formulas.inverse_root(count) for count, n in visits.items())
    )
    case = (shown(point), radii, formulas.constant(S, A, H, K, delta, weight) * roots)
    scope = "each episode stays on one pair, and the pairs take turns"
    return judge(
        [case], COUNTEREXAMPLE if weight == PRINTED else FINITE_RANGE, scope, tolerance=TIE
    )


_SUM = pairs_in_turn.but(K=8, total=False)
_TOTAL = pairs_in_turn.but(K=30, total=True)


CLAIMS = (
    Claim(
        "inv-sqrt-concave",
        "f(x) = 1/√x is concave, so f(A+x) ≤ f(A) + x·f′(A)",
        _LEMMA,
        "1/√x is convex and lies above its tangents. The next line of the proof is about √x.",
        (inverse_root_tangent,),
        documented="refuted",
        repair="f(x) = √x",
        repair_checks=(by_line("ucrl", "sqrt-tangent"),),
    ),
    step(
        "sqrt-tangent",
        "√(A+x) ≤ √A + x/(2√A) for A > 0, A + x ≥ 0",
        _LEMMA,
        "The square root is concave, so it lies below its tangent at A. Equality is at x = 0.",
        mutants={"0.99 of the right side": scaled("ucrl", "sqrt-tangent", 0.99)},
    ),
    step(
        "sum-lemma",
        "Σₖ mₖ/√(1∨(m₁+…+mₖ)) ≤ 2√(m₁+…+m_K)",
        _LEMMA,
        "Each term is at most the integral of 1/√(1∨t) between two partial sums. That is also "
        "true of negative and fractional terms, and only the last partial sum must be ≥ 0.",
        "lecture",
        mutants={"1.9 for 2": scaled("lecture", "sum-lemma-end", 0.95)},
    ),
    step(
        "shift-denominator",
        "Σₖ Mₖ/√(1∨(M₁+…+Mₖ₋₁)) ≤ Σₖ Mₖ/√(1∨(M₁+…+Mₖ−H))",
        _PLACE,
        "An episode visits a pair at most H times, so the count before it is at least the count "
        "after it, less H.",
        "lecture",
    ),
    step(
        "shift-split",
        "Σₖ Mₖ/√(1∨(Tₖ−H)) ≤ Σₖ Mₖ·1(Tₖ>H)/√(Tₖ−H) + H, where Tₖ = M₁+…+Mₖ",
        _PLACE,
        "The episodes with Tₖ ≤ H have denominator 1 and at most H visits between them.",
        "lecture",
    ),
    Claim(
        "shift-apply-lemma",
        "summed over the pairs, Σₖ Mₖ·1(Tₖ>H)/√(Tₖ−H) ≤ 2√T_K, where Tₖ = M₁+…+Mₖ",
        _PLACE,
        "The lemma needs each denominator to be the sum of the numerators so far. In the episode "
        "that takes Tₖ past H, the numerator can be H while the denominator is 1.",
        (lemma_after_shift,),
        documented="refuted",
        repair="count-sum: bound the sum visit by visit, by 2√T + H",
        repair_checks=(by_line("ucrl", "count-sum"),),
        root="the algebraic lemma is applied to shifted denominators",
    ),
    step(
        "count-sum",
        "Σₖ Mₖ/√(1∨(M₁+…+Mₖ₋₁)) ≤ 2√(M₁+…+M_K) + H",
        _PLACE,
        "The n-th visit to a pair sees a count of at least n − H. The first H visits add at most "
        "1 each, and the rest at most Σ 1/√n.",
    ),
    step(
        "jensen",
        "Σ √N(s,a) ≤ √(SAHK), where the SA counts N add up to HK",
        _PLACE,
        "The square root is concave. Equality is at equal counts.",
        mutants={"0.99 of the right side": scaled("ucrl", "jensen", 0.99)},
    ),
    Claim(
        "beta-le-c",
        "β(u) ≤ c/√(1∨u) for u ≤ HK, where c = √(2S·log 2 + log(HK(HK+1)SA/δ))",
        _PLACE,
        "This is the printed sum of beta-sum, term by term. u·β(u)² is "
        "2S·log 2 + 2·log(u(u+1)SA/δ), and c has lost the factor 2 of the logarithm.",
        (smallest_radius_case, radius_at_every_count),
        {"0.99·c′": scaled("ucrl", "beta-le-c", 0.99)},
        documented="refuted",
        root=_ROOT,
        printed=False,
        repair=_REPAIR,
        repair_checks=(
            by_line("ucrl", "beta-le-c"),
            radius_at_every_count.but(weight=REPAIRED).extra,
        ),
    ),
    Claim(
        "beta-sum",
        "Σₖ Σₕ β(Nₖ) ≤ c·Σₖ Σₕ 1/√(1∨Nₖ)",
        _PLACE,
        "The sum of beta-le-c over all steps. Small counts have room to spare, but not enough.",
        (_SUM,),
        documented="refuted",
        root=_ROOT,
        repair=_REPAIR,
        repair_checks=(by_line("lecture", "beta-sum"), _SUM.but(weight=REPAIRED).extra),
    ),
    Claim(
        "term-iv-total",
        "Σₖ (IV) ≤ c·W, where W = 2√(SAHK) + HSA",
        _PLACE,
        "The conclusion of the bound on (IV). The room in W does not make up for the error in c.",
        (_TOTAL,),
        {"half of c′W": scaled("lecture", "term-iv-total", 0.5)},
        documented="refuted",
        root=_ROOT,
        repair=_REPAIR,
        repair_checks=(by_line("lecture", "term-iv-total"), _TOTAL.but(weight=REPAIRED).extra),
        written_proof="Lemma 3",
    ),
)
