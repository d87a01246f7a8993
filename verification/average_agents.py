"""The average-reward agents beside statisticalrl's on RiverSwim: regret at equal radii.

python -m verification.average_agents --peer-python PATH

PATH is the Python of an environment that has statisticalrl-learners. Both sides learn random
rewards and meet the same draws. `verification.speed` runs `speed`.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import exact_ucrl as eu
from exact_ucrl.output.text import table
from verification.speed.timing import Line, race

DELTA = 0.05
TARGETS = {"ucrl2": 100, "ucrl2b": 100, "kl-ucrl": 20}
MDP = eu.riverswim()


def ours(agent: str, steps: int, seed: int = 0, **options: Any) -> Any:
    # The peer's UCRL2B has log(18·S·A·N/δ) where ours has log(6·S·A·N/δ).
    delta = DELTA / 3 if agent == "ucrl2b" else DELTA
    options |= {"rewards": "random", "ties": "first"}
    return eu.learn(MDP, agent, steps=steps, delta=delta, seed=seed, **options)


def theirs(python: str, agent: str, steps: int, seeds: int, aligned: bool = False) -> Any:
    job = {"agent": agent, "steps": steps, "seeds": seeds, "delta": DELTA, "aligned": aligned}
    job |= {"transitions": MDP.transitions.tolist(), "rewards": MDP.rewards.tolist()}
    command = [python, "-I", str(Path(__file__).with_name("average_peer.py"))]
    done = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True)
    done.check_returncode()
    return json.loads(done.stdout)


def speed(python: str | None, steps: int = 10**6) -> Iterator[Line]:
    """Our time is all of `learn`, with a point recorded at every step."""
    for agent, target in TARGETS.items() if python else ():
        peer = theirs(python, agent, steps, 1)[0]["seconds"]
        (whole,) = race(partial(ours, agent, steps))
        job = f"`{agent}`, RiverSwim, a step of {steps:,}"
        yield Line(job, whole / steps, "statisticalrl", peer / steps, target=1 / target)


def regret(python: str, steps: int, seeds: int) -> bool:
    """Mean regret ± its standard error, which must be within 3 errors of the aligned peer's.

    The aligned peer breaks ties to the first action, and has its KL step repaired. Its UCRL2B ends
    an episode by UCRL2's rule, a few steps after ours.
    """
    rows, met = [], True
    for agent in TARGETS:
        runs = [ours(agent, steps, seed, record=1) for seed in range(seeds)]
        samples = [np.array([run.regret[-1] for run in runs])]
        for aligned in (False, True):
            results = theirs(python, agent, steps, seeds, aligned)
            samples.append(steps * runs[0].gain - np.array([one["earned"] for one in results]))
        means, errors = np.mean(samples, axis=1), np.std(samples, axis=1, ddof=1) / seeds**0.5
        apart = np.abs(means[1:] - means[0]) / np.hypot(errors[1:], errors[0])
        cells = [f"{mean:,.0f} ± {error:,.0f}" for mean, error in zip(means, errors, strict=True)]
        rows.append([agent, cells[0], cells[1], f"{apart[0]:.1f}", cells[2], f"{apart[1]:.1f}"])
        met &= bool(apart[1] <= 3)
    print(f"Regret after {steps:,} steps, over {seeds} seeds")
    table(["agent", "ours", "statisticalrl", "errors apart", "aligned", "errors apart"], rows)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, metavar="PATH")
    parser.add_argument("--steps", type=int, default=100_000, help="of each run for the regret")
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    return 0 if regret(given.peer_python, given.steps, given.seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
