"""The one door to a store: a short method for each question.

`Workspace` is what docs/python.md describes. `AppWorkspace` adds what only commands and routes ask, and
`project_view.py` what only pages ask. A question's package is imported on first use, so that a summary
does not wait for the readers, or a comparison for the alerts.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pandas as pd
from pydantic import ValidationError

from benchlens.errors import BenchlensError
from benchlens.export import write_table
from benchlens.history import (
    LATEST,
    Context,
    GitRepositories,
    Selection,
    Snapshot,
    UnknownCommitError,
    unknown_values,
    with_commits_resolved,
)
from benchlens.metrics import with_own_names
from benchlens.settings import FILE_NAME, Settings, load_settings
from benchlens.settings import explain as what_was_refused
from benchlens.store import MARKER, Run, StoreChangedError, open_storage
from benchlens.store import save_as as save_as
from benchlens.table import FileNote


class _OnFirstUse:
    def __init__(self, package: str) -> None:
        self._package = package

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(f"benchlens.{self._package}"), name)


if TYPE_CHECKING:
    from benchlens import alerts, compare, explain, ingest, logs, overview, readers, runner
    from benchlens.alerts import Action, Alert, News, Stopped, Watchlist
    from benchlens.compare import Best, Comparison
    from benchlens.explain import Explanation
    from benchlens.ingest import IngestReport
    from benchlens.logs import Review
    from benchlens.overview import Period
    from benchlens.readers import Options
    from benchlens.runner import Bisection, Measurement, NextCommit, Recipe, Subject
    from benchlens.stats.summary import Convention
else:
    alerts, compare, explain, ingest, logs, overview, readers, runner = map(
        _OnFirstUse, ["alerts", "compare", "explain", "ingest", "logs", "overview", "readers", "runner"]
    )

T = TypeVar("T")
Progress = Callable[[int, int], None]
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
    settings = load_settings(os.fspath(config) if config else None)
    repositories = (Path(git_repo), {}) if git_repo else (settings.git_repo, settings.git_repos)
    return Context(open_storage(os.fspath(store)), settings, GitRepositories(*repositories))


class Workspace:
    """Every method that reads takes filters: `since`, `until`, or any column, by value or list of values."""

    def __init__(
        self, context: Context, options: Options | None = None, pinned: Snapshot | None = None
    ) -> None:
        """`options` say how to read files. A `pinned` workspace answers from that version of the store."""
        self._context, self._options, self._pinned = context, options, pinned

    def ingest(
        self,
        *paths: PathLike,
        set: Mapping[str, str] | None = None,
        columns: Mapping[str, str] | None = None,
        each_folder: bool = False,
        force: bool = False,
        **facts: Any,
    ) -> IngestReport:
        """Add folders, files or zips.

        `facts` are the keys of run.json. `set` gives series columns, such as the backend, that the files
        do not. `columns` says what a table's own columns stand for, as in {"Network": "model"}. `force`
        reads files again though they are unchanged.
        """
        options = ingest_options(facts, series=set or {}, columns=columns or {}, each_folder=each_folder)
        return ingest.ingest(self._context, [Path(path) for path in paths], options, force=force)

    def results(self, **filters: Any) -> pd.DataFrame:
        """Return the long table."""
        frame: pd.DataFrame = overview.long_table(*self._select(filters)).to_pandas()
        return frame.astype({"batch_size": "Int64"})

    def summary(self, convention: str | None = None, **filters: Any) -> pd.DataFrame:
        """Return a row per commit, config and metric: `value`, `passed`, `total`, `counted`."""
        snapshot, selection = self._select(filters)
        # A mistyped filter leaves `latest` without a commit too. That is no error, and a hint tells of it.
        named, hints = selection.get("commit"), unknown_values(snapshot.projects(), selection)
        if named and snapshot.commits.isdisjoint(named) and not hints:
            raise UnknownCommitError(named[0])
        return overview.summary(snapshot, selection, self._context.convention(convention))

    def compare(
        self, base: PathLike | None, head: PathLike = LATEST, *, convention: str | None = None, **filters: Any
    ) -> Comparison:
        """Compare two commits, ranges, run ids, branches, folders or zips. With no base, one is chosen."""
        with compare.opened_sides(
            self._snapshot(), base, head, Selection.of(**filters), self._options
        ) as sides:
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
            return explain.explain_named(self._snapshot(), base, head, Selection.of(**filters), self._options)
        if base is not None or head != LATEST:
            raise BenchlensError("Name two sides or an alert, not both.")
        snapshot, selection = self._select(filters)
        return explain.explain_alert(snapshot, alerts.watchlist(snapshot).find(alert), selection)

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

    def best(self, by: str = "backend", at: str = LATEST, **filters: Any) -> pd.DataFrame:
        """Return a row per model, remaining config and value of `by`; `best` marks the fastest and ties."""
        snapshot, selection = self._select(filters)
        found = compare.best_configs(snapshot, by, at, selection)
        return pd.concat([one.rows[compare.BEST_COLUMNS] for one in found], ignore_index=True)

    def steps(self, **filters: Any) -> pd.DataFrame:
        """Return a row per lasting step on the main branch; `commit` is the first at the new level."""
        snapshot, selection = self._select(filters)
        found = []
        for project in snapshot.projects(selection):
            history = snapshot.history(project, project.timeline(selection), selection)
            metrics = compare.metrics_in(history, selection, snapshot.settings)
            if len(steps := overview.steps_table(history, metrics)):
                found.append(with_own_names(steps))
        return pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=overview.STEP_COLUMNS)

    def alerts(self, all: bool = False, **filters: Any) -> pd.DataFrame:
        """Return a row per open alert, worst first. With `all`, the closed ones follow."""
        snapshot, selection = self._select_alerts(filters)
        listed = alerts.watchlist(snapshot, selection).listed(everything=all)
        records = runner.alerts_json(snapshot, listed)
        always = [*alerts.ALERT_COLUMNS, "members", "aggregates", "notes"]
        return pd.DataFrame(records) if records else pd.DataFrame(columns=always)

    def failures(self, commit: str = LATEST, **filters: Any) -> pd.DataFrame:
        """Return a row per series that failed at a commit, with its stage, cause, log line and command."""
        return overview.failed_series(*self._select(filters), commit)

    def runs(self, **filters: Any) -> pd.DataFrame:
        """Return a row per run and attempt, newest first."""
        return ingest.runs_table(*self._select(filters))

    def period(self, days: int = 7, *, convention: str | None = None, **filters: Any) -> Period:
        """Judge each config's last runs against those of `days` earlier."""
        return overview.period_of_projects(*self._select(filters), self._context.convention(convention), days)

    def _snapshot(self) -> Snapshot:
        return self._pinned or self._context.snapshot()

    def _select(self, filters: Mapping[str, Any]) -> tuple[Snapshot, Selection]:
        snapshot = self._snapshot()
        return snapshot, with_commits_resolved(snapshot, Selection.of(**filters))

    def _select_alerts(self, filters: Mapping[str, Any]) -> tuple[Snapshot, Selection]:
        if filters.get("branch") or filters.get("commit"):
            raise BenchlensError(
                "Alerts watch the main branch. Use --until for an earlier night, or `compare` for a branch."
            )
        return self._select(filters)


