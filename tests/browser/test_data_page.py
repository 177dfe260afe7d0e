import io

import pandas as pd
from driving import headline, serving, visit
from playwright.sync_api import expect

from helpers import PERFORMANCE, add_series, performance_csv


def download(page, label):
    with page.expect_download() as started:
        page.get_by_test_id("stDownloadButton").get_by_role("button", name=label).first.click()
    return started.value.path().read_bytes()


def test_an_empty_store_says_how_to_add_data_and_compares_files_privately(tmp_path, bench, page):
    with serving(tmp_path, "--store", "store") as address:
        visit(page, f"{address}/data")
        expect(headline(page)).to_contain_text("no results yet")
        for side, speedup in enumerate([2, 0]):
            text = performance_csv(a=speedup, b=2).encode()
            file = {"name": PERFORMANCE, "mimeType": "text/csv", "buffer": text}
            page.locator("input[type=file]").nth(side).set_input_files(file)
        expect(page.get_by_text("Regressed: 1 model newly fails")).to_be_visible()
    assert bench.results().empty


def test_a_download_holds_the_filtered_rows(sample, page):
    visit(page, f"{sample}/data?model=resnet50&with_metric=speedup&backend=inductor_dynamic")
    rows = pd.read_parquet(io.BytesIO(download(page, "Parquet")))
    assert set(zip(rows["model"], rows["metric"], strict=True)) == {("resnet50", "speedup")}
    assert len(pd.read_csv(io.BytesIO(download(page, "CSV")))) == len(rows)


def test_names_stay_text_on_every_page_and_in_a_spreadsheet(tmp_path, bench, page):
    name = "=1+1 <i id='mine'>**a**</i> [b](c) :red[d] '\""
    add_series(
        bench, tmp_path, {name: [10, 10, "failed"], f"{name}2": [10, 10, 30]}, backend=name, suite=name
    )
    with serving(tmp_path, "--store", "store") as address:
        for path in ("", "alerts", "commits", "models", "data?view=coverage", "data?view=pivot", "data"):
            visit(page, f"{address}/{path}")
            expect(page.locator("#mine, a[href=c], [data-testid=stException]")).to_have_count(0)
            if "data" not in path:
                expect(page.get_by_test_id("stMain")).to_contain_text(name)
        expect(page.get_by_role("button", name="Download as CSV")).to_have_count(0)
        assert not pd.read_csv(io.BytesIO(download(page, "CSV")))["model"].str.startswith("=").any()
