"""What `plan` prints, as text and as JSON."""

import decimal
import itertools
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from exact_ucrl.offline.bounds import LogPlan
from exact_ucrl.offline.policy import PolicyBounds
from exact_ucrl.offline.tables import FORMAT_VERSION, main_states
from exact_ucrl.offline.task import Task
from exact_ucrl.output.text import printable, say, table

_STATES_SHOWN = 12
Policies = Mapping[str, PolicyBounds]


def _rounded(end: float, rounding: str) -> str:
    digits = decimal.Context(6, rounding).create_decimal(repr(float(end)))
    return f"{float(digits) + 0.0:.6g}"


def _down(end: float) -> str:
    """Six digits that are still a lower bound."""
    return _rounded(end, decimal.ROUND_FLOOR)


def _up(end: float) -> str:
    return _rounded(end, decimal.ROUND_CEILING)


def _several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
        f"{where} in the log's {_several(task.log.episodes, 'episode')}; "
        "the bounds allow for starts that it has missed (--start fixes the start)"
    )


def _rewards(plan: LogPlan) -> str:
    if plan.rewards.source == "log":
        return "estimated from the log"
    if plan.rewards.source == "none":
        return "unknown, since the log has none (--rewards, or --column reward=NAME)"
    missing = np.count_nonzero(np.isnan(plan.log.given_rewards) & plan.log.learned)
    return "as given" + f"; anywhere in the range for {missing:,} pairs left out" * bool(missing)


def assumptions(plan: LogPlan) -> dict[str, str]:
    """What the bounds rest on, in words."""
    low, high = plan.task.reward_range
    why = "as given" if plan.task.range_given else "the least that holds [0, 1] and all those seen"
    return {
        **plan.log.assumptions,
        "reward range": f"[{low:g}, {high:g}], {why}",
        "rewards": _rewards(plan),
        "start": _start(plan.task),
        "rows": "they are of one Markov process, and none was dropped for its outcome",
        "order": "rows that follow on were logged in that order, unless they show otherwise",
    }


def _standing(task: Task) -> list[str]:
    """Whether the bounds are a guarantee, and the rows that make them wider."""
    lines = [f"Guaranteed with probability {1 - task.delta:.12g}, under the log's assumptions."]
    if doubts := task.doubts:
        lines = ["This is no guarantee. To get one:", *(f"  {ask}" for ask in doubts.values())]
    if look_alikes := task.log.assumptions.get("labels"):
        lines.append(f"The bounds hold only if the labels are as you meant: {look_alikes}.")
    if task.log.notes:
        lines.append("Some rows can be read in more than one way, and the bounds cover each:")
        lines += [f"  {note}" for note in task.log.notes]
    return lines


def _start_share(plan: LogPlan) -> float:
    """The part of the width that a start known to be the log's would remove."""
    low, high = (plan.start @ end[0] for end in plan.optimal_values)
    return 1 - (high - low) / (plan.optimal[1] - plan.optimal[0])


def _width(plan: LogPlan) -> list[str]:
    low, high = plan.trivial
    lines = [
        f"{'The interval is vacuous: it' if plan.vacuous else 'The interval'} is {plan.share:.1%} "
        f"as wide as [{low:.6g}, {high:.6g}], which needs no data."
    ]
    if plan.rewards.source == "none":
        lines.append("Without rewards, no number of rows narrows it.")
    elif plan.share > 0.1 and _start_share(plan) > 0.3:
        lines.append(
            f"{_start_share(plan):.0%} of its width is there because the start is known only from "
            f"{_several(plan.log.episodes or 0, 'episode')}; --start removes that."
        )
    elif plan.share > 0.1 and (untried := plan.pairs - plan.log.pairs_seen) > 0:
        lines.append(
            f"The log never tries {untried:,} of the {plan.pairs:,} state-action pairs, "
            "and those may be as good or as bad as the range allows."
        )
    return lines


def _headline(plan: LogPlan) -> str:
    return f"{_down(plan.optimal[0])} ≤ v* ≤ {_up(plan.optimal[1])}"


