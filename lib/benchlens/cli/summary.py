"""`summary`, `summarize-perf`, `report` and `export`: what the results say, as tables and files."""

import sys
from pathlib import Path
from typing import Annotated, Literal, get_args

import pandas as pd
import typer

from benchlens import labels
from benchlens.cli.options import ConventionOption, Filters, FormatOption, Paths, Source, Store
from benchlens.cli.output import Format, print_frame, say, warn
from benchlens.compare import summary_table
from benchlens.errors import BenchlensError
from benchlens.render.markdown import escape, markdown_table
from benchlens.workspace import save_as

TableFormat = Literal["csv", "parquet", "jsonl", "json"]

_ARTIFACTS = Path("artifacts")
_TITLES = {
    "speedup": "Geometric mean speedup",
    "compilation_latency": "Mean compilation time",
    "compression_ratio": "Peak memory compression ratio",
}


def summary(
    paths: Paths = None,
    convention: ConventionOption = None,
    form: FormatOption = Format.TABLE,
    *,
    source: Source,
    filters: Filters,
) -> None:
    """Print pass rates and means for each commit and config.

    Example: benchlens summary --store store --commit latest --convention hud
    """
    with source.opened(paths) as bench:
        frame, chosen = bench.summary(convention, **filters), bench.convention(convention)
        for hint in bench.hints(**filters):
            warn(hint)
    if frame.empty or form in (Format.CSV, Format.JSON):
        print_frame(frame, form)
        return
    projects = frame.groupby("project", sort=False)
    for number, (name, rows) in enumerate(projects):
        if len(projects) > 1:
            title = labels.project_name(str(name))
            heading = f"### {escape(title)}\n" if form == Format.MARKDOWN else title
            say(f"\n{heading}" if number else heading)
        print_frame(summary_table(rows, bench.settings), form)
    warn(f"Convention {chosen.name}: {chosen.explanation}")


def summarize_perf(
    directory: Annotated[Path, typer.Argument(help="A folder of performance files or CI zips.")] = _ARTIFACTS,
    amp: Annotated[bool, typer.Option("--amp", help="Only amp.")] = False,
    float32: Annotated[bool, typer.Option("--float32", help="Only float32.")] = False,
    perf_compare: Annotated[
        bool, typer.Option("--perf-compare", help="Read training_<suite>.csv files.")
    ] = False,
) -> None:
    """Print the tables of PyTorch's summarize_perf.py, for every dtype and device.

    Example: benchlens summarize-perf artifacts --amp
    """
    from benchlens.ingest import describe  # late, since the other commands here need no reader

    with Store().temporary() as bench:
        summary, skipped = bench.perf_summary(directory, perf_compare=perf_compare)
    for file in skipped:
        warn(f"Skipped {describe(file)}")
    if dtypes := ["amp"] * amp + ["float32"] * float32:
        summary = summary[summary["dtype"].isin(dtypes)]
    if summary.empty:
        raise BenchlensError(f"{directory} holds no results in {' or '.join(dtypes)}.")
    for names, results in summary.groupby(["device", "dtype", "mode", "params"]):
        say(f"# {escape(' '.join(map(str, names)))} performance results\n")
        for metric, title in _TITLES.items():
            say(f"## {title}\n\n{markdown_table(_compilers_by_suites(results, metric))}\n")


def _compilers_by_suites(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    table = results[results["metric"] == metric].pivot(index="backend", columns="suite", values="value")
    table = table.reindex(index=sorted(set(results["backend"])), columns=sorted(set(results["suite"])))
    return table.map("{:.2f}".format).mask(table.isna(), labels.NO_VALUE).reset_index(names="Compiler")


def report(
    paths: Paths = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write. HTML goes to report.html, Markdown to stdout.")
    ] = None,
    form: Annotated[
        Literal["html", "markdown"] | None,
        typer.Option("--format", help="By default, markdown if --out ends in .md, else html."),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="The length of the period.")] = 7,
    spotlight: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model to show on every backend and device.")
    ] = None,
    logs: Annotated[bool, typer.Option("--logs", help="Include each open failure's log excerpt.")] = False,
    convention: ConventionOption = None,
    *,
    source: Source,
    filters: Filters,
) -> None:
    """Write one HTML file that says better, worse or flat, or release notes in Markdown.

    --since takes a commit, a git tag or a date, and goes before --days.

    Example: benchlens report --store store --since v2.1 --format markdown
    """
    markdown = form == "markdown" if form else bool(out and out.suffix.lower() == ".md")
    with source.opened(paths) as bench:
        text = bench.report(convention, filters, days=days, model=spotlight, logs=logs, markdown=markdown)
    if markdown and not out:
        say(text.rstrip())
        return
    save_as(out := out or Path("report.html"), text.encode())
    warn(f"Wrote {out}.")


def export(
    paths: Paths = None,
    out: Annotated[Path | None, typer.Option(help="The file to write, in place of stdout.")] = None,
    form: Annotated[
        TableFormat | None, typer.Option("--format", help="By default, what --out ends in, else csv.")
    ] = None,
    *,
    source: Source,
    filters: Filters,
) -> None:
    """Write the long table, in a form that `ingest` reads back unchanged.

    Example: benchlens export --store store --model resnet50 --out resnet50.parquet
    """
    by_suffix = {f".{one}": one for one in get_args(TableFormat)}
    form = form or by_suffix.get(out.suffix.lower() if out else "", "csv")
    if form == "parquet" and not out and sys.stdout.isatty():
        raise BenchlensError("Parquet is not text. Name a file with --out.")
    with source.opened(paths) as bench:
        data = bench.export(form, **filters)
    save_as(out, data) if out else sys.stdout.buffer.write(data)
