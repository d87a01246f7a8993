"""The regret theorems: what they prove, that each error breaks them, and their premises in runs."""

import functools
import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import exact_ucrl as eu
from exact_ucrl.arguments.lines import PREMISE
from exact_ucrl.arguments.terms import of_kind
from exact_ucrl.arguments.values import FLOATS, Values
from exact_ucrl.claims.lecture.replay import false_at, in_floats, replay
from exact_ucrl.claims.regret import (
    coverage,
    lecture,
    process,
    radii,
    summing,
    theorem,
    ucbvi,
    ucrl,
)
from exact_ucrl.claims.regret.theorem import checked, prove_regret
from exact_ucrl.learning import bounds
from exact_ucrl.learning.bounds import THEOREMS

proof_of = functools.cache(lambda name: prove_regret(theorem=name))


@pytest.mark.parametrize("name", THEOREMS)
def test_each_bound_is_proved_and_is_the_librarys(name):
    proof = proof_of(name)
    assert (proof.status, proof.failed_at, bool(proof)) == ("holds", None, True)
    assert proof.deltas == (2 if name == "printed" else THEOREMS[name].deltas)
    assert not proof.conclusion.indices
    for sizes in itertools.product((1, 6), (1, 3), (1, 2, 20), (1, 10**12), (0.9, 1e-200)):
        assert proof.bound(*sizes) == pytest.approx(THEOREMS[name].bound(*sizes), rel=1e-12)


def test_the_text_has_every_premise_and_every_formula():
    proof = proof_of("B")
    text = str(proof)
    assert all(premise in text for premise in proof.argument.premises)
    assert all(line.statement in text for line in proof.argument.lines.values())
    assert text.endswith("with probability 1 − 2δ")
    assert [line.name for line in proof.argument.lines.values() if line.rule == PREMISE] == [
        "rows", "markov", "optimal-end", "optimal-bellman", "sign-vectors", "worst-signs",
        "plan-in-set", "plan-end", "plan-bellman", "plan-followed", "plan-is-best",
    ]  # fmt: skip


