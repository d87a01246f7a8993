"""The audit of whole agents. `python -m verification.zoo agents` runs all of the zoo's."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import exact_ucrl as eu
from verification.zoo import ZOO, agents, no_horizon
from verification.zoo.__main__ import misjudgement

ROOT = Path(__file__).parents[2]
SOME = """
    RealTime psrl rlsvi large_constants_with_a_seeded_order
    LikeTheLecture BonusIsOneVisitOld TenthOfTheBonus BonusWithoutTheHorizon NoUnionOverCounts
    ClipsAtAHundred QLearningForgets ActsOneStepAhead NumbersActionsFromOne DividesByNoVisits
    NeverResetsItsStep greedy_without_q NeverReplans acts_at_random OptimisticOnlyAtTheStart
    PosteriorSampling AveragesOverActions ShowsQByTheStepsToGo
    QLearningDiscountsSlightly starts_high_and_dithers_less_and_less
    QLearningThatTerminates PoolsStagedCounts UCRL2WithRandomTies
    psrl_that_discounts psrl_with_a_heavy_prior BernsteinWithARoundConstant
    QLearningWithAFloorOnItsRate UCRL2KeepsTheOldPolicy UCRL2NeverEndsAnEpisode
"""

PROGRAM = """
import json, math, sys
for line in sys.stdin:
    call, reply = json.loads(line), dict()
    if call["call"] == "make":
        told, h = call["problem"], 0
        H, S, A = told["horizon"], told["states"], told["actions"]
        q = [[[H] * A for _ in range(S)] for _ in range(H)] + [[[0] * A] * S]
        n = [[[0] * A for _ in range(S)] for _ in range(H)]
        log = math.log(S * A * H * told["episodes"] / told["delta"])
    elif call["call"] == "act":
        row = q[h][call["state"]]
        reply = dict(action=row.index(max(row)), q=row)
    elif call["call"] == "observe":
        s, a = call["state"], call["action"]
        n[h][s][a] += 1
        target = call["reward"] + min(H, max(q[h + 1][call["following"]]))
        target += {scale} * math.sqrt(H**3 * log / n[h][s][a])
        q[h][s][a] += (H + 1) / (H + n[h][s][a]) * (target - q[h][s][a])
        h += 1
    else:
        h = 0
    print(json.dumps(reply), flush=True)
