"""Format version 2: v*, the true model, UCBVI, and the tree that bounds UCRL from above."""

import itertools
import json
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import exact_ucrl as eu
from exact_ucrl.certificates import checker
from exact_ucrl.certificates.checker import ONE, FalseProof, Malformed
from exact_ucrl.certificates.statement import state_problem
from exact_ucrl.planning.stationary import cuts
from tests.certificates.test_checker import STORED, changed, places
from tests.planning.stationary.soundness import awkward_set, draw


def check(proof):
    return checker.check_proof(json.loads(json.dumps(proof)))


def certified(balls, rewards, horizon, start=0, **options):
    best = eu.stationary_ucrl(balls, rewards, horizon, start)
    return best, eu.certify(balls, rewards, horizon, start, stationary=best, **options)


def sampled(mdp, samples):
    return mdp.confidence_set(eu.sample_counts(mdp, samples)), mdp.rewards, mdp.horizon


@pytest.fixture(scope="module")
def fork():
    return certified(*sampled(eu.fork(), 300), truth=eu.fork())[1].proof


def test_the_whole_chain_is_proved_strict_on_the_fork(fork):
    proved, (balls, rewards, horizon) = check(fork), sampled(eu.fork(), 300)
    assert checker.chain(proved) == "v* < UCRL < extended < UCBVI" and proved.covered
    assert 0 <= proved.stationary_upper - proved.stationary < 2e-6
    point = eu.L1Set(eu.fork().transitions, 0, balls.available)
    optimal = eu.extended_value_iteration(point, rewards, horizon, "exact").values[0, 0]
    assert proved.optimal_lower <= optimal <= proved.optimal < optimal + Fraction(1, 10**30)


def test_ucbvi_below_its_clip_is_the_exact_planners():
    balls, rewards, horizon = sampled(eu.riverswim(horizon=8), 10**6)
    proved = check(eu.certify(balls, 3 * rewards - 1, horizon, reward_range=(-2, 2)).proof)
    exact = eu.ucbvi(balls, 3 * rewards - 1, horizon, (-2, 2), "exact").values[0, 0]
    assert proved.ucbvi <= exact <= proved.ucbvi_upper < min(exact + Fraction(1, 10**30), 16)
    assert (proved.optimal, proved.stationary_upper) == (None, None)


def test_version_1_proves_nothing_new():
    for proved in eu.check_certificate(STORED):
        assert (proved.stationary_upper, proved.optimal, proved.ucbvi) == (None, None, None)


def test_a_true_model_outside_the_set_is_proved_to_be_outside():
    mdp = eu.riverswim(horizon=8)
    balls = eu.L1Set(np.broadcast_to(np.eye(6)[0], (6, 2, 6)), 0.01)
    proof = certified(balls, mdp.rewards, 8, truth=mdp)[1].proof
    assert checker.chain(check(proof)).startswith("v* > UCRL") and "NOT in" in str(check(proof))
    with pytest.raises(FalseProof, match="not in the set"):
        check(changed(proof, ("truth", "covered"), True))


