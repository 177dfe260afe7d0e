"""The one door to a store: a short method for each question.

`Workspace` is what docs/python.md describes. `AppWorkspace` adds what only commands and routes ask, and
`project_view.py` what only pages ask. Each method imports its question's package when it is called, so that
a summary does not wait for the readers, or a comparison for the alerts.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pandas as pd
from pydantic import ValidationError

from benchlens.errors import BenchlensError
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
from benchlens.settings import FILE_NAME, Settings, explain, load_settings
from benchlens.store import MARKER, Run, StoreChangedError, open_storage, save_as
from benchlens.table import FileNote

if TYPE_CHECKING:
    from benchlens.alerts import Action, Alert, News, Stopped, Watchlist
    from benchlens.compare import Best, Comparison
    from benchlens.explain import Explanation
    from benchlens.ingest import IngestReport
    from benchlens.logs import Review
    from benchlens.overview import Period
    from benchlens.readers import Options
    from benchlens.runner import Bisection, Measurement, NextCommit, Recipe, Suggestion
    from benchlens.stats.summary import Convention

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
    if git_repo:
        git = GitRepositories(Path(git_repo), {})
    else:
        git = GitRepositories(settings.git_repo, settings.git_repos)
    return Context(open_storage(os.fspath(store)), settings, git)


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
        from benchlens.ingest import ingest

        options = ingest_options(facts, series=set or {}, columns=columns or {}, each_folder=each_folder)
        return ingest(self._context, [Path(path) for path in paths], options, force=force)

    def results(self, **filters: Any) -> pd.DataFrame:
        """Return the long table."""
        from benchlens import overview

        frame: pd.DataFrame = overview.long_table(*self._select(filters)).to_pandas()
        return frame.astype({"batch_size": "Int64"})

    def summary(self, convention: str | None = None, **filters: Any) -> pd.DataFrame:
        """Return a row per commit, config and metric: `value`, `passed`, `total`, `counted`."""
        from benchlens import overview

        return overview.summary(*self._select(filters), self._context.convention(convention))

    def compare(
        self, base: PathLike | None, head: PathLike = LATEST, *, convention: str | None = None, **filters: Any
    ) -> Comparison:
        """Compare two commits, ranges, run ids, branches, folders or zips. With no base, one is chosen."""
        from benchlens.compare import compare_sides, opened_sides

        with opened_sides(self._snapshot(), base, head, Selection.of(**filters), self._options) as sides:
            return compare_sides(sides, self._context.convention(convention))

    def explain(
        self,
        base: PathLike | None = None,
        head: PathLike = LATEST,
        *,
        alert: str | None = None,
        **filters: Any,
    ) -> Explanation:
        """Say why numbers moved in an alert, or between two sides: traces, or names as for `compare`."""
        from benchlens.explain import explain_alert, explain_named

        if alert is None:
            return explain_named(self._snapshot(), base, head, Selection.of(**filters), self._options)
        if base is not None or head != LATEST:
            raise BenchlensError("Name two sides or an alert, not both.")
        from benchlens.alerts import watchlist

        snapshot, selection = self._select(filters)
        return explain_alert(snapshot, watchlist(snapshot).find(alert), selection)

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
        from benchlens import compare

        snapshot, selection = self._select(filters)
        return compare.difference(snapshot, base, head, at, selection, self._context.convention(convention))

    def best(self, by: str = "backend", at: str = LATEST, **filters: Any) -> pd.DataFrame:
        """Return a row per model, remaining config and value of `by`; `best` marks the fastest and ties."""
        from benchlens.compare import BEST_COLUMNS

        return pd.concat([one.rows[BEST_COLUMNS] for one in self._best(by, at, filters)], ignore_index=True)

    def steps(self, **filters: Any) -> pd.DataFrame:
        """Return a row per lasting step on the main branch; `commit` is the first at the new level."""
        from benchlens.compare import metrics_in
        from benchlens.overview import STEP_COLUMNS, steps_table

        snapshot, selection = self._select(filters)
        found = []
        for project in snapshot.projects(selection):
            history = snapshot.history(project, project.timeline(selection), selection)
            if len(steps := steps_table(history, metrics_in(history, selection, snapshot.settings))):
                found.append(with_own_names(steps))
        return pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=STEP_COLUMNS)

    def alerts(self, all: bool = False, **filters: Any) -> pd.DataFrame:
        """Return a row per open alert, worst first. With `all`, the closed ones follow."""
        from benchlens import alerts, runner

        snapshot, selection = self._select(filters)
        records = runner.alerts_json(snapshot, alerts.watchlist(snapshot, selection).listed(everything=all))
        always = [*alerts.ALERT_COLUMNS, "members", "aggregates", "notes"]
        return pd.DataFrame(records) if records else pd.DataFrame(columns=always)

    def failures(self, commit: str = LATEST, **filters: Any) -> pd.DataFrame:
        """Return a row per series that failed at a commit, with its stage, cause, log line and command."""
        from benchlens import overview

        return overview.failed_series(*self._select(filters), commit)

    def runs(self, **filters: Any) -> pd.DataFrame:
        """Return a row per run and attempt, newest first."""
        from benchlens import ingest

        return ingest.runs_table(*self._select(filters))

    def period(self, days: int = 7, *, convention: str | None = None, **filters: Any) -> Period:
        """Judge each config's last runs against those of `days` earlier."""
        from benchlens import overview

        return overview.period_of_projects(*self._select(filters), self._context.convention(convention), days)

    def _best(self, by: str, at: str, filters: Mapping[str, Any]) -> list[Best]:
        from benchlens.compare import best_configs

        snapshot, selection = self._select(filters)
        return best_configs(snapshot, by, at, selection)

    def _snapshot(self) -> Snapshot:
        return self._pinned or self._context.snapshot()

    def _select(self, filters: Mapping[str, Any]) -> tuple[Snapshot, Selection]:
        snapshot = self._snapshot()
        return snapshot, with_commits_resolved(snapshot, Selection.of(**filters))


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
        return {run.commit for run in self._snapshot().runs}

    def convention(self, name: str | None) -> Convention:
        return self._context.convention(name)

    def reading(self, facts: Mapping[str, Any], **how: Any) -> AppWorkspace:
        """Return a workspace that reads files with these run facts, and other fields of `Options`."""
        return AppWorkspace(self._context, ingest_options(facts, **how))

    def add(
        self, paths: Sequence[Path], *, force: bool = False, progress: Progress | None = None
    ) -> IngestReport:
        from benchlens.ingest import ingest

        options = self._options or ingest_options({})
        return ingest(self._context, paths, options, force=force, progress=progress)

    def pull(self, address: str, repo: str, benchmark: str, since: str | None, **how: Any) -> IngestReport:
        from benchlens.ingest import pull

        return pull(self._context, address, repo, benchmark, since=Selection.of(since).since, **how)

    def export(self, form: str, **filters: Any) -> bytes:
        from benchlens.export import write_table
        from benchlens.overview import long_table

        return write_table(long_table(*self._select(filters)), form)

    def check_filters(self, **filters: Any) -> list[str]:
        """Return a sentence for each value that matches nothing. An unknown commit is an error."""
        snapshot, selection = self._select(filters)
        hints, named = unknown_values(snapshot.projects(), selection), selection.get("commit")
        if named and not hints and self.commits.isdisjoint(named):
            raise UnknownCommitError(named[0])
        return hints

    def perf_summary(self, folder: Path, *, perf_compare: bool) -> tuple[pd.DataFrame, list[FileNote]]:
        from benchlens.overview import perf_summary

        return perf_summary(self._context, folder, perf_compare=perf_compare)

    def best_by_project(self, by: str, at: str, **filters: Any) -> list[Best]:
        return self._best(by, at, filters)

    def report(self, convention: str | None, filters: Mapping[str, Any], **options: Any) -> str:
        """The filter `since` is where the period begins, and may be a commit or a tag."""
        from benchlens.overview.report import ReportOptions, weekly_report

        chosen = ReportOptions(since=filters.get("since"), **options)
        return weekly_report(*self._select({**filters, "since": None}), self.convention(convention), chosen)

    def compare_with_why(
        self, base: PathLike | None, head: PathLike, *, convention: str | None, **filters: Any
    ) -> tuple[Comparison, str]:
        """Return `compare` and its "Why" line, which is found while the files of a side are still open."""
        from benchlens.compare import compare_sides, opened_sides

        with opened_sides(self._snapshot(), base, head, Selection.of(**filters), self._options) as sides:
            comparison = compare_sides(sides, self.convention(convention))
            if not comparison.got_worse:
                return comparison, ""
            from benchlens.explain import why_line_between

            return comparison, why_line_between(sides.snapshot, sides.pairs, sides.selection)

    def compare_stored(
        self, base: str | None, head: str, convention: str | None, /, **filters: Any
    ) -> Comparison:
        """For names that come from the network: they mean commits, runs or branches, and never a path."""
        from benchlens.compare import compare_stored

        return compare_stored(
            self._snapshot(), base, head, Selection.of(**filters), self.convention(convention)
        )

    def log_reviews(self, commit: str, **filters: Any) -> list[Review]:
        from benchlens.logs import review_stored

        return review_stored(self._snapshot(), commit, Selection.of(**filters))

    def watchlist(self, /, **filters: Any) -> Watchlist:
        from benchlens.alerts import watchlist

        return watchlist(*self._select(filters))

    def alerts_json(self, alerts: Sequence[Alert]) -> list[dict[str, Any]]:
        from benchlens.runner import alerts_json

        return alerts_json(self._snapshot(), alerts)

    def first_suspects(self, alerts: Sequence[Alert]) -> pd.DataFrame:
        from benchlens.runner import first_suspects_table

        return first_suspects_table(self._snapshot(), alerts)

    def issue_text(self, alert: Alert) -> str:
        from benchlens import alerts, explain, runner
        from benchlens.alerts.messages import issue_text

        snapshot = self._snapshot()
        excerpt, why = alerts.log_excerpt(snapshot, alert), explain.explain_alert(snapshot, alert).line
        return issue_text(alert, self.settings, excerpt, why, runner.which_commit_markdown(snapshot, alert))

    def act(self, id: str, action: Action, author: str, text: str, issue: str = "", **filters: Any) -> Alert:
        from benchlens.alerts import act

        snapshot, selection = self._select(filters)
        return act(snapshot, id, action, author, text, issue, selection=selection)

    def act_on(
        self, shown: Sequence[Alert], action: Action, *note: str, series: Collection[int] | None = None
    ) -> None:
        """`note` is the author, a text and an issue link."""
        from benchlens.alerts import act_on

        act_on(self._snapshot(), shown, action, *note, series=series)

    def notify(self, on_stopped: Callable[[Stopped], None], **filters: Any) -> list[News]:
        """Post the news to the webhook, and return them. `on_stopped` hears of each project that stopped."""
        from benchlens.alerts import notify
        from benchlens.alerts.messages import webhook
        from benchlens.explain import explain_alert

        hook = webhook.Webhook(self.settings)

        def send(news: Sequence[News]) -> None:
            hook.post(
                webhook.message(
                    news, self.settings, lambda alert: explain_alert(self._snapshot(), alert).line
                )
            )

        def send_stopped(stop: Stopped) -> None:
            hook.post(webhook.stopped_message(stop, self.settings))
            on_stopped(stop)

        return notify(self._context, self._select(filters)[1], send, send_stopped)

    def bisect(
        self, target: Alert | str, recipe: Recipe, filters: Mapping[str, Any], **how: Any
    ) -> Bisection:
        from benchlens.runner import bisect

        return bisect(self._snapshot(), target, recipe, Selection.of(**filters), **how)

    def measure(
        self, recipes: Sequence[Recipe], refs: tuple[str, str] | None, filters: Mapping[str, Any], **how: Any
    ) -> Measurement:
        from benchlens.runner import measure

        return measure(self._snapshot(), recipes, refs, Selection.of(**filters), **how)

    def next_commit(self, alert: Alert) -> NextCommit:
        from benchlens.runner import next_commit

        return next_commit(self._snapshot(), alert)

    def suggest_command(self, alert: Alert) -> Suggestion:
        from benchlens.runner import suggest_command

        return suggest_command(self._snapshot(), alert)

    def remove(self, names: Sequence[str], *, dry_run: bool, **filters: Any) -> Removal:
        from benchlens.ingest import runs_named

        snapshot, selection = self._select(filters)
        named = {run.revision: run for name in names for run in runs_named(snapshot, name, selection)}
        return self._remove(snapshot, list(named.values()), dry_run=dry_run)

    def prune(self, age: str, *, dry_run: bool, **filters: Any) -> Removal:
        from benchlens.alerts import commits_in_use
        from benchlens.ingest import prunable

        snapshot, selection = self._select(filters)
        going, kept = prunable(snapshot, age, selection, commits_in_use(snapshot))
        return self._remove(snapshot, going, dry_run=dry_run, kept=len(kept))

    def _remove(self, snapshot: Snapshot, runs: Sequence[Run], *, dry_run: bool, kept: int = 0) -> Removal:
        from benchlens.ingest import remove_runs, table_of

        removal = Removal(table_of(snapshot, runs), len(snapshot.all_runs), kept)
        if runs and not dry_run:
            remove_runs(self._context, runs)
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


def save(data: bytes, path: Path) -> None:
    """Write a file that the user named. A failure leaves the old one whole."""
    try:
        save_as(path, data)
    except OSError as error:
        raise BenchlensError(f"Cannot write {path}: {error.strerror}.") from None


def read_with_retries(read: Callable[[], T], attempts: int = 5) -> T:
    """A read that overlaps a prune is no fault of the caller's. The next one sees the store after it."""
    for _ in range(attempts - 1):
        with suppress(StoreChangedError):
            return read()
    return read()


def ingest_options(facts: Mapping[str, Any], **how: Any) -> Options:
    from benchlens.readers import Options, RunFacts

    try:
        return Options(RunFacts(**facts), **how)
    except ValidationError as error:
        raise BenchlensError(explain(error).replace("unknown setting", "not a run fact")) from None
