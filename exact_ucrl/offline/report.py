"""What `plan` prints, as text and as JSON, and the CSV file that it writes."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from exact_ucrl.core.files import whole_file
from exact_ucrl.formats.tables.text import Label, quoted, spreadsheet_text
from exact_ucrl.offline.bounds import LogPlan
from exact_ucrl.offline.display import down, main_states, not_given_in, several, up
from exact_ucrl.offline.policy import PolicyBounds
from exact_ucrl.offline.task import Task
from exact_ucrl.output.text import say, table

FORMAT_VERSION = 1
_STATES_SHOWN = 12
Policies = Mapping[str, PolicyBounds]
Unknown = Mapping[str, Sequence[Label]]  # by policy, the labels that the log does not show


def _start(task: Task) -> str:
    states = np.flatnonzero(task.start)
    where = f"state {task.log.state_labels[states[0]]}"
    if len(states) > 1:
        where = f"spread over {len(states):,} states"
    if task.start_given:
        return f"{where}, as given"
    if task.log.episodes is None:
        return f"{where}, where the rows seem to begin"
    return (
        f"{where} in the log's {several(task.log.episodes, 'episode')}; "
        "each row after an end is a start, and the bounds allow for others (--start fixes it)"
    )


def _rewards(plan: LogPlan) -> str:
    if plan.rewards.source == "log":
        return "estimated from the log"
    if plan.rewards.source == "none":
        return "unknown, since the log has none (--rewards, or --column reward=NAME)"
    missing = np.count_nonzero(np.isnan(plan.log.given_rewards) & plan.log.learned)
    if missing:
        return f"as given; anywhere in the range for {missing:,} pairs left out"
    return "as given"


def assumptions(plan: LogPlan) -> dict[str, str]:
    """What the bounds rest on, in words."""
    low, high = plan.task.reward_range
    why = "as given" if plan.task.range_given else "the least that holds [0, 1] and all those seen"
    return {
        **plan.log.assumptions,
        "reward range": f"[{low:g}, {high:g}], {why}",
        "rewards": _rewards(plan),
        "start": _start(plan.task),
        "rows": "they are of one Markov process, and none is a copy of another",
        "selection": (
            "no row was kept or dropped for its outcome or for what came after it. So the first "
            "row was chosen without looking ahead, drop_duplicates() was not used, and unfinished "
            "episodes were kept with the finished ones"
        ),
    }


def _comparisons(policies: Policies) -> list[dict[str, Any]]:
    """The intervals of the given policies hold together, so their differences do."""
    found = []
    for (one, first), (other, second) in itertools.combinations(policies.items(), 2):
        low, high = first.lower - second.upper, first.upper - second.lower
        better = one if low > 0 else other if high < 0 else None
        found.append({"policies": [one, other], "difference": [low, high], "better": better})
    return found


def _compare(plan: LogPlan, comparison: dict[str, Any]) -> str:
    (one, other), (low, high) = comparison["policies"], comparison["difference"]
    if comparison["better"] is None:
        return f"The log does not show whether {one} or {other} is better: their intervals overlap."
    if comparison["better"] == other:
        one, other, low = other, one, -high
    sure = f"with probability {1 - plan.delta:.12g}" if plan.guaranteed else "with no guarantee"
    return f"{one} is better than {other} by at least {down(low)}, {sure}."


def _show_policies(plan: LogPlan, policies: Policies, unknown: Unknown) -> None:
    rows = [("the best one (v*)", *plan.optimal)]
    rows += [(name, bounds.lower, bounds.upper) for name, bounds in policies.items()]
    if plan.logged_return:
        rows.append(("the one that wrote the log, from its starts", *plan.logged_return))
    cells = [(name, down(low), up(high)) for name, low, high in rows]
    cells.append(("the pessimistic one, which --csv writes", down(plan.lower), ""))
    table(("policy", "earns at least", "at most"), cells)
    if plan.guaranteed:
        say(f"Each line holds by itself with probability {1 - plan.delta:.12g}.")
    for name, bounds in policies.items():
        if bounds.open_states:
            say(f"{name} {not_given_in(bounds.open_states)}.")
        if labels := unknown[name]:
            some = ", ".join(map(quoted, labels[:5])) + (", …" if len(labels) > 5 else "")
            say(f"{name} has {several(len(labels), 'label')} that the log does not show: {some}.")
    for comparison in _comparisons(policies):
        say(_compare(plan, comparison))
    if policies and not any(bounds.independent for bounds in policies.values()):
        say("If no --policy was chosen with the help of this log, --independent narrows its line.")
    if plan.time_limit is not None and (best := plan.ucrl):
        say(
            f"UCRL's optimistic value on the L1 set is between {down(best.lower)} and "
            f"{up(best.upper)}, and UCBVI's is {plan.ucbvi:.6g}."
        )


def _costliest(plan: LogPlan, count: int, optimal: bool) -> list[dict[str, Any]]:
    log = plan.log
    return [
        {
            "state": log.state_labels[s],
            "action": log.action_labels[a],
            "visits": int(log.visits[s, a]),
            "cost": float((plan.optimal_costs if optimal else plan.costs)[s, a]),
        }
        for s, a in plan.costliest(count, optimal)
    ]


def show_plan(plan: LogPlan, top: int, policies: Policies, unknown: Unknown) -> None:
    log = plan.log
    meaning, interval, *standing = plan.summary()
    episodes = f" in {several(log.episodes, 'episode')}" if log.episodes else ""
    say(
        f"{several(log.rows, 'row')}{episodes}, with {several(log.states_seen, 'state')} and "
        f"{several(log.actions_seen, 'action')}.",
        meaning,
        "",
    )
    say(interval, style="bold")
    say("", *standing, "")
    _show_policies(plan, policies, unknown)
    assumed = assumptions(plan)
    if plan.logged_return:
        assumed["logged policy"] = "the same in every episode; only its own line needs this"
    if any(bounds.independent for bounds in policies.values()):
        assumed["--policy"] = "each was fixed before this log was seen"
    say("", "Assumed:", *(f"  {name}: {text}" for name, text in assumed.items()))

    say("", "From the main states (--csv gives every step and state):")
    (low, high), safe = plan.optimal_values, plan.pessimistic
    table(
        ("state", "v* at least", "at most", "pessimistic action", "it earns at least"),
        [
            (
                log.state_labels[s],
                down(low[0, s]),
                up(high[0, s]),
                log.action_labels[safe.policy[0, s]],
                down(safe.values[0, s]),
            )
            for s in main_states(plan.task, _STATES_SHOWN)
        ],
    )
    if costliest := _costliest(plan, top, optimal=True):
        say("", "The pairs that widen the interval on v* most:")
        table(
            ("state", "action", "visits", "width added"),
            [(p["state"], p["action"], f"{p['visits']:,}", f"{p['cost']:.4g}") for p in costliest],
            left=2,
        )


def _document(plan: LogPlan, top: int, policies: Policies, unknown: Unknown) -> dict[str, Any]:
    """Everything, for JSON. A policy is a list by step of lists by state, of action labels."""
    log, ucrl = plan.log, plan.ucrl
    actions = np.array(log.action_labels, object)
    starts = np.flatnonzero(plan.start).tolist()
    given = ("lower", "upper", "independent", "open_states")
    return {
        "format_version": FORMAT_VERSION,
        "optimal": plan.optimal,
        "lower": plan.lower,
        "upper": plan.upper,
        "logged_return": plan.logged_return,
        "policies": [
            {
                "name": name,
                "unknown_labels": unknown[name],
                **{key: getattr(bounds, key) for key in given},
            }
            for name, bounds in policies.items()
        ],
        "comparisons": _comparisons(policies),
        "guaranteed": plan.guaranteed,
        "doubts": plan.doubts,
        "notes": log.notes,
        "vacuous": plan.vacuous,
        "trivial": plan.trivial,
        "share_of_trivial": plan.share,
        "ucrl": ucrl and {"lower": ucrl.lower, "upper": ucrl.upper, "closed": ucrl.closed},
        "extended": float(plan.start @ plan.optimistic.values[0]),
        "ucbvi": plan.ucbvi,
        "horizon": plan.horizon,
        "delta": plan.delta,
        "set": plan.preset.name,
        "reward_range": plan.task.reward_range,
        "assumptions": assumptions(plan),
        "log": {
            "rows": log.rows,
            "states": log.states_seen,
            "actions": log.actions_seen,
            "pairs": log.pairs_seen,
            "episodes": log.episodes,
        },
        "informative": {
            "pairs": plan.informative_pairs,
            "share": plan.informative_pairs / plan.pairs,
            "visits_needed": plan.informative_visits,
            "visits_for_a_tenth": plan.tenth_visits,
        },
        "costliest": _costliest(plan, top, optimal=False),
        "optimal_costliest": _costliest(plan, top, optimal=True),
        "start": [{"state": log.state_labels[s], "probability": plan.start[s]} for s in starts],
        "states": log.state_labels,
        "actions": log.action_labels,
        "optimal_values": [end[0] for end in plan.optimal_values],
        **{
            name: {"values": side.values[0], "policy": actions[side.policy]}
            for name, side in (("pessimistic", plan.pessimistic), ("optimistic", plan.optimistic))
        },
    }


def print_plan_json(plan: LogPlan, top: int, policies: Policies, unknown: Unknown) -> None:
    """On one line: indenting two policies of H·S entries takes longer than planning them."""
    document = _document(plan, top, policies, unknown)
    print(json.dumps(document, default=lambda array: array.tolist(), allow_nan=False))


def write_plan_csv(plan: LogPlan, path: Path) -> None:
    frame = plan.to_frame()
    frame.insert(6, "format_version", FORMAT_VERSION)
    for name in ("state", "pessimistic_action", "optimistic_action"):
        frame[name] = frame[name].astype("category").map(spreadsheet_text)
    with whole_file(path) as draft:
        frame.to_csv(draft, index=False, lineterminator="\r\n")
