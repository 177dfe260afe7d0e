"""What every store of the long table does, and the records that it keeps."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from benchlens.errors import BenchlensError
from benchlens.table import SCHEMA, SERIES

FORMAT_VERSION = 1
RETIRED_SECONDS = 600  # replaced rows stay this long, for readers that had already chosen them
LARGE_RUN_ROWS = 20_000  # a smaller run's rows are read about as fast as anything kept in their place

# Stored beside the long table's columns, so that no query needs a join.
# `standing` is the series' status code, and `lead` marks one row per series, for counting them.
DERIVED = pa.schema(
    {"series_id": pa.int64(), "config_id": pa.int64(), "standing": pa.int16(), "lead": pa.bool_()}
)
STORED_SCHEMA = pa.unify_schemas([SCHEMA, DERIVED])
# `concrete` is false while only plans and job failures name a series: its device may be a device pool.
SERIES_SCHEMA = pa.schema(
    {"id": pa.int64(), "config_id": pa.int64(), **dict.fromkeys(SERIES, pa.string()), "concrete": pa.bool_()}
)

Where = Mapping[str, Sequence[Any]]  # column -> the values that it may have


class StoreChangedError(BenchlensError):
    """A run was removed or replaced after a reader chose it. Without it the answer would be wrong."""

    def __init__(self) -> None:
        super().__init__("A run was removed or replaced while it was being read. Reload, or try again.")


class RunName(NamedTuple):
    """A run's key without its attempt."""

    project: str
    commit: str
    run_id: str


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class StoredLog(_Record):
    name: str
    digest: str
    job_failed: bool = False


class Run(_Record):
    project: str  # empty only for a damaged run whose record is lost, which may be of any project
    commit: str
    run_id: str
    attempt: int
    run_time: datetime
    branch: str = ""
    trigger: str = ""
    commit_time: datetime | None = None
    title: str = ""
    time_assumed: bool = False
    revision: str = ""  # names one immutable set of rows; later revisions sort later
    row_count: int = 0
    checksum: int | None = None  # of the file, in a store that keeps one for each run
    configs: dict[int, tuple[int, int]] = {}  # config id -> series that passed, and that failed
    planned_platforms: list[str] = []
    has_pools: bool = False
    has_samples: bool = False
    logs: list[StoredLog] = []

    @property
    def name(self) -> RunName:
        return RunName(self.project, self.commit, self.run_id)

    @property
    def is_large(self) -> bool:
        return self.row_count >= LARGE_RUN_ROWS


class SourceFile(_Record):
    name: str
    outcome: str
    reason: str = ""
    line: int | None = None
    unended_model: str = ""  # the model on a last line that has no line end, and so may be cut short


class Provenance(_Record):
    """Where a run came from. Kept apart from Run, because it is long and seldom read."""

    files: list[SourceFile] = []
    assumptions: list[str] = []


class WholeRun(NamedTuple):
    run: Run
    rows: pa.Table  # in STORED_SCHEMA
    provenance: Provenance


class Store(Protocol):
    """Runs are written whole and replaced whole, so a reader never sees half of one."""

    damaged: dict[str, str]  # revision -> a sentence that names what cannot be read
    rows_per_query: int  # how many rows are worth fetching ahead; 0 where reading one run is cheap

    def version(self) -> str:
        """Return a token that changes with every write."""

    def runs(self, name: RunName | None = None) -> list[Run]:
        """Return all runs, or the attempts of one."""

    def series(self) -> pa.Table:
        """Return every series of every run, in SERIES_SCHEMA."""

    def provenances(self, runs: Sequence[Run]) -> list[Provenance]: ...

    def rows(self, runs: Sequence[Run], where: Where, columns: Sequence[str]) -> pa.Table:
        """Return matching rows with these columns of STORED_SCHEMA. Text may be dictionary-encoded.

        Rows come run by run, in the order in which they were written. Damaged runs are left out.
        """

    def totals(self, runs: Sequence[Run], where: Where) -> pa.Table:
        """Return `sql.TOTALS` per `revision` and `sql.TOTALS_KEY`."""

    def writing(self) -> AbstractContextManager[object]:
        """Keep other writers out during a read, merge and write."""

    def write_all(self, runs: Sequence[WholeRun]) -> None:
        """Add runs, or replace those with the same name and attempt."""

    def remove(self, runs: Sequence[Run]) -> None: ...

    # The same for one run. For many in turn, `Batch` has these three and takes far fewer queries.

    def rows_of(self, run: Run, columns: Sequence[str]) -> pa.Table:
        return self.rows([run], {}, columns)

    def provenance(self, run: Run) -> Provenance:
        return self.provenances([run])[0]

    def write(self, run: Run, rows: pa.Table, provenance: Provenance) -> None:
        self.write_all([WholeRun(run, rows, provenance)])


def check_format(found: int, place: object) -> None:
    if found > FORMAT_VERSION:
        raise BenchlensError(
            f"The store {place} has format {found}, and this Benchlens reads up to {FORMAT_VERSION}. "
            "Upgrade Benchlens."
        )
