"""The fastest backend, dtype or device of each model."""

import json

import pandas as pd
import pytest

from benchlens import BenchlensError
from command_kit import only, run
from helpers import PERFORMANCE, add_night, add_series, performance_csv, phone

WEEK = [100, 101, 99, 100, 101, 99, 100]


def backends(bench, tmp_path, **latencies):
    for name, own in latencies.items():
        add_series(bench, tmp_path, own if isinstance(own, dict) else {"a": own}, backend=name)


def winners(rows):
    return set(rows.query("best")["backend"])


def test_one_odd_night_picks_another_winner_than_the_week(bench, tmp_path):
    backends(bench, tmp_path, quick=[*WEEK[:6], 150], slow=[one + 10 for one in WEEK])
    assert (winners(bench.best()), winners(bench.best(at="c0..c6"))) == ({"slow"}, {"quick"})
    assert winners(bench.best(at="c5")) == {"quick"}
    assert only(bench.best(at="c0..c6"), backend="slow")["slower"] == pytest.approx(0.1)


@pytest.mark.parametrize("at", ["latest", "c0..c6"])
def test_what_cannot_be_told_from_the_fastest_is_tied_as_in_diff(bench, tmp_path, at):
    backends(bench, tmp_path, one=WEEK, near=[one + 1 for one in WEEK], far=[one + 20 for one in WEEK])
    assert winners(bench.best(at=at)) == {"one", "near"}
    for other, verdict in ("near", "unchanged"), ("far", "regressed"):
        assert only(bench.diff({"backend": "one"}, {"backend": other}, at=at).rows)["verdict"] == verdict


def test_an_outage_does_not_tie_the_fastest_with_everything(bench, tmp_path):
    backends(bench, tmp_path, quick=[3000] * 3 + WEEK[:4], slow=[one + 20 for one in WEEK])
    assert winners(bench.best(at="c0..c6")) == {"quick"}


@pytest.mark.parametrize(
    ("end", "winner"), [([50, "failed"], "quick"), (["failed"] * 2, "slow"), ([None] * 2, "slow")]
)
def test_what_no_longer_passes_does_not_win(bench, tmp_path, end, winner):
    backends(bench, tmp_path, quick={"a": [50] * 5 + end, "b": WEEK}, slow=WEEK)
    rows = bench.best(at="c0..c6", model="a")
    assert (winners(rows), len(rows)) == ({winner}, 2)


def test_break_even_is_compile_time_over_the_time_saved_on_each_call(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(gains=2, loses=0.8)})
    rows = bench.best()
    assert only(rows, model="gains")["break_even"] == 600  # 30 s, and 50 ms a call
    assert pd.isna(only(rows, model="loses")["break_even"])


def test_devices_compete_across_platforms_and_by_rate_where_there_is_no_time(bench, tmp_path):
    records = [
        *phone("mv3", avg_inference_latency=30.0),
        *phone("mv3", "Apple iPhone 15", "iOS 18.0", avg_inference_latency=10.0),
        *phone("llama", token_per_sec=50.0),
        *phone("llama", "Apple iPhone 15", "iOS 18.0", token_per_sec=25.0),
    ]
    add_night(bench, tmp_path, 0, {"results.json": records})
    rows = bench.best("device").query("best")
    assert rows[["model", "platform", "latency"]].to_numpy().tolist() == [
        ["llama", "android", 20],
        ["mv3", "ios", 10],
    ]


def test_times_of_different_batch_sizes_do_not_compete(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [10]}, backend="small", batch_size=1)
    add_series(bench, tmp_path, {"a": [40]}, backend="large", batch_size=8)
    assert winners(bench.best()) == {"small", "large"}
    assert "nothing to choose" in run("best", "--store", tmp_path / "store").out


def test_the_command_says_what_choosing_gains_over_one_backend_for_all(bench, tmp_path):
    backends(
        bench,
        tmp_path,
        usual={"a": [10], "b": [10], "c": [80], "d": ["failed"]},
        other={"a": [20], "b": [20], "c": [10], "d": ["failed"]},
    )
    out = run("best", "--store", tmp_path / "store").out
    assert out.startswith("usual is the fastest, or tied, in 2 of 3 cases.")
    assert "takes 50.0% less time than usual for all" in out
    assert "usual, 8.00× slower" in out
    assert "None passes" in out
    assert len(json.loads(run("best", "--store", tmp_path / "store", "--format", "json").out)) == 8


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "model"}, "Choose from: backend"),
        ({"at": "nope"}, "No commit, run, branch or path is called 'nope'"),
        ({"backend": "onr"}, "Did you mean one"),
        ({"metric": "speedup"}, "No model has a latency"),
    ],
)
def test_a_wrong_question_is_refused_with_its_cause(bench, tmp_path, options, words):
    backends(bench, tmp_path, one=WEEK)
    with pytest.raises(BenchlensError, match=words):
        bench.best(**options)
