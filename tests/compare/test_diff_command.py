import pytest

import benchlens
from command_kit import only, outcomes, run
from helpers import PERFORMANCE, add_night, performance_csv, phone

FLOAT32 = PERFORMANCE.replace("amp", "float32")


def timed(model, latency, *place, **backend):
    return phone(model, *place, **backend, **{"avg_inference_latency(ms)": latency})


@pytest.fixture
def phones(bench, tmp_path):
    records = timed("mv3", 10, "Galaxy", backend="qnn_q8") + timed("mv3", 40, "Pixel", backend="qnn_q8")
    records += timed("mv3", 20, "iPhone", "iOS 18.0", backend="coreml_fp16")
    add_night(bench, tmp_path, 0, {"r.json": records})
    return ["--store", tmp_path / "store"]


def test_models_are_paired_on_the_columns_that_the_filters_leave_alone(bench, tmp_path):
    files = {PERFORMANCE: performance_csv(a=4, b=2, c=2, d=1), FLOAT32: performance_csv(a=1, b=2, c=0, e=1)}
    add_night(
        bench, tmp_path, 0, files | {PERFORMANCE.replace("torchbench", "huggingface"): performance_csv(a=9)}
    )
    difference = bench.diff({"dtype": "amp"}, {"dtype": "float32"}, suite="torchbench")
    assert outcomes(difference) == {
        "a": "compared",
        "b": "compared",
        "c": "new_failure",
        "d": "not_run",
        "e": "new",
    }
    assert difference.rows["model"].tolist()[:2] == ["c", "a"]
    mean = only(difference.summary, metric="speedup")
    assert (mean["change"], mean["count"], mean["total"]) == (pytest.approx(-0.5), 2, 5)
    assert only(difference.rows, model="d")["dtype"] == "amp"
    assert (
        only(
            bench.diff({"dtype": "amp"}, {"dtype": "float32"}).rows,
            metric="speedup",
            model="a",
            outcome="compared",
        )["base"]
        == 4
    )
    printed = run("diff", "dtype", "amp", "float32", tmp_path / "night0-").out
    assert printed.startswith("float32 against amp: 1 model fails only with float32 and 1 model is slower.")
    assert "Ran only with amp (2)" in printed


def test_a_failure_that_the_other_side_never_ran_does_not_fail_only_on_its_side(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1), FLOAT32: performance_csv(a=1, b=0)})
    difference = bench.diff({"dtype": "amp"}, {"dtype": "float32"})
    assert only(difference.rows, model="b", outcome="failing")["reason"] == "Fails the performance run"
    assert "fails only" not in difference.headline


def test_an_ambiguous_side_asks_which_phone(bench, phones):
    result = run("diff", "backend", "qnn_q8", "coreml_fp16", *phones)
    assert (result.code, result.out) == (2, "")
    assert all(word in result.err for word in ("Galaxy", "Pixel", "--base"))
    with pytest.raises(benchlens.BenchlensError, match="head side is ambiguous"):
        bench.diff({"platform": "ios"}, {"platform": "android"})


@pytest.mark.parametrize(
    ("narrowing", "reason"),
    [(["--base", "device=Galaxy"], "2.0× slower"), (["--device", "Pixel"], "2.0× faster")],
)
def test_across_platforms_the_device_and_system_are_dropped_from_the_pairing(phones, narrowing, reason):
    found = run("diff", "backend", "qnn_q8", "coreml_fp16", *phones, *narrowing, "--format", "json").json
    assert [row["reason"] for row in found["rows"]] == [reason]
    phone = ["The qnn_q8 side ran on Galaxy."] if "--base" in narrowing else []
    assert found["notes"] == [*phone, "The two sides also differ in platform and os."]


def test_a_difference_is_at_the_latest_commit_or_the_one_named(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2), FLOAT32: performance_csv(a=1)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=4)})
    sides = {"dtype": "amp"}, {"dtype": "float32"}
    earlier, newest = bench.diff(*sides, at="c0"), bench.diff(*sides)
    assert (only(earlier.rows, metric="speedup")["base"], earlier.notes) == (2, ())
    assert only(newest.rows, metric="speedup")["base"] == 4
    assert "different commits: c1" in newest.notes[0]


def test_a_higher_speedup_over_a_slower_eager_is_not_called_faster(bench, tmp_path):
    header = "dev,name,batch_size,speedup,abs_latency,compilation_latency\n"
    add_night(
        bench, tmp_path, 0, {PERFORMANCE: f"{header}cuda,a,8,1,10,60", FLOAT32: f"{header}cuda,a,8,2,30,20"}
    )
    difference = bench.diff({"dtype": "amp"}, {"dtype": "float32"})
    reasons = difference.rows.set_index("metric")["reason"]
    assert reasons[["abs_latency", "speedup", "compilation_latency"]].tolist() == [
        "3.0× slower",
        "2.0× higher",
        "3.0× faster to compile",
    ]
    assert difference.headline == "float32 against amp: 1 model is slower."


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["colour", "red", "blue"], "'colour' cannot differ"),
        (["backend", "qnn_q8", "qnn_q8"], "Both sides"),
        (["backend", "qnn", "coreml_fp16"], "qnn_q8"),
        (["device", "Galaxy", "Pixel", "--at", "c9"], "'c9'"),
        (["device", "Galaxy", "Pixel", "--head", "colour=red"], "Cannot filter by 'colour'"),
    ],
)
def test_a_difference_that_cannot_be_taken_is_exit_2(phones, arguments, words):
    result = run("diff", *arguments, *phones)
    assert result.code == 2
    assert words in result.err
