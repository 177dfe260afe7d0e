"""Write many runs to a store in few transactions and queries."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self

import pyarrow as pa

from benchlens.store.base import Provenance, Run, RunName, Store, WholeRun

MOST_RUNS, MOST_ROWS = 2_000, 100_000  # bound the memory, and how long other writers wait


class Batch:
    """A store as one writer sees it. Its writes are held back, and nobody else sees them until a flush.

    The store's write lock is held from the first `writing()` until the next flush, which comes when the
    batch is full and when its `with` block ends.
    """

    def __init__(self, store: Store) -> None:
        self.damaged = store.damaged
        self._store, self._lock = store, ExitStack()
        self._locked, self._depth = False, 0
        self._pending: dict[tuple[RunName, int], WholeRun] = {}
        self._pending_rows = 0
        self._after_flush: list[Callable[[], object]] = []
        self._known: dict[RunName, dict[int, Run]] = {}  # by attempt, pending runs included

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            if kind is None or issubclass(kind, Exception):  # a bad input must not cost the runs before it
                self._flush()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, and hold off any flush, during a read, merge and write."""
        if not self._locked:
            self._lock.enter_context(self._store.writing())
            self._locked, self._known = True, {}
            for run in self._store.runs():
                self._known.setdefault(run.name, {})[run.attempt] = run
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
        if not self._depth and (len(self._pending) >= MOST_RUNS or self._pending_rows >= MOST_ROWS):
            self._flush()

    def runs(self, name: RunName | None = None) -> list[Run]:
        """Return all runs, or the attempts of one."""
        with self.writing():
            names = [name] if name else self._known
            return [run for one in names for run in self._known.get(one, {}).values()]

    def rows_of(self, run: Run, columns: Sequence[str]) -> pa.Table:
        """Return these columns of one run. Text may be dictionary-encoded."""
        if pending := self._pending.get((run.name, run.attempt)):
            return pending.rows.select(columns)
        return self._store.rows_of(run, columns)

    def provenance(self, run: Run) -> Provenance:
        pending = self._pending.get((run.name, run.attempt))
        return pending.provenance if pending else self._store.provenance(run)

    def write(self, run: Run, rows: pa.Table, provenance: Provenance) -> None:
        """Add a run, or replace the one with the same name and attempt."""
        with self.writing():
            self._known.setdefault(run.name, {})[run.attempt] = run
            self._pending[run.name, run.attempt] = WholeRun(run, rows, provenance)
            self._pending_rows += len(rows)

    def once_stored(self, action: Callable[[], object]) -> None:
        """Do this as soon as all that was written so far is in the store, and never if that fails."""
        if self._pending:
            self._after_flush.append(action)
        else:
            action()

    def _flush(self) -> None:
        pending, actions = list(self._pending.values()), self._after_flush
        self._pending, self._pending_rows, self._after_flush, self._locked = {}, 0, [], False
        with self._lock:
            if pending:
                self._store.write_all(pending)
            for action in actions:
                action()
