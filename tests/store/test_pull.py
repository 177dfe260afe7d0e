import json
import time

import pandas as pd
import pytest

import benchlens
from benchlens import BenchlensError
from benchlens.ingest.upstream import pull
from benchlens.store import Upstream
from benchlens.workspace import open_context
from helpers import START, phone, phone_failure
from store_kit import UPSTREAM_TABLE

REPO, FIRST_DAY = "pytorch/executorch", int(START.timestamp())


@pytest.fixture
def upload(database):
    """Add records to the table as a job of workflow 100 + day, at commit c<day>."""
    database.client.command(UPSTREAM_TABLE)

    def add(day, records, **columns):
        run = {"timestamp": FIRST_DAY + day * 86_400, "head_sha": f"c{day}", "workflow_id": 100 + day}
        run |= {"repo": REPO, "head_branch": "refs/heads/main", "run_attempt": 1, "job_id": 7} | columns
        lines = "\n".join(json.dumps(record | run) for record in records)
        database.client.raw_insert("oss_ci_benchmark_v3", insert_block=lines.encode(), fmt="JSONEachRow")

    return add


@pytest.fixture
def fetch(database, tmp_path):
    def run(repo=REPO, benchmark="ExecuTorch", **options):
        return pull(open_context(tmp_path / "store"), database.address, repo, benchmark, **options)

    return run


def stored(bench):
    return sorted(zip(*(bench.results()[column] for column in ("commit", "model")), strict=True))


def test_records_arrive_as_their_files_would_give_them(upload, fetch, bench):
    upload(
        0,
        [*phone("mv3", **{"avg_inference_latency(ms)": 3.21}), *phone_failure("ic4", "S22", "Android 13")]
        * 2,
    )
    assert fetch(since=START).skipped == []
    rows = bench.results().set_index("model")
    assert rows.loc["mv3", ["value", "unit", "run_id", "branch", "run_time"]].tolist() == [
        3.21,
        "ms",
        "100",
        "main",
        START,
    ]
    assert rows.loc["ic4", ["status", "stage"]].tolist() == ["failed", "device"]


def test_a_pull_gives_what_the_same_records_give_as_files(upload, fetch, bench, tmp_path):
    from_files = benchlens.connect(tmp_path / "other")
    for day, (small, version) in enumerate([(1.0, "2.9.0"), (2.0, "2.10.0")]):
        run = {"timestamp": FIRST_DAY + day * 86_400, "head_sha": f"c{day}", "workflow_id": 100 + day}
        records = [
            run
            | {
                "head_branch": "refs/heads/main",
                "benchmark": {"name": "kernels"},
                "model": {"name": "matmul"},
                "inputs": {"x": {"dtype": "bfloat16", "extra_info": {"rows": rows, "shape": [rows, 8]}}},
                "dependencies": {"torch": {"repo": "pytorch/pytorch", "version": version}},
                "metric": {"name": "latency", "benchmark_values": [latency]},
            }
            for rows, latency in [(16, small), (4096, 50.0)]
        ]
        upload(day, records)
        (file := tmp_path / f"{day}.json").write_text(json.dumps(records))
        from_files.ingest(file)
    fetch(benchmark="kernels", since=START)
    pulled, read = (store.results().drop(columns="source") for store in (bench, from_files))
    pd.testing.assert_frame_equal(pulled, read)
    assert (pulled["params"].nunique(), bench.compare("c0", "c1").verdict) == (2, "regressed")
    assert "2.10.0" in json.dumps(bench.explain("c0", "c1").to_dict())


def test_inductor_records_become_lines_again(upload, fetch, bench):
    cells = [
        {"name": "accuracy", "extra_info": {"benchmark_values": '["fail_accuracy"]'}},
        {"name": "speedup", "benchmark_values": [1.5]},
    ]
    benchmark = {
        "name": "TorchInductor",
        "mode": "training",
        "dtype": "amp",
        "extra_info": {"device": "cuda"},
    }
    model = {"name": "resnet50", "backend": "inductor", "origins": ["torchbench"]}
    for job, metric in enumerate(cells):
        upload(0, [{"benchmark": benchmark, "model": model, "metric": metric}], job_id=job)
    fetch(benchmark="TorchInductor", since=START)
    [row] = bench.results(metric="speedup").to_dict("records")
    assert (row["suite"], row["value"], row["status"], row["attempt"]) == ("torchbench", 1.5, "failed", 1)


