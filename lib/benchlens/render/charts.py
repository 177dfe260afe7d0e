"""Vega-Lite specs that pages and the report share. Each is built once and reused with new data."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from enum import StrEnum
from functools import lru_cache
from threading import Lock
from typing import Any, TypeVar

import altair as alt
import pandas as pd
from cachetools import LRUCache, cached

from benchlens import labels
from benchlens.metrics import PASS_RATE, Metric

Spec = dict[str, Any]
T = TypeVar("T")

BAD, GOOD, WARNING, QUIET, MAIN = "#e5484d", "#2f9e68", "#d98a0b", "#8b919c", "#3b82f6"
# Legible on white and on near-black, and no pure red or green, which mean worse and better.
_PALETTE = [
    MAIN,
    "#e8890c",
    "#14a6a0",
    "#a970e8",
    "#d6609a",
    "#8f9a27",
    "#a97a5b",
    "#5cb8e6",
    "#7d8597",
    "#6b6fe0",
]
_BRANCH = "#a970e8"
_HEADROOM = 0.05
WIDEST_PLAIN_AXIS = 10  # the highest value over the lowest
_DASHES: list[list[float]] = [[1, 0], [5, 3], [1.5, 2.5], [8, 3, 2, 3]]
# Over a few days there are ticks between midnights too, which would repeat the date.
_DATE = "utcFormat(datum.value, utchours(datum.value) || utcminutes(datum.value) ? '%H:%M' : '%-d %b')"
TIME = alt.X(
    "time:T", title=None, scale=alt.Scale(type="utc"), axis=alt.Axis(labelExpr=_DATE, tickCount=5, grid=False)
)
_WHEN = [alt.Tooltip("date:N", title="Date"), alt.Tooltip("commit:N", title="Commit")]


class Mark(StrEnum):
    """What the chart of one series draws."""

    POINT = "point"
    SIDE = "side"  # a commit that is pointed out, such as base
    STEP = "step"
    FAILED = "failed"
    MISSING = "missing"
    BRANCH = "branch"
    OFF_SCALE = "off_scale"  # a run that is drawn at the edge, with its value as its note
    ENVIRONMENT = "environment"  # a driver, a library or the machine changed


MARK_KEYS = {
    Mark.STEP: "Dashed line: a lasting step",
    Mark.FAILED: "✕ failed",
    Mark.MISSING: "○ no result",
    Mark.BRANCH: "◆ on a branch",
    Mark.OFF_SCALE: "◇ off the scale",
    Mark.ENVIRONMENT: "▽ the environment changed",
}


def backend_order(name: str) -> tuple[bool, str]:
    """Eager baselines go last."""
    return "eager" in name, name


def colours(backends: Iterable[str]) -> dict[str, str]:
    """Give each of a project's backends the colour that it keeps on every page."""
    names = sorted(set(backends), key=backend_order)
    return {name: _PALETTE[number % len(_PALETTE)] for number, name in enumerate(names)}


def dashes(dtypes: Iterable[str]) -> dict[str, list[float]]:
    return {name: _DASHES[number % len(_DASHES)] for number, name in enumerate(sorted(set(dtypes)))}


def used(styles: dict[str, T], names: "pd.Series[str]") -> dict[str, T]:
    """Keep the colours or dashes that a legend has to explain."""
    present = set(names.unique())
    return {name: style for name, style in styles.items() if name in present}


def scale_of(styles: Mapping[str, Any]) -> alt.Scale:
    return alt.Scale(domain=list(styles), range=list(styles.values()))


def colour_by(field: str, colours: Mapping[str, str], legend: alt.Legend | None = None) -> alt.Color:
    return alt.Color(f"{field}:N", scale=scale_of(colours), legend=legend)


