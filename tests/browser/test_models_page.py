import re
from urllib.parse import urlencode

import pytest
from driving import choose, expect_query, headline, names_in, open_page, query, rerun, visit, wait_until
from playwright.sync_api import expect

from helpers import PERFORMANCE, add_night, performance_csv


@pytest.fixture(scope="module")
def changes(shared_server, tmp_path_factory):
    """Changes of −30%, −4%, +9% and +100%, and a failure, on two backends."""
    address, bench = shared_server
    folder = tmp_path_factory.mktemp("changes")
    nights = [dict.fromkeys("abcde", 2), {"a": 4, "b": 1.92, "c": 0, "d": 1.4, "e": 2.18}]
    for night, speedups in enumerate(nights):
        files = {PERFORMANCE: performance_csv(**speedups)}
        files[PERFORMANCE.replace("inductor", "other")] = performance_csv(d=3)
        add_night(bench, folder, night, files)
    return f"{address}/models?project=inductor&backend=inductor"


def expect_order(page, models):
    expect(names_in(page, "models")).to_have_text(list(models))


def expect_bars(page, models):
    """The labels from top to bottom, which need not be their order in the document."""
    labels = page.get_by_test_id("stVegaLiteChart").first.locator(
        "[aria-label^='Y-axis'] .role-axis-label text"
    )
    in_order = "all => all.sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y)"
    wait_until(lambda: labels.evaluate_all(f"{in_order}.map(one => one.textContent)") == list(models))


def click(page, listing, words):
    with rerun(page):
        page.locator(f"#listing-{listing}").get_by_role("link", name=words, exact=True).first.click()


def close_dialog(page):
    with rerun(page):
        page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_ranking_goes_from_worst_to_best_and_the_failure_is_listed(changes, reader):
    visit(reader, changes)
    expect(headline(reader)).to_contain_text("1 model newly fails")
    expect(names_in(reader, "new_failure")).to_have_text(["c"])
    expect_order(reader, "dbea")


def test_a_click_on_a_header_sorts_changes_as_numbers(changes, reader):
    visit(reader, changes)
    click(reader, "models", "Change")
    click(reader, "models", "Change ↑")
    expect_order(reader, "aebd")


def test_a_row_opens_its_model_also_after_sorting(changes, reader):
    visit(reader, changes)
    click(reader, "models", "Model")
    expect_order(reader, "abde")
    click(reader, "models", "d")
    expect(reader.get_by_role("dialog")).to_contain_text("speedup 2.00× → 1.40×")
    expect_query(reader, open_model="d")


def test_a_bar_opens_its_model_each_time_it_is_clicked(changes, reader):
    visit(reader, changes)
    for _ in range(2):
        with rerun(reader):
            reader.locator(".mark-rect path[aria-label*='Model: d']").click()
        expect(reader.get_by_role("dialog").get_by_role("heading").first).to_have_text("d")
        close_dialog(reader)


def test_swapping_the_backend_of_an_open_model_keeps_everything_else(changes, reader):
    visit(reader, f"{changes}&metric=abs_latency&open_model=d&open_backend=inductor")
    dialog = reader.get_by_role("dialog")
    expect(dialog).to_contain_text("latency 50.0 ms → 71.4 ms")
    choose(dialog, "Backend", "other")
    expect(dialog).to_contain_text("latency 33.3 ms → 33.3 ms")
    expect_query(reader, open_backend="other", backend="inductor", metric="abs_latency", base="c0", head="c1")


def test_swapping_base_and_head_mirrors_the_result_and_says_that_it_reads_backwards(changes, reader):
    visit(reader, f"{changes}&metric=speedup")
    reader.get_by_role("button", name="Swap").click()
    expect(headline(reader)).to_contain_text("1 model is fixed")
    expect(reader.get_by_text("what reads as fixed or improved got worse")).to_be_visible()
    expect_order(reader, "aebd")


def test_the_bars_follow_a_swap_though_one_keeps_its_place(sample, reader):
    visit(reader, f"{sample}/models")
    expect_bars(reader, names_in(reader, "models").all_inner_texts()[:10])
    with rerun(reader):
        reader.get_by_role("button", name="Swap").click()
    expect(names_in(reader, "models").first).to_have_text("nanogpt")
    expect_bars(reader, names_in(reader, "models").all_inner_texts()[:10])


