"""Statements about rates. No finite computation decides them, so growth is measured and no more."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from exact_ucrl.claims.claim import Claim, check
from exact_ucrl.claims.judging import GROWTH
from exact_ucrl.claims.lecture.instances import (
    in_lecture_form,
    l1_set,
    require_affordable,
    run_seeds,
)
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import Finding
from exact_ucrl.learning.bounds import THEOREMS
from exact_ucrl.models.environments import minimax_mdp, riverswim
from exact_ucrl.models.mdp import MDP, sample_counts
from exact_ucrl.planning.known import backward_induction
from exact_ucrl.planning.ucbvi import bonus, ucbvi
from exact_ucrl.running.learn import learn

_RUNS = 3


def exponent(sizes: Sequence[float], values: Sequence[float]) -> float:
    """The slope of log values against log sizes between the last two points."""
    if len(sizes) < 2 or min(values[-2:]) <= 0:
        return math.nan
    return math.log(values[-1] / values[-2]) / math.log(sizes[-1] / sizes[-2])


def _measured(scope: str, size: str, sizes: list[int], curves: dict[str, Any]) -> Finding:
    rounded = {name: [float(f"{value:.4g}") for value in curve] for name, curve in curves.items()}
    slopes = {name: exponent(sizes, curve) for name, curve in curves.items()}
    note = "; ".join(
        f"{name} shows no growth to fit"
        if math.isnan(slope)
        else f"{name} grows like {size}^{slope:.2f}"
        for name, slope in slopes.items()
    )
    where = {size: sizes, **rounded}
    return Finding(
        "measured", GROWTH, scope, cases=len(sizes), where=where, note=f"at the end, {note}"
    )


@check("K delta model")
def regret_growth(setting: Setting, agent: str) -> Finding:
    name, mdp = "minimax:1,2,0.2", minimax_mdp(1, 2, 0.2, horizon=4)
    if setting.model is not None:
        name, mdp = "the given model", in_lecture_form(setting.model)
    K, delta = setting.point(K=32_000 * setting.effort).values()
    require_affordable(mdp, agent, K, _RUNS, setting)
    times = sorted({max(1, K // 4**i) for i in range(4)})
    seeds = run_seeds(setting, _RUNS)
    curves = [
        learn(mdp, agent, K, float(delta), seed, record=times).expected_regret for seed in seeds
    ]
    scope = f"mean of {_RUNS} runs of {agent} on {name}, H = {mdp.horizon}"
    return _measured(scope, "K", times, {"the regret": np.mean(curves, axis=0)})


@check("S A H K delta")
def bound_growth(setting: Setting, theorem: str, over_minimax: bool = False) -> Finding:
    sizes = setting.point(S=1000, A=10, H=100, K=10**15)
    delta = float(sizes.pop("delta"))

    def bound(doubled: str = "") -> float:
        S, A, H, K = (size * (2 if name == doubled else 1) for name, size in sizes.items())
        unit = H**1.5 * math.sqrt(S * A * K) if over_minimax else 1
        return THEOREMS[theorem].bound(S, A, H, float(K), delta) / unit

    slopes = {name: exponent((1, 2), (bound(), bound(name))) for name in sizes}
    what = "UCBVI's proved bound, divided by this rate," if over_minimax else "the proved bound"
    note = f"{what} grows like " + "·".join(f"{name}^{slope:.2f}" for name, slope in slopes.items())
    scope = "each size is doubled in turn"
    return Finding("measured", GROWTH, scope, cases=4, where=sizes, note=note)


@check()
def clip_growth(setting: Setting) -> Finding:
    horizons, clipped, unclipped = [5, 20, 80, 320], [], []
    for H in horizons:
        mdp = in_lecture_form(riverswim(horizon=H))
        confidence = l1_set(mdp, sample_counts(mdp, 100, setting.seed))
        clipped.append(ucbvi(confidence, mdp.rewards, H).values[0, 0])
        with_bonus = MDP(confidence.estimate, mdp.rewards + bonus(confidence.radius, H, 0, 1), H)
        unclipped.append(backward_induction(with_bonus).values[0, 0])
    scope = "UCBVI's value at the start of riverswim, from 100 samples a pair"
    return _measured(
        scope, "H", horizons, {"the unclipped value": unclipped, "the clipped value": clipped}
    )


CLAIMS = (
    Claim(
        "ucrl-rate",
        "R_K ≤ Õ(H^1.5·S·√(AK·log(1/δ))) for UCRL",
        "Step 2, the theorem",
        "The leading term of the bound. The rate is for the worst model at each K; on one model "
        "the regret grows linearly at first and more slowly than √K in the end.",
        (
            regret_growth.but(agent="ucrl-extended"),
            regret_growth.but(agent="ucrl").extra,
            bound_growth.but(theorem="printed"),
        ),
        documented="asymptotic",
    ),
    Claim(
        "ucbvi-clip-factor",
        "clipping Q at H saves a factor H",
        "UCBVI, the closing remarks",
        "The analysis pays for the size of the values, which is what is measured. Without the "
        "clip they collect H bonuses of size Hβ.",
        (clip_growth,),
        documented="asymptotic",
    ),
    Claim(
        "ucbvi-rate",
        "R_K ≤ O(H²·S·√(AK)) for UCBVI",
        "UCBVI, the closing remarks",
        "regret-bound-c has a smaller power of H in its leading term, and a factor √log K that the "
        "lecture's O leaves out.",
        (regret_growth.but(agent="ucbvi"), bound_growth.but(theorem="C")),
        documented="asymptotic",
    ),
    Claim(
        "minimax-rate",
        "finer bonuses reach Õ(H^1.5·√(SAK)), which matches the lower bound",
        "UCBVI, the closing remarks",
        "The lower bound is about all algorithms, and no run speaks to it. What is measured is "
        "how much finer bonuses have to gain. With --effort 2, the Bernstein bonus is also run "
        "on one member of the family behind the lower bound.",
        (
            bound_growth.but(theorem="C", over_minimax=True),
            regret_growth.but(agent="ucbvi-bernstein").extra,
        ),
        documented="asymptotic",
    ),
)
