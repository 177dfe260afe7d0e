import pandas as pd
import pytest

from alert_kit import FAILS, levels, only, snapshot, suite, watch
from benchlens.alerts import watchlist
from benchlens.history.selection import Selection
from helpers import PERFORMANCE, add_night, add_series, day


def add_timings(bench, root, nights):
    """Each night is the eager time, the compiled time and the batch size of one model."""
    for night, (eager, compiled, batch) in enumerate(nights):
        text = f"dev,name,batch_size,speedup,abs_latency\ncuda,a,{batch},{eager / compiled},{compiled}\n"
        add_night(bench, root, night, {PERFORMANCE: text})


def test_a_halving_in_the_newest_run_is_an_unconfirmed_alert(bench, tmp_path):
    add_series(bench, tmp_path, {"A": levels((2, 8), (1, 1)), "B": levels((2, 9))}, metric="speedup")
    watched = watch(tmp_path)
    alert = only(watched.open)
    assert (alert.title, alert.confirmed, alert.is_new) == ("Speedup fell 50% for A", False, True)
    assert (alert.last_good, alert.first_bad) == ("c7", "c8")
    assert alert.members[["before", "after", "change"]].iloc[0].tolist() == pytest.approx(
        [2, 1, -0.5], rel=0.02
    )
    assert watched.headline == "New: 1 model got worse."


@pytest.mark.parametrize("noise", [0, 0.003, 0.01])
def test_a_lasting_drop_of_four_percent_in_a_quiet_series_is_an_alert(bench, tmp_path, noise):
    add_series(bench, tmp_path, {"A": levels((1, 20), (0.96, 10), noise=noise)}, metric="speedup")
    alert = only(watch(tmp_path).open)
    assert (alert.first_bad, alert.confirmed) == ("c20", True)


def test_a_step_that_hid_behind_an_outlier_is_found_once_it_lasts(bench, tmp_path):
    add_series(bench, tmp_path, {"A": levels((100, 8), (130, 1), (100, 8), (106, 4), noise=0.008)})
    assert watch(tmp_path, 17).open == []
    assert only(watch(tmp_path).open).first_bad == "c17"


def test_an_old_halving_is_still_open_whatever_the_range(bench, tmp_path):
    add_series(bench, tmp_path, {"A": levels((2, 8), (1, 45))}, metric="speedup")
    watched = watch(tmp_path, since=day(50))
    alert = only(watched.open)
    assert (alert.first_bad, alert.lasted, alert.is_new) == ("c8", pd.Timedelta(days=44), False)
    assert watched.headline == "Nothing new; 1 earlier alert is still open."


@pytest.mark.parametrize(
    ("stretches", "state"),
    [
        ([(200, 3), (100, 1)], "recovered"),
        ([(200, 3), (120, 4)], "open"),
        ([(200, 3), (100, 1), (200, 2)], "open"),
        ([(200, 3), (100, 2), (200, 2)], "open"),
        ([(200, 1), (100, 1)], "recovered"),
    ],
)
def test_a_regression_recovers_only_by_staying_at_its_old_level(bench, tmp_path, stretches, state):
    add_series(bench, tmp_path, {"A": levels((100, 8), *stretches)})
    assert watch(tmp_path).find(only(watch(tmp_path, 8).open).id).state == state


@pytest.mark.parametrize("left", [10, 90])
def test_a_partly_fixed_regression_shows_what_is_left(bench, tmp_path, left):
    add_series(bench, tmp_path, {"A": levels((100, 8), (300, 3), (100 + left, 4), noise=0)})
    assert only(watch(tmp_path).open).title == f"Latency rose {left}% for A"


def test_noise_improvements_and_ungated_metrics_raise_nothing(bench, tmp_path):
    add_series(
        bench, tmp_path, {"noisy": levels((100, 30), noise=0.1), "faster": levels((100, 15), (50, 15))}
    )
    add_series(bench, tmp_path, {"A": levels((100, 15), (140, 15))}, metric="p99_ttft_ms")
    assert watch(tmp_path).open == []


def test_a_gated_counter_that_leaves_zero_is_an_alert(bench, configured, tmp_path):
    configured("[metrics.graph_breaks]\ngated = true")
    add_series(bench, tmp_path, {"A": [0] * 6 + [3] * 2}, metric="graph_breaks")
    alert = only(watch(tmp_path).open)
    assert alert.title == "Graph breaks rose by 3 for A"
    assert alert.members[["before", "after"]].iloc[0].tolist() == [0, 3]


def test_a_speedup_that_fell_because_eager_got_faster_pages_nobody(bench, tmp_path):
    add_timings(bench, tmp_path, [(200, 100, 8)] * 3 + [(140, 100, 8)] * 3)
    assert watch(tmp_path).alerts == []


def test_another_batch_size_neither_raises_an_alert_nor_hides_a_later_one(bench, tmp_path):
    add_timings(bench, tmp_path, [(200, 100, 8)] * 3 + [(300, 200, 16)] * 3 + [(300, 260, 16)])
    assert watch(tmp_path, 5).alerts == []
    members = only(watch(tmp_path).open).members.set_index("metric")
    assert members.loc["abs_latency", ["before", "after"]].tolist() == pytest.approx([200, 260])


def test_a_model_that_comes_back_slower_from_a_failure_is_a_regression(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [*levels((100, 8)), FAILS, FAILS, 150]})
    alert = only(watch(tmp_path).open)
    assert (alert.kind, alert.last_good, alert.first_bad) == ("regression", "c7", "c10")


