"""The chain as text, as JSON and as a table."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from exact_ucrl.models.mdp import MDP
from exact_ucrl.output.text import say, table
from exact_ucrl.planning.chain import Chain
from exact_ucrl.planning.chain.links import STAGED
from exact_ucrl.planning.chain.methods import Comparison
from exact_ucrl.planning.chain.sweep import Sweep
from exact_ucrl.planning.chain.verdicts import Check, Link, Place, overall

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 1
Results = Sequence[tuple[Sweep, Sequence[Chain]]]

_SIGNS = {"strict": "<", "equal": "=", "undecided": "≤"}
_MEANINGS = {
    "<": "strictly below",
    "=": "equal to within {tolerance:.2g}",
    "≤": "not above, and not shown to be strict or equal",
    ">": "strictly above",
    "?": "order not shown",
    "!": "violated",
}
_IN_WORDS = {
    "extended ≤ UCBVI": "extended ≤ UCBVI at every step, state and action",
    "step is feasible": "each greedy step stays inside its ball",
    "step meets its dual bound": "each greedy step meets its dual bound, so is optimal",
    "plan follows the recursion": "the plan is made of those steps",
    "bonus-holder": "a step's gain is at most Hölder's bound",
    "bonus-radius": "Hölder's bound is at most UCBVI's bonus",
    "LP = greedy": "the LP gives the greedy q",
    "exact = greedy": "exact arithmetic gives the greedy q",
    "occupancy LP = greedy": "one LP over all steps gives the greedy value",
}


def status(results: Results) -> str:
    chains = [chain for _, chains in results for chain in chains]
    return overall(check for chain in chains for check in (*chain.links, *chain.checks))


def _labelled(mdp: MDP | None, where: Place) -> dict[str, Any]:
    step, state, action = where
    if mdp is None:
        return {"step": step, "state": state, "action": action}
    return {"step": step, "state": mdp.state_labels[state], "action": mdp.action_labels[action]}


def _check_document(mdp: MDP, check: Check) -> dict[str, Any]:
    return {**asdict(check), "where": check.where and _labelled(mdp, check.where)}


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
        "extended": {"greedy": chain.extended, "lp": chain.lp.value, "exact": chain.exact.value},
        "ucbvi": chain.ucbvi,
        "holds": chain.holds,
        "status": chain.status,
        "tolerance": chain.tolerance,
        "rows": chain.lp.rows,
        "rows_checked": {
            "dual_bound": chain.lp.rows,
            "lp": chain.lp.rows_checked,
            "exact": chain.exact.rows_checked,
        },
        "lp_fallbacks": chain.lp.fallbacks,
        "links": [_check_document(mdp, link) for link in chain.links],
        "checks": [_check_document(mdp, check) for check in chain.checks],
        "policy_differences": [
            {**_labelled(mdp, (h, state, ours)), "extended_action": mdp.action_labels[theirs]}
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


def frame(chain: Chain) -> "DataFrame":
    import pandas as pd

    return pd.DataFrame([asdict(check) for check in (*chain.links, *chain.checks)])


def size_label(samples: int | None) -> str:
    if samples is None:
        return "log"
    digits = str(samples)
    return f"1e{len(digits) - 1}" if digits.rstrip("0") == "1" and len(digits) > 5 else digits


def _place(mdp: MDP | None, where: Place) -> str:
    return ", ".join(f"{name} {label}" for name, label in _labelled(mdp, where).items())


def _sign(link: Link) -> str:
    if link.status == "verified":
        return _SIGNS[link.relation]
    if link.status == "not covered" and link.largest_slack < -link.tolerance:
        return ">"
    return "!" if link.status == "violated" else "?"


def _cells(chain: Chain) -> list[str]:
    """The values with the signs between them, in digits enough to show each strict sign."""
    best, signs = chain.ucrl, [_sign(link) for link in chain.links]
    values = [chain.optimal, best.lower, chain.extended, chain.ucbvi][-len(signs) - 1 :]
    for digits in range(7, 18):
        texts = [f"{value:.{digits}g}" for value in values]
        if all(texts[at] != texts[at + 1] for at, sign in enumerate(signs) if sign in "<>"):
            break
    if not best.closed:
        texts[-3] = f"[{texts[-3]}, {best.upper:.{digits}g}]"
    return [cell for pair in zip(texts, [*signs, ""], strict=True) for cell in pair][:-1]


def one_line(chain: Chain) -> str:
    cells = _cells(chain)
    names = ["v*", "UCRL", "extended", "UCBVI"][-len(chain.links) - 1 :]
    cells[::2] = [f"{name} {value}" for name, value in zip(names, cells[::2], strict=True)]
    return " ".join(cells)


def _legend(chains: Sequence[Chain]) -> str:
    used = {_sign(link) for chain in chains for link in chain.links}
    tolerance = max(chain.tolerance for chain in chains)
    meanings = [f"{sign} {words}" for sign, words in _MEANINGS.items() if sign in used]
    return "Signs: " + "; ".join(meanings).format(tolerance=tolerance) + "."


def _remarks(chain: Chain, mdp: MDP | None) -> list[str]:
    remarks = []
    for check in (*chain.links, *chain.checks):
        if check.status != "verified":
            at = f" at {_place(mdp, check.where)}" if check.where else ""
            why = check.reason or f"off by {-check.slack:.3g}"
            remarks.append(f"{check.name}: {check.status}{at}: {why}.")
    if not chain.ucrl.closed:
        remarks.append("the search left UCRL's value between the two ends shown.")
    if chain.lp.fallbacks:
        remarks.append(f"{chain.lp.fallbacks:,} LP rows needed a second solver.")
    if chain.differences:
        h, state, ours, theirs = chain.differences[0]
        more = len(chain.differences) - 1
        remarks.append(
            f"at {_place(mdp, (h, state, ours)).replace(', action', ', UCRL takes action', 1)} "
            f"and the extended plan action {mdp.action_labels[theirs] if mdp else theirs}"
            + (f"; they differ in {more:,} more place{'s' * (more > 1)}." if more else ".")
        )
    return remarks


def _general_remarks(chains: Sequence[Chain]) -> list[str]:
    remarks = []
    if chains[0].links[-2].reason == STAGED:
        remarks.append(f"No search ran: {STAGED}.")
    if chains[0].optimal is None:
        remarks.append("With no true model, v* is unknown and v* ≤ UCRL is not checked.")
    return remarks


def describe(chain: Chain) -> str:
    passed = sum(check.status == "verified" for check in chain.checks)
    lines = [one_line(chain), _legend([chain]), *_general_remarks([chain])]
    lines += [
        remark.replace("at", "At", remark.startswith("at")) for remark in _remarks(chain, None)
    ]
    lp = f"; the LP solver was {chain.solver}" if chain.solver else ""
    lines.append(
        f"Status: {chain.status}. {passed} of {len(chain.checks)} checks of the solvers pass{lp}."
    )
    return "\n".join(lines)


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
    about = f"S={mdp.states}, A={mdp.actions}, H={mdp.horizon}{', staged' * mdp.staged}"
    say(f"{sweep.name}: {about}, δ={sweep.delta:g}, seed {sweep.seed}", "", style="bold")
    unknown = [] if sweep.is_true else ["unknown", ""]
    values = [
        [size, f"{confidence.radius.max():.3g}", *unknown, *_cells(chain), chain.status]
        for size, confidence, chain in zip(sizes, sweep.sets, chains, strict=True)
    ]
    table(["samples", "radius", "v*", "", "UCRL", "", "extended", "", "UCBVI", "chain"], values, 0)
    say(_legend(chains), *_general_remarks(chains), "")
    side_by_side = [
        [size, f"{chain.extended:.12g}", _method_cell(chain.lp), _method_cell(chain.exact)]
        for size, chain in zip(sizes, chains, strict=True)
    ]
    table(["samples", "extended: greedy", f"LP ({chains[0].solver})", "exact"], side_by_side, 0)
    if any(None in (chain.lp.value, chain.exact.value) for chain in chains):
        say(
            f"The dual bound checked all {chains[0].lp.rows:,} rows (pairs × steps), and the LP or "
            "exact arithmetic a sample. --all-rows gives them every row."
        )
    say()
    table(["check", "result", "worst miss", "tolerance"], _check_rows(chains), left=2)
    remarks = [
        f"{'The log' if size == 'log' else f'With {size} samples'}: {remark}"
        for size, chain in zip(sizes, chains, strict=True)
        for remark in _remarks(chain, mdp)
    ]
    remarks += [f"Read as written: {note}" for note in sweep.notes]
    say(*([""] if remarks else []), *remarks, "")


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
