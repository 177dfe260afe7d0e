"""A bisection's runs along its range of commits, with the commits that it ended on shaded."""

import altair as alt
import pandas as pd

from benchlens import labels
from benchlens.render import charts
from benchlens.runner import Bisection, words
from benchlens.settings import Settings

_SIDES = {"Before": charts.MAIN, "After": charts.BAD, "Run": charts.QUIET}
_SHAPES = ["circle", "triangle-down", "square"]


def bisection_points(bisection: Bisection, settings: Settings) -> pd.DataFrame:
    """Return a row per run that gave a value. `side` is where it lies from the first step."""
    step = bisection.steps[0] if bisection.steps else None

    def side(position: int) -> str:
        if step and position <= bisection.positions[step.good]:
            return "Before"
        return "After" if step and position >= bisection.positions[step.bad] else "Run"

    return pd.DataFrame(
        {
            "position": bisection.positions[run.commit],
            "commit": labels.short_commit(run.commit),
            "value": run.value,
            "words": words.outcome(run, bisection, settings),
            "side": side(bisection.positions[run.commit]),
        }
        for run in bisection.runs
        if run.value is not None
    )


def bisection_spec(bisection: Bisection, settings: Settings) -> charts.Spec:
    subject, place = bisection.subject, bisection.positions
    y = alt.Y("words:N", title=None, scale=alt.Scale(domain=["fails", "passes"]))
    if subject and subject.metric:
        title = charts.axis_title(settings.metric(subject.metric), subject.unit)
        y = alt.Y("value:Q", title=title, scale=alt.Scale(zero=False, padding=8), axis=alt.Axis(tickCount=4))
    x = alt.X(
        "position:Q",
        title="Commits after the last good one",
        scale=alt.Scale(nice=False, padding=10),
        axis=alt.Axis(grid=False, tickMinStep=1, format="d"),
    )
    runs = (
        alt.Chart()
        .mark_point(filled=True, size=55, opacity=0.7)
        .encode(
            x=x,
            y=y,
            color=alt.Color(
                "side:N", scale=alt.Scale(domain=[*_SIDES], range=[*_SIDES.values()]), legend=None
            ),
            shape=alt.Shape("side:N", scale=alt.Scale(domain=[*_SIDES], range=_SHAPES), legend=None),
            tooltip=[alt.Tooltip("commit:N", title="Commit"), alt.Tooltip("words:N", title="Result")],
        )
    )
    bands = [
        alt.Chart()
        .transform_aggregate(runs="count()")  # one row, so that the band is drawn once
        .mark_rect(color=charts.WARNING, opacity=0.25)
        .encode(x=alt.datum(place[step.good] + 0.5), x2=alt.datum(place[step.bad] + 0.5))
        for step in bisection.steps or []
    ]
    spec: charts.Spec = alt.layer(*bands, runs, data={"name": "runs"}).to_dict()
    return {name: part for name, part in spec.items() if name not in ("data", "config")}