def test_a_mean_folds_into_the_alert_of_its_models(bench, tmp_path):
    add_series(bench, tmp_path, suite((2, 8), (1, 2)), metric="speedup")
    alert = only(watch(tmp_path).open)
    assert (len(alert.models), alert.title) == (30, "Speedup fell 50% for 30 models")
    assert alert.aggregates[["before", "after", "count"]].iloc[0].tolist() == pytest.approx(
        [2, 1, 30], rel=0.01
    )
    assert only(watch(tmp_path, model="m03").open).aggregates.empty


def test_a_mean_alerts_on_a_move_too_small_for_any_one_model(bench, tmp_path):
    add_series(bench, tmp_path, {f"m{n}": levels((100, 8), (102, 3), noise=0) for n in range(8)})
    alert = only(watch(tmp_path).open)
    assert (alert.title, alert.models) == ("Mean latency rose 2.0%", [])


def test_a_model_that_leaves_does_not_move_the_mean(bench, tmp_path):
    add_series(bench, tmp_path, suite((1, 10), count=6) | {"fast": [9] * 8 + [FAILS] * 2}, metric="speedup")
    assert only(watch(tmp_path).open).kind == "failure"


def test_a_broad_regression_recovers_and_what_it_leaves_stays_open(bench, tmp_path):
    add_series(bench, tmp_path, suite((100, 8), (500, 3), (100, 3)) | {"stuck": levels((100, 8), (130, 6))})
    broad = only(watch(tmp_path, 10).open)
    watched = watch(tmp_path, 11)
    assert watched.find(broad.id).state == "recovered"
    left = only(watched.open)
    assert (left.models, left.first_bad, left.parent) == (["stuck"], "c8", broad.id)
    assert (left.title, left.confirmed) == ("Latency is still up 30% for stuck", False)
    assert only(watch(tmp_path).open).id == left.id


def test_a_fix_that_takes_back_a_side_effect_is_no_regression(bench, tmp_path):
    add_series(bench, tmp_path, {"A": levels((100, 8), (500, 4), (100, 4))})
    memory = {"A": levels((0.6, 8), (1.1, 4), (0.6, 4)), "B": levels((1, 12), (0.6, 4))}
    add_series(bench, tmp_path, memory, metric="compression_ratio")
    assert only(watch(tmp_path).open).models == ["B"]


def test_larger_problems_come_first(bench, tmp_path):
    slight, wide = levels((100, 6), (106, 6)), suite((100, 8), (150, 4), count=4)
    add_series(bench, tmp_path, {"slight": slight, "broken": [1] * 10 + [FAILS] * 2} | wide)
    assert [alert.models[0][0] for alert in watch(tmp_path).open] == ["m", "b", "s"]


def test_ids_hold_and_nothing_vanishes_as_nights_arrive(bench, tmp_path):
    series = {
        f"m{n}": levels(
            (100, 8 + n), (105 + 6 * n, 1 + n % 7), (100 + 20 * (n % 2), 23 - n - n % 7), noise=0.01, seed=n
        )
        for n in range(12)
    }
    add_series(bench, tmp_path, series)
    opened, known = snapshot(tmp_path), {}
    for night in range(8, 32):
        now = {
            alert.id: alert.first_bad for alert in watchlist(opened, Selection.of(until=day(night))).alerts
        }
        assert now.items() >= known.items()
        known = now
    assert len(known) >= 12


@pytest.mark.parametrize(
    ("stretches", "titles"),
    [
        ([(76, 4), (100, 6)], []),
        ([(76, 4), (130, 6)], ["Latency rose 30% for A"]),
        ([(76, 5), (100, 6)], ["Latency rose 32% for A"]),
    ],
)
def test_a_few_lucky_runs_are_not_the_baseline(bench, tmp_path, stretches, titles):
    add_series(bench, tmp_path, {"A": levels((100, 10), *stretches, noise=0)})
    assert [alert.title for alert in watch(tmp_path).open] == titles


def test_a_series_that_flips_is_news_only_once_it_stays_but_a_third_outage_at_once(bench, tmp_path):
    for model, bad in ("flips", 130), ("outages", 900):
        add_series(bench, tmp_path, {model: levels(*[(100, 6), (bad, 2)] * 3, (bad, 3))})
    assert only(watch(tmp_path, 22).open).models == ["outages"]
    assert only(watch(tmp_path, 25).open).models == ["outages"]
    assert only(watch(tmp_path, 26).open).models == ["outages", "flips"]


def test_a_break_that_comes_back_with_its_gain_is_no_side_effect(bench, tmp_path):
    add_series(bench, tmp_path, {"A": levels((100, 8), (500, 4), (100, 4), (500, 2))})
    add_series(
        bench, tmp_path, {"A": levels((0.6, 8), (1.1, 4), (0.6, 4), (1.1, 2))}, metric="compression_ratio"
    )
    alert = only(watch(tmp_path).open)
    assert (alert.family, alert.first_bad) == ("speed", "c16")


def test_a_regression_that_pauses_for_under_five_runs_goes_on(bench, tmp_path):
    add_series(bench, tmp_path, {"A": levels((100, 8), (150, 8), (100, 4), (150, 2))})
    assert only(watch(tmp_path).open).first_bad == "c8"


def test_an_alert_ends_with_its_series_though_others_keep_the_mean_up(bench, tmp_path):
    add_series(bench, tmp_path, {f"m{k}": [10] * (5 + k) + [90] * 3 + [10] * (7 - k) for k in range(6)})
    found = {(*alert.models, alert.title[:12], alert.lasted.days) for alert in watch(tmp_path).recovered}
    assert found == {(f"m{k}", "Latency rose", 3) for k in range(6)}
