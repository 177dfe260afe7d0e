"""The alerts page and its dialog, run in this process."""

import pyarrow as pa
import pytest

from alert_kit import FAILS, add_run, levels, only, snapshot, watch
from app_kit import show
from benchlens.alerts import act, act_on
from benchlens.history import Selection
from benchlens.hosting import Host
from helpers import add_series

SLOWER = levels((100, 8), (140, 3))


@pytest.fixture
def alert(bench, tmp_path):
    add_series(bench, tmp_path, {"A": SLOWER, "B": SLOWER})
    return only(watch(tmp_path).open)


def press(shown, label):
    only([button for button in shown.app.button if button.label == label]).click().run()


def test_high_alerts_lead_low_ones_are_folded_and_many_can_be_accepted(bench, tmp_path):
    add_series(bench, tmp_path, {"broken": [1] * 9 + [FAILS] * 2, "slight": levels((100, 7), (106, 4))})
    shown = show(tmp_path / "store", "alerts")
    assert ["broken" in words for words, address in shown.links.items() if "alert=" in address] == [True]
    assert only([fold.label for fold in shown.app.main.expander]) == "1 of low priority"
    press(shown, "Accept the 1 of low priority")
    assert only(watch(tmp_path).accepted).models == ["slight"]


def test_a_dialog_from_before_a_colleague_accepted_says_so_and_keeps_the_draft(alert, tmp_path):
    shown = show(tmp_path / "store", f"alerts?alert={alert.id}")
    act(snapshot(tmp_path), alert.id, "accept", "colleague")
    shown.app.text_area[0].set_value("Mine")
    press(shown, "Acknowledge")
    assert "changed meanwhile: colleague accepted" in shown.text
    assert (shown.app.text_area[0].value, watch(tmp_path).open) == ("Mine", [])


@pytest.mark.parametrize("action", ["accept", "acknowledge", "note"])
def test_asking_twice_before_the_first_answer_saves_once_and_refuses_nothing(alert, tmp_path, action):
    for _ in range(2):
        act_on(snapshot(tmp_path), [alert], action, "on-call", "Known")
    assert [note.action for note in watch(tmp_path).find(alert.id).notes] == [action]


@pytest.mark.parametrize(("whole", "left"), [(False, [["B"]]), (True, [])])
def test_under_a_filter_it_names_the_other_series_and_asks(alert, tmp_path, whole, left):
    shown = show(tmp_path / "store", f"alerts?model=A&alert={alert.id}")
    assert "also holds 1 more series, of B" in shown.text
    assert shown.app.button(key=f"do accept:{alert.id}").disabled
    shown.app.radio(key=f"whole:{alert.id}").set_value(whole).run()
    press(shown, "Accept as the new normal")
    assert [one.models for one in watch(tmp_path).open] == left


def test_the_chart_shows_the_step_beside_a_far_larger_one_and_the_run_is_linked(bench, configured, tmp_path):
    configured('repository = "https://example.com/team/repo"')
    add_series(bench, tmp_path, {"A": [*levels((100, 8)), None, *levels((120, 4), (2300, 2))]})
    add_run(bench, tmp_path, "c8", 8, {"A": 120}, run_id="1234")
    alert = watch(tmp_path).open[-1]
    shown = show(tmp_path / "store", f"alerts?alert={alert.id}", tmp_path / "benchlens.toml")
    points = pa.ipc.open_stream(only(shown.app.get("vega_lite_chart")).proto.data.data).read_pandas()
    assert points["value"].max() < 140
    assert points.loc[points["kind"] == "off_scale", "note"].tolist() == ["2,296 ms", "2,302 ms"]
    assert shown.links["CI run 1234"] == "https://example.com/team/repo/actions/runs/1234"


def test_an_acknowledged_alert_stays_on_the_overview_with_who_has_it(alert, tmp_path):
    act(snapshot(tmp_path), alert.id, "acknowledge", "on-call")
    assert "acknowledged by on-call" in show(tmp_path / "store", "").text


def test_a_read_only_server_offers_no_form_and_an_unknown_id_gets_a_message(alert, tmp_path):
    context = snapshot(tmp_path).context
    context.read_only = True
    shown = show(Host(context), f"alerts?alert={alert.id}")
    assert ("read-only" in shown.text, len(shown.app.text_area)) == (True, 0)
    assert "No alert has the id 'nothing'" in show(Host(context), "alerts?alert=nothing").text


def test_high_alerts_lead_the_overview_and_a_new_low_one_is_still_named(bench, tmp_path):
    broken = {f"broken{night}": [1] * night + [FAILS] * (14 - night) for night in range(3, 9)}
    add_series(bench, tmp_path, broken | {"slight": levels((100, 13), (106, 1))})
    text = show(tmp_path / "store", "").text
    listed, _, also = text.partition("Also new")
    assert (listed.count("Failure"), "slight" in listed, "for slight" in also) == (5, False, True)


def test_old_alerts_of_low_priority_stay_off_the_overview(bench, tmp_path):
    add_series(bench, tmp_path, {"old": levels((100, 8), (106, 6)), "fresh": levels((100, 13), (106, 1))})
    text = show(tmp_path / "store", "").text
    assert ("for fresh" in text, "for old" in text, "See all 2 open alerts" in text) == (True, False, True)


def test_a_series_that_was_accepted_out_of_an_alert_is_reopened_from_that_list(alert, tmp_path):
    act(snapshot(tmp_path), alert.id, "accept", "one", selection=Selection.of(model="A"))
    press(show(tmp_path / "store", f"alerts?list=accepted&alert={alert.id}"), "Reopen")
    assert sorted(only(watch(tmp_path).open).models) == ["A", "B"]
