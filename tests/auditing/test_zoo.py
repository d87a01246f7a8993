"""`python -m verification.zoo` runs all of these animals, and the others, on every family."""

import pytest

from tests.auditing.zoo import ZOO

FUNCTIONS = [animal for animal in ZOO if animal.options.get("target") != "agent"]


def one_of_each_sort(animals):
    """The first for each set, sense, target, check and family."""
    sorts = {(str(one.options), one.check, one.family): one for one in reversed(animals)}
    return list(sorts.values())


# Code that hangs or dies needs a process of its own, which test_worker.py is about.
WRONG = one_of_each_sort([one for one in FUNCTIONS if one.check not in (None, "hang", "died")])
RIGHT = one_of_each_sort([animal for animal in FUNCTIONS if animal.right])


def name(animal):
    return animal.name


def test_the_zoo_has_wrong_and_right_code_for_every_set_and_target():
    for animals in (WRONG, RIGHT):
        assert len({animal.options.get("set", "l1") for animal in animals}) == 5
        assert len({animal.options.get("target", "step") for animal in animals}) == 7


@pytest.mark.parametrize("animal", WRONG, ids=name)
def test_wrong_code_fails_its_check(animal, audit_of, no_shrinking, in_process, monkeypatch):
    monkeypatch.setattr("exact_ucrl.auditing.functions.audit.diagnose", lambda *_: ())
    monkeypatch.setattr("exact_ucrl.auditing.functions.audit.FunctionAudit._cover", lambda *_: None)
    if animal.family:
        report = audit_of(animal.family, animal.function, **animal.options)
    else:
        report = animal.audit(fail_fast=True)
    assert animal.check in [failure.check for failure in report.failures]


@pytest.mark.parametrize("animal", RIGHT, ids=name)
def test_right_code_is_not_accused(animal, audit_of, in_process):
    families = "few-visits" if animal.options.get("target") == "radius" else "ties one-state"
    assert audit_of(families, animal.function, **animal.options).verdict == "equal"