def drawable(points: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Keep what a chart needs of these points, with the date and commit as people read them."""
    when = points[["commit", "time"]].drop_duplicates("commit").set_index("commit")["time"]
    return points[["time", *columns]].assign(
        date=points["commit"].map(when.map(labels.day)), commit=points["commit"].map(labels.short_commit)
    )


def axis_title(metric: Metric, unit: str) -> str:
    return f"{metric.label} ({unit})" if unit else metric.label


def value_axis(metric: Metric, title: str | None, field: str = "value") -> alt.Y:
    suffix = "×" if metric.kind == "ratio" else ""
    axis = alt.Axis(
        format="%" if metric.name == PASS_RATE else ",~r", labelExpr=f"datum.label + '{suffix}'", tickCount=4
    )
    return alt.Y(f"{field}:Q", title=title, scale=alt.Scale(zero=False, padding=10), axis=axis)


@cached(LRUCache(128), key=lambda *arguments: repr(arguments), lock=Lock())
def lines_spec(metric: Metric, unit: str, colour: dict[str, str], dash: dict[str, list[float]]) -> Spec:
    """For points with `line` (colour), `style` (dashes), `segment`, `alone`, `incomplete` and `note`."""
    base = alt.Chart().encode(TIME, value_axis(metric, unit or None), colour_by("line", colour))
    tooltip = [
        alt.Tooltip("line:N", title="Line"),
        alt.Tooltip(
            "value:Q", title=axis_title(metric, unit), format=".1%" if metric.name == PASS_RATE else ",.4~r"
        ),
        *_WHEN,
        alt.Tooltip("note:N", title="Of"),
    ]
    return _spec(
        base.mark_line(strokeWidth=1.8).encode(
            detail="segment:N", strokeDash=alt.StrokeDash("style:N", scale=scale_of(dash), legend=None)
        ),
        base.mark_circle(size=45).encode(
            opacity=alt.Opacity("alone:N", scale=alt.Scale(domain=[False, True], range=[0, 1]), legend=None),
            tooltip=tooltip,
        ),
        base.mark_point(size=55, strokeWidth=1.5, opacity=1)
        .transform_filter("datum.incomplete")
        .encode(tooltip=tooltip),
        _headroom(metric, unit or None),
    )


def _headroom(metric: Metric, title: str | None) -> Any:
    """Return an invisible layer that keeps the axis wide enough for noise to look flat."""
    top = "datum.level" if metric.name == PASS_RATE else f"datum.level * {1 + _HEADROOM}"
    return (
        alt.Chart()
        .transform_aggregate(level="mean(value)")
        .transform_calculate(value=f"[datum.level * {1 - _HEADROOM}, {top}]")
        .transform_flatten(["value"])
        .mark_rule(opacity=0, tooltip=False)
        .encode(value_axis(metric, title))
    )


@lru_cache(maxsize=64)
def course_spec(metric: Metric, unit: str, colour: str) -> Spec:
    """For the rows of `course_data`."""

    def layer(kind: Mark) -> Any:
        return alt.Chart().transform_filter(alt.datum.kind == kind.value).encode(TIME)

    title = axis_title(metric, unit)
    value, note = value_axis(metric, title), [alt.Tooltip("note:N", title="What"), *_WHEN]
    amount = alt.Tooltip("value:Q", title=title, format=",.4~r")
    floor = alt.value({"expr": "height - 7"})
    return _spec(
        layer(Mark.POINT)
        .mark_area(color=colour, opacity=0.14)
        .encode(value_axis(metric, title, "low"), y2="high:Q", detail="segment:N"),
        layer(Mark.SIDE).mark_rule(color=QUIET).encode(tooltip=note),
        layer(Mark.SIDE)
        .mark_text(color=QUIET, align="right", dx=-3, angle=270, baseline="bottom", dy=-2)
        .encode(y=alt.value({"expr": "{base: 30, 'last good': 52}[datum.note] || 0"}), text="note:N"),
        layer(Mark.STEP).mark_rule(color=WARNING, strokeDash=[4, 3], strokeWidth=1.5).encode(tooltip=note),
        layer(Mark.STEP)
        .mark_text(color=WARNING, dy=-7, fontWeight=600)
        .encode(y=alt.value(0), text="note:N"),
        layer(Mark.POINT).mark_line(color=colour, strokeWidth=1.8).encode(value, detail="segment:N"),
        layer(Mark.POINT)
        .mark_circle(color=colour, size=22, opacity=1)
        .encode(value, tooltip=[amount, *_WHEN]),
        layer(Mark.OFF_SCALE)
        .mark_point(color=WARNING, shape="diamond", size=110, fill="transparent")
        .encode(value, tooltip=note),
        layer(Mark.FAILED)
        .mark_text(text="✕", color=BAD, fontWeight=700, fontSize=13)
        .encode(y=floor, tooltip=note),
        layer(Mark.MISSING).mark_text(text="○", color=WARNING, fontSize=14).encode(y=floor, tooltip=note),
        layer(Mark.BRANCH)
        .mark_point(shape="diamond", color=_BRANCH, filled=True, size=130, opacity=1)
        .encode(value, tooltip=[amount, alt.Tooltip("note:N", title="Branch"), *_WHEN]),
        layer(Mark.BRANCH).mark_text(color=_BRANCH, align="right", dx=-9).encode(value, text="note:N"),
        layer(Mark.ENVIRONMENT).mark_rule(color=QUIET, strokeDash=[1, 3]).encode(tooltip=note),
        layer(Mark.ENVIRONMENT)
        .mark_point(shape="triangle-down", color=QUIET, size=90, fill="transparent", opacity=1)
        .encode(y=alt.value(7), tooltip=note),
        _headroom(metric, title),
    )


def course_data(points: pd.DataFrame, marks: Mapping[Mark, pd.DataFrame]) -> pd.DataFrame:
    """Stack a series' points and its marks. A mark has `commit`, `time`, `note`, and perhaps a `value`."""
    others = [
        rows.filter(["commit", "time", "note", "value"]).assign(kind=mark.value)
        for mark, rows in marks.items()
        if len(rows)
    ]
    stacked = pd.concat([points.assign(kind=Mark.POINT.value, note=""), *others], ignore_index=True)
    return drawable(stacked, ["kind", "note", "value", "low", "high", "segment"])


def spans_decades(data: pd.DataFrame) -> bool:
    """Whether one wild run would flatten all the others on a plain axis."""
    values = pd.Series(data.filter(["value", "low"]).to_numpy(float).ravel())
    return bool(0 < values.min() < values.max() / WIDEST_PLAIN_AXIS)


def on_log_scale(spec: Spec) -> Spec:
    spec = deepcopy(spec)
    for layer in spec["layer"]:
        if "field" in (axis := layer["encoding"].get("y", {})):
            axis["scale"] |= {"type": "log", "nice": False}
            axis["title"] = f"{axis['title']}, log scale" if axis["title"] else "Log scale"
    return spec


def _spec(*layers: Any) -> Spec:
    spec = plain_spec(alt.layer(*layers))
    # A screen reader gets the chart's description and axes, and is spared a label for every point.
    for layer in spec["layer"]:
        layer["mark"]["aria"] = False
    return spec


def plain_spec(chart: Any) -> Spec:
    """Return a chart's spec without data or Altair's own sizes, for a page or the report to fill in."""
    spec = chart.properties(data=alt.NamedData("rows")).to_dict(validate=False)
    return {key: value for key, value in spec.items() if key not in ("data", "config", "datasets")}