# The module, its text, the error, the bound, and the line that must fail.
EDITS = {
    "half the radius": (process, "beta = 2 * (", "beta = (", "B", "radius"),
    "no S log 2": (process, "(S * LOG_2 + (u", "(0 + (u", "B", "radius"),
    "no radius at 0": (process, "beta(self.count)", "beta(N(k, s, a))", "B", "plan-in-set"),
    "no union over signs": (coverage, "every_sign.at(x=", "fixed.at(x=", "B", "l1-fixed-u"),
    "given the count": (coverage, "every_count, (s, a)", "fixed, (s, a)", "B", "l1-coverage"),
    "no union over pairs": (coverage, "every_pair.at(", "every_count.at(", "B", "l1-coverage"),
    "all of delta a pair": (coverage, "u, delta / (S * A),", "u, delta,", "B", "union-pairs-total"),
    "the size of Delta": (coverage, "t), -1, 1,", "t), -0.5, 0.5,", "B", "delta-azuma-range"),
    "the printed c": (radii, "+ 2 * self.events", "+ self.events", "B", "beta-le-c"),
    "a plan made later": (ucrl, '"known": (k, 0)', '"known": (k + 1, 0)', "B", "noise-mean-zero"),
    "one delta for two": (ucrl, "failure=2 * delta", "failure=delta", "B", "regret-bound-b"),
    "too little noise": (summing, "total = K * up_to(H)", "total = K * H**2", "B", "squares"),
    "two argmaxes": (
        ucrl,
        "w(0, start) <= self.value(k, 0, start))",
        "w(0, start) <= (process.example.update(best=2) or proof.random('best', k)(k)))",
        "B",
        "optimism",
    ),
    "the shifted lemma": (
        lecture,
        "    # A reward is unknown",
        "    proof.derive('shift-apply-lemma', "
        "sum_over(k, term) <= 2 * N(K + 1, s, a).sqrt(), "
        "proof['sum-lemma'].at(m=lambda k: process.M(k, s, a)))\n    #",
        "A",
        "shift-apply-lemma",
    ),
    "the size of eta": (lecture, "low=-H", "low=0", "A", "eta-range"),
    "the sign of (II)": (lecture, "[0] + terms[1]", "[0] - terms[1]", "A", "three-term-split"),
    "SA wrong rewards": (lecture, "<= H * S * A", "<= S * A", "A", "unseen-steps"),
    "a flat bonus": (ucbvi, "a) + H * radius + agent", "a) + 2 + agent", "C", "q-optimistic"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_error_that_is_put_back_fails_at_its_line(edit, monkeypatch):
    module, right, wrong, name, line = EDITS[edit]
    source = Path(module.__file__).read_text("utf-8")
    assert source.count(right) == 1
    edited = {"__name__": module.__name__}
    exec(source.replace(right, wrong), edited)
    for user in (lecture, summing, theorem, ucbvi, ucrl):
        for key, value in vars(user).items():
            if getattr(value, "__module__", None) == module.__name__:
                monkeypatch.setattr(user, key, edited[key])
    proof = prove_regret(theorem=name)
    assert (proof.status, proof.failed_at) == ("unrefuted", line)
    with pytest.raises(eu.InputError, match=line):
        proof.bound(2, 2, 2, 100, 0.05)


def hoeffding(visits, states, actions, horizon, episodes, delta):
    return horizon * math.sqrt(math.log(states * actions * horizon * episodes / delta) / visits)


def anytime(visits, step, states, actions, horizon, delta, variance):
    log = np.log(states * actions * horizon * visits * (visits + 1) / delta)
    left = horizon - 1 - step
    return min(left, left * (log / (2 * visits)) ** 0.5 + variance / visits)


def by_span(visits, span, states, actions, delta):
    if visits == 0:
        return 10**6
    log = states * math.log(2) + math.log(visits * (visits + 1) * states * actions / delta)
    return span * math.sqrt(log / (2 * visits))


with_bonus = functools.cache(prove_regret)


@pytest.mark.parametrize(("bonus", "deltas"), [(hoeffding, 3), (anytime, 3), (by_span, 2)])
def test_a_bonus_that_covers_a_width_gets_a_bound_of_order_root_k(bonus, deltas):
    proof = with_bonus(bonus)
    assert (proof.status, proof.probability) == ("holds", f"1 − {deltas}δ")
    assert 10 < proof.bound(3, 2, 4, 10**12) / proof.bound(3, 2, 4, 10**10) < 11.5


def test_the_bound_for_a_bonus_is_what_its_lines_add_up_to():
    S, A, H, K, delta = sizes = 6, 2, 20, 10**6, 0.05
    scale = hoeffding(1, *sizes) / bounds.repaired_constant(*sizes) + (H - 1) / 2
    b = THEOREMS["B"].bound(*sizes)
    first = (H - 1) * bounds.repaired_constant(*sizes) * (2 * math.sqrt(S * A * H * K) + H * S * A)
    assert with_bonus(hoeffding).bound(S, A, H, K, delta) == pytest.approx(
        b + first * (scale / (H - 1) - 1)
    )


def test_a_bonus_that_does_not_fall_is_optimistic_and_has_a_linear_bound():
    proof = prove_regret(lambda horizon: horizon)
    assert proof.bound(2, 2, 3, 10**6) > 3 * 10**6


@pytest.mark.parametrize(
    "bonus",
    [
        lambda: 0,
        lambda visits, states, actions, horizon, episodes, delta: (
            hoeffding(visits, states, actions, horizon, episodes, delta) / 2
        ),
        lambda visits, states, actions, horizon, episodes, delta, span: (
            hoeffding(visits, states, actions, horizon, episodes, delta) / horizon * span
        ),
        lambda visits, states, actions, horizon, episodes, delta: (
            hoeffding(visits, states, actions, horizon, episodes, delta) if visits < 10**7 else 0
        ),
    ],
)
def test_a_bonus_that_is_too_small_somewhere_names_the_line(bonus):
    proof = prove_regret(bonus)
    assert (proof.status, proof.failed_at) == ("unrefuted", "bonus-covers")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"bonus": 3}, "not a function"),
        ({"bonus": lambda n: 1 / n}, "chosen by name"),
        ({"bonus": lambda visits: math.sin(visits)}, "sin"),
        ({"bonus": lambda visits: np.random.random()}, "random"),
        ({"bonus": lambda visits: math.ceil(visits / 2)}, "rounded variable"),
        ({"bonus": lambda visits, horizon: max(horizon, math.log(visits - 1))}, "no value at"),
        ({"bonus": lambda horizon: horizon * ((1 + 1e-20) - 1) * 1e20}, "was read as"),
        ({"bonus": hoeffding, "theorem": "C"}, "not both"),
        ({"theorem": "D"}, "not one of"),
    ],
)
def test_what_cannot_be_read_is_refused(arguments, words):
    with pytest.raises(eu.InputError, match=words):
        prove_regret(**arguments)


MODEL = eu.MDP(eu.random_mdp(2, 2, 1).transitions, [[0, 0.1], [0.3, 0.2]], 3, [0.5, 0.5])


def complete(run):
    """Add the quantities that only number or locate something."""
    S, values = run["S"], in_floats(run)
    D = checked("ucrl")["worst-signs"].formula.parts[1].parts[0].parts[1].head

    def worst(s, a, u):
        return 1 + sum(2**t for t in range(S) if values.of(D(s, a, u, t), {}) < -1e-9)

    def next_values(k, h):
        return [run["V"](k, h + 1, t) for t in range(S)]

    return run | {
        "X": 2**S,
        "sign": lambda x, t: (-1) ** ((x - 1) >> t & 1),
        "worst": worst,
        "top": lambda k, h: np.argmax(next_values(k, h)),
        "bottom": lambda k, h: np.argmin(next_values(k, h)),
    }


