"""The options with which `verify` and `check` name their problems, and those problems."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from exact_ucrl.cli import inputs
from exact_ucrl.cli.common import Delta, Horizon, Outcome, Seed
from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.planning.chain.sweep import Sweep

Model = Annotated[
    str | None,
    typer.Argument(
        metavar="[MODEL]", help="A built-in name such as riverswim:12, gym:NAME, or a model file."
    ),
]
Samples = Annotated[
    list[float] | None,
    typer.Option(
        "--samples",
        metavar="N",
        help="Draws from each pair; may be repeated. [default: five sizes]",
    ),
]
Log = Annotated[
    Path | None,
    typer.Option(
        "--log", metavar="FILE", help="Logged transitions, in place of samples. Needs no MODEL."
    ),
]
Start = Annotated[
    str | None,
    typer.Option("--start", metavar="STATE", help="The start state. [default: the model's]"),
]

_STRICT_EXAMPLE = "fork", [300]


def _refuse(options: object, names: Sequence[str], need: str) -> None:
    """Name the first of some options that was given, though it has no use here."""
    for name in names:
        if getattr(options, name) != getattr(type(options), name):
            raise InputError(f"--{name.replace('_', '-')} {need}")


@dataclass(frozen=True)
class ProblemOptions:
    """The options as the command got them."""

    model: Model = None
    samples: Samples = None
    log: Log = None
    horizon: Horizon = None
    delta: Delta = 0.05
    seed: Seed = 0
    start: Start = None
    outcome: Outcome = None
    action_first: inputs.ActionFirst = False
    reward_structure: inputs.RewardStructure = None
    column: inputs.Columns = None
    states: inputs.States = None
    actions: inputs.Actions = None
    available: inputs.Available = None
    reward_range: inputs.RewardRange = None
    rewards: inputs.Rewards = None
    reading: inputs.Reading = inputs.Reading()  # noqa: RUF009, for it is frozen

    def files(self) -> list[Any]:
        """Every file that may be read."""
        from exact_ucrl.formats.models.load import model_files

        return [*model_files(self.model), self.log, self.rewards, self.available]

    def _named(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def sweeps(self, for_proofs: bool = False) -> list["Sweep"]:
        """The problems. With `for_proofs`, one too large for a certificate is refused early."""
        from exact_ucrl.core import validation
        from exact_ucrl.formats.models.load import load_mdp
        from exact_ucrl.planning.chain.sweep import Sweep, sampled, set_from_counts

        delta = validation.failure_probability(self.delta)
        seed = validation.whole(self.seed, "seed", 0)
        sizes = [
            validation.whole(n, "samples", 0, validation.MAX_COUNT) for n in self.samples or ()
        ]
        columns = inputs.column_names(self.column)
        reading = asdict(self.reading)
        if self.log is None:
            _refuse(self.reading, list(reading), "needs a --log")
        elif sizes:
            raise InputError("--log takes the place of --samples; give one of them")
        elif self.model is None:
            _refuse(self, ("outcome", "action_first", "reward_structure"), "needs a MODEL")
            return [self._log_alone(self.log, columns, reading)]
        _refuse(self, ("states", "actions", "available", "reward_range"), "is for --log alone")

        name = "riverswim" if self.model is None else self.model
        options = self._named("start", "outcome", "action_first", "reward_structure", "rewards")
        mdp = load_mdp(name, self.horizon, columns=None if self.log else columns, **options)
        if for_proofs:
            from exact_ucrl.certificates.sweeps import require_small

            require_small(mdp, max(1, len(sizes)))
        if self.log is not None:
            from exact_ucrl.formats.logs.model_logs import model_counts

            counts = model_counts(mdp, self.log, columns, **reading)
            confidence = set_from_counts(mdp, counts, delta)
            return [Sweep(name, mdp, True, mdp.initial, delta, seed, [None], [confidence])]
        sweeps = [sampled(name, mdp, sizes, delta, seed)]
        if (self.model, self.horizon, self.start, sizes) == (None, None, None, []):
            name, sizes = _STRICT_EXAMPLE
            sweeps.append(sampled(name, load_mdp(name), sizes, delta, seed))
        return sweeps

    def _log_alone(self, log: Path, columns: dict[str, str], reading: dict[str, Any]) -> "Sweep":
        from exact_ucrl.formats.logs.load import load_counts
        from exact_ucrl.models.environments import DEFAULT_HORIZON
        from exact_ucrl.offline.bounds import estimated_model
        from exact_ucrl.planning.chain.sweep import Sweep, set_from_counts

        options = self._named("states", "actions", "available", "rewards")
        counted = load_counts(log, columns=columns, **options, **reading)
        horizon = DEFAULT_HORIZON if self.horizon is None else self.horizon
        mdp, delta = estimated_model(counted, horizon, self.delta, self.reward_range)
        start = mdp.initial if self.start is None else mdp.state_named(self.start)
        sets = [set_from_counts(mdp, counted.counts, delta)]
        # The chain is about the set as read, so the numbers of states and actions may stay open.
        asked = [text for name, text in counted.doubts.items() if name not in ("states", "actions")]
        notes = [*counted.notes, *asked]
        return Sweep(str(log), mdp, False, start, delta, self.seed, [None], sets, notes)
