import pytest
from driving import visit
from playwright.sync_api import expect

PHONE_WIDTH = 390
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
    "logs?tab=tensors": "triton_per_fused__softmax_2",
    "logs?tab=pattern&pattern=RMSE": "3 lines match",
    "data": "a download has all",
    "data?view=pivot": "A pivot takes every passing row",
    "data?view=coverage": "of the last 40 commits",
    "data?view=runs": "Files of run",
    "data?view=files": "Only you see these files",
}


@pytest.mark.parametrize(("path", "words"), VIEWS.items())
def test_the_sample_shows_it_on_a_phone_without_an_error_or_sideways_scrolling(sample, new_page, path, words):
    page = new_page(width=PHONE_WIDTH)
    visit(page, f"{sample}/{path}")
    expect(page.locator("body")).to_contain_text(words)
    expect(page.get_by_text("Synthetic sample data").first).to_be_attached()
    expect(page.get_by_test_id("stException")).to_have_count(0)
    # Widgets overflow for a few frames while they are measured, so this waits for the final layout.
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    expect(page.get_by_test_id("stMain")).to_have_js_property("scrollWidth", PHONE_WIDTH)
