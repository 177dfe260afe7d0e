import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from alert_kit import FAILS, ISSUE, levels, only, snapshot, watch
from benchlens.alerts import act, watchlist
from benchlens.errors import BenchlensError
from command_kit import run
from helpers import add_series


@pytest.fixture
def alert(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1, FAILS, FAILS, FAILS], "B": [1, FAILS, FAILS, FAILS]})
    return only(watch(tmp_path).open)


def test_an_acknowledgement_survives_and_a_second_drop_is_a_new_alert(bench, tmp_path):
    values = levels((1, 8), (0.9, 4), (0.72, 2))
    add_series(bench, tmp_path, {"A": values[:12]}, metric="speedup")
    first = only(watch(tmp_path).open)
    act(snapshot(tmp_path), first.id, "acknowledge", "on-call", "Bisecting", ISSUE)
    bench.ingest(tmp_path / "series0.csv", force=True)
    add_series(bench, tmp_path, {"A": values}, metric="speedup")

    second, old = watch(tmp_path).open
    assert (old.id, old.state, old.issue) == (first.id, "acknowledged", ISSUE)
    assert [(note.author, note.action, note.text) for note in old.notes] == [
        ("on-call", "acknowledge", "Bisecting")
    ]
    assert (second.state, second.first_bad, second.notes) == ("open", "c12", ())
    assert [one.members["change"][0] for one in (old, second)] == pytest.approx([-0.1, -0.2], abs=0.01)


def test_accepting_closes_an_alert_and_reopening_brings_it_back(alert, tmp_path):
    viewer = snapshot(tmp_path)
    assert watchlist(viewer).accepted == []
    act(snapshot(tmp_path), alert.id, "accept", "one")
    act(snapshot(tmp_path), alert.id[:4], "note", "two", "Agreed")
    assert (watchlist(viewer).open, only(watchlist(viewer).accepted).id) == ([], alert.id)
    assert act(viewer, alert.id, "reopen", "two").status == "for 2 days"


def test_filters_narrow_an_alert_but_keep_its_id_and_notes(alert, tmp_path):
    act(snapshot(tmp_path), alert.id, "acknowledge", "one")
    narrowed = only(watch(tmp_path, model="B").open)
    assert (narrowed.id, narrowed.state, narrowed.models) == (alert.id, "acknowledged", ["B"])
    assert watch(tmp_path, model="C").open == []


def test_concurrent_notes_are_all_kept(alert, tmp_path):
    opened = snapshot(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: act(opened, alert.id, "note", "one", str(number)), range(24)))
    assert sorted(int(note.text) for note in only(watch(tmp_path).open).notes) == list(range(24))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"id": "nope"}, "No alert has the id 'nope'"),
        ({"id": ""}, "No alert has the id"),
        ({"action": "delete"}, "Choose one of"),
        ({"action": "note"}, "needs a text or an issue link"),
        ({"issue": "javascript:alert(1)"}, "must be a web address"),
        ({"text": "x" * 10_001}, "too long"),
        ({"text": "\udcff"}, "not valid"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(alert, tmp_path, change, words):
    with pytest.raises(BenchlensError, match=words):
        act(snapshot(tmp_path), **{"id": alert.id, "action": "accept", "author": "one"} | change)
    assert only(watch(tmp_path).open).notes == ()


def test_a_read_only_store_refuses_and_reading_writes_nothing(alert, tmp_path):
    opened = snapshot(tmp_path)
    opened.context.read_only = True
    with pytest.raises(BenchlensError, match="read-only"):
        act(opened, alert.id, "accept", "one")
    assert not (tmp_path / "store" / "notes.sqlite").exists()


def test_a_recovered_alert_takes_notes_only(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1, FAILS, 1]})
    over = only(watch(tmp_path).recovered)
    with pytest.raises(BenchlensError, match="has recovered"):
        act(snapshot(tmp_path), over.id, "reopen", "one")
    assert act(snapshot(tmp_path), over.id, "note", "one", "Reverted").state == "recovered"


def test_newer_or_damaged_notes_are_named_and_left_alone(alert, tmp_path):
    path = tmp_path / "store" / "notes.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(BenchlensError, match="format 99"):
        watch(tmp_path)
    path.write_bytes(b"not a database" * 20)
    with pytest.raises(BenchlensError, match=r"notes\.sqlite is damaged.*move it out of the store"):
        act(snapshot(tmp_path), alert.id, "accept", "one")
    code, out, err = run("alerts", "--store", path.parent)
    assert (code, alert.id in out, "move it out of the store" in err) == (0, True, True)
    assert run("report", "--store", path.parent, "--out", tmp_path / "report.html")[0] == 0
    assert "without their notes" in (tmp_path / "report.html").read_text()
    assert path.read_bytes() == b"not a database" * 20


def test_a_note_that_cannot_be_read_is_damage_too(alert, tmp_path):
    act(snapshot(tmp_path), alert.id, "accept", "one")
    with closing(sqlite3.connect(tmp_path / "store" / "notes.sqlite")) as database, database:
        database.execute("UPDATE note_scopes SET scope = '[[1'")
    watched = watch(tmp_path)
    assert (only(watched.open).id, "is damaged" in watched.warning) == (alert.id, True)
