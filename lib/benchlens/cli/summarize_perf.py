from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from benchlens import labels
from benchlens.cli.options import temporary_store
from benchlens.cli.output import say, warn
from benchlens.errors import BenchlensError
from benchlens.ingest import describe
from benchlens.overview import perf_summary
from benchlens.render.markdown import escape, markdown_table

_TITLES = {
    "speedup": "Geometric mean speedup",
    "compilation_latency": "Mean compilation time",
    "compression_ratio": "Peak memory compression ratio",
}


def summarize_perf(
    directory: Annotated[Path, typer.Argument(help="A folder of performance files or CI zips.")] = Path(
        "artifacts"
    ),
    amp: Annotated[bool, typer.Option("--amp", help="Only amp.")] = False,
    float32: Annotated[bool, typer.Option("--float32", help="Only float32.")] = False,
    perf_compare: Annotated[
        bool, typer.Option("--perf-compare", help="Read training_<suite>.csv files.")
    ] = False,
) -> None:
    """Print the tables of PyTorch's summarize_perf.py, for every dtype and device.

    Example: benchlens summarize-perf artifacts --amp
    """
    with temporary_store(None) as context:
        summary, skipped = perf_summary(context, directory, perf_compare=perf_compare)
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
    return table.map(lambda value: labels.NO_VALUE if pd.isna(value) else f"{value:.2f}").reset_index(
        names="Compiler"
    )
