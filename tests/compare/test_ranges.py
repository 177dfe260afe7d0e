"""A range of commits as a side: the level that it holds, its last run, and what vanished from it."""

import math
import random

import pytest

from benchlens import BenchlensError
from benchlens.verdict_types import Tone
from command_kit import only, run
from helpers import PERFORMANCE, add_night, add_series, day, performance_csv

WEEK = [100, 101, 99, 100, 101, 99, 100]
BASE, HEAD = "c7..c13", "c14..c20"


def weeks(bench, tmp_path, **heads):
    """Give each model two quiet weeks, and then its own third. The model `steady` never moves."""
    add_series(bench, tmp_path, {"steady": WEEK * 3} | {name: WEEK * 2 + own for name, own in heads.items()})
    return bench.compare(BASE, HEAD)


@pytest.mark.parametrize(
    ("head", "gate", "level", "reason"),
    [
        (WEEK, "clean", 100, "within_noise"),
        ([106, 107, 105, 106, 107, 105, 106], "regressed", 106, "beyond_noise"),
        ([100, 101, 99, 100, 120, 121, 119], "regressed", 120, "beyond_noise"),  # the median is 101
        ([100, 101, 99, 100, 120, 150, 200], "regressed", 150, "beyond_noise"),
        ([100, 101, 99, 100, 100, 120, 121], "cannot_judge", 100, "unconfirmed"),
        ([100, 101, 99, 100, 101, 99, 170], "cannot_judge", 100, "unconfirmed"),
        ([100, 300, 99, 100, 101, 99, 100], "clean", 100, "within_noise"),
        ([300, 300, 300, 300, 101, 99, 100], "clean", 100, "within_noise"),  # an outage that is over
        ([120, 120, 120, 100, 101, 99, 170], "cannot_judge", 100, "unconfirmed"),  # and a spike after one
        ([80, 81, 79, 80, 100, 101, 99], "clean", 100, "within_noise"),  # a gain that was lost again
        ([100, 101, 99, 100, 80, 81, 79], "clean", 80, "beyond_noise"),
    ],
)
def test_a_range_stands_for_the_level_that_it_ends_at(bench, tmp_path, head, gate, level, reason):
    comparison = weeks(bench, tmp_path, a=head)
    row = only(comparison.rows, model="a")
    assert (comparison.verdict, row["head"], row["reason_code"]) == (gate, level, reason)
    assert row["low"] <= row["change"] <= row["high"]
    period = bench.period(until=day(20))
    assert (period.verdict == "worse", period.tone == Tone.GOOD) == (gate == "regressed", gate == "clean")


def test_each_run_is_a_measurement_and_a_bad_last_one_is_said(bench, tmp_path):
    comparison = weeks(bench, tmp_path, a=[*WEEK[:6], 170])
    row = only(comparison.rows, model="a")
    assert (row["base_runs"], row["head_runs"]) == (7, 7)
    assert row["reason"] == "Its last run is 70% worse; unconfirmed"
    assert "1 got worse in the last run (unconfirmed)" in comparison.headline
    assert "1 model got worse in the last run (unconfirmed)" in bench.period().headline


@pytest.mark.parametrize(
    ("base", "verdict"), [([100] * 3 + [3000] * 4, "worse"), ([3000] * 7, "cannot_judge")]
)
def test_an_outage_in_base_does_not_make_a_smaller_one_an_improvement(bench, tmp_path, base, verdict):
    add_series(bench, tmp_path, {"a": WEEK + base + [100, 101, 99, 100, 120, 121, 119]})
    assert bench.period().verdict == verdict


def test_a_step_late_in_base_is_still_a_regression(bench, tmp_path):
    add_series(bench, tmp_path, {"a": WEEK + [100] * 4 + [120] * 10})
    assert only(bench.compare(BASE, HEAD).rows, fails_gate=True)["change"] == pytest.approx(0.2)


def test_a_late_loss_of_a_whole_config_shows_though_no_model_does(bench, tmp_path):
    chance = random.Random(0)
    series = {
        f"m{number}": [100 * 1.04 ** (night >= 18) * math.exp(chance.gauss(0, 0.02)) for night in range(21)]
        for number in range(60)
    }
    add_series(bench, tmp_path, series)
    assert (bench.compare("c0..c6", BASE).verdict, bench.compare(BASE, HEAD).verdict) == (
        "clean",
        "regressed",
    )


def test_a_late_loss_is_not_blamed_on_eager(bench, tmp_path):
    for night in range(14):
        add_night(bench, tmp_path, night, {PERFORMANCE: performance_csv(a=2 if night < 11 else 1.6)})
    rows = bench.compare("c0..c6", BASE).rows
    assert set(rows.query("fails_gate")["metric"]) == {"speedup", "abs_latency"}


def test_a_wide_interval_names_the_model_and_asks_for_no_rerun(bench, tmp_path):
    add_series(bench, tmp_path, {"steady": WEEK * 3, "jumpy": [70, 130, 100, 80, 125, 90, 100] * 3})
    comparison = bench.compare(BASE, HEAD)
    assert (comparison.verdict, comparison.rerun) == ("clean", [])
    assert any("Too noisy" in note and "jumpy" in note for note in comparison.notes)


