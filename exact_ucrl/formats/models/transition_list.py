"""The transition list: a table with a line for each state, action and next state."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.files import whole_file
from exact_ucrl.core.validation import MAX_COUNT, range_of_rewards
from exact_ucrl.formats.models.lines import Lines, with_end_state
from exact_ucrl.formats.models.reward_list import line_rewards
from exact_ucrl.formats.tables.header import MissingColumnError
from exact_ucrl.formats.tables.labels import look_alikes, number
from exact_ucrl.formats.tables.table import Table, read_table
from exact_ucrl.formats.tables.text import Label, parse_label, quoted, spreadsheet_text
from exact_ucrl.models.environments import DEFAULT_HORIZON
from exact_ucrl.models.mdp import MDP

_REQUIRED = ("state", "action", "next_state", "probability")
_SETTINGS = ("start_probability", "horizon", "least_reward", "greatest_reward")
_OPTIONAL = ("reward", "outcome", "terminated", "done", *_SETTINGS)


def _choose_outcome(table: Table, outcome: Label | None) -> Table:
    if "outcome" not in table:
        if outcome is not None:
            raise InputError(f"{table.source} has no idoutcome column to choose an outcome from")
        return table
    (codes,), outcomes = number((table, "outcome"))
    listed = ", ".join(map(quoted, outcomes[:10])) + (", …" if len(outcomes) > 10 else "")
    column = quoted(table.names["outcome"])
    if outcome is None:
        if len(outcomes) == 1:
            return table
        raise InputError(
            f"{table.source} holds {len(outcomes)} models, told apart by the column {column}; "
            f"choose one of {listed} with --outcome (outcome= in Python)"
        )
    if parse_label(outcome) not in outcomes:
        raise InputError(f"{table.source}: column {column} has {listed}, not {quoted(outcome)}")
    return table.select(codes == outcomes.index(parse_label(outcome)))


def _read(source: Path | pd.DataFrame, columns: Mapping[str, str]) -> Table:
    try:
        return read_table(source, _REQUIRED, _OPTIONAL, columns)
    except MissingColumnError as error:
        raise InputError(
            f"{error}. A model is read as a table with a line for each transition, unless its "
            "file ends in .npz, or in .tra, .pexp or .drn as the exports of PRISM and Storm do. "
            "A log goes to plan, or to verify --log"
        ) from None


def _refuse_misspelt_states(lines: Lines) -> None:
    """A state with no lines absorbs, so `home` for `Home` would change the model unseen."""
    for alike in look_alikes(lines.state_labels):
        for name, other in alike, alike[::-1]:
            if lines.known[state := lines.state_labels.index(name), 0]:
                lines.fail(
                    int((lines.target == state).argmax()),
                    f"{quoted(name)} has no lines, and looks like {quoted(other)}; spell them "
                    "alike, or give it a line that leads to itself",
                )


def _read_settings(table: Table, lines: Lines) -> dict[str, Any]:
    """What the further columns say of the whole model, as keywords of `MDP`."""

    def constant(role: str, values: NDArray[Any]) -> Any:
        table.require(values == values[0], role, "the same as on the first line")
        return values[0].item()

    settings: dict[str, Any] = {"horizon": DEFAULT_HORIZON}
    if "horizon" in table:
        settings["horizon"] = constant(
            "horizon", table.whole_numbers("horizon", MAX_COUNT, least=1)
        )
    if ends := [role for role in ("least_reward", "greatest_reward") if role in table]:
        settings["reward_range"] = tuple(constant(role, table.numbers(role)) for role in ends)
    if "start_probability" in table:
        start, chances = np.zeros(lines.shape[0]), table.numbers("start_probability")
        start[lines.state] = chances
        expected = "the same as on the state's last line"
        table.require(start[lines.state] == chances, "start_probability", expected)
        settings["initial"] = int(start.argmax()) if start.max() == start.sum() == 1 else start
    return settings


def read_transition_list(
    source: Path | pd.DataFrame,
    horizon: int | None,
    outcome: Label | None = None,
    columns: Mapping[str, str] | None = None,
    rewards: Any = None,
) -> MDP:
    """The model in a transition list. Unless a column says otherwise, it starts in its first state.

    A line flagged `terminated`, or `done` as older tables call it, goes to an added end state.
    """
    columns = columns or {}
    # With rewards kept apart, a name for their column is meant for that table.
    own = {role: name for role, name in columns.items() if role != "reward" or not name}
    table = _choose_outcome(_read(source, columns if rewards is None else own), outcome)
    if rewards is None and "reward" not in table:
        raise InputError(
            f"{table.source} has no reward column; name it with --column reward=NAME (columns= in "
            "Python), or give the rewards with --rewards FILE (rewards=)"
        )
    if rewards is not None and "reward" in table:
        raise InputError(
            f"{table.source} has rewards of its own, in the column {quoted(table.names['reward'])};"
            " to use the others in their place, add --column reward= (columns= in Python)"
        )
    (state, target), state_labels = number((table, "state"), (table, "next_state"))
    (action,), action_labels = number((table, "action"))
    if flag := next((role for role in ("terminated", "done") if role in table), None):
        target, state_labels = with_end_state(target, table.flags(flag), state_labels)
    lines = Lines(state, action, target, state_labels, action_labels, table.fail)
    _refuse_misspelt_states(lines)
    probability = lines.normalised(table.probabilities())
    paid = table.numbers("reward") if rewards is None else line_rewards(table, rewards, columns)
    settings = _read_settings(table, lines)
    if horizon is not None:
        settings["horizon"] = horizon
    return lines.model(probability, lines.mean(paid, probability), **settings)


def _are_ids(labels: Sequence[Any]) -> bool:
    return all(type(label) is int for label in labels) and len(set(labels)) == len(labels)


def _require_labels(draft: Path, path: Path, written: Sequence[Any]) -> None:
    """Refuse a label that the reader would give back as another, or merge with another."""
    advice = f"save it as .npz, which keeps any label, and not as {path.name}"
    try:
        table = read_table(draft, _REQUIRED)
        _, states = number((table, "state"), (table, "next_state"))
        _, actions = number((table, "action"))
    except InputError as error:
        cause = str(error).removeprefix(f"{draft}, ")
        raise InputError(
            f"this model's labels could not be read back ({cause}); {advice}"
        ) from None
    for labels, found in zip(written, (states, actions), strict=True):
        unmatched = {(type(label), label) for label in found}
        for label in labels:
            if not isinstance(label, int | str) or (type(label), label) not in unmatched:
                raise InputError(
                    f"the label {label!r:.60} would not be read back as it is; {advice}"
                )
            unmatched.remove((type(label), label))


def _refuse_to_lose(mdp: MDP, path: Path) -> None:
    if mdp.staged:
        raise InputError(f"a staged model is saved as .npz; {path.name} has no place for steps")
    if mdp.terminal_values.any():
        raise InputError(f"{path.name} has no place for terminal values; save the model as .npz")


def _settings(mdp: MDP, state: IntArray) -> dict[str, Any]:
    """The further columns for the lines of these states, where a reader's default is not right."""
    columns: dict[str, Any] = {}
    ids = [label for label in mdp.state_labels if isinstance(label, int)]
    first = mdp.state_labels.index(min(ids)) if ids else state[0]
    if mdp.start[first] != 1:
        columns["start_probability"] = mdp.start[state]
    if mdp.horizon != DEFAULT_HORIZON:
        columns["horizon"] = mdp.horizon
    if mdp.reward_range != range_of_rewards(mdp.rewards[mdp.available]):
        columns["least_reward"], columns["greatest_reward"] = mdp.reward_range
    return columns


