import dataclasses
import json
import operator
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl import reference
from exact_ucrl.certificates import checker
from exact_ucrl.planning.chain import check as module
from exact_ucrl.planning.chain import methods, steps
from exact_ucrl.sets import exact, lp
from tests.awkward import awkward_model

SMALL = ["verify", "riverswim:4", "--horizon", 6, "--samples", 100_000]


@pytest.mark.parametrize("seed", range(12))
def test_the_chain_holds_on_awkward_models(seed):
    estimate, radius, rewards, available = awkward_model(seed)
    truth = eu.MDP(estimate, rewards, 4, initial=[0.5, 0.5, 0, 0], available=available)
    chain = eu.relaxation_chain(eu.L1Set(estimate, radius, available), rewards, 4, truth)
    assert [link.status for link in chain.links] == ["verified"] * 3
    assert chain.holds and chain.covered and None not in (chain.lp.value, chain.exact.value)


def test_a_truth_outside_the_set_is_no_pass_and_no_truth_drops_the_link():
    mdp = eu.riverswim(horizon=8)
    balls = eu.L1Set(np.broadcast_to(np.eye(6)[0], (6, 2, 6)), 0.01)
    chain = eu.relaxation_chain(balls, mdp.rewards, 8, mdp, effort=0)
    assert (chain.status, chain.covered, chain.holds) == ("not covered", False, False)
    assert len(eu.relaxation_chain(balls, mdp.rewards, 8, effort=0).links) == 2


def test_a_log_that_the_model_did_not_make_gives_status_3_and_the_true_sign(cli, tmp_path):
    rows = [f"{s},{a},0,50000" for s in range(4) for a in range(2)]
    (tmp_path / "log.csv").write_text("\n".join(["state,action,next_state,count", *rows]))
    arguments = "verify", "riverswim:4", "--log", tmp_path / "log.csv", "--column", "count=count"
    result, document = cli(*arguments), json.loads(cli(*arguments, "--json").out)
    assert result.status == 3 and "  >  " in result.out and "chain holds" not in result.out
    assert (document["holds"], document["status"]) == (False, "not covered")


def sampled_chain(mdp, samples, **options):
    balls = mdp.confidence_set(eu.sample_counts(mdp, samples))
    return eu.relaxation_chain(balls, mdp.rewards, mdp.horizon, mdp, **options)


def relations(chain):
    return [link.relation for link in chain.links]


def test_values_are_called_equal_only_within_the_tolerance():
    seen = set()
    for samples in (10**4, 3 * 10**5, 10**6, 2 * 10**6, 10**7, 10**14):
        chain = sampled_chain(eu.riverswim(), samples, effort=0)
        for link, least, most in (
            (chain.links[0], chain.ucrl.lower - chain.optimal, chain.ucrl.upper - chain.optimal),
            (chain.links[1], chain.extended - chain.ucrl.upper, chain.extended - chain.ucrl.lower),
        ):
            assert most <= 1e-6 if link.relation == "equal" else least > 0
            seen.add((link.relation, most < 2e-6))
    assert seen == {("equal", True), ("strict", True), ("strict", False)}


@pytest.mark.parametrize("samples", [300, 10**7])
@pytest.mark.parametrize("penalty", [-1e4, -1e9, -1e100])
def test_a_forbidden_action_changes_no_value_and_no_sign(samples, penalty):
    mdp = eu.fork()
    balls = mdp.confidence_set(eu.sample_counts(mdp, samples))
    plain = eu.relaxation_chain(balls, mdp.rewards, 5, mdp, effort=0)
    rewards, available = np.c_[mdp.rewards, [penalty] * 3], np.c_[mdp.available, [True] * 3]
    truth = eu.MDP(mdp.transitions[:, [0, 1, 0]], rewards, 5, available=available)
    wider = eu.L1Set(balls.estimate[:, [0, 1, 0]], balls.radius[:, [0, 1, 0]], available)
    chain = eu.relaxation_chain(wider, rewards, 5, truth)
    assert chain.holds and relations(chain) == relations(plain) and chain.tolerance <= 1e-6
    values = operator.attrgetter("optimal", "ucrl.lower", "ucrl.upper", "extended", "ucbvi")
    assert values(chain) == pytest.approx(values(plain), abs=1e-12)


