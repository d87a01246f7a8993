"""How a log is read, against the values of the world that wrote it."""

import numpy as np
import pandas as pd
import pytest

import exact_ucrl as eu
from tests.formats import random_logs

FLAGS = ["state", "action", "reward", "next_state", "terminated", "truncated"]


def planned(frame, horizon, start=None, states=3, **declared):
    log = eu.load_counts(frame, states=states, actions=1, **declared)
    return eu.plan_from_log(log, horizon, reward_range=(0, 1), start=start)


def holds(plan, value, width=np.inf):
    low, high = plan.optimal
    return plan.guaranteed and max(low, plan.lower) <= value <= high and high - low < width


def test_a_guarantee_holds_or_is_withheld_and_a_rightly_declared_log_gets_one():
    trials = {seed: random_logs.trial(seed, rows=2000) for seed in range(100)}
    assert not {seed: found for seed in trials if (found := random_logs.faults(*trials[seed]))}
    assert sum(outcomes["nothing"] == "held" for _, outcomes in trials.values()) > 5


def test_the_random_logs_show_a_wrong_reading():
    cases = (random_logs.random_case(np.random.default_rng(seed), 2000) for seed in range(100))
    automatic = (case for case in cases if case.logger.resets != "plain")
    assert any(random_logs.outcome(c, {"resets": "plain"}, True) == "missed" for c in automatic)


@pytest.mark.parametrize("chance", [0.1, 0.5, 0.9])
def test_ends_that_no_column_marks_are_asked_for(chance):
    generator, state, rows = np.random.default_rng(0), 0, []
    for target, draw in zip(generator.integers(4, size=2000), generator.random(2000), strict=True):
        rows.append((state, 0, 1.0, target))
        state = 0 if draw < chance else target
    frame = pd.DataFrame(rows, columns=FLAGS[:4])
    plan = planned(frame, 10, 0, states=4)
    assert plan.doubts == ("ends",) and "--ends none" in str(plan)
    assert holds(planned(frame, 10, 0, states=4, ends="none"), 10)
    assert holds(planned(frame.assign(state=frame.next_state.shift(fill_value=0)), 10, 0, 4), 10)


