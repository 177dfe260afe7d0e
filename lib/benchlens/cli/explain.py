"""`explain`: why numbers moved."""

from typing import Annotated

import typer

from benchlens import labels
from benchlens.cli.options import Filters, FormatOption, Source
from benchlens.cli.output import Format, print_frame, print_json, print_table, say, warn
from benchlens.errors import BenchlensError
from benchlens.explain import Explanation, why
from benchlens.workspace import LATEST

_SERIES_SHOWN = 10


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
    """Say why it got slower: the compile phases, operators, counters and environment that changed.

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
    _print(explanation, form, everything=everything)


def _print(explanation: Explanation, form: Format, *, everything: bool) -> None:
    if form == Format.JSON:
        print_json(explanation.to_dict())
        return
    notes = list(explanation.notes)
    if form == Format.CSV:
        print_frame(why.evidence_frame(explanation), form)
        for note in notes:
            warn(note)
        return
    with_cause = [one for one in explanation.findings if one.has_cause]
    shown = with_cause if everything else with_cause[:_SERIES_SHOWN]
    if rest := len(with_cause) - len(shown):
        notes.insert(0, f"Not listed: {labels.counted(rest, 'more series', 'more series')}; use --all.")
    tables = [why.causes_table(shown, everything=everything), why.environment_table(explanation)]
    tables = [table for table in tables if len(table)]
    if form == Format.MARKDOWN:
        say(why.explanation_markdown(explanation, tables, notes))
        return
    say(explanation.summary)
    for table in tables:
        say()
        print_table(table)
    if notes:
        say("\n" + "\n".join(notes))
