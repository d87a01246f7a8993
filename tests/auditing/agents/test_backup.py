"""A wrong backup does not pass behind a large bonus, and the report says what is wrong with it."""

import json

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.auditing.agents.peers import table_of_trials
from tests.auditing.agents.examples import UCBVI, Hidden, Lazy, Lecture, QLearning, variant

pytestmark = pytest.mark.usefixtures("in_process")
BACKUP_ALONE = {"skip": ["optimism", "acting", "learning"]}


def changed(method, function, base=Lazy):
    return variant(base, **{method: function})


def sees(change, base=Lazy):
    """An agent that changes each (state, action, reward, next state) before it learns from it."""

    def observe(self, *step):
        base.observe(self, *change(*step[:4]), step[4])

    return changed("observe", observe, base)


def rows_kept(keep):
    def estimate(self, counts, n):
        kept = counts * keep(counts, n[..., None])
        return kept / np.maximum(kept.sum(-1, keepdims=True), 1)

    return changed("estimate", estimate)


def first_action_pays(self, n):
    return [self.problem.rewards[:, :1]]


def marks_a_successor(self, state, action, reward, next_state, terminated):
    self.N[0, state, action, next_state] = 1
    self.h += 1


def drops_the_last_step(self, *step):
    if self.h < self.H - 1:
        Lazy.observe(self, *step)


class CountsInFloat16(Lazy):
    def observe(self, *step):
        super().observe(*step)
        self.N[0, step[0], step[1], step[3]] = np.float16(self.N[0, step[0], step[1], step[3]])


def three_largest(counts, n):
    return counts >= np.sort(counts, axis=-1)[..., [-min(3, counts.shape[-1])]]


def smoothed(self, counts, n):
    return (counts + 1) / (n[..., None] + self.S)


def bonus_of_the_first_action(self, n, h, p, v):
    return Lazy.bonus(self, n[:, :1], h, p, v)


WRONG = {
    "the value of the current state": sees(lambda s, a, r, t: (s, a, r, s)),
    "ignores the next state": changed("future", lambda self, p, v: v.max()),
    "the reward of action 0 for all": changed("mean_rewards", first_action_pays),
    "ignores the reward": sees(lambda s, a, r, t: (s, a, 0, t), QLearning),
    "the next state's worst action": changed("value", lambda self, q, h: q.min(axis=1)),
    "the next state's action 0": changed("value", lambda self, q, h: q[:, 0]),
    "multiplies the next value by 0.99": changed("future", lambda self, p, v: 0.99 * p @ v),
    "swaps the state and the next": changed("future", lambda self, p, v: p.transpose(2, 1, 0) @ v),
    "drops the rarest": rows_kept(lambda counts, n: counts >= 0.01 * n),
    "counts next states: many": rows_kept(three_largest),
    "met at the last step": changed("observe", drops_the_last_step),
    "is still 1 after": changed("observe", marks_a_successor),
    "in its counts": CountsInFloat16,
    "smoothed counts": changed("estimate", smoothed),
    "by its number": changed("bonus", bonus_of_the_first_action),
    "a fixed rate": changed("rate", lambda self, n: max(0.005, 3 / (2 + n)), QLearning),
}


@pytest.mark.parametrize("words", WRONG)
def test_a_wrong_backup_is_named(words):
    report = eu.audit(WRONG[words], "agent", **BACKUP_ALONE)
    assert not report.passed
    assert report.diagnoses[0].startswith("q[") and words in report.diagnoses[0]


class BacksUpItsOwnState(QLearning):
    scale = 1.0

    def observe(self, state, action, reward, next_state, terminated):
        super().observe(state, action, reward, state, terminated)


