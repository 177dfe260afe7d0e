"""Post news of alerts to a Slack-compatible webhook. Its address is a secret: no message holds it."""

import os
import re
from collections.abc import Callable, Sequence
from http import HTTPStatus
from time import sleep
from typing import Any

import requests
from requests.adapters import Retry
from urllib3.exceptions import InvalidHeader

from benchlens import labels
from benchlens.alerts import Alert, Event, News, Priority, Stopped
from benchlens.alerts.messages.alert_text import alert_link, commits_of, full_title
from benchlens.errors import BenchlensError
from benchlens.render.links import page_link
from benchlens.settings import WEB_ADDRESS, Settings

_TIMEOUT_SECONDS = 15
_SECONDS_APART, _LONGEST_WAIT = 1.0, 60
_TRIES = 3
_DIGEST_LINES = 20
_LONGEST_TITLE, _LONGEST_REASON, _LONGEST_WHY = 400, 200, 1500
_SLACK = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Chat servers find mentions, emoji and bare links even in plain text; a word joiner stops it.
_AUTO_LINKED = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?<!::)(?=//|[\w+-]+:)|(?<=www)(?=\.)|(?<=\])(?=\()")


def message(news: Sequence[News], settings: Settings, why: Callable[[Alert], str]) -> dict[str, Any]:
    """A high alert is a message of its own; low ones are a line each in one digest."""
    if news[0].priority == Priority.HIGH:
        return _body(_paragraph(news[0], settings, why))
    lines = [_plain(f"{_opening(one)} ({_facts(one.alert)})") for one in news[:_DIGEST_LINES]]
    if len(news) > _DIGEST_LINES:
        lines.append(f"And {len(news) - _DIGEST_LINES:,} more.")
    page = settings.dashboard_url and page_link("alerts", settings.dashboard_url)
    return _body([f"Low priority: news of {labels.counted(len(news), 'alert')}", *lines, page])


def stopped_message(stop: Stopped, settings: Settings) -> dict[str, Any]:
    page = settings.dashboard_url and page_link("data", settings.dashboard_url, project=stop.project)
    return _body([_plain(f"◷ Benchmark {stop.sentence}."), page])


class Webhook:
    """Posts at most one message a second, as Slack asks, and waits when it is told to."""

    def __init__(self, settings: Settings) -> None:
        configured = settings.alerts.webhook.get_secret_value() if settings.alerts.webhook else ""
        self._address, self._pause = os.environ.get("BENCHLENS_WEBHOOK", "").strip() or configured, 0.0
        if not self._address:
            raise BenchlensError("No webhook is set. Set BENCHLENS_WEBHOOK, or `webhook` under [alerts].")
        if not re.fullmatch(WEB_ADDRESS, self._address):
            raise BenchlensError("The webhook is not a web address. It must start with https:// or http://.")

    def post(self, body: dict[str, Any]) -> None:
        for _ in range(_TRIES):
            if self._pause:
                sleep(self._pause)
            status, reason, wait = self._send(body)
            self._pause = max(wait or 0, _SECONDS_APART)
            if HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
                return
            if self._pause > _LONGEST_WAIT or (wait is None and status != HTTPStatus.TOO_MANY_REQUESTS):
                break
        asked = f", and asks to wait {wait:,.0f} seconds" if wait else ""
        raise _undelivered(f"answered with HTTP {status}{f' ({reason})' if reason else ''}{asked}")

    def _send(self, body: dict[str, Any]) -> tuple[int, str, float | None]:
        """Return the answer's status, its reason, and the seconds that it asks to wait."""
        try:
            # A redirect would turn the post into a GET, and its answer would pass for a delivery.
            with requests.post(
                self._address, json=body, timeout=_TIMEOUT_SECONDS, allow_redirects=False, stream=True
            ) as answer:
                return answer.status_code, "" if answer.ok else self._reason(answer), _retry_after(answer)
        except requests.Timeout:
            raise _undelivered(f"did not answer in {_TIMEOUT_SECONDS} seconds") from None
        except (requests.RequestException, ValueError) as error:
            raise _undelivered(f"cannot be reached ({type(error).__name__})") from None

    def _reason(self, answer: requests.Response) -> str:
        """Slack gives a word such as `channel_is_archived`. An answer that quotes the address is left out."""
        text = next(answer.iter_content(_LONGEST_REASON), b"").decode(errors="replace")
        secrets = re.findall(r"[\w-]{6,}", self._address.split("/", 3)[-1])
        if text.lstrip().startswith("<") or any(secret[:6] in text for secret in secrets):
            return ""
        return "".join(filter(str.isprintable, " ".join(text.split())))


def _retry_after(answer: requests.Response) -> float | None:
    try:
        return Retry().parse_retry_after(answer.headers.get("Retry-After", ""))
    except InvalidHeader:
        return None


def _undelivered(problem: str) -> BenchlensError:
    return BenchlensError(f"The webhook {problem}. What it did not take is posted next time.")


def _paragraph(news: News, settings: Settings, why: Callable[[Alert], str]) -> list[str | None]:
    alert, left = news.alert, news.leftover
    lines = [_opening(news), _facts(alert)]
    if left:
        lines.append(f"{left.title} (alert {left.id})")
    if news.event == Event.CONFIRMED:
        clues = {"Where": alert.location[:_LONGEST_TITLE], "Why": why(alert)[:_LONGEST_WHY]}
        lines += [f"{name}: {clue}" for name, clue in clues.items() if clue]
    return [*map(_plain, lines), alert_link(alert, settings), alert.issue]


def _opening(news: News) -> str:
    if news.event == Event.RECOVERED:
        what = "✓ Withdrawn" if news.alert.withdrawn else "✓ Recovered"
    else:
        what = f"{news.alert.kind_name} again" if news.again else news.alert.kind_name
    return f"{what}: {full_title(news.alert)[:_LONGEST_TITLE]}"


def _facts(alert: Alert) -> str:
    return " · ".join(
        [labels.project_name(alert.project), commits_of(alert), alert.status, f"alert {alert.id}"]
    )


def _plain(line: str) -> str:
    return _AUTO_LINKED.sub("\u2060", " ".join(line.split()))


def _body(lines: Sequence[str | None]) -> dict[str, Any]:
    text = "\n".join(filter(None, lines)).translate(_SLACK)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
