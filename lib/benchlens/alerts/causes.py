"""Why each failure began, from its log or from what its producer said."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa

from benchlens import labels
from benchlens.alerts.kinds import AlertKind
from benchlens.alerts.series_runs import NEVER
from benchlens.history import Point, Project, Snapshot
from benchlens.logs import UNCLASSIFIED, causes_at
from benchlens.stats.history import History

EVIDENCE = ["cause", "owner", "advice", "text", "log", "log_commit", "command"]
CAUSE_TEXTS = ["stage", "detail", "signature", "former_signatures", *EVIDENCE]


def with_causes(
    snapshot: Snapshot, project: Project, points: Sequence[Point], history: History, found: pd.DataFrame
) -> pd.DataFrame:
    """Add why each failure began. Where that commit has no log, use the newest failure's log."""
    logged = [any(run.logs for run in point.runs) for point in points]

    failed = found[found["kind"] == AlertKind.FAILURE]
    ids = history.series["id"].to_numpy()[failed["row"]]
    wanted: dict[int, list[int]] = defaultdict(list)
    for series, first, last in zip(ids, failed["first"], failed["last"], strict=True):
        for column in {first, last}:
            wanted[column].append(series)

    @cache
    def failures_of(column: int) -> dict[int, dict[str, Any]]:
        failures = causes_at(snapshot, project, points[column])
        failures = failures[failures.index.isin(wanted[column])]
        rows = zip(
            failures.index.tolist(),
            pa.Table.from_pandas(failures, preserve_index=False).to_pylist(),
            strict=True,
        )
        return {series: row | {"log_commit": points[column].commit} for series, row in rows}

    def explain(series: int, first: int, last: int, end: int) -> dict[str, Any]:
        failure = failures_of(first).get(series) or dict.fromkeys([*CAUSE_TEXTS, "line"])
        reason = labels.failure_reason(failure | {"cause": None})
        signature = failure["signature"] if failure["log"] else reason
        if not failure["log"] and end == NEVER and logged[last]:
            newest = failures_of(last).get(series, failure)
            failure = failure | {name: newest[name] for name in [*EVIDENCE, "line"]}
        cause = reason.partition(": ")[2] if failure["cause"] in (None, UNCLASSIFIED) else failure["cause"]
        # Its signature was another before its log came, and may have been another under earlier rules.
        formers = "\n".join([reason, *(failure.get("former_signatures") or "").split()])
        return failure | {"signature": signature, "cause": cause, "former_signatures": formers}

    rows = list(map(explain, ids, failed["first"], failed["last"], failed["end"]))
    causes = pd.DataFrame(rows, failed.index, [*CAUSE_TEXTS, "line"]).reindex(found.index)
    return found.join(causes[CAUSE_TEXTS].astype("str").fillna("")).assign(line=causes["line"].astype(float))
