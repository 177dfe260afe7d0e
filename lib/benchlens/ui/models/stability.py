"""Which devices and series are unsteady."""

from functools import partial

import streamlit as st

from benchlens import labels, overview
from benchlens.metrics import Metric
from benchlens.overview import stability_by_device
from benchlens.ui.models import links
from benchlens.ui.models.answers import Answer, Question, Series
from benchlens.ui.shared import Column, Row, View, draw, listing, percent_column
from benchlens.verdict_types import Tone

_VARIATION = percent_column(
    "variation", "Variation", "The usual deviation from run to run, without steps and outliers", signed=False
)


def show_stability(view: View) -> Question:
    sentence = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        metric = links.metric_switch(view, overview.metrics_of(view.snapshot, view.project, view.selection))
        found = overview.stability(view.snapshot, view.project, view.selection, metric)
        rows = links.search(view, found)
        st.space("stretch")
        draw.csv_button("stability.csv", lambda: rows.drop(columns=["spark", "id"]))
    if found.empty:
        draw.stop("There are too few runs in this range to measure variation.")
    with sentence:
        draw.banner(
            f"Of {len(found):,} series: {found['noisy'].sum():,} noisy, {found['flaky'].sum():,} flaky.",
            Tone.PLAIN,
            f"{metric.label} typically varies by {labels.share(found['variation'].median())} from run to run",
        )
    draw.heading("Series, least steady first")
    columns = [
        links.model_column(),
        _VARIATION,
        Column("marks", "Marked", tone=lambda _: Tone.WARN),
        Column("flips", "Flips between pass and fail", numeric=True),
        Column("runs", "Runs", numeric=True),
        Column("spark", "Recent runs", sparkline=True),
    ]
    marks = rows["flaky"].map({True: "Flaky ", False: ""}) + rows["noisy"].map({True: "Noisy", False: ""})
    listing("series", rows.assign(marks=marks), columns)
    if len(devices := stability_by_device(found)) > 1:
        draw.heading("Devices, least steady first")
        counts = [Column(name, name.title(), numeric=True) for name in ("series", "noisy", "flaky")]
        listing("devices", devices, [Column("device", "Device", detail=_os), _VARIATION, *counts])
    return Question(partial(_answer, view), metric.name)


def _os(row: Row) -> str:
    return str(row["os"])


def _answer(view: View, series: Series, metric: Metric) -> Answer:
    own = overview.of_one_series(view.selection, series)
    rows = labels.records(overview.stability(view.snapshot, view.project, own, metric))
    if not rows:
        return Answer("There are too few runs in this range to measure its variation.", Tone.PLAIN)
    [row] = rows
    marks = [word for word, flag in [("Flaky", row["flaky"]), ("Noisy", row["noisy"])] if flag]
    flips = f"{labels.counted(row['flips'], 'flip')} between passing and failing"
    varies = f"{metric.label.lower()} varies by {labels.share(row['variation'])} from run to run"
    sentence = f"{' and '.join(marks).capitalize() or 'Steady'}: {varies}, with {flips}."
    return Answer(sentence, Tone.WARN if marks else Tone.PLAIN, [labels.counted(row["runs"], "run")])
