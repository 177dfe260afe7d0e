"""The one store that a dashboard process serves."""

import os
import threading
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from benchlens.app_folder import APP_FOLDER
from benchlens.history import Context
from benchlens.ingest import ingest
from benchlens.readers import Options
from benchlens.settings import FILE_NAME
from benchlens.workspace import open_context


@dataclass(frozen=True, eq=False)
class Host:
    context: Context
    is_sample: bool = False
    temporary: bool = False  # the store, with its notes, goes when the server stops
    watch: list[Path] = field(default_factory=list)
    options: Options = field(default_factory=Options)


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
