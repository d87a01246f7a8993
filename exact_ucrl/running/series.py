"""The runs of one agent on one model, in the form in which they are stored, tabled and plotted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pandas import DataFrame

# One run, as stored: its curves by name, and other arrays.
Outcome = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """`series["regret"]`, and likewise any other stored array, has one row for each of `seeds`."""

    model: str
    agent: str
    seeds: list[int]
    outcomes: list[Outcome]
    note: str = ""
    scale: float = 1.0
    unscaled: str = ""  # the agent's label without its scale
    states: int = 0
    horizon: int = 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.stack([outcome[name] for outcome in self.outcomes])

    def __contains__(self, name: str) -> bool:
        return all(name in outcome for outcome in self.outcomes)

    def __repr__(self) -> str:
        return f"Series({self.model!r}, {self.agent!r}, seeds={len(self.seeds)})"

    @property
    def title(self) -> str:
        """The label for a table or legend, which never hides a scale."""
        title = self.agent
        if self.scale != 1 and self.unscaled in ("", self.agent):
            title += f" ×{self.scale:g}"
        return f"{title} ({self.note})" if self.note else title

    @property
    def unit(self) -> str:
        return str(self.outcomes[0]["unit"])

    @property
    def times(self) -> NDArray[Any]:
        return self.outcomes[0]["times"]

    @property
    def bounds(self) -> list[str]:
        names = (name for name in self.outcomes[0] if name.startswith("bound_"))
        return [name.removeprefix("bound_") for name in names]

    def mean_and_error(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """A curve's mean over the seeds, and its standard error, which is NaN for one seed."""
        return mean_and_error(self[name])

    def summary(self) -> dict[str, Any]:
        """The ends of the curves."""
        regret = self["regret"][:, -1]
        bounds = {
            name: {
                "value": self[f"bound_{name}"][:, -1].mean(),
                "probability": self[f"probability_{name}"][0],
                "vacuous": self[f"vacuous_{name}"][:, -1].all(),
                "seeds_above": np.sum(regret > self[f"bound_{name}"][:, -1]),
            }
            for name in self.bounds
        }
        return {
            "model": self.model,
            "agent": self.agent,
            "note": self.note,
            "scale": self.scale,
            "seeds": self.seeds,
            "regret": regret,
            "worst_regret": self["worst_regret"][:, -1],
            "guaranteed": self["guaranteed"][0],
            "bounds": bounds,
            "expected_regret": self._if_kept("expected_regret", lambda curves: curves[:, -1]),
            "evaluation": self._if_kept("evaluation", lambda e: "gaps" if "gaps" in e else "exact"),
            "not_optimistic": self._if_kept("not_optimistic", np.asarray),
            "seeds_uncovered": self._if_kept("uncovered", lambda sums: np.sum(sums[:, -1] > 0)),
            "largest_bracket": self._if_kept("largest_bracket", np.max),
            "regret_by_pair": self._if_kept("regret_by_pair", lambda tables: tables.mean(axis=0)),
        }

    def _if_kept(self, name: str, summarise: Callable[[NDArray[Any]], object]) -> object:
        return summarise(self[name]) if name in self else None


def mean_and_error(runs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if len(runs) == 1:
        return runs[0], np.full(runs.shape[1:], np.nan)
    return runs.mean(axis=0), runs.std(axis=0, ddof=1) / math.sqrt(len(runs))


def _curve_names(all_series: Sequence[Series]) -> list[str]:
    """Every curve that some series has, but the times."""
    first = (series.outcomes[0] for series in all_series)
    names = (name for outcome in first for name, array in outcome.items() if array.ndim == 1)
    others = "times", "beliefs_", "labels_"
    return [name for name in dict.fromkeys(names) if not name.startswith(others)]


def frame(all_series: Sequence[Series]) -> "DataFrame":
    """One line for each model, agent, seed and time. A cell is NaN where it does not apply."""
    import pandas as pd

    names, parts = _curve_names(all_series), []
    for series in all_series:
        columns: dict[str, Any] = {"model": series.model, "agent": series.agent}
        columns |= {"seed": np.repeat(series.seeds, len(series.times))}
        columns |= {name: series[name].ravel() for name in ("times", *names) if name in series}
        parts.append(pd.DataFrame(columns | {"scale": series.scale}))
    order = ["model", "agent", "seed", "times", *names, "scale"]
    table = pd.concat(parts, ignore_index=True)[order]
    return table.rename(columns={"times": all_series[0].unit})
