"""What commands, routes and pages call: readers, analysis, logs and a store, joined."""

from typing import TYPE_CHECKING

from benchlens.lazy import on_first_use

if TYPE_CHECKING:
    from benchlens.workspace.app_folder import APP_FOLDER
    from benchlens.workspace.bench import Workspace, connect, ingest_options, open_context
    from benchlens.workspace.ci_matrix import without_disabled
    from benchlens.workspace.hosting import Host, current_host, host_sample, set_host
else:
    __getattr__ = on_first_use(__name__)
