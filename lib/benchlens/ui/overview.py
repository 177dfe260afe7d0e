"""The overview: what is new, what needs attention, every config, and the trends."""

import streamlit as st

from benchlens import labels
from benchlens.alerts import Watchlist
from benchlens.hosting import current_host
from benchlens.metrics import PASS_RATE
from benchlens.overview import Board, Period, period
from benchlens.overview.report import matrix_rows, trend_panels
from benchlens.render import charts
from benchlens.render.links import commit_link, config_query, page_link
from benchlens.ui.shared import TIME_RANGE, View, draw, metric_picker, url

_OTHERS_SHOWN = 3
_AGAINST = {"run": "Previous run", "week": "A week ago", "month": "A month ago"}
_DAYS = {"week": 7, "month": 30}
# As SVG each point would be an element, and so many slow the whole page.
_ON_CANVAS = {"usermeta": {"embedOptions": {"renderer": "canvas"}}}
_FIXED_HELP = "Use only the models that count in nearly every run, so one dropping out does not move a line."
_COMPLETE_HELP = "A run is incomplete when a config has clearly fewer models than usual: a lost shard, say."


def chosen_period(board: Board) -> Period | None:
    days = _DAYS.get(url.get("against"))
    return period(board, days) if days else None


def show_headline(view: View, board: Board, watched: Watchlist, judged: Period | None) -> None:
    """With a period chosen its verdict leads, so that the address is a bookmark for "better or worse"."""
    if judged:
        draw.banner(judged.headline, judged.tone, judged.news)
    newest = board.points[-1]
    commit = labels.short_commit(newest.commit), commit_link(view.repository, newest.commit)
    draw.banner(
        watched.headline,
        watched.tone,
        f"Newest {labels.project_name(view.project)} data: {labels.day(newest.time)}",
        None if labels.is_its_date(newest.commit, newest.time) else commit,
        newest.title,
        view.what_ran()[newest.commit],
        ("Compare with the run before", view.link("commits", base=None, head=newest.commit)),
    )


def show_week(board: Board) -> None:
    week = period(board, _DAYS["week"])
    draw.line(("This week", url.here(against="week")), week.headline, style=f"small {week.tone}")


def show_other_projects(view: View) -> None:
    """Give each other project a line, so that the on-call sees a break there without switching."""
    for name in [name for name in view.bench.project_names if name != view.project][:_OTHERS_SHOWN]:
        watched = view.bench.watchlist(until=view.selection.until, project=name)
        kept = {parameter: url.get_all(parameter) for parameter in [*TIME_RANGE, "against"]}
        words = labels.project_name(name), page_link("", None, project=name, **kept)
        draw.line(words, watched.headline, style=f"small {watched.tone}")


def show_matrix(view: View, board: Board, watched: Watchlist, judged: Period | None) -> None:
    def report() -> str:
        return view.report(judged.days if judged else 7, synthetic=current_host().is_sample)

    matrix = judged.matrix if judged else board.matrix()
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            draw.heading(f"{labels.counted(len(matrix.configs), 'config')}, against")
            url.segments("Against", "against", _AGAINST)
            st.space("stretch")
            draw.download("Report to forward", "benchlens-report.html", report, "text/html", type="tertiary")
        rows = matrix_rows(
            matrix, lambda config: view.link("commits", **config_query(config)), judged, watched.dismissed
        )
        draw.html("matrix", rows, matrix.metrics, view.colours, board.points[-1].time)
        draw.html("matrix_note", view.convention.for_project(view.project))


def show_trends(view: View, board: Board) -> None:
    draw.heading("Trends")
    metrics = {metric.name: metric for metric in board.metrics}
    with st.container(horizontal=True, vertical_alignment="center"):
        name = metric_picker(view, metrics)
        fixed = url.toggle("Fixed set of models", "fixed", default=True, help=_FIXED_HELP)
        complete = url.toggle("Leave out incomplete runs", "complete", help=_COMPLETE_HELP)
    points = board.trend_lines(metrics[name], fixed_models=fixed, complete_only=complete)
    if points.empty:
        draw.stop(f"No passing model reports {metrics[name].label.lower()} here.")
    dashes = charts.dashes(view.configs["dtype"])
    drawn = charts.used(view.colours, points["backend"]), charts.used(dashes, points["dtype"])
    draw.html("legend", *drawn, points["incomplete"].any())
    if fixed and name != PASS_RATE:
        draw.line("Each line is a mean over a fixed set of models, so its level can differ from the table's.")
    unit = board.history.units.get(name, "")
    spec = charts.lines_spec(metrics[name], unit, view.colours, dashes) | _ON_CANVAS
    grid = st.grid(3, min_column_width=300, key="trends")
    for panel in trend_panels(points):
        with grid.container(gap=None):
            draw.line(panel.title, style="name")
            draw.chart(panel.data, spec, 220, f"{metrics[name].label} of {panel.title} over time")
