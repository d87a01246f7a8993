import signal
from types import SimpleNamespace

import pytest
from hypothesis import settings

from exact_ucrl.cli import main

# A shell starts a background job with Ctrl-C ignored, which the tests of interrupts would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture
def cli(capsys):
    """Run a command in this process: cli("verify", "--json") has .status, .out and .err."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run
