"""Step 2, term (II): δₕ, the optimistic value less the true value of the same policy."""

from __future__ import annotations

from fractions import Fraction

from exact_ucrl.claims.claim import Claim, check
from exact_ucrl.claims.judging import COUNTEREXAMPLE, judge
from exact_ucrl.claims.lecture.decomposition import mean_return
from exact_ucrl.claims.lecture.instances import (
    exact_optimum,
    moves,
)
from exact_ucrl.claims.lecture.lines import by_line, scaled, step
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import Finding

_PLACE = "Step 2, term (II)"


@check()
def large_eta(setting: Setting) -> Finding:
    H, rewards = 5, [[1], [1], [0], [0]]
    truth = moves(0, 1, 2, 3).astype(object)
    truth[0, 0] = 0, Fraction(1, 10), Fraction(9, 10), 0
    optimistic = exact_optimum(moves(0, 3, 0, 3), rewards, H)
    gaps = (optimistic - exact_optimum(truth, rewards, H))[1]
    maximiser = optimistic[0, 0] == exact_optimum(truth, rewards, H, radius=2)[0, 0]
    case = ({"S": 4, "A": 1, "H": H, "h": 1, "state": 1}, abs(truth[0, 0] @ gaps - gaps[1]), H)
    scope = "no data; r = (1, 1, 0, 0); truly 0→1 (0.1), 0→2 (0.9); optimistically 0→0, 1→3, 2→0"
    return judge([case] if maximiser else [], COUNTEREXAMPLE, scope)


CLAIMS = (
    Claim(
        "bellman-evaluation",
        "vₕ = r + P·vₕ₊₁ under π, with v_H = 0, gives the policy's mean return",
        _PLACE,
        "The arguments take this equation as the definition of a value. The test adds up the "
        "returns of all paths.",
        (mean_return,),
        {"v* for v": mean_return.but(centre="optimal")},
    ),
    step(
        "gap-identity",
        "δₕ = (P̃ − P*)·ṽₕ₊₁ + P*·δₕ₊₁",
        _PLACE,
        "The difference of two Bellman equations, with P*·ṽ added and subtracted.",
        "lecture",
        in_runs=True,
    ),
    step(
        "value-le-h",
        "0 ≤ ṽₕ ≤ H − h",
        _PLACE,
        "A value is the mean of H − h rewards in [0, 1], added up. The lecture uses ‖ṽₕ‖∞ ≤ H.",
        in_runs=True,
    ),
    step(
        "gap-holder",
        "(P̃ − P*)·ṽₕ₊₁ ≤ H·‖P̃ − P*‖₁",
        _PLACE,
        "Hölder's inequality. Half the span of ṽ would do for H, as in regret-bound-b.",
        "lecture",
        in_runs=True,
    ),
    step(
        "gap-triangle",
        "‖P̃ − P*‖₁ ≤ 2β, on E",
        _PLACE,
        "Both rows are within β of the estimate.",
        in_runs=True,
    ),
    step(
        "gap-step",
        "δₕ ≤ 2H·β(Nₖ(Sₕ,Aₕ)) + δₕ₊₁ + ηₕ₊₁, on E",
        _PLACE,
        "The three steps before it, put together along the path that was taken.",
        "lecture",
        in_runs=True,
    ),
    step(
        "gap-telescope",
        "δ₀ ≤ η₁ + … + η_H + 2H·(IV), on E",
        _PLACE,
        "The sum of gap-step over the episode. As δ_H is 0, so is η_H.",
        "lecture",
        in_runs=True,
    ),
    step(
        "eta-martingale",
        "E[ηₕ₊₁ | the past] = 0, where ηₕ₊₁ = P*·δₕ₊₁ − δₕ₊₁(Sₕ₊₁)",
        _PLACE,
        "The past fixes the policy, the optimistic model and so the function δₕ₊₁.",
        "lecture",
        mutants={"δₕ₊₁ depends on Sₕ₊₁": scaled("lecture", "eta-martingale", 1)},
    ),
    Claim(
        "eta-abs-bound",
        "|ηₕ| ≤ H",
        _PLACE,
        "One stationary model is optimistic at the start state only. Elsewhere δₕ can be "
        "negative, and then it ranges over more than H. That takes a badly broken tie.",
        (large_eta,),
        {"a shorter interval": scaled("lecture", "eta-range", 0.5)},
        documented="refuted",
        repair="η lies in an interval of length 2H, which is what eta-azuma needs",
        repair_checks=(by_line("lecture", "eta-range"),),
        root="δₕ is taken to be nonnegative at every state",
        written_proof="Proof of A",
    ),
    step(
        "eta-azuma",
        "P(Σₖ Σₕ η > 2H√(HK·log(1/δ)/2)) ≤ δ",
        _PLACE,
        "Hoeffding–Azuma for HK steps in intervals of length 2H.",
        "lecture",
        mutants={"half the squared lengths": scaled("lecture", "eta-squares", 0.5)},
    ),
)
