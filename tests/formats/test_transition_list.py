import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import exact_ucrl as eu

HEADER = "idstatefrom,idaction,idstateto,probability,reward"
ROWS = ["1,1,1,0.25,-2", "1,1,3,0.75,2", "1,2,7,1,0.5", "3,1,1,0.5,0", "3,1,1,0.5,1"]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


def load(tmp_path, text, **options):
    path = tmp_path / "model.csv"
    path.write_bytes(text.encode())
    return eu.load_mdp(path, 3, **options)


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "blanks": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "capitals": CLEAN.upper(),
    "other names": CLEAN.replace(HEADER, "State,Action,Next state,Prob,Reward"),
    "title": 'My "model, by state and action\n\nsep=,\n' + CLEAN,
    "comment header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n1,2", "\n\n  \n,,,,\n1,2") + ",,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + "\n" + ",\n".join(ROWS) + ",\n",
    "fractions": CLEAN.replace("0.25", "1/4").replace("0.75", "75%"),
    "typographic minus": CLEAN.replace("-", "−"),
    "ids with a point": CLEAN.replace("\n3,", "\n3.0,").replace(",7,", ",7e+00,"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_model(tmp_path, spelling):
    mdp = load(tmp_path, SPELLINGS[spelling])
    assert list(mdp.state_labels) == [1, 3, 7]
    assert list(mdp.action_labels) == [1, 2]
    assert mdp.available.tolist() == [[True, True], [True, False], [True, False]]
    assert mdp.known[mdp.available].tolist() == [False, False, False, True]
    rows = [[0.25, 0.75, 0], [0, 0, 1], [1, 0, 0], [0, 0, 1]]
    assert mdp.transitions[mdp.available].tolist() == rows
    assert mdp.rewards[mdp.available].tolist() == [1, 0.5, 0.5, 0]


def test_rounded_probabilities_are_divided_by_their_sum(tmp_path):
    mdp = load(tmp_path, HEADER + "".join(f"\n0,0,{s},0.333333,3" for s in range(3)))
    assert mdp.transitions[0, 0] == pytest.approx([1 / 3] * 3, abs=1e-15)
    assert mdp.rewards[0, 0] == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n" + CLEAN.replace("\n1,2,7,1,", "\n\n1,2,7,0.99,"), r"line 7: .* sum to 0.99, not 1"),
        (CLEAN.replace("0.25", "-0.25").replace("0.75", "1.25"), "line 2: .*not a probability"),
        (CLEAN.replace("0.75", "nan"), "line 3: .*'nan', not a finite number"),
        (CLEAN.replace("0.75", "1/0"), "line 3: .*not a finite number"),
        (CLEAN.replace("1,0.5\n", "1\n"), "line 4: column 'reward' is empty"),
        (CLEAN.replace("0.25", "0,25"), "line 2: more cells"),
        (CLEAN + "9,1,9,0,1\n" * 1500 + "9,1,9,1,0,5\n", "line 1507: more cells"),
        (CLEAN.replace(",", ";").replace("-2", "1,234"), "line 2: .*'1,234', not a finite"),
        (SPELLINGS["decimal comma"].replace("-2", "1.000"), "line 2: .*not a clear number"),
        (HEADER.replace(",", ";") + "\n0;0;0;1;1.500", "line 2: .*not a clear number"),
        (f"{HEADER}\nHome,0,Home,1,0\nHome,1,home,1,0", "line 3: 'home' has no lines.*'Home'"),
        (f"{HEADER}\nle café,0,le\u00a0cafe\u0301,1,0", "line 2: .*looks like 'le café'"),
        (CLEAN.replace(",7,", ",#REF!,"), "line 4: .*not an id or a name"),
        (CLEAN.replace(",7,", ",,"), "line 4: .*empty"),
        (CLEAN + CLEAN, "line 7"),
        (CLEAN.replace(",7,", ',"7,'), "never closed"),
        (CLEAN.replace("reward", "cost"), "no reward column.*--column reward=NAME"),
        (CLEAN.replace("reward", "reward,Reward"), "could be 'reward' and 'Reward'"),
        (HEADER, "no rows"),
        ("", "empty"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(eu.InputError, match=message):
        load(tmp_path, text)


def test_other_encodings_and_missing_files_are_bad_input(tmp_path):
    (tmp_path / "wide.csv").write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(eu.InputError, match="UTF-8"):
        eu.load_mdp(tmp_path / "wide.csv")
    with pytest.raises(eu.InputError, match="cannot read"):
        eu.load_mdp(tmp_path / "absent.csv")


def test_a_named_column_is_used(tmp_path):
    mdp = load(tmp_path, CLEAN.replace("reward", "pay off"), columns={"reward": "Pay off"})
    assert mdp.rewards[0, 0] == 1


def test_several_models_need_an_outcome(tmp_path):
    text = f"idoutcome,{HEADER}\n0,0,0,0,1,2\n1,0,0,0,1,5\n"
    assert [load(tmp_path, text, outcome=k).rewards[0, 0] for k in (0, "1")] == [2, 5]
    for options in ({}, {"outcome": 2}):
        with pytest.raises(eu.InputError, match="idoutcome"):
            load(tmp_path, text, **options)


@pytest.mark.parametrize(
    "labels",
    [
        [10**15, 10**15 + 1],
        [2**70, 2**70 + 1],
        [-3, 5],
        ["01", "001"],
        ["NA", "None"],
        ["a", "A"],
        [0, "[b]"],
    ],
)
def test_distinct_labels_stay_distinct(tmp_path, labels):
    a, b = labels
    mdp = load(tmp_path, f"{HEADER}\n{a},0,{b},1,0\n{b},0,{a},1,1\n,,,,\n")
    assert list(mdp.state_labels) == labels


def test_a_letter_is_the_same_however_it_is_stored(tmp_path):
    assert list(load(tmp_path, f"{HEADER}\ncafé,0,cafe\u0301,1,0").state_labels) == ["café"]


def test_a_large_model_is_sparse(tmp_path):
    mdp = load(tmp_path, HEADER + "".join(f"\n{s},0,{s + 1},1,1" for s in range(3000)))
    assert sp.issparse(mdp.transitions)
    assert eu.backward_induction(mdp).values[0, -4:].tolist() == [3, 2, 1, 0]


def test_a_model_with_too_many_pairs_is_refused_with_its_size(tmp_path):
    with pytest.raises(eu.InputError, match="100,000 states with 100,000 actions"):
        load(tmp_path, HEADER + "".join(f"\n{s},{s},{s},1,1" for s in range(100_000)))


@pytest.mark.parametrize("suffix", [".csv", ".npz"])
def test_a_saved_model_loads_as_it_was(tmp_path, suffix):
    mdp = load(tmp_path, CLEAN.replace(",7,", ",=1+1,").replace("0.25,-2", "0.25,0.1"))
    eu.save_mdp(mdp, path := tmp_path / f"saved{suffix}")
    again = eu.load_mdp(path, 3)
    assert list(again.state_labels) == [1, 3, "=1+1"]
    for field in ("transitions", "rewards", "available", "known"):
        assert np.array_equal(getattr(again, field), getattr(mdp, field))
    assert suffix == ".npz" or ",'=1+1," in path.read_text()


@pytest.mark.parametrize("flag", ["terminated", "done"])
def test_a_flagged_line_ends_the_episode(tmp_path, flag):
    text = f"{HEADER},{flag}\n0,0,0,0.5,4,True\n0,0,0,0.5,0,False\n"
    assert eu.backward_induction(load(tmp_path, text)).values[0, 0] == 2 + 1 + 0.5
    assert eu.backward_induction(load(tmp_path, text, columns={flag: ""})).values[0, 0] == 6
    assert eu.load_mdp(pd.read_csv(tmp_path / "model.csv")).state_labels == (0, "(end)")


MOVES = "state,action,next_state,probability\n0,0,0,0.25\n0,0,1,0.75\n0,1,2,1\n1,0,0,1\n"


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [
        ("state,reward\n1,2\n0,-1", [-1, -1, 2, 0]),
        ("state,action,reward\n0,1,5", [0, 5, 0, 0]),
        ("next_state,reward\n1,4\n2,1", [3, 1, 0, 0]),
        ("state,action,next_state,reward\n0,0,0,8", [2, 0, 0, 0]),
        ("state,reward\n0,1\n0,2", "line 3: .*earlier line"),
        ("state,reward\n7,1", "line 2: .*not one that"),
        ("state,reward\n2,1", "line 2: no line of .* earns"),
        ("reward,note\n1,x", "no column of states"),
    ],
)
def test_rewards_may_stand_in_a_table_of_their_own(tmp_path, rewards, expected):
    (path := tmp_path / "rewards.csv").write_text(rewards)
    if isinstance(expected, str):
        with pytest.raises(eu.InputError, match=expected):
            load(tmp_path, MOVES, rewards=path)
    else:
        mdp = load(tmp_path, MOVES, rewards=path)
        assert mdp.rewards[mdp.available].tolist() == expected


def test_rewards_may_be_an_array_but_never_replace_a_column_unasked(tmp_path):
    mdp = load(tmp_path, MOVES, rewards=[[1, 2], [3, 0], [0, 0]])
    assert mdp.rewards[mdp.available].tolist() == [1, 2, 3, 0]
    with pytest.raises(eu.InputError, match="earns"):
        load(tmp_path, MOVES, rewards=[1, 2, 3])
    with pytest.raises(eu.InputError, match="rewards of its own"):
        load(tmp_path, CLEAN, rewards=np.zeros(8))
