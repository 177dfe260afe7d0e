import os

import pytest

import benchlens


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("BENCHLENS_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def bench(tmp_path):
    return benchlens.connect(tmp_path / "store")


@pytest.fixture
def configured(tmp_path):
    """Open the same store as `bench`, with this text as benchlens.toml."""

    def connect(toml):
        (tmp_path / "benchlens.toml").write_text(toml)
        return benchlens.connect(tmp_path / "store", tmp_path / "benchlens.toml")

    return connect
