"""The chart of a regression: the series that its title names, on an axis that shows its step."""

import altair as alt
import pandas as pd

from benchlens.metrics import Metric
from benchlens.render import charts

_MARGIN = 0.75  # of the step, above and below its two levels
_DAY_OR_HOUR = "utcFormat(datum.value, utchours(datum.value) + utcminutes(datum.value) ? '%H:%M' : '%-d %b')"


def step_data(points: pd.DataFrame, before: float, after: float, marks: dict[str, str]) -> pd.DataFrame:
    """`points` has `commit`, `time` and `value`. One far off the step is drawn at the edge, and marked so."""
    low, high = sorted([before, after])
    margin = _MARGIN * (high - low)
    drawn = points["value"].clip(low - margin, high + margin)
    first_bad = points["commit"].map(marks).notna()[::-1].idxmax()
    return points[["commit", "time", "value"]].assign(
        drawn=drawn,
        off_scale=(drawn != points["value"]) & points["value"].notna(),
        level=pd.Series(before, points.index).where(points.index < first_bad, after),
        note=points["commit"].map(marks),
    )


def step_spec(metric: Metric, unit: str, colour: str) -> charts.Spec:
    title = charts.axis_title(metric, unit)
    base = alt.Chart().encode(
        alt.X(
            "time:T",
            title=None,
            scale=alt.Scale(type="utc"),
            axis=alt.Axis(labelExpr=_DAY_OR_HOUR, tickCount=6),
        )
    )
    scale = alt.Scale(zero=False, padding=10, nice=False)
    drawn = alt.Y("drawn:Q", title=title, scale=scale)
    tooltip = [alt.Tooltip("value:Q", title=title, format=",.4~r"), alt.Tooltip("commit:N", title="Commit")]
    marked = base.transform_filter("isValid(datum.note)")
    layers = alt.layer(
        base.mark_line(color=charts.QUIET, strokeDash=[4, 3], strokeWidth=1, interpolate="step-after").encode(
            alt.Y("level:Q", title=title, scale=scale)
        ),
        marked.mark_rule(color=charts.QUIET).encode(
            tooltip=[alt.Tooltip("note:N", title="What"), "commit:N"]
        ),
        base.mark_line(color=colour, strokeWidth=1.8).encode(drawn),
        base.transform_filter("!datum.off_scale")
        .mark_circle(color=colour, size=26, opacity=1)
        .encode(drawn, tooltip=tooltip),
        base.transform_filter("datum.off_scale")
        .mark_point(color=charts.WARNING, shape="diamond", size=60)
        .encode(drawn, tooltip=tooltip),
        data=alt.NamedData("rows"),
    )
    return charts.plain_spec(layers)