def write_transition_list(mdp: MDP, path: Path) -> None:
    """Write the columns `idstatefrom, idaction, idstateto, probability, reward`, and settings."""
    _refuse_to_lose(mdp, path)
    states, actions = mdp.rewards.shape
    entries = sp.csr_array(mdp.transitions.reshape(states * actions, states)).tocoo()
    state, action = np.divmod(entries.row, actions)
    # The format says "known to absorb" by giving a state no lines. It must then occur as a target.
    stays = mdp.known[state, action] & (entries.col == state) & (mdp.rewards[state, action] == 0)
    keep = mdp.available[state, action] & (entries.data > 0)
    moves = np.isin(np.arange(states), state[keep & ~stays])
    reached = np.isin(np.arange(states), entries.col[keep & moves[state]])
    keep &= (moves | ~reached | (mdp.start > 0))[state]

    state_cells, action_cells = (
        np.array([str(spreadsheet_text(label)) for label in labels], object)
        for labels in (mdp.state_labels, mdp.action_labels)
    )
    columns = {
        "idstatefrom": state_cells[state[keep]],
        "idaction": action_cells[action[keep]],
        "idstateto": state_cells[entries.col[keep]],
        "probability": entries.data[keep],
        "reward": mdp.rewards[state, action][keep],
        **_settings(mdp, state[keep]),
    }
    with whole_file(path) as temporary:
        pd.DataFrame(columns).to_csv(temporary, index=False)
        if not (_are_ids(mdp.state_labels) and _are_ids(mdp.action_labels)):
            used = [mdp.action_labels[a] for a in np.unique(action[keep])]
            _require_labels(temporary, path, (mdp.state_labels, used))
