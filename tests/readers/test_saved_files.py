"""Files as people, phones and other programs save them."""

import bz2
import json
import lzma
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from reader_kit import ONE_MODEL, PERFORMANCE, cells, load, skipped, tarred, v3, zipped

from benchlens import table
from benchlens.export import write_table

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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (PERFORMANCE, ONE_MODEL.replace("resnet50", "rés–net")),
        ("a.txt", "commit\tmodel\tmetric\tvalue\r\nc\trés–net\tspeedup\t1,5\r\n"),
        ("a.json", json.dumps(v3("speedup", [1.5], model={"name": "rés–net"}), ensure_ascii=False)),
    ],
)
def test_text_from_excel_or_powershell_is_read(tmp_path, encoding, name, text):
    assert cells(load(tmp_path, {name: text.encode(encoding)}), "model", "value") == [("rés–net", 1.5)]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.tar", ""),
        ("a.tar.gz", "gz"),
        ("a.TGZ", "gz"),
        ("a.tar (1).gz", "gz"),
        ("a.tar.bz2", "bz2"),
        ("a.txz", "xz"),
    ],
)
def test_a_tar_is_read_like_a_zip(tmp_path, name, mode):
    files = {"./r/run.json": {"commit": "c"}, "./r/s.zip": zipped({PERFORMANCE: ONE_MODEL})}
    assert cells(load(tmp_path, {name: tarred(files, mode)}), "commit", "value") == [("c", 1.5)]


def test_many_tars_in_a_zip_are_all_read(tmp_path):
    tars = {f"{n}.tar.gz": tarred({"run.json": {"commit": f"c{n}"}, "a.csv": ONE_MODEL}) for n in range(6)}
    assert cells(load(tmp_path, {"all.zip": zipped(tars)}), "commit") == [(f"c{n}",) for n in range(6)]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_any_usual_compression_is_read(tmp_path, suffix, compress):
    files = {
        f"{PERFORMANCE}.{suffix}": compress(ONE_MODEL.encode()),
        f"b.tar.{suffix}": compress(tarred({PERFORMANCE: ONE_MODEL.replace("resnet50", "b")}, "")),
    }
    assert cells(load(tmp_path, files), "suite", "model") == [("torchbench", "resnet50"), ("torchbench", "b")]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.7z", b"7z", "archive that is not read"),
        ("artifact", zipped({"a.csv": ONE_MODEL}), "add .zip"),
        ("a.tar.gz", tarred({"a.csv": ONE_MODEL})[:-12], "damaged or incomplete"),
    ],
    ids=["7z", "nameless", "cut"],
)
def test_an_archive_that_is_not_read_is_named(tmp_path, name, content, words):
    [(_, reason)] = skipped(load(tmp_path, {name: content}))
    assert words in reason


@pytest.mark.parametrize(
    "ending", [" (1).csv", "(2).csv", " - Copy.csv", " copy 2.csv", ".csv.1", ".csv (1)"]
)
def test_a_second_download_keeps_its_config(tmp_path, ending):
    files = {PERFORMANCE.removesuffix(".csv") + ending: ONE_MODEL, "run (1).json": {"commit": "c"}}
    assert cells(load(tmp_path, files), "commit", "suite", "device") == [("c", "torchbench", "cuda")]


@pytest.mark.parametrize(
    "moment", ["2024-01-15,18:30:00", "15/01/2024,6:30 PM", "2024-01-15 00:00:00,19:30+01:00"]
)
def test_a_date_and_a_time_column_make_one_time(tmp_path, moment):
    reading = load(tmp_path, {"a.csv": f"commit,model,metric,value,Date,Time\nc,m,x,1,{moment}\n"})
    assert (cells(reading, "run_time"), reading.assumptions) == (
        [(datetime(2024, 1, 15, 18, 30, tzinfo=UTC),)],
        [],
    )


@pytest.mark.parametrize(
    ("event", "trigger"),
    [
        ("issue_comment", "on_demand"),
        ("pull_request_target", "pull_request"),
        ("workflow_run", ""),
        ("schedule", "scheduled"),
    ],
)
def test_any_github_event_is_a_trigger(tmp_path, event, trigger):
    assert cells(load(tmp_path, {PERFORMANCE: ONE_MODEL, "run.json": {"trigger": event}}), "trigger") == [
        (trigger,)
    ]


def test_githubs_log_archive_gives_each_job_once(tmp_path):
    files = {
        "0_build.txt": "x",
        "build/1_Set up.txt": "x",
        "build/system.txt": "x",
        "other/1_Run.txt": "x",
        "e.log": "",
    }
    reading = load(tmp_path, {"logs.zip": zipped(files)})
    assert ([log.name for log in reading.logs], skipped(reading)) == (
        ["logs.zip/0_build.txt", "logs.zip/other/1_Run.txt"],
        [],
    )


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
