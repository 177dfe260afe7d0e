"""The `benchlens` command, and its exit codes: 1 is a command's own verdict, and every failure is 2.

A command's module, and pandas with it, is imported only when the command runs.
"""

import atexit
import gc
import io
import os
import re
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from benchlens.errors import BenchlensError

# A command's module, and its line in `benchlens --help`. Its function has its name, with _ for -.
COMMANDS = {
    "serve": ("serve", "Open the dashboard."),
    "ingest": ("ingest", "Add runs to a store."),
    "pull": ("ingest", "Add new rows from PyTorch's table in ClickHouse."),
    "summary": ("summary", "Print pass rates and means for each commit and config."),
    "summarize-perf": ("summary", "Print the tables of PyTorch's summarize_perf.py."),
    "export": ("summary", "Write the long table to a file."),
    "compare": ("compare", "Say what got worse between two commits or folders."),
    "explain": ("explain", "Say why it got slower: the cause, operators and phases."),
    "measure": ("measure", "Run two commits or commands until it is sure what got worse."),
    "diff": ("compare", "Set two backends, dtypes or devices side by side."),
    "best": ("compare", "Say which backend, dtype or device is fastest for each model."),
    "logs": ("logs", "Give the root cause of each failure in logs."),
    "tensors": ("logs", "Find where NaN or infinity first arises in a log."),
    "alerts": ("alerts", "List the open problems on the main branch, or act on one."),
    "bisect": ("bisect", "Find the commit behind an alert."),
    "plan": ("bisect", "Print a CI matrix without its disabled jobs."),
    "report": ("summary", "Say better, worse or flat, as one HTML file or as release notes."),
    "runs": ("runs", "List, remove and prune a store's runs."),
}

# Rich would take longer to import than all the rest of `--help`.
PLAIN_HELP: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "context_settings": {"max_content_width": 110},
}
_TYPE = re.compile(r" <(?:list\[)?([^\]>]+)\]?>")  # as Typer prints one: <int range>, <list[str]>
_PLACEHOLDERS = {"str": "TEXT", "int": "NUMBER", "float": "NUMBER"}
FAILED = 2


class SectionedCommand(TyperCommand):
    """Keeps the headings of `rich_help_panel`, which plain help leaves out, and hides Python's types."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = f"{parameter.param_type_name.title()}s"
                heading, (names, words) = getattr(parameter, "rich_help_panel", None) or usual, record
                sections.setdefault(heading, []).append((_TYPE.sub(_placeholder, names), words))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _placeholder(shown: re.Match[str]) -> str:
    """Name an option's value as manuals do. An argument's own name says enough."""
    if "|" in shown[1]:
        return f" [{shown[1]}]"
    return f" {_PLACEHOLDERS.get(shown[1].split()[0], 'PATH')}" if shown.string.startswith("-") else ""


class LazyGroup(TyperGroup):
    """Lists placeholders, and loads the one command that is asked for."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, (_, summary) in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and load_command(name), rest


def load_command(name: str) -> Any:
    """A command is a function, or a dictionary of them for one with subcommands."""
    from benchlens.cli.options import with_option_groups

    module, summary = COMMANDS[name]
    found = getattr(import_module(f"benchlens.cli.{module}"), name.replace("-", "_"))
    group = typer.Typer(name=name, help=summary, no_args_is_help=True, **PLAIN_HELP)
    for own_name, function in (found if isinstance(found, dict) else {name: found}).items():
        group.command(own_name, cls=SectionedCommand)(with_option_groups(function))
    return typer.main.get_command(group)


app = typer.Typer(cls=LazyGroup, no_args_is_help=True, **PLAIN_HELP)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("benchlens"))
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """What really got worse in PyTorch benchmarks, since when, and why."""


def main() -> None:
    # Most of a command's objects are its libraries', and walking them for garbage took a tenth of its time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Files and pipes get UTF-8 whatever the locale. A terminal gets what it can show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    try:
        code = typer.main.get_command(app).main(prog_name="benchlens", standalone_mode=False) or 0
        print(end="", flush=True)  # output that cannot be written is a failure too
    except SystemExit as stop:  # a library gave up: Typer and Rich exit with 1 on a closed pipe
        code = FAILED if stop.code else 0
    except Exception as error:
        with suppress(OSError):
            _explain(error)
        code = FAILED
    _drop_unwritable_output()
    sys.exit(code)


def _explain(error: Exception) -> None:
    match error:
        case BenchlensError():
            from benchlens.cli.output import warn

            warn(f"Error: {error}")
        case BrokenPipeError():
            pass  # the reader, such as `head`, has what it wanted
        case OSError():
            print(f"Error: {error}.", file=sys.stderr)
        case MemoryError():
            print("Error: Out of memory.", file=sys.stderr)
        case _ if hasattr(error, "show"):  # a usage error, whose class Typer does not export
            error.show()
        case _:
            traceback.print_exception(error)
            print("Error: Benchlens failed unexpectedly. This is a bug, not a verdict.", file=sys.stderr)


def _drop_unwritable_output() -> None:
    """Python flushes again as it exits, and a failure there would replace the exit code with 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
