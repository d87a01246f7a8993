"""PRISM's explicit export: its transitions, rewards, labels and states."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.export import Export
from exact_ucrl.formats.models.lines import Lines, require_pairs
from exact_ucrl.formats.models.listing import NUMBER_OR_INTERVAL, Listing
from exact_ucrl.formats.models.prism_files import read_parts
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import Label, quoted

_COUNT = re.compile(r"\d{1,30}", re.ASCII)
_TRANSITION = ("state", "choice", "target")


@dataclass(frozen=True)
class _Counted:
    """A part that starts with the counts `states [choices] lines`."""

    states: int
    table: Table
    starts: IntArray  # from the lines `- - state -`
    names_actions: bool  # whether it is a Markov chain whose lines end in an action's name


def _counts(part: Listing, roles: Sequence[str]) -> list[int]:
    if not len(part):
        raise InputError(f"{part.path} is empty")
    counts = part.text(0).split()
    lengths = (2, 3) if "choice" in roles else (2,)
    if len(counts) not in lengths or not all(map(_COUNT.fullmatch, counts)):
        part.fail(
            0,
            f"{quoted(part.text(0))} is not PRISM's line of counts for an MDP or a DTMC. A POMDP "
            "is not read, nor Storm's explicit format, whose model Storm can export as .drn",
        )
    return [int(count) for count in counts]


def _columns(lines: Listing, roles: Sequence[str]) -> tuple[Table, bool]:
    """The cells that play these roles, and whether any line goes on to name an action."""
    cells = r"\s+".join(f"(?P<{role}>{NUMBER_OR_INTERVAL})" for role in roles)
    fields = lines.fields(rf"{cells}(?P<name>\s.*)?", " ".join(roles).upper())
    named = pc.not_equal(fields.pop("name"), "").true_count > 0
    return lines.table(fields, "probability" if "probability" in roles else None), named


def _read_counted(part: Listing, roles: Sequence[str]) -> _Counted:
    states, *choices, announced = _counts(part, roles)
    # A Markov chain is exported without the choices.
    given = [role for role in roles if role != "choice" or choices]
    body, starts = part[1:], np.empty(0, np.int64)
    if "probability" in roles and (marks := body.starting("- ")).any():
        starts = _columns(body[marks], [*given[:-2], "start"])[0].whole_numbers("start", states - 1)
        body = body[~marks]
    table, named = _columns(body, given)
    if announced not in (len(body), len(body) + len(starts)):
        raise InputError(f"{part.path} announces {announced} lines and has {len(body)}")
    return _Counted(states, table, starts, named and not choices)


def _choices(table: Table, limit: int) -> IntArray:
    if "choice" in table:
        return table.whole_numbers("choice", limit)
    return np.zeros(len(table), np.int64)


def _read_rewards(part: Listing, roles: Sequence[str], states: int) -> Table:
    listed = _read_counted(part, (*roles, "reward"))
    if listed.states != states:
        raise InputError(f"{part.path} is for {listed.states} states, and the model has {states}")
    return listed.table


def _state_rewards(part: Listing, states: int) -> FloatArray:
    table = _read_rewards(part, ("state",), states)
    state = table.whole_numbers("state", states - 1)
    table.refuse(pd.Index(state).duplicated(), "this state has a reward already")
    return np.bincount(state, table.numbers("reward"), states).astype(np.float64)


def _line_rewards(part: Listing, transitions: _Counted, lines: Lines) -> FloatArray:
    """Each line's reward. A transition that is listed several times has its rewards in order.

    A Markov chain lists a transition once for each action that makes it, and leaves out the
    rewards that are 0. Elsewhere, one reward stands for all the lines of its transition.
    """
    states, actions = lines.shape
    table = _read_rewards(part, _TRANSITION, states)
    pair = table.whole_numbers("state", states - 1) * actions + _choices(table, actions - 1)
    line_key, keys = pd.factorize(lines.pair * states + lines.target)
    key = pd.Index(keys).get_indexer(pair * states + table.whole_numbers("target", states - 1))
    table.refuse(key < 0, "the model has no such transition")
    listed, paid = np.bincount(line_key), np.bincount(key, minlength=len(keys))
    table.refuse((paid > listed)[key], "this transition has more rewards than lines in the model")
    rewards = table.numbers("reward")
    if len(keys) == len(line_key):
        return np.bincount(key, rewards, len(keys)).astype(np.float64)

    shared = (paid == 1) & (not transitions.names_actions)
    by_key = transitions.table.frame.groupby(line_key)
    weights = [role for role in transitions.table.names if role not in _TRANSITION]
    alike = (by_key[weights].nunique() == 1).all(axis=1).to_numpy() & transitions.names_actions
    table.refuse(
        ~((paid == listed) | shared | alike)[key],
        "the model lists this transition more often than its rewards, so it is not clear which "
        "line earns this one; list a reward, if only 0, for each",
    )
    turn = np.where(shared[line_key], 0, by_key.cumcount())
    in_turn = pd.Series(rewards, [key, table.frame.groupby(key).cumcount()])
    return in_turn.reindex(pd.MultiIndex.from_arrays([line_key, turn]), fill_value=0.0).to_numpy()


def _entries(part: Listing, states: int) -> Iterator[tuple[int, str]]:
    """The lines `state: text` that follow the first line of the labels or the states."""
    for row, line in enumerate(part.lines[1:].to_pylist(), 1):
        state, colon, text = line.partition(":")
        if not (colon and _COUNT.fullmatch(state) and int(state) < states):
            part.fail(row, f"{quoted(line)} does not start with a state and ':'")
        yield int(state), text.strip()


def _marked_states(part: Listing, states: int) -> dict[str, IntArray]:
    names = dict(re.findall(r'(\d+)="([^"]*)"', part.text(0)))
    if not names:
        raise InputError(f'{part.path} does not start with the labels, as in 0="init"')
    marked: dict[str, list[int]] = {index: [] for index in names}
    for state, text in _entries(part, states):
        for index in text.split():
            if index not in names:
                problem = f"state {state} has the undeclared label {quoted(index)}"
                raise InputError(f"{part.path}: {problem}")
            marked[index].append(state)
    return {name: np.array(marked[index], np.int64) for index, name in names.items()}


def _state_names(part: Listing, states: int) -> Sequence[Label]:
    names = dict(_entries(part, states))
    if len(set(names.values())) != states:
        raise InputError(f"{part.path} does not give each of the {states} states a name of its own")
    return [names[state] for state in range(states)]


def read_prism(path: Path, reward_structure: int | str | None) -> Export:
    """Read NAME.pexp, or NAME.tra and the files beside it. An action is the number of a choice."""
    parts = read_parts(path, reward_structure)
    transitions = _read_counted(parts["tra"], (*_TRANSITION, "probability"))
    states, table = transitions.states, transitions.table
    if not states:
        raise InputError(f"{path} has no states")
    require_pairs(states, 1)
    choice = _choices(table, len(table))
    lines = Lines(
        table.whole_numbers("state", states - 1),
        choice,
        table.whole_numbers("target", states - 1),
        _state_names(parts["sta"], states) if "sta" in parts else range(states),
        range(choice.max(initial=0) + 1),
        table.fail,
    )
    of_states = _state_rewards(parts["srew"], states) if "srew" in parts else np.zeros(states)
    of_lines = _line_rewards(parts["trew"], transitions, lines) if "trew" in parts else None
    marked = _marked_states(parts["lab"], states) if "lab" in parts else {}
    if len(starts := transitions.starts):
        if set(marked.get("init", starts)) not in (set(starts), set()):
            raise InputError(f"{path} starts in other states than those labelled 'init'")
        marked["init"] = starts
    return Export(table, lines, of_states[:, None], of_lines, marked)
