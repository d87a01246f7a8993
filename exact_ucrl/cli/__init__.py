"""The command line. Each command is the function of its own name in its own module."""

import contextlib
import importlib
import io
import sys
import traceback
from typing import Annotated

import typer

from exact_ucrl import __version__
from exact_ucrl.cli.output import StandardOutput
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.output.text import SPELLED_OUT, print_json, printable

COMMANDS = ["verify", "claims", "audit", "run", "plan", "check"]
BAD_INPUT, UNDECIDED = 2, 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"exact-ucrl {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A checked reference for optimistic planning and learning in tabular MDPs.

    Exit status: 0 all holds, 1 a check failed, 2 bad input or usage, 3 no verdict was reached.
    """


for _name in COMMANDS:
    app.command(_name)(getattr(importlib.import_module(f"{__name__}.{_name}"), _name))


def _run(arguments: list[str]) -> tuple[int, str | None]:
    """The exit status, and the reason if there is no verdict."""
    try:
        try:
            app(arguments, prog_name="exact-ucrl")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        usage_error = getattr(stop.__context__, "format_message", None)  # typer has shown it
        return int(stop.code or 0), usage_error() if usage_error else None
    except (InputError, SolverError, MemoryError) as error:
        reason = f"out of memory: {error}" if isinstance(error, MemoryError) else str(error)
        print(f"error: {printable(reason)}", file=sys.stderr)
        return UNDECIDED if isinstance(error, SolverError) else BAD_INPUT, reason
    except Exception as error:  # Python's own status, 1, would say that a check failed
        traceback.print_exc()
        return UNDECIDED, f"a fault in exact-ucrl: {error!r}"
    return 0, None


def main(arguments: list[str] | None = None) -> None:
    """Run a command. It always ends in SystemExit."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # its encoding may lack δ, or a user's label
            stream.reconfigure(errors=SPELLED_OUT)
    with contextlib.redirect_stdout(StandardOutput(sys.stdout)) as output:
        status, reason = _run(arguments)
        if reason is not None and "--json" in arguments and not output.used:
            with contextlib.suppress(InputError):
                print_json({"error": reason, "exit_status": status})
                output.flush()
    sys.exit(status)
