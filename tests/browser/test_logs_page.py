import re

from driving import ROOT, choose, expect_query, headline, open_page, query, rerun, upload, visit
from playwright.sync_api import expect

CAPTURED = ROOT / "tests/logs/captured"
CPU_LOG = "inductor_torchbench_perf_cpu_x86-1_94395448400.log"


def focus(page):
    return page.locator(".bl-log .focus")


def click(page, locator):
    with rerun(page):
        locator.click()


def add_log(page, name, text):
    page.get_by_role("button", name="Open your own logs").click()
    upload(page, 0, name, text)
    page.keyboard.press("Escape")


def test_open_log_shows_the_error_line_on_a_phone(sample, phone):
    visit(phone, f"{sample}/commits")
    phone.locator("tr", has_text="deit_base_distilled").get_by_text("Open log").first.click()
    expect(focus(phone)).to_contain_text("RMSE (res-fp64): nan")
    expect(focus(phone)).to_be_in_viewport()
    expect(phone.get_by_test_id("stCode")).to_contain_text("--only deit_base_distilled_patch16_224")


def test_the_overview_leads_to_an_error_line_in_one_click(sample, reader):
    visit(reader, sample)
    reader.locator(".bl-alerts > div", has_text="NaN").get_by_text("Open log").click()
    expect(focus(reader)).to_contain_text("nan")


def test_the_counts_are_of_failures_and_every_filter_applies(sample, reader):
    visit(reader, f"{sample}/logs")
    expect(headline(reader)).to_contain_text("20 failures with 4 causes; 3 failures are new")
    visit(reader, f"{sample}/logs?device=cpu_x86")
    expect(headline(reader)).to_contain_text("4 failures with 2 causes")
    expect(reader.get_by_test_id("stCode")).to_contain_text("--device cpu")
    expect(reader.locator("#listing-failed")).not_to_contain_text("· cuda")
    with reader.expect_download() as download:
        reader.get_by_test_id("stDownloadButton").get_by_role("button").click()
    assert download.value.suggested_filename == CPU_LOG


def test_each_failed_series_has_its_log_or_says_it_has_none(sample, reader):
    visit(reader, f"{sample}/logs?project=executorch&commit=8e3d5ba&model=w2l")
    expect(reader.locator(".bl-banner.tone-good")).to_have_count(0)
    expect(focus(reader)).to_contain_text("Missing operator")
    expect(reader.locator("#listing-failed").get_by_role("link", name="Open log")).to_have_count(3)


def test_failures_are_listed_when_there_are_no_logs_at_all(own_project, page):
    own_project.add({"fine": [5], "broken": ["failed"]})
    visit(page, own_project.link("logs"))
    expect(headline(page)).to_contain_text("1 series failed with no log of the failure: broken")
    expect(page.locator("#listing-failed tr", has_text="broken")).to_contain_text("no log")


def test_search_steps_through_matches_and_stays_in_a_chosen_log(sample, reader):
    visit(reader, f"{sample}/logs?find=RMSE")
    expect(reader.locator(".bl-log .focus mark")).to_have_text("RMSE")
    expect(reader.get_by_text("1 of 3 matches")).to_be_visible()
    click(reader, reader.get_by_role("button", name="Next"))
    expect(reader.get_by_text("2 of 3 matches")).to_be_visible()
    with rerun(reader):
        choose(reader, "Log", CPU_LOG)
    expect(reader.get_by_text("This log has no match")).to_be_visible()
    expect(reader.locator(".bl-log")).to_contain_text("cpu  eval")


def test_tensors_are_those_of_the_chosen_log_and_link_to_their_line(sample, reader):
    visit(reader, f"{sample}/logs?tab=tensors")
    expect(reader.get_by_text("No tensor statistics")).to_be_visible()
    expect(reader.get_by_text("first arises")).to_have_count(0)
    click(reader, reader.get_by_role("link", name=re.compile("^aoti_tensors_vit")))
    expect(reader.get_by_text("first arises")).to_be_visible()
    expect(reader.get_by_text("Try next")).to_have_count(0)
    click(reader, reader.get_by_role("link", name="See line 236"))
    expect(focus(reader)).to_contain_text("after_launch")


def test_a_pattern_lists_as_many_hits_as_it_says_and_errors_are_plain(sample, reader):
    visit(reader, f"{sample}/logs?tab=pattern&device=cpu_x86&pattern=%5Ecpu")
    count = int(reader.get_by_text("lines match.").inner_text().split()[0])
    expect(reader.get_by_text(f"20 of {count} rows")).to_be_visible()
    click(reader, reader.get_by_role("link", name=f"Show {count - 20} more"))
    expect(reader.locator("#listing-hits tbody tr")).to_have_count(count)
    for search in "tab=pattern&pattern=(a", "find=(a&regex=1":
        visit(reader, f"{sample}/logs?{search}")
        expect(reader.locator(".bl .bad")).to_have_text(
            "This is not a valid regular expression (RE2): missing ): (a"
        )


