import io
import json
import subprocess
import zipfile

import pytest
import requests
from driving import BENCHLENS, serving, wait_until

from benchlens.workspace import open_context, read_with_retries
from command_kit import run
from helpers import PERFORMANCE, add_night, day, performance_csv, write_run

TOKEN = "s3cret-token"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


def zipped(**speedups):
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w") as archive:
        archive.writestr(PERFORMANCE, performance_csv(**speedups))
    return body.getvalue()


def push(address, body, headers=SIGNED, **facts):
    return requests.post(f"{address}/api/runs", body, headers=headers, params=facts)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("api")


@pytest.fixture(scope="module")
def api(folder):
    with serving(folder, "--store", "store", BENCHLENS_TOKEN=TOKEN) as address:
        for night, speedup in enumerate([2, 0, 0]):
            push(address, zipped(a=speedup, b=3), commit=f"c{night}", time=day(night)).raise_for_status()
        yield address
    assert TOKEN not in (folder / "server.log").read_text()


@pytest.mark.parametrize(
    ("path", "command"), [("compare?base=c0&head=c1", ["compare", "c0", "c1"]), ("alerts", ["alerts"])]
)
def test_a_route_answers_what_its_command_prints(api, folder, path, command):
    printed = subprocess.check_output(
        [BENCHLENS, *command, "--store", "store", "--format", "json"], cwd=folder
    )
    assert requests.get(f"{api}/api/{path}").json() == json.loads(printed) != []


def test_pushing_a_run_again_changes_nothing(api):
    report = push(api, zipped(a=2, b=3), commit="c0", time=day(0)).json()
    assert report["rows"] == 0


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}])
def test_a_push_needs_the_token(api, headers):
    assert push(api, zipped(a=1), headers, commit="c9").status_code == 401
    assert requests.get(f"{api}/api/compare?base=c0&head=c9").status_code == 400


@pytest.mark.parametrize(
    ("body", "facts", "words"),
    [(b"text", {}, "not a zip"), (zipped(a=1), {"time": "soon"}, "time"), (zipped(a=1), {"sha": "1"}, "sha")],
    ids=["body", "time", "fact"],
)
def test_a_bad_push_is_told_why(api, body, facts, words):
    answer = push(api, body, **facts)
    assert answer.status_code == 400
    assert words in answer.json()["error"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "api", 404),
        ("GET", "api/alert", 404),
        ("POST", "api/v1/runs", 404),
        ("GET", "api/runs", 405),
        ("POST", "api/alerts", 405),
        ("POST", "api/runs/", 401),
        ("GET", "api/alerts?cls=1", 400),
        ("GET", "api/alerts?self=1", 400),
        ("GET", "api/alerts?since=0001-01-01T00:00:00%2B14:00", 400),
        ("GET", "api/compare?until=9999-12-31T23:59:59-14:00", 400),
        ("GET", f"api/compare?batch_size={10**30}", 400),
    ],
)
def test_a_wrong_request_gets_an_error_in_json_and_never_a_page_or_redirect(api, method, path, status):
    answer = requests.request(method, f"{api}/{path}", allow_redirects=False)
    assert (answer.status_code, list(answer.json())) == (status, ["error"])


def test_a_read_that_overlaps_a_prune_is_made_again(bench, tmp_path):
    for number in range(3):
        add_night(bench, tmp_path, number, {PERFORMANCE: performance_csv(a=2)})
    context, attempts = open_context(tmp_path / "store"), []

    def read():
        attempts.append(snapshot := context.snapshot())
        if len(attempts) == 1:
            run("runs", "remove", "c0", "--store", tmp_path / "store")
        return set(snapshot.rows(snapshot.runs, {}, ["commit"])["commit"].to_pylist())

    assert (read_with_retries(read), len(attempts)) == ({"c1", "c2"}, 2)


def test_a_query_cannot_name_a_file_on_the_server(api, folder):
    write_run(folder / "private", {PERFORMANCE: performance_csv(hidden=2)})
    answer = requests.get(f"{api}/api/compare", {"base": "c0", "head": str(folder / "private")})
    assert answer.status_code == 400
    assert "hidden" not in answer.text


def test_a_filter_is_never_sql(api):
    answer = requests.get(f"{api}/api/compare", {"base": "c0", "head": "c1", "detail": "' or 1=1 --"})
    assert answer.json()["rows"] == []


def test_a_read_only_server_refuses_a_push(tmp_path, bench):
    with serving(tmp_path, "--store", "store", "--read-only", BENCHLENS_TOKEN=TOKEN) as address:
        assert push(address, zipped(a=1)).status_code == 403
    assert bench.results().empty


def test_without_a_token_pushes_are_off_and_a_watched_folder_still_feeds_the_store(tmp_path, bench):
    (tmp_path / "incoming").mkdir()
    with serving(tmp_path, "--store", "store", "--watch", "incoming") as address:
        assert push(address, zipped(a=1), {"Authorization": "Bearer "}).status_code == 403
        (tmp_path / "incoming" / "night.zip").write_bytes(zipped(b=2))
        wait_until(lambda: len(bench.results()))
    assert set(bench.results()["model"]) == {"b"}
