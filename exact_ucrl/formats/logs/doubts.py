"""What a guarantee still needs to be told, and what it takes for granted.

Each part of a reading is declared, or follows from an exact fact about the rows, or cannot move the
bounds. Otherwise it is asked for, by the name of its option.
"""

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray
from exact_ucrl.formats.logs.declaration import flags_terminations
from exact_ucrl.formats.logs.log_table import LOST
from exact_ucrl.formats.logs.steps import Steps
from exact_ucrl.formats.tables.text import quoted

_NAMED_UP_TO = 200_000  # finding a row's line means reading the file again up to it
_RESETS = {
    "plain": "every row is a step",
    "next-step": "the row after an episode's last is a reset, and is left out",
    "same-step": "an episode's last row shows the next start in place of its own next state",
}


def _place(steps: Steps, row: int) -> str:
    index = int(steps.table.frame.index[row])
    return steps.table.place(index) if index < _NAMED_UP_TO else f"data row {index + 1:,}"


def _some(steps: Steps, which: BoolArray) -> str:
    """Such as "12 rows (line 4, line 9, …)"."""
    rows = np.sort(steps.order.rows[which])
    places = [_place(steps, row) for row in rows[:2]]
    if len(rows) == 1:
        return f"1 row ({places[0]})"
    return f"{len(rows):,} rows ({', '.join(places)}{', …' if len(rows) > 2 else ''})"


def _takes_next_rows(steps: Steps) -> bool:
    """Is each next state taken from the next row? The rows then follow on, whatever they are."""
    return steps.declared.led_into or "next_state" not in steps.table


def _ends_are_open(steps: Steps) -> bool:
    """May an episode have terminated at a row that is read as a move?"""
    table, order = steps.table, steps.order
    if flags_terminations(table) or steps.declared.ends:
        return False
    if order.episodic:
        return not steps.shows_order
    if "count" in table:
        return False
    if steps.declared.automatic or _takes_next_rows(steps) or not steps.follow_on:
        return True
    runs = steps.runs
    if not order.marks_limits:
        return len(runs.first) > 1  # one unbroken path has no end
    # Nor have episodes that all last until the time limit.
    whole = runs.lengths[runs.is_start & order.closes[runs.last]]
    return bool(not len(whole) or whole.min() < runs.lengths.max())


def _resets_are_open(steps: Steps) -> bool:
    """May automatic resets have written rows that are read as steps?"""
    declared, order, state, target = steps.declared, steps.order, steps.state, steps.target
    may_end = steps.has_end or order.marks_limits or declared.ends
    if declared.resets or declared.ends == "none" or not may_end:
        return False
    if declared.led_into:
        return True
    ends = np.flatnonzero(order.closes & order.linked)
    stops, firsts = target[order.closes], state[ends + 1]
    elsewhere = (target[ends] != LOST) & (target[ends] != firsts)

    # A next-step reset pays 0, and leaves a state in which an episode stopped. Ends that were
    # counted to the step limit show nothing of that, since the count took every row for a step.
    resets = steps.like_a_reset
    if (order.shows_limits or elsewhere.any()) and LOST not in stops:
        resets = resets & np.isin(state, stops)
    # A same-step reset does harm only where it replaces the next state of a truncated row.
    cut = order.closes & ~steps.terminated & (target != LOST)
    same_step = "next_state" in steps.table and bool(cut.any() or not order.marks_limits)

    in_turn = len(ends) and (order.rows[ends] < order.rows[ends + 1]).all()  # no episodes overlap
    if declared.in_order and in_turn and _environments_are_known(steps):
        next_step = resets[ends + 1].all() if order.shows_limits else resets.any()
        return not elsewhere.any() and bool(same_step or next_step)
    # Put in another order, episodes with automatic resets start elsewhere than the last stopped
    # too. But they still start where others stopped, and so in several states.
    if elsewhere.any() and not np.isin(stops, firsts).any():
        return False
    finished = steps.flagged[ends] | (not order.episodic)  # an id also changes where a log is cut
    if not (elsewhere & finished).any():
        return same_step or bool(resets.any())
    if firsts.min() == firsts.max():
        return False
    shown_stops = target[ends[finished]]
    return bool(resets[ends + 1].any() or (same_step and np.isin(shown_stops, firsts).all()))


def _environments_are_known(steps: Steps) -> bool:
    """Is it known that linked rows are of one environment, as far as the reading uses that?"""
    if steps.declared.envs or "env" in steps.table:
        return True
    if steps.order.episodic:
        # An id does not show whether its episode was an environment's first, with no reset before
        # it, or its last, which still ran when the log stopped.
        ends_by_ids = not flags_terminations(steps.table) and steps.terminated.any()
        return not (steps.declared.automatic or ends_by_ids)
    if _takes_next_rows(steps):
        return False
    return bool((steps.state != steps.target)[steps.order.linked].any())


def _uses_of_order(steps: Steps) -> list[str]:
    """The parts of the reading that a row which was moved or dropped would make wrong."""
    declared, table = steps.declared, steps.table
    uses = {
        "each next state is taken from the next row": _takes_next_rows(steps),
        "automatic resets are found by the order of the rows": declared.automatic,
        "an episode's last row is taken as a termination": (
            declared.ends == "terminated" and not flags_terminations(table)
        ),
        "the steps up to the limit are counted": _counts_to_the_limit(steps),
    }
    return [use for use, made in uses.items() if made]


