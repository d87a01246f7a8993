"""Finding a table's header: its line, its separator, and which column plays which role."""

import csv
import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.text import open_text, quoted

if TYPE_CHECKING:
    from _csv import Reader

ColumnNames = Mapping[str, str | Sequence[str]]

# Compared without case, spaces and punctuation. A role's earlier strings outrank its later.
USUAL_NAMES = {
    "state": (
        "state states idstatefrom statefrom fromstate currentstate stateid",
        "s st obs observation observations from source",
    ),
    "action": ("action actions idaction actionid", "a at act choice"),
    "next_state": (
        "nextstate nextstates idstateto stateto tostate newstate statenext nextstateid state'",
        "s' sprime sp snext nexts s2 st1 stp1 nextobs obsnext newobs nextobservation "
        "nextobservations successor next to target",
    ),
    "probability": ("probability probabilities", "prob p"),
    "reward": ("reward rewards", "r rt rew"),
    "outcome": ("idoutcome",),
    "start_probability": ("startprobability",),
    "horizon": ("horizon",),
    "least_reward": ("leastreward",),
    "greatest_reward": ("greatestreward",),
    "count": ("count counts",),
    "episode": ("episode episodes episodeid idepisode", "ep epsid trajectory trajectoryid"),
    "terminated": (
        "terminated terminations termination terminal terminals isterminal isterminated",
    ),
    "truncated": (
        "truncated truncations truncation timeout timeouts istruncated timelimittruncated",
    ),
    "done": ("done dones isdone",),
    "env": ("env envid envindex envidx environment environmentid",),
    "step": ("step", "h timestep stage"),
}
_ROLE_BY_NAME = {
    name: role for role, usual in USUAL_NAMES.items() for name in " ".join(usual).split()
}
LABEL_ROLES = ("state", "action", "next_state", "episode", "env", "outcome")
FLAG_ROLES = ("terminated", "truncated", "done")
_SEPARATORS = ",;\t| "
_LINES_SEARCHED = 100
_LONGEST_LINE = 100_000


class MissingColumnError(InputError):
    """A table lacks a column that it needs."""


@dataclass(frozen=True)
class Header:
    """The column names, on line `line`, and the position of the column for each role.

    A label that is spread over several columns has the keys `state`, `state+1` and so on.
    """

    line: int
    separator: str
    names: Sequence[str]
    roles: dict[str, int]


@functools.lru_cache(1024)
def _key(name: str) -> str:
    return re.sub(r"[^\w']|_", "", name.casefold().replace("’", "'").replace("′", "'"))


def role_of(key: str) -> str:
    return key.partition("+")[0]


def usual_role(name: str) -> str | None:
    """The role that a column of this name plays by default."""
    return _ROLE_BY_NAME.get(_key(name))


def split(lines: Iterable[str], separator: str) -> "Reader":
    """The cells of each record. A space as the separator stands for any run of blanks."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _candidates(names: Sequence[str], role: str, chosen: Mapping[str, str]) -> list[int]:
    if role in chosen:
        exact = [i for i, name in enumerate(names) if name.strip() == chosen[role].strip()]
        if exact or "+" in chosen[role]:
            return exact
        return [i for i, name in enumerate(names) if _key(name) == _key(chosen[role])]
    taken = {i for other in chosen for i in _candidates(names, other, chosen)}
    for usual in map(str.split, USUAL_NAMES[role]):
        found = [i for i, name in enumerate(names) if _key(name) in usual]
        if found := [i for i in found if i not in taken]:
            return found
    return []


def _numbered_parts(names: Sequence[str], role: str) -> dict[int, int]:
    """The positions of state_1, state_2 and so on, by their numbers."""
    numbered = {i: re.fullmatch(r"(.*\D)(\d{1,3})", _key(name)) for i, name in enumerate(names)}
    return {int(m[2]): i for i, m in numbered.items() if m and usual_role(m[1]) == role}


def _parts(names: Sequence[str], role: str, chosen: Mapping[str, str]) -> list[int]:
    """The columns over which a label is spread: those named as A+B, or else numbered ones."""
    if role in chosen:
        found = [_candidates(names, role, {role: part}) for part in chosen[role].split("+")]
        whole = role in LABEL_ROLES and all(len(part) == 1 for part in found)
        return [part[0] for part in found] if whole else []
    # state_1 and state_2 alone may be a move's two ends; the next state's parts show otherwise.
    state, next_state = _numbered_parts(names, "state"), _numbered_parts(names, "next_state")
    parts = {"state": state, "next_state": next_state}.get(role, {})
    return [parts[k] for k in sorted(parts)] if state.keys() == next_state.keys() else []


def assign_roles(
    source: str,
    names: Sequence[str],
    required: Sequence[str],
    optional: Sequence[str],
    chosen: Mapping[str, str],
) -> dict[str, int]:
    """The position of each role's column. `chosen` holds the user's names; "" ignores a role."""
    listed = ", ".join(quoted(name) for name in names[:20] if name)
    roles = {}
    for role in (*required, *optional):
        if chosen.get(role) == "" and role in optional:
            continue
        found = _candidates(names, role, chosen)
        fix = f"name it with --column {role}=NAME (columns= in Python)"
        if len(found) > 1:
            both = " and ".join(quoted(names[i]) for i in found)
            raise InputError(f"{source}: the {role} column could be {both}; {fix}")
        if found:
            roles[role] = found[0]
        elif parts := _parts(names, role, chosen):
            roles |= {f"{role}+{k}" if k else role: i for k, i in enumerate(parts)}
        elif role in chosen:
            raise InputError(f"{source} has no column {quoted(chosen[role])}, only {listed}")
        elif role in required:
            if role == "state":
                fix += ", or add a header if it has none"
            raise MissingColumnError(f"{source} has no {role} column among {listed}; {fix}")
    if len(set(roles.values())) < len(roles):
        raise InputError(f"{source}: one column is named for two roles")
    return roles


def chosen_names(columns: ColumnNames | None, roles: Sequence[str]) -> dict[str, str]:
    """The user's name for each role, with parts joined by +. The table must have these roles."""
    chosen = {
        role: "+".join(map(str, name)) if isinstance(name, list | tuple) else str(name)
        for role, name in (columns or {}).items()
    }
    for role in chosen:
        if role not in roles:
            raise InputError(f"{quoted(role)} is not a column's role; they are {', '.join(roles)}")
    return chosen


def find_header(
    path: Path, required: Sequence[str], optional: Sequence[str], chosen: Mapping[str, str]
) -> Header:
    """The first line that, split at one of the usual separators, has the most required columns."""
    with open_text(path) as file:
        lines = iter(lambda: file.readline(_LONGEST_LINE), "")
        head = list(itertools.islice(lines, _LINES_SEARCHED))
    candidates = [
        (number, separator, next(split([line.lstrip("# ")], separator), []))
        for number, line in enumerate(head, 1)
        if line.strip()
        for separator in _SEPARATORS
    ]
    if not candidates:
        raise InputError(f"{path} is empty")

    def rank(candidate: tuple[int, str, list[str]]) -> tuple[int, bool]:
        _, separator, names = candidate
        found = sum(
            bool(_candidates(names, role, chosen) or _parts(names, role, chosen))
            for role in required
        )
        # A title may well mention states and actions, so blanks are the last resort.
        return (found, False) if separator == " " else (found, len(names) >= len(required))

    complete = (candidate for candidate in candidates if rank(candidate) == (len(required), True))
    line, separator, names = next(complete, None) or max(candidates, key=rank)
    return Header(
        line, separator, names, assign_roles(str(path), names, required, optional, chosen)
    )
