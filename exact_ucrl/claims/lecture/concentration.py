"""Step 1, first half: how far an empirical distribution of u draws strays from the true one."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

from exact_ucrl.claims.claim import Claim, Untested, check, proof
from exact_ucrl.claims.lecture import binomial, steps
from exact_ucrl.claims.lecture.steps import (
    NONNEGATIVE,
    REAL,
    ROW,
    SIZE,
    VALUES,
    dot,
)
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import (
    COUNTEREXAMPLE,
    PROBABILITY,
    Case,
    Finding,
    judge,
)
from exact_ucrl.inequalities.functions import log, sqrt
from exact_ucrl.inequalities.statement import Statement

_PLACE = "Step 1, proof of the lemma"
_HALF, _QUARTER = Fraction(1, 2), Fraction(1, 4)


def _successor_of_first_visit(visits: int | None) -> Any:
    """P(the first visit to state 0 leads to state 1 | state 0 gets this many visits)."""
    rows = ((_HALF, _HALF), (0, 1))
    paths = {
        (first, second): rows[0][first] * rows[first][second]
        for first, second in itertools.product((0, 1), repeat=2)
        if visits in (None, 1 + (first == 0))
    }
    return sum(p for (first, _), p in paths.items() if first == 1) / sum(paths.values())


@check()
def successor_law(setting: Setting, visits: int | None = 1) -> Finding:
    where = {"S": 2, "A": 1, "H": 2, "given visits": visits or "any"}
    scope = "all paths of one episode; state 0 moves to 0 or 1 evenly, and 1 absorbs"
    return judge(
        [(where, _successor_of_first_visit(visits), _HALF)], PROBABILITY, scope, equal=True
    )


@proof(steps.BY_STATES)
def duality(signs: tuple[int, ...] = (-1, 1)) -> Iterator[Statement]:
    """One more entry adds its size to the norm, and to the best inner product."""
    yield Statement(
        lambda best, p: best + abs(p),
        lambda best, p: max(best + p * x for x in signs),
        {"best": NONNEGATIVE, "p": REAL},
        equal=True,
    )


@check()
def delta_size(setting: Setting) -> Finding:
    p, x = (_QUARTER, 1 - _QUARTER), (1, -1)
    where = {"P": [str(q) for q in p], "x": x}
    return judge([(where, abs(x[0] - dot(p, x)), 1)], COUNTEREXAMPLE, "the first outcome")


@proof(steps.ALL_SIZES)
def delta_range(length: int = 2) -> Iterator[Statement]:
    """Δ at two outcomes, whose signs are x and y."""
    yield Statement(
        lambda x, y, mean: (x - mean) - (y - mean),
        length,
        {"x": (-1, 1), "y": (-1, 1), "mean": (-1, 1)},
    )


@proof(steps.FEW_STATES)
def delta_mean(centre: int = 1) -> Iterator[Statement]:
    yield Statement(
        lambda P, x: dot(P, [sign - centre * dot(P, x) for sign in x]),
        0,
        {"P": ROW, "x": VALUES},
        equal=True,
    )


@check("delta")
def hoeffding(setting: Setting, length: float = 2, actual_length: int = 2) -> Finding:
    """The mean of u two-valued draws, `actual_length` apart, against the bound for `length`."""
    delta = setting.point()["delta"]
    longest = min(199 * setting.effort, binomial.LONGEST_EXACT)
    surprise = log(1 / delta)

    def cases() -> Iterator[Case]:
        for u, p in itertools.product(range(1, longest + 1), (_HALF, Fraction(1, 10))):
            bound = length * sqrt(surprise / (2 * u))
            failure = binomial.above(u, p, u * (p + bound / actual_length))
            yield {"u": u, "p": float(p), "delta": float(delta)}, failure, delta

    return judge(cases(), PROBABILITY, f"two outcomes with p = 1/2 and 1/10, u = 1..{longest}")


def _partitions(total: int, parts: int, largest: int) -> Iterator[tuple[int, ...]]:
    if total == 0:
        yield ()
    elif parts * largest >= total:
        for first in range(min(total, largest), 0, -1):
            for rest in _partitions(total - first, parts - 1, first):
                yield (first, *rest)


@cache
def _uniform_distances(S: int, u: int) -> Counter[int]:
    """How many of the S^u sequences of draws have each value of Su·‖P̂ − uniform‖₁."""
    ways: Counter[int] = Counter()
    for counts in _partitions(u, S, u):
        repeats = (*counts, *Counter(counts).values())
        arrangements = math.factorial(u) * math.perm(S, len(counts))
        distance = sum(abs(S * n - u) for n in counts) + (S - len(counts)) * u
        ways[distance] += arrangements // math.prod(map(math.factorial, repeats))
    return ways


@check("S delta")
def l1_fixed(setting: Setting, union: int = 1) -> Finding:
    sizes, delta = [setting.S] if setting.S else [6, 2, 3], setting.point()["delta"]
    longest = 24 if setting.effort == 1 else 48

    def cases() -> Iterator[Case]:
        for S, u in itertools.product(sizes, range(1, longest + 1)):
            bound = 2 * sqrt((union * S * log(2) + log(1 / delta)) / (2 * u))
            if bound < 2:
                allowed = math.floor(bound * S * u)
                failing = sum(n for d, n in _uniform_distances(S, u).items() if d > allowed)
                yield {"S": S, "u": u, "delta": float(delta)}, Fraction(failing, S**u), delta

    finding = judge(cases(), PROBABILITY, f"uniform rows, S in {sizes}, u = 1..{longest}")
    if not finding.cases:
        raise Untested(f"the bound is 2 or more at every u ≤ {longest}", vacuous=True)
    return finding


@proof("all partial sums, by induction")
def weights(offset: int = 1) -> Iterator[Statement]:
    """The sum before the term u is 1 − 1/u, as the empty sum before u = 1 is."""
    yield Statement(
        lambda u: 1 - 1 / u + 1 / (u * (u + offset)),
        lambda u: 1 - 1 / (u + 1),
        {"u": SIZE},
        equal=True,
    )


CLAIMS = (
    Claim(
        "iid-given-count",
        "given that a pair was visited u times, its successors are i.i.d. draws of its row",
        _PLACE,
        "The number of visits depends on the successors. If state 0 stays or leaves for good "
        "with probability ½ each, then one visit means that it surely left.",
        (successor_law,),
        documented="refuted",
        repair="do not condition on the count: draw an endless i.i.d. sequence for each pair",
        repair_checks=(successor_law.but(visits=None),),
        root="the proof conditions on the number of visits",
        written_proof="Lemma 1",
    ),
    Claim(
        "l1-duality",
        "‖p‖₁ = max of ⟨p, x⟩ over x in {±1}^S",
        _PLACE,
        "The maximum is at x = sign(p).",
        (duality,),
        {"x in {0, 1}^S": duality.but(signs=(0, 1))},
    ),
    Claim(
        "delta-mean-zero",
        "E[Δ] = 0, where Δ = x(X) − ⟨P, x⟩",
        _PLACE,
        "⟨P, x⟩ is the mean of x(X).",
        (delta_mean,),
        {"no centring": delta_mean.but(centre=0)},
    ),
    Claim(
        "delta-abs-bound",
        "|Δ| ≤ 1",
        _PLACE,
        "x(X) is ±1, but its mean can be anywhere in [−1, 1], so |Δ| can come close to 2.",
        (delta_size,),
        {"an interval of length 1": delta_range.but(length=1)},
        documented="refuted",
        repair="Δ lies in an interval of length 2, which is what Hoeffding's inequality needs",
        repair_checks=(delta_range,),
        root="the size of Δ is taken for half its range",
    ),
    Claim(
        "hoeffding-fixed-x",
        "P(mean of Δ₁..Δᵤ > 2√(log(1/δ)/(2u))) ≤ δ",
        _PLACE,
        "Hoeffding's inequality for an interval of length 2. Whatever S and x, the draws take "
        "two values, so the probability is a binomial tail.",
        (hoeffding,),
        {"no factor 2": hoeffding.but(length=1)},
        written_proof="Lemma 1",
    ),
    Claim(
        "l1-fixed-u",
        "P(‖P̂ᵤ − P‖₁ > 2√((S·log 2 + log(1/δ))/(2u))) ≤ δ",
        _PLACE,
        "A union bound over the 2^S sign vectors. The probability is summed over all "
        "multinomial outcomes, at every u where the bound is below 2.",
        (l1_fixed,),
        {"no S·log 2": l1_fixed.but(union=0)},
        written_proof="Lemma 1",
    ),
    Claim(
        "telescoping-weights",
        "Σᵤ δ/(u(u+1)) = δ",
        _PLACE,
        "The partial sum to n is δ·(1 − 1/(n+1)), which tends to δ.",
        (weights,),
        {"u² for u(u+1)": weights.but(offset=0)},
    ),
)
