"""Random worlds, the loggers that write their logs, and what happens to a log afterwards."""

import bisect
from typing import NamedTuple

import numpy as np
import pandas as pd

import exact_ucrl as eu

DELTA = 0.001
NO_LIMIT = 10**6


def pick(generator, *options):
    return options[generator.integers(len(options))]


class World(NamedTuple):
    """A move [s, a, s'] terminates with the chance `stops`. It pays `low`, or by `pays` 1 more."""

    moves: np.ndarray
    stops: np.ndarray
    pays: np.ndarray
    low: int
    start: np.ndarray
    limit: int
    horizon: int

    def value(self, policy=None):
        """v* at the start, or the value of policy[h, s, a]."""
        rewards = self.low + (self.moves * self.pays).sum(axis=2)
        values = np.zeros(len(self.start))
        for h in reversed(range(self.horizon)):
            q = rewards + (self.moves * (1 - self.stops)) @ values
            values = q.max(axis=1) if policy is None else (policy[h, : len(q)] * q).sum(axis=1)
        return self.start @ values


def random_world(generator):
    """Many have few states and few outcomes, since damage to their logs leaves the least trace."""
    states, actions = pick(generator, 1, 2, 2, 3, 3, 4, 6), pick(generator, 1, 1, 2)
    shape = states, actions, states
    moves = generator.dirichlet([pick(generator, 0.02, 0.2, 1)] * states, shape[:2])
    stops = np.zeros(shape)
    match pick(generator, "never", "anywhere", "anywhere", "in one state"):
        case "anywhere":
            stops += generator.choice(
                [0, 0.05, 0.3, 1], (states, actions, 1), p=[0.3, 0.3, 0.3, 0.1]
            )
        case "in one state":
            stops[..., -1] = 1
    pays = generator.choice([0, 0, 0.3, 0.7, 1], pick(generator, shape, (states, actions, 1)))
    start = pick(generator, np.eye(states)[0], generator.dirichlet([0.5] * states))
    limit = pick(generator, 2, 3, 5, 8, 20, NO_LIMIT)
    return World(moves, stops, pays + 0 * moves, pick(generator, 0, 0, 0, -1, -2), start, limit, 6)


class Logger(NamedTuple):
    resets: str
    envs: int
    reset_keeps_id: bool  # whether a reset on a row of its own belongs to the episode before it
    next_states: str
    flags: tuple
    keys: tuple


def random_logger(generator):
    flags = [("terminated", "truncated")] * 4 + [("done",)] * 2 + [("terminated",), ("truncated",)]
    flags += [("done", "truncated"), ("done", "timeout"), ()]
    keys = [()] * 4 + [("episode",), ("env",), ("env", "episode"), ("step",), ("env", "counter")]
    keys += [("episode", "step"), ("env", "episode", "step"), ("env", "episode", "counter")]
    flags = pick(generator, *flags)
    return Logger(
        resets=pick(generator, "plain", "plain", "next-step", "same-step"),
        envs=pick(generator, 1, 1, 1, 2, 3, 16),
        reset_keeps_id="terminated" in flags and "truncated" in flags and generator.random() < 0.3,
        next_states=pick(generator, *["logged"] * 4, "shifted", "left out", "led into"),
        flags=flags,
        keys=pick(generator, *keys),
    )


def _one_environment(world, logger, rows, generator):
    moves, starts = world.moves.cumsum(axis=2).tolist(), world.start.cumsum().tolist()
    stops, pays, last = world.stops.tolist(), world.pays.tolist(), len(starts) - 1
    draws = iter(generator.random((rows, 5)).tolist())
    state, episode, step, played, over = (
        min(bisect.bisect(starts, generator.random()), last),
        0,
        0,
        0,
        False,
    )
    for choose, move, stop, pay, begin in draws:
        action, start = int(choose * len(moves[0])), min(bisect.bisect(starts, begin), last)
        if over:  # a next-step reset
            yield state, action, 0, start, False, False, episode, step
            episode, step = (episode + 1, 0) if logger.reset_keeps_id else (episode, step + 1)
            state, over = start, False
            continue
        target = min(bisect.bisect(moves[state][action], move), last)
        reward = world.low + (pay < pays[state][action][target])
        terminated, truncated = stop < stops[state][action][target], played + 1 == world.limit
        ends = terminated or truncated
        over = ends and logger.resets == "next-step"
        shown = start if ends and logger.resets == "same-step" else target
        yield state, action, reward, shown, terminated, truncated, episode, step
        state, played, step = (
            start if ends and not over else target,
            (played + 1) * (not ends),
            step + 1,
        )
        if ends and not (over and logger.reset_keeps_id):
            episode, step = episode + 1, 0


