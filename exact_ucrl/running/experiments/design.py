"""The runs of an experiment, listed and checked before any of them starts."""

import hashlib
import inspect
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from exact_ucrl import __version__
from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.fingerprint import fingerprint
from exact_ucrl.agents.presets import PRESETS
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.load import load_mdp
from exact_ucrl.models.mdp import MDP
from exact_ucrl.running import setup
from exact_ucrl.running.experiments import folder
from exact_ucrl.running.job import Job, new_job
from exact_ucrl.running.learn import learn
from exact_ucrl.running.results import recorded_times
from exact_ucrl.running.simulator import new_simulator

_SHARED = ("delta", "rewards", "ties", *setup.AGENT_OPTIONS, "evaluation", "trace")
_DEFAULTS = {name: inspect.signature(learn).parameters[name].default for name in _SHARED}


@dataclass(frozen=True, eq=False)
class Cell:
    """One agent, at one scale, on one model. `entry` is its record in the settings."""

    job: Job
    entry: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Design:
    """Each cell is run with each seed."""

    cells: list[Cell]
    seeds: list[int]
    record: Any  # as for `learn`
    settings: dict[str, Any]

    @property
    def digest(self) -> str:
        """Of all that decides the results. A model is known by its numbers, not by its name."""
        decisive = {key: each for key, each in self.settings.items() if key not in _LABELS}
        files = [cell.entry["file"] for cell in self.cells]
        return hashlib.sha256(json.dumps([decisive, files]).encode()).hexdigest()

    @property
    def compiled(self) -> bool:
        """Whether every run releases Python's lock, so that threads can share the cores."""
        return all(cell.job.algorithm and cell.job.algorithm.compiled for cell in self.cells)


_LABELS = ("model", "models", "series")


def _labelled(given: Any, name_of: Any, what: str) -> dict[str, Any]:
    """One thing, a list or a dict, as a dict by label."""
    if isinstance(given, Mapping):
        found = {str(label): each for label, each in given.items()}
    else:
        found = {}
        several = isinstance(given, Iterable) and not isinstance(given, str)
        for each in given if several else [given]:
            if isinstance(each, str) and each in found:
                continue
            label, copies = name_of(each), 1
            while label in found:
                label, copies = f"{name_of(each)} #{copies + 1}", copies + 1
            found[label] = each
    if not found:
        raise InputError(f"there are no {what} to compare")
    return found


def _model_digest(mdp: MDP) -> str:
    digest = hashlib.sha256(repr((mdp.horizon, mdp.reward_range, mdp.staged)).encode())
    for array in (*new_simulator(mdp)[:3], mdp.rewards, mdp.available, mdp.known):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _seeds(seeds: Any, first: Any) -> list[int]:
    first = validation.whole(first, "seed", 0)
    if not isinstance(seeds, Iterable):
        return list(range(first, first + validation.whole(seeds, "seeds", 1, 10**6)))
    listed = list(dict.fromkeys(validation.whole(seed, "a seed", 0) for seed in seeds))
    if first or not listed:
        raise InputError("give either a list of one or more seeds, or their number and the first")
    return listed


def _file_name(label: str, *decisive: Any) -> str:
    """A preset alone on one model has its own name. Any other has a hash of all that it runs."""
    if not decisive:
        return label
    digest = hashlib.sha256(repr((label, decisive)).encode()).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', label).strip('-')[:40]}-{digest[:12]}"


def new_design(
    models: Any,
    agents: Any,
    episodes: Any,
    steps: Any,
    seeds: Any,
    seed: Any,
    scale: Any,
    record: Any,
    options: dict[str, Any],
) -> Design:
    for name in options.keys() - _DEFAULTS.keys():
        raise InputError(f"compare has no option {name!r}; it passes on {', '.join(_SHARED)}")
    options = _DEFAULTS | options | {"episodes": episodes, "steps": steps, "record": record}
    models = _labelled(models, str, "models")
    models = {label: m if isinstance(m, MDP) else load_mdp(m) for label, m in models.items()}
    agents, every_seed = _labelled(agents, setup.name_of, "agents"), _seeds(seeds, seed)
    scales = list(dict.fromkeys(map(validation.radius_scale, np.ravel(scale))))
    if not scales:
        raise InputError("scale is an empty list")
    chosen = {name: options[name] for name in setup.AGENT_OPTIONS}
    codes = {label: fingerprint(agent) for label, agent in agents.items()}
    digests = {label: _model_digest(mdp) for label, mdp in models.items()}

    cells = []
    for model, mdp in models.items():
        for label, given in agents.items():
            agent = setup.resolve(given, **chosen)
            scalable = isinstance(agent, Algorithm) and agent.scalable
            for each in scales if scalable else [1.0]:
                rules = options["delta"], every_seed[0], options["rewards"], each, options["ties"]
                checked = setup.checked_options(episodes, *rules)
                how = steps, options["trace"], options["evaluation"]
                job = new_job(mdp, given, checked, chosen, *how)
                shown = f"{label} ×{each:g}" if scalable and scales[1:] else label
                plain = (
                    isinstance(given, str)
                    and label == given
                    and given in PRESETS
                    and len(models) == len(scales) == 1
                )
                decisive = () if plain else (model, digests[model], codes[label], each)
                entry = {"model": model, "agent": shown, "unscaled": label, "scale": each}
                entry["note"] = job.algorithm.note if job.algorithm else ""
                cells.append(Cell(job, entry | {"file": _file_name(label, *decisive)}))

    options["episodes" if steps is None else "steps"] = length = cells[0].job.length
    points = len(recorded_times(length, record, 600))
    runs = len(cells) * len(every_seed)
    validation.require_memory(runs * (8000 + 600 * points), f"the curves of {runs:,} runs")

    sizes = [
        {"label": label, "states": mdp.states, "actions": mdp.actions, "horizon": mdp.horizon}
        for label, mdp in models.items()
    ]
    settings = {
        "format": folder.FORMAT,
        "version": folder.VERSION,
        "library": __version__,
        "model_sha256": " ".join(digests.values()),
        **(
            {key: each for key, each in sizes[0].items() if key != "label"} if not sizes[1:] else {}
        ),
        "agents": list(agents),
        "first_seed": every_seed[0],
        "seeds": len(every_seed),
        "scale": scales if scales[1:] else scales[0],
        **options,
        "model": ", ".join(models),
        "models": sizes,
        "series": [cell.entry for cell in cells],
    }
    if every_seed != list(range(every_seed[0], every_seed[0] + len(every_seed))):
        settings["seed_list"] = every_seed
    settings = json.loads(json.dumps(settings, default=_for_json))
    return Design(cells, every_seed, record, settings)


def _for_json(thing: Any) -> Any:
    if isinstance(thing, np.ndarray | np.generic | range):
        return np.asarray(thing).tolist()
    return getattr(thing, "__name__", None) or str(thing)
