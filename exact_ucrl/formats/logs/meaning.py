"""The readings of a log, and what the user is told about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.logs import episodes, resets
from exact_ucrl.formats.logs.episodes import Logging, Steps
from exact_ucrl.formats.logs.streams import LOST, Positions, Rows, in_order
from exact_ucrl.formats.tables.header import FLAG_ROLES
from exact_ucrl.formats.tables.labels import holds_ids
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import quoted

_NAMED_UP_TO = 200_000  # finding a row's line means reading the file again up to it
_RESETS = {
    "plain": "every row is a step",
    "next-step": "the row after an episode's last is a reset, and is left out",
    "same-step": "an episode's last row shows the next start in place of its own next state",
}
_SAY_RESETS = "--resets plain, next-step or same-step"


@dataclass
class Meaning:
    """The readings, the first of which is the log as written or as declared. See `Log`."""

    readings: list[Steps]
    first_states: IntArray
    notes: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)
    assumptions: dict[str, str] = field(default_factory=dict)


def _some(table: Table, positions: IntArray) -> str:
    """Such as "12 rows (line 4, line 9, …)"."""
    places = [
        table.place(int(table.frame.index[row])) if row < _NAMED_UP_TO else f"data row {row + 1:,}"
        for row in np.sort(positions)[:2].tolist()
    ]
    count = len(positions)
    return f"{count:,} row{'s' * (count != 1)} ({', '.join(places)}{', …' * (count > 2)})"


def _rows(
    table: Table, state: IntArray, pair: IntArray, target: IntArray, ends: str | None
) -> Rows:
    terminated, ambiguous, flagged = episodes.read_flags(table, ends)
    episode = None
    if "episode" in table:
        column = table.frame["episode"]
        episode = column.to_numpy() if holds_ids(column) else table.distinct("episode")[0]
    return Rows(
        position=Positions(len(table)),
        state=state,
        pair=pair,
        target=target,
        reward=table.numbers("reward") if "reward" in table else None,
        weight=table.whole_numbers("count", 2**53) if "count" in table else None,
        episode=episode,
        terminated=terminated,
        ambiguous=ambiguous,
        flagged=flagged,
        closes=flagged,
        first=flagged,
    )


def _with_next_states(rows: Rows) -> Rows:
    """Within an episode, a row's next state is the state of the row after it."""
    return replace(rows, target=np.where(rows.closes | rows.last, LOST, np.roll(rows.state, -1)))


def _check_declared(table: Table, rows: Rows, logging: Logging, ordered: bool) -> None:
    """Refuse a declaration that the rows contradict, or that needs an order which they lack."""
    # Next-step resets can be bounded in any order, if each end is a row with a flag.
    ends_counted = rows.weight is None and ("truncated" in table or "done" in table)
    needs = {"envs": logging.envs, "step_limit": logging.step_limit}
    needs["resets"] = logging.resets == "next-step" and not ends_counted
    for name, needs_order in needs.items():
        if needs_order and not ordered:
            raise InputError(
                f"{table.source}: --{name.replace('_', '-')} needs each environment's steps in "
                "their order, and these rows do not follow on from each other"
            )
    if ordered and logging.resets in ("next-step", "same-step"):
        ends = np.flatnonzero(rows.flagged & ~rows.last)
        if resets.unmatched_ends(rows, ends) > max(32, len(ends) / 2):
            row = ends[(rows.target[ends] != rows.state[ends + 1]).argmax()]
            table.fail(
                int(rows.position[row]),
                f"with {logging.resets} resets the next row would start in this row's next state, "
                "and here as in most episodes it does not",
            )


def _describe_ends(table: Table, logging: Logging) -> str:
    if "terminated" in table or logging.ends == "terminated":
        return "nothing is earned after a terminated row; a truncated one is an ordinary move"
    if not logging.can_end(table):
        return "no row ends its episode, though a state that is never left may be an end"
    if "done" not in table:
        return "an episode's last row may be a termination or a time limit"
    if "truncated" in table or logging.step_limit:
        return "a done row terminates; at the time limit it may or may not"
    return "a done row may be a termination or a time limit"


def _describe_resets(steps: Steps) -> str:
    if not len(steps.reset_positions) and steps.strays.any():
        return "each reset has a row, in a place that is not known"
    return _RESETS[steps.resets]


