import gzip
import os
from datetime import UTC, date, datetime

import pytest
from reader_kit import (
    ONE_MODEL,
    PERFORMANCE,
    cells,
    load,
    outcomes,
    read_path,
    skipped,
    tarred,
    v3,
    write,
    zipped,
)

from benchlens.errors import BenchlensError
from benchlens.readers import Options, RunFacts, limits, read, scan

NIGHT = "day_103_13_04_23_performance_amp_153"
RESULTS = {PERFORMANCE: ONE_MODEL}
PLAN = {"include": [{"model": "mv3", "config": "qnn_q8", "device_name": "samsung_galaxy_s22"}]}


@pytest.mark.parametrize(
    "time", ["2024-01-02", "2024-01-02T01:00+01:00", 1704153600, date(2024, 1, 2), datetime(2024, 1, 2)]
)
def test_run_facts_take_the_usual_spellings(time):
    facts = RunFacts(time=time, run_id=7, branch="refs/heads/dev", trigger="workflow_dispatch")
    assert (facts.time, facts.run_id, facts.branch, facts.trigger) == (
        datetime(2024, 1, 2, tzinfo=UTC),
        "7",
        "dev",
        "on_demand",
    )


@pytest.mark.parametrize(
    ("files", "runs"),
    [
        ({f"{NIGHT}/shard/{PERFORMANCE}": ONE_MODEL}, {("2023-04-13", NIGHT, 1)}),
        ({f"{NIGHT}.zip": zipped(RESULTS)}, {("2023-04-13", NIGHT, 1)}),
        ({"9001/2/artifact/s.zip": zipped(RESULTS)}, {("9001", "9001", 2)}),
        (
            {"r/run.json": {"commit": "c"}, "r/1.zip": zipped(RESULTS), "r/2.zip": zipped(RESULTS)},
            {("c", "r", 1)},
        ),
        (
            {
                "all.zip": zipped(
                    {f"{NIGHT}/a.csv": ONE_MODEL, "r.zip": zipped({**RESULTS, "run.json": {"commit": "c"}})}
                )
            },
            {("2023-04-13", NIGHT, 1), ("c", "r", 1)},
        ),
        ({"2024/12/a.csv": ONE_MODEL, "b/a.csv": ONE_MODEL}, {("top", "top", 1)}),
        (
            {"a.json": [v3(head_sha="a", workflow_id=1), v3(head_sha="b", workflow_id="2", run_attempt=3)]},
            {("a", "1", 1), ("b", "2", 3)},
        ),
    ],
)
def test_a_file_belongs_to_the_nearest_run_above_it(tmp_path, files, runs):
    assert set(cells(load(tmp_path / "top", files), "commit", "run_id", "attempt")) == runs


def test_options_come_before_run_json_and_that_before_records(tmp_path):
    files = {
        "run.json": {"commit": "json", "branch": "json"},
        "a.json": v3(head_sha="x", head_branch="x", workflow_id=5),
    }
    assert cells(load(tmp_path, files, commit="option"), "commit", "branch", "run_id") == [
        ("option", "json", "5")
    ]


def test_a_named_file_still_belongs_to_its_run(tmp_path):
    write(
        tmp_path,
        {"run.json": {"commit": "c", "colour": "red"}, "shard/s.zip": zipped({"../x/a.csv": ONE_MODEL})},
    )
    reading = read_path(tmp_path / "shard/s.zip")
    assert cells(reading, "commit", "source") == [("c", "s.zip/x/a.csv")]
    assert "'colour'" in reading.assumptions[0]


def test_each_folder_can_be_a_run(tmp_path):
    reading = load(tmp_path, {"a/x/r.csv": ONE_MODEL, "b.zip": zipped(RESULTS)}, each_folder=True)
    assert sorted(cells(reading, "commit")) == [("a",), ("b",)]


@pytest.mark.parametrize("content", ["{", "[]", '{"time": "01/02/2024"}'])
def test_a_broken_run_json_skips_its_run_only(tmp_path, content):
    reading = load(tmp_path, {"bad/run.json": content, "bad/a.csv": ONE_MODEL, "a.csv": ONE_MODEL})
    assert outcomes(reading) == {"a.csv": "read", "bad/a.csv": "skipped", "bad/run.json": "skipped"}
    assert "bad/run.json cannot be used" in skipped(reading)[0][1]


def test_a_run_without_a_time_takes_its_newest_files(tmp_path):
    write(tmp_path, {**RESULTS, "job.log": "text"})
    os.utime(tmp_path / PERFORMANCE, (1e9, 1e9))
    os.utime(tmp_path / "job.log", (1704153600, 1704153600))
    reading = read_path(tmp_path)
    assert (cells(reading, "run_time"), reading.time_assumed) == ([(datetime(2024, 1, 2, tzinfo=UTC),)], True)


