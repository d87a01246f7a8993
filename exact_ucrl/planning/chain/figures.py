"""Pictures of the chain."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from exact_ucrl.output.figures import literal, new_figure
from exact_ucrl.planning.chain import Chain
from exact_ucrl.planning.chain.sweep import Sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = ["v*", "UCRL", "extended", "UCBVI"]
_STYLES = ["k:.", "C0o-", "C1x--", "C2s-"]


def _values(chain: Chain) -> list[float]:
    return [
        np.nan if chain.optimal is None else chain.optimal,
        chain.ucrl.lower,
        chain.extended,
        chain.ucbvi,
    ]


def draw_chain(chain: Chain) -> "Figure":
    """The values of one chain. A line on UCRL's bar reaches to the upper end of its bracket."""
    drawing, first = new_figure(6, 2.4), int(chain.optimal is None)
    axes = drawing.subplots()
    bars = axes.barh(_NAMES[first:], _values(chain)[first:], color=["C7", "C0", "C1", "C2"][first:])
    axes.hlines("UCRL", chain.ucrl.lower, chain.ucrl.upper, color="k")
    axes.bar_label(bars, fmt="%.7g", padding=3)
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.set(xlabel="value at the start", title=f"The chain: {chain.status}")
    return drawing


def draw_sweep(sweep: Sweep, chains: Sequence[Chain]) -> "Figure":
    """The four values against the sample size, and the gaps between them."""
    if len(chains) == 1:
        drawing = draw_chain(chains[0])
        drawing.axes[0].set_title(
            literal(f"{sweep.name}, H={sweep.mdp.horizon}: {chains[0].status}")
        )
        return drawing
    order = np.argsort(np.array(sweep.samples))
    sizes, chains = [sweep.samples[at] for at in order], [chains[at] for at in order]
    curves = np.array([_values(chain) for chain in chains], float).T
    drawing = new_figure(9, 3.4)
    values, gaps = drawing.subplots(1, 2)
    for curve, style, name in zip(curves, _STYLES, _NAMES, strict=True):
        values.plot(sizes, curve, style, label=name)
    for at, style in enumerate(_STYLES[1:]):
        strict = [chain.links[at].relation == "strict" for chain in chains]
        gap = np.where(strict, curves[at + 1] - curves[at], np.nan)
        gaps.plot(sizes, gap, style, label=f"{_NAMES[at + 1]} − {_NAMES[at]}")
        if any(strict):
            gaps.set_yscale("log")
    values.fill_between(sizes, curves[1], [c.ucrl.upper for c in chains], color="C0", alpha=0.2)
    values.set_title(literal(f"{sweep.name}, H={sweep.mdp.horizon}"))
    values.set_ylabel("value at the start")
    gaps.set_title("gap of each link, where it is strict")
    for axes in (values, gaps):
        axes.set(xscale="log" if sizes[0] else "symlog", xlabel="samples a pair")
        axes.legend()
    return drawing
