"""Suspects and a bisection's finding, wherever an alert is shown."""

import json
from pathlib import Path

from bisect_kit import COMMAND, Story

from app_kit import show
from benchlens.hosting import Host
from benchlens.runner import Bisection
from benchlens.workspace import open_context
from command_kit import run


def test_the_dialog_the_issue_text_and_the_json_have_the_finding_and_the_suspects(tmp_path):
    changes = [("Harmless (#1)", {"uv.lock": "2"}), ("Use <b>more</b> (#2)", {"state": "latency=130"})]
    story = Story(tmp_path, changes).nights()
    guilty, settings = story.commits[2], tmp_path / "team.toml"
    settings.write_text('git_repo = "repo"\nrepository = "https://example.com/team/repo"')
    assert story.bisect("--config", settings, *COMMAND).code == 0

    alert = story.alert("--config", settings)
    assert alert["bisection"]["commit"] == guilty
    assert [one["commit"] for one in alert["suspects"]] == [guilty, story.commits[1]]
    assert "suspects" not in story.alert()

    listed = run("alerts", "--store", story.store, "--git-repo", story.repository.folder)
    assert listed.line_with("Use <b>more</b>", "Is where the bisection ended")

    issue = run("alerts", "--store", story.store, "--config", settings, "--show", alert["id"])
    assert issue.line_with(f"| {guilty[:7]} | 2 | 130 ms, 130 ms")
    assert issue.line_with("Harmless", "Changes a pinned dependency, uv.lock")

    page = show(Host(open_context(story.store, settings)), f"alerts?alert={alert['id']}")
    assert f"Bisected: The change came with {guilty[:7]}, “Use <b>more</b> (#2)” by Test." in page.text
    assert "The bisection narrowed them to 1" in page.text
    assert page.links["PR 2"] == "https://example.com/team/repo/pull/2"


def test_a_bisection_that_27a25c3_stored_opens_whole(tmp_path):
    story = Story(tmp_path, ["latency=100", "unbuildable", "latency=100", "latency=130"]).nights()
    record = json.loads(Path(__file__).with_name("bisection_27a25c3.json").read_text())
    (story.store / "bisections").mkdir()
    (story.store / "bisections/a.json").write_text(json.dumps(record | {"alert": story.alert_id}))
    answer = story.alert()["bisection"]
    assert (answer["commit"], answer["runs"], answer["machine"]) == (story.commits[4], 9, "bench-1")
    assert [(one["commit"], one["value"], one["skipped"]) for one in answer["measurements"]] == [
        (one["commit"], one["value"], one["blank"]) for one in record["runs"]
    ]
    issue = run("alerts", "--store", story.store, "--show", story.alert_id)
    assert issue.line_with(f"| {story.commits[2][:7]} | 2 | does not build")
    assert "failed with HF_TOKEN=***" in [one.remark for one in Bisection.model_validate(record).runs]