@pytest.mark.parametrize("samples", [100, 10**6])
def test_a_pit_that_only_a_bad_action_leads_to_changes_no_sign(samples):
    river = eu.riverswim()
    balls = river.confidence_set(eu.sample_counts(river, samples))

    def with_pit(model):
        wider = np.broadcast_to(np.eye(7)[6], (7, 3, 7)).copy()
        wider[:6, :2] = np.pad(model, [(0, 0), (0, 0), (0, 1)])
        return wider

    rewards = np.r_[np.pad(river.rewards, (0, 1))[:6], [[-1e9] * 3]]
    wider = eu.L1Set(with_pit(balls.estimate), np.pad(balls.radius, (0, 1)))
    chain = eu.relaxation_chain(
        wider, rewards, 20, eu.MDP(with_pit(river.transitions), rewards, 20)
    )
    assert chain.holds and relations(chain) == relations(sampled_chain(river, samples, effort=0))


def test_a_penalty_that_must_be_risked_makes_no_unequal_values_equal():
    # The fall into state 2 is so rare that the values stay small, though the rewards' span is not.
    estimate = [[[0.5, 0.5 - 1e-10, 1e-10]], [[0, 1, 0]], [[0, 0, 1]]]
    truth = eu.MDP(estimate, [[0.5], [1], [-1e9]], 4)
    chain = eu.relaxation_chain(eu.L1Set(estimate, [[1e-10], [0], [0]]), truth.rewards, 4, truth)
    assert chain.ucrl.lower - chain.optimal > 0.1 and chain.links[0].relation == "strict"


@pytest.mark.parametrize(("chance", "penalty"), [(1e-17, -1e9), (1e-17, -1e30), (2e-14, -1e4)])
def test_a_penalty_risked_too_rarely_for_floats_accuses_nobody(chance, penalty):
    truth = eu.MDP([[[1, chance]], [[0, 1]]], [[1e-4], [penalty]], 5)
    chain = eu.relaxation_chain(eu.L1Set(truth.transitions, 0), truth.rewards, 5, truth, effort=0)
    assert chain.status != "violated"


def test_the_occupancy_lp_accuses_nobody_within_its_own_error():
    mdp = eu.MDP(np.eye(2)[[[0, 0], [1, 0]]], [[0.6, 0], [0.1, 0.9]], 5)
    for samples in (10**13, 10**14, 10**15):
        assert sampled_chain(mdp, samples).status == "verified"


def staged_model(is_sparse):
    generator = np.random.default_rng(4)
    transitions = generator.dirichlet(np.ones(3), (4, 3, 2))
    if is_sparse:
        transitions = [sparse.csr_array(step.reshape(6, 3)) for step in transitions]
    return eu.MDP(transitions, generator.random((4, 3, 2)), 4, staged=True)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_over_a_staged_set_ucrl_is_the_extended_value(is_sparse):
    chain = sampled_chain(staged_model(is_sparse), 1000)
    assert chain.holds and relations(chain) == ["strict", "equal", "strict"]
    assert chain.ucrl.lower == chain.ucrl.upper == chain.extended and chain.ucrl.nodes == 0
    assert chain.exact.value == pytest.approx(chain.extended) and "staged set" in str(chain)


def test_a_pooled_set_takes_rewards_by_step_but_covers_no_model_that_changes():
    mdp = staged_model(False)
    balls = eu.L1Set(mdp.transitions[0], 2)
    assert eu.relaxation_chain(balls, mdp.rewards, 4, mdp).status == "not covered"
    assert eu.relaxation_chain(balls, mdp.rewards, 4, mdp.stage(1)).holds


def test_a_chain_prints_briefly_and_gives_a_table_and_a_figure():
    chain = sampled_chain(eu.fork(), 300, solver="highs")
    assert re.fullmatch(r"Chain\(verified: v\* 1.756 < UCRL 2.06\d+ < .* < UCBVI 5\)", repr(chain))
    assert "HIGHS" in str(chain) and max(map(len, str(chain).splitlines())) < 100
    assert list(chain.to_frame().relation[:3]) == ["strict"] * 3
    widths = [bar.get_width() for bar in chain.plot().axes[0].patches]
    assert widths == [chain.optimal, chain.ucrl.lower, chain.extended, 5]


def test_the_picture_of_the_models_has_the_estimate_each_step_and_ucrls_row(tmp_path):
    chain = sampled_chain(eu.fork(), 300, effort=0)
    [axes] = chain.plot(tmp_path / "models.svg", "models", pairs=[(0, 0)]).axes
    rows = [chain.confidence.estimate, *chain.plan.models[:4], chain.ucrl.model]
    heights = np.reshape([bar.get_height() for bar in axes.patches], (-1, 6))
    assert pytest.approx(np.array(rows)[:, 0, 0]) == heights[:3].T
    assert len(chain.plot(kind="models").axes) == 2 and (tmp_path / "models.svg").exists()
    for options in ({"kind": "pie"}, {"kind": "models", "pairs": [(3, 0)]}):
        with pytest.raises(eu.InputError):
            chain.plot(**options)


