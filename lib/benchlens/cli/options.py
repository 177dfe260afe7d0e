"""Options that several commands share, and what they open."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from benchlens.cli.progress import ingest_aloud
from benchlens.errors import BenchlensError
from benchlens.history import Context, Selection
from benchlens.readers import Options
from benchlens.settings import FILE_NAME
from benchlens.store.folder import MARKER
from benchlens.workspace import open_context


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"


Command = Callable[..., None]
Paths = Annotated[
    list[Path] | None, typer.Argument(help="Folders, files or zips to read in place of a store.")
]
StoreOption = Annotated[
    str | None,
    typer.Option("--store", envvar="BENCHLENS_STORE", help="A store's folder, or a clickhouse:// address."),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", envvar="BENCHLENS_CONFIG", help="A benchlens.toml.")
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
GitOption = Annotated[
    Path | None,
    typer.Option("--git-repo", help="Take commit times, titles and ancestors from this repository."),
]
ConventionOption = Annotated[
    str | None, typer.Option(help="Which models count: benchlens, penalize, hud, runner or summarize_perf.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="COLUMN=VALUE", help="A series column that the files do not give."),
]
AllOption = Annotated[bool, typer.Option("--all", help="List every row, unchanged ones too.")]

_Many = Annotated[
    list[str] | None, typer.Option(rich_help_panel="Filters (repeat one to allow several values)")
]
_Day = Annotated[str | None, typer.Option(metavar="DATE", rich_help_panel="Time range")]


@dataclass
class _FilterOptions:
    project: _Many = None
    suite: _Many = None
    model: _Many = None
    backend: _Many = None
    dtype: _Many = None
    mode: _Many = None
    device: _Many = None
    platform: _Many = None
    os: _Many = None
    params: _Many = None
    metric: _Many = None
    branch: _Many = None
    commit: _Many = None
    since: _Day = None
    until: _Day = None


@dataclass
class Source:
    """The options that say where results are, and how to read them."""

    store: StoreOption = None
    config: ConfigOption = None
    series: SetOption = None
    each_folder: Annotated[bool, typer.Option("--each-folder", help="Make each subfolder a run.")] = False
    git_repo: GitOption = None

    @property
    def options(self) -> Options:
        return Options(series=assignments(self.series), each_folder=self.each_folder)

    @contextmanager
    def opened(self, paths: Sequence[Path] | None = None) -> Iterator[Context]:
        """Yield these files, read into a temporary store, or else the named store."""
        if paths:
            with temporary_store(self.config, self.git_repo) as context:
                ingest_aloud(context, paths, self.options)
                yield context
        elif self.store is None:
            raise BenchlensError("Name files to read, or a store with --store or BENCHLENS_STORE.")
        else:
            yield existing_store(self.store, self.config, self.git_repo)


def _option_group(keyword: str, group: type, build: Callable[..., object], command: Command) -> Command:
    """Give a command an option for each field of `group`, and pass them to it as one keyword."""
    own = [one for one in inspect.signature(command).parameters.values() if one.name != keyword]
    added = [one.replace(kind=one.KEYWORD_ONLY) for one in inspect.signature(group).parameters.values()]

    @wraps(command)
    def grouped(**given: Any) -> None:
        value = build(**{one.name: given.pop(one.name) for one in added})
        command(**given, **{keyword: value})

    grouped.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    grouped.__annotations__ = {one.name: one.annotation for one in [*own, *added]}
    return grouped


with_filters = partial(_option_group, "selection", _FilterOptions, Selection.of)
with_source = partial(_option_group, "source", Source, Source)


def assignments(given: Sequence[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    if wrong := [column for column, equals, _ in pairs if not equals]:
        raise BenchlensError(f"Write {wrong[0]!r} as COLUMN=VALUE, such as backend=inductor.")
    return {column.strip(): value.strip() for column, _, value in pairs}


def existing_store(store: str | None, config: Path | None, git_repo: Path | None = None) -> Context:
    """Open a store to read it. A mistyped folder is an error here, not a new empty store."""
    if store is None:
        raise BenchlensError("Name a store with --store or BENCHLENS_STORE.")
    if "://" not in store and not _is_store_or_empty(Path(store).expanduser()):
        advice = "`benchlens ingest PATH --store FOLDER` makes one."
        raise BenchlensError(f"There is no store at {store}. {advice}")
    return open_context(store, config, git_repo)


def _is_store_or_empty(folder: Path) -> bool:
    """Opening any other folder, such as one of artifacts, would leave a store's files in it."""
    names = {path.name for path in folder.glob("[!.]*")} - {FILE_NAME, "lost+found"}
    return folder.is_dir() and (not names or not names.isdisjoint({MARKER, "runs"}))


@contextmanager
def temporary_store(config: Path | None, git_repo: Path | None = None) -> Iterator[Context]:
    with TemporaryDirectory(prefix="benchlens-") as folder:
        yield open_context(folder, config, git_repo)
