"""`serve`: the dashboard."""

import ipaddress
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchlens.cli.options import Paths, Source
from benchlens.cli.output import ingest_aloud, warn
from benchlens.errors import BenchlensError
from benchlens.hosting import Host, host_sample, set_host
from benchlens.settings import FILE_NAME
from benchlens.workspace import ingest_options, open_context


def serve(
    paths: Paths = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8501,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    base_path: Annotated[str, typer.Option(help="The path prefix behind a reverse proxy.")] = "",
    watch: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="Ingest what arrives in this folder."),
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Never change the store: refuse notes, and pushes to the API.")
    ] = False,
    browser: Annotated[bool, typer.Option(help="Open a browser, when started from a terminal.")] = True,
    *,
    source: Source,
) -> None:
    """Open the dashboard on these files, on a store, or on the synthetic sample.

    Example: benchlens serve artifacts/
    """
    from benchlens.server.launch import launch

    store, config = source.store, source.config
    if read_only and (watch or (paths and store)):
        raise BenchlensError("--read-only turns off every write, so it cannot add files to a store.")
    if not _is_loopback(host):
        warn(f"Warning: listening on {host}. Benchlens has no sign-in of its own; put a proxy in front.")
    config = config or next((path / FILE_NAME for path in paths or [] if (path / FILE_NAME).is_file()), None)
    with ExitStack() as stack:
        if paths or store or watch:
            folder = store or stack.enter_context(TemporaryDirectory(prefix="benchlens-"))
            context, options = (
                open_context(folder, config, source.git_repo),
                ingest_options({}, **source.reading),
            )
            served = Host(context, temporary=not store, watch=watch or [], options=options)
        else:
            served = host_sample(config)
        if paths:
            warn(str(ingest_aloud(partial(served.bench.add, paths))))
        served.context.read_only = read_only
        set_host(served)
        launch(host, port, base_path, browser=browser)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
