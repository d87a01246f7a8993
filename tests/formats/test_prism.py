import gzip

import pytest

import exact_ucrl as eu

FILES = {
    "tra": "# Transitions (MDP)\n4 3 4\n0 0 0 2/5 east\n0 0 1 0.6 east\n"
    "0 1 2 1\n  # a note\n\n1 0 0 1 back\n",
    "srew": "# State rewards\n4 2\n0 1\n2 1e-13\n",
    "trew": "4 3 1\n0 0 1 10\n",
    "lab": '0="init" 1="goal"\n1: 0\n2: 1',
    "sta": "(x,y)\n0:(0,0)\n1:(0,1)\n2:(1,0)\n3:(1,1)\n",
}


def export(tmp_path, **changes):
    for suffix, text in (FILES | changes).items():
        if text is not None:
            (tmp_path / f"a.b.{suffix}").write_text(text)
    return tmp_path / "a.b.tra"


def test_an_export_is_read_with_the_files_beside_it(tmp_path):
    mdp = eu.load_mdp(export(tmp_path), 2)
    assert list(mdp.state_labels) == ["(0,0)", "(0,1)", "(1,0)", "(1,1)"]
    assert mdp.transitions[0].tolist() == [[0.4, 0.6, 0, 0], [0, 0, 1, 0]]
    assert mdp.rewards[mdp.available].tolist() == [7, 1, 0, 1e-13, 0]
    assert eu.backward_induction(mdp).values[0].tolist() == pytest.approx([9.8, 7, 2e-13, 0])
    assert mdp.initial == 1 and mdp.marked["goal"].tolist() == [2]
    assert eu.reachability(mdp, mdp.marked["goal"], 1).values[0].tolist() == [1, 0, 1, 0]


def test_a_markov_chain_has_one_action(tmp_path):
    path = export(tmp_path, tra="4 2\n0 1 1\n1 0 1\n", trew="4 1\n0 1 5\n")
    assert eu.load_mdp(path).rewards.tolist() == [[6], [0], [1e-13], [0]]


def test_numbered_reward_structures_need_a_choice(tmp_path):
    path = export(tmp_path, srew=None, trew=None)
    for k in (1, 2):
        (tmp_path / f"a.b{k}.srew").write_text(f"4 1\n0 {k}\n")
    assert eu.load_mdp(path, reward_structure=2).rewards[0, 0] == 2
    with pytest.raises(eu.InputError, match="--reward-structure"):
        eu.load_mdp(path)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        ("tra", "1 0 0 1 back\n", "", "announces 4 lines and has 3"),
        ("tra", "0.6", "0.5", "line 3: .*sum to 0.9"),
        ("tra", "0 1 2 1", "0 1 4 1", "line 5: .*from 0 to 3"),
        ("tra", "0 1 2 1", "0 1 2", "line 5"),
        ("tra", "0 0 1 back", "0 0 x back", "line 8: .*'x'"),
        ("tra", "4 3 4", "four", "line 2: .*counts"),
        ("tra", "4 3 4", f"{10**15} 3 4", "1,000,000,000,000,000 states"),
        ("tra", "0.6", "[0.5,0.7]", "interval MDP"),
        ("srew", "4 2", "4", "line 2: .*counts"),
        ("srew", "4 2", "5 2", "for 5 states"),
        ("srew", "2 1e-13", "0 3", "line 4: .*has a reward already"),
        ("trew", "0 0 1 10", "0 0 3 10", "line 2: .*no such transition"),
        ("lab", "2: 1", "9: 1", "line 3"),
        ("sta", "3:(1,1)\n", "", "each of the 4 states"),
    ],
)
def test_a_broken_export_is_refused(tmp_path, suffix, old, new, message):
    with pytest.raises(eu.InputError, match=message):
        eu.load_mdp(export(tmp_path, **{suffix: FILES[suffix].replace(old, new)}))


