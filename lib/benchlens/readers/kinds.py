"""Tell what kind of file an entry is: by its name where that is enough, else by how it starts."""

import re
from enum import Enum, auto

from benchlens.readers.entries import Entry
from benchlens.readers.facts import RUN_JSON
from benchlens.readers.parsed import BadFileError, NotResultsError


class Kind(Enum):
    CSV = auto()
    JSON = auto()
    PARQUET = auto()
    LOG = auto()


_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv"], Kind.CSV),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], Kind.JSON),
    **dict.fromkeys([".parquet", ".pq"], Kind.PARQUET),
}
_LOG_SUFFIXES = (".log", ".txt", ".syslog", ".out")
_ADVICE = {
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "workbooks are not read; save the sheet as CSV"),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar"], "only zip archives are read; unpack it first"),
}
_NEIGHBOUR = re.compile(r"_(compilation_metrics|graph_break\w*_deduped)\.(csv|json)$")
_JOB_ID = re.compile(r"(.*[_-])?\d{4,}")
_CSV_START = re.compile(rb"\W*(dev\W+name|project\W+run_id|commit\W+model)\W", re.IGNORECASE)
_JSON_START = re.compile(rb'[\s\[]*\{\s*"')


def kind_of(entry: Entry) -> Kind:
    """Return the kind, or raise the reason why the file is not read."""
    name, suffix = entry.base_name, entry.suffix
    if name.startswith("."):
        raise NotResultsError("a hidden file")
    if reason := entry.problem or _ADVICE.get(suffix):
        raise BadFileError(reason)
    if name.lower() == RUN_JSON:
        raise NotResultsError("the run's facts")
    if _NEIGHBOUR.search(name):
        raise NotResultsError("compiler diagnostics that the harness writes beside its results")
    return _BY_SUFFIX.get(suffix) or _kind_by_content(entry)


def _kind_by_content(entry: Entry) -> Kind:
    head = entry.head()
    if _CSV_START.match(head):
        return Kind.CSV
    if entry.suffix in _LOG_SUFFIXES:
        return Kind.LOG
    if head.startswith(b"PAR1"):
        return Kind.PARQUET
    if not entry.suffix and _JSON_START.match(head):
        return Kind.JSON
    if not entry.suffix and _JOB_ID.fullmatch(entry.base_name) and b"\0" not in head:
        return Kind.LOG
    raise NotResultsError("not a result file or a log")
