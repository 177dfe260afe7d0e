"""Links, filters, uploads and downloads keep their word on every page."""

import io
import json
import re
import zipfile
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import pandas as pd
import pytest

from app_kit import show
from benchlens.ui.shared import draw
from helpers import PERFORMANCE, add_series, performance_csv

PHONES = "project=executorch&by=device&a=Google Pixel 8 Pro&b=Samsung Galaxy S22 5G"
TORCH_TRACE = next(Path(__file__).parents[1].glob("explain/own-models/head/ranker/dedicated_log*"))


def query(link):
    return {name: values[0] for name, values in parse_qs(urlparse(link).query).items()}


@pytest.fixture
def csv_of(monkeypatch):
    """Return the page at an address, and its first CSV download as text cells."""
    files = []
    monkeypatch.setattr(draw, "download", lambda label, name, data, *_, **__: files.append((label, data)))

    def fetch(store, address):
        shown = show(store, address)
        content = next(data for label, data in files if label == "CSV")()
        content = content.decode() if isinstance(content, bytes) else content
        return shown, pd.read_csv(io.StringIO(content), dtype=str, keep_default_na=False)

    return fetch


def test_a_failed_model_opens_between_the_two_phones_and_its_log_leads_back_to_them(sample_host):
    shown = show(sample_host, f"models?{PHONES}")
    opened = show(sample_host, "models" + shown.links["mobilebert"])
    assert opened.banners[-1][1].startswith("Fails only with Google Pixel 8 Pro")
    assert query(f"?{PHONES}").items() <= query(shown.links["Open log"]).items()


def test_the_commits_page_opens_a_model_between_its_commits_whatever_came_before(sample_host):
    shown = show(sample_host, "commits?by=backend&a=inductor_dynamic&base=b3ca55e&head=1b86c9c&backwards=1")
    assert "is older than base" in shown.banners[0][1]  # what was agreed to for another pair does not count
    link = query(show(sample_host, "commits?by=backend&a=inductor_dynamic").links["resnet50"])
    assert ("by" in link, link["head"][:7]) == (False, "48fb174")


def test_a_model_of_an_alert_opens_between_the_commits_of_that_alert(sample_host):
    listed = show(sample_host, "alerts?base=b3ca55e&head=48fb174&model=BertForMaskedLM")
    alert = next(address for address in listed.links.values() if "alert=" in address)
    link = show(sample_host, f"alerts{alert}").links["BertForMaskedLM"]
    assert query(link)["head"].startswith("1b86c9c")
    assert show(sample_host, link).banners[-1][1].startswith("▼ Regressed")


@pytest.mark.parametrize("page", ["commits?", "models?"])
def test_a_comparison_says_which_failures_its_filters_hide(sample_host, page):
    shown = show(sample_host, f"{page}suite=huggingface")
    assert "Outside these filters: 3 models newly fail, 1 model got worse and" in shown.text
    assert "suite" not in query(shown.links["Clear filters"])


@pytest.mark.parametrize(
    "page",
    [
        *("?", "alerts?", "data?", "data?view=coverage&"),
        *("models?by=backend&", "models?view=since_start&", "models?view=best&", "models?view=stability&"),
    ],
)
def test_every_other_view_says_which_alerts_its_filters_hide(bench, tmp_path, page):
    for backend in ("one", "two"):
        add_series(
            bench, tmp_path, {"fine": [10, 10.1] * 5, "broken": [1] * 8 + ["failed"] * 2}, backend=backend
        )
    assert "1 open alert, with failures of broken." in show(tmp_path / "store", f"{page}model=fine").text
    assert "Outside these filters" not in show(tmp_path / "store", f"{page}model=broken&model=fine").text


def test_a_comment_made_under_filters_says_what_they_hide(sample_host, monkeypatch):
    files = {}
    monkeypatch.setattr(draw, "download", lambda label, name, data, *_: files.update({name: data}))
    show(sample_host, "commits?suite=huggingface")
    assert "Outside these filters: 3 models newly fail" in files["comment.md"]()


def test_the_search_applies_to_failures_too_and_counts_what_it_hid(sample_host):
    shown = show(sample_host, "models?q=beit")
    assert "Newly failing (1 of 3 match the search)" in shown.text
    assert [row.split()[0] for row in shown.tables["new_failure"]] == ["beit_base_patch16_224"]


@pytest.mark.parametrize("view", ["by=device&a=Google Pixel 8 Pro", "view=best&of=device"])
def test_phones_that_did_not_run_at_a_commit_show_no_other_commits_results(sample_host, view):
    shown = show(sample_host, f"models?project=executorch&platform=android&head=1336ef3&{view}")
    assert "did not run at 1336ef3 (17 Dec 2026)" in shown.banners[0][1]
    assert not shown.tables
    next(button for button in shown.app.button if button.label.startswith("Use a8e04b7")).click().run()
    assert shown.tables


def test_a_side_that_stands_in_from_an_earlier_commit_says_so(sample_host):
    shown = show(sample_host, "models?project=executorch&by=platform&a=ios&b=android&head=1336ef3")
    assert "did not run at 1336ef3 (17 Dec 2026), so the results of a8e04b7" in shown.text


