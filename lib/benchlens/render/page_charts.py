"""Charts that only pages draw: a comparison's changes and intervals, tensor ranges and pivots."""

from functools import lru_cache

import altair as alt
import numpy as np
import pandas as pd

from benchlens.render.charts import BAD, GOOD, MAIN, QUIET, WARNING, Spec, colour_by, plain_spec
from benchlens.stats.lines import spread_evenly
from benchlens.verdict_types import Verdict

PICK = "pick"  # the name of the selection that a click makes; it holds the row's `rank`
_NAMED_BARS, _MOST_MARKS = 10, 400
# Left to the order of the data, a chart that gets new data would keep the places of the names it has.
_BY_RANK = alt.EncodingSortField("rank", op="min")
_KINDS = {Verdict.REGRESSED: "Worse", Verdict.IMPROVED: "Better", Verdict.CHANGED: "Changed"}
_WITHIN_NOISE, _IN_DOUBT = "Within noise", "In doubt"
KIND_COLOURS = dict(zip([*_KINDS.values(), _WITHIN_NOISE], [BAD, GOOD, WARNING, QUIET], strict=True))
_TOOLTIP = [
    alt.Tooltip("model:N", title="Model"),
    alt.Tooltip("config:N", title="Config"),
    alt.Tooltip("base:Q", title="Base", format=",.4~r"),
    alt.Tooltip("head:Q", title="Head", format=",.4~r"),
    alt.Tooltip("change:Q", title="Change", format="+.1%"),
    alt.Tooltip("kind:N", title="Verdict"),
]
_CLICKABLE = alt.Chart().encode(colour_by("kind", KIND_COLOURS), tooltip=_TOOLTIP)
_CLICKABLE = _CLICKABLE.add_params(alt.selection_point(PICK, fields=["rank"]))


