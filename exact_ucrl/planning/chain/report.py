"""What `verify` shows: its tables, its JSON and its picture."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from exact_ucrl.models.mdp import MDP
from exact_ucrl.output.text import say, table
from exact_ucrl.planning.chain import pictures
from exact_ucrl.planning.chain.methods import Comparison
from exact_ucrl.planning.chain.result import (
    Chain,
    cells_of,
    general_remarks,
    labelled,
    legend,
    remarks,
)
from exact_ucrl.planning.chain.sweep import Sweep
from exact_ucrl.planning.chain.verdicts import Check, overall
from exact_ucrl.sets.step import optimistic_step

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
Results = Sequence[tuple[Sweep, Sequence[Chain]]]

_IN_WORDS = {
    "extended ≤ UCBVI": "extended ≤ UCBVI at every step, state and action",
    "step is feasible": "each greedy step stays inside its ball",
    "step meets its dual bound": "each greedy step meets its dual bound, so is optimal",
    "plan follows the recursion": "the plan is made of those steps",
    "bonus-holder": "a step's gain is at most Hölder's bound",
    "bonus-radius": "Hölder's bound is at most UCBVI's bonus",
    "LP = greedy": "the LP gives the greedy q",
    "exact = greedy": "exact arithmetic gives the greedy q",
    "reference = greedy": "the plain reference gives the greedy q",
    "occupancy LP = greedy": "one LP over all steps gives the greedy value",
}


def status(results: Results) -> str:
    chains = [chain for _, chains in results for chain in chains]
    return overall(check for chain in chains for check in (*chain.links, *chain.checks))


def _check_document(mdp: MDP, check: Check) -> dict[str, Any]:
    return {**asdict(check), "where": check.where and labelled(mdp, check.where)}


def _chain_document(sweep: Sweep, at: int, chain: Chain) -> dict[str, Any]:
    mdp = sweep.mdp
    return {
        "model": sweep.name,
        "states": mdp.states,
        "actions": mdp.actions,
        "horizon": mdp.horizon,
        "staged": sweep.sets[at].staged,
        "samples": sweep.samples[at],
        "radius": sweep.sets[at].radius.max(),
        "covered": chain.covered,
        "optimal": chain.optimal,
        "ucrl": {"lower": chain.ucrl.lower, "upper": chain.ucrl.upper, "closed": chain.ucrl.closed},
        "extended": {
            "greedy": chain.extended,
            "lp": chain.lp.value,
            "exact": chain.exact.value,
            "reference": chain.reference.value,
        },
        "ucbvi": chain.ucbvi,
        "holds": chain.holds,
        "status": chain.status,
        "tolerance": chain.tolerance,
        "rows": chain.lp.rows,
        "rows_checked": {
            "dual_bound": chain.lp.rows,
            "lp": chain.lp.rows_checked,
            "exact": chain.exact.rows_checked,
            "reference": chain.reference.rows_checked,
        },
        "lp_fallbacks": chain.lp.fallbacks,
        "links": [_check_document(mdp, link) for link in chain.links],
        "checks": [_check_document(mdp, check) for check in chain.checks],
        "policy_differences": [
            {**labelled(mdp, (h, state, ours)), "extended_action": mdp.action_labels[theirs]}
            for h, state, ours, theirs in chain.differences
        ],
    }


def document(results: Results) -> dict[str, Any]:
    first, chains = results[0]
    return {
        "version": FORMAT_VERSION,
        "holds": status(results) == "verified",
        "status": status(results),
        "delta": first.delta,
        "seed": first.seed,
        "solver": chains[0].solver,
        "notes": list(first.notes),
        "chains": [
            _chain_document(sweep, at, chain)
            for sweep, chains in results
            for at, chain in enumerate(chains)
        ],
    }


def size_label(samples: int | None) -> str:
    if samples is None:
        return "log"
    digits = str(samples)
    return f"1e{len(digits) - 1}" if digits.rstrip("0") == "1" and len(digits) > 5 else digits


def _methods(chain: Chain) -> list[Comparison]:
    return [chain.lp, chain.exact, chain.reference]


def _method_cell(method: Comparison) -> str:
    if method.value is None:
        return f"{method.rows_checked:,} of {method.rows:,} rows"
    return f"{method.value:.12g}"


def _check_rows(chains: Sequence[Chain]) -> list[list[str]]:
    by_name: dict[str, list[Check]] = {}
    for chain in chains:
        for check in (chain.links[-1], *chain.checks):
            by_name.setdefault(check.name, []).append(check)
    rows = []
    for name, found in by_name.items():
        result = overall(found)
        worst = min((check for check in found if check.status == result), key=lambda c: c.slack)
        miss = ["0", ""] if worst.slack >= 0 else [f"{-worst.slack:.2g}", f"{worst.tolerance:.2g}"]
        rows.append([_IN_WORDS.get(name, name), result, *miss])
    return rows


def _show_sweep(sweep: Sweep, chains: Sequence[Chain]) -> None:
    mdp, sizes = sweep.mdp, [size_label(samples) for samples in sweep.samples]
    about = f"S={mdp.states}, A={mdp.actions}, H={mdp.horizon}"
    if mdp.staged:
        about += ", staged"
    say(f"{sweep.name}: {about}, δ={sweep.delta:g}, seed {sweep.seed}", "", style="bold")
    unknown = [] if sweep.is_true else ["unknown", ""]
    values = [
        [size, f"{confidence.radius.max():.3g}", *unknown, *cells_of(chain), chain.status]
        for size, confidence, chain in zip(sizes, sweep.sets, chains, strict=True)
    ]
    table(["samples", "radius", "v*", "", "UCRL", "", "extended", "", "UCBVI", "chain"], values, 0)
    say(legend(chains), *general_remarks(chains), "")
    side_by_side = [
        [size, f"{chain.extended:.12g}", *map(_method_cell, _methods(chain))]
        for size, chain in zip(sizes, chains, strict=True)
    ]
    header = ["samples", "extended: greedy", f"LP ({chains[0].solver})", "exact", "reference"]
    table(header, side_by_side, 0)
    if any(one.rows_checked < one.rows for chain in chains for one in _methods(chain)):
        say(
            f"The dual bound checked all {chains[0].lp.rows:,} rows (pairs × steps), and another "
            "method a sample. --all-rows gives them every row."
        )
    say()
    table(["check", "result", "worst miss", "tolerance"], _check_rows(chains), left=2)
    lines = [
        f"{'The log' if size == 'log' else f'With {size} samples'}: {remark}"
        for size, chain in zip(sizes, chains, strict=True)
        for remark in remarks(chain, mdp)
    ]
    lines += [f"Read as written: {note}" for note in sweep.notes]
    say(*([""] if lines else []), *lines, "")


def show(results: Results) -> None:
    for sweep, chains in results:
        _show_sweep(sweep, chains)
    holds = "The chain holds." if results[0][0].is_true else "UCRL ≤ extended ≤ UCBVI holds."
    verdicts = {
        "verified": (holds, "green"),
        "violated": ("A check FAILED.", "red"),
        "undecided": ("Undecided. For an open bracket, try a longer --time-limit.", "yellow"),
        "not covered": (
            "Not verified: v* ≤ UCRL needs the true model in the set, and it is not there. "
            "Counts drawn from that model miss it with probability at most δ.",
            "yellow",
        ),
    }
    words, colour = verdicts[status(results)]
    say(words, style=f"bold {colour}")


def draw(sweep: Sweep, chains: Sequence[Chain], kind: str) -> "Figure":
    """The "chain" at every size, the "models" where relaxing gains most, or the last's "step"."""
    title = f"{sweep.name}, H={sweep.mdp.horizon}"
    if kind == "step":
        return optimistic_step(chains[-1].confidence.stage(0), chains[-1].plan.values[1]).plot()
    if kind == "models":
        at = max(range(len(chains)), key=lambda at: chains[at].extended - chains[at].ucrl.lower)
        chain, labels = chains[at], (sweep.mdp.state_labels, sweep.mdp.action_labels)
        problem = chain.confidence, chain.plan, chain.ucrl, chain.start
        return pictures.draw_models(*problem, labels=labels, title=sweep.problem_name(at))
    if len(chains) == 1:
        [chain] = chains
        return pictures.draw_values(chain.values, chain.ucrl.upper, f"{title}: {chain.status}")
    sizes = [size or 0 for size in sweep.samples]
    strict = [[link.relation == "strict" for link in chain.links] for chain in chains]
    values = [[*chain.values, chain.ucrl.upper] for chain in chains]
    return pictures.draw_sweep(sizes, values, strict, title)