def test_a_branch_counts_the_models_that_it_ran(sample_host):
    assert "on 4 of 30 models" in show(sample_host, "models?head=fuse-attention").banners[0][1]


def test_a_short_hash_finds_its_rows_and_a_long_id_fits_its_column(sample_host):
    [table] = show(sample_host, "data?with_commit=1b86c9c&model=resnet50").app.dataframe
    assert set(table.value["commit"]) == {"1b86c9c"}
    assert (
        json.loads(table.proto.columns)["source"]["width"] > 6.5 * table.value["source"].str.len().max() > 400
    )


@pytest.mark.parametrize(
    ("address", "listing", "commit"),
    [
        ("models?sort_models=-model&q=inductor_dynamic", "models", "head_"),
        ("models?view=since_start&sort_since=-model", "since", ""),
        ("models?view=best&sort_best=-latency&q=hf", "best", ""),
        ("commits?sort_new_failure=-model", "new_failure", "head_"),
    ],
)
def test_a_download_has_the_screens_rows_in_order_with_branch_and_date(
    sample_host, csv_of, address, listing, commit
):
    shown, rows = csv_of(sample_host, address)
    on_screen = [row.split()[0] for row in shown.tables[listing]]
    assert rows["model"].tolist()[: len(on_screen)] == on_screen
    assert "worst first" not in shown.text
    assert rows[f"{commit}branch"].iloc[0] == "main"
    assert rows[f"{commit}date"].iloc[0].startswith("2026-12-")


def test_the_tables_download_is_in_the_order_of_the_screen(sample_host, csv_of):
    shown, rows = csv_of(sample_host, "data?sort_table=-value")
    table = shown.app.dataframe[0].value
    assert len(rows) > len(table)
    assert rows["value"][: len(table)].astype(float).tolist() == table["value"].tolist()


@pytest.mark.parametrize("axes", ["rows=commit&columns=backend", "rows=backend&columns=commit&sort_pivot=-0"])
def test_a_pivots_download_is_its_grid_with_each_commits_branch_and_date(sample_host, csv_of, axes):
    shown, rows = csv_of(sample_host, f"data?view=pivot&{axes}")
    table = shown.app.dataframe[0].value
    assert [name[:7] for name in rows.iloc[:, 0]] == [name[:7] for name in table.iloc[:, 0]]
    assert rows.shape == table.shape
    assert re.search(r"6892bff\w*\W+fuse-attention\W+2026-12-1", rows.to_csv())


def test_a_run_opens_its_files_over_the_list(sample_host):
    shown = show(sample_host, "data?view=runs")
    link = next(address for address in shown.links.values() if "open_run=48fb174" in address)
    assert "performance.csv Read" in show(sample_host, f"data{link}").text
    assert "no such run" in show(sample_host, "data?view=runs&open_run=gone").text


def results(name=PERFORMANCE, **speedups):
    if not name.endswith(".zip"):
        return name, performance_csv(**speedups).encode()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(PERFORMANCE, performance_csv(**speedups))
    return name, content.getvalue()


def uploaded(store, base, head, filters=""):
    shown = show(store, f"data?view=files&{filters}")
    for side, files in enumerate([base, head]):
        for name, content in files:
            shown.app.file_uploader[side].set_value([(name, content, "text/plain")]).run()
    return shown


@pytest.mark.parametrize(
    "names",
    [(PERFORMANCE, PERFORMANCE), (PERFORMANCE, PERFORMANCE.replace(".", " (1).")), ("x.zip", "y.zip")],
)
def test_a_second_upload_is_another_run_until_it_is_removed(bench, tmp_path, names):
    head = [results(names[0], a=0, b=1), results(names[1], a=2, b=1.01)]
    shown = uploaded(tmp_path / "store", [results(a=2, b=2)], head)
    assert f"{names[1]} · run 2" in shown.text
    assert "2 against 1 run" in shown.tables["changes"][0]
    assert "replaced" not in shown.text
    [button for button in shown.app.button if button.label == "Remove"][-1].click().run()
    assert "1 model newly fails" in shown.banners[-1][1]


def test_zips_of_two_shards_make_one_side(bench, tmp_path):
    shown = uploaded(tmp_path / "store", [results(a=2, b=2)], [results("x.zip", a=1), results("y.zip", b=2)])
    assert "Regressed: 1 model got worse. head against base, on 2 of 2 models." in shown.banners[-1][1]


def test_the_filters_of_uploads_offer_their_values_and_say_what_they_hide(sample_host):
    shown = uploaded(sample_host, [results(a=2, b=2)], [results(a=0, b=2)], "model=b")
    assert {box.label: box.options for box in shown.app.sidebar.multiselect} == {"Model": ["a", "b"]}
    assert "Outside these filters: 1 model newly fails." in shown.text


def test_a_torch_trace_alone_is_told_what_it_needs(bench, tmp_path):
    trace = [(TORCH_TRACE.name, TORCH_TRACE.read_bytes())]
    tone, words = uploaded(tmp_path / "store", trace, trace).banners[-1]
    assert (tone, "A TORCH_TRACE log or a profiler trace explains results, but holds none" in words) == (
        "warn",
        True,
    )