def alternating(rows=20_000):
    i = np.arange(rows)
    columns = {"episode": i // 100, "step": i % 100, "state": i % 2, "action": 0, "reward": i % 2}
    return pd.DataFrame(columns).assign(terminated=False, truncated=i % 100 == 99)


@pytest.mark.parametrize(("kept", "width"), [(0.8, 0.3), (1, 0.05)])
def test_a_column_of_steps_restores_the_order_and_shows_the_gaps(kept, width):
    shuffled = alternating().sample(frac=kept, random_state=0)
    plan = planned(shuffled, 2, 0, states=2, resets="plain")
    assert holds(plan, 1, width)
    assert plan.optimal == planned(shuffled.sort_index(), 2, 0, states=2, resets="plain").optimal
    for frame in shuffled, shuffled.sort_index():
        assert "in_order" in planned(frame.drop(columns="step"), 2, 0, 2, resets="plain").doubts


def test_steps_without_ids_prove_the_order_unless_they_read_the_same_backwards():
    frame = alternating(2000).drop(columns="episode")
    assert holds(planned(frame, 2, 0, states=2, resets="plain"), 1)
    short = frame.assign(step=frame.step % 2, truncated=frame.step % 2)[::-1]
    assert planned(short, 2, 0, states=2, resets="plain").doubts == ("in_order",)


@pytest.mark.parametrize("keys", [["episode", "step"], ["episode"]])
def test_a_repeated_key_is_asked_about(keys):
    frame = alternating(2000).assign(next_state=lambda f: 1 - f.state)[FLAGS + keys]
    checkpoints = pd.concat([frame[:1000].assign(run=0), frame.assign(run=1)])
    for copied in checkpoints, frame.sample(2000, replace=True, random_state=0):
        plan = planned(copied, 2, 0, states=2, resets="plain")
        assert plan.doubts == ("copies",) and "repeats a step of its episode" in str(plan)
    assert holds(planned(checkpoints, 2, 0, states=2, resets="plain", columns={"env": "run"}), 1)


def toll(resets, envs=1, rows=3000):
    """Episodes start in state 0, and end in states that others pass through."""
    moves = np.array([[[0.1, 0.6, 0.3]], [[0.3, 0.3, 0.4]], [[0.5, 0, 0.5]]])
    pays = np.array([0, 0.9, 0.2])[:, None, None] + 0 * moves
    world = random_logs.World(moves, 0 * moves + [0, 0, 0.3], pays, 0, np.eye(3)[0], 6, 5)
    logger = random_logs.Logger(resets, envs, False, "logged", (), ())
    return world.value(), random_logs.play(world, logger, rows, np.random.default_rng(0))


def test_a_single_loop_needs_no_option():
    value, frame = toll("plain")
    plan = planned(frame[FLAGS], 5)
    assert holds(plan, value, width=1) and plan.log.counts.sum() == len(frame)
    assert plan.logged_return[0] < value < plan.logged_return[1]


@pytest.mark.parametrize("resets", ["next-step", "same-step"])
def test_automatic_resets_are_asked_for_and_then_their_order(resets):
    value, frame = toll(resets, envs=4)
    assert planned(frame[FLAGS], 5, 0).doubts == ("resets",)
    with pytest.raises(eu.InputError, match="--envs N"):
        planned(frame[FLAGS], 5, resets=resets)
    assert planned(frame[FLAGS], 5, resets=resets, envs=4).doubts == ("in_order",)
    assert holds(planned(frame[FLAGS], 5, resets=resets, envs=4, in_order=True), value, width=1.2)
    keyed = frame[[*FLAGS, "env", "episode", "step"]].sample(frac=1, random_state=0)
    assert holds(planned(keyed, 5, resets=resets), value, width=1.2)


@pytest.mark.parametrize("envs", [1, 4, 100])
def test_whole_episodes_in_another_order_do_not_pass_for_a_plain_loop(envs):
    _, frame = toll("next-step", envs)
    frame = frame[frame.groupby("episode").done.transform("any")]
    frame = frame.iloc[np.argsort(frame.episode * 7919 % 1009, kind="stable")]
    assert "resets" in planned(frame[FLAGS], 5, 0).doubts


def test_episodes_that_overlap_do_not_show_where_the_next_one_started():
    frame = toll("next-step", envs=3)[1][[*FLAGS, "episode", "step"]]
    assert "resets" in planned(frame, 5, 0, in_order=True).doubts


def test_where_no_flag_shows_terminations_an_id_still_ends_an_episode():
    value, frame = toll("next-step")
    frame = frame[[*FLAGS[:4], "truncated", "episode"]]
    plan = planned(frame, 5, resets="next-step", step_limit=6, envs=1, in_order=True)
    assert holds(plan, value) and plan.log.episodes == frame.episode.nunique()


def test_joined_pieces_that_begin_on_a_reset_need_their_environments():
    reset, start, stay = (1, 0, 0, 0, 0, 0), (0, 0, 1, 1, 0, 0), (1, 0, 0, 1, 0, 0)
    piece = [reset, start, stay, (*stay[:5], 1)] * 2 + [reset, start]
    frame = pd.DataFrame(piece * 300, columns=FLAGS)
    assert planned(frame, 10, 0, states=2).doubts == ("resets",)
    assert planned(frame, 10, 0, states=2, resets="next-step").doubts == ("in_order",)
    apart = frame.assign(env=frame.index // len(piece))
    assert holds(planned(apart, 10, 0, states=2, resets="next-step", in_order=True), 1, width=1)


def test_a_log_may_begin_on_a_reset_that_pays_outside_the_range():
    frame = pd.DataFrame([(1, 0, 0, 0, 0, 0), (0, 0, -1, 1, 1, 0)] * 300, columns=FLAGS)
    log = eu.load_counts(frame, states=2, actions=1, resets="next-step", in_order=True)
    assert holds(eu.plan_from_log(log, 3, reward_range=(-2, -1)), -1, width=0.5)


def leak(episodes=6000, limit=3, stop=0.2):
    """One state that pays 1 and stops with some probability, as old Gym would log it."""
    drawn = np.random.default_rng(1).geometric(stop, episodes)
    episode = np.repeat(np.arange(episodes), np.minimum(drawn, limit))
    done = np.r_[np.diff(episode) != 0, True]
    frame = pd.DataFrame({"episode": episode, "state": 0, "action": 0, "reward": 1, "done": done})
    return frame.assign(next_state=0, truncated=done & (drawn[episode] > limit))


@pytest.mark.parametrize("shifted", [False, True])
def test_rows_at_the_time_limit_are_left_out_whatever_their_outcome(shifted):
    frame = leak()
    if shifted:
        frame["next_state"] = frame.groupby("episode").state.shift(-1)
    value = (1 - 0.8**12) / 0.2
    plan = planned(frame, 12, states=1, resets="plain", in_order=True)
    assert holds(plan, value, width=1) and plan.log.visits.sum() < len(frame)
    biased = frame[~frame.truncated].drop(columns=["truncated", "episode"])
    assert not holds(planned(biased, 12, 0, states=1, ends="terminated"), value)


def test_episodes_that_were_sorted_by_length_keep_their_last_rows():
    frame = leak(limit=8).drop(columns="truncated")
    step = frame.groupby("episode").cumcount()
    frame = frame.assign(state=step % 2, next_state=1 - step % 2)
    frame = frame.iloc[np.argsort(step.groupby(frame.episode).transform("max"), kind="stable")]
    assert holds(planned(frame, 12, states=2, resets="plain"), (1 - 0.8**12) / 0.2)


def test_counting_to_the_step_limit_needs_the_order():
    frame, said = leak().drop(columns="truncated"), {"resets": "plain", "step_limit": 3}
    assert planned(frame, 12, states=1, **said).doubts == ("in_order",)
    assert holds(planned(frame, 12, states=1, **said, in_order=True), (1 - 0.8**12) / 0.2, width=1)


def test_a_done_that_leads_back_to_the_start_may_be_either():
    rows = [(0, 0, 0, 1, False), (1, 0, 1, 0, True)] * 900
    frame = pd.DataFrame(rows, columns=[*FLAGS[:4], "done"])
    either = planned(frame, 10, resets="plain")
    assert holds(either, 1) and holds(either, 5)
    assert holds(planned(frame, 10, ends="terminated", resets="plain"), 1, width=0.5)
    assert holds(planned(frame, 10, ends="truncated", resets="plain"), 5, width=1)


@pytest.mark.parametrize(
    ("keys", "said"),
    [(["episode", "step"], {}), (["episode"], {"in_order": True})],
)
def test_an_episode_that_still_ran_when_the_log_stopped_did_not_terminate(keys, said):
    step, env = np.divmod(np.arange(2000), 200)
    frame = pd.DataFrame({"state": 0, "action": 0, "reward": 1, "episode": env, "step": step})
    frame = frame.assign(next_state=0)[FLAGS[:4] + keys]
    said = {"states": 1, "resets": "plain", "ends": "terminated", **said}
    assert planned(frame, 10, 0, **said).doubts == ("envs",)
    assert holds(planned(frame, 10, 0, **said, envs=200), 10)
    assert holds(planned(frame.assign(env=env), 10, 0, **said), 10)
    with pytest.raises(eu.InputError, match=r"row 1: .* against --in-order and --envs 1"):
        planned(frame, 10, 0, **said | {"in_order": True}, envs=1)
    one_after_another = frame.sort_values("episode", kind="stable")
    assert planned(one_after_another, 10, 0, **said).doubts == ("envs",)
    assert holds(planned(one_after_another, 10, 0, **said, envs=1), (1 - 0.9**10) / 0.1, width=3)


def test_an_empty_next_state_is_no_mistake_unless_the_order_is_vouched_for():
    frame = pd.DataFrame({"state": 0, "action": 0, "reward": 1, "episode": np.arange(2000) // 500})
    backwards = frame.assign(next_state=frame.groupby("episode").state.shift(-1)).iloc[::-1]
    said = {"states": 1, "resets": "plain", "ends": "truncated"}
    plan = planned(backwards, 10, 0, **said)
    assert holds(plan, 10, width=1) and "the next state is lost" in str(plan)
    with pytest.raises(eu.InputError, match="is empty, and no episode ends here"):
        planned(backwards, 10, 0, **said, in_order=True)


def test_ends_that_were_counted_to_the_limit_do_not_rule_out_resets():
    steps = {"state": [0, 1, 1] * 700, "action": 0, "reward": [1, 1, 0] * 700}
    frame = pd.DataFrame(steps).assign(terminated=False)
    said = {"states": 2, "step_limit": 2, "envs": 1, "in_order": True}
    assert planned(frame, 6, 0, **said).doubts == ("resets",)
    assert holds(planned(frame, 6, 0, **said, resets="next-step"), 6)


def in_episodes_of_five(rows=3000):
    """State 0 is the start, and the only one that pays."""
    episode, step = np.divmod(np.arange(rows), 5)
    columns = {"episode": episode, "step": step, "state": np.minimum(step, 1), "action": 0}
    return pd.DataFrame(columns).assign(reward=1 * (step == 0), next_state=1)


def test_a_log_whose_ids_show_missing_pieces_has_no_sample_of_the_start():
    frame = in_episodes_of_five().assign(terminated=False, truncated=lambda f: f.step == 4)
    frame = frame.drop(columns="step")
    said = {"states": 2, "resets": "plain"}
    assert holds(planned(frame, 1, **said), 1, width=0.1)
    pieces = frame[frame.index // 7 % 2 == 1]
    assert planned(pieces, 1, **said).doubts == ("start",)
    assert holds(planned(pieces, 1, 0, **said), 1, width=0.1)


def test_an_episode_with_no_flag_may_have_lost_its_last_rows():
    frame = in_episodes_of_five()
    frame.loc[frame.step == 4, "next_state"] = 0
    said = {"states": 2, "resets": "same-step", "ends": "truncated", "envs": 1}
    assert holds(planned(frame.drop(index=9), 1, 0, **said), 1, width=0.1)
    with pytest.raises(eu.InputError, match="would set out from the next state"):
        planned(frame.drop(index=9), 1, 0, **said, in_order=True)


def test_ids_do_not_show_which_episodes_begin_with_a_reset():
    swaps, pays = np.array([[[0, 1]], [[1, 0]]]), np.array([[[1, 1]], [[0, 0]]])
    world = random_logs.World(swaps, 0 * swaps, pays, 0, np.array([0, 1]), limit=3, horizon=6)
    logger = random_logs.Logger("next-step", 16, False, "left out", ("done",), ("episode", "step"))
    played = random_logs.play(world, logger, 3000, np.random.default_rng(0))
    frame = random_logs.saved(played, logger)
    said = {"states": 2, "resets": "next-step", "step_limit": 3}
    assert planned(frame, 6, 1, **said).doubts == ("envs",)
    assert holds(planned(frame, 6, 1, **said, envs=16), 3)


def test_an_option_that_was_given_is_not_asked_for_again():
    rows = {"episode": [0, 0, 1, 1], "s": [0, 1] * 2, "a": [0] * 4, "sp": [1, None] * 2}
    (note,) = eu.load_counts(rows, ends="terminated").notes
    assert "1 row (row 3)" in note and "--ends" not in note


def test_a_few_starts_are_paid_for():
    def frame(starts):
        rows = [(s, 0, s, s, False, step == 499) for s in starts for step in range(500)]
        return pd.DataFrame(rows, columns=FLAGS)

    few = frame([0] * 5 + [1])
    assert holds(planned(few, 4, states=2, resets="plain"), 4 * 0.6)
    assert holds(planned(few, 4, {0: 0.25, 1: 0.75}, states=2, resets="plain"), 3, width=0.5)
    assert planned(frame([0, 1] * 3)[FLAGS[:4]], 4, states=2, ends="none").doubts == ("start",)


def test_a_state_that_is_never_left_may_be_an_end():
    goal = pd.DataFrame({"s": [0], "a": 0, "next_s": 1, "r": -1, "count": 10**6})
    log = eu.load_counts(goal, states=2, actions=1)
    assert holds(eu.plan_from_log(log, 5, reward_range=(-2, -1), start=0), -1)


@pytest.mark.parametrize("confidence", ["l1", "kl", "chernoff"])
def test_the_set_holds_each_meaning_of_a_bare_done(confidence):
    rows = {"s": [0, 0], "a": [0, 0], "next_s": [0, 0], "done": [0, 1], "count": [9e5, 1e5]}
    plan = eu.plan_from_log(eu.load_counts(rows, states=1), 3, confidence=confidence)
    for ending in 0, 0.1:
        assert plan.confidence.contains([[[1 - ending, ending]], [[0, 1]]]).all()


def test_a_time_limit_that_no_column_marks_is_counted():
    episode = [(0, 0, 1, 1, 0), (1, 0, 0, 2, 0), (2, 0, 0, 2, 0)]
    frame = pd.DataFrame(episode * 2000, columns=FLAGS[:5])
    plan = planned(frame, 5, step_limit=3)
    assert holds(plan, 1, width=0.1) and plan.log.episodes == 2000
    said = {"resets": "plain", "in_order": True, "envs": 1}
    assert planned(frame.drop(columns="next_state"), 5, 0, **said).doubts == ("step_limit",)


@pytest.mark.parametrize("dropped", [[], ["next_state"]])
def test_the_padding_after_a_termination_is_no_start(dropped):
    episode = [(0, 0, 0, 1, 0, 0), (1, 0, 1, 2, 1, 0), *[(2, 0, 0, 2, 1, 0)] * 4]
    frame = pd.DataFrame(episode * 500, columns=FLAGS).drop(columns=dropped)
    assert planned(frame, 5, envs=1, in_order=True).doubts == ("start",)
    assert holds(planned(frame, 5, 0, envs=1, in_order=True), 1, width=0.2)


def test_episodes_of_one_step_from_the_start_are_no_padding():
    short, long = [(0, 0, 1, 0, 1, 0)], [(0, 0, 0, 1, 0, 0), (1, 0, 1, 0, 1, 0)]
    frame = pd.DataFrame((short * 3 + long) * 300, columns=FLAGS)
    assert holds(planned(frame, 4, resets="plain"), 1)


def test_rows_may_hold_what_led_into_their_state(tmp_path):
    episode = "0,,,,\n1,go,0.25,False,False\n2,go,1,True,False\n"
    (path := tmp_path / "log.csv").write_text(
        "obs,action,reward,terminal,timeout\n" + episode * 900
    )
    plan = planned(path, 4, led_into=True, resets="plain", envs=1, in_order=True)
    assert holds(plan, 1.25, width=0.2) and plan.log.mean_rewards[:2, 0].tolist() == [0.25, 1]
    assert planned(path, 4, led_into=True).doubts == ("resets", "in_order", "envs")
    with pytest.raises(eu.InputError, match=r"line 2: .*empty.*--led-into"):
        planned(path, 4)
