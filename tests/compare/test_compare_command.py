import csv
import io
import os
import subprocess
import zipfile

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from command_kit import only, run
from helpers import PERFORMANCE, add_night, add_series, performance_csv, phone, write_run

SERIES = ["project", "suite", "model", "backend", "dtype", "mode", "device", "platform", "os", "params"]
ODD_NAMES = ["a|b", "<img src=x>", "[x](https://example.org)", "@team #12", "**a**`b`", "=1+1", "\x1b[2Ja"]


@pytest.fixture
def folders(tmp_path):
    return [
        write_run(tmp_path / name, {PERFORMANCE: performance_csv(**speedups)})
        for name, speedups in [("before", {"a": 4, "b": 2, "c": 2}), ("after", {"a": 1, "b": 2, "c": 0})]
    ]


def long_tables(tmp_path, names):
    """Return two folders in which every model's latency triples."""
    tables = [pd.DataFrame({"model": names, "metric": "latency", "value": value}) for value in (1, 3)]
    return [
        write_run(tmp_path / side, {"r.csv": table.to_csv(index=False)})
        for side, table in zip(["base", "head"], tables, strict=True)
    ]


def test_two_folders_need_no_store_and_leave_nothing_behind(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("compare", "before", "after")
    assert (result.code, result.err) == (0, "")
    assert result.out.splitlines()[:2] == [
        "Regressed: 1 model newly fails and 1 model got worse.",
        "after against before, on 3 of 3 models.",
    ]
    assert result.line_with("Speedup", "4.00×", "1.00×", "−75.0%").startswith("a ")
    assert sorted(tmp_path.iterdir()) == sorted(folders)


def test_a_side_may_be_a_file_or_a_zip(folders, tmp_path):
    with zipfile.ZipFile(tmp_path / "after.zip", "w") as archive:
        archive.write(folders[1] / PERFORMANCE, PERFORMANCE)
    assert run("compare", folders[0] / PERFORMANCE, tmp_path / "after.zip", "--check").code == 1


def test_a_folder_is_judged_with_the_noise_that_the_store_knows(bench, tmp_path, monkeypatch):
    add_series(bench, tmp_path, {"a": [60, 150, 90, 140, 70, 120, 80, 100]})
    head = write_run(tmp_path / "head", {"r.csv": "model,metric,value\na,abs_latency,135\n"})
    monkeypatch.setenv("BENCHLENS_STORE", str(tmp_path / "store"))
    found = run("compare", "latest", head, "--format", "json").json
    assert (found["verdict"], found["rows"][0]["runs"]) == ("clean", 8)
    assert run("compare", head, "--format", "json").json["base"]["commit"] == "c7"
    assert len(bench.results()) == 8


def test_json_has_the_verdict_the_summary_and_the_rows(folders):
    found = run("compare", *folders, "--format", "json").json
    assert found["verdict"] == "regressed"
    assert {"metric", "base", "head", "change", "count"} <= found["summary"][0].keys()
    assert {*SERIES, "outcome", "reason", "metric", "base", "head", "delta", "change", "verdict"} <= {
        *found["rows"][0]
    }
    failure = found["rows"][0]
    assert (failure["model"], failure["head"], failure["change"], failure["verdict"]) == (
        "c",
        None,
        None,
        None,
    )


def test_json_of_an_empty_head_has_the_same_shape(folders, tmp_path):
    found = run("compare", folders[0], write_run(tmp_path / "empty", {}), "--format", "json").json
    assert (found["verdict"], found["summary"], found["rows"]) == ("cannot_judge", [], [])


def test_sides_of_different_projects_cannot_be_judged(folders, tmp_path):
    result = run("compare", folders[0], write_run(tmp_path / "phones", {"r.json": phone("a")}), "--check")
    assert (result.code, "share no project" in result.out) == (3, True)


def test_csv_holds_the_same_rows_as_the_library(bench, folders):
    printed = pd.read_csv(io.StringIO(run("compare", *folders, "--format", "csv").out))
    rows = bench.compare(*folders).rows
    assert list(printed.columns) == list(rows.columns)
    assert printed["change"].tolist() == pytest.approx(rows["change"].tolist(), nan_ok=True)


def test_filters_narrow_the_gate(folders):
    assert run("compare", *folders, "--check", "--model", "b").code == 0
    assert run("compare", *folders, "--check", "--model", "b", "--model", "a").code == 1


def test_a_mistyped_filter_cannot_pass_the_gate(folders):
    result = run("compare", *folders, "--check", "--backend", "inductr")
    assert result.code == 3
    assert "No backend is called 'inductr'. Did you mean inductor?" in result.out


def test_unchanged_rows_are_listed_only_on_request(folders):
    assert "No change beyond noise" not in run("compare", *folders).out
    assert run("compare", *folders, "--all").line_with("2.00×", "0.0%", "short history").startswith("b ")


def test_a_skipped_file_is_named_in_the_report(folders):
    write_run(folders[1], {"broken.json": "{"})
    assert "broken.json" in run("compare", *folders, "--format", "markdown").out
    assert "broken.json" in run("compare", *folders, "--format", "json").err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Name two folders"),
        (["before", "afterr"], "no folder or file 'afterr'"),
        (["c0", "c1", "--store", "nowhere"], "no store at nowhere"),
        (["c0", "c1", "--store", "before"], "no store at before"),
        (["c0", "c7", "--store", "store"], "'c7'"),
        (["before", "after", "--config", "absent.toml"], "absent.toml"),
        (["before", "after", "--convention", "mine"], "Unknown convention"),
        (["before", "after", "--since", "yesterday"], "not a time"),
        (["before", "after", "--set", "backend"], "COLUMN=VALUE"),
        (["before", "after", "--format", "xml"], "xml"),
        (["before", "after", "--git-repo", "before"], "git cannot read"),
        (["before", "garbled"], "r.json"),
    ],
)
def test_bad_usage_is_exit_2_with_the_cause_on_stderr(
    bench, folders, tmp_path, monkeypatch, arguments, words
):
    add_series(bench, tmp_path, {"a": [1, 1]})
    write_run(tmp_path / "garbled", {"r.json": "{"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    result = run("compare", *arguments, "--check")
    assert (result.code, result.out) == (2, "")
    assert words in result.err
    assert not (tmp_path / "nowhere").exists()
    assert [path.name for path in folders[0].iterdir()] == [PERFORMANCE]


@pytest.mark.parametrize("length", [8, 3000])
def test_a_comment_fits_github_however_much_went_wrong(tmp_path, length):
    names = [f"{number:04}".ljust(length, "<") for number in range(1500)]
    result = run("compare", *long_tables(tmp_path, names), "--format", "markdown", "--check")
    assert result.code == 1
    assert len(result.out.encode()) <= 65_536
    assert "Worse (1,500)" in result.out
    assert "| 0000" in result.out
    assert "more are left out" in result.out
    assert result.out.count("<details>") == result.out.count("</details>")


def test_names_stay_text_in_every_format(tmp_path):
    sides = long_tables(tmp_path, ODD_NAMES)
    page = MarkdownIt("commonmark").enable("table").render(run("compare", *sides, "--format", "markdown").out)
    page = page.replace("<strong>Why:</strong>", "")  # the comment's own markup
    assert not any(tag in page for tag in ("<img", "<a ", "<strong", "<code", "@team", "#12", "\x1b"))
    assert "<td>a|b</td>" in page
    assert "\x1b" not in run("compare", *sides).out
    cells = {
        row["model"] for row in csv.DictReader(io.StringIO(run("compare", *sides, "--format", "csv").out))
    }
    assert "'=1+1" in cells
    assert {row["model"] for row in run("compare", *sides, "--format", "json").json["rows"]} == set(ODD_NAMES)


def test_the_comment_links_to_the_dashboard_when_there_is_one(configured, tmp_path):
    add_series(configured('dashboard_url = "https://example.org/bench"'), tmp_path, {"a": [1, 1]})
    options = ["--store", tmp_path / "store", "--config", tmp_path / "benchlens.toml", "--format", "markdown"]
    assert "(<https://example.org/bench/commits?base=c0&head=c1" in run("compare", *options).out


def test_with_git_a_branch_is_compared_with_its_nearest_ancestor_that_has_results(bench, tmp_path):
    repository = write_run(tmp_path / "repository", {})

    def git(*arguments, day=1):
        identity = {
            f"GIT_{who}_{what}": "t@example.org"
            for who in ("AUTHOR", "COMMITTER")
            for what in ("NAME", "EMAIL")
        }
        environment = os.environ | identity | {"GIT_COMMITTER_DATE": f"2025-03-0{day}T00:00:00Z"}
        done = subprocess.run(
            ["git", *arguments], cwd=repository, env=environment, capture_output=True, check=True
        )
        return done.stdout.decode().strip()

    def commit(day, *parents):
        parents = [word for parent in parents for word in ("-p", parent)]
        return git("commit-tree", git("write-tree"), "-m", f"Day {day}", *parents, day=day)

    git("init")
    root = commit(1)
    not_measured = commit(2, root)
    newer_main, topic = commit(3, not_measured), commit(4, not_measured)
    git("tag", "proposal", topic)
    for number, (name, speedup, branch) in enumerate(
        [(newer_main, 4, "main"), (root, 1, "main"), (topic, 1, "topic")]
    ):
        add_night(
            bench, tmp_path, number, {PERFORMANCE: performance_csv(a=speedup)}, commit=name, branch=branch
        )
    options = ["--store", tmp_path / "store", "--git-repo", repository, "--format", "json"]
    found = run("compare", "proposal", *options).json
    assert (found["base"]["commit"], found["head"]["commit"], found["verdict"]) == (root, topic, "clean")
    assert found["base"]["time"].startswith("2025-03-01")
    assert run("compare", *options).json["head"]["commit"] == newer_main
    assert (
        only(pd.DataFrame(run("compare", "main", "topic", *options).json["rows"]), metric="speedup")["base"]
        == 4
    )
