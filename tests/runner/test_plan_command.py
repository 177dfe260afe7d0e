import json

import pytest

from alert_kit import ISSUE
from command_kit import run
from helpers import plan

S22 = {"model": "w2l", "config": "qnn_q8", "device_name": "samsung_galaxy_s22", "device_arn": "arn:example"}


@pytest.fixture
def run_plan(tmp_path):
    def with_entry(matrix, **entry):
        lines = [f'{column} = "{value}"' for column, value in (entry | {"issue": ISSUE}).items()]
        (tmp_path / "benchlens.toml").write_text("\n".join(["[[disabled]]", *lines]))
        (tmp_path / "matrix.json").write_text(matrix if isinstance(matrix, str) else json.dumps(matrix))
        return run("plan", tmp_path / "matrix.json", "--config", tmp_path / "benchlens.toml")

    return with_entry


def test_disabled_jobs_are_left_out_and_named_with_their_issue(run_plan):
    others = plan("w2l", "mv3")["include"]
    code, out, err = run_plan({"include": [S22, *others], "extra": 1}, model="w2l", backend="qnn_q8")
    assert (code, out.count("\n"), json.loads(out)) == (0, 1, {"include": others, "extra": 1})
    assert err == f"Skipping w2l · qnn_q8 · inference · samsung_galaxy_s22: {ISSUE}\n"


@pytest.mark.parametrize(
    ("job", "entry", "skipped"),
    [
        (S22, {"model": "w2"}, False),
        (S22, {"model": "w2l", "project": "inductor"}, False),
        (S22, {"model": "w2l", "platform": "ios"}, False),
        (S22, {"device": "Samsung Galaxy S22 5G"}, True),
        (S22, {"device": "Samsung Galaxy S22 5G (private)"}, False),
        (S22 | {"variant": "private"}, {"device": "Samsung Galaxy S22 5G (private)"}, True),
        (
            {"model": "openai/whisper", "quant": "int4", "model_safe": "w"},
            {"model": "openai/whisper_int4"},
            True,
        ),
        ({"suite": "timm", "dtype": "amp", "shard": 1}, {"project": "inductor", "suite": "timm"}, True),
        ({"suite": "timm", "shard": 1}, {"model": "vit"}, False),
        ({"project": "inductor", "suite": "timm"}, {"project": "inductor", "model": "vit"}, False),
    ],
)
def test_an_entry_matches_a_job_as_it_matches_its_results(run_plan, job, entry, skipped):
    assert json.loads(run_plan({"include": [job]}, **entry)[1])["include"] == ([] if skipped else [job])


def test_a_job_that_is_only_partly_disabled_stays_and_is_named(run_plan):
    _, out, err = run_plan({"include": [S22]}, model="w2l", os="Android 13")
    assert json.loads(out)["include"] == [S22]
    assert err.startswith("Keeping w2l")


@pytest.mark.parametrize(
    "matrix", ["{", "[]", {"include": [1]}, {"model": ["a"]}, {"include": [S22 | {"model": ""}]}]
)
def test_a_bad_matrix_prints_nothing(run_plan, matrix):
    code, out, err = run_plan(matrix, model="w2l")
    assert (code, out) == (2, "")
    assert "matrix" in err
