"""A comparison on the screen and as a download, whether of commits, configs or uploaded files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np
import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.compare import (
    ENOUGH_RUNS,
    Comparison,
    comment,
    coverage_line,
    doubts_in,
    explain_move,
    news_in,
    with_config_names,
)
from benchlens.project_view import Point
from benchlens.render.links import range_link
from benchlens.render.markdown import escape
from benchlens.render.page_charts import interval_data, intervals_spec
from benchlens.table import DIMENSIONS, RANGE, SERIES
from benchlens.ui.shared import Column, Row, View, draw, listing, ordered, percent_column, pickers, url
from benchlens.verdict_types import MOVED, Outcome, Reason, Tone, Verdict

TONES: dict[str, Tone] = {
    **dict.fromkeys([Outcome.NEW_FAILURE, Outcome.FAILING, Verdict.REGRESSED], Tone.BAD),
    **dict.fromkeys([Outcome.MISSING, Verdict.CHANGED], Tone.WARN),
    **dict.fromkeys([Outcome.FIXED, Verdict.IMPROVED], Tone.GOOD),
}
_OPEN_WHEN_SHORT = [Outcome.FAILING, Outcome.FIXED, Outcome.DISABLED]
_TITLES = {"changes": "Changes beyond noise", "unjudged": "Not comparable, or on one side only"}
_UNJUDGED = [Verdict.NOT_COMPARABLE, Verdict.NOT_REPORTED]
_UNSETTLED = "These runs cannot tell it from a regression."
_INTERVAL = "Where the true change lies. More runs and samples narrow it"
_OF_RANGES = [Reason.UNCONFIRMED, Reason.UNPROVEN]  # doubts that only later commits settle
_LISTED = 10
_SMALLEST_SHOWN = 0.0005  # anything less would read 0.0%
_SHORTER: dict[str, str] = {
    Reason.BEYOND_NOISE: "",
    Reason.WITHIN_NOISE: "",
    Reason.EAGER_SLOWER: "eager got slower",
    Reason.EAGER_FASTER: "eager got faster",
    Reason.RETURNED: "back from an outlier",
    Reason.PAST_FIXED: "short history",
    Reason.WITHIN_FIXED: "short history",
}


def headline(view: View, comparison: Comparison, hidden: str = "") -> None:
    details: list[draw.Part] = [coverage_line(comparison), *comparison.notes]
    between = range_link(view.repository, comparison.base.commit, comparison.head.commit)
    if between and view.stored and comparison.of_commits:
        details.append(("The commits between", between))
    draw.banner(comparison.headline, comparison.tone, *details)
    if hidden:
        draw.hidden(hidden)


def hidden_news(view: View, comparison: Comparison, unfiltered: pd.DataFrame) -> str:
    """Word the bad news that the filters hide. `unfiltered` are the rows that it would have without them."""
    if not view.selection.where(DIMENSIONS):
        return ""
    rows, key = unfiltered, [one for one in SERIES if one != "suite"]  # a group takes the suite's place
    is_bad = (rows["verdict"] == Verdict.REGRESSED) | (rows["failed_side"] == "head")
    rows = rows[is_bad | rows["fails_gate"] | rows["in_doubt"]]
    rows = rows[~rows.set_index(key).index.isin(comparison.rows.set_index(key).index)]
    news = [*news_in(rows, comparison.summary[:0]), *doubts_in(rows)]
    if still := rows.loc[rows["outcome"] == Outcome.FAILING, "model"].nunique():
        news.append(labels.counted(still, "model still fails", "models still fail"))
    return f"{labels.listed(news, len(news))}." if news else ""


def counts(comparison: Comparison) -> None:
    names = comparison.outcome_names
    entries = [
        (names[outcome][0].lower() + names[outcome][1:], count, outcome_tone(comparison, outcome))
        for outcome, count in comparison.counts.items()
        if count
    ]
    total = "in all, each a model in a config:", sum(comparison.counts.values()), None
    draw.html("counts", [total, *entries])


def outcome_tone(comparison: Comparison, outcome: str) -> Tone | None:
    """Between two configs nothing was fixed: a model that passes at head fails with the other one."""
    return Tone.BAD if outcome == Outcome.FIXED and not comparison.of_commits else TONES.get(outcome)


def _lists(comparison: Comparison, *parts: str) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield the name, title and rows of each list in these parts of the page, unless it is empty."""
    rows, titles = comparison.rows, comparison.outcome_names | _TITLES | {"rerun": comparison.doubts_name}
    leading: list[str] = [Outcome.NEW_FAILURE, Outcome.MISSING if comparison.of_commits else Outcome.FIXED]
    folded = [one for one in [*_OPEN_WHEN_SHORT, Outcome.NEW, Outcome.NOT_RUN] if one not in leading]
    names = {"failures": leading, "changes": ["rerun", "changes"], "rest": [*folded, "unjudged"]}
    doubted, verdict = rows["in_doubt"] & rows["delta"].notna(), rows["verdict"]
    masks = {"rerun": doubted, "changes": verdict.isin(MOVED) & ~doubted, "unjudged": verdict.isin(_UNJUDGED)}
    for name in (name for part in parts or names for name in names[part]):
        if (chosen := masks.get(name, rows["outcome"] == name)).any():
            own = rows[chosen]
            if name in folded:
                own = own.sort_values(["in_doubt", "model"], ascending=[False, True])
            yield name, titles[name], own


