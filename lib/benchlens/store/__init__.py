"""Where results are kept: the long table in a folder of Parquet files or in ClickHouse, and a folder beside.

A run is written whole under a revision that never changes, and a late shard replaces it with a new one. So a
reader sees all of a run or none, and may remember whatever it read. A run that cannot be read whole is named
as damaged and left out; an index that is damaged is made again.

Read base.py first, for the records and what a `Store` does. folder.py and clickhouse.py are the two stores,
and storage.py opens either together with its folder.
"""

from benchlens.store.base import (
    FIRST_OF_SERIES,
    FORMAT_VERSION,
    STATUS_CODE,
    STORED_SCHEMA,
    Provenance,
    Run,
    RunName,
    Store,
    StoreChangedError,
    StoredLog,
    Where,
    id_of,
    ids_of,
    in_groups,
    schema_of,
)
from benchlens.store.batch import Batch
from benchlens.store.disk import DamagedDatabaseError, explained, save_as, write_whole
from benchlens.store.folder import MARKER
from benchlens.store.storage import LogFiles, Position, Storage, open_storage
from benchlens.store.upstream import Upstream, UpstreamJob
