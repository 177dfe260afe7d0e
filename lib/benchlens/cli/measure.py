"""`measure`: run two sides until the answer is sure."""

from pathlib import Path
from typing import Annotated

import typer

from benchlens.cli.compare import EXIT_CODES, CheckOption, print_comparison
from benchlens.cli.options import AllOption, ConfigOption, Filters, FormatOption, Store
from benchlens.cli.output import Format, print_json
from benchlens.cli.running import Command, Machine, here
from benchlens.errors import BenchlensError

_HEAD = "The same. HEAD here is the working tree, with its uncommitted changes and untracked files."
_FORMS = "Give BASE HEAD -- COMMAND. Or give --base and --head, with no --build or --git-repo."


def measure(
    base_ref: Annotated[str | None, typer.Argument(metavar="BASE", help="A commit, branch or tag.")] = None,
    head_ref: Annotated[str | None, typer.Argument(metavar="HEAD", help=_HEAD)] = None,
    command: Command = None,
    base: Annotated[str | None, typer.Option(metavar="COMMAND", help="For a shell, with no refs.")] = None,
    head: Annotated[str | None, typer.Option(metavar="COMMAND", help="The same, for head.")] = None,
    check: CheckOption = False,
    everything: AllOption = False,
    form: FormatOption = Format.TABLE,
    out: Annotated[Path | None, typer.Option(help="Keep the runs in its folders base and head.")] = None,
    git_repo: Annotated[Path | None, typer.Option(help="By default, that of the working folder.")] = None,
    config: ConfigOption = None,
    max_runs: Annotated[int, here("Stop after this many, of both sides together.", min=2)] = 200,
    *,
    machine: Machine,
    filters: Filters,
) -> None:
    """Run two commits, or two commands, in turn until it is sure what got worse.

    Later runs are asked only for the models in doubt, which $BENCHLENS_MODELS lists.

    Example: benchlens measure main HEAD --check -- python bench.py
    """
    if base_ref and head_ref and command and not (base or head):
        refs, commands = [base_ref, head_ref], [command, command]
    elif base and head and not (base_ref or machine.build or git_repo):
        refs, commands = [], [["sh", "-c", base], ["sh", "-c", head]]
    else:
        raise BenchlensError(_FORMS)
    source = Store(None, config, git_repo)
    with source.temporary() as bench, machine.running("measure", commands, max_runs) as recipe:
        found = bench.measure(recipe, refs, out, **filters)
    if form == Format.JSON:
        print_json(found.to_dict())
    else:
        print_comparison(found.comparison, bench.settings, form, everything=everything, why=found.why)
    if check:
        raise typer.Exit(EXIT_CODES[found.comparison.verdict])
