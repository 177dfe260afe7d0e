"""Start Streamlit in this process, on the app's entry script."""

import socket
import sys

from streamlit.web import cli

from benchlens.app_folder import APP_FOLDER
from benchlens.errors import BenchlensError


def launch(host: str, port: int, base_path: str, *, browser: bool) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        problem = f"Cannot listen on {host}:{port}: {error.strerror}."
        raise BenchlensError(f"{problem} Choose another with --port.") from None
    options = {
        "server.address": host,
        "server.port": port,
        "server.baseUrlPath": base_path.strip("/"),
        "server.headless": not (browser and sys.stdout.isatty()),
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    cli.main(
        ["run", str(APP_FOLDER / "streamlit_app.py"), *flags], prog_name="streamlit", standalone_mode=False
    )
