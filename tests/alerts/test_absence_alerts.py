import pandas as pd
import pytest

from alert_kit import ISSUE, add_run, only, snapshot, watch
from benchlens.alerts import act, watchlist
from benchlens.stats.cadence import has_stopped
from benchlens.verdict_types import Tone
from helpers import PERFORMANCE, add_night, add_series, day, performance_csv, phone, plan


def test_an_empty_store_is_not_all_clear(bench, tmp_path):
    watched = watch(tmp_path)
    assert (watched.open, watched.headline) == ([], "No results on the main branch to watch.")


def test_a_suite_that_stops_reporting_is_an_alert_and_never_all_clear(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1] * 8}, suite="torchbench")
    add_series(bench, tmp_path, {"B": [1] * 5, "C": [1] * 5}, suite="huggingface")
    first = only(watch(tmp_path, 5).open)
    assert (first.kind, first.confirmed, first.last_good, first.first_bad) == ("stale", False, "c4", "c5")
    watched = watch(tmp_path)
    alert = only(watched.open)
    assert (alert.id, alert.confirmed, alert.models) == (first.id, True, ["B", "C"])
    assert alert.title == "1 config stopped reporting on huggingface"
    assert watched.headline == "Nothing new; 1 earlier alert is still open (1 config is overdue)."
    act(snapshot(tmp_path), alert.id, "accept", "me")
    assert watch(tmp_path).headline == "No open alerts; as accepted, 1 config is overdue."


def test_a_daily_config_is_stale_after_five_days_and_a_weekly_one_is_not(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1] * 27}, backend="running")
    add_series(bench, tmp_path, {"A": [1] * 22}, backend="daily")
    add_series(bench, tmp_path, {"A": [None if night % 7 else 1 for night in range(22)]}, backend="weekly")
    assert list(only(watch(tmp_path).open).members["backend"]) == ["daily"]


def test_a_project_that_stops_while_another_goes_on_is_not_all_clear(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1] * 9}, project="running")
    add_series(bench, tmp_path, {"A": [1] * 4}, project="stopped")
    assert watch(tmp_path, 4).all_clear
    assert (
        watch(tmp_path, project="stopped").headline
        == "Results stopped on 4 Jan 2026: stopped has had no run for 5 days; no open alerts."
    )


def test_a_project_with_no_run_for_30_days_never_gets_the_good_tone(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1] * 34}, project="running")
    add_series(bench, tmp_path, {"A": [1] * 4}, project="stopped")
    assert watch(tmp_path, 33, project="running").tone == Tone.GOOD
    assert watch(tmp_path, 33, project="stopped").tone == Tone.WARN


@pytest.mark.parametrize(("days_ago", "stopped"), [(0.5, False), (1.5, False), (3, True), (60, True)])
def test_a_lone_project_stops_by_its_cadence_and_the_clock(bench, configured, tmp_path, days_ago, stopped):
    last = (pd.Timestamp.now("UTC") - pd.Timestamp(day(0))) / pd.Timedelta(days=1) - days_ago
    for number in range(4):
        add_run(bench, tmp_path, f"c{number}", last - 3 + number, {"A": 1})
    watched = watchlist(snapshot(tmp_path))
    assert (watched.alerts, watched.all_clear) == ([], not stopped)
    assert watched.headline.startswith("Results stopped on" if stopped else "All clear")
    configured("[alerts]\nexpect_runs = false")
    assert watchlist(snapshot(tmp_path)).all_clear


def test_a_weekend_does_not_stop_a_project_that_runs_on_every_commit():
    friday = pd.Timestamp("2026-01-16 18:00")
    times = [
        friday - pd.Timedelta(days=days, hours=hours) for days in (7, 4, 0) for hours in range(12, 0, -1)
    ]
    assert [has_stopped(times, pd.Timedelta(days=days)) for days in (3, 10)] == [False, True]


def test_a_stale_config_recovers_when_it_reports_again(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1] * 10}, backend="steady")
    add_series(bench, tmp_path, {"A": [1] * 5 + [None] * 3 + [1] * 2}, backend="paused")
    watched = watch(tmp_path)
    assert watched.open == []
    assert only(watched.recovered).id == only(watch(tmp_path, 7).open).id


def test_a_model_that_its_job_left_out_is_missing(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1.5, b=1.5)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=1.5)})
    add_night(bench, tmp_path, 2, {PERFORMANCE: performance_csv(a=1.5, added=1.2)})
    alert = only(watch(tmp_path).open)
    assert (alert.kind, alert.title, alert.confirmed) == ("missing", "No result for b", True)


def test_an_on_demand_run_of_one_model_leaves_nothing_missing(bench, tmp_path):
    for night in range(3):
        add_night(bench, tmp_path, night, {PERFORMANCE: performance_csv(a=1.5, b=1.5)})
    add_night(bench, tmp_path, 3, {PERFORMANCE: performance_csv(a=1.5)}, trigger="on_demand")
    assert watch(tmp_path).alerts == []


def test_a_planned_job_that_is_silent_is_one_alert_unless_disabled(bench, configured, tmp_path):
    for night in range(5):
        results = phone("mv2") + (phone("mv3", backend="qnn_q8") if night < 3 else [])
        jobs = {"include": plan("mv2")["include"] + plan("mv3", backend="qnn_q8")["include"]}
        add_night(bench, tmp_path, night, {"r.json": results, "plan.json": jobs})
    alert = only(watch(tmp_path).open)
    assert (alert.kind, alert.models, alert.first_bad) == ("missing", ["mv3"], "c3")
    configured(f'[[disabled]]\nmodel = "mv3"\nissue = "{ISSUE}"')
    assert watch(tmp_path).open == []
