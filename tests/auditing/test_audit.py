import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl import reference
from exact_ucrl.auditing.functions.targets import make_task
from tests.auditing.zoo import batches, iterations, other_sets, planners, steps

pytestmark = pytest.mark.usefixtures("in_process")


def test_audit_stays_a_function_once_its_package_is_imported():
    import exact_ucrl.auditing.run

    assert eu.audit is exact_ucrl.auditing.run.audit


def test_a_halved_radius_is_shrunk_named_and_called_too_low(audit_of):
    report = audit_of("plain ties", steps.radius_halved)
    (failure,) = report.failures
    assert not report.passed and not report
    assert (failure.check, failure.direction, failure.reproduced) == ("value", "low", True)
    assert sorted(failure.inputs["values"]) == [0, 1]
    assert failure.received == pytest.approx(
        steps.radius_halved(**failure.inputs) @ failure.inputs["values"]
    )
    assert failure.expected == pytest.approx(
        steps.loop(**failure.inputs) @ failure.inputs["values"]
    )
    assert len(report.diagnoses) == 1 and "halved" in report.diagnoses[0]
    assert not report.float32_explains


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (steps.radius_doubled, {}, "doubled"),
        (steps.sorted_the_wrong_way, {}, "minimising"),
        (steps.negative_mass, {}, "simplex"),
        (steps.observed_successors_only, {}, "observed successors"),
        (planners.clips_at_the_steps_left, {"target": "ucbvi"}, "H − h"),
        (other_sets.one_half_width_as_an_l1_radius, {"set": "box"}, "as an L1 radius"),
    ],
)
def test_a_known_mistake_is_named(function, options, words, audit_of, no_shrinking):
    assert words in audit_of("zeros", function, **options).diagnoses[0]


def test_an_unknown_mistake_is_given_no_name(audit_of, no_shrinking):
    report = audit_of("plain", steps.one_donor)
    assert not report.passed and report.diagnoses == ()


def test_float32_is_suggested_only_where_it_explains_everything(audit_of, no_shrinking):
    assert audit_of("plain", steps.in_float32).float32_explains
    assert audit_of("plain", steps.in_float32, precision="float32").passed
    report = audit_of("drift", steps.loses_mass_at_a_float32_breakpoint)
    assert not report.float32_explains
    assert not any(failure.rounding for failure in report.failures)


def test_a_tolerance_admits_a_solver_but_no_real_error(audit_of, no_shrinking):
    def nearly(estimate, values, radius):
        return steps.loop(estimate, values, radius) @ values - 1e-9 * np.ptp(values)

    assert not audit_of("plain", nearly).passed
    assert audit_of("ties", nearly, tolerance=1e-8).passed
    assert not audit_of("plain", steps.radius_halved, tolerance=1e-8).passed


def test_the_snippet_of_stale_state_fails_in_a_new_interpreter(audit_of):
    failure = audit_of("repeated", steps.stale_sort_order).failures[0]
    assert len(failure.calls) == 2
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", failure.snippet], cwd=root, text=True)
    last = np.array(printed.splitlines()[-1].strip("[]").split(), float)
    assert last @ failure.inputs["values"] == pytest.approx(failure.received)
    assert failure.received != pytest.approx(failure.expected)


def test_a_stale_warm_start_is_found_in_average_reward_iteration(audit_of):
    failure = audit_of("repeated", iterations.warm_start_is_not_sorted, "gain").failures[0]
    assert (len(failure.calls), failure.inputs["rewards"].shape) == (2, (2, 1))


def test_a_fault_that_needs_many_states_keeps_them(audit_of, monkeypatch):
    monkeypatch.setattr("exact_ucrl.auditing.functions.reproduce.SHRINK_SECONDS", 0.3)
    failure = audit_of("many-states", steps.only_the_worst_sixty_four_give).failures[0]
    assert failure.reproduced and len(failure.inputs["values"]) > 65


@pytest.mark.parametrize(
    ("answer", "check"),
    [
        (None, "shape"),
        ("0.5", "shape"),
        (True, "shape"),
        (1j, "shape"),
        ([], "shape"),
        ({}, "shape"),
        (object(), "shape"),
        ([[1.0], [0.0, 1.0]], "shape"),
        (np.ones((1, 1)), "shape"),
        (10**400, "shape"),
        (np.nan, "nan"),
        (np.inf, "nan"),
        ([np.nan], "nan"),
        ([1e308], "feasibility"),
    ],
    ids=lambda x: repr(x)[:8],
)
def test_nonsense_is_a_failure(answer, check, audit_of, no_shrinking):
    assert audit_of("one-state", lambda *_: answer).failures[0].check == check


@pytest.mark.parametrize(
    "form",
    [
        lambda p, v: tuple(p),
        lambda p, v: (p @ v, p),
        lambda p, v: Fraction(p @ v),
        lambda p, v: np.array(p @ v),
        lambda p, v: p.astype(np.longdouble),
        lambda p, v: {"value": p @ v, "status": object()},
    ],
)
def test_every_form_of_a_right_answer_passes(form, audit_of):
    assert audit_of("one-state negative", lambda p, v, r: form(steps.loop(p, v, r), v)).passed


def test_the_compiled_solvers_pass_with_their_own_result_types(audit_of):
    def step(estimate, values, radius):
        return eu.optimistic_step(eu.L1Set(estimate, radius), values)

    def plan(estimate, radius, rewards, horizon):
        return eu.extended_value_iteration(eu.L1Set(estimate, radius), rewards, horizon)

    eu.assert_passes_audit(step, skip=["breakpoint", "drift", "repeated"])
    assert audit_of("plain ties rewards", plan, "extended").passed