class Removal(NamedTuple):
    runs: pd.DataFrame  # as `Workspace.runs` lists them
    stored: int  # how many runs the store had
    kept: int  # the runs that are old enough to be pruned, but that alerts rest on


class AppWorkspace(Workspace):
    """What commands and routes ask beyond the manual. None of it is public."""

    @property
    def settings(self) -> Settings:
        return (self._pinned or self._context).settings

    @property
    def commits(self) -> set[str]:
        return self._snapshot().commits

    def convention(self, name: str | None) -> Convention:
        return self._context.convention(name)

    def reading(self, facts: Mapping[str, Any], **how: Any) -> AppWorkspace:
        """Return a workspace that reads files with these run facts, and other fields of `Options`."""
        return AppWorkspace(self._context, ingest_options(facts, **how))

    def add(
        self, paths: Sequence[Path], *, force: bool = False, progress: Progress | None = None
    ) -> IngestReport:
        options = self._options or ingest_options({})
        return ingest.ingest(self._context, paths, options, force=force, progress=progress)

    def pull(self, address: str, repo: str, benchmark: str, since: str | None, **how: Any) -> IngestReport:
        return ingest.pull(self._context, address, repo, benchmark, since=Selection.of(since).since, **how)

    def export(self, form: str, **filters: Any) -> bytes:
        return write_table(overview.long_table(*self._select(filters)), form)

    def hints(self, **filters: Any) -> list[str]:
        """Return a sentence for each filter value that matches nothing."""
        return unknown_values(self._snapshot().projects(), self._select(filters)[1])

    def perf_summary(self, folder: Path, *, perf_compare: bool) -> tuple[pd.DataFrame, list[FileNote]]:
        return overview.perf_summary(self._context, folder, perf_compare=perf_compare)

    def best_by_project(self, by: str, at: str, **filters: Any) -> list[Best]:
        snapshot, selection = self._select(filters)
        return compare.best_configs(snapshot, by, at, selection)

    def report(self, convention: str | None, filters: Mapping[str, Any], **options: Any) -> str:
        """The filter `since` is where the period begins, and may be a commit or a tag."""
        from benchlens.overview.report import ReportOptions, weekly_report

        chosen = ReportOptions(since=filters.get("since"), **options)
        return weekly_report(*self._select({**filters, "since": None}), self.convention(convention), chosen)

    def compare_with_why(
        self, base: PathLike | None, head: PathLike, *, convention: str | None, **filters: Any
    ) -> tuple[Comparison, str]:
        """Return `compare` and its "Why" line, which is found while the files of a side are still open."""
        with compare.opened_sides(
            self._snapshot(), base, head, Selection.of(**filters), self._options
        ) as sides:
            comparison = compare.compare_sides(sides, self.convention(convention))
            if not comparison.got_worse:
                return comparison, ""
            return comparison, explain.why_line_between(sides.snapshot, sides.pairs, sides.selection)

    def compare_stored(
        self, base: str | None, head: str, convention: str | None, /, **filters: Any
    ) -> Comparison:
        """For names that come from the network: they mean commits, runs or branches, and never a path."""
        return compare.compare_stored(
            self._snapshot(), base, head, Selection.of(**filters), self.convention(convention)
        )

    def log_reviews(self, commit: str, **filters: Any) -> list[Review]:
        return logs.review_stored(self._snapshot(), commit, Selection.of(**filters))

    def watchlist(self, /, **filters: Any) -> Watchlist:
        return alerts.watchlist(*self._select_alerts(filters))

    def alerts_json(self, alerts: Sequence[Alert]) -> list[dict[str, Any]]:
        return runner.alerts_json(self._snapshot(), alerts)

    def first_suspects(self, alerts: Sequence[Alert]) -> pd.DataFrame:
        in_git = any(self._context.git.of(alert.project) for alert in alerts)  # or the runner loads in vain
        return runner.first_suspects_table(self._snapshot(), alerts) if in_git else pd.DataFrame()

    def issue_text(self, alert: Alert) -> str:
        from benchlens.alerts.messages import issue_text

        snapshot = self._snapshot()
        excerpt = alerts.log_excerpt(snapshot, alert)
        which_commit = runner.which_commit_markdown(snapshot, alert)
        return issue_text(alert, self.settings, excerpt, self._why(alert), which_commit)

    def act(self, id: str, action: Action, author: str, text: str, issue: str = "", **filters: Any) -> Alert:
        snapshot, selection = self._select_alerts(filters)
        return alerts.act(snapshot, id, action, author, text, issue, selection=selection)

    def act_on(
        self, shown: Sequence[Alert], action: Action, *note: str, series: Collection[int] | None = None
    ) -> None:
        """`note` is the author, a text and an issue link."""
        alerts.act_on(self._snapshot(), shown, action, *note, series=series)

    def notify(self, on_stopped: Callable[[Stopped], None], **filters: Any) -> list[News]:
        """Post the news to the webhook, and return them. `on_stopped` hears of each project that stopped."""
        from benchlens.alerts.messages import webhook

        hook = webhook.Webhook(self.settings)

        def send(news: Sequence[News]) -> None:
            hook.post(webhook.message(news, self.settings, self._why))

        def send_stopped(stop: Stopped) -> None:
            hook.post(webhook.stopped_message(stop, self.settings))
            on_stopped(stop)

        return alerts.notify(self._context, self._select(filters)[1], send, send_stopped)

    def _why(self, alert: Alert) -> str:
        return explain.explain_alert(self._snapshot(), alert).line

    def bisect(self, recipe: Recipe, target: Alert | str, **filters: Any) -> Bisection:
        return runner.bisect(self._snapshot(), recipe, Selection.of(**filters), target)

    def measure(self, recipe: Recipe, refs: Sequence[str], out: Path | None, **filters: Any) -> Measurement:
        return runner.measure(self._snapshot(), recipe, Selection.of(**filters), refs, out)

    def next_commit(self, alert: Alert) -> NextCommit:
        return runner.next_commit(self._snapshot(), alert)

    def suggest_command(self, alert: Alert) -> tuple[Subject, str]:
        return runner.suggest_command(self._snapshot(), alert)

    def remove(self, names: Sequence[str], *, dry_run: bool, **filters: Any) -> Removal:
        snapshot, selection = self._select(filters)
        named = {run.revision: run for name in names for run in ingest.runs_named(snapshot, name, selection)}
        return self._remove(snapshot, list(named.values()), dry_run=dry_run)

    def prune(self, age: str, *, dry_run: bool, **filters: Any) -> Removal:
        snapshot, selection = self._select(filters)
        going, kept = ingest.prunable(snapshot, age, selection, alerts.commits_in_use(snapshot))
        return self._remove(snapshot, going, dry_run=dry_run, kept=len(kept))

    def _remove(self, snapshot: Snapshot, runs: Sequence[Run], *, dry_run: bool, kept: int = 0) -> Removal:
        removal = Removal(ingest.table_of(snapshot, runs), len(snapshot.all_runs), kept)
        if runs and not dry_run:
            ingest.remove_runs(self._context, runs)
        return removal


