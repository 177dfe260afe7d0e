"""Tables as people make them. All are synthetic."""

import io

import pandas as pd
import pytest
from reader_kit import cells, load, outcomes, skipped, write

import benchlens

WIDE = pd.DataFrame({"Name": ["a", "b"], "sha": "c", "Latency (ms)": [1.5, 2.0], "peak MB": [300, None]})


def parquet(frame):
    frame.to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", WIDE.to_csv()),
        ("a.csv", WIDE[:1].to_csv(index=False) + WIDE[1:].to_csv(index=False)),
        ("a.csv", WIDE.to_csv(index=False, sep=";", decimal=",")),
        ("a.txt", ("Weekly\t\t\t\r\n" + WIDE.to_csv(index=False, sep="\t")).encode("utf-16")),
        ("a.parquet", parquet(WIDE)),
        ("a.jsonl", WIDE.to_json(orient="records", lines=True)),
        (
            "a.json",
            {
                "commit": "c",
                "seconds": 9,
                "hosts": [{"name": "h"}],
                "results": WIDE.drop(columns="sha").replace({float("nan"): None}).to_dict("records"),
            },
        ),
    ],
    ids=["index", "joined", "semicolons", "unicode text", "parquet", "lines", "under a key"],
)
def test_a_column_for_each_metric(tmp_path, name, content):
    reading = load(tmp_path, {name: content})
    assert cells(reading, "commit", "model", "metric", "value", "unit") == [
        ("c", "a", "latency", 1.5, "ms"),
        ("c", "a", "peak_mb", 300, "MB"),
        ("c", "b", "latency", 2, "ms"),
    ]
    assert skipped(reading) == []


def test_metrics_are_told_from_settings_and_times(tmp_path):
    text = "model,threads,start_time,time,ms_per_iter,loss\na,1,2026-01-01,9.5,7,0.1234\na,8,,2,9,0.1\n"
    reading = load(tmp_path, {"a.csv": text})
    assert cells(reading, "metric", "unit")[:3] == [("time", ""), ("ms_per_iter", ""), ("loss", "")]
    assert set(cells(reading, "params")) == {('{"threads":"1"}',), ('{"threads":"8"}',)}


def test_repeated_lines_are_samples_of_every_metric(tmp_path):
    reading = load(tmp_path, {"a.csv": "model,latency,memory\na,1,5\na,3,5\n"})
    assert cells(reading, "samples") == [([1, 3],), ([5, 5],)]


def test_a_list_in_a_cell_is_samples(tmp_path):
    reading = load(tmp_path, {"a.json": [{"name": "a", "times_ms": [1.0, 5.0, 2.0]}]})
    assert cells(reading, "value", "samples") == [(2, [1, 5, 2])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("model,metric,value\na,latency,90 ms\nb,latency,1.5s\n", [(90, "ms"), (1500, "ms")]),
        ("model,metric,value\na,latency(ms),250 µs\na,memory,1e3 MB\n", [(0.25, "ms"), (1000, "MB")]),
        ("model;p50;gain\na;1 234,5 ms;1,5x\n", [(1234.5, "ms"), (1.5, "")]),
        ("model,rate\na,120 tokens/s\n", [(120, "tokens/s")]),
        ("name,value,unit\na,3,ms\n", [(3, "ms")]),
    ],
)
def test_a_unit_may_stand_in_the_cell(tmp_path, text, expected):
    assert cells(load(tmp_path, {"a.csv": text}), "value", "unit") == expected


@pytest.mark.parametrize(
    ("cell", "cause"), [("3 MB", "cannot be converted"), ("1.2k", "'1.2k' is not a number")]
)
def test_a_doubtful_unit_is_named(tmp_path, cell, cause):
    [(line, reason)] = skipped(load(tmp_path, {"a.csv": f"model,latency(ms),memory\na,1,1\nb,{cell},1\n"}))
    assert (line, cause in reason) == (3, True)


@pytest.mark.parametrize("second", ["128", "128.0"])
def test_a_whole_number_is_one_setting_however_it_is_written(tmp_path, second):
    text = f'model,latency,n,params\na,1,{second},\na,2,512,\nb,3,1,"{{""n"":{second}}}"\n'
    assert cells(load(tmp_path, {"a.csv": text}), "params")[::2] == [('{"n":"128"}',), ('{"n":128}',)]


@pytest.mark.parametrize("word", ["crashed", "Timed out", "OOM", "error: no device"])
def test_a_status_may_say_how_it_failed(tmp_path, word):
    reading = load(tmp_path, {"a.csv": f"model,latency,memory,status\na,,,{word}\nb,,,skipped\n"})
    assert cells(reading, "model", "status", "detail") == [("a", "failed", word)]


@pytest.mark.parametrize(("header", "outcome"), [("net,p50", "not_results"), ("model,metric", "skipped")])
def test_columns_that_cannot_be_told_are_listed_with_those_wanted(tmp_path, header, outcome):
    [note] = load(tmp_path, {"a.csv": f"{header}\na,1\n"}).files
    assert note.outcome == outcome
    assert all(word in note.reason for word in [*map(repr, header.split(",")), "model", "value", "--column"])


@pytest.mark.parametrize(
    "files", [{"a.csv": "Net,p50,f1\na,2,1\n"}, {"a.json": {"all": [{"Net": "a", "p50": 2, "f1": 1}]}}]
)
def test_columns_can_be_mapped(tmp_path, files):
    bench = benchlens.connect(tmp_path / "store")
    bench.ingest(write(tmp_path / "in", files), columns={"net": "model", "p50": "latency(ms)", "f1": "f1"})
    rows = bench.results()[["model", "metric", "value", "unit"]]
    assert sorted(rows.to_numpy().tolist()) == [["a", "f1", 1, ""], ["a", "latency", 2, "ms"]]


def test_other_lists_of_names_are_not_results(tmp_path):
    files = {"env.json": [{"name": "CC", "value": "gcc"}], "owners.csv": "model,team\na,vision\n"}
    files["profile.csv"] = "Name,Calls,Time (ms)\naten::mm,12,3.5\n"
    assert set(outcomes(load(tmp_path, files)).values()) == {"not_results"}
