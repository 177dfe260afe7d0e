"""Charts of a comparison's rows: every change as a bar, and base against head."""

from functools import lru_cache

import altair as alt
import numpy as np
import pandas as pd

from benchlens.render.charts import BAD, GOOD, QUIET, WARNING, Spec, plain_spec
from benchlens.stats.lines import spread_evenly
from benchlens.verdict_types import Verdict

PICK = "pick"  # the name of the selection that a click makes; it holds the row's `rank`
NAMED_BARS = 10
_MOST_MARKS = 400
_KINDS = {Verdict.REGRESSED: "Worse", Verdict.IMPROVED: "Better", Verdict.CHANGED: "Changed"}
_WITHIN_NOISE = "Within noise"
KIND_COLOURS = dict(zip([*_KINDS.values(), _WITHIN_NOISE], [BAD, GOOD, WARNING, QUIET], strict=True))
_COLOUR = alt.Color(
    "kind:N", scale=alt.Scale(domain=list(KIND_COLOURS), range=list(KIND_COLOURS.values())), legend=None
)
_TOOLTIP = [
    alt.Tooltip("model:N", title="Model"),
    alt.Tooltip("config:N", title="Config"),
    alt.Tooltip("base:Q", title="Base", format=",.4~r"),
    alt.Tooltip("head:Q", title="Head", format=",.4~r"),
    alt.Tooltip("change:Q", title="Change", format="+.1%"),
    alt.Tooltip("kind:N", title="Verdict"),
]


def change_data(rows: pd.DataFrame, sign: int) -> pd.DataFrame:
    """Order rows from worst to best, and thin a long list for drawing."""
    data = _marks(rows).sort_values("change", ascending=sign >= 0)
    data = data.iloc[spread_evenly(len(data), _MOST_MARKS, data["moved"].to_numpy())]
    return data.assign(place=np.arange(len(data)))


def leaders(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the first rows of a ranking, for bars that carry their names."""
    data = _marks(rows).head(NAMED_BARS)
    return data.assign(name=data["rank"].astype(str) + " " + data["model"])


def _marks(rows: pd.DataFrame) -> pd.DataFrame:
    """`rank` is the position in `rows`."""
    kind = rows["verdict"].map(_KINDS)
    data = rows[["model", "config", "base", "head", "change"]].assign(
        rank=np.arange(len(rows)), kind=kind.fillna(_WITHIN_NOISE), moved=kind.notna()
    )
    return data.dropna(subset="change")


@lru_cache
def bars_spec(*, named: bool) -> Spec:
    percent = alt.Axis(title="Change", format="+~%", tickCount=5)
    chart = _clickable().mark_bar(cursor="pointer").properties(data=alt.NamedData("rows"))
    if named:
        # A model in two configs needs two bars, so a name starts with the rank, which the label leaves out.
        model = "slice(datum.value, indexof(datum.value, ' ') + 1)"
        axis = alt.Axis(labelExpr=model, labelLimit=190, labelFlush=False, labelOverlap=False)
        names = alt.Y("name:N", sort=None, title=None, axis=axis)
        return plain_spec(chart.encode(alt.X("change:Q", axis=percent), names))
    ranks = alt.X(
        "place:O",
        title="All models, worst to best",
        axis=alt.Axis(labels=False, ticks=False),
        scale=alt.Scale(paddingInner=0),
    )
    return plain_spec(chart.encode(ranks, alt.Y("change:Q", axis=percent)))


@lru_cache(maxsize=64)
def scatter_spec(base: str, head: str, *, logarithmic: bool) -> Spec:
    scale = alt.Scale(type="log" if logarithmic else "linear", zero=False, nice=False, padding=12)
    axis = alt.Axis(tickCount=5, format=",~r", grid=False, labelSeparation=8)
    x, y = (
        alt.X("base:Q", title=base, scale=scale, axis=axis),
        alt.Y("head:Q", title=head, scale=scale, axis=axis),
    )
    diagonal = (
        alt.Chart()
        .mark_line(color=QUIET, strokeWidth=1, strokeDash=[4, 3])
        .encode(x, alt.Y("base:Q", title=head, scale=scale, axis=axis))
    )
    size = alt.when(alt.datum.moved).then(alt.value(60)).otherwise(alt.value(22))
    points = _clickable().mark_circle(cursor="pointer", opacity=0.8).encode(x, y, size=size)
    return plain_spec(alt.layer(diagonal, points, data=alt.NamedData("rows")))


def _clickable() -> alt.Chart:
    chart: alt.Chart = alt.Chart().encode(_COLOUR, tooltip=_TOOLTIP)
    return chart.add_params(alt.selection_point(PICK, fields=["rank"]))
