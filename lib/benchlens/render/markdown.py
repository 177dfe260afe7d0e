"""Markdown in which users' text stays text: no markup, links, mentions or broken tables."""

import re
from collections.abc import Collection
from urllib.parse import quote

import pandas as pd

# An underscore inside a word is no markup, and most model names have one. To Streamlit, ":red" is markup.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|(?<!:):(?=[a-z])")
# GitHub finds mentions, issue numbers, emoji and bare links after unescaping; a word joiner stops it.
_MAGIC = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//|[\w+/-]+:)|(?<=www)(?=\.)")
# A kernel's name is set as code, since a word joiner in it would be copied along and spoil a search.
_CPP_NAME = re.compile(r"(?<![\w`])((?:[\w/-]{1,200}\.py|\w+)(?:::\w+){2,})(?![\w`])")
_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_PART_OF_ADDRESS = "%/:?#[]@!$&'()*+,;="


def escape(text: object) -> str:
    pieces = _CPP_NAME.split(" ".join(str(text).split()))
    pieces[::2] = (_MARKUP.sub(r"\\\g<0>", _MAGIC.sub("\u2060", one)).translate(_HTML) for one in pieces[::2])
    pieces[1::2] = (f"`{name}`" for name in pieces[1::2])
    return "".join(pieces)


def html_text(text: str) -> str:
    """Escape for the inside of an HTML tag such as <summary>, where a backslash would show."""
    return _MAGIC.sub("\u2060", " ".join(text.split())).translate(_HTML)


def link(text: str, address: str) -> str:
    return f"[{escape(text)}](<{quote(address, safe=_PART_OF_ADDRESS)}>)"


def code_block(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def markdown_table(frame: pd.DataFrame, already_markdown: Collection[str] = ()) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    body = [
        line(
            [
                cell if name in already_markdown else "" if pd.isna(cell) else escape(cell)
                for name, cell in row.items()
            ]
        )
        for row in frame.to_dict("records")
    ]
    return "\n".join([line([escape(name) for name in frame.columns]), line(["---"] * frame.shape[1]), *body])
