"""Benchlens: what really got worse, since when, and why.

The names in `__all__`, as docs/python.md describes them, are the public interface. Submodules are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from benchlens.errors import BenchlensError

if TYPE_CHECKING:
    from benchlens.compare import Comparison
    from benchlens.ingest import IngestReport
    from benchlens.recording import record
    from benchlens.workspace import Workspace, connect

__all__ = ["BenchlensError", "Comparison", "IngestReport", "Workspace", "connect", "record"]
_HOMES = {"Comparison": "compare", "IngestReport": "ingest", "Workspace": "workspace", "connect": "workspace"}
_HOMES["record"] = "recording"


def __getattr__(name: str) -> object:
    """Import on first use, so that `benchlens --help` does not wait for pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"benchlens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