def test_a_timeout_is_filed_under_the_config_in_the_name_of_its_file(upload, fetch, bench):
    stem = "inductor_with_cudagraphs_torchbench_amp_training_cuda_h100"

    def add(target, model, metric, **options):
        benchmark = {"name": "TorchInductor", "extra_info": {"device": "cuda", **options}}
        record = {"benchmark": benchmark, "model": {"name": model, "backend": "inductor"}, "metric": metric}
        upload(0, [record], _meta={"bucket": "b", "key": f"v3/pytorch/pytorch/100/7/{stem}_{target}.json"})

    def word(text):
        return {"name": "accuracy", "extra_info": {"benchmark_values": json.dumps([text])}}

    add("accuracy", "fast", word("pass"), output=f"{stem}_accuracy.csv")
    add("performance", "fast", {"name": "speedup", "benchmark_values": [2]}, output=f"{stem}_performance.csv")
    add("accuracy", "slow", word("timeout"))  # written by the parent process, which knows no options
    assert fetch(benchmark="TorchInductor", since=START).files_read == 1
    [row] = bench.summary(metric="pass_rate").to_dict("records")
    assert (row["backend"], row["device"], row["value"]) == ("inductor_with_cudagraphs", "cuda_h100", 0.5)


def test_a_copy_of_the_table_without_file_names_can_be_pulled(upload, fetch, database, bench):
    upload(0, phone("a"))
    database.client.command("ALTER TABLE oss_ci_benchmark_v3 DROP COLUMN _meta")
    fetch(since=START)
    assert stored(bench) == [("c0", "a")]


def test_only_the_named_repository_benchmark_and_time_are_pulled(upload, fetch, bench):
    upload(0, phone("wanted"))
    upload(-1, phone("early"))
    upload(1, phone("elsewhere"), repo="pytorch/ao")
    upload(2, phone("other"), benchmark={"name": "vLLM benchmark"})
    fetch(since=START)
    assert fetch("' OR 1=1 --", since=START).files_read == 0
    assert stored(bench) == [("c0", "wanted")]


def test_a_second_pull_fetches_only_what_is_new(upload, fetch):
    upload(0, phone("mv3"))
    fetch(since=START)
    upload(1, phone("mv3"))
    report = fetch()
    assert (report.files_read, report.files_unchanged, report.rows) == (1, 1, 1)


def test_late_rows_and_late_jobs_join_their_runs(upload, fetch, bench):
    upload(0, phone("a"))
    upload(3, phone("a"))
    fetch(since=START)
    upload(0, phone("b"))
    upload(0, phone("c"), job_id=8)
    fetch()
    assert stored(bench) == [("c0", "a"), ("c0", "b"), ("c0", "c"), ("c3", "a")]
    assert set(bench.results()["attempt"]) == {1}


def test_rows_more_than_a_week_late_need_since(upload, fetch):
    upload(20, phone("a"))
    fetch(since=START)
    upload(1, phone("a"))
    assert (fetch().rows, fetch(since=START).rows) == (0, 1)


def test_a_time_in_the_future_does_not_hide_what_follows(upload, fetch):
    upload(0, phone("a"), timestamp=int(time.time()) + 10**8)
    fetch()
    upload(1, phone("a"), timestamp=int(time.time()))
    assert fetch().rows == 1


@pytest.mark.parametrize("batches_done", [0, 2])
def test_an_interrupted_pull_resumes_where_it_stopped(upload, fetch, bench, monkeypatch, batches_done):
    for day in (0, 10, 20, 30):
        upload(day, phone("a"))
    records, asked = Upstream.files, []

    def breaking_once(upstream, jobs):
        asked.append([job.key.commit for job in jobs])
        if len(asked) == batches_done + 1:
            raise BenchlensError("the connection was lost")
        return records(upstream, jobs)

    monkeypatch.setattr(Upstream, "files", breaking_once)
    with pytest.raises(BenchlensError, match="was lost"):
        fetch(since=START, batch_rows=1)
    assert len(stored(bench)) == batches_done
    fetch(batch_rows=2)
    assert asked[batches_done + 1 :] == [["c0", "c10"], ["c20", "c30"]][batches_done // 2 :]
    assert len(stored(bench)) == 4


def test_the_command_pulls_into_either_store(upload, database, address, command):
    upload(0, phone("a"))
    options = ["--repo", REPO, "--store", address, "--since", "2026-01-01", "--from", database.address]
    assert command("pull", *options, "--benchmark", "ExecuTorch")[:2] == (
        0,
        "Added 1 row in 1 run. Jobs: 1 read, 0 unchanged.\n",
    )
    assert "no rows of 'Typo'" in command("pull", *options, "--benchmark", "Typo")[2]


def test_there_is_no_default_source(command, database, tmp_path):
    code, _, error = command("pull", "--repo", REPO, "--benchmark", "ExecuTorch", "--store", tmp_path)
    assert (code, "Missing option" in error) == (2, True)


def test_a_database_without_the_table_is_named(fetch):
    with pytest.raises(BenchlensError, match=r"Cannot use ClickHouse at 127.*oss_ci_benchmark_v3"):
        fetch()
