"""The tensor statistics of the chosen log and model, and of no other."""

import numpy as np
import streamlit as st

from benchlens.logs import (
    NO_STATISTICS,
    STATISTICS,
    BrowsedLog,
    ranges_by_launch,
    read_dump,
    same_section,
    short_names,
)
from benchlens.render import page_charts
from benchlens.ui.logs.source import LogSource, link_to
from benchlens.ui.shared import draw, grid, url
from benchlens.verdict_types import Tone

_MOST_TENSORS = 5000


def show_tensors(source: LogSource, log: BrowsedLog, line: int | None) -> None:
    names = short_names(source.review.logs)
    others = {one.key: (one, f"At base: {one.name}") for one in source.base_logs if one.analysis.has_tensors}
    beside = [one for one in source.review.logs if one.analysis.has_tensors and one.key != log.key]
    others |= {one.key: (one, names[one.key]) for one in beside}
    if not log.analysis.has_tensors:
        draw.line(NO_STATISTICS)
        if beside:
            links = [(names[one.key], link_to(one.key, tab="tensors")) for one in beside]
            draw.line("Other logs have some.", *links)
        return
    verdict = st.container()
    words = {"": "No other log"} | {key: name for key, (_, name) in others.items()}
    other = others[key][0] if (key := url.select("Find where it diverges from", "other", words)) else None
    section = log.section_at(line)
    same = same_section([other], section) if other and section else None
    dump = read_dump(
        log.open(),
        other.open() if other else None,
        section.lines if section else None,
        same[1].lines if same else None,
    )
    parts: list[draw.Part] = []
    for sentence, at in dump.findings:
        parts += [sentence, (f"See line {at}", link_to(log.key, at)) if at else None]
    with verdict:
        whose = f"{section.model}: " if section and section.model else ""
        draw.banner(f"{whose}{parts[0]}", Tone.BAD if dump.origin else Tone.PLAIN, *parts[1:])
    if dump.tensors.empty:
        return
    description = "Range and mean of the written tensors at each launch"
    draw.chart(ranges_by_launch(dump.tensors), page_charts.ranges_spec(), 240, description)
    tensors = dump.tensors.head(_MOST_TENSORS)
    state = np.select(
        [~tensors["written"], tensors["nan"], np.isinf(tensors[["min", "max"]]).any(axis=1)],
        ["Not written yet", "✕ NaN", "∞"],
        "",
    )
    numbers = {name: st.column_config.NumberColumn(name.title(), format="%.4g") for name in STATISTICS}
    columns = {
        "launch": "Launch",
        "kernel": "Kernel",
        "phase": "When",
        "buffer": "Buffer",
        "state": "State",
        "shape": "Shape",
        "dtype": "Dtype",
    }
    grid(tensors.assign(state=state), columns | numbers | {"line": "Line"}, name="tensors")
    if len(dump.tensors) > _MOST_TENSORS:
        draw.line(f"These are the first {_MOST_TENSORS:,} of {len(dump.tensors):,} tensors. The CSV has all.")
    draw.csv_button("tensors.csv", lambda: dump.tensors)
