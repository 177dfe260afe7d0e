"""Run by tools/check_lowest_versions.sh. `make test` leaves it out, having fuller tests of each page."""

from app_kit import show
from benchlens.app_folder import APP_FOLDER


def test_every_page_draws_something_of_its_own(sample_host):
    pages = [path.stem for path in (APP_FOLDER / "pages").glob("*.py")]
    assert len({show(sample_host, page).text for page in pages}) == len(pages) > 1
