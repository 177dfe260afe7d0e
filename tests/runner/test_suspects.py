"""The commits of an alert's range, and the reasons to suspect them."""

import pytest
from bisect_kit import Repository, Story, latency

import benchlens
from benchlens.alerts import watchlist
from benchlens.runner import alerts_json, which_commit_markdown
from benchlens.workspace import open_context
from command_kit import run
from helpers import ACCURACY, accuracy_csv, phone, write_run

TRACEBACK = """cuda train toy
Traceback (most recent call last):
  File "/opt/lib/python3.11/site-packages/other/setup.py", line 1, in start
  File "/opt/lib/python3.11/site-packages/torch/_dynamo/output_graph.py", line 10, in compile
    return backend(graph)
  File "/opt/lib/python3.11/site-packages/torch/_inductor/lowering.py", line 20, in lower
    assert size
AssertionError: no size
fail_to_run
"""


def touching(*paths):
    return [(path, {path: "changed"}) for path in paths]


def opened(story, settings=""):
    (story.root / "benchlens.toml").write_text(settings)
    snapshot = open_context(story.store, story.root / "benchlens.toml", story.repository.folder).snapshot()
    [alert] = watchlist(snapshot).alerts
    return snapshot, alert


def listed(snapshot, alert):
    return alerts_json(snapshot, [alert])[0]["suspects"]


def reasons(story, settings=""):
    suspects = listed(*opened(story, settings))
    return [(one["title"], [reason["kind"] for reason in one["reasons"]]) for one in suspects]


def test_a_failures_suspects_are_ranked_by_its_traceback_then_by_their_paths(tmp_path):
    expected = [
        ("torch/_inductor/lowering.py", ["raised_here", "backend"]),
        ("torch/_dynamo/output_graph.py", ["traceback", "project"]),
        ("torch/_inductor/ir.py", ["backend"]),
        (".ci/docker/ci_commit_pins/triton.txt", ["dependency"]),
        ("torch/fx/node.py", ["project"]),
        ("setup.py", []),
        ("test/inductor/test_ir.py", []),
    ]
    story = Story(tmp_path, touching(*sorted(path for path, _ in expected)))
    failed = {ACCURACY: accuracy_csv(toy="fail_to_run"), "job.log": TRACEBACK}
    assert reasons(story.nights({ACCURACY: accuracy_csv(toy="pass")}, failed)) == expected


def harness_night(fusing_seconds=1, addmm_calls=10):
    stem, total = "inductor_torchbench_amp_training_cuda", 10 + fusing_seconds
    spans = [("user_annotation", "actual", 0, addmm_calls * 1000)]
    spans += [("cpu_op", "aten::addmm", call * 1000, 1000) for call in range(addmm_calls)]
    events = [
        {"ph": "X", "pid": 1, "tid": 1, "cat": category, "name": name, "ts": start, "dur": length}
        for category, name, start, length in spans
    ]
    return {
        f"{stem}_performance.csv": "dev,name,batch_size,speedup,abs_latency,compilation_latency\n"
        f"cuda,toy,4,{20 / addmm_calls},{addmm_calls},{total}\n",
        f"{stem}_performance_compilation_metrics.csv": "dev,name,batch_size,_compile.compile_inner,"
        f"Scheduler.fused_nodes\ncuda,toy,4,{total},{fusing_seconds}\n",
        f"profiler_traces/{stem}_toy_rank_0.json": {"schemaVersion": 1, "traceEvents": events},
    }


@pytest.mark.parametrize(
    ("change", "first"),
    [({"fusing_seconds": 9}, ("Fuse", ["phase", "backend"])), ({"addmm_calls": 30}, ("Split", ["operator"]))],
)
def test_the_phase_or_operator_that_explain_blames_leads_to_its_code(tmp_path, change, first):
    changes = [
        ("Other", {"torch/_inductor/ir.py": "baddmm()"}),
        ("Test", {"test/test_ops.py": "aten.addmm"}),
        ("Fuse", {"torch/_inductor/scheduler.py": "fuse"}),
        ("Split", {"torch/_decomp/rules.py": "@register(aten.addmm)"}),
    ]
    ranked = reasons(Story(tmp_path, changes).nights(harness_night(), harness_night(**change)))
    assert ranked[0] == first
    assert not {"phase", "operator"} & {kind for _, kinds in ranked[1:] for kind in kinds}


