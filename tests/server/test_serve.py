import socket

import pytest
from typer.testing import CliRunner

from benchlens import BenchlensError
from benchlens.cli.main import app
from benchlens.hosting import set_host


def serve(tmp_path, *options):
    try:
        return CliRunner().invoke(app, ["serve", "--store", str(tmp_path), *options], catch_exceptions=False)
    finally:
        set_host(None)


@pytest.mark.parametrize(("host", "warned"), [("0.0.0.0", True), ("127.0.0.1", False), ("localhost", False)])
def test_listening_beyond_loopback_warns_that_there_is_no_sign_in(tmp_path, monkeypatch, host, warned):
    monkeypatch.setattr("benchlens.server.launch.launch", lambda *_, **__: None)
    assert ("no sign-in" in serve(tmp_path, "--host", host).stderr) == warned


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BenchlensError, match="--port"):
        serve(tmp_path, "--port", str(taken.getsockname()[1]))


def test_a_read_only_server_cannot_watch(tmp_path):
    with pytest.raises(BenchlensError, match="turns off every write"):
        serve(tmp_path, "--read-only", "--watch", str(tmp_path))
