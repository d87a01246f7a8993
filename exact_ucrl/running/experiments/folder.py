"""The folder of an experiment: `settings.json`, and `seeds/NAME.SEED.npz` for each finished run.

The settings list the `models`, and the `series`: one for each model, agent and scale, with the NAME
of its files. Version 1 has one model and one scale, and names the files by agent. Version 3 adds
what is needed to tell which series a later call asks for again.
"""

import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from exact_ucrl.agents.presets import PRESETS
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.files import whole_file
from exact_ucrl.running.series import Outcome

FORMAT = "exact-ucrl run"
VERSION = 3
SETTINGS, RUNS, REPLACED = "settings.json", "seeds", "replaced"
# The settings that all runs of a folder have in common.
SHARED = (
    "library",
    "episodes",
    "steps",
    "record",
    "delta",
    "rewards",
    "ties",
    "staged",
    "confidence",
    "method",
    "node_limit",
    "evaluation",
    "trace",
    "explain",
)

Record = dict[str, Any]  # an object of the JSON file


def settings_of(
    shared: Record, models: list[Record], series: list[Record], seeds: list[int]
) -> Record:
    scales = list(dict.fromkeys(entry["scale"] for entry in series))
    settings = {
        "format": FORMAT,
        "version": VERSION,
        **{name: shared[name] for name in SHARED},
        "model": ", ".join(model["label"] for model in models),
        "agents": list(dict.fromkeys(entry["unscaled"] for entry in series)),
        "scale": scales if len(scales) > 1 else scales[0],
        "first_seed": seeds[0],
        "seeds": len(seeds),
        "models": models,
        "series": series,
    }
    if len(models) == 1:
        settings |= {name: models[0][name] for name in ("states", "actions", "horizon")}
    if seeds != list(seeds_of(settings)):
        settings["seed_list"] = seeds
    return settings


def seeds_of(settings: Record) -> Sequence[int]:
    first = settings["first_seed"]
    return settings.get("seed_list") or range(first, first + settings["seeds"])


def key_of(entry: Record) -> tuple[str, str, float]:
    """What makes a series the same one in another call."""
    return entry["model_sha256"], entry["unscaled"], entry["scale"]


def read_settings(folder: Path) -> Record:
    """The settings of any version, with the lists of the latest."""
    path = folder / SETTINGS
    try:
        settings = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError:
        settings = None
    if not isinstance(settings, dict) or settings.get("format") != FORMAT:
        raise InputError(f"{path} is not the record of an experiment")
    if settings.get("version") not in range(1, VERSION + 1):
        raise InputError(f"{path} has version {settings.get('version')}, of a later exact-ucrl")
    try:
        if settings["version"] == 1:
            settings |= _lists_of_version_1(settings)
        _look_up_all(settings)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from error
    return settings


def _lists_of_version_1(settings: Record) -> Record:
    model = {name: settings[name] for name in ("states", "actions", "horizon")}
    series = [
        {
            "model": settings["model"],
            "agent": name,
            "note": PRESETS[name].note,
            "scale": settings["scale"] if PRESETS[name].scalable else 1.0,
            "file": name,
        }
        for name in settings["agents"]
    ]
    return {"models": [{"label": settings["model"], **model}], "series": series, "ties": "first"}


def _look_up_all(settings: Record) -> None:
    """Raise KeyError or TypeError now for what would be missed later."""
    seeds_of(settings)
    models = {model["label"]: (model["states"], model["horizon"]) for model in settings["models"]}
    for entry in settings["series"]:
        models[entry["model"]], entry["agent"], entry["note"], entry["scale"], Path(entry["file"])
        if settings["version"] == VERSION:
            key_of(entry)