def test_a_phones_suspects_touch_its_own_backend(tmp_path):
    story = Story(tmp_path, touching("backends/xnnpack/a.cpp", "backends/qualcomm/a.cpp"))
    story.nights(*({"r.json": phone("mv3", backend="qnn_q8", latency=ms)} for ms in (10, 20)))
    assert reasons(story) == [("backends/qualcomm/a.cpp", ["backend"]), ("backends/xnnpack/a.cpp", [])]


@pytest.mark.parametrize("pattern", ["./src/core/", "src/c*/*.c"])
def test_a_team_names_its_projects_paths(tmp_path, pattern):
    story = Story(tmp_path, touching("src/core_utils.c", "src/core/a.c")).nights()
    settings = f'[paths]\nbenchmarks = ["{pattern}"]'
    assert reasons(story, settings) == [("src/core/a.c", ["project"]), ("src/core_utils.c", [])]


@pytest.mark.parametrize("message", ["Undo\n\nThis reverts commit {}.", 'Back out "Tune it"'])
def test_a_commit_that_was_reverted_when_the_alert_recovered_comes_first(tmp_path, message):
    story = Story(tmp_path, [("Other (#1)", {"uv.lock": "2"}), ("Tune it (#2)", {"a": "1"})]).nights()
    for commit in story.repository.add(
        [(message.format(story.commits[2]), {}), ("Later", {}), ("Later", {})]
    ):
        story.night(commit, latency(100))
    story.ingest()
    assert reasons(story) == [("Tune it (#2)", ["reverted"]), ("Other (#1)", ["dependency"])]


def test_a_suspect_has_its_author_paths_and_pull_request_and_its_words_stay_text(tmp_path):
    stacked = "Stacked (#7)\n\nPull Request resolved: https://example.com/upstream/pull/70"
    changes = [("Add <b>|</b> @all (#5)", {"naïve file.py": "1", "b.py": "1"}), (stacked, {}), ("Plain", {})]
    story = Story(tmp_path, changes).nights()
    view = opened(story, 'repository = "https://example.com/team/repo"')
    first, *others = listed(*view)
    assert first == {
        "commit": story.commits[1],
        "title": "Add <b>|</b> @all (#5)",
        "author": "Test",
        "pull_request": "https://example.com/team/repo/pull/5",
        "paths": ["b.py", "naïve file.py"],
        "reasons": [],
    }
    assert [one["pull_request"] for one in others] == ["https://example.com/upstream/pull/70", None]
    _, text = which_commit_markdown(*view)
    assert "3 commits lie between" in text
    assert "<b>" not in text
    assert "@all" not in text


def test_a_clone_that_lacks_the_range_says_so(tmp_path):
    story = Story(tmp_path, touching("a")).nights()
    story.repository = Repository(tmp_path / "empty")
    _, text = which_commit_markdown(*opened(story))
    assert "has no commit" in text


def test_each_project_may_have_its_own_repository_named_from_the_settings_folder(tmp_path):
    story = Story(tmp_path, touching("a")).nights()
    Repository(tmp_path / "empty")
    (tmp_path / "team.toml").write_text('git_repo = "empty"\n[git_repos]\nbenchmarks = "repo"')
    answer = run(
        "bisect", story.alert()["id"], "--next", "--store", story.store, "--config", tmp_path / "team.toml"
    )
    assert answer.code == 0
    assert story.commits[1] in answer.err


def test_commits_of_one_second_keep_their_order_whenever_they_were_run(tmp_path):
    repository = Repository(tmp_path / "repo")
    commits = repository.add([("Stacked", {})] * 4, gap=0)
    for day, commit in enumerate(reversed(commits), 1):
        write_run(tmp_path / "runs" / commit, latency(1), commit=commit, time=f"2026-02-0{day}")
    run("ingest", tmp_path / "runs", "--store", tmp_path / "store", "--git-repo", repository.folder)
    points = open_context(tmp_path / "store").snapshot().project("benchmarks").main
    assert [point.commit for point in points] == commits


def test_the_library_lists_the_suspects_that_the_command_does(tmp_path):
    story = Story(tmp_path, touching("torch/fx/node.py", "README.md")).nights(latency(10), latency(20))
    repository = story.repository.folder
    [printed] = run("alerts", "--store", story.store, "--git-repo", repository, "--format", "json").json
    [row] = benchlens.connect(story.store, git_repo=repository).alerts().to_dict("records")
    assert set(row) == set(printed)
    assert [one["title"] for one in row["suspects"]] == ["torch/fx/node.py", "README.md"]
