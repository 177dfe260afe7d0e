"""The report to forward: one HTML file that needs no network, scripts or server."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import vl_convert

from benchlens.alerts import RECOVERED_KEPT, Alert, Priority, log_excerpt, watchlist
from benchlens.errors import BenchlensError
from benchlens.history import Selection, Snapshot, end_of
from benchlens.metrics import Metric
from benchlens.overview import Board, Period, boards, period, period_since, spotlight
from benchlens.overview.report.parts import Panel, matrix_rows, trend_panels
from benchlens.overview.report.release_notes import release_notes
from benchlens.render import charts
from benchlens.render.html import environment, stylesheet, svg_address
from benchlens.render.links import config_query, page_link
from benchlens.stats.summary import Convention

_MOST_ALERTS = 15
_CHART = {
    "width": 330,
    "height": 190,
    "autosize": {"type": "fit", "contains": "padding"},
    "background": None,
    "config": {
        "view": {"stroke": None},
        "axis": {"gridColor": "#8b919c33", "domain": False, "ticks": False, "labelPadding": 6}
        | {"labelColor": charts.QUIET, "titleColor": charts.QUIET, "labelFontSize": 11},
    },
}


@dataclass(frozen=True)
class ReportOptions:
    days: int = 7
    model: str | None = None  # the one to show across backends and devices
    logs: bool = False
    synthetic: bool = False
    since: str | None = None  # a commit, tag or date at which the period begins, in place of `days`
    markdown: bool = False  # release notes, in place of the HTML file


def weekly_report(
    snapshot: Snapshot, selection: Selection, convention: Convention, options: ReportOptions
) -> str:
    found = boards(snapshot, selection, convention)
    start = end_of(snapshot, options.since, selection) if options.since else None
    if start and not (found := [board for board in found if board.points[-1].time > start]):
        raise BenchlensError(f"Nothing within the filters has run since {options.since}.")
    periods = {board: period_since(board, start) if start else period(board, options.days) for board in found}
    if options.markdown:
        return release_notes(periods, options.since)
    sections = [_section(board, judged, options) for board, judged in periods.items()]
    if options.model and not any(section["spotlight"] for section in sections):
        raise BenchlensError(f"No model called {options.model!r} has a measurement within these filters.")
    return (
        environment()
        .get_template("report.html")
        .render(sections=sections, options=options, selection=selection, style=stylesheet())
    )


def _section(board: Board, judged: Period, options: ReportOptions) -> dict[str, Any]:
    project, root = board.project.name, board.snapshot.settings.dashboard_url

    def link(page: str, **query: Any) -> str | None:
        return page_link(page, root, project=project, **query) if root else None

    def comparison(config: Mapping[str, Any]) -> str | None:
        return link("commits", **config_query(config))

    selection = replace(board.selection.narrowed({"project": project}), since=None)
    watched = watchlist(
        board.snapshot, selection, max(pd.Timedelta(judged.end - judged.start), RECOVERED_KEPT)
    )
    incidents = watched.incidents(judged.start)
    shown = watched.open[:_MOST_ALERTS]

    def linked(alerts: Sequence[Alert]) -> list[tuple[Alert, str | None, None]]:
        return [(alert, link("alerts", alert=alert.id), None) for alert in alerts]

    colours = charts.colours(board.project.configs["backend"])
    return {
        "project": project,
        "period": judged,
        "rows": matrix_rows(judged.matrix, comparison, judged, watched.dismissed),
        "colours": colours,
        "convention": board.convention.for_project(project),
        "watched": watched,
        "alerts": linked(shown),
        "incidents": linked([alert for alert in incidents if alert.priority == Priority.HIGH]),
        "minor_incidents": linked([alert for alert in incidents if alert.priority != Priority.HIGH]),
        "incident_count": len(incidents),
        "ended_count": sum(bool(alert.recovered_at) for alert in incidents),
        "excerpts": [(alert, log_excerpt(board.snapshot, alert)) for alert in shown if options.logs],
        "trends": _trends(board, judged.matrix.metrics[:2][-1], colours),
        "spotlight": spotlight(board, options.model),
        "link": link(""),
    }


def _trends(board: Board, metric: Metric, colours: dict[str, str]) -> dict[str, Any]:
    points = board.trend_lines(metric, fixed_models=True, complete_only=True)
    dashes = charts.dashes(board.project.configs["dtype"])
    spec = charts.lines_spec(metric, board.history.units.get(metric.name, ""), colours, dashes)
    ran = board.coverage()
    return {
        "metric": metric,
        "colours": charts.used(colours, points["backend"]),
        "dashes": charts.used(dashes, points["dtype"]),
        "images": [(panel.title, _image(panel, spec)) for panel in trend_panels(points)],
        "first": board.points[0].time,
        "runs": int((ran.reported > 0).sum()),
        "left_out": int(ran.incomplete.sum()),
    }


def _image(panel: Panel, spec: charts.Spec) -> str:
    values = json.loads(panel.data.to_json(orient="records", date_format="iso"))
    return svg_address(
        vl_convert.vegalite_to_svg(spec | _CHART | {"data": {"values": values}}, allowed_base_urls=[])
    )
