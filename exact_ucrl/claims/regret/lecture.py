"""The lecture's own way to bound A, once it is repaired, and its steps that no bound needs."""

from __future__ import annotations

import functools

from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Symbol, Term, implies, minimum, sum_over, where
from exact_ucrl.claims.regret.radii import Radii, integral, inverse_root
from exact_ucrl.claims.regret.ucrl import Ucrl


def bound_a(agent: Ucrl) -> Line:
    """Split an episode's regret into (I), (II) and (III), and bound each."""
    process, radii = agent.process, agent.radii
    proof, (k, h, s, _, _), (_, _, H, K, delta) = process.proof, process.indices, process.sizes
    start, played = process.state(k, 0), process.played.values()

    true_value = proof.random("vπ", k, process.g, s, words="the value of π̃ in P", known=(k, 0))
    process.example["vπ"] = process.example["ṽ"]
    value, policy = functools.partial(true_value, k), functools.partial(agent.policy, k)
    process.bellman("policy", value, policy, process.true_model, "π̃ in P")
    process.value_range("policy-range", "policy", value, policy, process.true_model, proof["rows"])

    earned = sum_over(h, process.r(*played))
    lost = process.optimal(0, start) - earned
    optimistic = agent.value(k, 0, start)
    terms = (
        process.optimal(0, start) - optimistic,
        optimistic - value(0, start),
        value(0, start) - earned,
    )
    split = proof.derive("three-term-split", lost == terms[0] + terms[1] + terms[2])
    gaps, eta = _term_ii(agent, true_value)
    steps, xi = _term_iii(agent, true_value)
    noises = gaps.formula.parts[1] + steps.formula.parts[1]
    episode = proof.derive("episode-split", lost <= noises, split, proof["optimism"], gaps, steps)

    c, radius = radii.constant, process.radius(k, *played)
    by_roots = proof.derive(
        "radius-played",
        radius <= c * radii.root(k, *played),
        proof["radius-by-root"].at(**process.played),
    )
    formula = sum_over((k, h), radius) <= c * sum_over((k, h), radii.root(k, *played))
    beta_sum = proof.derive("beta-sum", formula, by_roots.summed(k, h))
    sign = proof["radius-by-root"].at(k=1, s=0, a=0)
    formula = sum_over((k, h), radius) <= c * radii.width
    total = proof.derive("term-iv-total", formula, beta_sum, proof["root-total"], sign)

    root = H * (H * K * (1 / delta).log() / 2).sqrt()
    return proof.derive(
        "regret-bound-a",
        process.regret <= 2 * H * c * radii.width + 3 * root,
        proof.derive("xi-width", xi.formula.parts[1] == root),
        *(episode.summed(k), total, eta, xi, process.regret),
        failure=3 * delta,
    )


def _term_ii(agent: Ucrl, true_value: Symbol) -> tuple[Line, Line]:
    """The gap between the optimistic and the true value of the policy, and its noise η."""
    process, g, state = agent.process, agent.process.g, agent.process.state
    proof, (k, h, s, _, t), (_, _, H, K, delta) = process.proof, process.indices, process.sizes
    gap = proof.define("gap", (k, g, s), agent.value(k, g, s) - true_value(k, g, s))
    here, played = state(k, h), process.played.values()
    error = agent.model(k, h, *played, t) - process.draw.law
    model_error = sum_over(t, error * agent.value(k, h + 1, t))

    identity = proof.derive(
        "gap-identity",
        gap(k, h, here) == model_error + sum_over(t, process.draw.law * gap(k, h + 1, t)),
        *(proof[f"{name}-bellman"].at(s=here) for name in ("plan", "policy")),
        *(proof["plan-followed"], gap),
    )
    ranges = proof["value-le-h-next"], proof["policy-range-next"]
    formula = error * agent.value(k, h + 1, t) <= H * abs(error)
    termwise = proof.derive("gap-holder-step", formula, ranges[0])
    holder = proof.derive(
        "gap-holder", model_error <= H * sum_over(t, abs(error)), termwise.summed(t)
    )

    eta = proof.noise("eta-martingale", process.draw, gap(k, h + 1, t))
    paid = 2 * H * process.radius(k, *played) + eta.term
    formula = gap(k, h, here) <= paid + gap(k, h + 1, state(k, h + 1))
    step = proof.derive(
        "gap-step", formula, identity, holder, proof["gap-triangle"].at(**process.played)
    )
    formula = gap(k, 0, state(k, 0)) <= sum_over(h, paid, last=g - 1) + gap(k, g, state(k, g))
    partial = proof.induction("gap-partial", formula, g, step.at(h=g - 1))
    telescope = proof.derive(
        "gap-telescope",
        agent.value(k, 0, state(k, 0)) - true_value(k, 0, state(k, 0)) <= sum_over(h, paid),
        *(proof[f"{name}-end"].at(t=state(k, H)) for name in ("plan", "policy")),
        *(partial.at(g=H), gap),
    )

    azuma = proof.azuma(
        "eta", eta, *ranges, gap, low=-H, high=H, squares=4 * H**3 * K, failure=delta
    )
    (noise, root), bound = azuma.formula.parts, 2 * H * (H * K * (1 / delta).log() / 2).sqrt()
    return telescope, proof.derive(
        "eta-azuma", noise <= bound, azuma, proof.derive("eta-width", root == bound)
    )


