"""The one store that a dashboard process serves."""

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from benchlens.alerts import watchlist
from benchlens.app_folder import APP_FOLDER
from benchlens.history import Context
from benchlens.ingest import Watcher, ingest
from benchlens.project_view import PinnedWorkspace
from benchlens.readers import Options
from benchlens.settings import FILE_NAME
from benchlens.workspace import AppWorkspace, open_context

_POLL_SECONDS = 2

logger = logging.getLogger("benchlens")


@dataclass(frozen=True, eq=False)
class Host:
    context: Context
    is_sample: bool = False
    temporary: bool = False  # the store, with its notes, goes when the server stops
    watch: Sequence[Path] = ()
    options: Options = field(default_factory=Options)  # how to read the files that it is given or watches

    @property
    def bench(self) -> AppWorkspace:
        return AppWorkspace(self.context, self.options)

    def pinned(self, seen: PinnedWorkspace | None) -> PinnedWorkspace:
        return PinnedWorkspace(self.context, seen)

    @property
    def read_only(self) -> bool:
        return self.context.read_only

    def keep_current(self, stopping: threading.Event) -> None:
        """Ingest what arrives in watched folders, and find the alerts once the store has stopped changing."""
        seen, prepared = "", ""

        def find_alerts() -> None:
            nonlocal seen, prepared
            before, seen = seen, self.context.storage.table.version()
            if before in ("", seen) and prepared != seen:
                prepared = seen
                watchlist(self.context.snapshot())

        tasks = [*(Watcher(self.context, folder, self.options).poll for folder in self.watch), find_alerts]
        while not stopping.is_set():
            for task in tasks:
                try:
                    task()
                except Exception:  # one bad round must not end the watch
                    logger.exception("Keeping the store current failed; trying again.")
            stopping.wait(_POLL_SECONDS)


_host: Host | None = None
_lock = threading.Lock()


def current_host() -> Host:
    """Return what `benchlens serve` opened; under `streamlit run`, $BENCHLENS_STORE or else the sample."""
    global _host
    with _lock:
        if _host is None:
            store = os.environ.get("BENCHLENS_STORE")
            _host = Host(open_context(store)) if store else host_sample(os.environ.get("BENCHLENS_CONFIG"))
        return _host


def set_host(host: Host | None) -> None:
    global _host
    _host = host


def host_sample(config: str | Path | None = None) -> Host:
    """Open the sample's store in the user's cache folder, filling it on first use."""
    sample = APP_FOLDER / "sample_data"
    edition = sha256((sample / "README.md").read_bytes()).hexdigest()[:12]
    context = open_context(user_cache_path("benchlens") / f"sample-{edition}", config or sample / FILE_NAME)
    ingest(context, [sample], Options())
    return Host(context, is_sample=True)
