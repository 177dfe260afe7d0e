"""Clones as users have them: stale, shallow, partial, with their own settings, or called from a hook."""

from bisect_kit import COMMAND, Repository, Story, latency, levels

import benchlens
from helpers import write_run


def test_a_hooks_variables_reach_neither_git_nor_the_build(tmp_path, monkeypatch):
    story = Story(tmp_path, levels((100, 1), (130, 1))).nights()
    git, folder = story.repository.git, story.repository.folder
    git("reset", "--hard")
    (folder / "state").write_text("staged")
    git("add", "state")
    monkeypatch.setenv("GIT_INDEX_FILE", str(folder / ".git/index"))
    monkeypatch.setenv("GIT_DIR", str(folder / ".git"))
    assert story.bisect("--build", "git reset --hard", *COMMAND).json["commit"] == story.commits[2]
    assert git("show", ":state") == "staged"


def test_an_open_store_follows_a_fetch(tmp_path):
    origin, clone = Repository(tmp_path / "origin"), Repository(tmp_path / "clone")
    older, newer = origin.add([("Change", {})] * 2)
    write_run(tmp_path / "runs/newer", latency(300), commit=newer, time="2026-02-01")
    write_run(tmp_path / "runs/older", latency(100), commit=older, time="2026-02-02")
    bench = benchlens.connect(tmp_path / "store", git_repo=clone.folder)
    bench.ingest(tmp_path / "runs")
    assert bench.compare(None).verdict != "regressed"
    clone.git("fetch", origin.folder, "main")
    assert bench.compare(None).verdict == "regressed"
