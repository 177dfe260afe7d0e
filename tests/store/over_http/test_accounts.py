"""What each kind of account can do, and what it is told when it cannot. users.xml has the accounts."""

import socket
from contextlib import suppress
from socketserver import StreamRequestHandler
from urllib.parse import quote

import pytest

import benchlens
from helpers import PERFORMANCE, mock_server, performance_csv, write_run
from store_kit import night, speedups

READERS = {"read_only": "is read-only, so nothing was changed", "select_only": "lacks the grant"}


def signed_in(database, user, password="s3cret"):
    return database.address.replace("ci:s3cret", f"{user}:{quote(password, safe='')}")


def refusal(command, *words):
    code, _, error = command(*words)
    assert (code, error.count("\n"), "s3cret" in error) == (2, 1, False)
    return error


@pytest.mark.parametrize(("user", "words"), READERS.items())
def test_a_reader_reads_and_is_told_why_it_cannot_write(database, tmp_path, command, user, words):
    for number in range(2):
        night(benchlens.connect(database.address), tmp_path, number, a=2.0 - number)
    address = signed_in(database, user)
    bench = benchlens.connect(address)
    assert (len(bench.summary(metric="speedup")), bench.compare("c0", "c1").verdict) == (2, "regressed")
    new = write_run(tmp_path / "new", {PERFORMANCE: performance_csv(b=2.0)}, commit="c2")
    for write in (["ingest", new], ["runs", "remove", "c0"]):
        assert f"user {user!r} {words}" in refusal(command, *write, "--store", address)
    assert speedups(bench) == [("c0", "a", 2.0), ("c1", "a", 1.0)]
    assert benchlens.connect(database.address).ingest(new).runs == 1


@pytest.mark.parametrize("user", READERS)
def test_a_reader_is_told_that_an_empty_database_holds_no_store(database, command, user):
    assert "holds no store yet" in refusal(command, "runs", "list", "--store", signed_in(database, user))


def test_the_documented_grants_are_enough_to_write_and_remove(database, tmp_path, command):
    benchlens.connect(database.address)
    address = signed_in(database, "writer", "s3:cr/ét @")
    for number in range(2):
        night(benchlens.connect(address), tmp_path, number, a=1.0)
    assert command("runs", "remove", "c0", "--store", address)[0] == 0
    assert speedups(benchlens.connect(address)) == [("c1", "a", 1.0)]


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("s3cret", "other", "Authentication failed"),
        ("/test_", "/absent_", "does not exist"),
    ],
)
def test_a_wrong_address_is_explained(database, command, right, wrong, words):
    address = database.address.replace(right, wrong, 1)
    assert words in refusal(command, "runs", "list", "--store", address)


class RefusesTLS(StreamRequestHandler):
    """Answers a handshake as a plain HTTP port does. The embedded ClickHouse can abort on one."""

    def handle(self):
        self.rfile.read(1)
        self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        with suppress(ConnectionResetError):
            self.rfile.read()  # closing first could reset the connection before the answer is read


def test_tls_to_a_plain_port_is_explained(database, command, tmp_path):
    with mock_server(RefusesTLS) as plain:
        address = f"clickhouses://ci:s3cret@127.0.0.1:{plain.server_port}/bench?folder={tmp_path}"
        assert "names its HTTPS port" in refusal(command, "runs", "list", "--store", address)


def test_a_dead_server_is_named(database, command, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}/bench"
        error = refusal(command, "runs", "list", "--store", f"clickhouse://{place}?folder={tmp_path}")
    assert error.startswith(f"Error: Cannot reach ClickHouse at {place}: Connection refused.")
