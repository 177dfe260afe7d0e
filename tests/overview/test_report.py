import re

import pytest
from typer.testing import CliRunner

from benchlens import BenchlensError
from benchlens.alerts import act, watchlist
from benchlens.cli.main import app
from benchlens.workspace import open_context
from helpers import PERFORMANCE, add_night, add_series, performance_csv, phone


@pytest.fixture
def report(tmp_path):
    def write(*options):
        out = tmp_path / "report.html"
        arguments = ["report", "--store", str(tmp_path / "store"), "--out", str(out), *options]
        CliRunner().invoke(app, arguments, catch_exceptions=False)
        return out.read_text()

    return write


def sentence(page):
    return re.search(r'class="sentence">([^<]*)', page)[1]


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ([20] * 3, "Worse than a week ago: of 1 config, 1 worse."),
        ([5] * 3, "Better than a week ago: of 1 config, 1 better."),
        ([20, 10, 10], "Flat against a week ago: of 1 config, 1 flat."),
        ([10, "failed", "failed"], "Worse than a week ago: of 1 config, 1 worse."),
        ([10, 10, "failed"], "Cannot judge. 1 model failed its last run (unconfirmed)."),
    ],
)
def test_the_first_sentence_says_better_worse_or_flat(bench, tmp_path, report, last, words):
    add_series(bench, tmp_path, {"a": [10] * 12 + last, "b": [10] * 15})
    assert sentence(report()) == f"{words} Nothing has run since 15 Jan 2026."


def test_a_store_younger_than_the_period_is_not_called_flat(bench, tmp_path, report):
    add_series(bench, tmp_path, {"a": [10, 10, 20]})
    assert sentence(report()).startswith("Cannot judge")
    assert sentence(report("--days", "1")).startswith("Worse than 1 day ago")


def test_an_incomplete_run_is_judged_but_left_out_of_the_trends(bench, tmp_path, report):
    add_series(bench, tmp_path, {"a": [10] * 14 + [50], "b": [40] * 14 + [None]})
    page = report()
    assert "1 model has no result and 1 model got worse in the last run (unconfirmed)" in sentence(page)
    assert "Incomplete runs left out: 1 of 15" in page


def test_a_config_that_stopped_is_named_in_the_first_sentence(bench, tmp_path, report):
    add_series(bench, tmp_path, {"a": [10] * 20}, suite="daily")
    add_series(bench, tmp_path, {"b": [10] * 10}, suite="stopped")
    assert sentence(report()).endswith("1 config is overdue. Nothing has run since 20 Jan 2026.")


def test_one_model_is_shown_on_every_delegate_best_first(bench, tmp_path, report):
    latencies = {"xnnpack_q8": 30.0, "qnn_q8": 4.0}
    records = [phone("mv3", backend=name, avg_inference_latency=ms)[0] for name, ms in latencies.items()]
    add_night(bench, tmp_path, 0, {"results.json": records + phone("other")})
    _, spotlight = report().split("mv3 on every backend and device")
    assert re.findall(r'class="name">(\w+)', spotlight) == ["qnn_q8", "xnnpack_q8"]
    with pytest.raises(BenchlensError, match="No model called 'typo'"):
        report("--spotlight", "typo")


def test_logs_are_left_out_unless_asked_for_and_stay_text(bench, tmp_path, report):
    log = "cuda train a\nTraceback (most recent call last):\nRuntimeError: <script>private</script>\n"
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2, b=2)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=0, b=2), "job.log": log})
    assert "private" not in report()
    assert "&lt;script&gt;private" in report("--logs")


def test_names_stay_text_and_nothing_is_loaded(bench, tmp_path, report):
    name = '"><script src="x">'
    add_series(
        bench, tmp_path, {name: [10, 10, "failed"], "b": [1] * 3}, backend=name, suite=name, dtype=name
    )
    page = report()
    assert "<script" not in page
    assert set(re.findall(r'src="(\w*)', page)) == {"data"}


def test_an_empty_selection_is_an_error(bench, tmp_path, report):
    add_series(bench, tmp_path, {"a": [10]})
    with pytest.raises(BenchlensError, match="nothing to report"):
        report("--model", "b")


def test_incidents_of_the_period_are_told_with_who_had_them_and_their_issue(bench, tmp_path, report):
    add_series(bench, tmp_path, {"early": [10] * 5 + [90] * 3 + [10] * 12, "late": [10] * 14 + [230] * 4})
    snapshot = open_context(tmp_path / "store", None).snapshot()
    [alert] = [one for one in watchlist(snapshot).open if one.kind == "regression"]
    act(snapshot, alert.id, "acknowledge", "on-call", issue="https://example.com/issues/9")
    add_series(bench, tmp_path, {"late": [10] * 14 + [230] * 4 + [10] * 2})
    page = report()
    incidents = page.split("Incidents that began or ended")[1].split("Open alerts")[0]
    told = [
        "Latency rose 23× for late",
        "recovered 19 Jan 2026, after 4 days",
        "taken by on-call",
        "issues/9",
    ]
    assert all(words in incidents for words in told)
    assert "for early" not in page
    assert "for early" in report("--days", "14")


def test_every_incident_is_listed_and_unconfirmed_ones_too(bench, tmp_path, report):
    series = {
        f"m{number}": [10] * (5 + number) + ["failed"] * 3 + [10] * (17 - number) for number in range(17)
    }
    add_series(bench, tmp_path, series | {"last": [10] * 24 + [90]})
    incidents = report("--days", "21").split("Incidents that began or ended")[1].split("Open alerts")[0]
    assert all(re.search(rf"\b{model}\b", incidents) for model in [*series, "last"])
    assert "unconfirmed" in incidents


def test_a_config_says_when_its_bad_news_was_marked_not_real(bench, tmp_path, report):
    add_series(bench, tmp_path, {"a": [10] * 10 + [20] * 5, "b": [10] * 15})
    assert "not real" not in report()
    snapshot = open_context(tmp_path / "store", None).snapshot()
    act(snapshot, watchlist(snapshot).open[0].id, "dismiss", "on-call", "A slow runner")
    assert "worse: 1 model regressed; 1 model marked not real" in report()
