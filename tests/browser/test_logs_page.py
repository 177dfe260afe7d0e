from driving import ROOT, headline, query, settle, visit
from playwright.sync_api import expect


def test_a_failure_opens_its_log_at_the_error_in_one_click(sample, page):
    visit(page, f"{sample}/commits")
    page.locator("tr", has_text="deit_base_distilled").get_by_text("Open log").click()
    expect(page.locator(".bl-log .focus")).to_contain_text("RMSE (res-fp64): nan")
    expect(page.get_by_test_id("stCode")).to_contain_text("--only deit_base_distilled_patch16_224")


def test_the_overview_leads_to_an_error_line_in_one_click(sample, page):
    visit(page, sample)
    page.locator(".bl-list > div", has_text="NaN").get_by_text("Open log").click()
    expect(page.locator(".bl-log .focus")).to_contain_text("nan")


def test_search_marks_its_matches_and_steps_through_them(sample, page):
    visit(page, f"{sample}/logs?find=RMSE")
    expect(page.locator(".bl-log .focus mark")).to_have_text("RMSE")
    expect(page.get_by_text("1 of 3 matches")).to_be_visible()
    settle(page)
    first = query(page)["line"]
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("2 of 3 matches")).to_be_visible()
    settle(page)
    assert query(page)["line"] != first


def test_a_bad_regex_gets_a_message(sample, page):
    visit(page, f"{sample}/logs?find=(a&regex=1")
    expect(page.locator(".bl .bad")).to_contain_text("missing )")


def test_an_uploaded_log_is_classified_and_shown_as_text(sample, page):
    log = (ROOT / "tests/logs/captured/et_run_missing_operator.log").read_bytes()
    file = {"name": "mine.log", "mimeType": "text/plain", "buffer": b"<b id='mine'>**x**</b>\n" + log}
    visit(page, f"{sample}/logs?top=1")
    page.get_by_role("button", name="Open your own logs").click()
    page.locator("input[type=file]").set_input_files(file)
    expect(headline(page)).to_contain_text("1 failure with 1 cause")
    settle(page)
    expect(page.locator(".bl-log")).to_contain_text("<b id='mine'>**x**</b>")
