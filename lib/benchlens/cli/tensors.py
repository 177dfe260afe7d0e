import math
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from benchlens.cli.options import Format, FormatOption
from benchlens.cli.output import print_frame, print_json, say
from benchlens.logs import STATISTICS, only_log, read_dump
from benchlens.render.json_text import records
from benchlens.render.markdown import escape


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
        print_json(found | {"tensors": records(_with_infinity_marked(dump.tensors))})
        return
    if form != Format.CSV:
        for sentence, line in dump.findings:
            words = f"{sentence} See line {line}." if line else sentence
            say(escape(words) if form == Format.MARKDOWN else words)
        if len(dump.tensors):
            say("")
    if form == Format.CSV or len(dump.tensors):
        print_frame(dump.tensors, form, _written)


def _with_infinity_marked(rows: pd.DataFrame) -> pd.DataFrame:
    """JSON has no infinity: such a statistic is null there, like NaN."""
    return rows.assign(infinite=rows[STATISTICS].isin([math.inf, -math.inf]).any(axis=1))


def _written(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows["written"]]
    not_printed = rows[STATISTICS].isna() & ~rows[["nan"]].to_numpy()
    numbers = rows[STATISTICS].map("{:.4g}".format).mask(not_printed, "")
    return rows[["line", "launch", "kernel", "phase", "buffer", "shape", "dtype"]].join(numbers)
