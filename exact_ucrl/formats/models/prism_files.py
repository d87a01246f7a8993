"""Finding the parts of a PRISM export: the files beside NAME.tra, or the sections of NAME.pexp."""

import itertools
import re
from pathlib import Path

import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.export import choose_structure, require_type
from exact_ucrl.formats.models.listing import Listing, read_listing
from exact_ucrl.formats.models.sources import Companion, companions
from exact_ucrl.formats.tables.text import unpacked_name

# The parts go by the endings of their files: tra, sta, lab, srew and trew.
Parts = dict[str, Listing]

_REWARD_ENDINGS = {"srew": "srew", "rews": "srew", "trew": "trew", "rewt": "trew"}
_SECTIONS = {
    "Transitions": "tra",
    "States": "sta",
    "Labels": "lab",
    "Observations": "obs",
    "State rewards": "srew",
    "Transition rewards": "trew",
}
_SECTION = re.compile(rf"#\s*({'|'.join(_SECTIONS)})\s*(?:\((\w+)\))?")
_STRUCTURE = re.compile(r'#\s*Reward structure:?\s*"?([^"]*)"?')


def _comments(listing: Listing, pattern: re.Pattern[str]) -> dict[int, re.Match[str]]:
    rows = np.flatnonzero(listing.starting("#")).tolist()
    return {row: found for row in rows if (found := pattern.fullmatch(listing.text(row)))}


def _structure_name(path: Path) -> str:
    return next((found[1] for found in _comments(read_listing(path), _STRUCTURE).values()), "")


def _belongs_to_another(path: Path, file: Companion) -> bool:
    """Whether NAME12.srew has a NAME1.tra or a NAME12.tra to go with."""
    stem = unpacked_name(path).stem
    ending = path.name.removeprefix(stem)
    others = (stem + file.number[: n + 1] + ending for n in range(len(file.number)))
    return any(path.with_name(other).exists() for other in others)


def _reward_files(path: Path, files: list[Companion], wanted: int | str | None) -> list[Companion]:
    files = [file for file in files if "rew" in file.ending]
    if wanted is None:
        files = [file for file in files if not _belongs_to_another(path, file)]
        if not files or any(not file.number for file in files):
            return [file for file in files if not file.number]
    numbered = [file for file in files if file.number]
    if chosen := [file for file in numbered if file.number == str(wanted)]:
        return chosen
    readable = [file for file in files if file.ending in _REWARD_ENDINGS]
    named = [(file, _structure_name(file.path)) for file in readable]
    if any(name == wanted and not file.number for file, name in named):
        return [file for file in files if not file.number]
    names = {int(file.number): "" for file in numbered}
    names |= {int(file.number): name for file, name in named if name and file.number}
    number = choose_structure(path, dict(sorted(names.items())), wanted)
    return [file for file in numbered if int(file.number) == number]


def _beside(path: Path, wanted: int | str | None) -> Parts:
    files = companions(path)
    chosen = [file for file in files if not file.number and "rew" not in file.ending]
    chosen += _reward_files(path, files, wanted)
    # A compressed file stands in only for one that is missing.
    plain = {file.path for file in chosen if file.path == unpacked_name(file.path)}
    parts: Parts = {}
    for file in chosen:
        if file.path not in plain and unpacked_name(file.path) in plain:
            continue
        part = _REWARD_ENDINGS.get(file.ending, file.ending)
        if part in parts:
            raise InputError(f"{parts[part].path} and {file.path} have the same role; keep one")
        if part not in _SECTIONS.values():
            raise InputError(
                f"{file.path} seems to belong to {path.name}, but is in Storm's format; "
                "convert it to PRISM's, or move it away"
            )
        parts[part] = read_listing(file.path)
    return parts


def _sections(listing: Listing, wanted: int | str | None) -> Parts:
    headings, titles = _comments(listing, _SECTION), _comments(listing, _STRUCTURE)
    parts: Parts = {}
    structures: dict[int, Parts] = {}
    names: dict[int, str] = {}
    for row, end in itertools.pairwise([*headings, len(listing)]):
        part = _SECTIONS[headings[row][1]]
        if part in _REWARD_ENDINGS:
            name, last = titles[row - 1][1] if row - 1 in titles else "", len(names)
            if not last or names[last] != name or part in structures[last]:
                names[last + 1], structures[last + 1] = name, {}
            structures[len(names)][part] = listing[row:end]
        elif part in parts:
            listing.fail(row, f"a second section of {headings[row][1].lower()}")
        else:
            parts[part] = listing[row:end]
    if "tra" not in parts:
        raise InputError(f"{listing.path} has no section '# Transitions', as PRISM writes it")
    if wanted is None and len(names) <= 1:
        return parts | structures.get(1, {})
    return parts | structures[choose_structure(listing.path, names, wanted)]


def read_parts(path: Path, reward_structure: int | str | None) -> Parts:
    """The lines of each part that the export has, without the comments."""
    listing = read_listing(path)
    headings = _comments(listing, _SECTION).values()
    for heading in headings:
        if heading[1] == "Transitions" and heading[2]:
            require_type(path, heading[2])
    if unpacked_name(path).suffix.lower() == ".pexp":
        parts = _sections(listing, reward_structure)
    else:
        parts = {"tra": listing} | _beside(path, reward_structure)
    return {part: lines[~lines.starting("#")] for part, lines in parts.items()}
