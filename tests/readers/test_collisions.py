"""Two things are never taken for one series, nor one thing for two, and what is replaced is reported."""

import json

import pytest
from reader_kit import ACCURACY, PERFORMANCE, v3, write, zipped

import benchlens

FULL = "48fb174e745af1bfdfdc389e3fe112fc9feb7449"


@pytest.fixture
def ingest(tmp_path):
    bench, nights = benchlens.connect(tmp_path / "store"), []

    def add(files, commit=None):
        nights.append(commit or f"night{len(nights)}")
        folder = write(tmp_path / nights[-1], files)
        return bench.ingest(folder, commit=nights[-1], time=f"2026-01-{len(nights):02}")

    def results(*columns, metric="speedup"):
        return sorted(map(tuple, bench.results(metric=metric)[list(columns)].fillna(0).to_numpy()))

    add.bench, add.results = bench, results
    return add


def sheet(*lines):
    return "dev,name,batch_size,speedup,abs_latency\n" + "".join(f"cpu,{line}\n" for line in lines)


def table(value, **more):
    cells = {"model": "m", "metric": "speedup", "value": str(value), **more}
    return f"{','.join(cells)}\n{','.join(cells.values())}\n"


def record(value, extra=None, **of_metric):
    metric = {"name": "speedup", "benchmark_values": [value], "extra_info": of_metric}
    return v3(benchmark={"name": "ours", "extra_info": extra or {}}) | {"metric": metric}


ONE, TWO = sheet("m,8,1,5"), sheet("m,8,2,5")


@pytest.mark.parametrize(
    ("files", "name", "labels"),
    [
        ({f"x/multi/{PERFORMANCE}": ONE, f"x/single/{PERFORMANCE}": TWO}, "path", ["multi", "single"]),
        (
            {"threads_1.zip": zipped({PERFORMANCE: ONE}), "threads_8.zip": zipped({PERFORMANCE: TWO})},
            "path",
            ["threads_1", "threads_8"],
        ),
        ({"fp16.csv": table(1), "int8.csv": table(2)}, "path", ["fp16", "int8"]),
        ({"a.csv": table(1, threads="1"), "b.csv": table(2, threads="8")}, "threads", ["1", "8"]),
        ({PERFORMANCE: sheet("m,1,1,5", "m,32,2,5")}, "batch_size", ["1", "32"]),
        ({"a.csv": "dev,name,speedup,isa\ncpu,m,1,avx2\ncpu,m,2,amx\n"}, "isa", ["avx2", "amx"]),
        ({"a.json": [record(1, seq_len=128), record(2, seq_len=512)]}, "seq_len", ["128", "512"]),
        (
            {"a.json": [record(n, {"args": {"enforce_eager": n == 1}}) for n in (1, 2)]},
            "enforce_eager",
            ["true", "false"],
        ),
        (
            {"a.json": [record(n, {"triton_version": f"3.{n}"}) for n in (1, 2)]},
            "triton_version",
            ["3.1", "3.2"],
        ),
    ],
)
def test_results_that_collide_are_told_apart_by_what_differs(ingest, files, name, labels):
    report = ingest(files)
    found = [
        (value, json.loads(params), attempt)
        for value, params, attempt in ingest.results("value", "params", "attempt")
    ]
    assert found == [(1, {name: labels[0]}, 1), (2, {name: labels[1]}, 1)]
    assert (report.replaced, any(repr(name) in sentence for sentence in report.assumptions)) == ([], True)


def test_accuracy_stays_with_the_performance_of_its_folder(ingest):
    accuracy = "dev,name,batch_size,accuracy\ncpu,m,4,pass\n"
    files = {f"speed/a/{PERFORMANCE}": ONE, f"speed/b/{PERFORMANCE}": TWO}
    ingest(files | {f"check/{folder}/{ACCURACY}": accuracy for folder in "ab"})
    assert (
        ingest.results("params", metric="accuracy")
        == ingest.results("params")
        == [('{"path":"a"}',), ('{"path":"b"}',)]
    )


@pytest.mark.parametrize("folders", [("threads/1", "threads/8"), ("1", "8"), ("single", "multi")])
@pytest.mark.parametrize("slower", [0, 1])
def test_numbered_folders_and_values_that_are_equal_by_chance_hide_no_regression(
    bench, tmp_path, folders, slower
):
    files = {f"{folder}/{PERFORMANCE}": TWO for folder in folders}
    old = write(tmp_path / "old", files)
    new = write(tmp_path / "new", files | {f"{folders[slower]}/{PERFORMANCE}": sheet("m,8,1,10")})
    rows = bench.compare(old, new).rows
    assert set(rows["outcome"]) == {"compared"}
    assert [
        folders[slower].split("/")[-1] in params for params in set(rows[rows["fails_gate"]]["params"])
    ] == [True]


def test_a_number_below_a_word_for_tries_counts_tries(ingest):
    ingest({f"attempt/1/{PERFORMANCE}": ONE, f"attempt/2/{PERFORMANCE}": TWO})
    assert ingest.results("params", "attempt") == [("", 1), ("", 2)]


def test_measurements_that_agree_in_every_decimal_are_a_copy_whatever_their_folders(ingest):
    ingest({f"{folder}/{PERFORMANCE}": sheet("m,8,1.2345,5.678901") for folder in "ab"})
    assert ingest.results("params", "attempt") == [("", 1)]


