"""The audit of whole agents. `python -m verification.zoo agents` runs many more."""

import json
import subprocess
import sys

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.auditing.results import Interrupted
from tests.auditing.agents.examples import (
    UCBVI,
    UCRL2,
    Hidden,
    Lazy,
    Lecture,
    PosteriorSampling,
    QLearning,
    variant,
)

QUICKLY = {"skip": ["backup"]}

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


def hidden(base, **changes):
    return lambda problem: Hidden(variant(base, **changes)(problem))


def bonus(formula):
    return variant(Lazy, bonus=lambda self, n, h, p, v: formula(self, n, self.H - h))


class QLearningFromZero(QLearning):
    def initial(self):
        return 0.0


class QLearningWithATinyBonus(QLearning):
    scale = 0.02


class NoUnionOverCounts(Lecture):
    def bonus(self, n, h, p, v):
        return np.ptp(v) * np.sqrt(np.log(1 / self.problem.delta) / (2 * n))


class ActsOneStepAhead(Lazy):
    def act(self, state):
        return self.q[min(self.h + 1, self.H - 1), state].argmax()


class Terminates(QLearning):
    last_reward_counts = True

    def observe(self, state, action, reward, next_state, terminated):
        self.terminated = terminated
        reward *= self.last_reward_counts or not terminated
        super().observe(state, action, reward, next_state, terminated)

    def later(self, next_state):
        return 0 if self.terminated else super().later(next_state)


class ZeroesTheLastReward(Terminates):
    last_reward_counts = False


class UCRL2WithATenthOfTheRadius(UCRL2):
    def radius(self, n):
        return super().radius(n) / 10


class Settles(UCBVI):
    """It plans after each of its first episodes, and then seldom, which makes it quick to audit."""

    def plan(self):
        if self.k < 64 or self.k % 16 == 0:
            super().plan()


class Sampling(Settles, PosteriorSampling):
    pass


def dithers(self, row):
    return self.rng.integers(self.A) if self.rng.random() < 0.995**self.k else row.argmax()


def no_bonus(self, n, h, p, v):
    return 0


INVALID = {
    "no horizon in the bonus": ("optimism", bonus(lambda self, n, m: np.sqrt(self.log / (2 * n)))),
    "no root": ("optimism", bonus(lambda self, n, m: self.H * self.log / n)),
    "no union over the counts": ("optimism", NoUnionOverCounts),
    "clip at 100": ("optimism", variant(UCBVI, clip=lambda self, h: min(self.H - h, 100))),
    "actions from 1": ("acting", variant(Lazy, choose=lambda self, row: len(row))),
    "0/0": ("nan", variant(Lazy, unvisited=lambda self, h: np.nan)),
    "step never reset": ("exception", variant(Lazy, end_episode=Lazy.plan)),
    "greedy, with no q": ("learning", hidden(Settles, bonus=no_bonus)),
}
UNDECIDED = {
    "random draws": PosteriorSampling,
    "steps to go": variant(QLearning, __init__=lambda self, problem: from_the_end(self, problem)),
    "faster than 1/√n": bonus(lambda self, n, m: 30 * self.H * self.log / n),
    "lock": hidden(Settles, bonus=no_bonus, choose=dithers),
    "prefers 1 at once": hidden(Sampling, future=lambda self, p, v: 0.95 * p @ v),
}


def from_the_end(agent, problem):
    QLearning.__init__(agent, problem)
    agent.q = np.minimum(agent.q, np.arange(1, agent.H + 1)[:, None, None]).tolist()


@pytest.mark.parametrize("name", INVALID)
def test_a_wrong_agent_is_invalid_by_its_check(name, in_process):
    check, make = INVALID[name]
    report = audit(make, **QUICKLY if check == "optimism" else {})
    assert (report.verdict, report.failures[0].check) == ("invalid", check)


@pytest.mark.parametrize("words", UNDECIDED)
def test_what_cannot_be_proved_is_left_open_with_its_cause(words, in_process):
    report = audit(UNDECIDED[words], skip=["backup"] if "√" in words else [])
    assert report.verdict == "undecided" and words in str(report)


@pytest.mark.parametrize("base", [Sampling, QLearning])
def test_a_right_agent_with_no_q_is_valid(base, in_process):
    assert audit(hidden(base)).verdict == "valid"


def test_acting_at_the_wrong_step_is_named(in_process):
    report = audit(ActsOneStepAhead, **QUICKLY)
    assert report.verdict == "invalid" and "acts on q[h + 1]" in report.diagnoses[0]


def test_a_small_bonus_is_told_from_a_wrong_backup(in_process):
    assert "bonus too small" in audit(QLearningWithATinyBonus).diagnoses[0]