def _show_lists(view: View, comparison: Comparison, part: str) -> None:
    for name, title, rows in _lists(comparison, part):
        found = view.searched(rows, comparison.telling_columns) if url.get("q") else rows
        count, kind = matching(found, rows), _outcome_list if name in labels.OUTCOMES else _change_list
        contents = partial(kind, view, comparison, name, found)
        if part == "rest":
            doubts = f"; {number:,} unaccounted for" if (number := found["in_doubt"].sum()) else ""
            is_open = name in _OPEN_WHEN_SHORT and len(found) <= _LISTED
            draw.folded(f"{title} ({count}{doubts})", name, contents, expanded=is_open)
            continue
        with st.container(gap="xsmall"):
            draw.heading(f"{title} ({count})", _UNSETTLED if name == "rerun" else None)
            contents()


def matching(found: pd.DataFrame, rows: pd.DataFrame) -> str:
    return f"{len(found):,} of {len(rows):,} match the search" if len(found) < len(rows) else f"{len(rows):,}"


def failures(view: View, comparison: Comparison) -> None:
    _show_lists(view, comparison, "failures")


def changes(view: View, comparison: Comparison) -> None:
    _show_lists(view, comparison, "changes")
    rows = comparison.rows
    if comparison.counts[Outcome.COMPARED] and not rows["verdict"].isin(MOVED).any():
        draw.line(f"Every {'other ' if rows['in_doubt'].any() else ''}metric is within its threshold.")
    if view.stored:
        on_main = comparison.head.commit.rpartition(RANGE)[2] in {point.commit for point in view.main}
        if on_main and (rows["verdict"] == Verdict.REGRESSED).any():
            draw.line(labels.WHY_COUNTS_DIFFER, ("Alerts", view.link("alerts")))
        draw.line(("Every model's change, with charts and history", view.link("models", by=None)))


def the_rest(view: View, comparison: Comparison) -> None:
    with st.container(gap="xsmall"):
        _show_lists(view, comparison, "rest")


def downloads(view: View, comparison: Comparison, why: Callable[[], str], hidden: str) -> None:
    # The order is read now, since a download is made apart from the page and its address.
    listed = [row for name, _, rows in _lists(comparison) for row in ordered(name, rows).index]

    def as_shown() -> pd.DataFrame:
        rows = comparison.rows.loc[list(dict.fromkeys([*listed, *comparison.rows.index]))]
        return view.dated(with_commits(comparison, rows)) if view.stored else rows

    def pull_request_comment() -> str:
        notes = (*comparison.notes, f"Outside these filters: {hidden}") if hidden else comparison.notes
        return comment(replace(comparison, notes=notes), view.settings, why=why())

    with st.container(horizontal=True):
        draw.csv_button("comparison.csv", as_shown)
        draw.download("Pull request comment", "comment.md", pull_request_comment, "text/markdown")


