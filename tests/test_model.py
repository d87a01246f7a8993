import math

import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl.core import rows
from exact_ucrl.core.files import whole_file
from exact_ucrl.models.environments import built_in

STAY = np.eye(2)[:, None, :]


def test_the_radius_is_the_lectures_and_does_not_overflow():
    for u in (1, 34, 10**12):
        beta = 2 * math.sqrt((6 * math.log(2) + math.log(u * (u + 1) * 12 * 20)) / (2 * u))
        assert eu.l1_radius(np.int64(u), 6, 2, 0.05) == pytest.approx(beta, rel=1e-14)


@pytest.mark.parametrize("store", [np.array, lambda n: sparse.csr_array(np.reshape(n, (4, 2)))])
def test_unvisited_known_and_missing_rows(store):
    counts = store([[[0, 0], [1, 3]], [[5, 0], [2, 2]]])
    balls = eu.L1Set.from_counts(
        counts, available=[[1, 1], [1, 0]], known=[[0, 0], [1, 0]], scale=0.01
    )
    assert (balls.estimate.reshape(4, 2) @ np.eye(2)).tolist() == [
        [1, 0],
        [0.25, 0.75],
        [0, 1],
        [0, 1],
    ]
    assert balls.radius.ravel() == pytest.approx(
        [eu.l1_radius(1, 2, 2, 0.05), eu.l1_radius(4, 2, 2, 0.05) / 100, 0, 0]
    )


@pytest.mark.parametrize("kind", [eu.L1Set, eu.KLSet])
def test_a_radius_of_the_users_own_serves_the_visited_pairs(kind):
    counts = [[[3, 1]], [[0, 0]]]
    radius = kind.from_counts(counts, scale=0.5, radius=lambda visits: 1 / visits).radius
    assert radius[0, 0] == 1 / 8 and radius[1, 0] >= 2
    for wrong, message in (0.3, "must be a function"), (lambda visits: [1, 2, 3], "has shape"):
        with pytest.raises(eu.InputError, match=message):
            kind.from_counts(counts, radius=wrong)


def test_counts_are_seeded_and_close_to_the_model_when_many():
    mdp = eu.riverswim()
    counts = eu.sample_counts(mdp, 10**12, seed=3)
    assert (counts.sum(axis=2) == 10**12).all()
    assert counts / 1e12 == pytest.approx(mdp.transitions, abs=1e-5)
    assert (counts[mdp.transitions == 0] == 0).all()
    assert (counts == eu.sample_counts(mdp, 10**12, seed=3)).all()
    assert (counts != eu.sample_counts(mdp, 10**12, seed=4)).any()


def test_a_sparse_model_gives_the_same_counts_as_a_dense_one():
    thin = eu.random_sparse_mdp(30, 2, 4)
    dense = eu.MDP(thin.transitions.toarray().reshape(30, 2, 30), thin.rewards, 20)
    assert (
        eu.sample_counts(thin, 50).toarray().ravel() == eu.sample_counts(dense, 50).ravel()
    ).all()


def test_a_reward_on_the_next_state_enters_as_its_expectation():
    mdp = eu.MDP([[[0.25, 0.75]], [[0, 1]]], [[[4, 8]], [[9, -1]]], 1)
    assert (mdp.rewards.tolist(), mdp.reward_range) == ([[7], [-1]], (-1, 7))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": 0.9 * STAY}, r"transitions\[0, 0\] sums to 0.9, not 1"),
        ({"transitions": np.ones((2, 1, 3)) / 3}, "transitions has shape"),
        ({"rewards": [[0], [np.nan]]}, r"rewards\[1, 0\] is nan"),
        ({"rewards": [0, 1]}, "rewards has shape"),
        ({"horizon": 0}, "horizon is 0"),
        ({"horizon": 2.5}, "horizon is 2.5"),
        ({"initial": 2}, "initial is 2"),
        ({"initial": [0.5, 0.4]}, "initial sums to 0.9"),
        ({"available": [[1], [0]]}, r"available\[1\] allows no action"),
        ({"transitions": STAY[::-1], "known": [[0], [1]]}, r"known\[1, 0\].*not a self-loop"),
        ({"reward_range": (0, 0.5)}, "outside reward_range"),
    ],
)
def test_a_bad_model_is_named(change, message):
    with pytest.raises(eu.InputError, match=message):
        eu.MDP(**{"transitions": STAY, "rewards": [[0], [1]], "horizon": 3, **change})


