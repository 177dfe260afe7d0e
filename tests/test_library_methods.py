"""The library answers what the commands do."""

import json

import pandas as pd
import pytest

from benchlens import BenchlensError
from command_kit import only, run
from helpers import PERFORMANCE, add_night, day, performance_csv


@pytest.fixture
def broken(bench, tmp_path):
    """Model a fails on the second of three nights only, and b from the third."""
    for number, (a, b) in enumerate([(1, 1), (0, 1), (1, 0)]):
        add_night(bench, tmp_path, number, {PERFORMANCE: performance_csv(a=a, b=b, c=1)})
    return bench


@pytest.fixture
def served(bench, tmp_path):
    """Latency with and without compiling, at two request rates. Compiled at rate 16, it doubles."""
    rows = [
        {"commit": f"c{number}", "run_time": day(number), "model": "llm", "metric": "latency"}
        | {"params": json.dumps({"use_compile": compiled, "rate": rate})}
        | {"value": (5 if compiled else 20) * (2 if number and compiled and rate == 16 else 1)}
        for number in range(2)
        for compiled in (True, False)
        for rate in (1, 16)
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "served.csv", index=False)
    bench.ingest(tmp_path / "served.csv")
    return bench


def test_alerts_have_the_keys_and_order_of_the_command(broken, tmp_path):
    printed = run("alerts", "--all", "--format", "json", "--store", tmp_path / "store").json
    frame = broken.alerts(all=True)
    assert set(frame.columns) == set(printed[0])
    assert frame["id"].tolist() == [alert["id"] for alert in printed]
    assert broken.alerts()["models"].tolist() == [["b"]]
    assert list(broken.alerts(model="c").columns) == list(frame.columns)


@pytest.mark.parametrize(
    ("question", "column", "value", "message"),
    [
        ("alerts", "branch", "fix", "Alerts watch the main branch"),
        ("alerts", "commit", "c1", "Alerts watch the main branch"),
        ("summary", "commit", "c9", "No commit, run, branch or path is called 'c9'"),
    ],
)
def test_the_library_refuses_what_the_command_does(broken, tmp_path, question, column, value, message):
    with pytest.raises(BenchlensError, match=message) as refusal:
        getattr(broken, question)(**{column: value})
    printed = run(question, f"--{column}", value, "--store", tmp_path / "store")
    assert (printed.code, printed.err) == (2, f"Error: {refusal.value}\n")


def test_failures_are_those_of_one_commit(broken):
    row = only(broken.failures())
    assert (row["commit"], row["model"], row["stage"]) == ("c2", "b", "performance")
    assert row["command"].endswith("--only b")
    assert only(broken.failures("c1"))["model"] == "a"
    assert broken.failures("c0").empty
    with pytest.raises(BenchlensError, match="'c9'"):
        broken.failures("c9")


def test_runs_come_newest_first(broken):
    assert broken.runs()[["commit", "failed"]].to_numpy().tolist() == [["c2", 1], ["c1", 1], ["c0", 0]]
    assert only(broken.runs(commit="latest"))["commit"] == "c2"


def test_a_period_longer_than_the_history_cannot_be_judged(broken):
    assert (broken.period().verdict, broken.period(days=1).verdict) == ("cannot_judge", "worse")
    with pytest.raises(BenchlensError, match="one day or more"):
        broken.period(days=0)


def test_any_reading_method_filters_on_single_keys_of_params(served):
    assert served.results(params={"use_compile": True})["value"].max() == 10
    assert len(served.results(params={"use_compile": "true", "rate": "16"})) == 2
    assert served.results(params={"batch": 1}).empty
    assert served.summary(params={"rate": 1})["params"].nunique() == 2
    assert served.compare("c0", "c1", params={"rate": 16}).verdict == "regressed"
    assert served.compare("c0", "c1", params={"rate": 1}).verdict == "clean"
    assert served.alerts(params={"use_compile": False}).empty
    sides = [{"params": {"use_compile": compiled, "rate": 1}} for compiled in (False, True)]
    assert only(served.diff(*sides).rows)["reason"] == "4.0× faster"