def false_lines(argument, run, only_premises=True):
    values = in_floats(complete(run))
    lines = [line for line in argument.lines.values() if line.rule == PREMISE or not only_premises]
    lines += [
        cited
        for line in argument.lines.values()
        for cited in line.cites
        if not cited.name and cited.rule == PREMISE
    ]
    lines = [
        line for line in lines if not line.hypotheses and not of_kind(line.formula, "arbitrary")
    ]
    return [
        line.origin.name
        for line in lines
        if false_at(line, values, 3 if "D(" in str(line.formula) else 60) is not None
    ]


@pytest.mark.parametrize(
    ("argument", "agent"),
    [
        (lambda: checked("lecture"), "ucrl-extended"),
        (lambda: checked("relaxation"), "ucbvi"),
        (lambda: with_bonus(anytime).argument, eu.agents.UCBVI(bonus=anytime)),
        (lambda: with_bonus(by_span).argument, eu.agents.UCBVI(bonus=by_span)),
    ],
)
def test_the_premises_are_true_of_the_librarys_agents(argument, agent):
    run = replay(MODEL, agent, 150, 0.5, 0)
    assert run["V"](150, 2, 0) < 3  # the clip is not all that is tested
    assert false_lines(argument(), run) == []


def test_the_premises_are_true_of_ucrl_with_one_model():
    run = replay(MODEL, "ucrl", 60, 0.5, 0)

    @functools.cache
    def model(k):
        counts = np.fromfunction(
            np.vectorize(functools.partial(run["moves"], k)), (2, 2, 2), dtype=int
        )
        confidence = MODEL.confidence_set(counts, 0.5)
        return eu.stationary_ucrl(confidence, MODEL.rewards, 3, run["state"](k, 0)).model

    assert false_lines(checked("ucrl"), run | {"P̃": lambda k, h, *row: model(k)[row]}) == []


def test_a_premise_is_false_of_another_agent():
    run = replay(MODEL, eu.agents.UCBVI(bonus=by_span), 40, 0.5, 0)
    assert "plan-greedy" in false_lines(checked("ucbvi"), run)
    assert "plan-bellman" in false_lines(checked("ucrl"), run)


def test_every_derived_line_is_true_in_a_run():
    assert false_lines(checked("ucrl"), replay(MODEL, "ucrl-extended", 6, 0.5, 1), False) == []


def test_the_agents_counts_are_the_defined_ones():
    run = replay(MODEL, "ucrl-extended", 12, 0.5, 2)
    line = checked("ucrl")["estimate-sign"]
    estimate = line.formula.parts[0].parts[1]
    own, defined = in_floats(run), Values(run, FLOATS)
    assert all(
        own.of(estimate, point) == defined.of(estimate, point) for point in own.points(line.indices)
    )


@pytest.mark.parametrize("agent", ["ucrl", "ucrl-extended"])
def test_no_candidate_in_the_set_beats_the_agents_value(agent):
    run, rng = replay(MODEL, agent, 150, 0.5, 3), np.random.default_rng(0)
    best, met = checked("ucrl")["plan-is-best"], 0
    for _ in range(150):
        p, pi = rng.dirichlet([1, 1], (2, 2)), rng.integers(2, size=(3, 2))
        w = eu.evaluate_policy(eu.MDP(p, MODEL.rewards, 3), pi)
        values = in_floats(run | {"p": p.item, "pi": pi.item, "w": w.item})
        point = dict.fromkeys(best.indices, int(rng.integers(1, 151)))
        met += values.of(best.formula.parts[0], point)
        assert values.of(best.formula, point)
    assert 10 < met < 150


def test_the_next_state_has_the_law_of_its_row_whatever_came_before():
    trace = eu.learn(MODEL, "ucrl-extended", 20_000, trace=True).trace
    before, now, after = trace.states[:, 0], trace.states[:, 1], trace.states[:, 2]
    for earlier, s, a in itertools.product(range(2), repeat=3):
        met = (before == earlier) & (now == s) & (trace.actions[:, 1] == a)
        moved, chance = int(after[met].sum()), MODEL.transitions[s, a, 1]
        assert not met.any() or stats.binomtest(moved, int(met.sum()), chance).pvalue > 1e-4


@pytest.mark.parametrize("agent", ["ucrl-extended", "ucbvi"])
def test_a_plan_is_known_at_the_start_of_its_episode(agent):
    learner = eu.Agent(MODEL, agent)
    for _ in range(100):
        learner.act(0)
        plan = learner.policy.copy(), learner.values.copy()
        for _ in range(MODEL.horizon):
            learner.observe(0, action := learner.act(0), MODEL.rewards[0, action], 0)
            assert all(map(np.array_equal, plan, (learner.policy, learner.values)))
        learner.end_episode()
