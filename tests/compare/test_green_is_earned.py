"""A comparison is clean only when something was checked, and nothing in hand contradicts it."""

import pytest

from benchlens.verdict_types import Tone
from command_kit import only, run
from helpers import ACCURACY, PERFORMANCE, accuracy_csv, add_night, add_series, performance_csv, write_run

FLOAT32 = PERFORMANCE.replace("amp", "float32")


@pytest.fixture
def gate(tmp_path):
    def compare(old, new, *options):
        sides = write_run(tmp_path / "old", old), write_run(tmp_path / "new", new)
        return run("compare", *sides, "--check", *options)

    return compare


def long_table(*lines):
    return {"results.csv": "\n".join(["commit,model,metric,unit,value", *lines, ""])}


def test_other_batch_sizes_leave_nothing_to_judge(gate):
    header = "dev,name,batch_size,speedup,abs_latency\n"
    result = gate({PERFORMANCE: f"{header}cuda,a,2,0.9,695\n"}, {PERFORMANCE: f"{header}cuda,a,1,0.4,794\n"})
    assert result.code == 3
    assert "the batch sizes differ: 2 at base and 1 at head" in result.out.splitlines()[0]


def test_sides_with_no_shared_config_name_each_and_call_no_failure_new(gate):
    result = gate({PERFORMANCE: performance_csv(a=1, b=1)}, {FLOAT32: performance_csv(a=1, b=0)})
    assert result.code == 3
    assert "the sides share no config: base ran amp; head ran float32" in result.out
    assert "Failing at head (1)" in result.out
    assert "newly" not in result.out.lower()


def test_a_head_whose_files_are_not_results_names_them(gate):
    result = gate({PERFORMANCE: performance_csv(a=1)}, {"timings.csv": "one,two\n1,2\n"})
    assert result.code == 3
    assert "timings.csv" in result.out


def test_a_head_that_lost_its_timings_is_not_clean_on_its_accuracy_alone(gate):
    accuracy = {ACCURACY: accuracy_csv(a="pass")}
    result = gate(accuracy | {PERFORMANCE: performance_csv(a=1)}, accuracy)
    assert result.code == 3
    assert "only base reports speedup" in result.out


def test_accuracy_alone_on_both_sides_is_clean_and_claims_nothing_of_speed(gate):
    result = gate(*[{ACCURACY: accuracy_csv(a="pass")}] * 2)
    assert (result.code, result.out.splitlines()[0]) == (
        0,
        "Nothing fails the gate; every model still passes.",
    )


@pytest.mark.parametrize("unread", ["one,two\n1,2\n", "\0\0\0"])
@pytest.mark.parametrize("side", [0, 1])
def test_a_file_that_one_side_could_not_read_may_hold_the_regression(gate, side, unread):
    sides = [{PERFORMANCE: performance_csv(a=1), FLOAT32: performance_csv(a=1)} for _ in range(2)]
    sides[side][FLOAT32] = unread
    result = gate(*sides)
    assert result.code == 3
    assert f"results in {FLOAT32} could not be counted" in result.out


def test_a_skipped_file_of_results_is_named_and_is_never_clean(gate):
    files = {PERFORMANCE: performance_csv(a=1)}
    result = gate(files, files | {"notes.json": '[{"benchmark": '})
    assert result.code == 3
    assert "notes.json" in result.out


def test_a_config_under_a_new_name_is_not_passed_over(gate):
    shared = {FLOAT32: performance_csv(b=1)}
    renamed = PERFORMANCE.replace("inductor", "inductor_v2")
    result = gate(shared | {PERFORMANCE: performance_csv(a=2)}, shared | {renamed: performance_csv(a=1)})
    assert result.code == 3
    assert "No regression in 1 model; 1 has no result in some config." in result.out


@pytest.mark.parametrize(
    ("metric", "unit", "head", "code"),
    [("warm_start", "s", 20, 1), ("decode time", "", 20, 1), ("served", "req/s", 5, 1), ("rss", "MB", 20, 0)],
)
def test_a_plain_direction_is_inferred_and_said_to_be(gate, metric, unit, head, code):
    result = gate(long_table(f"c0,a,{metric},{unit},10"), long_table(f"c1,a,{metric},{unit},{head}"))
    assert result.code == code
    assert "1 model got worse" in result.out
    assert f"Direction inferred from the name or unit: {metric}" in result.out


