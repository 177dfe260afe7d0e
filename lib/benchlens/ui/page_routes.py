"""Serve Streamlit's own HTML page with navigation.js in it.

A script that a page draws would come too late: by then Streamlit may have added to the browser's history.
"""

from pathlib import Path

import streamlit as st
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import BaseRoute, Route

from benchlens.app_folder import APP_FOLDER

_SCRIPT = Path(__file__).with_name("navigation.js")
_INDEX = Path(st.__file__).with_name("static") / "index.html"


def page_routes() -> list[BaseRoute]:
    script = f"<script>{_SCRIPT.read_text(encoding='utf-8')}</script>"
    html = _INDEX.read_text(encoding="utf-8").replace("</head>", f"{script}</head>")

    async def index(_: Request) -> HTMLResponse:
        return HTMLResponse(html, headers={"Cache-Control": "no-cache"})

    prefix = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    names = ["", *(script.stem for script in (APP_FOLDER / "pages").glob("*.py"))]
    return [Route(f"{prefix}/{name}", index) for name in names]
