"""Charts of a pivot. Their data has a `value` per `row` and `column`."""

import altair as alt

from benchlens.render.charts import Spec, plain_spec


def over_time_spec(title: str, colours: dict[str, str], commits: list[str]) -> Spec:
    """Rows are commits. Those marked `apart` are drawn as diamonds, and no line runs through them."""
    chart = _chart(colours).encode(
        alt.X(
            "row:N",
            title=None,
            scale=alt.Scale(domain=commits),
            axis=alt.Axis(labelOverlap=True, labelAngle=-40),
        ),
        alt.Y("value:Q", title=title, scale=alt.Scale(zero=False)),
    )
    lines = chart.mark_line(point=True).transform_filter("!datum.apart")
    apart = chart.mark_point(shape="diamond", filled=True, size=110, opacity=1, aria=False).transform_filter(
        "datum.apart"
    )
    return plain_spec(alt.layer(lines, apart, data=alt.NamedData("rows")))


def bars_spec(title: str, colours: dict[str, str]) -> Spec:
    """The bars lie flat, so that every row has room for its whole name."""
    names = alt.Axis(
        labelOverlap=False, labelFlush=False, labelLimit=alt.ExprRef("containerSize()[0] * 0.55")
    )
    bars = (
        _chart(colours)
        .mark_bar()
        .encode(
            alt.Y("row:N", sort=None, title=None, axis=names),
            alt.X("value:Q", title=title, axis=alt.Axis(orient="top")),
            yOffset="column:N",
        )
    )
    return plain_spec(bars.properties(data=alt.NamedData("rows")))


def _chart(colours: dict[str, str]) -> alt.Chart:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    tooltip = [
        alt.Tooltip("row:N", title="Row"),
        alt.Tooltip("column:N", title="Column"),
        alt.Tooltip("value:Q", title="Value", format=",.4~r"),
    ]
    chart: alt.Chart = alt.Chart().encode(alt.Color("column:N", scale=scale, legend=None), tooltip=tooltip)
    return chart
