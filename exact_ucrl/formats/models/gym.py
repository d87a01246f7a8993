"""Gymnasium's tabular environments, from their tables `P[s][a]`.

A table is a model of its environment only if `step` follows it, so that is checked first.
"""

import ast
import copy
import inspect
import math
import numbers
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.lines import Lines, with_end_state
from exact_ucrl.formats.tables.text import quoted
from exact_ucrl.models.mdp import MDP

_HARMLESS_WRAPPERS = {
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
}
_TRIAL_EPISODES, _TRIAL_STEPS = 200, 100
_FALSE_ALARM = 1e-12  # the chance that a right probability looks wrong in the trial
_ANYWAY = "To read the table all the same, call load_mdp(env.unwrapped.P)"


def _python_value(text: str) -> Any:
    if text.lower() in ("true", "false", "none"):
        text = text.capitalize()
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def make_environment(name: str, settings: Mapping[str, str]) -> Any:
    """`gymnasium.make`, with each setting read as a Python literal, or else as text."""
    try:
        import gymnasium
    except ImportError:
        raise InputError("gym: models need Gymnasium: install exact-ucrl[gym]") from None
    options = {key: _python_value(text) for key, text in settings.items()}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an outdated version warns, then raises the same
            environment = gymnasium.make(name, **options)
    except Exception as error:  # the environment's own code, on the user's settings
        cause = " ".join(str(error).partition(" was raised from")[0].split())
        raise InputError(f"gym:{name} cannot be made: {type(error).__name__}: {cause}") from None
    parameters = inspect.signature(type(environment.unwrapped)).parameters
    for key in options.keys() & parameters.keys():
        # Any word, "no" included, would count as true.
        if isinstance(parameters[key].default, bool) and options[key] not in (True, False):
            raise InputError(f"gym:{name}: {key} is {quoted(settings[key])}, not True or False")
    return environment


def _entries(table: Any, place: str) -> dict[Any, Any]:
    if isinstance(table, Mapping):
        return dict(table)
    if isinstance(table, list | tuple | np.ndarray):
        return dict(enumerate(table))
    raise InputError(f"{place} is {quoted(table)}, not a dict or a list")


def _in_order(labels: Any) -> list[Any]:
    labels = list(dict.fromkeys(labels))
    are_ids = all(isinstance(label, numbers.Integral) for label in labels)
    return sorted(map(int, labels)) if are_ids else labels


def read_table_of_moves(table: Any, horizon: int, initial: Any = None, name: str = "P") -> MDP:
    """The model in which `table[s][a]` lists (probability, next state, reward, terminated).

    A move flagged `terminated` goes to an added end state. The start is `initial`, a distribution
    over the table's states, or else the first state.
    """
    choices = {s: _entries(row, f"{name}[{s!r}]") for s, row in _entries(table, name).items()}
    states = _in_order(choices)
    actions = _in_order(a for row in choices.values() for a in row)
    # JSON turns the keys into text, and leaves the next states as they were.
    position = {str(s): i for i, s in enumerate(states)} | {s: i for i, s in enumerate(states)}
    column = {a: i for i, a in enumerate(actions)}
    listed = []
    for s, row in choices.items():
        for a, moves in row.items():
            try:
                for probability, next_state, reward, terminated in moves:
                    reached = position.get(next_state, position.get(str(next_state), -1))
                    pair = position[s], column[a]
                    listed.append((*pair, reached, float(probability), float(reward), terminated))
                    if terminated not in (True, False):
                        raise ValueError
            except (TypeError, ValueError):
                raise InputError(
                    f"{name}[{s!r}][{a!r}] is not a list of (probability, next state, reward, "
                    "terminated); for arrays of probabilities, use from_arrays"
                ) from None
    if not listed:
        raise InputError(f"{name} lists no transition")
    state, action, target, probability, reward, ends = map(np.array, zip(*listed, strict=True))

    def fail(line: int, problem: str) -> NoReturn:
        raise InputError(f"{name}[{states[state[line]]!r}][{actions[action[line]]!r}]: {problem}")

    target, labels = with_end_state(target, ends.astype(bool), states)
    for wrong, problem in (
        (target < 0, "a next state is not one of the table's states"),
        (~(probability >= 0), "a probability is negative, or not a number"),
        (~np.isfinite(reward), "a reward is not a finite number"),
    ):
        if wrong.any():
            fail(int(wrong.argmax()), problem)
    lines = Lines(state, action, target, labels, actions, fail)
    start = np.zeros(len(labels))
    start[: len(states)] = validation.start_distribution(
        0 if initial is None else initial, len(states), "the start distribution"
    )
    probability = lines.normalised(probability)
    return lines.model(probability, lines.mean(reward, probability), horizon, initial=start)


