"""The parts of a comparison, for the commits page and the other pages that show one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.compare import ENOUGH_RUNS, Comparison, comment, coverage_line, explain_move, with_config_names
from benchlens.project_view import Point
from benchlens.render.links import range_link
from benchlens.render.markdown import escape
from benchlens.render.page_charts import interval_data, intervals_spec
from benchlens.table import DIMENSIONS, RANGE
from benchlens.ui.shared import Column, Row, View, draw, listing, metric_picker, percent_column
from benchlens.verdict_types import MOVED, Outcome, Reason, Tone, Verdict

_TONES: dict[str, Tone] = {
    Outcome.NEW_FAILURE: Tone.BAD,
    Outcome.MISSING: Tone.WARN,
    Outcome.FIXED: Tone.GOOD,
}
_FOLDED = [Outcome.FAILING, Outcome.FIXED, Outcome.DISABLED, Outcome.NEW, Outcome.NOT_RUN]
_OPEN_WHEN_SHORT = [Outcome.FAILING, Outcome.FIXED, Outcome.DISABLED]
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


def headline(view: View, comparison: Comparison) -> None:
    details: list[draw.Part] = [coverage_line(comparison), *comparison.notes]
    between = range_link(view.repository, comparison.base.commit, comparison.head.commit)
    if between and view.stored and comparison.of_commits:
        details.append(("The commits between", between))
    draw.banner(comparison.headline, comparison.tone, *details)


def counts(comparison: Comparison) -> None:
    names = comparison.outcome_names
    entries = [
        (names[outcome][0].lower() + names[outcome][1:], count, _outcome_tone(comparison, outcome))
        for outcome, count in comparison.counts.items()
        if count
    ]
    draw.html("counts", [("results (a model in a config):", sum(comparison.counts.values()), None), *entries])


def downloads(view: View, comparison: Comparison, why: Callable[[], str]) -> None:
    def pull_request_comment() -> str:
        return comment(comparison, view.settings, why=why() if comparison.got_worse else "")

    with st.container(horizontal=True):
        draw.csv_button("comparison.csv", lambda: comparison.rows)
        draw.download("Pull request comment", "comment.md", pull_request_comment, "text/markdown")


def _outcome_tone(comparison: Comparison, outcome: str) -> Tone | None:
    """Between two configs nothing was fixed: a model that passes at head fails with the other one."""
    return Tone.BAD if outcome == Outcome.FIXED and not comparison.of_commits else _TONES.get(outcome)


def failures(view: View, comparison: Comparison) -> None:
    for outcome in _leading(comparison):
        rows = comparison.rows[comparison.rows["outcome"] == outcome]
        if len(rows):
            with st.container(gap="xsmall"):
                draw.heading(f"{comparison.outcome_names[outcome]} ({len(rows):,})")
                _outcome_list(view, comparison, outcome, rows)


def the_rest(view: View, comparison: Comparison) -> None:
    rows = comparison.rows
    with st.container(gap="xsmall"):
        for outcome in _FOLDED:
            chosen = rows[rows["outcome"] == outcome]
            if chosen.empty or outcome in _leading(comparison):
                continue
            doubts = f"; {count:,} unaccounted for" if (count := chosen["in_doubt"].sum()) else ""
            label = f"{comparison.outcome_names[outcome]} ({len(chosen):,}{doubts})"
            chosen = chosen.sort_values(["in_doubt", "model"], ascending=[False, True], kind="stable")
            listed = partial(_outcome_list, view, comparison, outcome, chosen)
            draw.folded(
                label, outcome, listed, expanded=outcome in _OPEN_WHEN_SHORT and len(chosen) <= _LISTED
            )
        if len(unjudged := rows[rows["verdict"].isin([Verdict.NOT_COMPARABLE, Verdict.NOT_REPORTED])]):
            label = f"Not comparable, or on one side only ({len(unjudged):,})"
            draw.folded(label, "unjudged", partial(_change_list, view, comparison, "unjudged", unjudged))


def log_link_of(view: View, comparison: Comparison, row: Row) -> str | None:
    side = comparison.base if row["failed_side"] == "base" else comparison.head
    return view.log_link(side.commit, row["log"], row["line"]) if view.stored else None


def _leading(comparison: Comparison) -> list[Outcome]:
    """Return the outcomes that are never folded away."""
    return [Outcome.NEW_FAILURE, Outcome.MISSING if comparison.of_commits else Outcome.FIXED]


def _outcome_list(view: View, comparison: Comparison, outcome: Outcome, rows: pd.DataFrame) -> None:
    def remark(row: Row) -> str | None:
        if row["issue"] and outcome != Outcome.DISABLED:
            return "Still on the disabled list"
        if row["in_doubt"] and outcome == Outcome.NOT_RUN:
            return "Nothing says that it was left out on purpose"
        failing = outcome in (Outcome.NEW_FAILURE, Outcome.FAILING)
        return "Known to be flaky" if failing and row["flaky"] else None

    tone = _outcome_tone(comparison, outcome)
    columns = [
        model_column(view, comparison),
        Column("reason", "What happened", tone=lambda _: tone, detail=remark),
    ]
    if view.stored and rows["log"].fillna("").any():
        columns.append(_link_column("log", "Log", "Open log", lambda row: log_link_of(view, comparison, row)))
    if rows["issue"].fillna("").any():
        columns.append(_link_column("issue", "Issue", "Issue", lambda row: row["issue"]))
    listing(outcome, rows, columns, _LISTED)


def _link_column(field: str, title: str, words: str, link: Callable[[Row], str | None]) -> Column:
    return Column(field, title, lambda row: words if link(row) else "", link)


def changes(view: View, comparison: Comparison) -> None:
    if not comparison.counts[Outcome.COMPARED]:
        return
    rows = comparison.rows
    doubted = rows["in_doubt"] & rows["delta"].notna()
    with st.container(gap="xsmall"):
        if doubted.any():
            draw.heading(
                f"{comparison.doubts_name} ({doubted.sum():,})",
                "These runs cannot tell it from a regression.",
            )
            _change_list(view, comparison, "rerun", rows[doubted])
        rows = rows[rows["verdict"].isin(MOVED) & ~doubted]
        draw.heading(f"Changes beyond noise ({len(rows):,})")
        if rows.empty:
            draw.line(f"Every {'other ' if doubted.any() else ''}metric is within its threshold.")
        else:
            _change_list(view, comparison, "changes", rows)
        on_main = comparison.head.commit.rpartition(RANGE)[2] in {point.commit for point in view.main}
        if view.stored and on_main and (rows["verdict"] == Verdict.REGRESSED).any():
            draw.line(labels.WHY_COUNTS_DIFFER, ("Alerts", view.link("alerts")))
        if view.stored:
            draw.line(("Every model's change, with charts and history", view.link("models")))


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
    listing(name, rows, [model_column(view, comparison), metric, *change_columns(view, comparison)])


def model_column(view: View, comparison: Comparison) -> Column:
    """Return the column that names a row's model and config, and opens that model."""
    config_columns = view.model_columns(comparison.telling_columns)

    def link(row: Row) -> str | None:
        if row["outcome"] == Outcome.DISABLED:
            stated = [view.series[column] == row[column] for column in DIMENSIONS if row[column]]
            if not row["model"] or not np.all(stated, axis=0).any():
                return None  # it never ran, so it has no history to open
        return view.model_link(row, metric=row["metric"] if pd.notna(row["metric"]) else None)

    return Column(
        "model",
        "Model",
        lambda row: row["model"] or "Every model",
        link if view.stored else lambda _: None,
        lambda row: labels.config_name(row, config_columns),
    )


def change_columns(view: View, comparison: Comparison) -> list[Column]:
    threshold = percent_column("threshold", "Threshold", "The change that it needed to count", signed=False)
    return [
        Column("change", "Change", labels.change_of, numeric=True),
        *_side_columns(view),
        replace(_verdict_column(comparison), detail=partial(_remarks, of_commits=comparison.of_commits)),
        Column("low", "Interval", _interval, detail=_runs, explanation=_INTERVAL, numeric=True),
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
        metric = metric or metric_picker(view, summary["metric"].unique())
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


def _interval(row: Row) -> str:
    low, high = labels.percent(row["low"]), labels.percent(row["high"])
    return labels.NO_VALUE if pd.isna(row["low"]) else f"{low} to {high}"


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
    remarks = [
        "fails the gate" if row["fails_gate"] and of_commits else "",
        "to run again"
        if row["in_doubt"] and pd.notna(row["delta"]) and row["reason_code"] not in _OF_RANGES
        else "",
        _SHORTER.get(row["reason_code"], row["reason"]),
        "noisy" if row["noisy"] else "",
        "flaky" if row["flaky"] else "",
    ]
    return ", ".join(filter(None, remarks))