def test_a_copy_in_another_folder_is_the_same_result(ingest):
    report = ingest({f"a/{PERFORMANCE}": ONE, f"backup/{PERFORMANCE}": ONE})
    assert (ingest.results("params", "attempt"), report.replaced) == ([("", 1)], [])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("try2/{}.csv", "try10/{}.csv"),
        ("{}.csv", "retry/{}.csv"),
        ("{}.csv", "attempt/2/{}.csv"),
        ("retry/{}.csv", "retry2/{}.csv"),
        ("test-reports-test-x-1-9-h100_551/{}.csv", "test-reports-test-x-1-9-h100_552/{}.csv"),
    ],
)
def test_a_retry_counts_whole_and_is_reported(ingest, first, second):
    first, second = (name.format(PERFORMANCE.removesuffix(".csv")) for name in (first, second))
    report = ingest({first: sheet("m,0,0,0"), second: TWO})
    assert ingest.results("attempt", "status", "params", metric="abs_latency") == [(2, "ok", "")]
    [replaced] = report.replaced
    assert [replaced[key] for key in ("value", "new_value", "source", "new_source")] == [
        None,
        2,
        first,
        second,
    ]


def test_the_last_try_counts_though_it_equals_the_first(ingest, tmp_path):
    ingest({f"try{number}/{PERFORMANCE}": text for number, text in enumerate([ONE, TWO, ONE], 1)})
    assert ingest.results("attempt", "value") == [(1, 1), (2, 2), (3, 1)]
    assert ingest.bench.ingest(tmp_path / "night0", commit="night0", force=True).runs == 0


def test_a_retry_that_passes_replaces_a_failure_record(ingest):
    report = ingest({"try1/a.json": v3("FAILURE_REPORT", [0]), "try2/a.json": v3()})
    assert ingest.results("attempt", "status", metric="avg_inference_latency") == [(2, "ok")]
    assert report.results_replaced == 1


@pytest.mark.parametrize(
    "files",
    [
        {PERFORMANCE: sheet("m,8,1,5", "m,8,2,5")},
        {"a.csv": table(1, stdev="0.5", host="a") + "m,speedup,2,0.25,b\n"},
        {"a.json": [record(n, {"job_id": n}, stdev=n, elapsed_time=n, cold=[n + 0.1234]) for n in (1, 2)]},
    ],
)
def test_lines_that_differ_in_no_setting_are_repeats(ingest, files):
    report = ingest(files)
    assert (ingest.results("value", "params"), report.replaced) == ([(1.5, "")], [])


def test_a_failed_last_line_takes_the_earlier_lines_numbers_with_it(ingest):
    ingest({PERFORMANCE: sheet("m,8,1,5", "m,0,0,0")})
    assert ingest.results("value", metric=["speedup", "abs_latency"]) == [(0,)]


@pytest.mark.parametrize("together", [True, False])
def test_a_json_twin_in_another_zip_is_no_attempt(ingest, together):
    benchmark = {"name": "TorchInductor", "extra_info": {"device": "cpu"}}
    numbers = {"speedup": 1.50000049, "abs_latency": 10.1}
    twin = [v3(name, [value], benchmark=benchmark, model={"name": "m"}) for name, value in numbers.items()]
    files = {"test-reports-x_5.zip": zipped({f"test/{PERFORMANCE}": sheet("m,8,1.500000,10.100000")})}
    if not together:
        ingest(files, "c")
    ingest(files | {"test-jsons-x_5.zip": zipped({PERFORMANCE.replace(".csv", ".json"): twin})}, "c")
    assert ingest.results("attempt", "batch_size") == [(1, 8)]


def test_a_folder_keeps_its_series_when_its_sibling_is_absent(ingest):
    ingest({f"multi/{PERFORMANCE}": ONE, f"single/{PERFORMANCE}": TWO})
    ingest({f"out/single/{PERFORMANCE}": sheet("m,8,3,5")})
    assert ingest.results("value", "params")[1:] == [(2, '{"path":"single"}'), (3, '{"path":"single"}')]


def test_a_folder_keeps_its_series_when_a_sibling_joins_it(ingest):
    ingest({f"multi/{PERFORMANCE}": ONE})
    for _ in range(2):
        ingest({f"multi/{PERFORMANCE}": ONE, f"single/{PERFORMANCE}": TWO})
    assert ingest.results("value", "params") == [(1, "")] * 3 + [(2, '{"path":"single"}')] * 2


def test_a_sibling_that_arrives_late_replaces_nothing(ingest, tmp_path):
    ingest.bench.ingest(write(tmp_path / "run", {f"multi/{PERFORMANCE}": ONE}))
    ingest.bench.ingest(write(tmp_path / "run", {f"single/{PERFORMANCE}": TWO}))
    assert ingest.results("value", "params", "attempt") == [(1, "", 1), (2, '{"path":"single"}', 1)]


@pytest.mark.parametrize(
    ("commits", "stored"),
    [
        ([FULL[:7], FULL], [FULL[:7]]),
        ([FULL, FULL[:9].upper()], [FULL]),
        (["1234567", "12345678"], ["1234567", "12345678"]),
    ],
)
def test_a_short_and_a_full_hash_are_one_commit(ingest, commits, stored):
    for number, commit in enumerate(commits):
        ingest({PERFORMANCE: sheet(f"m{number},8,1,5")}, commit)
    assert sorted(set(ingest.results("commit"))) == [(commit,) for commit in stored]


def test_both_hashes_in_one_file_become_the_full_one(ingest, tmp_path):
    text = f"commit,model,metric,value\n{FULL[:7]},a,speedup,1\n{FULL},b,speedup,2\n"
    report = ingest.bench.ingest(write(tmp_path / "run", {"a.csv": text}))
    assert (ingest.results("commit", "run_id"), report.runs) == ([(FULL, FULL)] * 2, 1)
