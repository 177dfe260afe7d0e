"""PyTorch's table of v3 benchmark records in ClickHouse. It is only ever read."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from benchlens.store.connection import Address, BoundList, Connection

TABLE = "oss_ci_benchmark_v3"

_JOB = "head_sha, workflow_id, run_attempt, job_id"
# The table is sorted by time first, so every query names a time.
_WANTED = "repo = {repo:String} AND benchmark.name = {benchmark:String} AND timestamp >= {start:UInt64}"
_LONGEST_JOB_SECONDS = 2 * 24 * 3600


class JobKey(NamedTuple):
    commit: str
    workflow_id: int
    attempt: int
    job_id: int


class UpstreamJob(NamedTuple):
    """What one CI job uploaded. A late row changes `row_count`."""

    key: JobKey
    row_count: int
    first: int  # Unix seconds
    last: int
    fingerprint: str  # changes with `row_count`


class Upstream:
    def __init__(self, address: str, repo: str, benchmark: str) -> None:
        self._database = Connection(Address.parse(address))
        self._wanted = {"repo": repo, "benchmark": benchmark}
        self.name = f"{self._database.address} {repo} {benchmark}"
        columns = [name for name, *_ in self._database.rows(f"DESCRIBE TABLE {TABLE}")]
        self._path = "_meta.key" if "_meta" in columns else "''"

    def jobs(self, since: int) -> list[UpstreamJob]:
        """Return the jobs that have a row from this time on, oldest first."""
        found = self._database.rows(
            f"""SELECT {_JOB}, count(), min(timestamp), max(timestamp) FROM {TABLE} WHERE {_WANTED}
            GROUP BY {_JOB} HAVING max(timestamp) >= {{since:UInt64}} ORDER BY max(timestamp), {_JOB}""",
            self._wanted | {"since": since, "start": max(since - _LONGEST_JOB_SECONDS, 0)},
        )
        return [
            UpstreamJob(JobKey(*key), count, first, last, repr((self.name, *key, count)))
            for *key, count, first, last in found
        ]

    def files(self, jobs: Sequence[UpstreamJob]) -> dict[JobKey, dict[str, bytes]]:
        """Return each job's whole records as JSON lines, oldest first, by the name of their file.

        That name is all that tells the config of an Inductor timeout. A copy of the table may lack it.
        """
        wanted = BoundList("jobs", "Tuple(String, UInt64, UInt32, UInt64)", [tuple(job.key) for job in jobs])
        found = self._database.rows(
            f"""SELECT {_JOB}, {self._path}, formatRow('JSONEachRow', *) FROM {TABLE}
            WHERE {_WANTED} AND timestamp <= {{end:UInt64}} AND {wanted.includes(f"({_JOB})")}
            ORDER BY timestamp""",
            self._wanted
            | {"start": min(job.first for job in jobs), "end": max(job.last for job in jobs)}
            | wanted.values,
        )
        files: dict[JobKey, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for *key, path, line in found:
            job, stem = JobKey(*key), path.rpartition("/")[2].removesuffix(".json")
            files[job][f"{TABLE}/{job.workflow_id}/{job.job_id}/{stem}".rstrip("/") + ".json"].append(line)
        return {
            job: {name: "".join(lines).encode() for name, lines in own.items()} for job, own in files.items()
        }