def claim(folder: Path, settings: Record, resume: bool) -> int:
    """Add an experiment to a folder, and give each of its series the name of its `file`.

    Stored runs of those series stay in place only if they may be reused. The others are moved to
    `replaced` before any new one is made, so that an interruption leaves no mixture of old code
    and new. Return how many were moved.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stored = _stored_settings(folder, settings)
        stale = _name_files(stored["series"], settings["series"], resume)
        (folder / RUNS).mkdir(exist_ok=True)
        old_runs = [
            path for path in (folder / RUNS).glob("*.npz") if path.name.split(".")[0] in stale
        ]
        for path in old_runs:
            (folder / REPLACED).mkdir(exist_ok=True)
            path.replace(folder / REPLACED / path.name)
        with whole_file(folder / SETTINGS) as draft:
            draft.write_text(json.dumps(_merged(stored, settings), indent=2) + "\n")
    except OSError as error:
        raise InputError(f"cannot use {folder} as a folder: {error.strerror}") from error
    return len(old_runs)


def _stored_settings(folder: Path, settings: Record) -> Record:
    """Those of the folder, which must be empty or hold runs that these can be compared with."""
    if not (folder / SETTINGS).exists():
        if any(not entry.name.startswith(".") for entry in folder.iterdir()):
            raise InputError(f"{folder} is not empty, and holds no {SETTINGS} of an experiment")
        return settings | {"series": []}
    stored = read_settings(folder)
    if difference := _difference(stored, settings):
        raise InputError(f"{folder} holds another experiment: {difference}; choose another folder")
    return stored


def _difference(stored: Record, settings: Record) -> str | None:
    if (stored["version"], stored.get("library")) != (VERSION, settings["library"]):
        which = "an earlier" if stored["version"] < VERSION else "another"
        return f"{which} release wrote it (load_experiment still opens it)"
    for name in SHARED:
        if stored.get(name) != settings[name]:
            return f"its {name} is {stored.get(name)!r}, not {settings[name]!r}"
    old, new = (
        {m["label"]: m.get("sha256") for m in each["models"]} for each in (stored, settings)
    )
    shares_none = set(old.values()).isdisjoint(new.values())
    if shares_none or any(old[label] != new[label] for label in old.keys() & new.keys()):
        return "its model differs"
    return None


def _name_files(stored: list[Record], asked: list[Record], resume: bool) -> set[str]:
    """Name the files of the series asked for. Return the names whose runs may not be reused."""
    earlier, stale = {key_of(entry): entry for entry in stored}, set()
    names = {key: entry["file"] for key, entry in earlier.items()}
    for entry in asked:
        key = key_of(entry)
        if key not in names:
            # In lower case, since some file systems do not tell cases apart.
            stem = re.sub(r"[^a-z0-9]+", "-", entry["unscaled"].lower())[:40].strip("-") or "agent"
            name, copies = stem, 1
            while name in names.values():
                name, copies = f"{stem}_{copies + 1}", copies + 1
            names[key] = name
        entry["file"], old = names[key], earlier.get(key, {})
        is_same = all(old.get(field) == entry[field] for field in ("algorithm", "built_in"))
        if not (is_same and (entry["built_in"] or resume)):
            stale.add(entry["file"])
    return stale


def _merged(stored: Record, settings: Record) -> Record:
    """The settings of all that the folder holds once this experiment is added."""
    asked = {key_of(entry) for entry in settings["series"]}
    kept = [entry for entry in stored["series"] if key_of(entry) not in asked]
    series = kept + settings["series"]
    models = {model["label"]: model for model in stored["models"] + settings["models"]}
    used = [models[label] for label in dict.fromkeys(entry["model"] for entry in series)]
    seeds = list(dict.fromkeys([*seeds_of(stored), *seeds_of(settings)]))
    return settings_of(settings, used, series, seeds)


def run_path(folder: Path, name: str, seed: int) -> Path:
    return folder / RUNS / f"{Path(name).name}.{seed}.npz"


def read_run(path: Path) -> Outcome | None:
    """A finished run, or None if its file is absent or cannot be read."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            outcome = dict(stored)
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile):
        return None
    return outcome if {"unit", "times", "regret", "worst_regret"} <= outcome.keys() else None


def write_run(path: Path, outcome: Outcome) -> None:
    with whole_file(path) as draft:
        np.savez(draft, version=VERSION, **outcome)  # type: ignore[arg-type]
