"""Options that several commands share, and what they open."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, make_dataclass, replace
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from benchlens.cli.output import Format, ingest_aloud
from benchlens.errors import BenchlensError
from benchlens.table import SERIES
from benchlens.workspace import AppWorkspace, open_workspace

Filters = dict[str, Any]
Paths = Annotated[
    list[Path] | None, typer.Argument(help="Folders, files or zips to read in place of a store.")
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", envvar="BENCHLENS_CONFIG", help="A benchlens.toml.")
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
ConventionOption = Annotated[
    str | None, typer.Option(help="Which models count: benchlens, penalize, hud, runner or summarize_perf.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="COLUMN=VALUE", help="A series column that the files do not give."),
]
AUTHOR_VARIABLES = ["BENCHLENS_USER", "USER", "USERNAME"]
AllOption = Annotated[bool, typer.Option("--all", help="List every row, unchanged ones too.")]

_Many = Annotated[
    list[str] | None, typer.Option(rich_help_panel="Filters (repeat one to allow several values)")
]
_Day = Annotated[str | None, typer.Option(metavar="DATE", rich_help_panel="Time range")]
_FILTERS = dict.fromkeys([*SERIES, "metric", "branch", "commit"], _Many) | {"since": _Day, "until": _Day}
_FilterOptions = make_dataclass("_FilterOptions", [(name, kind, None) for name, kind in _FILTERS.items()])


@dataclass
class Store:
    """The options that name a store."""

    store: Annotated[
        str | None,
        typer.Option(envvar="BENCHLENS_STORE", help="A store's folder, or a clickhouse:// address."),
    ] = None
    config: ConfigOption = None
    git_repo: Annotated[
        Path | None, typer.Option(help="Take commit times, titles and ancestors from this repository.")
    ] = None

    def open(self, *, create: bool = False) -> AppWorkspace:
        if self.store is None:
            raise BenchlensError("Name a store with --store or BENCHLENS_STORE.")
        return open_workspace(self.store, self.config, self.git_repo, create=create)

    @contextmanager
    def temporary(self) -> Iterator[AppWorkspace]:
        with TemporaryDirectory(prefix="benchlens-") as folder:
            yield replace(self, store=folder).open(create=True)


@dataclass
class Source(Store):
    """The options that name a store, and say how to read files."""

    series: SetOption = None
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="YOURS=NAME", help="What a table's column is: Net=model, or 'p50=latency(ms)'."),
    ] = None
    each_folder: Annotated[bool, typer.Option("--each-folder", help="Make each subfolder a run.")] = False

    @property
    def reading(self) -> dict[str, Any]:
        return {
            "series": assignments(self.series),
            "columns": assignments(self.column),
            "each_folder": self.each_folder,
        }

    def open(self, *, create: bool = False, **facts: Any) -> AppWorkspace:
        reading, bench = self.reading, super().open(create=create)
        return bench.reading(facts, **reading) if facts or any(reading.values()) else bench

    @contextmanager
    def opened(self, paths: Sequence[Path] | None) -> Iterator[AppWorkspace]:
        """Yield these files, read into a temporary store, or else the named store."""
        if not paths and self.store is None:
            raise BenchlensError("Name files to read, or a store with --store or BENCHLENS_STORE.")
        with self.temporary() if paths else nullcontext(self.open()) as bench:
            if paths:
                ingest_aloud(partial(bench.add, paths))
            yield bench

    def for_sides(
        self, base: str | None, head: str | None, what: str
    ) -> AbstractContextManager[AppWorkspace]:
        """Without a store, both sides must be paths. `what` names those that the command takes."""
        if self.store:
            return nullcontext(self.open())
        advice = f"Name {what}, or commits and a store (--store or BENCHLENS_STORE)."
        if base is None or head is None:
            raise BenchlensError(advice)
        if absent := [name for name in (base, head) if not Path(name).exists()]:
            raise BenchlensError(f"There is no folder or file {absent[0]!r}. {advice}")
        return self.temporary()


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of its keyword-only parameters, and pass them as those."""
    fields: dict[Any, type] = {Filters: _FilterOptions}
    declared = inspect.signature(command).parameters.values()
    options = [one for one in declared if one.kind != one.KEYWORD_ONLY]
    groups = {
        one: inspect.signature(fields.get(one.annotation, one.annotation)).parameters
        for one in [*declared][len(options) :]
    }
    options += [one.replace(kind=one.KEYWORD_ONLY) for group in groups.values() for one in group.values()]

    @wraps(command)
    def grouped(**given: Any) -> None:
        for one, names in groups.items():
            given[one.name] = one.annotation(**{name: given.pop(name) for name in names})
        command(**given)

    grouped.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    grouped.__annotations__ = {one.name: one.annotation for one in options}
    return grouped


def assignments(given: Sequence[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    if wrong := [column for column, equals, _ in pairs if not equals]:
        raise BenchlensError(f"Write {wrong[0]!r} as COLUMN=VALUE, such as backend=inductor.")
    return {column.strip(): value.strip() for column, _, value in pairs}
