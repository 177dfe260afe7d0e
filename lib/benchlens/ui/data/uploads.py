"""Files that a reader drops on a page. They are read for that reader alone and never enter the store."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from benchlens.compare import Comparison
from benchlens.errors import BenchlensError
from benchlens.ingest import describe
from benchlens.logs import NamedLog, read_logs
from benchlens.project_view import Selection, as_runs
from benchlens.table import DIMENSIONS
from benchlens.ui import comparison as parts
from benchlens.ui.shared import View, draw, url
from benchlens.ui.sidebar import show_filters

T = TypeVar("T")

_PRIVATE = (
    "Only you see these files. They are not added to the store, and go when you close or reload this tab."
)
_RERUNS = "A name that comes again, or a further archive, is another run of its side and replaces nothing."
_EVIDENCE = (
    "A TORCH_TRACE log or a profiler trace explains results, but holds none. "
    "Zip it with them, in a folder named after its model."
)
_NAME_BYTES, _FILES_IN_VIEW = 200, 6


def compare_files(view: View) -> None:
    sides = {}
    for column, side in zip(st.columns(2), ("base", "head"), strict=True):
        with column:
            sides[side] = _kept_files(f"{side.title()}: a zip, or result files", side, numbered=True)
    draw.line(_RERUNS, _PRIVATE)

    def compared(**filters: Any) -> tuple[Comparison, str]:
        def read(folder: Path) -> tuple[Comparison, str]:
            # The files are gone by the time that the comment is asked for, so its "Why" is found now.
            base, head = (_saved(files, folder / side) for side, files in sides.items())
            return view.bench.compare_with_why(base, head, convention=view.convention.name, **filters)

        inputs = [[file.file_id for file in files] for files in sides.values()], filters, view.convention
        return _once("filtered" if filters else "whole", inputs, read)

    rows = compared()[0].rows if all(sides.values()) else None
    with st.sidebar:
        offered = {} if rows is None else {column: sorted(rows[column].unique()) for column in DIMENSIONS}
        filters = show_filters({column: values for column, values in offered.items() if len(values) > 1})
    if rows is None:
        return
    if rows.empty:
        draw.stop(compared()[0].headline, *compared()[0].notes, _EVIDENCE)
    comparison, why = compared(**filters)
    view = replace(view, selection=Selection.of(**filters), stored=False)
    hidden = parts.hidden_news(view, comparison, rows)
    parts.headline(view, comparison, hidden)
    if why:
        draw.line(f"Why: {why}", style="")
    parts.counts(comparison)
    parts.failures(view, comparison)
    parts.changes(view, comparison)
    parts.aggregates(view, comparison)
    parts.the_rest(view, comparison)
    parts.downloads(view, comparison, lambda: why, hidden)


def own_logs(view: View, on_change: Mapping[str, Any] | None = None) -> list[NamedLog]:
    """Draw the uploader and return the logs so far. `on_change` goes into the URL when the files change."""
    files = _kept_files("Plain, gzip or zip", "logs", on_change)
    draw.line(_PRIVATE)

    def read(folder: Path) -> tuple[list[NamedLog], list[str]]:
        # In the order of upload, so that a further file leaves the keys of the earlier logs as they are.
        paths = [_write(file, folder / str(number)) for number, file in enumerate(files)]
        try:
            logs, skipped = read_logs(paths, view.settings.patterns, keep=True)
        except BenchlensError as error:
            return [], [str(error)]
        return logs, [f"Skipped {describe(file)}" for file in skipped]

    logs, problems = _once("logs", [file.file_id for file in files], read) if files else ([], [])
    for problem in problems:
        draw.warning(problem)
    return logs


def _kept_files(
    label: str, name: str, on_change: Mapping[str, Any] | None = None, *, numbered: bool = False
) -> list[UploadedFile]:
    """Draw an uploader and its files. They stay on a visit to another page, as the widget's own do not."""
    files, changes = st.session_state.get(f"files:{name}", ([], 0))
    key = f"upload-{name}-{changes}"  # a new key empties the widget once its files have been taken over

    def keep(kept: list[UploadedFile]) -> None:
        st.session_state[f"files:{name}"] = kept, changes + 1
        url.put(**on_change or {})

    st.file_uploader(
        label, accept_multiple_files=True, key=key, on_change=lambda: keep(files + st.session_state[key])
    )
    look: dict[str, Any] = {"type": "tertiary", "icon": ":material/close:", "on_click": keep}
    with st.container(gap=None, height=260 if len(files) > _FILES_IN_VIEW else "content"):
        for file, run in _with_runs(files):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                draw.line(file.name, f"run {run}" if numbered and run > 1 else None, style="small")
                others = [one for one in files if one is not file]
                st.button("Remove", f"remove-{file.file_id}", args=[others], **look)
    if len(files) > 1:
        st.button("Remove all", f"remove-{name}", args=[[]], **look)
    return list(files)


def _with_runs(files: Sequence[UploadedFile]) -> list[tuple[UploadedFile, int]]:
    return list(zip(files, as_runs(list(map(_safe_name, files))), strict=True))


def _once(name: str, inputs: object, read: Callable[[Path], T]) -> T:
    """Read uploads through a folder that is deleted at once, and keep the result until `inputs` change."""
    if st.session_state.get(f"uploaded:{name}", (None,))[0] != inputs:
        with TemporaryDirectory(prefix="benchlens-") as folder, st.spinner("Reading your files…"):
            st.session_state[f"uploaded:{name}"] = inputs, read(Path(folder))
    result: T = st.session_state[f"uploaded:{name}"][1]
    return result


def _saved(files: Sequence[UploadedFile], folder: Path) -> Path:
    for file, run in _with_runs(files):
        _write(file, folder / f"run{run}" if run > 1 else folder)
    return folder


def _write(file: UploadedFile, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / _safe_name(file)
    path.write_bytes(file.getbuffer())
    return path


def _safe_name(file: UploadedFile) -> str:
    """Keep the name in any alphabet, but for what could point outside a folder or no disk would take."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", file.name)
    return name.encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore").lstrip(".") or "file"
