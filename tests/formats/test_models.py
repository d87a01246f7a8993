import pytest

import exact_ucrl as eu
from exact_ucrl.formats.models.load import model_files


@pytest.mark.parametrize("suffix", [".csv", ".npz"])
def test_a_saved_environment_keeps_its_end_state(tmp_path, suffix):
    mdp = eu.load_mdp("gym:FrozenLake-v1")
    eu.save_mdp(mdp, path := tmp_path / f"lake{suffix}")
    again = eu.load_mdp(path)
    assert again.state_labels == mdp.state_labels and (again.known == mdp.known).all()
    assert again.transitions == pytest.approx(mdp.transitions)


def test_a_built_in_name_needs_no_file():
    values = eu.backward_induction(eu.load_mdp("riverswim", horizon=20)).values
    assert values[0, 0] == pytest.approx(3.3972639591508393, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gym:Nowhere-v0", {}, "Nowhere"),
        ("gym:CartPole-v1", {}, "no table"),
        ("riverswam", {}, "riverswim"),
        ("riverswim", {"outcome": 0}, "applies to transition lists"),
        ("robot.tra:axes=s,n,a", {}, "applies to .npz files"),
        ("robot.tra:colour=red", {}, "takes reward_structure and start"),
        ("model.csv:colour=red", {}, "colour"),
        ("model.csv:outcome=1,outcome=2", {}, "given twice"),
        ("model.csv:outcome=1", {"outcome": 2}, "given twice"),
        ("riverswim", {"start": 6}, "no state '6'"),
        (3.5, {}, "not from float"),
    ],
)
def test_a_wrong_name_or_option_is_bad_input(name, options, message):
    with pytest.raises(eu.InputError, match=message):
        eu.load_mdp(name, **options)


def test_a_start_replaces_the_models_own():
    mdp = eu.load_mdp("lock", start=4)
    assert (mdp.initial, mdp.start.argmax(), mdp.start.max()) == (4, 4, 1)


def test_a_file_whose_name_looks_like_options_is_read(tmp_path):
    eu.save_mdp(eu.riverswim(3), path := tmp_path / "river:size=3.csv")
    assert eu.load_mdp(str(path)).states == 3


def test_every_file_that_a_source_reads_is_listed(tmp_path):
    read = ["m.tra", "m.LAB", "m.rews", "m.sta", "m2.trew"]
    for name in [*read, "m.json", "mm.srew"]:
        (tmp_path / name).touch()
    assert [file.name for file in model_files(f"{tmp_path}/m.tra:reward_structure=2")] == read
    listed = model_files(r"C:\m.csv:start=(0,1),rewards=D:\r.csv")
    assert list(map(str, listed)) == [r"C:\m.csv", r"D:\r.csv"]
    assert model_files("gym:pytest:Any-v0")[0].samefile(pytest.__file__)
    assert model_files(None) == model_files("riverswim:3") == model_files("gym:Taxi-v4") == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.mdp", "discount: 0.5\nstates: 1\nactions: 1\n", "no .* column.*each transition"),
        ("m.csv", "s,a,to_x,to_y,r\nx,go,0.1,0.9,3\n", "no next_state column.*each transition"),
        ("m.csv", "s,a,sp,r\nx,go,y,3\n", "no probability column.*A log goes to plan"),
        ("m.srew", "4 1\n0 5\n", r"ends in .*\.tra"),
        ("m.nc", "CDF", "netCDF"),
        ("m.mat", "MATLAB", "numpy.savez"),
        ("m.tra.zip", "", "unpack"),
        ("m.tra", "dtmc\n0 0 1\n", "Storm's explicit format"),
        ("m.tra", "2 2 3\n0 0.5:0 0.5:1\n1 1:1\n", "line 2: .*`STATE CHOICE TARGET PROBABILITY`"),
        ("m.tra", "# Transitions (CTMC)\n1 1\n0 0 1\n", "continuous time"),
        ("m.tra", "2 2\n0 1 4\n1 0 2\n", "if they are rates"),
        ("m.tra", "1 1 1 1\n0 0 0 1 0\n", "POMDP"),
        ("m.tra", "0 0 1 1\n1 0 0 1\n", "line of counts"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(eu.InputError, match=message):
        eu.load_mdp(tmp_path / name)
