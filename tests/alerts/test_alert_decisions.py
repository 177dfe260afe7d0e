"""What people said stays with what they saw."""

import json

import pytest

from alert_kit import FAILS, add_run, levels, only, snapshot, watch
from benchlens.alerts import act, act_on
from benchlens.errors import BenchlensError
from command_kit import run
from helpers import add_series, day

SLOWER = levels((100, 8), (140, 3))


@pytest.fixture
def alert(bench, tmp_path):
    add_series(bench, tmp_path, {"A": SLOWER, "B": SLOWER})
    return only(watch(tmp_path).open)


@pytest.mark.parametrize(
    ("inside", "columns", "narrowed"),
    [
        ({"A": 140, "B": 140}, {}, ("c7", "mid")),
        ({"A": 140}, {}, ("c7", "mid")),
        ({"A": 126}, {"trigger": "on_demand"}, ("c7", "mid")),
        ({"A": 115}, {"trigger": "on_demand"}, ("mid", "c8")),
    ],
)
def test_a_run_from_inside_the_range_narrows_the_same_alert(
    bench, tmp_path, alert, inside, columns, narrowed
):
    act(snapshot(tmp_path), alert.id, "acknowledge", "on-call", "Bisecting")
    add_run(bench, tmp_path, "mid", 7.5, inside, **columns)
    after = only(watch(tmp_path).open)
    assert (after.id, after.last_good, after.first_bad) == (alert.id, *narrowed)
    assert (sorted(after.models), after.assignee, only(after.notes).text) == (
        ["A", "B"],
        "on-call",
        "Bisecting",
    )


@pytest.mark.parametrize("bad", [140, FAILS])
def test_runs_on_demand_narrow_all_configs_down_to_one_commit_under_one_id(bench, tmp_path, bad):
    for backend in "ab":
        add_series(bench, tmp_path, {"A": [100] * 8 + [bad] * 2, "B": [100] * 8 + [bad] * 2}, backend=backend)
    id = only(watch(tmp_path).open).id
    for number, (step, value) in enumerate([(4, bad), (2, 100), (3, bad)]):
        times = {"commit_time": day(7 + step / 10), "run_time": day(10 + number)}
        add_run(bench, tmp_path, f"s{step}", 0, {"A": value}, backend="a", trigger="on_demand", **times)
    after = only(watch(tmp_path).open)
    assert (after.id, after.last_good, after.first_bad, len(after.members)) == (id, "s2", "s3", 4)


def test_an_id_without_notes_still_leads_to_its_narrowed_alert(bench, tmp_path, alert):
    add_run(bench, tmp_path, "mid", 7.5, {"A": 140, "B": 140})
    after = watch(tmp_path).find(alert.id)
    assert (after.first_bad, alert.id in after.known_as) == ("mid", True)


def test_both_parts_of_an_alert_that_a_run_splits_keep_its_notes(bench, tmp_path, alert):
    act(snapshot(tmp_path), alert.id, "acknowledge", "on-call")
    add_run(bench, tmp_path, "mid", 7.5, {"A": 140, "B": 100})
    assert sorted((one.models, one.first_bad, one.state) for one in watch(tmp_path).open) == [
        (["A"], "mid", "acknowledged"),
        (["B"], "c8", "acknowledged"),
    ]


def test_an_id_leads_to_its_alert_long_after_it_recovered(bench, tmp_path):
    add_series(bench, tmp_path, {"A": levels((100, 8), (140, 3), (100, 40))})
    id = only(watch(tmp_path, 10).open).id
    assert watch(tmp_path).alerts == []
    assert watch(tmp_path).find(id).state == "recovered"


def test_series_that_join_an_accepted_alert_are_not_accepted_unseen(bench, tmp_path, alert):
    act(snapshot(tmp_path), alert.id, "acknowledge", "one")
    act(snapshot(tmp_path), alert.id, "accept", "one")
    add_series(bench, tmp_path, {"late": SLOWER}, backend="other")
    after = only(watch(tmp_path).open)
    assert (after.id, after.state, after.models) == (alert.id, "open", ["late"])
    assert sorted(act(snapshot(tmp_path), alert.id, "reopen", "one").models) == ["A", "B", "late"]


def test_accepting_under_a_filter_covers_what_is_shown_and_names_the_rest(tmp_path, alert):
    words = "alerts", "--store", tmp_path / "store", "--accept", alert.id
    assert "holds 1 more series, of B" in run(*words, "--model", "A")[2]
    assert only(watch(tmp_path).open).models == ["B"]
    assert only(watch(tmp_path, model="A").accepted).id == alert.id
    assert "no series within these filters" in run(*words, "--model", "C")[2]


def test_acting_on_what_a_colleague_has_changed_says_what_changed(tmp_path, alert):
    act(snapshot(tmp_path), alert.id, "accept", "colleague", "Intended")
    with pytest.raises(BenchlensError, match=r"changed meanwhile: colleague accepted on .* \(Intended\)"):
        act_on(snapshot(tmp_path), [alert], "acknowledge", "me")
    with pytest.raises(BenchlensError, match="Reopen it first"):
        act(snapshot(tmp_path), alert.id, "acknowledge", "me")
    act_on(snapshot(tmp_path), [alert], "note", "me", "Seen")
    assert len(only(watch(tmp_path).accepted).notes) == 2


def test_some_series_and_then_all_are_not_real_and_their_mean_goes_with_them(bench, tmp_path):
    add_series(bench, tmp_path, {"A": SLOWER, "B": SLOWER} | {f"m{n}": [100] * 11 for n in range(4)})
    alert = only(watch(tmp_path).open)
    assert len(alert.aggregates) == 1
    for model, left in ("A", [["B"]]), ("B", []):
        shown = only(watch(tmp_path).open)
        act_on(
            snapshot(tmp_path),
            [shown],
            "dismiss",
            "one",
            series=shown.episodes["id"][shown.episodes["model"] == model],
        )
        assert [one.models for one in watch(tmp_path).open] == left
    assert only(watch(tmp_path).dismissed).status.endswith("not real")


def test_many_are_accepted_at_once(bench, tmp_path):
    add_series(bench, tmp_path, {f"m{n}": [1] * (n + 1) + [FAILS] * (5 - n) for n in range(4)})
    store = "--store", tmp_path / "store"
    assert "Accepted 3 alerts" in run("alerts", *store, "--accept-all", "--until", day(3), "--text", "Old")[2]
    listed = json.loads(run("alerts", *store, "--all", "--format", "json")[1])
    assert [(entry["state"], len(entry["notes"])) for entry in listed] == [("open", 0)] + [
        ("accepted", 1)
    ] * 3


def test_series_closed_out_of_an_alert_are_listed_as_closed_and_can_be_reopened_there(tmp_path, alert):
    act(snapshot(tmp_path), alert.id, "acknowledge", "one")
    act_on(snapshot(tmp_path), [only(watch(tmp_path, model="A").open)], "dismiss", "one")
    watched = watch(tmp_path)
    assert (only(watched.open).models, only(watched.dismissed).models) == (["B"], ["A"])
    act_on(snapshot(tmp_path), watched.dismissed, "reopen", "two")
    after = only(watch(tmp_path).open)
    assert (sorted(after.models), after.assignee) == (["A", "B"], "one")