"""


def audit(make, **options):
    return eu.audit(make, "agent", **options)


@pytest.mark.parametrize("name", SOME.split())
def test_an_agent_gets_its_verdict_from_its_check(name, in_process):
    (animal,) = (animal for animal in ZOO if animal.name == name)
    report = animal.audit()
    assert misjudgement(animal, report) is None
    assert report.passed == (animal.right and animal.verdict != "undecided")


def test_a_witness_is_short_and_its_script_shows_it():
    report = audit(agents.QLearningWithATinyBonus)
    failure = report.failures[0]
    witness, history = failure.witness, failure.inputs["history"]
    assert len(history) < 20 and len(witness["rewards"]) <= 4
    plan = eu.backward_induction(eu.MDP(*witness.values()))
    assert failure.received < failure.expected == pytest.approx(plan.q[0, 0, 0])
    printed = subprocess.check_output([sys.executable, "-c", failure.snippet], cwd=ROOT, text=True)
    shown = [json.loads(line[3:]) for line in printed.splitlines()[1:]]
    assert shown == [[failure.received], [pytest.approx(failure.expected)]]


def test_the_bonus_is_read_off_q_beside_the_least(in_process):
    class Plain(agents.Lecture):
        def bonus(self, n, h, p, v):
            return (h == 0) * 0.3 / np.sqrt(n)

    reading = audit(Plain).bonus[1]
    assert (reading.visits, reading.bonus) == (100, pytest.approx(0.03))
    assert reading.least == pytest.approx(0.0864, abs=1e-4)  # Clopper and Pearson's, for 50 of 100


def test_a_violation_that_chance_explains_is_no_accusation(in_process):
    """It gives up optimism in one run of five, which δ = 0.25 allows."""

    def make(problem):
        unlucky = np.random.default_rng(problem.seed).random() < 0.8 * problem.delta
        return (agents.QLearningFromZero if unlucky else agents.QLearning)(problem)

    report = audit(make, delta=0.25)
    assert (report.verdict, report.failures[0].check) == ("undecided", "optimism")


def test_what_an_agent_claims_decides_what_counts(in_process):
    class Remembers(agents.QLearning):
        def observe(self, state, action, reward, *rest):
            first = self.__dict__.setdefault("paid", {}).setdefault((state, action), reward)
            super().observe(state, action, first, *rest)

    assert audit(Remembers).verdict == "undecided"
    assert audit(Remembers, rewards="random").verdict == "invalid"
    assert audit(Remembers, rewards="deterministic").verdict == "valid"


def test_a_q_of_another_shape_is_undecided(in_process):
    class Transposed(agents.Hidden):
        def __init__(self, problem):
            super().__init__(agents.QLearning(problem))
            self.q = np.ones((problem.states, problem.actions, problem.horizon))

    report = audit(Transposed)
    assert report.verdict == "undecided" and "(H, S, A) = (3, 4, 2)" in report.reason


def test_code_for_another_target_is_not_accused(in_process, no_shrinking):
    assert audit(lambda estimate, values, radius: 0).verdict == "undecided"
    report = eu.audit(agents.QLearning, fail_fast=True)
    assert report.verdict == "undecided" and "--target" in report.reason


def test_built_in_agents_are_audited_by_name(in_process):
    assert audit("greedy").verdict == "invalid"
    with pytest.raises(eu.InputError, match="ucbvi"):
        audit(agents.Lecture, like="ucvbi")
    with pytest.raises(eu.InputError, match="needs a horizon"):
        audit("greedy", horizon=False)


def test_an_agent_is_told_all_that_a_run_tells_it(in_process):
    def make(problem):
        assert problem.available.all() and problem.reward_range == (0, 1) and not problem.staged
        assert problem.generator().random() == problem.generator().random()
        return agents.QLearningFromZero(problem)

    assert [failure.check for failure in audit(make).failures] == ["optimism"]


def test_the_wrong_kind_of_run_is_no_accusation(in_process):
    report = audit(no_horizon.UCRL2)
    assert report.verdict == "undecided" and "--no-horizon" in report.reason
    assert audit(agents.QLearning, horizon=False).verdict == "undecided"
    with pytest.raises(eu.InputError, match="with a horizon"):
        audit(no_horizon.UCRL2, horizon=False, also=["staged"])


@pytest.mark.parametrize("name", ["ZeroesTheLastReward", "UCRL2WithATenthOfTheRadius"])
def test_a_script_replays_termination_and_runs_with_no_horizon(name, in_process, capsys):
    (animal,) = (animal for animal in ZOO if animal.name == name)
    report = animal.audit()
    assert misjudgement(animal, report) is None
    failure = report.failures[0]
    exec(failure.snippet, {})
    assert repr(failure.received) in capsys.readouterr().out


def test_a_program_is_audited_as_an_agent():
    report = audit(None, command=[sys.executable, "-Sc", PROGRAM.format(scale=0.02)])
    failure = report.failures[0]
    assert (report.verdict, failure.check) == ("invalid", "optimism")
    assert json.loads(subprocess.check_output(failure.snippet, shell=True))["q"] == [
        failure.received
    ]


def test_a_program_with_no_horizon_shows_its_gain():
    program = 'import sys\nfor _ in sys.stdin: print(\'{"action": 0, "gain": 0}\', flush=True)'
    report = audit(None, command=[sys.executable, "-Sc", program], horizon=False, delta=1e-9)
    assert report.verdict == "invalid" and "optimal gain" in report.reason


def test_a_long_run_is_no_hang_but_one_slow_step_is():
    def make(problem):
        import time

        agent = agents.QLearningFromZero(problem)
        if problem.episodes == 20:
            agent.end_episode = lambda: (time.sleep(0.08), agents.QLearning.end_episode(agent))
        elif problem.episodes == 1500:
            agent.end_episode = lambda: time.sleep(99)
        return agent

    report = audit(make, timeout=0.5)
    assert report.failures[0].check == "hang"
    assert report.failures[0].inputs["problem"]["episodes"] == 1500
