"""A window onto one log: search, the same model at base, its tensor statistics, and a trial of a pattern."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import chain, pairwise
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import streamlit as st
import tomli_w

from benchlens import labels, logs
from benchlens.errors import BenchlensError
from benchlens.logs import MOST_MATCHES, STATISTICS, Line, Log, NamedLog, Review
from benchlens.render import page_charts
from benchlens.ui.logs.causes import go_to, link_to
from benchlens.ui.shared import Column, Row, draw, grid, listing, url
from benchlens.verdict_types import Tone

_BEFORE, _LINES, _SECTION_LINES = 8, 40, 150
_TABS = {"log": "Log", "base": "Beside base", "tensors": "Tensors", "pattern": "Try a pattern"}
_TEXT_LENGTH, _MOST_TENSORS = 300, 5000

Place = tuple[str, int]  # a log's key, and a line


def show_viewer(review: Review, failures: pd.DataFrame) -> None:
    query = url.get("find")
    matches, problem = _search(review, query)
    log, line = _place(review, matches or _places(failures))
    if matches and line:
        url.put(log=log.key, line=int(line))
    _explain(log, line)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        tab = url.segments("View", "tab", _TABS)
        bound = url.controlled("log", log.key, lambda key: url.put(log=key, line=None, top=None))
        names = review.names
        st.selectbox("Log", list(names), format_func=names.__getitem__, label_visibility="collapsed", **bound)
    match tab:
        case "log":
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                _search_box(review, log)
                stops, nouns = (matches, ["match", "matches"]) if query else (_places(failures), ["failure"])
                _stepper(review, stops, (log.key, line or 0), nouns)
            if problem:
                draw.line(problem, style="bad small")
            elif matches and log.key not in dict(matches):
                draw.line("This log has no match. Next goes to one in another log.")
            _window(log, line, query if matches else "")
        case "base":
            _beside_base(review, log, line)
        case "tensors":
            _tensors(review, log, line)
        case "pattern":
            _try_pattern(review)


def _places(rows: pd.DataFrame) -> list[Place]:
    return list(zip(rows["log"], rows["line"], strict=True))


def _search(review: Review, query: str) -> tuple[list[Place], str]:
    """Return the matches, and what is wrong with the query."""
    try:
        return _places(review.search(query, regex=url.get("regex") == "1")) if query else [], ""
    except BenchlensError as error:
        return [], str(error)


def _place(review: Review, stops: list[Place]) -> tuple[NamedLog, int | None]:
    """Stay in the log that the address names. Without a line, go to its first match or failure."""
    by_key = {log.key: log for log in review.logs}
    key, line = url.get("log"), url.number("line")
    if key not in by_key:
        if key:
            draw.warning("The linked log is not among these, or the filters hide it. Another is shown.")
        key, line = stops[0][0] if stops else next(iter(by_key)), None
    return by_key[key], line or next((number for stop, number in stops if stop == key), None)


def _explain(log: NamedLog, line: int | None) -> None:
    failure = next((failure for failure in log.analysis.failures if failure.line == line), None)
    section = failure.section if failure else log.section_at(line)
    if failure:
        details = f"Owner: {failure.owner}", f"Try next: {failure.advice}"
        draw.banner(f"{failure.model or 'The job'}: {failure.cause}", Tone.PLAIN, *details)
    if section and (rerun := logs.command_for(section, log.analysis.project)).command:
        draw.command(rerun.command, reconstructed=rerun.reconstructed)


def _search_box(review: Review, log: NamedLog) -> None:
    def search(typed: str) -> None:
        """Go to the first match, in this log if it has one. With none, nothing moves."""
        url.put(find=typed or None)
        if matches := _search(review, typed)[0]:
            go_to(*next((match for match in matches if match[0] == log.key), matches[0]))

    st.text_input(
        "Search",
        placeholder="Search all of these logs",
        icon=":material/search:",
        label_visibility="collapsed",
        **url.controlled("find", url.get("find"), search),
    )
    url.toggle("Regex", "regex")


def _window(log: NamedLog, line: int | None, query: str) -> None:
    text = log.open()
    top = max(1, min(url.number("top") or (line or 1) - _BEFORE, text.line_count))
    last = min(top + _LINES - 1, text.line_count)
    _draw_lines(text.window(top, last), line, log.key, query)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for label, icon, first, is_end in [
            ("Earlier", "expand_less", max(1, top - _LINES), top == 1),
            ("Later", "expand_more", last + 1, last == text.line_count),
        ]:
            turn = partial(url.put, log=log.key, line=line, top=first)
            st.button(label, f"repeat-{label}", icon=f":material/{icon}:", disabled=is_end, on_click=turn)
        draw.download(
            "Log", PurePosixPath(log.name).name.removesuffix(".gz"), lambda: text.data, "text/plain"
        )
        draw.line(f"Lines {top:,} to {last:,} of {text.line_count:,}", "A line's number is its link")


def _draw_lines(lines: Sequence[Line], focus: int | None, key: str = "", query: str = "") -> None:
    """With its log's `key`, a line's number is a link."""

    def pieces(text: str) -> list[str]:
        edges = [0, *chain(*logs.spans(text, query, url.get("regex") == "1")), len(text)]
        return [text[start:end] for start, end in pairwise(edges)]

    draw.html("log", [(number, key and link_to(key, number), pieces(text)) for number, text in lines], focus)


def _stepper(review: Review, stops: list[Place], here: Place, nouns: list[str]) -> None:
    """Step through matches or failures in reading order, round from the last to the first."""
    order = {log.key: number for number, log in enumerate(review.logs)}

    def position(place: Place) -> tuple[int, int]:
        return order[place[0]], place[1]

    stops = sorted(stops, key=position)
    before, after = (find(stops, position(here), key=position) for find in (bisect_left, bisect_right))
    for label, icon, target in [("Previous", "arrow_upward", before - 1), ("Next", "arrow_downward", after)]:
        step = partial(go_to, *stops[target % len(stops)] if stops else here)
        st.button(label, f"repeat-{label}", icon=f":material/{icon}:", disabled=not stops, on_click=step)
    total = _counted(len(stops), *nouns)
    st.caption(f"{after:,} of {total}" if after > before else total, width="content")


def _counted(count: int, *nouns: str) -> str:
    return labels.counted(count, *nouns) + " (the first only)" * (count == MOST_MATCHES)


def _beside_base(review: Review, log: NamedLog, line: int | None) -> None:
    section = log.section_at(line)
    at_base = [(one, same) for one in review.base_logs if (same := one.section_like(section))]
    if review.point is None:
        draw.line("Your own logs belong to no commit, so they have no base.")
    elif section is None:
        draw.line("Choose a line of a model first.")
    elif not (at_base and review.base):
        draw.line("The base commit has no log of this model in this config.")
    else:
        base = f"Base {labels.short_commit(review.base.commit)}"
        sides = [(base, *at_base[0], None), ("Head", log, section, line)]
        for column, (name, whose, part, focus) in zip(st.columns(2), sides, strict=True):
            first = max(part.first_line, (focus or 0) - _SECTION_LINES // 2)
            with column:
                draw.line(f"{name}: {part.result or 'no result'}", style="name")
                _draw_lines(whose.open().window(first, min(part.last_line, first + _SECTION_LINES)), focus)


def _try_pattern(review: Review) -> None:
    label = "A regular expression (RE2), tried on every line of these logs"
    if not (regex := url.text(label, "pattern", ["rows_hits"], placeholder="NCCL (error|timeout)")):
        return
    try:
        if Log(b"\n").search(regex, regex=True).size:
            raise BenchlensError("This expression matches an empty line, so it would match every failure.")
    except BenchlensError as error:
        draw.line(str(error), style="bad small")
        return
    hits = review.search(regex, regex=True, match_case=True)
    draw.line(f"{_counted(len(hits), 'line matches', 'lines match')}.", style="name")
    if hits.empty:
        return

    def link(hit: Row) -> str:
        return link_to(hit["log"], hit["line"])

    where = Column(
        "line", "Where", lambda hit: f"Line {hit['line']:,}", link, lambda hit: review.names[hit["log"]]
    )
    listing(
        "hits", hits, [where, Column("text", "Text", lambda hit: hit["text"][:_TEXT_LENGTH])], first_rows=20
    )
    cause = url.text("Name the cause", "pattern_cause", placeholder="NCCL trouble")
    entry = {"cause": cause or regex, "regex": regex, "owner": "product", "example": hits["text"].iloc[0]}
    draw.line("To name failures with it, add this to benchlens.toml:")
    st.code(f"[[patterns]]\n{tomli_w.dumps(entry)}", "toml", wrap_lines=True)


def _tensors(review: Review, log: NamedLog, line: int | None) -> None:
    beside = {one.key: one for one in review.logs if one.analysis.tensors and one.key != log.key}
    if not log.analysis.tensors:
        links = [(review.names[key], link_to(key, tab="tensors")) for key in beside]
        draw.line(logs.NO_STATISTICS, "Other logs have some." if links else None, *links)
        return
    at_base = {one.key: one for one in review.base_logs if one.analysis.tensors}
    words = {"": "No other log"} | {key: f"At base: {one.name}" for key, one in at_base.items()}
    words |= {key: review.names[key] for key in beside}
    verdict = st.container()
    other = (at_base | beside).get(url.select("Find where it diverges from", "other", words))
    # The model at the chosen line, if it has statistics within the filters; else the first that has.
    dumped = [log.section_at(start) for start in log.analysis.tensors]
    section = log.section_at(line) if log.section_at(line) in dumped else dumped[0]
    same = other.section_like(section) if other else None
    spans = (one.lines if one else None for one in (section, same))
    dump = logs.read_dump(log.open(), other.open() if other else None, *spans)
    parts: list[draw.Part] = []
    for sentence, at in dump.findings:
        parts += [sentence, (f"See line {at}", link_to(log.key, at)) if at else None]
    with verdict:
        whose = f"{section.model}: " if section and section.model else ""
        draw.banner(f"{whose}{parts[0]}", Tone.BAD if dump.origin else Tone.PLAIN, *parts[1:])
    if dump.tensors.empty:
        return
    description = "Range and mean of the written tensors at each launch"
    draw.chart(logs.ranges_by_launch(dump.tensors), page_charts.ranges_spec(), 240, description)
    tensors = dump.tensors.head(_MOST_TENSORS)
    states = [~tensors["written"], tensors["nan"], np.isinf(tensors[["min", "max"]]).any(axis=1)]
    tensors = tensors.assign(state=np.select(states, ["Not written yet", "✕ NaN", "∞"], ""))
    texts = {
        name: name.title() for name in ("launch", "kernel", "phase", "buffer", "state", "shape", "dtype")
    }
    numbers = {name: st.column_config.NumberColumn(name.title(), format="%.4g") for name in STATISTICS}
    grid(tensors, texts | numbers | {"phase": "When", "line": "Line"}, name="tensors")
    if len(dump.tensors) > _MOST_TENSORS:
        draw.line(f"These are the first {_MOST_TENSORS:,} of {len(dump.tensors):,} tensors. The CSV has all.")
    draw.csv_button("tensors.csv", lambda: dump.tensors)
