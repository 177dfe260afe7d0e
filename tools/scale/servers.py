"""Servers on loopback, and clients that read pages as a browser does."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import requests
from playwright.sync_api import Browser, sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

BIN = Path(sys.executable).parent


class Server(NamedTuple):
    address: str
    process: psutil.Process

    @property
    def megabytes(self) -> float:
        return self.process.memory_info().rss / 2**20


@contextmanager
def started(*command: str | Path, **variables: str) -> Iterator[Server]:
    """The command ends with the option that takes a port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    process = subprocess.Popen([*command, str(port)], env=os.environ | variables, stdout=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{port}/_stcore/health", timeout=60)
                break
            time.sleep(0.05)
        yield Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
    finally:
        process.terminate()
        process.wait()


@contextmanager
def chromium() -> Iterator[Browser]:
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-headless-shell")
    )
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


def view(server: Server, path: str) -> bool:
    """Open a page as a new reader, over the websocket, and return whether it was drawn without an error."""
    page, _, query = path.partition("?")
    request = BackMsg()
    request.rerun_script.page_name, request.rerun_script.query_string = page, query
    stream = f"{server.address.replace('http', 'ws')}/_stcore/stream"
    with connect(stream, max_size=None, open_timeout=120, ping_interval=None, proxy=None) as websocket:
        websocket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(websocket.recv(timeout=300, decode=False))
            if message.delta.new_element.HasField("exception"):
                return False
            if (
                message.HasField("script_finished")
                and message.script_finished != message.FINISHED_EARLY_FOR_RERUN
            ):
                return bool(message.script_finished == message.FINISHED_SUCCESSFULLY)
