"""Ids, notes and announcements of the release that kept all metrics of a commit in one alert."""

import sqlite3
from contextlib import closing

import pytest

from alert_kit import add_run, levels, only, snapshot, watch
from benchlens.alerts import act, notify
from benchlens.history import EVERYTHING
from helpers import add_series, day

RELEASED_ID = "d4871557"  # what f9738b3 shows for these series


@pytest.fixture
def released(bench, tmp_path):
    """Write a store with the notes that f9738b3 leaves after a notification and this action."""

    def write(action, metrics):
        for metric, values in metrics.items():
            add_series(bench, tmp_path, {"A": values, "B": values}, metric=metric)
        with closing(sqlite3.connect(tmp_path / "store" / "notes.sqlite")) as database:
            database.executescript(f"""
                CREATE TABLE notes (number INTEGER PRIMARY KEY,
                    alert, anchor, author, time, action, text, issue);
                CREATE TABLE announcements (alert PRIMARY KEY, event, as_of);
                PRAGMA user_version = 1;
                INSERT INTO notes VALUES (1, '{RELEASED_ID}', '', 'one', '{day(12)}', '{action}', 'Hm', '');
                INSERT INTO announcements VALUES ('{RELEASED_ID}', 'confirmed', '{day(9)}');
            """)

    return write


def posted(root):
    return [
        (news.alert.family, news.event) for news in notify(snapshot(root).context, EVERYTHING, lambda _: None)
    ]


WORSE, FELL, BACK = levels((100, 8), (200, 6)), levels((1, 8), (0.7, 6)), levels((100, 8), (200, 3), (100, 3))


@pytest.mark.parametrize(("action", "state"), [("acknowledge", "acknowledged"), ("accept", "accepted")])
def test_every_successor_has_the_notes_and_state(released, tmp_path, action, state):
    released(action, {"abs_latency": WORSE, "compilation_latency": WORSE, "compression_ratio": FELL})
    watched = watch(tmp_path)
    assert [(one.state, only(one.notes).text) for one in watched.alerts] == [(state, "Hm")] * 3
    assert len(watched.look_up(RELEASED_ID)) == 3
    assert posted(tmp_path) == []


def test_the_id_leads_to_what_is_still_open_and_an_action_covers_all_of_that(released, tmp_path):
    released("note", {"abs_latency": BACK, "compilation_latency": WORSE, "compression_ratio": FELL})
    assert watch(tmp_path).find(RELEASED_ID).state == "open"
    act(snapshot(tmp_path), RELEASED_ID, "accept", "one")
    assert {one.family for one in watch(tmp_path).accepted} == {"compile", "memory"}


def test_each_successor_is_announced_only_when_it_recovers(released, bench, tmp_path):
    released("note", {"abs_latency": BACK, "compilation_latency": WORSE})
    assert posted(tmp_path) == [("speed", "recovered")]
    add_series(bench, tmp_path, {model: [*WORSE, 100, 100] for model in "AB"}, metric="compilation_latency")
    assert [posted(tmp_path) for _ in range(2)] == [[("compile", "recovered")], []]


def test_it_can_be_narrowed_too(released, bench, tmp_path):
    released("acknowledge", {"abs_latency": WORSE})
    add_run(bench, tmp_path, "mid", 7.5, {"A": 200})
    after = only(watch(tmp_path).open)
    assert (after.id, after.first_bad, after.state) == (RELEASED_ID, "mid", "acknowledged")
    assert posted(tmp_path) == []
