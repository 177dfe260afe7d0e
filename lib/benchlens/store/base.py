"""What every store of the long table does, and the records and ids that it keeps."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from benchlens.errors import BenchlensError
from benchlens.status_codes import State, state_of
from benchlens.store.disk import held
from benchlens.table import SCHEMA, SERIES, FileNote, stretch_starts

T = TypeVar("T")
logger = logging.getLogger("benchlens")

FORMAT_VERSION = 1
RETIRED_SECONDS = 600  # replaced rows stay this long, for readers that had already chosen them

# Stored beside the long table's columns, so that no query needs a join.
STATUS_CODE = "standing"  # of the row's series: see status_codes.py
FIRST_OF_SERIES = "lead"  # true in one row of each series, for counting them
DERIVED = pa.schema(
    {"series_id": pa.int64(), "config_id": pa.int64(), STATUS_CODE: pa.int16(), FIRST_OF_SERIES: pa.bool_()}
)
STORED_SCHEMA = pa.unify_schemas([SCHEMA, DERIVED])
# `concrete` is false while only plans and job failures name a series: its device may be a device pool.
SERIES_SCHEMA = pa.schema(
    {"id": pa.int64(), "config_id": pa.int64(), **dict.fromkeys(SERIES, pa.string()), "concrete": pa.bool_()}
)

Where = Mapping[str, Sequence[Any]]  # column -> the values that it may have

_SEPARATOR = "\x1f"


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


class Provenance(_Record):
    """Where a run came from. Kept apart from Run, because it is long and seldom read."""

    files: list[FileNote] = []
    assumptions: list[str] = []


class WholeRun(NamedTuple):
    run: Run
    rows: pa.Table  # in STORED_SCHEMA
    provenance: Provenance


class Store(ABC):
    """Runs are written whole and replaced whole, so a reader never sees half of one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writing = partial(held, FileLock(folder / "write.lock"))  # for a read, merge and write
        self.damaged: dict[str, str] = {}  # revision -> a sentence that names what cannot be read

    @abstractmethod
    def version(self) -> str:
        """Return a token that changes with every write, and when a run is found to be damaged."""

    @abstractmethod
    def runs(self, name: RunName | None = None) -> list[Run]:
        """Return all runs, or the attempts of one."""

    @abstractmethod
    def series(self) -> pa.Table:
        """Return every series of every run, in SERIES_SCHEMA."""

    @abstractmethod
    def rows(self, runs: Sequence[Run], where: Where, columns: Sequence[str]) -> pa.Table:
        """Return these columns of STORED_SCHEMA for the matching rows, run by run. A damaged run has none."""

    @abstractmethod
    def rows_of(self, run: Run, columns: Sequence[str], where: Where | None = None) -> pa.Table:
        """The same for one run, whose text may be dictionary-encoded. Asking run after run is cheap."""

    @abstractmethod
    def provenance(self, run: Run) -> Provenance: ...

    @abstractmethod
    def write_all(self, runs: Sequence[WholeRun]) -> None:
        """Add runs, or replace those with the same name and attempt."""

    @abstractmethod
    def remove(self, runs: Sequence[Run]) -> None:
        """Also delete what killed writers left behind, and the series that no run has any more."""

    def write(self, run: Run, rows: pa.Table, provenance: Provenance) -> None:
        self.write_all([WholeRun(run, rows, provenance)])

    def _cannot_read(self, run: Run, place: str) -> None:
        """Name a run as damaged, unless its rows went because it was removed or replaced a moment ago."""
        if run.revision in self.damaged:
            return
        if not self._is_current(run):
            raise StoreChangedError
        self.damaged[run.revision] = (
            f"{place} is damaged, so run {run.run_id} of commit {run.commit} is left out. "
            "Ingest its artifacts again with --force, or remove the run."
            if run.project
            else f"{place} is damaged, and nothing says which run it held. "
            f"Ingest the recent artifacts again, then `benchlens runs remove {run.run_id}`."
        )
        logger.warning(self.damaged[run.revision])

    @abstractmethod
    def _is_current(self, run: Run) -> bool: ...


def check_format(found: int, place: object, newest: int = FORMAT_VERSION) -> None:
    if found > newest:
        raise BenchlensError(
            f"The store {place} has format {found}, and this Benchlens reads up to {newest}. "
            "Upgrade Benchlens."
        )


def schema_of(columns: Iterable[str]) -> pa.Schema:
    return pa.schema(map(STORED_SCHEMA.field, columns))


def id_of(values: Iterable[str]) -> int:
    """Return the id of a series or config. It is a hash, so every store and machine agrees on it."""
    return int.from_bytes(_digest(_SEPARATOR.join(values).encode()), "little", signed=True)


def ids_of(rows: pa.Table, columns: Sequence[str]) -> NDArray[np.int64]:
    """Return `id_of` these columns, for each row."""
    # A series' rows usually follow each other, and comparing neighbours is cheaper than building each key.
    starts = stretch_starts(rows, columns)
    keys = pc.binary_join_element_wise(*rows.select(columns).filter(starts).columns, _SEPARATOR)
    encoded = keys.cast(pa.binary()).combine_chunks().dictionary_encode()
    ids = np.frombuffer(b"".join(map(_digest, encoded.dictionary.to_pylist())), "<i8")
    return np.asarray(ids[encoded.indices.to_numpy()][np.cumsum(starts) - 1])


def series_of(rows: pa.Table) -> pa.Table:
    """Return the series of one run's stored rows, in SERIES_SCHEMA."""
    firsts = rows.select(["series_id", "config_id", *SERIES, STATUS_CODE]).filter(rows[FIRST_OF_SERIES])
    concrete = state_of(firsts[STATUS_CODE].to_numpy()) < State.JOB_FAILED
    return pa.table([*firsts.columns[:-1], pa.array(concrete)], schema=SERIES_SCHEMA)


@lru_cache(maxsize=2**15)  # every night has the same series
def _digest(key: bytes) -> bytes:
    return blake2b(key, digest_size=8).digest()


def in_groups(items: Sequence[T], limit: int, size: Callable[[T], int]) -> Iterator[list[T]]:
    """Split items, in order, into groups of at most `limit` in size. A larger item is a group of its own."""
    group: list[T] = []
    total = 0
    for item in items:
        if group and total + size(item) > limit:
            yield group
            group, total = [], 0
        group.append(item)
        total += size(item)
    if group:
        yield group
