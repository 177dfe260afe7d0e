import pytest

from benchlens.runner import bisecting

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
