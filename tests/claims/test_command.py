import json
from dataclasses import replace

import pytest

from exact_ucrl.claims import catalogue
from exact_ucrl.claims.catalogue import CLAIMS
from exact_ucrl.claims.regret.theorem import checked


def test_json_has_an_entry_for_every_claim(cli):
    result = cli("claims", "--json")
    entries = json.loads(result.out)["claims"]
    assert result.status == 0
    assert {e["name"]: e["verdict"] for e in entries} == {
        c.name: c.documented for c in CLAIMS.values()
    }
    assert all(e["formula"] and e["place"] and e["evidence"] and e["scope"] for e in entries)
    assert [e["proved"] for e in entries] == [e["evidence"] == "proof" for e in entries]


def test_the_overview_shows_each_claim_and_what_a_setting_adds(cli, monkeypatch):
    few = ("xi-azuma-premise", "jensen", "ucbvi-clip-factor")
    monkeypatch.setattr(catalogue, "CLAIMS", {name: CLAIMS[name] for name in few})
    result = cli("claims", "-K", 1)
    assert result.status == 0
    assert all(f"  1 {kind} " in result.out for kind in ("proved", "gap", "asymptotic"))
    assert "proved      jensen " in result.out
    assert "The repair in your setting, vacuous" in result.out


def test_a_named_claim_is_explained_with_its_repair_and_mutants(cli):
    result = cli("claims", "Beta_le_c", "jensen", "--states", 3, "--episodes", "1e3")
    text = " ".join(result.out.split())
    assert result.status == 0
    for words in (
        "left 2.96041, right 2.48471",
        "Repair (proved)",
        "K=1000",
        '"0.99 of the right side": rejected',
        "The formula that was proved: Σ[s=0..S−1] Σ[a=0..A−1] √(N(K + 1, s, a)) ≤ √(S·A·H·K)",
    ):
        assert words in text
    assert text.count("No check of this claim depends on what you set") == 1


def test_the_theorem_comes_with_its_premises_and_every_line(cli):
    result = cli("claims", "regret-bound")
    assert result.status == 0
    assert str(checked("ucrl")) in result.out
    assert "plan-is-best" in str(
        json.loads(cli("claims", "regret-bound", "--json").out)["claims"][0]["premises"]
    )


def test_a_verdict_that_differs_from_the_documented_one_gives_status_1(cli, monkeypatch):
    monkeypatch.setitem(
        CLAIMS, "delta-abs-bound", replace(CLAIMS["delta-abs-bound"], documented="holds")
    )
    result = cli("claims", "delta-abs-bound")
    assert result.status == 1
    assert "NOT AS DOCUMENTED: delta-abs-bound" in result.out


def test_the_list_has_no_verdicts(cli):
    assert all(name in cli("claims", "--list").out for name in ("jensen", "beta-zero"))
    assert "verdict" not in cli("claims", "--list", "--json").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["jensn"], "did you mean jensen"),
        (["--states", 0], "states is 0"),
        (["--episodes", 2.5], "episodes is 2.5"),
        (["--delta", 1], "delta is 1"),
        (["--delta", 5e-324], "the least allowed"),
        (["--seed", -1], "seed is -1"),
        (["--model", "riverswim", "--states", 3], "the model has 6"),
    ],
)
def test_bad_input_gives_status_2_and_one_line(cli, arguments, message):
    result = cli("claims", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
