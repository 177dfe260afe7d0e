"""The overview: what is new, what needs attention, every config, and the trends."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from benchlens import labels
from benchlens.reports import charts
from benchlens.reports.links import commit_link
from benchlens.reports.matrix_rows import matrix_rows
from benchlens.reports.trend_panels import trend_panels
from benchlens.reports.weekly import weekly_report
from benchlens.table import CONFIG
from benchlens.ui import draw, url
from benchlens.ui.alerts import alert_entries, tone_of
from benchlens.ui.view import View
from benchlens.workspace.board import Board, what_ran
from benchlens.workspace.watching import Watchlist

_ALERTS_SHOWN = 5


def show_headline(view: View, board: Board, watched: Watchlist) -> None:
    if board.is_empty:
        draw.banner(
            "No results match these filters in this time range.", "warn", "Clear a filter or widen the range."
        )
        return
    newest = board.points[-1]
    commit = (labels.short_commit(newest.commit), commit_link(view.repository, newest.commit))
    when = f"Newest {labels.project_name(view.project.name)} data: {labels.day(newest.time)}"
    details = [when, commit, newest.title, what_ran(view.project, newest)]
    draw.banner(
        watched.headline,
        tone_of(watched),
        *details,
        ("Compare with the run before", view.link("commits", base=None, head=newest.commit)),
    )


def show_attention(view: View, watched: Watchlist) -> None:
    waiting = [alert for alert in watched.open if alert.state == "open"]
    if not waiting:
        return
    with st.container(gap="xsmall"):
        draw.heading("Needs attention")
        draw.html(
            "alerts", alert_entries(view, sorted(waiting, key=lambda alert: not alert.is_new)[:_ALERTS_SHOWN])
        )
        if len(watched.open) > _ALERTS_SHOWN:
            draw.line((f"All {len(watched.open)} open alerts", view.link("alerts")))


def show_matrix(view: View, board: Board) -> None:
    def comparison(config: Mapping[str, Any]) -> str:
        narrowed = {column: config[column] or None for column in CONFIG if column != "platform"}
        return view.link("commits", **narrowed, base=config["base"] or None, head=config["head"])

    matrix = board.matrix()
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="bottom", horizontal_alignment="distribute"):
            draw.heading(
                f"All {labels.counted(len(matrix.configs), 'config')}, each against its previous run"
            )
            draw.download(
                "Weekly report",
                "benchlens-report.html",
                lambda: weekly_report(
                    view.snapshot, view.selection, view.convention, synthetic=view.host.is_sample
                ),
                "text/html",
                type="tertiary",
            )
        draw.html(
            "matrix", matrix_rows(matrix, comparison), matrix.metrics, view.colours, board.points[-1].time
        )
        apart = "* Models that also fail without the compiler are not in the count." * bool(
            matrix.cells["broken_in_eager"].any()
        )
        convention = view.convention.for_project(view.project.name)
        draw.line(
            "Changes are on the models that count in both runs; ▼ worse and ▲ better mark those beyond noise. "
            f"Convention “{convention.name}”: {convention.explanation} {apart}"
        )


def show_trends(view: View, board: Board) -> None:
    draw.heading("Trends")
    metrics = {metric.name: metric for metric in board.metrics}
    with st.container(horizontal=True, vertical_alignment="center"):
        words = {name: metric.label for name, metric in metrics.items()}
        name = url.select(
            "Metric",
            "metric",
            words,
            list(metrics)[min(1, len(metrics) - 1)],
            width=220,
            label_visibility="collapsed",
        )
        fixed = url.toggle("Fixed set of models", "fixed", default=True, help=_FIXED_HELP)
        complete = url.toggle("Leave out incomplete runs", "complete", help=_COMPLETE_HELP)
    points = board.trend_lines(metrics[name], fixed_models=fixed, complete_only=complete)
    if points.empty:
        draw.stop(f"No passing model reports {words[name].lower()} here.")
    colours = {
        backend: colour
        for backend, colour in view.colours.items()
        if backend in set(points["backend"].unique())
    }
    dashes = charts.dashes(view.project.configs["dtype"])
    drawn = {dtype: dashes[dtype] for dtype in sorted(points["dtype"].unique())}
    draw.html("legend", colours, drawn, points["incomplete"].any())
    spec = charts.lines_spec(
        metrics[name], board.history.units.get(name, ""), view.colours, dashes, legend=False
    )
    grid = st.grid(3, min_column_width=300)
    for panel in trend_panels(points):
        with grid.container(gap=None):
            draw.line(panel.title, style="name")
            draw.chart(panel.data, spec, 220, f"{words[name]} of {panel.title} over time")


_FIXED_HELP = (
    "Use only the models that count in nearly every run, so that one dropping out does not move the line."
)
_COMPLETE_HELP = (
    "A run is incomplete when a config has clearly fewer models than usual, as after a lost shard."
)
