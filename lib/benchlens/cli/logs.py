"""`logs` and `tensors`: why it failed."""

import math
from itertools import islice
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from benchlens import labels
from benchlens.cli.options import FormatOption, Store
from benchlens.cli.output import Format, print_frame, print_json, say, warn
from benchlens.errors import BenchlensError
from benchlens.ingest import describe
from benchlens.logs import STATISTICS, only_log, read_dump, read_logs, review_files
from benchlens.render.json_text import records
from benchlens.render.markdown import escape
from benchlens.settings import load_settings
from benchlens.verdict_types import Tone
from benchlens.workspace import LATEST, Selection

_PLACES = 10


def logs(
    paths: Annotated[list[Path] | None, typer.Argument(help="Logs, folders or zips.")] = None,
    commit: Annotated[str, typer.Option(help="With --store: whose logs to read.")] = LATEST,
    project: Annotated[str | None, typer.Option(help="With --store: only this project.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Only this model's failures.")] = None,
    form: FormatOption = Format.TABLE,
    *,
    source: Store,
) -> None:
    """Give the root cause of each failure in logs.

    Example: benchlens logs job.log
    """
    if paths:
        found, skipped = read_logs(paths, load_settings(source.config).patterns)
        reviews = [review_files(found, Selection.of(model=model or None))]
        for file in skipped:
            warn(f"Skipped {describe(file)}")
    elif source.store:
        reviews = source.open().log_reviews(commit, project=project, model=model or None)
    else:
        raise BenchlensError("Name logs to read, or a store with --store.")
    failures = pd.concat(review.failures.sort_index() for review in reviews).drop(columns=["log", "new"])
    in_words = form == Format.TABLE or (form == Format.MARKDOWN and failures.empty)
    if in_words:
        _print_problems(failures)
    else:
        print_frame(failures, form, lambda rows: rows[["model", "cause", "owner", "file", "line", "text"]])
    for review in reviews:
        tone, said = review.answer
        if len(review.failures) or (tone == Tone.GOOD and not (in_words and failures.empty)):
            said = said[1:]  # the list above says as much
        for log, bad in review.bad_tensors:
            said.append(
                f"{log.name}:{bad.line}: {bad.sentence} `benchlens tensors` shows each kernel's values."
            )
        for sentence in filter(None, [*said, review.hidden and f"Outside these filters: {review.hidden}."]):
            (say if in_words else warn)(sentence)


def _print_problems(failures: pd.DataFrame) -> None:
    for _, problem in failures.groupby("signature", sort=False):
        first = problem.iloc[0]
        say(f"{first['cause']} ({labels.counted(len(problem), 'failure')}; owner: {first['owner']})")
        say(f"  {first['text'][:500]}")
        places = problem.fillna({"model": "the whole job"}).groupby("model", sort=False)
        for model, own in islice(places, _PLACES):
            again = f" and {labels.counted(len(own) - 1, 'other place')}" if len(own) > 1 else ""
            say(f"  {model}: {own['file'].iloc[0]}:{own['line'].iloc[0]}{again}")
        if len(places) > _PLACES:
            say(f"  and {len(places) - _PLACES} more models; --format csv lists all")
        if first["advice"]:
            say(f"  Try next: {first['advice']}")
        say(f"  Reproduce: {first['command']}\n" if first["command"] else "")


def tensors(
    log: Annotated[Path, typer.Argument(help="A log written with Inductor's intermediate value printer.")],
    other: Annotated[Path | None, typer.Argument(help="A second log, to find where the two diverge.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print per-kernel tensor statistics, and where NaN or infinity first arises.

    Example: benchlens tensors bad.log good.log
    """
    dump = read_dump(only_log(log), only_log(other) if other else None)
    if form == Format.JSON:
        found = {"origin": dump.origin, "divergence": dump.divergence, "unfinished": dump.unfinished}
        # JSON has no infinity: such a statistic is null there, like NaN.
        infinite = dump.tensors[STATISTICS].isin([math.inf, -math.inf]).any(axis=1)
        print_json(found | {"tensors": records(dump.tensors.assign(infinite=infinite))})
        return
    if form != Format.CSV:
        for sentence, line in dump.findings:
            words = f"{sentence} See line {line}." if line else sentence
            say(escape(words) if form == Format.MARKDOWN else words)
        if len(dump.tensors):
            say("")
    if form == Format.CSV or len(dump.tensors):
        print_frame(dump.tensors, form, _written)


def _written(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows["written"]]
    not_printed = rows[STATISTICS].isna() & ~rows[["nan"]].to_numpy()
    numbers = rows[STATISTICS].map("{:.4g}".format).mask(not_printed, "")
    return rows[["line", "launch", "kernel", "phase", "buffer", "shape", "dtype"]].join(numbers)
