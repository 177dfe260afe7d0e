"""The suite in tools/benchmarks is a command for `benchlens measure`. Nothing here depends on a time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SUITE = Path(__file__).parents[1] / "tools" / "benchmarks"
HELP = "help.command.nothing"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The suite needs Linux.")


def suite(folder, *words, **variables):
    command = [sys.executable, folder, "--quick", *words]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_benchlens_reads_the_results_of_the_cases_that_it_asked_for(bench, tmp_path):
    (output := tmp_path / "output").mkdir()
    assert suite(SUITE, "*", BENCHLENS_OUTPUT=str(output), BENCHLENS_MODELS=f"{HELP}\n").returncode == 0
    assert not bench.ingest(output).skipped
    rows = bench.results()
    assert set(rows["model"]) == {HELP}
    units = dict(zip(rows["metric"], rows["unit"], strict=True))
    assert units == {"latency": "s", "cpu_time": "s", "peak_memory": "MB"}
    assert (rows["value"] > 0).all()


def test_it_runs_the_checkout_that_it_lies_in_and_a_failure_is_no_result(tmp_path):
    copy = shutil.copytree(SUITE, tmp_path / "tools" / "benchmarks")
    (package := tmp_path / "lib" / "benchlens").mkdir(parents=True)
    (package / "__init__.py").write_text("raise SystemExit('the broken checkout')")
    ended = suite(copy, HELP, BENCHLENS_OUTPUT=str(tmp_path))
    assert (ended.returncode, "the broken checkout" in ended.stderr) == (1, True)
    assert not (tmp_path / "results.csv").exists()


def test_a_mistyped_case_is_refused():
    ended = suite(SUITE, "compaer.*")
    assert (ended.returncode, "No case is called 'compaer.*'" in ended.stderr) == (2, True)
