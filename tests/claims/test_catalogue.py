import functools
import itertools
import math
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.claims.catalogue import CLAIMS
from exact_ucrl.claims.claim import Check
from exact_ucrl.claims.lecture import instances, replay, theorem
from exact_ucrl.claims.outcome import decide
from exact_ucrl.claims.setting import Setting
from exact_ucrl.learning.bounds import THEOREMS

DOCS = Path(__file__).parents[2] / "docs"


@functools.cache
def outcome_of(name):
    return eu.check_claims(name, mutants=True)[name]


@pytest.mark.parametrize("name", CLAIMS)
def test_the_verdict_is_the_documented_one_and_no_mutant_survives(name):
    outcome = outcome_of(name)
    claim, false = outcome.claim, outcome.verdict in ("refuted", "gap")
    assert outcome.verdict == claim.documented
    assert outcome.repair_verdict == ("holds" if false else None)
    assert claim.mutants or claim.documented != "holds"
    assert all(finding.status == "refuted" for finding in outcome.mutants.values())
    if false:
        assert {finding.arithmetic for finding in outcome.findings} <= {"rationals", "intervals"}


def test_the_errata_say_what_the_program_finds():
    errata = (DOCS / "mathematics" / "errata.md").read_text("utf-8")
    parts = dict(re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", errata, re.M))
    kinds = {name: outcome_of(name).kind for name in CLAIMS}
    for title, kind in {"Errors": "error", "Gaps": "gap", "Slips": "slip"}.items():
        named = set(re.findall(r"\*\*`([a-z0-9-]+)`", parts[title]))
        assert named == {name for name in CLAIMS if kinds[name] == kind}
    roots = {claim.root for claim in CLAIMS.values()} - {""}
    assert len(re.findall("^### ", parts["Errors"], re.M)) == len(roots) == 7
    proofs = (DOCS / "mathematics" / "regret.md").read_text("utf-8")
    for heading in {claim.written_proof for claim in CLAIMS.values()} - {""}:
        assert re.search(f"^#+ {heading}", proofs, re.M)
    counts = {"proved": 36, "tested": 6, "error": 10, "slip": 2, "gap": 4, "asymptotic": 4}
    assert Counter(kinds.values()) == counts
    guide = (DOCS / "guides" / "claims.md").read_text("utf-8")
    assert all(f"| `{kind}` | {count} |" in guide for kind, count in counts.items())


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("hoeffding-fixed-x", "for each s, a, u, x, except with probability δ/(X·S·A)·1/(u·(u + 1"),
        ("l1-fixed-u", "for each s, a, u, except with probability δ/(S·A)·1/(u·(u + 1)), Σ"),
        ("l1-all-u", "for each s, a, except with probability δ/(S·A), for all u, Σ"),
        ("optimism", "except with probability δ, for all k, v*(0, state(k, 0)) ≤ ṽ(k, 0, state"),
        ("eta-azuma", "except with probability δ, Σ"),
        ("ch-contains-c", "for all k, h, s, v_single(k, h, s) ≤ v_extended(k, h, s)"),
        ("ucbvi-dominates", "for all k, h, s, v_extended(k, h, s) ≤ V(k, h, s)"),
        ("ucbvi-optimistic", "except with probability δ, for all k, h, s, v*(h, s) ≤ V(k, h, s)"),
    ],
)  # fmt: skip
def test_the_line_says_what_the_claim_does(name, words):
    assert outcome_of(name).findings[0].note.startswith(words)


@pytest.mark.parametrize(
    ("name", "left", "right"),
    [
        ("iid-given-count", 1, 0.5),
        ("delta-abs-bound", 1.5, 1),
        ("inv-sqrt-concave", 0.7071, 0.5),
        ("beta-le-c", 2.9604, 2.4847),
        ("beta-sum", 16.861, 14.765),
        ("term-iv-total", 40.076, 40.038),
        ("shift-apply-lemma", 16, 15.992),
        ("eta-abs-bound", 5.4, 5),
        ("argmax-every-state", 1.5, 1),
        ("optimistic-pair", 1, 0),
        ("three-term-split", 0, -1),
        ("xi-azuma-premise", 0.097, 0.05),
        ("ch-vector-equality", 1, 2),
        ("reward-mismatch-count", 2, 1),
        ("reward-extra-regret", 3, 2),
    ],
)
def test_counterexamples_have_the_numbers_of_the_errata(name, left, right):
    finding = CLAIMS[name].checks[0](Setting())
    assert (finding.left, finding.right) == pytest.approx((left, right), abs=6e-4)


def test_the_radius_first_exceeds_the_printed_constant_at_36_visits():
    assert CLAIMS["beta-le-c"].checks[1](Setting()).where["u"] == 36


@pytest.mark.parametrize(
    ("sizes", "firsts"),
    [((2, 2, 2), [3991, 7481, 374, 3770]), ((6, 2, 20), [189423, 343202, 71301, 183173])],
)
def test_the_bounds_become_informative_where_the_errata_say(sizes, firsts):
    names = ("printed", "A", "B", "C")
    assert [theorem.first_informative(name, *sizes, 0.05, sizes[2]) for name in names] == firsts


