"""The experiment of the UCBMQ paper, beside the regrets of a separate implementation of its rules.

python -m verification.ucbmq [--seeds 4] [--figure docs/figures/ucbmq.png]

The setting is that of the authors' code. The regrets to match are not read from the paper's figure.
"""

import argparse
import sys
from typing import Any

import exact_ucrl as eu
from exact_ucrl.output.text import table

MDP = eu.load_mdp("grid:rows=10,columns=5,success=0.85", horizon=100)
EPISODES = 50_000
OPTIONS: dict[str, Any] = {"staged": True, "ties": "first", "rewards": "deterministic"}
REGRETS = {
    "ucbvi-simplified": 1.006e6,
    "ucbvi-greedy": 1.017e6,
    "ucbmq": 1.413e6,
    "q-learning": 1.509e6,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--figure", metavar="FILE")
    given = parser.parse_args()
    result = eu.compare({"10×5 grid": MDP}, list(REGRETS), EPISODES, given.seeds, **OPTIONS)
    if given.figure:
        result.plot(given.figure)
    last = result.to_frame().query(f"episode == {EPISODES}").groupby("agent").regret.mean()
    apart = {agent: last[agent] / regret - 1 for agent, regret in REGRETS.items()}
    rows = [[a, f"{last[a]:,.0f}", f"{REGRETS[a]:,.0f}", f"{apart[a]:+.2%}"] for a in REGRETS]
    table(["agent", "regret", "separate implementation", "apart"], rows)
    return int(max(map(abs, apart.values())) > 0.03)


if __name__ == "__main__":
    sys.exit(main())
