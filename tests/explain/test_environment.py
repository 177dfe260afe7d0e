import gzip
import json
import shutil

import pytest
from explain_kit import HARNESS, explained, run_files, write

from benchlens.history import commits_frame, environment_marks


def cuda_record(driver="535.104.05", value=100, **more):
    return {
        "benchmark": {"name": "ExecuTorch", "mode": "inference", "extra_info": {"backend": "cuda"}},
        "model": {"name": "whisper", "type": "OSS model", "backend": "cuda-aoti"},
        "metric": {"name": "throughput(tokens/sec)", "benchmark_values": [value]},
        "runners": [{"name": "NVIDIA A10G", "type": driver}],
    } | more


def records(*found):
    return {"results.json": json.dumps(found)}


def with_environment(environment, **facts):
    return run_files() | {"run.json": json.dumps({"environment": environment, **facts})}


def changes(explanation):
    return [tuple(change.values()) for change in explanation.environment]


def test_a_new_driver_is_named_beside_the_drop(bench, tmp_path):
    explanation = explained(bench, tmp_path, records(cuda_record()), records(cuda_record("580.82.07", 77)))
    assert changes(explanation) == [("driver", "535.104.05", "580.82.07")]
    assert (
        explanation.summary == "The environment differs: driver 535.104.05 → 580.82.07; throughput fell 23%."
    )
    assert explanation.line.startswith(explanation.summary)


def test_dependencies_and_the_runner_count_but_a_host_name_does_not(bench, tmp_path):
    def side(version, cores, host):
        runner = {"name": host, "type": "x86_64", "cpu_count": cores, "extra_info": {"hostname": host}}
        benchmark = {"name": "torchao", "extra_info": {"device": "cpu", "arch": "x86_64"}}
        return records(
            cuda_record(benchmark=benchmark, runners=[runner], dependencies={"triton": {"version": version}})
        )

    explanation = explained(bench, tmp_path, side("3.4", 48, "one"), side("3.5", 16, "two"))
    assert changes(explanation) == [("CPU count", "48", "16"), ("triton", "3.4", "3.5")]


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ({"gcc": 11, "os": "a"}, {"gcc": 13, "os": "a"}, [("gcc", "11", "13")]),
        ({"gcc": 11}, {"gcc": "11", "env": {"MAX_AUTOTUNE": True}}, [("env.MAX_AUTOTUNE", None, "true")]),
        (None, {"gcc": 11}, []),  # what base ran on is not known, which is no difference
        ("staging", "production", [("environment", "staging", "production")]),
    ],
)
def test_run_json_may_state_the_environment(bench, tmp_path, base, head, expected):
    first = run_files() if base is None else with_environment(base)
    assert changes(explained(bench, tmp_path, first, with_environment(head))) == expected


@pytest.mark.parametrize("with_csv", [True, False])
def test_the_harness_flags_come_from_its_json(bench, tmp_path, with_csv):
    head = shutil.copytree(HARNESS / "base", tmp_path / "head")
    for path in head.glob("*.json.gz"):
        text = gzip.decompress(path.read_bytes()).decode()
        for old, new in [
            ('"threads": 1', '"threads": 8'),
            ('"freezing": false', '"freezing": true'),
            ("6789", "7000"),
        ]:
            text = text.replace(old, new)
        path.write_bytes(gzip.compress(text.encode()))
    for path in [] if with_csv else head.glob("*.csv"):
        path.unlink()
    assert changes(bench.explain(HARNESS / "base", head)) == [
        ("--freezing", None, "true"),
        ("--threads", "1", "8"),
    ]


def test_a_chart_marks_a_change_even_across_a_silent_run_but_not_what_changes_every_night(bench, tmp_path):
    for night in range(10):
        environment = {"driver": "535" if night < 6 else "580", "nightly": night}
        files = run_files() if night == 5 else with_environment(environment)
        bench.ingest(write(tmp_path / str(night), files), commit=f"c{night}", time=f"2026-01-{night + 1:02}")
    snapshot = bench._context.snapshot()
    [project] = snapshot.projects()
    marks = environment_marks(
        snapshot, project, commits_frame(project.main), project.series.iloc[0].to_dict()
    )
    assert marks[["commit", "note"]].to_numpy().tolist() == [["c6", "driver 535 → 580"]]


def test_one_file_of_many_commits_gives_each_its_own_environment(bench, tmp_path):
    drivers = {"a" * 40: "535.1", "b" * 40: "535.1", "c" * 40: "580.1"}
    found = [cuda_record(driver, head_sha=commit) for commit, driver in drivers.items()]
    bench.ingest(write(tmp_path / "export", records(*found)))
    assert changes(bench.explain("aaaaaaa", "bbbbbbb")) == []
    assert changes(bench.explain("bbbbbbb", "ccccccc")) == [("driver", "535.1", "580.1")]


def test_a_secret_in_run_json_is_neither_stored_nor_shown(bench, tmp_path):
    token = "s3cretValue42"
    variables = {"HF_TOKEN": token, "DB_PASSWORD": token, "max_tokens": 16}
    sides = {
        "before": {"env": {"HF_TOKEN": "anOlderValue1", "max_tokens": 8}},
        "after": {"env": variables, "index": f"https://ci:{token}@host/x"},
    }
    for commit, environment in sides.items():
        bench.ingest(write(tmp_path / commit, with_environment(environment)), commit=commit)
    stored = b"".join(gzip.decompress(path.read_bytes()) for path in tmp_path.glob("store/evidence/*/*"))
    assert (b"max_tokens" in stored, token.encode() in stored) == (True, False)
    assert changes(bench.explain("before", "after")) == [
        ("env.DB_PASSWORD", None, "***"),
        ("env.max_tokens", "8", "16"),
        ("index", None, "https://ci:***@host/x"),
    ]


def test_a_secret_in_a_flag_of_the_harness_is_masked(bench, tmp_path):
    head = shutil.copytree(HARNESS / "base", tmp_path / "head")
    for path in head.glob("*.json.gz"):
        text = gzip.decompress(path.read_bytes()).replace(
            b'"threads": 1', b'"threads": 1, "api_key": "abc123"'
        )
        path.write_bytes(gzip.compress(text))
    assert changes(bench.explain(HARNESS / "base", head)) == [("--api-key", None, "***")]