def test_a_region_is_bounded_as_an_lp_bounds_it():
    generator, empty = np.random.default_rng(0), 0
    for _ in range(120):
        centre = generator.multinomial(16, np.ones(4) / 4)
        low, movable = generator.integers(0, 5, 4), int(generator.integers(0, 12))
        high, g = low + generator.integers(0, 10, 4), generator.integers(-3, 4, 4)
        lp = linprog(
            np.r_[-g, np.zeros(4)],
            np.r_[np.c_[np.eye(4), -np.eye(4)], [[0] * 4 + [1] * 4]],
            np.r_[centre, movable],
            [[1] * 4 + [0] * 4],
            [16],
            [*zip(low, high, strict=True), *[(0, None)] * 4],
        )
        whole = [(ONE // 16 * np.array(x)).tolist() for x in (centre, movable, low, high)]
        region = checker.Region(*whole)
        assert region.empty == (lp.status == 2)
        empty += region.empty
        for same in () if region.empty else (region, region.tightened()):
            assert same.most(g.tolist()) == round(-lp.fun) * ONE // 16
    assert 10 < empty < 90


def test_the_checker_lets_no_cut_remove_a_model_that_beats_the_claim():
    refused = 0
    for seed in range(150):
        (node, rewards, start, model, policy), value = draw(seed, most_states=4)
        available, horizon = np.isfinite(rewards[0]), len(policy)
        balls, rows = eu.L1Set(node.estimate, node.radius, available), np.flatnonzero(available)
        problem = checker.Statement(state_problem(balls, rewards, horizon, start, "max"))
        tree = {"start": start, "upper": str(Fraction(value - 1e-9)), "floor": "0", "nodes": []}
        replay = checker.Replay(problem, tree, "tree")
        centre, movable, low, high = (
            (np.ceil(x[rows] * ONE) + by).clip(0, ONE).astype(int).tolist()
            for x, by in ((node.estimate, 9), (node.radius / 2, 9), (node.low, -9), (node.high, 9))
        )
        dropped = frozenset(map(tuple, np.argwhere(~node.allowed[:, rows]).tolist()))
        part = checker.Node(list(map(checker.Region, centre, movable, low, high)), dropped)
        limit = replay.limit(part)
        assert limit, seed
        nothing, actions = {"actions": [], "low": [], "high": []}, policy.tolist()
        wrong = [
            nothing | {"actions": [[h, problem.pairs.index(pair)]]}
            for h in range(horizon)
            for pair in enumerate(actions[h])
        ]
        for (i, j), p in np.ndenumerate(model[rows]):
            for name, point in (("low", int(p * ONE) + 99), ("high", int(p * ONE) - 99)):
                wrong += [nothing | {name: [[i, j, point]]}] if 0 <= point <= ONE else []
        for cut in wrong:
            with pytest.raises(FalseProof):
                replay.cut(part, limit, cut, "round")
        refused += len(wrong)
    assert refused > 3000


def searched_problems():
    for seed in itertools.count():
        generator = np.random.default_rng(seed)
        states, actions, horizon = generator.integers([2, 1, 3], [5, 4, 7]).tolist()
        estimate, radius, table = awkward_set(generator, states, actions)
        if seed % 3 == 0:
            table = table * generator.uniform(0.5, 1, (horizon, 1, 1))
        available = np.isfinite(table).reshape(-1, states, actions)[0]
        problem = eu.L1Set(estimate, radius, available=available), 5 * table - 2, horizon
        if eu.stationary_ucrl(*problem).nodes:
            yield problem


def test_both_ends_are_proved_on_awkward_sets_and_no_lower_claim_is():
    for problem in itertools.islice(searched_problems(), 15):
        best, certificate = certified(*problem)
        proved = check(certificate.proof)
        assert proved.stationary_upper == certificate.stationary_upper
        assert best.lower - 1e-9 < proved.stationary <= proved.stationary_upper < best.lower + 1e-5
        if certificate.proof["trees"]:
            false = str(proved.stationary - Fraction(1, 10**9))
            with pytest.raises(FalseProof):
                check(changed(certificate.proof, ("trees", 0, "upper"), false))


def test_no_edit_of_a_tree_proves_a_claim_below_what_a_model_earns(fork):
    """Each cut in turn is made as deep as can be, which is what a false proof would need."""
    false = changed(fork, ("trees", 0, "upper"), str(check(fork).stationary - Fraction(1, 10**9)))
    edits = [
        changed(false, path, *value)
        for path, item in places(false)
        if path[0] == "trees" and type(path[-1]) is int and len(path) > 2
        for value in ([(), (0,), (ONE,)] if type(item) is int and path[-1] == 2 else [()])
    ]
    assert len(edits) > 200
    for edit in edits[:: len(edits) // 200]:
        with pytest.raises((FalseProof, Malformed)):
            check(edit)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("trees", 0, "nodes"), []),
        (("trees", 0, "nodes", -1), None),
        (("trees", 0, "nodes", -1, "split"), [0, 0, 1]),
        (("trees", 0, "nodes", 0, "split"), [-1, 0, 1]),
        (("trees", 0, "nodes", 0, "split"), [0, 0, 0.5]),
        (("trees", 0, "nodes", 0, "rounds", 0, "actions"), [[5, 0]]),
        (("trees", 0, "start"), 3),
        (("stationary",), []),
        (("truth", "model", 0), {"0": "1/2"}),
        (("truth", "covered"), 1),
        (("reward_range",), ["0", "1/2"]),
    ],
)
def test_an_impossible_part_is_malformed(fork, path, value):
    with pytest.raises(Malformed):
        check(changed(fork, path, value))