def test_only_significant_hides_small_changes_and_never_a_failure(changes, reader):
    visit(reader, changes)
    with rerun(reader):
        reader.get_by_text("Only significant").click()
    expect_order(reader, "dea")
    expect(names_in(reader, "new_failure")).to_have_text(["c"])


def test_a_closed_model_stays_closed_and_leaves_the_order_and_the_keyboard_where_they_were(changes, reader):
    visit(reader, f"{changes}&sort_models=model")
    for row in (0, 2, 2):
        link = names_in(reader, "models").nth(row)
        with rerun(reader):
            link.press("Enter")
        expect(reader.get_by_role("dialog").get_by_role("heading").first).to_have_text("abde"[row])
        close_dialog(reader)
        assert "open_model" not in query(reader)
        expect_order(reader, "abde")
        expect(link).to_be_focused()


def test_the_ranking_and_its_picture_lead_the_page(sample, reader):
    visit(reader, f"{sample}/models")
    reader.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 0)")
    expect(reader.get_by_test_id("stVegaLiteChart").first).to_be_in_viewport(ratio=1)
    expect(names_in(reader, "models").first).to_be_in_viewport()
    expect(names_in(reader, "models").first).to_have_text("resnet50")
    reader.get_by_role("button", name="CSV").click(trial=True)  # nothing lies over it


@pytest.mark.parametrize(
    ("view", "listing", "model", "words"),
    [
        (
            {"by": "backend"},
            "models",
            "hf_T5",
            r"Worse: .* with inductor_dynamic, against .* with inductor_aot_inductor \(−20",
        ),
        (
            {"view": "since_start"},
            "since",
            "BertForMaskedLM",
            r"Regressed since the start of the range: .*\(−18",
        ),
    ],
    ids=["two backends", "since the start"],
)
def test_a_model_opens_on_the_difference_that_was_clicked(sample, reader, view, listing, model, words):
    visit(reader, f"{sample}/models?{urlencode(view)}")
    address, rows = reader.url, names_in(reader, listing).all_inner_texts()
    click(reader, listing, model)
    dialog = reader.get_by_role("dialog")
    expect(headline(dialog)).to_contain_text(re.compile(words))
    choose(dialog, "Metric", "Compile time")
    other_metric = "Compile time is within its noise" if listing == "since" else "compile time"
    expect(headline(dialog)).to_contain_text(other_metric)
    close_dialog(reader)
    assert reader.url == address
    expect(names_in(reader, listing)).to_have_text(rows)


def test_a_failed_model_and_its_log_keep_the_two_phones(sample, reader):
    phones = {
        "project": "executorch",
        "by": "device",
        "a": "Samsung Galaxy S22 5G",
        "b": "Google Pixel 8 Pro",
    }
    visit(reader, f"{sample}/models?{urlencode(phones)}")
    click(reader, "new_failure", "mobilebert")
    dialog = reader.get_by_role("dialog")
    expect(headline(dialog)).to_contain_text("Fails only with Google Pixel 8 Pro")
    with rerun(reader):
        dialog.get_by_role("link", name="Open log").click()
    open_page(reader, "Models")
    expect(headline(reader)).to_contain_text("Google Pixel 8 Pro against Samsung Galaxy S22 5G")


def test_phones_that_did_not_run_at_a_commit_offer_the_one_at_which_they_did(sample, reader):
    visit(reader, f"{sample}/models?project=executorch&by=device&platform=android&head=1336ef3")
    expect(headline(reader)).to_contain_text("did not run at 1336ef3")
    expect(names_in(reader, "models")).to_have_count(0)
    with rerun(reader):
        reader.get_by_role("button", name="Use a8e04b7").click()
    expect(headline(reader)).to_contain_text("at a8e04b7")


def test_a_branch_is_drawn_apart_from_the_main_line(sample, reader):
    series = "open_model=T5Small&open_backend=inductor_with_cudagraphs&open_dtype=bfloat16"
    visit(reader, f"{sample}/models?head=6892bff&{series}")
    chart = reader.get_by_role("dialog").get_by_test_id("stVegaLiteChart").first
    expect(chart).to_contain_text("fuse-attention")
    # The branch is 20% below main, so a line through its point would span most of the chart.
    assert chart.locator(".mark-line path").bounding_box()["height"] < chart.bounding_box()["height"] / 5
