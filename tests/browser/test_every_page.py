import pytest
from axe_playwright_python.sync_playwright import Axe
from driving import PHONE_WIDTH, rerun, visit
from playwright.sync_api import expect

VIEWS = {
    "": "Needs attention",
    "?against=week": "a week ago",
    "?project=executorch": "Apple iPhone 15",
    "alerts": "open",
    "commits": "3 models newly fail",
    "models": "Models, worst first",
    "models?by=backend": "Models, worst first",
    "models?project=executorch&by=platform": "Models, worst first",
    "models?view=since_start": "worse than at the start",
    "models?view=stability": "Series, least steady first",
    "models?open_model=XLNetLMHeadModel&open_backend=inductor_with_cudagraphs": "All its metrics",
    "logs": "NaN or infinity",
    "logs?tab=base": "Base 8b262d3",
    "logs?tab=tensors": "aoti_tensors_vit_base_patch16_224.log",
    "logs?tab=pattern&pattern=RMSE": "3 lines match",
    "data": "a download has all",
    "data?view=pivot": "A pivot takes every passing row",
    "data?view=coverage": "of the last 40 commits",
    "data?view=runs": "A click on a run shows its files",
    "data?view=files": "Only you see these files",
}
# Each page once, and the dialogs.
IN_THE_DARK = ["", "alerts", "commits?suite=timm_models", "logs", "data", "data?view=coverage&model=moco"]
IN_THE_DARK += [
    "models",
    "models?open_model=nanogpt&open_backend=inductor_with_cudagraphs&open_mode=inference",
]
WCAG_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], "selectors": False}
RUN_AXE = """async options => {
    const { violations, passes } = await axe.run(options);
    return [violations, passes.find(rule => rule.id === "color-contrast").nodes.length];
}"""


def accessibility_faults(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
        # An open dialog leaves the root no height, and axe would take all of its text for hidden.
        page.add_style_tag(content="html, body { height: 100%; overflow: visible !important }")
    # A colour that is still fading in would be measured as too faint.
    page.evaluate(
        "document.getAnimations().filter(one => one instanceof CSSTransition).forEach(one => one.finish())"
    )
    found, texts_measured = page.evaluate(RUN_AXE, WCAG_AA)
    assert texts_measured > 10
    return [(fault["id"], node["html"], node["failureSummary"]) for fault in found for node in fault["nodes"]]


@pytest.fixture(scope="module")
def dark(new_lasting_page):
    page = new_lasting_page(1280, 800)
    page.emulate_media(color_scheme="dark")
    return page


@pytest.mark.parametrize(("path", "words"), VIEWS.items())
def test_the_sample_shows_it_on_a_phone_accessibly_and_without_sideways_scrolling(sample, phone, path, words):
    visit(phone, f"{sample}/{path}")
    expect(phone.locator("body")).to_contain_text(words)
    expect(phone.get_by_text("Synthetic sample data").first).to_be_attached()
    expect(phone.get_by_test_id("stException")).to_have_count(0)
    expect(phone.get_by_test_id("stMain")).to_have_js_property("scrollWidth", PHONE_WIDTH)
    assert accessibility_faults(phone) == []


@pytest.mark.parametrize("path", IN_THE_DARK)
def test_the_dark_theme_is_accessible_too(sample, dark, path):
    visit(dark, f"{sample}/{path}")
    expect(dark.locator(".stApp")).to_have_css("color-scheme", "dark")
    assert accessibility_faults(dark) == []


def test_an_alert_is_accessible_in_both_themes(sample, phone, dark):
    for page in (phone, dark):
        visit(page, sample)
        with rerun(page):
            page.locator(".bl a[href*='alert=']").first.click()
        expect(page.get_by_role("dialog")).to_be_visible()
        assert accessibility_faults(page) == []
