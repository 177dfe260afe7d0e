"""Evidence lies beside the table in every kind of store, comes and goes with its run, and is no result."""

import gzip
import shutil
from pathlib import Path

import pytest

import benchlens
from benchlens.explain import downloads_for
from benchlens.readers.evidence import traces
from command_kit import run

HARNESS = Path(__file__).parents[1] / "explain" / "harness"
FAULTS = [(["Scheduler.fused_nodes"], ["aten::addmm"])] * 2


def found(bench):
    return [
        ([phase["name"] for phase in one["phases"]], [operator["name"] for operator in one["operators"][:1]])
        for one in bench.explain("base", "head").series
    ]


def ingest_both(bench, folder=HARNESS):
    return [bench.ingest(folder / side, commit=side) for side in ("base", "head")]


def test_stored_evidence_explains_without_reading_a_trace_again_and_is_no_result(either, monkeypatch):
    ingest_both(either)
    monkeypatch.delattr(traces, "totals_of")
    assert found(either) == FAULTS
    assert not either.results()["metric"].str.contains("Scheduler|aten::").any()


def test_removing_a_run_removes_its_evidence(either, address, tmp_path):
    ingest_both(either)
    assert len(list(tmp_path.glob("*/evidence/*"))) == 2
    assert run("runs", "remove", "head", "--store", address).code == 0
    assert len(list(tmp_path.glob("*/evidence/*"))) == 1
    ingest_both(either)
    assert found(either) == FAULTS


@pytest.mark.parametrize("traces_first", [True, False])
def test_traces_may_come_apart_from_their_results(bench, tmp_path, traces_first):
    for side in ("base", "head"):
        shutil.copytree(HARNESS / side, tmp_path / side, ignore=shutil.ignore_patterns("profiler_traces"))
        paths = [HARNESS / side / "profiler_traces", tmp_path / side]
        first, _ = (bench.ingest(path, commit=side) for path in (paths if traces_first else paths[::-1]))
        assert any("no results yet" in sentence for sentence in first.assumptions) == traces_first
    assert found(bench) == FAULTS


def test_a_damaged_file_costs_only_its_evidence_and_force_mends_it(bench, tmp_path, caplog):
    ingest_both(bench)
    for path in tmp_path.glob("store/evidence/*/*operators*"):
        path.write_bytes(path.read_bytes()[:40])
    assert found(bench) == [(["Scheduler.fused_nodes"], [])] * 2
    assert "is damaged" in caplog.text
    for side in ("base", "head"):
        bench.ingest(HARNESS / side, commit=side, force=True)
    assert found(benchlens.connect(tmp_path / "store")) == FAULTS


def test_the_trace_and_the_torch_trace_file_can_be_had_back(bench, tmp_path):
    folder = shutil.copytree(HARNESS / "base", tmp_path / "base")
    line = b'V0101 00:00:00.000000 1 a.py:1] {"compilation_metrics": {"pytorch_version": "2"}}\n\t'
    for model in ("DistillGPT2", "DistilBertForMaskedLM"):
        (folder / model).mkdir()
        (folder / model / f"dedicated_log_torch_trace_{len(model)}.log").write_bytes(line + model.encode())
    bench.ingest(folder)
    snapshot = bench._context.snapshot()
    [project] = snapshot.projects()
    [series] = project.series.query("model == 'DistillGPT2'").to_dict("records")
    trace, [torch_trace] = downloads_for(snapshot, project, project.points[0], series)
    assert gzip.decompress(trace.content()) == gzip.decompress(
        next(folder.glob(f"*/{trace.name}")).read_bytes()
    )
    assert torch_trace.content() == line + b"DistillGPT2"
