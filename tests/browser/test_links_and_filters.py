import re
import sys

from driving import (
    ROOT,
    choose,
    expect_query,
    free_port,
    headline,
    open_page,
    query,
    running,
    serving,
    settle,
    visit,
)
from playwright.sync_api import expect

from helpers import PERFORMANCE, add_night, performance_csv


def test_a_deep_link_is_the_first_thing_that_streamlit_run_serves(tmp_path, bench, page):
    for night, speedup in enumerate([2, 1, 1]):
        add_night(bench, tmp_path, night, {PERFORMANCE: performance_csv(a=speedup, b=3)})
    port = free_port()
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "streamlit_app.py", f"--server.port={port}"]
    command.append("--server.headless=true")
    with running(command, f"http://127.0.0.1:{port}", tmp_path, BENCHLENS_STORE="store") as address:
        visit(page, f"{address}/commits?base=c0&head=c1&model=a")
        expect(headline(page)).to_contain_text("Regressed: 1 model got worse")
        expect(page.get_by_test_id("stSidebar")).to_contain_text("Time range")
    log = (tmp_path / "server.log").read_text()
    assert re.findall(r"URL: (\S+)", log) == [address]
    assert "usage statistics" not in log


def test_a_filter_is_kept_across_pages_and_in_the_address(sample, page):
    visit(page, sample)
    choose(page.get_by_test_id("stSidebar"), "Backend", "inductor_aot_inductor")
    expect(page.locator(".bl-matrix tbody tr")).to_have_count(3)
    page.keyboard.press("Escape")
    for name in ("Commits", "Logs", "Overview"):
        open_page(page, name)
        expect_query(page, backend="inductor_aot_inductor")
    expect(page.locator(".bl-matrix tbody tr")).to_have_count(3)


def test_a_copied_link_keeps_its_commits_when_newer_runs_arrive(tmp_path, bench, new_page):
    for night in range(2):
        add_night(bench, tmp_path, night, {PERFORMANCE: performance_csv(a=2)})
    reader, later = new_page(), new_page()
    with serving(tmp_path, "--store", "store") as address:
        visit(reader, f"{address}/commits")
        expect(reader).to_have_url(re.compile("base=c0&head=c1"))
        add_night(bench, tmp_path, 2, {PERFORMANCE: performance_csv(a=0)})

        visit(later, reader.url)
        open_page(later, "Models")
        expect(headline(later)).to_contain_text("c1 against c0")

        offer = reader.get_by_role("button", name="New results have arrived")
        expect(offer).to_be_visible()
        expect(headline(reader)).to_contain_text("c1 against c0")
        offer.click()
        expect(offer).to_have_count(0)
        reader.get_by_role("button", name="Latest").click()
        expect(headline(reader)).to_contain_text("1 model newly fails")


def test_an_unknown_commit_gets_a_message_and_no_other_commit(sample, page):
    visit(page, f"{sample}/commits?head=feedbeef")
    expect(headline(page)).to_contain_text("no results for the commit 'feedbeef'")
    assert query(page) == {"head": ["feedbeef"]}


def test_a_commit_without_the_filtered_runs_offers_the_nearest(sample, page):
    visit(page, f"{sample}/commits?project=executorch&platform=android&head=1336ef3")
    expect(headline(page)).to_contain_text("1336ef3 has no results within the filters")
    page.get_by_role("button", name=re.compile("Use .* as head")).last.click()
    expect(headline(page)).not_to_contain_text("has no results")


def test_a_row_of_the_matrix_leads_to_its_comparison_and_back_returns(sample, page):
    visit(page, sample)
    page.locator(".bl-matrix tr", has_text="timm_models").get_by_text("inductor_aot_inductor").click()
    expect(headline(page)).to_contain_text("Regressed: 3 models newly fail")
    expect_query(page, suite="timm_models")
    page.go_back()
    settle(page)
    expect(page.locator(".bl-matrix tbody tr")).to_have_count(22)


def test_a_model_group_works_where_a_suite_does(sample, page):
    visit(page, f"{sample}/?suite=blueberries")
    expect(page.locator(".bl-matrix tbody tr").first).to_contain_text("inductor")
    expect(page.locator(".bl .name", has_text="blueberries").first).to_be_visible()
