import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import exact_ucrl as eu


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "log.csv").write_text(text.replace(" ", "\n"))
        return eu.load_counts(tmp_path / "log.csv", **options)

    return load


def moves(log):
    """The counts by label."""
    states, actions = log.state_labels, log.action_labels
    return {
        (states[s], actions[a], states[t]): log.counts[s, a, t]
        for s, a, t in np.argwhere(log.counts)
    }


def test_names_and_sparse_ids_keep_their_labels(load):
    text = f"obs,act,next_obs,r 5,go,{10**15},1 {10**15},stay,5,0 5,go,{10**15},0"
    for log in load(text), eu.load_counts(pd.read_csv(io.StringIO(text.replace(" ", "\n")))):
        assert moves(log) == {(5, "go", 10**15): 2, (10**15, "stay", 5): 1}
        assert list(log.state_labels) == [5, 10**15, "(unseen)"]
        assert (log.mean_rewards[0, 0], log.rewards_seen) == (0.5, (0, 1))
        assert not log.has_end


def test_a_count_weighs_its_row_and_reward(load):
    log = load("state,action,next_state,reward,count 0,0,0,1,3 0,0,1,0,9 1,0,0,1,0")
    assert moves(log) == {(0, 0, 0): 3, (0, 0, 1): 9}
    assert log.mean_rewards[0, 0] == 0.25 and np.isnan(log.mean_rewards[1, 0])


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ("0,0,2", [0, 1, 2, 3]),
        ("2,0,4", [1, 2, 3, 4]),
        ("2,0,9", [2, 9, "(unseen 1)", "(unseen 2)"]),
    ],
)
def test_given_sizes_add_the_missing_states_and_actions(load, rows, labels):
    log = load("s,a,s' " + rows, states=4, actions=2)
    assert list(log.state_labels) == labels and log.counts.shape == (4, 2, 4)
    assert moves(log) == {tuple(map(int, rows.split(","))): 1}


def test_terminated_ends_an_episode_and_truncated_does_not(load):
    log = load("state,action,next_state,terminated,truncated 0,0,1,TRUE,no 2,0,1,false,1")
    assert moves(log) == {(0, 0, "(end)"): 1, (2, 0, 1): 1}
    assert log.known.tolist() == [[False]] * 4 + [[True]]
    assert log.initial.tolist() == [0.5, 0, 0.5, 0, 0]


def test_a_terminated_row_may_leave_out_its_next_state(load):
    log = load("state,action,next_state,terminated 0,0,1,0 1,0,,1")
    assert moves(log) == {(0, 0, 1): 1, (1, 0, "(end)"): 1}


def test_a_state_may_be_called_none(load):
    log = load("state,action,next_state,truncated a,0,None,0 None,0,None,1")
    assert moves(log) == {("a", 0, "None"): 1, ("None", 0, "None"): 1}


def test_a_bare_done_stays_open_until_an_option_settles_it(load):
    text = "state,action,next_state,done 0,0,1,1 0,1,2,0 2,0,1,1"
    assert load(text).unsettled.sum() == 2 and "2 rows (line 2, line 4)" in load(text).notes[0]
    limited = load(text, step_limit=2)
    assert moves(limited)[0, 0, "(end)"] == 1 and limited.unsettled.sum() == 1
    assert moves(load(text, ends="terminated"))[2, 0, "(end)"] == 1
    assert not load(text, ends="truncated").has_end and not load(text, ends="truncated").notes


def test_next_states_may_come_from_the_next_rows(load):
    log = load("episode,obs,action,terminal a,5,1,0 b,5,0,0 a,6,0,0 b,6,1,1 a,6,1,1")
    assert moves(log) == {(5, 1, 6): 1, (5, 0, 6): 1, (6, 0, 6): 1, (6, 1, "(end)"): 2}
    assert "envs" in load("obs,action,terminal 5,1,0 6,1,1").doubts
    assert "envs" not in load("obs,action,terminal 5,1,0 6,1,1", envs=1).doubts


def test_the_pair_that_reset_returns_is_its_state():
    first = (np.int64(3), {"prob": 1})
    log = eu.load_counts({"s": [first, 4, first], "a": [0, 0, 0], "next_s": [4, 3, 3]})
    assert moves(log) == {(3, 0, 4): 1, (4, 0, 3): 1, (3, 0, 3): 1}


