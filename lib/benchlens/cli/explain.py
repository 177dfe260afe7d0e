"""`explain`: why numbers moved."""

from typing import Annotated

import typer

from benchlens.cli.options import Filters, FormatOption, Source
from benchlens.cli.output import Format, print_frame, print_json, print_table, say, warn
from benchlens.errors import BenchlensError
from benchlens.workspace import LATEST


def explain(
    base: Annotated[
        str | None, typer.Argument(help="A commit prefix, run id, branch, `latest`, folder, zip or trace.")
    ] = None,
    head: Annotated[
        str | None, typer.Argument(help="The same. Give one name only to have a base chosen for it.")
    ] = None,
    alert: Annotated[str | None, typer.Option(metavar="ID", help="Explain this alert instead.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every series that has a finding.")] = False,
    form: FormatOption = Format.TABLE,
    *,
    source: Source,
    filters: Filters,
) -> None:
    """Say why it got slower: the cause, and the operators and compile phases that took the time.

    Example: benchlens explain before/ after/
    """
    if alert is not None:
        if base is not None:
            raise BenchlensError("Name two sides or an alert, not both.")
        explanation = source.open().explain(alert=alert, **filters)
    else:
        first, second = (None, base or LATEST) if head is None else (base, head)
        with source.for_sides(base, head, "two folders of results or two traces") as bench:
            explanation = bench.explain(first, second, **filters)
    if form == Format.JSON:
        print_json(explanation.to_dict())
    elif form == Format.CSV:
        print_frame(explanation.to_frame(), form)
        for note in explanation.notes:
            warn(note)
    elif form == Format.MARKDOWN:
        say(explanation.to_markdown(everything=everything))
    else:
        tables, notes = explanation.details(everything=everything)
        say(explanation.summary)
        for table in tables:
            say()
            print_table(table)
        if notes:
            say("\n" + "\n".join(notes))
