"""What the entry script gives to Streamlit: the shell, the API's routes, and background work."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.routing import BaseRoute, Route

from benchlens.errors import BenchlensError
from benchlens.server import api
from benchlens.workspace.hosting import current_host
from benchlens.workspace.watcher import Watcher

SHELL = Path(__file__).resolve().parents[1] / "ui" / "shell.py"
_POLL_SECONDS = 2

logger = logging.getLogger("benchlens")


def routes() -> list[BaseRoute]:
    prefix = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    return [
        Route(f"{prefix}/api/runs", api.add_run, methods=["POST"]),
        Route(f"{prefix}/api/compare", api.compare),
        Route(f"{prefix}/api/alerts", api.alerts),
    ]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    stopping = threading.Event()
    threading.Thread(target=_keep_current, args=[stopping], daemon=True, name="benchlens-watch").start()
    try:
        yield
    finally:
        stopping.set()


def _keep_current(stopping: threading.Event) -> None:
    """Open the store before the first reader comes, then ingest what arrives in watched folders."""
    try:
        host = current_host()
    except BenchlensError as error:
        logger.error("%s", error)  # each page says the same
        return
    watchers = [Watcher(host.context, folder, host.options) for folder in host.watch]
    while watchers and not stopping.is_set():
        for watcher in watchers:
            try:
                watcher.poll()
            except Exception:  # one bad round must not end the watch
                logger.exception("Watching %s failed; trying again.", watcher.folder)
        stopping.wait(_POLL_SECONDS)