@pytest.mark.parametrize(
    ("tra", "trew", "reward"),
    [
        ("0 1 0.25 a\n0 1 0.75 b", "0 1 4\n0 1 8", 7),
        ("0 1 0.5 a\n0 1 0.5 b", "0 1 4", 2),  # PRISM leaves out the other reward, 0
        ("0 1 0.25\n0 1 0.75", "0 1 4", 4),
        ("0 1 0.25 a\n0 1 0.75 b", "0 1 4", "not clear which line"),
        ("0 1 0.25 a\n0 2 0.75 b", "0 1 4\n0 1 8", "more rewards than lines"),
    ],
)
def test_a_transition_listed_twice_has_its_rewards_in_order(tmp_path, tra, trew, reward):
    trew = f"4 {len(trew.splitlines())}\n{trew}"
    path = export(tmp_path, tra=f"4 2\n{tra}", trew=trew, srew=None)
    if isinstance(reward, str):
        with pytest.raises(eu.InputError, match=reward):
            eu.load_mdp(path)
    else:
        assert eu.load_mdp(path).rewards[0, 0] == reward


def test_no_file_of_rewards_is_passed_over(tmp_path):
    path = export(tmp_path, srew=None, trew=None)
    for name, message in [
        ("a.b3.srew", r"structures 3 \('fuel'\); choose"),
        ("a.b.trans.rew", "convert"),
    ]:
        (tmp_path / name).write_text('# Reward structure "fuel"\n4 1\n0 5\n')
        with pytest.raises(eu.InputError, match=message):
            eu.load_mdp(path)
    assert eu.load_mdp(f"{path}:reward_structure=fuel").rewards[0, 0] == 5


def test_the_rewards_of_a_numbered_neighbour_are_its_own(tmp_path):
    path = export(tmp_path, srew=None, trew=None)
    for name in "a.b2.tra", "a.b2.srew", "a.b21.srew":
        (tmp_path / name).touch()
    assert not eu.load_mdp(path).rewards.any()


def test_rewards_are_read_under_their_older_endings(tmp_path):
    path = export(tmp_path, srew=None, trew=None, rews=FILES["srew"], rewt=FILES["trew"])
    assert eu.load_mdp(path).rewards[0, 0] == 7
    with pytest.raises(eu.InputError, match="keep one"):
        eu.load_mdp(export(tmp_path))


@pytest.mark.parametrize("tra", ["4 1 1\n- - 2 -\n0 0 1 1", "4 2\n- 2 -\n0 1 1"])
def test_the_start_may_stand_among_the_transitions(tmp_path, tra):
    assert eu.load_mdp(export(tmp_path, tra=tra, trew=None, lab=None)).initial == 2
    with pytest.raises(eu.InputError, match="other states than those labelled"):
        eu.load_mdp(export(tmp_path, tra=tra, trew=None))


def test_a_combined_export_is_read_by_its_sections(tmp_path):
    text = (
        f"{FILES['tra']}\n# States\n{FILES['sta']}\n# Labels\n{FILES['lab']}\n"
        f'# Reward structure "a"\n{FILES["srew"]}'
        f'# Reward structure "a"\n# Transition rewards\n{FILES["trew"]}'
    )
    (path := tmp_path / "all.pexp").write_text(text)
    mdp = eu.load_mdp(path)
    assert (mdp.rewards[0, 0], mdp.state_labels[mdp.initial]) == (7, "(0,1)")
    path.write_text(text + "# Reward structure\n# State rewards\n4 1\n0 9\n")
    assert [eu.load_mdp(path, reward_structure=k).rewards[0, 0] for k in ("a", 2)] == [7, 9]
    with pytest.raises(eu.InputError, match=r"structures 1 \('a'\), 2; choose"):
        eu.load_mdp(path)


def test_compressed_files_are_read_where_the_plain_ones_are_missing(tmp_path):
    for suffix, text in FILES.items():
        (tmp_path / f"a.b.{suffix}.gz").write_bytes(gzip.compress(text.encode()))
    assert eu.load_mdp(tmp_path / "a.b.tra.gz").rewards[0, 0] == 7
    assert eu.load_mdp(export(tmp_path, srew="4 0", trew=None)).rewards[0, 0] == 6
