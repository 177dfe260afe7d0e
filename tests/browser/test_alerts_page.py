from driving import headline, rerun, settle, visit
from playwright.sync_api import expect


def test_a_note_reaches_other_readers_and_a_draft_and_the_name_are_kept(own_project, page):
    own_project.add({"a": [10, 10, "failed", "failed"], "b": [10] * 4})
    visit(page, own_project.link("alerts"))
    with rerun(page):
        page.locator(".bl-alerts a").first.click()
    note = page.get_by_label("Note", exact=True)
    note.fill("<b>Bisecting</b> **now**")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    settle(page)
    page.locator(".bl-alerts a").first.click()
    expect(note).to_have_value("<b>Bisecting</b> **now**")

    page.get_by_role("dialog").get_by_label("Your name").fill('on-call "Ж"')
    page.get_by_role("button", name="Acknowledge", exact=True).click()
    expect(page.locator(".bl-notes")).to_contain_text('on-call "Ж" acknowledged')
    expect(note).to_have_value("")

    page.reload()
    expect(page.locator(".bl-notes .text")).to_have_text("<b>Bisecting</b> **now**")
    expect(page.get_by_role("dialog").get_by_label("Your name")).to_have_value('on-call "Ж"')
    page.get_by_role("button", name="Issue text").click()
    expect(page.get_by_test_id("stPopoverBody")).to_contain_text("**Last good:** c1")


def test_a_double_click_acts_once(own_project, page):
    own_project.add({"a": [10, 10, "failed", "failed"], "b": [10] * 4})
    visit(page, own_project.link("alerts"))
    with rerun(page):
        page.locator(".bl-alerts a").first.click()
    page.get_by_role("button", name="Accept as the new normal").click()
    reopen = page.get_by_role("button", name="Reopen")
    expect(reopen).to_be_visible()
    reopen.hover()
    # The second click, as it comes when the page has been quick to put another button under the pointer.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_label("Note", exact=True).fill("Twice")
    page.get_by_role("button", name="Add note").dblclick()
    expect(page.locator(".bl-notes .text")).to_have_text(["", "Twice"])
    settle(page)
    expect(reopen).to_be_visible()
    expect(page.get_by_role("dialog").locator(".bl > .bad")).to_have_count(0)


def test_the_report_from_the_overview_opens_offline(sample, new_page, tmp_path):
    page, offline = new_page(), new_page(offline=True)
    visit(page, sample)
    with page.expect_download() as started:
        page.get_by_role("button", name="Report to forward").click()
    started.value.save_as(tmp_path / "report.html")
    offline.goto((tmp_path / "report.html").as_uri())
    expect(headline(offline)).to_contain_text("a week ago")
    expect(offline.locator("body")).to_contain_text("Synthetic sample data")
    expect(offline.locator("h2")).to_have_text(["Inductor", "ExecuTorch"])
    expect(offline.locator(".charts img").first).not_to_have_js_property("naturalWidth", 0)
