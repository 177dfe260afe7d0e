"""Ranges and the best config on the pages."""

import pytest

from app_kit import show
from helpers import add_series

WEEK = [100, 101, 99, 100, 101, 99, 100]


@pytest.fixture
def store(bench, tmp_path):
    slower, spike = WEEK + [one + 20 for one in WEEK], [*WEEK, *WEEK[:6], 170]
    add_series(bench, tmp_path, {"slower": slower, "spike": spike}, backend="one")
    add_series(bench, tmp_path, {"slower": [110] * 14, "spike": [110] * 14}, backend="two")
    return tmp_path / "store"


def chosen(shown):
    return {box.label: box.value for box in shown.app.main.selectbox}


def test_the_commits_page_compares_ranges_and_shows_their_ends(store):
    shown = show(store, "commits?head=c7..c13")
    assert {"Base from": "c0", "Base to": "c6", "Head from": "c7", "Head to": "c13"}.items() <= chosen(
        shown
    ).items()
    assert "7 against 7 runs" in shown.tables["changes"][0]
    assert "Its last run is 70% worse; unconfirmed" in shown.tables["rerun"][0]


def test_ranges_that_overlap_can_be_mended_on_the_page(store):
    shown = show(store, "commits?base=c0..c8&head=c7..c13")
    assert "overlap" in shown.banners[0][1]
    assert chosen(shown)["Base to"] == "c8"


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("models?base=c0..c6&head=c7..c13&open_model=slower&open_backend=one", "100 ms → 120 ms"),
        ("models?by=backend&head=c7..c13", "1 model is slower and 1 model is faster"),
        ("models?view=best", "in 1 of 2 cases"),
        ("models?view=best&open_model=spike&open_backend=two", "Fastest: one."),
        ("models?view=best&head=c13", "two is the fastest, or tied, in 2 of 2 cases"),
        ("logs?head=c7..c13", "c7..c13"),
        ("commits?head=c7..nope", "no results for the range"),
    ],
)
def test_a_page_answers_for_a_range(store, address, words):
    assert any(words in text for _, text in show(store, address).banners)


def test_the_overview_gives_the_weeks_verdict_unasked(store):
    assert "Worse than a week ago: of 2 configs, 1 worse and 1 flat." in show(store, "").text
