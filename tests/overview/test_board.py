import numpy as np
import pytest

from benchlens.history import EVERYTHING
from benchlens.overview import Board
from benchlens.stats.lines import lines
from benchlens.workspace import open_context
from helpers import add_night, add_series, phone


def board_of(tmp_path):
    context = open_context(tmp_path / "store")
    snapshot = context.snapshot()
    return Board(snapshot, snapshot.projects()[0], EVERYTHING, context.convention())


def test_a_model_dropping_out_does_not_move_a_fixed_trend(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [1] * 20, "b": [4] * 19 + ["failed"]}, "speedup")
    board = board_of(tmp_path)
    fixed, plain = (
        board.trend_lines(board.metrics[1], fixed_models=flag, complete_only=False)["value"].tolist()
        for flag in (True, False)
    )
    assert fixed == pytest.approx([2] * 20)
    assert plain == pytest.approx([2] * 19 + [1])


def test_a_lost_shard_is_marked_and_one_switch_leaves_it_out(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [1] * 9, "b": [4] * 4 + [None] + [4] * 4}, "speedup")
    board = board_of(tmp_path)
    marked, complete = (
        board.trend_lines(board.metrics[1], fixed_models=False, complete_only=flag) for flag in (False, True)
    )
    assert marked.loc[marked["incomplete"], "commit"].tolist() == ["c4"]
    assert "c4" not in set(complete["commit"])
    assert complete["segment"].nunique() == 2


def test_a_fix_does_not_hide_a_new_failure(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [1, "failed"], "b": ["failed", 1]})
    cell = board_of(tmp_path).matrix().cells.set_index("metric").loc["pass_rate"]
    assert (cell["value"], cell["broke"], cell["fixed"]) == (0.5, 1, 1)


def test_the_matrix_agrees_with_the_comparison(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [10, 10.1, 9.9] * 4 + [14], "b": [5] * 13})
    cell = board_of(tmp_path).matrix().cells.set_index("metric").loc["abs_latency"]
    compared = bench.compare("c11", "c12").summary.set_index("metric").loc["abs_latency"]
    assert (cell["change"], cell["verdict"]) == (compared["change"], "regressed")


def test_thinning_keeps_both_sides_of_a_step_and_of_a_gap():
    values = 1 + np.random.default_rng(0).normal(0, 0.002, (1, 365))
    values[0, 200:] *= 1.1
    values[0, 100:103] = np.nan
    points = lines(values)
    assert len(points) < 120
    assert {99, 103, 199, 200} <= set(points["column"])
    assert points["segment"].nunique() == 2


def test_a_weekly_line_is_whole():
    values = np.full((1, 50), np.nan)
    values[0, ::7] = 1
    assert lines(values)["segment"].nunique() == 1


def test_a_summary_takes_the_value_that_the_judge_takes(bench, tmp_path):
    runs = [("c0", "r0", [10]), ("c1", "r1", [9, 11, 50]), ("c1", "r2", [12]), ("c1", "r3", [40])]
    for number, (commit, run_id, samples) in enumerate(runs):
        files = {"phones.json": phone("mv3", **{"avg_inference_latency(ms)": samples})}
        add_night(bench, tmp_path, number, files, commit=commit, run_id=run_id)
    means = bench.summary(metric="avg_inference_latency")["value"].tolist()
    assert means == pytest.approx([10, 12])
    assert bench.compare("c0", "c1").rows.dropna(subset="head")["head"].tolist() == pytest.approx([12])