def test_a_fault_at_the_first_step_is_reported_at_once(in_process):
    acts = []

    class Counted(QLearningFromZero):
        def act(self, state):
            acts.append(state)
            if len(acts) > 300:
                raise RuntimeError
            return super().act(state)

    report = audit(Counted)
    assert [failure.check for failure in report.failures] == ["optimism"]
    assert "before any visit" in report.diagnoses[0] and report.failures[0].inputs["history"] == []


def test_an_audit_that_runs_out_of_time_is_undecided():
    report = audit(QLearning, time_limit=1e-9)
    assert report.verdict == "undecided" and "time limit" in report.reason


def test_an_interrupted_audit_keeps_what_it_found(in_process):
    done = []

    def interrupt(share):
        done.append(share)
        if sum(done) > 0.15:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as raised:
        audit(ActsOneStepAhead, progress=interrupt, **QUICKLY)
    report = raised.value.report
    assert report.failures[0].check == "acting" and "interrupted" in str(report)


def test_the_users_own_model_is_tried(in_process):
    """No model of the audit's has 11 steps."""

    class Agent(QLearning):
        def initial(self):
            return 5.0 if self.H == 11 else super().initial()

    model = eu.MDP([[[1.0]]], [[7.0]], 11, reward_range=(3, 7))
    failure = audit(Agent, models=[model], **QUICKLY).failures[0]
    assert (failure.families, failure.received, failure.expected) == (("models[0]",), 5, 11)
    lacking = eu.MDP(np.ones((1, 2, 1)), [[0, 1]], 2, available=[[True, False]])
    with pytest.raises(eu.InputError, match=r"models\[0\], state 0 lacks action 1"):
        audit(Agent, models=[lacking])


def test_an_agent_is_compared_with_a_built_in_one(in_process):
    class OneVisitOld(Lazy, Lecture):
        pass

    report = audit(OneVisitOld, like="ucbvi", **QUICKLY)
    assert (report.verdict, report.passed) == ("valid", False)
    assert report.reason.startswith("it parts from") and "where ucbvi has" in report.diagnoses[0]
    assert audit(Lecture, like="ucbvi").verdict == "equal"


def test_a_witness_is_short_and_its_script_shows_it(in_process, capsys):
    report = audit(QLearningWithATinyBonus, **QUICKLY)
    failure = report.failures[0]
    witness, history = failure.witness, failure.inputs["history"]
    assert len(history) < 20 and len(witness["rewards"]) <= 4
    plan = eu.backward_induction(eu.MDP(*witness.values()))
    assert failure.received < failure.expected == pytest.approx(plan.q[0, 0, 0])
    exec(failure.snippet, {})
    shown = [json.loads(line[3:]) for line in capsys.readouterr().out.splitlines()[1:]]
    assert shown == [[failure.received], [pytest.approx(failure.expected)]]


def test_the_bonus_is_read_off_q_beside_the_least(in_process):
    class Plain(Lecture):
        def bonus(self, n, h, p, v):
            return (h == 0) * 0.3 / np.sqrt(n)

    reading = audit(Plain, **QUICKLY).bonus[1]
    assert (reading.visits, reading.bonus) == (100, pytest.approx(0.03))
    assert reading.least == pytest.approx(0.0864, abs=1e-4)  # Clopper and Pearson's, for 50 of 100


def test_a_violation_that_chance_explains_is_no_accusation(in_process):
    """It gives up optimism in one run of five, which δ = 0.25 allows."""

    def make(problem):
        unlucky = np.random.default_rng(problem.seed).random() < 0.8 * problem.delta
        return (QLearningFromZero if unlucky else QLearning)(problem)

    report = audit(make, delta=0.25, **QUICKLY)
    assert (report.verdict, report.failures[0].check) == ("undecided", "optimism")


def test_a_q_of_another_shape_is_undecided(in_process):
    class Transposed(Hidden):
        def __init__(self, problem):
            super().__init__(QLearning(problem))
            self.q = np.ones((problem.states, problem.actions, problem.horizon))

    report = audit(Transposed)
    assert report.verdict == "undecided" and "(H, S, A) = (3, 4, 2)" in report.reason


def test_built_in_agents_are_audited_by_name(in_process):
    assert audit("greedy").verdict == "invalid"
    with pytest.raises(eu.InputError, match="ucbvi"):
        audit(Lecture, like="ucvbi")
    with pytest.raises(eu.InputError, match="needs a horizon"):
        audit("greedy", horizon=False)


def test_an_agent_is_told_all_that_a_run_tells_it(in_process):
    def make(problem):
        assert problem.available.all() and problem.reward_range == (0, 1) and not problem.staged
        assert problem.generator().random() == problem.generator().random()
        return QLearningFromZero(problem)

    assert [failure.check for failure in audit(make).failures] == ["optimism"]