def test_the_default_run_shows_the_links_tighten_and_then_all_strict(cli, tmp_path):
    pictures = {name: tmp_path / f"{name}.png" for name in ("plot", "plot-models", "plot-step")}
    result = cli("verify", "--json", *(f"--{name}={path}" for name, path in pictures.items()))
    *river, fork = json.loads(result.out)["chains"]
    assert result.status == 0 and all(path.stat().st_size > 10_000 for path in pictures.values())
    assert river[0]["radius"] >= 2 and river[0]["ucbvi"] == 20 and river[-1]["ucbvi"] < 5
    for chain in river:
        assert list(chain["extended"].values()) == pytest.approx([chain["extended"]["exact"]] * 4)
    assert [link["relation"] for link in fork["links"]] == ["strict"] * 3


def test_a_large_model_is_sampled_and_says_so(cli):
    arguments = ["verify", "random-sparse:2500,2,3", "--samples", 10**9, "--horizon", 3]
    (chain,) = json.loads(cli(*arguments, "--json").out)["chains"]
    assert chain["holds"] and chain["extended"]["lp"] is None
    assert 0 < chain["rows_checked"]["lp"] < chain["rows_checked"]["dual_bound"] == 15_000


def _wrap(owner, name, change):
    def patch(monkeypatch):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: change(original(*a, **k)))

    return patch


def _nudged(plan, by):
    plan.q[2, 1, 0] += by
    return plan


def _bracket(**shifts):
    def change(best):
        return dataclasses.replace(
            best, **{end: getattr(best, end) + by for end, by in shifts.items()}
        )

    return _wrap(module, "find_bracket", change)


def _other_model(best):
    model = np.broadcast_to(np.eye(4)[3], (4, 2, 4))
    return dataclasses.replace(best, starts={0: dataclasses.replace(best.starts[0], model=model)})


def _half_radius(monkeypatch):
    kernel = eu.L1Set.kernel
    monkeypatch.setattr(
        eu.L1Set, "kernel", lambda self: kernel(self)._replace(movable=kernel(self).movable / 2)
    )


def _inexact(monkeypatch):
    """Both ways of solving in rationals: all rows at once, and one row."""
    share = Fraction(10**9 + 1, 10**9)
    _wrap(methods, "extended_value_iteration", lambda p: dataclasses.replace(p, q=p.q * share))(
        monkeypatch
    )
    _wrap(exact, "solve_l1", lambda answer: answer._replace(value=answer.value * share))(
        monkeypatch
    )


MUTANTS = [
    ("step meets its dual bound", _half_radius),
    ("step is feasible", _wrap(eu.L1Set, "maximisers", lambda p: np.roll(p, 1, axis=1))),
    ("bonus-holder", _wrap(eu.L1Set, "maximisers", lambda p: 2 * p)),
    ("bonus-radius", _wrap(steps, "bonus", lambda bonus: bonus / 6)),
    (
        "plan follows the recursion",
        _wrap(module, "extended_value_iteration", lambda p: _nudged(p, -1e-9)),
    ),
    ("occupancy LP = greedy", _half_radius),
    ("LP = greedy", _wrap(lp.LPKernel, "solve_rows", lambda p: p * (1 - 1e-6))),
    ("exact = greedy", _inexact),
    ("reference = greedy", _wrap(reference, "greedy_step", lambda value: value * (1 + 1e-9))),
    ("extended ≤ UCBVI", _wrap(module, "ucbvi", lambda plan: _nudged(plan, -5))),
    ("UCRL ≤ extended", _bracket(lower=1e-7, upper=1e-7)),
    ("UCRL ≤ extended", _wrap(module, "find_bracket", _other_model)),
    ("v* ≤ UCRL", _bracket(lower=-1, upper=-1)),
]


@pytest.mark.parametrize(("name", "patch"), MUTANTS)
def test_each_check_fails_on_a_mutant(cli, monkeypatch, name, patch):
    patch(monkeypatch)
    result = cli(*SMALL)
    assert result.status == 1 and f"{name}: violated" in result.out


@pytest.mark.parametrize(("name", "patch"), MUTANTS[6:9])
def test_a_sample_of_rows_catches_a_broken_solver_too(monkeypatch, name, patch):
    patch(monkeypatch)
    mdp = eu.random_mdp(5, 2)
    chain = eu.relaxation_chain(eu.L1Set(mdp.transitions, 0.1), mdp.rewards, 20, effort=1e-4)
    assert chain.lp.value is None and chain.exact.value is None
    assert [check.name for check in chain.checks if check.status == "violated"] == [name]


