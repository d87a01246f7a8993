"""Step 2, term (IV): the sum of the radii along all episodes, and the constant c."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from exact_ucrl.claims.claim import Claim, check, proof, require_small
from exact_ucrl.claims.lecture import formulas
from exact_ucrl.claims.lecture.formulas import PRINTED, REPAIRED, TIE
from exact_ucrl.claims.lecture.runs import ANY_RUN, Traced, on_traces
from exact_ucrl.claims.lecture.steps import (
    SIZE,
    UNIT,
)
from exact_ucrl.claims.setting import Setting, shown
from exact_ucrl.inequalities.findings import (
    COUNTEREXAMPLE,
    FINITE_RANGE,
    Finding,
    judge,
)
from exact_ucrl.inequalities.functions import sqrt
from exact_ucrl.inequalities.inequality import check_inequality
from exact_ucrl.inequalities.statement import Statement
from exact_ucrl.learning.bounds import repaired_constant, visit_sum

_PLACE = "Step 2, the bound on (IV)"


def _radius_and_bound(
    u: Any, weight: float, S: int, A: int, H: int, K: int, delta: Any
) -> tuple[Any, Any]:
    c = formulas.constant(S, A, H, K, delta, weight)
    return formulas.radius(u, S, A, delta), c * formulas.inverse_root(u)


@check()
def smallest_radius_case(setting: Setting) -> Finding:
    point = setting.point(S=1, A=1, H=1, K=2)
    case = ({**shown(point), "u": 1}, *_radius_and_bound(1, PRINTED, **point))
    return judge([case], COUNTEREXAMPLE, "one point")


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


@proof("all S, A, H, K, δ and counts")
def radius_across_sizes(weight: float = REPAIRED) -> Iterator[Statement]:
    """H and K matter only through their product, the number of steps. And β(0) is β(1)."""
    yield Statement(
        lambda u, S, A, delta: formulas.printed_radius(u, S, A, delta),
        lambda u, S, A, HK, delta: formulas.constant(S, A, 1, HK, delta, weight) / sqrt(u),
        {"u": SIZE, "S": SIZE, "A": SIZE, "HK": SIZE, "delta": UNIT},
        lambda u, HK, delta: u <= HK and 0 < delta < 1,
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


@check(ANY_RUN)
def total_on_runs(setting: Setting, factor: float = 1) -> Finding:
    def sides(run: Traced) -> tuple:
        bound = repaired_constant(*run.sizes, run.delta) * visit_sum(*run.sizes)
        return run.trace.term_iv.sum(), factor * bound

    return on_traces(setting, sides)


_SUM = pairs_in_turn.but(K=8, total=False)
_TOTAL = pairs_in_turn.but(K=30, total=True)
_ROOT = "the constant c has lost a factor 2"
_REPAIR = "c′ = √(2S·log 2 + 2·log(HK(HK+1)SA/δ)) for c"

CLAIMS = (
    Claim(
        "beta-le-c",
        "β(u) ≤ c/√(1∨u) for u ≤ HK, where c = √(2S·log 2 + log(HK(HK+1)SA/δ))",
        _PLACE,
        "This is the printed sum of beta-sum, term by term. u·β(u)² is "
        "2S·log 2 + 2·log(u(u+1)SA/δ), and c has lost the factor 2 of the logarithm.",
        (smallest_radius_case, radius_at_every_count),
        {"1.99 for the factor 2": radius_across_sizes.but(weight=1.99)},
        documented="refuted",
        root=_ROOT,
        repair=_REPAIR,
        repair_checks=(radius_across_sizes, radius_at_every_count.but(weight=REPAIRED).extra),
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
        repair_checks=(radius_across_sizes, _SUM.but(weight=REPAIRED)),
    ),
    Claim(
        "term-iv-total",
        "Σₖ (IV) ≤ c·W, where W = 2√(SAHK) + HSA",
        _PLACE,
        "The conclusion of the bound on (IV). The room in W does not make up for the error in c.",
        (_TOTAL,),
        {"half of c′W": total_on_runs.but(factor=0.5)},
        documented="refuted",
        root=_ROOT,
        repair=_REPAIR,
        repair_checks=(_TOTAL.but(weight=REPAIRED), total_on_runs),
        written_proof="Lemma 3",
    ),
)
