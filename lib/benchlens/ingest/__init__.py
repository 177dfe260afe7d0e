"""Files into runs: ingest, the watched folder, pull and pruning."""

from benchlens.ingest.files import NothingReadableError, ingest
from benchlens.ingest.pruning import prunable, remove_runs, runs_named, runs_table, table_of
from benchlens.ingest.report import IngestReport, describe
from benchlens.ingest.run_updates import add_to_run
from benchlens.ingest.upstream import BATCH_ROWS, FIRST_DAYS, pull
from benchlens.ingest.watched_folder import Watcher
