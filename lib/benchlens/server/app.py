"""What the entry script gives to Streamlit: the shell, the routes, and background work."""

import ctypes
import gc
import importlib
import logging
import platform
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import BaseRoute, Route

from benchlens.app_folder import APP_FOLDER
from benchlens.errors import BenchlensError
from benchlens.hosting import current_host
from benchlens.server import api

SHELL = Path(__file__).resolve().parents[1] / "ui" / "shell.py"
_M_ARENA_MAX = -8


def routes() -> list[BaseRoute]:
    """Return the API, and Streamlit's own HTML page with navigation.js in it.

    A script that a page draws would come too late: by then Streamlit may have added to the browser's history.
    """
    script = SHELL.with_name("navigation.js").read_text("utf-8")
    html = (Path(st.__file__).with_name("static") / "index.html").read_text("utf-8")
    html = html.replace("</head>", f"<script>{script}</script></head>")

    async def index(_: Request) -> HTMLResponse:
        return HTMLResponse(html, headers={"Cache-Control": "no-cache"})

    prefix = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
    pages = ["", *(page.stem for page in (APP_FOLDER / "pages").glob("*.py"))]
    return [
        *(Route(f"{prefix}/api{rest}", api.answer, methods=methods) for rest in ("", "/{name:path}")),
        *(Route(f"{prefix}/{name}", index) for name in pages),
    ]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    _keep_memory_flat()
    stopping = threading.Event()
    threading.Thread(target=_keep_current, args=[stopping], daemon=True, name="benchlens-watch").start()
    try:
        yield
    finally:
        stopping.set()


def _keep_current(stopping: threading.Event) -> None:
    try:
        current_host().keep_current(stopping)
    except BenchlensError as error:
        logging.getLogger("benchlens").error("%s", error)  # each page says the same


def _keep_memory_flat() -> None:
    """The server runs for weeks, and starts a new thread for every page view."""
    # glibc would give each thread an arena, and each arena would keep its largest view: 300 MB on a year.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # Streamlit collects garbage after every view, and would walk all the libraries' objects each time.
    importlib.import_module("altair")
    gc.freeze()
