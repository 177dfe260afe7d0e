"""A window onto one log: search, the same model at base, its tensor statistics, and a trial of a pattern."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import streamlit as st
import tomli_w

from benchlens import labels
from benchlens.errors import BenchlensError
from benchlens.logs import (
    MOST_MATCHES,
    NO_STATISTICS,
    STATISTICS,
    BrowsedLog,
    Line,
    command_for,
    pattern_hits,
    ranges_by_launch,
    read_dump,
    same_section,
    search,
    short_names,
    spans,
)
from benchlens.render import page_charts
from benchlens.ui.logs.causes import LogSource, go_to, link_to
from benchlens.ui.shared import Column, draw, grid, listing, url
from benchlens.verdict_types import Tone

_BEFORE, _LINES, _SECTION_LINES = 8, 40, 150
_TABS = {"log": "Log", "base": "Beside base", "tensors": "Tensors", "pattern": "Try a pattern"}

Place = tuple[str, int]  # a log's key, and a line
_MOST_HITS, _TEXT_LENGTH = 2000, 300
_MOST_TENSORS = 5000


def show_viewer(source: LogSource, failures: pd.DataFrame) -> None:
    query, problem = url.get("find"), ""
    stops: list[Place] = list(zip(failures["file"], failures["line"], strict=True))
    if query:
        try:
            stops = search(source.review.logs, query, regex=url.get("regex") == "1")
        except BenchlensError as error:
            query, problem = "", str(error)
    log, line = _place(source, stops)
    if query and line:
        url.put(log=log.key, line=int(line))
    _explain(log, line)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        tab = url.segments("View", "tab", _TABS)
        names = short_names(source.review.logs)
        bound = url.controlled("log", log.key, lambda key: url.put(log=key, line=None, top=None))
        st.selectbox("Log", list(names), format_func=names.__getitem__, label_visibility="collapsed", **bound)
    match tab:
        case "log":
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                regex = _search_box()
                _stepper(
                    source,
                    stops,
                    (log.key, line or 0),
                    ("match", "matches") if query else ("failure", "failures"),
                )
            if problem:
                draw.line(problem, style="bad small")
            elif query and stops and not line:
                draw.line("This log has no match. Next goes to one in another log.")
            _window(log, line, query, regex=regex)
        case "base":
            _beside_base(source, log, line)
        case "tensors":
            _tensors(source, log, line)
        case "pattern":
            _try_pattern(source)


def _place(source: LogSource, stops: list[Place]) -> tuple[BrowsedLog, int | None]:
    """Stay in the log that the address names. Without a line, go to its first match or failure."""
    logs = {log.key: log for log in source.review.logs}
    key, line = url.get("log"), url.number("line")
    if key not in logs:
        if key:
            draw.warning("The linked log is not among these, or the filters hide it. Another is shown.")
        key, line = stops[0][0] if stops else next(iter(logs)), None
    return logs[key], line or next((number for stop, number in stops if stop == key), None)


def _explain(log: BrowsedLog, line: int | None) -> None:
    failure = next((failure for failure in log.analysis.failures if failure.line == line), None)
    section = failure.section if failure else log.section_at(line)
    if failure:
        draw.banner(
            f"{failure.model or 'The job'}: {failure.cause}",
            Tone.PLAIN,
            f"Owner: {failure.owner}",
            f"Try next: {failure.advice}",
        )
    command, reconstructed = command_for(section, log.analysis.project) if section else ("", False)
    if command:
        draw.command(command, reconstructed=reconstructed)


def _search_box() -> bool:
    """Draw it, and return whether the search is a regular expression."""
    url.text(
        "Search",
        "find",
        ["log", "line", "top"],
        placeholder="Search all of these logs",
        icon=":material/search:",
        label_visibility="collapsed",
    )
    return url.toggle("Regex", "regex")


def _window(log: BrowsedLog, line: int | None, query: str, *, regex: bool) -> None:
    text = log.open()
    top = max(1, min(url.number("top") or (line or 1) - _BEFORE, text.line_count))
    last = min(top + _LINES - 1, text.line_count)
    _draw_lines(text.window(top, last), line, partial(link_to, log.key), query, regex=regex)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        earlier, later = (
            partial(url.put, log=log.key, line=line, top=first) for first in (max(1, top - _LINES), last + 1)
        )
        st.button("Earlier", icon=":material/expand_less:", disabled=top == 1, on_click=earlier)
        st.button("Later", icon=":material/expand_more:", disabled=last == text.line_count, on_click=later)
        draw.download("Log", log.file_name, lambda: text.data, "text/plain")
        draw.line(f"Lines {top:,} to {last:,} of {text.line_count:,}", "A line's number is its link")


def _draw_lines(
    lines: Sequence[Line],
    focus: int | None,
    address: Callable[[int], str | None] = lambda _: None,
    query: str = "",
    *,
    regex: bool = False,
) -> None:
    def pieces(text: str) -> list[str]:
        edges = [0, *(edge for span in spans(text, query, regex) for edge in span), len(text)]
        return [text[start:end] for start, end in pairwise(edges)]

    draw.html("log", [(line.number, address(line.number), pieces(line.text)) for line in lines], focus)


def _stepper(source: LogSource, matches: list[Place], here: Place, nouns: tuple[str, str]) -> None:
    """Step through matches in reading order, round from the last to the first."""
    order = {log.key: number for number, log in enumerate(source.review.logs)}

    def position(place: Place) -> tuple[int, int]:
        return order[place[0]], place[1]

    matches = sorted(matches, key=position)
    before = bisect_left(matches, position(here), key=position)
    after = bisect_right(matches, position(here), key=position)
    for label, icon, target in [("Previous", "arrow_upward", before - 1), ("Next", "arrow_downward", after)]:
        place = matches[target % len(matches)] if matches else here
        st.button(label, icon=f":material/{icon}:", disabled=not matches, on_click=go_to, args=place)
    total = labels.counted(len(matches), *nouns)
    words = f"{after:,} of {total}" if after > before else total
    st.caption(f"{words} (the first only)" if len(matches) == MOST_MATCHES else words, width="content")


def _beside_base(source: LogSource, log: BrowsedLog, line: int | None) -> None:
    section = log.section_at(line)
    at_base = same_section(source.base_logs, section) if section else None
    if source.point is None:
        draw.line("Your own logs belong to no commit, so they have no base.")
        return
    if section is None or at_base is None or source.base is None:
        draw.line(
            "The base commit has no log of this model in this config."
            if section
            else "Choose a line of a model first."
        )
        return
    sides = [
        (f"Base {labels.short_commit(source.base.commit)}", *at_base, None),
        ("Head", log, section, line),
    ]
    for column, (name, whose, part, focus) in zip(st.columns(2), sides, strict=True):
        first = max(part.first_line, (focus or 0) - _SECTION_LINES // 2)
        with column:
            draw.line(f"{name}: {part.result or 'no result'}", style="name")
            _draw_lines(whose.open().window(first, min(part.last_line, first + _SECTION_LINES)), focus)


def _try_pattern(source: LogSource) -> None:
    label = "A regular expression (RE2), tried on every line of these logs"
    if not (regex := url.text(label, "pattern", ["rows_hits"], placeholder="NCCL (error|timeout)")):
        return
    try:
        count, hits = pattern_hits(source.review.logs, regex, _MOST_HITS)
    except BenchlensError as error:
        draw.line(str(error), style="bad small")
        return
    limit = f"; the first {len(hits):,} can be listed" if count > len(hits) else ""
    draw.line(f"{labels.counted(count, 'line matches', 'lines match')}{limit}.", style="name")
    if hits.empty:
        return
    names = short_names(source.review.logs)
    columns = [
        Column(
            "line",
            "Where",
            lambda hit: f"Line {hit['line']:,}",
            lambda hit: link_to(hit["file"], hit["line"]),
            lambda hit: names[hit["file"]],
        ),
        Column("text", "Text", lambda hit: hit["text"][:_TEXT_LENGTH]),
    ]
    listing("hits", hits, columns, first_rows=20)
    cause = url.text("Name the cause", "pattern_cause", placeholder="NCCL trouble")
    entry = {"cause": cause or regex, "regex": regex, "owner": "product", "example": hits["text"].iloc[0]}
    draw.line("To name failures with it, add this to benchlens.toml:")
    st.code(f"[[patterns]]\n{tomli_w.dumps(entry)}", "toml", wrap_lines=True)


def _tensors(source: LogSource, log: BrowsedLog, line: int | None) -> None:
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