def _too_deep(name, change):
    original = getattr(cuts, name)
    return name, lambda *arguments: change(original, *arguments)


def _upper_reach(original, node, start, bounds):
    original(node, start, bounds)
    bounds.reach[0] = bounds.reach[1]


BROKEN = [
    _too_deep("shrink", lambda cut, row, g, floor, scratch: cut(row, g, floor + 0.01, scratch)),
    _too_deep("drop_actions", lambda cut, node, bounds, slack: cut(node, bounds, 0.0)),
    _too_deep("sure_loss", lambda loss, *arguments: 1.5 * loss(*arguments)),
    _too_deep("bound_reach", _upper_reach),
    _too_deep("tighten", lambda cut, row, base: cut(row._replace(radius=0.9 * row.radius), base)),
]


@pytest.mark.usefixtures("fork")  # which compiles the search, so that only the tree is broken
@pytest.mark.parametrize(("name", "broken"), BROKEN, ids=[name for name, _ in BROKEN])
def test_a_search_with_a_broken_cut_yields_a_proof_that_is_rejected(
    cli, monkeypatch, tmp_path, name, broken
):
    monkeypatch.setattr(cuts, name, broken)
    result = cli("verify", "fork", "--samples", 300, "--certificate", tmp_path / "proof.json")
    assert result.status == 1 and "rejected the proof" in result.out and "trees[0]" in result.out
    assert not (tmp_path / "proof.json").exists()


def test_a_tree_that_is_cut_short_proves_what_it_can():
    problem, ends = sampled(eu.fork(), 300), []
    for effort in (0, 0.006, 5):
        best, certificate = certified(*problem, effort=effort)
        ends.append(check(certificate.proof).stationary_upper)
    assert certificate.upper == ends[0] > ends[1] > ends[2] > best.lower


