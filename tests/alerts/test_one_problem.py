"""What belongs in one alert, where it lives, and how urgent it is."""

import numpy as np
import pytest

from alert_kit import FAILS, add_run, levels, only, snapshot, suite, watch
from benchlens.alerts import act
from helpers import PERFORMANCE, add_night, add_series

STEADY, SLOWER = [(100, 10)], [(100, 8), (140, 2)]


def test_each_family_of_metrics_is_its_own_alert(bench, tmp_path):
    add_series(bench, tmp_path, suite(*SLOWER, count=3))
    add_series(bench, tmp_path, suite((1.4, 8), (1, 2), count=3), metric="speedup")
    add_series(bench, tmp_path, suite((50, 8), (100, 2), count=4), metric="compilation_latency")
    add_series(bench, tmp_path, suite((1, 8), (0.9, 2), count=1), metric="compression_ratio")
    alerts = {alert.family: alert for alert in watch(tmp_path).open}
    assert {family: set(alert.members["metric"]) for family, alert in alerts.items()} == {
        "speed": {"abs_latency", "speedup"},
        "compile": {"compilation_latency"},
        "memory": {"compression_ratio"},
    }
    assert all(model in alerts["speed"].title for model in ["m00", "m01", "m02"])
    assert alerts["compile"].title.endswith("for 4 models")
    first = alerts["speed"].members["metric"][:3]
    assert set(first) == {"abs_latency" if alerts["speed"].title.startswith("Latency") else "speedup"}


def test_a_title_gives_the_typical_size_and_the_worst_where_that_is_far_larger(bench, tmp_path):
    slower = {f"m{n}": [100] * 8 + [110 + n] * 2 for n in range(4)}
    add_series(bench, tmp_path, slower | {"far": [100] * 8 + [500] * 2})
    assert only(watch(tmp_path).open).title == "Latency rose about 12% for 5 models (worst: 5.0×)"


def test_a_location_that_holds_for_some_models_counts_them(bench, tmp_path):
    for night in range(5):
        slow, slight = (300, 120) if night >= 3 else (100, 100)
        rows = [f"cuda,a,8,2,{slow}", *(f"cuda,{model},8,{200 / slight},{slight}" for model in "bc")]
        add_night(
            bench,
            tmp_path,
            night,
            {PERFORMANCE: "\n".join(["dev,name,batch_size,speedup,abs_latency", *rows])},
        )
    assert only(watch(tmp_path).open).location == "also in eager for 1 of 3 models"


def test_a_later_spike_does_not_count_in_an_earlier_alert(bench, tmp_path):
    add_series(bench, tmp_path, {"A": levels((100, 8), (110, 1), (900, 3), noise=0)})
    add_series(bench, tmp_path, {"B": levels((100, 5), (200, 3), (110, 3), (900, 1), noise=0)})
    titles = {alert.first_bad: alert.title for alert in watch(tmp_path).open}
    assert (titles["c8"], titles["c5"]) == ("Latency rose 10% for A", "Latency rose 10% for B")


def test_each_series_is_confirmed_by_its_own_runs(bench, tmp_path):
    add_series(
        bench, tmp_path, {"small": levels((100, 8), (105, 2)), "large": [*levels((100, 8), (300, 1)), None]}
    )
    alert = only(watch(tmp_path).open)
    assert dict(zip(alert.members["model"], alert.members["confirmed"], strict=True)) == {
        "large": False,
        "small": True,
    }
    assert (alert.confirmed, only(watch(tmp_path, model="small").open).confirmed) == (False, True)


@pytest.mark.parametrize(
    ("first", "again", "confirmed"),
    [(140, 141, [True]), (140, 100, []), (100, 140, []), (FAILS, FAILS, [True])],
)
def test_a_rerun_of_the_first_bad_commit_confirms_it(bench, tmp_path, first, again, confirmed):
    add_series(bench, tmp_path, {"A": [*levels((100, 8)), first]})
    add_run(bench, tmp_path, "c8", 8.2, {"A": again}, run_id="again")
    found = [alert.confirmed for alert in watch(tmp_path).open]
    assert found == confirmed


@pytest.mark.parametrize(
    ("hit", "spared", "location"),
    [
        (
            {"backend": "inductor_with_cudagraphs"},
            {"backend": "inductor_no_cudagraphs"},
            "only with CUDA graphs",
        ),
        ({"dtype": "amp"}, {"dtype": "float32"}, "only on amp"),
        ({"device": "S22"}, {"device": "Pixel"}, "every model on this device (S22), so suspect the machine"),
        ({"dtype": "amp", "suite": "a"}, {"dtype": "float32", "suite": "b"}, ""),
    ],
)
def test_the_pattern_across_configs_says_where_it_lives(bench, tmp_path, hit, spared, location):
    add_series(bench, tmp_path, suite(*SLOWER, count=3), **hit)
    add_series(bench, tmp_path, suite(*STEADY, count=3), **spared)
    assert only(watch(tmp_path).open).location == location
    assert only(watch(tmp_path, model="m01").open).location == location


def test_a_slowdown_that_eager_shares_is_not_the_compilers(bench, tmp_path):
    for night, latency in enumerate([100] * 3 + [150] * 2):
        add_night(
            bench,
            tmp_path,
            night,
            {PERFORMANCE: f"dev,name,batch_size,speedup,abs_latency\ncuda,a,8,2,{latency}\n"},
        )
    assert only(watch(tmp_path).open).location == "also in eager, so not the compiler"


