from pathlib import Path
from typing import Annotated

import typer

from benchlens import labels
from benchlens.alerts import watchlist
from benchlens.cli.options import Format, FormatOption, Source, temporary_store, with_filters, with_source
from benchlens.cli.output import print_frame, print_json, print_table, say, warn
from benchlens.errors import BenchlensError
from benchlens.explain import Explanation, explain_alert, explain_named, why
from benchlens.history import LATEST, Selection

_SERIES_SHOWN = 10


@with_filters
@with_source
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
    selection: Selection,
) -> None:
    """Say why it got slower: the compile phases, operators, counters and environment that changed.

    Example: benchlens explain before/ after/
    """
    if alert is not None and base is not None:
        raise BenchlensError("Name two sides or an alert, not both.")
    if alert is not None and not source.store:
        raise BenchlensError("Name a store with --store or BENCHLENS_STORE, so that the alert can be found.")
    if not source.store:
        _expect_two_paths(base, head)
    with source.opened() if source.store else temporary_store(source.config, source.git_repo) as context:
        snapshot = context.snapshot()
        if alert is not None:
            explanation = explain_alert(snapshot, watchlist(snapshot).find(alert), selection)
        else:
            first, second = (None, base or LATEST) if head is None else (base, head)
            explanation = explain_named(snapshot, first, second, selection, source.options)
    _print(explanation, form, everything=everything)


def _expect_two_paths(base: str | None, head: str | None) -> None:
    advice = "Name two folders of results or two traces, or commits and a store (--store or BENCHLENS_STORE)."
    if base is None or head is None:
        raise BenchlensError(advice)
    if absent := [name for name in (base, head) if not Path(name).exists()]:
        raise BenchlensError(f"There is no folder or file {absent[0]!r}. {advice}")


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
