"""Files in, long table out: `scan` finds the runs under a path and `read` parses one of them."""

from benchlens.readers.collisions import BATCH_SIZE, PATH, differ, replacements
from benchlens.readers.facts import Options, RunFacts
from benchlens.readers.groups import any_in_group, codes, equals, first_rows, with_column
from benchlens.readers.inductor import config_from_name
from benchlens.readers.known_series import KnownSeries
from benchlens.readers.limits import MAX_LOG_BYTES, Allowance, TooLargeToReadAheadError
from benchlens.readers.parsed import SeriesKey
from benchlens.readers.parsing import FileNote
from benchlens.readers.paths import labels_of, try_order
from benchlens.readers.platforms import inductor_platform
from benchlens.readers.reading import LogFile, Reading, read
from benchlens.readers.scanning import Location, Part, in_memory, scan
