"""Files as people, phones and other programs save them."""

import json

import pyarrow as pa
import pytest
from reader_kit import ONE_MODEL, PERFORMANCE, cells, load, skipped, v3, zipped

from benchlens import table
from benchlens.readers import write_table

ROW = {"commit": "2023-04-13", "model": "a", "metric": "x", "value": 1}


def app(brand, code):
    return {
        "benchmarkModel": {"name": "mv3", "backend": "xnnpack", "quantization": "q8"},
        "metric": "avg_inference_latency(ms)",
        "actualValue": 3.04,
        "deviceInfo": {"device": brand, "arch": code, "os": "Android 13"},
    }


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" if row else "\n" for row in rows)


@pytest.mark.parametrize(
    ("brand", "code", "name"),
    [
        ("samsung", "SM-S901U1", "Samsung Galaxy S22 5G"),
        ("google", "Pixel 8 Pro", "Google Pixel 8 Pro"),
        ("samsung", "SM-S901B", "samsung SM-S901B"),
    ],
)
def test_a_known_phone_gets_the_name_that_the_device_farm_uses(tmp_path, brand, code, name):
    reading = load(tmp_path, {"a.json": [app(brand, code)]})
    assert cells(reading, "device") == [(name,)]
    assert any("--set device" in words for words in reading.assumptions) == (name != f"{brand} {code}")


@pytest.mark.parametrize("device", ["Samsung Galaxy S22 5G", "Samsung Galaxy S22 5G (private)"])
def test_a_phones_own_file_beside_its_records_counts_once(tmp_path, device):
    files = {"app.json": [app("samsung", "SM-S901U1")], "v3.json": [v3(runner=(device, "Android 13"))]}
    assert cells(load(tmp_path, files), "device", "value") == [(device, 3.0)]


@pytest.mark.parametrize(
    "files",
    [{"RUN.JSON": {"commit": "c"}}, {"a.zip": zipped({"Run.json": {"commit": "c"}, "b.csv": ONE_MODEL})}],
)
def test_run_json_is_found_in_any_letter_case(tmp_path, files):
    assert ("c",) in cells(load(tmp_path, {PERFORMANCE: ONE_MODEL} | files), "commit")


@pytest.mark.parametrize(
    "files", [{"a.json": [v3(workflow_id=1001.0)]}, {PERFORMANCE: ONE_MODEL, "run.json": {"run_id": 1001.0}}]
)
def test_a_run_id_written_with_a_point_is_the_same_run(tmp_path, files):
    assert cells(load(tmp_path, files), "run_id") == [("1001",)]


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": [v3(model={"name": "cafe\u0301\u00a0net"})]},
        {"a.csv": "commit,model,metric,value\nc,cafe\u0301\u00a0net,x,1\n"},
        {"a.jsonl": json_lines(ROW | {"model": " cafe\u0301\u00a0net "})},
        {PERFORMANCE: ONE_MODEL.replace("resnet50", "cafe\u0301\u00a0net")},
    ],
)
def test_names_that_look_the_same_are_the_same(tmp_path, files):
    assert cells(load(tmp_path, files), "model") == [("caf\u00e9 net",)]


def test_an_infinite_speedup_is_a_bad_line_and_no_failure(tmp_path):
    reading = load(tmp_path, {PERFORMANCE: ONE_MODEL + "cuda,b,8,inf\n"})
    assert (cells(reading, "status"), skipped(reading)) == (
        [("ok",)],
        [(3, "the speedup is empty or not finite")],
    )


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    [(_, reason)] = skipped(load(tmp_path, {PERFORMANCE: ONE_MODEL.replace("res", "rés").encode(encoding)}))
    assert "save the file as UTF-8" in reason


@pytest.mark.parametrize("second", [{"value": 2.5}, {"value": "2.5"}, {"value": 2.5, "suite": ""}])
def test_json_lines_read_the_same_whether_or_not_they_are_regular(tmp_path, second):
    reading = load(tmp_path, {"a.jsonl": json_lines(ROW, ROW | {"model": "b"} | second)})
    assert cells(reading, "commit", "model", "value") == [("2023-04-13", "a", 1), ("2023-04-13", "b", 2.5)]


@pytest.mark.parametrize("gap", [[], [None]])
def test_a_bad_json_line_is_named_by_its_number(tmp_path, gap):
    reading = load(tmp_path, {"a.jsonl": json_lines(ROW, *gap, ROW | {"model": ""})})
    assert skipped(reading) == [(2 + len(gap), "the model is empty")]


def test_an_empty_first_chunk_does_not_garble_a_csv(tmp_path):
    rows, empty = load(tmp_path, {PERFORMANCE: ONE_MODEL}).rows, table.SCHEMA.empty_table()
    assert write_table(pa.concat_tables([empty, rows]), "csv") == write_table(rows, "csv")
    assert write_table(empty, "csv").decode() == ",".join(table.COLUMNS) + "\n"
