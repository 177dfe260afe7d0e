import os
from uuid import uuid4

import clickhouse_connect
import pytest

import benchlens
from benchlens.store.connection import Connection
from store_kit import Database

# `make test-clickhouse` names a server here. Without one, the same tests use the embedded engine.
PORT = os.environ.get("CLICKHOUSE_TEST_PORT")
CLIENT = {"host": "127.0.0.1", "port": int(PORT)} if PORT else {"interface": "chdb"}


def pytest_ignore_collect(collection_path):
    return True if collection_path.name == "over_http" and not PORT else None


def pytest_collection_modifyitems(items):
    """With a server, leave out the tests that could not use it."""
    if PORT:
        items[:] = [item for item in items if {"database", "address"} & set(item.fixturenames)]


@pytest.fixture(scope="session")
def engine():
    """Real ClickHouse. In this process, its data lasts as long as one client is open."""
    client = clickhouse_connect.get_client(**CLIENT)
    yield client
    client.close()


@pytest.fixture
def database(engine, monkeypatch, tmp_path):
    """An empty database. Without a server, the product's client is one of chdb, whatever the address."""
    name, clients, get_client = f"test_{uuid4().hex}", [], clickhouse_connect.get_client

    def connect(*, database, **_):
        clients.append(get_client(**CLIENT, database=database))
        return clients[-1]

    engine.command(f"CREATE DATABASE {name}")
    if not PORT:
        monkeypatch.setattr(clickhouse_connect, "get_client", connect)
    address = f"clickhouse://ci:s3cret@127.0.0.1:{PORT or 8123}/{name}?folder={tmp_path / 'beside'}"
    yield Database(address, connect(database=name))
    for client in clients:
        client.close()
    engine.command(f"DROP DATABASE {name}")


@pytest.fixture
def queries(monkeypatch):
    """A list that gains an entry for each request that the product sends to ClickHouse."""
    sent = []

    def counted(method):
        return lambda connection, text, *rest: sent.append(text) or method(connection, text, *rest)

    for name in ("table", "rows", "command", "insert"):
        monkeypatch.setattr(Connection, name, counted(getattr(Connection, name)))
    return sent


@pytest.fixture(params=["folder", "clickhouse"])
def address(request, tmp_path):
    """The address of an empty store, of each kind in turn."""
    return (
        str(tmp_path / "store") if request.param == "folder" else request.getfixturevalue("database").address
    )


@pytest.fixture
def either(address):
    return benchlens.connect(address)


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line, and return its exit code, stdout and stderr."""
    from benchlens.cli.main import main

    def run(*words):
        monkeypatch.setattr("sys.argv", ["benchlens", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