@pytest.mark.parametrize(
    ("head", "outcome", "gate"),
    [
        (WEEK[:5] + ["failed"] * 2, "new_failure", "regressed"),
        ([*WEEK[:6], "failed"], "new_failure", "cannot_judge"),
        (["failed"] * 4 + WEEK[:3], "compared", "clean"),
        (WEEK[:4] + [None] * 3, "not_run", "cannot_judge"),
        ([*WEEK[:6], None], "not_run", "cannot_judge"),
        ([None] * 3 + WEEK[:4], "compared", "clean"),
    ],
)
def test_a_failure_or_absence_counts_while_it_lasts(bench, tmp_path, head, outcome, gate):
    comparison = weeks(bench, tmp_path, a=head)
    assert (only(comparison.rows, model="a")["outcome"], comparison.verdict) == (outcome, gate)
    assert (bench.period(until=day(20)).tone == Tone.GOOD) == (gate == "clean")


@pytest.mark.parametrize(("nights", "gate"), [(1, "cannot_judge"), (2, "regressed")])
def test_a_scheduled_result_fails_the_gate_once_it_is_missed_twice(bench, tmp_path, nights, gate):
    for night in range(8):
        models = {"a": 2} | ({"b": 2} if night < 8 - nights else {})
        add_night(bench, tmp_path, night, {PERFORMANCE: performance_csv(**models)}, trigger="scheduled")
    comparison = bench.compare("c0..c3", "c4..c7")
    assert (only(comparison.rows, model="b")["outcome"], comparison.verdict) == ("missing", gate)


def test_a_config_that_stopped_is_missed_but_a_weekly_one_is_not(bench, tmp_path):
    add_series(bench, tmp_path, {"a": WEEK * 3}, suite="daily")
    add_series(bench, tmp_path, {"b": [100, *[None] * 6] * 3}, suite="weekly")
    assert bench.compare(BASE, HEAD).verdict == "clean"
    add_series(bench, tmp_path, {"c": [100] * 17}, suite="stopped")
    assert bench.compare(BASE, HEAD).rerun == ["c"]


@pytest.mark.parametrize(("before", "outcome"), [(WEEK, "new_failure"), (["failed"] * 7, "failing")])
def test_a_second_outage_is_new_unless_the_model_usually_fails(bench, tmp_path, before, outcome):
    add_series(bench, tmp_path, {"a": before + (WEEK[:3] + ["failed"] * 4) * 2})
    assert only(bench.compare(BASE, HEAD).rows)["outcome"] == outcome


def test_a_fix_in_only_the_last_run_does_not_make_a_better_week(bench, tmp_path):
    add_series(bench, tmp_path, {"a": ["failed"] * 20 + [100], "steady": WEEK * 3})
    assert bench.period().verdict == "flat"


def test_ends_are_commits_or_dates_and_base_is_as_long_as_head(bench, tmp_path):
    weeks(bench, tmp_path)
    for names in [("2026-01-08..2026-01-14", "2026-01-15..c20"), (None, "c14.."), (BASE, "c14..latest")]:
        comparison = bench.compare(*names)
        assert (comparison.base.commit, comparison.head.commit) == (BASE, HEAD)
    assert bench.compare("c13", HEAD).verdict == bench.compare(BASE, "c20").verdict == "clean"
    assert set(bench.results(commit="c1..c3")["commit"]) == {"c1", "c2", "c3"}


@pytest.mark.parametrize(
    ("base", "words"),
    [
        ("c7..c14", "overlap"),
        ("c13..c7", "ends before it begins"),
        ("c7..nope", "No run lies in the range"),
        ("c1..c2..c3", "No run lies in the range"),
        ("2020-01-01..2020-01-07", "No run lies in the range"),
        ("2026-01-01..2026-13-07", "is not a time"),
    ],
)
def test_a_wrong_range_is_refused_with_its_cause(bench, tmp_path, base, words):
    weeks(bench, tmp_path)
    with pytest.raises(BenchlensError, match=words):
        bench.compare(base, HEAD)


def test_swapped_ranges_mirror_each_other(bench, tmp_path):
    weeks(bench, tmp_path, a=[100, 101, 99, 100, 120, 121, 119])
    row = only(bench.compare(HEAD, BASE).rows, model="a")
    assert (row["base"], row["head"], row["verdict"]) == (120, 100, "improved")


def test_diff_and_explain_take_a_range(bench, tmp_path):
    add_series(bench, tmp_path, {"a": WEEK * 3}, backend="one")
    add_series(bench, tmp_path, {"a": WEEK * 2 + [110, 111, 109, 110, 111, 109, 50]}, backend="two")
    row = only(bench.diff({"backend": "one"}, {"backend": "two"}, at=HEAD).rows)
    assert (row["reason"], row["head_runs"]) == ("1.10× slower", 7)
    assert "Latency rose 10%" in run("explain", BASE, HEAD, "--store", tmp_path / "store").out