@pytest.mark.parametrize(
    ("model", "share"), [("fork", 0.999), ("riverswim", 0.5), ("random-sparse:400,2,3", 0.5)]
)
def test_a_search_of_too_small_a_set_is_caught(monkeypatch, model, share):
    solver = module.find_bracket

    def narrow(balls, *rest, **options):
        smaller = eu.L1Set(balls.estimate, share * balls.radius, balls.available)
        return solver(smaller, *rest, **options)

    monkeypatch.setattr(module, "find_bracket", narrow)
    chain = sampled_chain(eu.load_mdp(model), 10_000, effort=0, time_limit=0.01 + (share > 0.9))
    failed = [check.name for check in (*chain.links, *chain.checks) if check.status == "violated"]
    assert failed == ["no model found beats UCRL's upper end"]


def test_no_output_takes_the_place_of_an_input_or_of_another(cli, tmp_path):
    (tmp_path / "m.tra").write_text("1 1 1\n0 0 0 1\n")
    (tmp_path / "m.srew").write_text("1 1\n0 2\n")
    both = "--plot", tmp_path / "a.png", "--certificate", tmp_path / "a.png"
    for outputs in (("--certificate", tmp_path / "m.srew"), both):
        result = cli("verify", tmp_path / "m.tra", *outputs)
        assert (result.status, result.out) == (2, "") and "overwrite" in result.err
    assert (tmp_path / "m.srew").read_text() == "1 1\n0 2\n"


def test_a_certificate_past_the_limits_is_refused_before_any_chain(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(module, "ucbvi", None)
    monkeypatch.setattr(checker, "MAX_WORK", 2 * 10**6)
    # The first is refused from its sizes, and the second once its sets are drawn.
    for model in ("random-sparse:1000", "random:45,2"):
        result = cli("verify", model, "--certificate", tmp_path / "proof.json")
        assert result.status == 2 and "past the checker's limits" in result.err


def test_a_failure_names_the_step_state_and_action(cli, monkeypatch):
    dict(MUTANTS)["extended ≤ UCBVI"](monkeypatch)
    assert "violated at step 2, state 1, action 0" in cli(*SMALL).out


def test_a_bracket_that_does_not_reach_the_optimum_is_undecided(cli, monkeypatch):
    solver = module.find_bracket

    def weak(balls, rewards, *rest, **options):
        poor = solver(eu.L1Set(balls.estimate, 0), rewards, *rest, **options)
        upper = solver(balls, rewards, *rest, **options).upper
        own = dataclasses.replace(poor.starts[0], upper=upper, closed=False)
        return dataclasses.replace(poor, upper=upper, closed=False, starts={0: own})

    monkeypatch.setattr(module, "find_bracket", weak)
    assert {cli(*SMALL, "--seed", seed).status for seed in range(6)} == {0, 3}


@pytest.mark.parametrize(
    "arguments",
    [
        ["--delta", 1],
        ["--horizon", 0],
        ["--horizon", 10**12],
        ["--samples", -1],
        ["nowhere"],
        ["--solver", "X"],
        ["--start", 9],
        ["--plot", "a.txt"],
        ["riverswim", "--plot-step", "a.png"],
        ["--gap", 0],
        ["--seed", -1],
    ],
)
def test_bad_usage_gets_one_line_and_status_2(cli, arguments):
    result = cli("verify", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)


def test_help_loads_no_heavy_library():
    code = "import sys, exact_ucrl.cli; print({'numpy', 'numba', 'cvxpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("own_horizon", [1, 3, 9])
def test_a_pooled_truth_is_held_against_every_stage_whatever_its_own_horizon(own_horizon):
    rows, rewards = np.array([[[0.5, 0.5]], [[0.2, 0.8]]]), [[0], [1]]
    truth = eu.MDP(rows, rewards, own_horizon)
    same = eu.relaxation_chain(eu.L1Set([rows] * 3, 0.1), rewards, 3, truth, effort=0)
    assert same.holds and same.optimal == pytest.approx(0.5 + 0.65)
    drifted = eu.L1Set([rows, np.eye(2)[[[0], [0]]], rows], 0.1)
    assert eu.relaxation_chain(drifted, rewards, 3, truth, effort=0).status == "not covered"


def test_the_optimal_value_counts_the_reward_of_an_action_that_the_set_lacks():
    rows, rewards = np.ones((1, 2, 1)), [[0.25, 1]]
    balls = eu.L1Set(rows, 0, available=[[True, False]])
    chain = eu.relaxation_chain(balls, rewards, 4, eu.MDP(rows, rewards, 4), effort=0)
    assert (chain.optimal, chain.extended, chain.status) == (4, 1, "not covered")
