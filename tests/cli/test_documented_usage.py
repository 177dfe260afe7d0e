"""What the docs show is run, on the sample's last two weeks."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import benchlens
from benchlens.cli.main import COMMANDS as COMMAND_NAMES
from benchlens.cli.main import load_command
from command_kit import run

ROOT = Path(__file__).parents[2]
COMMANDS, PYTHON, OUTCOMES = (
    (ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in ("commands", "python", "outcomes")
)
NEED_A_SERVER = {"serve", "pull"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def examples():
    return [line for block in blocks(COMMANDS, "sh") for line in block.splitlines()]


def commands(group=None, prefix=""):
    found = group.commands if group else {name: load_command(name) for name in COMMAND_NAMES}
    for name, command in found.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def copy_sample(folder, since):
    def older(_, names):
        return [name for name in names if re.match(r"\d{4}-", name) and name < since]

    shutil.copytree(ROOT / "sample_data", folder / "sample_data", ignore=older)


@pytest.mark.parametrize(("name", "command"), dict(commands()).items(), ids=list(dict(commands())))
def test_every_command_has_a_section_and_an_example_whose_options_exist(name, command):
    assert f"\n## {name.split()[0]}\n" in COMMANDS
    shown = [line for line in examples() if line.startswith(f"benchlens {name} ")]
    assert shown
    used = set(re.findall(r"--[a-z0-9-]+", " ".join([*shown, command.help.partition("Example:")[2]])))
    assert used <= {option for parameter in command.params for option in parameter.opts}


def test_the_documented_commands_run(tmp_path, monkeypatch):
    copy_sample(tmp_path, since="2026-12-18")
    monkeypatch.chdir(tmp_path)
    for line in examples():
        _, *arguments = shlex.split(line, comments=True)
        if "ALERT" in arguments:
            listed = run("alerts", *arguments[2:], "--format", "json").json
            arguments[1] = next(alert["id"] for alert in listed if alert["kind"] == "regression")
        if arguments[0] not in NEED_A_SERVER:
            result = run(*arguments)
            assert result.code == int(line.partition("# exits with ")[2] or 0), (line, result.err)
            assert result.out or result.err or (tmp_path / arguments[-1]).stat().st_size, line


def test_the_python_page_runs_and_names_every_public_name_and_column(tmp_path, monkeypatch, capsys):
    copy_sample(tmp_path, since="2026-12-19")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(PYTHON, "python")), names)
    assert "models newly fail" in capsys.readouterr().out
    bench, comparison = names["bench"], names["comparison"]
    columns = [
        column
        for frame in (bench.summary(), bench.steps(), comparison.rows, comparison.summary)
        for column in frame
    ]
    methods = [name for name in vars(benchlens.Workspace) if not name.startswith("_")]
    documented = set(re.findall(r"`(\w+)[`(]", PYTHON))
    assert {*benchlens.__all__, *methods, *columns} <= documented


def test_the_notebook_runs(tmp_path, monkeypatch):
    copy_sample(tmp_path, since="2026-12-08")
    (tmp_path / "docs").mkdir()
    monkeypatch.chdir(tmp_path / "docs")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    names = {}
    for cell in json.loads((ROOT / "docs" / "example.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert "resnet50" in set(names["news"]["model"])
    assert "BertForMaskedLM" in set(names["steps"]["model"])


@pytest.mark.parametrize("toml", blocks(OUTCOMES, "toml"))
def test_the_documented_settings_are_accepted(configured, toml):
    assert configured(toml).results().empty
