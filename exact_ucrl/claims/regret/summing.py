"""From optimism and the cost of one step to a bound on the regret."""

from __future__ import annotations

from exact_ucrl.arguments.kernel import Reason
from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Symbol, Term, sum_over
from exact_ucrl.claims.regret.radii import Radii


def add_up(
    radii: Radii, value: Symbol, cost: Term, cap: Term, squares: Term, *reasons: Reason
) -> Line:
    """R ≤ cost·W + √(squares·log(1/δ)/2), by telescoping `value(k, h, s)` along each episode.

    It needs these lines: `optimism`, at the start; `one-step`, that the value is at most the sum
    of the reward, cost/√(1 ∨ N) and the true mean of the next value; and `cost-sign`. The reasons
    show that the next value is in [0, cap], and that the caps' squares add up to `squares`.
    """
    process = radii.process
    proof, (k, h, _, _, t), (_, _, H, _, delta) = process.proof, process.indices, process.sizes
    g, state, played = process.g, process.state, process.played.values()

    noise = proof.noise("noise-mean-zero", process.draw, value(k, h + 1, t))
    azuma = proof.azuma("noise", noise, *reasons, low=0, high=cap, squares=squares, failure=delta)

    reward, paid = process.r(*played), cost * radii.root(k, *played) + noise.term
    partial = sum_over(h, reward + paid, last=g - 1) + value(k, g, state(k, g))
    formula = value(k, 0, state(k, 0)) <= partial
    telescope = proof.induction("telescope", formula, g, proof["one-step"].at(h=g - 1))
    episode = proof.derive(
        "episode-regret",
        process.optimal(0, state(k, 0)) - sum_over(h, reward) <= sum_over(h, paid),
        *(proof["optimism"], telescope.at(g=H), proof["plan-end"].at(t=state(k, H))),
    )
    return proof.derive(
        "regret",
        process.regret <= cost * radii.width + azuma.formula.parts[1],
        *(episode.summed(k), proof["root-total"], proof["cost-sign"], azuma, process.regret),
    )


def steps_left_squared(radii: Radii) -> tuple[Term, Line]:
    """Σ (H − 1 − h)² over all steps of all episodes, and the line that says so."""
    process = radii.process
    proof, (k, h, _, _, _), (_, _, H, K, _) = process.proof, process.indices, process.sizes
    g, square = process.g, (H - 1 - h) ** 2

    def up_to(m: Term) -> Term:
        return m * (m - 1) * (2 * m - 1) / 6

    formula = sum_over(h, square, last=g - 1) == up_to(H) - up_to(H - g)
    partial = proof.induction("squares-partial", formula, g)
    total = K * up_to(H)
    return total, proof.derive("squares", sum_over((k, h), square) == total, partial.at(g=H))
