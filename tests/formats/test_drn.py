import pytest

import exact_ucrl as eu

DRN = """// Exported by storm
@type: MDP
@value_type: double
@parameters

@reward_models
time cost
@nr_states
2
@nr_choices
3
@model
state 0 [1, 10] "at home"
//[s=0]
\taction wait [0, 20]
\t\t0 : 1
state 1 [2, 0] init
\taction __NOLABEL__ [0.5, 30]
\t\t0 : 1/4
\t\t1 : 0.75
\taction wait
\t\t1 : 1
"""


def write(tmp_path, text=DRN):
    (tmp_path / "model.drn").write_text(text)
    return tmp_path / "model.drn"


@pytest.mark.parametrize(
    ("structure", "rewards"), [("time", [1, 2.5, 2]), (2, [30, 30, 0]), ("cost", [30, 30, 0])]
)
def test_a_step_earns_the_reward_of_its_state_and_its_action(tmp_path, structure, rewards):
    mdp = eu.load_mdp(write(tmp_path), reward_structure=structure)
    assert mdp.rewards[mdp.available].tolist() == rewards
    assert mdp.transitions[mdp.available].tolist() == [[1, 0], [0.25, 0.75], [0, 1]]
    assert mdp.initial == 1 and mdp.marked["at home"].tolist() == [0]


def test_intervals_and_their_point_rewards_are_read(tmp_path):
    text = DRN.replace("1/4", "[0.1, 0.25]").replace("[1, 10]", "[[1, 1], [10, 10]]")
    model = eu.load_interval_mdp(f"{write(tmp_path, text)}:reward_structure=cost")
    assert model.confidence.lower[1, 0].tolist() == [0.1, 0.75]
    assert model.rewards.tolist() == [[30, 0], [30, 0]]
    assert model.marked["at home"].tolist() == [0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("time cost", "a b", "no reward structure 'cost'"),
        ("@type: MDP", "@type: CTMC", "continuous time"),
        ("@parameters\n", "@parameters\np", "parameters"),
        ("\taction wait\n\t\t1 : 1\n", "", "announces '3' as @nr_choices and has 2"),
        ("\t\t1 : 1\n", "", "line 21: expected"),
        ("state 1", "state 2", "line 17: .*next in order"),
        ("1 : 0.75", "2 : 0.75", "line 20: .*from 0 to 1"),
        ("0.75", "0.7", "line 19: .*sum to 0.95"),
        ("[0, 20]", "[0]", "line 15: .*empty"),
        ("[0, 20]", "[0, 20", "line 15: .*not of the form"),
        ("[0, 20]", "[0, [1, 2]]", "line 15: the reward is an interval"),
        ("@model", "", "no line @model"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, old, new, message):
    with pytest.raises(eu.InputError, match=message):
        eu.load_mdp(write(tmp_path, DRN.replace(old, new)), reward_structure="cost")
