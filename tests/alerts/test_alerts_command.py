import csv
import io
import json
from functools import partial

import pytest

from alert_kit import FAILS, ISSUE, levels, only, watch
from command_kit import run
from helpers import add_series

HOSTILE = "=1|<b>*x*</b> @team \x1b[2J```"


@pytest.fixture
def alerts(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1] * 8 + [FAILS] * 2, "B": levels((100, 9), (120, 1), noise=0)})
    return partial(run, "alerts", "--store", tmp_path / "store")


def test_json_has_an_entry_per_open_problem(alerts):
    code, out, _ = alerts("--format", "json")
    keys = ["kind", "models", "last_good", "first_bad", "confirmed", "state"]
    assert code == 0
    assert [[entry[key] for key in keys] for entry in json.loads(out)] == [
        ["failure", ["A"], "c7", "c8", True, "open"],
        ["regression", ["B"], "c8", "c9", False, "open"],
    ]


def test_until_replays_an_earlier_night(alerts):
    assert json.loads(alerts("--format", "json", "--until", "2026-01-08")[1]) == []
    assert alerts("--until", "2026-01-08")[1].strip() == "All clear: no open alerts."
    assert alerts("--until", "2026-01-08", "--format", "csv")[1].startswith("id,project,kind")


def test_the_table_leads_with_the_headline_and_follows_filters(alerts):
    out = alerts("--model", "B")[1]
    assert out.startswith("New: 1 model got worse; results stopped on 10 Jan 2026")
    assert "Latency rose 20% for B" in out
    assert "Failure" not in out


def test_files_can_stand_in_for_a_store(alerts, tmp_path):
    loose = run("alerts", tmp_path / "series0.csv", "--format", "json")[1]
    assert loose == alerts("--format", "json")[1]


def test_an_alert_is_accepted_noted_shown_and_reopened(alerts, tmp_path):
    id = watch(tmp_path).open[0].id
    assert alerts("--accept", id, "--text", "Dropped upstream", "--author", "one")[0] == 0
    assert alerts("--note", id, "--issue", ISSUE)[0] == 0
    assert id not in alerts()[1]
    assert id in alerts("--all")[1]
    text = alerts("--show", id)[1]
    assert text.startswith("# A fails the performance run\n")
    assert all(words in text for words in ["**Last good:** c7", "one accepted", "Dropped upstream", ISSUE])
    assert only(json.loads(alerts("--reopen", id, "--format", "json")[1]))["state"] == "open"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["--acknowledge", "00000000"], "No alert has the id"),
        (["--show", "x", "--accept", "y"], "only one of"),
        (["--text", "hello"], "go with"),
        (["somewhere", "--accept", "abcd"], "kept in a store"),
        (["--branch", "try"], "main branch"),
        (["--notify"], "No webhook is set"),
    ],
)
def test_bad_usage_exits_with_2_and_says_why(alerts, words, error):
    code, _, err = alerts(*words)
    assert code == 2
    assert error in err


def test_names_and_notes_stay_text(bench, tmp_path):
    add_series(bench, tmp_path, {HOSTILE: [1] + [FAILS] * 9})
    alerts = partial(run, "alerts", "--store", tmp_path / "store")
    id = only(watch(tmp_path).open).id
    alerts("--note", id, "--text", f"{HOSTILE}\n# heading", "--author", HOSTILE)
    prose, _, entry = alerts("--show", id)[1].partition("````toml")
    assert "[[disabled]]" in entry
    for markdown in prose, alerts("--format", "markdown")[1]:
        assert not any(raw in markdown for raw in ["<b>", "*x*", "@team", "1|", "\x1b", "\n# heading"])
    assert "\x1b" not in alerts()[1]
    assert next(csv.DictReader(io.StringIO(alerts("--format", "csv")[1])))["models"].startswith("'=")


def test_since_leaves_out_older_alerts_and_says_so(alerts):
    assert [entry["models"] for entry in alerts("--since", "2026-01-10", "--format", "json").json] == [["B"]]
    assert "1 open alert from before --since" in alerts("--since", "2026-01-10")[2]
