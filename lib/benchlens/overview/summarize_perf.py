"""The figures of PyTorch's summarize_perf.py: every performance file under a folder, as one run."""

from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens import readers
from benchlens.errors import BenchlensError
from benchlens.history import EVERYTHING, Context
from benchlens.ingest import add_to_run
from benchlens.overview.summaries import summary
from benchlens.store.base import Provenance, Run, SourceFile
from benchlens.table import INDUCTOR, SCHEMA, SERIES

_PERFORMANCE_FILES = r"_performance\.csv$"
_PERF_COMPARE_FILES = r"(^|/)training_[^/]+\.csv$"
_PERF_COMPARE_LABELS = {"backend": "inductor", "dtype": "float32", "device": "cuda", "platform": "cuda"}


def perf_summary(
    context: Context, folder: Path, *, perf_compare: bool
) -> tuple[pd.DataFrame, list[SourceFile]]:
    """Return the summary and the skipped files. Of a model that is in several runs, the newest counts."""
    options = readers.Options(series=_PERF_COMPARE_LABELS if perf_compare else {})
    readings = [readers.read(place, place.parts, options) for place in readers.scan(folder, options)]
    skipped = [
        SourceFile(**vars(note)) for one in readings for note in one.files if note.outcome == "skipped"
    ]
    rows = pa.concat_tables([SCHEMA.empty_table(), *(one.rows for one in readings)])
    rows = rows.filter(
        pc.match_substring_regex(rows["source"], _PERF_COMPARE_FILES if perf_compare else _PERFORMANCE_FILES)
    )
    if not pc.any(pc.equal(rows["metric"], "speedup")).as_py():
        wanted = "training_<suite>.csv" if perf_compare else "*_performance.csv"
        raise BenchlensError(f"{folder} holds no readable {wanted} with a speedup column.")
    origins = rows.select([*SERIES, "run_time", "source"]).to_pandas().sort_values(["run_time", "source"])
    newest = origins["source"] == origins.groupby(SERIES)["source"].transform("last")
    run = Run(project=INDUCTOR, commit=folder.name, run_id=folder.name, attempt=1, run_time=datetime.now(UTC))
    add_to_run(context.storage.table, run, rows.filter(newest.sort_index().to_numpy()), Provenance())
    return summary(context.snapshot(), EVERYTHING, context.convention("summarize_perf")), skipped
