import gc
import os
import sys

import pytest
from filelock import FileLock

import benchlens
from benchlens import hosting

_MAIN = sys.modules["__main__"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file on one worker, and the browser's files too: the browser and its servers then start once."""
    for item in items:
        group = "browser" if item.path.parent.name == "browser" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_collection_finish():
    """Or each garbage collection, such as Streamlit's after every page, would walk all the libraries."""
    gc.freeze()
    # Tests make many objects and few cycles, so the default threshold of 700 mostly searches in vain.
    gc.set_threshold(50_000, 20, 20)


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


@pytest.fixture(scope="session")
def sample_cache(tmp_path_factory, worker_id):
    """A cache folder, in which the bundled sample is ingested once for all tests of all workers."""
    own = tmp_path_factory.getbasetemp()
    cache = (own if worker_id == "master" else own.parent) / "cache"
    with FileLock(cache.with_suffix(".lock")):
        if not cache.exists():
            _host_sample_in(cache)
    return cache


@pytest.fixture(scope="session")
def sample_host(sample_cache):
    """The bundled sample, for `app_kit.show`."""
    return _host_sample_in(sample_cache)


def _host_sample_in(cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        return hosting.host_sample()


@pytest.fixture(autouse=True)
def _nothing_of_a_page_left_behind():
    yield
    hosting.set_host(None)
    # Streamlit makes a page's script `__main__`, which the child processes of later tests would then run.
    sys.modules["__main__"] = _MAIN
