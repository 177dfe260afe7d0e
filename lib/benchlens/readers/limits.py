"""How much input is accepted. Whatever is within these limits is ingested in 2 GB of memory."""

import os

from benchlens.errors import BenchlensError

MB = 2**20

MAX_FILE_BYTES = 256 * MB  # one result file, decompressed
MAX_LOG_BYTES = 512 * MB  # one log, decompressed
MAX_RUN_JSON_BYTES = 1 * MB
MAX_UNPACKED_BYTES = 4096 * MB  # all of one archive, with the archives and gzipped files inside it
MAX_ARCHIVE_ENTRIES = 100_000  # likewise
MAX_NESTING = 3  # a zip in a zip in a zip
MAX_TABLE_BYTES = 400 * MB  # the rows of one run folder in memory; ingesting them takes up to four times this
ROW_BYTES = 150  # what a row takes in memory besides its own text
SCALE_VARIABLE = "BENCHLENS_LIMIT_FACTOR"


class OverLimitError(BenchlensError):
    pass


class Allowance:
    """The memory that is left for the results of one run folder."""

    def __init__(self) -> None:
        self._spent = 0

    def check(self, size: int) -> None:
        if self._spent + size > (limit := scaled(MAX_TABLE_BYTES)):
            whose = "with the files before it, its rows" if size <= limit else "its rows"
            raise OverLimitError(
                f"{whose} would take {(self._spent + size) / MB:,.0f} MB of memory, over the limit of "
                f"{limit / MB:,g} MB; ingest them in parts, or raise {SCALE_VARIABLE}"
            )

    def spend(self, size: int) -> None:
        self.check(size)
        self._spent += size


def scaled(limit: int) -> int:
    """Return a limit on results for this machine, which may have more than 2 GB to spare."""
    factor = os.environ.get(SCALE_VARIABLE, "").strip() or "1"
    if not factor.isdecimal() or not int(factor):
        raise BenchlensError(f"{SCALE_VARIABLE} must be a whole number such as 4, not {factor!r}")
    return limit * int(factor)


def check_size(size: int, limit: int, what: str = "the file") -> None:
    if size > limit:
        raise OverLimitError(f"{what} is over the limit of {limit / MB:,g} MB; split it")


def check_archive(entries: int, unpacked_bytes: int) -> None:
    if entries > MAX_ARCHIVE_ENTRIES:
        raise BenchlensError(f"the archive is over the limit of {MAX_ARCHIVE_ENTRIES:,} entries; split it")
    check_size(unpacked_bytes, MAX_UNPACKED_BYTES, "unpacked, the archive")