def test_a_rollout_buffer_has_a_column_for_each_environment():
    states = np.array([[0, 2], [1, 3], [0, 2]])
    buffer = {"obs": states[..., None], "actions": 0 * states, "terminated": states % 2, "seed": 7}
    assert moves(eu.load_counts(buffer, resets="plain")) == {
        (0, 0, 1): 1,
        (2, 0, 3): 1,
        (1, 0, "(end)"): 1,
        (3, 0, "(end)"): 1,
    }


@pytest.mark.parametrize("name", ["visits", "n", "weight", "frequency"])
def test_only_count_or_a_named_column_is_a_count(name):
    rows = {"state": [0, 1], "a": [0, 0], "next_s": [0, 0], name: [7, 3]}
    assert eu.load_counts(rows).visits.sum() == 2
    assert "--column count=NAME" in eu.load_counts(rows).doubts["ends"]
    named = eu.load_counts(rows, columns={"count": name})
    assert named.visits.sum() == 10 and name in named.assumptions["counts"]


def test_counts_and_rewards_are_added_up_by_outcome():
    drawn = np.random.default_rng(0).integers(6, size=(2000, 5))
    frame = pd.DataFrame(drawn, columns=["state", "action", "next_state", "reward", "count"])
    log = eu.load_counts(frame, states=6)
    counts, paid = np.zeros((6, 6, 6), int), np.zeros((6, 6))
    np.add.at(counts, tuple(drawn.T[:3]), drawn[:, 4])
    np.add.at(paid, tuple(drawn.T[:2]), drawn[:, 3] * drawn[:, 4])
    assert (log.counts == counts).all() and np.allclose(log.mean_rewards * log.visits, paid)


def test_each_state_may_have_its_own_actions(load):
    text = "state,action,next_state 0,a,1 1,b,2"
    seen = load(text, available="seen", states=3)
    assert seen.available.tolist() == [[True, False], [False, True], [True, True]]
    assert not seen.doubts and list(load(text, states=3).doubts) == ["actions"]
    listed = load(text, available={"state": [0, 0], "action": ["a", "c"]}, states=3)
    assert listed.available[0].tolist() == [True, False, True]
    with pytest.raises(eu.InputError, match=r"line 2: .*an action that its state has"):
        load(text, available={"state": [0], "action": ["b"]})


def test_the_user_can_say_what_done_means(load):
    text = "state,action,next_state,done 0,0,0,1"
    assert moves(load(text, columns={"terminated": "done"})) == {(0, 0, "(end)"): 1}
    assert moves(load(text, columns={"truncated": "done"})) == {(0, 0, 0): 1}


def test_interleaved_episodes_show_their_starts_once_their_environments_are_known(load):
    text = "episode,state,action,next_state a,0,0,1 b,2,0,3 a,1,0,1 b,3,0,3 c,0,0,1 d,2,0,3"
    assert load(text).episodes is None
    assert load(text, envs=2).initial.tolist() == [0.5, 0, 0.5, 0, 0, 0]


def test_shuffled_rows_start_at_the_first_row(load):
    log = load("state,action,next_state 2,0,0 1,0,0 2,0,1")
    assert log.episodes is None and log.initial.tolist() == [0, 0, 1, 0]


def test_known_rewards_come_from_a_table_or_an_array(load, tmp_path):
    (tmp_path / "r.csv").write_text("state;action;reward\n2;0;0,5\n0;0;3\n1;0;4\n")
    np.save(tmp_path / "r.npy", array := [[3], [4], [0.5]])
    for rewards in tmp_path / "r.csv", tmp_path / "r.npy", array:
        log = load("state,action,next_state 0,0,1", rewards=rewards, states=3)
        assert log.given_rewards.tolist() == array


