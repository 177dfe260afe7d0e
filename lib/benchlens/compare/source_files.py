"""What the files behind each side say about how far a comparison can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import pandas as pd

from benchlens import labels
from benchlens.compare.obstacles import is_lost
from benchlens.history import Point, Snapshot
from benchlens.ingest import describe
from benchlens.metrics import Metric
from benchlens.store.base import SourceFile
from benchlens.verdict_types import MOVED, Outcome, Reason


class SourceFiles(NamedTuple):
    base: list[SourceFile]
    head: list[SourceFile]

    @classmethod
    def of(cls, snapshot: Snapshot, base: Point, head: Point) -> Self:
        def files(point: Point) -> list[SourceFile]:
            return [one for run in point.runs for one in snapshot.storage_of(run).table.provenance(run).files]

        return snapshot.remember(("source files", base.key, head.key), lambda: cls(files(base), files(head)))

    def notes(self, rows: pd.DataFrame) -> list[str]:
        """Name the files that were not read, and those whose unended last line some news rests on."""
        in_news = set(rows.loc[rows["verdict"].isin(MOVED) | (rows["outcome"] != Outcome.COMPARED), "model"])
        notes = []
        for role, own, other in [("base", self.base, self.head), ("head", self.head, self.base)]:
            notes += [f"Skipped in {role}: {describe(file)}" for file in _unread(own, other)]
            notes += [
                f"{_name(file)} in {role} may be cut short: the line of {file.unended_model} has no end."
                for file in own
                if file.unended_model and file.unended_model in in_news
            ]
        return notes

    def obstacles(self, rows: pd.DataFrame, metrics: Sequence[Metric]) -> list[str]:
        """A bad file matters where results are absent on its side, or where neither side's copy was read."""
        at_base, at_head = _unread(self.base, self.head), _unread(self.head, self.base)
        absent_at_base = (rows["outcome"] == Outcome.NEW) | (rows["reason_code"] == Reason.NOT_AT_BASE)
        absent_at_head = is_lost(rows, metrics).any()
        on_both_sides = {_name(file) for file in at_base if file.line is None}
        files = [file for file in at_head if absent_at_head or _name(file) in on_both_sides]
        files += at_base if absent_at_base.any() else []
        if not files:
            return []
        return [f"results may be in {labels.listed(map(_name, files))}, which could not be read in full"]


def _unread(own: Sequence[SourceFile], other: Sequence[SourceFile]) -> list[SourceFile]:
    """Return a side's bad files, and those that hold results on the other side but not on this one."""
    read_here, read_there = ({_name(one) for one in side if one.outcome == "read"} for side in (own, other))
    only_there = read_there - read_here
    return [file for file in own if file.outcome == "skipped" or _name(file) in only_there]


def _name(file: SourceFile) -> str:
    return file.name.rpartition("/")[2]
