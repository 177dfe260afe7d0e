"""Repeats are samples, numbered folders are runs, and copies that disagree have no winner."""

import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_kit import PERFORMANCE, cells, load, outcomes, skipped, v3, zipped

HEADER = "model,metric,value"


def table(*values):
    return f"{HEADER}\n" + "".join(f"a,latency(ms),{value}\n" for value in values)


def sheet(*speedups):
    return "dev,name,batch_size,speedup,abs_latency\n" + "".join(f"cpu,a,8,{one},10\n" for one in speedups)


def numbered(column):
    return f"{HEADER},{column}\na,latency(ms),30,0\na,latency(ms),31,1\na,latency(ms),10,2\n"


@pytest.mark.parametrize(
    "files",
    [
        {"r.csv": table(30, 31, 10)},
        *(
            {"r.csv": numbered(name)}
            for name in ["iteration", "Repeat", "repetition", "run_no", "Unnamed: 0", ""]
        ),
        {"run1.csv": table(30), "run2.csv": table(31), "run10.csv": table(10)},
        {"2026-01-01T10-00/r.csv": table(30, 31), "2026-01-01T11-30/r.csv": table(10)},
        {"r.csv": table("OOM", 30, "OOM", 31, 10)},
        {"r.csv": table(30, 31, 10), "r (1).csv": table(30, 31, 10)},
        {"r.csv": f'{HEADER},samples\na,latency(ms),,"[30, 31, 10]"\n'},
        {"r.json": v3(numbers=[30, 31, 10])},
        {"r.json": [v3(numbers=[30, 31]), v3(numbers=[10])]},
    ],
)
def test_repeats_give_one_row_with_their_median(tmp_path, files):
    reading = load(tmp_path, files)
    assert cells(reading, "value", "samples", "status", "params") == [(30, [30, 31, 10], "ok", "")]
    assert skipped(reading) == []


def test_each_number_of_the_harnesss_repeated_lines_has_samples(tmp_path):
    text = "dev,name,iteration,speedup,abs_latency\ncpu,a,0,1,10\ncpu,a,1,4,20\ncpu,a,2,2,30\n"
    assert cells(load(tmp_path, {PERFORMANCE: text}), "metric", "value", "samples") == [
        ("speedup", 2, [1, 4, 2]),
        ("abs_latency", 20, [10, 20, 30]),
        ("eager_latency", 60, [10, 80, 60]),
    ]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 5)), min_size=1, max_size=12))
def test_a_models_value_is_the_median_of_its_lines_in_any_order(tmp_path_factory, lines):
    text = f"{HEADER}\n" + "".join(f"{model},x,{value}\n" for model, value in lines)
    found = cells(load(tmp_path_factory.mktemp("run"), {"r.csv": text}), "model", "value")
    models = sorted({model for model, _ in lines})
    assert sorted(found) == [(one, statistics.median(v for m, v in lines if m == one)) for one in models]


def test_a_failure_that_comes_last_stands(tmp_path):
    assert cells(load(tmp_path, {"r.csv": table(10, 11, "OOM")}), "value", "status") == [(None, "failed")]


def test_numbers_in_two_units_are_not_samples_of_one_thing(tmp_path):
    reading = load(tmp_path, {"r.csv": table(10) + "a,latency(s),0.01\n"})
    assert cells(reading, "value", "unit", "samples") == [(10, "ms", None), (0.01, "s", None)]


@pytest.mark.parametrize("names", [("run1", "run2"), ("run-1", "rerun1"), ("rep3", "rerun")])
@pytest.mark.parametrize("facts", [{}, {"commit": "c"}, {"commit": "c", "run_id": "7"}])
def test_numbered_folders_are_runs_of_one_commit(tmp_path, names, facts):
    files = {f"{name}/r.csv": table(10 + number) for number, name in enumerate(names)}
    reading = load(tmp_path / "top", files | ({"run.json": facts} if facts else {}))
    commit, run_id = facts.get("commit", "top"), facts.get("run_id", "top")
    assert set(cells(reading, "commit", "run_id", "params", "value")) == {
        (commit, f"{run_id}/{names[0]}", "", 10),
        (commit, f"{run_id}/{names[1]}", "", 11),
    }


