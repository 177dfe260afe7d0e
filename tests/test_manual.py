"""The manual is true: its examples print what it shows, its tables are current, and its links lead somewhere.

A `console` block is run. Each line that it shows must be printed, in that order. `...` stands for any text,
and the width of a space does not count. Commands in other blocks need a server or the reader's own files.
"""

import json
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import benchlens
from benchlens.cli.main import COMMANDS, load_command
from benchlens.verdict_types import Gate, Outcome, PeriodVerdict, Verdict
from command_kit import run

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]}
TEXT = {name: page.read_text("utf-8") for name, page in PAGES.items()}
REFERENCE = runpy.run_path(str(ROOT / "tools" / "make_reference.py"))
NEED_A_SERVER = {"serve", "pull"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXT[page], re.DOTALL | re.MULTILINE)


def examples(page):
    """Return each command of a page, with the lines that are shown below it."""
    return [part.splitlines() for block in blocks(page, "console") for part in f"\n{block}".split("\n$ ")[1:]]


def prose(page):
    return re.sub(r"^```.*?^```", "", TEXT[page], flags=re.DOTALL | re.MULTILINE)


def names_in(*pages):
    return set(re.findall(r"`(\w+)[`(]", " ".join(TEXT[page] for page in pages)))


def commands(group=None, prefix=""):
    found = group.commands if group else {name: load_command(name) for name in COMMANDS}
    for name, command in found.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def is_shown(shown, printed):
    lines = (" ".join(line.split()) for line in printed.splitlines())
    patterns = (".*".join(re.escape(" ".join(part.split())) for part in line.split("...")) for line in shown)
    return all(any(re.match(pattern, line) for line in lines) for pattern in patterns if pattern != ".*")


def follow(page):
    for line, *shown in examples(page):
        program, *arguments = shlex.split(line, comments=True)
        if program != "benchlens":
            subprocess.run([program, *arguments], check=True)
            continue
        result = run(*arguments)
        assert result.code == int(line.partition("# exits with ")[2] or 0), (line, result.err)
        assert result.out or result.err or Path(arguments[-1]).stat().st_size, line
        assert is_shown(shown, result.err + result.out), f"{line}\n{result.err}{result.out}"


@pytest.fixture(scope="module")
def after_the_walkthrough(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for part in "docs", "sample_data", "tests/explain/own-models":
        shutil.copytree(ROOT / part, folder / part)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.delenv("BENCHLENS_CONFIG", raising=False)
        follow("walkthrough.md")
    return folder


@pytest.fixture
def checkout(after_the_walkthrough, monkeypatch):
    monkeypatch.chdir(after_the_walkthrough)
    monkeypatch.setenv("XDG_CACHE_HOME", str(after_the_walkthrough / "cache"))
    return after_the_walkthrough


def test_other_output_than_is_shown_is_noticed():
    printed = "Worse (1)\nbert   fails  +25%\n"
    assert is_shown(["Worse", "...", "bert ... +25%"], printed)
    assert not is_shown(["bert ... +26%"], printed)
    assert not is_shown(["bert", "Worse"], printed)


def test_the_walkthrough_ends_with_an_acknowledged_alert(checkout):
    alerts = run("alerts", "--store", "store", "--model", "BertForMaskedLM", "--format", "json").json
    assert [alert["state"] for alert in alerts] == ["acknowledged"]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page != "walkthrough.md"])
def test_a_guides_examples_print_what_it_shows(checkout, page):
    for table in blocks(page, "csv"):
        (checkout / "results.csv").write_text(table)
    follow(page)


@pytest.mark.parametrize(("name", "command"), dict(commands()).items(), ids=list(dict(commands())))
def test_every_command_has_an_example_and_all_its_examples_use_options_that_exist(name, command):
    ran = [line for page in PAGES for line, *_ in examples(page)]
    typed = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    assert any(f"benchlens {name} " in line for line in (typed if name in NEED_A_SERVER else ran))
    shown = [line.partition(f"benchlens {name} ")[2] for line in [*typed, *command.help.splitlines()]]
    used = set(re.findall(r"--[a-z0-9-]+", " ".join(line.partition(" -- ")[0] for line in shown)))
    assert used <= {option for parameter in command.params for option in parameter.opts}


def test_the_python_page_runs_and_names_every_public_name_and_column(checkout, capsys):
    [script] = blocks("python.md", "python")
    names = {}
    exec(script, names)
    assert capsys.readouterr().out.splitlines()[0] == re.search(r"# (.*)", script)[1]
    bench, comparison, some = names["bench"], names["comparison"], {"model": "vit_base_patch16_224"}
    frames = [comparison.rows, comparison.summary, bench.period(**some).rows]
    frames += [method(**some) for method in (bench.summary, bench.steps, bench.best, bench.failures)]
    columns = {column for frame in frames for column in frame}
    assert {*benchlens.__all__, *columns} - set(bench.results(**some)) <= names_in("python.md")
    assert set(bench.results(**some)) <= names_in("reference.md")


def test_every_outcome_and_verdict_is_explained():
    assert {*Outcome, *Verdict} <= names_in("reference.md")
    assert {*Gate, *PeriodVerdict} <= names_in("outcomes.md", "ranges.md", "python.md")


def test_the_series_that_the_method_is_explained_on_is_judged_as_the_page_says(tmp_path):
    nights, steps = runpy.run_path(str(ROOT / "tools" / "make_pictures.py"))["judged_series"](tmp_path)
    moved = nights.query("verdict != 'unchanged'").set_index("night")["verdict"].to_dict()
    assert moved == {12: "regressed", 52: "regressed", 66: "regressed", 69: "improved"}
    assert (list(steps["night"]), list(steps["change"].round(2))) == ([52], [0.08])


def test_the_notebook_runs(tmp_path, monkeypatch):
    def older(_, names):
        return [name for name in names if re.match(r"\d{4}-", name) and name < "2026-12-08"]

    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data", ignore=older)
    (tmp_path / "docs").mkdir()
    monkeypatch.chdir(tmp_path / "docs")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    names = {}
    for cell in json.loads((ROOT / "docs" / "example.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert "resnet50" in set(names["news"]["model"])
    assert "BertForMaskedLM" in set(names["steps"]["model"])


@pytest.mark.parametrize("page", REFERENCE["TABLES"])
def test_the_tables_that_come_from_the_code_are_current(page):
    assert TEXT[page] == REFERENCE["regenerated"](page), "Run `python tools/make_reference.py`."


@pytest.mark.parametrize("page", PAGES)
def test_links_and_their_anchors_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target.name), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


def test_the_readme_leads_to_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"/{page.name}" not in TEXT["README.md"]] == []
