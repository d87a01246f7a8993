"""Name a wrong implementation: find the known mistakes and conventions that give its answers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from exact_ucrl.auditing.common import Call
from exact_ucrl.auditing.functions.confidence import SHAPES
from exact_ucrl.auditing.functions.task import Answered, Answers, Change, Expected, Mistakes, Task
from exact_ucrl.core.errors import InputError, SolverError

SAMPLE = 30  # of the wrong answers, and as many of the right ones
OBSERVED = "mass is kept on the observed successors"
STEPS_TO_GO = "the answer is indexed by the steps to go, H − h; reverse its first axis"

Backup = Callable[[Call, np.ndarray, int], np.ndarray]  # q, from the next values and H − h
Bonus = Callable[[Call, np.ndarray], np.ndarray]  # from the next values


def diagnose(task: Task, answered: list[Answered]) -> tuple[str, ...]:
    """The mistakes that give the very values received, on a sample of the wrong and right ones."""
    wrong = _sample([one for one in answered if one.wrong])
    coarse = replace(task, precision="float32")

    def fits(answers: Answers, one: Answered, reverse: bool = False) -> bool:
        try:
            values = np.asarray(answers(one.call), float)
        except (InputError, SolverError):
            return False
        received = one.values[::-1] if reverse else one.values
        return not coarse.misses(one.call, Expected(values), received).any()

    right = changed(task, dict)
    # A fault in a policy or a distribution can leave the values right: they then explain nothing.
    if all(fits(right, one) for one in wrong):
        return ()
    if convention := task.convention([one.values for one in answered]):
        return (convention,)
    sample = wrong + _sample([one for one in answered if not one.wrong])
    known = list(task.mistakes())
    if all(one.values.ndim == 2 for one in sample):
        for answers in (right, *dict(known).values()):
            if all(fits(answers, one, reverse=True) for one in sample):
                return (STEPS_TO_GO,)
    return tuple(text for text, answers in known if all(fits(answers, one) for one in sample))


def _sample(answered: list[Answered]) -> list[Answered]:
    # A wrong formula overflows in its own way at a huge radius.
    usable = [one for one in answered if np.max(one.call.get("radius", 0)) <= 1e6]
    return usable[:: 1 + len(usable) // SAMPLE]


def changed(task: Task, change: Change, **options: Any) -> Answers:
    """The right answers to a changed call, under other options."""
    return lambda call: replace(task, **options).expect(call | change(call)).value


def of_the_radius(task: Task) -> Mistakes:
    def scaled(factor: float) -> Answers:
        return changed(task, lambda call: {"radius": factor * np.minimum(call["radius"], 1e9)})

    if "radius" in task.arguments:
        yield "the radius is halved", scaled(0.5)
        yield "the radius is doubled, as when the argument is read as half the distance", scaled(2)
        yield "the radius is ignored: these are the values of the estimate itself", scaled(0)


def of_the_set(task: Task) -> Mistakes:
    """The answers of right code for another set, or the other sense."""
    yield from of_the_radius(task)
    name, instead = task.confidence.name, partial(changed, task)
    other = "min" if task.sense == "max" else "max"
    turned = f"the code is {other}imising over the set (--sense {other})"
    yield turned, instead(dict, sense=other)
    if name in ("l1", "support"):
        observed = partial(instead, _observed_support, confidence=SHAPES["support"])
        yield f"{OBSERVED}, as robust-MDP libraries do", observed()
        yield f"{turned}, and {OBSERVED}", observed(sense=other)
    if name == "support":
        yield "the support is ignored", instead(dict, confidence=SHAPES["l1"])
    if name == "box":
        first = instead(lambda call: {"radius": call["radius"][..., 0]}, confidence=SHAPES["l1"])
        yield "the first interval's half-width is taken as an L1 radius", first
    if name == "interval":
        yield "the lower bounds are ignored", instead(lambda call: {"lower": 0 * call["lower"]})
        yield "the upper bounds are ignored", instead(lambda call: {"upper": 1 + 0 * call["upper"]})
    if name == "kl":
        pinsker = instead(
            lambda call: {"radius": np.sqrt(2 * call["radius"])}, confidence=SHAPES["l1"]
        )
        yield "this is the L1 ball of Pinsker's inequality, which is larger", pinsker


def _observed_support(call: Call) -> Call:
    return {"support": call["estimate"] > 0}


def l1_formulas(sign: int) -> Iterator[tuple[str, Backup]]:
    """Closed forms that are taken for the step over the L1 ball."""

    def room(call: Call, values: np.ndarray) -> np.ndarray:
        return 1 - call["estimate"][..., (sign * values).argmax()]

    def backup(bonus: Bonus, call: Call, values: np.ndarray, left: int) -> np.ndarray:
        return call.get("rewards", 0) + call["estimate"] @ values + sign * bonus(call, values)

    formulas: dict[str, Bonus] = {
        "the simplex is ignored: this is p̂·v ± (β/2)·span(v), as if masses could be negative": (
            lambda call, values: call["radius"] / 2 * np.ptp(values)
        ),
        "the simplex is ignored, but for a cap of 2 on the radius": (
            lambda call, values: np.minimum(call["radius"], 2) / 2 * np.ptp(values)
        ),
        "the simplex is ignored at the worst state, which gives more mass than it has": (
            lambda call, values: np.minimum(call["radius"] / 2, room(call, values)) * np.ptp(values)
        ),
        "the simplex is ignored: this is Hölder's bound p̂·v ± β·max|v|": (
            lambda call, values: call["radius"] * np.abs(values).max()
        ),
    }
    for text, bonus in formulas.items():
        yield text, partial(backup, bonus)
