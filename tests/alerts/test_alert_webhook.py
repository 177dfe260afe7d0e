import json
import time
from functools import partial
from http.server import BaseHTTPRequestHandler

import pytest

from alert_kit import FAILS, add_run, levels, only, snapshot, start, watch
from benchlens.alerts import act
from command_kit import run
from helpers import add_series, day, mock_server

SECRET = "T000-very-secret"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.answers.pop(0) if self.server.answers else 200
        if status is None:
            return
        time.sleep(self.server.delay)
        if status == 200:
            self.server.bodies.append(body)
        status, headers, reason = status if isinstance(status, tuple) else (status, {}, self.path)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(reason.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(monkeypatch):
    """A mock on loopback. It gives its `answers` first, and then 200.

    An answer is a status, a status with headers and a body, or None to hang up.
    """
    with mock_server(Hook) as server:
        server.bodies, server.answers, server.delay = [], [], 0
        server.waits = []
        monkeypatch.setattr("benchlens.alerts.messages.webhook.sleep", server.waits.append)
        server.address = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        monkeypatch.setenv("BENCHLENS_WEBHOOK", server.address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture
def notify(tmp_path):
    """The synthetic nights are long past, which is news to one test only."""
    (tmp_path / "archive.toml").write_text("[alerts]\nexpect_runs = false")
    return partial(
        run, "alerts", "--notify", "--store", tmp_path / "store", "--config", tmp_path / "archive.toml"
    )


def openings(hook):
    return [body["text"].partition(":")[0] for body in hook.bodies]


def test_confirmation_and_recovery_are_posted_once_each(bench, tmp_path, hook, notify):
    add_series(bench, tmp_path, {"A": [1, FAILS, FAILS, FAILS, 1, 1], "blip": [1, 1, 1, FAILS, 1, 1]})
    posted = []
    for night in [1, 2, 2, 3, 4, 5, 2]:
        assert notify("--until", day(night))[0] == 0
        posted.append(len(hook.bodies))
    assert posted == [0, 1, 1, 1, 2, 2, 2]
    assert openings(hook) == ["✕ Failure", "✓ Recovered"]


def test_a_relapse_is_posted(bench, tmp_path, hook, notify):
    add_series(bench, tmp_path, {"A": levels((100, 6), (200, 3), (100, 1), (200, 1))})
    for night in 8, 9, 10:
        notify("--until", day(night))
    assert openings(hook) == ["▼ Regression", "✓ Recovered", "▼ Regression again"]


def test_accepted_alerts_and_those_that_nobody_heard_of_are_not_posted(bench, tmp_path, hook, notify):
    add_series(bench, tmp_path, {"over": [1, FAILS, FAILS, 1], "accepted": [1, 1, FAILS, FAILS]})
    act(snapshot(tmp_path), only(watch(tmp_path).open).id, "accept", "one")
    assert "Nothing new to post" in notify()[2]
    assert hook.bodies == []


@pytest.mark.parametrize("answer", [500, 302, None])
def test_a_failed_delivery_is_retried_and_never_shows_the_address(bench, tmp_path, hook, notify, answer):
    add_series(bench, tmp_path, {f"m{n}": [1] * (n + 1) + [FAILS] * (8 - n) for n in range(7)})
    hook.answers += [200, answer]
    code, out, err = notify()
    assert (code, len(openings(hook))) == (2, 1)
    assert "posted next time" in err
    assert SECRET not in out + err
    assert notify()[0] == 0
    text = "\n".join(body["text"] for body in hook.bodies)
    assert [text.count(alert.id) for alert in watch(tmp_path).open] == [1] * 7


def test_high_alerts_go_singly_a_second_apart_and_low_ones_in_one_digest(bench, tmp_path, hook, notify):
    small = {f"m{n}": levels((100, 8 + n), (106, 6 - n)) for n in range(3)}
    add_series(bench, tmp_path, small | {"A": [1] * 10 + [FAILS] * 4, "B": levels((100, 7), (200, 7))})
    notify()
    assert (openings(hook), hook.waits) == (["▼ Regression", "✕ Failure", "Low priority"], [1, 1])
    assert all(model in hook.bodies[-1]["text"] for model in small)


def test_an_alert_is_posted_again_only_when_it_grows_high_or_opens_with_other_series(
    bench, tmp_path, hook, notify
):
    add_series(bench, tmp_path, {"A": levels((100, 8), (106, 3))})
    notify()
    add_run(bench, tmp_path, "mid", 7.5, {"A": 106})
    notify()
    add_series(bench, tmp_path, {"B": levels((100, 8), (200, 3))})
    notify()
    act(snapshot(tmp_path), only(watch(tmp_path).open).id, "accept", "one")
    add_series(bench, tmp_path, {"C": levels((100, 8), (200, 3))})
    notify(), notify()
    assert openings(hook) == ["Low priority", "▼ Regression", "▼ Regression"]
    assert "for C" in hook.bodies[-1]["text"]


@pytest.mark.parametrize(
    ("answers", "waits", "error"),
    [
        ([(429, {"Retry-After": "7"}, "rate_limited")], [7], ""),
        ([(429, {"Retry-After": "soon"}, "")], [1], ""),
        ([(429, {"Retry-After": "2"}, "rate_limited")] * 3, [2, 2], "HTTP 429 (rate_limited)"),
        ([(429, {"Retry-After": "3600"}, "")], [], "asks to wait 3,600 seconds"),
        ([(410, {}, "channel_is_archived")], [], "HTTP 410 (channel_is_archived)."),
        ([(502, {}, "<html>Bad gateway")], [], "HTTP 502."),
    ],
)
def test_retry_after_is_honoured_and_a_refusal_gives_its_reason(
    bench, tmp_path, hook, notify, answers, waits, error
):
    add_series(bench, tmp_path, {"A": [1, FAILS, FAILS]})
    hook.answers += answers
    code, _, err = notify()
    assert (code, hook.waits, len(hook.bodies)) == (2 if error else 0, waits, 0 if error else 1)
    assert error in " ".join(err.split())


def test_a_malformed_address_is_refused_without_being_shown(bench, tmp_path, notify, monkeypatch):
    monkeypatch.setenv("BENCHLENS_WEBHOOK", SECRET)
    code, _, err = notify()
    assert code == 2
    assert "not a web address" in err
    assert SECRET not in err


def test_two_notifiers_at_once_post_once(bench, tmp_path, hook):
    add_series(bench, tmp_path, {"A": [1, FAILS, FAILS]})
    hook.delay = 1
    notifiers = [start("alerts", "--notify", "--store", tmp_path / "store") for _ in range(2)]
    assert [notifier.wait(120) for notifier in notifiers] == [0, 0]
    assert openings(hook) == ["✕ Failure", "◷ Benchmark results stopped on 3 Jan 2026"]


def test_names_stay_text_and_the_settings_give_the_address(
    bench, configured, tmp_path, hook, notify, monkeypatch
):
    monkeypatch.delenv("BENCHLENS_WEBHOOK")
    configured(
        f'dashboard_url = "https://example.com/bench"\n'
        f'[alerts]\nexpect_runs = false\nwebhook = "{hook.address}"'
    )
    add_series(bench, tmp_path, {"<!channel> @here <https://example.org|x>": [1, FAILS, FAILS]})
    assert notify("--config", tmp_path / "benchlens.toml")[0] == 0
    body = only(hook.bodies)
    assert body["mrkdwn"] is False
    assert not any(raw in body["text"] for raw in ["<", "@here", "https://example.org"])
    assert "https://example.com/bench/alerts?" in body["text"]
