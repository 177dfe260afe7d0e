"""Parse the next runs while this one is written."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from benchlens import readers
from benchlens.errors import BenchlensError
from benchlens.history import Context
from benchlens.ingest.delivery import Analysed, Prepared, prepare
from benchlens.logs import Log, analyse
from benchlens.readers import Allowance, FileNote, Location, Options, Part, Reading
from benchlens.store import in_groups

Work = tuple[Location, list[Part]]  # a run's folder or zip, and those of its parts that are to be read

_READERS = 2  # Arrow and zlib release the GIL
_GROUP_BYTES = 800_000  # of files; small runs are prepared together, which takes far fewer calls to Arrow
_MOST_IN_GROUP = 50


def read_ahead(
    context: Context, work: Iterable[Work], options: Options
) -> Iterator[tuple[list[Part], Prepared]]:
    """Yield the pieces of work in their order. One that is large waits for its turn to be read."""
    coming: deque[tuple[list[Work], Future[list[Prepared] | None]]] = deque()
    # Parsing is mostly Python. Two threads that did it at once would only pass the GIL back and forth.
    parsing = threading.Lock()

    def read(group: list[Work], allowance: Allowance) -> list[Prepared]:
        with parsing:
            readings = [readers.read(location, parts, options, allowance) for location, parts in group]
        return prepare([_analysed(context, reading) for reading in readings])

    def if_small(group: list[Work]) -> list[Prepared] | None:
        try:
            return read(group, Allowance(is_read_ahead=True))
        except readers.TooLargeToReadAheadError:
            return None

    def oldest() -> Iterator[tuple[list[Part], Prepared]]:
        group, future = coming.popleft()
        ready = future.result()
        for location, parts in group:
            # Nothing here keeps what it yields, so that a large run is freed before the next is read.
            yield parts, ready.pop(0) if ready else read([(location, parts)], Allowance())[0]

    with ThreadPoolExecutor(_READERS) as pool:
        for group in in_groups([piece for piece in work if piece[1]], _GROUP_BYTES, _size):
            coming.append((group, pool.submit(if_small, group)))
            if len(coming) > _READERS:
                yield from oldest()
        while coming:
            yield from oldest()


def _size(piece: Work) -> int:
    return max(sum(entry.size for part in piece[1] for entry in part.entries), _GROUP_BYTES // _MOST_IN_GROUP)


def _analysed(context: Context, reading: Reading) -> Analysed:
    logs, analyses, files = [], [], reading.files
    for log in reading.logs:
        try:
            analyses.append(analyse(Log(log.data), context.settings.patterns))
            logs.append(log)
        except BenchlensError as error:
            files = [note for note in files if note.name != log.name]
            files.append(FileNote(log.name, "skipped", str(error)))
    return Analysed(replace(reading, logs=logs, files=files), analyses)
