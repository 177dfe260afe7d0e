"""What an ingest did, for the person or program that asked for it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa

from benchlens import labels
from benchlens.table import FileNote

FAULTS = ("skipped", "unreadable")  # the outcomes of what could not be read
_REPLACED_LISTED = 10_000  # the rest are only counted


@dataclass
class IngestReport:
    """What an ingest did. `skipped` lists the files and lines that could not be read.

    `replaced` has an entry for each result that a later one overrides: its run, series and `metric`, its
    `value`, `detail` and `source`, and the `new_value`, `new_detail` and `new_source` that count now.
    """

    runs: int = 0
    rows: int = 0
    files_read: int = 0
    files_unchanged: int = 0
    files_not_results: int = 0
    skipped: list[FileNote] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    results_replaced: int = 0
    replaced: list[dict[str, Any]] = field(default_factory=list)

    def __str__(self) -> str:
        others = {"unchanged": self.files_unchanged, "not results": self.files_not_results}
        others["skipped"] = len({file.name for file in self.skipped})
        rest = "".join(f", {count:,} {words}" for words, count in others.items() if count)
        added = f"{labels.counted(self.rows, 'row')} in {labels.counted(self.runs, 'run')}"
        replacing = f", replacing {labels.counted(self.results_replaced, 'result')}" if self.replaced else ""
        return f"Added {added}{replacing}. Files: {self.files_read:,} read{rest}."

    def to_dict(self) -> dict[str, Any]:
        skipped = [{"file": file.name, "line": file.line, "reason": file.reason} for file in self.skipped]
        return asdict(self) | {"skipped": skipped}

    def add_files(self, files: Sequence[FileNote], assumptions: Iterable[str]) -> None:
        self.files_read += len({file.name for file in files if file.outcome == "read"})
        self.files_not_results += sum(file.outcome == "not_results" for file in files)
        self.skipped += [file for file in files if file.outcome in FAULTS]
        self.assumptions = list(dict.fromkeys([*self.assumptions, *assumptions]))

    def add_replaced(self, tables: Sequence[pa.Table]) -> None:
        for replaced in tables:
            self.results_replaced += len(replaced)
            self.replaced += replaced[: _REPLACED_LISTED - len(self.replaced)].to_pylist()
        self.add_files([], replacement_sentences(tables))


def describe(file: FileNote) -> str:
    return f"{file.name}{f', line {file.line}' if file.line else ''}: {file.reason}"


def replacement_sentences(tables: Iterable[pa.Table]) -> list[str]:
    """Return a sentence for each pair of files, with the first result that one replaces in the other."""
    sentences = []
    for replaced in filter(len, tables):
        pairs = list(zip(replaced["source"].to_pylist(), replaced["new_source"].to_pylist(), strict=True))
        for (old, new), count in Counter(pairs).items():
            [first] = replaced.slice(pairs.index((old, new)), 1).to_pylist()
            before, after = (_result(first[f"{side}value"], first[f"{side}detail"]) for side in ("", "new_"))
            example = f"{first['model']} {first['metric']}".strip() + f" was {before} and is {after}"
            whose = "it gave before" if old == new else f"{old} gave"
            sentences.append(f"{new} replaces {labels.counted(count, 'result')} that {whose}: {example}.")
    return sentences


def _result(value: float | None, detail: str) -> str:
    return (detail or "a failure") if value is None else f"{value:g}"
