from datetime import UTC, datetime

import pandas as pd
import pytest
from reader_kit import PERFORMANCE, cells, load, skipped, values

from benchlens.export import spreadsheet_csv

HEADER = "commit,model,metric,value"


def test_four_columns_are_enough_and_commits_keep_their_order(tmp_path):
    reading = load(
        tmp_path, {"a.csv": f"{HEADER}\nz,NA,latency(ms),1.5\n007,NA,latency(ms),2\na,NA,latency(ms),\n"}
    )
    assert cells(reading, "project", "commit", "run_id", "model", "metric", "unit", "value", "status") == [
        ("benchmarks", "z", "z", "NA", "latency", "ms", 1.5, "ok"),
        ("benchmarks", "007", "007", "NA", "latency", "ms", 2, "ok"),
    ]
    first, second = cells(reading, "run_time")
    assert first < second


def test_each_time_of_a_commit_is_a_run(tmp_path):
    reading = load(tmp_path, {"a.csv": f"{HEADER},date\nc,m,x,1,2024-01-02\nc,m,x,2,2024-01-01\n"})
    assert cells(reading, "run_id", "value") == [("c@2024-01-02T00:00:00+00:00", 1), ("c", 2)]


def test_rows_that_differ_only_in_an_unknown_column_are_all_kept(tmp_path):
    reading = load(tmp_path, {"a.csv": f"{HEADER},threads\nc,m,x,1,1\nc,m,x,2,8\nc,other,x,3,8\n"})
    assert cells(reading, "params", "value") == [('{"threads":"1"}', 1), ('{"threads":"8"}', 2), ("", 3)]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffCommit;Model;Metric;Value\r\nc;m;x;1.234,5\r\n",
        "Weekly numbers\n\n commit , model , metric , value \n,,,\n c , m , x , 1234.5 \n",
        'value,metric,model,commit,\n"1,234.5",x,m,c,\n',
        "commit\tmodel\tmetric\tvalue\nc\tm\tx\t1 234,5\n".encode("utf-8-sig"),
    ],
)
def test_a_spreadsheet_changes_nothing(tmp_path, content):
    reading = load(tmp_path, {"a.csv": content})
    assert (cells(reading, "commit", "model", "metric", "value"), skipped(reading)) == (
        [("c", "m", "x", 1234.5)],
        [],
    )


def test_an_inductor_file_survives_a_spreadsheet(tmp_path):
    text = "Results;;;;\r\nDev;Name;Batch Size;Speedup;Abs Latency\r\ncuda;m;1.024;1,5;1.000,25\r\n;;;;\r\n"
    reading = load(tmp_path, {PERFORMANCE: text})
    assert cells(reading, "batch_size", "value")[:2] == [(1024, 1.5), (1024, 1000.25)]


@pytest.mark.parametrize(
    "day",
    [
        "15/01/2024",
        "1/15/24",
        "15.01.2024",
        "Jan 15, 2024",
        "2024/01/15",
        "20240115",
        "45306",
        "1705276800000",
    ],
)
def test_dates_may_be_spelled_in_many_ways(tmp_path, day):
    reading = load(tmp_path, {"a.csv": f'{HEADER},date\nc,m,x,1,"{day}"\n'})
    assert cells(reading, "run_time") == [(datetime(2024, 1, 15, tzinfo=UTC),)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('c,m,x,"1,234",2024-01-01', "'1,234' can mean 1234 or 1.2340"),
        ("c,m,x,1,01/02/2024", "'01/02/2024' does not say which part is the day"),
        ("c,m,x,1,March", "'March' is not a time"),
        ("c,m,x,fast,2024-01-01", "'fast' is not a number"),
        ("c,m,x,1,5,2024-01-01", "6 fields"),
        ("1.23E+07,m,x,1,2024-01-01", "format the column as text"),
        (",m,x,1,2024-01-01", "commit is empty"),
    ],
)
def test_a_doubtful_line_is_named_with_its_value(tmp_path, line, cause):
    reading = load(tmp_path, {"a.csv": f"{HEADER},date\nc,m,fine,7,2024-01-01\n\n{line}\n"})
    [(number, reason)] = skipped(reading)
    assert (number, values(reading)) == (4, {"fine": 7})
    assert cause in reason


def test_the_rest_of_a_file_settles_a_doubtful_spelling(tmp_path):
    reading = load(
        tmp_path, {"a.csv": "commit;model;metric;value;date\na;m;x;1,234;01/02/2024\nb;m;x;0,5;13/02/2024\n"}
    )
    assert cells(reading, "value", "run_time")[0] == (1.234, datetime(2024, 2, 1, tzinfo=UTC))


def test_a_batch_size_with_a_thousands_mark_is_whole(tmp_path):
    reading = load(tmp_path, {"a.csv": f'{HEADER},batch_size\nc,m,x,1,"1,024"\nc,n,x,1,32.0\n'})
    assert cells(reading, "batch_size") == [(1024,), (32,)]


def test_json_lines_may_give_unix_seconds_as_floats(tmp_path):
    record = {"commit": "c", "model": "m", "metric": "x", "value": 1, "time": 1704153600.0}
    assert cells(load(tmp_path, {"a.jsonl": record}), "run_time") == [(datetime(2024, 1, 2, tzinfo=UTC),)]


def test_text_stays_text_in_a_spreadsheet():
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "plain", None], "change": [-0.5, 1.0, 2.0, 3.0]})
    assert spreadsheet_csv(frame).split() == ["'=name,change", "'=1+1,-0.5", "'@x,1.0", "plain,2.0", ",3.0"]


@pytest.mark.parametrize(
    "columns",
    [
        "timestamp\n{}2024-01-15T10:00\n{}2024-01-15T10:05",
        "date,time\n{}2024-01-15,10:00\n{}2024-01-15,10:05",
    ],
)
@pytest.mark.parametrize(("second", "runs"), [("b", 1), ("a", 2)])
def test_rows_stamped_one_by_one_are_one_run_unless_they_repeat(tmp_path, columns, second, runs):
    text = "model,metric,value," + columns.format("a,x,1,", f"{second},x,2,") + "\n"
    assert len(set(cells(load(tmp_path, {"a.csv": text}), "commit", "run_id"))) == runs
