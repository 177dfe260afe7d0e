import benchlens
from app_kit import show
from benchlens.app_folder import APP_FOLDER

SAMPLE = APP_FOLDER / "sample_data"
VIEWS = [
    *("", "?project=executorch", "?against=week", "alerts", "commits", "logs", "logs?tab=tensors"),
    *("models", "models?view=stability", "models?open_model=resnet50"),
    *("data", "data?view=pivot", "data?view=coverage", "data?view=runs"),
]


def test_every_page_shows_a_read_only_user_the_same_as_a_folder_does(database, tmp_path):
    def shown(store, view):
        page = show(store, view, SAMPLE / "benchlens.toml")
        return page.text, [table.value.to_csv(float_format="%.9g") for table in page.app.dataframe]

    for store in (database.address, tmp_path / "store"):
        benchlens.connect(store).ingest(*(run for run in SAMPLE.glob("*/2*") if run.name >= "2026-12-15"))
    remote = {view: shown(database.address.replace("ci:", "read_only:"), view) for view in VIEWS}
    assert len({text for text, _ in remote.values()}) == len(VIEWS)
    for view in VIEWS:
        assert remote[view] == shown(tmp_path / "store", view), view