def test_a_stated_direction_goes_before_an_inferred_one(configured, tmp_path):
    bench = configured('[metrics.uptime]\nbetter = "higher"\n')
    bench.ingest(write_run(tmp_path / "in", long_table("c0,a,uptime,s,10", "c1,a,uptime,s,20")))
    comparison = bench.compare("c0", "c1")
    assert (only(comparison.rows)["verdict"], comparison.notes) == ("improved", ())


def test_a_move_with_no_direction_is_in_the_headline(bench, tmp_path):
    bench.ingest(write_run(tmp_path / "in", long_table("c0,a,score,,10", "c1,a,score,,20")))
    comparison = bench.compare("c0", "c1")
    assert comparison.headline == "Nothing fails the gate; 1 model changed in score (no known direction)."
    assert comparison.tone == Tone.WARN


def test_each_series_keeps_its_unit_and_no_mean_mixes_units(bench, tmp_path):
    lines = ["c0,l,score,ms,10", "c1,l,score,ms,20", "c0,t,score,ops/s,100", "c1,t,score,ops/s,50"]
    bench.ingest(write_run(tmp_path / "in", long_table(*lines, "c0,s,score,s,0.04", "c1,s,score,s,0.08")))
    comparison = bench.compare("c0", "c1", metric="score")
    rows = comparison.rows.set_index("model")
    assert set(rows["metric"]) == {"score"}
    assert set(rows["verdict"]) == {"regressed"}
    assert rows.loc["t", ["unit", "base"]].tolist() == ["ops/s", 100]
    assert comparison.summary.query("metric == 'score'")["count"].sort_values().tolist() == [1, 2]
    means = bench.summary(commit="c0", metric="score")
    assert len(means) == 2
    assert only(means, unit="ops/s")["value"] == pytest.approx(100)
    assert {model for models in bench.alerts()["models"] for model in models} == {"l", "s", "t"}


def _delete(file):
    file.unlink()


def _truncate(file):
    file.write_bytes(file.read_bytes()[:100])


def _scramble(file):
    file.write_bytes(file.read_bytes()[::-1])


@pytest.mark.parametrize("names", [[], ["main"], ["c1", "c2"], ["c0", "latest"]])
@pytest.mark.parametrize("damage", [_delete, _truncate, _scramble])
def test_a_damaged_newest_run_is_not_replaced_by_the_one_before(bench, tmp_path, damage, names):
    for number, speedup in enumerate([2, 2, 1]):
        add_night(bench, tmp_path, number, {PERFORMANCE: performance_csv(a=speedup)})
    newest = max((tmp_path / "store" / "runs").glob("*.parquet"))
    damage(newest)
    result = run("compare", *names, "--check", "--format", "markdown", "--store", tmp_path / "store")
    assert result.code == 3
    assert newest.stem in result.out.replace("\\", "")
    assert run("compare", "c0", "c1", "--check", "--store", tmp_path / "store").code == 0
    assert bench.period(days=1).tone != Tone.GOOD


@pytest.mark.parametrize("damage", [_truncate, _scramble])
def test_damage_still_stops_the_gate_after_the_catalogue_is_rebuilt(bench, tmp_path, damage):
    for number, speedup in enumerate([2, 2, 1]):
        add_night(bench, tmp_path, number, {PERFORMANCE: performance_csv(a=speedup)})
    damage(max((tmp_path / "store" / "runs").glob("*.parquet")))
    (tmp_path / "store" / "catalogue.sqlite").unlink()
    assert run("compare", "--check", "--store", tmp_path / "store").code == 3


def test_damage_to_an_older_run_does_not_stop_the_gate(bench, tmp_path):
    for number, speedup in enumerate([2, 2, 1]):
        add_night(bench, tmp_path, number, {PERFORMANCE: performance_csv(a=speedup)})
    min((tmp_path / "store" / "runs").glob("*.parquet")).unlink()
    assert run("compare", "--check", "--store", tmp_path / "store").code == 1