def test_uploaded_logs_have_their_own_name_and_outlast_other_pages(sample, page):
    visit(page, f"{sample}/logs?find=RMSE")
    stored = query(page)["commit"][0]
    visit(page, f"{sample}/logs?line=300")
    add_log(page, "журнал.log", "<b>**x**</b>\n" + (CAPTURED / "et_run_missing_operator.log").read_text())
    expect(headline(page)).to_have_text("1 failure with 1 cause.")
    expect(focus(page)).to_contain_text("not found")
    expect(page.locator(".bl-log")).to_contain_text("<b>**x**</b>")
    expect_query(page, commit="uploads")
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_role("button").click()
    assert download.value.suggested_filename == "журнал.log"

    visit(page, f"{sample}/logs?commit=uploads&tab=pattern&pattern=Missing")
    click(page, page.locator("#listing-hits tbody a").first)
    expect(focus(page)).to_contain_text("Missing operator")
    with rerun(page):
        choose(page, "Commit", stored[:7])
    expect(headline(page)).to_contain_text("20 failures")
    open_page(page, "Alerts")
    open_page(page, "Logs")
    with rerun(page):
        choose(page, "Commit", "Your own logs")
    expect(headline(page)).to_have_text("1 failure with 1 cause.")


def test_a_filter_applies_to_a_tensor_dump_and_says_what_it_hid(sample, reader):
    nan = headline(reader).get_by_role("link", name="NaN or infinity in aoti_tensors_vit")
    visit(reader, f"{sample}/logs?suite=timm_models")
    expect(nan).to_be_visible()
    visit(reader, f"{sample}/logs?suite=huggingface&tab=tensors")
    expect(
        reader.get_by_text(re.compile(r"Outside these filters: \d+ failures and 1 bad tensor dump"))
    ).to_be_visible()
    expect(reader.get_by_text("No tensor statistics")).to_be_visible()
    expect(reader.get_by_text("aoti_tensors_vit")).to_have_count(0)


def test_a_filter_that_hides_a_failing_upload_is_not_green(sample, page):
    visit(page, f"{sample}/logs?model=fine")
    add_log(page, "job.log", "cuda eval  fine\npass\ncuda eval  broken\nfail_accuracy\n")
    expect(headline(page)).to_have_text("Nothing failed within these filters.")
    expect(page.locator(".bl-banner.tone-good")).to_have_count(0)
    expect(page.get_by_text("Outside these filters: 1 failure.")).to_be_visible()


def test_an_upload_can_be_removed_and_a_torch_trace_is_named_for_what_it_is(sample, page):
    visit(page, f"{sample}/logs")
    page.get_by_role("button", name="Open your own logs").click()
    upload(page, 0, "job.log", "cuda eval  broken\nfail_accuracy\n")
    upload(page, 0, "trace.log", 'V0105 03:00:00.1 7 torch/x.py:1] {"artifact": {}}\n')
    expect(headline(page)).to_contain_text("1 failure with 1 cause.")
    remove = page.get_by_role("button", name=re.compile("Remove$"))
    expect(remove).to_have_count(2)
    click(page, remove.first)
    expect(remove).to_have_count(1)
    expect(headline(page).locator(".sentence")).to_contain_text(
        "trace.log is a TORCH_TRACE file, not a job's log"
    )


def search(page, text):
    with rerun(page):
        page.get_by_role("textbox", name="Search").fill(text)
        page.get_by_role("textbox", name="Search").press("Enter")


def test_a_search_moves_only_to_a_match(sample, reader):
    visit(reader, f"{sample}/logs")
    with rerun(reader):
        choose(reader, "Log", CPU_LOG)
    click(reader, reader.get_by_role("button", name="Next"))
    expect(reader).to_have_url(re.compile("[?&]line="))
    place = {name: query(reader)[name][0] for name in ("log", "line")}
    search(reader, "no such words")
    expect(reader.get_by_text("0 matches")).to_be_in_viewport()
    expect_query(reader, find="no+such+words", **place)
    expect(reader.locator(".bl-log")).to_contain_text("cpu  eval")
    search(reader, "RMSE")
    expect(reader.locator(".bl-log .focus mark")).to_have_text("RMSE")
    expect(reader.get_by_text("1 of 3 matches")).to_be_in_viewport()


def test_a_click_on_a_cause_shows_its_line_from_any_tab(sample, reader):
    visit(reader, f"{sample}/logs?tab=tensors")
    click(reader, reader.locator(".st-key-causes").get_by_role("button", name="NaN or infinity"))
    expect(focus(reader)).to_contain_text("RMSE (res-fp64): nan")
