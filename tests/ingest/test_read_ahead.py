"""Small runs are read and prepared in groups, which must not change what is stored."""

import pytest
from pandas.testing import assert_frame_equal

import benchlens
from helpers import ACCURACY, PERFORMANCE, accuracy_csv, day, performance_csv, phone, phone_failure, write_run

PLAIN = {PERFORMANCE: performance_csv(a=2.0, b=0), ACCURACY: accuracy_csv(a="pass", b="fail_accuracy")}
COUNTED_ACCURACY = "dev,name,batch_size,accuracy,graph_breaks\ncuda,a,4,pass,3\n"
COUNTERS_IN_ANOTHER_SHARD = {f"x/{PERFORMANCE}": performance_csv(a=2.0), f"y/{ACCURACY}": COUNTED_ACCURACY}
FAILED_PHONE = {"phones.json": phone("a"), "failed.json": phone_failure("b", "samsung_galaxy_s22", "Android")}
RETRIED = {
    f"test-reports-runattempt{attempt}-test-inductor-1-1/{PERFORMANCE}": performance_csv(a=speedup)
    for attempt, speedup in [(1, 2.0), (2, 3.0)]
}


@pytest.mark.parametrize(
    "nights",
    [
        [PLAIN, COUNTERS_IN_ANOTHER_SHARD, {ACCURACY: COUNTED_ACCURACY}, RETRIED, PLAIN],
        [FAILED_PHONE, PLAIN, {"notes.md": "no results"}, {"phones.json": phone("a")}],
        [COUNTERS_IN_ANOTHER_SHARD, COUNTERS_IN_ANOTHER_SHARD],
    ],
    ids=["some need merging", "two projects", "all need merging"],
)
def test_runs_read_together_are_stored_as_when_each_is_read_alone(tmp_path, monkeypatch, nights):
    for number, files in enumerate(nights):
        write_run(tmp_path / "runs" / str(number), files, commit=f"c{number}", time=day(number))
    together, alone = benchlens.connect(tmp_path / "together"), benchlens.connect(tmp_path / "alone")
    report = together.ingest(tmp_path / "runs")
    monkeypatch.setattr("benchlens.ingest.read_ahead._MOST_IN_GROUP", 1)
    assert alone.ingest(tmp_path / "runs") == report
    assert report.runs >= len(nights) - 1
    assert_frame_equal(together.results(), alone.results(), check_exact=True)
    assert_frame_equal(together.summary(), alone.summary())
