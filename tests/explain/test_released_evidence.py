"""27a25c3 stored these synthetic runs, with every kind of evidence and a token. Never regenerate them."""

import shutil
from pathlib import Path

import pytest
from explain_kit import names

import benchlens
from command_kit import run


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(Path(__file__).parent / "released_store", tmp_path / "released")


def test_every_kind_of_evidence_still_explains(store):
    explanation = benchlens.connect(store).explain("base", "head")
    assert {one["dtype"]: names(one["phases"] + one["operators"]) for one in explanation.series} == {
        "amp": ["Scheduler.fused_nodes", "aten::mm"],  # from a CSV file and a trace
        "float32": ["Scheduler.fused_nodes"],  # from records
    }
    assert names(explanation.environment) == ["HF_TOKEN", "gcc", "--threads"]


@pytest.mark.parametrize(
    ("command", "form"),
    [("compare", "markdown"), ("compare", "json"), ("explain", "csv"), ("explain", "table")],
)
def test_a_token_that_was_stored_is_not_shown(store, command, form):
    printed = run(command, "base", "head", "--store", store, "--format", form).out
    assert ("TOKEN" in printed, "s3cretValue42" in printed) == (True, False)
