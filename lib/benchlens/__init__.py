"""Benchlens: what really got worse, since when, and why.

The names in `__all__`, as docs/python.md describes them, are the public interface. Submodules are not.
"""

from typing import TYPE_CHECKING

from benchlens.lazy import on_first_use

if TYPE_CHECKING:
    from benchlens.errors import BenchlensError
    from benchlens.workspace import Workspace, connect
    from benchlens.workspace.compare import Comparison
    from benchlens.workspace.ingest import IngestReport

__all__ = ["BenchlensError", "Comparison", "IngestReport", "Workspace", "connect"]

# Each name is imported on first use, so that `benchlens --help` does not wait for pandas.
__getattr__ = on_first_use(__name__)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
