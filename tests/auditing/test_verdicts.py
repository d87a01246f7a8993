"""A function that differs from the formula is called invalid only with a witness."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.auditing.coverage.crossing import Crossing, FewSuccesses
from exact_ucrl.auditing.coverage.radius import _uniform_miss, _wide_miss
from tests.auditing.zoo import batches, iterations, planners, steps

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize(
    "function", [planners.clips_at_the_steps_left, planners.half_the_radius_times_the_span]
)
def test_a_tighter_planner_is_valid_and_is_not_accused(function, audit_of, no_shrinking):
    report = audit_of("plain infinite-radius large-radius", function, "ucbvi")
    assert (report.verdict, report.passed) == ("valid", False)
    assert report.difference[1] < 0 and "tighter" in str(report) and "breaks" not in str(report)
    assert audit_of("plain", function, "ucbvi", accept="valid").passed


def test_half_of_that_bonus_misses_a_model_of_the_set(audit_of):
    report = audit_of("zeros", planners.a_quarter_of_the_radius_times_the_span, "ucbvi")
    call, model = report.failures[0].inputs, report.failures[0].witness["transitions"]
    assert report.verdict == "invalid"
    assert (np.abs(model - call["estimate"]).sum(-1) <= call["radius"] + 1e-12).all()
    optimal = eu.backward_induction(eu.MDP(model, call["rewards"], call["horizon"])).values
    assert (optimal - planners.a_quarter_of_the_radius_times_the_span(**call)[0]).max() > 1e-3


def test_a_shortfall_that_no_single_model_shows_is_undecided():
    """The best successor is state 1 with one step left, and state 2 with two."""
    from exact_ucrl.auditing.functions.targets import make_task

    task = make_task("extended", "l1", "max", "float64", None)
    estimate = np.eye(5)[[[0], [4], [3], [4], [4]]]
    call = {
        "estimate": estimate,
        "radius": np.array([[2.0], [0], [0], [0], [0]]),
        "rewards": np.array([[0.55], [0.6], [0.0], [0.0], [0.0]]),
        "horizon": 3,
    }
    expected = task.expect(call)
    assert expected.value[0, 0] == pytest.approx(1.7)  # stay, then leave for state 1
    for first, verdict in ((1.69, "undecided"), (1.6, "invalid")):  # one model earns at most 1.66
        values = expected.value.copy()
        values[0, 0] = first
        assert task.weigh(call, expected, {"value": values}) == verdict


def test_a_preset_stands_for_its_shape(audit_of):
    report = audit_of("one-state", lambda lower, upper, values: values[0], set="chernoff")
    assert (report.set, report.verdict) == ("interval", "equal")


def test_a_stopped_audit_is_never_valid(no_shrinking):
    assert eu.audit(steps.radius_doubled, fail_fast=True).verdict == "undecided"


def test_rounding_is_no_witness(audit_of, no_shrinking):
    assert audit_of("plain", steps.in_float32, accept="valid").verdict == "undecided"


@pytest.mark.parametrize(
    "nearly",
    [
        lambda p, v, radius: steps.loop(p, v, radius) * (1 + 1e-9),
        lambda p, v, radius: steps.loop(p, v, radius) @ v + 1e-9 * np.sin(1e3 * radius),
        lambda p, v, radius: steps.loop(p, v, radius) @ v + (0.1 if radius > 0.5 else -1e-9),
    ],
)
def test_a_tiny_error_is_not_called_both_safe_and_unsafe(nearly, audit_of, no_shrinking):
    report = audit_of("plain", nearly)
    (failure,) = [one for one in report.failures if one.verdict == "undecided"]
    assert report.verdict == "undecided" and failure.message in report.reason
    assert failure.rounding and not any("safe side" in line for line in failure.evidence)


def test_a_planner_that_stops_sorting_is_shown_by_one_entry(audit_of, no_shrinking):
    river = eu.riverswim(20)
    call = river.transitions, np.full((20, 2), 0.02), river.rewards, river.horizon
    assert planners.extended(*call)[0][0, 0] == pytest.approx(15.34, abs=0.005)
    report = audit_of("long-and-large", planners.stops_sorting_after_twelve_steps, "extended")
    assert report.verdict == "invalid" and len(str(report)) < 1200


@pytest.mark.parametrize(
    ("function", "target", "verdict"),
    [
        (iterations.gain_policy_alone, "gain", "equal"),
        (iterations.myopic_policy_alone, "gain", "invalid"),
        (iterations.discounted_policy_alone, "discounted", "equal"),
        (planners.policy_alone, "extended", "equal"),
        (planners.policy_of_the_estimate_alone, "extended", "invalid"),
        (lambda *call: planners.ucbvi_returns_q(*call).argmax(-1), "ucbvi", "equal"),
    ],
)
def test_a_policy_alone_is_judged_by_its_value(function, target, verdict, audit_of, no_shrinking):
    report = audit_of("river ties", function, target)
    assert report.verdict == verdict and "policy's value" in report.notes[0]
    assert all(failure.witness for failure in report.failures[:1])


def test_extreme_input_is_excused_only_for_another_formula(audit_of, no_shrinking):
    report = audit_of("plain infinite-radius", steps.infinity_times_zero)
    assert (report.verdict, report.failures[0].check) == ("invalid", "nan")


def test_the_witness_of_a_gain_has_that_gain(audit_of, no_shrinking):
    failure = audit_of("river", iterations.damping_also_halves_the_gain, "gain").failures[0]
    model = eu.MDP(failure.witness["transitions"], failure.inputs["rewards"], 1)
    assert eu.optimal_gain(model).gain == pytest.approx(failure.expected, abs=1e-5)


@pytest.mark.parametrize(
    "form",
    [
        lambda q: q,
        lambda q: list(q),
        lambda q: np.concatenate([q, 0 * q[:1]]),
        lambda q: (q, q.argmax(-1)),
        lambda q: (q, q.max(-1)),
        lambda q: (q.max(-1), q),
        lambda q: (q.max(-1), q, q.argmax(-1)),
        lambda q: [q.max(-1), q.argmax(-1)],
        lambda q: {"q": q},
    ],
)
def test_every_form_of_q_is_read(form, audit_of):
    def planner(*arguments):
        return form(planners.ucbvi_returns_q(*arguments))

    assert audit_of("ties one-state repeated", planner, "ucbvi").verdict == "equal"


@pytest.mark.parametrize("function", [planners.ucbvi_returns_q, planners.never_clips])
def test_steps_to_go_are_named_and_not_accused(function, audit_of, no_shrinking):
    def backwards(*arguments):
        answer = function(*arguments)
        return (answer[0] if isinstance(answer, tuple) else answer)[::-1]

    report = audit_of("plain", backwards, "ucbvi")
    assert report.verdict == "undecided" and "steps to go" in report.diagnoses[0]
    assert "breaks" not in str(report)


def test_a_leak_between_rows_passes_one_row_and_fails_a_batch(audit_of):
    leaky = batches.donor_is_not_reset_between_rows
    assert audit_of("plain", lambda p, v, r: leaky(p[None], v, np.array([r]))[0]).passed
    failure = audit_of("plain", leaky, "batch").failures[0]
    assert failure.verdict == "invalid" and len(failure.inputs["radius"]) == 2


def test_batches_are_timed(monkeypatch):
    monkeypatch.setattr("exact_ucrl.auditing.functions.timing.SECONDS", 0)
    monkeypatch.setattr("exact_ucrl.auditing.functions.targets.Batch.timed_sizes", (5,))
    (timing,) = eu.time_implementation(batches.all_rows_at_once, "batch")
    assert timing.audited > 0 and timing.greedy > 0
    assert eu.time_implementation(lambda p, v, r: p @ v, "batch")[0].failure


@eu.parametrize_with_audit([batches.all_rows_at_once], "batch", skip=["many-rows", "breakpoint"])
def test_each_family_is_a_test(function, check):
    check(function)


def test_only_the_family_with_the_fault_fails(no_shrinking):
    mark = eu.parametrize_with_audit(steps.needs_a_second_state)
    tests = {one.id.partition("-")[2]: one.values for one in mark.args[1]}
    function, check = tests["ties"]
    check(function)
    with pytest.raises(AssertionError, match="INVALID"):
        tests["one-state"][1](function)


def fixed_count(visits, states, actions, delta):
    return math.sqrt(2 * math.log(2 * states * actions / delta) / visits)


def stitched(visits, states, actions, delta):
    events = 2**states * states * actions * 5.2 / delta
    return 1.7 * math.sqrt((math.log(math.log(2 * visits) + 1) + 0.72 * math.log(events)) / visits)


def test_a_radius_for_one_count_is_refuted_with_its_row():
    result = eu.check_coverage(fixed_count, 2, 2)
    assert (result.verdict, result.row, bool(result)) == ("invalid", (0.5, 0.5), False)
    assert result.miss_probability == pytest.approx(0.16, abs=0.005)


@pytest.mark.parametrize("radius", [planners.lecture_radius, planners.laplace_radius, stitched])
@pytest.mark.parametrize("states", [2, 30])
def test_proved_radii_are_valid(radius, states):
    result = eu.check_coverage(radius, states, 3, 0.1)
    assert (result.verdict, result.visits) == ("valid", 10_000)


def test_a_radius_without_the_number_of_states_is_refuted_by_a_wide_row():
    result = eu.check_coverage(
        lambda n, *_: planners.lecture_radius(n, 2, 2, 0.05), 100, 2, visits=500
    )
    assert result.verdict == "invalid" and result.row == (0.01,) * 100


def test_a_radius_that_collapses_beyond_the_range_is_not_valid():
    def radius(visits, *sizes):
        return planners.lecture_radius(visits, *sizes) * (visits < 10**6)

    assert eu.check_coverage(radius, 3, 2).verdict == "invalid"


def test_a_radius_a_little_below_every_proof_is_undecided():
    def radius(*arguments):
        return 0.8 * planners.laplace_radius(*arguments)

    assert eu.check_coverage(radius, 6, 2, visits=2000).verdict == "undecided"


def test_a_radius_that_gives_no_number_is_bad_input():
    with pytest.raises(eu.InputError, match=r"radius\(3, 2, 2, 0.05\) failed with ZeroDivision"):
        eu.check_coverage(lambda n, *_: 1 / (3 - n), 2, 2)


@pytest.fixture
def few_sizes(monkeypatch, no_shrinking):
    monkeypatch.setattr("exact_ucrl.auditing.functions.targets.radius.SIZES", [(2, 2, 0.05)])


def test_the_radius_target_is_judged_by_coverage(few_sizes):
    report = eu.audit(planners.laplace_radius, "radius")
    assert report.verdict == "valid" and "breaks" not in str(report)
    assert report.coverage[0].ratio[0] < 0.8 and "S = 10,000" in report.notes[0]  # 2^S overflows
    report = eu.audit(fixed_count, "radius")
    assert report.verdict == "invalid" and report.coverage[0].miss_probability > 0.15


@pytest.mark.parametrize(
    ("radius", "states"),
    [
        (planners.ucrl2_radius_without_the_states, 500),
        (planners.counts_at_most_3000_states, 10_000),
    ],
)
def test_a_radius_that_is_too_small_for_many_states_is_invalid(radius, states, few_sizes):
    report = eu.audit(radius, "radius")
    assert (report.verdict, report.coverage[-1].states) == ("invalid", states)


def test_the_bound_for_a_wide_row_is_below_its_exact_miss():
    outcomes = np.array(list(product(range(4), repeat=7)))
    distances = np.abs((outcomes[..., None] == np.arange(4)).mean(axis=1) - 1 / 4).sum(axis=1)
    for radius in (0.1, 0.3, distances.mean() - 1e-6):
        assert 0 < _wide_miss(4, np.array([7]), np.array([radius]))[0] < (distances > radius).mean()
    assert _wide_miss(4, np.array([7]), np.array([distances.mean()]))[0] == 0


def test_a_crossing_and_its_samples_agree_with_all_paths():
    p, low, high = Fraction(3, 10), np.array([-1, -1, 0, 0, 1, 1]), np.array([2, 3, 3, 4, 4, 5])
    exits = {}
    for path in product((0, 1), repeat=6):
        counts = np.cumsum(path)
        if (outside := (counts <= low) | (counts >= high)).any():
            start = path[: outside.argmax() + 1]
            exits[start] = p ** sum(start) * (1 - p) ** (len(start) - sum(start))
    crossing = Crossing(0.3, low, high)
    assert crossing.probability == pytest.approx(float(sum(exits.values())), rel=1e-12)
    samples = crossing.samples(np.random.default_rng(0))
    drawn = [tuple(next(samples).astype(int).tolist()) for _ in range(3000)]
    assert set(drawn) <= set(exits)
    for start, mass in exits.items():
        assert drawn.count(start) / 3000 == pytest.approx(mass / crossing.probability, abs=0.03)


def test_few_successes_are_sampled_from_their_own_law():
    event = FewSuccesses(0.5, 4, 1)
    samples = event.samples(np.random.default_rng(0))
    drawn = np.array([next(samples) for _ in range(3000)])
    assert event.probability == pytest.approx(5 / 16) and drawn.sum(axis=1).max() == 1
    assert drawn.mean(axis=0) == pytest.approx([1 / 5] * 4, abs=0.03)


def test_the_miss_of_a_uniform_row_agrees_with_all_outcomes():
    outcomes = np.array(list(product(range(4), repeat=8)))
    counts = (outcomes[..., None] == np.arange(4)).sum(axis=1)
    for radius in (0.2, 0.5, 1.1):
        outside = np.abs(counts / 8 - 1 / 4).sum(axis=1) > radius
        assert _uniform_miss(4, 2, radius) == pytest.approx(outside.mean(), rel=1e-9)


def test_a_radius_above_the_mean_distance_can_still_be_refuted():
    def radius(visits, states, actions, delta):  # Laplace's, with 2S for 2^S
        events = math.sqrt(visits + 1) * (2 * states - 2) * states * actions
        return math.sqrt(2 * (1 + 1 / visits) * math.log(events / delta) / visits)

    assert eu.check_coverage(radius, 40, 4, visits=100).verdict == "invalid"