def _add_notes(meaning: Meaning, table: Table, logging: Logging) -> None:
    written = meaning.readings[0]
    rows, kept = written.rows, written.kept
    if len(either := rows.position[rows.ambiguous & kept]):
        remedy = "--ends terminated or --ends truncated settles it"
        if "truncated" in table or logging.step_limit:
            remedy = "A column `terminated` would settle it"
        elif "done" in table:
            remedy += ", or --step-limit N if both occur"
        meaning.notes.append(f"{_some(table, either)}: a termination, or a time limit? {remedy}.")
    if len(
        lost := rows.position[(rows.target == LOST) & ~rows.terminated & ~rows.ambiguous & kept]
    ):
        meaning.notes.append(f"{_some(table, lost)}: the next state is lost, and may be any.")
    for steps in meaning.readings:
        if steps.strays.any():
            strays = _some(table, steps.rows.position[steps.strays])
            remedy = "The rows in the order in which they were logged would settle it"
            if not logging.resets:
                remedy += ", or --resets plain if no reset has a row"
            meaning.notes.append(f"{strays}: a step, or a reset that was moved here? {remedy}.")
    questions = []
    for other in meaning.readings[1:]:
        if other.resets == "next-step":
            after = other.rows.position[other.rows.ends + 1]
            doubted = other.reset_positions if len(other.reset_positions) else after
            if len(other.reset_positions) or not other.strays.any():
                questions.append(f"{_some(table, doubted)}: a step, or a reset?")
        else:
            cut = _some(table, rows.position[rows.closes & ~rows.terminated])
            questions.append(f"{cut}: is the next state this step's, or the next episode's start?")
    if questions:
        ways = " or ".join(steps.resets for steps in meaning.readings)
        hint = " (Gymnasium's vector environments use next-step by default)" * ("next-step" in ways)
        meaning.notes.append(f"{' '.join(questions)} --resets {ways} settles it{hint}.")


def _add_doubts(
    meaning: Meaning, table: Table, rows: Rows, logging: Logging, ordered: bool, named: bool
) -> None:
    """Ask for what no reading can cover, since the rows that it concerns cannot be found."""
    doubts, ways = meaning.doubts, {steps.resets for steps in meaning.readings}
    flags = [role for role in FLAG_ROLES if role in table]
    if not ("next_state" in table or logging.envs or "env" in table or "episode" in table):
        doubts["envs"] = (
            "say how many environments took turns (--envs 1 if the rows are one's, in order): "
            "the log has no next states to show it"
        )
    # After an automatic reset the rows go on without a break, so an unmarked end is not seen.
    automatic = logging.resets in ("next-step", "same-step")
    if ordered and not (logging.resets or named or "episode" in table) and len(flags) == 1:
        if rows.closes.any():
            shown = (rows.target[rows.closes] >= 0).any() and resets.fits_same_step(rows)
        else:
            shown = "done" not in flags
        moves = rows.state.min() < rows.state.max() or "next-step" in ways
        automatic = bool(shown and moves and not len(rows.jumps))
    if automatic and not (logging.step_limit or {"truncated", "done", "episode"} & {*table.names}):
        doubts["resets"] = "give the time limit (--step-limit N): no column marks its resets"
        if not logging.resets:
            doubts["resets"] = (
                f"say how episodes were reset ({_SAY_RESETS}): the rows go on without a break, "
                "as they do after an automatic reset, and no column marks a time limit"
            )
    elif not ordered and logging.resets is None and len(cut := resets.unplaced_resets(rows)):
        doubts["resets"] = (
            f"say how episodes were reset ({_SAY_RESETS}): the rows are not in order, so they do "
            f"not show what followed {_some(table, rows.position[cut])}"
        )

    if "terminated" in flags or "done" in flags or logging.ends == "truncated" or named:
        return
    cause = None
    if "episode" in table:
        cause = None if ordered else "the rows are not in order, so an episode's last is not known"
    elif automatic:
        cause = "after an automatic reset, a termination would look like a move"
    elif ordered and len(jumps := episodes.unmarked_ends(rows)):
        cause = (
            f"an episode may have ended unmarked, at or before {_some(table, rows.position[jumps])}"
        )
    if cause:
        doubts["ends"] = (
            f"add a column `terminated`, or say that nothing terminates (--ends truncated): {cause}"
        )


