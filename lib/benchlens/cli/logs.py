from itertools import islice
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from benchlens import labels
from benchlens.cli.options import ConfigOption, Format, FormatOption, StoreOption, existing_store
from benchlens.cli.output import print_frame, say, warn
from benchlens.errors import BenchlensError
from benchlens.history import LATEST, Selection
from benchlens.ingest import describe
from benchlens.logs import analyse, failure_table, log_text, logs_under, review_stored
from benchlens.settings import load_settings
from benchlens.store.base import SourceFile

_PLACES = 10


def logs(
    paths: Annotated[list[Path] | None, typer.Argument(help="Logs, folders or zips.")] = None,
    store: StoreOption = None,
    commit: Annotated[str, typer.Option(help="With --store: whose logs to read.")] = LATEST,
    project: Annotated[str | None, typer.Option(help="With --store: only this project.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Only this model's failures.")] = None,
    config: ConfigOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Give the root cause of each failure in logs.

    Example: benchlens logs job.log
    """
    skipped: list[SourceFile] = []
    selection = Selection.of(project=project, model=model or None)
    if paths:
        patterns = load_settings(config).patterns
        analyses = [(name, analyse(log, patterns)) for name, log in logs_under(paths, skipped)]
        without_log = []
    elif store:
        reviews = review_stored(existing_store(store, config).snapshot(), commit, selection)
        analyses = [(log.name, log.analysis) for review in reviews for log in review.logs]
        without_log = [name for review in reviews for name in review.without_log["model"]]
    else:
        raise BenchlensError("Name logs to read, or a store with --store.")
    for file in skipped:
        warn(f"Skipped {describe(file)}")
    failures = failure_table((name, failure) for name, one in analyses for failure in one.failures)
    failures = failures[failures["model"].isin(model)] if model else failures
    remarks = log_text.remarks(analyses, without_log)
    answer = log_text.nothing_failed(analyses, model or [], without_log) if failures.empty else ""
    if failures.empty and form in (Format.TABLE, Format.MARKDOWN):
        say("\n".join(filter(None, [answer, *remarks])))
        return
    if answer and not answer.startswith(log_text.NO_FAILURES):  # an empty list alone would read as clean
        warn(answer)
    if form == Format.TABLE:
        _print_problems(failures)
    else:
        print_frame(failures, form, lambda rows: rows[["model", "cause", "owner", "file", "line", "text"]])
    for remark in remarks:
        (say if form == Format.TABLE else warn)(remark)


def _print_problems(failures: pd.DataFrame) -> None:
    for _, problem in failures.groupby("signature", sort=False):
        first = problem.iloc[0]
        say(f"{first['cause']} ({labels.counted(len(problem), 'failure')}; owner: {first['owner']})")
        say(f"  {first['text'][:300]}")
        places = problem.fillna({"model": "the whole job"}).groupby("model", sort=False)
        for model, own in islice(places, _PLACES):
            again = f" and {labels.counted(len(own) - 1, 'other place')}" if len(own) > 1 else ""
            say(f"  {model}: {own['file'].iloc[0]}:{own['line'].iloc[0]}{again}")
        if len(places) > _PLACES:
            say(f"  and {len(places) - _PLACES} more models; --format csv lists all")
        if first["advice"]:
            say(f"  Try next: {first['advice']}")
        say(f"  Reproduce: {first['command']}\n" if first["command"] else "")
