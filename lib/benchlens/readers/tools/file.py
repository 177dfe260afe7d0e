"""What a tool's reader is given, and what all of them do with it."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from benchlens.errors import BenchlensError
from benchlens.readers.json_files import object_bytes
from benchlens.readers.limits import Allowance
from benchlens.readers.parsed import BadLine
from benchlens.readers.records import Record, mapping, text
from benchlens.readers.typed_values import Times


@dataclass
class ToolFile:
    name: str
    text: str
    object_at: Callable[[str], Record | None] = lambda _: None  # the JSON of another file, by its name
    allowance: Allowance = field(default_factory=Allowance)
    bad_lines: list[BadLine] = field(default_factory=list)

    @cached_property
    def document(self) -> Record:
        """The JSON object from the first brace on, or nothing: the reader of records names a syntax error."""
        self.allowance.check(object_bytes(self.text))
        return mapping(self.text[self.text.find("{") :].rstrip("; \r\n"))

    def neighbour(self, path: str) -> Record | None:
        return self.object_at(posixpath.normpath(f"{self.name}/../{path}"))

    def has(self, *keys: str) -> bool:
        """Whether the file is an object with these keys. Most files are told without being parsed."""
        return all(f'"{key}"' in self.text for key in keys) and self.document.keys() >= set(keys)

    @contextmanager
    def reading(self, benchmark: Any, commit: str = "") -> Iterator[None]:
        """Name a benchmark that cannot be read, and go on with the others."""
        try:
            yield
        except BenchlensError as error:
            self.bad_lines.append(BadLine(None, f"{text(benchmark) or 'a benchmark'}: {error}", commit))


def time_of(value: Any) -> datetime | None:
    """Return a time, or None for one in a locale's own order, as old versions of tools wrote it."""
    with suppress(BenchlensError):
        return Times().parse(text(value))
    return None
