"""Copy new rows of PyTorch's benchmark table into a store.

The unit is a CI job. It is fetched again when its count of rows changes, and merging ignores known rows.
"""

import time
from dataclasses import replace
from datetime import datetime

from benchlens import readers
from benchlens.history import Context
from benchlens.ingest.files import IngestReport, Progress, check_writable, ingest_each
from benchlens.readers import Options
from benchlens.store import Position, Upstream, in_groups

FIRST_DAYS, LATE_DAYS, BATCH_ROWS = 30, 7, 20_000
_DAY = 24 * 3600


def pull(
    context: Context,
    source: str,
    repo: str,
    benchmark: str,
    *,
    since: datetime | None = None,
    batch_rows: int = BATCH_ROWS,
    progress: Progress | None = None,
) -> IngestReport:
    """Carry on from the last pull, looking LATE_DAYS back for late rows, or start anew at `since`."""
    check_writable(context)
    upstream = Upstream(source, repo, benchmark)
    storage, report, now = context.storage, IngestReport(), int(time.time())
    start = max(int(since.timestamp()), 0) if since else now - FIRST_DAYS * _DAY
    position = (None if since else storage.seen.position(upstream.name)) or Position(start, start)
    jobs = upstream.jobs(max(position.since, position.reached - LATE_DAYS * _DAY))
    seen = storage.already_ingested([job.fingerprint for job in jobs])
    fresh = [job for job in jobs if job.fingerprint not in seen]
    report.files_unchanged = len(jobs) - len(fresh)

    def reach(moment: int) -> None:
        # A producer's clock may be wrong, and a position in the future would pass over all that comes.
        reached = max(position.reached, min(moment, now))
        storage.seen.keep_position(upstream.name, position._replace(reached=reached))

    reach(position.reached)
    jobs_read, done, total = 0, 0, sum(job.row_count for job in fresh)
    for batch in in_groups(fresh, batch_rows, lambda job: job.row_count):
        files = upstream.files(batch)
        places = [readers.in_memory(files[job.key], job.fingerprint) for job in batch if job.key in files]
        for _, outcomes in ingest_each(context, places, Options(), report):
            jobs_read += any(file.outcome == "read" for file in outcomes)
        reach(batch[-1].last)
        done += sum(job.row_count for job in batch)
        if progress:
            progress(done, total)
    if jobs:
        reach(jobs[-1].last)
    return replace(report, files_read=jobs_read)  # a pull counts jobs, read or unchanged