def _led_into(frame, resets):
    """Each row shows the state that it reached. A start has a row of its own, with no action."""
    frame = frame.assign(reached=frame.next_state)
    own_row = (frame.step == 0) & (resets == "plain") | (frame.index == 0)
    empty = {"action": np.nan, "reward": np.nan, "terminated": False, "truncated": False}
    starts = frame[own_row].assign(reached=lambda f: f.state, **empty)
    frame = pd.concat([starts, frame]).sort_index(kind="stable").reset_index(drop=True)
    return frame.assign(state=frame.reached, step=frame.groupby("episode").cumcount())


def play(world, logger, rows, generator):
    """The untouched log, with every column."""
    names = [
        "state",
        "action",
        "reward",
        "next_state",
        "terminated",
        "truncated",
        "episode",
        "step",
    ]
    streams = []
    for env in range(logger.envs):
        frame = pd.DataFrame(
            _one_environment(world, logger, rows // logger.envs, generator), columns=names
        )
        if logger.next_states == "led into":
            frame = _led_into(frame, logger.resets).head(rows // logger.envs)
        streams.append(frame.assign(env=env, counter=frame.index))
    frame = pd.concat(streams).sort_index(kind="stable").reset_index(drop=True)
    frame["episode"] = pd.factorize(frame.episode * logger.envs + frame.env)[0]
    frame["done"] = frame.terminated | frame.truncated
    frame["timeout"] = frame.truncated & ~frame.terminated
    if logger.next_states == "shifted":
        frame["next_state"] = frame.groupby("env").state.shift(-1).mask(frame.done)
    return frame


def saved(frame, logger):
    """The columns that the logger keeps."""
    move = ["state", "action", "reward"]
    if logger.next_states in ("logged", "shifted"):
        move.append("next_state")
    return frame[[*move, *logger.flags, *logger.keys]].rename(columns={"counter": "step"})


def _by(frame, *keys):
    return frame.iloc[np.lexsort(keys[::-1])]


def _of_each(frame, column, generator):
    """One random number for each value of the column."""
    return generator.random(frame[column].max() + 1)[frame[column]]


def _pieces(frame, generator):
    """Every other stretch of each environment's rows, joined."""
    piece = frame.counter // pick(generator, 7, 50)
    return _by(frame[piece % 2 == 1], frame.env[piece % 2 == 1])


def _but_the_last_episodes(frame):
    return frame[frame.episode < frame.groupby("env").episode.transform("max")]


IN_ORDER = {
    "untouched": lambda f, g: f,
    "cut at the end": lambda f, g: f.iloc[: g.integers(len(f) // 8, len(f))],
    "cut at the start": lambda f, g: f.iloc[g.integers(1, len(f) // 2) :],
}
MOVED_OR_DROPPED = {
    "rows split": lambda f, g: f[g.random(len(f)) < pick(g, 0.5, 0.8, 0.99)],
    "episodes split": lambda f, g: f[_of_each(f, "episode", g) < pick(g, 0.5, 0.9)],
    "pieces joined": _pieces,
    "rows shuffled": lambda f, g: _by(f, g.random(len(f))),
    "episodes shuffled": lambda f, g: _by(f, _of_each(f, "episode", g)),
    "episodes written whole": lambda f, g: _by(w := _but_the_last_episodes(f), w.episode),
    "one environment after another": lambda f, g: _by(f, f.env),
    "chunks": lambda f, g: _by(f, f.counter // pick(g, 5, 32), f.env),
    "sorted by pair": lambda f, g: _by(f, f.state, f.action),
    "sorted by outcome": lambda f, g: _by(f, f.done, f.reward),
    "reversed": lambda f, g: f.iloc[::-1],
}
COPIED = {
    "checkpoints joined": lambda f, g: pd.concat(
        [f.iloc[: n * len(f) // 40] for n in range(1, 11)]
    ),
    "minibatches": lambda f, g: f.iloc[g.integers(len(f) // 30, size=len(f))],
}
DAMAGE = IN_ORDER | MOVED_OR_DROPPED | COPIED


class Case(NamedTuple):
    world: World
    logger: Logger
    damage: str
    frame: pd.DataFrame

    @property
    def truth(self):
        """Every declaration that is true of this log."""
        world, logger = self.world, self.logger
        said = {"resets": logger.resets}
        if not world.stops.any():
            never = world.limit == NO_LIMIT and logger.resets == "plain"
            said["ends"] = "none" if never else "truncated"
        elif world.limit == NO_LIMIT and self.marks_terminations:
            said["ends"] = "terminated"
        from_the_start = self.damage in ("untouched", "cut at the end") or "step" in logger.keys
        if said.get("ends") != "none" and (from_the_start or "truncated" in logger.flags):
            said["step_limit"] = world.limit
        if self.damage in IN_ORDER or logger.envs == 1 or "env" in logger.keys:
            said["envs"] = logger.envs
        if self.damage in IN_ORDER:
            said["in_order"] = True
        return said

    @property
    def marks_terminations(self):
        return bool({"terminated", "done"} & {*self.logger.flags} or "episode" in self.logger.keys)

    @property
    def can_be_declared(self):
        """Whether the columns and the true declarations say all that a guarantee needs."""
        logger, keys = self.logger, {*self.logger.keys}
        if self.damage in COPIED or (self.world.stops.any() and not self.marks_terminations):
            return False
        needs_order = logger.resets != "plain" or logger.next_states in ("left out", "led into")
        if self.damage in IN_ORDER:
            marks_limits = {"done", "truncated", "episode"} & {*logger.flags, *keys}
            return bool(not needs_order or marks_limits or "step_limit" in self.truth)
        if keys >= {"env", "episode", "step"}:
            return True
        flagged = {"terminated", "done"} & {*logger.flags} or not self.world.stops.any()
        return bool(flagged and not needs_order and ("step" not in keys or "episode" in keys))

    @property
    def is_another_worlds_log(self):
        """Whether no row shows the damage, which the printed assumptions then rule out.

        Such are copies with no key, a path with no ends, and pieces that all join just after one.
        """
        frame, keys, flags = self.frame, {*self.logger.keys}, list(self.logger.flags)
        if self.damage in COPIED:
            counted = "counter" in keys and {"done", "truncated"} & {*flags}
            return not (("episode" in keys and keys & {"step", "counter"}) or counted)
        if "next_state" not in frame or "episode" in keys:
            return False
        path = frame.sort_values("step") if "counter" in keys else frame
        follows = path.next_state.to_numpy()[:-1] == path.state.to_numpy()[1:]
        if not flags:
            return bool(follows.all())
        ends = path[flags].any(axis=1).to_numpy()[:-1]
        joins = np.diff(path.index) > 1
        return (
            self.damage == "pieces joined"
            and not keys
            and ends[joins].all()
            and (follows | ends).all()
        )


def random_case(generator, rows):
    world, logger = random_world(generator), random_logger(generator)
    damage = pick(generator, "untouched", *DAMAGE)
    frame = play(world, logger, rows, generator)
    damaged = DAMAGE[damage](frame, generator)
    damaged = damaged if len(damaged) > 1 else frame
    return Case(world, logger, damage, saved(damaged, logger))


def outcome(case, declared, give_start):
    """One of "held", "missed", "withheld" and "refused", for every bound that a log gives."""
    world = case.world
    states, actions, _ = world.moves.shape
    asked = {"delta": DELTA, "reward_range": (world.low, world.low + 1)}
    asked["start"] = dict(enumerate(world.start)) if give_start else None
    try:
        led_into = case.logger.next_states == "led into"
        log = eu.load_counts(
            case.frame, states=states, actions=actions, led_into=led_into, **declared
        )
        plan = eu.plan_from_log(log, world.horizon, **asked)
    except eu.InputError:
        return "refused"
    if not plan.guaranteed:
        return "withheld"
    uniform = np.full((world.horizon, states, actions), 1 / actions)
    safe = np.eye(actions)[plan.pessimistic.policy]
    given = eu.policy_bounds(log, world.horizon, probabilities=uniform, independent=True, **asked)
    chosen = eu.policy_bounds(log, world.horizon, plan.pessimistic.policy, **asked)
    claims = [
        (plan.optimal, None),
        ((-np.inf, plan.upper), None),
        ((plan.lower, np.inf), safe),
        ((chosen.lower, chosen.upper), safe),
        ((given.lower, given.upper), uniform),
        (plan.logged_return or plan.trivial, uniform),
    ]
    holds = all(low - 1e-9 <= world.value(pi) <= high + 1e-9 for (low, high), pi in claims)
    return "held" if holds else "missed"


def trial(seed, rows):
    """A random log, and its outcome with none, some and all of the true declarations."""
    generator = np.random.default_rng(seed)
    case = random_case(generator, rows)
    some = {name: value for name, value in case.truth.items() if generator.random() < 0.6}
    every = case.truth
    if case.damage not in IN_ORDER and "step" not in case.logger.keys:
        every.pop("step_limit", None)  # moved rows can make an episode look longer than it was
    return case, {
        "nothing": outcome(case, {}, generator.random() < 0.5),
        "some": outcome(case, some, generator.random() < 0.5),
        "all": outcome(case, every, give_start=True),
    }


def faults(case, outcomes):
    """How a trial breaks the promise: a guarantee holds, and a rightly declared log gets one."""
    found = []
    if not case.is_another_worlds_log:
        found += [f"missed with {said} declared" for said in outcomes if outcomes[said] == "missed"]
    if case.can_be_declared and outcomes["all"] in ("withheld", "refused"):
        found.append(f"{outcomes['all']} though rightly declared")
    return found