def test_a_rerun_beside_the_first_results_is_another_run_even_in_a_zip(tmp_path):
    files = {"top.zip": zipped({"r.csv": table(10), "rerun1/only_a.csv": table(11)})}
    assert cells(load(tmp_path / "c", files), "run_id", "params") == [("c", ""), ("c/rerun1", "")]


def test_a_case_that_was_rerun_alone_keeps_its_series(tmp_path):
    names = ["fp16_run1", "int8_run1", "int8_run2"]
    reading = load(tmp_path / "c", {f"{name}/r.csv": table(n + 1) for n, name in enumerate(names)})
    assert cells(reading, "run_id", "params") == [
        ("c/run1", '{"path":"fp16"}'),
        ("c/run1", '{"path":"int8"}'),
        ("c/run2", '{"path":"int8"}'),
    ]


@pytest.mark.parametrize("copy", ["r - Copy.csv", "r (1).csv", "r.csv.1"])
def test_copies_that_disagree_have_no_winner(tmp_path, copy):
    reading = load(tmp_path, {"r.csv": table(90) + "b,x,5\n", copy: table(30) + "b,x,5\n"})
    assert cells(reading, "model", "value", "samples", "status", "detail") == [
        ("a", None, [90, 30], "ok", f"r.csv and {copy} disagree"),
        ("b", 5, None, "ok", ""),
    ]
    [(_, reason)] = skipped(reading)
    assert reason.startswith(f"r.csv and {copy} disagree")


def test_a_copy_does_not_overrule_a_failure(tmp_path):
    reading = load(tmp_path, {PERFORMANCE: sheet(0), PERFORMANCE.replace(".csv", " (1).csv"): sheet(2)})
    assert (cells(reading, "metric", "value")[0], len(skipped(reading))) == (("speedup", None), 1)


@pytest.mark.parametrize(
    ("stamps", "runs"),
    [
        ([("a", "01,23:58"), ("b", "02,00:03"), ("c", "02,00:07")], [3]),
        ([("a", "01,23:58"), ("b", "02,00:03"), ("a", "02,01:58"), ("b", "02,02:03")], [2, 2]),
        ([("a", "01,10:00"), ("b", "02,10:00")], [1, 1]),
    ],
)
def test_a_run_ends_with_a_pause_or_a_recurrence_and_not_at_midnight(tmp_path, stamps, runs):
    text = f"{HEADER},date,time\n" + "".join(f"{model},x,1,2026-12-{stamp}\n" for model, stamp in stamps)
    found = cells(load(tmp_path, {"r.csv": text}), "run_id")
    assert [found.count(run) for run in sorted(set(found))] == runs


def test_stamped_iterations_are_one_run(tmp_path):
    lines = "".join(f"a,x,{n + 1},{n},2026-12-01T10:0{n}\n" for n in range(3))
    reading = load(tmp_path, {"r.csv": f"{HEADER},iteration,timestamp\n{lines}"})
    assert cells(reading, "samples") == [([1, 2, 3],)]


def test_only_what_may_hide_results_is_skipped(tmp_path):
    files = {
        "r.csv": f"Weekly numbers\n{table(1)}Total,latency(ms),1\n",
        "cut.json": '[{"metric":',
        "book.xlsx": b"PK",
        "trace.json": '{"traceEvents": [{"ph": "X", ',
        "job.log.gz": b"\x1f\x8b\x08 cut short",
        "README.md": "Traceback (most recent call last):\n",
        "slurm-1.e77": "any text\n",
    }
    assert outcomes(load(tmp_path, files)) == {
        "r.csv": "read",
        "cut.json": "skipped",
        "book.xlsx": "skipped",
        "trace.json": "unreadable",
        "job.log.gz": "unreadable",
        "README.md": "not_results",
        "slurm-1.e77": "read",
    }


def test_rows_and_reasons_hold_no_secret(tmp_path):
    token = "hf_" + "a1" * 17
    params = f'"{{""auth"": ""{token}"", ""max_tokens"": 8}}"'
    text = f"{HEADER},detail,params\na,x,1,HF_TOKEN={token},{params}\nb,x,{token},,\n"
    reading = load(tmp_path, {"r.csv": text})
    assert cells(reading, "detail", "params") == [("HF_TOKEN=***", '{"auth":"***","max_tokens":8}')]
    assert skipped(reading) == [(3, "value: '***' is not a number")]
