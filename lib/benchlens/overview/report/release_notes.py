"""Release notes to paste: what changed since a commit, tag or date, in at most 40 lines of Markdown."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.alerts import Alert, AlertState, watchlist
from benchlens.compare import judged_rows
from benchlens.errors import BenchlensError
from benchlens.explain import explain_alert
from benchlens.metrics import PASS_RATE
from benchlens.overview import Board, Period, lastingly_fixed
from benchlens.render.markdown import escape
from benchlens.table import CONFIG, SERIES
from benchlens.verdict_types import MOVED, Outcome, Verdict

_LINES, _FEWEST_LINES = 40, 10  # in all, and for one project
_SERIES = [column for column in SERIES if column != "suite"]  # a group of models stands in for the suite
_STATES = {AlertState.ACCEPTED: "accepted", AlertState.DISMISSED: "marked not real"}


def release_notes(periods: Mapping[Board, Period], since: str | None) -> str:
    """`since` is what the user calls the start of the periods."""
    if (room := _LINES // len(periods)) < _FEWEST_LINES:
        raise BenchlensError(f"The notes of {len(periods)} projects do not fit. Choose some with --project.")
    return "".join(f"{line}\n" for one in periods.items() for line in _notes(*one, since, room))


def _notes(board: Board, period: Period, since: str | None, room: int) -> Iterator[str]:
    name = labels.short_commit(since) if since else labels.day(period.start)
    gated = period.changes["metric"].isin([metric.name for metric in board.metrics if metric.gated])
    rows = _not_in_the_release(
        board, period, period.changes[gated | (period.changes["outcome"] != Outcome.COMPARED)]
    )
    sections = {
        "Means": _means(board, period),
        "Largest wins": _wins(board, rows[rows["verdict"] == Verdict.IMPROVED]),
        "Fixed": _by_model(board, rows[lastingly_fixed(rows)]),
        "Still worse": _still_worse(board, period, rows),
    }
    yield f"## {escape(labels.project_name(board.project.name))}, {escape(name)} to {labels.day(period.end)}"
    yield escape(period.sentence(name))
    room -= 2 + len(sections)
    shown: dict[str, list[str]] = {}
    for title in sorted(sections, key=lambda title: len(sections[title])):  # short ones leave room to others
        shown[title] = sections[title][: room // (len(sections) - len(shown))] or ["None found"]
        room -= len(shown[title])
    for title, lines in sections.items():
        yield f"### {title}" + f" ({len(shown[title])} of {len(lines):,})" * (len(lines) > len(shown[title]))
        yield from (f"- {escape(line)}" for line in shown[title])


def _not_in_the_release(board: Board, period: Period, rows: pd.DataFrame) -> pd.DataFrame:
    """Base is the week up to the release. A gain of its last days is the old release's news."""
    points = board.project.regular_points(board.selection.at_any_time())
    if rows.empty or not (before := [point for point in points if point.time <= period.start]):
        return rows
    found = judged_rows(board.snapshot, board.project, before[-1], points[-1])
    then = (
        rows[[*_SERIES, "metric"]]
        .merge(found.drop_duplicates([*_SERIES, "metric"]), "left")
        .set_axis(rows.index)
    )
    had_the_level = (then["base"] - rows["head"]).abs() < (then["base"] - rows["base"]).abs()
    had_the_fix = (rows["outcome"] == Outcome.FIXED) & (then["outcome"] == Outcome.COMPARED)
    return rows[~(had_the_level & (rows["verdict"] == Verdict.IMPROVED) | had_the_fix)]


def _means(board: Board, period: Period) -> list[str]:
    """Give each backend the geometric mean of its configs' changes. Those that moved come first."""
    names = [metric.name for metric in period.matrix.metrics if metric.name != PASS_RATE]
    every, lines = period.means[period.means["metric"].isin(names)].dropna(subset="change"), []
    every = every.sort_values("verdict", key=lambda verdict: ~verdict.isin(MOVED), kind="stable")
    for backend, own in every.groupby("backend", sort=False):
        moves = []
        for name in (name for name in names if (own["metric"] == name).any()):
            means = own[own["metric"] == name]
            change = np.expm1(np.log1p(means["change"].clip(lower=-0.999)).mean())
            noise = "" if means["verdict"].isin(MOVED).any() else " (within noise)"
            moves.append(
                f"{board.snapshot.settings.metric(name).label.lower()} {labels.percent(change)}{noise}"
            )
        configs = labels.counted(len(own.drop_duplicates(CONFIG)), "config")
        lines += [f"{backend or labels.project_name(board.project.name)!s}, {configs}: {', '.join(moves)}"]
    return lines


def _wins(board: Board, rows: pd.DataFrame) -> list[str]:
    """Run time goes before compile time and memory."""
    settings, lines = board.snapshot.settings, []
    gain = (rows[["base", "head"]].max(axis=1) / rows[["base", "head"]].min(axis=1)).astype(float)
    minor = rows["metric"].isin(["compilation_latency", "compilation_time", "compression_ratio"])
    rows = rows.assign(minor=minor, gain=-gain).sort_values(["minor", "gain"]).drop_duplicates("model")
    for row in labels.records(rows):
        metric = settings.metric(row["metric"], row["unit"])
        before, after = (labels.quantity(row[side], metric, row["unit"]) for side in ("base", "head"))
        config = labels.config_name(row, labels.telling_columns(board.history.configs))
        name = f"{row['model']} ({config})" if config else row["model"]
        lines.append(f"{name}: {metric.label.lower()} {before} → {after} ({labels.change_of(row)})")
    return lines


def _by_model(board: Board, rows: pd.DataFrame) -> list[str]:
    columns = labels.telling_columns(board.history.configs)
    names = labels.config_names(rows, columns).groupby(rows["model"]).unique()
    return [
        f"{model} ({own[0] if len(own) == 1 else labels.counted(len(own), 'config')})".removesuffix(" ()")
        for model, own in sorted(names.items(), key=lambda item: -len(item[1]))
    ]


def _still_worse(board: Board, period: Period, rows: pd.DataFrame) -> list[str]:
    """The judge says what is worse. The period's alerts about those series add the date and the cause."""
    bad, lines = rows[rows["fails_gate"] | rows["in_doubt"] | (rows["verdict"] == Verdict.REGRESSED)], []
    watched = watchlist(board.snapshot, board.selection.narrowed({"project": board.project.name}))
    for alert in (alert for alert in [*watched.open, *watched.closed] if alert.since > period.start):
        named = (
            alert.members[_SERIES] if len(alert.members) else alert.aggregates[CONFIG].drop(columns="suite")
        )
        own = pd.MultiIndex.from_frame(bad[named.columns]).isin(pd.MultiIndex.from_frame(named))
        if own.any() or alert.is_about_means:
            bad = bad[~own]
            lines.append(_dated(board, alert))
    return lines + [f"Also, with no alert of this period: {labels.listed(bad['model'], 6)}"] * bool(len(bad))


def _dated(board: Board, alert: Alert) -> str:
    commit = "" if labels.is_its_date(alert.first_bad, alert.since) else labels.short_commit(alert.first_bad)
    when = [
        f"since {labels.day(alert.since)}",
        commit,
        _STATES.get(alert.state),
        "" if alert.confirmed else "unconfirmed",
    ]
    cause = alert.cause or explain_alert(board.snapshot, alert).line or alert.location
    return f"{alert.title} ({', '.join(filter(None, when))})" + (f": {cause}" if cause else "")