def test_the_bar_for_high_priority_scales_with_the_project_and_falls_at_the_third_run(bench, tmp_path):
    victim = {"victim": levels((100, 14), (140, 3))}
    add_series(bench, tmp_path, victim | {"slight": levels((100, 12), (106, 5))}, project="quiet")
    churn = {f"m{n}": levels((100, n + 1), (125, 16 - n)) for n in range(13)}
    add_series(bench, tmp_path, victim | churn, project="busy")
    for night, busy in (15, "low"), (16, "high"):
        priorities = {(one.project, one.models[0]): one.priority for one in watch(tmp_path, night).open}
        wanted = {("quiet", "victim"): "high", ("quiet", "slight"): "low", ("busy", "victim"): busy}
        assert priorities.items() >= wanted.items()


def test_models_that_never_passed_are_not_high_however_many(bench, tmp_path):
    add_series(bench, tmp_path, {f"m{n}": [FAILS] * 3 for n in range(40)})
    assert only(watch(tmp_path).open).priority == "low"


def test_a_new_failure_is_high_once_it_lasts(bench, tmp_path):
    add_series(bench, tmp_path, {"new": [1, 1, FAILS, FAILS], "never": [FAILS] * 4})
    assert [[alert.priority for alert in watch(tmp_path, night).open] for night in (2, 3)] == [
        ["low", "low"],
        ["high", "low"],
    ]


def test_teams_set_priority(bench, configured, tmp_path):
    add_series(bench, tmp_path, {"A": levels((100, 8), (106, 3))})
    alert = only(watch(tmp_path).open)
    assert act(snapshot(tmp_path), alert.id, "note", "one", "Small").priority == "low"
    for setting in 'high_models = ["A"]', "high_impact = 0.05":
        configured(f"[alerts]\n{setting}")
        assert only(watch(tmp_path).open).priority == "high"
    assert act(snapshot(tmp_path), alert.id, "deprioritize", "one").priority == "low"


def test_a_gain_that_many_models_give_back_is_told_as_that_and_ranks_after_the_rest(bench, tmp_path):
    add_series(
        bench,
        tmp_path,
        suite((100, 8), (500, 4), (100, 2)) | {"other": levels((100, 6), (300, 8))},
        backend="a",
    )
    add_series(bench, tmp_path, suite((0.6, 8), (1.1, 4), (0.6, 2)), metric="compression_ratio", backend="a")
    *_, last = watch(tmp_path).open
    assert (last.family, len(last.models)) == ("memory", 30)
    assert last.location.startswith("back at the level from before another regression")


def drifting(rate, nights, seed=0):
    return list(np.array(levels((100, nights), seed=seed)) * rate ** np.arange(nights))


def test_a_slow_drift_is_one_alert_and_dated_from_where_it_set_out(bench, tmp_path):
    add_series(
        bench,
        tmp_path,
        {"A": [*drifting(1.01, 40), *levels((100, 5))], "B": [*drifting(1.008, 40, 1), *levels((100, 5))]},
    )
    assert watch(tmp_path, 12).open == []
    first, later = only(watch(tmp_path, 23).open), only(watch(tmp_path, 39).open)
    assert (later.id, later.gradual, later.confirmed, later.models) == (first.id, True, True, ["A", "B"])
    assert first.title.startswith("Latency crept up ")
    assert (later.since.day <= 4, int(later.first_bad[1:]) < 14) == (True, True)
    assert later.members["change"][0] == pytest.approx(1.01**34 - 1, abs=0.02)  # a level is four runs old
    assert watch(tmp_path).find(first.id).state == "recovered"


def test_an_accepted_drift_that_goes_on_opens_again(bench, tmp_path):
    values = drifting(1.01, 60)
    add_series(bench, tmp_path, {"A": values[:25]})
    act(snapshot(tmp_path), only(watch(tmp_path).open).id, "accept", "one")
    add_series(bench, tmp_path, {"A": values})
    assert [len(watch(tmp_path, night).open) for night in (30, 59)] == [0, 1]


def test_steps_and_improvements_are_no_drift(bench, tmp_path):
    add_series(
        bench,
        tmp_path,
        {"stairs": levels((100, 10), (112, 10), (125, 10), (140, 10)), "better": drifting(0.99, 40)},
    )
    assert [alert.gradual for alert in watch(tmp_path).open] == [False] * 3


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.12])
def test_pure_noise_leaves_nothing_open(bench, tmp_path, noise):
    series = {f"m{n}": levels((100, 40), noise=noise, seed=n) for n in range(40)}
    add_series(
        bench, tmp_path, series | {"real": levels((100, 30), (200, 10), noise=noise)}, platform="android"
    )
    assert [alert.models for alert in watch(tmp_path).open] == [["real"]]


def test_a_short_noisy_history_does_not_excuse_a_doubling(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [0.3783, 0.3927, 0.2208, 0.3507, 1.2852, 0.7736]})
    assert "c4" in [alert.first_bad for alert in watch(tmp_path).open]


def test_the_others_on_its_device_tell_the_noise_of_a_young_series(bench, tmp_path):
    add_series(
        bench, tmp_path, {f"m{n}": levels((100, 5), noise=0.12, seed=n) for n in range(20)}, device="hot"
    )
    add_series(bench, tmp_path, suite((100, 3), (120, 2), count=6), device="cool")
    assert set(only(watch(tmp_path).open).members["device"]) == {"cool"}
