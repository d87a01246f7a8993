import numpy as np
import pytest
import scipy.sparse as sp

import exact_ucrl as eu

RNG = np.random.default_rng(0)
P = RNG.dirichlet(np.ones(3), (3, 3))
R = RNG.random((3, 3))


def load(tmp_path, arrays, **options):
    np.savez(tmp_path / "model.npz", **arrays)
    return eu.load_mdp(tmp_path / "model.npz", **options)


def test_the_layout_is_never_guessed(tmp_path):
    arrays = {"transitions": P, "rewards": R}
    assert np.allclose(load(tmp_path, arrays).transitions, P)
    assert np.allclose(load(tmp_path, arrays, action_first=True).transitions, P.swapaxes(0, 1))
    with pytest.raises(eu.InputError, match="--action-first"):
        load(tmp_path, {"P": P[:2], "R": R[:, :2]})


@pytest.mark.parametrize("matrix", [np.array, sp.csr_matrix])
def test_rewards_come_by_state_pair_or_transition(matrix):
    by_action = [matrix(P[:, a]) for a in range(2)]
    paid = np.arange(18.0).reshape(3, 2, 3)
    for rewards, expected in [
        (R[:, 0], R[:, [0, 0]]),
        (R[:, :2], R[:, :2]),
        ([matrix(paid[:, a]) for a in range(2)], (P[:, :2] * paid).sum(-1)),
    ]:
        mdp = eu.from_arrays(by_action, rewards, 5, action_first=True)
        assert np.allclose(mdp.rewards, expected)
        rows = sp.csr_array(mdp.transitions.reshape(6, 3)).toarray()
        assert np.allclose(rows, P[:, :2].reshape(6, 3))


def test_rounded_rows_are_accepted_and_wrong_ones_named(tmp_path):
    mdp = load(tmp_path, {"transitions": P.round(6), "rewards": R})
    assert np.allclose(mdp.transitions.sum(-1), 1, rtol=0, atol=1e-15)
    with pytest.raises(eu.InputError, match=r"model.npz: transitions\[0, 0\]"):
        load(tmp_path, {"transitions": P * 0.9, "rewards": R})


def test_a_sparse_model_is_saved_with_all_its_fields(tmp_path):
    mdp = eu.MDP(sp.csr_array(P.reshape(9, 3)), R, 7, initial=[0.5, 0, 0.5], reward_range=(-1, 2))
    eu.save_mdp(mdp, tmp_path / "model.npz")
    again = eu.load_mdp(tmp_path / "model.npz")
    assert np.allclose(again.transitions.toarray(), P.reshape(9, 3))
    assert (again.horizon, list(again.initial), again.reward_range) == (7, [0.5, 0, 0.5], (-1, 2))
    assert eu.load_mdp(tmp_path / "model.npz", 4).horizon == 4


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"transitions": P.astype(object), "rewards": R}, "pickled"),
        ({"transitions": P.astype(str), "rewards": R}, "real numbers"),
        ({"arr_0": P}, "found 'arr_0'"),
        (
            {"R": [[0]], "transitions_data": [1]}
            | {"transitions_indices": [0.5], "transitions_indptr": [0, 1]},
            "arrays of integers",
        ),
        (
            {"transitions": [[0, 1], [2, 2], [1, 0]], "rewards": R[:, :2]},
            r"transitions.*shape \(3, 2\)",
        ),
        ({"P": P.swapaxes(1, 2), "R": R}, "read as s,a,n.*axes=s,n,a"),
        ({"P": P, "R": R, "mu0": P[0, 0]}, "'mu0' may change the model.*initial=mu0"),
        ({"P": P, "R": R, "terminated": P > 0.5}, "'terminated' may change the model"),
        ({"P": P, "R": R, "v_term": [0, 0, 5], "discount": 0.9}, "FILE.npz:v_term=,discount="),
        ({"P": P, "R": np.full((3, 3), -np.inf)}, "allows no action"),
        ({"transitions": P, "rewards": R, "format_version": 4}, "version '4'"),
        (
            {
                "rewards": [[0.0]],
                "transitions_data": [1.0],
                "transitions_indices": [5],
                "transitions_indptr": [0, 1],
            },
            "not a CSR matrix",
        ),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, arrays, message):
    with pytest.raises(eu.InputError, match=message):
        load(tmp_path, arrays)


@pytest.mark.parametrize("content", [b"", b"state,action", b"PK\x03\x04 cut short"])
def test_a_damaged_file_is_refused(tmp_path, content):
    (tmp_path / "model.npz").write_bytes(content)
    with pytest.raises(eu.InputError, match="damaged"):
        eu.load_mdp(tmp_path / "model.npz")


@pytest.mark.parametrize(("axes", "order"), [("s,n,a", (0, 2, 1)), ("n, s, a", (2, 0, 1))])
def test_the_axes_may_come_in_any_order(axes, order):
    paid = np.arange(18.0).reshape(3, 2, 3)
    mdp = eu.from_arrays(P[:, :2].transpose(order), paid.transpose(order), 5, axes=axes)
    assert np.allclose(mdp.transitions, P[:, :2])
    assert np.allclose(mdp.rewards, (P[:, :2] * paid).sum(-1))
    with pytest.raises(eu.InputError, match="not an order of"):
        eu.from_arrays(P, R, 5, axes="s,a")


def test_a_reward_of_minus_infinity_marks_a_missing_action():
    transitions = [[[1, 0], [0, 0]], [[1, 0], [0, 1]]]
    mdp = eu.from_arrays(transitions, [[-2, -np.inf], [0, 1]], 3)
    assert eu.backward_induction(mdp).values[0].tolist() == [-6, 3]


def test_arrays_may_have_other_names(tmp_path):
    np.savez(path := tmp_path / "m.npz", T=P, pay=R, d0=[0, 0, 1], rewards=-R)
    mdp = eu.load_mdp(f"{path}:transitions=T,rewards=pay,initial=d0")
    assert np.array_equal(mdp.rewards, R) and mdp.start.tolist() == [0, 0, 1]
    assert eu.load_mdp(path, columns={"transitions": "T", "d0": ""}).initial == 0
    with pytest.raises(eu.InputError, match="no array 'Q'"):
        eu.load_mdp(f"{path}:transitions=Q")


def test_terminal_values_may_have_another_name(tmp_path):
    np.savez(path := tmp_path / "m.npz", P=P, R=R, v_term=[0, 0, 5], discount=1.0, author="me")
    mdp = eu.load_mdp(f"{path}:terminal_values=v_term,discount=")
    assert mdp.terminal_values.tolist() == [0, 0, 5]


def test_arrays_are_staged_only_on_request(tmp_path):
    steps, paid = np.stack([P, P[::-1]]), np.stack([R, -R])
    paid[:, 0, 1] = -np.inf
    np.savez(path := tmp_path / "m.npz", P=steps, R=paid, moved=steps.transpose(1, 2, 3, 0))
    for options in "staged=true", "transitions=moved,axes=s,a,n,h":
        mdp = eu.load_mdp(f"{path}:{options}")
        assert mdp.horizon == 2 and np.argwhere(~mdp.available).tolist() == [[0, 1]]
        assert np.allclose(mdp.transitions[:, 1:], steps[:, 1:])
        assert np.array_equal(mdp.rewards[:, 1:], paid[:, 1:])
    with pytest.raises(eu.InputError, match="staged=True"):
        eu.load_mdp(path)
    shared = eu.from_arrays(P[None], R[None], 5, staged=True)
    assert shared.rewards.strides[0] == shared.transitions.strides[0] == 0