def test_a_wrong_backup_behind_the_theorys_bonus_is_convicted_on_its_own_actions(capsys):
    report = eu.audit(BacksUpItsOwnState, "agent")
    assert "current state" in report.diagnoses[0]
    assert [(f.check, f.verdict) for f in report.failures] == [
        ("optimism", "invalid"),
        ("backup", "undecided"),
    ]
    exec((entry := report.failures[1]).snippet, {})
    shown = [json.loads(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[1:]]
    assert shown == [entry.received, entry.expected]


def test_the_entry_is_shown_with_what_it_should_be_a_short_table_and_a_script():
    report = eu.audit(WRONG["the reward of action 0 for all"], "agent", skip=["optimism"])
    failure = report.failures[0]
    assert report.verdict == "undecided" and "q[1, 2, 1]" in report.diagnoses[0]
    assert failure.expected - failure.received == pytest.approx(0.37 - 0.17)
    assert len(str(report).splitlines()) < 30 and "    2       1    0.37           2" in str(report)


class ExtendedValueIteration(Lazy, Lecture):
    """Its implied bonuses differ among peers, by an amount that falls."""

    def bonus(self, n, h, p, v):
        order = v.argsort()
        below = np.maximum(np.cumsum(p[..., order], -1) - self.radius(n)[..., None] / 2, 0)
        return v.max() - below[..., :-1] @ np.diff(v[order]) - p @ v


@pytest.mark.parametrize("make", [ExtendedValueIteration, QLearning])
def test_a_right_agent_is_valid(make):
    report = eu.audit(make, "agent")
    assert report.verdict == "valid" and "backs up rightly" in report.reason


def test_a_plan_that_is_made_in_the_middle_of_a_streak_is_no_fault():
    class Irregular(UCBVI):
        planned = 0

        def plan(self):
            if self.k >= 1.05 * self.planned:
                self.planned = self.k
                super().plan()

    assert eu.audit(Irregular, "agent", **BACKUP_ALONE).verdict == "valid"


@pytest.mark.parametrize("own_actions_only", [False, True])
def test_peers_have_equal_variances(own_actions_only):
    for peers in table_of_trials(own_actions_only):
        model = peers.model
        rows, values = model.transitions[list(set(model.starts))], model.q[1].max(axis=1)
        assert np.ptp(rows @ values**2 - (rows @ values) ** 2) < 1e-12


def shows_values(base):
    class Agent(Hidden):
        def __init__(self, problem):
            super().__init__(agent := base(problem))
            self._agent = agent

        values = property(lambda self: self._agent.q.max(axis=2))

    return Agent


def test_an_agent_that_shows_values_is_judged_by_them():
    assert eu.audit(shows_values(Lazy), "agent").verdict == "valid"
    report = eu.audit(shows_values(WRONG["the value of the current state"]), "agent")
    assert report.verdict == "invalid" and report.diagnoses[0].startswith("values[")
    assert "current state" in report.diagnoses[0]


def loop(update):
    def train(env, episodes, horizon, states, actions, delta):
        Q, N = np.full((horizon + 1, states, actions), float(horizon)), {}
        Q[-1], log = 0, float(np.log(Q.size * episodes / delta))
        for _ in range(episodes):
            s, _ = env.reset()
            for h in range(horizon):
                t, r, *_ = env.step(a := int(Q[h, s].argmax()))
                n = N[h, s, a] = N.get((h, s, a), 0) + 1
                target = update(r, Q[h + 1], s, t) + 0.3 * (horizon**3 * log / n) ** 0.5
                Q[h, s, a] += (horizon + 1) / (horizon + n) * (target - Q[h, s, a])
                s = t

    return eu.agents.from_loop(train, q="Q")


@pytest.mark.parametrize("value", [np.mean, lambda row: row[-1]])
def test_a_loop_must_back_up_the_best_action_though_it_keeps_all_level(value):
    report = eu.audit(loop(lambda r, q, s, t: r + value(q[t])), "agent", **BACKUP_ALONE)
    assert not report.passed and report.failures[0].check == "backup"


def test_a_value_that_never_rises_is_not_taken_for_a_wrong_action():
    class Monotone(QLearning):
        own_actions_only, scale = True, 0.5

        def later(self, next_state):
            lowest, place = self.__dict__.setdefault("lowest", {}), (self.h, next_state)
            lowest[place] = min(lowest.get(place, self.H), super().later(next_state))
            return lowest[place]

    assert eu.audit(Monotone, "agent", **BACKUP_ALONE).verdict == "valid"


def test_a_loop_is_judged_on_its_own_actions():
    right = eu.audit(loop(lambda r, q, s, t: r + max(q[t])), "agent", **BACKUP_ALONE)
    assert right.verdict == "valid" and "backs up rightly" in right.reason
    wrong = eu.audit(loop(lambda r, q, s, t: r + max(q[s])), "agent", **BACKUP_ALONE)
    assert not wrong.passed and "current state" in wrong.diagnoses[0]


def test_an_agent_that_refuses_to_be_fed_is_not_accused():
    class Insists(Lazy):
        def act(self, state):
            self.chosen = super().act(state)
            return self.chosen

        def observe(self, state, action, *rest):
            assert action == self.chosen
            super().observe(state, action, *rest)

    report = eu.audit(Insists, "agent")
    assert report.verdict == "undecided" and "own_actions_only" in report.reason
    assert eu.audit(variant(Insists, own_actions_only=True), "agent").verdict == "valid"


def test_with_no_q_the_visits_show_a_reward_that_is_misplaced():
    report = eu.audit(lambda p: Hidden(WRONG["the reward of action 0 for all"](p)), "agent")
    assert not report.passed and report.failures[0].check == "learning"
