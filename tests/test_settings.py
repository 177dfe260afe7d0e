import re
from pathlib import Path

import pytest

from benchlens import BenchlensError
from benchlens.settings import Settings, load_settings
from benchlens.table import SERIES

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLES = [
    block
    for page in sorted(DOCS.glob("*.md"))
    for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)
]


def load(tmp_path, content):
    (tmp_path / "benchlens.toml").write_bytes(content)
    return load_settings(tmp_path / "benchlens.toml")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.split()[0])
def test_the_examples_in_the_docs_load(tmp_path, example):
    assert load(tmp_path, example.encode()).model_fields_set


def test_every_setting_is_shown():
    schema = Settings.model_json_schema()
    keys = {key for section in [schema, *schema["$defs"].values()] for key in section["properties"]}
    shown = set(re.findall(r"\w+", " ".join(EXAMPLES)))
    assert keys - shown - set(SERIES) == set()


def test_a_file_from_a_windows_editor_loads(tmp_path):
    assert load(tmp_path, b'\xef\xbb\xbfmain_branch = "trunk"\r\n').main_branch == "trunk"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'main_brunch = "main"', "main_brunch: unknown setting"),
        (b"main_branch = main", "not valid TOML"),
        ('main_branch = "main"'.encode("utf-16"), "not UTF-8"),
        (b'repository = "javascript:alert(1)"', "repository"),
        (b"[metrics.speedup]\ngate = 10", "metrics.speedup.gate"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, words):
    with pytest.raises(BenchlensError, match=words):
        load(tmp_path, content)
