"""Keep what the scan for alerts found on disk, for the next process that looks at the same runs."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from benchlens.history import Point, Project, Snapshot
from benchlens.store.cache_files import code_digest

_FEWEST_ROWS = 200_000  # fewer are scanned in a moment


class Found(NamedTuple):
    episodes: pd.DataFrame
    flaky: pd.DataFrame


def kept_or_scanned(
    snapshot: Snapshot, project: Project, points: Sequence[Point], since: int, scan: Callable[[], Found]
) -> Found:
    """Only a scan up to the newest commit is kept, since that is what most readers ask for."""
    if len(points) < len(project.main) or sum(run.row_count for run in project.runs) < _FEWEST_ROWS:
        return scan()
    storage = snapshot.context.storage
    # A search for an old id scans for alerts of any age, which must not displace the usual scan.
    names = [json.dumps([part, project.name, since == 0]) for part in Found._fields]
    # Git can move a commit in time without any change to the store.
    timeline = [(point.commit, point.time.isoformat()) for point in points]
    code = code_digest("**/*.py", "logs/patterns/*.toml")
    inputs = json.dumps([code, snapshot.version, snapshot.settings.model_dump_json(), timeline, since])
    kept = [storage.cache.get(name, inputs) for name in names]
    if all(table is not None for table in kept):
        return Found._make(map(pa.Table.to_pandas, kept))
    found = scan()
    # The version changes when a run turns out to be damaged, and the scan has then missed that run.
    if not snapshot.context.read_only and storage.table.version() == snapshot.version:
        for name, frame in zip(names, found, strict=True):
            storage.cache.put(name, inputs, pa.Table.from_pandas(frame))
    return found
