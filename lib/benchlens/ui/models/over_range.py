"""Models over the whole time range: what is worse than at its start, and what is unsteady."""

from functools import partial

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.metrics import Metric
from benchlens.overview import stability_by_device
from benchlens.render.links import range_link
from benchlens.ui.comparison import TONES, matching, model_column
from benchlens.ui.models.lists import Answer, Question, Series, search_and_download
from benchlens.ui.shared import (
    Column,
    Row,
    View,
    draw,
    listing,
    metric_picker,
    percent_column,
    ranked_heading,
    show_hidden_alerts,
    url,
)
from benchlens.verdict_types import Tone

_ENDS = "Each end is the median of several runs, where the range has them"
_VARIATION = percent_column(
    "variation", "Variation", "The usual deviation from run to run, without steps and outliers", signed=False
)


def show_since_start(view: View) -> Question:
    sentence = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        metric = _chosen_metric(view)
        found = view.since_start(metric)
        rows = found.moved if url.toggle("Improvements too", "better") else found.worse
        rows = search_and_download(view, "since", rows)
    with sentence:
        headline, remarks = found.headline(metric)
        draw.banner(headline, found.tone, *remarks)
        show_hidden_alerts(view)
    if len(rows):
        listing("since", rows, _columns(view, metric))
        draw.line(f"{_ENDS}.")
    if len(found.broken):
        broken = view.searched(found.broken)
        draw.heading(f"Passed earlier in the range, and failing now ({matching(broken, found.broken)})")
        since = Column("failing_since", "Failing since", _day_of_failure, tone=lambda _: Tone.BAD)
        listing("broken", broken, [model_column(view), since])
    return Question(partial(_since_start_answer, view), metric.name)


def _chosen_metric(view: View) -> Metric:
    name = metric_picker(view, units := view.metrics())
    return view.settings.metric(name, units[name])


def _columns(view: View, metric: Metric) -> list[Column]:
    def level(row: Row, field: str) -> str:
        return labels.quantity(row[field], metric, row["unit"])

    def now(row: Row) -> str:
        if pd.notna(row["failing_since"]):
            return f"✕ Failing since {_day_of_failure(row)}"
        return level(row, "end") if row["is_current"] else "No result"

    def last_measured(row: Row) -> str | None:
        return None if row["is_current"] else f"{level(row, 'end')} on {labels.day(row['last_passed'])}"

    def commits(row: Row) -> str | None:
        if not _is_step(row):
            return None
        base, head = row["previous_commit"], row["commit"]
        return range_link(view.repository, base, head) or view.link("commits", base=base, head=head)

    return [
        model_column(view),
        percent_column("change", "Change"),
        Column("start", "At the start", partial(level, field="start"), numeric=True),
        Column(
            "end",
            "Now",
            now,
            detail=last_measured,
            tone=lambda row: Tone.BAD if pd.notna(row["failing_since"]) else None,
            numeric=True,
        ),
        Column("time", "How", _how),
        Column("commit", "Commits", lambda row: labels.commit_range(row) if _is_step(row) else "", commits),
        Column("spark", "Whole range", sparkline=True),
    ]


def _since_start_answer(view: View, series: Series, metric: Metric) -> Answer:
    own = view.of_series(series)
    if metric.name not in own.metrics():
        return Answer(f"It has no {metric.label.lower()} in the time range.")
    found = own.since_start(metric)
    broken, rows = labels.records(found.broken), labels.records(found.moved)
    failing = f"Failing since {_day_of_failure(broken[0])}. " if broken else ""
    if not rows:
        unmoved = f"{metric.label} is within its noise of where it was at the start of the range."
        too_few = f"There are too few runs in the range to tell how its {metric.label.lower()} has changed."
        known = found.measured and not found.too_few_runs
        return Answer(failing + (unmoved if known else too_few), Tone.BAD if broken else Tone.PLAIN)
    [row] = rows
    before, after = (labels.quantity(row[field], metric, row["unit"]) for field in ("start", "end"))
    move = f"{metric.label.lower()} {before} → {after} ({labels.percent(row['change'])})"
    return Answer(
        f"{failing}{labels.VERDICTS[row['verdict']]} since the start of the range: {move}.",
        Tone.BAD if broken else TONES[row["verdict"]],
        [_how(row), _ENDS],
        (row["previous_commit"], row["commit"]) if _is_step(row) else (),
    )


def _is_step(row: Row) -> bool:
    return bool(pd.notna(row["commit"]) and not row["drift"])


def _how(row: Row) -> str:
    how = f"{'Step on' if _is_step(row) else 'Slow drift since'} {labels.day(row['time'])}"
    return f"{how}, unconfirmed" if row["unconfirmed"] else how


def _day_of_failure(row: Row) -> str:
    return labels.day(row["failing_since"])


def show_stability(view: View) -> Question:
    sentence = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        metric = _chosen_metric(view)
        found = view.stability(metric)
        marks = found["flaky"].map({True: "Flaky ", False: ""}) + found["noisy"].map(
            {True: "Noisy", False: ""}
        )
        rows = search_and_download(view, "series", found.assign(marks=marks))
    if found.empty:
        draw.stop("There are too few runs in this range to measure variation.")
    with sentence:
        draw.banner(
            f"Of {len(found):,} series: {found['noisy'].sum():,} noisy, {found['flaky'].sum():,} flaky.",
            Tone.PLAIN,
            f"{metric.label} typically varies by {labels.share(found['variation'].median())} from run to run",
        )
        show_hidden_alerts(view)
    ranked_heading("series", "Series", "least steady first")
    columns = [
        model_column(view),
        _VARIATION,
        Column("marks", "Marked", tone=lambda _: Tone.WARN),
        Column("flips", "Flips between pass and fail", numeric=True),
        Column("runs", "Runs", numeric=True),
        Column("spark", "Recent runs", sparkline=True),
    ]
    listing("series", rows, columns)
    if len(devices := stability_by_device(found)) > 1:
        ranked_heading("devices", "Devices", "least steady first")
        counts = [Column(name, name.title(), numeric=True) for name in ("series", "noisy", "flaky")]
        device = Column("device", "Device", detail=lambda row: row["os"])
        listing("devices", devices, [device, _VARIATION, *counts])
    return Question(partial(_stability_answer, view), metric.name)


def _stability_answer(view: View, series: Series, metric: Metric) -> Answer:
    own = view.of_series(series)
    rows = labels.records(own.stability(metric))
    if not rows:
        return Answer("There are too few runs in this range to measure its variation.")
    [row] = rows
    marks = [word for word, flag in [("Flaky", row["flaky"]), ("Noisy", row["noisy"])] if flag]
    flips = f"{labels.counted(row['flips'], 'flip')} between passing and failing"
    varies = f"{metric.label.lower()} varies by {labels.share(row['variation'])} from run to run"
    sentence = f"{' and '.join(marks).capitalize() or 'Steady'}: {varies}, with {flips}."
    return Answer(sentence, Tone.WARN if marks else Tone.PLAIN, [labels.counted(row["runs"], "run")])
