"""One class for each kind of function that can be audited."""

from numbers import Real

from exact_ucrl.auditing.functions.confidence import find_confidence
from exact_ucrl.auditing.functions.targets.horizon import UCBVI, Extended
from exact_ucrl.auditing.functions.targets.iterations import Discounted, Gain
from exact_ucrl.auditing.functions.targets.radius import Radius
from exact_ucrl.auditing.functions.targets.step import Batch, Step
from exact_ucrl.auditing.functions.task import EPSILON, Task
from exact_ucrl.auditing.process.subject import Source
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

_CLASSES: tuple[type[Task], ...] = (Step, Batch, Extended, UCBVI, Discounted, Gain, Radius)
TARGETS = {target.name: target for target in _CLASSES}


def make_task(
    target: str, confidence: Source, sense: str, precision: str, tolerance: float | None
) -> Task:
    chosen = TARGETS[validation.choice(target, TARGETS, "target")]
    check_options(sense, precision, tolerance)
    if chosen.l1_only and (confidence != "l1" or sense != "max"):
        raise InputError(f"the target {target} is defined for the set l1 and the sense max alone")
    return chosen(find_confidence(confidence), sense, precision, tolerance)


def check_options(sense: str, precision: str, tolerance: float | None) -> None:
    validation.choice(sense, ("max", "min"), "sense")
    validation.choice(precision, EPSILON, "precision")
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= float(tolerance) < 1):
        raise InputError(f"tolerance is {tolerance}, not in [0, 1)")