@pytest.mark.parametrize(
    ("counts", "delta", "message"),
    [
        (STAY, 0, "delta is 0"),
        (STAY, 1, "delta is 1"),
        (STAY, np.nan, "delta is nan"),
        (-STAY, 0.1, r"counts\[0, 0, 0\] is -1"),
        (STAY / 2, 0.1, r"counts\[0, 0, 0\] is 0.5"),
        (sparse.csr_array([[1, 0], [-2, 0]]), 0.1, r"counts\[1, 0\] is -2"),
    ],
)
def test_bad_counts_are_named(counts, delta, message):
    with pytest.raises(eu.InputError, match=message):
        eu.L1Set.from_counts(counts, delta)


def test_built_in_names_take_options():
    assert built_in("riverswim:9").states == 9
    assert built_in("random:4,actions=5", horizon=2).rewards.shape == (4, 5)
    for name, message in [
        ("riverswim:x", "not a number"),
        ("random:size=3", "takes states"),
        ("random:1e6", "would need"),
    ]:
        with pytest.raises(eu.InputError, match=message):
            built_in(name)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("result.txt", "old")]


@pytest.mark.parametrize("wrong", [None, -0.5, 2.0, np.nan, np.inf])
@pytest.mark.parametrize("states", [1, 8, 21])
def test_rows_come_back_from_their_blocks_unless_one_is_no_distribution(states, wrong):
    random = np.random.default_rng(states)
    table = random.dirichlet(np.ones(states), (states, 2))
    loops = random.random((states, 2)) < 0.3
    table[loops], loops[-1, -1] = np.nan, False
    table[-1, -1] = 1 / states
    if wrong is None:
        expected = np.where(loops[:, :, None], np.eye(states)[:, None], table)
        assert rows.store_rows(table, "transitions", loops).table() == pytest.approx(expected)
        return
    table[-1, -1, 0] = wrong
    with pytest.raises(eu.InputError, match=rf"transitions\[{states - 1}, 1"):
        rows.store_rows(table, "transitions", loops)


def test_terminal_values_are_a_read_only_copy_that_every_stage_keeps():
    assert eu.MDP(STAY, [[0], [1]], 2).terminal_values.tolist() == [0, 0]
    given = np.array([0, 5])
    mdp = eu.MDP(STAY, [[0], [1]], 2, staged=True, terminal_values=given)
    given[1] = 6
    assert mdp.stage(1).terminal_values.tolist() == [0.0, 5.0]
    assert mdp.terminal_values.dtype == float and not mdp.terminal_values.flags.writeable


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2, 3], r"terminal_values has shape \(3,\), not \(2,\)"),
        (5, r"terminal_values has shape \(\), not \(2,\)"),
        ([0, math.nan], r"terminal_values\[1\] is nan"),
        ([-math.inf, 0], r"terminal_values\[0\] is -inf"),
    ],
)
def test_wrong_terminal_values_are_named(values, message):
    with pytest.raises(eu.InputError, match=message):
        eu.MDP(STAY, [[0], [1]], 2, terminal_values=values)


def test_marked_states_are_sorted_and_checked():
    marked = {"goal": [1, 0, 1], "none": [], "mask": [False, True]}
    mdp = eu.MDP(STAY, [[0], [1]], 2, staged=True, marked=marked)
    found = {name: states.tolist() for name, states in mdp.stage(0).marked.items()}
    assert found == {"goal": [0, 1], "none": [], "mask": [1]}
    assert eu.MDP(STAY, [[0], [1]], 2).marked == {}
    for wrong in 2, -1, 0.5:
        with pytest.raises(eu.InputError, match=rf"marked\['goal'\]\[1\] is {wrong}, not a state"):
            eu.MDP(STAY, [[0], [1]], 2, marked={"goal": [0, wrong]})