def test_the_wrong_kind_of_run_is_no_accusation(in_process):
    report = audit(UCRL2)
    assert report.verdict == "undecided" and "--no-horizon" in report.reason
    assert audit(QLearning, horizon=False).verdict == "undecided"
    with pytest.raises(eu.InputError, match="with a horizon"):
        audit(UCRL2, horizon=False, also=["staged"])


def test_what_an_agent_claims_decides_what_counts(in_process):
    class Remembers(QLearning):
        def observe(self, state, action, reward, *rest):
            first = self.__dict__.setdefault("paid", {}).setdefault((state, action), reward)
            super().observe(state, action, first, *rest)

    assert "not tried on random rewards" in audit(Remembers, **QUICKLY).notes[0]
    assert audit(Remembers, rewards="random", **QUICKLY).verdict == "invalid"
    assert audit(Terminates, also=["termination", "staged"], **QUICKLY).verdict == "valid"
    assert audit(Lazy, also=["staged"], rewards="deterministic", **QUICKLY).verdict == "invalid"


def train(env):
    env.reset()


def wraps(environment):
    return environment.unwrapped


def checks(env):
    assert hasattr(env, "step")


@pytest.mark.parametrize(
    "function", [train, wraps, checks, lambda env, episodes: 0, lambda problem: np.zeros(3)]
)
def test_a_loop_that_is_given_as_an_agent_is_told_so(function, in_process):
    report = audit(function)
    assert report.verdict == "undecided" and "--loop" in report.reason


def test_a_loop_with_few_episodes_of_its_own_is_judged_as_far_as_it_goes(in_process):
    def train(env, horizon, states, actions):
        Q = np.zeros((horizon, states, actions))  # noqa: F841
        for _ in range(40):
            env.reset()
            for _ in range(horizon):
                env.step(0)

    assert audit(eu.agents.from_loop(train, q="Q")).verdict == "invalid"
    report = audit(eu.agents.from_loop(train, q="Q + horizon"))
    assert report.verdict == "undecided" and "returned after 40 episodes" in report.reason
    with pytest.raises(eu.InputError, match="cannot read q='table'"):
        audit(eu.agents.from_loop(train, q="table"))


def test_with_no_horizon_a_crash_is_a_fault_and_a_right_agent_is_valid(in_process):
    report = audit(variant(UCRL2, act=lambda self, state: self.policy[99]), horizon=False)
    assert report.verdict == "invalid" and "IndexError" in report.reason
    assert audit(UCRL2, horizon=False, delta=0.05).verdict == "valid"


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (ZeroesTheLastReward, {"also": ["termination"], **QUICKLY}),
        (UCRL2WithATenthOfTheRadius, {"horizon": False}),
    ],
)
def test_a_script_replays_termination_and_runs_with_no_horizon(make, options, in_process, capsys):
    failure = audit(make, **options).failures[0]
    assert (failure.check, failure.verdict) == ("optimism", "invalid")
    exec(failure.snippet, {})
    assert repr(failure.received) in capsys.readouterr().out


def test_a_program_is_audited_as_an_agent():
    report = audit(None, command=[sys.executable, "-Sc", PROGRAM.format(scale=0.02)], **QUICKLY)
    failure = report.failures[0]
    assert (report.verdict, failure.check) == ("invalid", "optimism")
    assert json.loads(subprocess.check_output(failure.snippet, shell=True))["q"] == [
        failure.received
    ]


def test_a_program_with_no_horizon_shows_its_gain():
    program = 'import sys\nfor _ in sys.stdin: print(\'{"action": 0, "gain": 0}\', flush=True)'
    report = audit(None, command=[sys.executable, "-Sc", program], horizon=False, delta=1e-9)
    assert report.verdict == "invalid" and "optimal gain" in report.reason


def test_a_program_that_shows_one_row_has_its_backup_judged():
    program = PROGRAM.format(scale=0.1).replace('call["following"]', "s")
    report = audit(None, command=[sys.executable, "-Sc", program], skip=["optimism", "learning"])
    assert "current state" in report.diagnoses[0]


def test_a_long_run_is_no_hang_but_one_slow_step_is(patient_start):
    def make(problem):
        import time

        agent = QLearning(problem)
        if (problem.episodes, problem.actions) == (20, 2):
            agent.end_episode = lambda: (time.sleep(0.02), QLearning.end_episode(agent))
        elif problem.episodes == 50:
            agent.end_episode = lambda: time.sleep(99)
        return agent

    report = audit(make, timeout=0.25)
    assert report.failures[0].check == "hang"
    assert report.failures[0].inputs["problem"]["episodes"] == 50
