"""What a path says about a file: its type, whether it is a copy or a retry, and what sets it apart."""

import re
from functools import lru_cache

_COPY_MARK = re.compile(r"( ?\(\d{1,3}\)| - copy| copy( \d+)?)+(?=\.|$)", re.IGNORECASE)
_SECOND_WGET = re.compile(r"(\.(csv|jsonl?|zip|gz|log))\.\d{1,2}$", re.IGNORECASE)
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(zip|tar(\.(gz|bz2|xz|zst))?|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)
_EXTENSION = re.compile(r"\.[a-z]+$", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"\d{1,6}")  # a longer one is an id

# PyTorch's CI names an artifact after its shard and job.
_CI_SHARD = re.compile(r"^test-(reports|jsons)-.*|^\w+_perf\w*(-\d+)+$|(?<=artifacts-)\d+")
_TRY_WORDS = "try|attempt|run|rep|repeat|repetition|iter|iteration|round|trial|shard|part|job|copy"
_AGAIN_WORDS = "retry|retried|re-?run|redo|again"
_COUNTING = re.compile(
    r"(?<![a-z\d])("
    rf"({_TRY_WORDS}|{_AGAIN_WORDS})[-_ #]*(\d+([-_ /]*of[-_ ]*\d+|/\d+)?)?"
    r"|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|(?=[a-f]*\d)[\da-f]{7,}"  # ids and hashes
    r"|\d{4}-?\d\d-?\d\d([T_ -]\d\d([-:_]?\d\d){1,2}Z?)?|\d\d:\d\d:\d\d([.,]\d+)?"  # dates and times
    r")(?![a-z\d])",
    re.IGNORECASE,
)
_RUN_NUMBER = re.compile(
    r"(?<![a-z\d])((re-?run|run|rep|repeat|repetition|iter|iteration|round|trial)[-_ #]*\d{1,6}|re-?run)"
    r"(?![a-z\d])",
    re.IGNORECASE,
)
# A retry says so by a word. In CI it has the workflow's next attempt, or the same shard with a newer job id.
_ATTEMPT = re.compile(
    r"(?<![a-z\d])(?:(?:(?:run)?attempt|try)[-_ #/]*(?P<number>\d{1,6})"
    r"|(?:retry|retried|redo|again)(?:[-_ #/]*(?P<again>\d{1,6}))?)(?![a-z\d])"
    r"|(?<![^/])(?!(?:19|20)\d\d/)\d{4,}/(?P<of_workflow>\d{1,3})(?=/)",
    re.IGNORECASE,
)
_CI_JOB = re.compile(r"(test-(?:reports|jsons)-[^/]*)_(\d+)")


@lru_cache(maxsize=4096)
def original_name(name: str) -> str:
    """Return a file's name without what a browser, wget or a file manager adds to a second copy."""
    return _SECOND_WGET.sub(r"\1", _COPY_MARK.sub("", name)) or name


def without_compression(name: str) -> str:
    return _COMPRESSED.sub("", name)


@lru_cache(maxsize=4096)  # every night has the same names
def plain_file_name(name: str) -> str:
    return without_compression(original_name(name))


def is_archive(name: str) -> bool:
    return bool(_ARCHIVE.search(original_name(name.rpartition("/")[2])))


def as_runs(names: list[str]) -> list[int]:
    """Return the run of each loose file: a name that comes again, or a further archive, is a rerun."""
    kinds = ["" if is_archive(name) else plain_file_name(name) for name in names]
    return [kinds[:place].count(kind) + 1 for place, kind in enumerate(kinds)]


def without_archive_suffix(name: str) -> str:
    return _ARCHIVE.sub("", name)


def without_counters(name: str) -> str:
    """Return a name without the parts that only count tries or shards: `small` for `small rep2`."""
    name = _COUNTING.sub("", name).strip("-_ .,:()[]")
    return "" if name.isdigit() else name


@lru_cache(maxsize=4096)
def labels_of(path: str) -> tuple[str, ...]:
    """Return the steps of a path that may name what was measured. Tries of one thing have the same."""
    *folders, file = map(original_name, path.split("/"))
    steps = [*map(without_archive_suffix, folders), _EXTENSION.sub("", without_compression(file))]
    labels: list[str] = []
    counts_tries = False
    for step in steps:
        # A bare number is a setting in `threads/8`, and a try in `attempt/2` or below a run's id.
        is_setting = _SMALL_NUMBER.fullmatch(step) and not counts_tries
        labels.append(step if is_setting else without_counters(_CI_SHARD.sub("", step)))
        counts_tries = not labels[-1]
    return tuple(filter(None, labels))


def run_number(folder: str) -> str:
    """Return the part of a folder's name that numbers a run: `run2` for `fp16_run2`, else ""."""
    match = _RUN_NUMBER.search(folder)
    return match[0] if match else ""


@lru_cache(maxsize=4096)
def attempt_of(path: str) -> tuple[int, ...]:
    """Return a key that is greater for a path that declares a later attempt: try10 after try2."""
    marks = (
        int(mark["again"] or 1) if not (number := mark["number"] or mark["of_workflow"]) else int(number) - 1
        for mark in _ATTEMPT.finditer(path)
    )
    job = _CI_JOB.search(path)
    return sum(marks), int(job[2]) if job else 0


@lru_cache(maxsize=4096)
def without_attempt(path: str) -> str:
    """Return what the paths of all attempts and copies of one file have in common."""
    steps = _ATTEMPT.sub("", _CI_JOB.sub(r"\1", path)).split("/")
    plain = (re.sub(r"[-_ ]", "", without_archive_suffix(plain_file_name(step))) for step in steps)
    return "/".join(filter(None, plain))


def counters_of(path: str) -> tuple[str, ...]:
    """Return the numbers, dates and ids in a path, by which repeats differ. Those of copies are the same."""
    plain = "/".join(map(plain_file_name, _CI_JOB.sub(r"\1", path).split("/")))
    return tuple(counter.zfill(20) for counter in re.findall(r"\d+|re-?run", plain))
