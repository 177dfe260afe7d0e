"""Files into runs: ingest, the watched folder, pull and pruning."""

from typing import TYPE_CHECKING

from benchlens.lazy import on_first_use

if TYPE_CHECKING:
    from benchlens.workspace.ingest.files import NothingReadableError, ingest
    from benchlens.workspace.ingest.pruning import (
        remove_runs,
        runs_named,
        runs_older_than,
        runs_table,
        table_of,
    )
    from benchlens.workspace.ingest.report import IngestReport, describe
    from benchlens.workspace.ingest.run_updates import add_to_run
    from benchlens.workspace.ingest.upstream import BATCH_ROWS, FIRST_DAYS, pull
    from benchlens.workspace.ingest.watched_folder import Watcher
else:
    __getattr__ = on_first_use(__name__)