def _add_assumptions(meaning: Meaning, table: Table, logging: Logging, envs: int) -> None:
    assumed = meaning.assumptions
    assumed["ends"] = _describe_ends(table, logging)
    assumed["resets"] = "; or ".join(map(_describe_resets, meaning.readings))
    if left_out := int(np.count_nonzero(~meaning.readings[0].kept)):
        assumed["time limit"] = (
            f"{left_out:,} rows at the step of the time limit are left out, whatever their outcome"
        )
    if logging.step_limit:
        assumed["first row"] = "it is the first step of an episode"
    if envs > 1:
        assumed["environments"] = f"{envs:,}, whose rows are interleaved"
    if "count" in table:
        name = quoted(table.names["count"])
        assumed["counts"] = f"a row stands for as many steps as its column {name} says"
    if "next_state" not in table:
        assumed["next states"] = "each is the state of its episode's next row"


def read_meaning(
    table: Table,
    state: IntArray,
    pair: IntArray,
    target: IntArray,
    states: int,
    logging: Logging,
    columns: Mapping[str, Any] | None,
) -> Meaning:
    """Read numbered rows, in which a missing next state is −1. `states` leaves out the end."""
    marks_episodes = "done" in table or "episode" in table
    if logging.ends and "terminated" in table:
        raise InputError(f"{table.source} has a column of terminations, so --ends does not apply")
    if logging.ends == "terminated" and not marks_episodes:
        raise InputError(f"{table.source}: --ends terminated needs a column `done` or `episode`")
    written = _rows(table, state, pair, target, logging.ends)
    rows, envs = episodes.arrange(table, written, logging)
    if marks_episodes or "truncated" in table:
        marks_episodes = True
    elif logging.step_limit:
        rows, marks_episodes = episodes.mark_limits(rows, logging.step_limit, logging.resets), True
    ordered = in_order(rows)
    _check_declared(table, rows, logging, ordered)
    if "next_state" not in table:
        rows = _with_next_states(rows)
    elif rows.target.min() < 0 and (missing := (rows.target < 0) & ~rows.closes & ~rows.last).any():
        table.fail(
            int(rows.position[missing].min()),
            f"column {quoted(table.names['next_state'])} is empty, and no episode ends here",
        )

    unmarked = rows
    if ordered and "terminated" in table and logging.resets in (None, "plain"):
        rows = episodes.with_restarts(rows)
    possible = {logging.resets or "plain": rows}
    envs_open = envs == 1 and "next_state" in table and not (logging.envs or "env" in table)
    if ordered and logging.resets == "next-step" and envs_open and not logging.step_limit:
        possible["next-step"] = resets.for_next_step(rows, written) or rows
    elif ordered and logging.resets is None:
        possible = resets.possible_resets(rows, written if envs_open else None)
        closing = np.flatnonzero(rows.closes)
        if states == 1 or (rows.terminated[closing] | (rows.target[closing] < 0)).all():
            possible.pop("same-step", None)  # it would change no row
    readings = [episodes.read_steps(table, r, way, logging, ordered) for way, r in possible.items()]
    if (
        logging.resets is None
        and possible.get("next-step") is rows
        and resets.only_the_start_is_open(rows)
    ):
        readings[1] = readings[1]._replace(
            rows=readings[0].rows, kept=readings[0].kept, reset_positions=rows.position[:0]
        )
    if not (marks_episodes or "terminated" in table) or episodes.goes_on_after_ends(rows):
        readings = [steps._replace(firsts=None, starts=None, episodes=None) for steps in readings]
    elif not (logging.envs or "env" in table or "episode" in table) and np.ptp(state) == 0:
        # One state does not show whose turn a row is, so the returns of episodes are not known.
        readings = [steps._replace(episodes=None) for steps in readings]
    first_states = readings[0].firsts
    if first_states is None:
        first_states = (
            np.r_[rows.state[rows.first], rows.state[rows.jumps + 1]] if ordered else state[:1]
        )

    meaning = Meaning(readings, first_states)
    # To name a column as `terminated` or `truncated` is to say that it marks the episodes' ends.
    named = any((columns or {}).get(role) for role in ("terminated", "truncated"))
    _add_doubts(meaning, table, unmarked, logging, ordered, named)
    _add_notes(meaning, table, logging)
    _add_assumptions(meaning, table, logging, envs if ordered else 1)
    return meaning
