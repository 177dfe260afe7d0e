"""`report --since`, as Markdown to paste."""

import subprocess

import pandas as pd
import pytest

from command_kit import run
from helpers import add_series, day

STORY = {
    "wins": [100] * 14 + [70] * 7,
    "won_before": [100] * 9 + [50] * 12,
    "mended": ["failed"] * 13 + [100] * 8,
    "slower": [100] * 15 + [130] * 6,
    "recovered": [100] * 12 + [300] * 3 + [100] * 6,
    "breaks": [100] * 17 + ["failed"] * 4,
}


@pytest.fixture
def notes(tmp_path):
    return lambda *options: run("report", "--store", tmp_path / "store", "--format", "markdown", *options)


def sections(text):
    return {part.split("\n")[0]: part for part in text.split("### ")[1:]}


@pytest.mark.parametrize("since", ["c10", "2026-01-12"])
def test_the_notes_tell_what_changed_since_the_release_and_nothing_else(bench, tmp_path, notes, since):
    add_series(bench, tmp_path, STORY, backend="inductor")
    text = notes("--since", since).out
    found = sections(text)
    assert "inductor, 1 config: latency " in found["Means"]
    assert "wins (inductor): latency 100 ms → 70.0 ms (−30.0%)" in found["Largest wins"]
    assert "mended" in found["Fixed"]
    assert "for slower (since 16 Jan 2026, c15)" in found["Still worse"]
    assert "since 18 Jan 2026, c17" in found["Still worse"]
    assert "won_before" not in text
    assert "recovered" not in text


@pytest.mark.parametrize("projects", [1, 2, 4])
def test_the_notes_fit_in_forty_lines_and_count_what_they_leave_out(bench, tmp_path, notes, projects):
    series = {f"@won{number}": [100] * 7 + [50] * 7 for number in range(50)}
    for project in range(projects):
        add_series(bench, tmp_path, series, project=f"p{project}")
    text = notes("--since", "c6").out
    assert len(text.splitlines()) <= 40
    assert text.count(" of 50)") == projects
    assert "@won" not in text


def test_a_backend_that_moved_is_not_cut_from_the_means(bench, tmp_path, notes):
    for project in range(4):
        for backend, now in ("a", 100), ("b", 100), ("z", 150):
            add_series(bench, tmp_path, {"m": [100] * 3 + [now] * 3}, project=f"p{project}", backend=backend)
    assert notes("--since", "c2").out.count("### Means (1 of 3)\n- z, 1 config: latency +50.0%") == 4


def test_a_file_that_ends_in_md_gets_the_notes_and_html_takes_a_commit_too(bench, tmp_path):
    add_series(bench, tmp_path, STORY)
    for name, words in ("notes.md", "### Still worse"), ("report.html", "Worse than 10 days ago"):
        run("report", "--store", tmp_path / "store", "--since", "c10", "--out", tmp_path / name)
        assert words in (tmp_path / name).read_text()


@pytest.mark.parametrize(("since", "words"), [("v9", "no commit that ran"), ("c20", "Nothing within")])
def test_a_wrong_start_is_refused(bench, tmp_path, notes, since, words):
    add_series(bench, tmp_path, STORY)
    printed = notes("--since", since)
    assert (printed.code, words in printed.err) == (2, True)


def test_a_tag_that_never_ran_stands_for_its_nearest_ancestor_that_did(bench, tmp_path, notes, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", "-C", tmp_path, *identity, *arguments], text=True).strip()

    git("init", "-q")
    rows = []
    for number in range(9):
        monkeypatch.setenv("GIT_COMMITTER_DATE", day(number))
        git("commit", "-q", "--allow-empty", "-m", "work")
        if number == 4:
            git("tag", "v1.0")
        else:
            rows.append({"commit": git("rev-parse", "HEAD"), "value": 100 if number < 4 else 60})
    pd.DataFrame(rows).assign(model="a", metric="abs_latency").to_csv(tmp_path / "runs.csv", index=False)
    bench.ingest(tmp_path / "runs.csv")
    assert "(−40.0%)" in sections(notes("--since", "v1.0", "--git-repo", tmp_path).out)["Largest wins"]