def test_a_large_log_is_sparse():
    states = np.arange(50_000)
    log = eu.load_counts(pd.DataFrame({"s": states, "a": states % 2, "next_s": states[::-1]}))
    assert sp.issparse(log.counts) and log.counts.shape == (100_002, 50_001)
    assert log.counts[2 * 49_999 + 1, 0] == 1 and log.counts.sum() == 50_000


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("state,next_state,last_action,my_action 0,0,a,b", {}, "'last_action', 'my_action'"),
        ("state,action,next_state,done 0,0,1,0 1,0,1,maybe", {}, "line 3: .*true or false"),
        ("state,action,next_state,count 0,0,1,0.5", {}, "line 2: .*whole number"),
        ("state,action,next_state,count 0,0,1,0", {}, "add up"),
        ("state,action,next_state 0,0,1 NaN,0,1", {}, "line 3"),
        ("state,action,next_state,probability 0,0,1,0.5 0,0,0,0.5", {}, "a model, not a log"),
        ("s,a,sp,done 0,0,,0 1,0,1,1", {"in_order": True}, "line 2: .*no episode ends here"),
        ("s,a,sp,done 0,0,1,0 1,0,1,1", {"step_limit": 1}, "line 3: .*past the step limit"),
        ("s,a,sp,done 0,0,1,0 0,0,1,0 0,0,1,1", {"in_order": True}, "line 3: .*--in-order needs"),
        ("s,a,sp,done" + " 0,0,1,0" * 3, {"envs": 2}, "line 4: .*--envs 2 needs"),
        ("s,a,sp,done 0,0,1,0 0,0,1,1", {"resets": "same-step"}, "line 3: .*same-step needs"),
        ("s,a,sp,done 0,0,1,1 0,0,1,1", {"resets": "next-step"}, "line 3: with next-step"),
        ("s,a,sp,done 0,0,1,1 0,0,1,1", {"resets": "same-step"}, "line 3: with same-step"),
        ("s,a,sp,r,done 0,0,1,1,1 1,0,0,1,0", {"resets": "next-step"}, "line 3: .*pays 0"),
        ("s,a,sp,r,done 0,0,1,1,1 1,0,0,0,1", {"resets": "next-step"}, "line 3: .*no flag"),
        ("s,a,done,ep 0,0,1,0 1,0,0,0", {"in_order": True}, "line 3: .*the flagged end"),
        ("s,a,step 0,0,0 1,0,1 1,0,3", {"in_order": True}, "line 4: the step before .* missing"),
        ("s,a,step 0,0,1 1,0,0 1,0,2", {"in_order": True}, "line 2: .*comes later"),
        ("s,a,sp,step 0,0,1,0.5", {}, "line 2: .*--column step= ignores it"),
        ("s,a,sp,env 0,0,1,x 0,0,1,y", {"envs": 1}, "line 3: .*as --envs says"),
        ("s,a,sp,done 0,0,1,0 1,0,1,1", {"ends": "none"}, "line 3: .*as --ends none says"),
        ("s,a,sp,terminal 0,0,1,1", {"ends": "truncated"}, "line 2: .*as --ends truncated says"),
        ("s,a,sp 0,0,1", {"ends": "terminated"}, "needs a column `done` or `episode`"),
        ("s,a,sp 0,0,1", {"ends": "none", "step_limit": 3}, "no reset and no limit"),
        ("s,a,sp,count 0,0,1,5", {"resets": "next-step"}, "has no order"),
        ("s,a,sp 0,0,1", {"led_into": True}, "--led-into does not apply"),
        ("s,a,sp 0,0,1", {"in_order": "no"}, "not True or False"),
        ("state,action,next_state 0,0,1", {"resets": "auto"}, "not one of plain"),
        ("state,action,reward 0,0,1", {}, "no next_state column"),
        ("state,action,next_state 0,0,1", {"states": 1}, "the data has 2"),
        ("state,action,next_state 0,0,1", {"states": 10**15}, "1,000,000,000,000,000 states"),
        ("state,action,next_state 0,0,1", {"columns": {"stat": "state"}}, "not a column's role"),
        ("state,action,next_state 0,0,1", {"columns": {"reward": "pay"}}, "no column 'pay'"),
    ],
)
def test_a_mistake_is_named(load, text, options, message):
    with pytest.raises(eu.InputError, match=message):
        load(text, **options)


def with_actions(*actions, **options):
    rows = {"state": [0] * len(actions), "action": actions, "next_state": [0] * len(actions)}
    return eu.load_counts(rows, states=1, **options)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (("X  ", " X "), "row 1: .*only in their outer blanks"),
        (("s1", "S1", "s2"), "has 3 .*; 'S1' and 's1' look alike"),
    ],
)
def test_labels_that_may_be_one_are_named(actions, message):
    with pytest.raises(eu.InputError, match=message):
        with_actions(*actions, actions=2)


def test_labels_are_exact_and_a_guarantee_names_those_that_look_alike():
    log = with_actions("go", " go", "Go", actions=2)
    assert list(log.action_labels) == ["go", "Go"]
    assert "taken as two labels" in str(eu.plan_from_log(log, 2, reward_range=(0, 1), start=0))
    assert "labels" not in with_actions("go", "stay").assumptions