def _is_gymnasiums(environment: Any) -> bool:
    """Whether `step` and `reset` are those of a toy-text environment, which draw from `P`."""
    methods = environment.step, environment.reset
    return all(getattr(f, "__module__", "").startswith("gymnasium.envs.toy_text") for f in methods)


def _compare(seen: Counter[Any], stated: Mapping[Any, float], what: str) -> None:
    """Raise unless each outcome is possible, and as frequent as Hoeffding's inequality allows."""
    trials = seen.total()
    allowed = math.sqrt(math.log(2 / _FALSE_ALARM) / (2 * trials))
    for outcome, times in seen.items():
        probability = stated.get(outcome, 0)
        if not probability or abs(times / trials - probability) > allowed:
            raise InputError(
                f"{what} gave {outcome} in {times} of {trials} trials, "
                f"where its stated probability is {probability:.6g}"
            )


def _outcome(next_state: Any, reward: Any, terminated: Any) -> tuple[Any, float, bool]:
    """What a model needs of a step. Rewards are compared in single precision."""
    state = next_state.item() if isinstance(next_state, np.generic) else next_state
    return "any" if terminated else state, float(np.float32(reward)), bool(terminated)


def _try_out(environment: Any, initial: Any) -> Counter[Any]:
    """Play a copy at random, and raise if it departs from its table. Gives the starts seen."""
    table = environment.P
    # Many environments copy themselves by running their constructor, which forgets later edits.
    twin = object.__new__(type(environment))
    shared = {id(table): table, id(environment): twin}
    vars(twin).update(copy.deepcopy(vars(environment), shared), render_mode=None)
    generator = np.random.default_rng(0)
    starts: Counter[Any] = Counter()
    steps: defaultdict[Any, Counter[Any]] = defaultdict(Counter)
    for episode in range(_TRIAL_EPISODES):
        state, _ = twin.reset(seed=episode)
        starts[state] += 1
        for _ in range(_TRIAL_STEPS):
            if not (actions := list(_entries(table[state], "P[s]"))):
                break
            action = actions[generator.integers(len(actions))]
            next_state, reward, terminated, truncated, _ = twin.step(action)
            steps[state, action][_outcome(next_state, reward, terminated)] += 1
            if terminated or truncated:
                break
            state = next_state
    for (state, action), seen in steps.items():
        stated: defaultdict[Any, float] = defaultdict(float)
        for probability, *move in table[state][action]:
            stated[_outcome(*move)] += probability
        _compare(seen, stated, f"action {action} in state {state}")
    if initial is not None:
        _compare(starts, dict(zip(_in_order(_entries(table, "P")), initial, strict=True)), "reset")
    return starts


def _refuse_wrappers(environment: Any, name: str) -> None:
    while environment is not getattr(environment, "unwrapped", environment):
        if (wrapper := type(environment).__name__) not in _HARMLESS_WRAPPERS:
            raise InputError(
                f"{name} is wrapped in {wrapper}, whose effect its table P does not show; "
                "for the model without it, call load_mdp(env.unwrapped)"
            )
        environment = environment.env


def read_environment(wrapped: Any, name: str, horizon: int, needs_start: bool) -> MDP:
    """The environment's model. Unless `needs_start`, the caller will set the start."""
    environment = getattr(wrapped, "unwrapped", wrapped)
    if getattr(environment, "P", None) is None:
        raise InputError(
            f"{name} has no table of transitions; FrozenLake, CliffWalking and Taxi have one"
        )
    _refuse_wrappers(wrapped, name)
    if getattr(environment, "fickle_passenger", False):
        raise InputError(
            f"{name} has a fickle passenger, whose changes of destination are not in its table P; "
            "set fickle_passenger=False"
        )
    initial = getattr(environment, "initial_state_distrib", getattr(environment, "isd", None))
    initial = initial if needs_start else None
    mdp = read_table_of_moves(environment.P, horizon, initial, f"{name}: P")
    if _is_gymnasiums(environment):
        return mdp
    try:
        starts = _try_out(environment, initial)
    except InputError as error:
        raise InputError(f"{name} does not follow its own tables: {error}. {_ANYWAY}") from None
    except Exception as error:  # the environment's own code
        raise InputError(
            f"{name} could not be played, to check its table P: {error!r}. {_ANYWAY}"
        ) from error
    if initial is not None or not needs_start:
        return mdp
    if len(starts) > 1:
        raise InputError(
            f"{name} starts at random, and has no initial_state_distrib that says how; "
            "give it one, or choose a state with start=STATE"
        )
    return read_table_of_moves(environment.P, horizon, mdp.state_named(str(*starts)))
