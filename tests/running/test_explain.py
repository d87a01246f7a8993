import json

import numpy as np
import pytest

import exact_ucrl as eu
from tests.running.test_python_agent import Fixed


def uneven(staged=False):
    generator, steps = np.random.default_rng(3), (4,) if staged else ()
    transitions = generator.dirichlet(np.ones(3), (*steps, 3, 2))
    rewards, available = 5 * generator.random((*steps, 3, 2)) - 2, [[1, 1], [0, 1], [1, 1]]
    return eu.MDP(transitions, rewards, 4, [0.5, 0.2, 0.3], available, staged=staged)


@pytest.mark.parametrize(
    ("agent", "staged", "options"),
    [
        ("ucbvi", False, {"episodes": 200}),
        ("ucbvi", True, {"episodes": 200, "trace": True}),
        ("psrl", False, {"episodes": 200, "evaluation": "gaps"}),
        ("ucbvi", False, {"episodes": 10**5, "stop_within": 9}),
        (lambda problem: eu.Agent(problem, "ucbvi"), False, {"episodes": 50}),
        (lambda problem: Fixed(1), False, {"episodes": 50}),
        ("ucrl2", False, {"steps": 500}),
    ],
)
def test_the_regret_by_pair_adds_up_and_explaining_changes_no_run(agent, staged, options):
    run = eu.learn(uneven(staged), agent, explain=True, **options)
    assert run.regret_by_pair.sum() == pytest.approx(run.expected_regret[-1])
    assert run.regret_by_pair.min() == run.regret_by_pair[1].max() == 0 < run.regret_by_pair.max()
    assert np.array_equal(run.regret, eu.learn(uneven(staged), agent, **options).regret)
    assert run.beliefs is None or run.beliefs.times[-1] == run.times[-1]


def test_a_gap_counts_as_often_as_the_policy_is_expected_to_meet_it():
    mdp = eu.MDP(np.tile([0.25, 0.75], (2, 2, 1)), [[0, 0.5], [0, 1]], 2)
    run = eu.learn(mdp, lambda _: Fixed(0, np.zeros((2, 2, 2))), 8, explain=True)
    assert run.regret_by_pair == pytest.approx(8 * np.array([[1.25 * 0.5, 0], [0.75 * 1, 0]]))
    assert run.beliefs.visits == pytest.approx(8 * np.array([[1, 0], [0.25, 0.75]]))


@pytest.mark.parametrize("name", ["ucbvi", "q-learning"])
def test_beliefs_are_the_q_with_which_each_episode_began(name):
    mdp = uneven()
    run = eu.learn(mdp, name, 60, scale=0.05, trace=True, explain=True)
    agent, seen = eu.Agent(mdp, name, scale=0.05), []
    for states, actions in zip(run.trace.states, run.trace.actions, strict=True):
        agent.act(states[0])
        seen.append(agent.q)
        for h in range(4):
            agent.observe(states[h], actions[h], 0, states[h + 1])
        agent.end_episode()
    times = run.beliefs.times
    assert (times[0], times[-1]) == (1, 60) and not np.array_equal(seen[0], seen[-1])
    assert np.array_equal(run.beliefs.q, np.array(seen)[times - 1])
    assert np.array_equal(run.beliefs.optimal_q, eu.backward_induction(mdp).q)


def bar_heights(axes):
    paths = [path for bars in axes.collections for path in bars.get_paths()]
    return [np.ptp(path.vertices[:, 1]) for path in paths]


@pytest.mark.parametrize("mdp", [uneven(), eu.random_mdp(30, 9)])
def test_the_pictures_show_q_beside_q_star_and_all_of_the_regret(mdp):
    run = eu.learn(mdp, "ucbvi", 40, explain=True)
    assert sum(bar_heights(run.plot(kind="pairs").axes[0])) == pytest.approx(
        run.expected_regret[-1]
    )
    (axes,) = run.plot(kind="q", at=[(1, 2)]).axes
    action = 0 if mdp.actions == 2 else run.beliefs.optimal_q[1, 2].argmax()
    believed, true = axes.lines[:2]
    assert np.array_equal(believed.get_ydata(), run.beliefs.q[:, 1, 2, action])
    assert true.get_ydata()[0] == run.beliefs.optimal_q[1, 2, action]


def test_a_picture_that_cannot_be_drawn_says_why():
    plain, explained = (eu.learn(uneven(), "ucbvi", 3, explain=each) for each in (False, True))
    for kind in "q", "pairs":
        with pytest.raises(eu.InputError, match="explain=True"):
            plain.plot(kind=kind)
    for at, message in ([(4, 0)], "a step of at is 4"), ((0, 0), "list of"):
        with pytest.raises(eu.InputError, match=message):
            explained.plot(kind="q", at=at)
    with pytest.raises(eu.InputError, match="not one of regret, bounds"):
        explained.plot(kind="beliefs")


def test_the_command_draws_both_and_its_folder_keeps_them(cli, tmp_path):
    options = "--agent", "ucbvi", "--episodes", 20, "--seeds", 2, "--no-trace", "--format", "svg"
    result = cli("run", "fork", *options, "--explain", "--out", tmp_path, "--json")
    (ends,) = json.loads(result.out)["agents"]
    assert np.sum(ends["regret_by_pair"]) == pytest.approx(np.mean(ends["expected_regret"]))
    assert "q*" in (tmp_path / "q.svg").read_text("utf-8") and (tmp_path / "pairs.svg").exists()
    heights = bar_heights(eu.load_experiment(tmp_path).plot(kind="pairs").axes[0])
    assert sum(heights) == pytest.approx(np.mean(ends["expected_regret"]))


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("states", [5, 70])
def test_a_policy_is_evaluated_rightly_however_its_model_is_stored(states, staged):
    model = eu.random_sparse_mdp(states, 2, 3)
    mdp = eu.MDP(model.transitions, model.rewards, 4, staged=staged)
    run = eu.learn(mdp, lambda _: Fixed(0, np.zeros((4, states, 2))), 2, explain=True)
    loss = eu.backward_induction(mdp).values[0, 0] - eu.evaluate_policy(mdp, [0] * states)[0, 0]
    assert run.expected_regret == pytest.approx([loss, 2 * loss]) and loss > 0
    assert run.regret_by_pair.sum() == pytest.approx(2 * loss)