def _meaning_of_optimal(plan: LogPlan) -> str:
    return (
        f"v* is the expected total reward of the best policy over {_several(plan.horizon, 'step')}."
    )


def describe_plan(plan: LogPlan) -> str:
    lines = [_meaning_of_optimal(plan), _headline(plan), *_standing(plan.task), *_width(plan)]
    lines.append(f"The pessimistic policy earns at least {_down(plan.lower)}.")
    return "\n".join(map(printable, lines))


def _open_states(bounds: PolicyBounds) -> str:
    return f"is not given in {_several(bounds.open_states, 'state')}, where it may do anything"


def describe_policy(bounds: PolicyBounds) -> str:
    lines = [
        f"Over {_several(bounds.task.horizon, 'step')}, the policy's expected total reward is "
        f"between {_down(bounds.lower)} and {_up(bounds.upper)}.",
        *_standing(bounds.task),
    ]
    if bounds.independent:
        lines.append("This takes the policy to have been fixed before the log was seen.")
    if bounds.open_states:
        lines.append(f"The policy {_open_states(bounds)}.")
    return "\n".join(map(printable, lines))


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
    return f"{one} is better than {other} by at least {_down(low)}, {sure}."


def _show_policies(plan: LogPlan, policies: Policies) -> None:
    rows = [("the best one (v*)", *plan.optimal)]
    rows += [(name, bounds.lower, bounds.upper) for name, bounds in policies.items()]
    if plan.logged_return:
        rows.append(("the one that wrote the log, from its starts", *plan.logged_return))
    cells = [(name, _down(low), _up(high)) for name, low, high in rows]
    cells.append(("the pessimistic one, which --csv writes", _down(plan.lower), ""))
    table(("policy", "earns at least", "at most"), cells)
    if plan.guaranteed:
        say(f"Each line holds by itself with probability {1 - plan.delta:.12g}.")
    for name, bounds in policies.items():
        if bounds.open_states:
            say(f"{name} {_open_states(bounds)}.")
    for comparison in _comparisons(policies):
        say(_compare(plan, comparison))
    if policies and not any(bounds.independent for bounds in policies.values()):
        say("If no --policy was chosen with the help of this log, --independent narrows its line.")
    if plan.time_limit is not None and (best := plan.ucrl):
        say(
            f"UCRL's optimistic value on the L1 set is between {_down(best.lower)} and "
            f"{_up(best.upper)}, and UCBVI's is {plan.ucbvi:.6g}."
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


def show_plan(plan: LogPlan, top: int, policies: Policies) -> None:
    log = plan.log
    episodes = f" in {_several(log.episodes, 'episode')}" if log.episodes else ""
    say(
        f"{_several(log.rows, 'row')}{episodes}, with {_several(log.states_seen, 'state')} and "
        f"{_several(log.actions_seen, 'action')}.",
        _meaning_of_optimal(plan),
        "",
    )
    say(_headline(plan), style="bold")
    say("", *_standing(plan.task), *_width(plan), "")
    _show_policies(plan, policies)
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
                _down(low[0, s]),
                _up(high[0, s]),
                log.action_labels[safe.policy[0, s]],
                _down(safe.values[0, s]),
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


def _document(plan: LogPlan, top: int, policies: Policies) -> dict[str, Any]:
    """Everything, for JSON. A policy is a list by step of lists by state, of action labels."""
    log = plan.log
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
            {"name": name, **{key: getattr(bounds, key) for key in given}}
            for name, bounds in policies.items()
        ],
        "comparisons": _comparisons(policies),
        "guaranteed": plan.guaranteed,
        "doubts": plan.doubts,
        "notes": log.notes,
        "vacuous": plan.vacuous,
        "trivial": plan.trivial,
        "share_of_trivial": plan.share,
        "ucrl": plan.ucrl
        and {key: getattr(plan.ucrl, key) for key in ("lower", "upper", "closed")},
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


def print_plan_json(plan: LogPlan, top: int, policies: Policies) -> None:
    """On one line: indenting two policies of H·S entries takes longer than planning them."""
    document = _document(plan, top, policies)
    print(json.dumps(document, default=lambda array: array.tolist(), allow_nan=False))