def test_pairs_that_take_turns_break_the_printed_sum_at_plain_sizes():
    sizes = {"states": 6, "actions": 2, "horizon": 20, "episodes": 12_000}
    finding = eu.check_claims("term-iv-total", **sizes)["term-iv-total"].in_setting[0]
    assert (round(finding.left), round(finding.right)) == (24_855, 22_571)


def test_the_printed_bound_has_room_for_the_unknown_rewards():
    for sizes in itertools.product((1, 50), (1, 9), (1, 2, 500), (1, 10**9), (0.999, 1e-9)):
        room = THEOREMS["printed"].bound(*sizes) - THEOREMS["B"].bound(*sizes)
        assert room >= math.prod(sizes[:3])


def test_an_agent_with_no_optimism_exceeds_the_bound():
    assert theorem.regret.but(theorem="B", agent="greedy")(Setting(K=3000)).status == "refuted"


def test_a_wrong_statement_or_repair_or_a_survivor_is_not_as_documented():
    jensen, delta = CLAIMS["jensen"], CLAIMS["delta-abs-bound"]
    broken = (
        replace(jensen, checks=tuple(jensen.mutants.values())),
        replace(jensen, mutants={"the claim itself": jensen.checks[0]}),
        replace(delta, checks=delta.repair_checks),
        replace(delta, repair_checks=delta.checks),
    )
    assert not any(decide(claim, Setting(), mutants=True).as_documented for claim in broken)


def test_a_counterexample_in_the_users_setting_refutes():
    sound, wrong = CLAIMS["count-sum"].checks[0], CLAIMS["count-sum"].mutants["half the right side"]
    picky = Check(lambda setting: (wrong if setting.H == 4 else sound)(setting), frozenset("H"))
    claim = replace(CLAIMS["count-sum"], checks=(picky,))
    assert [decide(claim, Setting(H=H)).verdict for H in (3, 4)] == ["holds", "refuted"]


def test_a_fault_in_the_librarys_planner_is_caught(monkeypatch):
    plan = instances.extended_value_iteration
    monkeypatch.setattr(
        replay, "extended_value_iteration", lambda *problem: plan(*problem, sense="min")
    )
    assert eu.check_claims("ch-contains-c", seed=101, states=3)["ch-contains-c"].kind == "refuted"


def test_a_fault_in_the_librarys_agent_is_caught(monkeypatch):
    counts = eu.Agent.counts.fget
    monkeypatch.setattr(eu.Agent, "counts", property(lambda agent: np.minimum(counts(agent), 1)))
    assert eu.check_claims("visit-counts", seed=102)["visit-counts"].verdict == "refuted"


@pytest.mark.parametrize(
    ("name", "setting", "status", "words"),
    [
        ("regret-bound", {"states": 6, "horizon": 20, "episodes": 1000}, "vacuous", "K=189,423"),
        ("regret-bound", {"model": eu.riverswim(), "episodes": 10**6}, "vacuous", "K=7,399,361"),
        ("regret-bound", {"model": eu.riverswim(), "episodes": 10**8}, "skipped", "exact-ucrl run"),
        ("regret-bound", {"delta": 0.4}, "vacuous", "probability 1.2"),
        ("regret-bound-b", {"episodes": 3000}, "holds", "0 of 50"),
        ("gap-step", {"states": 2, "episodes": 20}, "holds", ""),
        ("bonus-radius", {"states": 2, "episodes": 20}, "holds", ""),
        ("xi-azuma", {"episodes": 1}, "vacuous", "largest possible"),
        ("gap-holder", {"states": 10**6}, "skipped", "S²AH"),
        ("inner-lp", {"horizon": 101}, "skipped", "stops at 100"),
        ("beta-le-c", {"states": 3, "episodes": 10**12}, "refuted", ""),
    ],
)
def test_the_users_setting_gets_its_own_finding(name, setting, status, words):
    outcome = eu.check_claims(name, **setting)[name]
    assert outcome.as_documented
    assert outcome.in_setting[0].status == status
    assert words in outcome.in_setting[0].note


def test_claims_hold_on_a_model_with_missing_actions_an_end_state_and_other_rewards():
    transitions = np.array(
        [[[0.5, 0.4, 0.1], [0, 1, 0]], [[0.3, 0.3, 0.4], [1, 0, 0]], [[0, 0, 1]] * 2]
    )
    available, known = [[1, 1], [1, 0], [1, 1]], [[0, 0], [0, 0], [1, 1]]
    mdp = eu.MDP(transitions, [[-3, 1], [7, 0], [0, 0]], 4, [0.5, 0.5, 0], available, known)
    names = [name for name in CLAIMS if not name.endswith("rate")]
    for outcome in eu.check_claims(names, model=mdp, episodes=100).values():
        assert outcome.as_documented
        expected = {
            "holds",
            "vacuous",
            "measured",
            "skipped",
            *(f.status for f in outcome.findings),
        }
        assert {finding.status for finding in outcome.in_setting} <= expected
        assert all(f.status in ("holds", "vacuous") for f in outcome.repair_in_setting)