def test_plans_and_logs_adopt_the_run_beside_them(tmp_path):
    records = [
        v3(metric, head_sha="c", workflow_id=1, timestamp=time)
        for metric, time in [("a", 1704153660), ("b", 1704153600)]
    ]
    reading = load(
        tmp_path,
        {"v3/a.json": records, "plan.json": PLAN, "123456": "text", "x.log.gz": gzip.compress(b"text")},
    )
    run = ("executorch", "c", "1", datetime(2024, 1, 2, tzinfo=UTC))
    columns = ("project", "commit", "run_id", "run_time")
    assert cells(reading, *columns) == [run] * 3
    assert [(log.load(), *map(log.run.get, columns)) for log in reading.logs] == [(b"text", *run)] * 2


def test_a_late_plan_finds_the_run_of_its_platform(tmp_path):
    ios = v3(runner=("Apple iPhone 15", "iOS 18.0"), head_sha="d", workflow_id=2)
    write(tmp_path, {"plan.json": PLAN, "v3/a.json": [v3(head_sha="c", workflow_id=1), ios]})
    [location] = scan(tmp_path, Options())
    assert cells(
        read(location.without({part.fingerprint for part in location.parts[1:]}), Options()),
        "status",
        "commit",
    ) == [("planned", "c")]


def test_a_fingerprint_changes_with_its_files_run_json_or_options(tmp_path):
    def fingerprint(**series):
        return scan(tmp_path, Options(series=series))[0].parts[-1].fingerprint

    write(tmp_path, {"run.json": {"commit": "a"}, "shard/a.csv": ONE_MODEL})
    seen = [fingerprint(), fingerprint(), fingerprint(backend="x")]
    for change in ({"run.json": {"commit": "b"}}, {"shard/a.csv": ONE_MODEL * 2}):
        write(tmp_path, change)
        seen.append(fingerprint())
    assert (seen[0], len(set(seen))) == (seen[1], 4)


def test_the_store_hidden_folders_and_loops_are_passed_over(tmp_path):
    write(tmp_path, {"a.csv": ONE_MODEL, ".git/a.csv": ONE_MODEL, "store/a.csv": ONE_MODEL})
    (tmp_path / "loop").symlink_to(tmp_path)
    [location] = scan(tmp_path, Options(), exclude=tmp_path / "store")
    assert [len(part.entries) for part in location.parts] == [1]


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(BenchlensError, match="No such file"):
        scan(tmp_path / "absent", Options())


@pytest.mark.parametrize(
    ("limit", "value", "name", "content"),
    [
        ("MAX_FILE_BYTES", 100, "a.csv", ONE_MODEL * 9),
        ("MAX_FILE_BYTES", 100, "a.json", gzip.compress(b" " * 999, mtime=0)),
        ("MAX_LOG_BYTES", 100, "a.log", "x" * 101),
        ("MAX_UNPACKED_BYTES", 500, "a.zip", zipped({"a.csv": "x" * 999})),
        ("MAX_ARCHIVE_ENTRIES", 2, "a.zip", zipped({"b.zip": zipped({"a.csv": "", "b.csv": ""})})),
        (
            "MAX_UNPACKED_BYTES",
            900,
            "a.zip",
            zipped({f"{n}.log.gz": gzip.compress(b"x" * 500) for n in "12"}),
        ),
        ("MAX_UNPACKED_BYTES", 500, "a.tgz", tarred({"a.csv": "x" * 999})),
        ("MAX_TABLE_BYTES", 2000, "a.csv", "model,metric,value\n" + "m,x,1\n" * 20),
        ("MAX_TABLE_BYTES", 2000, "a.json", [v3()] * 20),
        ("MAX_NESTING", 1, "a.zip", zipped({"b.zip": zipped(RESULTS)})),
    ],
    ids=["file", "gzip", "log", "unpacked", "entries", "logs", "tar", "rows", "records", "nesting"],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, name, content):
    monkeypatch.setattr(limits, limit, value)
    reading = load(tmp_path, {name: content, "fine.csv": ONE_MODEL})
    [(_, reason)] = skipped(reading)
    assert "the limit of" in reason
    assert reading.rows.num_rows == 1


def test_a_machine_with_more_memory_can_raise_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 2000)
    monkeypatch.setenv("BENCHLENS_LIMIT_FACTOR", "2")
    rows = "".join(f"m{number},x,1\n" for number in range(20))
    assert len(load(tmp_path, {"a.csv": f"model,metric,value\n{rows}"}).rows) == 20
