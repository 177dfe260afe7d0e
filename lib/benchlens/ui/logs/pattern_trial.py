"""Try a team's own pattern on the logs, and offer its entry for benchlens.toml."""

import streamlit as st
import tomli_w

from benchlens import labels
from benchlens.errors import BenchlensError
from benchlens.logs import pattern_hits, short_names
from benchlens.ui.logs.source import LogSource, link_to
from benchlens.ui.shared import Column, draw, listing, url

_MOST_HITS, _TEXT_LENGTH = 2000, 300


def try_pattern(source: LogSource) -> None:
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