def test_a_spot_check_that_regressed_keeps_latest_from_passing(bench, tmp_path):
    for number in range(2):
        add_night(bench, tmp_path, number, {PERFORMANCE: performance_csv(a=2, b=2, c=2)})
    add_night(bench, tmp_path, 2, {PERFORMANCE: performance_csv(a=1)}, trigger="on_demand")
    assert (
        bench.compare(None).headline
        == "Cannot judge: a newer run on demand fails the gate: compare c2 by name."
    )
    assert bench.compare(None, "c2").verdict == "regressed"


def test_news_from_an_unended_last_line_says_that_the_file_may_be_cut(gate):
    old, whole = long_table("c0,a,latency,ms,700"), long_table("c1,a,latency,ms,790")["results.csv"]
    assert "results.csv in head may be cut short" in gate(old, {"results.csv": whole[:-3]}).out
    assert "cut short" not in gate(old, {"results.csv": whole.replace("790\n", "700")}).out


def test_a_retry_of_the_timings_does_not_mend_a_failed_accuracy_check(bench, tmp_path):
    timings = {PERFORMANCE: performance_csv(a=1, b=1)}
    add_night(bench, tmp_path, 0, timings | {ACCURACY: accuracy_csv(a="pass", b="pass")})
    add_night(bench, tmp_path, 1, timings | {ACCURACY: accuracy_csv(a="fail_accuracy", b="pass")})
    add_night(bench, tmp_path, 1, timings, run_id="retry", time="2026-01-02T05:00")
    assert only(bench.compare("c0", "c1").rows, model="a")["outcome"] == "new_failure"


def test_a_large_move_that_noise_explains_is_named_and_is_not_green(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [60, 150, 70, 140, 80, 130, 90, 100, 135]})
    comparison = bench.compare(None)
    assert (comparison.verdict, comparison.tone) == ("clean", Tone.WARN)
    assert comparison.notes == ("Too noisy to tell, though worse by the gate's size: a (+35.0%).",)


def test_a_stale_download_beside_a_slow_one_does_not_pass_as_noise(gate):
    second = PERFORMANCE.replace(".csv", " (1).csv")
    fast = {PERFORMANCE: performance_csv(a=2)}
    result = gate(fast, fast | {second: performance_csv(a=1)})
    assert (result.code, second in result.out) == (3, True)


def test_a_result_that_a_retry_replaced_is_reported(gate):
    tries = {f"try{number}/{PERFORMANCE}": performance_csv(a=speedup) for number, speedup in [(1, 0), (2, 1)]}
    assert (
        f"replaced by a retry: try2/{PERFORMANCE} over try1/"
        in gate({PERFORMANCE: performance_csv(a=1)}, tries).out
    )


CRASH = "cuda eval  b\nTraceback (most recent call last):\nRuntimeError: CUDA error: bad\n"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"job.log": CRASH}, "Regressed: 1 model newly fails"),
        ({PERFORMANCE: performance_csv(b=0)}, "Cannot judge: head has failures in inductor"),
    ],
)
def test_a_failure_beside_a_teams_own_table_is_not_clean(bench, tmp_path, files, words):
    results = {"r.csv": "model,metric,value\na,latency(ms),10\n"}
    comparison = bench.compare(write_run(tmp_path / "a", results), write_run(tmp_path / "b", results | files))
    assert words in comparison.headline


def test_a_commit_against_itself_proves_nothing_and_backwards_is_said(bench, tmp_path):
    for night, speedup in enumerate([2, 1]):
        add_night(bench, tmp_path, night, {PERFORMANCE: performance_csv(a=speedup)})
    assert bench.compare("c1", "c1").headline == "Cannot judge: both sides are the same runs."
    backwards = bench.compare("c1", "c0")
    assert "is older than base" in backwards.notes[0]
    assert backwards.tone == "warn"
    assert not any("older" in note for note in bench.compare("c0", "c1").notes)
