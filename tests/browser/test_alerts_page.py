import pytest
from driving import headline, query, serving, visit
from playwright.sync_api import expect

from helpers import add_series


@pytest.fixture
def broken(tmp_path, bench):
    add_series(bench, tmp_path, {"a": [10, 10, "failed", "failed"], "b": [10] * 4})
    return tmp_path


def test_an_acknowledgement_reaches_other_readers_and_survives_a_restart(broken, new_page):
    first, second = new_page(), new_page()
    with serving(broken, "--store", "store") as address:
        visit(first, f"{address}/alerts")
        first.get_by_role("button", name="Failure").click()
        first.get_by_label("Note", exact=True).fill("<b>Bisecting</b> **now**")
        first.get_by_label("Issue link").fill("not a link")
        first.get_by_role("button", name="Acknowledge", exact=True).click()
        expect(first.get_by_role("dialog")).to_contain_text("must be a web address")

        first.get_by_label("Issue link").fill("https://example.com/issues/1")
        first.get_by_label("Your name").fill("on-call")
        first.get_by_role("button", name="Acknowledge", exact=True).click()
        expect(first.locator(".bl-notes")).to_contain_text("on-call acknowledged")
        [alert] = query(first)["alert"]
    with serving(broken, "--store", "store") as address:
        visit(second, f"{address}/alerts?alert={alert}")
        expect(second.locator(".bl-notes .text")).to_have_text("<b>Bisecting</b> **now**")
        second.get_by_role("button", name="Issue text").click()
        expect(second.get_by_test_id("stPopoverBody")).to_contain_text("**Last good:** c1")


def test_a_read_only_server_offers_no_form(broken, page):
    with serving(broken, "--store", "store", "--read-only") as address:
        visit(page, f"{address}/alerts")
        page.get_by_role("button", name="Failure").click()
        expect(page.get_by_role("dialog")).to_contain_text("read-only")
        expect(page.get_by_role("button", name="Acknowledge", exact=True)).to_have_count(0)


def test_an_unknown_alert_gets_a_message(sample, page):
    visit(page, f"{sample}/alerts?alert=nothing")
    expect(headline(page)).to_contain_text("No alert has the id 'nothing'")


def test_the_report_from_the_overview_opens_offline(sample, new_page, tmp_path):
    page, offline = new_page(), new_page(offline=True)
    visit(page, sample)
    with page.expect_download() as started:
        page.get_by_role("button", name="Report to forward").click()
    started.value.save_as(tmp_path / "report.html")
    offline.goto((tmp_path / "report.html").as_uri())
    expect(headline(offline)).to_contain_text("a week ago")
    expect(offline.locator("body")).to_contain_text("Synthetic sample data")
    expect(offline.locator(".charts img").first).not_to_have_js_property("naturalWidth", 0)
