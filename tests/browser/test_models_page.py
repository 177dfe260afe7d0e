import pytest
from driving import cell, choose, click_first_column, expect_query, headline, query, serving, settle, visit
from playwright.sync_api import expect

import benchlens
from helpers import PERFORMANCE, add_night, performance_csv


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    """Changes of −30%, −4%, +9% and +100%, and a failure, on two backends."""
    folder = tmp_path_factory.mktemp("changes")
    nights = [dict.fromkeys("abcde", 2), {"a": 4, "b": 1.92, "c": 0, "d": 1.4, "e": 2.18}]
    for night, speedups in enumerate(nights):
        files = {PERFORMANCE: performance_csv(**speedups)}
        files[PERFORMANCE.replace("inductor", "other")] = performance_csv(d=3)
        add_night(benchlens.connect(folder / "store"), folder, night, files)
    with serving(folder, "--store", "store") as address:
        yield f"{address}/models?backend=inductor"


def expect_order(page, models):
    for row, model in enumerate(models):
        expect(cell(page, 0, row)).to_have_text(model)


def test_the_failure_leads_and_the_rest_go_from_worst_to_best(changes, page):
    visit(page, changes)
    expect(page.locator(".bl-stack a.name")).to_have_text(["c"])
    expect_order(page, "dbea")


def test_a_click_on_a_header_sorts_changes_as_numbers(changes, page):
    visit(page, changes)
    expect_order(page, "dbea")
    table = page.get_by_test_id("stDataFrame").first
    # The model's column is the narrowest, so the change's header lies right behind it.
    header = {"x": table.bounding_box()["width"] * 0.11, "y": 18}
    for _ in range(2):
        table.click(position=header, delay=50)
        page.wait_for_timeout(600)  # two quick clicks would be one double click
    expect_order(page, "aebd")


def test_a_row_opens_its_model_also_after_sorting(changes, page):
    visit(page, changes)
    click_first_column(page, -1)
    expect_order(page, "abde")
    click_first_column(page, 2)
    expect(page.get_by_role("dialog")).to_contain_text("speedup 2.00× → 1.40×")
    expect_query(page, open_model="d")


def test_swapping_the_backend_of_an_open_model_keeps_everything_else(changes, page):
    visit(page, f"{changes}&metric=abs_latency&open_model=d&open_backend=inductor")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("latency 50.0 ms → 71.4 ms")
    choose(dialog, "Backend", "other")
    expect(dialog).to_contain_text("latency 33.3 ms → 33.3 ms")
    expect_query(page, open_backend="other", backend="inductor", metric="abs_latency", base="c0", head="c1")


def test_swapping_base_and_head_mirrors_the_result(changes, page):
    visit(page, changes)
    page.get_by_role("button", name="Swap").click()
    expect(headline(page)).to_contain_text("1 model is fixed")
    expect_order(page, "aebd")


def test_only_significant_hides_small_changes_and_never_a_failure(changes, page):
    visit(page, changes)
    page.get_by_text("Only significant").click()
    expect_order(page, "dea")
    settle(page)
    expect(page.locator(".bl-stack a.name")).to_have_text(["c"])


def test_a_closed_model_stays_closed_keeps_the_order_and_can_be_opened_again(changes, page):
    visit(page, changes)
    click_first_column(page, -1)
    expect_order(page, "abde")
    for row in (0, 1, 1, 2, 3, 3):
        click_first_column(page, row)
        expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text("abde"[row])
        settle(page)
        page.keyboard.press("Escape")
        page.wait_for_timeout(600)  # the table reports a selection only after a pause
        settle(page)
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert "open_model" not in query(page)
        expect_order(page, "abde")
