"""What users stored with a release must open, whole, in every later one. Never regenerate these stores."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import benchlens
from benchlens.alerts.notifications import notify
from benchlens.alerts.triage import watchlist
from benchlens.history.selection import EVERYTHING
from benchlens.store import FORMAT_VERSION
from benchlens.workspace import open_context
from command_kit import run
from helpers import PERFORMANCE, add_night, performance_csv

RELEASED = Path(__file__).parents[1] / "released_stores"


@pytest.fixture(params=["27a25c3", *(f"format{number}" for number in range(1, FORMAT_VERSION + 1))])
def store(request, tmp_path):
    return shutil.copytree(RELEASED / request.param, tmp_path / "released") / "store"


def test_every_row_is_as_it_was_written(store):
    written = pd.read_parquet(store.with_name("results.parquet"))
    assert {*written["status"], *written["attempt"]} == {"ok", "failed", "planned", 1, 2}
    pd.testing.assert_frame_equal(benchlens.connect(store).results()[written.columns], written)


def test_notes_are_on_their_alerts(store):
    notes = {
        (*alert.models, alert.state, note.author, note.text, note.issue)
        for alert in watchlist(open_context(store, None).snapshot()).alerts
        for note in alert.notes
    }
    assert notes == {
        ("broken", "acknowledged", "on-call", "Bisecting", "https://example.com/issues/1"),
        ("slower", "accepted", "on-call", "Safer, and 2× slower", ""),
    }


def test_what_was_announced_is_not_announced_again(store):
    assert notify(open_context(store, None), EVERYTHING, lambda news: None) == []


def test_logs_still_give_their_lines(store):
    [failure] = run("logs", "--store", store, "--commit", "c2", "--format", "json").json
    assert (failure["model"], failure["line"]) == ("broken", 3)
    assert failure["text"].startswith("torch.OutOfMemoryError")


def test_it_takes_new_runs(store, tmp_path):
    bench = benchlens.connect(store)
    add_night(bench, tmp_path, 4, {PERFORMANCE: performance_csv(broken=1.5, slower=1)})
    assert bench.compare("c3", "c4", project="inductor").counts["fixed"] == 1