def _term_iii(agent: Ucrl, value: Symbol) -> tuple[Line, Line]:
    """ξ is a sum of one martingale difference for each step, which gives the theorem's √(HK)."""
    process, g, state = agent.process, agent.process.g, agent.process.state
    proof, (k, h, _, _, t), (_, _, H, K, delta) = process.proof, process.indices, process.sizes
    reward, in_range = process.r(*process.played.values()), proof["policy-range-next"]
    xi = value(k, 0, state(k, 0)) - sum_over(h, reward)

    formula = (sum_over(h, reward) >= 0) & (sum_over(h, reward) <= H)
    earned = proof.derive(
        "return-range",
        formula,
        proof.derive("reward-range", (reward >= 0) & (reward <= 1)).summed(h),
    )
    proof.derive("xi-abs-bound", abs(xi) <= H, earned, proof["policy-range"].at(h=0, s=state(k, 0)))

    noise = proof.noise("xi-step-mean-zero", process.draw, value(k, h + 1, t))
    formula = sum_over(h, reward + noise.term, last=g - 1) + value(k, g, state(k, g))
    partial = proof.induction(
        "xi-partial",
        value(k, 0, state(k, 0)) == formula,
        g,
        proof["policy-bellman"].at(h=g - 1, s=state(k, g - 1)),
        proof["plan-followed"].at(h=g - 1),
    )
    end = proof["policy-end"].at(t=state(k, H))
    steps = proof.derive("xi-by-steps", xi == sum_over(h, noise.term), partial.at(g=H), end)
    return steps, proof.azuma("xi", noise, in_range, low=0, high=H, squares=H**3 * K, failure=delta)


def side_steps(radii: Radii) -> None:
    """The algebraic lemma, the two true steps that lead up to it, and the unseen rewards."""
    process, y, z, n = radii.process, radii.y, radii.z, radii.process.n
    proof, (k, h, s, a, _), (S, A, H, K, _) = process.proof, process.indices, process.sizes
    M, N = process.M(k, s, a), process.N

    m = proof.arbitrary("m", k)
    so_far = sum_over(k, m(k), last=n - 1)
    term = m(k) * inverse_root(sum_over(process.j, m(process.j), last=k))
    step = proof.derive("sum-lemma-step", integral(y) + z * inverse_root(y + z) <= integral(y + z))
    step = step.at(y=sum_over(k, m(k), last=n - 2), z=m(n - 1))
    formula = sum_over(k, term, last=n - 1) <= integral(so_far)
    partial = proof.induction("sum-lemma-partial", formula, n, step)
    total = sum_over(k, m(k))
    lemma = implies(total >= 0, sum_over(k, term) <= 2 * total.sqrt())
    end = proof.derive("sum-lemma-end", implies(y >= 0, integral(y) <= 2 * y.sqrt()))
    proof.derive("sum-lemma", lemma, partial.at(n=K + 1), end.at(y=total))

    one_more = [proof[name].at(k=n - 1) for name in ("count-episode", "episode-visits")]
    one_more += [proof["count-episode"].at(k=1), proof["count-range"].at(n=n - 1)]
    shifted = M * inverse_root(N(k + 1, s, a) - H)
    formula = implies((z >= 0) & (z <= H), z * inverse_root(y) <= z * inverse_root(y + z - H))
    step = proof.derive("shift-step", formula).at(y=N(k, s, a), z=M)
    formula = M * radii.root(k, s, a) <= shifted
    termwise = proof.derive(
        "shift-term", formula, step, proof["count-episode"], proof["episode-visits"], radii.root
    )
    proof.derive("shift-denominator", termwise.summed(k).formula, termwise.summed(k))

    def late(visits: Term, count: Term) -> Term:
        return where(count > H, visits * (1 / (count - H).sqrt()))

    formula = minimum(y, H) + z * inverse_root(y + z - H) <= late(z, y + z) + minimum(y + z, H)
    step = proof.derive("split-step", implies((y >= 0) & (z >= 0), formula))
    step = step.at(y=N(n - 1, s, a), z=process.M(n - 1, s, a))
    term = late(M, N(k + 1, s, a))
    ahead = sum_over(k, shifted, last=n - 1) - sum_over(k, term, last=n - 1)
    formula = ahead <= minimum(N(n, s, a), H)
    partial = proof.induction("split-partial", formula, n, step, *one_more)
    proof.derive("shift-split", sum_over(k, shifted) <= sum_over(k, term) + H, partial.at(n=K + 1))

    # A reward is unknown while no earlier episode has seen its pair.
    unseen = M * where(N(k, s, a) == 0)
    formula = sum_over(k, unseen, last=n - 1) <= minimum(N(n, s, a), H)
    partial = proof.induction("unseen-partial", formula, n, *one_more)
    pair = proof.derive("unseen-pair", sum_over(k, unseen) <= H, partial.at(n=K + 1))
    proof.derive(
        "unseen-steps",
        sum_over((k, h), where(N(k, *process.played.values()) == 0)) <= H * S * A,
        proof["by-pairs"].at(F=lambda k, s, a: where(N(k, s, a) == 0)),
        pair.summed(s, a),
    )
