"""The step over a transport ball in rationals, through its dual. It builds no hull.

Every price λ ≥ 0 bounds the maximum by λβ + Σ p̂ᵢ·maxⱼ(vⱼ − λdᵢⱼ). The solver keeps one way to send
the sources that is within the budget and one that is beyond it. At the price where the two are
equally good, either a third is better and replaces one, or their mixture that spends exactly β
meets the bound.
"""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from exact_ucrl.sets.exact import ExactAnswer, ExactValues


class _Routing(NamedTuple):
    """A target for each source, with the cost and the worth of sending all the weight there."""

    targets: list[int]
    cost: int
    worth: int


def solve_transport(
    weights: dict[int, int], costs: dict[int, list[int]], radius: Fraction, values: ExactValues
) -> ExactAnswer:
    """The maximum within `radius` of weights / Σ weights. Costs and radius have the same unit."""
    v, size = values.numerators, sum(weights.values())
    budget = radius * size

    def routing(targets: list[int]) -> _Routing:
        sent = list(zip(weights.items(), targets, strict=True))
        cost = sum(weight * costs[source][target] for (source, weight), target in sent)
        return _Routing(targets, cost, sum(weight * v[target] for (_, weight), target in sent))

    def best_target(source: int, price: Fraction) -> int:
        above, below = price.as_integer_ratio()
        net = [below * value - above * cost for value, cost in zip(v, costs[source], strict=True)]
        return net.index(max(net))

    within, beyond = routing(list(weights)), routing([values.best] * len(weights))
    share = Fraction(1)  # of `beyond` in the mixture
    while beyond.cost > budget:
        price = Fraction(beyond.worth - within.worth, beyond.cost - within.cost)
        best = routing([best_target(source, price) for source in weights])
        if best.worth - price * best.cost == within.worth - price * within.cost:
            share = (budget - within.cost) / (beyond.cost - within.cost)
            break
        within, beyond = (best, beyond) if best.cost <= budget else (within, best)

    mass: Counter[int] = Counter()
    for weight, near, far in zip(weights.values(), within.targets, beyond.targets, strict=True):
        mass[near] += weight * (share.denominator - share.numerator)
        mass[far] += weight * share.numerator
    total, worth = size * share.denominator, sum(x * v[state] for state, x in mass.items())
    return ExactAnswer(Fraction(worth, total * values.denominator), dict(mass), total)
