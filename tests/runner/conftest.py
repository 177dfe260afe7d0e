import time
from types import SimpleNamespace

import pytest

from benchlens.runner import bisecting, commands

_READ = {}


@pytest.fixture(autouse=True)
def _places_for_the_programs_marks(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("BUILDS", str(tmp_path / "builds"))


@pytest.fixture(autouse=True)
def _each_output_is_read_once(monkeypatch):
    """The test programs write the same few files hundreds of times, and reading them is most of the time."""
    read_output = bisecting.read_output

    def read_once(run, *options):
        files = (run.exit_code, *((path.name, path.read_bytes()) for path in sorted(run.folder.rglob("*.*"))))
        if files not in _READ:
            _READ[files] = read_output(run, *options)
        return _READ[files]

    monkeypatch.setattr(bisecting, "read_output", read_once)


@pytest.fixture
def hang(tmp_path, monkeypatch):
    """Shell code that uses up its time limit at once, so that other runs can have a long one."""
    days = tmp_path / "days"
    days.touch()

    def now():
        return time.monotonic() + 86_400 * days.stat().st_size

    monkeypatch.setattr(commands, "time", SimpleNamespace(monotonic=now, sleep=time.sleep))
    return f"echo >> {days}; sleep 300"
