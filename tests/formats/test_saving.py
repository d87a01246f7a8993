from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import exact_ucrl as eu

SWAP = [[[0, 1]], [[1, 0]]]


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_a_file_of_version_2_opens_whole(kind):
    mdp = eu.load_mdp(Path(__file__).with_name(f"version-2-{kind}.npz"))
    assert mdp.staged and sp.issparse(mdp.transitions[0]) == (kind == "sparse")
    first, second = (rows[mdp.available.ravel()].tolist() for rows in dense(mdp))
    assert first == [[0.25, 0.75, 0], [0, 0, 1], [0.5, 0, 0.5], [0, 0, 1]]
    assert second == [[1, 0, 0], [0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]]
    assert mdp.rewards.tolist() == [[[1, -0.5], [2, 0], [0, 0]], [[0, 3], [1, 0], [0, 0]]]
    assert np.argwhere(mdp.known).tolist() == [[2, 0]]
    assert (mdp.horizon, mdp.start.tolist(), mdp.reward_range) == (2, [0.25, 0.75, 0], (-1, 3))
    assert (mdp.state_labels, mdp.action_labels) == ((-4, (0, "x"), "012"), ("go", 5))


@pytest.mark.parametrize("staged", [False, True])
def test_terminal_values_and_marked_states_are_kept_or_refused(tmp_path, staged):
    mdp = eu.MDP(SWAP, [[0], [1]], 3, staged=staged, terminal_values=[0, 5], marked={"goal": [1]})
    eu.save_mdp(mdp, path := tmp_path / "model.npz")
    again = eu.load_mdp(path)
    assert eu.backward_induction(again).values[0].tolist() == [6, 2]
    assert again.staged == staged and again.marked["goal"].tolist() == [1]
    with np.load(path) as stored:
        assert stored["format_version"] == 3  # earlier releases would drop the values
    with pytest.raises(eu.InputError, match=r"no place for (terminal values|steps)"):
        eu.save_mdp(mdp, tmp_path / "model.csv")


@pytest.mark.parametrize(
    "fields",
    [
        {"horizon": 7, "initial": 5},
        {"horizon": 20, "initial": [0.5, 0, 0, 0, 0.25, 0.25], "reward_range": (-1, 2)},
        {"horizon": 20, "state_labels": [5, 4, 3, 2, 1, 0]},
        {"horizon": 20, "state_labels": ["a", "b", "c", "d", "e", 0]},
    ],
)
def test_a_transition_list_keeps_the_start_the_horizon_and_the_range(tmp_path, fields):
    river = eu.riverswim()
    mdp = eu.MDP(river.transitions, river.rewards, **fields)
    eu.save_mdp(mdp, path := tmp_path / "model.csv")
    again = eu.load_mdp(path)
    value = again.start @ eu.backward_induction(again).values[0]
    assert value == pytest.approx(mdp.start @ eu.backward_induction(mdp).values[0], rel=1e-12)
    assert again.reward_range == mdp.reward_range and eu.load_mdp(path, 3).horizon == 3
    eu.save_mdp(river, path)
    assert path.read_text().startswith("idstatefrom,idaction,idstateto,probability,reward\n")


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_a_file_of_version_1_opens_whole(kind):
    mdp = eu.load_mdp(Path(__file__).with_name(f"version-1-{kind}.npz"))
    assert sp.issparse(mdp.transitions) == (kind == "sparse")
    rows = sp.csr_array(mdp.transitions.reshape(6, 3)).toarray()[mdp.available.ravel()]
    assert rows.tolist() == [[0.25, 0.75, 0], [0, 0, 1], [0.5, 0, 0.5], [0, 0, 1]]
    assert mdp.rewards.tolist() == [[1, -0.5], [2, 0], [0, 0]]
    assert np.argwhere(mdp.known).tolist() == [[2, 0]]
    assert (mdp.horizon, mdp.start.tolist(), mdp.reward_range) == (7, [0.25, 0.75, 0], (-1, 3))
    assert (mdp.state_labels, mdp.action_labels) == ((-4, "=x", "012"), ("go", 5))


@pytest.mark.parametrize(
    ("labels", "fits_a_table"),
    [
        ((3, "a, b"), True),
        (("=1", "'=1"), True),
        (((0, 1), (1, ("x",))), False),
        (("1", "1.0"), False),
        ((1, "1"), False),
        ((0.5, None), False),
        (("a", " a"), False),
        (("", "a\0"), False),
    ],
)
def test_saved_labels_come_back_the_same_or_are_refused(tmp_path, labels, fits_a_table):
    mdp = eu.MDP(SWAP, [[0], [1]], 3, state_labels=labels)
    eu.save_mdp(mdp, tmp_path / "model.npz")
    assert repr(eu.load_mdp(tmp_path / "model.npz").state_labels) == repr(labels)
    if fits_a_table:
        eu.save_mdp(mdp, tmp_path / "model.csv")
        assert eu.load_mdp(tmp_path / "model.csv").state_labels == labels
    else:
        with pytest.raises(eu.InputError, match=r"save it as \.npz"):
            eu.save_mdp(mdp, tmp_path / "model.csv")
        assert [file.name for file in tmp_path.iterdir()] == ["model.npz"]


def test_a_label_that_no_file_can_hold_is_refused(tmp_path):
    mdp = eu.MDP(SWAP, [[0], [1]], 3, action_labels=[frozenset("a")])
    with pytest.raises(eu.InputError, match="action_labels cannot be saved"):
        eu.save_mdp(mdp, tmp_path / "model.npz")


def dense(mdp):
    return [sp.csr_array(step.reshape(-1, mdp.states)).toarray() for step in mdp.transitions]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shared_rewards", [False, True])
@pytest.mark.parametrize("shared_rows", [False, True])
def test_a_staged_model_is_saved_with_what_it_shares(tmp_path, sparse, shared_rows, shared_rewards):
    generator = np.random.default_rng(0)
    steps = generator.dirichlet(np.ones(3), (3, 3, 3))  # H = S = A, so no shape can tell
    steps = [sp.csr_array(step.reshape(9, 3)) for step in steps] if sparse else steps
    rewards = generator.random((3, 3, 3))
    mdp = eu.MDP(
        steps[0] if shared_rows else steps,
        rewards[0] if shared_rewards else rewards,
        3,
        staged=True,
    )
    eu.save_mdp(mdp, path := tmp_path / "model.npz")
    again = eu.load_mdp(path)
    assert again.staged and again.horizon == 3 and sp.issparse(again.transitions[0]) == sparse
    assert np.allclose(dense(again), dense(mdp), rtol=1e-15, atol=0)
    assert np.array_equal(again.rewards, mdp.rewards)
    with np.load(path) as stored:
        assert stored["format_version"] == 2
        assert stored["rewards"].size == (9 if shared_rewards else 27)
        assert stored["transitions" + "_data" * sparse].size == (27 if shared_rows else 81)
    if not (shared_rows and shared_rewards):
        with pytest.raises(eu.InputError, match=r"horizon is 4|not .*\(4, 3, 3\)"):
            eu.load_mdp(path, 4)
    with pytest.raises(eu.InputError, match="a staged model is saved as"):
        eu.save_mdp(mdp, tmp_path / "model.csv")
