"""The episodic agents and `run`, beside numpy and rlberry."""

import json
import math
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import exact_ucrl as eu
from verification.speed.baselines import numpy_plan
from verification.speed.timing import COMMAND, Line, command, race

YARDSTICK = "numpy's backward induction"
# A child's peak memory starts at its parent's, so a small parent stands in between.
_WATCH = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
WATCHED = [sys.executable, "-c", _WATCH, *COMMAND]


def rlberry_seconds(python: str, mdp: eu.MDP, episodes: int) -> float:
    model = {"transitions": mdp.transitions.tolist(), "rewards": mdp.rewards.tolist()}
    job = json.dumps({**model, "horizon": mdp.horizon, "episodes": episodes})
    line = [python, str(Path(__file__).with_name("learning_peer.py"))]
    done = subprocess.run(line, input=job, stdout=subprocess.PIPE, text=True, check=True)
    return float(done.stdout.split()[-1])


def early_seconds(mdp: eu.MDP, agent: str, episodes: int, **options: Any) -> float:
    """An episode of a short run, with the run's set-up counted in."""
    return race(partial(eu.learn, mdp, agent, episodes, **options), rounds=3)[0] / episodes


def late_seconds(mdp: eu.MDP, agent: str, episodes: int) -> float:
    """An episode in the median batch of a long run's last fifth."""
    marks: list[tuple[int, float]] = []

    def mark(amount: int) -> None:
        marks.append((amount, time.perf_counter()))

    eu.learn(mdp, agent, episodes, record=100, progress=mark)
    amounts, clock = np.array(marks).T
    late = amounts.cumsum()[1:] > 0.8 * episodes
    return float(np.median((np.diff(clock) / amounts[1:])[late]))


def agents(peer: str | None) -> Iterator[Line]:
    for name, mdp, short, long in (
        ("RiverSwim", eu.riverswim(), 5000, 10**6),
        ("dense S=50, A=4", eu.random_mdp(50, 4), 500, 10**5),
    ):
        rows = mdp.transitions.reshape(-1, mdp.states)
        (yardstick,) = race(partial(numpy_plan, rows.dot, mdp.rewards, mdp.horizon))
        theirs = peer and rlberry_seconds(peer, mdp, short // 50)
        for agent in "ucrl-extended", "ucbvi":
            for when, ours in (
                (f"first {short:,}", early_seconds(mdp, agent, short)),
                (f"end of {long:,}", late_seconds(mdp, agent, long)),
            ):
                job = f"`{agent}`, {name}, an episode of the {when}"
                yield Line(job, ours, YARDSTICK, yardstick)
                if theirs:
                    target = 1 / 400 if (agent, name) == ("ucbvi", "RiverSwim") else None
                    yield Line(job, ours, "rlberry's UCBVI", theirs, target=target)
        if name != "RiverSwim":
            continue
        rival = ("rlberry's UCBVI", theirs) if theirs else (YARDSTICK, yardstick)
        for when, ours in (
            (f"first {short:,}", early_seconds(mdp, "ucrl", short)),
            ("end of 100,000", late_seconds(mdp, "ucrl", 10**5)),
        ):
            job = f"`ucrl`, {name}, an episode of the {when}"
            yield Line(job, ours, *rival)
        for agent in "ucbvi-hoeffding", "ucbvi-bernstein", "psrl":
            yield Line(f"`{agent}`, {name}, an episode", early_seconds(mdp, agent, short), *rival)
        traced = early_seconds(mdp, "ucrl-extended", 10 * short, trace=True, record=200)
        yield Line(f"`ucrl-extended` with the trace, {name}, an episode", traced, *rival)
        (outside,) = race(partial(outside_loop, mdp, 200))
        yield Line(f"`Agent` in a Python loop, {name}, an episode", outside / 200, *rival)


def simple_bonus(visits: float, horizon: float, step: float) -> float:
    return min(visits**-0.5 + (horizon - step) / visits, horizon - step)


def mvp_bonus(visits, variance, states, actions, horizon, episodes, delta):  # noqa: ANN001, ANN201
    log = math.log(200 * states * actions * horizon**2 * episodes**2 / delta)
    return 460 / 9 * math.sqrt(variance * log / visits) + 544 / 9 * horizon * log / visits


class Idle:
    """A Python agent that costs next to nothing, so that what is timed is the loop."""

    def __init__(self, problem: Any) -> None:
        pass

    def act(self, state: int) -> int:
        return 1

    def observe(self, *step: Any) -> None:
        pass

    def end_episode(self) -> None:
        pass


def own_code() -> Iterator[Line]:
    """A user's bonus beside the built-in one, its compiling, and the loop around a Python agent."""
    river = partial(eu.learn, eu.riverswim(), episodes=100_000)
    river(eu.agents.UCBVI(lambda visits: 1.0), episodes=1)  # compiles the loop, if need be
    for bonus in simple_bonus, mvp_bonus:
        agent = eu.agents.UCBVI(bonus)
        first = timeit.timeit(partial(river, agent, episodes=1), number=1)
        yield Line(f"compiling `{bonus.__name__}`", first, "2 s", 2.0, target=1)
        ours, built_in = race(partial(river, agent), partial(river, "ucbvi"))
        job = f"UCBVI with `{bonus.__name__}`, RiverSwim, 100,000 episodes"
        yield Line(job, ours, "`ucbvi`", built_in)
    (whole,) = race(partial(river, Idle, episodes=5000))
    yield Line("the loop around a Python agent, a step", whole / 100_000, "2 µs", 2e-6, target=1)


def outside_loop(mdp: eu.MDP, episodes: int) -> None:
    """The agent's own cost: the walk is a stand-in for an environment, and costs nothing."""
    agent = eu.Agent(mdp)
    for _ in range(episodes):
        for h in range(mdp.horizon):
            state = h % mdp.states
            agent.observe(state, agent.act(state), 0.0, (h + 1) % mdp.states)
        agent.end_episode()


def run_command(episodes: float, seeds: int = 1, workers: int = 1) -> tuple[float, int, int]:
    """The seconds, peak memory and size of the files of one `run`, with its trace and plots."""
    with tempfile.TemporaryDirectory() as folder:
        options = f"--agent ucrl-extended --episodes {episodes} --seeds {seeds} --workers {workers}"
        began = time.perf_counter()
        peak = command("run", *options.split(), "--out", folder, program=WATCHED)().split()[-1]
        size = sum(path.stat().st_size for path in Path(folder).rglob("*.*"))
        return time.perf_counter() - began, 1024 * int(peak), size


def length(most: float) -> Iterator[Line]:
    river = partial(eu.learn, eu.riverswim(), "ucrl-extended", record=200)
    short, long = race(partial(river, 10**5), partial(river, 10**6), rounds=3)
    yield Line("`learn`, 10⁶ episodes", long, "10⁵ episodes", short, target=11)
    few, many = run_command(1e4), run_command(most)
    for at, what, unit in (0, "time", "s"), (1, "peak memory", "B"), (2, "files", "B"):
        job, target = f"`run`, {most:,.0f} episodes: {what}", 1.25 if at else None
        yield Line(job, many[at], "10,000 episodes", few[at], target=target, unit=unit)


def workers() -> Iterator[Line]:
    run_command(10)
    one, two = (run_command(10**6, 20, count)[0] for count in (1, 2))
    yield Line("`run`, 20 seeds of 10⁶ episodes, two workers", two, "one", one, target=1 / 1.7)
