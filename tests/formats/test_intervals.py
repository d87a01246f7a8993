import pytest

import exact_ucrl as eu

TRA = "3 2 4\n0 0 1 [0.2,0.5] go\n0 0 2 [1/2, 9e-1] go\n1 0 1 1 stay\n1 0 0 [0,0] stay\n"


def load(tmp_path, tra=TRA, trew="3 2 0\n"):
    for suffix, text in {"tra": tra, "srew": "3 1\n1 10\n", "trew": trew}.items():
        (tmp_path / f"box.{suffix}").write_text(text)
    return eu.load_interval_mdp(tmp_path / "box.tra")


@pytest.mark.parametrize(("sense", "value"), [("min", 3), ("max", 6)])
def test_probabilities_are_picked_within_their_intervals(tmp_path, sense, value):
    model = load(tmp_path, trew="3 2 2\n0 0 1 1\n0 0 2 1\n")
    plan = eu.extended_value_iteration(model.confidence, model.rewards, 2, sense=sense)
    assert plan.values[0] == pytest.approx([value, 20, 0])


def test_rounded_bounds_stand_for_a_distribution(tmp_path):
    model = load(tmp_path, "3 1 3\n" + "".join(f"0 0 {s} [0.333333,0.333333]\n" for s in range(3)))
    assert model.confidence.upper[0, 0] == pytest.approx([1 / 3] * 3, abs=1e-15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tra": TRA.replace("0.2,0.5", "0.5,0.2")}, "line 2: .*not an interval"),
        ({"tra": TRA.replace("0.2,0.5", "0.6,0.7")}, "line 2: the lower bounds .* sum to 1.1"),
        ({"tra": TRA.replace("0.2,0.5", "0,0.05")}, "line 2: the upper bounds .* sum to 0.95"),
        ({"tra": TRA.replace("0.2,0.5]", "0.2,0.5")}, "line 2: .*not of the form"),
        ({"trew": "3 2 1\n0 0 1 5\n"}, "line 2: the reward depends on the next state"),
    ],
)
def test_an_impossible_box_is_named_with_its_line(tmp_path, options, message):
    with pytest.raises(eu.InputError, match=message):
        load(tmp_path, **options)
