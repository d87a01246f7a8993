"""Storm's direct encoding, NAME.drn: a header, then each state with its actions and transitions."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.export import Export, choose_structure, require_type
from exact_ucrl.formats.models.lines import Lines
from exact_ucrl.formats.models.listing import NUMBER_OR_INTERVAL, Listing, read_listing
from exact_ucrl.formats.tables.text import quoted

# One reward for each structure: a number, or in an interval model `[low, high]`.
_REWARD = r"\s*(?:\[[^\[\]]*\]|[^\[\],]+)\s*"
_REWARDS = rf"(?:\[(?P<rewards>{_REWARD}(?:,{_REWARD})*)\])?"
_STATE = rf"state\s+(?P<state>[^\s\[]+)\s*{_REWARDS}(?P<labels>[^\[\]]*)"
_ACTION = rf"action\s+[^\s\[]+\s*{_REWARDS}"
_MOVE = rf"(?P<target>[^\s:]+)\s*:\s*(?P<probability>{NUMBER_OR_INTERVAL})"


def _header(listing: Listing) -> dict[str, str]:
    """The text that follows each `@keyword`."""
    text = "\n" + "\n".join(listing.lines.to_pylist())
    found = re.findall(r"\n@(\w+):?(.*(?:\n(?!@).*)*)", text)
    header = {keyword: value.strip() for keyword, value in found}
    require_type(listing.path, header.get("type", ""))
    if header.get("parameters") or header.get("placeholders"):
        raise InputError(
            f"{listing.path} has parameters or placeholders in place of numbers; give the "
            "parameters values, and export it without placeholders"
        )
    return header


def _structure(
    path: Path, names: list[str], paid: tuple[pa.Array, ...], wanted: int | str | None
) -> int:
    """The position of the chosen reward. A structure with no name shows only in the lines."""
    count = max(len(names), *(len(re.findall(_REWARD, lists[0].as_py())) for lists in paid))
    if wanted is None and count <= 1:
        return 0
    known = names if len(names) == count else [""] * count
    return choose_structure(path, dict(enumerate(known, 1)), wanted) - 1


def _rewards(listing: Listing, lists: pa.Array, position: int) -> FloatArray:
    """The reward at one position of each line's list. A line with no list has reward 0."""
    chosen = pc.extract_regex(lists, rf"^(?:{_REWARD},){{{position}}}(?P<reward>{_REWARD})")
    cells = pc.if_else(pc.equal(lists, ""), "0", chosen.field("reward").fill_null(""))
    table = listing.table({"reward": pc.utf8_trim_whitespace(cells)}, "reward")
    if "reward" in table:
        return table.numbers("reward")
    differ = table.numbers("lower") != table.numbers("upper")
    table.refuse(differ, "the reward is an interval; planners need one number")
    return table.numbers("lower")


def _marked_states(labels: pa.Array) -> dict[str, IntArray]:
    marked = defaultdict(list)
    for state, text in enumerate(labels.to_pylist()):
        for label in re.findall(r'"[^"]+"|\S+', text) if text else ():
            marked[label.strip('"')].append(state)
    return {label: np.array(states, np.int64) for label, states in marked.items()}


def read_drn(path: Path, reward_structure: int | str | None) -> Export:
    """Read an MDP or a Markov chain. An action is the number of a choice within its state."""
    listing = read_listing(path)
    listing = listing[~listing.starting("//")]
    if not (opens := listing.starting("@model")).any():
        raise InputError(f"{path} has no line @model, so it is not a whole DRN file")
    header, body = _header(listing[: opens.argmax()]), listing[opens.argmax() + 1 :]
    is_state, is_action = body.starting("state"), body.starting("action")
    is_move = ~(is_state | is_action)
    for keyword, count in ("nr_states", is_state.sum()), ("nr_choices", is_action.sum()):
        if not count or header.get(keyword, str(count)) != str(count):
            announced = quoted(header.get(keyword, ""))
            raise InputError(f"{path} announces {announced} as @{keyword} and has {count}")
    misplaced = is_state & ~np.append(is_action[1:], False)
    misplaced |= is_action & ~np.append(is_move[1:], False)
    misplaced[0] |= ~is_state[0]
    if misplaced.any():
        body.fail(int(misplaced.argmax()), "expected a state, under it an action, then its targets")

    states, actions, moves = body[is_state], body[is_action], body[is_move]
    of_states = states.fields(_STATE, "state ID [REWARDS] LABELS")
    of_actions = actions.fields(_ACTION, "action NAME [REWARDS]")
    ids = states.table({"state": of_states["state"]})
    ids.require(ids.numbers("state") == np.arange(len(states)), "state", "the next in order")
    owner = np.cumsum(is_state)[is_action] - 1
    choice = np.arange(len(actions)) - np.searchsorted(owner, owner)
    under = np.cumsum(is_action)[is_move] - 1

    table = moves.table(moves.fields(_MOVE, "TARGET : PROBABILITY"), "probability")
    targets = table.whole_numbers("target", len(states) - 1)
    labels = range(len(states)), range(choice.max() + 1)
    lines = Lines(owner[under], choice[under], targets, *labels, table.fail)

    paid = of_states["rewards"], of_actions["rewards"]
    position = _structure(path, header.get("reward_models", "").split(), paid, reward_structure)
    rewards = np.zeros(lines.shape)
    rewards[owner, choice] = _rewards(actions, paid[1], position)
    rewards += _rewards(states, paid[0], position)[:, None]
    return Export(table, lines, rewards, None, _marked_states(of_states["labels"]))