def open_workspace(store: str, config: Path | None, git_repo: Path | None, *, create: bool) -> AppWorkspace:
    """Unless asked to `create` it, a mistyped folder is an error, and not a new empty store."""
    if not create and "://" not in store:
        # Opening any other folder, such as one of artifacts, would leave a store's files in it.
        folder = Path(store).expanduser()
        names = {path.name for path in folder.glob("[!.]*")} - {FILE_NAME, "lost+found"}
        if not folder.is_dir() or (names and names.isdisjoint({MARKER, "runs"})):
            advice = "`benchlens ingest PATH --store FOLDER` makes one."
            raise BenchlensError(f"There is no store at {store}. {advice}")
    return AppWorkspace(open_context(store, config, git_repo))


def read_with_retries(read: Callable[[], T], attempts: int = 5) -> T:
    """A read that overlaps a prune is no fault of the caller's. The next one sees the store after it."""
    for _ in range(attempts - 1):
        with suppress(StoreChangedError):
            return read()
    return read()


def ingest_options(facts: Mapping[str, Any], **how: Any) -> Options:
    try:
        return readers.Options(readers.RunFacts(**facts), **how)
    except ValidationError as error:
        raise BenchlensError(what_was_refused(error).replace("unknown setting", "not a run fact")) from None
