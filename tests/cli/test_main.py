"""What all commands share: help, loading, the encoding of output and the exit code of a failure."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import benchlens
from benchlens.cli.main import COMMANDS
from command_kit import run
from helpers import add_series

MAIN = "from benchlens.cli.main import main; main()"


def spawn(*arguments, stdout, stderr=subprocess.PIPE, **variables):
    command = [sys.executable, "-c", MAIN, *map(str, arguments)]
    return subprocess.run(command, stdout=stdout, stderr=stderr, env=os.environ | variables, check=False)


def modules_loaded_by(*arguments):
    code = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {MAIN}"
    return set(subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split())


@pytest.fixture
def failing_gate(bench, tmp_path):
    add_series(bench, tmp_path, {"模型": [10.0, 20.0]})
    return ["compare", "c0", "c1", "--store", tmp_path / "store", "--check", "--format", "markdown"]


def test_the_list_of_commands_loads_no_large_library():
    assert not {"pandas", "numpy", "pyarrow", "pydantic", "rich"} & modules_loaded_by("--help")


def test_a_command_loads_neither_the_others_nor_the_dashboard():
    loaded = modules_loaded_by("compare", "--help")
    assert "benchlens.cli.compare" in loaded
    assert not {"benchlens.cli.serve", "streamlit", "altair", "duckdb", "clickhouse_connect"} & loaded


def test_a_comparison_that_says_why_loads_no_alert_and_no_runner(failing_gate):
    loaded = modules_loaded_by(*map(str, failing_gate[:5]))
    assert "benchlens.explain" in loaded
    assert not {"benchlens.alerts", "benchlens.runner", "streamlit", "altair"} & loaded


def test_the_public_names_are_listed_and_others_are_refused():
    assert set(benchlens.__all__) <= set(dir(benchlens))
    assert [getattr(benchlens, name).__name__ for name in benchlens.__all__] == benchlens.__all__
    assert not hasattr(benchlens, "conect")


@pytest.mark.parametrize("command", ["", *COMMANDS, "runs list", "runs prune"])
def test_help_shows_no_type_of_python(command):
    result = run(*command.split(), "--help")
    assert (result.code, re.findall(r"<(?:bool|str|int|float|list|path|dir|file).*", result.out)) == (0, [])
    assert result.out.startswith(f"Usage: benchlens {command}")


def test_help_keeps_filters_under_their_own_heading():
    options, _, filters = run("summary", "--help").out.partition("\nFilters")
    assert ("--store" in options, "--backend" in filters) == (True, True)


def test_a_mistyped_command_gets_a_suggestion():
    result = run("compair")
    assert (result.code, "Did you mean 'compare'" in result.err) == (2, True)


@pytest.mark.parametrize(
    "error", [KeyError("x"), EOFError(), MemoryError(), OSError(5, "I/O"), SystemExit(1)]
)
def test_a_crash_is_never_taken_for_a_regression(failing_gate, monkeypatch, error):
    def crash(_):
        raise error

    assert run(*failing_gate).code == 1
    monkeypatch.setattr("benchlens.store.folder.FolderStore.version", crash)
    assert run(*failing_gate).code == 2


def test_ctrl_c_keeps_its_usual_code(failing_gate, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("benchlens.store.folder.FolderStore.version", interrupt)
    assert run(*failing_gate).code == 130


def test_redirected_output_is_utf_8_in_any_locale(failing_gate):
    result = spawn(*failing_gate, stdout=subprocess.PIPE, PYTHONIOENCODING="cp1252")
    assert (result.returncode, "模型" in result.stdout.decode()) == (1, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_a_verdict_that_cannot_be_written_is_a_failure(failing_gate):
    with Path("/dev/full").open("w") as full:
        result = spawn(*failing_gate, stdout=full)
        assert spawn("--help", stdout=full, stderr=full).returncode == 2
    assert (result.returncode, result.stderr) == (2, b"Error: [Errno 28] No space left on device.\n")


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_a_closed_pipe_is_a_silent_failure(option):
    reader, writer = os.pipe()
    os.close(reader)
    result = spawn(option, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (2, b"")
