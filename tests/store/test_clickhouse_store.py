import sys
from http.server import BaseHTTPRequestHandler

import pandas as pd
import pytest

import benchlens
from benchlens import BenchlensError
from benchlens.store.connection import Address, Connection
from helpers import (
    ACCURACY,
    PERFORMANCE,
    accuracy_csv,
    add_night,
    mock_server,
    performance_csv,
    phone,
    phone_failure,
    plan,
)
from store_kit import harness_log, night, speedups


def fill(bench, root):
    for number, (b, word) in enumerate([(4.0, "pass"), (3.1, "pass"), (0, "fail_accuracy")]):
        files = {
            PERFORMANCE: performance_csv(a=1.1 + number / 7, b=b, c=0.8),
            ACCURACY: accuracy_csv(a="pass", b=word, c="pass", d="eager_fail_to_run"),
            "job.log": harness_log("accuracy", a="pass", e="fail_to_run"),
            "phones.json": phone("mv3", **{"avg_inference_latency(ms)": [10.0, 11.0 + number * 9]}),
            "plan.json": plan("mv3", "mv2", "ic4"),
            "failed.json": phone_failure("mv2", "samsung_galaxy_s22", "Android"),
        }
        add_night(bench, root, number, files)
    add_night(bench, root, 1, {PERFORMANCE: performance_csv(a=1.3)}, run_id="again", time="2026-01-09")


def test_summary_compare_and_results_are_the_same_in_both_stores(bench, database, tmp_path):
    remote = benchlens.connect(database.address)
    for store in (bench, remote):
        fill(store, tmp_path)
    questions = [
        lambda store: store.results(),
        lambda store: store.results(model=["a", "mv3"], status="ok"),
        lambda store: store.summary(),
        lambda store: store.summary("hud", project="inductor", model=["a", "c"]),
        lambda store: store.compare("c0", "c2", project="inductor").rows,
        lambda store: store.compare("c1", "c2", project="inductor").summary,
        lambda store: store.compare("c0", "c2", project="executorch").rows,
    ]
    for ask in questions:
        expected = ask(bench)
        assert len(expected)
        pd.testing.assert_frame_equal(ask(remote), expected, rtol=1e-12)


@pytest.mark.parametrize("failing", ["benchlens_rows", "benchlens_series", "benchlens_runs"])
def test_a_write_that_breaks_off_serves_nothing_and_can_be_repeated(database, tmp_path, monkeypatch, failing):
    bench, insert = benchlens.connect(database.address), Connection.insert
    night(bench, tmp_path, 0, a=1.0)

    def half(connection, table, rows):
        insert(connection, table, rows[: len(rows) // 2] if table == failing else rows)
        if table == failing:
            raise BenchlensError("the connection was lost")

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "insert", half)
        with pytest.raises(BenchlensError, match="was lost"):
            night(bench, tmp_path, 0, a=1.0, b=2.0)
    assert speedups(bench) == [("c0", "a", 1.0)]
    night(bench, tmp_path, 0, a=1.0, b=2.0)
    assert speedups(bench) == [("c0", "a", 1.0), ("c0", "b", 2.0)]


def test_a_run_that_lost_rows_is_named_and_left_out(database, tmp_path, caplog):
    for number in range(2):
        night(benchlens.connect(database.address), tmp_path, number, a=1.0, b=2.0)
    database.client.command("DELETE FROM benchlens_rows WHERE commit = 'c0' AND model = 'b'")
    assert speedups(benchlens.connect(database.address), "commit") == [("c1",), ("c1",)]
    assert "of commit c0 is left out" in caplog.text


def test_logs_live_in_the_folder_that_the_address_names(database, tmp_path):
    add_night(
        benchlens.connect(database.address), tmp_path, 0, {"job.log": harness_log("accuracy", a="pass")}
    )
    assert len(list((tmp_path / "beside" / "logs").glob("*.log.gz"))) == 1


def test_files_are_read_again_when_the_database_was_emptied(database, tmp_path):
    bench = benchlens.connect(database.address)
    night(bench, tmp_path, 0, a=1.0)
    database.client.command("TRUNCATE TABLE benchlens_runs")
    assert bench.ingest(tmp_path / "night0-").runs == 1


def test_a_newer_format_is_refused(database):
    benchlens.connect(database.address)
    database.client.command("INSERT INTO benchlens_format VALUES (99)")
    with pytest.raises(BenchlensError, match=r"has format 99.*Upgrade"):
        benchlens.connect(database.address)


def test_an_old_server_is_refused(database, monkeypatch):
    monkeypatch.setattr("benchlens.store.connection.LOWEST_VERSION", (99, 1))
    with pytest.raises(BenchlensError, match=r"is version \d+\.\d+.*needs .* or later"):
        benchlens.connect(database.address)


def test_an_address_gives_every_part():
    address = Address.parse("clickhouses://ci:p%2Fw%3F@127.0.0.1:8443/bench?folder=/srv/x")
    assert address == Address("127.0.0.1", 8443, "bench", "ci", "p/w?", True, "/srv/x")
    assert "p/w" not in f"{address} {address!r}"


@pytest.mark.parametrize(
    "address",
    [
        "clickhouse://ci:s3cret@127.0.0.1",
        "clickhouse://ci:s3cret@/bench",
        "clickhouse://ci:s3cret/x@127.0.0.1/bench",
        "clickhouse://ci:1#s3cret@127.0.0.1/bench",
        "clickhouse://ci:s3cret@127.0.0.1:port/bench",
        "clickhouse://127.0.0.1/bench?password=s3cret",
        "postgres://ci:s3cret@127.0.0.1/bench",
    ],
)
def test_a_malformed_address_is_explained_without_being_repeated(address, database, command):
    code, _, error = command("runs", "list", "--store", address)
    assert (code, "s3cret" in error, "user:password@host" in error) == (2, False, True)


def test_a_server_that_repeats_the_password_does_not_get_it_printed(command, tmp_path, caplog):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(403)
            self.end_headers()
            self.wfile.write(b"Code: 516. Authentication failed for ci:s3cret")

        def log_message(self, *_):
            pass

    with mock_server(Refusing) as server:
        address = f"clickhouse://ci:s3cret@127.0.0.1:{server.server_port}/bench?folder={tmp_path}"
        code, _, error = command("runs", "list", "--store", address)
    assert (code, "Authentication failed" in error) == (2, True)
    assert "s3cret" not in error + caplog.text


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "clickhouse_connect", None)
    with pytest.raises(BenchlensError, match="pip install clickhouse-connect"):
        benchlens.connect("clickhouse://127.0.0.1/bench")