def change_data(rows: pd.DataFrame, sign: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the first rows, and all from worst to best, thinned if many. `rank` is a position in `rows`."""
    kind = rows["verdict"].map(_KINDS)
    data = rows[["model", "config", "base", "head", "change"]].assign(
        rank=np.arange(len(rows)), kind=kind.fillna(_WITHIN_NOISE), moved=kind.notna()
    )
    data = data.dropna(subset="change")
    first, every = data.head(_NAMED_BARS), data.sort_values("change", ascending=sign >= 0)
    every = every.iloc[spread_evenly(len(every), _MOST_MARKS, every["moved"].to_numpy())]
    names = first["rank"].astype(str) + " " + first["model"]
    return first.assign(name=names), every.assign(place=np.arange(len(every)))


@lru_cache
def change_bars_spec(*, named: bool) -> Spec:
    percent = alt.Axis(title="Change", format="+~%", tickCount=5)
    chart = _CLICKABLE.mark_bar(cursor="pointer")
    if named:
        # A model in two configs needs two bars, so a name starts with the rank, which the label leaves out.
        model = "truncate(slice(datum.value, indexof(datum.value, ' ') + 1), 32, 'left')"  # ids end unalike
        axis = alt.Axis(labelExpr=model, labelLimit=230, labelFlush=False, labelOverlap=False)
        names = alt.Y("name:N", sort=_BY_RANK, title=None, axis=axis)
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
    x = alt.X("base:Q", title=base, scale=scale, axis=axis)
    y, same = (alt.Y(field, title=head, scale=scale, axis=axis) for field in ("head:Q", "base:Q"))
    diagonal = alt.Chart().mark_line(color=QUIET, strokeWidth=1, strokeDash=[4, 3]).encode(x, same)
    size = alt.when(alt.datum.moved).then(alt.value(60)).otherwise(alt.value(22))
    points = _CLICKABLE.mark_circle(cursor="pointer", opacity=0.8).encode(x, y, size=size)
    return plain_spec(alt.layer(diagonal, points))


def interval_data(rows: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Return a mark for each row, and for each of its `runs`. A far-off run is drawn at the edge."""
    kind = rows["verdict"].map(_KINDS).fillna(_WITHIN_NOISE).mask(rows["in_doubt"], _IN_DOUBT)
    name = (rows["model"] + " · " + rows["metric"] + " · " + rows["config"]).str.removesuffix(" · ")
    rows = rows.assign(name=name, rank=np.arange(len(rows)))
    changes = rows[["name", "rank", "change", "low", "high"]].assign(kind=kind, lane=0, drawn=rows["change"])
    runs, reach = runs.join(rows[["name", "rank", "base"]]), 2 * rows[["low", "high"]].abs().max().max()
    change = (runs["value"] - runs["base"]) / runs["base"].abs()
    runs = runs.assign(change=change, drawn=change.clip(-reach, reach), kind=runs["side"] + " run")
    return pd.concat([changes, runs.assign(lane=np.where(runs["side"] == "Base", -1, 1))], ignore_index=True)


@lru_cache
def intervals_spec() -> Spec:
    colours = KIND_COLOURS | {_IN_DOUBT: WARNING, "Base run": QUIET, "Head run": MAIN}
    del colours[_KINDS[Verdict.CHANGED]]
    shapes = ["triangle-down", "triangle-up", "diamond", "diamond", "square", "circle"]
    legend, kinds = alt.Legend(orient="top", title=None, columns=3), list(colours)
    names = alt.Axis(
        labelExpr="truncate(datum.value, 44, 'center')", labelLimit=300, labelOverlap=False, labelFlush=False
    )
    base = alt.Chart().encode(
        alt.X("drawn:Q", title="Change from base's median", axis=alt.Axis(format="+~%", tickCount=6)),
        alt.Y("name:N", sort=_BY_RANK, title=None, axis=names, scale=alt.Scale(paddingInner=0.4)),
        alt.YOffset("lane:O", scale=alt.Scale(domain=[-1, 0, 1])),
        colour_by("kind", colours, legend),
        tooltip=[alt.Tooltip("kind:N", title="What"), alt.Tooltip("change:Q", title="Change", format="+.1%")],
    )
    marks = base.mark_point(filled=True, opacity=0.85).encode(
        alt.Shape("kind:N", scale=alt.Scale(domain=kinds, range=shapes), legend=legend),
        size=alt.when(alt.datum.lane == 0).then(alt.value(130)).otherwise(alt.value(32)),
    )
    bars = base.transform_filter("!datum.lane").mark_rule(strokeWidth=3).encode(x="low:Q", x2="high:Q")
    zero = alt.Chart().transform_sample(1).mark_rule(color=QUIET, strokeDash=[4, 3]).encode(x=alt.datum(0))
    return plain_spec(alt.layer(marks, bars, zero, data=alt.NamedData("rows")))


def ranges_spec() -> Spec:
    tooltip = [
        alt.Tooltip(field) for field in ("launch:O", "kernel:N", "state:N", "min:Q", "mean:Q", "max:Q")
    ]
    colours = {"Finite": MAIN, "Infinite": WARNING, "NaN": BAD}
    base = alt.Chart().encode(
        alt.X("launch:O", title="Launch", axis=alt.Axis(labelAngle=0, labelOverlap=True)),
        colour_by("state", colours, alt.Legend(orient="top", title=None)),
        tooltip=tooltip,
    )
    value = alt.Y(
        "min:Q", title="Min, mean and max", scale=alt.Scale(type="symlog"), axis=alt.Axis(tickCount=4)
    )
    layers = [
        base.mark_bar(opacity=0.2)
        .transform_filter("datum.state != 'Finite'")
        .encode(y=alt.value(0), y2=alt.value({"expr": "height"})),
        base.mark_rule(strokeWidth=2).encode(value, y2="max:Q"),
        base.mark_circle(size=45, opacity=1).encode(alt.Y("mean:Q")),
    ]
    return plain_spec(alt.layer(*layers))


def pivot_spec(title: str, colours: dict[str, str], rows: list[str], *, over_time: bool) -> Spec:
    """Commits are lines, which pass by those marked `apart`. Bars lie flat, with room for whole names."""
    value, order = alt.Tooltip("value:Q", title="Value", format=",.4~r"), alt.Scale(domain=rows)
    chart = alt.Chart().encode(
        colour_by("column", colours),
        tooltip=[alt.Tooltip("row:N", title="Row"), alt.Tooltip("column:N", title="Column"), value],
    )
    if not over_time:
        names = alt.Axis(
            labelOverlap=False, labelFlush=False, labelLimit=alt.ExprRef("containerSize()[0] * 0.55")
        )
        x = alt.X("value:Q", title=title, axis=alt.Axis(orient="top"))
        y = alt.Y("row:N", scale=order, title=None, axis=names)
        return plain_spec(chart.mark_bar().encode(x, y, yOffset="column:N"))
    chart = chart.encode(
        alt.X("row:N", title=None, scale=order, axis=alt.Axis(labelOverlap=True, labelAngle=-40)),
        alt.Y("value:Q", title=title, scale=alt.Scale(zero=False)),
    )
    lines = chart.mark_line(point=True).transform_filter("!datum.apart")
    diamonds = chart.mark_point(shape="diamond", filled=True, size=110, opacity=1, aria=False)
    return plain_spec(alt.layer(lines, diamonds.transform_filter("datum.apart")))
