"""The series that failed at one commit, as a table."""

import pandas as pd

from benchlens.history import Selection, Snapshot, UnknownCommitError, resolve
from benchlens.logs import failures_at
from benchlens.table import SERIES

FAILED_SERIES_COLUMNS = [
    *("commit", *SERIES, "stage", "detail", "source"),
    *("cause", "owner", "advice", "text", "log", "line", "command", "reconstructed"),
]


def failed_series(snapshot: Snapshot, selection: Selection, commit: str) -> pd.DataFrame:
    """`latest` means each project's own latest commit."""
    frames = [
        project.series.take(snapshot.choose(project, [point], selection).rows)
        .drop_duplicates("id")
        .join(failures_at(snapshot, project, point), "id", "inner")
        .assign(commit=point.commit, command=lambda rows: rows["reproduce"])
        for project in snapshot.projects(selection)
        if (point := resolve(snapshot, project, commit, selection))
    ]
    if not frames:
        raise UnknownCommitError(commit)
    return pd.concat(frames, ignore_index=True)[FAILED_SERIES_COLUMNS]