def with_commits(comparison: Comparison, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(base_commit=comparison.base.commit, head_commit=comparison.head.commit)


def log_link_of(view: View, comparison: Comparison, row: Row) -> str | None:
    side = comparison.base if row["failed_side"] == "base" else comparison.head
    return view.log_link(side.commit, row["log"], row["line"]) if view.stored else None


def _outcome_list(view: View, comparison: Comparison, outcome: str, rows: pd.DataFrame) -> None:
    def remark(row: Row) -> str | None:
        if row["issue"] and outcome != Outcome.DISABLED:
            return "Still on the disabled list"
        if row["in_doubt"] and outcome == Outcome.NOT_RUN:
            return "Nothing says that it was left out on purpose"
        failing = outcome in (Outcome.NEW_FAILURE, Outcome.FAILING)
        return "Known to be flaky" if failing and row["flaky"] else None

    tone, log = outcome_tone(comparison, outcome), partial(log_link_of, view, comparison)
    columns = [
        model_column(view, comparison.telling_columns),
        Column("reason", "What happened", tone=lambda _: tone, detail=remark),
    ]
    if view.stored and rows["log"].fillna("").any():
        columns.append(Column("log", "Log", lambda row: "Open log" if log(row) else "", log))
    if rows["issue"].fillna("").any():
        columns.append(
            Column("issue", "Issue", lambda row: "Issue" if row["issue"] else "", itemgetter("issue"))
        )
    listing(outcome, rows, columns, _LISTED)


def intervals(view: View, comparison: Comparison, base: Point, head: Point) -> None:
    """Where a side ran several times, draw the changes that matter most, each with the runs behind it."""
    rows = comparison.rows.dropna(subset=["low", "detectable"])
    rows = rows[(rows[["base_runs", "head_runs"]].max(axis=1) > 1) & (rows["verdict"] != Verdict.CHANGED)]
    if rows.empty:
        return
    rows = rows.sort_values(["fails_gate", "in_doubt"], ascending=False, kind="stable").head(_LISTED)
    rows = with_config_names(comparison).loc[rows.index]
    metrics = [view.settings.metric(name).label for name in rows["metric"]]
    data = interval_data(rows.assign(metric=metrics), view.separate_runs(base, head, rows))
    draw.heading("Intervals and runs", "The worst changes. A bar is a 95% interval, a small mark is one run.")
    draw.chart(data, intervals_spec(), 130 + 44 * len(rows), "Each change's interval, and both sides' runs")


def _change_list(view: View, comparison: Comparison, name: str, rows: pd.DataFrame) -> None:
    metric = Column("metric", "Metric", lambda row: view.settings.metric(row["metric"]).label)
    listing(
        name,
        rows,
        [model_column(view, comparison.telling_columns), metric, *change_columns(view, comparison)],
    )


def model_column(view: View, among: Sequence[str] = ()) -> Column:
    """Return the column that names a row's model and config, and opens that model."""
    config = partial(labels.config_name, columns=view.model_columns(among))

    def link(row: Row) -> str | None:
        if row.get("outcome") == Outcome.DISABLED:
            stated = [view.series[column] == row[column] for column in DIMENSIONS if row[column]]
            if not row["model"] or not np.all(stated, axis=0).any():
                return None  # it never ran, so it has no history to open
        metric = row["metric"] if pd.notna(row.get("metric")) else None
        return view.model_link(row, open_metric=metric) if view.stored else None

    return Column("model", "Model", lambda row: row["model"] or "Every model", link, config)


def change_columns(view: View, comparison: Comparison) -> list[Column]:
    threshold = percent_column("threshold", "Threshold", "The change that it needed to count", signed=False)
    return [
        Column("change", "Change", labels.change_of, numeric=True),
        *_side_columns(view),
        replace(_verdict_column(comparison), detail=partial(_remarks, of_commits=comparison.of_commits)),
        Column(
            "low",
            "Interval",
            lambda row: labels.interval(row) or labels.NO_VALUE,
            detail=_runs,
            explanation=_INTERVAL,
            numeric=True,
        ),
        replace(threshold, detail=basis),
    ]


def aggregates(view: View, comparison: Comparison, metric: str | None = None) -> None:
    """Show each config's move on its shared models, apart from the effect of models entering or leaving."""
    summary = comparison.summary[comparison.summary["count"] > 0]
    if summary.empty:
        return
    with st.container(horizontal=True, vertical_alignment="bottom", horizontal_alignment="distribute"):
        convention = view.convention.for_project(summary["project"].iloc[0])
        title = f"{view.settings.metric(metric).label} by config" if metric else "By config"
        draw.heading(title, f"Convention **{escape(convention.name)}**: {convention.explanation}")
        metric = metric or pickers.metric_picker(view, summary["metric"].unique())
    summary = summary[summary["metric"] == metric]
    if summary.empty:
        draw.line("No model counts on both sides under this convention.")
        return
    sign = view.settings.metric(metric, summary["unit"].iloc[0]).sign or 1
    summary = summary.iloc[(summary["change"] * sign).fillna(0).argsort()]
    table = summary.assign(
        config=labels.config_names(summary, comparison.telling_columns),
        movers=explain_move(summary, comparison.rows, view.convention, view.settings),
    )
    columns = [
        Column("config", "Config", detail=_models_counted),
        percent_column("change", "Change", "On the models that count on both sides"),
        *_side_columns(view),
        _verdict_column(comparison),
        Column("movers", "Models behind the change", explanation="Each with its part of the config's change"),
    ]
    listing("configs", table, columns, 8)


def _models_counted(row: Row) -> str:
    counted = f"On {row['count']:,} of {labels.counted(row['total'], 'model')}"
    if pd.isna(row["mix_change"]) or abs(row["mix_change"]) < _SMALLEST_SHOWN:
        return counted
    return f"{counted}. Counting the others too would add {labels.percent(row['mix_change'])}"


def _side_columns(view: View) -> list[Column]:
    def side(field: str) -> Column:
        def words(row: Row) -> str:
            return labels.quantity(row[field], view.settings.metric(row["metric"], row["unit"]), row["unit"])

        return Column(field, field.title(), words, numeric=True)

    return [side("base"), side("head")]


def _verdict_column(comparison: Comparison) -> Column:
    names = comparison.verdict_names
    return Column("verdict", "Verdict", lambda row: names[row["verdict"]], tone=lambda row: row["verdict"])


def _runs(row: Row) -> str | None:
    base, head = row["base_runs"], row["head_runs"]
    several: bool = pd.notna(base) and pd.notna(head) and max(base, head) > 1
    return f"{head:.0f} against {labels.counted(int(base), 'run')}" if several else None


def basis(row: Row) -> str:
    """Say what a row's threshold rests on."""
    if pd.notna(row["low"]) and min(row["base_runs"], row["head_runs"]) >= ENOUGH_RUNS:
        return "from these runs"
    noise: str = "" if pd.isna(row["noise"]) else f"noise {labels.share(row['noise'])}"
    runs = labels.counted(int(row["runs"]), "run") if pd.notna(row["runs"]) and row["runs"] else ""
    return ", ".join(filter(None, [noise, runs]))


def _remarks(row: Row, *, of_commits: bool) -> str:
    """Give the reason where it is not the usual one, and what else a reader should weigh."""
    to_rerun = row["in_doubt"] and pd.notna(row["delta"]) and row["reason_code"] not in _OF_RANGES
    remarks = {
        "fails the gate": row["fails_gate"] and of_commits,
        "to run again": to_rerun,
        _SHORTER.get(row["reason_code"], row["reason"]): True,
        "noisy": row["noisy"],
        "flaky": row["flaky"],
    }
    return ", ".join(words for words, applies in remarks.items() if words and applies)
