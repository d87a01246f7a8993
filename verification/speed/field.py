"""The field's agents: eight beside plain numba, and two beside statisticalrl.

python -m verification.speed.field [PYTHON], where PYTHON has statisticalrl-learners.
"""

import math
import sys
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import exact_ucrl as eu
from verification import ucbmq, ucrl3
from verification.speed import field_yardstick as plain
from verification.speed.timing import Job, Line, race

YARDSTICKS = {
    "ucbvi-simplified": (plain.ucbvi, False),
    "ucbvi-greedy": (plain.ucbvi, True),
    "ucbmq": (plain.model_free, True),
    "q-learning": (plain.model_free, False),
}


def _timed(job: Job) -> tuple[float, float]:
    """Processor seconds, and the job's result."""
    began, result = time.process_time(), job()
    return time.process_time() - began, result


def _ours(agent: str, episodes: int) -> float:
    return eu.learn(ucbmq.MDP, agent, episodes, record=200, **ucbmq.OPTIONS).regret[-1]


def _plain(agent: str, episodes: int) -> float:
    mdp, (function, variant) = ucbmq.MDP, YARDSTICKS[agent]
    model = *plain.lists(mdp.rows.dense().reshape(mdp.states, mdp.actions, -1)), mdp.rewards
    earned = function(*model, mdp.horizon, episodes, np.random.default_rng(0), variant)
    return episodes * eu.backward_induction(mdp).values[0, 0] - earned


def experiment(agents: tuple[str, ...] = tuple(YARDSTICKS)) -> Iterator[Line]:
    """Our time is all of `learn`, which also finds the expected regret."""
    for agent in agents:
        _ours(agent, 1), _plain(agent, 1)
        rounds = [
            [_timed(partial(side, agent, ucbmq.EPISODES)) for side in (_ours, _plain)]
            for _ in range(2 if agent == "ucbvi-simplified" else 5)
        ]
        seconds, regrets = np.min(rounds, axis=0).T
        if not math.isclose(*regrets, rel_tol=0.01):
            raise SystemExit(f"the two sides of a benchmark disagree: {regrets}")
        job = f"`{agent}`, the UCBMQ experiment"
        yield Line(job, seconds[0], "plain numba", seconds[1], target=1)


def riverswim() -> Iterator[Line]:
    """Runs of the default length of `run`. The two sides must earn the same, within 1%."""
    mdp, episodes, steps = eu.riverswim(), 100_000, 1_000_000
    model = *plain.lists(mdp.transitions), mdp.rewards
    episodic = partial(plain.planner, *model, mdp.horizon, episodes)
    best = episodes * eu.backward_induction(mdp).values[0, 0], steps * eu.optimal_gain(mdp).gain
    yardsticks = {
        "ucrl-extended": partial(episodic, sampled=False),
        "psrl": partial(episodic, sampled=True),
        "ucrl2": partial(plain.ucrl2, *model, steps),
        "tsde": partial(plain.tsde, *model, steps),
    }
    for agent, yardstick in yardsticks.items():
        endless = eu.agents.PRESETS[agent].unit == "step"
        length = {"steps": steps} if endless else {"episodes": episodes}
        run = partial(eu.learn, mdp, agent, ties="first", record=200, **length)
        ours, theirs = race(
            lambda: best[endless] - run().regret[-1],
            lambda: yardstick(np.random.default_rng(0)),
            same=partial(math.isclose, rel_tol=0.01),
        )
        yield Line(f"`{agent}`, RiverSwim", ours, "plain numba", theirs, target=1)


def no_horizon(python: str | None) -> Iterator[Line]:
    for agent, peer in ucrl3.PEERS.items() if python else ():
        for steps in 10**5, 10**6:
            theirs = ucrl3.theirs(str(python), agent, steps, 1)[0]["seconds"]
            ours = min(_timed(partial(ucrl3.ours, agent, steps))[0] for _ in range(5))
            job = f"`{agent}`, RiverSwim, {steps:,} steps"
            yield Line(job, ours, f"statisticalrl's {peer}", theirs)


if __name__ == "__main__":
    for lines in experiment(), riverswim(), no_horizon(sys.argv[1] if sys.argv[1:] else None):
        for line in lines:
            print("|", " | ".join(line.cells()), "|", flush=True)
