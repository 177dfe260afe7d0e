"""docs/nginx.conf as it stands, with only its ports and the password file's place changed."""

import shutil
import tempfile
from pathlib import Path

import pytest
import requests
from driving import ROOT, free_port, headline, open_page, rerun, running, serving, visit
from playwright.sync_api import expect
from test_api import SIGNED, TOKEN, push, zipped

from helpers import day

READER = {"username": "reader", "password": "letmein"}
AUTH = tuple(READER.values())
FRAME = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    include site.conf;
}
"""


@pytest.fixture(scope="module")
def proxy():
    nginx = shutil.which("nginx")
    assert nginx, "These tests need nginx on PATH; `make test` provides it."
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)  # nginx gives its own folders to another user when it runs as root
        (folder / "benchlens.toml").write_text('[server]\nuser_header = "X-Forwarded-User"\n')
        (folder / "benchlens.htpasswd").write_text("{username}:{{PLAIN}}{password}\n".format(**READER))
        (folder / "nginx.conf").write_text(FRAME)
        with serving(folder, "--store", "store", "--base-path", "/bench", BENCHLENS_TOKEN=TOKEN) as upstream:
            site = (ROOT / "docs/nginx.conf").read_text().replace("http://127.0.0.1:8501", upstream)
            (folder / "site.conf").write_text(site.replace(":8080", f":{port}").replace("/etc/nginx", name))
            command = [nginx, "-p", name, "-c", "nginx.conf"]
            with running(command, f"http://127.0.0.1:{port}/bench", folder) as address:
                for night, speedup in enumerate([2, 0]):
                    push(
                        address, zipped(a=speedup, b=2), commit=f"c{night}", time=day(night)
                    ).raise_for_status()
                yield address


@pytest.mark.parametrize("headers", [{}, SIGNED], ids=["nothing", "the token"])
@pytest.mark.parametrize(
    "path", ["", "commits", "api/alerts", "api/compare?base=c0", "api/runs", "_stcore/stream", "media/a.csv"]
)
def test_nothing_can_be_read_without_signing_in(proxy, path, headers):
    assert requests.get(f"{proxy}/{path}", headers=headers).status_code in (401, 403)


def test_a_push_still_needs_the_token(proxy):
    assert push(proxy, zipped(a=1), headers={}).status_code == 401


def test_the_api_answers_under_the_prefix(proxy):
    assert requests.get(f"{proxy}/api/compare?base=c0&head=c1", auth=AUTH).json()["verdict"] == "regressed"


def test_pages_links_and_downloads_work_under_the_prefix(proxy, new_page):
    page = new_page(http_credentials=READER)
    visit(page, f"{proxy}/")
    page.get_by_text("Compare with the run before").click()
    expect(headline(page)).to_contain_text("1 model newly fails")
    assert page.url.startswith(f"{proxy}/commits")
    with page.expect_download() as started:
        page.get_by_role("button", name="CSV").last.click()
    assert "new_failure" in started.value.path().read_text()
    assert requests.get(started.value.url).status_code == 401


def test_a_note_takes_its_author_from_the_proxy_alone(proxy, new_page):
    page = new_page(http_credentials=READER, extra_http_headers={"X-Forwarded-User": "somebody-else"})
    visit(page, f"{proxy}/commits")
    open_page(page, "Alerts")
    with rerun(page):
        page.locator(".bl-alerts a").first.click()
    page.get_by_label("Note", exact=True).fill("Looking into it")
    expect(page.get_by_label("Your name")).to_have_count(0)
    page.get_by_role("button", name="Acknowledge", exact=True).click()
    expect(page.locator(".bl-notes")).to_contain_text("reader acknowledged")
    expect(page.locator(".bl-notes .text")).to_have_text("Looking into it")
