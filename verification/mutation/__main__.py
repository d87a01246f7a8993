"""Audit right agents, and the wrong ones that one edit makes of them.

A mutant is labelled without the audit: it plays a random model with its bonus off and uniform
actions, where a right agent's q tends to q*. It is wrong if its q ends further from q* than its
parent's by 0.1. The rest, which crash there or are not shown to be wrong, are left out. The audit
then sees each wrong one with its bonus on.
"""

import argparse
import random
import re
import statistics
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import exact_ucrl as eu
from exact_ucrl.auditing.agents.play import read_problem
from verification.mutation.edits import mutants
from verification.zoo.__main__ import processor_seconds

PARENTS = {file.stem: file for file in sorted(Path(__file__).parent.glob("parents/[a-z]*.py"))}
STATES, ACTIONS, HORIZON, EPISODES = 4, 2, 3, 2000
FURTHER = 0.1
NAMES_AN_ENTRY = re.compile(r"q\[\d+, \d+")
NAMES_THE_INPUT = re.compile(
    r"\. It (ignores|subtracts|counts|takes|backs|swaps|keeps|drops|multi)"
)


def load(program: str, **changes: Any) -> Any:
    """The program's `make`."""
    names: dict[str, Any] = {"__name__": "mutant"}
    exec(program, names)
    names |= changes
    return names.get("Agent") or eu.agents.from_loop(names["train"], q=names["SHOWN"])


def distance(program: str) -> float:
    """Of q from q*, with no bonus and uniform actions."""
    rng, uniform = np.random.default_rng(0), random.Random(0)
    transitions = rng.dirichlet(np.full(STATES, 0.7), (STATES, ACTIONS))
    rewards = rng.permutation(np.linspace(0, 0.9, STATES * ACTIONS)).reshape(STATES, ACTIONS)
    sizes = {"states": STATES, "actions": ACTIONS, "horizon": HORIZON, "episodes": EPISODES}
    told = {"delta": 0.05, "seed": 0, "rewards": rewards, "ends": [False] * STATES}
    make = load(program, C=0.0, choose=lambda row: uniform.randrange(ACTIONS))
    agent, rows = make(read_problem(sizes | told)), transitions.tolist()
    for episode in range(EPISODES):
        state = episode % STATES
        for step in range(HORIZON):
            action = agent.act(state)
            if (episode, step) == (EPISODES - 1, 0):
                q = np.array(agent.q, float)
            if not hasattr(agent, "own_actions_only"):
                action = uniform.randrange(ACTIONS)
            (next_state,) = uniform.choices(range(STATES), rows[state][action])
            agent.observe(state, action, float(rewards[state, action]), next_state, False)
            state = next_state
        agent.end_episode()
    optimal = eu.backward_induction(eu.MDP(transitions, rewards, HORIZON)).q
    return float(np.nan_to_num(np.abs(q - optimal), nan=np.inf).max())


def wrong_mutants(source: str, labels: Counter[str]) -> Iterator[tuple[str, str]]:
    """In a fixed random order. `labels` counts those that are passed over too."""
    # Without its `C`, a program's bonus could not be switched off, and would be taken for a fault.
    edits = [
        (edit, program) for edit, program in mutants(source) if re.search(r"\bC [*/]", program)
    ]
    allowed = distance(source) + FURTHER
    random.Random(0).shuffle(edits)
    for edit, program in edits:
        try:
            label = "wrong" if distance(program) > allowed else "not shown wrong"
        except Exception:
            label = "crash"
        labels[label] += 1
        if label == "wrong":
            yield edit, program


def audited(program: str, folder: str) -> tuple[Any, float]:
    file = Path(folder, "mutant.py")
    loop = "import exact_ucrl as eu\nAgent = eu.agents.from_loop(train, q=SHOWN)"
    file.write_text(f"{program}\n{loop if 'def train' in program else ''}\n", encoding="utf-8")
    started = processor_seconds()
    report = eu.audit(f"{file}:Agent", "agent", timeout=60, time_limit=None)
    return report, processor_seconds() - started


def measure(name: str, most: int | None, folder: str) -> tuple[Counter[str], list[float]]:
    source, tally, times = PARENTS[name].read_text(encoding="utf-8"), Counter[str](), []
    report, seconds = audited(source, folder)
    print(f"{name}: {report.verdict} in {seconds:.1f} s", *report.diagnoses, flush=True)
    tally["parents that fail"] += not report.passed
    for edit, program in islice(wrong_mutants(source, tally), most):
        report, seconds = audited(program, folder)
        said = report.diagnoses[0] if report.diagnoses else ""
        tally[report.verdict] += 1
        tally["entry named"] += bool(NAMES_AN_ENTRY.search(said))
        tally["input named"] += bool(NAMES_THE_INPUT.search(said))
        tally["line named"] += said.startswith("It raises") and ", line " in said
        times.append(seconds)
        print(
            f"  {report.verdict:9} {seconds:4.1f} s  {edit}\n      {said or report.reason}",
            flush=True,
        )
    return tally, times


def summary(tally: Counter[str], times: list[float]) -> str:
    counts = ", ".join(f"{count} {label}" for label, count in sorted(tally.items()) if count)
    return f"{counts}; median {statistics.median(times or [0]):.1f} s of processor time"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parents", nargs="*", default=list(PARENTS), metavar="PARENT")
    parser.add_argument("--most", type=int, help="wrong mutants of each parent; by default all")
    given, total, all_times = parser.parse_args(), Counter[str](), []
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.parents:
            tally, times = measure(name, given.most, folder)
            print(f"{name}: {summary(tally, times)}\n", flush=True)
            total, all_times = total + tally, all_times + times
    print(f"In all: {summary(total, all_times)}")
    return int(total["parents that fail"] > 0 or total["valid"] > total["wrong"] / 100)


if __name__ == "__main__":
    sys.exit(main())
