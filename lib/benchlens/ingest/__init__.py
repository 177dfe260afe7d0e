"""Files into runs: ingest, the watched folder, pull and pruning. Read files.py first.

files.py reads what is new. delivery.py splits a reading into runs and adds their logs. run_updates.py joins
each with what the store has: attempts.py decides which attempt a row belongs to, and series_status.py gives
each series one status. Delivering the same results again changes nothing. origins.py corrects a run whose
run.json or skipped files have changed.
"""

from benchlens.ingest.files import NothingReadableError, Watcher, ingest
from benchlens.ingest.pruning import prunable, remove_runs, runs_named, runs_table, table_of
from benchlens.ingest.report import IngestReport, describe
from benchlens.ingest.run_updates import add_to_run
from benchlens.ingest.upstream import BATCH_ROWS, FIRST_DAYS, pull
