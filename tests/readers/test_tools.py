"""The files of benchmark tools. Those in tool_files/ are real output, and the others are synthetic."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from reader_kit import cells, load, outcomes, read_path, skipped, write

import benchlens

REAL = Path(__file__).parent / "tool_files"
NAN = float("nan")


def of_pytest(seconds=1.0, day=1, test="t.py::a", **git):
    return {
        "machine_info": {"node": f"runner-{day}", "cpu": {"brand_raw": "EPYC"}},
        "commit_info": {"id": "unversioned", "branch": "(unknown)"} | git,
        "datetime": f"2026-01-{day:02}T00:00:00",
        "benchmarks": [{"fullname": test, "stats": {"median": seconds}}],
    }


def of_google(*rows, date="2026-01-01 10:00:00"):
    return {
        "context": {"date": date},
        "benchmarks": [{"name": name, "real_time": 5} | row for name, row in rows],
    }


def of_asv(results, **top):
    facts = {"commit_hash": "c", "date": 1767225600000, "params": {"machine": "box"}, "python": "3.12"}
    return facts | {"results": results} | top


def action_run(tool, *benches, commit="c", day=1, url=""):
    return {
        "commit": {"id": commit, "timestamp": f"2026-01-{day:02}T00:00:00Z", "url": url},
        "date": 1767225600000 + day * 86_400_000,
        "tool": tool,
        "benches": [dict(zip(("name", "value", "unit"), bench, strict=True)) for bench in benches],
    }


def data_js(*runs):
    return "window.BENCHMARK_DATA = " + json.dumps({"entries": {"cpu": runs}}, indent=2)


def test_pytest_benchmark_gives_its_median_samples_commit_and_machine():
    [row] = read_path(REAL / "pytest-benchmark.json").rows.to_pylist()
    assert (row["model"], row["metric"], row["unit"]) == ("test_x.py::test_s[10]", "time", "ms")
    assert [row["value"], *row["samples"]] == pytest.approx([952e-6, 952e-6, 385.5e-6, 997e-6], rel=1e-4)
    assert (row["commit"][:7], row["branch"], row["commit_time"].second) == ("4b1ac3e", "master", 5)
    assert (row["backend"], row["device"], row["os"]) == ("CPython 3.11", "AMD EPYC", "Linux")


def test_google_benchmark_gives_its_medians_and_failures_but_no_aggregates():
    reading = read_path(REAL / "google-benchmark.json")
    found = {
        (model, metric): rest for model, metric, *rest in cells(reading, "model", "metric", "value", "unit")
    }
    assert found["s/8", "real_time"] == [pytest.approx(977.516174), "ns"]
    assert found["s/16", "cpu_time"] == [pytest.approx(542), "ns"]
    assert found["s/8", "items_per_second"] == [pytest.approx(1305403.45), ""]
    assert len(found) == 9
    assert ("e", "failed", "boom") in cells(reading, "model", "status", "detail")
    assert set(cells(reading, "commit", "device")) == {("abc", "2 CPUs, 32 MiB cache")}


def test_asv_gives_a_result_for_each_combination_that_was_not_skipped():
    reading = read_path(REAL / "asv")
    assert sorted(cells(reading, "model", "metric", "value", "unit", "status")) == [
        ("sums.Sum.time_sum(10, 'list')", "time", pytest.approx(702.46e-6), "ms", "ok"),
        ("sums.Sum.time_sum(1000, 'list')", "", None, "", "failed"),
        ("sums.Sum.time_sum(1000, 'range')", "time", pytest.approx(56.58827e-3), "ms", "ok"),
        ("sums.peakmem_list", "peak_memory", 43778048, "B", "ok"),
        ("sums.time_broken", "", None, "", "failed"),
        ("sums.track_objects", "track_objects", 42, "objects", "ok"),
    ]
    assert (set(cells(reading, "device", "backend")), skipped(reading)) == ({("box", "")}, [])


def test_asvs_first_version_is_read(tmp_path):
    many = {"params": [["1", "<function f at 0x7f3a>"]], "result": [0.001, 0.002]}
    reading = load(tmp_path, {"a.json": of_asv({"time_a": 0.5, "time_b": None, "S.time_c": many})})
    assert cells(reading, "model", "value") == [
        ("time_a", 500),
        ("time_b", None),
        ("S.time_c(1)", 1),
        ("S.time_c(<function f>)", 2),
    ]
    assert set(cells(reading, "commit_time")) == {(datetime(2026, 1, 1, tzinfo=UTC),)}


def test_what_asv_keeps_beside_its_results_is_not_skipped(tmp_path):
    files = {
        "asv.conf.json": '{\n  // the project\n  "version": 1\n}',
        "results/box/a.json": of_asv({"time_a": 1.0}),
        "results/box/b.json": of_asv({"time_a": NAN}, commit_hash="d"),
        "html/index.html": "<html>",
        "html/graphs/time_a.json": [[1, 0.5], [2, None]],
        "html/graphs/summary.json": [{"name": "time_a", "last_value": 0.123456, "last_rev": 2}],
    }
    found = outcomes(load(tmp_path, files))
    assert (found.pop("results/box/a.json"), set(found.values())) == ("read", {"not_results"})


def test_asvs_environments_are_series_only_where_a_commit_has_several(tmp_path):
    files = {f"c-{v}.json": of_asv({"time_a": v}, requirements={"numpy": v}) for v in (1, 2)}
    assert cells(load(tmp_path / "two", files), "params") == [('{"numpy":"1"}',), ('{"numpy":"2"}',)]
    assert cells(load(tmp_path / "one", {"c.json": files["c-1.json"]}), "params") == [("",)]


def test_a_bad_benchmark_is_named_and_the_others_load(tmp_path):
    results = {"time_a": 1.0, "time_b": {"params": [["1", "2"]], "result": [1.0]}, "track_c": "many"}
    reading = load(tmp_path, {"a.json": of_asv(results)})
    assert cells(reading, "model") == [("time_a",)]
    assert [reason.split(":")[0] for _, reason in skipped(reading)] == ["time_b", "track_c"]


@pytest.mark.parametrize(
    ("tool", "unit", "metric", "stored_unit"),
    [
        ("pytest", "iter/sec", "throughput", "iter/sec"),
        ("cargo", "ns/iter", "time", "ns"),
        ("jmh", "ops/s", "throughput", "ops/s"),
        ("customSmallerIsBetter", "MB", "smaller_is_better", "MB"),
        ("customBiggerIsBetter", "%", "bigger_is_better", "%"),
        ("customBiggerIsBetter", "s", "bigger_is_better", "s"),
    ],
)
def test_the_actions_tool_and_unit_give_the_metric(tmp_path, tool, unit, metric, stored_unit):
    reading = load(tmp_path, {"data.js": data_js(action_run(tool, ("a", 2, unit)))})
    assert cells(reading, "suite", "model", "metric", "value", "unit") == [
        ("cpu", "a", metric, 2, stored_unit)
    ]


def test_a_line_of_go_counts_once_and_no_allocations_is_no_failure(tmp_path):
    benches = ("B", 9, "ns/op\t 0 B/op"), ("B - ns/op", 9, "ns/op"), ("C - B/op", 0, "B/op")
    reading = load(tmp_path, {"data.js": data_js(action_run("go", *benches))})
    assert cells(reading, "model", "value", "status") == [("B", 9, "ok"), ("C", 0, "ok")]


def test_aggregates_count_only_for_want_of_repetitions(tmp_path):
    aggregates = [f"{name}_{kind}" for name in "ab" for kind in ("mean", "median", "stddev", "cv")]
    names = ["a", "a", *aggregates, "a_BigO", "reduce_mean"]
    files = {
        "data.js": data_js(
            action_run("googlecpp", *((name, n, "ns/iter") for n, name in enumerate(names, 1)))
        ),
        "a.json": of_google(*((name, {"real_time": n}) for n, name in enumerate(names, 1))),
    }
    for name, content in files.items():
        reading = load(tmp_path / name, {name: content})
        assert sorted(cells(reading, "model", "value")) == [("a", 1.5), ("b", 8), ("reduce_mean", 12)]


def test_the_action_tells_reruns_and_pull_requests(tmp_path):
    runs = [action_run("cargo", ("a", day, "ns"), day=day) for day in (1, 2)]
    runs.append(
        action_run("cargo", ("a", 3, "ns"), commit="p", url="https://example.com/o/r/pull/7/commits/p")
    )
    reading = load(tmp_path, {"data.js": data_js(*runs)})
    assert cells(reading, "commit", "trigger") == [("c", ""), ("c", ""), ("p", "pull_request")]
    assert len(set(cells(reading, "run_id"))) == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [("data.js", data_js(action_run("go", ("a", 1, "ns")))), ("a.json", json.dumps(of_pytest(), indent=2))],
    ids=["action", "pytest"],
)
def test_a_file_that_is_cut_short_is_skipped(tmp_path, name, text):
    assert outcomes(load(tmp_path, {name: text[:-20]})) == {name: "skipped"}


@pytest.mark.parametrize(
    ("files", "commits", "runs"),
    [
        ({"0001.json": of_pytest(), "0002.json": of_pytest(day=2)}, 2, 2),
        ({"a.json": of_pytest(), "b.json": of_pytest(day=2, test="t.py::b")}, 1, 1),
        (
            {"gcc.json": of_google(("a", {})), "icc.json": of_google(("a", {}), date="2026-01-01 11:00:00")},
            1,
            1,
        ),
        ({"0001.json": of_pytest(id="c"), "0002.json": of_pytest(day=2, id="c")}, 1, 2),
        ({"0001.json": of_pytest(id="c"), "0002.json": of_pytest(day=2, id="c", dirty=True)}, 2, 2),
        ({"run1/a.json": of_pytest(), "run2/a.json": of_pytest(day=2)}, 1, 2),
    ],
)
def test_files_are_one_run_until_a_benchmark_comes_again(tmp_path, files, commits, runs):
    reading = load(tmp_path, files)
    assert (len(set(cells(reading, "commit"))), len(set(cells(reading, "commit", "run_id")))) == (
        commits,
        runs,
    )
    assert len(reading.rows) == 2


def test_a_history_on_master_with_changing_hosts_needs_no_settings(tmp_path):
    files = {
        f"{day}.json": of_pytest(1 + (day > 9), day, id=f"c{day}", branch="master") for day in range(1, 13)
    }
    bench = benchlens.connect(tmp_path / "store")
    bench.ingest(write(tmp_path / "in", files))
    assert bench.alerts()["first_bad"].tolist() == ["c10"]


@pytest.mark.parametrize(("count", "outcome"), [(2_020_000_000, "clean"), (2_030_000_000, "regressed")])
def test_instructions_fail_the_gate_at_one_and_a_half_percent(tmp_path, count, outcome):
    for side, own in (("old", 2_000_000_000), ("new", count)):
        write(
            tmp_path / side, {"r.csv": f"a,compile_time_instruction_count,{own}\n\nb,instruction_count,7\n"}
        )
    comparison = benchlens.connect(tmp_path / "store").compare(tmp_path / "old", tmp_path / "new")
    assert comparison.verdict == outcome


def test_expected_instructions_are_no_results(tmp_path):
    reading = load(tmp_path, {"expected_results.csv": "a,compile_time_instruction_count,3066000000,0.015\n"})
    assert set(outcomes(reading).values()) == {"not_results"}
