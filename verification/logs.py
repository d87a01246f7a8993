"""Guarantees from logs, against the values of the worlds that wrote them.

    python -m verification.logs [--logs N] [--first-seed N] [--rows N]

The first table is the tests' property on many more logs: random worlds, loggers and damage, each
read with none, some and all of the true declarations. A guarantee must hold, and a rightly declared
log must get one. The second has Gymnasium's own loops and vector environments, and the third the
widths of the interval on v*.
"""

import argparse
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

import gymnasium
import numpy as np
import pandas as pd
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from scipy.sparse import coo_array

import exact_ucrl as eu
from tests.formats import random_logs

DELTA, ENVS, LIMIT = 0.05, 3, 12
COLUMNS = ["state", "action", "reward", "next_state", "terminated", "truncated"]
GAMES = {  # the environment, its settings and its range of rewards
    "FrozenLake 2x2": ("FrozenLake-v1", {"desc": ["SF", "HG"]}, (0, 1)),
    "FrozenLake 4x4": ("FrozenLake-v1", {}, (0, 1)),
    "CliffWalking": ("CliffWalking-v1", {}, (-100, -1)),
}
MODES = {"next-step": AutoresetMode.NEXT_STEP, "same-step": AutoresetMode.SAME_STEP, "plain": None}


def random_worlds(seeds: range, rows: int) -> int:
    """Print the outcomes by damage, and give the number of faults."""
    found, faults = defaultdict(Counter), 0
    for seed in seeds:
        case, outcomes = random_logs.trial(seed, rows)
        kind = "against the assumptions" if case.is_another_worlds_log else case.damage
        for tally in found[kind], found["all"]:
            tally.update(outcomes.values(), logs=1, declared=int(case.can_be_declared))
        for fault in random_logs.faults(case, outcomes):
            print(f"WRONG seed {seed}: {fault}; {case.damage}; {case.logger}", flush=True)
            faults += 1
    print("| The log | Logs | Can be declared | Readings that held | missed | withheld | refused |")
    for kind, tally in sorted(found.items()):
        keys = "logs", "declared", "held", "missed", "withheld", "refused"
        print(f"| {kind} | {' | '.join(str(tally[key]) for key in keys)} |")
    return faults


def play(name: str, settings: dict, mode: AutoresetMode | None, rows: int) -> pd.DataFrame:
    """The log that the usual loop writes, with random actions."""
    generator, steps = np.random.default_rng(0), []

    def make() -> gymnasium.Env:
        return gymnasium.make(name, max_episode_steps=LIMIT, **settings)

    if mode is None:
        env = make()
        state, _ = env.reset(seed=0)
        for action in generator.integers(env.action_space.n, size=rows).tolist():
            next_state, reward, terminated, truncated, _ = env.step(action)
            steps.append([(state, action, reward, next_state, terminated, truncated)])
            state = env.reset()[0] if terminated or truncated else next_state
    else:
        envs = SyncVectorEnv([make] * ENVS, autoreset_mode=mode)
        state, _ = envs.reset(seed=0)
        for action in generator.integers(envs.single_action_space.n, size=(rows // ENVS, ENVS)):
            next_state, reward, terminated, truncated, _ = envs.step(action)
            steps.append(
                np.column_stack([state, action, reward, next_state, terminated, truncated])
            )
            state = next_state
    return pd.DataFrame(np.concatenate(steps), columns=COLUMNS).astype(int)


def gymnasium_logs(rows: int) -> int:
    """A single loop must need no option, and a vector environment must be asked for them."""
    faults = 0
    print("| Environment | Resets | Asked for | v* | Interval, once declared |")
    for (game, (name, settings, reward_range)), resets in itertools.product(GAMES.items(), MODES):
        mdp = eu.load_mdp(gymnasium.make(name, **settings), 6)
        value = mdp.start @ eu.backward_induction(mdp).values[0]
        frame = play(name, settings, MODES[resets], rows)
        said = {"resets": resets, "envs": 1 if resets == "plain" else ENVS, "in_order": True}
        bare, declared = (
            eu.plan_from_log(
                eu.load_counts(frame, states=mdp.states - 1, actions=mdp.actions, **options),
                6,
                reward_range=reward_range,
            )
            for options in ({}, said)
        )
        low, high = declared.optimal
        faults += bare.guaranteed != (resets == "plain")
        faults += not (declared.guaranteed and low <= value <= high)
        asked = ", ".join(bare.doubts) or "nothing"
        print(f"| {game} | {resets} | {asked} | {value:.4g} | {low:.4g} to {high:.4g} |")
    return faults


def widths() -> Iterator[tuple[str, int, float, float]]:
    """With known rewards at H = 20: the width from the L1 set, and that of `optimal`."""
    for name, samples in (
        ("riverswim", 1000),
        ("gym:FrozenLake8x8-v1", 10_000),
        ("gym:Taxi-v4" if "Taxi-v4" in gymnasium.registry else "gym:Taxi-v3", 1000),
        ("random:500,4", 1000),
    ):
        mdp = eu.load_mdp(name, 20)
        states = mdp.states - name.startswith("gym:")
        counts = coo_array(eu.sample_counts(mdp, samples).reshape(-1, mdp.states))
        pair, next_state = counts.coords
        frame = pd.DataFrame({"state": pair // mdp.actions, "action": pair % mdp.actions})
        frame["next_state"], frame["count"] = next_state % states, counts.data
        if states < mdp.states:
            frame["terminated"] = next_state == states
        log = eu.load_counts(frame, states=states, rewards=mdp.rewards[:states])
        start = dict(enumerate(mdp.start[:states]))
        plan = eu.plan_from_log(log, 20, DELTA, reward_range=mdp.reward_range, start=start)
        low, high = plan.optimal
        assert low <= mdp.start @ eu.backward_induction(mdp).values[0] <= high
        yield name, samples, plan.upper - plan.lower, high - low


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=10**6)
    parser.add_argument("--rows", type=int, default=3000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.logs)
    faults = random_worlds(seeds, options.rows)
    print()
    faults += gymnasium_logs(10 * options.rows)
    print("\n| Model | Samples a pair | L1 set | `optimal` |")
    for name, samples, wide, narrow in widths():
        print(f"| {name} | {samples:,} | {wide:.3g} | {narrow:.3g} |")
    print(f"\n{faults} faults")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
