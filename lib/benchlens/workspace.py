"""The public face of a store: ingest, read, summarise, compare."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import ValidationError

from benchlens import alerts, compare, ingest, overview
from benchlens import explain as explaining
from benchlens.compare import Comparison
from benchlens.errors import BenchlensError
from benchlens.history import LATEST, Context, GitRepositories, Selection, Snapshot, with_commits_resolved
from benchlens.ingest import IngestReport
from benchlens.metric_keys import with_own_names
from benchlens.overview import STEP_COLUMNS, steps_table
from benchlens.settings import explain, load_settings
from benchlens.store.storage import open_storage

if TYPE_CHECKING:
    from benchlens.explain import Explanation
    from benchlens.overview import Period
    from benchlens.readers import Options

PathLike = str | os.PathLike[str]


def connect(
    store: PathLike, config: PathLike | None = None, *, git_repo: PathLike | None = None
) -> Workspace:
    """Open a store: a folder, created if absent, or a clickhouse:// address.

    `config` is a benchlens.toml. With `git_repo`, commit times, titles and ancestors come from git.
    """
    return Workspace(open_context(store, config, git_repo))


def open_context(
    store: PathLike, config: PathLike | None = None, git_repo: PathLike | None = None
) -> Context:
    """Open a store for the pages and commands, which use more of it than the public Workspace offers."""
    settings = load_settings(os.fspath(config) if config else None)
    if git_repo:
        git = GitRepositories(Path(git_repo), {})
    else:
        git = GitRepositories(settings.git_repo, settings.git_repos)
    return Context(open_storage(os.fspath(store)), settings, git)


class Workspace:
    """Every method that reads takes filters: `since`, `until`, or any column, by value or list of values."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def ingest(
        self,
        *paths: PathLike,
        set: Mapping[str, str] | None = None,
        each_folder: bool = False,
        force: bool = False,
        **facts: Any,
    ) -> IngestReport:
        """Add folders, files or zips.

        `facts` are the keys of run.json. `set` gives series columns, such as the backend, that the files
        do not. `force` reads files again though they are unchanged.
        """
        options = ingest_options(facts, set or {}, each_folder=each_folder)
        return ingest.ingest(self._context, [Path(path) for path in paths], options, force=force)

    def results(self, **filters: Any) -> pd.DataFrame:
        """Return the long table."""
        frame: pd.DataFrame = overview.long_table(*self._select(filters)).to_pandas()
        return frame.astype({"batch_size": "Int64"})

    def summary(self, convention: str | None = None, **filters: Any) -> pd.DataFrame:
        """Return a row per commit, config and metric: `value`, `passed`, `total`, `counted`."""
        return overview.summary(*self._select(filters), self._context.convention(convention))

    def compare(
        self, base: PathLike | None, head: PathLike = LATEST, *, convention: str | None = None, **filters: Any
    ) -> Comparison:
        """Compare two commits, run ids, branches, folders or zips. With no base, one is chosen."""
        with compare.opened_sides(self._context.snapshot(), base, head, Selection.of(**filters)) as sides:
            return compare.compare_sides(sides, self._context.convention(convention))

    def explain(
        self,
        base: PathLike | None = None,
        head: PathLike = LATEST,
        *,
        alert: str | None = None,
        **filters: Any,
    ) -> Explanation:
        """Say why numbers moved in an alert, or between two sides: traces, or names as for `compare`."""
        if alert is None:
            return explaining.explain_named(self._context.snapshot(), base, head, Selection.of(**filters))
        if base is not None or head != LATEST:
            raise BenchlensError("Name two sides or an alert, not both.")
        snapshot, selection = self._select(filters)
        return explaining.explain_alert(snapshot, alerts.watchlist(snapshot).find(alert), selection)

    def diff(
        self,
        base: Mapping[str, Any],
        head: Mapping[str, Any],
        *,
        at: str = LATEST,
        convention: str | None = None,
        **filters: Any,
    ) -> Comparison:
        """Compare two filters, such as two backends, at the latest commit or `at` another."""
        snapshot, selection = self._select(filters)
        return compare.difference(snapshot, base, head, at, selection, self._context.convention(convention))

    def steps(self, **filters: Any) -> pd.DataFrame:
        """Return a row per lasting step on the main branch; `commit` is the first at the new level."""
        snapshot, selection = self._select(filters)
        found = []
        for project in snapshot.projects(selection):
            history = snapshot.history(project, project.timeline(selection), selection)
            if len(steps := steps_table(history, compare.metrics_in(history, selection, snapshot.settings))):
                found.append(with_own_names(steps))
        return pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=STEP_COLUMNS)

    def alerts(self, all: bool = False, **filters: Any) -> pd.DataFrame:
        """Return a row per open alert, worst first. With `all`, the closed ones follow."""
        listed = alerts.watchlist(*self._select(filters)).listed(everything=all)
        return pd.DataFrame(
            alerts.alert_records(listed), columns=[*alerts.ALERT_COLUMNS, "members", "aggregates", "notes"]
        )

    def failures(self, commit: str = LATEST, **filters: Any) -> pd.DataFrame:
        """Return a row per series that failed at a commit, with its stage, cause, log line and command."""
        return overview.failed_series(*self._select(filters), commit)

    def runs(self, **filters: Any) -> pd.DataFrame:
        """Return a row per run and attempt, newest first."""
        return ingest.runs_table(*self._select(filters))

    def period(self, days: int = 7, *, convention: str | None = None, **filters: Any) -> Period:
        """Judge each config's newest run against where it stood `days` earlier."""
        return overview.period_of_projects(*self._select(filters), self._context.convention(convention), days)

    def _select(self, filters: Mapping[str, Any]) -> tuple[Snapshot, Selection]:
        snapshot = self._context.snapshot()
        return snapshot, with_commits_resolved(snapshot, Selection.of(**filters))


def ingest_options(
    facts: Mapping[str, Any], series: Mapping[str, str], *, each_folder: bool = False
) -> Options:
    from benchlens.readers import Options, RunFacts

    try:
        return Options(RunFacts(**facts), series, each_folder)
    except ValidationError as error:
        raise BenchlensError(explain(error).replace("unknown setting", "not a run fact")) from None