def test_a_policy_must_name_actions(audit_of, no_shrinking):
    def shifted(*arguments):
        values, policy = planners.extended(*arguments)
        return values, policy - 1

    assert audit_of("one-state", shifted, "extended").failures[0].check == "shape"


def test_the_pytest_helper_raises_with_the_report():
    with pytest.raises(AssertionError, match=r"(?s)breaks optimism.*np\.array.*FAILED"):
        eu.assert_passes_audit(steps.radius_halved, fail_fast=True)


def test_exported_cases_hold_exact_answers(tmp_path):
    calls = eu.export_audit_cases(tmp_path / "cases.json", skip=["breakpoint", "many-states"])
    document = json.loads((tmp_path / "cases.json").read_text())
    entries = [entry for case in document["cases"] for entry in case["calls"]]
    assert (document["version"], len(entries)) == (1, calls)
    for entry in entries:
        estimate, values, radius = (np.array(entry["input"][n]) for n in document["arguments"])
        assert float(Fraction(entry["exact"])) == entry["value"]
        assert (
            abs(steps.dual_bound(estimate, values, radius) - entry["value"]) <= entry["tolerance"]
        )


def test_cases_exported_by_version_1_are_still_written_the_same(tmp_path):
    stored = json.loads(Path(__file__).with_name("cases-version-1.json").read_text())
    others = set(make_task("step", "l1", "max", "float64", None).families) - {"one-state"}
    eu.export_audit_cases(tmp_path / "cases.json", skip=sorted(others))
    assert json.loads((tmp_path / "cases.json").read_text()) == stored


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "policy"}, "target is 'policy'"),
        ({"set": "l2"}, "set is 'l2'"),
        ({"set": "nowhere:ball"}, "cannot load the set"),
        ({"target": "ucbvi", "set": "kl"}, "l1"),
        ({"target": "radius", "sense": "min"}, "max"),
        ({"precision": "float16"}, "precision"),
        ({"tolerance": np.nan}, "tolerance"),
        ({"timeout": 0}, "timeout"),
        ({"time_limit": 0}, "time_limit"),
        ({"models": [np.eye(2)]}, "not an MDP"),
        ({"models": "riverswim:1500"}, "the limit is 4,000,000"),
        ({"target": "gain", "q": "Q"}, "for an agent"),
        ({"seed": -1}, "seed"),
        ({"skip": ["tie"]}, "no family 'tie'"),
        ({"command": "cat"}, "either"),
        ({"accept": "invalid"}, "accept"),
        ({"like": "ucbvi"}, "for the target agent"),
        ({"target": "agent", "accept": "equal"}, "give like"),
        ({"target": "agent", "sense": "min"}, "optimistic"),
        ({"target": "agent", "delta": 1}, "delta"),
        ({"target": "agent", "rewards": "some"}, "rewards"),
        (
            {"target": "agent", "skip": ["optimism", "backup", "acting", "learning"]},
            "nothing to check",
        ),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(eu.InputError, match=words):
        eu.audit(steps.loop, **options)


def test_an_audit_of_nothing_is_refused(audit_of):
    with pytest.raises(eu.InputError, match="nothing to check"):
        audit_of("", steps.loop)


def test_a_set_written_in_cvxpy_is_the_judge_of_its_own_step(audit_of, no_shrinking):
    def ball(estimate, radius):
        return eu.ConvexSet(lambda p, q, r: [cp.norm1(p - q) <= r], estimate, radius)

    assert audit_of("zeros", steps.loop, set=ball).passed
    assert audit_of("zeros", steps.radius_halved, set=ball).failures[0].check == "value"
    assert audit_of("zeros", steps.radius_doubled, set=ball).failures[0].check == "feasibility"


@pytest.mark.parametrize(
    ("function", "target"),
    [
        (reference.greedy_step, "step"),
        (reference.extended_value_iteration, "extended"),
        (reference.ucbvi, "ucbvi"),
        (reference.radius, "radius"),
    ],
)
def test_the_reference_is_equal(function, target):
    skip = {"step": ["breakpoint"], "radius": []}.get(target, ["long-and-large", "many-states"])
    assert eu.audit(function, target, skip=skip).verdict == "equal"


@pytest.mark.parametrize(
    ("function", "target"),
    [
        (steps.loop, "step"),
        (batches.all_rows_at_once, "batch"),
        (planners.extended, "extended"),
        (planners.ucbvi, "ucbvi"),
        (iterations.discounted, "discounted"),
        (iterations.span_rule, "gain"),
        (planners.lecture_radius, "radius"),
    ],
)
def test_a_users_model_shows_a_fault_at_its_own_size(function, target, audit_of, no_shrinking):
    def faulty(first, second, *others):
        states = second if target == "radius" else first.shape[-1]
        return np.nan if states == 13 else function(first, second, *others)

    river = eu.riverswim(13, horizon=4)
    available = np.arange(26).reshape(13, 2) != 5
    rows = sparse.csr_array(river.transitions.reshape(26, 13))
    model = eu.MDP(rows, 5 * river.rewards - 1, 4, available=available)
    assert audit_of("one-state", function, target, models=[model]).verdict == "equal"
    assert audit_of("one-state", faulty, target).verdict == "equal"
    assert audit_of("one-state", faulty, target, models=model).failures[0].families == ("models",)


@pytest.mark.parametrize(
    ("function", "verdict"), [(steps.loop, "undecided"), (steps.radius_halved, "invalid")]
)
def test_an_interrupted_audit_keeps_what_it_found(function, verdict):
    shares = []

    def progress(share):
        shares.append(share)
        if len(shares) == 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="interrupted") as caught:
        eu.audit(function, progress=progress)
    report = caught.value.report
    assert (report.verdict, report.families[0].run) == (verdict, 20)
    assert "may be random" not in str(report)
