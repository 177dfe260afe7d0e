from uuid import uuid4

import clickhouse_connect
import pytest
from store_kit import Database

import benchlens


@pytest.fixture(scope="session")
def engine():
    """Real ClickHouse, in this process. Its data lasts as long as one client is open."""
    client = clickhouse_connect.get_client(interface="chdb")
    yield client
    client.close()


@pytest.fixture
def database(engine, monkeypatch, tmp_path):
    """An empty database. Whatever address the product is given, its client is one of chdb."""
    name, clients, get_client = f"test_{uuid4().hex}", [], clickhouse_connect.get_client

    def embedded(*, database, **_):
        clients.append(get_client(interface="chdb", database=database))
        return clients[-1]

    engine.command(f"CREATE DATABASE {name}")
    monkeypatch.setattr(clickhouse_connect, "get_client", embedded)
    yield Database(
        f"clickhouse://ci:s3cret@127.0.0.1/{name}?folder={tmp_path / 'beside'}", embedded(database=name)
    )
    for client in clients:
        client.close()
    engine.command(f"DROP DATABASE {name}")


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