def test_verify_says_where_the_proof_is_weaker_than_the_search(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("exact_ucrl.certificates.sweeps._TREE_SECONDS", 0.002)
    result = cli("verify", "fork", "--samples", 300, "--certificate", tmp_path / "proof.json")
    assert result.status == 0 and "too large to replay" in result.out


def test_verify_leaves_out_what_would_pass_the_limits(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(checker, "MAX_WORK", 7000)
    result = cli("verify", "fork", "--samples", 300, "--certificate", tmp_path / "proof.json")
    assert result.status == 0 and "v* and UCBVI are left out" in result.out


def test_penalties_widen_no_proved_bracket():
    # Action 1 of state 0 is forbidden, and state 3 is a pit that the ball lets action 0 avoid.
    estimate = np.repeat([[[0.45, 0.45, 0, 0.1]], *np.eye(4)[[2, 2, 3], None]], 2, axis=1)
    balls = eu.L1Set(estimate, [[0.5], [0], [0], [0]])
    for pit in (0, -1e9):
        proved = check(certified(balls, [[0.5, -1e9], [1, 1], [0, 0], [pit, pit]], 3)[1].proof)
        assert proved.stationary <= Fraction(13, 8) <= proved.stationary_upper < 1.625 + 2e-6


def test_several_starts_are_said_to_have_models_of_their_own():
    best, certificate = certified(*sampled(eu.fork(), 300), start=[0.5, 0.5, 0])
    proved = check(certificate.proof)
    assert float(proved.stationary_upper) == pytest.approx(best.upper, abs=1e-8)
    assert "a model of its own for each start state" in str(proved)
    assert "one model" not in str(proved)


def test_check_confirms_the_problem_that_it_is_given(cli, tmp_path):
    path, problem = tmp_path / "proof.json", ["fork", "--samples", 300]
    written = cli("verify", *problem, "--samples", 50, "--certificate", path)
    proofs = json.loads(cli("check", path, *problem, "--json").out)["proofs"]
    assert [proof["about"] for proof in proofs] == ["fork with 300 samples a pair", None]
    assert proofs[0]["digest"] in written.out
    assert all(Fraction(proofs[0][key]) > 0 for key in ("stationary_upper", "optimal", "ucbvi"))
    for option, value, words in (
        ("--seed", 1, "another confidence set"),
        ("--delta", 0.1, "another confidence set"),
        ("--horizon", 6, "the horizon 5"),
        ("--start", 1, "another start"),
    ):
        result = cli("check", path, *problem, option, value)
        assert result.status == 1 and words in result.out

    document = json.loads(path.read_text())
    estimates = [row["estimate"] for row in document["proofs"][0]["problem"]["rows"]]
    path.write_text(json.dumps(changed(document, ("proofs", 0, "truth", "model"), estimates)))
    assert cli("check", path).status == 0
    assert "another true model" in cli("check", path, *problem).out


@pytest.mark.parametrize(
    ("stripped", "lacking"),
    [
        ({"truth": None}, r"v\*"),
        ({"reward_range": None}, "UCBVI"),
        ({"stationary": [], "trees": []}, "UCRL"),
    ],
)
def test_with_a_model_a_file_must_prove_the_whole_chain(cli, tmp_path, stripped, lacking):
    path, problem, fork = tmp_path / "proof.json", ["fork", "--samples", 300], eu.fork()
    cli("verify", *problem, "--certificate", path)
    assert eu.check_certificate(path, fork, sampled(fork, 300)[0]) == eu.check_certificate(
        path, fork
    )
    with pytest.raises(eu.FalseProof, match="another confidence set"):
        eu.check_certificate(path, fork, sampled(fork, 301)[0])
    with pytest.raises(eu.FalseProof, match="other rewards"):
        eu.check_certificate(path, eu.MDP(fork.transitions, fork.rewards / 2, 5, 0, fork.available))

    document = json.loads(path.read_text())
    document["proofs"][0] |= stripped
    path.write_text(json.dumps(document))
    assert (cli("check", path).status, cli("check", path, *problem).status) == (0, 1)
    with pytest.raises(eu.FalseProof, match=f"leaves out {lacking}"):
        eu.check_certificate(path, fork)


def test_a_set_that_misses_the_model_proves_no_chain_for_it(tmp_path):
    fork = eu.fork()
    problem = eu.L1Set(fork.transitions[..., ::-1], 0.01, fork.available), fork.rewards, 5
    eu.certify(*problem, stationary=eu.stationary_ucrl(*problem), truth=fork).write(tmp_path / "p")
    with pytest.raises(eu.FalseProof, match="outside the set"):
        eu.check_certificate(tmp_path / "p", fork)


def test_a_certificate_of_version_2_proves_its_chain():
    [proved] = eu.check_certificate(STORED.with_name("version-2.json"), eu.fork(3))
    assert proved.optimal < proved.stationary <= proved.stationary_upper < proved.ucbvi


def test_a_staged_model_goes_from_a_file_to_a_checked_proof(cli, tmp_path):
    generator = np.random.default_rng(2)
    transitions, rewards = generator.dirichlet(np.ones(3), (4, 3, 2)), generator.random((4, 3, 2))
    eu.save_mdp(eu.MDP(transitions, rewards, 4, staged=True), tmp_path / "staged.npz")
    problem, path = [tmp_path / "staged.npz", "--samples", 5000], tmp_path / "proof.json"
    assert "No search ran" in cli("verify", *problem, "--certificate", path).out
    assert "v* < UCRL = extended < UCBVI" in cli("check", path, *problem).out


def test_a_proof_starts_where_the_true_model_does_as_the_chain_does():
    truth = eu.MDP(eu.fork().transitions, eu.fork().rewards, 5, 1, eu.fork().available)
    problem = sampled(truth, 300)
    proved = check(eu.certify(*problem, truth=truth).proof)
    assert proved.start == {1: 1}
    assert proved.optimal == pytest.approx(eu.backward_induction(truth).values[0, 1])
    assert check(eu.certify(*problem, 0, truth=truth).proof).start == {0: 1}


def test_the_range_behind_ucbvi_is_printed_since_no_digest_binds_it(fork):
    plain, wide = check(fork), check(changed(fork, ("reward_range",), ["-1/2", "70"]))
    assert wide.digest == plain.digest and wide.ucbvi > 10 * plain.ucbvi
    assert "rewards in [0, 1]" in str(plain) and "rewards in [-0.5, 70]" in str(wide)
