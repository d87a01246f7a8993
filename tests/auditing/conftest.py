import json
import sys

import cloudpickle
import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.auditing.functions.targets import make_task
from exact_ucrl.auditing.process.subject import load
from exact_ucrl.auditing.process.worker import Worker


@pytest.fixture
def no_shrinking(monkeypatch):
    monkeypatch.setattr("exact_ucrl.auditing.functions.reproduce.SHRINK_SECONDS", 0)


@pytest.fixture
def patient_start(monkeypatch):
    """So that a short timeout finds a hang quickly, and is not spent on starting a process."""
    monkeypatch.setattr("exact_ucrl.auditing.process.worker.START_UP", 100)


def fresh_copy(function):
    """With its own copy of the state that its module keeps."""
    module = sys.modules.get(getattr(function, "__module__", ""))
    if module is None or not module.__name__.startswith("tests.auditing.zoo."):
        return cloudpickle.loads(cloudpickle.dumps(function))
    cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.loads(cloudpickle.dumps(function))
    finally:
        cloudpickle.unregister_pickle_by_value(module)


class LocalPipe:
    def __init__(self, server):
        self.server = server

    def write(self, line):
        with np.errstate(all="ignore"):
            self.reply = self.server.answer(line)

    def read(self, longest):
        return json.loads(self.reply)


@pytest.fixture
def in_process(monkeypatch):
    """Serve a fresh copy of the code here, for the tests that are not about its process."""

    def converse(self, exchange, timeout=None):
        if self._process is None:
            self._process = LocalPipe(self._server(fresh_copy(load(self.subject)), lambda: None))
        return exchange(self._process)

    def stop(self):
        self._process, self.history = None, []

    monkeypatch.setattr("exact_ucrl.auditing.process.worker.packed", lambda subject: None)
    monkeypatch.setattr(Worker, "converse", converse)
    monkeypatch.setattr(Worker, "stop", stop)


@pytest.fixture
def audit_of():
    """`eu.audit` on the named families alone, which keeps a test quick."""

    def run(families, function=None, target="step", **options):
        others = set(make_task(target, "l1", "max", "float64", None).families)
        return eu.audit(function, target, skip=sorted(others - set(families.split())), **options)

    return run
