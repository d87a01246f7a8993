import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import exact_ucrl as eu
from exact_ucrl.running.simulator import draw, new_simulator


def test_a_staged_model_is_stepped_by_its_own_steps():
    transitions = np.array([[[[0.25, 0.75]], [[1, 0]]], [[[0, 1]], [[1, 0]]]])
    mdp = eu.MDP(transitions, [[[0.1], [0.2]], [[0.3], [0.4]]], 2, staged=True)
    simulation, paths = eu.Simulation(mdp), []
    for _ in range(400):
        simulation.reset()
        paths.append((simulation.step(0)[:4], simulation.step(0)[:4]))
    usual = (1, 0.1, False, False), (0, 0.4, False, True)
    assert set(paths) == {usual, ((0, 0.1, False, False), (1, 0.3, False, True))}
    assert paths.count(usual) == pytest.approx(300, abs=30)
    with pytest.raises(eu.InputError, match="call reset"):
        simulation.step(0)


def test_the_environment_passes_gymnasiums_checks_and_terminates():
    environment = eu.gymnasium_environment(eu.riverswim())
    check_env(environment.unwrapped)
    assert eu.Agent(environment).horizon == 20
    ending = eu.gymnasium_environment(eu.MDP([[[0, 1]], [[0, 1]]], [[1], [0]], 5, known=[[0], [1]]))
    ending.reset(seed=0)
    assert ending.step(0)[:4] == (1, 1.0, True, False)


def test_a_state_that_lacks_an_action_passes_gymnasiums_checks():
    stay = np.broadcast_to(np.eye(2)[:, None], (2, 3, 2))
    mdp = eu.MDP(stay, [[9, 0.25, 9], [0, 0, 0]], 4, available=[[0, 1, 0], [1, 1, 1]])
    environment = eu.gymnasium_environment(mdp)
    check_env(environment.unwrapped)
    assert environment.reset(seed=0)[1]["action_mask"].tolist() == [0, 1, 0]
    assert environment.step(2)[1] == 0.25
    simulation = eu.Simulation(mdp)
    simulation.reset()
    with pytest.raises(eu.InputError, match="state 0 has no action 2"):
        simulation.step(2)


@pytest.mark.parametrize("known", [None, [[0, 0], [1, 1]]])
def test_the_last_reward_includes_the_terminal_value(known):
    transitions = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    mdp = eu.MDP(transitions, [[1, 0], [0, 0]], 2, known=known, terminal_values=[0, 5])
    simulation = eu.Simulation(mdp)
    for actions, total in ((0, 1), 6), ((1, 0), 5), ((0, 0), 2):
        simulation.reset()
        assert sum(simulation.step(action)[1] for action in actions) == total


def test_a_draw_selects_what_a_search_would():
    generator = np.random.default_rng(0)
    transitions = generator.dirichlet(np.full(9, 0.2), (9, 2))
    transitions[0, 0] = 0.25, 0, 0.5, 1e-12, 0, 0, 0, 0, 0.25 - 1e-12
    mdp = eu.MDP(transitions, np.zeros((9, 2)), 1)
    simulator = new_simulator(mdp)
    edges = simulator.cumulative[simulator.cumulative < 1]
    for row, chances in enumerate(mdp.transitions.reshape(18, 9)):
        for uniform in np.r_[0, edges, np.nextafter(edges, 0), np.nextafter(1, 0)]:
            possible = np.flatnonzero(chances)
            wanted = possible[np.searchsorted(chances[possible].cumsum()[:-1], uniform, "right")]
            assert simulator.successors[draw(simulator, row, uniform)] == wanted
