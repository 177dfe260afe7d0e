"""Files that a reader drops on a page. They are read for that reader alone and never enter the store."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from benchlens import labels
from benchlens.compare import Comparison
from benchlens.errors import BenchlensError
from benchlens.ingest import describe
from benchlens.logs import NamedLog, read_logs
from benchlens.table import DIMENSIONS
from benchlens.ui import comparison as parts
from benchlens.ui.shared import View, draw, url

T = TypeVar("T")

_PRIVATE = (
    "Only you see these files. They are not added to the store, and go when you close or reload this tab."
)
_NAME_BYTES = 200


def compare_files(view: View) -> None:
    left, right = st.columns(2)
    with left:
        base = _kept_files("Base: a zip, or result files", "base")
    with right:
        head = _kept_files("Head: a zip, or result files", "head")
    draw.line(_PRIVATE)
    if not (base and head):
        return
    filters: dict[str, Any] = {"convention": view.convention.name, **view.selection.where(DIMENSIONS)}

    def compare(folder: Path) -> tuple[Comparison, str]:
        # The files are gone by the time that the comment is asked for, so its "Why" is found now.
        return view.bench.compare_with_why(
            _saved(base, folder / "base"), _saved(head, folder / "head"), **filters
        )

    comparison, why = _once("comparison", (_ids(base), _ids(head), filters), compare)
    view = replace(view, stored=False)
    parts.headline(view, comparison)
    parts.counts(comparison)
    parts.failures(view, comparison)
    parts.changes(view, comparison)
    parts.aggregates(view, comparison)
    parts.the_rest(view, comparison)
    parts.downloads(view, comparison, lambda: why)


def own_logs(view: View, on_change: Mapping[str, Any] | None = None) -> list[NamedLog]:
    """Draw the uploader and return the logs so far. `on_change` goes into the URL when files are added."""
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

    logs, problems = _once("logs", _ids(files), read) if files else ([], [])
    for problem in problems:
        draw.warning(problem)
    return logs


def _kept_files(label: str, name: str, on_change: Mapping[str, Any] | None = None) -> list[UploadedFile]:
    """Draw an uploader whose files stay when the reader visits another page, as the widget's own do not."""
    files: list[UploadedFile] = st.session_state.setdefault(f"files:{name}", [])
    # A new key empties the widget once its files have been taken over.
    key = f"upload-{name}-{st.session_state.get('uploads taken', {}).get(name, 0)}"

    def take_over() -> None:
        files.extend(st.session_state[key])
        taken = st.session_state.setdefault("uploads taken", {})
        taken[name] = taken.get(name, 0) + 1
        url.put(**on_change or {})

    st.file_uploader(label, accept_multiple_files=True, key=key, on_change=take_over)
    if files:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            draw.line(labels.listed(file.name for file in files), style="small")
            st.button(
                "Remove", f"remove-{name}", on_click=files.clear, type="tertiary", icon=":material/close:"
            )
    return files


def _ids(files: Sequence[UploadedFile]) -> list[str]:
    return [file.file_id for file in files]


def _once(name: str, inputs: object, read: Callable[[Path], T]) -> T:
    """Read uploads through a folder that is deleted at once, and keep the result until `inputs` change."""
    if st.session_state.get(f"uploaded:{name}", (None,))[0] != inputs:
        with TemporaryDirectory(prefix="benchlens-") as folder, st.spinner("Reading your files…"):
            st.session_state[f"uploaded:{name}"] = inputs, read(Path(folder))
    result: T = st.session_state[f"uploaded:{name}"][1]
    return result


def _saved(files: Sequence[UploadedFile], folder: Path) -> Path:
    """Write uploads into `folder`. Shards may share a name, so a repeated one gets a subfolder."""
    for number, file in enumerate(files):
        _write(file, folder / f"shard{number}" if (folder / _safe_name(file)).exists() else folder)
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