def _counts_to_the_limit(steps: Steps) -> bool:
    """Does the step limit tell which `done` rows terminate?"""
    bare_done = "done" in steps.table and not {"terminated", "truncated"} & {*steps.table.names}
    declared = steps.declared
    return bool(declared.step_limit and bare_done and not declared.ends and steps.follow_on)


def doubts(steps: Steps) -> dict[str, str]:
    """By the name of its option, a request for each part of the reading that is open."""
    declared, order, asked = steps.declared, steps.order, {}
    if order.repeated is not None:
        asked["copies"] = (
            "remove the copies of rows, or tell runs and environments apart (--column env=NAME or "
            f"--envs N): {_place(steps, order.repeated)} repeats a step of its episode. If the "
            "columns are no such keys, --column episode= and --column step= ignore them"
        )
        return asked
    if _ends_are_open(steps):
        asked["ends"] = (
            "add a column `terminated`, or say that nothing ever ends (--ends none) or that only a "
            "time limit does (--ends truncated): the rows do not show where episodes end. If a "
            "row stands for several steps, give --column count=NAME"
        )
    if _resets_are_open(steps):
        asked["resets"] = (
            "say how episodes were reset (--resets plain, next-step or same-step; Gymnasium's "
            "vector environments use next-step, and need --envs N too): the rows do not show it"
        )
    uses = _uses_of_order(steps)
    if uses and not order.proved:
        asked["in_order"] = (
            "say that no row was moved, dropped or repeated (--in-order), or add a column `step`: "
            + uses[0]
        )
    if uses and steps.follow_on and not _environments_are_known(steps):
        asked["envs"] = (
            "say how many environments took turns (--envs 1 if there was one), or add a column "
            "`env`: the rows do not show it"
        )
    # Where rows go on without a break, an end that nothing marks looks like a move.
    unbroken = declared.automatic or _takes_next_rows(steps)
    if unbroken and not order.marks_limits and declared.ends != "none":
        asked["step_limit"] = (
            "give the time limit (--step-limit N; any large N if there was none), or add a column "
            "`truncated`: nothing marks the episodes that it ended"
        )
    return asked


def _remedy_for_ends(steps: Steps) -> str:
    table, declared = steps.table, steps.declared
    if declared.ends or "truncated" in table or (declared.step_limit and steps.follow_on):
        return "A column `terminated` would settle it"
    remedy = "--ends terminated or --ends truncated settles it"
    return f"{remedy}, or --step-limit N if both occur" if "done" in table else remedy


def notes(steps: Steps) -> list[str]:
    """A sentence for each kind of sample whose outcome is not known."""
    found = []
    if (either := steps.ambiguous & steps.kept).any():
        remedy = _remedy_for_ends(steps)
        found.append(f"{_some(steps, either)}: a termination, or only the last row? {remedy}.")
    if (lost := steps.lost & ~steps.ambiguous & steps.kept).any():
        found.append(f"{_some(steps, lost)}: the next state is lost, and may be any.")
    return found


def _meaning_of_ends(steps: Steps) -> str:
    table, declared = steps.table, steps.declared
    if not (steps.has_end or declared.ends or steps.order.marks_limits):
        return "no row ends its episode, and the environment never reset itself"
    if not steps.has_end:
        return "no row terminates, though a state that is never left may be an end"
    if "terminated" in table or declared.ends == "terminated":
        return "nothing is earned after a terminated row; a truncated one is an ordinary move"
    if "done" not in table:
        return "an episode's last row may be a termination or a time limit"
    if "truncated" in table or _counts_to_the_limit(steps):
        return "a done row terminates; at the time limit it may or may not"
    return "a done row may be a termination or a time limit"


def assumptions(steps: Steps) -> dict[str, str]:
    """How the rows were read."""
    table, declared = steps.table, steps.declared
    assumed = {"ends": _meaning_of_ends(steps), "resets": _RESETS[declared.resets or "plain"]}
    if not (declared.resets or declared.in_order) and steps.order.closes.any():
        assumed["resets"] += "; if resets were automatic, the episodes that show it were kept"
    if declared.in_order:
        assumed["order"] = "no row was moved, dropped or repeated, as given"
    elif steps.order.proved:
        assumed["order"] = f"as the column {quoted(table.names['step'])} numbers the rows"
    if left_out := int(np.count_nonzero(steps.certain & ~steps.kept)):
        assumed["time limit"] = (
            f"{left_out:,} rows at the step of the time limit are left out, whatever their outcome"
        )
    if declared.step_limit and not ("truncated" in table or "step" in table):
        assumed["first row"] = "it is the first step of an episode"
    if (declared.envs or 1) > 1 and "env" not in table:
        assumed["environments"] = f"{declared.envs:,}, which wrote one row each in turn"
    if "count" in table:
        name = quoted(table.names["count"])
        assumed["counts"] = f"a row stands for as many steps as its column {name} says"
    if declared.led_into:
        assumed["next states"] = "a row's action and reward led into its state"
    elif "next_state" not in table:
        assumed["next states"] = (
            "a row's action leads to the state of its episode's next row (if it led into the "
            "row's own state, give --led-into)"
        )
    return assumed
