"""Benchlens: what really got worse, since when, and why.

The names in `__all__`, as docs/python.md describes them, are the public interface. Submodules are not.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchlens.errors import BenchlensError
    from benchlens.workspace import Comparison, IngestReport, Workspace, connect

__all__ = ["BenchlensError", "Comparison", "IngestReport", "Workspace", "connect"]


def __getattr__(name: str) -> object:
    """Import on first use, so that `benchlens --help` does not wait for pandas."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from benchlens import workspace

    return getattr(workspace, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
