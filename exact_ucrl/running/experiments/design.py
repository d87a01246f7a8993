"""The runs of an experiment, listed and checked before any of them starts."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl import __version__
from exact_ucrl.agents.base import Algorithm, name_of
from exact_ucrl.compiled.cache import PACKAGE, package_of
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.load import load_mdp
from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.experiments import folder
from exact_ucrl.running.job import AGENT_DEFAULTS, AgentLike, Job, Options, label_of, new_job
from exact_ucrl.running.learn import belief_bytes
from exact_ucrl.running.results import recorded_times
from exact_ucrl.running.simulator import new_simulator

Model = MDP | str | os.PathLike[str]
Models = Model | Iterable[Model] | Mapping[Any, Model]
Agents = AgentLike | Iterable[AgentLike] | Mapping[Any, AgentLike]


@dataclass(frozen=True, eq=False)
class Design:
    """Each job is run with each seed. `settings["series"]` has an entry for each job."""

    jobs: list[Job]
    seeds: list[int]
    record: ArrayLike | None  # as for `learn`
    settings: dict[str, Any]

    @property
    def digest(self) -> str:
        """Of what was asked for. A model is known by its numbers, not by its name."""
        shared = [self.settings[name] for name in folder.SHARED]
        series = [folder.key_of(entry) for entry in self.settings["series"]]
        return hashlib.sha256(json.dumps([shared, series, self.seeds]).encode()).hexdigest()

    @property
    def has_users_code(self) -> bool:
        return not all(entry["built_in"] for entry in self.settings["series"])


def new_design(
    models: Models,
    agents: Agents,
    seeds: int | Iterable[int],
    scale: ArrayLike,
    record: ArrayLike | None,
    options: Options,
) -> Design:
    mdps = {
        label: model if isinstance(model, MDP) else load_mdp(model)
        for label, model in _labelled(models, str, "models").items()
    }
    by_label, every_seed = _labelled(agents, label_of, "agents"), _seeds(seeds, options.seed)
    scales = list(dict.fromkeys(map(validation.radius_scale, np.ravel(scale))))
    if not scales:
        raise InputError("scale is an empty list")

    jobs, entries, sizes = [], [], []
    for model, mdp in mdps.items():
        size = {"states": mdp.states, "actions": mdp.actions, "horizon": mdp.horizon}
        sizes.append({"label": model, **size, "sha256": _model_digest(mdp)})
        for label, agent in by_label.items():
            algorithm = new_job(mdp, agent, options).algorithm
            scalable = algorithm is not None and algorithm.scalable
            for each in scales if scalable else [1.0]:
                jobs.append(new_job(mdp, agent, replace(options, scale=each)))
                entries.append(
                    {
                        "model": model,
                        "model_sha256": sizes[-1]["sha256"],
                        "agent": f"{label} ×{each:g}" if scalable and len(scales) > 1 else label,
                        "unscaled": label,
                        "scale": each,
                        "note": algorithm.note if algorithm else "",
                        "algorithm": repr(algorithm) if algorithm else None,
                        "built_in": algorithm is not None and _is_built_in(algorithm),
                    }
                )

    points = len(recorded_times(jobs[0].length, record, 600))
    one_seed = sum(8000 + 600 * points + belief_bytes(job) for job in jobs)
    runs = len(jobs) * len(every_seed)
    validation.require_memory(one_seed * len(every_seed), f"the results of {runs:,} runs")

    shared = vars(options) | {"library": __version__, "record": record}
    shared |= {name: default for name, default in AGENT_DEFAULTS.items() if shared[name] is None}
    settings = folder.settings_of(shared, sizes, entries, every_seed)
    return Design(jobs, every_seed, record, json.loads(json.dumps(settings, default=_for_json)))


def _labelled(given: Any, label_of: Callable[[Any], str], what: str) -> dict[str, Any]:
    """One thing, a list or a dict, as a dict by label."""
    if isinstance(given, Mapping):
        found = {str(label): each for label, each in given.items()}
    else:
        found = {}
        several = isinstance(given, Iterable) and not isinstance(given, str)
        for each in given if several else [given]:
            if isinstance(each, str) and each in found:
                continue
            label, copies = label_of(each), 1
            while label in found:
                label, copies = f"{label_of(each)} #{copies + 1}", copies + 1
            found[label] = each
    if not found:
        raise InputError(f"there are no {what} to compare")
    return found


def _seeds(seeds: int | Iterable[int], first: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(first, first + validation.whole(seeds, "seeds", 1, 10**6)))
    listed = list(dict.fromkeys(validation.whole(seed, "a seed", 0) for seed in seeds))
    if first or not listed:
        raise InputError("give either a list of one or more seeds, or their number and the first")
    return listed


def _model_digest(mdp: MDP) -> str:
    digest = hashlib.sha256(repr((mdp.horizon, mdp.reward_range, mdp.staged)).encode())
    simulator = new_simulator(mdp)
    rows = simulator.starts, simulator.successors, simulator.probabilities
    for array in (*rows, mdp.rewards, mdp.available, mdp.known):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _is_built_in(algorithm: Algorithm) -> bool:
    """Whether it holds no code of a user's, so that its repr says all that it does."""
    options = [getattr(algorithm, option.name) for option in fields(algorithm)]
    return all(
        package_of(code) == PACKAGE and hasattr(code, "__qualname__")
        for code in [type(algorithm), *filter(callable, options)]
    )


def _for_json(thing: object) -> object:
    return name_of(thing) if callable(thing) else np.asarray(thing).tolist()
