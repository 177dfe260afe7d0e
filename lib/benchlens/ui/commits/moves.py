"""How the numbers of a comparison moved, by model and by config."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.compare import Comparison, explain_move
from benchlens.history import matches
from benchlens.metrics import PASS_RATE
from benchlens.render.markdown import escape
from benchlens.table import DIMENSIONS
from benchlens.ui.commits.verdict_words import verdict_remarks
from benchlens.ui.shared import Column, Row, View, draw, listing, percent_column, url
from benchlens.verdict_types import MOVED, Outcome, Verdict

_SMALLEST_SHOWN = 0.0005  # anything less would read 0.0%


def changes(view: View, comparison: Comparison) -> None:
    if not comparison.counts[Outcome.COMPARED]:
        return
    rows = comparison.rows[comparison.rows["verdict"].isin(MOVED)]
    with st.container(gap="xsmall"):
        draw.heading(f"Changes beyond noise ({len(rows):,})")
        if rows.empty:
            draw.line("Every metric is within its threshold.")
        else:
            change_list(view, comparison, "changes", rows)
        on_main = comparison.head.commit in {point.commit for point in view.project.main}
        if view.stored and on_main and (rows["verdict"] == Verdict.REGRESSED).any():
            draw.line(labels.WHY_COUNTS_DIFFER, ("Alerts", view.link("alerts")))
        if view.stored:
            draw.line(("Every model's change, with charts and history", view.link("models")))


def change_list(view: View, comparison: Comparison, name: str, rows: pd.DataFrame) -> None:
    metric = Column("metric", "Metric", lambda row: view.settings.metric(row["metric"]).label)
    listing(name, rows, [model_column(view, comparison), metric, *change_columns(view, comparison)])


def model_column(view: View, comparison: Comparison) -> Column:
    """Return the column that names a row's model and config, and opens that model."""
    config_columns = view.model_columns(comparison.telling_columns)

    def link(row: Row) -> str | None:
        if row["outcome"] == Outcome.DISABLED:
            stated = {column: [row[column]] for column in DIMENSIONS if row[column]}
            if not row["model"] or not matches(view.project.series, stated).any():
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
    return [
        replace(_change_column(), words=labels.change_of),
        *_side_columns(view),
        _verdict_column(comparison, lambda row: verdict_remarks(row, of_commits=comparison.of_commits)),
        percent_column("threshold", "Threshold", "The change that this series needed to count", signed=False),
    ]


def aggregates(view: View, comparison: Comparison, metric: str | None = None) -> None:
    """Show each config's move on its shared models, apart from the effect of models entering or leaving."""
    summary = comparison.summary[comparison.summary["count"] > 0]
    if summary.empty:
        return
    words = {name: view.settings.metric(name).label for name in summary["metric"].unique()}
    with st.container(horizontal=True, vertical_alignment="bottom", horizontal_alignment="distribute"):
        convention = view.convention.for_project(summary["project"].iloc[0])
        title = f"{view.settings.metric(metric).label} by config" if metric else "By config"
        draw.heading(title, f"Convention **{escape(convention.name)}**: {convention.explanation}")
        default = next((name for name in words if name != PASS_RATE), PASS_RATE)
        metric = metric or url.select(
            "Metric", "metric", words, default, width=220, label_visibility="collapsed"
        )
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
        _change_column("On the models that count on both sides"),
        *_side_columns(view),
        _verdict_column(comparison, lambda _: None),
        Column("movers", "Models behind the change", explanation="Each with its part of the config's change"),
    ]
    listing("configs", table, columns, 8)


def _models_counted(row: Row) -> str:
    counted = f"On {row['count']:,} of {labels.counted(row['total'], 'model')}"
    if pd.isna(row["mix_change"]) or abs(row["mix_change"]) < _SMALLEST_SHOWN:
        return counted
    return f"{counted}. Counting the others too would add {labels.percent(row['mix_change'])}"


def _change_column(explanation: str = "") -> Column:
    return percent_column("change", "Change", explanation)


def _side_columns(view: View) -> list[Column]:
    def side(field: str) -> Column:
        def words(row: Row) -> str:
            return labels.quantity(row[field], view.settings.metric(row["metric"], row["unit"]), row["unit"])

        return Column(field, field.title(), words, numeric=True)

    return [side("base"), side("head")]


def _verdict_column(comparison: Comparison, remarks: Callable[[Row], str | None]) -> Column:
    names = comparison.verdict_names
    return Column(
        "verdict",
        "Verdict",
        lambda row: names[row["verdict"]],
        detail=remarks,
        tone=lambda row: row["verdict"],
    )
