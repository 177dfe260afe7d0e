"""Clones as users have them: stale, shallow, partial, with their own settings, or called from a hook."""

import pytest
from bisect_kit import COMMAND, Repository, Story, latency, levels

import benchlens
from command_kit import run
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


def cloned(story, *options):
    origin = story.repository.folder
    story.repository.git("config", "uploadpack.allowFilter", "true")
    story.repository.git("clone", "--quiet", *options, origin.as_uri(), story.root / "clone")
    story.repository.folder = story.root / "clone"
    return origin


@pytest.mark.parametrize("depth", [2, 4], ids=["without the good commit", "with it, but a branch cut"])
def test_a_shallow_clone_is_said_to_be_too_shallow(tmp_path, depth):
    story = Story(tmp_path, levels((100, 1)))
    add = story.repository.add
    side = add([("Side", {"state": one}) for one in levels((130, 6))], "side", story.commits[:1])
    story.commits += add([("Merge", {"state": "latency=130"})], parents=[story.commits[-1], side[-1]])
    cloned(story.nights(), f"--depth={depth}")
    assert bool(story.repository.git("rev-list", "--all").count(story.commits[0])) == (depth == 4)
    for result in (story.bisect(*COMMAND), story.bisect("--next")):
        assert result.code == 2
        assert "too shallow" in result.err
    where = ["--store", story.store, "--git-repo", story.repository.folder]
    assert run("alerts", *where, "--show", story.alert_id).line_with("too shallow")


def test_a_shallow_clone_that_holds_the_range_will_do(tmp_path):
    story = Story(tmp_path, levels((100, 1), (130, 1))).nights()
    cloned(story, "--depth=4")
    assert story.bisect(*COMMAND).json["commit"] == story.commits[2]


def test_a_blobless_clone_fetches_for_a_checkout_but_not_for_an_unknown_commit(tmp_path, monkeypatch):
    story = Story(tmp_path, levels((100, 1), (130, 1))).nights()
    cloned(story, "--filter=blob:none")
    write_run(tmp_path / "nights/unknown", latency(130), commit="1234567890" * 4, time="2026-02-01")
    story.ingest()
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    assert story.alert("--git-repo", story.repository.folder)["suspects"]
    assert "cat-file" in story.lines("trace")
    assert "upload-pack" not in story.lines("trace")
    assert story.bisect(*COMMAND).json["commit"] == story.commits[2]


def test_a_submodules_bump_is_a_suspect_whatever_the_users_git_hides(tmp_path):
    story = Story(tmp_path, levels((100, 1)))
    git = story.repository.git
    git("reset", "--hard")
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},third_party/kernels")
    git("-c", "user.name=Test", "-c", "user.email=t@example.com", "commit", "--message", "Bump")
    story.commits.append(git("rev-parse", "HEAD"))
    story.repository.seconds = int(git("log", "-1", "--format=%ct"))
    git("config", "diff.ignoreSubmodules", "all")
    first, _ = story.nights().alert("--git-repo", story.repository.folder)["suspects"]
    assert (first["title"], first["paths"]) == ("Bump", ["third_party/kernels"])
    assert [reason["kind"] for reason in first["reasons"]] == ["dependency"]


def test_a_good_commit_off_the_first_parent_line_gets_no_innocent_one_found(tmp_path):
    """Main slowed down before the good commit's branch was merged, and then got a harmless commit."""
    story = Story(tmp_path, [("Guilty", {"state": "latency=130"}), ("Innocent", {"a": "1"})])
    fork, guilty, innocent = story.commits
    story.earlier += story.repository.add([("Good", {"b": "1"})], "side", [fork])
    story.commits += story.repository.add([("Merge", {"b": "1"})], parents=[innocent, story.earlier[-1]])
    story.nights()
    assert story.bisect(*COMMAND).json["commit"] == guilty
    assert guilty in story.bisect("--next").json["candidates"]


def test_a_merge_that_undoes_the_good_commits_gain_is_found_and_not_main_which_never_had_it(tmp_path):
    story = Story(tmp_path, [("Innocent", {"a": "1"})], good="latency=130")
    fork, innocent = story.commits
    story.earlier = story.repository.add([("Gain", {"state": "latency=100"})] * 4, "side", [fork])
    story.commits += story.repository.add([("Merge", {})], parents=[innocent, story.earlier[-1]])
    story.nights()
    assert story.bisect(*COMMAND).json["commit"] == story.commits[-1]
    assert story.bisect("--next").json["result"] == "range"
