"""Files in, long table out. Read reading.py first.

`scan` finds the run folders under a path. `read` takes one: formats.py sends each file to its parser, which
returns a `Parsed`; runs.py decides each row's run; series_names.py tells apart results that only look alike;
repeats.py makes samples of the others. Every file ends in a `FileNote`. A benchmark tool's format is a
module of tools/, and tables go through table_files.py.
"""

from benchlens.readers.executorch import is_plan_entry, plan_results
from benchlens.readers.facts import PULL_REQUEST, Options, RunFacts
from benchlens.readers.inductor import config_from_name
from benchlens.readers.limits import MAX_LOG_BYTES
from benchlens.readers.parsed import constant
from benchlens.readers.paths import as_runs, attempt_of, without_attempt
from benchlens.readers.reading import NO_ROWS, LogFile, Reading, read
from benchlens.readers.repeats import differ, dispute_note, replacements
from benchlens.readers.scanning import Location, Part, in_memory, scan
from benchlens.readers.series_names import BATCH_SIZE, PATH, KnownSeries, SeriesKey
