"""The folder of an experiment: `settings.json`, and `seeds/NAME.SEED.npz` for each finished run.

Version 2 lists its `models`, and its `series`: one for each model, agent and scale, with the NAME
of its files. Version 1 has one model and one scale, and names the files by agent.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from exact_ucrl.agents.presets import PRESETS
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.files import whole_file
from exact_ucrl.running.series import Outcome

FORMAT = "exact-ucrl run"
VERSION = 2
SETTINGS = "settings.json"


def read_settings(folder: Path) -> dict[str, Any]:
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
    if settings.get("version") not in (1, VERSION):
        raise InputError(f"{path} has version {settings.get('version')}, of a later exact-ucrl")
    try:
        if settings["version"] == 1:
            settings |= _lists_of_version_1(settings)
        range(settings["first_seed"], settings["seeds"])
        sizes = {model["label"]: model["states"] for model in settings["models"]}
        for series in settings["series"]:
            sizes[series["model"]], series["agent"], Path(series["file"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from error
    return settings


def _lists_of_version_1(settings: dict[str, Any]) -> dict[str, Any]:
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


def claim(folder: Path, settings: dict[str, Any]) -> None:
    """Make the folder this experiment's, unless it holds anything else.

    An agent whose code was edited is the same experiment. Its runs have other file names.
    """
    path = folder / SETTINGS
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if path.exists():
            _require_same(read_settings(folder), settings, folder)
        elif any(not entry.name.startswith(".") for entry in folder.iterdir()):
            raise InputError(f"{folder} is not empty, and holds no {SETTINGS} of an experiment")
        with whole_file(path) as draft:
            draft.write_text(json.dumps(settings, indent=2) + "\n")
        (folder / "seeds").mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {folder} as a folder: {error.strerror}") from error


def _require_same(stored: dict[str, Any], settings: dict[str, Any], folder: Path) -> None:
    for key in (*settings, *stored):
        if key in ("model", "models", "series") or stored.get(key) == settings.get(key):
            continue
        difference = f"its {key} is {stored.get(key)!r}, not {settings.get(key)!r}"
        if key == "model_sha256":
            difference = "its model differs"
        elif key == "version":
            difference = "an earlier release wrote it (load_experiment still opens it)"
        raise InputError(f"{folder} holds another experiment: {difference}; choose another folder")


def run_path(folder: Path, name: str, seed: int) -> Path:
    return folder / "seeds" / f"{Path(name).name}.{seed}.npz"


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
