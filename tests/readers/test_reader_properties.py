import math
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_kit import ONE_MODEL, PERFORMANCE, as_bytes, load, skipped, tarred, v3, zipped

from benchlens import table
from benchlens.export import write_table

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)

odd_names = st.sampled_from(
    ["NA", "007", "1e5", " lead", "trail ", "=1+1", "'=x", "'a", "-", "\tx", 'a"b', "a\r\nb", "x(ms)"]
)
names = odd_names | st.text(min_size=1, max_size=5)
floats = st.floats(allow_nan=False, allow_infinity=False)
times = st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1)).map(lambda time: time.replace(tzinfo=UTC))
runs = st.fixed_dictionaries(
    {
        **dict.fromkeys(["project", "run_id", "commit", "branch"], names),
        "attempt": st.integers(1, 9),
        "commit_time": st.none() | times,
        "run_time": times,
        "trigger": st.sampled_from(["", "scheduled", "on_demand"]),
    }
)
results = st.fixed_dictionaries(
    {
        **dict.fromkeys([*table.DIMENSIONS, "unit", "detail"], st.just("") | names),
        **dict.fromkeys(["model", "metric", "source"], names),
        "value": st.none() | floats,
        "samples": st.none() | st.lists(floats, min_size=2, max_size=3),
        "status": st.sampled_from(table.STATUSES),
        "stage": st.sampled_from(["", *table.STAGES]),
        "batch_size": st.none() | st.integers(1, 4096),
    }
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | names | st.just("\ud800"),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "args", "extra_info", "benchmark_values"]), inner)
    ),
    max_leaves=6,
)
SAMPLES = {
    PERFORMANCE: "dev,name,batch_size,speedup,abs_latency\ncuda,a,8,1.5,2.5\ncuda,b,0,0.0000\n",
    "headerless.csv": "\ncuda,b,0,0.0000\ncuda,a,8,1.5,2.5,30.0,0.9\n",
    "long.csv": "commit;model;metric;value;date;samples\nc;m;x;1,5;13/01/2024;[1, 2]\nd;m;x;2;2024-01-14;\n",
    "long.jsonl": {"commit": "c", "model": "m", "metric": "x", "value": 1.5},
    "v3.json": [v3(head_sha="c", timestamp=1704153600), v3("load_status", [20])],
    "run.log": 'PyTorchObserver {"inference_start_ms":1,"inference_end_ms":9}\n',
    "a.zip": zipped({"a.csv": ONE_MODEL, "run.json": {"commit": "c"}}),
    "a.tar": tarred({"a.csv": ONE_MODEL}, "")[:2048],
    "a.parquet": write_table(table.SCHEMA.empty_table(), "parquet"),
}


def read_alone(name, content):
    with tempfile.TemporaryDirectory() as folder:
        return load(Path(folder), {name: content})


def assert_sound(reading):
    assert reading.files
    assert reading.rows.schema == table.SCHEMA
    for row in reading.rows.to_pylist():
        assert all(row[column] for column in [*table.RUN_KEY, "run_time", "model", "status"])
        assert row["value"] is None or math.isfinite(row["value"])


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
@settings(SEEDED, max_examples=30)
@given(runs, st.lists(results, min_size=1, max_size=3, unique_by=lambda result: result["model"]))
def test_an_export_reads_back_exactly(format, run, results):
    rows = pa.Table.from_pylist([run | result for result in results], table.SCHEMA)
    reading = read_alone(f"export.{format}", write_table(rows, format))
    assert (skipped(reading), reading.rows.to_pylist()) == ([], rows.to_pylist())


@pytest.mark.parametrize("name", SAMPLES)
@SEEDED
@given(
    st.floats(0, 1),
    st.integers(0, 12),
    st.binary(max_size=4) | st.text('",;\n\r[]{}-e9. ', max_size=4).map(str.encode),
)
def test_damaged_files_never_crash_a_reader(name, place, removed, added):
    data = as_bytes(SAMPLES[name])
    at = int(place * len(data))
    assert_sound(read_alone(name, data[:at] + added + data[at + removed :]))


@SEEDED
@given(
    st.sampled_from(["ExecuTorch", "TorchInductor", "Helion", "other"]),
    st.dictionaries(
        st.sampled_from(
            [*v3(), "head_sha", "timestamp", "run_attempt", "actual", "value", "include", "benchmarkModel"]
        ),
        json_values,
        max_size=3,
    ),
)
def test_records_of_any_type_never_crash_a_reader(producer, changes):
    assert_sound(read_alone("a.json", [v3("speedup", benchmark={"name": producer}) | changes]))
