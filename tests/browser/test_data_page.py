import io
import re

import pandas as pd
from driving import cell, expect_query, headline, open_page, rerun, upload, visit
from playwright.sync_api import expect

from helpers import PERFORMANCE, performance_csv


def download(page, label):
    with page.expect_download() as started:
        page.get_by_test_id("stDownloadButton").get_by_role("button", name=label).first.click()
    return started.value.path().read_bytes()


def test_uploads_are_compared_privately_within_the_filters_and_stay_across_pages(sample, sample_host, page):
    version = sample_host.context.storage.table.version()
    visit(page, f"{sample}/data?view=files")
    expect(page.get_by_role("combobox", name="Time range (not used)")).to_be_disabled()
    upload(page, 0, PERFORMANCE, performance_csv(a=2, b=2))
    upload(page, 1, PERFORMANCE.replace(".csv", " (1).csv"), performance_csv(a=0, b=2))
    upload(page, 1, "замер.json", "{")
    expect(headline(page)).to_contain_text("Regressed: 1 model newly fails")
    expect(headline(page)).to_contain_text("замер.json")

    open_page(page, "Alerts")
    visit(page, f"{sample}/data?view=files&model=b")
    expect(headline(page)).to_contain_text("on 1 of 1 model")
    expect(headline(page)).not_to_contain_text("newly fails")
    expect(page.get_by_text("Outside these filters: 1 model newly fails")).to_be_visible()
    remove = page.get_by_role("button", name=re.compile("Remove$"))
    with rerun(page):
        remove.last.click()
    expect(remove).to_have_count(2)
    expect(page.get_by_test_id("stMain")).not_to_contain_text("замер.json")
    with rerun(page):
        remove.first.click()
    expect(page.locator(".bl-banner")).to_have_count(0)
    assert sample_host.context.storage.table.version() == version


def test_a_download_holds_the_filtered_rows(sample, reader):
    visit(reader, f"{sample}/data?model=resnet50&with_metric=speedup&with_commit=1b86c9c")
    rows = pd.read_parquet(io.BytesIO(download(reader, "Parquet")))
    assert set(zip(rows["model"], rows["metric"], strict=True)) == {("resnet50", "speedup")}
    assert {commit[:7] for commit in rows["commit"]} == {"1b86c9c"}
    assert len(pd.read_csv(io.BytesIO(download(reader, "CSV")))) == len(rows)


def test_a_header_of_the_table_sorts_it_through_the_address(sample, reader):
    visit(reader, f"{sample}/data?with_status=failed&with_metric=speedup")
    table = reader.get_by_test_id("stDataFrame")
    # A grid has cells only for the columns in view.
    expect(table.get_by_role("columnheader", name="Status", include_hidden=True)).to_be_attached()
    for order, first in [("model", "beit_base_patch16_224"), ("-model", "XLNetLMHeadModel")]:
        with rerun(reader):
            table.click(position={"x": 130, "y": 18})
        expect_query(reader, sort_table=order)
        expect(cell(reader, 1, 0)).to_have_text(first)
        assert pd.read_csv(io.BytesIO(download(reader, "CSV")))["model"][0] == first


def test_coverage_names_a_lost_shard_under_a_filter_and_opens_on_the_newest_night(sample, reader, phone):
    for page in (reader, phone):
        visit(page, f"{sample}/data?view=coverage&model=resnet50")
        expect(page.locator("#listing-gaps tbody tr")).to_contain_text(["4bdcbe4"])
        expect(page.locator("#listing-gaps")).to_contain_text("No result: resnet50")
        row = page.locator(".bl-coverage tbody tr").first
        expect(row.locator("td").last).to_be_in_viewport(ratio=0.9)
        expect(row.locator("th")).to_be_in_viewport(ratio=0.9)


def test_a_pivot_labels_every_group_and_reaches_the_newest_commit(sample, reader):
    chart = reader.get_by_test_id("stVegaLiteChart")
    visit(reader, f"{sample}/data?view=pivot&rows=model")
    expect(chart.locator("[aria-label^='Y-axis'] .role-axis-label text[opacity='1']")).to_have_count(25)
    visit(reader, f"{sample}/data?view=pivot&rows=backend&columns=commit")
    expect(chart.locator("[aria-label*='Row: 48fb174']").first).to_be_attached()
    expect(chart.locator("[aria-label*='Row: 6892bff']")).to_have_count(0)  # a branch is in no line
    expect(reader.get_by_role("columnheader", include_hidden=True).nth(1)).to_have_text(
        "48fb174 · main · 2026-12-20"
    )


def test_names_stay_text_on_every_page_and_in_a_spreadsheet(own_project, page):
    name = "=1+1 <i id='mine'>**a**</i> [b](c) :red[d] '\""
    own_project.add({name: [10, 10, "failed"], f"{name}2": [10, 10, 30]}, backend=name, suite=name)
    views = [("", {}), ("alerts", {}), ("commits", {"suite": name}), ("models", {"open_model": f"{name}2"})]
    views += [("data", {"view": view}) for view in ("coverage", "pivot", "table")]
    for path, query in views:
        visit(page, own_project.link(path, **query))
        expect(page.locator("#mine, a[href=c], [data-testid=stException]")).to_have_count(0)
        if query.get("view") != "table":
            expect(page.get_by_test_id("stMain")).to_contain_text(name)
    expect(page.get_by_role("button", name="Download as CSV")).to_have_count(0)
    assert not pd.read_csv(io.BytesIO(download(page, "CSV")))["model"].str.startswith("=").any()


def test_the_downloaded_comment_says_why(sample, reader):
    visit(reader, f"{sample}/commits?base=b3ca55e&head=wider-fusion")
    comment = download(reader, "Pull request comment").decode()
    assert "**Why:**" in comment
    assert "Scheduler.fused" in comment
