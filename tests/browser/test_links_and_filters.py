import re
import sys

from driving import (
    REPOSITORY,
    ROOT,
    choose,
    ends_a_run,
    expect_query,
    follow_link,
    free_port,
    headline,
    names_in,
    open_page,
    query,
    rerun,
    running,
    settle,
    visit,
    wait_until,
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


def test_a_filter_is_kept_across_pages_and_in_the_address(sample, reader):
    visit(reader, sample)
    choose(reader.get_by_test_id("stSidebar"), "Backend", "inductor_aot_inductor")
    expect(reader.locator(".bl-matrix tbody tr")).to_have_count(3)
    reader.keyboard.press("Escape")
    for name in ("Commits", "Logs", "Overview"):
        open_page(reader, name)
        expect_query(reader, backend="inductor_aot_inductor")
    expect(reader.locator(".bl-matrix tbody tr")).to_have_count(3)


def test_a_filter_that_a_link_dropped_stays_dropped(sample, new_page):
    """A busy browser may ask for the page again before it has drawn the server's last answer."""
    page, held, finished = new_page(), [], []

    def relay(browser_side):
        server_side = browser_side.connect_to_server()
        server_side.on_message(lambda frame: (held or [browser_side.send])[0](frame))

    page.route_web_socket(re.compile("stream"), relay)
    visit(page, f"{sample}/logs?device=cpu_x86")
    held.append(finished.append)  # from here on the browser hears nothing
    follow_link(page, f"{sample}/logs?suite=huggingface")
    wait_until(lambda: page.evaluate("true") and any(map(ends_a_run, finished)))
    held.clear()
    follow_link(page, f"{sample}/logs?suite=timm_models")
    expect(page.get_by_test_id("stSidebar")).to_contain_text("timm_models")
    settle(page)
    assert "device" not in query(page)


def test_each_action_is_one_step_of_back(sample, page):
    """Commits, Models and Logs each complete their address with the commits that they chose."""
    visit(page, f"{sample}/commits")
    expect(page).to_have_url(re.compile("head="))
    addresses = [page.url]
    actions = [
        lambda: page.locator(".st-key-navigation").get_by_text("Logs").click(),
        lambda: page.locator(".st-key-navigation").get_by_text("Models").click(),
        lambda: page.get_by_role("button", name="Swap").click(),
        lambda: page.get_by_role("button", name="Latest").click(),
        lambda: names_in(page, "models").first.click(),
    ]
    for act in actions:
        with rerun(page):
            act()
        addresses.append(page.url)
    for address in reversed(addresses[:-1]):
        with rerun(page):
            page.evaluate("history.back()")
        assert page.url == address
        expect(page.get_by_role("dialog")).to_have_count(0)
    page.go_back()
    assert page.url == "about:blank"


def test_another_project_opens_on_its_own_commits_and_keeps_the_time_range(sample, reader):
    visit(reader, f"{sample}/commits?range=month")
    with rerun(reader):
        reader.get_by_test_id("stSidebar").get_by_text("ExecuTorch").click()
    expect(headline(reader)).to_contain_text("b3f6ab0 against 13d540f")
    expect_query(reader, range="month")

    visit(reader, f"{sample}/?range=custom&from=2026-12-01&to=2026-12-12")
    with rerun(reader):
        reader.get_by_role("link", name="ExecuTorch").click()
    expect_query(reader, **{"project": "executorch", "from": "2026-12-01", "to": "2026-12-12"})


def test_a_link_keeps_the_order_of_a_table_and_the_open_folds(sample, reader, page):
    visit(reader, f"{sample}/commits")
    for words in ("Model", "Model ↑"):
        with rerun(reader):
            reader.locator("#listing-changes").get_by_role("link", name=words, exact=True).click()
    with rerun(reader):
        reader.get_by_text("Still failing (9)").click()
    expect(reader.locator("#listing-failing")).to_be_hidden()

    visit(page, reader.url)
    expect(page.locator("#listing-changes th").first).to_have_text("Model ↓")
    names = names_in(page, "changes").all_inner_texts()
    assert names == sorted(names, reverse=True) != sorted(names)
    expect(page.locator("#listing-failing")).to_have_count(0)
    with rerun(page):
        page.get_by_text("Still failing (9)").click()
    visit(reader, page.url)
    expect(reader.locator("#listing-failing")).to_be_visible()


def test_a_phone_shows_which_filters_are_on_and_can_clear_them(sample, phone):
    visit(phone, f"{sample}/alerts?model=llama&range=week")
    expect(phone.locator(".bl-filters")).to_be_in_viewport()
    expect(phone.locator(".bl-filters .tag")).to_have_text(["Inductor", "Last week", "Model: llama"])
    with rerun(phone):
        phone.locator(".bl-filters").get_by_role("link", name="Clear filters").click()
    assert query(phone) == {"range": ["week"]}


def test_on_a_phone_a_log_opens_with_its_error_line_in_view(sample, phone):
    visit(phone, f"{sample}/commits")
    phone.get_by_role("link", name="Open log").first.click()
    expect(phone.locator(".bl-log .focus")).to_be_in_viewport()


def test_from_after_to_gets_a_message_and_a_way_out(sample, reader):
    visit(reader, f"{sample}/alerts?range=custom&from=2026-12-12&to=2026-12-01")
    expect(headline(reader)).to_contain_text("From, 12 Dec 2026, is after To, 1 Dec 2026")
    with rerun(reader):
        reader.get_by_role("button", name="Swap From and To").click()
    expect_query(reader, **{"from": "2026-12-01", "to": "2026-12-12"})


def test_a_head_older_than_base_is_offered_a_swap_before_anything_reads_as_fixed(sample, reader):
    visit(reader, f"{sample}/commits?project=executorch&base=b3f6ab0&head=1336ef3")
    expect(headline(reader)).to_contain_text("Head (17 Dec 2026) is older than base (20 Dec 2026)")
    expect(reader.get_by_test_id("stMain")).not_to_contain_text("edsr")
    with rerun(reader):
        reader.get_by_role("button", name="Swap base and head").click()
    expect(names_in(reader, "new_failure").first).to_have_text("edsr")


def test_a_copied_link_keeps_its_commits_when_newer_runs_arrive(own_project, new_page):
    own_project.add({"a": [10, 10]})
    reader, later = new_page(), new_page()
    reader.clock.install()
    visit(reader, own_project.link("commits"))
    expect(reader).to_have_url(re.compile("base=c0&head=c1"))
    own_project.add({"a": [None, None, "failed"]})

    visit(later, reader.url)
    open_page(later, "Models")
    expect(headline(later)).to_contain_text("c1 against c0")

    reader.clock.fast_forward("00:10")  # to the page's next look at the store
    offer = reader.get_by_role("button", name="New results have arrived")
    expect(offer).to_be_visible()
    expect(headline(reader)).to_contain_text("c1 against c0")
    offer.click()
    expect(offer).to_have_count(0)
    reader.get_by_role("button", name="Latest").click()
    expect(headline(reader)).to_contain_text("1 model newly fails")


def test_commits_and_ranges_link_to_the_repository(own_project, page):
    hashes = [f"{night:02}" * 20 for night in range(18)]
    for night, (commit, value) in enumerate(zip(hashes, [10, 10.1] * 6 + [15, 15.1] * 3, strict=True)):
        own_project.add({"a": [None] * night + [value]}, commit=commit)
    good, bad, newest = hashes[11], hashes[12], hashes[-1]

    def expect_link(scope, name, path):
        link = scope.get_by_role("link", name=name).first
        expect(link).to_have_attribute("href", f"{REPOSITORY}/{path}")
        expect(link).to_have_attribute("target", "_blank")

    visit(page, own_project.link())
    expect_link(headline(page), newest[:7], f"commit/{newest}")
    visit(page, own_project.link("commits", base=good, head=bad))
    expect_link(page, "The commits between", f"compare/{good}...{bad}")
    visit(page, own_project.link("models", base=good, head=bad, open_model="a"))
    expect_link(page.get_by_role("dialog"), f"Head {bad[:7]}", f"commit/{bad}")
    expect_link(page.get_by_role("dialog"), "In the repository", f"compare/{good}...{bad}")
    visit(page, own_project.link("models", view="since_start"))
    expect_link(page, f"{good[:7]} → {bad[:7]}", f"compare/{good}...{bad}")
    visit(page, own_project.link())
    page.locator(".bl a[href*='alert=']").first.click()
    expect_link(page.get_by_role("dialog"), f"First bad {bad[:7]}", f"commit/{bad}")


def test_a_commit_without_the_filtered_runs_offers_the_nearest(sample, reader):
    visit(reader, f"{sample}/commits?project=executorch&platform=android&head=1336ef3")
    expect(headline(reader)).to_contain_text("1336ef3 has no results within the filters")
    reader.get_by_role("button", name=re.compile("Use .* as head")).last.click()
    expect(headline(reader)).not_to_contain_text("has no results")


def test_a_row_of_the_matrix_leads_to_its_comparison_and_back_returns(sample, reader):
    visit(reader, sample)
    with rerun(reader):
        reader.locator(".bl-matrix tr", has_text="timm_models").get_by_text("inductor_aot_inductor").click()
    expect(headline(reader)).to_contain_text("Regressed: 3 models newly fail")
    expect_query(reader, suite="timm_models")
    reader.go_back()
    expect(reader.locator(".bl-matrix tbody tr")).to_have_count(22)


def test_closing_an_alert_gives_the_keyboard_its_place_back(sample, reader):
    visit(reader, f"{sample}/alerts")
    entry = reader.get_by_test_id("stMain").locator("button, a").filter(has_text="XLNetLMHeadModel").first
    with rerun(reader):
        entry.press("Enter")
    expect(reader.get_by_role("dialog")).to_be_visible()
    with rerun(reader):
        reader.keyboard.press("Escape")
    expect(entry).to_be_focused()
