"""What the entry script gives to Streamlit: the shell, the API's routes, and background work."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.routing import BaseRoute, Route

from benchlens.alerts import watchlist
from benchlens.errors import BenchlensError
from benchlens.history import Context
from benchlens.hosting import current_host
from benchlens.ingest import Watcher
from benchlens.server import api
from benchlens.server.memory import tune_memory

SHELL = Path(__file__).resolve().parents[1] / "ui" / "shell.py"
_POLL_SECONDS = 2

logger = logging.getLogger("benchlens")


def routes() -> list[BaseRoute]:
    prefix = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
    return [Route(f"{prefix}/api{rest}", api.answer, methods=methods) for rest in ("", "/{name:path}")]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    tune_memory()
    stopping = threading.Event()
    threading.Thread(target=_keep_current, args=[stopping], daemon=True, name="benchlens-watch").start()
    try:
        yield
    finally:
        stopping.set()


def _keep_current(stopping: threading.Event) -> None:
    """Ingest what arrives in watched folders, and read each new version before a reader asks for it."""
    try:
        host = current_host()
    except BenchlensError as error:
        logger.error("%s", error)  # each page says the same
        return
    watchers = [Watcher(host.context, folder, host.options) for folder in host.watch]
    tasks = [*(watcher.poll for watcher in watchers), _CacheWarmer(host.context).poll]
    while not stopping.is_set():
        for task in tasks:
            try:
                task()
            except Exception:  # one bad round must not end the watch
                logger.exception("Keeping the store current failed; trying again.")
        stopping.wait(_POLL_SECONDS)


class _CacheWarmer:
    """Finds the alerts ahead of the first reader, once the store has stopped changing."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._seen, self._prepared = "", ""

    def poll(self) -> None:
        before, self._seen = self._seen, self._context.storage.table.version()
        if before in ("", self._seen) and self._prepared != self._seen:
            self._prepared = self._seen
            watchlist(self._context.snapshot())
